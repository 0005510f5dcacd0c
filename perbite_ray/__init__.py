"""Where stages run: actors, scheduling and the Ray session."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from perbite_ray.runs import Observer, run

__all__ = ["Observer", "run"]


def __getattr__(name: str) -> Any:
    # On demand, so that a worker does not load the driver's store.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("perbite_ray.runs"), name)
