"""From the dish head's votes over a whole photo to a box for each dish."""

import numpy as np
from scipy import ndimage

from perbite_core.arrays import Floats
from perbite_core.geometry.roi import Roi
from perbite_core.models.fast import labels
from perbite_core.records.predictions import Proposal

MOST_DISHES = 16
_LEAST_SUPPORT = 0.16
"""The votes for a box, over the patches within it."""
_LEAST_FOOD_PROBABILITY, _LEAST_FOOD_SHARE = 0.15, 0.002
"""Of a pixel, and of the photo. Low, since each box is then looked at closely."""
_EDGE, _THIN = 0.015, 0.45


def boxes_voted(shares: Floats, boxes: Floats, quality: Floats) -> list[tuple[Floats, int]]:
    """By mean shift from the surest vote on, in the manner of non-maximum suppression.

    The arguments are (kinds, n), (4, n) and (n,), for n patches. Gives each box and its kind.
    """
    found: list[tuple[Floats, int]] = []
    weights = 1 - shares[labels.Proposal.NOTHING]
    boxes, live = boxes.T, weights > 0.25
    while live.any() and len(found) < MOST_DISHES:
        seed = np.argmax(live * weights * quality)
        box, voters = boxes[seed], np.arange(len(live)) == seed
        for _ in range(2):
            voters |= live & (_iou(boxes, box) > 0.6)
            box = np.average(boxes[voters], axis=0, weights=(weights * quality**4)[voters])
        voters |= live & (_iou(boxes, box) > 0.5)
        live &= ~voters
        support, patches = weights[voters].sum(), np.prod(box[2:] - box[:2]) * len(live)
        if support > 1 + _LEAST_SUPPORT * patches:
            found.append((box, 1 + int(shares[1:, voters].sum(axis=1).argmax())))
    return found


def boxes_of_other_food(food: Floats, voted: list[tuple[Floats, int]]) -> list[tuple[Floats, int]]:
    """For food on none of the dishes voted for, since a roll covers too few patches to win."""
    dishes = [box.reshape(2, 2) for box, kind in voted if kind != labels.Proposal.TRAY]
    pieces, _ = ndimage.label(food > _LEAST_FOOD_PROBABILITY)
    found: list[tuple[Floats, int]] = []
    for number, (rows, columns) in enumerate(ndimage.find_objects(pieces), 1):
        box = np.array([columns.start, rows.start, columns.stop, rows.stop]) / len(food)
        centre = (box[:2] + box[2:]) / 2
        offsets = ((centre - one.mean(axis=0)) / np.ptp(one, axis=0) for one in dishes)
        is_on_a_dish = any(np.linalg.norm(offset) < 0.5 for offset in offsets)
        if not is_on_a_dish and np.mean(pieces == number) > _LEAST_FOOD_SHARE:
            found.append((box, labels.Proposal.LOOSE))
    return found[: MOST_DISHES - len(voted)]


def without_slivers(boxes: list[tuple[Floats, int]], stretch: float) -> list[tuple[Floats, int]]:
    """Less the edges of other people's dishes, which are not worth a close look.

    `stretch` makes a width comparable with a height, as seen from above.
    """
    areas = [
        float(np.prod(box[2:] - box[:2])) * (kind != labels.Proposal.TRAY) for box, kind in boxes
    ]

    def is_sliver(box: Floats, kind: int, area: float) -> bool:
        sides = (box[2:] - box[:2]) * [stretch, 1]
        is_cut = (box[:2] < _EDGE) | (box[2:] > 1 - _EDGE)
        is_thin = (is_cut & (sides < _THIN * sides[::-1])).any()
        is_in_corner = is_cut.all() and area < max(areas) / 5
        return bool(
            kind == labels.Proposal.VESSEL and area < max(areas) / 3 and (is_thin or is_in_corner)
        )

    return [one for one, area in zip(boxes, areas, strict=True) if not is_sliver(*one, area)]


def proposal(box: Floats, kind: int, shape: tuple[int, ...]) -> Proposal:
    corners = box.clip(0, 1).reshape(2, 2) * shape[1::-1]
    side = round(max(np.ptp(corners, axis=0).max(), 16) * (1 + 2 * labels.DISH_MARGIN))
    left, top = np.rint(corners.mean(axis=0) - side / 2).astype(int).tolist()
    return Proposal(Roi(left, top, side, side), kind == labels.Proposal.TRAY)


def _iou(boxes: Floats, box: Floats) -> Floats:
    sides = boxes[:, 2:].clip(max=box[2:]) - boxes[:, :2].clip(min=box[:2])
    common = sides.clip(0).prod(axis=1)
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1) + np.prod(box[2:] - box[:2])
    return np.asarray(common / (areas - common))
