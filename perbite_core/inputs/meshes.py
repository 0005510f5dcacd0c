"""Mesh files to bare geometry, and back."""

import io
import re

import numpy as np
import trimesh

from perbite_core.errors import Unmeasurable

MESH_SUFFIXES = (".ply", ".obj", ".glb", ".stl", ".off")
MAX_FACES = 10_000_000
"""Image-to-3D models give about a million faces at their finest; scanners a few million."""
_PACKING = re.compile(rb'"extensionsRequired"\s*:\s*\[[^]]*_(draco|meshopt)_')


def read_mesh(data: bytes, suffix: str) -> trimesh.Trimesh:
    """All the triangles in a file as one mesh, placed as its scene places them, without colour."""
    kind = suffix.lower().removeprefix(".")
    if f".{kind}" not in MESH_SUFFIXES:
        raise Unmeasurable(
            f"Meshes of type '{suffix}' cannot be read. "
            f"Export the mesh as one of {', '.join(MESH_SUFFIXES)}."
        )
    if kind == "glb" and (
        packing := _PACKING.search(data, 0, 20 + int.from_bytes(data[12:16], "little"))
    ):
        raise Unmeasurable(
            f"The mesh is compressed with {packing[1].decode().title()}, which cannot be read. "
            "Export it again with compression turned off."
        )
    _refuse_if_too_many(_faces_at_a_glance(data, kind))
    try:
        scene = _scene(data, kind)
    except Exception as error:  # The parsers raise whatever their first bad byte leads to.
        raise _damaged(kind) from error
    parts = [scene.geometry[scene.graph[node][1]] for node in scene.graph.nodes_geometry]
    parts = [part for part in parts if isinstance(part, trimesh.Trimesh) and len(part.faces)]
    face_count = sum(len(part.faces) for part in parts)
    if face_count == 0:
        raise Unmeasurable(
            "The mesh file holds no surface: it is empty, damaged or only a cloud of points. "
            "Export it again as a triangle mesh."
        )
    _refuse_if_too_many(face_count)
    if face_count < _declared_faces(data, kind):
        raise _damaged(kind)

    for part in parts:
        if part.faces.min() < 0 or part.faces.max() >= len(part.vertices):
            raise _damaged(kind)
        part.visual = trimesh.visual.ColorVisuals()  # Or joining the parts would pack textures.
    mesh: trimesh.Trimesh = scene.to_mesh()
    if not np.isfinite(mesh.vertices).all():
        raise Unmeasurable(
            "The mesh has coordinates that are not finite numbers. Generate or export it again."
        )
    if mesh.is_watertight:
        return mesh
    # STL repeats every corner, and the other formats repeat those on a texture's seams.
    distinct, index = np.unique(mesh.vertices, axis=0, return_inverse=True)
    return trimesh.Trimesh(distinct, index.ravel()[mesh.faces], process=False)


def ply_bytes(mesh: trimesh.Trimesh) -> bytes:
    """Binary PLY in double precision, so that rounding neither joins vertices nor moves volume."""
    header = (
        "ply\nformat binary_little_endian 1.0\n"
        f"element vertex {len(mesh.vertices)}\n"
        "property double x\nproperty double y\nproperty double z\n"
        f"element face {len(mesh.faces)}\n"
        "property list uchar int vertex_indices\nend_header\n"
    )
    faces = np.empty(len(mesh.faces), dtype=[("count", "u1"), ("corners", "<i4", 3)])
    faces["count"], faces["corners"] = 3, np.reshape(mesh.faces, (-1, 3))
    return header.encode() + np.asarray(mesh.vertices, dtype="<f8").tobytes() + faces.tobytes()


def _scene(data: bytes, kind: str) -> trimesh.Scene:
    # An empty resolver leaves the file no way to pull in materials, images or buffers.
    return trimesh.load_scene(
        io.BytesIO(data), file_type=kind, resolver={}, process=False, skip_materials=True
    )


def _declared_faces(data: bytes, kind: str) -> int:
    """The count in a file's header. A text file that was cut short still parses without it."""
    patterns = {"ply": rb"\nelement face (\d{1,18})", "off": rb"^\w*OFF\s+\d+\s+(\d{1,18})"}
    found = re.search(patterns[kind], data[:4096]) if kind in patterns else None
    return int(found[1]) if found else 0


def _faces_at_a_glance(data: bytes, kind: str) -> int:
    """No more than there are, counted without the gigabytes that parsing a huge file takes."""
    if kind == "stl":
        binary = int.from_bytes(data[80:84], "little")
        return binary if len(data) == 84 + 50 * binary else data.count(b"endfacet")
    return data.count(b"\nf ") if kind == "obj" else _declared_faces(data, kind)


def _refuse_if_too_many(faces: int) -> None:
    if faces > MAX_FACES:
        raise Unmeasurable(
            f"The mesh has {faces:,} faces, and the limit is {MAX_FACES:,}. "
            "Export it at a lower resolution."
        )


def _damaged(kind: str) -> Unmeasurable:
    return Unmeasurable(
        f"The file is not a complete, self-contained {kind.upper()} mesh. "
        "Check that it was copied in full, or export it again."
    )
