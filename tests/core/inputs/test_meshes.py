import json
import struct
from pathlib import Path

import numpy as np
import pytest
import trimesh

from perbite_core.errors import Unmeasurable
from perbite_core.geometry.mesh.volume import closed_volume_ml
from perbite_core.inputs import meshes
from perbite_core.inputs.meshes import MESH_SUFFIXES, ply_bytes, read_mesh


def block() -> trimesh.Trimesh:
    return trimesh.creation.box((10, 20, 30))


def exported(mesh: trimesh.Trimesh, kind: str, **options: str) -> bytes:
    data = mesh.export(file_type=kind, **options)
    return data.encode() if isinstance(data, str) else data


@pytest.mark.parametrize("suffix", MESH_SUFFIXES)
def test_every_format_reads_back_closed(suffix: str) -> None:
    mesh = read_mesh(exported(block(), suffix[1:]), suffix.upper())
    assert closed_volume_ml(mesh) == pytest.approx(6)


def test_a_scene_is_flattened_with_its_scaled_and_mirrored_placements() -> None:
    scene = trimesh.Scene()
    scene.add_geometry(block(), transform=np.diag([2.0, 2, 2, 1]))
    mirror = np.diag([-1.0, 1, 1, 1])
    mirror[0, 3] = 100
    scene.add_geometry(block(), transform=mirror)
    mesh = read_mesh(scene.export(file_type="glb"), ".glb")
    assert closed_volume_ml(mesh) == pytest.approx(48 + 6)
    assert mesh.bounds[:, 0] == pytest.approx([-10, 105])


def test_written_ply_keeps_solids_that_touch_at_an_edge_closed() -> None:
    pair = block() + block().apply_translation((10, 20, 0))
    pair.apply_translation((1e6 / 3, 0, 0))
    mesh = read_mesh(ply_bytes(pair), ".ply")
    assert np.array_equal(mesh.vertices, pair.vertices)
    assert closed_volume_ml(mesh) == closed_volume_ml(pair)


def test_an_empty_mesh_is_written_but_not_accepted_as_input() -> None:
    with pytest.raises(Unmeasurable, match="no surface"):
        read_mesh(ply_bytes(trimesh.Trimesh()), ".ply")


@pytest.mark.parametrize("suffix", MESH_SUFFIXES)
@pytest.mark.parametrize("data", [b"", b"not a mesh at all\n" * 9, bytes(range(256))])
def test_other_content_is_refused(suffix: str, data: bytes) -> None:
    with pytest.raises(Unmeasurable):
        read_mesh(data, suffix)


@pytest.mark.parametrize(
    ("kind", "options"),
    [("ply", {}), ("ply", {"encoding": "ascii"}), ("glb", {}), ("stl", {}), ("off", {})],
)
def test_a_file_cut_short_is_refused(kind: str, options: dict[str, str]) -> None:
    data = exported(trimesh.creation.icosphere(2), kind, **options)
    with pytest.raises(Unmeasurable):
        read_mesh(data[: len(data) * 9 // 10], f".{kind}")


def test_bad_numbers_are_refused() -> None:
    mesh = block()
    mesh.vertices[0, 0] = np.nan
    with pytest.raises(Unmeasurable, match="not finite"):
        read_mesh(ply_bytes(mesh), ".ply")
    mesh = block()
    mesh.faces[0, 0] = 99
    with pytest.raises(Unmeasurable, match="not a complete"):
        read_mesh(ply_bytes(mesh), ".ply")


def test_limits_are_stated(monkeypatch: pytest.MonkeyPatch) -> None:
    with pytest.raises(Unmeasurable, match=r"\.ply, \.obj"):
        read_mesh(b"", ".fbx")
    monkeypatch.setattr(meshes, "MAX_FACES", 11)
    with pytest.raises(Unmeasurable, match="12 faces, and the limit is 11"):
        read_mesh(ply_bytes(block()), ".ply")


@pytest.mark.parametrize("kind", ["ply", "obj", "stl", "off"])
def test_too_many_faces_are_refused_before_they_are_parsed(kind, monkeypatch) -> None:
    data = exported(block(), kind)
    monkeypatch.setattr(meshes, "MAX_FACES", 12)
    assert len(read_mesh(data, f".{kind}").faces) == 12
    monkeypatch.setattr(meshes, "MAX_FACES", 11)
    monkeypatch.delattr(meshes, "_scene")
    with pytest.raises(Unmeasurable, match="12 faces, and the limit is 11"):
        read_mesh(data, f".{kind}")


@pytest.mark.parametrize(
    ("extension", "name"),
    [("KHR_draco_mesh_compression", "Draco"), ("EXT_meshopt_compression", "Meshopt")],
)
def test_a_compressed_mesh_is_named_as_such(extension: str, name: str) -> None:
    data = trimesh.exchange.gltf.export_glb(
        block(), tree_postprocessor=lambda tree: tree.update(extensionsRequired=[extension])
    )
    with pytest.raises(Unmeasurable, match=f"compressed with {name}"):
        read_mesh(data, ".glb")


def test_a_buffer_in_another_file_is_not_read(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    data = exported(block(), "glb")
    (length,) = struct.unpack_from("<I", data, 12)
    header = json.loads(data[20 : 20 + length])
    (tmp_path / "block.bin").write_bytes(data[28 + length :])
    header["buffers"][0]["uri"] = "block.bin"
    text = json.dumps(header).encode()
    outside = struct.pack("<4sIII4s", b"glTF", 2, 20 + len(text), len(text), b"JSON") + text
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Unmeasurable, match="self-contained"):
        read_mesh(outside, ".glb")
