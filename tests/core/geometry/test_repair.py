import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from perbite_core.errors import Unmeasurable
from perbite_core.geometry.mesh import repair
from perbite_core.geometry.mesh.repair import close_mesh
from perbite_core.geometry.mesh.volume import closed_volume_ml
from tests.plated_meshes import bagel, ball, block, to_trimesh, unwelded, without_faces


def closed_ml(mesh: trimesh.Trimesh) -> float:
    return closed_volume_ml(close_mesh(mesh)[0])


def test_a_sound_mesh_is_left_alone() -> None:
    mesh = to_trimesh(ball(20) + ball(5, 40))
    closed, steps = close_mesh(mesh)
    assert steps == ()
    assert np.array_equal(closed.triangles, mesh.triangles)


def test_an_inside_out_mesh_records_twice_its_volume() -> None:
    mesh = to_trimesh(block((10, 20, 30)))
    mesh.invert()
    closed, (step,) = close_mesh(mesh)
    assert closed_volume_ml(closed) == pytest.approx(6)
    assert (step.name, step.volume_change_ml) == ("turn_right_side_out", pytest.approx(12))


def test_a_bagel_with_no_underside_keeps_its_hole() -> None:
    mesh = to_trimesh(bagel())
    closed, _ = close_mesh(without_faces(mesh, mesh.triangles_center[:, 2] < 0))
    assert closed.euler_number == 0
    assert closed.volume == pytest.approx(mesh.volume / 2)


def test_overlap_is_counted_once_and_an_inner_wall_not_at_all() -> None:
    first, second = ball(20), ball(15, 20)
    inner = to_trimesh(ball(18))
    inner.invert()
    mesh = to_trimesh(first) + to_trimesh(second) + inner
    assert closed_ml(mesh) == pytest.approx((first + second).volume() / 1000)


def test_a_shell_with_an_opening_is_filled_but_an_open_cup_is_not() -> None:
    shell = ball(40) - ball(38.5)
    assert closed_ml(to_trimesh(shell - block((6, 6, 50)))) == pytest.approx(
        ball(40).volume() / 1000, rel=0.04
    )
    cup = shell.trim_by_plane((0, 0, 1), 0)
    assert closed_ml(to_trimesh(cup)) == pytest.approx(cup.volume() / 1000)


def test_solids_welded_along_an_edge_keep_their_volume() -> None:
    pair = to_trimesh(block((10, 10, 10))) + to_trimesh(block((10, 10, 10), 10, 10))
    assert closed_ml(unwelded(pair)) == pytest.approx(2)


def test_specks_are_dropped_and_a_pea_is_not() -> None:
    closed, steps = close_mesh(to_trimesh(ball(30) + ball(4, 50) + ball(1, 80)))
    assert closed.body_count == 2
    assert steps[-1].volume_change_ml == pytest.approx(-ball(1).volume() / 1000)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10_000), lost=st.floats(0, 0.1), inverted=st.floats(0, 1))
def test_random_damage_is_repaired(seed: int, lost: float, inverted: float) -> None:
    rng = np.random.default_rng(seed)
    sound = to_trimesh(bagel() + ball(20, 35))
    faces = np.where(
        rng.random((len(sound.faces), 1)) < inverted, sound.faces[:, ::-1], sound.faces
    )
    faces = np.concatenate([faces[rng.random(len(faces)) >= lost], faces[:5], [[0, 0, 1]]])
    damaged = trimesh.Trimesh(sound.vertices, faces, process=False)
    assert closed_ml(damaged) == pytest.approx(sound.volume / 1000, rel=0.01)


def test_a_sheet_has_no_volume() -> None:
    mesh = to_trimesh(ball(40))
    with pytest.raises(Unmeasurable, match="open sheet"):
        close_mesh(without_faces(mesh, mesh.triangles_center[:, 2] < 37))


def twisted_ball() -> trimesh.Trimesh:
    """A sphere with a small cross-cap, which no way of winding its faces can make consistent."""
    mesh = trimesh.creation.icosphere(4, 30)
    gap = np.linalg.norm(mesh.triangles_center - [0, 0, 30], axis=1) < 4
    torn = without_faces(mesh, gap)
    border = torn.edges_unique[np.bincount(torn.edges_unique_inverse) == 1]
    ring = np.unique(border)
    ring = ring[np.argsort(np.arctan2(*mesh.vertices[ring, :2].T))]
    target = np.arange(len(mesh.vertices))
    target[ring[len(ring) // 2 :]] = ring[: len(ring) // 2]
    return trimesh.Trimesh(mesh.vertices, target[torn.faces], process=False)


def test_pymeshfix_repairs_one_piece_and_spares_the_other() -> None:
    other = ball(20, 80)
    closed, steps = close_mesh(twisted_ball() + to_trimesh(other))
    assert "pymeshfix" in [step.name for step in steps]
    assert closed.volume == pytest.approx(4 / 3 * np.pi * 30**3 + other.volume(), rel=0.01)


def test_a_closed_but_wrong_answer_from_pymeshfix_is_refused(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    shrunk = to_trimesh(ball(25))
    monkeypatch.setattr(
        repair.pymeshfix, "clean_from_arrays", lambda *_, **__: (shrunk.vertices, shrunk.faces)
    )
    with pytest.raises(Unmeasurable, match="would change its shape"):
        close_mesh(twisted_ball())
