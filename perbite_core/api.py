"""Measuring one item from Python, with no Ray and no run folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise, zip_longest
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from perbite_core.errors import InputRefused
from perbite_core.execution.inline import InlineRunner
from perbite_core.execution.keys import networks_key
from perbite_core.execution.planning import study_record
from perbite_core.inputs import quantities
from perbite_core.inputs.columns import PAIR
from perbite_core.inputs.files import FileFinder
from perbite_core.inputs.foods import FoodTable, read_foods, with_foods
from perbite_core.inputs.manifest import NO_SIZE
from perbite_core.inputs.tableware import Tableware, read_tableware
from perbite_core.intake.calibration.applying import calibrator_for
from perbite_core.models.loaded import prepare_models, revisions
from perbite_core.records.results import StateResult
from perbite_core.records.study import VIDEO_SUFFIXES, Item, Sizes, State, Study, View
from perbite_core.settings import Settings
from perbite_core.store.eaten import eaten
from perbite_core.store.meal import MealRelations, Records
from perbite_core.store.schema import line_of

_OF_A_RUN = ("item", "state_id", "review_status")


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
    _rows: Callable[[str], Records] = field(repr=False, compare=False)

    @cached_property
    def foods(self) -> Records:
        """Its rows of `food_intake`."""
        return self._rows("food_intake")

    @cached_property
    def intake(self) -> dict[str, Any]:
        """Its row of `intake`."""
        return self._rows("intake")[0]


def measure(
    photos: Sequence[str | PathLike[str]],
    plate_diameter_mm: float | str | None = None,
    *,
    tableware: str | PathLike[str] | None = None,
    pieces: str | None = None,
    foods: str | PathLike[str] | None = None,
    served: str = "",
    leftovers: bool = False,
    camera_height_mm: float | str | None = None,
    plate_depth_mm: float | str | None = None,
    depth_images: Sequence[str | PathLike[str]] = (),
    depth_unit_mm: float | str = 1,
    focal_35mm: float | None = None,
    calibration: str | PathLike[str] | None = None,
    settings: Settings | None = None,
    on_message: Callable[[str], None] = lambda text: None,
) -> Measurement:
    """The volumes in one meal, from a photo of each of its states in order.

    `tableware` is a table of it, and `pieces` are the names of this meal's, parted by `;`.
    `foods` and `served` are the same for food. `leftovers` says that a lone photo is of those.
    `calibration` is a file from `perbite calibrate`.
    Lengths are millimetres, or text with a unit such as "24cm". Input that cannot be used raises
    `InputRefused`; a photo that cannot be measured gives a state with an `error`.
    """
    from perbite_core.pipeline import measure_item

    settings = settings or Settings()
    if isinstance(photos, str | PathLike) or not photos:
        raise InputRefused("Give a list of photos: one for each state, in order.")
    if any(Path(photo).suffix.lower() in VIDEO_SUFFIXES for photo in photos):
        raise InputRefused("This takes photos. For a video, give its folder to `perbite run`.")
    if leftovers and len(photos) > 1:
        raise InputRefused("Leftovers alone are measured from one photo.")
    if isinstance(depth_images, str | PathLike) or len(depth_images) not in (0, len(photos)):
        raise InputRefused("Give a depth image for each photo, in the same order.")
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
    focal_35mm = quantities.FOCAL_35MM.parse_optional(focal_35mm)
    finder = FileFinder(Path.cwd())
    names = PAIR[leftovers:][: len(photos)] if len(photos) <= 2 else range(len(photos))
    unit_mm = quantities.DEPTH_UNIT_MM.parse(depth_unit_mm)
    depths = [finder.find(fspath(one)) for one in depth_images]
    views = (
        View(finder.find(fspath(photo)), focal_35mm, depth_image=depth, depth_unit_mm=unit_mm)
        for photo, depth in zip_longest(photos, depths)
    )
    states = tuple(
        State(str(name), (view,), labels={"food": served})
        for name, view in zip(names, views, strict=True)
    )
    menu = read_foods(Path(foods)) if foods else FoodTable()
    if menu.foods and not (served or menu.examples.photos):
        raise InputRefused("The food table has no example photos, so say what was served.")
    study = with_foods(Study((Item("", states, sizes),)), menu, settings.segmenter.reads_names)
    if not (study.items[0].has_size or settings.estimates_scale):
        on_message(f"{NO_SIZE}.")
    for note in study.notes:
        on_message(note)
    prepare_models(settings.models(), on_message)
    calibrator = None
    if calibration:
        used = {spec.name: revisions(spec) for spec in settings.models()}
        calibrator = calibrator_for(Path(calibration), study, networks_key(settings, used))

    runner, (item,) = InlineRunner(), study.items
    results = runner.finish(measure_item(item, settings, [runner] * len(states), calibrator))
    amounts = eaten([vars(one) for one in results])
    pairs = tuple(map(_pair, pairwise(results), amounts, strict=True))
    return Measurement(tuple(results), pairs, partial(_rows, study, results))


def _rows(study: Study, results: list[StateResult], relation: str) -> Records:
    placed = {"item": "", "menu": study.items[0].menu.names}
    lines = [
        line_of(one, lambda blob: blob.name)
        | placed
        | {"state_id": n, "position": n, "status": one.status}
        for n, one in enumerate(results)
    ]
    (rows,) = MealRelations(study_record(study) | {"label_names": []}).rows(lines, relation)
    return [{name: row[name] for name in row if name not in _OF_A_RUN} for row in rows]


def _pair(states: tuple[StateResult, StateResult], amount: dict[str, Any]) -> PairResult:
    before, after = states
    return PairResult(
        *(before.state, after.state, before.volume_ml, after.volume_ml),
        **amount,
        consumed_low_ml=after.consumed_low_ml,
        consumed_high_ml=after.consumed_high_ml,
    )
