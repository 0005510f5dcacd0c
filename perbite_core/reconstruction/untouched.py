"""Food that was not touched keeps its footprint, whatever thickness each photo suggests.

Where the footprint is kept, dense matches tell what has been taken from the top.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from perbite_core.geometry.footprints import Misfit, footprint_misfit
from perbite_core.reconstruction.solids import mesh_of
from perbite_core.records.blobs import Blob
from perbite_core.records.meal import DishFood, MeasuredState, Portion
from perbite_core.records.runner import Runner
from perbite_core.segmentation.foods.matching import unmatched_share

_NOISE = Misfit(share=0.085, lobe=0.05)
"""What two photos of an untouched food seldom exceed."""
_IF_FALLEN, _IF_RISEN = (1, 1.4), (1.8, 2.4)
"""In multiples of that: up to where it is untouched, and from where not. Food seldom grows."""
_CHANGES = -0.3, -0.2, 0.3, 0.4
"""The same for the log of the volumes' ratio. A stack keeps its footprint as it is eaten."""
_STRAY_MATCHES = 0.1, 0.2
"""Of the patches: up to where those without a match are noise, and from where none is."""
_LAYER = 0.5
"""Of the heap's depth, for what lay on top of it."""


async def mark_untouched(run: Runner, states: Sequence[MeasuredState]) -> list[MeasuredState]:
    """Each portion is compared with the state in which it was last touched, so nibbles add up."""
    touched: dict[DishFood, Portion] = {}

    async def marked(dish: int, now: Portion) -> Portion:
        earlier = touched.get((dish, now.food))
        certainty, skimmed = await _compared(run, earlier, now) if earlier else (0, 0)
        if not certainty:
            touched[dish, now.food] = now
        return replace(now, amount=replace(now.amount, untouched=certainty, skimmed=skimmed))

    found = []
    for state in states:
        dishes = [
            replace(dish, portions=tuple([await marked(dish.ware.id, p) for p in dish.portions]))
            for dish in state.dishes
        ]
        found.append(replace(state, dishes=tuple(dishes)))
    return found


async def _compared(run: Runner, before: Portion, after: Portion) -> tuple[float, float]:
    """A level or a depth image tells of the height by itself, and is believed."""
    if not (before.amount.along_rays and after.amount.along_rays) or "foods_mixed" in after.flags:
        return 0, 0
    change = math.log(after.amount.volume_ml / before.amount.volume_ml)
    if not (plausible := np.interp(change, _CHANGES, [0, 1, 1, 0])):
        return 0, 0
    misfit = max(np.divide(await run(compare_footprints, before.mesh, after.mesh), _NOISE))
    certainty = plausible * np.interp(misfit, _IF_RISEN if change > 0 else _IF_FALLEN, [1, 0])
    if not (certainty and before.amount.patches and after.amount.patches):
        return float(certainty), 0
    unmatched = await run(unmatched_share, before.amount.patches[0], after.amount.patches[0])
    return float(certainty), float(
        np.interp(unmatched, _STRAY_MATCHES, [0, 1]) * unmatched * _LAYER
    )


def compare_footprints(before: Blob, after: Blob) -> Misfit:
    return footprint_misfit(mesh_of(before), mesh_of(after))
