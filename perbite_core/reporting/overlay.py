"""One picture a state that shows what was found and measured."""

from dataclasses import dataclass
from itertools import cycle

import cv2
import numpy as np

from perbite_core.arrays import Floats, Pixels
from perbite_core.geometry.camera import Camera
from perbite_core.geometry.shading import shade, viewpoint
from perbite_core.reconstruction.portions import UNNAMED
from perbite_core.reconstruction.solids import mesh_of, reframed
from perbite_core.records.blobs import Blob
from perbite_core.records.codec import jpeg_blob, mask_of, pixels_of
from perbite_core.records.meal import Dish, DishFood, MeasuredState, StateEstimate
from perbite_core.records.observation import Photo
from perbite_core.records.runner import Runner
from perbite_core.vessels.rim import Rim
from perbite_core.vessels.vessel import Vessel

_NAME = "overlay.jpg"
_PHOTO_HEIGHT = 540
_PANEL = (360, _PHOTO_HEIGHT // 2)
_RIM, _INEDIBLE, _GROUND = (0, 220, 255), (170, 170, 170), (32, 34, 38)
_FOODS = (
    (255, 0, 200),
    (90, 255, 60),
    (255, 240, 0),
    (130, 130, 255),
    (255, 80, 60),
    (255, 255, 255),
)
_LONGEST = 32
_UNMEASURED = (255, 170, 0)


@dataclass(frozen=True)
class Marked:
    """A dish in the photo."""

    rim: Rim | None
    middle_px: tuple[float, float]
    caption: str
    is_measured: bool


@dataclass(frozen=True)
class Modelled:
    """A dish in the round."""

    vessel: Vessel | None
    camera: Camera | None


@dataclass(frozen=True)
class Coloured:
    """A portion's mask or mesh."""

    content: Blob
    colour: tuple[int, int, int]
    caption: str = ""
    turns: int = 0
    """That set a mask upright."""


async def overlay_of(
    run: Runner, state: MeasuredState, estimate: StateEstimate | None, meshes: dict[DishFood, Blob]
) -> Blob | None:
    """`meshes` are the portions' final ones."""
    seen, dishes = state.observation, {dish.ware.id: dish for dish in state.dishes}
    photo, outlines, solids = seen and seen.photo, *_coloured(state, estimate, meshes)
    marks = []
    for n, one in enumerate(dish.detection for dish in (seen.dishes if seen else ())):
        dish = dishes.get(state.ids[n] or 0) if n < len(state.ids) else None
        caption = f"{dish.ware.id} {dish.ware.kind.replace('none', 'loose')}" if dish else ""
        x, y = one.rim.points_px.mean(axis=0)[0], float(one.rim.points_px[:, 1].min())
        is_measured = one.role == "tray" or bool(dish and dish.food and not state.error)
        marks.append(Marked(None if one.role == "loose" else one.rim, (x, y), caption, is_measured))
    measured = [] if state.error else [_modelled(dish) for dish in state.dishes if dish.food]
    caption = _size_of(state.main) if measured and state.has_scale else ""
    if not (photo or measured):
        return None
    return await run.on_demand(
        _NAME, draw, photo, outlines, tuple(marks), tuple(measured), solids, caption
    )


def draw(
    photo: Photo | None,
    outlines: tuple[Coloured, ...],
    marks: tuple[Marked, ...],
    dishes: tuple[Modelled, ...],
    solids: tuple[Coloured, ...],
    caption: str,
) -> Blob:
    """The photo with its dishes and food outlined, beside the solids from the side and above."""
    parts = [_marked(photo, outlines, marks)] if photo else []
    if dishes and (dishes[0].vessel or solids):
        parts.append(_panels(dishes, solids, caption))
    return jpeg_blob(_NAME, np.hstack(parts), 82)


def _coloured(
    state: MeasuredState, estimate: StateEstimate | None, meshes: dict[DishFood, Blob]
) -> tuple[tuple[Coloured, ...], tuple[Coloured, ...]]:
    """The masks and the meshes. A food keeps its colour through the item."""
    seen, outlines, solids = state.observation, [], []
    if seen and seen.contents and not estimate:
        outlines.append(Coloured(seen.contents.food_mask, _FOODS[0]))
    colours = dict(zip((one.food for one in estimate.foods), cycle(_FOODS))) if estimate else {}
    for dish, portion in ((own, one) for own in state.dishes for one in own.portions):
        colour = colours[portion.food]
        # Where a dish stands that the photo does not show is unknown.
        if dish.camera or dish is state.main:
            solids.append(Coloured(meshes[dish.ware.id, portion.food], colour))
        if portion.mask and dish.view and dish.view[0] is seen and seen.photo:
            caption = portion.food if portion.food and colours.keys() != {UNNAMED} else ""
            outlines.append(Coloured(portion.mask, colour, caption, seen.photo.turns))
    scraps = (one.inedible_mask for one in (seen.dishes if seen else ()))
    outlines += [Coloured(mask, _INEDIBLE, "inedible") for mask in scraps if mask]
    return tuple(outlines), tuple(solids)


def _modelled(dish: Dish) -> Modelled:
    return Modelled(None if dish.ware.kind == "none" else dish.vessel, dish.camera)


def _size_of(dish: Dish) -> str:
    is_sized = dish.vessel and dish.ware.kind != "none"
    return f", {dish.ware.kind} {dish.vessel.length_mm:.0f} mm" if dish.vessel and is_sized else ""


def _panels(dishes: tuple[Modelled, ...], solids: tuple[Coloured, ...], caption: str) -> Pixels:
    main, meshes = dishes[0].camera, [mesh_of(one.content) for one in solids]
    solid = sum(meshes[1:], meshes[0]) if meshes else None
    colours = np.repeat([one.colour for one in solids], [len(one.faces) for one in meshes], 0)
    rims = [
        reframed(one.vessel.rim_mm(), one.camera, main)
        for one in dishes
        if one.vessel and (one.camera or one is dishes[0])
    ]
    points_mm = np.vstack([*rims, *([solid.bounds] if solid else [])])
    middle_mm = (points_mm.min(axis=0) + points_mm.max(axis=0)) / 2 * [1, 1, 0]
    span_mm = max(
        2 * np.linalg.norm(points_mm - middle_mm, axis=1).max(), 1.6 * points_mm[:, 2].max()
    )
    # The views are taken from where the photo was, whichever way the first dish lies.
    yaw = -np.arctan2(main.axes[0][1], main.axes[0][0]) if main else 0
    panels = []
    for name, azimuth_deg, elevation_deg in (("the side", 70, 12), ("above", 0, 48)):
        camera = viewpoint(span_mm, _PANEL, azimuth_deg, elevation_deg)
        camera = camera.in_frame(np.zeros(3), yaw).in_frame(-middle_mm, 0)
        panel = np.full((*_PANEL[::-1], 3), _GROUND, np.uint8)
        _trace(panel, [camera.project(rim) for rim in rims], _RIM, 1)
        if solid:
            lit = shade(solid, camera, 0.6 * colours + 100)
            panel[lit[..., 0] > 0] = lit[lit[..., 0] > 0]
        _write(panel, f"from {name}{caption}", (8, 18), (220, 220, 220))
        panels.append(panel)
    return np.vstack(panels)


def _marked(photo: Photo, outlines: tuple[Coloured, ...], marks: tuple[Marked, ...]) -> Pixels:
    scale = _PHOTO_HEIGHT / photo.height
    size = round(photo.width * scale), _PHOTO_HEIGHT
    picture = np.asarray(
        cv2.resize(pixels_of(photo.picture), size, interpolation=cv2.INTER_AREA), np.uint8
    )
    captions: list[tuple[str, tuple[float, float], tuple[int, ...]]] = []
    for food in outlines:
        mask = np.rot90(mask_of(food.content), food.turns).astype(np.uint8)
        loops, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        _trace(picture, [loop[:, 0].astype(float) * scale for loop in loops], food.colour, 2)
        if loops and food.caption:
            left, top, wide, high = cv2.boundingRect(max(loops, key=cv2.contourArea))
            captions.append((food.caption[:_LONGEST], (left + wide / 2, top + high), food.colour))
    for one in marks:
        colour = _RIM if one.is_measured else _UNMEASURED
        if one.rim:
            arcs = _arcs(one.rim.points_px * scale)
            _trace(picture, arcs, colour, 2, closed=False)
        captions.append((one.caption, one.middle_px, colour))
    for text, middle_px, ink in captions:
        x, y = np.array(middle_px) * scale
        at = max(round(x) - 4 * len(text), 4), min(max(round(y) + 5, 16), _PHOTO_HEIGHT - 6)
        _write(picture, text, at, ink)
    return picture


def _arcs(points: Floats) -> list[Floats]:
    """A loop, parted where stretches of it are left out."""
    loop = np.vstack([points, points[:1]])
    steps = np.linalg.norm(np.diff(loop, axis=0), axis=1)
    return np.split(loop, np.flatnonzero(steps > 1.8 * np.median(steps)) + 1)


def _write(picture: Pixels, text: str, at: tuple[int, int], colour: tuple[int, ...]) -> None:
    (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)
    if text:
        corners = (at[0] - 3, at[1] - height - 2), (at[0] + width + 3, at[1] + below + 1)
        cv2.rectangle(picture, *corners, _GROUND, cv2.FILLED)
        cv2.putText(picture, text, at, cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA)


def _trace(
    picture: Pixels, loops: list[Floats], colour: tuple[int, ...], width: int, closed: bool = True
) -> None:
    sixteenths = [np.rint(loop * 16).astype(np.int32) for loop in loops]
    cv2.polylines(picture, sixteenths, closed, colour, width, cv2.LINE_AA, shift=4)
