"""Examples for the dish head: a whole photo of a laid table, and crops of its dishes."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from perbite_core.geometry.camera import Camera, towards
from perbite_core.geometry.masks import connected_components
from perbite_core.geometry.roi import Roi
from perbite_core.models.fast import labels
from perbite_core.models.fast.labels import Extent, Filling, Kind, Label, Outline, Proposal, Scalar
from perbite_core.vessels.fill import fit_fill
from training.scenes import tables
from training.scenes.noise import log_uniform
from training.scenes.render import Renderer, Seen, degraded, develop
from training.scenes.scans import Scans
from training.scenes.tables import Laid

Example = dict[str, Any]
PATCHES = labels.DISH_PX // labels.PATCH_PX
CELLS = PATCHES * labels.CELLS_PER_PATCH
SIDE = 2 * CELLS
"""Of the truth, before it is averaged into cells."""
UNKNOWN = 255
PROPOSALS = {Kind.LOOSE: Proposal.LOOSE, Kind.TRAY: Proposal.TRAY}


def generated(rng: np.random.Generator, scans: Scans) -> Iterator[Example]:
    table = tables.any_table(rng, scans)
    renderer, camera = Renderer(table.parts()), tables.camera_over(rng, table)
    light, size = int(rng.integers(2**31)), (camera.intrinsics.width, camera.intrinsics.height)
    proposals = [Proposal.NOTHING] + [PROPOSALS.get(d.kind, Proposal.VESSEL) for d in table.dishes]

    def photograph(roi: Roi) -> tuple[Seen, np.ndarray, Example]:
        pixels = roi.pixels(SIDE)
        seen, inside = renderer.see(camera, pixels), in_photo(camera, pixels)
        # A small dish in a small photo has fewer pixels than its crop.
        sharp = int(min(labels.DISH_PX, roi.width * log_uniform(rng, 0.55, 1.3) + 16))
        picture = degraded(rng, develop(rng, renderer.shade(seen, light), (sharp, sharp)))
        picture = cv2.resize(picture, (SIDE, SIDE)) * inside[..., None]
        aim = towards(camera.to_camera(camera.unproject(pixels.mean((0, 1)), np.ones(()))))
        truth = {
            "picture": picture,
            "label": seen.label * inside,
            "instance": seen.dish * inside,
            "proposals": np.array(proposals),
            "up": aim @ np.array(camera.axes)[:, 2],
            "stretch": np.log(roi.width / roi.height),
        }
        return seen, inside, truth

    whole = Roi(0, 0, *size)
    overview, _, truth = photograph(whole)
    yield packed(truth)

    def is_worth_a_crop(number: int, laid: Laid) -> bool:
        in_view = in_photo(camera, camera.project(laid.rim_mm())).mean() > 0.45
        usual = laid.kind != Kind.TRAY and in_view
        return bool((overview.dish == number).sum() > 250 and (usual or rng.random() < 0.3))

    boxes = {
        number: whole.paste(overview.dish == number, size[::-1]) > 0.5
        for number, laid in enumerate(table.dishes, 1)
        if is_worth_a_crop(number, laid)
    }
    # Dishes with several foods are the rarest, and teach the most.
    odds = {n: rng.random() * min(len(table.dishes[n - 1].parts), 5) for n in boxes}
    for number in sorted(boxes, key=odds.__getitem__)[-2:]:
        roi = jittered(rng, Roi.around(boxes[number], labels.DISH_MARGIN))
        seen, inside, truth = photograph(roi)
        truth |= _of_dish(
            table.dishes[number - 1], camera, roi, seen, (seen.dish == number) & inside
        )
        yield packed(truth)
    # What a false proposal would be of: a napkin, a phone or a hand, or a patch of the table.
    things = connected_components(overview.label == Label.FOREIGN, 1)
    if rng.random() < 0.25:
        side = int(rng.uniform(90, 600))
        left, top = (int(rng.uniform(0, length - side)) for length in size)
        roi = Roi(left, top, side, side)
        if things and things[0].sum() > 600 and rng.random() < 0.6:
            roi = jittered(
                rng, Roi.around(whole.paste(things[0].astype(np.float32), size[::-1]) > 0.5, 0.1)
            )
        seen, _, truth = photograph(roi)
        if (seen.label[SIDE // 4 : -SIDE // 4, SIDE // 4 : -SIDE // 4] % 3 > 0).mean() < 0.02:
            nothing = np.zeros((len(Extent), SIDE, SIDE), bool)
            yield packed(truth | {"extents": nothing, "kind": Kind.NOTHING})


def in_photo(camera: Camera, pixels: np.ndarray) -> np.ndarray:
    size = camera.intrinsics.width, camera.intrinsics.height
    return np.asarray(((pixels >= 0) & (pixels < size)).all(axis=-1))


def jittered(rng: np.random.Generator, roi: Roi) -> Roi:
    """As a proposal would miss it, and wider by what the fitting zooms in."""
    side = round(roi.width * np.exp(rng.normal(0.045, 0.055)))
    shift = (roi.width - side) / 2 + rng.normal(0, 0.02, 2) * side
    return Roi(round(roi.left + shift[0]), round(roi.top + shift[1]), side, side)


def _of_dish(laid: Laid, camera: Camera, roi: Roi, seen: Seen, own: np.ndarray) -> Example:
    camera, vessel = camera.in_frame(laid.origin_mm, laid.yaw), laid.dish
    food, extents = own & (seen.label == Label.FOOD), np.zeros((len(Extent), SIDE, SIDE), bool)
    filling = np.full((len(Filling), SIDE, SIDE), np.nan, "f")
    filling[Filling.FILLS, food], scalars = 0, np.full(len(Scalar), np.nan)

    def drawn(rim_mm: np.ndarray) -> np.ndarray:
        points = (camera.project(rim_mm) + 0.5 - [roi.left, roi.top]) / roi.width * SIDE - 0.5
        loop = np.rint((points - 0.4 * np.sign(points - points.mean(0))) * 16).astype(np.int32)
        return cv2.fillPoly(np.zeros((SIDE, SIDE), np.uint8), [loop], 1, shift=4) > 0

    extents[Extent.OWN], shape = own, (camera.intrinsics.height, camera.intrinsics.width)
    if laid.kind != Kind.LOOSE:
        extents[Extent.OPENING] = drawn(vessel.rim())
        scalars[Scalar.LOG_ASPECT] = np.log(vessel.narrowing)
        scalars[Scalar.LOG_DEPTH] = np.log(
            vessel.depth_mm / vessel.radius_mm / 2 * vessel.narrowing
        )
    for well in laid.wells:
        within, hollow = food, well.dish.vessel
        if laid.kind == Kind.COMPARTMENTS:
            opening = drawn(well.dish.rim() * [0.94, 0.94, 1] + well.middle_mm)
            extents[Extent.WELLS] |= opening
            within = food & opening
        else:
            scalars[Scalar.LOG_FULLNESS] = np.log(hollow.capacity_ml / hollow.prism_ml)
        if well.filled and within.sum() > 100:
            level = well.filled.level_mm / hollow.depth_mm
            mask = roi.paste(within, shape) > 0.5
            found = fit_fill(camera.in_frame(well.middle_mm, 0), hollow, mask, level)
            rise = (well.filled.volume_ml - found.volume_ml) * 1000 / found.area_mm2**1.5
            filling[:, within] = np.array([[1], [level], [rise]])
    scalars[Scalar.SERVED] = food.sum() > 0.002 * own.sum()
    scalars[Scalar.CLEAR] = laid.parts[0].haze is not None and all(
        part.label != Label.FOOD for part in laid.parts
    )
    outline = Outline.OVAL if vessel.narrowing > 1 else Outline.ROUND
    outline = Outline.CORNERED if vessel.squareness > 2 else outline
    return {
        "extents": extents,
        "kind": laid.kind,
        "outline": UNKNOWN if laid.kind == Kind.LOOSE else outline,
        "scalars": scalars,
        "filling": filling,
    }


def packed(truth: Example) -> Example:
    """From truth at SIDE x SIDE to targets.

    Whatever it leaves out, or marks as UNKNOWN or NaN, is left out of the loss.
    """

    def shares(masks: np.ndarray) -> np.ndarray:
        return np.array([_shrunk(mask.astype(np.uint8) * 255, CELLS) for mask in masks])

    boxes = [cv2.boundingRect((truth["instance"] == n).view(np.uint8)) for n in range(16)]
    filling = truth.get("filling", np.full((len(Filling), SIDE, SIDE), np.nan, "f"))
    weights = np.array([_shrunk(np.isfinite(one).astype("f"), PATCHES) for one in filling])
    sums = np.array([_shrunk(np.nan_to_num(one), PATCHES) for one in filling])
    return {
        "photo": _shrunk(truth["picture"], labels.DISH_PX).transpose(2, 0, 1),
        "framing": np.array(["kind" in truth, truth["stretch"]], "f"),
        "labels": shares(truth["label"] == np.arange(len(Label))[:, None, None]),
        "instance": truth["instance"][4::8, 4::8],
        "boxes": np.array([(x, y, x + w, y + h) for x, y, w, h in boxes], "f") / SIDE,
        "proposals": np.append(truth["proposals"], np.zeros(16, int))[:16],
        "up": np.array(truth.get("up", np.full(3, np.nan)), "f"),
        "extents": shares(truth.get("extents", np.zeros((len(Extent), SIDE, SIDE)))),
        "known_extents": np.array(truth.get("known_extents", ["kind" in truth] * 3), "f"),
        "kind": np.array(truth.get("kind", UNKNOWN)),
        "outline": np.array(truth.get("outline", UNKNOWN)),
        "scalars": np.array(truth.get("scalars", np.full(len(Scalar), np.nan)), "f"),
        "filling": sums / np.maximum(weights, 1e-6),
        "filling_weights": weights,
    }


def _shrunk(image: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
