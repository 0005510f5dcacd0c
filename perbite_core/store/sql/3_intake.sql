-- What each plate's eater took in. An amount that is not known is NULL, never 0.

CREATE VIEW _intake AS
WITH foods AS (
    SELECT
        state_id,
        bool_or(has_own_values) AS sums_foods,
        count(*) FILTER (consumed_g IS NULL AND NOT is_untouched) = 0 AS has_grams,
        count(*) FILTER (consumed_kcal IS NULL AND NOT is_untouched) = 0 AS has_kcal,
        _if_known(sum(served_g), count(served_g) = count(*)) AS served,
        _if_known(sum(wasted_g), count(wasted_g) = count(*)) AS wasted,
        -- Bounds are added as they are, which holds even if every food errs in the same direction.
        _if_known([sum(consumed_g), sum(consumed_low_g), sum(consumed_high_g)], has_grams) AS g,
        _if_known([sum(consumed_kcal), sum(consumed_low_kcal), sum(consumed_high_kcal)], has_kcal)
            AS kcal,
        _if_known(min(density_g_per_ml), count(*) = 1) AS density,
        _if_known(min(kcal_per_100g), count(*) = 1) AS energy,
        array_to_string(list_sort(list_distinct(list(grams_source))), '; ') AS g_source,
        array_to_string(list_sort(list_distinct(list(kcal_source))), '; ') AS energy_source
        {nutrient_sums}
    FROM _food_intake GROUP BY state_id
), meals AS (
    SELECT
        * EXCLUDE (missing),
        missing AS reason,
        _if_known(_eaten(first_amount, last_amount), missing IS NULL) AS eaten,
        -- Otherwise the manifest's values are of the whole meal, and so is the sum.
        coalesce(sums_foods OR NOT is_compared, false) AS by_food,
        portion.served_g * _edible(first_amount['size'], last_amount['inedible'])
            / nullif(first_amount['size'], 0) AS edible_g
    FROM _meals LEFT JOIN foods USING (state_id)
), amounts AS (
    SELECT
        *,
        eaten.consumed_ml AS consumed_ml,
        CASE WHEN is_audit THEN g[1] / nullif(g[1] + wasted, 0) ELSE eaten.consumed_share END
            AS consumed_share,
        -- The share of a weighed portion needs no density, so it comes first.
        CASE WHEN by_food THEN g[1] ELSE
            coalesce(consumed_share * edible_g, consumed_ml * portion.density_g_per_ml)
        END AS consumed_g
    FROM meals
)
SELECT
    item, consumed_ml, consumed_share, consumed_g,
    CASE WHEN by_food THEN kcal[1] ELSE consumed_g * portion.kcal_per_100g / 100 END
        AS consumed_kcal,
    _if_known(low_ml, reason IS NULL) AS consumed_low_ml,
    _if_known(high_ml, reason IS NULL) AS consumed_high_ml,
    CASE WHEN by_food THEN g[2] WHEN reason IS NULL THEN
        coalesce(low_share * edible_g, low_ml * portion.density_g_per_ml)
    END AS consumed_low_g,
    CASE WHEN by_food THEN g[3] WHEN reason IS NULL THEN
        coalesce(high_share * edible_g, high_ml * portion.density_g_per_ml)
    END AS consumed_high_g,
    CASE WHEN by_food THEN kcal[2] ELSE consumed_low_g * portion.kcal_per_100g / 100 END
        AS consumed_low_kcal,
    CASE WHEN by_food THEN kcal[3] ELSE consumed_high_g * portion.kcal_per_100g / 100 END
        AS consumed_high_kcal,
    _if_known(reason, NOT is_audit OR consumed_g IS NULL) AS missing,
    _reason(_if_known(reason, NOT is_audit OR consumed_g IS NULL)) AS missing_reason,
    _if_known(coalesce(portion.served_g, served), reason IS DISTINCT FROM 'excluded') AS served_g,
    coalesce(portion.density_g_per_ml, density) AS density_g_per_ml,
    coalesce(portion.kcal_per_100g, energy) AS kcal_per_100g,
    coalesce(
        nullif(g_source, ''),
        _if_known('served_g', portion.served_g IS NOT NULL),
        _source(portion, portion.density_g_per_ml, 'density_g_per_ml') || '_density'
    ) AS grams_source,
    coalesce(nullif(energy_source, ''), _source(portion, portion.kcal_per_100g, 'kcal_per_100g'))
        AS kcal_source,
    state_id,
    CASE WHEN by_food THEN wasted ELSE
        coalesce(
            edible_g, _edible(first_amount['ml'], last_amount['inedible']) * portion.density_g_per_ml
        ) - consumed_g
    END AS wasted_g
    {nutrients_of_meal},
    labels
FROM amounts;

CREATE VIEW intake AS
SELECT * EXCLUDE (labels, in_force) {labels}
FROM _intake LEFT JOIN _item_verdicts USING (item) ORDER BY state_id;

-- Loose food that a measured state does not show is known to be none, since the table is there.
CREATE VIEW dish_intake AS
WITH ends AS (
    SELECT item, min(state_id) AS state_id, max(position) AS last, bool_and(status = 'done') AS is_done,
        max(list_intersect(flags, ['different_meal', 'excluded'])[1]) AS parted_by
    FROM _reviewed GROUP BY item HAVING count(*) > 1
), sides AS (
    SELECT
        item, own.dish AS dish, any_value(own.kind) AS kind, any_value(own.tableware) AS tableware,
        any_value(ends.state_id) AS state_id,
        bool_and(is_done AND own.error IS NULL AND own.kind = 'none') AS is_loose,
        max(parted_by) AS parting,
        count(own.volume_ml) > 0 AS has_scale,
        max(coalesce(own.volume_ml, own.nominal_ml)) FILTER (position = 0) AS seen_before,
        max(coalesce(own.volume_ml, own.nominal_ml)) FILTER (position = last) AS seen_after,
        coalesce(seen_before, CASE WHEN is_loose THEN 0 END) AS served,
        coalesce(seen_after, CASE WHEN is_loose THEN 0 END) AS remaining,
        arg_min(own.error, position) AS error
    FROM (SELECT item, position, unnest(dish_results) AS own FROM _reviewed) JOIN ends USING (item)
    GROUP BY item, own.dish
)
SELECT
    item, dish, kind, tableware,
    CASE WHEN has_scale THEN served END AS before_ml,
    CASE WHEN has_scale THEN remaining END AS after_ml,
    _if_known(_fall(before_ml, after_ml), parting IS NULL) AS consumed_ml,
    _if_known(_fall(served, remaining) / nullif(served, 0), parting IS NULL) AS consumed_share,
    CASE
        WHEN parting IS NOT NULL THEN _reason(parting)
        WHEN served + remaining IS NULL THEN coalesce(error, 'It is not measured in both states.')
    END AS missing_reason,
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
