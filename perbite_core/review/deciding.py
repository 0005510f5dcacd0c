"""From a meal's decisions to the next line of the review log."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from perbite_core.arrays import Mask
from perbite_core.errors import InputRefused
from perbite_core.geometry.masks import iou
from perbite_core.inputs.meshes import MESH_SUFFIXES
from perbite_core.records.study import NUMBERED_FOOD
from perbite_core.review.correcting import corrected_lines
from perbite_core.review.meal import ReviewedMeal
from perbite_core.store.folder import RunFolder
from perbite_core.store.reviews import Decision, Entry, ReviewLog, standing
from perbite_core.store.schema import Line, now

_FOOTPRINT_CELLS, _SAME_PLACE = 32, 0.5


def record(run: RunFolder, log: ReviewLog, lines: list[Line], made: Decision | None) -> None:
    """Adds a decision, or with None applies the earlier ones to new lines.

    It is called within `RunFolder.publishing`.
    """
    item, key = lines[0]["item"], lines[0]["item_key"]
    entries, entry = log.entries(item), log.next_entry
    meal, in_force = replayed(run, lines, entries)
    if made:
        made = replace(made, decided_at=now(), photos=photos_digest(lines))
        if made.decision == "undo":
            if not in_force:
                raise InputRefused("This meal has no decision to undo.")
            made = replace(made, undoes=in_force[-1])
        else:
            named = dict.fromkeys([made.food, *(one.food for one in made.outlines)])
            places = {food: _footprint(run.path, meal, food) for food in named if food}
            made = replace(made, footprints=tuple(_packed(*one) for one in places.items()))
            meal.apply(made)
        entries = [*entries, Entry(entry, item, key, made, None, ())]
        meal, in_force = replayed(run, lines, entries)
    kinds = {one.made.decision for one in entries if one.made and one.entry in in_force}
    corrected = corrected_lines(meal) if kinds - {"accept"} else []
    status = "excluded" if meal.is_excluded else "corrected" if corrected else "accepted"
    # A decision that no longer holds must be made again, or be followed by another.
    is_settled = bool(in_force) and standing(entries)[-1].entry in in_force
    is_settled &= bool(made) or not any(_has_lapsed(entries, one, in_force) for one in entries)
    log.append(Entry(entry, item, key, made, status if is_settled else None, in_force), corrected)


def replayed(
    run: RunFolder, lines: list[Line], entries: list[Entry]
) -> tuple[ReviewedMeal, tuple[int, ...]]:
    """The meal after each decision that still fits it, and those decisions' entries."""
    meal, photos, in_force = ReviewedMeal(lines), photos_digest(lines), []
    for one in standing(entries):
        if one.made and one.made.photos == photos:
            with suppress(InputRefused):
                is_of_these_lines = one.item_key == lines[0]["item_key"]
                meal.apply(one.made if is_of_these_lines else _renumbered(run, meal, one.made))
                in_force.append(one.entry)
    return meal, tuple(in_force)


def photos_digest(lines: list[Line]) -> str:
    """A reference mesh is no part of it, and comes last."""
    files = [
        (line["state"], one["sha256"])
        for line in lines
        for n, one in enumerate(line["inputs"] or ())
        if not (n and Path(one["name"]).suffix.lower() in MESH_SUFFIXES)
    ]
    return hashlib.sha256(repr(files).encode()).hexdigest()[:24]


def _has_lapsed(entries: list[Entry], entry: Entry, in_force: tuple[int, ...]) -> bool:
    return entry.entry in entries[-1].in_force and entry.entry not in in_force


def _renumbered(run: RunFolder, meal: ReviewedMeal, made: Decision) -> Decision:
    """Another measurement may call a food otherwise, so it is sought where it lay."""
    names: dict[str | None, str] = {}
    for food, _, digits in (one.rpartition(":") for one in made.footprints):
        if digits and (food not in meal.foods or NUMBERED_FOOD.search(food)):
            place = np.unpackbits(np.frombuffer(bytes.fromhex(digits), np.uint8)) > 0
            fits = [(iou(place, _footprint(run.path, meal, one)), one) for one in meal.foods]
            if not fits or max(fits)[0] < _SAME_PLACE:
                raise InputRefused("That food is no longer found.")
            names[food] = max(fits)[1]
    outlines = tuple(replace(one, food=names.get(one.food, one.food)) for one in made.outlines)
    return replace(made, food=names.get(made.food, made.food), outlines=outlines)


def _footprint(run: Path, meal: ReviewedMeal, food: str) -> Mask:
    """Its coarse mask in the first photo that shows it."""
    cells = np.zeros(_FOOTPRINT_CELLS**2, bool)
    side = next((one for one in meal.sides if one.size(food)), None)
    for part in side.parts or () if side else ():
        if part.food == food and part.mask_path and (run / part.mask_path).exists():
            with Image.open(run / part.mask_path) as mask:
                small = mask.resize((_FOOTPRINT_CELLS,) * 2, Image.Resampling.BOX)
            cells |= np.asarray(small).ravel() > 0
    return cells


def _packed(food: str, footprint: Mask) -> str:
    return f"{food}:{np.packbits(footprint).tobytes().hex() if footprint.any() else ''}"
