"""The paper's Algorithm 1, for one item."""

from collections.abc import Sequence
from dataclasses import replace

from perbite_core import pairing, reconstruction, views
from perbite_core.errors import Fault, Unmeasurable
from perbite_core.geometry.plate import Plate
from perbite_core.inputs.records import Item, State
from perbite_core.reconstruction import Method
from perbite_core.results import Shape, StateResult
from perbite_core.runner import Runner
from perbite_core.settings import Settings
from perbite_core.sightings import Sighting, sight_all
from perbite_core.stages import fused, overlay, scoring, solids

NOTHING_SERVED = (
    "No food was found on the plate before the meal. If there is some, supply a food_mask; "
    "if not, check that before and after have not been swapped."
)


async def measure_item(
    item: Item, settings: Settings, runners: Sequence[Runner]
) -> list[StateResult]:
    """`runners` has one runner for each state. A state that fails leaves the others standing."""
    together = runners[0].together
    states = list(zip(runners, item.states, strict=True))

    # Segment: find the plate and the food in every photo.
    sightings = await together(sight_all(run, state, settings) for run, state in states)
    # The plate's size and the crop policy hold for all states, so that neither differs in a pair.
    method = await reconstruction.choose_method(item, settings, runners, sightings)
    # Reconstruct, scale, clean and integrate each state on its own.
    results = await together(
        _measure_state(run, item, state, seen, method)
        for (run, state), seen in zip(states, sightings, strict=True)
    )
    # Pair: let the states inform each other, and make each mesh agree with its final volume.
    paired = pairing.pair(results, {state.name for state in item.states if state.refilled})
    return await together(_resized(run, one) for run, one in zip(runners, paired, strict=True))


async def evaluate(run: Runner, state: State, result: StateResult) -> StateResult:
    """Compares a final result with its reference mesh. Nothing before this reads the truth."""
    if state.truth.mesh is None:
        return result
    try:
        mesh = result.mesh if result.volume_ml else None
        score = await run(scoring.score_mesh, mesh, run.file(state.truth.mesh))
    except (Unmeasurable, Fault) as error:
        return replace(
            result,
            flags=(*result.flags, "not_scored"),
            evidence=result.evidence | {"not_scored": str(error)},
            may_pass=result.may_pass or isinstance(error, Fault),
        )
    return replace(
        result,
        reference_mesh=score.reference,
        chamfer_mm=score.chamfer_mm,
        chamfer_to_reference_mm=score.to_reference_mm,
        chamfer_from_reference_mm=score.from_reference_mm,
        flags=result.flags + score.flags,
    )


async def _measure_state(
    run: Runner, item: Item, state: State, sightings: list[Sighting], method: Method
) -> StateResult:
    result, main = StateResult(state.name), sightings[0] if sightings else None
    try:
        if state.mesh:
            shape = await run(
                fused.measure_mesh,
                run.file(state.mesh),
                item.plate_diameter_mm,
                item.plate_depth_mm,
            )
            depth_mm = shape.evidence["measured_plate_depth_mm"]
            result = replace(
                result,
                plate_diameter_mm=item.plate_diameter_mm,
                plate_depth_mm=float(depth_mm or 0),
                plate_depth_source="mesh",
            )
        else:
            main, shape = await views.measure_views(run, sightings, method)
            result = views.described(result, main, method)
        if shape.volume_ml == 0 and state is item.states[0] and state.name != "after":
            raise Unmeasurable(NOTHING_SERVED)
        result = await _illustrated(run, _with_shape(result, shape), main)
    except (Unmeasurable, Fault) as error:
        result = replace(result, error=str(error), may_pass=isinstance(error, Fault))
        result = await _illustrated(run, main.pictured(result) if main else result, main)
    run.report(result)
    return result


def _with_shape(result: StateResult, shape: Shape) -> StateResult:
    if result.focal_source == "typical" and (focal_35mm := shape.evidence.get("moge_focal_35mm")):
        result = replace(result, focal_35mm=float(focal_35mm), focal_source="moge")
    return replace(
        result,
        volume_ml=shape.volume_ml,
        raw_volume_ml=shape.volume_ml,
        log_spread=shape.log_spread,
        traits=shape.traits,
        scale_source=shape.scale_source,
        flags=tuple(dict.fromkeys(result.flags + shape.flags)),
        cleanup=shape.cleanup,
        evidence=result.evidence | shape.evidence,
        mesh=shape.mesh,
        scale_picture=shape.scale_picture,
    )


async def _illustrated(run: Runner, result: StateResult, seen: Sighting | None) -> StateResult:
    photo, layout = (seen.photo, seen.layout) if seen else (None, None)
    plate = None
    if result.plate_diameter_mm and not result.error:
        plate = Plate(result.plate_diameter_mm, result.plate_depth_mm or 0)
    if not (photo or plate):
        return result
    try:
        mesh = result.mesh if result.volume_ml else None
        return replace(result, overlay=await run(overlay.draw, photo, layout, mesh, plate))
    except Fault:  # The volume stands without its picture, which a resumed run will draw.
        return replace(result, may_pass=True)


async def _resized(run: Runner, result: StateResult) -> StateResult:
    if (
        not (result.mesh and result.volume_ml and result.raw_volume_ml)
        or result.volume_ml == result.raw_volume_ml
    ):
        return result
    try:
        mesh = await run(solids.rescale, result.mesh, result.volume_ml / result.raw_volume_ml)
    except Fault as fault:
        return StateResult(result.state, error=str(fault), may_pass=True)
    return replace(result, mesh=mesh)
