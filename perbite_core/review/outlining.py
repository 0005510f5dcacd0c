"""Outlining food again by a click or a brush, and measuring what is then outlined."""

from dataclasses import dataclass

import cv2
import numpy as np

from perbite_core.arrays import Mask, Pixels
from perbite_core.errors import InputRefused
from perbite_core.geometry.masks import connected_components, dilated, union
from perbite_core.geometry.roi import Roi
from perbite_core.models.loaded import loaded
from perbite_core.reconstruction.cameras import DishCamera, read_cameras
from perbite_core.reconstruction.filled import fill_solid, fills
from perbite_core.reconstruction.prior import stages as prior
from perbite_core.records.blobs import Blob
from perbite_core.records.codec import jpeg_blob, mask_blob, mask_of, pixels_of
from perbite_core.records.observation import CalibratedView, Photo, Segmentation
from perbite_core.review.meal import Part, Side
from perbite_core.settings import Settings
from perbite_core.store.files import file_name
from perbite_core.store.folder import RunFolder, write_atomically
from perbite_core.store.reviews import Outline

_LEAST_PX = 30
_SLIVER = 0.15
"""Of a region that is removed. A piece that it leaves, and that is smaller, goes with it."""
_MOST_CARRIED = 2
"""How far the measured amount may be from what its outline alone gives, and still be followed."""


@dataclass(frozen=True)
class Stroke:
    """A click, or with a radius a brush stroke. Lengths are shares of the photo's sides."""

    points: tuple[tuple[float, float], ...]
    adds: bool
    radius: float = 0.0
    """Of the photo's width."""


