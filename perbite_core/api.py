"""Measuring one item from Python, with no Ray and no run folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from os import PathLike, fspath
from pathlib import Path

from perbite_core.errors import InputRefused
from perbite_core.execution.inline import InlineRunner
from perbite_core.inputs import quantities
from perbite_core.inputs.files import FileFinder
from perbite_core.models.loaded import prepare_models
from perbite_core.records.results import StateResult
from perbite_core.records.study import VIDEO_SUFFIXES, Item, State, View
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
    plate_diameter_mm: float | str | None,
    *,
    plate_depth_mm: float | str | None = None,
    focal_35mm: float | None = None,
    settings: Settings | None = None,
    on_message: Callable[[str], None] = lambda text: None,
) -> Measurement:
    """The volumes on one plate, from a photo of each of its states in order.

    Lengths are millimetres, or text with a unit such as "24cm". Input that cannot be used raises
    `InputRefused`; a photo that cannot be measured gives a state with an `error`.
    """
    from perbite_core.pipeline import measure_item

    settings = settings or Settings()
    if isinstance(photos, str | PathLike) or not photos:
        raise InputRefused("Give a list of photos: one for each state, in order.")
    if any(Path(photo).suffix.lower() in VIDEO_SUFFIXES for photo in photos):
        raise InputRefused("This takes photos. For a video, give its folder to `perbite run`.")
    if plate_diameter_mm is None and settings.needs_diameter:
        raise InputRefused("The plate's diameter is needed for the scale. Give it as, say, 24cm.")
    diameter_mm = quantities.PLATE_DIAMETER_MM.parse_optional(plate_diameter_mm)
    depth_mm = quantities.PLATE_DEPTH_MM.parse_optional(plate_depth_mm)
    focal_35mm = quantities.FOCAL_35MM.parse_optional(focal_35mm)
    finder = FileFinder(Path.cwd())
    names = ["before", "after"][: len(photos)] if len(photos) <= 2 else range(len(photos))
    states = tuple(
        State(str(name), (View(finder.find(fspath(photo)), focal_35mm),))
        for name, photo in zip(names, photos, strict=True)
    )
    prepare_models(settings.models(), on_message)

    runner, item = InlineRunner(), Item("", states, diameter_mm, depth_mm)
    results = runner.finish(measure_item(item, settings, [runner] * len(states)))
    return Measurement(tuple(results), tuple(_pair(*two) for two in pairwise(results)))


def _pair(before: StateResult, after: StateResult) -> PairResult:
    volumes_ml = before.volume_ml, after.volume_ml
    return PairResult(
        before.state,
        after.state,
        *volumes_ml,
        **eaten(*volumes_ml, before.raw_volume_ml, after.raw_volume_ml),
        consumed_low_ml=after.consumed_low_ml,
        consumed_high_ml=after.consumed_high_ml,
    )
