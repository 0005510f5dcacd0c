-- Agreement with weighed food, of the grams as they were measured and before any review.

-- A row for each weighed state, and one for what was eaten from an item's first state to its last.
CREATE VIEW _weight_estimates AS
SELECT
    item, state, state_id, fitted_on,
    CASE WHEN state = 'after' OR position > 0 THEN 'after' ELSE 'before' END AS scope,
    status, weight_g AS predicted_g, true_weight_g AS true_g, weight_low_g AS low_g,
    weight_high_g AS high_g
FROM _lines LEFT JOIN _state_weights USING (state_id) WHERE true_weight_g IS NOT NULL
UNION ALL
SELECT
    item, state, ends.state_id, fitted_on, 'consumed',
    CASE WHEN missing IS NULL THEN 'done' WHEN missing != 'waiting' THEN 'failed' END,
    consumed_g, true_g, consumed_low_g, consumed_high_g
FROM (
    SELECT
        item, arg_max(state, position) AS state, max(state_id) AS state_id,
        bool_or(fitted_on) AS fitted_on,
        arg_min_null(true_weight_g, position) - arg_max_null(true_weight_g, position) AS true_g
    FROM _lines GROUP BY item HAVING count(*) > 1 AND true_g IS NOT NULL
) AS ends JOIN _intake_measured USING (item);

CREATE VIEW weight_comparisons AS
SELECT
    item, state, scope,
    CASE
        WHEN predicted_g IS NOT NULL THEN 'done'
        WHEN status = 'done' THEN 'no_grams'
        WHEN status = 'failed' THEN 'failed'
        ELSE 'waiting'
    END AS status,
    predicted_g, true_g, predicted_g - true_g AS error_g, low_g, high_g,
    CASE WHEN low_g + high_g IS NOT NULL THEN true_g BETWEEN low_g AND high_g END AS covered,
    coalesce(fitted_on, false) AS fitted_on, state_id
FROM _weight_estimates ORDER BY state_id, scope;

-- Lin's concordance correlation coefficient, from the means of x, y, xx + yy and xy.
CREATE MACRO _concordance(x, y, squares, product) AS
    2 * (product - x * y) / nullif(squares - 2 * x * y, 0);

CREATE VIEW weight_metrics AS
WITH compared AS MATERIALIZED (
    SELECT *, unnest([scope, CASE WHEN scope != 'consumed' THEN 'all' END]) AS counted_in
    FROM (
        SELECT
            *, predicted_g * predicted_g + true_g * true_g AS squares, predicted_g * true_g AS product,
            CASE WHEN error_g IS NOT NULL THEN true_g END AS compared_g,
            (dense_rank() OVER (PARTITION BY error_g IS NULL ORDER BY md5(item)) - 1) % 200 AS lot
        FROM weight_comparisons
    )
), figures AS (
    SELECT
        place,
        scopes.scope,
        count(error_g) AS n,
        count(*) FILTER (status = 'failed') AS failed,
        avg(abs(error_g)) AS mae_g,
        100 * mae_g / nullif(avg(compared_g), 0) AS mae_percent,
        avg(error_g) AS bias_g,
        bias_g - 1.96 * stddev_samp(error_g) AS agreement_low_g,
        bias_g + 1.96 * stddev_samp(error_g) AS agreement_high_g,
        CASE WHEN n > 1 THEN
            _concordance(avg(predicted_g), avg(compared_g), avg(squares), avg(product))
        END AS concordance,
        100 * avg((abs(error_g) <= abs(true_g) / 10)::INTEGER) AS within_10_percent,
        count(covered) AS n_intervals,
        100 * avg(covered::INTEGER) AS coverage,
        avg(compared_g) AS mean_true_g,
        count(*) FILTER (status = 'no_grams') AS no_grams,
        count(*) FILTER (status = 'waiting') AS waiting,
        count(error_g) FILTER (fitted_on) AS out_of_fold
    FROM _scopes AS scopes LEFT JOIN compared ON counted_in = scopes.scope
    GROUP BY place, scopes.scope
), sums AS MATERIALIZED (
    SELECT
        counted_in AS scope, lot, count(*) AS n, sum(abs(error_g)) AS absolute, sum(predicted_g) AS x,
        sum(true_g) AS y, sum(squares) AS squares, sum(product) AS product
    FROM compared WHERE error_g IS NOT NULL GROUP BY ALL
), resampled AS (
    SELECT
        scope,
        sum(absolute) / sum(n) AS mae,
        100 * sum(absolute) / nullif(sum(y), 0) AS percent,
        sum(x - y) / sum(n) AS bias,
        _concordance(sum(x) / sum(n), sum(y) / sum(n), sum(squares) / sum(n), sum(product) / sum(n))
            AS lin
    FROM _draws((SELECT max(lot) + 1 FROM sums)) JOIN sums USING (lot)
    WHERE scope IN (SELECT scope FROM sums GROUP BY scope HAVING count(*) > 1)
    GROUP BY scope, resample
), intervals AS (
    SELECT
        scope,
        quantile_cont(mae, 0.025) AS mae_low_g, quantile_cont(mae, 0.975) AS mae_high_g,
        quantile_cont(percent, 0.025) AS mae_percent_low,
        quantile_cont(percent, 0.975) AS mae_percent_high,
        quantile_cont(bias, 0.025) AS bias_low_g, quantile_cont(bias, 0.975) AS bias_high_g,
        quantile_cont(lin, 0.025) AS concordance_low, quantile_cont(lin, 0.975) AS concordance_high
    FROM resampled GROUP BY scope
)
SELECT * EXCLUDE (place) FROM figures LEFT JOIN intervals USING (scope) ORDER BY place;
