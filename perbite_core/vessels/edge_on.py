"""A plate seen so nearly edge-on that its outline is more its wall than its rim.

Such a photo gives no pose and no scale, but it does show the food's proportions.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from perbite_core.arrays import Mask
from perbite_core.geometry.masks import connected_components, convex_hull, dilated, union
from perbite_core.vessels.rim import Rim

_FLATTEST = 0.33
"""A plate's height over its width in the photo, as at about 15 degrees above the table."""
_WALL = 0.06
"""What the plate's own wall adds to that."""


def edge_on_plate(outlines: Sequence[Mask], food: Mask) -> tuple[Mask, Rim] | None:
    """The plate, and a rough rim that fills its bounding box. None for a photo from higher up."""
    bodies = [_without_specks(outline & ~food) for outline in outlines]
    boxes = [cv2.boundingRect(body.astype(np.uint8)) for body in bodies]
    flatness = [height / width if width else np.inf for _, _, width, height in boxes]
    middle = int(np.argsort(flatness)[(len(boxes) - 1) // 2])
    if flatness[middle] > _FLATTEST:
        return None
    left, top, width, height = boxes[middle]
    half_height = max(height - _WALL * width, 0.08 * width) / 2
    centre = left + width / 2, top + half_height
    return bodies[middle], Rim(centre, (width / 2, half_height), 0, visible_share=0)


def food_standing_on(plate: Mask, food: Mask) -> Mask:
    reach = dilated(convex_hull(plate), 9)
    return union([one for one in connected_components(food, 8) if reach[one].any()], food.shape)


def _without_specks(mask: Mask) -> Mask:
    """The opening removes the fringe that is left where the food's outline was taken away."""
    opened = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, np.ones((7, 7), np.uint8)) > 0
    parts = connected_components(opened, 4)
    return union([one for one in parts if one.sum() > 0.1 * parts[0].sum()], mask.shape)
