"""What is to be measured, however the user described it."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from perbite_core.records.blobs import Blob

PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".heic", ".heif", ".webp")
VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v")
MAX_FILE_BYTES = 1_500_000_000
"""Above an uncompressed 16-bit photo at the pixel limit. A video is never read whole."""
MAX_STATES = 1000
MAX_VIEWS = 32


@dataclass(frozen=True, slots=True)
class View:
    """One photo, or one frame of a video."""

    image: Path | Blob
    focal_35mm: float | None = None
    food_mask: Path | None = None
    plate_mask: Path | None = None
    time_s: float | None = None


@dataclass(frozen=True, slots=True)
class Video:
    path: Path
    focal_35mm: float | None = None


@dataclass(frozen=True, slots=True)
class Serving:
    """What turns a volume into grams and energy. Each value is for the whole plate."""

    served_g: float | None = None
    density_g_per_ml: float | None = None
    kcal_per_100g: float | None = None
    from_table: tuple[str, ...] = ()
    """Those of the above that come from the food table, and not from the manifest."""


@dataclass(frozen=True, slots=True)
class Truth:
    """Kept apart from the observations, because only evaluation may read it."""

    volume_ml: float | None = None
    mesh: Path | None = None


@dataclass(frozen=True, slots=True)
class State:
    """A plate at one moment: photos of it, or a mesh."""

    name: str
    views: tuple[View, ...] = ()
    mesh: Path | None = None
    truth: Truth = Truth()
    labels: dict[str, str] = field(default_factory=dict)
    refilled: bool = False
    """Whether a video showed food being added since the state before."""

    def files(self) -> list[Path]:
        of_views = (path for v in self.views for path in (v.image, v.food_mask, v.plate_mask))
        return [path for path in (*of_views, self.mesh, self.truth.mesh) if isinstance(path, Path)]


@dataclass(frozen=True, slots=True)
class Piece:
    """A row of the tableware table."""

    name: str
    outline: str
    """`round`, `oval` or `cornered`."""
    length_mm: float
    width_mm: float
    depth_mm: float | None = None
    capacity_ml: float | None = None
    kind: str | None = None

    @property
    def size_mm(self) -> float:
        return math.sqrt(self.length_mm * self.width_mm)


@dataclass(frozen=True, slots=True)
class Sizes:
    """What a study knows of an item's scale. With none of it, shares are still measured."""

    plate_diameter_mm: float | None = None
    plate_depth_mm: float | None = None
    camera_height_mm: float | None = None
    tableware: tuple[Piece, ...] = ()
    is_listed: bool = False
    """Whether `tableware` holds the item's own pieces, and not all of the study's."""

    @property
    def gives_scale(self) -> bool:
        return bool(self.plate_diameter_mm or self.camera_height_mm or self.tableware)

    @property
    def has_tray(self) -> bool:
        return any(piece.kind == "tray" for piece in self.tableware)


@dataclass(frozen=True, slots=True)
class Item:
    """One plate, tray or place setting through one meal."""

    name: str
    states: tuple[State, ...]
    sizes: Sizes = Sizes()
    video: Video | None = None
    """With a video, `states` are two empty places for those that will be found in it."""
    serving: Serving = Serving()


@dataclass(frozen=True)
class Study:
    items: tuple[Item, ...]
    notes: tuple[str, ...] = ()
    """What was skipped or is unusual, for the user to hear of."""
    reading: tuple[str, ...] = field(default=(), compare=False)
    """How its tables were read."""

    @property
    def label_names(self) -> list[str]:
        states = (state for item in self.items for state in item.states)
        return list(dict.fromkeys(name for state in states for name in state.labels))
