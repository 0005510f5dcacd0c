"""Multi-view fusion: one shape from several photos of a state."""

from dataclasses import replace

import numpy as np
import trimesh
from scipy.ndimage import gaussian_filter1d

from perbite_core.arrays import Floats, Mask
from perbite_core.geometry.masks import convex_hull
from perbite_core.reconstruction.height_scale import (
    HEIGHT_SCALES,
    height_likelihood,
    scaled_along_rays,
)
from perbite_core.reconstruction.solids import mesh_of, resized, solid_of
from perbite_core.records.codec import mask_of
from perbite_core.records.meal import Reconstruction
from perbite_core.records.observation import CalibratedView

_LEAST_BASELINE_DEG = 15
"""A photo from nearly the same elevation says nothing new of the food's height."""
_SHARED_ERROR = 0.7
"""The part of its spread that the prior has in every view of one food."""
# Chosen on the meals of `benchmarks.views`. The first three are in the log of the height scale.
_EXCESS, _BLUR, _MOST_CONCAVITY = 0.03, 0.08, 0.3
_OUTLIER_PROBABILITY = 0.005


def fuse(shapes: tuple[Reconstruction, ...], views: tuple[CalibratedView, ...]) -> Reconstruction:
    """The first shape, at the posterior mean of its height scale.

    The prior is a Laplace distribution about the inverse-variance mean of the log volumes, and
    each other silhouette gives a likelihood. `views` begins with those of the shapes.
    """
    main, used = shapes[0], len(shapes)
    weights = np.array([max(shape.log_spread, 0.01) ** -2 for shape in shapes])
    volume_ml = float(np.exp(np.average(np.log([s.volume_ml for s in shapes]), weights=weights)))
    spread = max(float(weights.sum() ** -0.5), _SHARED_ERROR * main.log_spread)
    if not main.along_rays:
        return _fused(resized(main, volume_ml), spread, used)

    mesh, own = mesh_of(main.mesh), views[0]
    points_mm, own_concavity = (
        np.asarray(mesh.vertices),
        _concavity(mask_of(own.segmentation.food_mask)),
    )

    def solid(scale: float) -> trimesh.Trimesh:
        return trimesh.Trimesh(scaled_along_rays(points_mm, own, scale), mesh.faces, process=False)

    anchors = np.log([HEIGHT_SCALES[0], 1, HEIGHT_SCALES[-1]])
    log_volumes = np.log([max(solid(np.exp(one)).volume, 1) / 1000 for one in anchors])
    # Finer than the scales that are tried, since the posterior may be narrower than their step.
    log_scales = np.linspace(anchors[0], anchors[-1], 400)
    of_scale = np.polyval(np.polyfit(anchors, log_volumes, 2), log_scales)
    log_posterior = -abs(of_scale - np.log(volume_ml)) / max(spread, 0.01)
    # It describes the prior's shape, so it holds only while no silhouette has changed the height.
    embedding = _mean_embedding(shapes)
    for index, other in enumerate(views[1:], start=1):
        if abs(other.camera.elevation_deg - own.camera.elevation_deg) >= _LEAST_BASELINE_DEG:
            food = mask_of(other.segmentation.food_mask)
            if (likelihood := height_likelihood(points_mm, own, other, food)) is not None:
                concavity = max(_concavity(food), own_concavity)
                log_posterior += np.log(_tempered(likelihood, log_scales, concavity))
                used, embedding = used + (index >= len(shapes)), ()
    scale = np.exp(np.average(log_scales, weights=np.exp(log_posterior - log_posterior.max())))
    blob, volume_ml, height_mm = solid_of(solid(scale))
    raised = replace(main, mesh=blob, volume_ml=volume_ml, height_mm=height_mm, embedding=embedding)
    return _fused(raised, spread, used)


def _mean_embedding(shapes: tuple[Reconstruction, ...]) -> tuple[float, ...]:
    embeddings = [one.embedding for one in shapes]
    return tuple(np.mean(embeddings, axis=0).tolist()) if all(embeddings) else ()


def _fused(food: Reconstruction, spread: float, used: int) -> Reconstruction:
    evidence = food.evidence | {"views_used": used}
    return replace(food, log_spread=spread, views_used=used, evidence=evidence)


def _tempered(likelihood: Floats, log_scales: Floats, concavity: float) -> Floats:
    """A concave silhouette is of a pile. It says less of the height, and overstates it."""
    sharp = np.interp(log_scales + _EXCESS + concavity, np.log(HEIGHT_SCALES), likelihood)
    blur = (_BLUR + concavity) / (log_scales[1] - log_scales[0])
    blurred = gaussian_filter1d(sharp, blur, mode="nearest")
    return np.asarray(blurred / max(blurred.max(), 1e-9) + _OUTLIER_PROBABILITY)


def _concavity(food: Mask) -> float:
    """One less the silhouette's solidity."""
    return min(1 - int(food.sum()) / max(int(convex_hull(food).sum()), 1), _MOST_CONCAVITY)
