-- What each plate's eater took in. An amount that is not known is NULL, never 0.

CREATE VIEW _intake AS
WITH meals AS (
    SELECT
        item,
        min(state_id) AS state_id,
        max(position) FILTER (eaten_share_high IS NOT NULL) IS DISTINCT FROM max(position) AS unknown,
        CASE
            WHEN bool_or(status = 'failed') THEN 'failed'
            WHEN count(*) = 1 THEN 'single_state'
            WHEN unknown AND bool_or(list_contains(flags, 'dish_missing')) THEN 'dish_missing'
            WHEN unknown AND bool_or(list_contains(flags, 'dish_added')) THEN 'dish_added'
            WHEN bool_or(list_contains(flags, 'refill')) THEN 'refill'
            WHEN unknown THEN 'waiting'
        END AS missing,
        _eaten(arg_min(amount, position), arg_max(amount, position)) AS eaten,
        arg_max(eaten_low_ml, position) AS low_ml,
        arg_max(eaten_high_ml, position) AS high_ml,
        arg_max(eaten_share_low, position) AS low_share,
        arg_max(eaten_share_high, position) AS high_share,
        any_value(portion) AS portion,
        json_merge_patch(arg_max(labels, position), arg_min(labels, position)) AS labels
    FROM (SELECT *, _amount(volume_ml, 0, nominal_ml, 0, []::VARCHAR[]) AS amount FROM _lines)
    GROUP BY item
),
amounts AS (
    SELECT
        item,
        eaten.consumed_ml AS consumed_ml,
        eaten.consumed_share AS consumed_share,
        -- The share of a weighed portion needs no density, so it comes first.
        coalesce(consumed_share * portion.served_g, consumed_ml * portion.density_g_per_ml) AS consumed_g,
        consumed_g * portion.kcal_per_100g / 100 AS consumed_kcal,
        low_ml AS consumed_low_ml,
        high_ml AS consumed_high_ml,
        coalesce(low_share * portion.served_g, low_ml * portion.density_g_per_ml) AS consumed_low_g,
        coalesce(high_share * portion.served_g, high_ml * portion.density_g_per_ml) AS consumed_high_g,
        consumed_low_g * portion.kcal_per_100g / 100 AS consumed_low_kcal,
        consumed_high_g * portion.kcal_per_100g / 100 AS consumed_high_kcal
    FROM meals
    WHERE missing IS NULL
)
SELECT
    item,
    amounts.* EXCLUDE (item),
    missing,
    CASE missing
        WHEN 'failed' THEN 'A state could not be measured. See states.error.'
        WHEN 'single_state' THEN 'It has only one state.'
        WHEN 'dish_missing' THEN 'A dish that held food is gone or cannot be measured. See dish_intake for the others.'
        WHEN 'dish_added' THEN 'A dish holds food that was not measured before. See dish_intake for the others.'
        WHEN 'refill' THEN 'There is more food than before: the photos are swapped, or it was refilled.'
        WHEN 'waiting' THEN 'It has not been measured yet.'
    END AS missing_reason,
    portion.served_g AS served_g,
    portion.density_g_per_ml AS density_g_per_ml,
    portion.kcal_per_100g AS kcal_per_100g,
    CASE
        WHEN portion.served_g IS NOT NULL THEN 'served_g'
        WHEN list_contains(portion.from_table, 'density_g_per_ml') THEN 'food_table_density'
        WHEN portion.density_g_per_ml IS NOT NULL THEN 'manifest_density'
    END AS grams_source,
    CASE
        WHEN list_contains(portion.from_table, 'kcal_per_100g') THEN 'food_table'
        WHEN portion.kcal_per_100g IS NOT NULL THEN 'manifest'
    END AS kcal_source,
    state_id,
    labels
FROM meals LEFT JOIN amounts USING (item);

CREATE VIEW intake AS SELECT * EXCLUDE (labels) {labels} FROM _intake ORDER BY state_id;

-- Loose food that a measured state does not show is known to be none, since the table is there.
CREATE VIEW dish_intake AS
WITH ends AS (
    SELECT item, min(state_id) AS state_id, max(position) AS last, bool_and(status = 'done') AS is_done
    FROM _lines GROUP BY item HAVING count(*) > 1
), sides AS (
    SELECT
        item, own.dish AS dish, any_value(own.kind) AS kind, any_value(own.tableware) AS tableware,
        any_value(ends.state_id) AS state_id,
        bool_and(is_done AND own.error IS NULL AND own.kind = 'none') AS is_loose,
        count(own.volume_ml) > 0 AS has_scale,
        max(coalesce(own.volume_ml, own.nominal_ml)) FILTER (position = 0) AS seen_before,
        max(coalesce(own.volume_ml, own.nominal_ml)) FILTER (position = last) AS seen_after,
        coalesce(seen_before, CASE WHEN is_loose THEN 0 END) AS served,
        coalesce(seen_after, CASE WHEN is_loose THEN 0 END) AS remaining,
        arg_min(own.error, position) AS error
    FROM _dishes JOIN ends USING (item)
    GROUP BY item, own.dish
)
SELECT
    item, dish, kind, tableware,
    CASE WHEN has_scale THEN served END AS before_ml,
    CASE WHEN has_scale THEN remaining END AS after_ml,
    _fall(before_ml, after_ml) AS consumed_ml,
    _fall(served, remaining) / nullif(served, 0) AS consumed_share,
    CASE WHEN served + remaining IS NULL THEN coalesce(error, 'It is not measured in both states.') END
        AS missing_reason,
    state_id
FROM sides ORDER BY state_id, dish;

CREATE VIEW intake_totals AS
SELECT label, value, {totals}
FROM (
    SELECT *, json_extract_string(labels, '/' || replace(replace(label, '~', '~0'), '/', '~1')) AS value
    FROM _intake, (SELECT unnest({label_names}::VARCHAR[]) AS label)
)
GROUP BY label, value
ORDER BY label, value;
