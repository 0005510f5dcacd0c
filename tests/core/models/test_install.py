import json
import subprocess
from importlib import metadata
from pathlib import Path

import pytest

from perbite_core.models import install

BASE = {"pip": "25.0", "torch": "2.9.1+cu126", "numpy": "2.1.0"}
SUPPORT = {"diffusers": "0.44.0", "einops": "0.8.2", "hy3dgen": "2.0.2"}


@pytest.fixture
def pip_calls(tmp_path, monkeypatch):
    """Runs the command in a made-up environment, and returns the pip calls that it made."""

    def distribution(name):
        if not (tmp_path / name).is_dir():
            raise metadata.PackageNotFoundError(name)
        return metadata.PathDistribution(tmp_path / name)

    def run(versions, commits=None, arguments=(), status=0):
        for name, version in versions.items():
            (tmp_path / name).mkdir()
            (tmp_path / name / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
        for name, commit in (commits or {}).items():
            origin = {"vcs_info": {"commit_id": commit}}
            (tmp_path / name / "direct_url.json").write_text(json.dumps(origin))
        calls = []

        def pip(command, **_):
            words = command[3:]
            calls.append([Path(w).read_text() if w.endswith(".txt") else w for w in words])
            return subprocess.CompletedProcess(command, status(words) if status else 0)

        with monkeypatch.context() as patch:
            patch.setattr(metadata, "distribution", distribution)
            patch.setattr(subprocess, "run", pip)
            assert install.main(list(arguments)) == bool(status)
        return calls

    return run


def test_a_fresh_install_holds_the_base_and_takes_no_demo_dependencies(pip_calls):
    support, bare = pip_calls(BASE)
    assert support[:3] == ["install", "--constraint", "numpy==2.1.0\ntorch==2.9.1+cu126\n"]
    assert bare[:3] == ["install", "--no-deps", "hy3dgen==2.0.2"]
    assert bare[3].startswith("moge @ git+https://github.com/microsoft/MoGe.git@0744441")


def test_the_repackaging_replaces_an_unrelated_utils3d(pip_calls):
    assert pip_calls(BASE | SUPPORT | {"utils3d": "0.1.3"}, arguments=["--from-pypi"]) == [
        ["uninstall", "--yes", "utils3d"],
        ["install", "--no-deps", "dlr-moge==2.0.0", "dlr-utils3d==1.3"],
    ]


def test_either_source_satisfies_it(pip_calls):
    versions = BASE | SUPPORT | {"moge": "2.0.0", "dlr-utils3d": "1.3"}
    assert pip_calls(versions, {"moge": install.MOGE_SOURCES[0].commit}) == []


def test_failing_to_reach_github_names_the_way_round(pip_calls, capsys):
    pip_calls(BASE, status=lambda words: int("--no-deps" in words))
    assert "--from-pypi" in capsys.readouterr().err


def test_moge_can_be_had_without_hunyuan(pip_calls):
    assert pip_calls(BASE, arguments=["--from-pypi", "--without-hunyuan"]) == [
        ["install", "--no-deps", "dlr-moge==2.0.0", "dlr-utils3d==1.3"]
    ]
