-- What was eaten of each food. An amount that is not known is NULL, never 0.
-- DuckDB binds an alias anew wherever its own SELECT uses it, so long ones get a step each.

CREATE MACRO _if_known(value, is_known) AS CASE WHEN is_known THEN value END;

-- An interval's end, moved further out by a second, independent error in the log.
CREATE MACRO _widened(value, bound, error) AS CASE
    WHEN error = 0 OR bound = 0 THEN bound
    WHEN value = 0 THEN bound * exp(error)
    ELSE value * exp(sign(bound - value) * sqrt(pow(ln(bound / value), 2) + error * error))
END;

-- A calibration gives each state a density of its own.
CREATE MACRO _density(own) AS own['weight_g'] / nullif(own['volume_ml'], 0);

CREATE MACRO _denser(own, density) AS coalesce(_density(own) / density, 1);

-- With no density, only a food that is gone has bounds.
CREATE MACRO _weight_bounds(own, error, density) AS CASE
    WHEN own['weight_g'] IS NOT NULL THEN [own['weight_low_g'], own['weight_high_g']]
    WHEN own['volume_ml'] = 0 THEN [0, own['volume_high_ml'] * exp(error) * coalesce(density, 1)]
    ELSE [
        _widened(own['volume_ml'], own['volume_low_ml'], error) * density,
        _widened(own['volume_ml'], own['volume_high_ml'], error) * density
    ]
END;

-- Where one name is of the whole item, its portions have none of their own.
CREATE MACRO _one_food(menu) AS CASE WHEN len(menu) = 1 THEN menu[1] END;

CREATE MACRO _source(serving, value, name) AS CASE
    WHEN list_contains(serving['from_table'], name) THEN 'food_table'
    WHEN value IS NOT NULL THEN 'manifest'
END;

CREATE MACRO _reason(missing) AS CASE missing
    WHEN 'excluded' THEN 'A reviewer excluded it, or one of its foods. See reviews.note.'
    WHEN 'failed' THEN 'A state could not be measured. See states.error.'
    WHEN 'single_state' THEN 'It has only one state.'
    WHEN 'different_meal' THEN 'Its photos seem to be of two different meals. Check how they were paired.'
    WHEN 'dish_missing' THEN 'A dish that held food is gone or cannot be measured. See food_intake for the rest.'
    WHEN 'dish_added' THEN 'A dish holds food that was not measured before. See food_intake for the rest.'
    WHEN 'food_added' THEN 'It was not seen in the first state.'
    WHEN 'not_recognised' THEN 'It was not found, but may be a leftover that has no name or is hidden.'
    WHEN 'refill' THEN 'There is more food than before: the photos are swapped, or it was refilled.'
    WHEN 'waiting' THEN 'It has not been measured yet.'
END;

CREATE VIEW foods AS
SELECT own.food, own.food_code, fact.name, fact.value, fact.source
FROM (SELECT own, unnest(own.facts) AS fact FROM (SELECT unnest({foods}) AS own));

CREATE VIEW _facts AS
SELECT
    food,
    max(value) FILTER (name = 'served_g') AS served_g,
    max(value) FILTER (name = 'density_g_per_ml') AS density,
    max(source) FILTER (name = 'density_g_per_ml') AS density_source,
    max(value) FILTER (name = 'density_error') AS density_error,
    max(value) FILTER (name = 'kcal_per_100g') AS kcal,
    max(source) FILTER (name = 'kcal_per_100g') AS kcal_source
    {nutrient_facts}
FROM foods GROUP BY food;

CREATE VIEW _meals AS
SELECT
    item,
    min(state_id) AS state_id,
    max(position) FILTER (eaten_share_high IS NOT NULL) IS DISTINCT FROM max(position) AS unknown,
    CASE
        WHEN bool_or(list_contains(flags, 'excluded')) THEN 'excluded'
        WHEN bool_or(status = 'failed') THEN 'failed'
        WHEN count(*) = 1 THEN 'single_state'
        WHEN bool_or(list_contains(flags, 'different_meal')) THEN 'different_meal'
        WHEN unknown AND bool_or(list_contains(flags, 'dish_missing')) THEN 'dish_missing'
        WHEN unknown AND bool_or(list_contains(flags, 'dish_added')) THEN 'dish_added'
        WHEN bool_or(list_contains(flags, 'refill')) THEN 'refill'
        WHEN unknown THEN 'waiting'
    END AS missing,
    count(*) = 1 AND min(state) = 'after' AS is_audit,
    count(*) > 1 AS is_compared,
    arg_min(amount, position) AS first_amount,
    arg_max(amount, position) AS last_amount,
    arg_min_null(food_results, position) AS first_foods,
    arg_max_null(food_results, position) AS last_foods,
    arg_max(eaten_low_ml, position) AS low_ml,
    arg_max(eaten_high_ml, position) AS high_ml,
    arg_max(eaten_share_low, position) AS low_share,
    arg_max(eaten_share_high, position) AS high_share,
    any_value(portion) AS portion,
    any_value(_one_food(menu)) AS one_food,
    json_merge_patch(arg_max(labels, position), arg_min(labels, position)) AS labels
