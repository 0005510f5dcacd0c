"""Chamfer after ICP as Open3D computes it, from our samples and our starting poses."""

import numpy as np
import trimesh

from perbite_core.geometry.chamfer import sample_pair
from perbite_core.geometry.registration import starting_poses


def open3d_chamfer_mm(mesh: trimesh.Trimesh, reference: trimesh.Trimesh, icp_points: int) -> float:
    """Open3D's default point-to-point ICP on `icp_points` a mesh, then Chamfer on all points."""
    import open3d

    open3d.utility.set_max_threads(1)
    icp = open3d.pipelines.registration.registration_icp

    def cloud(points_mm: np.ndarray) -> open3d.geometry.PointCloud:
        return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points_mm))

    def distance_mm(pose: np.ndarray, count: int | None) -> float:
        ours = cloud(moving.points_mm[:count]).transform(pose)
        theirs = cloud(fixed.points_mm[:count])
        there = np.mean(ours.compute_point_cloud_distance(theirs))
        return float(there + np.mean(theirs.compute_point_cloud_distance(ours)))

    moving, fixed = sample_pair(mesh, reference)
    source, target = cloud(moving.points_mm[:icp_points]), cloud(fixed.points_mm[:icp_points])
    poses = [icp(source, target, 1e4, at).transformation for at in starting_poses(moving, fixed)]
    return distance_mm(min(poses, key=lambda pose: distance_mm(pose, icp_points)), None)
