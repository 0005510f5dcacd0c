"""Generating a unitless mesh, scaling it and cleaning it (paper 3.3-3.6)."""

import statistics
from dataclasses import replace

import numpy as np
import trimesh
from scipy import ndimage

from perbite_core.errors import Unmeasurable
from perbite_core.geometry.crop import square_around
from perbite_core.geometry.mesh.repair import close_mesh
from perbite_core.inputs.meshes import ply_bytes
from perbite_core.models.loaded import loaded
from perbite_core.models.protocols import Generator, Loads
from perbite_core.reconstruction.generated.silhouette_fit import fit_silhouette
from perbite_core.reconstruction.plated_mesh import plated_reconstruction
from perbite_core.reconstruction.solids import base_mm, mesh_of, resized, solid_of
from perbite_core.records.blobs import Blob
from perbite_core.records.codec import jpeg_blob, mask_blob, mask_of, pixels_of
from perbite_core.records.flags import raised
from perbite_core.records.meal import Reconstruction
from perbite_core.records.observation import (
    CalibratedView,
    DepthMap,
    Observation,
    Photo,
    Segmentation,
)
from perbite_core.records.results import Evidence
from perbite_core.records.runner import Runner, survivors
from perbite_core.scale import pca
from perbite_core.scale.choosing import ESTIMATED_SCALE_ERROR
from perbite_core.scale.metric_depth import depth_map_of
from perbite_core.settings import Settings
from perbite_core.vessels.in_mesh.extraction import food_on_plate
from perbite_core.vessels.in_mesh.rim_fit import NoPlateInMesh

DISAGREEMENT_LIMIT = 0.2
"""For Eq. 7. MoGe-2's own metric scale is commonly a tenth out."""
LOG_SPREAD = 0.3
"""Assumed, from the paper's own mean error."""
_SCATTER_LIMIT = 0.2


async def reconstruct(
    run: Runner,
    spec: Loads[Generator],
    seen: Observation,
    segmentation: Segmentation,
    view: CalibratedView | None,
    with_plate: bool,
    depth_known: bool,
    settings: Settings,
) -> Reconstruction:
    photo = seen.photo
    assert photo
    mask, side_px = await run(cut_out, segmentation, with_plate, settings.crop_margin)
    needs_cue = settings.check_scale or view is None
    depth = await depth_map_of(run, seen, settings.depth_model) if needs_cue else None

    async def once(seed: int) -> Reconstruction:
        mesh = await run(generate, spec, photo, mask, settings.crop_margin, seed)
        if view:
            return await run(scale_and_clean, mesh, view, with_plate, depth_known, depth)
        assert depth is not None
        return await run(scale_by_cue, mesh, photo, segmentation, depth)

    meshes = await survivors(run, (once(settings.seed + n) for n in range(settings.repeats)))
    food = await run(average, tuple(meshes), settings.repeats)
    how = {"crop": "plate" if with_plate else "food", "crop_px": side_px}
    return replace(food, evidence=food.evidence | how)


def cut_out(segmentation: Segmentation, with_plate: bool, margin: float) -> tuple[Blob, int]:
    """The mask of what a generator is shown, and the side of a square crop around it."""
    mask = mask_of(segmentation.dish_mask if with_plate else segmentation.food_mask)
    if with_plate:  # A gap between food and plate would be generated as a hole in the plate.
        mask = ndimage.binary_fill_holes(mask | ndimage.binary_closing(mask, iterations=3))
    return mask_blob("shown.png", mask), square_around(mask, margin)[1].width


def generate(spec: Loads[Generator], photo: Photo, mask: Blob, margin: float, seed: int) -> Blob:
    mesh = loaded(spec).generate(pixels_of(photo.picture), mask_of(mask), seed, margin)
    return Blob("generated.ply", ply_bytes(mesh))


