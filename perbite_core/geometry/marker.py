"""The printed card: four ArUco markers at known places."""

import cv2
import numpy as np

from perbite_core.arrays import Floats, Pixels

CARD_MM = 100
_SIDE_MM, _PITCH_MM = 35, 45
_IDS = (61, 62, 63, 64)
_DICTIONARY = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_5X5_100)
_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
"""Clockwise from the top left, as OpenCV lists a marker's corners."""


def card(px_per_mm: int) -> Pixels:
    """The grey picture of the card, CARD_MM a side."""
    picture, side = np.full((CARD_MM * px_per_mm,) * 2, 255, np.uint8), _SIDE_MM * px_per_mm
    for number in _IDS:
        left, top = _corners_mm(number)[0].astype(int) * px_per_mm
        marker = cv2.aruco.generateImageMarker(_DICTIONARY, number, side)
        picture[top : top + side, left : left + side] = marker
    return picture


def find_card(pixels: Pixels) -> tuple[Floats, Floats] | None:
    """(n, 2) corners in the photo, and on the card with y up. One marker alone may be chance."""
    parameters = cv2.aruco.DetectorParameters()
    parameters.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
    parameters.adaptiveThreshWinSizeMin = parameters.adaptiveThreshWinSizeMax = 19
    corners, ids, _ = cv2.aruco.ArucoDetector(_DICTIONARY, parameters).detectMarkers(pixels)
    numbers = [] if ids is None else [int(one) for one in ids.ravel()]
    # With two cards in view, it is not known which marker is of which.
    ours = [n for n, one in enumerate(numbers) if one in _IDS and numbers.count(one) == 1]
    if len(ours) < 2:
        return None
    on_card = np.concatenate([_corners_mm(numbers[n]) for n in ours]) * [1, -1]
    return np.concatenate([corners[n].reshape(4, 2) for n in ours]).astype(float), on_card


def _corners_mm(number: int) -> Floats:
    margin_mm = (CARD_MM - _PITCH_MM - _SIDE_MM) / 2
    return np.asarray(margin_mm + _SQUARE[_IDS.index(number)] * _PITCH_MM + _SQUARE * _SIDE_MM)
