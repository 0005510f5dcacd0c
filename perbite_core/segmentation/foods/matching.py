"""Dense matches between two photos of one food."""

import numpy as np
from scipy.ndimage import binary_erosion

from perbite_core.arrays import Floats
from perbite_core.records.codec import features_of
from perbite_core.records.observation import Patches
from perbite_core.segmentation.foods.regions import unit

_LEAST_PATCHES = 12
_WORSE = 0.2
"""Than the median match, in cosine. Light and viewpoint lower all the matches alike."""


def unmatched_share(before: Patches, after: Patches) -> float:
    """Of the earlier food's patches, those that are like none of the later food's."""
    likeness = np.max(_on_food(before) @ _on_food(after).T, axis=1)
    return float(np.mean(likeness < np.median(likeness) - _WORSE))


def _on_food(patches: Patches) -> Floats:
    """Those at its edge show the dish too, and are left out unless it is all edge."""
    features = features_of(patches.features)
    food = features.any(axis=2)
    inner = binary_erosion(food)
    return unit(features[inner if inner.sum() > _LEAST_PATCHES else food])
