"""Finding the inside of a thin double shell whose two walls meet at an opening.

Such a shell is one closed surface, so it passes every other check with a fraction of its volume.
"""

import numpy as np
from scipy import ndimage
from skimage.measure import marching_cubes

from perbite_core.geometry.mesh.surface import Surface

THIN_WALL_PER_SIZE = 0.05
CELLS = 64
SEAL_CELLS = 4
"""Openings up to twice this wide are sealed: an eighth of the shell's width."""
MIN_HOLLOW_SHARE = 0.25
"""A heap of noodles encloses air too, but not in one large room."""


def cavity_filler(solid: Surface, *, on_floor: bool) -> Surface | None:
    """A solid that fills the shell, by voxel closing and flood fill. None if it is not hollow.

    With `on_floor`, the plane through its lowest point counts as one of its walls.
    """
    wall = 2 * solid.signed_volume / solid.areas.sum()
    if wall > THIN_WALL_PER_SIZE * solid.size:
        return None
    margin = SEAL_CELLS + 2
    cell = np.ptp(solid.vertices, axis=0) / CELLS
    if solid.signed_volume > 0.4 * np.prod(cell * CELLS):
        return None
    origin = solid.vertices.min(axis=0) - margin * cell
    in_cells = Surface((solid.vertices - origin) / cell, solid.faces)
    points = in_cells.sample(100_000)
    clear = np.ones((CELLS + 2 * margin + 1,) * 3, dtype=bool)
    clear[tuple(np.rint(points).astype(int).T)] = False
    if on_floor:
        clear[:, :, : margin + 1] = False
    rooms, _ = ndimage.label(ndimage.distance_transform_edt(clear) > SEAL_CELLS)
    outside = rooms == rooms[-1, -1, -1]
    largest_room = np.bincount(rooms[~outside])[1:].max(initial=0)
    if largest_room * np.prod(cell) < MIN_HOLLOW_SHARE * solid.signed_volume:
        return None

    # Just over the sealing distance from the outside lies the shell's outer wall.
    inward = ndimage.distance_transform_edt(~outside) - (SEAL_CELLS + 0.75)
    inward[:, :, : margin + 1] = -1e-3
    if largest_room < MIN_HOLLOW_SHARE * np.sum(inward > 0):
        return None
    vertices, faces, _, _ = marching_cubes(inward, 0)
    core = Surface(vertices * cell + origin, faces.astype(np.int64))
    core = core if core.signed_volume > 0 else core.flipped()
    # The middle of a solid piece is a room as well, and needs no filling.
    return core if core.is_closed and core.signed_volume > 1.5 * solid.signed_volume else None
