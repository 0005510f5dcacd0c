-- States, dishes and portions are as they were measured. Pairs take in the reviews.

CREATE VIEW _food_weights AS
SELECT
    listed.state_id, listed.item, listed.food, place,
    g_per_size * _denser(own, calibrated_density) AS own_g_per_size,
    CASE WHEN size = 0 THEN 0 ELSE size * own_g_per_size END AS weight_g,
    CASE
        WHEN given_g IS NULL OR is_audit THEN _weight_bounds(own, g_error, g_per_ml)
        WHEN position > 0 THEN
            [edible_g * (1 - own.eaten_share_high), edible_g * (1 - own.eaten_share_low)]
    END AS bounds_g
FROM (
    SELECT *, coalesce(own.food, _one_food(menu)) AS food, coalesce(own.volume_ml, own.nominal_ml) AS size
    FROM (SELECT state_id, item, position, menu, unnest(food_results) AS own FROM _lines)
) AS listed
JOIN _food_grams_measured AS grams ON grams.item = listed.item AND grams.food = listed.food
WHERE size IS NOT NULL;

CREATE VIEW _state_weights AS
SELECT
    state_id,
    _if_known(sum(weight_g), count(weight_g) = count(*)) AS weight_g,
    _if_known(sum(bounds_g[1]), count(bounds_g[1]) = count(*)) AS weight_low_g,
    _if_known(sum(bounds_g[2]), count(bounds_g[2]) = count(*)) AS weight_high_g
FROM _food_weights GROUP BY state_id;

CREATE VIEW states AS
SELECT
    item, state, position, status, volume_ml, raw_volume_ml, volume_low_ml, volume_high_ml,
    scale_source, focal_source, plate_depth_source, flags, error, true_volume_ml, chamfer_mm,
    mesh_path, food_mask_path, frame_time_s, node, seconds,
    chamfer_to_reference_mm, chamfer_from_reference_mm,
    plate_diameter_mm, plate_depth_mm, focal_35mm, elevation_deg, evidence::JSON AS evidence,
    photo_path, plate_mask_path, overlay_path, scale_picture_path, reference_mesh_path,
    stage, finished_at, state_id, inedible_ml,
    weight_g, weight_low_g, weight_high_g, true_weight_g, fitted_on, features_path, cameras_path
    {labels}
FROM _lines LEFT JOIN _state_weights USING (state_id)
ORDER BY state_id;

-- States are numbered in manifest order, so a state's successor has the next state_id.
CREATE VIEW _pairs AS
SELECT
    before.item,
    before.state AS before_state,
    after.state AS after_state,
    before.volume_ml AS before_ml,
    after.volume_ml AS after_ml,
    unnest(_eaten({before}, {after})),
    after.consumed_low_ml,
    after.consumed_high_ml,
    before.frame_time_s AS before_time_s,
    after.frame_time_s AS after_time_s,
    CASE
        WHEN 'failed' IN (before.status, after.status) THEN 'failed'
        WHEN before.status = after.status THEN before.status
        ELSE 'running'
    END AS status,
    list_sort(list_distinct(list_concat(before.flags, after.flags))) AS flags,
    before.true_volume_ml AS true_before_ml,
    after.true_volume_ml AS true_after_ml,
    before.state_id AS before_state_id,
    after.state_id AS after_state_id,
    json_merge_patch(after.labels, before.labels) AS labels
FROM _reviewed AS before
JOIN _reviewed AS after ON after.state_id = before.state_id + 1 AND after.position > 0;

CREATE VIEW pairs AS
SELECT * EXCLUDE (labels) {labels} FROM _pairs ORDER BY before_state_id;

CREATE VIEW _dishes AS
SELECT item, state, position, unnest(dish_results) AS own, state_id, menu FROM _lines;

CREATE VIEW dishes AS
SELECT
    item, state, own.dish AS dish, own.kind, own.tableware, own.volume_ml, own.flags, own.error,
    own.mask_path, state_id, own.scale_source, own.length_mm, own.width_mm, own.depth_mm,
    own.depth_source
FROM _dishes ORDER BY state_id, dish;

CREATE VIEW portions AS
SELECT
    listed.item, state, dish, listed.food, own.volume_ml, own.volume_low_ml, own.volume_high_ml,
    coalesce(own.volume_ml, own.nominal_ml) * own_g_per_size AS weight_g,
    own.mask_path, listed.state_id, own.mesh_path
FROM (
    SELECT *, coalesce(own.food, _one_food(menu)) AS food
    FROM (SELECT * EXCLUDE (own), own.dish AS dish, unnest(own.portions) AS own FROM _dishes)
) AS listed
LEFT JOIN _food_weights AS grams ON grams.state_id = listed.state_id AND grams.food = listed.food
ORDER BY listed.state_id, dish, place;

CREATE VIEW stages AS
SELECT item, state, unnest(stages, recursive := true), state_id FROM _lines;

CREATE VIEW cleanup_steps AS
SELECT item, state, generate_subscripts(cleanup, 1) AS step, unnest(cleanup, recursive := true), state_id
FROM _lines;

CREATE VIEW inputs AS
SELECT item, state, unnest(inputs, recursive := true), state_id FROM _lines;
