"""A dish's kind and vessel, from what the study gives and, failing that, from how it looks."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median

import numpy as np

from perbite_core.records.study import Piece
from perbite_core.scale.matching import Track
from perbite_core.scale.pose import Shape
from perbite_core.scale.sizes import FOOT
from perbite_core.scale.tableware import kind_of
from perbite_core.vessels.vessel import TYPICAL_DEPTH_PER_WIDTH, Vessel, kind_by_depth

_TYPICAL_MM = {"plate": 240, "bowl": 150, "cup": 82, "compartments": 260, "tray": 380}
_CAPACITY_ERRORS = {"depth_image": 0.06, "given": 0.15, "estimated": 0.38, "typical": 0.38}
"""Half a 90% interval in the log of a capacity that is not given, by the source of the depth."""


@dataclass(frozen=True)
class Form:
    """All of a dish but its size."""

    track: Track
    outline: str
    piece: Piece | None = None
    given_depth_mm: float | None = None

    @cached_property
    def seen_kind(self) -> str:
        return max(_TYPICAL_MM, key=self.track.kind_probability)

    @property
    def typical_mm(self) -> float:
        return _TYPICAL_MM[self.seen_kind]

    def size_misfit(self, size_mm: float) -> float:
        """How unusual a dish of its look and of this size is, as a negative log likelihood."""
        return 4 * math.log1p((math.log(size_mm / self.typical_mm) / 0.45) ** 2)

    @cached_property
    def shape(self) -> Shape:
        aspect, error = 1.0, 0.001
        if self.piece:
            aspect = self.piece.length_mm / self.piece.width_mm
        elif self.outline == "oval":
            aspect, error = max(self.track.mean("aspect"), 1.1), 0.03
        elif self.outline == "cornered" and self.track.mean("aspect") > 1.07:
            aspect, error = self.track.mean("aspect"), 0.03
        elif self.outline == "cornered":
            error = 0.02
        if self.outline != "cornered":
            return Shape(aspect, error)
        return Shape(aspect, error, max(self.track.mean("exponent"), 2.6), 0.3)

    @property
    def depth_mm(self) -> float | None:
        registered = self.piece.depth_mm if self.piece else None
        return registered if self.given_depth_mm is None else self.given_depth_mm

    @property
    def capacity_ml(self) -> float | None:
        return self.piece.capacity_ml if self.piece else None

    @property
    def depth_source(self) -> str:
        if self.depth_mm is not None:
            return "given"
        if self._measured_depth is not None:
            return "depth_image"
        return "typical" if self._depth_per_width == TYPICAL_DEPTH_PER_WIDTH else "estimated"

    @property
    def capacity_error(self) -> float:
        return 0 if self.capacity_ml else _CAPACITY_ERRORS[self.depth_source]

    def kind(self, vessel: Vessel) -> str:
        if self.track.role != "vessel":
            return "none" if self.track.role == "loose" else self.track.role
        kind = self.piece and kind_of(self.piece)
        if self.given_depth_mm is not None:
            kind = kind_by_depth(self.given_depth_mm / vessel.width_mm)
        return kind if kind in ("plate", "bowl", "cup") else self._hollow or "plate"

    def vessel(self, size_mm: float) -> Vessel:
        """`size_mm` is the geometric mean of its length and its width."""
        shape, fullness = self.shape, self._fullness
        length_mm, width_mm = (size_mm * math.sqrt(shape.aspect) ** power for power in (1, -1))
        if self.piece:
            length_mm, width_mm = self.piece.length_mm, self.piece.width_mm
        vessel = Vessel(length_mm, width_mm, self._depth_per_width * width_mm, shape.exponent)
        if self.depth_mm is not None:
            vessel = replace(vessel, depth_mm=self.depth_mm)
        elif self.capacity_ml and self._measured_depth is None:
            vessel = replace(vessel, depth_mm=1000 * self.capacity_ml / fullness / vessel.area_mm2)
        if not vessel.depth_mm or not (self.capacity_ml or self.kind(vessel) in ("bowl", "cup")):
            return vessel
        return vessel.holding(self.capacity_ml or fullness * vessel.prism_ml)

    @property
    def _hollow(self) -> str | None:
        return self.seen_kind if self.seen_kind in ("bowl", "cup") else None

    @cached_property
    def _fullness(self) -> float:
        return self.track.mean("fullness")

    @cached_property
    def _measured_depth(self) -> float | None:
        """Over the width, by the rim's height in depth images."""
        heights = [
            rise / (1 - rise) / one.footprint.size
            for one in self.track.sights.values()
            if (rise := one.detection.rim_rise) is not None
        ]
        per_size = max(median(heights) - FOOT, 0) if heights else None
        return per_size and per_size * math.sqrt(self.shape.aspect)

    @cached_property
    def _depth_per_width(self) -> float:
        """A photo tells a flat plate's depth no better than the typical one does."""
        if self._measured_depth is not None:
            return self._measured_depth
        seen = self.track.mean("depth_per_width")
        of_plate = np.interp(seen, [0.13, 0.2], [TYPICAL_DEPTH_PER_WIDTH, 0.17])
        return float(of_plate) if self.seen_kind == "plate" else seen


def compartment(form: Form, size_mm: float, tray: Vessel) -> Vessel:
    """As deep as its tray, with steep walls."""
    vessel = replace(form.vessel(size_mm), depth_mm=tray.depth_mm)
    return vessel.holding(0.75 * vessel.prism_ml) if vessel.depth_mm else vessel
