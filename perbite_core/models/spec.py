"""What every model's spec says of it, which can be read without importing torch."""

import os
from abc import ABC, abstractmethod
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from perbite_core.errors import InputRefused
from perbite_core.models.devices import extra_command
from perbite_core.models.protocols import Model
from perbite_core.models.weights import Weights

INSTALL_COMMAND = "python -m perbite_core.models.install"
GPU_BATCH_SIZE = 4


def _absolute_if_present(location: str) -> str:
    """Workers may start in another folder. Links are kept: a virtual environment rests on one."""
    path = Path(location).expanduser()
    return str(path.absolute()) if os.path.lexists(path) else location


Location = Annotated[str, Field(min_length=1), AfterValidator(_absolute_if_present)]


class ModelSpec(BaseModel, ABC):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    name: str
    """Which adapter these settings are for."""

    needs_gpu: ClassVar[bool] = False
    """Whether the model is of no use on a CPU."""
    supports_batching: ClassVar[bool] = False
    """Whether several threads may call its adapter at once."""
    shares_worker_with: ClassVar[str | None] = None
    """A model whose backbone it uses, so that one worker should hold both."""
    shipped_files: ClassVar[tuple[str, ...]] = ()
    """Patterns for the graphs and fitted weights that it reads from this package."""
    reads_names: ClassVar[bool] = False
    """Whether it finds foods by their names."""
    needs_torch: ClassVar[bool] = False
    packages: ClassVar[tuple[str, ...]] = ()
    """Importable packages that it needs and that no extra can install."""
    install_command: ClassVar[str] = INSTALL_COMMAND
    licence_note: ClassVar[str] = ""
    """Limits that a user should hear of before choosing the model; empty if there are none."""

    @property
    @abstractmethod
    def gpu_memory_gb(self) -> float:
        """What one loaded copy needs while it works."""

    @abstractmethod
    def weight_sources(self) -> tuple[Weights, ...]: ...

    @abstractmethod
    def load(self, device: str) -> Model:
        """The adapter, on a torch device such as `cpu` or `cuda`. Fetches missing weights."""

    def missing_software(self) -> list[str]:
        """What must be installed before `load` can work, each with how to get it."""
        from_extra = ("torch", "torchvision", "transformers") * self.needs_torch
        sources = (from_extra, extra_command("paper")), (self.packages, self.install_command)
        return [
            f"{self.name} needs {', '.join(absent)}. Run `{command}`."
            for packages, command in sources
            if (absent := [package for package in packages if find_spec(package) is None])
        ]

    def require_software(self) -> None:
        if missing := self.missing_software():
            raise InputRefused(" ".join(missing))
