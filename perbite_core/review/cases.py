"""One meal as a reviewer is shown it."""

import json
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from perbite_core.reporting.wording import DECISIONS, flag_in_words
from perbite_core.review.correcting import corrected_lines
from perbite_core.review.deciding import replayed
from perbite_core.review.desk import Desk
from perbite_core.review.meal import ReviewedMeal, Side
from perbite_core.store.meal import MealRelations, Records
from perbite_core.store.reviews import Decision, Entry, standing
from perbite_core.store.schema import Line

_OF_THE_SETUP = {"straight_down_view", "users_mask", "bare_plate"}
"""Flags that runs up to format 3 hold, and that ask for no look."""


@dataclass(frozen=True)
class Picture:
    state: str
    photo_path: str | None
    error: str | None
    masks: list[tuple[str, str]]
    """Each with its food."""


@dataclass(frozen=True)
class Case:
    """It holds no truth, which must not sway a reviewer."""

    item: str
    labels: dict[str, str]
    reasons: list[str]
    pictures: list[Picture]
    """Of its first state and its last."""
    foods: Records
    intake: dict[str, Any]
    """Its rows of `food_intake` and `intake`, with the decisions."""
    decisions: list[str]
    review_status: str | None
    seen: int
    """For `Desk.decide`."""
    is_parted: bool
    """Whether its photos are taken to show other meals, or other dishes."""


def reviewed_meal(desk: Desk, item: str) -> ReviewedMeal:
    return replayed(desk.run, desk.lines(item), desk.entries(item))[0]


def case_of(desk: Desk, relations: MealRelations, item: str) -> Case:
    lines, entries = desk.lines(item), desk.entries(item)
    meal, in_force = replayed(desk.run, lines, entries)
    made = [one.made for one in entries if one.made and one.entry in in_force]
    shown = lines
    if any(one.decision != "accept" for one in made):
        shown = [own | changes for own, changes in zip(lines, corrected_lines(meal), strict=True)]
    foods, (intake,) = relations.rows(shown, "_food_intake", "_intake")
    ends = meal.sides[:1] + meal.sides[1:][-1:]
    labels = json.loads(lines[0]["labels"] or "{}")
    return Case(
        item,
        {name: text for name, text in labels.items() if text and not name.startswith("true_")},
        _reasons(lines, entries, in_force),
        list(map(_picture, ends)),
        list(map(_unlabelled, sorted(foods, key=itemgetter("place")))),
        _unlabelled(intake),
        list(map(_in_words, made)),
        entries[-1].review_status if entries else None,
        len(entries),
        meal.is_parted,
    )


def _unlabelled(row: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in row.items() if name != "labels"}


def _picture(side: Side) -> Picture:
    masks = [(one.food, one.mask_path) for one in side.parts or () if one.mask_path]
    error = side.line["error"] if side.parts is None else None
    return Picture(side.line["state"], side.line["photo_path"], error, masks)


def _reasons(lines: list[Line], entries: list[Entry], in_force: tuple[int, ...]) -> list[str]:
    reasons = [f"The {one['state']} photo was not measured." for one in lines if one["error"]]
    if (
        any(one.entry not in in_force for one in standing(entries))
        and not entries[-1].review_status
    ):
        reasons.append("Its photos or its outlines have changed since it was reviewed.")
    flags = dict.fromkeys(flag for one in lines for flag in one["flags"] or ())
    reasons += [flag_in_words(flag) for flag in flags if flag not in _OF_THE_SETUP]
    last = lines[-1]
    if not reasons and last["eaten_share_high"] is not None:
        span = f"{last['eaten_share_low']:.0%} to {last['eaten_share_high']:.0%}"
        return [f"Nothing looks wrong, but the share eaten could be anything from {span}."]
    if not reasons and last["volume_high_ml"] is not None:
        span = f"{last['volume_low_ml']:.0f} to {last['volume_high_ml']:.0f} ml"
        return [f"Nothing looks wrong, but the volume could be anything from {span}."]
    return reasons


def _in_words(made: Decision) -> str:
    share = None if made.share is None else f"to {made.share:.0%}"
    words = (
        DECISIONS[made.decision],
        share,
        made.name and f"to {made.name}",
        made.note and f"({made.note})",
    )
    when = f"{made.decided_at:%Y-%m-%d %H:%M} UTC"
    return f"{made.food or 'Meal'}: {' '.join(filter(None, words))}. {made.reviewer}, {when}"
