"""What measuring gives."""

from dataclasses import dataclass, field

from perbite_core.blobs import Blob

Evidence = dict[str, float | int | str | None]


@dataclass(frozen=True)
class CleanupStep:
    """One change made to a mesh on its way to being measured."""

    name: str
    volume_change_ml: float | None
    """None where the mesh was open before the step, and so had no volume."""
    detail: str = ""


@dataclass(frozen=True)
class Shape:
    """A closed food mesh in millimetres, z up, resting on the plate, and how it came about."""

    mesh: Blob
    volume_ml: float
    scale_source: str
    log_spread: float = 0.0
    """The expected size of the error in the log of the volume."""
    flags: tuple[str, ...] = ()
    cleanup: tuple[CleanupStep, ...] = ()
    evidence: Evidence = field(default_factory=dict)
    scale_picture: Blob | None = None
    traits: tuple[float, ...] = ()
    """For comparing it with the next state's. Only the prior's shape of one photo has them."""


@dataclass(frozen=True)
class StateResult:
    """A state's volume, or the reason that it has none."""

    state: str
    error: str | None = None
    may_pass: bool = False
    """Whether a fault got in the way, which another try may avoid."""
    volume_ml: float | None = None
    raw_volume_ml: float | None = None
    """The state's own estimate, before anything is shared between states."""
    volume_low_ml: float | None = None
    volume_high_ml: float | None = None
    consumed_low_ml: float | None = None
    """With `consumed_high_ml`, the interval for what was eaten since the state before."""
    consumed_high_ml: float | None = None
    eaten_low_ml: float | None = None
    """With the next three, the intervals for what was eaten since the first state."""
    eaten_high_ml: float | None = None
    eaten_share_low: float | None = None
    eaten_share_high: float | None = None
    log_spread: float = 0.0
    traits: tuple[float, ...] = field(default=(), repr=False)
    frame_time_s: float | None = None
    flags: tuple[str, ...] = ()
    scale_source: str | None = None
    focal_source: str | None = None
    plate_depth_source: str | None = None
    plate_diameter_mm: float | None = None
    plate_depth_mm: float | None = None
    focal_35mm: float | None = None
    elevation_deg: float | None = None
    evidence: Evidence = field(default_factory=dict)
    cleanup: tuple[CleanupStep, ...] = ()
    mesh: Blob | None = None
    photo: Blob | None = None
    food_mask: Blob | None = None
    plate_mask: Blob | None = None
    overlay: Blob | None = None
    scale_picture: Blob | None = None
    """The paper's Figure 3, where the MoGe-2/PCA cue was used."""
    reference_mesh: Blob | None = None
    chamfer_mm: float | None = None
    chamfer_to_reference_mm: float | None = None
    chamfer_from_reference_mm: float | None = None

    @property
    def status(self) -> str:
        return "failed" if self.error else "done"
