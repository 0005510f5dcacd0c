"""The check that upstream loaders leave out: a layer without weights runs on random numbers."""

from collections.abc import Collection

from perbite_core.errors import PerBiteError


def refuse_partial_load(
    source: object, missing: Collection[str], unused: Collection[str] = ()
) -> None:
    faults = [
        f"{len(keys)} {fault}, such as {min(keys)}"
        for keys, fault in ((missing, "missing"), (unused, "left over"))
        if keys
    ]
    if faults:
        raise PerBiteError(
            f"The tensors in {source} do not fit the model: {'; '.join(faults)}. "
            "Check that `weights` names this model, and that the copy is complete."
        )
