-- Accuracy against truth, of what was measured and before any review. Percentages are written as 33.87.
-- A DuckDB 1.1 client must be able to read these views, and it has no if() function.

CREATE VIEW _outcomes AS
SELECT
    item, state, state_id, position, status, volume_ml, true_volume_ml,
    _amount(
        volume_ml, raw_volume_ml, nominal_ml, raw_nominal_ml, inedible_ml, nominal_inedible_ml, flags
    ) AS amount,
    volume_low_ml, volume_high_ml, consumed_low_ml, consumed_high_ml,
    chamfer_mm, chamfer_to_reference_mm, chamfer_from_reference_mm,
    reference_mesh_path IS NOT NULL OR list_contains(flags, 'not_scored') AS has_reference,
    CASE WHEN state = 'after' OR position > 0 THEN 'after' WHEN state != '' THEN 'before' END
        AS side
FROM _lines;

CREATE VIEW _scopes AS
FROM (VALUES (1, 'all'), (2, 'before'), (3, 'after'), (4, 'consumed')) AS scopes(place, scope);

CREATE VIEW _neighbours AS
SELECT
    *,
    lag(volume_ml) OVER earlier AS before_ml,
    lag(amount) OVER earlier AS before_amount,
    lag(true_volume_ml) OVER earlier AS true_before_ml,
    lag(status) OVER earlier AS before_status
FROM _outcomes
WINDOW earlier AS (ORDER BY state_id);

-- A row for each state's volume, and one for what was eaten since the state before it.
CREATE VIEW _errors AS
WITH estimates AS (
    SELECT
        item, state, state_id, eaten,
        CASE WHEN eaten THEN 'consumed' ELSE side END AS scope,
        CASE
            WHEN status = 'failed' OR (eaten AND before_status = 'failed') THEN 'failed'
            WHEN eaten AND NOT amount['comparable'] THEN 'failed'
            WHEN status = 'done' AND (NOT eaten OR before_status = 'done') THEN 'done'
            ELSE 'waiting'
        END AS status,
        -- Unclipped, as in the paper's Eq. 12.
        CASE WHEN NOT eaten THEN volume_ml WHEN amount['comparable'] THEN before_ml - volume_ml END
            AS predicted_ml,
        CASE WHEN eaten THEN true_before_ml - true_volume_ml ELSE true_volume_ml END AS true_ml,
        CASE WHEN eaten THEN consumed_low_ml ELSE volume_low_ml END AS low_ml,
        CASE WHEN eaten THEN consumed_high_ml ELSE volume_high_ml END AS high_ml
    FROM _neighbours, (VALUES (false), (true)) AS kinds(eaten)
    WHERE position > 0 OR NOT eaten
)
SELECT
    *,
    predicted_ml - true_ml AS error_ml,
    100 * abs((predicted_ml - true_ml) / nullif(true_ml, 0)) AS ape,
    CASE WHEN low_ml + high_ml IS NOT NULL THEN true_ml BETWEEN low_ml AND high_ml END AS covered
FROM estimates;

CREATE VIEW comparisons AS
SELECT
    item, state, scope, status, predicted_ml, true_ml, error_ml, ape, low_ml, high_ml, covered,
    state_id
FROM _errors WHERE true_ml IS NOT NULL ORDER BY state_id, eaten;

CREATE VIEW metrics AS
SELECT
    scopes.scope,
    count(error_ml) AS n,
    count(true_ml) FILTER (status = 'failed') AS failed,
    avg(ape) AS mape,
    median(ape) AS median_ape,
    avg(abs(error_ml)) AS mae,
    sqrt(avg(error_ml * error_ml)) AS rmse,
    count(true_ml) FILTER (status = 'waiting') AS waiting,
    count(status) - count(true_ml) AS no_truth,
    count(error_ml) - count(ape) AS zero_truth,
    avg(CASE WHEN status = 'failed' AND true_ml IS NOT NULL THEN 100 ELSE ape END)
        AS mape_with_failed,
    avg(error_ml) AS bias_ml,
    avg(error_ml) - 1.96 * stddev_samp(error_ml) AS agreement_low_ml,
    avg(error_ml) + 1.96 * stddev_samp(error_ml) AS agreement_high_ml,
    count(covered) AS n_intervals,
    100 * avg(covered::INTEGER) AS coverage
FROM _scopes AS scopes
LEFT JOIN (
    SELECT *, unnest([scope, CASE WHEN NOT eaten THEN 'all' END]) AS counted_in FROM _errors
) ON counted_in = scopes.scope
GROUP BY place, scopes.scope ORDER BY place;

