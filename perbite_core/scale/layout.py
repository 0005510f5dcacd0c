"""One photo's dishes as seen from above, before anything is known of their size."""

import math
from dataclasses import dataclass

import numpy as np

from perbite_core.arrays import Floats
from perbite_core.geometry.camera import Intrinsics, Vector, normalised, towards
from perbite_core.records.observation import Detection, MarkerCorners, TableDepth
from perbite_core.scale.pose import Footprint, Shape, TableFit, Tilt, fit_table

ROUND, OVAL = Shape(), Shape(1.36, 0.1)
_TILT_ERROR, _PLANE_ERROR, _RIG_ERROR = 0.09, 0.003, 0.001
_CORNERED_EXPONENT = 2.5
_SURE = 0.98
_BARELY_OVAL = (1.08, 1.18)
"""No plate is made so nearly round, but a wrong focal length can make one look so."""


@dataclass(frozen=True)
class Detections:
    """What the scale needs of a photo."""

    intrinsics: Intrinsics
    dishes: tuple[Detection, ...]
    up: Vector
    marker: MarkerCorners | None
    table: TableDepth | None = None

    @property
    def height_mm(self) -> float | None:
        """Of the camera above the table, by the depth image."""
        return 1 / float(np.linalg.norm(self.table.normal(self.intrinsics))) if self.table else None

    @property
    def is_edge_on(self) -> bool:
        return self.dishes[0].edge_on


@dataclass(frozen=True)
class Sight:
    """One dish in one photo."""

    detection: Detection
    footprint: Footprint
    evidence: dict[str, float]
    """The log of the likelihood of each outline, up to a constant."""


def fit_photo(photo: Detections, shapes: list[Shape], from_above: bool) -> TableFit:
    """With a footprint for every dish. Loose food has no say in the tilt."""
    rimmed = [n for n, one in enumerate(photo.dishes) if one.role != "loose"]
    tilt = Tilt(np.array([0, 0, -1.0]), _RIG_ERROR) if from_above else Tilt(_up(photo), _TILT_ERROR)
    if photo.table:
        tilt = Tilt(photo.table.normal(photo.intrinsics), _PLANE_ERROR)
    rims = [(photo.dishes[n].rim.points_px, shapes[n]) for n in rimmed]
    fit = fit_table(photo.intrinsics, rims, tilt, photo.marker)
    for n, one in enumerate(photo.dishes):
        if n not in rimmed:
            fit.footprints.insert(n, fit.footprint_of(one.rim.points_px))
    return fit


def sights(photo: Detections, from_above: bool) -> list[Sight]:
    """Corners show in a rim from any angle. An oval is told from a tilted circle by the look of
    the photo, and by the other dishes."""
    free = [Shape(one.appearance.aspect, 0.15, 3, 0.7) for one in photo.dishes]
    evidence, shapes = [], []
    first = fit_photo(photo, free, from_above).footprints
    for dish, footprint, cornered in zip(photo.dishes, first, free, strict=True):
        own = {name: math.log(dish.appearance.outlines.get(name, 0) + 0.01) for name in _OUTLINES}
        corners = 45 * math.log(footprint.exponent / _CORNERED_EXPONENT)
        own["cornered"] += 20 if dish.role == "compartment" else float(np.clip(corners, -9, 9))
        evidence.append(own)
        likeliest = max(own, key=own.__getitem__)
        shapes.append(
            _OUTLINES[likeliest] or cornered._replace(exponent=max(footprint.exponent, 3))
        )
    fit = fit_photo(photo, shapes, from_above)
    for n, (dish, own) in enumerate(zip(photo.dishes, evidence, strict=True)):
        is_open = dish.role == "vessel" and dish.appearance.outlines.get("round", 0) < _SURE
        if is_open and shapes[n] in (ROUND, OVAL):
            name, other = ("oval", OVAL) if shapes[n] == ROUND else ("round", ROUND)
            rival = fit_photo(photo, [*shapes[:n], other, *shapes[n + 1 :]], from_above)
            own[name] += float(np.clip(fit.cost - rival.cost, -8, 8))
            as_oval = (rival if name == "oval" else fit).footprints[n]
            own["oval"] -= float(np.interp(as_oval.aspect, _BARELY_OVAL, [6, 0]))
            if max(own, key=own.__getitem__) == name:
                fit, shapes[n] = rival, other
    return [Sight(*one) for one in zip(photo.dishes, fit.footprints, evidence, strict=True)]


def _up(photo: Detections) -> Floats:
    """The mean of what the whole photo and each dish's crop look like."""
    votes, to_ray = [np.array(photo.up)], np.linalg.inv(photo.intrinsics.matrix)
    for dish in photo.dishes:
        if dish.role in ("vessel", "tray"):
            aim = towards(to_ray @ np.append(dish.rim.points_px.mean(axis=0), 1))
            votes.append(aim.T @ dish.appearance.up)
    return normalised(np.mean(votes, axis=0))


_OUTLINES = {"round": ROUND, "oval": OVAL, "cornered": None}
