"""What the models predict."""

from dataclasses import dataclass
from typing import NamedTuple

from perbite_core.arrays import Floats, Mask
from perbite_core.geometry.camera import Vector
from perbite_core.geometry.roi import Roi


@dataclass(frozen=True)
class Instance:
    mask: Mask
    score: float
    name: str | None = None
    """The name that it was found by, of those that the segmenter was given."""


@dataclass(frozen=True)
class Instances:
    """Each list is best first, and may be empty. Masks may overlap."""

    food: list[Instance]
    plates: list[Instance]


class FoodHint(NamedTuple):
    roi: Roi
    logits: Floats
    """Of the food on one dish, over a square grid."""


@dataclass(frozen=True)
class PointMap:
    points_mm: Floats
    """(height, width, 3) in the camera's frame: x right, y down, z forward. NaN if not valid."""
    valid: Mask
    focal_px: float


@dataclass(frozen=True)
class Proposal:
    roi: Roi
    """A square about something that may be a dish, a tray or loose food."""
    is_tray: bool = False


@dataclass(frozen=True)
class Survey:
    """Of a whole photo."""

    proposals: tuple[Proposal, ...]
    up: Vector
    """The table's normal in the camera's frame, as the photo looks."""


@dataclass(frozen=True)
class Appearance:
    """What a dish looks like, before anything is measured."""

    kinds: dict[str, float]
    """The probabilities of `nothing`, `loose`, `plate`, `bowl`, `cup`, `compartments`, `tray`
    and `covered`."""
    outlines: dict[str, float]
    """Of `round`, `oval` and `cornered`."""
    depth_per_width: float
    fullness: float
    """Its capacity over its rim's area times its depth."""
    aspect: float
    food_probability: float
    up: Vector
    """As in `Survey`, for a camera aimed at the dish."""
    clear_probability: float = 0.0
    fills_probability: float = 0.0
    """That the food spans it from wall to wall. If so, the next two hold."""
    level: float = 0.0
    rise: float = 0.0
    """The food's mean height above its level, over the root of its area."""
    surface_embedding: tuple[float, ...] = ()
    food_embedding: tuple[float, ...] = ()
    """Unit vectors, by which it is known again in another photo."""

    @property
    def kind(self) -> str:
        return max(self.kinds, key=self.kinds.__getitem__)


class DishMaps(NamedTuple):
    """Logits over a square grid."""

    food: Floats
    """With its inedible parts."""
    foreign: Floats
    own: Floats
    """The dish with all that is served on it."""
    opening: Floats
    """What its outer rim encloses, whatever hides that rim."""
    wells: Floats
    inedible: Floats


@dataclass(frozen=True)
class Inspection:
    """Of the crop of one dish."""

    maps: DishMaps
    appearance: Appearance
    features: Floats
    """(rows, columns, channels): what each patch looks like."""
    compartments: tuple[Appearance, ...] = ()
    """One for each of `rim.wells(maps.wells)`."""


@dataclass(frozen=True)
class Thickness:
    lengths: Floats
    """(2, grid, grid): each ray's thickness and clearance, in units of the silhouette's size."""
    log_spread: float
    """The expected size of the error in the log of the volume, before calibration."""
    embedding: tuple[float, ...] = ()
    """What the pair head compares."""
    features: Floats | None = None
    """As in `Inspection`."""
