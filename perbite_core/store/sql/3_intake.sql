-- What each plate's eater took in. An amount that is not known is NULL, never 0.

CREATE VIEW _intake AS
WITH meals AS (
    SELECT
        item,
        min(state_id) AS state_id,
        CASE
            WHEN bool_or(status = 'failed') THEN 'failed'
            WHEN count(*) = 1 THEN 'single_state'
            WHEN bool_or(list_contains(flags, 'refill')) THEN 'refill'
            WHEN count(eaten_high_ml) < count(*) - 1 THEN 'waiting'
        END AS missing,
        _eaten(arg_min(volume_ml, position), arg_max(volume_ml, position), 0, 0) AS eaten,
        arg_max(eaten_low_ml, position) AS low_ml,
        arg_max(eaten_high_ml, position) AS high_ml,
        arg_max(eaten_share_low, position) AS low_share,
        arg_max(eaten_share_high, position) AS high_share,
        any_value(portion) AS portion,
        json_merge_patch(arg_max(labels, position), arg_min(labels, position)) AS labels
    FROM _lines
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

CREATE VIEW intake_totals AS
SELECT label, value, {totals}
FROM (
    SELECT *, json_extract_string(labels, '/' || replace(replace(label, '~', '~0'), '/', '~1')) AS value
    FROM _intake, (SELECT unnest({label_names}::VARCHAR[]) AS label)
)
GROUP BY label, value
ORDER BY label, value;
