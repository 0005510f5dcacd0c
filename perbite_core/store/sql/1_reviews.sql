-- `_lines` holds the newest journal line of each state, and `_log` every line of the review log.
-- Names in braces are filled in by relations.py.

-- Each line of the log has all that follows from its item's decisions, so only the last is needed.
CREATE VIEW _verdicts AS
SELECT item, item_key, review_status, in_force, corrected FROM _log
WHERE entry IN (SELECT max(entry) FROM _log GROUP BY item, item_key);

CREATE VIEW _corrections AS
SELECT item, item_key, own.state AS state, own
FROM (SELECT item, item_key, unnest(corrected) AS own FROM _verdicts);

CREATE VIEW _reviewed AS
SELECT *, flags AS raw_flags FROM _lines ANTI JOIN _corrections USING (item, item_key, state)
UNION ALL
SELECT _lines.* REPLACE ({corrected_columns}), _lines.flags AS raw_flags
FROM _lines JOIN _corrections USING (item, item_key, state);

CREATE VIEW _item_verdicts AS
SELECT item, review_status, in_force
FROM _verdicts JOIN (SELECT item, item_key FROM _lines WHERE position = 0) USING (item, item_key);

CREATE VIEW reviews AS
SELECT
    item, made.state, made.food, made.decision, made.reviewer, made.decided_at, made.note, entry,
    coalesce(list_contains(in_force, entry), false) AS in_force,
    made.share, made.name, made.example_path, made.undoes,
    [one.mask_path FOR one IN made.outlines] AS mask_paths
FROM (SELECT item, entry, made FROM _log WHERE made IS NOT NULL)
LEFT JOIN _item_verdicts USING (item)
ORDER BY entry;

-- `doubt` is the size of the error to be expected in a meal's amount, in ml or their stand-in.
CREATE VIEW review_queue AS
WITH meals AS (
    SELECT
        item,
        min(state_id) AS state_id,
        bool_or(status = 'failed') AS has_failed,
        list_sort(list_distinct(flatten(list(flags)))) AS flags,
        max(coalesce(volume_ml, nominal_ml)) AS size,
        max(volume_high_ml - volume_low_ml) AS volume_span,
        arg_max(eaten_high_ml - eaten_low_ml, position) AS eaten_span,
        arg_max(eaten_share_high - eaten_share_low, position) AS share_span
    FROM _lines GROUP BY item HAVING bool_and(status IN ('done', 'failed') AND settled)
), doubted AS (
    SELECT
        *,
        has_failed OR list_has_any(flags, {parting_flags} || ['refill']) AS is_unknown,
        CASE
            WHEN is_unknown THEN 2 * greatest(size, avg(size) OVER (), 1)
            ELSE greatest(coalesce(eaten_span, share_span * size, volume_span, size), 1) / 4
                * (1 + least(len(flags), 3) / 2)
        END AS doubt
    FROM meals
)
SELECT
    row_number() OVER (ORDER BY doubt DESC, state_id) AS rank,
    item, doubt, is_unknown, flags, review_status, state_id
FROM doubted LEFT JOIN _item_verdicts USING (item) ORDER BY rank;
