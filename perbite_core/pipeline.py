"""The paper's Algorithm 1, for one item."""

from collections.abc import Sequence
from dataclasses import replace

from perbite_core.errors import Fault, Unmeasurable
from perbite_core.evaluation.mesh_score import score_mesh
from perbite_core.intake.comparison import compare_states
from perbite_core.reconstruction.solids import rescale
from perbite_core.reconstruction.states import choose_method, measure_state
from perbite_core.records.meal import Estimate, MeasuredState, MeshScore
from perbite_core.records.results import StateResult
from perbite_core.records.runner import Runner
from perbite_core.records.study import Item, Truth
from perbite_core.reporting.overlay import overlay_of
from perbite_core.reporting.rows import Artefacts, state_row
from perbite_core.scale.choosing import choose_setup
from perbite_core.segmentation.observing import observe_all
from perbite_core.settings import Settings


async def measure_item(
    item: Item, settings: Settings, runners: Sequence[Runner]
) -> list[StateResult]:
    """`runners` has one runner for each state. A state that fails leaves the others standing."""
    together = runners[0].together
    states = list(zip(runners, item.states, strict=True))

    # Segment: find the dish and the food in every photo.
    views = await together(observe_all(run, state, settings) for run, state in states)

    # Scale: the vessel and the scale reference hold for all states, so neither differs in a pair.
    method = choose_method(settings, await choose_setup(item, settings, runners, views), views)

    # Reconstruct each state on its own: locate its cameras, shape its food and fuse its views.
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
    series = [state.portion.reconstruction if state.portion else None for state, _ in measured]
    estimates = compare_states(series, {n for n, one in enumerate(item.states) if one.refilled})

    return await together(
        _finished(run, *own, estimate, state.truth)
        for (run, state), own, estimate in zip(states, measured, estimates, strict=True)
    )


async def _finished(
    run: Runner, state: MeasuredState, made: Artefacts, estimate: Estimate | None, truth: Truth
) -> StateResult:
    """Brings the mesh to its final volume, and scores it. Nothing before this reads the truth."""
    mesh = score = None
    if state.portion and estimate and estimate.volume_ml:
        raw = state.portion.reconstruction
        mesh, ratio = raw.mesh, estimate.volume_ml / raw.volume_ml
        try:
            mesh = mesh if ratio == 1 else await run(rescale, mesh, ratio)
        except Fault as fault:
            return state_row(MeasuredState(state.name, error=fault), None, made)
    try:
        score = await run(score_mesh, mesh, run.file(truth.mesh)) if truth.mesh else None
    except (Unmeasurable, Fault) as error:
        score = MeshScore(flags=("not_scored",), evidence={"not_scored": str(error)})
        made = replace(made, incomplete=made.incomplete or isinstance(error, Fault))
    return state_row(state, estimate, replace(made, mesh=mesh, score=score))
