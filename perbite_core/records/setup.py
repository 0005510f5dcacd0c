"""What an item's photos share: its dishes, each with a size, and each camera's place over them."""

from dataclasses import dataclass

from perbite_core.geometry.camera import Camera
from perbite_core.vessels.vessel import Vessel

NO_SCALE = "none"


@dataclass(frozen=True)
class Ware:
    """One dish through an item."""

    id: int
    kind: str
    """`plate`, `bowl`, `cup`, `compartment`, or `none` for the table under loose food."""
    scale_source: str
    """With NO_SCALE its size is nominal, and only ratios of volumes mean anything."""
    depth_source: str | None = None
    tableware: str | None = None
    scale_error: float = 0.0
    capacity_error: float = 0.0
    """Both are half a 90% interval in the log of a volume, and the same in every state."""
    flags: tuple[str, ...] = ()
    tray: int | None = None
    """The same for the compartments of one tray."""


@dataclass(frozen=True)
class Placement:
    ware: Ware
    vessel: Vessel
    camera: Camera
    """In the vessel's frame."""


@dataclass(frozen=True)
class PhotoSetup:
    placements: tuple[Placement | None, ...] = ()
    """For each of the photo's dishes. None for a tray, or for what the scale does not reach."""
    flags: tuple[str, ...] = ()
    error: str | None = None
    """Why nothing could be placed."""
