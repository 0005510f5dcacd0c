"""Rigid ICP between two surfaces: rotation and translation, never scale or a mirror."""

from dataclasses import dataclass

import numpy as np
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from perbite_core.arrays import Floats
from perbite_core.errors import Unmeasurable

# Poses kept, points moved, points searched and steps. Most starts are hopeless, and a few
# points are enough to show it.
_ROUNDS = ((48, 96, 1024, 7), (12, 384, 8192, 6), (3, 1536, 16384, 4), (1, 4096, 16384, 4))


@dataclass(frozen=True)
class Samples:
    """Points spread evenly over a surface, in random order, so that any prefix is a sample too."""

    points_mm: Floats
    normals: Floats
    frame: Floats
    """(4, 4) from the surface's centroid and principal axes to its own coordinates."""
    spreads_mm: Floats
    """The standard deviation along each principal axis, least first."""

    @classmethod
    def of(cls, mesh: trimesh.Trimesh, count: int, seed: int) -> Samples:
        corners = np.asarray(mesh.vertices, float)[mesh.faces]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        areas = np.linalg.norm(normals, axis=1)
        if not 0 < areas.sum() < np.inf:
            raise Unmeasurable("The mesh has no area. Export it again as a triangle mesh.")
        shares = areas / areas.sum()
        points, faces = trimesh.sample.sample_surface(mesh, count, seed=seed)[:2]

        # Exact moments of the triangles, so that two copies of a mesh get the same frame.
        centroid = shares @ corners.mean(axis=1)
        spokes = corners - centroid
        spokes = np.concatenate([spokes, spokes.sum(axis=1, keepdims=True)], axis=1)
        spokes = (spokes * np.sqrt(shares / 12)[:, None, None]).reshape(-1, 3)
        variances, axes = np.linalg.eigh(spokes.T @ spokes)
        frame = _poses(axes * np.sign(np.linalg.det(axes)), centroid)
        return cls(points, normals[faces] / areas[faces, None], frame, np.sqrt(abs(variances)))


def starting_poses(moving: Samples, fixed: Samples) -> Floats:
    """(48, 4, 4): principal axes laid on principal axes in every way, and rotations between those.

    They follow the surfaces' own frames, so where a surface happens to lie does not matter.
    """
    # Food is often round about one axis, and then the other two say little.
    odd_axis = np.eye(3)[0 if np.diff(fixed.spreads_mm, 2)[0] < 0 else 2]
    rotations = Rotation.from_rotvec(np.outer(np.radians(np.arange(0, 360, 22.5)), odd_axis))
    between = rotations[np.arange(16) % 4 > 0].as_matrix()
    flipped = between @ np.diag([-1, 1, -1])
    rotations = np.concatenate([Rotation.create_group("O").as_matrix(), between, flipped])
    return np.asarray(fixed.frame @ _poses(rotations, np.zeros(3)) @ np.linalg.inv(moving.frame))


def register(moving: Samples, fixed: Samples) -> Floats:
    """The (4, 4) pose of `moving` with the least two-way mean distance that ICP can find."""
    poses = starts = starting_poses(moving, fixed)
    # Few points cannot tell the rotations of a nearly round food apart, and may drift off the right
    # one. So the four starts that match longest axis to longest are judged again in each round.
    rotations = (np.linalg.inv(fixed.frame) @ starts @ moving.frame)[:, :3, :3]
    matched = starts[np.isclose(abs(np.diagonal(rotations, axis1=1, axis2=2)), 1).all(axis=1)]
    for kept, moved, searched, steps in _ROUNDS:
        matcher, poses = _Matcher(moving, fixed, moved, searched), poses[:kept]
        if 1 < kept < len(starts):
            entrants = np.concatenate([poses, matched])
            poses = entrants[np.argsort(matcher.linearise(entrants)[0])[:kept]]
        poses = _descend(matcher, poses, steps)
    return np.asarray(poses[0])


def transformed(poses: Floats, points_mm: Floats) -> Floats:
    """(..., 4, 4) poses and (n, 3) points to (..., n, 3) points."""
    return np.asarray(points_mm @ np.swapaxes(poses[..., :3, :3], -1, -2) + poses[..., None, :3, 3])


