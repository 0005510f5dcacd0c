"""`calibrate`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from perbite_tui.commands.options import Json, Run
from perbite_tui.output import print_json, print_table, say
from perbite_tui.text import printable

_MOST_ODD = 40


def calibrate(
    run: Run,
    to: Annotated[Path, typer.Option(metavar="FILE", help="The calibration to write.")],
    group: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="Test on other values of it than were fitted on: day."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Fit grams to a run's weighed plates, and tell how well that does on other plates."""
    from perbite_core.evaluation import calibrating
    from perbite_tui.safe_write import write_file

    found = calibrating.calibrate(run, group)
    write_file(to, found.calibration.model_dump_json().encode())
    for note in found.notes:
        say(note)
    if as_json:
        tables = "errors", "curve", "odd"
        print_json(
            {
                one.unit: {name: getattr(one, name).records() for name in tables}
                | {"interval_percent": one.interval_percent}
                for one in found.accounts
            }
        )
        return
    kept = f"each {found.calibration.group}" if group else "each item"
    for one in found.accounts:
        noun, mae = "Weight" if one.unit == "g" else "Volume", f"MAE {one.unit}"
        print_table(
            ["", "n", f"{mae} before", "% of mean", f"{mae} after", "% of mean"],
            one.errors.rows,
            printable(f"{noun} error, cross-validated with {kept} left out whole"),
        )
        print(f"90% interval of a plate: within a factor of {1 + one.interval_percent / 100:.2f}\n")
        print_table(["plates", mae, "% of mean"], one.curve.rows, "Error by plates fitted on")
        if one.odd.rows:
            print()
            title = f"{len(one.odd.rows)} look mistyped, and count for little. Check them"
            print_table(one.odd.columns, one.odd.rows[:_MOST_ODD], title)
        print()
    print(printable(f"Add this to `perbite run`: --calibration {shlex.quote(str(to))}"))
