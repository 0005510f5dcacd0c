"""The record of a repair, apart from the repairs so that reading it loads no mesh library."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CleanupStep:
    name: str
    volume_change_ml: float | None
    """None where the mesh was open before the step, and so had no volume."""
    detail: str = ""
