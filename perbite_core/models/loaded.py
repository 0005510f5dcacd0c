"""The models that this process holds. Each is loaded once, on first use."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from threading import Lock
from typing import cast

from perbite_core.errors import InputRefused, PerBiteError
from perbite_core.models.devices import Gpu, may_have_gpu, probe, unused_gpu
from perbite_core.models.protocols import Loads, Model
from perbite_core.models.spec import ModelSpec
from perbite_core.models.weights import Weights

Revisions = Mapping[str, str]
"""The exact revision of each source of a model's weights."""

_models: dict[ModelSpec, Model] = {}
_loading = Lock()


@cache
def _cards() -> list[Gpu]:
    if not may_have_gpu():
        return []
    # Newer cards would otherwise round float32 to ten bits, and so disagree with older ones.
    os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")
    return probe()


def device() -> str:
    return next((f"cuda:{card.index}" for card in _cards() if not card.problem), "cpu")


def loaded[Adapter: Model](spec: Loads[Adapter], exactly: Revisions | None = None) -> Adapter:
    """`exactly` holds the first load to those weights, whatever a branch now points to."""
    assert isinstance(spec, ModelSpec)
    with _loading:
        if spec not in _models:
            if spec.needs_gpu and device() == "cpu":
                raise PerBiteError(
                    f"{spec.name} needs a GPU, and PyTorch can use none here. Check `nvidia-smi`, "
                    "and that the NVIDIA driver is new enough for this build of PyTorch."
                )
            _models[spec] = (spec if exactly is None else _pinned(spec, exactly)).load(device())
    return cast(Adapter, _models[spec])


def revisions(spec: ModelSpec) -> dict[str, str]:
    """Exactly which weights the model runs with here. Fetches any that are missing."""
    return {weights.source: weights.resolved_revision() for weights in spec.weight_sources()}


def weights_of(models: Sequence[ModelSpec]) -> list[Weights]:
    return list(dict.fromkeys(one for spec in models for one in spec.weight_sources()))


def why_unobtainable(weights: Weights, token: str | None = None) -> str | None:
    """Asks the hub only about weights that are not on disk, and downloads nothing."""
    if weights.on_disk():
        return None
    from huggingface_hub import constants, errors, get_hf_file_metadata, hf_hub_url

    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        if weights.is_local:
            weights.fetch()
        else:
            address = hf_hub_url(weights.source, weights.files[0], revision=weights.revision)
            get_hf_file_metadata(address, token=token, timeout=15)
    except PerBiteError as error:
        return str(error)
    except (OSError, errors.HTTPError) as error:  # type: ignore[attr-defined]
        return weights.explain(error)
    return None


def fetch_models(
    models: Sequence[ModelSpec], tell: Callable[[str], None]
) -> dict[str, dict[str, str]]:
    """Downloads what is missing. Returns each model's `revisions`."""
    try:
        for weights in weights_of(models):
            if not (weights.on_disk() or weights.is_local):
                tell(f"Downloading {weights.source}.")
            weights.fetch()
        return {spec.name: revisions(spec) for spec in models}
    except PerBiteError as error:
        raise InputRefused(str(error)) from error


def prepare_models(models: Sequence[ModelSpec], tell: Callable[[str], None]) -> None:
    """For models that are to run in this process: refuses those that cannot, then fetches."""
    for spec in models:
        if spec.licence_note:
            tell(spec.licence_note)
    for card in _cards() if models and device() == "cpu" else ():
        tell(unused_gpu("this machine", card))
    missing = [line for spec in models for line in spec.missing_software()]
    missing += [
        f"{spec.name} needs a GPU, and PyTorch can use none here. Choose another --profile."
        for spec in models
        if spec.needs_gpu and device() == "cpu"
    ]
    if missing:
        raise InputRefused("\n".join(missing))
    fetch_models(models, tell)


def _pinned(spec: ModelSpec, exactly: Revisions) -> ModelSpec:
    """The same model, with each hub id replaced by the folder that holds the given commit."""
    changes: dict[str, str] = {}
    for weights in spec.weight_sources():
        if weights.source not in exactly or (
            weights.is_local and weights.resolved_revision() != exactly[weights.source]
        ):
            raise PerBiteError(
                f"The weights at {weights.source} are not those that the run began with. "
                "Give every node the same files, with their times kept, as `rsync -a` does."
            )
        if not weights.is_local:
            folder = replace(weights, revision=exactly[weights.source]).fetch()
            naming = [field for field, value in spec if value == weights.source] or ["weights"]
            changes |= dict.fromkeys(naming, str(folder))
    return spec.model_copy(update=changes)
