"""What the models predict."""

from dataclasses import dataclass

from perbite_core.arrays import Floats, Mask


@dataclass(frozen=True)
class Instance:
    mask: Mask
    score: float


@dataclass(frozen=True)
class Instances:
    """Each list is best first, and may be empty. Masks may overlap."""

    food: list[Instance]
    plates: list[Instance]
    foreign: Mask | None = None
    """Cutlery, napkins and hands, from a segmenter that knows them."""


@dataclass(frozen=True)
class PointMap:
    points_mm: Floats
    """(height, width, 3) in the camera's frame: x right, y down, z forward. NaN if not valid."""
    valid: Mask
    focal_px: float


@dataclass(frozen=True)
class Inspection:
    """Of a crop of one dish, by a network that is not shown the masks."""

    depth_per_diameter: float
    food_probability: float
    round_aspect: float = 0.0
    """The `Rim.aspect` of a round plate, from as high up as the picture seems to be taken."""


@dataclass(frozen=True)
class Thickness:
    lengths: Floats
    """(2, grid, grid): each ray's thickness and clearance, in units of the silhouette's size."""
    log_spread: float
    """The expected size of the error in the log of the volume, before calibration."""
    embedding: tuple[float, ...] = ()
    """What the pair head compares."""
