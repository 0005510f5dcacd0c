"""One shape from several photos of a state."""

from dataclasses import replace

import numpy as np
import trimesh
from scipy.ndimage import gaussian_filter1d

from perbite_core.arrays import Floats, Mask
from perbite_core.geometry import relief
from perbite_core.geometry.regions import hull
from perbite_core.results import Shape
from perbite_core.stages.segmenting import Scene, mask_of
from perbite_core.stages.solids import mesh_of, resized, shape_of

_TELLING_DEG = 15
"""A photo from nearly the same height says nothing new of the food's own."""
_SHARED_ERROR = 0.7
"""The part of its spread that the prior has in every view of one food."""
# Chosen on the meals of `benchmarks.views`. The first three are in the log of the gain.
_EXCESS, _BLUR, _MOST_RAGGED = 0.03, 0.08, 0.3
_MISLEADING_CHANCE = 0.005


def fuse(shapes: tuple[Shape, ...], scenes: tuple[Scene, ...]) -> Shape:
    """The first shape, at the volume that all suggest and the height that the outlines show.

    `scenes` begins with those of the shapes, and goes on with any that give only an outline.
    """
    main = shapes[0]
    weights = np.array([max(shape.log_spread, 0.01) ** -2 for shape in shapes])
    volume_ml = float(np.exp(np.average(np.log([s.volume_ml for s in shapes]), weights=weights)))
    spread = max(float(weights.sum() ** -0.5), _SHARED_ERROR * main.log_spread)
    if main.scale_source != "plate_rim":  # Its frame is not that of any photo.
        return replace(
            resized(main, volume_ml),
            log_spread=spread,
            evidence=main.evidence | {"views_used": len(shapes)},
        )

    mesh, own = mesh_of(main.mesh), scenes[0].camera()
    points_mm = np.asarray(mesh.vertices)

    def solid(gain: float) -> trimesh.Trimesh:
        return trimesh.Trimesh(relief.with_relief(points_mm, own, gain), mesh.faces, process=False)

    anchors = np.log([relief.GAINS[0], 1, relief.GAINS[-1]])
    log_volumes = np.log([max(solid(np.exp(one)).volume, 1) / 1000 for one in anchors])
    # Finer than the gains that are tried, since the belief may be narrower than their step.
    gains = np.linspace(anchors[0], anchors[-1], 400)
    of_gain = np.polyval(np.polyfit(anchors, log_volumes, 2), gains)
    belief = -abs(of_gain - np.log(volume_ml)) / max(spread, 0.01)

    used = len(shapes)
    for index, scene in enumerate(scenes[1:], start=1):
        other = scene.camera()
        if abs(other.elevation_deg - own.elevation_deg) >= _TELLING_DEG:
            food, whole_plate = mask_of(scene.layout.food_mask), scene.layout.rim_in_frame
            evidence = relief.relief_evidence(points_mm, own, other, food, whole_plate)
            if evidence is not None:
                raggedness = max(map(_raggedness, (food, mask_of(scenes[0].layout.food_mask))))
                belief += np.log(_weighed(evidence, gains, raggedness))
                used += index >= len(shapes)
    gain = np.exp(np.average(gains, weights=np.exp(belief - belief.max())))
    return shape_of(
        solid(gain),
        main.scale_source,
        log_spread=spread,
        flags=main.flags,
        cleanup=main.cleanup,
        evidence=main.evidence | {"views_used": used},
        scale_picture=main.scale_picture,
    )


def _weighed(evidence: Floats, log_gains: Floats, raggedness: float) -> Floats:
    """A ragged outline is of a pile or of pieces. It says less of the height, and overstates it."""
    sharp = np.interp(log_gains + _EXCESS + raggedness, np.log(relief.GAINS), evidence)
    blur = (_BLUR + raggedness) / (log_gains[1] - log_gains[0])
    blurred = gaussian_filter1d(sharp, blur, mode="nearest")
    return np.asarray(blurred / max(blurred.max(), 1e-9) + _MISLEADING_CHANCE)


def _raggedness(food: Mask) -> float:
    return min(1 - food.sum() / max(hull(food).sum(), 1), _MOST_RAGGED)
