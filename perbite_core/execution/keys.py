"""What a stage's output and an item's results depend on, as cache keys."""

import hashlib
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from pydantic_core import to_json

from perbite_core.execution.fingerprint import fingerprint
from perbite_core.execution.provenance import shipped
from perbite_core.models.calibration import PATH
from perbite_core.models.spec import ModelSpec
from perbite_core.records.blobs import Blob
from perbite_core.settings import Settings

Revisions = Mapping[str, Mapping[str, str]]
"""By model name, the exact revision of each source of its weights."""


def key_of(*parts: Any) -> str:
    """A digest of records, settings and blobs, by their content."""
    text = to_json(parts, fallback=lambda blob: (blob.name, blob.sha256))
    return hashlib.sha256(text).hexdigest()[:24]


def stage_key(stage: Callable[..., Any], args: tuple[Any, ...], revisions: Revisions) -> str:
    model = _model(args[0], revisions) if isinstance(args[0], ModelSpec) else None
    return (
        f"{stage.__name__}-{key_of(fingerprint((stage.__module__, stage.__name__)), model, args)}"
    )


def method_key(settings: Settings, revisions: Revisions) -> str:
    """If this changes, items go through the pipeline again, taking stages from the cache."""
    code = fingerprint(
        ("perbite_core.pipeline", "measure_item"),
        ("perbite_core.segmentation.video.states", "with_states"),
    )
    models = [_model(spec, revisions) for spec in settings.models() if spec.name in revisions]
    return key_of(
        code, models, Blob.of_file(PATH), settings.model_dump(exclude={"stage_timeout_s"})
    )


def networks_key(settings: Settings, revisions: Revisions) -> str:
    """What a calibration holds for: the weights that outline, shape and describe the food."""
    specs = settings.segmenter, settings.inspector, settings.shaper
    used = {spec.name: [*revisions[spec.name].values()] for spec in specs if spec.name in revisions}
    heads = map(Blob.of_file, sorted(shipped("*.safetensors"))) if used else ()
    return key_of(used, list(heads))


def _model(spec: ModelSpec, revisions: Revisions) -> tuple[str, Mapping[str, str]]:
    return _adapter_key(type(spec)), revisions[spec.name]


@cache
def _adapter_key(kind: type[ModelSpec]) -> str:
    """A spec's `load` names its adapter, so this reaches the adapter's code too."""
    files = sorted(path for pattern in kind.shipped_files for path in shipped(pattern))
    code = fingerprint(*((base.__module__, base.__name__) for base in kind.__mro__))
    return key_of(code, list(map(Blob.of_file, files)))
