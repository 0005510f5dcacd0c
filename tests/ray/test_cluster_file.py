"""cluster.yaml, as far as it can be checked without an AWS account."""

import re
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from ray.autoscaler._private.util import prepare_config, validate_config

from perbite_core.models.backends import PROFILES
from perbite_core.settings import load_settings
from perbite_ray.cluster import launchable
from perbite_ray.readiness import assess

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


@pytest.fixture
def config():
    """With Ray's defaults merged in, so that any that we fail to override shows."""
    return prepare_config(yaml.safe_load((ROOT / "cluster.yaml").read_text()))


def test_rays_schema_accepts_it(config):
    validate_config(config)
    with pytest.raises(Exception, match="max_wokers"):
        validate_config(config | {"max_wokers": 1})


def test_it_ships_all_that_the_package_is_built_from(config):
    project = PROJECT["project"]
    packages = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {"pyproject.toml", project["readme"], *project["license-files"], *packages}
    assert config["file_mounts"] == {f"~/perbite/{name}": f"./{name}" for name in needed}
    assert all((ROOT / name).exists() for name in needed)


def test_its_pins_agree_with_the_packages_requirements(config):
    commands = " ".join(config["worker_setup_commands"])
    pins = dict(re.findall(r"([\w-]+)(?:\[\w+\])?==([\w.]+)", commands))
    assert {"ray", "onnxruntime", "torch", "transformers"} <= pins.keys()
    assert "[paper]" in commands
    extras = PROJECT["project"]["optional-dependencies"]
    for requirement in map(Requirement, PROJECT["project"]["dependencies"] + extras["gpu"]):
        if requirement.name in pins:
            assert pins[requirement.name] in requirement.specifier
    assert "perbite_core.models.install" in commands


def test_nothing_is_open_reported_or_secret(config):
    text = yaml.safe_dump(config)
    assert config["auth_mode"] == "token"
    assert not re.search(r"0\.0\.0\.0|HF_TOKEN|hf_\w|/latest/", text)
    assert all(
        k["node_config"]["SecurityGroupIds"] for k in config["available_node_types"].values()
    )
    for commands in (config["head_start_ray_commands"], config["worker_start_ray_commands"]):
        assert "--disable-usage-stats" in commands[-1]
    assert (
        "--autoscaling-config=~/ray_bootstrap_config.yaml" in config["head_start_ray_commands"][-1]
    )


@pytest.mark.parametrize("profile", PROFILES)
def test_one_of_its_workers_holds_any_profile_on_its_gpu(config, profile):
    verdict = assess(load_settings(profile).models(), launchable(config | {"max_workers": 1}))
    assert verdict.obstacles == []
    assert not any("on CPUs" in note for note in verdict.notes)
