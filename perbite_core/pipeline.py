"""The paper's Algorithm 1, for one item."""

from collections.abc import Sequence
from dataclasses import replace

from perbite_core.errors import Fault, Unmeasurable
from perbite_core.evaluation.mesh_score import score_mesh
from perbite_core.intake.foods import compare_foods
from perbite_core.intake.meal import compare_meal
from perbite_core.reconstruction.portions import portion_out
from perbite_core.reconstruction.solids import gathered
from perbite_core.reconstruction.states import choose_method, measure_state
from perbite_core.records.blobs import Blob
from perbite_core.records.meal import FoodsEstimate, MeasuredState, MeshScore, StateEstimate
from perbite_core.records.results import StateResult
from perbite_core.records.runner import Runner
from perbite_core.records.study import Item, Truth
from perbite_core.reporting.overlay import overlay_of
from perbite_core.reporting.rows import Artefacts, state_row
from perbite_core.scale.choosing import place_views
from perbite_core.segmentation.observing import observe_all
from perbite_core.settings import Settings


async def measure_item(
    item: Item, settings: Settings, runners: Sequence[Runner]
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
        runners[position].report(state_row(state, None, None, Artefacts()))
        return state

    states = await together(map(reconstructed, range(len(runners))))

    # Compare: let the states inform each other, and say how sure each amount is.
    refills = {n for n, one in enumerate(item.states) if one.refilled}
    compared = list(zip(states, compare_meal(states, refills), strict=True))

    # Separate: tell each dish's foods apart, follow them through the states, and name them.
    portions = await portion_out(runners[0], settings.inspector, item.menu, compared)
    foods = compare_foods(compared, portions, _expected(item, settings))
    return await together(
        _finished(run, *compared[n], foods[n], item.states[n].truth)
        for n, run in enumerate(runners)
    )


def _expected(item: Item, settings: Settings) -> Sequence[str | None]:
    if item.menu.is_one_food:
        return [None]
    known = {name for name, _ in item.menu.examples.photos} if item.menu.names else ()
    return [name for name in item.menu.names if name in known or settings.segmenter.reads_names]


async def _finished(
    run: Runner,
    state: MeasuredState,
    estimate: StateEstimate | None,
    foods: FoodsEstimate | None,
    truth: Truth,
) -> StateResult:
    """Gathers the final mesh, draws the overlay and scores. Nothing before it reads the truth."""
    score, made = None, Artefacts()
    try:
        mesh = await _final_mesh(run, state, estimate) if estimate and state.has_scale else None
    except Fault as fault:
        return state_row(MeasuredState(state.name, error=fault), None, None, made)
    try:
        made = replace(made, overlay=await overlay_of(run, state, foods))
    except Fault:  # The volume stands without its picture, which a resumed run will draw.
        made = replace(made, incomplete=True)
    try:
        score = await run(score_mesh, mesh, run.file(truth.mesh)) if truth.mesh else None
    except (Unmeasurable, Fault) as error:
        score = MeshScore(flags=("not_scored",), evidence={"not_scored": str(error)})
        made = replace(made, incomplete=made.incomplete or isinstance(error, Fault))
    return state_row(state, estimate, foods, replace(made, mesh=mesh, score=score))


async def _final_mesh(run: Runner, state: MeasuredState, estimate: StateEstimate) -> Blob | None:
    """Of all the portions, each at its final volume. None if there is no food."""
    meshes = tuple(
        (dish.food.mesh, estimate.dishes[dish.ware.id].volume_ml / dish.food.volume_ml, dish.camera)
        for dish in state.dishes
        if dish.food and dish.food.volume_ml
    )
    if len(meshes) == 1 and meshes[0][1:] == (1, state.main.camera):
        return meshes[0][0]
    return await run(gathered, meshes, state.main.camera) if meshes else None
