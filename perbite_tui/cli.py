"""The `perbite` command."""

import gc
import io
import sys
from typing import Annotated

import typer

from perbite_core.errors import InputRefused, PerBiteError
from perbite_tui.commands import (
    calibrating,
    foods,
    measuring,
    pruning,
    reading,
    reviewing,
    scoring,
    setting_up,
    showing,
    stopping,
)
from perbite_tui.commands.options import Exit
from perbite_tui.output import say

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    measuring.run,
    measuring.measure,
    showing.watch,
    reviewing.review,
    reading.status,
    stopping.stop,
    reading.sql,
    showing.report,
    showing.export,
    showing.view,
    pruning.prune,
    scoring.score,
    calibrating.calibrate,
    measuring.demo,
    foods.foods,
    setting_up.marker,
    setting_up.doctor,
    setting_up.fetch,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"perbite {version('perbite')}")
        raise typer.Exit


@app.callback()
def perbite(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Measure how much food was eaten from photos taken before and after a meal."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name must not fail for the terminal's sake.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="perbite")
    except (PerBiteError, OSError) as error:  # The second, such as output to a full disk.
        say(str(error))
        sys.exit(Exit.REFUSED if isinstance(error, InputRefused) else Exit.ERROR)


def program() -> None:
    """`main`, in a process of its own."""
    gc.set_threshold(100_000)  # Importing makes millions of objects, and next to no garbage.
    try:
        main()
    finally:
        gc.collect(1)
        gc.freeze()  # Or Python would spend a second at its exit looking through PyTorch's objects.
