"""The paper's Algorithm 1, for one item."""

from collections.abc import Sequence
from dataclasses import replace

from perbite_core.errors import Fault, Unmeasurable
from perbite_core.evaluation.mesh_score import score_mesh
from perbite_core.intake.meal import compare_meal
from perbite_core.reconstruction.solids import gathered
from perbite_core.reconstruction.states import choose_method, measure_state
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
    item: Item, settings: Settings, runners: Sequence[Runner]
) -> list[StateResult]:
    """`runners` has one runner for each state. A state that fails leaves the others standing."""
    together = runners[0].together
    states = list(zip(runners, item.states, strict=True))

    # Segment: find the dishes and their food in every photo.
    with_trays = item.sizes.has_tray
    seen = await together(observe_all(run, state, settings, with_trays) for run, state in states)

    # Scale: know each dish again in every photo, give it one vessel, and locate the cameras.
    views = await place_views(item.sizes, settings, runners, seen)
    method = choose_method(settings, views)

    # Reconstruct each state on its own: shape the food on each dish, and fuse its views.
    async def reconstructed(position: int) -> tuple[MeasuredState, Artefacts]:
        run = runners[position]
        state = await measure_state(run, item, position, views[position], method)
        try:
            made = Artefacts(await overlay_of(run, state))
        except Fault:  # The volume stands without its picture, which a resumed run will draw.
            made = Artefacts(incomplete=True)
        run.report(state_row(state, None, made))
        return state, made

    measured = await together(map(reconstructed, range(len(states))))

    # Compare: let the states inform each other, and say how sure each amount is.
    refills = {n for n, one in enumerate(item.states) if one.refilled}
    estimates = compare_meal([state for state, _ in measured], refills)
    return await together(
        _finished(run, *own, estimate, state.truth)
        for (run, state), own, estimate in zip(states, measured, estimates, strict=True)
    )


async def _finished(
    run: Runner, state: MeasuredState, made: Artefacts, estimate: StateEstimate | None, truth: Truth
) -> StateResult:
    """Gathers the final mesh, and scores it. Nothing before this reads the truth."""
    score = None
    try:
        mesh = await _final_mesh(run, state, estimate) if estimate and state.has_scale else None
    except Fault as fault:
        return state_row(MeasuredState(state.name, error=fault), None, made)
    try:
        score = await run(score_mesh, mesh, run.file(truth.mesh)) if truth.mesh else None
    except (Unmeasurable, Fault) as error:
        score = MeshScore(flags=("not_scored",), evidence={"not_scored": str(error)})
        made = replace(made, incomplete=made.incomplete or isinstance(error, Fault))
    return state_row(state, estimate, replace(made, mesh=mesh, score=score))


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
