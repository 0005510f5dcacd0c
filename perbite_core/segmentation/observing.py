"""What each photo shows, before anything is measured from it."""

from perbite_core.errors import Fault, Unmeasurable
from perbite_core.records.blobs import Blob
from perbite_core.records.observation import Detection, Observation
from perbite_core.records.runner import Runner
from perbite_core.records.study import Item, Sizes, View, holds_leftovers
from perbite_core.segmentation import stages
from perbite_core.settings import Settings

NOTHING_THERE = "No dish and no food were found in the photo. Check that it is of the meal."
_BARE_PROBABILITY = 0.5
_SPECK_SHARE = 0.001
_CRUMB_SHARE = 0.01


async def observe_all(
    run: Runner, item: Item, position: int, settings: Settings
) -> list[Observation]:
    state = item.states[position]
    prompts = settings.segmenter.reads_names and not item.menu.is_one_food
    names, are_leftovers = item.menu.names * prompts, holds_leftovers(position, state.name)
    return await run.together(
        _observe(run, view, settings, item.sizes, names, are_leftovers) for view in state.views
    )


def is_bare(seen: Observation, dish: Detection) -> bool:
    """A segmenter's miss must not read as all eaten, so the dish has to look bare as well."""
    if seen.view.food_mask:
        return dish.food_share == 0
    looks_bare = dish.appearance.food_probability < _BARE_PROBABILITY
    if dish.food_share < _SPECK_SHARE and not looks_bare:
        raise Unmeasurable(
            "No food could be outlined, yet the dish does not look bare. "
            "Supply a food_mask: an all-black one if nothing is left."
        )
    return looks_bare and dish.food_share < _CRUMB_SHARE


def shows_food(seen: Observation, dish: Detection) -> bool:
    """Even if the photo cannot be measured."""
    if dish.edge_on and dish.food_share < _CRUMB_SHARE:
        return False
    try:
        return not is_bare(seen, dish)
    except Unmeasurable:
        return True


async def _observe(
    run: Runner,
    view: View,
    settings: Settings,
    sizes: Sizes,
    names: tuple[str, ...],
    are_leftovers: bool,
) -> Observation:
    food_mask, plate_mask = (
        run.file(path) if path else None for path in (view.food_mask, view.plate_mask)
    )
    photo, model = None, settings.inspector
    try:
        image = view.image if isinstance(view.image, Blob) else run.file(view.image)
        photo = await run(stages.prepare, image)
        # A fixed camera looks straight down.
        surveyed, turns = await run(stages.survey, model, photo, not sizes.camera_height_mm)
        if turns:
            photo = await run(stages.prepare, image, turns)
            surveyed, _ = await run(stages.survey, model, photo, False)
        dishes = await run(stages.inspect, model, photo, surveyed, plate_mask, sizes.has_tray)
        drawn = None
        if not food_mask:
            drawn = await run(stages.segment, settings.segmenter, photo, dishes, names)
        found = photo, surveyed, dishes, drawn
        contents = await run(stages.locate, *found, food_mask, plate_mask, are_leftovers)
    except (Unmeasurable, Fault) as error:
        return Observation(view, photo, error=error)
    is_empty = all(one.detection.role == "tray" for one in contents.dishes)
    return Observation(view, photo, contents, Unmeasurable(NOTHING_THERE) if is_empty else None)