def search_tree(points_mm: Floats) -> KDTree:
    # For queries that lie off the surface, these settings take a third less time.
    return KDTree(points_mm, leafsize=48, balanced_tree=False, compact_nodes=False)


class _Matcher:
    def __init__(self, moving: Samples, fixed: Samples, moved: int, searched: int) -> None:
        self._moving, self._fixed, self._count = moving, fixed, moved
        self._moving_tree = search_tree(moving.points_mm[:searched])
        self._fixed_tree = search_tree(fixed.points_mm[:searched])
        self.pivot_mm = fixed.frame[:3, 3]

    def linearise(self, poses: Floats) -> list[Floats]:
        """For each pose: the mean distance, its gradient, and point and plane curvatures."""
        moving, fixed, count = self._moving, self._fixed, self._count
        moved = transformed(poses, moving.points_mm[:count])
        forward = self._fixed_tree.query(moved)[1]
        returned = transformed(np.linalg.inv(poses), fixed.points_mm[:count])
        backward = self._moving_tree.query(returned)[1]
        rotated_normals = moving.normals[backward] @ np.swapaxes(poses[:, :3, :3], 1, 2)

        sources = np.hstack([moved, transformed(poses, moving.points_mm[backward])])
        targets = np.hstack(
            [fixed.points_mm[forward], np.broadcast_to(fixed.points_mm[:count], moved.shape)]
        )
        normals = np.hstack([fixed.normals[forward], rotated_normals])
        gaps, arms = sources - targets, sources - self.pivot_mm
        distances = np.linalg.norm(gaps, axis=2, keepdims=True)
        mean = distances.mean(axis=1, keepdims=True)
        # IRLS: with weights of 1/distance, least squares minimises the unsquared distance.
        roots = (np.maximum(distances, 0.1 * mean) + 1e-12) ** -0.5

        def rates(directions: Floats) -> Floats:
            directions = np.broadcast_to(directions, arms.shape)
            return np.asarray(
                roots * np.concatenate([np.cross(arms, directions), directions], axis=2)
            )

        def curvature(directions: Floats) -> Floats:
            jacobian = rates(directions)
            return np.asarray(np.swapaxes(jacobian, 1, 2) @ jacobian)

        to_points = np.sum([curvature(axis) for axis in np.eye(3)], axis=0)
        return [mean.ravel(), (roots * rates(gaps)).sum(axis=1), to_points, curvature(normals)]


def _descend(matcher: _Matcher, poses: Floats, steps: int) -> Floats:
    """Improves all poses at once, and returns them best first.

    Point-to-plane steps slide fast along a surface but can overshoot; point-to-point steps are
    slow and sure. Each pose blends the two, and is damped more when a step fails, as in
    Levenberg-Marquardt.
    """
    poses, damping = poses.copy(), np.full(len(poses), 0.2)
    known = matcher.linearise(poses)
    distance, gradient, to_points, to_planes = known
    for _ in range(steps):
        blend = to_planes + damping[:, None, None] * (to_points - to_planes)
        step = -(np.linalg.pinv(blend, hermitian=True) @ gradient[..., None])[..., 0]
        rotations = Rotation.from_rotvec(step[:, :3]).as_matrix()
        tried = (
            _poses(rotations, matcher.pivot_mm - rotations @ matcher.pivot_mm + step[:, 3:]) @ poses
        )
        found = matcher.linearise(tried)
        better = found[0] < distance
        for old, new in zip([poses, *known], [tried, *found], strict=True):
            old[better] = new[better]
        damping = np.clip(damping * np.where(better, 0.4, 4), 0.01, 1)
    return poses[np.argsort(distance)]


def _poses(rotations: Floats, shifts_mm: Floats) -> Floats:
    poses = np.zeros((*rotations.shape[:-2], 4, 4))
    poses[..., :3, :3], poses[..., :3, 3], poses[..., 3, 3] = rotations, shifts_mm, 1
    return poses
