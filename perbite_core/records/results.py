"""The rows that users see. The journal's schema follows from them, with a path for each blob."""

from dataclasses import dataclass, field

from perbite_core.geometry.mesh.steps import CleanupStep
from perbite_core.records.blobs import Blob

Evidence = dict[str, float | int | str | None]
"""For display. Nothing is computed from it."""
NOTHING_SERVED = (
    "No food was found on the plate before the meal. If there is some, supply a food_mask; "
    "if not, check that before and after have not been swapped."
)
MOST_INEDIBLE = 0.75
"""Of what was served. Loose bones and peel take more room than they did in the food."""


@dataclass(frozen=True)
class PortionResult:
    food: str | None = None
    volume_ml: float | None = None
    volume_low_ml: float | None = None
    volume_high_ml: float | None = None
    mask: Blob | None = None
    mesh: Blob | None = None
    nominal_ml: float | None = None


@dataclass(frozen=True)
class FoodResult:
    """One food in a state, over all its dishes. What was eaten is since the item's first state."""

    food: str | None = None
    volume_ml: float | None = None
    volume_low_ml: float | None = None
    volume_high_ml: float | None = None
    nominal_ml: float | None = None
    inedible_ml: float | None = None
    nominal_inedible_ml: float | None = None
    eaten_low_ml: float | None = None
    eaten_high_ml: float | None = None
    eaten_share_low: float | None = None
    eaten_share_high: float | None = None
    missing: str | None = None
    flags: tuple[str, ...] = ()
    weight_g: float | None = None
    weight_low_g: float | None = None
    weight_high_g: float | None = None
    eaten_error_g: float | None = None
    """These four are a calibration's."""


@dataclass(frozen=True)
class DishResult:
    dish: int = 1
    kind: str | None = None
    volume_ml: float | None = None
    flags: tuple[str, ...] = ()
    error: str | None = None
    mask: Blob | None = None
    portions: tuple[PortionResult, ...] = (PortionResult(),)
    tableware: str | None = None
    scale_source: str | None = None
    length_mm: float | None = None
    width_mm: float | None = None
    depth_mm: float | None = None
    depth_source: str | None = None
    nominal_ml: float | None = None


@dataclass(frozen=True)
class StateResult:
    """A row of `states`: a volume, or the reason that there is none."""

    state: str
    error: str | None = None
    retryable: bool = False
    """Whether a fault got in the way, which another try may avoid."""
    dish_results: tuple[DishResult, ...] = ()
    volume_ml: float | None = None
    raw_volume_ml: float | None = None
    volume_low_ml: float | None = None
    volume_high_ml: float | None = None
    nominal_ml: float | None = None
    raw_nominal_ml: float | None = None
    """With no scale: the volumes if the largest dish were of a typical size. Only for shares."""
    consumed_low_ml: float | None = None
    consumed_high_ml: float | None = None
    eaten_low_ml: float | None = None
    eaten_high_ml: float | None = None
    eaten_share_low: float | None = None
    eaten_share_high: float | None = None
    flags: tuple[str, ...] = ()
    scale_source: str | None = None
    focal_source: str | None = None
    plate_depth_source: str | None = None
    plate_diameter_mm: float | None = None
    plate_depth_mm: float | None = None
    focal_35mm: float | None = None
    elevation_deg: float | None = None
    frame_time_s: float | None = None
    evidence: Evidence = field(default_factory=dict)
    cleanup: tuple[CleanupStep, ...] = ()
    mesh: Blob | None = None
    photo: Blob | None = None
    food_mask: Blob | None = None
    plate_mask: Blob | None = None
    overlay: Blob | None = None
    scale_picture: Blob | None = None
    reference_mesh: Blob | None = None
    chamfer_mm: float | None = None
    chamfer_to_reference_mm: float | None = None
    chamfer_from_reference_mm: float | None = None
    inedible_ml: float | None = None
    nominal_inedible_ml: float | None = None
    food_results: tuple[FoodResult, ...] = (FoodResult(),)
    features: Blob | None = None
    cameras: Blob | None = None
    fitted_on: bool | None = None

    @property
    def weight_g(self) -> float | None:
        """By a calibration."""
        weights = [one.weight_g for one in self.food_results if one.weight_g is not None]
        return sum(weights) if weights else None

    @property
    def status(self) -> str:
        return "failed" if self.error else "done"
