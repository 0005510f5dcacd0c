"""Flat-coloured photos of a half ball on a plate, and stand-in models that read them by colour.

They need no torch, so tests of the run machinery stay quick. The stand-in prior gives a slab of
fixed thickness, whose volume tests can work out.
"""

import math
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from perbite_core.geometry.camera import Camera, Intrinsics
from perbite_core.geometry.masks import convex_hull
from perbite_core.models.fast.specs import PriorSpec, Sam2Spec
from perbite_core.records.codec import mask_blob
from perbite_core.records.observation import CalibratedView, Segmentation
from perbite_core.records.predictions import Inspection, Instance, Instances, Thickness
from perbite_core.settings import Settings
from perbite_core.vessels.vessel import Vessel

DIAMETER_MM = 240
VESSEL = Vessel.round(DIAMETER_MM)
SLAB_MM = 10
TABLE, PLATE, FOOD, HAND = (20, 20, 120), (240, 240, 240), (220, 30, 30), (30, 200, 30)


def camera_at(elevation_deg=50.0, distance_mm=380.0, size=(640, 480), aim_mm=(0, 0, 0)):
    up = math.radians(elevation_deg)
    position = np.array([0, -math.cos(up), math.sin(up)]) * distance_mm
    intrinsics = Intrinsics.from_35mm(*size, 28)
    return Camera.looking_at(intrinsics, position, np.array(aim_mm, float))


def silhouette(camera, points_mm):
    """The pixels whose centres lie within the convex outline of the points."""
    fine = np.zeros((camera.intrinsics.height * 4, camera.intrinsics.width * 4), np.uint8)
    corners = np.rint((camera.project(points_mm) * 4 + 1.5) * 16).astype(np.int32)
    cv2.fillConvexPoly(fine, cv2.convexHull(corners), 255, shift=4)
    return cv2.resize(fine, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA) > 150


def half_ball(radius_mm):
    around, up = np.meshgrid(np.linspace(0, 2 * np.pi, 90), np.linspace(0, np.pi / 2, 24))
    unit = [np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)]
    return radius_mm * np.stack(unit, axis=-1).reshape(-1, 3)


def masks(camera, radius_mm):
    """The food's and the plate's."""
    plate = silhouette(camera, VESSEL.rim_mm())
    food = silhouette(camera, half_ball(radius_mm)) if radius_mm else np.zeros_like(plate)
    return food, plate & ~food


def draw(path: Path, radius_mm: float, camera=None, **save_options) -> Path:
    food, plate = masks(camera or camera_at(), radius_mm)
    pixels = np.array([TABLE, PLATE, FOOD], np.uint8)[plate + 2 * food]
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **save_options)
    return path


def calibrated(camera, food=None, plate=VESSEL):
    mask = mask_blob("mask.png", np.zeros((1, 1), bool) if food is None else food)
    return CalibratedView(None, Segmentation(mask, mask, mask, 1, rim_in_frame=True), camera, plate)


def draw_study(folder: Path, items: int) -> Path:
    """`meal0_before.png` and so on, each with a volume of its own."""
    for index in range(items):
        draw(folder / f"meal{index}_before.png", 40 + index / 2)
        draw(folder / f"meal{index}_after.png", 25 + index / 2)
    return folder


class ByColour:
    precision = "float32"

    def segment(self, pixels, plate=None):
        food, plate = self._masks(pixels)
        return Instances([Instance(food, 1.0)], [Instance(plate, 1.0)] if plate.any() else [])

    def inspect(self, pixels, dish):
        return Inspection(0.075, float((self._masks(pixels)[0] & convex_hull(dish)).any()))

    def label_probabilities(self, picture):
        food, plate = self._masks(picture)
        hand = (picture[..., 1] > 128) & ~plate
        return np.eye(4, dtype=np.float32)[plate + 2 * food + 3 * hand]

    def thickness(self, crop, input_channels):
        size_mm = 70 * np.exp(input_channels[8].astype(float))
        return Thickness(np.array([SLAB_MM / size_mm, 0 * size_mm]), 0.1)

    @staticmethod
    def _masks(pixels):
        red, green = pixels[..., 0] > 128, pixels[..., 1] > 128
        return red & ~green, red & green


class ColourSegmenter(Sam2Spec):
    supports_batching = False

    def weight_sources(self):
        return ()

    def load(self, device):
        return ByColour()


class SlabPrior(PriorSpec):
    def weight_sources(self):
        return ()

    def load(self, device):
        return ByColour()


def stand_in_settings(**changes) -> Settings:
    return Settings(**({"segmenter": ColourSegmenter(), "shape": SlabPrior()} | changes))
