"""Small pictures of a state. Each is None where the run has no readable file for it."""

import io
from pathlib import Path

from PIL import Image, ImageChops, ImageFilter

from perbite_core.errors import Unmeasurable
from perbite_core.store.details import StateRecord

_GROUND, _SOLID, _OUTLINE = (32, 34, 38), (255, 200, 130), (255, 0, 200)
_OVERSAMPLING = 4


def overlay_jpeg(path: Path, width_px: int) -> bytes | None:
    if (overlay := _opened(path, "RGB")) is None:
        return None
    overlay.thumbnail((width_px, width_px))
    buffer = io.BytesIO()
    overlay.save(buffer, "JPEG", quality=75)
    return buffer.getvalue()


def marked_photo(run: Path, state: StateRecord, size: tuple[int, int]) -> Image.Image | None:
    """The plate, dimmed except for its outlined food.

    The stored overlay's thin lines would vanish at the size of a terminal.
    """
    photo, food, plate = (
        _opened(run / path, mode) if (path := state[f"{name}_path"]) else None
        for name, mode in (("photo", "RGB"), ("food_mask", "L"), ("plate_mask", "L"))
    )
    if photo is None:
        return None
    if food is None:
        photo.thumbnail(size)
        return photo
    food = food.resize(photo.size).point(lambda level: 255 * (level > 0))
    box = ImageChops.lighter(plate.resize(photo.size), food).getbbox() if plate else None
    photo = photo.crop(box)
    photo.thumbnail(size)
    food = food.crop(box).resize(photo.size, Image.Resampling.BOX)
    food = food.point(lambda level: 255 * (level > 100))
    marked = photo.point(lambda level: level * 0.5)
    marked.paste(_OUTLINE, mask=food.filter(ImageFilter.MaxFilter(3)))
    marked.paste(photo, mask=food)
    return marked


def shaded_meshes(
    run: Path, states: list[StateRecord], size: tuple[int, int]
) -> list[Image.Image | None]:
    """All at one scale, so that their sizes can be compared."""
    import numpy as np

    from perbite_core.geometry.shading import shade, viewpoint
    from perbite_core.reporting.mesh_scene import stored_mesh

    meshes = {}
    for index, state in enumerate(states):
        try:
            meshes[index] = stored_mesh(run, state["mesh_path"])
        except Unmeasurable:
            continue
    pictures: list[Image.Image | None] = [None] * len(states)
    span_mm = max((float(np.linalg.norm(mesh.extents)) for mesh in meshes.values()), default=0)
    for index, mesh in meshes.items():
        frame_mm = span_mm * max(1, 0.6 * size[0] / size[1])
        large = (size[0] * _OVERSAMPLING, size[1] * _OVERSAMPLING)
        mesh.apply_translation([0, 0, 0.1 * frame_mm] - mesh.bounds.mean(axis=0))
        light = shade(mesh, viewpoint(frame_mm, large, 30, 30))
        pixels = np.where(light > 0, light * _SOLID, _GROUND).astype(np.uint8)
        pictures[index] = Image.fromarray(pixels).reduce(_OVERSAMPLING)
    return pictures


def _opened(path: Path, mode: str) -> Image.Image | None:
    try:
        with Image.open(path) as picture:
            return picture.convert(mode)
    except OSError:
        return None
