"""The models that this process holds. Each is loaded once, on first use."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from perbite_core.errors import InputRefused, PerBiteError
from perbite_core.models.specs import ModelSpec


@cache
def device() -> str:
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


@cache
def loaded(spec: ModelSpec) -> Any:
    return spec.load(device())


def revisions(spec: ModelSpec) -> dict[str, str]:
    """Exactly which weights the model runs with here. Fetches any that are missing."""
    return {weights.source: weights.resolved_revision() for weights in spec.weight_sources()}


def prepare_models(
    models: Sequence[ModelSpec], tell: Callable[[str], None], *, needs_software: bool = True
) -> dict[str, dict[str, str]]:
    """Refuses models that cannot run before any work starts. Returns each one's `revisions`."""
    for spec in models:
        if spec.licence_note:
            tell(spec.licence_note)
    if needs_software and (
        missing := [line for spec in models for line in spec.missing_software()]
    ):
        raise InputRefused("\n".join(missing))
    try:
        for weights in dict.fromkeys(one for spec in models for one in spec.weight_sources()):
            if not (weights.on_disk() or weights.is_local):
                tell(f"Downloading {weights.source}.")
            weights.fetch()
        return {spec.name: revisions(spec) for spec in models}
    except PerBiteError as error:
        raise InputRefused(str(error)) from error
