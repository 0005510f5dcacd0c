"""Triangles as bare arrays, for meshes too broken for a solid-modelling library to accept."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import trimesh
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from perbite_core.arrays import Floats, Indices, Mask


@dataclass(frozen=True)
class Edges:
    """Half-edge 3f + k runs from corner k of face f to the next corner."""

    tails: Indices
    heads: Indices
    edge_of: Indices
    """The undirected edge of each half-edge."""
    first: Indices
    """One half-edge of each undirected edge."""
    pairs: Indices
    """(n, 2) half-edges of the edges that have exactly two faces."""
    boundary: Indices
    """Half-edges on the border of a hole."""
    non_manifold: Indices
    """Half-edges of the edges that have more than two faces."""


@dataclass(frozen=True, eq=False)
class Surface:
    vertices: Floats
    faces: Indices

    @classmethod
    def of(cls, mesh: trimesh.Trimesh) -> Surface:
        vertices = np.array(mesh.vertices, dtype=np.float64).reshape(-1, 3)
        return cls(vertices, np.array(mesh.faces, dtype=np.int64).reshape(-1, 3))

    @classmethod
    def joined(cls, parts: list[Surface]) -> Surface:
        vertices: list[Floats] = [np.empty((0, 3))]
        faces: list[Indices] = [np.empty((0, 3), dtype=np.int64)]
        offset = 0
        for part in parts:
            vertices.append(part.vertices)
            faces.append(part.faces + offset)
            offset += len(part.vertices)
        return cls(np.concatenate(vertices), np.concatenate(faces))

    def to_trimesh(self) -> trimesh.Trimesh:
        return trimesh.Trimesh(self.vertices, self.faces, process=False)

    @cached_property
    def edges(self) -> Edges:
        tails, heads = self.faces.ravel(), self.faces[:, [1, 2, 0]].ravel()
        keys = np.minimum(tails, heads) * len(self.vertices) + np.maximum(tails, heads)
        order = np.argsort(keys)
        opens_edge = np.diff(keys[order], prepend=-1) != 0
        starts = np.flatnonzero(opens_edge)
        counts = np.diff(starts, append=len(keys))
        edge_of = np.empty_like(order)
        edge_of[order] = np.cumsum(opens_edge) - 1
        paired = starts[counts == 2]
        return Edges(
            tails,
            heads,
            edge_of,
            first=order[starts],
            pairs=np.column_stack([order[paired], order[paired + 1]]),
            boundary=order[starts[counts == 1]],
            non_manifold=np.flatnonzero(counts[edge_of] > 2),
        )

    @cached_property
    def is_closed(self) -> bool:
        """Whether every edge has two faces, wound the same way."""
        edges = self.edges
        if len(edges.boundary) or len(edges.non_manifold):
            return False
        return bool(np.all(edges.tails[edges.pairs[:, 0]] == edges.heads[edges.pairs[:, 1]]))

    @cached_property
    def area_vectors(self) -> Floats:
        first, second, third = (self.vertices[corner] for corner in self.faces.T)
        return np.cross(second - first, third - first) / 2

    @cached_property
    def areas(self) -> Floats:
        return np.asarray(np.linalg.norm(self.area_vectors, axis=1))

    @cached_property
    def signed_volume(self) -> float:
        """The enclosed volume if the surface is closed; otherwise only an estimate of it."""
        if len(self.faces) == 0:
            return 0.0
        corners = self.vertices[self.faces[:, 0]]
        return float(np.sum((corners - corners.mean(axis=0)) * self.area_vectors)) / 3

    @cached_property
    def size(self) -> float:
        """The longest side of the bounding box."""
        return float(np.ptp(self.vertices, axis=0).max()) if len(self.vertices) else 0.0

    @cached_property
    def vertex_components(self) -> Indices:
        """Which connected component each vertex is in."""
        return component_labels(
            len(self.vertices), self.faces[:, :2].ravel(), self.faces[:, 1:].ravel()
        )

    def components(self) -> list[Surface]:
        labels = self.vertex_components[self.faces[:, 0]]
        order = np.argsort(labels, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
        return [self.only(group) for group in groups if len(group)]

    def only(self, chosen: Mask | Indices) -> Surface:
        """The chosen faces and the vertices that they use."""
        used, faces = np.unique(self.faces[chosen], return_inverse=True)
        return Surface(self.vertices[used], faces.reshape(-1, 3))

    def flipped(self) -> Surface:
        return Surface(self.vertices, self.faces[:, ::-1])

    def sample(self, count: int) -> Floats:
        """(count, 3) points, uniform by area and the same each time."""
        return np.asarray(trimesh.sample.sample_surface(self.to_trimesh(), count, seed=0)[0])

    def split_edges(self, chosen: Mask, points: Floats) -> Surface:
        """Put a new vertex on each chosen undirected edge, and divide the faces beside it."""
        new = np.full(len(chosen), -1)
        new[chosen] = len(self.vertices) + np.arange(len(points))
        middles = new[self.edges.edge_of].reshape(-1, 3)
        counts = np.sum(middles >= 0, axis=1)
        faces = [self.faces[counts == 0]]
        # Corners are 0-2 and the middles that follow them 3-5, turned so that the first edge is
        # split and, unless all are, the last is not.
        for count, pattern in (
            (1, [[0, 3, 2], [3, 1, 2]]),
            (2, [[3, 1, 4], [0, 3, 4], [0, 4, 2]]),
            (3, [[0, 3, 5], [3, 1, 4], [4, 2, 5], [3, 4, 5]]),
        ):
            rows = np.flatnonzero(counts == count)
            split = middles[rows] >= 0
            start = np.argmax(split & ~np.roll(split, 1, axis=1), axis=1)
            turned = rows[:, None], (start[:, None] + np.arange(3)) % 3
            faces.append(
                np.hstack([self.faces[turned], middles[turned]])[:, pattern].reshape(-1, 3)
            )
        return Surface(np.concatenate([self.vertices, points]), np.concatenate(faces))


def component_labels(count: int, first: Indices, second: Indices) -> Indices:
    """The connected components of a graph of `count` nodes, with edges first[i], second[i]."""
    links = coo_array((np.ones(len(first), dtype=bool), (first, second)), shape=(count, count))
    return np.asarray(connected_components(links, directed=False)[1], dtype=np.int64)


def basis_from_z(direction: Floats) -> Floats:
    """The rows of a right-handed frame whose z axis is `direction`."""
    z = direction / np.linalg.norm(direction)
    helper = np.eye(3)[0 if abs(z[0]) < 0.9 else 1]
    x = helper - (helper @ z) * z
    x /= np.linalg.norm(x)
    return np.array([x, np.cross(z, x), z])
