"""Patching the holes in a surface, without closing the hole in a ring."""

from collections import defaultdict
from collections.abc import Callable

import manifold3d
import numpy as np
from skimage.measure import points_in_poly

from perbite_core.arrays import Floats, Indices
from perbite_core.geometry.mesh.surface import Surface, basis_from_z

SAME_PLANE_PER_WIDTH = 0.06


def fill_holes(surface: Surface, wanted: Callable[[Floats], bool] | None = None) -> Surface:
    """Patch each hole, or each whose (n, 3) border is `wanted`.

    The open underside of a bagel has two borders, one inside the other. They get one patch
    between them, where a patch each would plug the bagel.
    """
    by_component = defaultdict(list)
    for loop in _boundary_loops(surface):
        if wanted is None or wanted(surface.vertices[loop]):
            by_component[surface.vertex_components[loop[0]]].append(loop)
    if not by_component:
        return surface

    vertices, faces = [surface.vertices], [surface.faces]
    taken = _edges_between_border_vertices(surface)
    for loops in by_component.values():
        for group in _nested(surface.vertices, loops):
            patch = _flat_patch(surface.vertices, group)
            if patch is not None and not _reuses_an_edge(patch, group, taken):
                faces.append(patch)
                continue
            for loop in group:
                hub = np.full(len(loop), len(surface.vertices) + len(vertices) - 1)
                faces.append(np.column_stack([loop, np.roll(loop, -1), hub]))
                vertices.append(surface.vertices[loop].mean(axis=0, keepdims=True))
    return Surface(np.concatenate(vertices), np.concatenate(faces))


def _boundary_loops(surface: Surface) -> list[Indices]:
    """Simple loops of vertices, each in the direction in which its patch must be wound."""
    edges = surface.edges
    onward: dict[int, list[int]] = defaultdict(list)
    for tail, head in zip(
        edges.tails[edges.boundary].tolist(), edges.heads[edges.boundary].tolist(), strict=True
    ):
        onward[head].append(tail)
    loops: list[Indices] = []
    for start in list(onward):
        path, place = [start], {start: 0}
        while onward[path[-1]]:
            vertex = onward[path[-1]].pop()
            if vertex not in place:
                place[vertex] = len(path)
                path.append(vertex)
                continue
            loops.append(np.array(path[place[vertex] :]))
            while path[-1] != vertex:
                del place[path.pop()]
    return loops


def _nested(vertices: Floats, loops: list[Indices]) -> list[list[Indices]]:
    """Each outer border, followed by the islands that lie in its plane and inside it."""
    spans = np.array([_area_vector(vertices[loop]) for loop in loops])
    areas = np.linalg.norm(spans, axis=1)
    corners = vertices[[loop[0] for loop in loops]]
    free = np.ones(len(loops), dtype=bool)
    groups = []
    for outer in np.argsort(-areas):
        if not free[outer]:
            continue
        free[outer] = False
        groups.append([loops[outer]])
        if areas[outer] == 0 or len(loops[outer]) == 3:
            continue
        border, axes = vertices[loops[outer]], basis_from_z(spans[outer])
        offsets = (corners - border.mean(axis=0)) @ axes[2]
        level = np.abs(offsets) < SAME_PLANE_PER_WIDTH * np.sqrt(areas[outer])
        islands = np.flatnonzero(free & level & (spans @ axes[2] < -0.9 * areas))
        if len(islands):
            islands = islands[points_in_poly(corners[islands] @ axes[:2].T, border @ axes[:2].T)]
            free[islands] = False
            groups[-1] += [loops[island] for island in islands]
    return groups


def _flat_patch(vertices: Floats, group: list[Indices]) -> Indices | None:
    """Triangles across the borders, or None if they are too bent to be seen from one side."""
    border = vertices[group[0]]
    span = _area_vector(border)
    width = np.sqrt(np.linalg.norm(span))
    if width == 0:
        return None
    axes = basis_from_z(span)
    if len(group) == 1 and np.ptp(border @ axes[2]) > SAME_PLANE_PER_WIDTH * width:
        return None
    triangles = manifold3d.triangulate([vertices[loop] @ axes[:2].T for loop in group])
    return np.asarray(np.concatenate(group)[triangles])


def _edges_between_border_vertices(surface: Surface) -> set[tuple[int, int]]:
    edges = surface.edges
    on_border = np.zeros(len(surface.vertices), dtype=bool)
    on_border[edges.tails[edges.boundary]] = True
    between = on_border[edges.tails] & on_border[edges.heads]
    return set(zip(edges.tails[between].tolist(), edges.heads[between].tolist(), strict=True))


def _reuses_an_edge(patch: Indices, group: list[Indices], taken: set[tuple[int, int]]) -> bool:
    halves = list(zip(patch.ravel().tolist(), patch[:, [1, 2, 0]].ravel().tolist(), strict=True))
    complete = len(patch) == sum(map(len, group)) + 2 * len(group) - 4
    return not (complete and len(set(halves)) == len(halves) and taken.isdisjoint(halves))


def _area_vector(border: Floats) -> Floats:
    spokes = border - border[0]
    return np.asarray(np.cross(spokes[:-1], spokes[1:]).sum(axis=0) / 2)
