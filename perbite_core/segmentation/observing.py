"""What each photo shows, before anything is measured from it."""

from perbite_core.errors import Fault, Unmeasurable
from perbite_core.records.blobs import Blob
from perbite_core.records.observation import Observation
from perbite_core.records.runner import Runner
from perbite_core.records.study import State, View
from perbite_core.segmentation import stages
from perbite_core.settings import Settings

BARE_PROBABILITY = 0.3
_SPECK_SHARE = 0.001
_CRUMB_SHARE = 0.01


async def observe_all(run: Runner, state: State, settings: Settings) -> list[Observation]:
    return await run.together(_observe(run, view, settings) for view in state.views)


def is_bare(seen: Observation) -> bool:
    """A segmenter's miss must not read as all eaten, so the inspection head has to agree."""
    food_share = seen.segmented()[1].food_share
    if seen.view.food_mask:
        return food_share == 0
    looks_bare = seen.inspection is not None and seen.inspection.food_probability < BARE_PROBABILITY
    if food_share < _SPECK_SHARE and not looks_bare:
        raise Unmeasurable(
            "No food could be outlined, yet the plate does not look bare. "
            "Supply a food_mask: an all-black one if nothing is left."
        )
    return looks_bare and food_share < _CRUMB_SHARE


def shows_food(seen: Observation) -> bool:
    """Even if the photo cannot be measured."""
    found = seen.segmentation
    if found is None or (found.edge_on and found.food_share < _CRUMB_SHARE):
        return False
    try:
        return not is_bare(seen)
    except Unmeasurable:
        return True


async def _observe(run: Runner, view: View, settings: Settings) -> Observation:
    food_mask, plate_mask = (
        run.file(path) if path else None for path in (view.food_mask, view.plate_mask)
    )
    photo = found = candidates = inspection = None
    try:
        image = view.image if isinstance(view.image, Blob) else run.file(view.image)
        photo = await run(stages.prepare, image)
        if not (food_mask and plate_mask):
            candidates = await run(stages.segment, settings.segmenter, photo, plate_mask)
        needs_plate = settings.scale == "plate"
        found = await run(stages.locate, photo, candidates, food_mask, plate_mask, needs_plate)
        if found.rim and not found.edge_on:
            inspection = await run(stages.inspect, settings.inspector, photo, found.rim)
    except (Unmeasurable, Fault) as error:
        return Observation(view, photo, found, error=error)
    return Observation(view, photo, found, inspection)
