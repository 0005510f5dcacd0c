"""The journal's one kind of line: everything known of one state at one moment."""

import glob
from pathlib import Path

from perbite_core.store.folder import SEGMENTS

COLUMNS = {
    "launch": "INTEGER",
    "sequence": "BIGINT",
    "state_id": "INTEGER",
    "item_key": "VARCHAR",
    "settled": "BOOLEAN",
    "item": "VARCHAR",
    "state": "VARCHAR",
    "position": "INTEGER",
    "labels": "VARCHAR",
    "true_volume_ml": "DOUBLE",
    "portion": "STRUCT(served_g DOUBLE, density_g_per_ml DOUBLE, kcal_per_100g DOUBLE, "
    "from_table VARCHAR[])",
    "status": "VARCHAR",
    "stage": "VARCHAR",
    "volume_ml": "DOUBLE",
    "raw_volume_ml": "DOUBLE",
    "volume_low_ml": "DOUBLE",
    "volume_high_ml": "DOUBLE",
    "consumed_low_ml": "DOUBLE",
    "consumed_high_ml": "DOUBLE",
    "eaten_low_ml": "DOUBLE",
    "eaten_high_ml": "DOUBLE",
    "eaten_share_low": "DOUBLE",
    "eaten_share_high": "DOUBLE",
    "flags": "VARCHAR[]",
    "error": "VARCHAR",
    "scale_source": "VARCHAR",
    "focal_source": "VARCHAR",
    "plate_depth_source": "VARCHAR",
    "plate_diameter_mm": "DOUBLE",
    "plate_depth_mm": "DOUBLE",
    "focal_35mm": "DOUBLE",
    "elevation_deg": "DOUBLE",
    "evidence": "VARCHAR",
    "chamfer_mm": "DOUBLE",
    "chamfer_to_reference_mm": "DOUBLE",
    "chamfer_from_reference_mm": "DOUBLE",
    "mesh_path": "VARCHAR",
    "photo_path": "VARCHAR",
    "food_mask_path": "VARCHAR",
    "plate_mask_path": "VARCHAR",
    "overlay_path": "VARCHAR",
    "scale_picture_path": "VARCHAR",
    "reference_mesh_path": "VARCHAR",
    "frame_time_s": "DOUBLE",
    "node": "VARCHAR",
    "seconds": "DOUBLE",
    "finished_at": "TIMESTAMP",
    "cleanup": "STRUCT(name VARCHAR, volume_change_ml DOUBLE, detail VARCHAR)[]",
    "stages": "STRUCT(stage VARCHAR, node VARCHAR, device VARCHAR, attempts INT, seconds DOUBLE)[]",
    "inputs": "STRUCT(name VARCHAR, sha256 VARCHAR)[]",
}
FROM_MANIFEST = ("launch", "sequence", "state_id", "labels", "true_volume_ml", "portion")
"""Columns that a new launch sets afresh, even for a state whose result it keeps."""


def literal(text: str | Path) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def files_literal(folder: Path, pattern: str) -> str:
    return literal(f"{glob.escape(str(folder))}/{pattern}")


def read_lines_sql(folder: Path, pattern: str, columns: dict[str, str] = COLUMNS) -> str:
    """A line torn by a crash, or still being written, reads as all NULL."""
    types = ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in columns.items())
    return (
        f"read_json({files_literal(folder, pattern)}, columns = {{{types}}}, "
        "format = 'newline_delimited', ignore_errors = true, hive_partitioning = false)"
    )


def read_parquet_sql(folder: Path, pattern: str) -> str:
    return f"read_parquet({files_literal(folder, pattern)}, hive_partitioning = false)"


def newest_sql(lines: str) -> str:
    """The last line of each state of the last launch. `sequence` grows across launches too."""
    return f"""
        SELECT * FROM {lines} WHERE sequence IN (
            SELECT newest FROM (
                SELECT launch, max(sequence) AS newest FROM {lines} GROUP BY launch, state_id
            ) QUALIFY launch = max(launch) OVER ()
        )"""


def journal_sql(journal: Path) -> str:
    """Every line in a journal folder."""
    settled = read_parquet_sql(journal, f"{SEGMENTS}.parquet")
    recent = read_lines_sql(journal, f"{SEGMENTS}.jsonl")
    # By name, so that a column that an earlier version did not write reads as NULL.
    return f"(FROM {recent} UNION ALL BY NAME FROM {settled})"