FROM (SELECT *, _amount(volume_ml, 0, nominal_ml, 0, inedible_ml, nominal_inedible_ml, []::VARCHAR[]) AS amount FROM _reviewed)
GROUP BY item;

-- Sizes are millilitres, or their stand-in where there is no scale.
CREATE VIEW _food_sizes AS
WITH sides AS (
    -- Every measured state of an item lists the same foods in the same order.
    SELECT
        item, state_id, labels, portion, is_audit, is_compared, one_food, missing AS meal_missing,
        unnest(first_foods) AS b, unnest(last_foods) AS a,
        unnest(range(greatest(len(first_foods), len(last_foods)))) AS place
    FROM _meals
)
SELECT
    item, state_id, place, labels, portion, is_audit, is_compared, a,
    coalesce(b.food, a.food, one_food) AS food,
    coalesce(_density(b), _density(a)) AS calibrated_density,
    CASE
        WHEN a.missing = 'excluded' THEN 'excluded'
        WHEN meal_missing IN ('failed', 'refill', 'waiting') THEN meal_missing
        WHEN a.missing IS NOT NULL THEN a.missing
        WHEN NOT is_compared THEN 'single_state'
        WHEN a.eaten_share_high IS NULL THEN 'waiting'
    END AS unknown,
    _if_known(b.volume_ml, NOT is_audit) AS before_ml,
    _if_known(a.volume_ml, is_audit OR is_compared) AS after_ml,
    _if_known(coalesce(b.volume_ml, b.nominal_ml), NOT is_audit) AS before_size,
    _if_known(coalesce(a.volume_ml, a.nominal_ml), is_audit OR is_compared) AS after_size,
    _edible(before_size, coalesce(a.inedible_ml, a.nominal_inedible_ml, 0)) AS edible_size,
    _if_known(_fall(edible_size, after_size), unknown IS NULL) AS eaten_size
FROM sides
WHERE coalesce(b.food, a.food, one_food) IS NOT NULL;

CREATE VIEW _food_grams AS
WITH valued AS (
    SELECT
        sizes.*,
        own.food IS NOT NULL AS is_in_table,
        own.served_g AS standard_g,
        coalesce(portion.density_g_per_ml, own.density) AS known_density,
        coalesce(calibrated_density, known_density) AS g_per_ml,
        coalesce(_if_known(own.density_error, portion.density_g_per_ml IS NULL), 0) AS g_error,
        CASE WHEN coalesce(calibrated_density, a.weight_g) IS NOT NULL THEN 'calibration' ELSE
            coalesce(_source(portion, portion.density_g_per_ml, 'density_g_per_ml'), own.density_source)
                || '_density'
        END AS g_per_ml_source,
        coalesce(portion.kcal_per_100g, own.kcal) AS kcal_per_100g,
        coalesce(_source(portion, portion.kcal_per_100g, 'kcal_per_100g'), own.kcal_source)
            AS energy_source
        {nutrient_values}
    FROM _food_sizes AS sizes LEFT JOIN _facts AS own USING (food)
), weighed AS (
    SELECT
        *,
        -- A weighed meal is shared out among its foods, by their densities if all have one.
        portion.served_g * CASE WHEN count(*) OVER meal = 1 THEN 1 ELSE coalesce(
            _if_known(
                before_size * g_per_ml / nullif(sum(before_size * g_per_ml) OVER meal, 0),
                bool_and(g_per_ml IS NOT NULL) OVER meal
            ),
            before_size / nullif(sum(before_size) OVER meal, 0)
        ) END AS weighed_g
    FROM valued WINDOW meal AS (PARTITION BY state_id)
), scaled AS (
    SELECT
        *,
        -- A calibration, or a before photo alone, tells what was served, whatever the standard is.
        coalesce(weighed_g, CASE
            WHEN is_audit OR before_ml * g_per_ml IS NULL THEN standard_g
            WHEN is_compared AND calibrated_density IS NULL THEN standard_g
        END) AS given_g,
        -- The share of a known portion needs no density, so it comes first.
        coalesce(
            given_g / nullif(before_size, 0),
            _if_known(g_per_ml, coalesce(before_ml, after_ml) IS NOT NULL)
        ) AS g_per_size
    FROM weighed
), sides AS (
    SELECT
        *,
        CASE
            WHEN before_size = 0 THEN 0
            WHEN is_audit THEN _edible(given_g, coalesce(a.inedible_ml * g_per_ml, 0))
            ELSE edible_size * g_per_size
        END AS edible_g,
        CASE WHEN after_size = 0 THEN 0 ELSE after_size * g_per_size * _denser(a, calibrated_density) END
            AS left_g
    FROM scaled
)
SELECT *, is_audit AND unknown = 'single_state' AND edible_g + left_g IS NOT NULL AS is_audited
FROM sides;

