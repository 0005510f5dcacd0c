"""A run as a challenge entry: `ITEM_STATE.obj` in millimetres, and a table of volumes."""

import re
from pathlib import Path

import duckdb

from perbite_core.errors import Unmeasurable
from perbite_core.reporting.mesh_scene import measured_mesh, obj_bytes
from perbite_core.store.files import folder_name
from perbite_core.store.folder import RunFolder
from perbite_core.store.queries import select
from perbite_tui.export.tables import write_csv

_COLUMNS = ("item", "state", "volume_ml", "true_volume_ml")
_UNFIT_FOR_A_FILE_NAME = re.compile(r'^\.|[<>:"/\\|?*\x00-\x1f\x7f-\x9f]')


def write_challenge(
    run: RunFolder, database: duckdb.DuckDBPyConnection, folder: Path
) -> list[tuple[str, str]]:
    """Returns the name of each file that is missing, with the reason."""
    sql = f"SELECT {', '.join(_COLUMNS)}, status, error, mesh_path FROM _lines ORDER BY state_id"
    owners: dict[str, str] = {}
    rows, missing = [], []
    for state in select(database, sql).records():
        name = f"{_stem(state['item'], owners)}_{state['state']}.obj"
        row = [state[column] for column in _COLUMNS]
        try:
            (folder / name).write_bytes(obj_bytes(measured_mesh(run.path, state)))
            rows.append([*row, name, None])
        except Unmeasurable as reason:
            missing.append((name, str(reason)))
            rows.append([*row, None, str(reason)])
    write_csv(folder / "volumes.csv", [*_COLUMNS, "file", "missing_because"], rows)
    return missing


def _stem(item: str, owners: dict[str, str]) -> str:
    """The item's own name, unless some file system would refuse it or confuse it with another."""
    fit = not _UNFIT_FOR_A_FILE_NAME.search(item) and len(item.encode()) <= 200
    return item if fit and owners.setdefault(item.casefold(), item) == item else folder_name(item)
