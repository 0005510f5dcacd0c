"""What is to be measured, however the user described it."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path

from perbite_core.records.blobs import Blob

PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".heic", ".heif", ".webp")
VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v")
MAX_FILE_BYTES = 1_500_000_000
"""Above an uncompressed 16-bit photo at the pixel limit. A video is never read whole."""
MAX_STATES = 1000
MAX_VIEWS = 32
PER_100G = "_per_100g"
NUMBERED_FOOD = re.compile(r"\bfood \d+\b")
"""The name of a food that has none. Its number holds only within one measurement of one item."""


def holds_leftovers(position: int, state: str) -> bool:
    return position > 0 or state == "after"


@dataclass(frozen=True, slots=True)
class View:
    """One photo, or one frame of a video."""

    image: Path | Blob
    focal_35mm: float | None = None
    food_mask: Path | None = None
    plate_mask: Path | None = None
    time_s: float | None = None
    depth_image: Path | None = None
    depth_unit_mm: float = 1.0

    def files(self) -> tuple[Path | Blob | None, ...]:
        return self.image, self.food_mask, self.plate_mask, self.depth_image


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
    """In run formats 1 and 2: those of the above that came from the food table."""
    per_100g: dict[str, float] = field(default_factory=dict)
    """Other nutrients."""


@dataclass(frozen=True, slots=True)
class Fact:
    """One of a food's values, under its column's name, such as `protein_g_per_100g`."""

    name: str
    value: float
    source: str


@dataclass(frozen=True, slots=True)
class Food:
    """A food of the study's table."""

    food: str
    food_code: str | None = None
    facts: tuple[Fact, ...] = ()


@dataclass(frozen=True, eq=False)
class Examples:
    """The study's photos of single foods, with the name of each. All its items share them."""

    photos: tuple[tuple[str, Path], ...] = ()


NO_EXAMPLES = Examples()


@dataclass(frozen=True, slots=True)
class Menu:
    """What an item's foods may be."""

    names: tuple[str, ...] = ()
    """What was served. If none is given, any food of the examples may be there."""
    examples: Examples = NO_EXAMPLES

    @property
    def is_one_food(self) -> bool:
        """If so, that name is of all the food, which is not told apart."""
        return len(self.names) == 1

    @property
    def photos(self) -> list[tuple[str, Path]]:
        """The examples of the foods that may be there."""
        return [one for one in self.examples.photos if not self.names or one[0] in self.names]


@dataclass(frozen=True, slots=True)
class Truth:
    """Kept apart from the observations, because only evaluation and `calibrate` may read it."""

    volume_ml: float | None = None
    mesh: Path | None = None
    weight_g: float | None = None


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
        of_views = (path for view in self.views for path in view.files())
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
    serving: Serving = field(default_factory=Serving)
    menu: Menu = Menu()

    @property
    def has_size(self) -> bool:
        sizes, depths = self.sizes, (v.depth_image for one in self.states for v in one.views)
        return any((sizes.plate_diameter_mm, sizes.camera_height_mm, sizes.tableware, *depths))


@dataclass(frozen=True)
class Study:
    items: tuple[Item, ...]
    notes: tuple[str, ...] = ()
    """What was skipped or is unusual, for the user to hear of."""
    reading: tuple[str, ...] = field(default=(), compare=False)
    """How its tables were read."""
    foods: tuple[Food, ...] = ()

    @property
    def nutrient_names(self) -> list[str]:
        """Other than energy."""
        facts = (fact.name for food in self.foods for fact in food.facts)
        listed = [name.removesuffix(PER_100G) for name in facts if name.endswith(PER_100G)]
        given = (name for item in self.items for name in item.serving.per_100g)
        return [name for name in dict.fromkeys([*given, *listed]) if name != "kcal"]

    @property
    def label_names(self) -> list[str]:
        states = (state for item in self.items for state in item.states)
        return list(dict.fromkeys(name for state in states for name in state.labels))
