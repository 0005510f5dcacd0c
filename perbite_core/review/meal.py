"""A measured meal, as decisions change it one after another."""

import math
from copy import copy
from dataclasses import dataclass, field, replace

from perbite_core.errors import InputRefused
from perbite_core.reconstruction.portions import UNNAMED
from perbite_core.records.results import NOTHING_SERVED
from perbite_core.store.reviews import Decision, Outline
from perbite_core.store.schema import Line

EXCLUDED = "excluded"
SHARES = {"all_eaten": 1.0, "untouched": 0.0}
_ASSUMED_ERROR = 0.35
_MIRRORED = {"dish_missing": "dish_added", "dish_added": "dish_missing"}
_PARTING = ("different_meal", *_MIRRORED)
_OF_A_PAIR = (*_PARTING, "refill", "maybe_swapped", "food_grew")


@dataclass(frozen=True)
class Part:
    """Some of one food, on one dish in one state."""

    dish: int
    food: str
    size: float
    """In ml, or their stand-in where there is no scale."""
    mask_path: str | None = None
    error: float = _ASSUMED_ERROR
    density: float | None = None
    weight_error: float = 0.0
    """Those two are a calibration's. Errors are half a 90% interval in the log."""


@dataclass
class Side:
    """A state's photo, and what is held to be in it."""

    line: Line
    parts: list[Part] | None
    """None where it could not be measured."""
    flags: list[str]
    scraps: dict[str, float] = field(default_factory=dict)
    """What is inedible, by the food that it came from."""

    def size(self, food: str | None = None) -> float:
        return sum(one.size for one in self.parts or () if food in (None, one.food))


