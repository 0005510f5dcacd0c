"""Two folders of meshes, matched by name and scored."""

import os
import re
import unicodedata
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import trimesh

from perbite_core.errors import InputRefused, Unmeasurable
from perbite_core.evaluation.external_results import Entry
from perbite_core.geometry.chamfer import chamfer
from perbite_core.geometry.mesh.volume import closed_volume_ml
from perbite_core.inputs.meshes import MESH_SUFFIXES, read_mesh
from perbite_core.inputs.naming import state_name
from perbite_core.inputs.quantities import LENGTHS_MM, plain

_ITEM_AND_STATE = re.compile(r"(.+?)[ _-]+([^ _-]+)")


def score_folders(
    predicted: Path, reference: Path, predicted_unit: str = "mm", reference_unit: str = "mm"
) -> list[Entry]:
    """An entry for each name in either folder."""
    predicted_mm, reference_mm = _unit_mm(predicted_unit), _unit_mm(reference_unit)
    meshes, references = _meshes_by_name(predicted), _meshes_by_name(reference)
    if not meshes.keys() & references.keys():
        raise InputRefused(
            f"No mesh in {predicted} has the name of one in {reference}: they have, for example, "
            f"{min(meshes.values()).name} and {min(references.values()).name}. Name them alike."
        )
    names = meshes.keys() | references.keys()

    def score(name: str) -> Entry:
        entry = Entry(*_item_and_state(name, names))
        return _scored(entry, meshes.get(name), predicted_mm, references.get(name), reference_mm)

    # The nearest-neighbour searches, which are most of the work, release the interpreter.
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as threads:
        return list(threads.map(score, sorted(names)))


def _scored(
    entry: Entry, path: Path | None, unit_mm: float, true_path: Path | None, true_unit_mm: float
) -> Entry:
    mesh = truth = None
    try:
        mesh = _read(path, unit_mm, "predicted")
        entry = replace(entry, volume_ml=_volume_ml(mesh, "predicted"))
    except Unmeasurable as refusal:
        entry = replace(entry, error=str(refusal))
    try:
        truth = _read(true_path, true_unit_mm, "reference")
        entry = replace(entry, true_volume_ml=_volume_ml(truth, "reference"))
    except Unmeasurable as refusal:
        entry = replace(entry, warning=str(refusal))
    entry = replace(entry, reference_mesh_path=str(true_path) if true_path else None)
    if mesh is None or truth is None:
        return entry
    score = chamfer(mesh, truth)
    if score.units_differ:
        mismatch = (
            f"The mesh is {score.size_ratio:.4g} times as long as its reference, so their units "
            "seem to differ. Set --predicted-unit or --reference-unit."
        )
        entry = replace(entry, warning=f"{mismatch} {entry.warning or ''}".strip())
    elif truth.extents.max() < 2:
        small = "The meshes are under 2 mm long. If they are in metres, add --unit m."
        entry = replace(entry, warning=f"{small} {entry.warning or ''}".strip())
    return replace(
        entry,
        chamfer_mm=score.distance_mm,
        chamfer_to_reference_mm=score.to_reference_mm,
        chamfer_from_reference_mm=score.from_reference_mm,
    )


def _read(path: Path | None, unit_mm: float, role: str) -> trimesh.Trimesh:
    if path is None:
        raise Unmeasurable(f"There is no {role} mesh of this name.")
    try:
        mesh = read_mesh(path.read_bytes(), path.suffix)
    except (OSError, Unmeasurable) as error:
        raise Unmeasurable(f"The {role} mesh cannot be read. {error}") from None
    if mesh.area == 0:
        raise Unmeasurable(f"The {role} mesh has no area. Export it again.")
    return trimesh.Trimesh(mesh.vertices * unit_mm, mesh.faces, process=False)


def _volume_ml(mesh: trimesh.Trimesh, role: str) -> float:
    try:
        return abs(closed_volume_ml(mesh))
    except Unmeasurable:
        raise Unmeasurable(
            f"The {role} mesh is not closed, so it counts for Chamfer distance but has no volume."
        ) from None


def _unit_mm(unit: str) -> float:
    if plain(unit).strip() not in LENGTHS_MM:
        raise InputRefused(f"{unit!r} is not a unit of length. Use mm, cm, m or in.")
    return LENGTHS_MM[plain(unit).strip()]


def _meshes_by_name(folder: Path) -> dict[str, Path]:
    """`Rice/Before.obj` is named `rice_before`."""
    if not folder.is_dir():
        raise InputRefused(f"There is no folder at {folder}. Name a folder of meshes.")
    found: dict[str, Path] = {}
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).with_suffix("").parts
        hidden = any(part.startswith(".") for part in parts)
        if path.suffix.lower() in MESH_SUFFIXES and not hidden:
            name = os.fsencode("_".join(parts)).decode(errors="backslashreplace")
            other = found.setdefault(unicodedata.normalize("NFC", name).casefold(), path)
            if other != path:
                raise InputRefused(f"{other} and {path} have the same name. Remove one.")
    if not found:
        raise InputRefused(
            f"{folder} holds no meshes. Export them as one of {', '.join(MESH_SUFFIXES)}."
        )
    return found


def _item_and_state(name: str, names: Collection[str]) -> tuple[str, str]:
    parts = _ITEM_AND_STATE.fullmatch(name)
    if not parts or not (state := state_name(parts[2])):
        return name, ""
    # `food_1` and `food_2` are two foods, unless a `food_0` shows them to be one sequence.
    if state.isdigit() and f"{name[: parts.start(2)]}0" not in names:
        return name, ""
    return parts[1], state
