import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from perbite_core.errors import Unmeasurable
from perbite_core.evaluation.mesh_score import score_mesh
from perbite_core.geometry.chamfer import SAMPLES_PER_MESH, chamfer, mean_distances_mm, sample_pair
from perbite_core.inputs.meshes import ply_bytes
from perbite_core.records.blobs import Blob
from tests.open3d_chamfer import open3d_chamfer_mm


def sphere(radius_mm):
    return trimesh.creation.icosphere(4, radius_mm)


def corner():
    """Three arms of different lengths, which no rotation lays on their mirror image."""
    arms = [trimesh.creation.box(bounds=[(0, 0, 0), end]) for end in 8 + np.diag([70, 50, 35])]
    return trimesh.util.concatenate(arms)


def dented_ring():
    ring = trimesh.creation.torus(40, 12)
    ring.vertices[:, 2] *= 1 - 0.5 * (ring.vertices[:, 0] > 45)
    return ring


def floor_mm(mesh):
    """Among random points of density d, the nearest is 1 / (2 sqrt d) away, in both ways."""
    return np.sqrt(mesh.area / SAMPLES_PER_MESH)


def test_concentric_spheres_are_their_gap_apart_each_way():
    inner, outer = sample_pair(sphere(30), sphere(40))
    # Sampling adds about the spacing squared over twice the gap.
    assert mean_distances_mm(inner.points_mm, outer.points_mm) == pytest.approx((10, 10), abs=0.05)


def test_aligned_spheres_score_a_little_under_twice_their_gap():
    # Off centre by t, the sum is less by t^2 (1/r - 1/R) / 3, until the spheres touch.
    touching_mm = 20 - 10**2 * (1 / 30 - 1 / 40) / 3
    assert chamfer(sphere(30), sphere(40)).distance_mm == pytest.approx(touching_mm, abs=0.1)


def test_a_copy_scores_the_spacing_of_its_samples():
    assert chamfer(sphere(40), sphere(40)).distance_mm == pytest.approx(
        floor_mm(sphere(40)), rel=0.02
    )


def test_the_directions_differ_for_a_square_within_a_longer_sheet():
    def sheet(length_mm):
        corners = [(0, 0, 0), (length_mm, 0, 0), (length_mm, 20, 0), (0, 20, 0)]
        return trimesh.Trimesh(corners, [(0, 1, 2), (0, 2, 3)])

    # 60 of the 100 mm overhang, by 15 mm on average.
    score = chamfer(sheet(40), sheet(100))
    assert score.from_reference_mm == pytest.approx(0.6 * 15, abs=0.25)
    assert score.to_reference_mm < 0.4


def test_a_larger_copy_keeps_its_error():
    score = chamfer(sphere(44), sphere(40))
    assert score.distance_mm == pytest.approx(8, abs=0.15)
    assert score.size_ratio == pytest.approx(1.1)
    np.testing.assert_allclose(score.pose[:3, :3] @ score.pose[:3, :3].T, np.eye(3), atol=1e-9)


def test_a_mirror_image_is_not_mirrored_back():
    score = chamfer(corner().apply_scale([-1, 1, 1]), corner())
    assert np.linalg.det(score.pose) == pytest.approx(1)
    assert score.distance_mm > 2 * floor_mm(corner())


@pytest.mark.parametrize("make", [corner, dented_ring])
@settings(max_examples=2, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 2**32))
def test_the_score_does_not_depend_on_how_a_mesh_lies(make, seed):
    random, mesh = np.random.default_rng(seed), make()
    vertices = Rotation.random(rng=random).apply(np.array(mesh.vertices)) + random.normal(0, 500, 3)
    moved = trimesh.Trimesh(vertices, random.permutation(mesh.faces), process=False)
    unmoved_mm = chamfer(mesh, mesh).distance_mm
    assert chamfer(moved, mesh).distance_mm == pytest.approx(unmoved_mm, abs=0.1)


def test_a_mesh_without_area_is_refused():
    line = trimesh.Trimesh([(0, 0, 0), (1, 0, 0), (2, 0, 0)], [(0, 1, 2)], process=False)
    with pytest.raises(Unmeasurable, match="no area"):
        chamfer(line, corner())


def test_the_stage_is_repeatable_and_flags_a_reference_in_metres():
    mesh, metres = (Blob("m.ply", ply_bytes(corner().apply_scale(s))) for s in (1, 0.001))
    first, second = score_mesh(mesh, mesh), score_mesh(mesh, mesh)
    assert first.chamfer_mm == second.chamfer_mm == first.to_reference_mm + first.from_reference_mm
    assert first.flags == ()
    assert score_mesh(mesh, metres).flags == ("reference_not_in_mm",)
    assert score_mesh(None, mesh).chamfer_mm is None


@pytest.mark.parametrize("make", [corner, dented_ring])
@pytest.mark.optional
def test_open3d_finds_the_same_distances_and_no_better_pose(make):
    open3d = pytest.importorskip("open3d", exc_type=ImportError)
    mesh, reference = make().apply_scale([1.15, 0.95, 1.05]), make()
    mesh.apply_transform(trimesh.transformations.euler_matrix(1, 2, 3))
    score = chamfer(mesh, reference)
    assert score.distance_mm <= open3d_chamfer_mm(mesh, reference, icp_points=1024)

    open3d.utility.random.seed(0)
    ours, theirs = (
        open3d.geometry.TriangleMesh(
            open3d.utility.Vector3dVector(np.array(one.vertices)),
            open3d.utility.Vector3iVector(np.array(one.faces)),
        ).sample_points_uniformly(SAMPLES_PER_MESH)
        for one in (mesh.apply_transform(score.pose), reference)
    )
    # Open3D draws its own samples, and two draws differ by about 1%.
    assert score.to_reference_mm == pytest.approx(
        np.mean(ours.compute_point_cloud_distance(theirs)), rel=0.04
    )
    assert score.from_reference_mm == pytest.approx(
        np.mean(theirs.compute_point_cloud_distance(ours)), rel=0.04
    )
