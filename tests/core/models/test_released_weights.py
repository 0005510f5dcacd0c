"""Opt-in checks on the released weights; docs/reference/models.md says how to run them."""

import os

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

from perbite_core.models.large_specs import HunyuanSpec, MogeSpec, Sam3dSpec, Sam3Spec


def released(name):
    chosen = os.environ.get("PERBITE_TEST_RELEASED", "").split(",")
    return pytest.mark.skipif(name not in chosen, reason=f"PERBITE_TEST_RELEASED lacks {name}")


@pytest.fixture
def device():
    return "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture
def meal():
    photo = ImageOps.exif_transpose(Image.open(os.environ["PERBITE_TEST_PHOTO"])).convert("RGB")
    photo.thumbnail((1024, 1024))
    return np.asarray(photo)


@pytest.fixture
def ball():
    """A shaded orange ball and its mask, so that a generator is checked without a segmenter."""
    y, x = np.mgrid[-1.5:1.5:512j, -1.5:1.5:512j]
    mask = x**2 + y**2 < 1
    light = 0.3 + 0.7 * np.clip(0.8 * np.sqrt(np.abs(1 - x**2 - y**2)) - 0.4 * (x + y), 0, 1)
    pixels = np.where(mask[..., None], light[..., None] * (250, 140, 30), 230)
    return pixels.astype(np.uint8), mask


def assert_round(mesh):
    assert mesh.extents.min() > 0.7 * mesh.extents.max()
    assert mesh.convex_hull.volume == pytest.approx(np.pi / 6 * mesh.extents.prod(), rel=0.2)


@released("sam3")
def test_sam3_finds_food_on_a_plate(meal, device):
    found = Sam3Spec().load(device).segment(meal)
    food, plate = (np.argwhere(instances[0].mask) for instances in (found.food, found.plates))
    assert (plate.min(axis=0) < food.mean(axis=0)).all()
    assert (food.mean(axis=0) < plate.max(axis=0)).all()


@released("moge")
def test_moge_puts_a_meal_at_arms_length(meal, device):
    found = MogeSpec().load(device).points(meal)
    assert found.valid.mean() > 0.8
    assert 100 < np.nanmedian(found.points_mm[..., 2]) < 2000
    assert 0.4 < found.focal_px / max(meal.shape) < 3


@released("hunyuan3d")
def test_hunyuan_makes_a_ball(ball, device):
    spec = HunyuanSpec(variant=os.environ.get("PERBITE_TEST_HUNYUAN_VARIANT", "2"))
    assert_round(spec.load(device).generate(*ball, seed=0))


@released("sam3d")
def test_sam3d_makes_a_ball(ball):
    spec = Sam3dSpec(
        python=os.environ["PERBITE_TEST_SAM3D_PYTHON"],
        checkout=os.environ["PERBITE_TEST_SAM3D_CHECKOUT"],
    )
    assert_round(spec.load("cuda").generate(*ball, seed=0))
