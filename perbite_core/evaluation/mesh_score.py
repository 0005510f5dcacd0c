"""A measured mesh against its reference."""

from perbite_core.geometry.chamfer import chamfer
from perbite_core.inputs.meshes import ply_bytes
from perbite_core.reconstruction.solids import mesh_of
from perbite_core.records.blobs import Blob
from perbite_core.records.meal import MeshScore


def score_mesh(mesh: Blob | None, reference: Blob) -> MeshScore:
    """`mesh` is None for a state that failed or has no food."""
    truth = mesh_of(reference)
    kept = Blob("reference.ply", ply_bytes(truth))
    if mesh is None:
        return MeshScore(kept)
    score = chamfer(mesh_of(mesh), truth)
    flags = ("reference_not_in_mm",) if score.units_differ else ()
    return MeshScore(kept, score.distance_mm, score.to_reference_mm, score.from_reference_mm, flags)