CREATE VIEW _food_intake AS
WITH amounts AS (
    SELECT
        *,
        CASE
            WHEN is_audited THEN _fall(edible_g, left_g)
            WHEN unknown IS NULL AND before_size = 0 THEN 0
            WHEN eaten_size = 0 OR calibrated_density IS NULL THEN eaten_size * g_per_size
            WHEN eaten_size > 0 THEN _fall(edible_g, left_g)
        END AS consumed_g,
        _if_known(eaten_size, before_ml IS NOT NULL) AS consumed_ml,
        _if_known(a.eaten_low_ml, unknown IS NULL) AS consumed_low_ml,
        _if_known(a.eaten_high_ml, unknown IS NULL) AS consumed_high_ml,
        _weight_bounds(a, g_error, g_per_ml) AS left_bounds_g
    FROM _food_grams
), bounded AS (
    SELECT
        *,
        CASE
            WHEN is_audited THEN [_fall(edible_g, left_bounds_g[2]), _fall(edible_g, left_bounds_g[1])]
            WHEN unknown IS NOT NULL THEN NULL
            WHEN given_g IS NOT NULL THEN [
                least(a.eaten_share_low * edible_g, consumed_g),
                greatest(a.eaten_share_high * edible_g, consumed_g)
            ]
            WHEN a.eaten_error_g IS NOT NULL THEN
                [_fall(consumed_g, a.eaten_error_g), consumed_g + a.eaten_error_g]
            ELSE [
                _widened(consumed_ml, consumed_low_ml, g_error) * g_per_ml,
                _widened(consumed_ml, consumed_high_ml, g_error) * g_per_ml
            ]
        END AS bounds_g
    FROM amounts
), grams AS (
    SELECT *, bounds_g[1] AS consumed_low_g, bounds_g[2] AS consumed_high_g FROM bounded
)
SELECT
    item, food, before_ml, after_ml, consumed_ml,
    CASE WHEN is_audited THEN consumed_g / edible_g ELSE eaten_size / nullif(edible_size, 0) END
        AS consumed_share,
    CASE
        WHEN unknown = 'excluded' THEN NULL
        WHEN before_size = 0 THEN 0
        ELSE coalesce(given_g, before_ml * g_per_ml)
    END AS served_g,
    consumed_g,
    CASE
        WHEN unknown IS NULL OR is_audited THEN edible_g - consumed_g
        WHEN is_audit THEN left_g
    END AS wasted_g,
    consumed_g * kcal_per_100g / 100 AS consumed_kcal
    {nutrients_eaten},
    consumed_low_ml, consumed_high_ml,
    CASE WHEN is_audited THEN consumed_low_g / edible_g WHEN unknown IS NULL THEN a.eaten_share_low END
        AS consumed_share_low,
    CASE WHEN is_audited THEN consumed_high_g / edible_g WHEN unknown IS NULL THEN a.eaten_share_high END
        AS consumed_share_high,
    consumed_low_g, consumed_high_g,
    consumed_low_g * kcal_per_100g / 100 AS consumed_low_kcal,
    consumed_high_g * kcal_per_100g / 100 AS consumed_high_kcal,
    a.inedible_ml,
    _if_known(unknown, NOT is_audited) AS missing,
    _reason(_if_known(unknown, NOT is_audited)) AS missing_reason,
    a.flags,
    g_per_ml AS density_g_per_ml,
    kcal_per_100g,
    CASE
        WHEN is_audit OR given_g IS NULL THEN g_per_ml_source
        WHEN weighed_g IS NOT NULL THEN 'served_g'
        ELSE 'food_table_served_g'
    END AS grams_source,
    energy_source AS kcal_source,
    state_id, place, labels, is_in_table OR g_per_ml_source = 'calibration' AS has_own_values,
    coalesce(eaten_size = 0, false) AS is_untouched
FROM grams;

CREATE VIEW food_intake AS
SELECT * EXCLUDE (place, labels, has_own_values, is_untouched) {labels_but_food}
FROM _food_intake ORDER BY state_id, place;
