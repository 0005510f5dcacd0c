"""Cutting a solid along a camera's rays."""

from collections.abc import Sequence

import numpy as np
import trimesh
from manifold3d import CrossSection, Manifold, Mesh64

from perbite_core.arrays import Floats
from perbite_core.geometry.camera import Camera


def cut_along_rays(
    solid: trimesh.Trimesh, camera: Camera, regions: Sequence[Sequence[Floats]]
) -> list[trimesh.Trimesh]:
    """The closed part behind each region of the photo, and last whatever is behind none.

    A region is a list of (n, 2) loops of pixels, of which those within another are holes.
    """
    points = camera.to_camera(np.asarray(solid.vertices))
    near, far = max(0.5 * float(points[:, 2].min()), 1.0), 1.5 * float(points[:, 2].max())
    rest = Manifold(Mesh64(np.ascontiguousarray(points), np.array(solid.faces, np.uint64)))
    parts = []
    for loops in regions:
        on_near_plane = [
            camera.to_camera(camera.unproject(loop, np.full(len(loop), near)))[:, :2]
            for loop in loops
        ]
        section = CrossSection.even_odd(on_near_plane)
        frustum = section.extrude(far - near, scale_top=(far / near, far / near))
        part, rest = rest.split(frustum.translate((0, 0, near)))
        parts.append(part.to_mesh64())
    return [
        trimesh.Trimesh(
            np.asarray(one.vert_properties)[:, :3] @ np.array(camera.axes) + camera.position_mm,
            one.tri_verts,
            process=False,
        )
        for one in (*parts, rest.to_mesh64())
    ]
