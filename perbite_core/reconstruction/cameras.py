"""Where each dish stands in a state's photo. A run keeps it, so that food can be outlined again."""

from dataclasses import dataclass
from functools import cache

from pydantic import TypeAdapter

from perbite_core.geometry.camera import Camera
from perbite_core.records.blobs import Blob, DeferredBlob
from perbite_core.records.meal import MeasuredState
from perbite_core.records.observation import Detection
from perbite_core.vessels.vessel import Vessel

_NAME = "cameras.json"


@dataclass(frozen=True)
class DishCamera:
    dish: int
    turns: int
    """That set the photo upright, as the camera saw it."""
    camera: Camera
    vessel: Vessel
    detection: Detection


def cameras_of(state: MeasuredState) -> Blob | None:
    """Of the dishes that were measured in the photo that the state shows."""
    seen = state.observation
    found = tuple(
        DishCamera(one.ware.id, seen.photo.turns, one.camera, one.vessel, one.view[1].detection)
        for one in state.dishes
        if seen and seen.photo and one.view and one.view[0] is seen and one.camera and one.vessel
    )
    return DeferredBlob(_NAME, lambda: Blob(_NAME, _adapter().dump_json(found))) if found else None


def read_cameras(text: bytes) -> tuple[DishCamera, ...]:
    return _adapter().validate_json(text)


@cache
def _adapter() -> TypeAdapter[tuple[DishCamera, ...]]:
    return TypeAdapter(tuple[DishCamera, ...])
