"""A measured state as the rows that users see."""

from dataclasses import dataclass
from typing import Any

from perbite_core.errors import Fault
from perbite_core.records.blobs import Blob
from perbite_core.records.meal import Dish, Estimate, MeasuredState, MeshScore
from perbite_core.records.observation import Observation
from perbite_core.records.results import DishResult, Evidence, PortionResult, StateResult

_UNKNOWN = None, None


@dataclass(frozen=True)
class Artefacts:
    """What is made from a measurement, and changes none of its volumes."""

    overlay: Blob | None = None
    mesh: Blob | None = None
    """At the final volume, if that is not the raw one."""
    score: MeshScore | None = None
    incomplete: bool = False
    """Whether a fault kept one of them from being made."""


def state_row(state: MeasuredState, estimate: Estimate | None, made: Artefacts) -> StateResult:
    """`estimate` is None if the state failed, or has not yet been compared with the others."""
    score = made.score or MeshScore()
    columns = _of_view(state.observation)
    columns |= {
        "retryable": made.incomplete or isinstance(state.error, Fault),
        "overlay": made.overlay,
        "reference_mesh": score.reference,
        "chamfer_mm": score.chamfer_mm,
        "chamfer_to_reference_mm": score.to_reference_mm,
        "chamfer_from_reference_mm": score.from_reference_mm,
        "flags": score.flags,
        "evidence": score.evidence,
    }
    if state.error:
        error = str(state.error)
        return StateResult(state.name, error, dish_results=(DishResult(error=error),), **columns)

    (dish,) = state.dishes
    raw = dish.portions[0].reconstruction
    row, height = _dish_row(dish, estimate), {"height_mm": raw.height_mm} if raw.height_mm else {}
    columns |= {
        "volume_ml": row.volume_ml,
        "raw_volume_ml": raw.volume_ml,
        "flags": dish.flags + (estimate.flags if estimate else ()) + score.flags,
        "scale_source": raw.scale_source,
        "plate_depth_source": dish.depth_source,
        "plate_diameter_mm": dish.vessel and dish.vessel.diameter_mm,
        "plate_depth_mm": dish.vessel and dish.vessel.depth_mm,
        "elevation_deg": state.camera and state.camera.elevation_deg,
        "evidence": _evidence(state.observation) | height | raw.evidence | score.evidence,
        "cleanup": raw.cleanup,
        "mesh": made.mesh or raw.mesh,
        "scale_picture": raw.scale_picture,
    }
    if raw.camera and raw.focal_source:
        columns |= {
            "focal_35mm": raw.camera.intrinsics.focal_35mm,
            "focal_source": raw.focal_source,
        }
    if estimate:
        for name, interval in (
            ("volume_{}_ml", estimate.interval_ml),
            ("consumed_{}_ml", estimate.consumed_ml),
            ("eaten_{}_ml", estimate.eaten_ml),
            ("eaten_share_{}", estimate.eaten_share),
        ):
            columns[name.format("low")], columns[name.format("high")] = interval or _UNKNOWN
    return StateResult(state.name, dish_results=(row,), **columns)


def _dish_row(dish: Dish, estimate: Estimate | None) -> DishResult:
    (portion,) = dish.portions
    volume_ml = (estimate or portion.reconstruction).volume_ml
    low_ml, high_ml = estimate.interval_ml if estimate else _UNKNOWN
    row = PortionResult(portion.food, volume_ml, low_ml, high_ml, portion.mask)
    kind = dish.vessel.kind if dish.vessel else "none"
    return DishResult(dish.id, kind, volume_ml, dish.flags, None, dish.mask, (row,))


def _of_view(seen: Observation | None) -> dict[str, Any]:
    if not (seen and seen.photo):
        return {}
    return {
        "photo": seen.photo.picture,
        "frame_time_s": seen.view.time_s,
        "focal_35mm": seen.focal[0],
        "focal_source": seen.focal[1],
        "food_mask": seen.segmentation and seen.segmentation.food_mask,
        "plate_mask": seen.segmentation and seen.segmentation.plate_mask,
    }


def _evidence(seen: Observation | None) -> Evidence:
    if seen is None:
        return {}
    photo, segmentation = seen.segmented()
    size: Evidence = {"photo_width_px": photo.width, "photo_height_px": photo.height}
    return size | (
        {"rim_visible_share": segmentation.rim.visible_share} if segmentation.rim else {}
    )
