"""Food, geometry and results.

>>> from perbite_core import measure
>>> measure(["before.jpg", "after.jpg"], "24cm").pairs[0].consumed_ml
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from perbite_core.errors import InputRefused, PerBiteError

if TYPE_CHECKING:
    from perbite_core.api import Measurement, PairResult, measure
    from perbite_core.records.results import StateResult
    from perbite_core.settings import Settings, load_settings
    from perbite_core.store.queries import Table, query

__all__ = [
    "InputRefused",
    "Measurement",
    "PairResult",
    "PerBiteError",
    "Settings",
    "StateResult",
    "Table",
    "load_settings",
    "measure",
    "query",
]
_HOMES = {
    "api": ("Measurement", "PairResult", "measure"),
    "records.results": ("StateResult",),
    "settings": ("Settings", "load_settings"),
    "store.queries": ("Table", "query"),
}


def __getattr__(name: str) -> Any:
    # On demand, so that `perbite status` does not pay for what `measure` needs.
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
