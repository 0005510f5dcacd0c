"""What an edit to PerBite itself makes it measure again."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import perbite_core

KEYS = """
from perbite_core import Settings
from perbite_core.execution.keys import method_key, stage_key
from perbite_core.reconstruction.prior.stages import build_solid, predict_thickness
from perbite_core.reporting.overlay import draw
from perbite_core.segmentation.stages import inspect, locate, prepare, segment

settings, revisions = Settings(), {"sam2": {}, "prior": {}}
firsts = {segment: settings.segmenter, inspect: settings.shape, predict_thickness: settings.shape}
for stage in (prepare, segment, locate, inspect, predict_thickness, build_solid, draw):
    print(stage_key(stage, (firsts.get(stage),), revisions))
print("item-" + method_key(settings, revisions))
"""
PACKAGE = Path(perbite_core.__file__).parent


def keys(folder):
    return set(subprocess.check_output([sys.executable, "-c", KEYS], cwd=folder, text=True).split())


@pytest.fixture(scope="module")
def unedited():
    return keys(PACKAGE.parent)


@pytest.mark.parametrize(
    ("file", "old", "new", "redone"),
    [
        ("vessels/rim.py", "# The edge's pixel centres", "# Its pixel centres", ""),
        ("vessels/rim.py", '"""The zero level', '"""\nThe nought level', ""),
        ("store/sql/3_intake.sql", "/ 100", "/ 100.0", ""),
        ("inputs/quantities.py", "0, 902", "0, 900", ""),
        ("models/hunyuan.py", "manual_seed(seed)", "manual_seed(seed + 1)", "item"),
        ("models/fitted/calibration.json", "{", "{ ", "item"),
        ("reporting/overlay.py", "(0, 220, 255)", "(0, 200, 255)", "item draw"),
        ("vessels/rim.py", "_LEAST_POINTS = 14", "_LEAST_POINTS = 15", "item locate"),
        ("models/fast/snapping.py", "_MOST_PIECES = 7", "_MOST_PIECES = 8", "item segment"),
        (
            "reconstruction/prior/rays.py",
            "_MESH_CELLS = 2000",
            "_MESH_CELLS = 9",
            "item build_solid",
        ),
        ("models/fitted/thickness.safetensors", "F16", "f16", "item inspect predict_thickness"),
    ],
)
def test_an_edit_redoes_only_what_depends_on_it(tmp_path, unedited, file, old, new, redone):
    path = shutil.copytree(PACKAGE, tmp_path / PACKAGE.name) / file
    assert old.encode() in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode(), 1))
    assert {key.split("-")[0] for key in keys(tmp_path) - unedited} == set(redone.split())
