"""Flat-coloured photos of dishes with food in them, and stand-in models that read them by colour.

They need no torch, so tests of the run machinery stay quick. The stand-in prior gives a slab of
fixed thickness, whose volume tests can work out.
"""

import math
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from perbite_core.geometry.camera import Camera, Intrinsics
from perbite_core.geometry.ellipse import Ellipse
from perbite_core.geometry.masks import connected_components, convex_hull, hull_points
from perbite_core.geometry.roi import Roi
from perbite_core.models.fast.labels import Label
from perbite_core.models.fast.specs import PriorSpec, Sam2Spec
from perbite_core.records.codec import mask_blob
from perbite_core.records.observation import CalibratedView, Detection, Segmentation
from perbite_core.records.predictions import (
    Appearance,
    DishMaps,
    Inspection,
    Instance,
    Instances,
    Proposal,
    Survey,
    Thickness,
)
from perbite_core.settings import Settings
from perbite_core.vessels.rim import Rim
from perbite_core.vessels.vessel import Vessel

DIAMETER_MM = 240
VESSEL = Vessel.round(DIAMETER_MM)
SLAB_MM = 10
TABLE, PLATE, FOOD, HAND = (20, 20, 120), (240, 240, 240), (220, 30, 30), (30, 200, 30)
BOWL, BONE = (240, 240, 60), (160, 90, 30)
FOODS = FOOD, (220, 30, 120), (220, 30, 210)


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


def draw_table(path: Path, camera, *dishes) -> Path:
    """Each dish is (vessel, (x, y), yaw, food), and stands with its floor a little off the table.

    The food is a half ball's radius in mm; for a bowl, the share of its depth that soup fills.
    With no vessel it lies on the table.
    """
    pixels = np.full((camera.intrinsics.height, camera.intrinsics.width, 3), TABLE, np.uint8)
    for vessel, place_mm, yaw, food in dishes:
        foot_mm = 0.02 * math.sqrt(vessel.length_mm * vessel.width_mm) if vessel else 0
        own = camera.in_frame(np.array([*place_mm, foot_mm]), yaw)
        if vessel:
            pixels[silhouette(own, vessel.rim_mm())] = BOWL if vessel.profile else PLATE
        if food and vessel and vessel.profile:
            level, lip = (vessel.profile.radius(share) for share in (food, 1))
            surface = silhouette(own, vessel.rim_mm() * [level, level, food])
            pixels[surface & silhouette(own, vessel.rim_mm() * [lip, lip, 1])] = FOOD
        elif food:
            pixels[silhouette(own, half_ball(food))] = FOOD
    Image.fromarray(pixels).save(path)
    return path


def looks(kind="plate", up=(0, -0.64, -0.77), served=True, **changes):
    is_bowl, even = kind == "bowl", dict.fromkeys(("round", "oval", "cornered"), 1 / 3)
    usual = {"depth_per_width": 0.4 if is_bowl else 0.075, "fullness": 0.65, "aspect": 1}
    usual |= {"food_probability": float(served), "fills_probability": float(is_bowl), "level": 0.6}
    return Appearance(**({"kinds": {kind: 1.0}, "outlines": even, "up": up} | usual | changes))


def calibrated(camera, food=None, plate=VESSEL):
    mask = mask_blob("mask.png", np.zeros((1, 1), bool) if food is None else food)
    detection = Detection("vessel", Rim.of(camera.project(plate.rim_mm())), looks(), 1)
    return CalibratedView(None, Segmentation(detection, mask, mask, mask), camera, plate)


def draw_study(folder: Path, items: int) -> Path:
    """`meal0_before.png` and so on, each with a volume of its own."""
    for index in range(items):
        draw(folder / f"meal{index}_before.png", 40 + index / 2)
        draw(folder / f"meal{index}_after.png", 25 + index / 2)
    return folder


class ByColour:
    precision = "float32"

    def segment(self, pixels, hints=(), names=()):
        return Instances([Instance(self._masks(pixels)[0], 1.0)], [])

    def survey(self, pixels):
        dishes = connected_components(np.logical_or(*self._masks(pixels)), 8)
        dishes = [one for one in dishes if one.sum() > 100]
        proposals = tuple(Proposal(Roi.around(one, 0.1)) for one in dishes)
        return Survey(proposals, self.up(dishes[0]) if dishes else (0, 0, -1))

    def inspect(self, pixels, roi):
        food, plate = self._masks(pixels)
        dishes = connected_components(food | plate, 8)
        own = max(dishes, key=lambda one: roi.iou(Roi.around(one, 0.1)))
        masks = food & own, own & False, own, convex_hull(plate & own), own & False
        masks += (masks[0] & (abs(pixels - np.array(BONE)).max(axis=2) < 25),)
        maps = DishMaps(*(16 * roi.crop(one.astype(np.float32), 160) - 8 for one in masks))
        bare = pixels[own & plate]
        kind = "loose" if len(bare) < 50 else "bowl" if np.median(bare[:, 2]) < 128 else "plate"
        # A patch looks like the foods in it, which differ in how blue they are.
        shades = [food & (abs(pixels[..., 2] - np.int32(one[2])) < 35) for one in FOODS]
        features = roi.crop(np.dstack([*shades, ~food * 0.1]).astype(np.float32), 20)
        return Inspection(maps, looks(kind, self.up(own), masks[0].any()), features)

    def up(self, dish):
        """As if the dish were round and the photo upright."""
        aspect = Ellipse.through(hull_points(dish, 32)).aspect
        return 0, -math.sqrt(1 - aspect**2), -aspect

    def label_probabilities(self, picture, stretch):
        food, plate = self._masks(picture)
        hand = (picture[..., 1] > 128) & ~plate
        return np.eye(len(Label), dtype=np.float32)[plate + 2 * food + 3 * hand]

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