class Outliner:
    def __init__(self, run: RunFolder, settings: Settings) -> None:
        self._run = run
        self._prior, self._pointer = settings.inspector, settings.pointer

    def warm_up(self) -> None:
        loaded(self._prior)
        loaded(self._pointer).regions_at(np.zeros((8, 8, 3), np.uint8), Roi(0, 0, 8, 8), (4, 4))

    def outlines(self, side: Side, food: str | None, stroke: Stroke) -> tuple[Outline, ...]:
        """Of each portion that the stroke changes. What is added to one food leaves the others."""
        line = side.line
        if not (line["cameras_path"] and side.parts is not None):
            raise InputRefused(
                "Food can be outlined only in a photo that was measured, by version 0.5 or later. "
                "Give the share eaten instead."
            )
        if stroke.adds and not food:
            raise InputRefused("Choose the food to add to.")
        pixels = pixels_of(self._stored(line["photo_path"]))
        shape, cameras = pixels.shape[:2], read_cameras(self._stored(line["cameras_path"]).read())
        rows = {one["dish"]: one for one in line["dish_results"]}
        extents = {one.dish: mask_of(self._stored(rows[one.dish]["mask_path"])) for one in cameras}
        points_px = np.array(stroke.points) * shape[::-1]
        camera = min(cameras, key=lambda one: _distance_px(extents[one.dish], points_px[0]))
        parts = [one for one in side.parts if one.dish == camera.dish and one.mask_path]
        masks = {name: self._mask(parts, name, shape) for name in {one.food for one in parts}}
        if stroke.radius:
            region = _brushed(points_px, stroke.radius * shape[1], shape)
        else:
            region = self._clicked(pixels, extents[camera.dish], points_px[0])
        changed = {name: _less(mask, region, not stroke.radius) for name, mask in masks.items()}
        if stroke.adds and food:
            changed[food] = masks.setdefault(food, np.zeros(shape, bool)) | region
        is_alone = len(changed) == 1
        found = []
        for name, mask in changed.items():
            if np.count_nonzero(mask ^ masks[name]) >= _LEAST_PX:
                was = sum(one.size for one in parts if one.food == name)
                old, new = (
                    self._size(pixels, camera, one, is_alone) for one in (masks[name], mask)
                )
                size = new * np.clip(was / old, 1 / _MOST_CARRIED, _MOST_CARRIED) if old else new
                # The prior's noise must not make more food of a smaller outline.
                by_area = was * (int(mask.sum()) / max(int(masks[name].sum()), 1)) ** 0.5
                size = max(size, by_area) if mask.sum() > masks[name].sum() else min(size, by_area)
                found.append(
                    Outline(camera.dish, name, self._kept(mask_blob("mask.png", mask)), float(size))
                )
        if not found:
            raise InputRefused("That changes no outline. Try the brush.")
        return tuple(found)

    def example(self, sides: list[Side], food: str) -> str:
        """A picture of the food alone, on its dish's colour."""
        side = max(sides, key=lambda one: one.size(food))
        pixels = pixels_of(self._stored(side.line["photo_path"]))
        mask = self._mask(side.parts or [], food, pixels.shape[:2])
        if not mask.any():
            raise InputRefused("That food is not outlined, so it cannot be an example.")
        bare = pixels[mask_of(self._stored(side.line["plate_mask_path"]))]
        ground = np.median(bare, axis=0) if len(bare) else np.full(3, 220)
        roi = Roi.around(mask, 0.15)
        cover = roi.crop(dilated(mask, 5).astype(np.float32), 448)[..., None]
        picture = roi.crop(pixels, 448) * cover + ground * (1 - cover)
        return self._kept(jpeg_blob("example.jpg", picture.astype(np.uint8), 92))

    def _clicked(self, pixels: Pixels, dish: Mask, point_px: np.ndarray) -> Mask:
        """SAM's surest answer that is not the dish itself, sought again at closer range."""
        region = dish | _brushed(point_px[None], 8, dish.shape)
        for margin in (0.05, 0.4):
            roi = Roi.around(region, margin)
            answers = loaded(self._pointer).regions_at(pixels, roi, (point_px[0], point_px[1]))
            inside = (one for one in answers if _LEAST_PX < one.sum() < 0.75 * dish.sum())
            if (found := next(inside, None)) is None:
                raise InputRefused("No region was found there. Try the brush.")
            region = found
        return region

    def _size(self, pixels: Pixels, dish: DishCamera, mask: Mask, is_alone: bool) -> float:
        food = np.rot90(mask, dish.turns)
        if food.sum() < _LEAST_PX:
            return 0.0
        picture = jpeg_blob("photo.jpg", np.rot90(pixels, dish.turns), 95)
        own, rest = mask_blob("", food), mask_blob("", ~food)
        photo = Photo(picture, food.shape[1], food.shape[0], None)
        segmentation = Segmentation(dish.detection, own, rest, own)
        view = CalibratedView(photo, segmentation, dish.camera, dish.vessel)
        filled = fill_solid(view) if is_alone and fills(view, has_depth=False) else None
        if filled:
            return filled.volume_ml
        return prior.build_solid(
            view, prior.predict_thickness(self._prior, view).lengths_mm
        ).volume_ml

    def _mask(self, parts: list[Part], food: str, shape: tuple[int, ...]) -> Mask:
        paths = [one.mask_path for one in parts if one.food == food and one.mask_path]
        return union([mask_of(self._stored(one)) for one in paths], shape)

    def _stored(self, path: str | None) -> Blob:
        if not (path and (self._run.path / path).is_file()):
            raise InputRefused("A picture is missing. The same `perbite run` command restores it.")
        return Blob.of_file(self._run.path / path)

    def _kept(self, blob: Blob) -> str:
        self._run.reviews.mkdir(exist_ok=True)
        path = self._run.reviews / file_name(blob.name, blob.sha256)
        write_atomically(path, blob.read())
        return path.relative_to(self._run.path).as_posix()


def _distance_px(extent: Mask, point_px: np.ndarray) -> tuple[float, int]:
    """And then its area, since a pot may stand on a plate."""
    cells = np.argwhere(extent[::8, ::8])[:, ::-1] * 8
    return float(np.linalg.norm(cells - point_px, axis=1).min(initial=1e9)) // 8, len(cells)


def _brushed(points_px: np.ndarray, radius_px: float, shape: tuple[int, ...]) -> Mask:
    canvas, path = np.zeros(shape, np.uint8), np.rint(points_px[[0, *range(len(points_px))]])
    cv2.polylines(canvas, [path.astype(np.int32)], False, (1,), max(round(2 * radius_px), 1))
    return canvas > 0


def _less(mask: Mask, region: Mask, tidies: bool) -> Mask:
    removed = np.count_nonzero(mask & region)
    if not (tidies and removed > 0.2 * np.count_nonzero(region)):
        return mask & ~region
    fringe = dilated(region, 7)
    reach, rest = dilated(fringe, 3), mask & ~fringe
    near = (one for one in connected_components(rest, 40) if (one & reach).any())
    return rest & ~union([one for one in near if one.sum() < _SLIVER * removed], mask.shape)
