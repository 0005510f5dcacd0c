"""From a coarse mask to prompts for SAM, and from SAM's answers to a final outline."""

import cv2
import numpy as np

from perbite_core.arrays import Floats, Mask
from perbite_core.geometry.masks import connected_components, dilated, iou
from perbite_core.models.fast.labels import PROMPT_POINTS

_MOST_PIECES = 7


def pieces_of(logits: Floats) -> list[Mask]:
    return [one for one in connected_components(logits > 0, _MOST_PIECES) if one.mean() > 0.004]


def prompts_for(masks: list[Mask]) -> tuple[Floats, Floats]:
    """A box and some inner points for each square mask, from 0 to 1."""
    boxes = np.array([cv2.boundingRect(mask.astype(np.uint8)) for mask in masks], float)
    boxes[:, 2:] += boxes[:, :2]
    return boxes / len(masks[0]), np.array([_inner_points(mask) for mask in masks]) / len(masks[0])


def best_answer(candidates: Floats, mask: Mask) -> tuple[Floats, float]:
    """Of SAM's three, the logits that agree most with the mask, and their IoU with it."""
    enlarged = (cv2.resize(one, mask.shape) for one in candidates)
    return max(((one, iou(one > 0, mask)) for one in enlarged), key=lambda pair: pair[1])


def snapped(logits: Floats, pieces: list[Mask], answers: Floats) -> Floats:
    """SAM has the more say about a piece's edge, the better it agrees on the piece."""
    logits = logits.clip(-6, 6)
    for piece, candidates in zip(pieces, answers, strict=True):
        drawn, agreement = best_answer(candidates, piece)
        say = np.interp(agreement, [0.7, 0.88], [0, 0.75])
        fringe = dilated(piece, 9) & ~(dilated((logits > 0) & ~piece, 3) & ~piece)
        logits = logits + say * fringe * (drawn.clip(-6, 6) - logits)
    return logits


def _inner_points(mask: Mask) -> Floats:
    """(PROMPT_POINTS, 2) as x, y, by farthest-point sampling of the mask's interior."""
    padded = np.pad(mask, 1).astype(np.uint8)
    inwards = cv2.distanceTransform(padded, cv2.DIST_L2, 3)[1:-1:2, 1:-1:2]
    deep = np.argwhere(inwards >= 0.5 * inwards.max())
    chosen = [deep[inwards[tuple(deep.T)].argmax()]]
    while len(chosen) < PROMPT_POINTS:
        gaps = np.min([np.linalg.norm(deep - point, axis=1) for point in chosen], axis=0)
        chosen.append(deep[gaps.argmax()])
    return np.asarray(np.array(chosen)[:, ::-1] * 2 + 0.5)
