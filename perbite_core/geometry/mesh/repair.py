"""From a generator's triangles to solids, keeping a record of what each repair changed."""

import math
from dataclasses import dataclass, field, replace

import manifold3d
import numpy as np
import pymeshfix
import trimesh

from perbite_core.arrays import Floats
from perbite_core.errors import Unmeasurable
from perbite_core.geometry.mesh.cavities import cavity_filler
from perbite_core.geometry.mesh.holes import fill_holes
from perbite_core.geometry.mesh.steps import CleanupStep
from perbite_core.geometry.mesh.surface import Surface
from perbite_core.geometry.mesh.topology import fix_winding, separate_sheets, weld

SPECK_SHARE = 5e-4
"""Of the largest piece's volume: less than a pea beside a large potato."""
MAX_PATCH_SHARE = 0.8
"""Of the surface's own area. A dome's base is 0.5 of it, and the back of a flat sheet 1."""
LARGE_PATCH_SHARE = 0.1
MAX_MESHFIX_CHANGE = 0.05


@dataclass
class Cleanup:
    """A surface on its way to being a solid, and what has been done to it."""

    surface: Surface
    steps: list[CleanupStep] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)

    def apply(self, name: str, result: Surface, detail: str = "") -> None:
        if result is self.surface:
            return
        measurable = self.surface.is_closed and result.is_closed
        change_ml = (result.signed_volume - self.surface.signed_volume) / 1000
        self.steps.append(CleanupStep(name, change_ml if measurable else None, detail))
        self.surface = result

    def place(self, vertices_mm: Floats, scale_mm_per_unit: float) -> None:
        """Move a unitless surface into the table frame, and restate the steps so far in ml."""
        self.surface = Surface(vertices_mm, self.surface.faces)
        self.steps = [
            replace(step, volume_change_ml=step.volume_change_ml * scale_mm_per_unit**3)
            if step.volume_change_ml is not None
            else step
            for step in self.steps
        ]

    def keep_components(self, name: str, components: list[Surface], kept: list[bool]) -> None:
        if not all(kept):
            remaining = [
                component for component, keep in zip(components, kept, strict=True) if keep
            ]
            self.apply(name, Surface.joined(remaining), f"{kept.count(False)} of {len(kept)}")


def close_mesh(mesh: trimesh.Trimesh) -> tuple[trimesh.Trimesh, tuple[CleanupStep, ...]]:
    """The closed solid that a food-only mesh describes. Steps take its unit to be millimetres."""
    cleanup = solidified(mesh)
    return cleanup.surface.to_trimesh(), tuple(cleanup.steps)


def solidified(mesh: trimesh.Trimesh) -> Cleanup:
    """`close_mesh`, with its flags."""
    cleanup = Cleanup(checked_surface(mesh))
    mend(cleanup)
    solidify(cleanup, on_floor=False)
    components = cleanup.surface.components()
    if not components:
        raise _cannot_close("it encloses nothing")
    speck = SPECK_SHARE * max(component.signed_volume for component in components)
    cleanup.keep_components(
        "drop_floaters", components, [component.signed_volume > speck for component in components]
    )
    return cleanup


def checked_surface(mesh: trimesh.Trimesh) -> Surface:
    surface = Surface.of(mesh)
    surface = surface.only(np.arange(len(surface.faces)))
    if not (np.isfinite(surface.vertices).all() and surface.areas.sum() > 0):
        raise Unmeasurable(
            "The mesh is empty or has coordinates that are not finite numbers. "
            "Try another photo or mesh of this plate."
        )
    return surface


def mend(cleanup: Cleanup) -> None:
    """Join the triangles into evenly wound sheets."""
    cleanup.apply("weld_seams", weld(cleanup.surface))
    cleanup.apply("turn_inverted_faces", fix_winding(cleanup.surface))
    cleanup.apply("separate_sheets", separate_sheets(cleanup.surface))


def face_outward(cleanup: Cleanup) -> None:
    if cleanup.surface.signed_volume < 0:
        cleanup.apply("turn_right_side_out", cleanup.surface.flipped())


