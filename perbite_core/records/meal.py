"""A meal as it is measured: a state has dishes, and a dish has portions. Each is built once."""

from dataclasses import dataclass, field
from typing import NamedTuple

from perbite_core.errors import Fault, Unmeasurable
from perbite_core.geometry.camera import Camera
from perbite_core.geometry.mesh.steps import CleanupStep
from perbite_core.records.blobs import Blob
from perbite_core.records.observation import Observation
from perbite_core.records.results import Evidence
from perbite_core.vessels.plate import Plate


@dataclass(frozen=True)
class Reconstruction:
    """What every shape back end ends in: a closed mesh in mm, z up, resting on its vessel."""

    mesh: Blob
    volume_ml: float
    height_mm: float
    scale_source: str
    camera: Camera | None = None
    """In whose table frame the mesh lies. None for a mesh that has a frame of its own."""
    log_spread: float = 0.0
    """The expected size of the error in the log of the volume."""
    embedding: tuple[float, ...] = ()
    """For comparing it with the next state's. Only the prior's shape of one photo has one."""
    views_used: int = 1
    focal_source: str | None = None
    """The model that estimated the camera's focal length, if one did."""
    scale_estimated: bool = False
    flags: tuple[str, ...] = ()
    cleanup: tuple[CleanupStep, ...] = ()
    evidence: Evidence = field(default_factory=dict)
    scale_picture: Blob | None = None


@dataclass(frozen=True)
class Portion:
    """One food on a dish at one moment, as that state's own views give it."""

    reconstruction: Reconstruction
    mask: Blob | None = None
    food: str | None = None


@dataclass(frozen=True)
class Dish:
    id: int
    """The same in each state of an item."""
    vessel: Plate | None
    depth_source: str | None
    portions: tuple[Portion, ...]
    flags: tuple[str, ...]
    mask: Blob | None = None


@dataclass(frozen=True)
class MeasuredState:
    name: str
    dishes: tuple[Dish, ...] = ()
    observation: Observation | None = None
    """The view that tells most."""
    camera: Camera | None = None
    error: Unmeasurable | Fault | None = None

    @property
    def portion(self) -> Portion | None:
        """Until foods are told apart, a state that was measured has exactly one."""
        return self.dishes[0].portions[0] if self.dishes else None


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
class MeshScore:
    reference: Blob | None = None
    """Its bare geometry, kept in the run so that the run can be looked at anywhere."""
    chamfer_mm: float | None = None
    to_reference_mm: float | None = None
    from_reference_mm: float | None = None
    flags: tuple[str, ...] = ()
    evidence: Evidence = field(default_factory=dict)