class ReviewedMeal:
    def __init__(self, lines: list[Line]) -> None:
        menu = lines[0]["menu"] or []
        self.lines, self.one_food = lines, menu[0] if len(menu) == 1 else None
        self.sides = [self._side(line) for line in lines]
        self.has_scale = any(line["volume_ml"] is not None for line in lines)
        rows = [row for line in lines if line["status"] == "done" for row in _food_rows(line)]
        parts = (one for side in self.sides for one in side.parts or ())
        self.foods = [*dict.fromkeys([*map(self.name_of, rows), *(one.food for one in parts)])]
        self.missing: dict[str, str] = {
            self.name_of(row): row["missing"]
            for row in _food_rows(lines[-1])
            if row["missing"] not in (None, "food_added")
        }
        self.shares: dict[str | None, float] = {}
        """Those that a reviewer has stated. None is for the foods that have none of their own."""
        self.is_excluded = self.is_swapped = False

    @property
    def is_parted(self) -> bool:
        return any(flag in _PARTING for side in self.sides for flag in side.flags)

    def copy(self) -> ReviewedMeal:
        copied = copy(self)
        copied.sides = [replace(one, scraps=dict(one.scraps)) for one in self.sides]
        return copied

    def name_of(self, row: Line) -> str:
        return str(row["food"] or self.one_food or UNNAMED)

    def share_of(self, food: str) -> float | None:
        return self.shares.get(food, self.shares.get(None))

    def apply(self, made: Decision) -> None:
        """Raises `InputRefused`, and changes nothing, if it does not fit the meal."""
        if made.food is not None and made.food not in self.foods and made.decision != "outline":
            raise InputRefused(f"This meal has no food {made.food!r}.")
        match made.decision:
            case "accept":
                pass
            case "all_eaten" | "untouched" | "share_eaten":
                self._state_share(made.food, SHARES.get(made.decision, made.share))
            case "exclude":
                self._exclude(made)
            case "swap":
                self._swap()
            case "same_meal":
                self._join()
            case "outline":
                self._outline(made)
            case "rename" if made.food and made.name:
                self._rename(made.food, made.name)
            case "inedible" if made.food:
                self._discard(made.food)
            case "rename" | "inedible":
                raise InputRefused("Choose a food first, and to rename it give a name.")
            case _:
                raise InputRefused(f"There is no decision {made.decision!r}.")

    def _state_share(self, food: str | None, share: float | None) -> None:
        if share is None or not 0 <= share <= 1:
            raise InputRefused("The share eaten is from 0 to 100%.")
        if len(self.sides) == 1 and (share < 1 or self.lines[0]["state"] != "after"):
            raise InputRefused("A share needs photos from before and after the meal.")
        if food and any(side.parts is None for side in self.sides):
            raise InputRefused("A photo was not measured, so give the share of the whole meal.")
        self.shares = (self.shares if food else {}) | {food: share}
        self.missing = {name: why for name, why in self.missing.items() if food not in (None, name)}
        self.is_excluded = self.is_excluded and bool(food)

    def _exclude(self, made: Decision) -> None:
        if not made.note:
            raise InputRefused("Give the reason for excluding it.")
        self.missing |= dict.fromkeys([made.food] if made.food else self.foods, EXCLUDED)
        self.is_excluded |= not made.food

    def _swap(self) -> None:
        if len(self.sides) != 2:
            raise InputRefused("Only a meal of two states can be swapped.")
        last, first = self.sides
        last.flags += [_MIRRORED.get(one, one) for one in first.flags if one in _OF_A_PAIR]
        first.flags, first.scraps = [one for one in first.flags if one not in _OF_A_PAIR], {}
        if last.line["error"] == NOTHING_SERVED:
            last.parts = []
        self.sides, self.is_swapped = [first, last], not self.is_swapped
        self.missing = {food: _MIRRORED.get(why, why) for food, why in self.missing.items()}

    def _join(self) -> None:
        """A food whose dish is gone stays unknown, unless it is seen on another."""
        if not self.is_parted:
            raise InputRefused("Its photos are already taken to show the same food.")
        self.missing = {
            food: why
            for food, why in self.missing.items()
            if why not in _PARTING or (why == "dish_missing" and not self.sides[-1].size(food))
        }
        for side in self.sides:
            side.flags = [f for f in side.flags if f not in _PARTING or f in self.missing.values()]

    def _outline(self, made: Decision) -> None:
        side = next((one for one in self.sides if one.line["state"] == made.state), None)
        if side is None or side.parts is None:
            raise InputRefused("Food can be outlined only in a photo that was measured.")
        now_mm, then_mm = side.line["plate_diameter_mm"], made.scale_mm
        if bool(now_mm) != bool(then_mm):
            raise InputRefused("It was outlined at another scale.")
        growth = (now_mm / then_mm) ** 3 if then_mm else 1
        for drawn in made.outlines:
            kept = [one for one in side.parts if (one.dish, one.food) != (drawn.dish, drawn.food)]
            side.parts = [*kept, self._part(side, drawn, drawn.size * growth)]
            self.foods += [drawn.food] * (drawn.food not in self.foods)
            if self.missing.get(drawn.food) == "not_recognised":
                del self.missing[drawn.food]
        if side is self.sides[-1]:
            redrawn = {one.food for one in made.outlines}
            stated = ((food, self.share_of(food)) for food in self.foods if food not in redrawn)
            self.shares = {food: share for food, share in stated if share is not None}

    def _part(self, side: Side, drawn: Outline, size: float) -> Part:
        """With the errors and the density of the part that is most like it."""
        parts = [one for own in (side, *self.sides) for one in own.parts or () if one.size]
        like = max(parts, key=lambda one: one.food == drawn.food, default=Part(0, "", 0))
        return replace(like, dish=drawn.dish, food=drawn.food, size=size, mask_path=drawn.mask_path)

    def _rename(self, food: str, name: str) -> None:
        """Two foods of one name become one."""
        if name == food:
            return
        for side in self.sides:
            if side.parts:
                side.parts = [replace(p, food=name) if p.food == food else p for p in side.parts]
            side.scraps[name] = side.scraps.get(name, 0) + side.scraps.pop(food, 0)
        if food in self.missing:
            self.missing[name] = self.missing.pop(food)
        if self.missing.get(name) == "not_recognised":
            del self.missing[name]
        if food in self.shares:
            self.shares.setdefault(name, self.shares.pop(food))
        self.foods = [*dict.fromkeys(name if one == food else one for one in self.foods)]

    def _discard(self, food: str) -> None:
        """What came to light of it is taken to be of the food of which most is gone."""
        first, others = self.sides[0], [one for one in self.foods if one != food]
        if not others:
            raise InputRefused("It is the only food. Choose all eaten, or exclude the meal.")
        owner = max(others, key=lambda one: first.size(one) - self.sides[-1].size(one))
        served = first.size(food) * (len(self.sides) > 1)
        for side in self.sides:
            scraps = max(side.size(food) - served, 0) + side.scraps.pop(food, 0)
            side.scraps[owner] = side.scraps.get(owner, 0) + scraps
            side.parts = side.parts and [one for one in side.parts if one.food != food]
        self.foods = others
        self.missing.pop(food, None)

    def _side(self, line: Line) -> Side:
        if line["status"] != "done":
            return Side(line, None, list(line["flags"] or ()))
        rows = {self.name_of(row): row for row in _food_rows(line)}
        parts = [
            _measured(dish["dish"], name, size_of(one), one["mask_path"], rows.get(name, line))
            for dish in line["dish_results"] or ()
            for one in dish["portions"] or ()
            if size_of(one) and (name := self.name_of(one))
        ]
        # A run of format 2 has no sizes for portions without a scale.
        if not parts and (size := size_of(line)):
            parts = [_measured(1, self.one_food or UNNAMED, size, line["food_mask_path"], line)]
        scraps = {n: r["inedible_ml"] or r["nominal_inedible_ml"] or 0 for n, r in rows.items()}
        return Side(line, parts, list(line["flags"] or ()), scraps)


def size_of(row: Line) -> float:
    return float(row["volume_ml"] or row["nominal_ml"] or 0)


def _food_rows(line: Line) -> list[Line]:
    rows = line["food_results"] or ()
    return [one for one in rows if one["food"] or size_of(one) or len(line["menu"] or ()) == 1]


def _measured(dish: int, food: str, size: float, mask_path: str | None, row: Line) -> Part:
    part = Part(dish, food, size, mask_path)
    if row["volume_ml"] and row["volume_high_ml"]:
        part = replace(part, error=max(math.log(row["volume_high_ml"] / row["volume_ml"]), 0.01))
    if row["volume_ml"] and row.get("weight_g"):
        error = math.log(row["weight_high_g"] / row["weight_g"])
        part = replace(part, density=row["weight_g"] / row["volume_ml"], weight_error=error)
    return part
