"""Which food is which, on every dish through an item's states."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations, count

import numpy as np

from perbite_core.arrays import Floats, Indices
from perbite_core.segmentation.foods.naming import Namer
from perbite_core.segmentation.foods.regions import FoodPatches, Region, unit

_SAME_FOOD = 0.86
"""The likeness above which what is served on two dishes is one food."""
_MOVED, _FOREIGN = 0.62, 0.42
"""Below which food is new: on a dish that had none, and on one that had."""
_STAYS = 0.1
"""What a food gains in likeness on a dish that it has been on."""
_SURE_NAME, _RIVAL = 0.72, 0.1
_CLEAR_LEAD = 0.12
_LARGE_PATCHES = 20
_MIXED_GAIN, _MIXED_LIKENESS, _MIXED_SHARE = 0.06, 0.62, 0.6


@dataclass(frozen=True)
class Sample:
    """The food on one dish in one state."""

    state: int
    dish: int
    patches: FoodPatches
    prompted: Sequence[tuple[str, Floats]] = ()


@dataclass(eq=False)
class Followed:
    """One food."""

    name: str | None
    regions: list[Region]
    """Where it was first seen."""
    dishes: set[int]
    fit: float = 0.0
    mixed_with: set[Followed] = field(default_factory=set)

    def likeness(self, region: Region) -> float:
        return max(float(one.signature @ region.signature) for one in self.regions)


def follow(
    samples: Sequence[Sample], namer: Namer
) -> tuple[list[tuple[Indices, list[str]]], set[str]]:
    """For each sample, each cell's number and each number's name; and the names of mixtures."""
    foods: list[Followed] = []
    found: list[dict[Followed, Region]] = []
    for sample in samples:
        is_first = sample.state == samples[0].state
        found.append((_as_served if is_first else _as_left)(sample, foods, namer))
    names = _names(foods)
    labelled = []
    for sample, own in zip(samples, found, strict=True):
        regions: dict[str, Region] = {}
        for food, region in own.items():
            _add(regions, names[food], region)
        means = np.array([one.mean for one in regions.values()])
        alone = np.zeros(sample.patches.food.shape, int)
        labelled.append((sample.patches.labels(means) if len(means) > 1 else alone, [*regions]))
    return labelled, {names[food] for food in foods if food.mixed_with}


def _as_served(sample: Sample, foods: list[Followed], namer: Namer) -> dict[Followed, Region]:
    @cache
    def named(region: Region) -> tuple[str | None, float]:
        return namer.best(region, sample.prompted)

    def verdict(first: Region, second: Region) -> bool | None:
        (one, fit), (other, other_fit) = named(first), named(second)
        if one and one == other:
            return True if min(fit, other_fit) > _SURE_NAME else None
        is_sure = min(fit, other_fit) > max(_SURE_NAME, first.signature @ second.signature)
        return False if one and other and is_sure else None

    own: dict[Followed, Region] = {}
    for region in sample.patches.regions(verdict):
        name, fit = named(region)
        namesake = next((one for one in foods if name and one.name == name), None)
        # Two unlike foods are not both what one example shows.
        if namesake and abs(fit - namesake.fit) > _RIVAL and namesake.likeness(region) < _MOVED:
            name, namesake.name = (None, name) if fit < namesake.fit else (name, None)
            namesake = None
        elsewhere = (one for one in foods if sample.dish not in one.dishes and one.name == name)
        alike = (one for one in elsewhere if one.likeness(region) > _SAME_FOOD)
        if not (food := namesake or next(alike, None)):
            foods.append(food := Followed(name, [], set()))
        food.regions.append(region)
        food.dishes.add(sample.dish)
        food.fit = max(food.fit, fit)
        _add(own, food, region)
    return own


def _as_left(sample: Sample, foods: list[Followed], namer: Namer) -> dict[Followed, Region]:
    patches, here = sample.patches, [one for one in foods if sample.dish in one.dishes]

    def score(food: Followed, region: Region) -> float:
        return food.likeness(region) + _STAYS * (food in here)

    def nearest(region: Region, among: Sequence[Followed]) -> Followed:
        return max(among, key=lambda food: score(food, region))

    for region in patches.regions(lambda first, second: None):
        likeness = max(one.likeness(region) for one in foods)
        if likeness < _FOREIGN and region.area > _LARGE_PATCHES if here else likeness < _MOVED:
            name, fit = namer.best(region, sample.prompted)
            if not any(name and one.name == name for one in foods):
                foods.append(Followed(name, [region], {sample.dish}, fit))
    own: dict[Followed, Region] = {}
    for cluster in patches.clusters:
        _add(own, nearest(cluster, foods), cluster)
    # A little of something must be plainly another food to count as one.
    for food in sorted(own, key=lambda one: own[one].area):
        if others := [one for one in (own if food in here else [*own, *here]) if one is not food]:
            region, rival = own[food], nearest(own[food], others)
            is_plain = score(food, region) - score(rival, region) > _CLEAR_LEAD
            is_stranger = food not in here and food.likeness(region) < _MOVED
            if not is_plain and (patches.is_slight(region) or is_stranger):
                _add(own, rival, own.pop(food))
    for first, second in combinations(dict.fromkeys([*here, *own]), 2):
        if _are_mixed(first, second, patches):
            first.mixed_with.add(second)
            second.mixed_with.add(first)
    for food in own:
        food.dishes.add(sample.dish)
    return own


def _are_mixed(first: Followed, second: Followed, patches: FoodPatches) -> bool:
    """Whether most of the dish looks more like a blend of the two than like either."""
    blend = unit(first.regions[0].signature + second.regions[0].signature)
    area = sum(
        one.area
        for one in patches.clusters
        if blend @ one.signature
        > max(_MIXED_LIKENESS, *(food.likeness(one) + _MIXED_GAIN for food in (first, second)))
    )
    return area > max(_LARGE_PATCHES, _MIXED_SHARE * patches.whole.area)


def _names(foods: list[Followed]) -> dict[Followed, str]:
    """Foods that were mixed share one, such as `rice + beans`."""
    taken = {one.name for one in foods}
    numbered = (name for n in count(1) if (name := f"food {n}") not in taken)
    own = {food: food.name or next(numbered) for food in foods}
    groups = {food: {food} for food in foods}
    for food in foods:
        joined = groups[food].union(*(groups[other] for other in food.mixed_with))
        groups |= dict.fromkeys(joined, joined)
    return {food: " + ".join(own[one] for one in foods if one in groups[food]) for food in foods}


def _add[Key](regions: dict[Key, Region], key: Key, region: Region) -> None:
    regions[key] = regions[key] + region if key in regions else region