def solidify(cleanup: Cleanup, *, on_floor: bool) -> None:
    """Close mended sheets into solids that neither overlap nor have anything hollow inside."""
    if len(cleanup.surface.faces) == 0:
        return
    patched = fill_holes(cleanup.surface)
    share = patched.areas.sum() / cleanup.surface.areas.sum() - 1
    if share > MAX_PATCH_SHARE:
        raise _cannot_close("it is an open sheet with no back")
    if share > LARGE_PATCH_SHARE:
        cleanup.flags.append("large_holes_filled")
    cleanup.apply("fill_holes", patched, f"{share:.1%} more area")

    if not cleanup.surface.is_closed:
        components = cleanup.surface.components()
        fixed = [
            component if component.is_closed else _meshfix(component, patched)
            for component in components
        ]
        cleanup.apply("pymeshfix", Surface.joined(fixed))
    face_outward(cleanup)

    shells = cleanup.surface.components()
    if len(shells) > 1 or abs(cleanup.surface.signed_volume) < 1e-9 * patched.size**3:
        merged = _union(shells)
        same_volume = math.isclose(merged.signed_volume, cleanup.surface.signed_volume)
        if not same_volume or len(merged.faces) != len(cleanup.surface.faces):
            cleanup.apply("merge_shells", merged, f"{len(shells)} shells")

    solids = cleanup.surface.components()
    # Only a piece that could hold a real share of the food is worth the search.
    cores = [
        core
        for solid in solids
        if solid.areas.sum() > 0.1 * cleanup.surface.areas.sum()
        and (core := cavity_filler(solid, on_floor=on_floor)) is not None
    ]
    if cores:
        cleanup.apply("fill_hollow_shell", _union(solids + cores))
        cleanup.flags.append("hollow_shell_filled")


def _union(shells: list[Surface]) -> Surface:
    """Everything inside any shell, whichever way it is wound. An inner wall so disappears."""
    solids = []
    for shell in shells:
        if abs(shell.signed_volume) <= 1e-9 * shell.size**3:
            continue
        outward = shell if shell.signed_volume > 0 else shell.flipped()
        arrays = np.ascontiguousarray(outward.vertices), outward.faces.astype(np.uint64, order="C")
        try:
            solids.append(manifold3d.Manifold(manifold3d.Mesh64(*arrays)))
        except manifold3d.ManifoldError as error:
            raise _cannot_close("its surface is tangled") from error
    merged = manifold3d.Manifold.batch_boolean(solids, manifold3d.OpType.Add).to_mesh64()
    surface = Surface(np.array(merged.vert_properties)[:, :3], merged.tri_verts.astype(np.int64))
    return Surface.joined(
        [component for component in surface.components() if component.signed_volume > 0]
    )


def _meshfix(component: Surface, whole: Surface) -> Surface:
    """pymeshfix always returns something closed, so its answer is checked against the input."""
    vertices, faces = pymeshfix.clean_from_arrays(
        np.ascontiguousarray(component.vertices),
        component.faces.astype(np.int32, order="C"),
        remove_smallest_components=False,
    )
    fixed = Surface(vertices.reshape(-1, 3), faces.reshape(-1, 3).astype(np.int64))
    # Area notices a plugged ring or a lost limb, even where the volume hardly changes.
    faithful = fixed.is_closed and np.allclose(
        [abs(fixed.signed_volume), float(fixed.areas.sum())],
        [abs(component.signed_volume), float(component.areas.sum())],
        rtol=MAX_MESHFIX_CHANGE,
        atol=0,
    )
    if faithful:
        return fixed
    if component.areas.sum() < 0.005 * whole.areas.sum():
        return Surface.joined([])
    raise _cannot_close("repairing it would change its shape")


def _cannot_close(reason: str) -> Unmeasurable:
    return Unmeasurable(
        f"The food's mesh could not be closed, because {reason}, so it has no volume. "
        "Try another photo or mesh of this plate."
    )
