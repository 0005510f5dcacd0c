"""Dishes whose rim fits an ellipse, and which would still give a wrong volume."""

import numpy as np

from perbite_core.geometry.camera import Camera
from perbite_core.vessels.rim import Rim

BOWL = (
    "The dish looks like a bowl, and food hides a bowl's floor. "
    "Measure its inside depth and give it as plate_depth_mm."
)
OVAL = (
    "The plate is not round, or the photo lies on its side. Turn the photo upright, or use a round "
    "plate. If both are so already, supply a plate_mask."
)
_MOST_ROLL_DEG = 25
_MOST_ASPECT_GAP = 0.27
_LEAST_ELEVATION_DEG = 20


def is_bowl(predicted_depth_per_diameter: float, diameter_mm: float) -> bool:
    """A photo tells depth only roughly, so a dish of a dinner plate's size gets more leeway."""
    return bool(predicted_depth_per_diameter > np.interp(diameter_mm, [170, 220], [0.23, 0.28]))


def is_oval(rim: Rim, camera: Camera, predicted_aspect: float) -> bool:
    """Any ellipse gives a pose. An oval's is rolled, or lower than the photo looks."""
    too_flat = predicted_aspect - rim.aspect > _MOST_ASPECT_GAP
    return camera.elevation_deg >= _LEAST_ELEVATION_DEG and (
        too_flat or camera.roll_deg > _MOST_ROLL_DEG
    )
