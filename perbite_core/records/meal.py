"""A meal as it is measured: a state has dishes, and a dish has portions. Each is built once."""

from dataclasses import dataclass, field
from typing import NamedTuple

from perbite_core.errors import Fault, Unmeasurable
from perbite_core.geometry.camera import Camera
from perbite_core.geometry.mesh.steps import CleanupStep
from perbite_core.records.blobs import Blob
from perbite_core.records.observation import Observation, Patches, Segmentation
from perbite_core.records.results import Evidence
from perbite_core.records.setup import NO_SCALE, Ware
from perbite_core.vessels.vessel import Vessel


@dataclass(frozen=True)
class Reconstruction:
    """What every shape back end ends in: a closed mesh in mm, z up, resting on its vessel."""

    mesh: Blob
    volume_ml: float
    height_mm: float
    scale_source: str | None = None
    """If the back end scaled it in a way of its own."""
    camera: Camera | None = None
    """In whose frame the mesh lies. None for a mesh that has a frame of its own."""
    log_spread: float = 0.0
    """The expected size of the error in the log of the volume."""
    embedding: tuple[float, ...] = ()
    """For comparing it with the next state's. Only the prior's own shape has one."""
    views_used: int = 1
    focal_source: str | None = None
    """The model that estimated the camera's focal length, if one did."""
    along_rays: bool = False
    """Whether it was built along its photo's rays, so that another photo can set its height."""
    setup_error: float = 0.12
    """Half a 90% interval in the log, for what its spread takes as known: mask, lens and vessel."""
    shared_error: float = 0.0
    """Half a 90% interval in the log, for what errs alike in every state: scale and vessel."""
    flags: tuple[str, ...] = ()
    cleanup: tuple[CleanupStep, ...] = ()
    evidence: Evidence = field(default_factory=dict)
    scale_picture: Blob | None = None
    inedible_ml: float = 0.0
    """Of what lies with it, and is no part of its volume."""
    untouched: float = 0.0
    """How sure it is, from 0 to 1, that it covers the ground that it did when last touched."""
    skimmed: float = 0.0
    """If so, the share of it that has been taken from its top."""
    patches: tuple[Patches, ...] = ()
    """From a close look at the food, if one was taken."""


@dataclass(frozen=True)
class Portion:
    """One food on a dish at one moment."""

    food: str | None
    """None where one name is of the whole item."""
    amount: Reconstruction
    """What is compared with its other states."""
    mesh: Blob
    mesh_ml: float
    """Its part of the dish's solid, and that part's volume."""
    mask: Blob | None = None
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Dish:
    """A dish in one state: all the food on it, or the reason that it is not measured."""

    ware: Ware
    vessel: Vessel | None = None
    camera: Camera | None = None
    """Of the state's main view, in the vessel's frame."""
    food: Reconstruction | None = None
    flags: tuple[str, ...] = ()
    mask: Blob | None = None
    error: str | None = None
    food_mask: Blob | None = None
    """Like `mask`, as the photo was taken."""
    view: tuple[Observation, Segmentation] | None = None
    """The one that tells most of its food."""
    portions: tuple[Portion, ...] = ()


@dataclass(frozen=True)
class MeasuredState:
    name: str
    dishes: tuple[Dish, ...] = ()
    observation: Observation | None = None
    """The view that tells most."""
    flags: tuple[str, ...] = ()
    error: Unmeasurable | Fault | None = None
    ids: tuple[int | None, ...] = ()
    """Of each of the observation's dishes."""
    fitted_on: bool | None = None
    """Whether a calibration was fitted to its truth. None without one."""

    @property
    def measured(self) -> dict[int, Reconstruction]:
        return {one.ware.id: one.food for one in self.dishes if one.food and not self.error}

    @property
    def main(self) -> Dish:
        """Whose frame is the state's, and whose figures stand in its row."""
        return next(one for one in self.dishes if one.food)

    @property
    def has_scale(self) -> bool:
        return self.main.ware.scale_source != NO_SCALE


DishFood = tuple[int, str | None]


class Interval(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    """A portion's volume once it has been compared with its other states, with 90% intervals."""

    volume_ml: float
    interval_ml: Interval
    consumed_ml: Interval | None = None
    """Since the state before."""
    eaten_ml: Interval | None = None
    """Since the first state, as `eaten_share` is."""
    eaten_share: Interval | None = None
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Weight:
    """By a calibration."""

    grams: float
    interval_g: Interval
    eaten_error_g: float
    """Half a 90% interval for the grams eaten since the first state."""


@dataclass(frozen=True)
class FoodEstimate:
    """One food in one state, over all its dishes."""

    food: str | None
    amount: Estimate | None
    inedible_ml: float = 0.0
    missing: str | None = None
    """Why what was eaten of it since the first state is unknown."""
    flags: tuple[str, ...] = ()
    weight: Weight | None = None


@dataclass(frozen=True)
class StateEstimate:
    """A state at its final volumes."""

    total: Estimate
    dishes: dict[int, Reconstruction]
    amounts: dict[DishFood, Reconstruction]
    """With none of each food that a dish held earlier and no longer does."""
    intervals_ml: dict[DishFood, Interval]
    gone: tuple[int, ...] = ()
    """Dishes that held food in the state before, and are not in this one."""
    foods: tuple[FoodEstimate, ...] = ()


@dataclass(frozen=True)
class MeshScore:
    reference: Blob | None = None
    """Its bare geometry, kept in the run so that the run can be looked at anywhere."""
    chamfer_mm: float | None = None
    to_reference_mm: float | None = None
    from_reference_mm: float | None = None
    flags: tuple[str, ...] = ()
    evidence: Evidence = field(default_factory=dict)
