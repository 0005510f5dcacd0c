"""A run's meshes, to take away or to turn about in a window."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trimesh

from perbite_core.errors import PerBiteError, Unmeasurable
from perbite_core.geometry.chamfer import chamfer
from perbite_core.inputs.meshes import read_mesh
from perbite_core.store.details import StateRecord

_MEASURED, _REFERENCE = (235, 160, 70), (130, 165, 210)


class NoWindow(PerBiteError):
    """This machine cannot show one."""


@dataclass(frozen=True)
class Exhibit:
    name: str
    mesh: trimesh.Trimesh
    colour: tuple[int, int, int]


def stored_mesh(run: Path, relative: str | None) -> trimesh.Trimesh:
    if relative is None:
        raise Unmeasurable("It has no mesh.")
    try:
        return read_mesh((run / relative).read_bytes(), ".ply")
    except OSError as error:
        raise Unmeasurable(
            f"{relative} cannot be read ({error.strerror}). "
            "The same `perbite run` command restores it."
        ) from None


def measured_mesh(run: Path, state: StateRecord) -> trimesh.Trimesh:
    """Raises `Unmeasurable` with the reason that a state has none."""
    if state["status"] != "done":
        raise Unmeasurable(state["error"] or "It has not been measured yet.")
    if state["volume_ml"] == 0:
        raise Unmeasurable("The plate is bare, so there is no mesh.")
    if state["volume_ml"] is None:
        raise Unmeasurable("It has no scale, so there is no mesh in millimetres.")
    return stored_mesh(run, state["mesh_path"])


def obj_bytes(mesh: trimesh.Trimesh) -> bytes:
    text: str = trimesh.exchange.obj.export_obj(mesh, include_normals=False, header="millimetres")
    return text.encode()


def arrange(run: Path, states: list[StateRecord]) -> tuple[list[Exhibit], list[str]]:
    """States from left to right, each with its aligned reference behind it; and what is missing."""
    placed: list[tuple[Exhibit, tuple[int, int, int]]] = []
    missing = []
    for column, state in enumerate(states):
        name, mesh = state["state"], None
        try:
            mesh = measured_mesh(run, state)
            placed.append((Exhibit(name, mesh, _MEASURED), (column, 0, 0)))
        except Unmeasurable as reason:
            missing.append(f"{name}: {reason}")
        if state["reference_mesh_path"]:
            try:
                reference = stored_mesh(run, state["reference_mesh_path"])
            except Unmeasurable as reason:
                missing.append(f"{name} reference: {reason}")
                continue
            if mesh is not None:
                reference.apply_transform(np.linalg.inv(chamfer(mesh, reference).pose))
            placed.append((Exhibit(f"{name} reference", reference, _REFERENCE), (column, 1, 0)))
    pitch_mm = 1.2 * max((one.mesh.extents.max() for one, _ in placed), default=0)
    for one, cell in placed:
        base_mm = np.append(one.mesh.bounds.mean(axis=0)[:2], one.mesh.bounds[0, 2])
        one.mesh.apply_translation(pitch_mm * np.array(cell) - base_mm)
    return [one for one, _ in placed], missing


def glb_bytes(exhibits: list[Exhibit]) -> bytes:
    """In metres with y up, as glTF prescribes."""
    scene = trimesh.Scene()
    for one in exhibits:
        vertices_m = one.mesh.vertices[:, [0, 2, 1]] * [0.001, 0.001, -0.001]
        material = trimesh.visual.material.PBRMaterial(
            baseColorFactor=(*one.colour, 255), metallicFactor=0.0
        )
        visual = trimesh.visual.TextureVisuals(material=material)
        mesh = trimesh.Trimesh(vertices_m, one.mesh.faces, visual=visual, process=False)
        scene.add_geometry(mesh, node_name=one.name, geom_name=one.name)
    return bytes(trimesh.exchange.gltf.export_glb(scene, include_normals=True))


def show_window(exhibits: list[Exhibit], title: str) -> None:
    """Returns when the user closes it."""
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY"))):
        raise NoWindow("There is no display.")
    try:
        import open3d
    except ImportError as error:
        raise NoWindow(
            f"A window needs Open3D ({error}). Install it with: pip install open3d"
        ) from None
    window = open3d.visualization.Visualizer()
    if not window.create_window(title, 1100, 750):
        raise NoWindow("The display could not open an OpenGL window.")
    for one in exhibits:
        mesh = open3d.geometry.TriangleMesh(
            open3d.utility.Vector3dVector(np.array(one.mesh.vertices)),
            open3d.utility.Vector3iVector(np.array(one.mesh.faces)),
        )
        mesh.compute_vertex_normals().paint_uniform_color(np.divide(one.colour, 255))
        window.add_geometry(mesh)
    window.get_view_control().set_front([0, -1, 1])
    window.get_view_control().set_up([0, 0, 1])
    window.run()
    window.destroy_window()
