"""Ray casting against triangles, through Embree."""

from dataclasses import dataclass

import numpy as np
from embreex import mesh_construction, rtcore_scene


@dataclass(frozen=True)
class Hits:
    face: np.ndarray
    """-1 where the ray met nothing."""
    distance: np.ndarray
    u: np.ndarray
    v: np.ndarray

    def blend(self, per_vertex: np.ndarray, faces: np.ndarray) -> np.ndarray:
        corners = per_vertex.astype("f")[faces[self.face]]
        u, v = (np.where(self.face >= 0, share, 0)[:, None] for share in (self.u, self.v))
        return corners[:, 0] * (1 - u - v) + corners[:, 1] * u + corners[:, 2] * v


class RayScene:
    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        self._scene = rtcore_scene.EmbreeScene()
        mesh_construction.TriangleMesh(self._scene, np.array(vertices, "f"), np.array(faces, "i"))
        a, b, c = np.moveaxis(np.asarray(vertices)[faces], 1, 0)
        self.face_normals = np.cross(b - a, c - a)

    def first_hits(self, origins: np.ndarray, directions: np.ndarray) -> Hits:
        found = self._scene.run(*_packed(origins, directions), output=1)
        return Hits(found["primID"], found["tfar"], found["u"], found["v"])

    def blocked(self, origins: np.ndarray, directions: np.ndarray) -> np.ndarray:
        return self._scene.run(*_packed(origins, directions), query="OCCLUDED") != -1

    def length_inside(self, origin: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """How far each ray runs within the union of closed, possibly overlapping, shells."""
        travelled, inside, winding = np.zeros((3, len(directions)))
        live = np.arange(len(directions))
        for _ in range(80):
            ahead = directions[live]
            hits = self.first_hits(origin + ahead * travelled[live, None], ahead)
            met = hits.face >= 0
            live, step = live[met], hits.distance[met] + 0.005
            if not len(live):
                break
            inside[live] += step * (winding[live] > 0)
            facing = (self.face_normals[hits.face[met]] * ahead[met]).sum(1)
            winding[live] -= np.sign(facing)
            travelled[live] += step
        return inside


def _packed(origins: np.ndarray, directions: np.ndarray) -> list[np.ndarray]:
    return [np.array(rays, "f", order="C") for rays in np.broadcast_arrays(origins, directions)]
