"""Prints pip constraints that hold each dependency at the bound in pyproject.toml."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
for requirement in map(Requirement, project["dependencies"]):
    (lowest,) = (one.version for one in requirement.specifier if one.operator in (">=", "=="))
    print(f"{requirement.name}=={lowest}")
