"""Lines of an earlier format, as today's. A stored run is read through these, and not rewritten."""

from perbite_core.store.folder import FORMAT_VERSION
from perbite_core.store.schema import COLUMNS, no_rows_sql

_FROM_FORMAT_1 = """
    SELECT * REPLACE (coalesce(dish_results, CASE WHEN status IN ('done', 'failed') THEN [{{
        'dish': 1,
        'kind': CASE
            WHEN status = 'failed' THEN NULL
            WHEN plate_diameter_mm IS NULL THEN 'none'
            WHEN plate_depth_mm > 0.25 * plate_diameter_mm THEN 'bowl'
            ELSE 'plate'
        END,
        'volume_ml': volume_ml, 'flags': flags, 'error': error, 'mask_path': NULL,
        'portions': [{{
            'food': NULL, 'volume_ml': volume_ml, 'volume_low_ml': volume_low_ml,
            'volume_high_ml': volume_high_ml,
            'mask_path': CASE WHEN status = 'done' THEN food_mask_path END
        }}]
    }}]::{dishes} END) AS dish_results)
    FROM ({lines})"""

_FROM_FORMAT_2 = """
    SELECT * REPLACE (
        [coalesce(labels ->> 'food', 'food 1')] AS menu,
        CASE WHEN status IN ('done', 'failed') THEN [{{
            'food': NULL, 'volume_ml': volume_ml, 'volume_low_ml': volume_low_ml,
            'volume_high_ml': volume_high_ml, 'nominal_ml': NULL, 'inedible_ml': NULL,
            'nominal_inedible_ml': NULL, 'eaten_low_ml': eaten_low_ml,
            'eaten_high_ml': eaten_high_ml, 'eaten_share_low': eaten_share_low,
            'eaten_share_high': eaten_share_high, 'missing': NULL, 'flags': []
        }}]::{foods} END AS food_results
    )
    FROM ({lines})"""


def upgraded(lines: str, format_version: int) -> str:
    """Format 1 has one plate with one food in each state, and no column for either. Format 2 has
    those columns, and lacks what describes a dish and each food's totals. Format 3 lacks
    only columns that may be empty."""
    if format_version == FORMAT_VERSION:
        return lines
    lines = f"{no_rows_sql(COLUMNS)} UNION ALL BY NAME ({lines})"
    if format_version == 3:
        return lines
    if format_version == 1:
        lines = _FROM_FORMAT_1.format(lines=lines, dishes=COLUMNS["dish_results"])
    return _FROM_FORMAT_2.format(lines=lines, foods=COLUMNS["food_results"])
