"""Ovals, and photos on their side, through the pipeline."""

import numpy as np
import pytest
from PIL import Image

from perbite_core.execution.inline import InlineRunner
from perbite_core.pipeline import measure_item
from perbite_core.records.predictions import Inspection
from perbite_core.records.study import Item, State, View
from tests import drawn


def error_of(view):
    item = Item("", (State("before", (view,)),), drawn.DIAMETER_MM)
    work = measure_item(item, drawn.stand_in_settings(), [InlineRunner()])
    return InlineRunner.finish(work)[0].error


def oval(folder, turn_deg, aspect=0.75):
    """Seen from above."""
    camera = drawn.camera_at(89, distance_mm=450)
    rim_mm = drawn.VESSEL.rim_mm() * [1, aspect, 1]
    flat = (rim_mm[:, 0] + 1j * rim_mm[:, 1]) * np.exp(1j * np.radians(turn_deg))
    plate = drawn.silhouette(camera, np.column_stack([flat.real, flat.imag, rim_mm[:, 2]]))
    food = drawn.silhouette(camera, drawn.half_ball(30))
    colours = np.array([drawn.TABLE, drawn.PLATE, drawn.FOOD], np.uint8)
    Image.fromarray(colours[plate * 1 + food]).save(folder / "oval.png")
    Image.fromarray(plate).save(folder / "plate.png")
    return folder / "oval.png"


@pytest.mark.parametrize("turn_deg", [50, 90, 130])
def test_an_oval_that_no_level_camera_explains_fails(tmp_path, turn_deg):
    assert "not round" in error_of(View(oval(tmp_path, turn_deg)))


@pytest.mark.parametrize(
    ("aspect", "round_aspect", "fails"), [(0.65, 1.0, True), (0.65, 0.8, False), (0.75, 1.0, False)]
)
def test_a_level_oval_fails_if_far_flatter_than_the_picture_allows(
    tmp_path, monkeypatch, aspect, round_aspect, fails
):
    """The head gives at most 1, so a 4:3 oval that lies across the photo is never caught."""
    monkeypatch.setattr(drawn.ByColour, "inspect", lambda *_: Inspection(0.075, 1, round_aspect))
    assert (error_of(View(oval(tmp_path, 0, aspect))) is not None) == fails


def test_a_plate_mask_vouches_for_the_plate(tmp_path):
    assert error_of(View(oval(tmp_path, 90), plate_mask=tmp_path / "plate.png")) is None


@pytest.mark.parametrize(
    ("elevation_deg", "turn_deg", "fails"),
    [(45, 90, True), (45, 270, True), (45, 20, False), (25, 15, False), (80, 90, False)],
)
def test_only_a_slanted_photo_on_its_side_fails(tmp_path, elevation_deg, turn_deg, fails):
    path = drawn.draw(tmp_path / "meal.png", 30, drawn.camera_at(elevation_deg))
    Image.open(path).rotate(turn_deg, expand=True, fillcolor=drawn.TABLE).save(path)
    assert ("on its side" in (error_of(View(path)) or "")) == fails
