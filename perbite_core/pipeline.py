"""The paper's Algorithm 1, for one item."""

from collections.abc import Sequence
from dataclasses import replace

from perbite_core.errors import Fault, Unmeasurable
from perbite_core.evaluation.mesh_score import score_mesh
from perbite_core.intake.calibration.applying import Calibrator, with_volumes, with_weights
from perbite_core.intake.foods import compare_foods
from perbite_core.intake.meal import compare_meal
from perbite_core.reconstruction.describing import describe
from perbite_core.reconstruction.portions import portion_out
from perbite_core.reconstruction.same_meal import mark_other_meals
from perbite_core.reconstruction.solids import each_placed, gathered
from perbite_core.reconstruction.states import choose_method, measure_state
from perbite_core.reconstruction.untouched import mark_untouched
from perbite_core.records.blobs import Blob
from perbite_core.records.meal import MeasuredState, MeshScore, StateEstimate
from perbite_core.records.results import StateResult
from perbite_core.records.runner import Runner
from perbite_core.records.study import Item, Truth
from perbite_core.reporting.overlay import overlay_of
from perbite_core.reporting.rows import Artefacts, state_row
from perbite_core.scale.choosing import place_views
from perbite_core.segmentation.observing import observe_all
from perbite_core.settings import Settings


async def measure_item(
    item: Item, settings: Settings, runners: Sequence[Runner], calibrator: Calibrator | None = None
) -> list[StateResult]:
    """`runners` has one runner for each state. A state that fails leaves the others standing."""
    together = runners[0].together

    # Segment: find the dishes and their food in every photo.
    seen = await together(observe_all(run, item, n, settings) for n, run in enumerate(runners))

    # Scale: know each dish again in every photo, give it one vessel, and locate the cameras.
    views = await place_views(item.sizes, settings, runners, seen)
    method = choose_method(settings, views)

    # Reconstruct each state on its own: shape the food on each dish, and fuse its views.
    async def reconstructed(position: int) -> MeasuredState:
        state = await measure_state(runners[position], item, position, views[position], method)
        runners[position].report(state_row(state, None, Artefacts()))
        return state

    states = await together(map(reconstructed, range(len(runners))))

    # Separate: tell each dish's foods apart, follow them through the states, and name them.
    states = await portion_out(runners, settings.inspector, item.menu, states)

    # Compare: let the states inform each other, and say how sure each amount is.
    states = await mark_untouched(runners[0], await mark_other_meals(runners[0], states))
    estimates = _compared(item, settings, states)
    features = await together(map(describe, runners, states, estimates, strict=True))

    # Calibrate: correct the volumes, and give grams, as the study's own plates have shown.
    if calibrator:
        meal = calibrator.meal(item, features)
        files = [[runners[0].file(path).sha256 for path in one.files()] for one in item.states]
        if calibrator.volumes:
            states = with_volumes(calibrator.volumes, meal, files, states, estimates)
            estimates = _compared(item, settings, states)
        if calibrator.grams:
            states, estimates = with_weights(calibrator.grams, meal, files, states, estimates)
    truths = (one.truth for one in item.states)
    return await together(map(_finished, runners, states, estimates, features, truths, strict=True))


def _compared(
    item: Item, settings: Settings, states: Sequence[MeasuredState]
) -> list[StateEstimate | None]:
    refills = {n for n, one in enumerate(item.states) if one.refilled}
    return compare_foods(states, compare_meal(states, refills), _expected(item, settings))


def _expected(item: Item, settings: Settings) -> Sequence[str | None]:
    if item.menu.is_one_food:
        return [None]
    known = dict(item.menu.photos)
    return [name for name in item.menu.names if name in known or settings.segmenter.reads_names]


async def _finished(
    run: Runner,
    state: MeasuredState,
    estimate: StateEstimate | None,
    features: Blob | None,
    truth: Truth,
) -> StateResult:
    """Makes the final meshes, draws the overlay and scores. Nothing before it reads the truth."""
    try:
        made = await _final_meshes(run, state, estimate) if estimate else Artefacts()
    except Fault as fault:
        return state_row(MeasuredState(state.name, error=fault), None, Artefacts())
    try:
        made = replace(made, overlay=await overlay_of(run, state, estimate, made.portions))
    except Fault:  # The volume stands without its picture, which a resumed run will draw.
        made = replace(made, incomplete=True)
    try:
        score = await run(score_mesh, made.mesh, run.file(truth.mesh)) if truth.mesh else None
    except (Unmeasurable, Fault) as error:
        score = MeshScore(flags=("not_scored",), evidence={"not_scored": str(error)})
        made = replace(made, incomplete=made.incomplete or isinstance(error, Fault))
    return state_row(state, estimate, replace(made, score=score, features=features))


async def _final_meshes(run: Runner, state: MeasuredState, estimate: StateEstimate) -> Artefacts:
    """Of each portion and of them all, at their final volumes and in the state's frame."""
    camera = state.main.camera
    portions = {
        key: (one.mesh, estimate.amounts[key].volume_ml / one.mesh_ml, dish.camera)
        for dish in state.dishes
        for one in dish.portions
        if (key := (dish.ware.id, one.food))
    }
    dishes = tuple(
        (dish.food.mesh, estimate.dishes[dish.ware.id].volume_ml / dish.food.volume_ml, dish.camera)
        for dish in state.dishes
        if dish.food and dish.portions
    )
    if all(one[1:] == (1, camera) for one in portions.values()):
        meshes = tuple(mesh for mesh, *_ in portions.values())
    else:
        meshes = await run(each_placed, tuple(portions.values()), camera)
    mesh = None
    if meshes and state.has_scale:
        mesh = await run(gathered, dishes, camera) if len(meshes) > 1 else meshes[0]
    return Artefacts(mesh=mesh, portions=dict(zip(portions, meshes, strict=True)))