-- Percentile bootstrap over items, since the states of an item err together. Above 200 items it
-- resamples 200 random groups of them, which estimates the same spread at a fixed cost.
-- md5 stands in for a seeded generator: it gives the same draws in every DuckDB version.
CREATE MACRO _draws(lots) AS TABLE
SELECT resample, ('0x' || left(md5(resample || ' ' || draw), 8))::BIGINT % count AS lot
FROM range(1000) AS resamples(resample),
    (SELECT count, unnest(range(count)) AS draw FROM (SELECT lots AS count));

CREATE VIEW metric_intervals AS
WITH sums AS MATERIALIZED (
    SELECT
        counted_in AS scope, lot, count(*) AS n, count(ape) AS n_ape, sum(ape) AS ape,
        sum(abs(error_ml)) AS absolute, sum(error_ml * error_ml) AS squared, sum(error_ml) AS signed
    FROM (
        SELECT *, unnest([scope, CASE WHEN NOT eaten THEN 'all' END]) AS counted_in
        FROM (
            SELECT
                scope, eaten, ape, error_ml,
                (dense_rank() OVER (ORDER BY md5(item)) - 1) % 200 AS lot
            FROM _errors WHERE error_ml IS NOT NULL
        )
    )
    GROUP BY ALL
), resampled AS (
    SELECT
        scope,
        sum(ape) / nullif(sum(n_ape), 0) AS mape,
        sum(absolute) / sum(n) AS mae,
        sqrt(sum(squared) / sum(n)) AS rmse,
        sum(signed) / sum(n) AS bias_ml
    FROM _draws((SELECT max(lot) + 1 FROM sums)) JOIN sums USING (lot)
    WHERE scope IN (SELECT scope FROM sums GROUP BY scope HAVING count(*) > 1)
    GROUP BY scope, resample
)
SELECT
    scope,
    quantile_cont(mape, 0.025) AS mape_low, quantile_cont(mape, 0.975) AS mape_high,
    quantile_cont(mae, 0.025) AS mae_low, quantile_cont(mae, 0.975) AS mae_high,
    quantile_cont(rmse, 0.025) AS rmse_low, quantile_cont(rmse, 0.975) AS rmse_high,
    quantile_cont(bias_ml, 0.025) AS bias_low_ml, quantile_cont(bias_ml, 0.975) AS bias_high_ml
FROM _scopes LEFT JOIN resampled USING (scope)
GROUP BY place, scope ORDER BY place;

CREATE VIEW pair_metrics AS
SELECT
    count(monotonic) AS n,
    count(*) FILTER (failed) AS failed,
    count(*) FILTER (monotonic IS NULL AND NOT failed) AS waiting,
    count(*) FILTER (NOT monotonic) AS violations,
    100 * avg((NOT monotonic)::INTEGER) AS violation_rate,
    count(share_error) AS n_shares,
    avg(abs(share_error)) AS share_mae,
    avg(share_error) AS share_bias
FROM (
    SELECT
        'failed' IN (status, before_status) OR NOT amount['comparable'] AS failed,
        monotonic,
        100 * (consumed_share - 1 + true_volume_ml / nullif(true_before_ml, 0)) AS share_error
    FROM (
        SELECT *, unnest(_eaten(before_amount, amount))
        FROM _neighbours WHERE position > 0
    )
);

CREATE VIEW _surfaces AS
SELECT *, 100 * abs(volume_ml - true_volume_ml) / nullif(true_volume_ml, 0) AS ape
FROM _outcomes WHERE has_reference;

CREATE VIEW chamfer_metrics AS
SELECT
    scope,
    count(chamfer_mm) AS n,
    count(*) FILTER (chamfer_mm IS NULL AND status = 'failed') AS failed,
    count(*) FILTER (chamfer_mm IS NULL AND status != 'failed') AS unscored,
    avg(chamfer_mm) AS mean_mm,
    median(chamfer_mm) AS median_mm,
    nullif(corr(chamfer_mm, ape), 'nan'::DOUBLE) AS ape_correlation
FROM _scopes
LEFT JOIN (SELECT *, unnest([side, 'all']) AS scope FROM _surfaces) USING (scope)
WHERE scope != 'consumed'
GROUP BY place, scope ORDER BY place;

CREATE VIEW chamfer_ranking AS
SELECT
    row_number() OVER (ORDER BY chamfer_mm, state_id) AS rank,
    item, state, chamfer_mm, chamfer_to_reference_mm, chamfer_from_reference_mm, ape, state_id
FROM _surfaces WHERE chamfer_mm IS NOT NULL ORDER BY rank;
