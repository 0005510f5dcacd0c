"""`stop`."""

import time

from perbite_core.errors import PerBiteError
from perbite_tui.commands.options import Run
from perbite_tui.output import say

_PATIENCE_S = 300


def stop(run: Run) -> None:
    """End a run cleanly. The same `perbite run` command resumes it."""
    from perbite_core.store.folder import RunFolder

    folder = RunFolder(run)
    if folder.phase() != "running":
        say(f"The run in {run} is not going, so there is nothing to stop.")
        return
    deadline = time.monotonic() + _PATIENCE_S
    while (pid := folder.driver_pid()) is not None:
        if time.monotonic() > deadline:
            raise PerBiteError(
                f"The run has not answered in {_PATIENCE_S} s. End it with `kill -9 {pid}` on "
                "the machine where it was started, which loses nothing that is finished."
            )
        folder.ask_to_stop()
        time.sleep(0.1)
    say("Stopped. What was finished is kept, and the same `perbite run` command resumes.")
