"""The `hunyuan3d` and `sam3d` shapes: a generated mesh, scaled and cleaned (paper 3.3-3.6)."""

import statistics
from dataclasses import dataclass, replace

import numpy as np
import trimesh
from scipy import ndimage

from perbite_core.blobs import Blob
from perbite_core.errors import Unmeasurable
from perbite_core.geometry import pca_scale
from perbite_core.geometry.crop import square_crop
from perbite_core.geometry.fused import NoPlateInMesh
from perbite_core.geometry.outline_fit import fit_outline
from perbite_core.geometry.repair import close_mesh
from perbite_core.inputs.meshes import ply_bytes
from perbite_core.inputs.photos import decode, jpeg_bytes, png_bytes
from perbite_core.models.loaded import loaded
from perbite_core.results import Evidence, Shape
from perbite_core.settings import GeneratorSpec
from perbite_core.stages.depth import Depths
from perbite_core.stages.fused import plated_shape
from perbite_core.stages.segmenting import Layout, Photo, Scene, mask_blob, mask_of
from perbite_core.stages.solids import mesh_of, resized, shape_of

DISAGREEMENT_LIMIT = 0.2
"""For Eq. 7. MoGe-2's own metric scale is commonly a tenth out."""
LOG_SPREAD = 0.3
"""Assumed, from the paper's own mean error."""
_SCATTER_LIMIT = 0.2


@dataclass(frozen=True)
class CutOut:
    """What a generator is shown: Hunyuan3D the crop, and SAM 3D the photo with the mask."""

    crop: Blob
    side_px: int
    photo: Photo
    mask: Blob


def cut_out(photo: Photo, layout: Layout, with_plate: bool, margin: float) -> CutOut:
    mask = mask_of(layout.food_mask)
    if with_plate:
        # A gap between the two masks would be generated as a hole in the plate.
        joined = mask | mask_of(layout.plate_mask)
        mask = ndimage.binary_fill_holes(joined | ndimage.binary_closing(joined, iterations=3))
    crop = square_crop(photo.pixels(), mask, margin)
    return CutOut(Blob("crop.png", png_bytes(crop)), len(crop), photo, mask_blob("shown.png", mask))


def generate(spec: GeneratorSpec, shown: CutOut, seed: int) -> Blob:
    if spec.name == "sam3d":
        mesh = loaded(spec).generate(shown.photo.pixels(), mask_of(shown.mask), seed)
    else:
        mesh = loaded(spec).generate(decode(shown.crop.read()), seed)
    return Blob("generated.ply", ply_bytes(mesh))


def scale_and_clean(
    generated: Blob, scene: Scene, with_plate: bool, depth_given: bool, depths: Depths | None
) -> Shape:
    """By the plate in the mesh (Eq. 4), else by the outline in the photo, else by MoGe-2."""
    mesh = mesh_of(generated)
    if scene.plate is None:
        assert depths is not None
        return _scaled_by_cue(mesh, scene, depths)
    try:
        if not with_plate:
            raise NoPlateInMesh
        depth_mm = scene.plate.depth_mm if depth_given else None
        shape = plated_shape(mesh, scene.plate.diameter_mm, depth_mm)
    except NoPlateInMesh:
        fitted = fit_outline(mesh, mask_of(scene.layout.food_mask), scene.camera())
        evidence = {"scale_mm_per_unit": fitted.scale_mm_per_unit, "outline_iou": fitted.overlap}
        shape = shape_of(
            fitted.mesh, "outline_fit", flags=fitted.flags, cleanup=fitted.steps, evidence=evidence
        )
    if shape.volume_ml <= 0:
        raise Unmeasurable(
            "The generated mesh shows a bare plate, though the photo shows food. "
            'Set crop = "food", or use another profile.'
        )
    return _checked_by_cue(shape, scene, depths) if depths else shape


def average(shapes: tuple[Shape, ...], repeats: int) -> Shape:
    """Eq. 8, on the mesh whose own volume is nearest the mean."""
    volumes_ml = [shape.volume_ml for shape in shapes]
    mean_ml = statistics.fmean(volumes_ml)
    spread_ml = statistics.stdev(volumes_ml) if len(shapes) > 1 else None
    central = min(shapes, key=lambda shape: abs(shape.volume_ml - mean_ml))
    doubts = {
        "repeat_failed": len(shapes) < repeats,
        "repeats_disagree": (spread_ml or 0) > _SCATTER_LIMIT * mean_ml,
    }
    return replace(
        resized(central, mean_ml) if spread_ml else central,
        log_spread=LOG_SPREAD,
        flags=central.flags + tuple(flag for flag, raised in doubts.items() if raised),
        evidence=central.evidence | {"repeats": len(shapes), "repeat_sd_ml": spread_ml},
    )


def _scaled_by_cue(mesh: trimesh.Trimesh, scene: Scene, depths: Depths) -> Shape:
    scale, evidence, picture = _cue(close_mesh(mesh)[0], scene, depths)
    # Generators put y up.
    upright = np.asarray(mesh.vertices)[:, [2, 0, 1]] * scale
    solid, steps = close_mesh(trimesh.Trimesh(upright, mesh.faces, process=False))
    solid.apply_translation(-np.append(solid.bounds.mean(axis=0)[:2], solid.bounds[0, 2]))
    evidence["scale_mm_per_unit"] = scale
    return shape_of(
        solid,
        "moge",
        flags=("scale_estimated",),
        cleanup=steps,
        evidence=evidence,
        scale_picture=picture,
    )


def _checked_by_cue(shape: Shape, scene: Scene, depths: Depths) -> Shape:
    """The cue is recorded beside the plate's scale, and never moves it."""
    plate_scale = float(shape.evidence["scale_mm_per_unit"] or 0)
    try:
        unitless = mesh_of(shape.mesh).apply_scale(1 / plate_scale)
        scale, evidence, picture = _cue(unitless, scene, depths)
    except Unmeasurable:
        return replace(shape, flags=(*shape.flags, "scale_unchecked"))
    evidence["scale_disagreement"] = apart = pca_scale.scale_disagreement(plate_scale, scale)
    flags = shape.flags + ("scale_cues_disagree",) * (apart > DISAGREEMENT_LIMIT)
    return replace(shape, flags=flags, evidence=shape.evidence | evidence, scale_picture=picture)


def _cue(unitless: trimesh.Trimesh, scene: Scene, depths: Depths) -> tuple[float, Evidence, Blob]:
    points_m, food = depths.points_mm() / 1000, mask_of(scene.layout.food_mask)
    samples = trimesh.sample.sample_surface(unitless, 8000, seed=0)[0]
    cue = pca_scale.pca_scale(points_m, food, samples)
    evidence: Evidence = {
        "pca_scale_mm_per_unit": cue.scale_mm_per_unit,
        "pca_accepted": cue.accepted_count,
        "pca_relative_iqr": cue.relative_iqr,
    }
    evidence |= {
        f"pca_{name}": one for name, one in zip(pca_scale.DESCRIPTORS, cue.candidates, strict=True)
    }
    picture = pca_scale.debug_picture(scene.photo.pixels(), points_m, food)[::2, ::2]
    return cue.scale_mm_per_unit, evidence, Blob("scale.jpg", jpeg_bytes(picture, quality=80))