def scale_and_clean(
    generated: Blob,
    view: CalibratedView,
    with_plate: bool,
    depth_known: bool,
    depth: DepthMap | None,
) -> Reconstruction:
    """By the plate in the mesh (Eq. 4), or else by the food's silhouette in the photo."""
    mesh = mesh_of(generated)
    try:
        if not with_plate:
            raise NoPlateInMesh
        depth_mm = view.vessel.depth_mm if depth_known else None
        plated = food_on_plate(mesh, view.vessel.length_mm, depth_mm=depth_mm)
        food, scale = plated_reconstruction(plated), plated.scale_mm_per_unit
    except NoPlateInMesh:
        fit = fit_silhouette(mesh, mask_of(view.segmentation.food_mask), view.camera, view.vessel)
        scale = fit.scale_mm_per_unit
        food = Reconstruction(
            *solid_of(fit.mesh),
            "outline_fit",
            view.camera,
            flags=fit.flags,
            cleanup=fit.steps,
            evidence={"scale_mm_per_unit": scale, "outline_iou": fit.iou},
        )
    if food.volume_ml <= 0:
        raise Unmeasurable(
            "The generated mesh shows a bare plate, though the photo shows food. "
            'Set crop = "food", or use another profile.'
        )
    return _checked_by_cue(food, scale, view, depth) if depth else food


def scale_by_cue(
    generated: Blob, photo: Photo, segmentation: Segmentation, depth: DepthMap
) -> Reconstruction:
    mesh = mesh_of(generated)
    scale, evidence, picture = _cue(close_mesh(mesh)[0], photo, segmentation, depth)
    upright = np.asarray(mesh.vertices)[:, [2, 0, 1]] * scale  # Generators put y up.
    solid, steps = close_mesh(trimesh.Trimesh(upright, mesh.faces, process=False))
    solid.apply_translation(-base_mm(solid))
    return Reconstruction(
        *solid_of(solid),
        "moge",
        shared_error=ESTIMATED_SCALE_ERROR,
        flags=("scale_estimated",),
        cleanup=steps,
        evidence=evidence | {"scale_mm_per_unit": scale},
        scale_picture=picture,
    )


def average(meshes: tuple[Reconstruction, ...], repeats: int) -> Reconstruction:
    """Eq. 8, on the mesh whose own volume is nearest the mean."""
    volumes_ml = [one.volume_ml for one in meshes]
    mean_ml = statistics.fmean(volumes_ml)
    spread_ml = statistics.stdev(volumes_ml) if len(meshes) > 1 else None
    central = min(meshes, key=lambda one: abs(one.volume_ml - mean_ml))
    doubts = {
        "repeat_failed": len(meshes) < repeats,
        "repeats_disagree": (spread_ml or 0) > _SCATTER_LIMIT * mean_ml,
    }
    return replace(
        resized(central, mean_ml) if spread_ml else central,
        log_spread=LOG_SPREAD,
        flags=central.flags + raised(doubts),
        evidence=central.evidence | {"repeats": len(meshes), "repeat_sd_ml": spread_ml},
    )


def _checked_by_cue(
    food: Reconstruction, plate_scale: float, view: CalibratedView, depth: DepthMap
) -> Reconstruction:
    """The cue is recorded beside the plate's scale, and never moves it."""
    try:
        unitless = mesh_of(food.mesh).apply_scale(1 / plate_scale)
        scale, evidence, picture = _cue(unitless, view.photo, view.segmentation, depth)
    except Unmeasurable:
        return replace(food, flags=(*food.flags, "scale_unchecked"))
    evidence["scale_disagreement"] = apart = pca.scale_disagreement(plate_scale, scale)
    flags = food.flags + ("scale_cues_disagree",) * (apart > DISAGREEMENT_LIMIT)
    return replace(food, flags=flags, evidence=food.evidence | evidence, scale_picture=picture)


def _cue(
    unitless: trimesh.Trimesh, photo: Photo, segmentation: Segmentation, depth: DepthMap
) -> tuple[float, Evidence, Blob]:
    points_m, food = depth.points_mm() / 1000, mask_of(segmentation.food_mask)
    cue = pca.pca_scale(points_m, food, trimesh.sample.sample_surface(unitless, 8000, seed=0)[0])
    evidence: Evidence = {
        "pca_scale_mm_per_unit": cue.scale_mm_per_unit,
        "pca_accepted": cue.accepted_count,
        "pca_relative_iqr": cue.relative_iqr,
    }
    evidence |= {f"pca_{n}": one for n, one in zip(pca.DESCRIPTORS, cue.candidates, strict=True)}
    picture = pca.debug_picture(pixels_of(photo.picture), points_m, food)[::2, ::2]
    return cue.scale_mm_per_unit, evidence, jpeg_blob("scale.jpg", picture, 80)
