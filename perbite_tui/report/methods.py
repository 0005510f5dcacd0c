"""The paragraph for a paper's methods."""

import json
from typing import Any

_SHAPES = {
    "fast": "A network that was fitted on rendered meals estimated each food's thickness",
    "paper": "An image-to-3D model generated each food's shape",
    "depth": "A monocular depth model estimated each food's surface",
}
_SCALES = {
    "tableware": "the known sizes of the tableware",
    "camera_height": "the height of a fixed camera",
    "depth_image": "depth images",
    "marker": "a printed card",
    "moge": "a monocular depth model",
    "none": "nothing, where only shares were measured",
}
_GRAMS = {
    "served_g": "each meal's weight as served",
    "calibration": "a calibration on weighed plates",
    "food_table_served_g": "standard portion weights",
    "usda_density": "densities from USDA's FNDDS 2021-2023",
}


def methods(record: dict[str, Any], sources: dict[str, list[str]], reviewed: int) -> str:
    versions, profile = (
        record.get("versions", {}),
        record.get("settings", {}).get("profile", "fast"),
    )
    models = [
        f"{name} ({one[:8]})" for name, one in _public(record.get("model_revisions", {})).items()
    ]
    scales = [_SCALES.get(one, "the diameter of a dish") for one in sources["scale"]]
    grams = [_GRAMS.get(one, "densities that the study supplied") for one in sources["grams"]]
    calibration = record.get("calibration") or {}
    fitted = max(
        calibration.get(name) or 0 for name in ("weighed_plates", "plates_of_known_volume")
    )
    sentences = [
        " ".join(filter(None, ["Food was measured with PerBite", versions.get("perbite")]))
        + f", in its {profile} profile.",
        models
        and f"Dishes and foods were outlined automatically, using {_listed(models)}. "
        f"{_SHAPES[profile]}, and food that filled its dish was measured by its level.",
        "Volumes are those of closed 3D meshes.",
        scales and f"The scale came from {_listed(scales)}.",
        grams and f"Grams came from {_listed(grams)}.",
        fitted
        and f"The calibration was fitted to {fitted:,} plates, each of which is reported as "
        "estimated by a fit that left it out.",
        "What was eaten is what was served, less what was left and any inedible parts.",
        f"Reviewers checked {reviewed:,} of the meals."
        if reviewed
        else "No meal was checked by a person.",
    ]
    return " ".join(str(one) for one in sentences if one)


def provenance(record: dict[str, Any]) -> str:
    """Without the input's path, since a report is passed around."""
    kept = "started_at ended_at settings calibration versions model_revisions code_sha256"
    return json.dumps({name: record[name] for name in kept.split() if record.get(name)}, indent=2)


def _public(revisions: dict[str, str]) -> dict[str, str]:
    """A local folder is known by its name alone."""
    return {n.rpartition("/")[2] if n.startswith("/") else n: one for n, one in revisions.items()}


def _listed(names: list[str]) -> str:
    *others, last = dict.fromkeys(names)
    return f"{', '.join(others)} and {last}" if others else last
