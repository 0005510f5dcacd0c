"""Repairs to how triangles are joined. None of them moves the surface."""

import numpy as np
from scipy.spatial import KDTree

from perbite_core.geometry.mesh.surface import Surface, component_labels

SEAM_WIDTH_PER_SIZE = 2e-5
"""Wide enough for coordinates rounded in a text file, and far below any real edge."""


def weld(surface: Surface) -> Surface:
    """Join the two sides of every seam, and drop collapsed and repeated faces."""
    if surface.is_closed:
        return surface
    edges = surface.edges
    on_border = np.zeros(len(surface.vertices), dtype=bool)
    on_border[edges.tails[edges.boundary]] = on_border[edges.heads[edges.boundary]] = True
    border = np.flatnonzero(on_border)
    places, place_of = np.unique(surface.vertices[border], axis=0, return_inverse=True)
    near = KDTree(places).query_pairs(SEAM_WIDTH_PER_SIZE * surface.size, output_type="ndarray")
    groups = component_labels(len(places), near[:, 0], near[:, 1])[place_of.ravel()]
    target = np.arange(len(surface.vertices))
    target[border] = border[np.unique(groups, return_index=True)[1]][groups]

    faces = target[surface.faces]
    corners = np.sort(faces, axis=1)
    order = np.lexsort((corners[:, 2], corners[:, 0] * len(target) + corners[:, 1]))
    keep = np.all(np.diff(corners, axis=1) != 0, axis=1)
    keep[order[1:]] &= np.any(np.diff(corners[order], axis=0) != 0, axis=1)
    if keep.all() and np.array_equal(faces, surface.faces):
        return surface
    return Surface(surface.vertices, faces).only(keep)


def fix_winding(surface: Surface) -> Surface:
    """Turn over the faces that disagree with most of their piece."""
    edges, count = surface.edges, len(surface.faces)
    disagree = edges.tails[edges.pairs[:, 0]] == edges.tails[edges.pairs[:, 1]]
    if not disagree.any():
        return surface
    # Each face is two nodes, as it is and turned over. A piece then falls into two groups, one
    # for each way of winding it.
    first, second = (edges.pairs // 3).T
    labels = component_labels(
        2 * count,
        np.concatenate([first, first + count]),
        np.concatenate([second + count * disagree, second + count * ~disagree]),
    )
    kept, turned = labels[:count], labels[count:]
    votes = np.bincount(kept, minlength=2 * count)
    turn = (votes[turned] > votes[kept]) | ((votes[turned] == votes[kept]) & (turned < kept))
    return Surface(surface.vertices, np.where(turn[:, None], surface.faces[:, ::-1], surface.faces))


def separate_sheets(surface: Surface) -> Surface:
    """Part the sheets that meet along an edge, so that no edge has more than two faces."""
    if len(surface.edges.non_manifold) == 0:
        return surface
    parted = _one_vertex_per_fan(surface)
    keep = np.ones(len(parted.faces), dtype=bool)
    keep[parted.edges.non_manifold // 3] = False
    # A sheet that touches itself cannot be parted; it is left with a small hole instead.
    return parted if keep.all() else _one_vertex_per_fan(parted.only(keep))


def _one_vertex_per_fan(surface: Surface) -> Surface:
    tails = surface.edges.tails
    first, second = surface.edges.pairs.T
    after_first, after_second = (half - half % 3 + (half + 1) % 3 for half in (first, second))
    alike = tails[first] == tails[second]
    fans = component_labels(
        len(tails),
        np.concatenate([first, after_first]),
        np.concatenate(
            [np.where(alike, second, after_second), np.where(alike, after_second, second)]
        ),
    )
    vertices = np.empty((fans.max(initial=-1) + 1, 3))
    vertices[fans] = surface.vertices[tails]
    return Surface(vertices, fans.reshape(-1, 3))
