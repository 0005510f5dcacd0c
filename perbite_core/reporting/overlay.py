"""One picture a state that shows what was measured."""

import cv2
import numpy as np

from perbite_core.arrays import Floats, Pixels
from perbite_core.geometry.shading import shade, viewpoint
from perbite_core.reconstruction.solids import mesh_of
from perbite_core.records.blobs import Blob
from perbite_core.records.codec import jpeg_blob, mask_of, pixels_of
from perbite_core.records.meal import MeasuredState
from perbite_core.records.observation import Photo, Segmentation
from perbite_core.records.runner import Runner
from perbite_core.vessels.plate import Plate

_NAME = "overlay.jpg"
_PHOTO_HEIGHT = 540
_PANEL = (360, _PHOTO_HEIGHT // 2)
_RIM, _FOOD, _SOLID, _GROUND = (0, 220, 255), (255, 0, 200), (255, 200, 130), (32, 34, 38)


async def overlay_of(run: Runner, state: MeasuredState) -> Blob | None:
    seen, plate = state.observation, state.dishes[0].vessel if state.dishes else None
    photo, segmentation = (seen.photo, seen.segmentation) if seen else (None, None)
    food = state.portion and state.portion.reconstruction
    mesh = food.mesh if food and food.volume_ml else None
    if not (photo or plate):
        return None
    return await run.on_demand(_NAME, draw, photo, segmentation, mesh, plate)


def draw(
    photo: Photo | None, segmentation: Segmentation | None, mesh: Blob | None, plate: Plate | None
) -> Blob:
    """The photo with its rim and food outlined, beside the solid from the side and from above."""
    parts = []
    if photo:
        parts.append(_marked(photo, segmentation))
    if plate:
        solid = mesh_of(mesh) if mesh else None
        panels = []
        for caption, azimuth_deg, elevation_deg in (("side", 70, 12), ("above", 0, 48)):
            camera = viewpoint(plate.diameter_mm, _PANEL, azimuth_deg, elevation_deg)
            panel = np.full((*_PANEL[::-1], 3), _GROUND, np.uint8)
            _trace(panel, [camera.project(plate.rim_mm())], _RIM, 1)
            if solid:
                light = shade(solid, camera)
                panel[light > 0] = np.outer(light[light > 0], _SOLID)
            text = f"from {'the ' * (caption == 'side')}{caption}, plate {plate.diameter_mm:.0f} mm"
            cv2.putText(
                panel, text, (8, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (220,) * 3, 1, cv2.LINE_AA
            )
            panels.append(panel)
        parts.append(np.vstack(panels))
    return jpeg_blob(_NAME, np.hstack(parts), 82)


def _marked(photo: Photo, segmentation: Segmentation | None) -> Pixels:
    scale = _PHOTO_HEIGHT / photo.height
    size = round(photo.width * scale), _PHOTO_HEIGHT
    picture = np.asarray(
        cv2.resize(pixels_of(photo.picture), size, interpolation=cv2.INTER_AREA), np.uint8
    )
    if segmentation is None:
        return picture
    food = mask_of(segmentation.food_mask).astype(np.uint8)
    outlines, _ = cv2.findContours(food, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    if segmentation.rim:
        _trace(picture, [segmentation.rim.points_px() * scale], _RIM, 2)
    _trace(picture, [outline[:, 0] * scale for outline in outlines], _FOOD, 2)
    return picture


def _trace(picture: Pixels, loops: list[Floats], colour: tuple[int, ...], width: int) -> None:
    sixteenths = [np.rint(loop * 16).astype(np.int32) for loop in loops]
    cv2.polylines(picture, sixteenths, True, colour, width, cv2.LINE_AA, shift=4)
