"""`prune`."""

from typing import Annotated

import typer

from perbite_tui.commands.options import Run
from perbite_tui.text import printable


def prune(
    run: Run, dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list them.")] = False
) -> None:
    """List and free the stage files that no kept result needs."""
    from perbite_core.execution.pruning import surplus
    from perbite_core.store.folder import RunFolder

    folder = RunFolder(run)
    folder.record()
    with folder.held():
        unneeded = surplus(folder)
        sizes = {path: path.stat().st_size for state in unneeded for path in state.files}
        for path in sizes:
            print(printable(str(path.relative_to(folder.path))))
        for state in [] if dry_run else unneeded:
            state.free()
    verb = "Would free" if dry_run else "Freed"
    print(f"{verb} {len(sizes)} files, {sum(sizes.values()) / 1e6:.1f} MB.")
