"""The manual's walk-throughs, typed as they stand, and its links."""

import os
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch
from urllib.request import ProxyHandler, build_opener

import pytest
from huggingface_hub import constants

from perbite_core import query
from perbite_core.store.board import Board, Selection
from perbite_core.store.folder import RunFolder
from perbite_core.store.schema import now

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "NOTICE.md", *ROOT.glob("docs/**/*.md")]


@contextmanager
def cluster():
    from ray import cluster_utils

    with tempfile.TemporaryDirectory(prefix="pb", dir="/tmp", ignore_cleanup_errors=True) as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        own = {"HOME": home, "RAY_TMPDIR": home, "HF_HUB_CACHE": str(constants.HF_HUB_CACHE)}
        with patch.dict(os.environ, own):
            nodes = cluster_utils.Cluster()
            nodes.add_node(num_cpus=2, include_dashboard=False, no_monitor=True)
            try:
                with patch.dict(os.environ, {"RAY_ADDRESS": nodes.address}):
                    yield
            finally:
                nodes.shutdown()


def follow(page, tmp_path):
    """Returns the folder that it worked in, and what it printed."""
    (tmp_path / "perbite_tui").symlink_to(ROOT / "perbite_tui")
    first, *blocks = re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs" / page).read_text())
    subprocess.run(["sh", "-ec", first], cwd=tmp_path, check=True)
    folder, printed = tmp_path / first.split()[-1], ""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    shell = {"cwd": folder, "env": environment, "stdout": subprocess.PIPE, "text": True}
    for block in blocks:
        if block.startswith("perbite watch"):
            (board := Board(RunFolder(folder / block.split()[-1]))).refresh(now())
            assert board.page(Selection(), 0, 1).rows
        elif block.startswith("perbite review"):
            with subprocess.Popen(["sh", "-c", f"exec {block}"], **shell) as server:
                try:
                    assert build_opener(ProxyHandler({})).open(server.stdout.readline()).read()
                finally:
                    server.terminate()
        else:
            printed += subprocess.run(["sh", "-ec", block], check=True, **shell).stdout
    return folder, printed


def test_a_canteen_waste_audit(tmp_path):
    folder, _ = follow("canteen-audit.md", tmp_path)
    wasted_g = dict(query(folder / "week1", "SELECT food, wasted_g FROM food_intake").rows)
    assert wasted_g["mashed potato"] == 0
    assert wasted_g["bread roll"] == pytest.approx(149.4 * 0.28, rel=0.25)
    assert "By ward" in (folder / "week1/report.html").read_text()


def test_a_home_study(tmp_path):
    folder, printed = follow("home-study.md", tmp_path)
    assert query(folder / "study", "SELECT count(consumed_kcal) FROM intake").rows == [(3,)]
    assert "71501000" in printed
    assert (folder / "tables/intake_by.csv").exists()


def test_a_challenge_entry(tmp_path):
    with cluster():
        folder, printed = follow("challenge.md", tmp_path)
    assert len([*folder.glob("meshes/*.obj")]) == 4
    assert "Chamfer distance" in printed


def test_a_validation_study(tmp_path):
    folder, printed = follow("validation.md", tmp_path)
    assert "Lin's CCC" in printed
    counts = query(folder / "study", "SELECT n, out_of_fold FROM weight_metrics").rows
    assert counts == [(10, 10), (5, 5), (5, 5), (5, 5)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]
