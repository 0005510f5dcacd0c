"""Measuring one item from Python, with no Ray and no run folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from perbite_core.errors import InputRefused
from perbite_core.execution.inline import InlineRunner
from perbite_core.inputs import quantities
from perbite_core.inputs.files import FileFinder
from perbite_core.inputs.manifest import NO_SIZE
from perbite_core.inputs.tableware import Tableware, read_tableware
from perbite_core.models.loaded import prepare_models
from perbite_core.records.results import StateResult
from perbite_core.records.study import VIDEO_SUFFIXES, Item, Sizes, State, View
from perbite_core.settings import Settings
from perbite_core.store.eaten import eaten


@dataclass(frozen=True)
class PairResult:
    """Two consecutive states. Every figure is None if either state failed."""

    before_state: str
    after_state: str
    before_ml: float | None
    after_ml: float | None
    raw_delta_ml: float | None = None
    consumed_ml: float | None = None
    consumed_share: float | None = None
    monotonic: bool | None = None
    consumed_low_ml: float | None = None
    consumed_high_ml: float | None = None


@dataclass(frozen=True)
class Measurement:
    states: tuple[StateResult, ...]
    pairs: tuple[PairResult, ...]


def measure(
    photos: Sequence[str | PathLike[str]],
    plate_diameter_mm: float | str | None = None,
    *,
    tableware: str | PathLike[str] | None = None,
    pieces: str | None = None,
    camera_height_mm: float | str | None = None,
    plate_depth_mm: float | str | None = None,
    focal_35mm: float | None = None,
    settings: Settings | None = None,
    on_message: Callable[[str], None] = lambda text: None,
) -> Measurement:
    """The volumes in one meal, from a photo of each of its states in order.

    `tableware` is a table of it, and `pieces` are the names of this meal's, parted by `;`.
    Lengths are millimetres, or text with a unit such as "24cm". Input that cannot be used raises
    `InputRefused`; a photo that cannot be measured gives a state with an `error`.
    """
    from perbite_core.pipeline import measure_item

    settings = settings or Settings()
    if isinstance(photos, str | PathLike) or not photos:
        raise InputRefused("Give a list of photos: one for each state, in order.")
    if any(Path(photo).suffix.lower() in VIDEO_SUFFIXES for photo in photos):
        raise InputRefused("This takes photos. For a video, give its folder to `perbite run`.")
    if pieces and not tableware:
        raise InputRefused("Pieces are named from a table of tableware. Give that table too.")
    table = read_tableware(Path(tableware)) if tableware else Tableware({}, [])
    sizes = Sizes(
        quantities.PLATE_DIAMETER_MM.parse_optional(plate_diameter_mm),
        quantities.PLATE_DEPTH_MM.parse_optional(plate_depth_mm),
        quantities.CAMERA_HEIGHT_MM.parse_optional(camera_height_mm),
        table.named(pieces) if pieces else tuple(table.pieces.values()),
        is_listed=bool(pieces),
    )
    if not (sizes.gives_scale or settings.estimates_scale):
        on_message(f"{NO_SIZE}.")
    focal_35mm = quantities.FOCAL_35MM.parse_optional(focal_35mm)
    finder = FileFinder(Path.cwd())
    names = ["before", "after"][: len(photos)] if len(photos) <= 2 else range(len(photos))
    states = tuple(
        State(str(name), (View(finder.find(fspath(photo)), focal_35mm),))
        for name, photo in zip(names, photos, strict=True)
    )
    prepare_models(settings.models(), on_message)

    runner, item = InlineRunner(), Item("", states, sizes)
    results = runner.finish(measure_item(item, settings, [runner] * len(states)))
    amounts = eaten([vars(one) for one in results])
    return Measurement(tuple(results), tuple(map(_pair, pairwise(results), amounts, strict=True)))


def _pair(states: tuple[StateResult, StateResult], amount: dict[str, Any]) -> PairResult:
    before, after = states
    return PairResult(
        *(before.state, after.state, before.volume_ml, after.volume_ml),
        **amount,
        consumed_low_ml=after.consumed_low_ml,
        consumed_high_ml=after.consumed_high_ml,
    )
