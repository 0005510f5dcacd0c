"""`watch`, `report`, `export` and `view`."""

import sys
import unicodedata
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from perbite_core.errors import InputRefused, PerBiteError
from perbite_core.store.folder import RunFolder
from perbite_tui.commands.options import Exit, Run
from perbite_tui.output import say
from perbite_tui.text import printable


class ExportFormat(StrEnum):
    CSV = "csv"
    PARQUET = "parquet"
    XLSX = "xlsx"
    CHALLENGE = "challenge"


By = Annotated[
    str | None,
    typer.Option(metavar="LABELS", help="Also total intake by these together: participant,day."),
]


def watch(run: Run) -> None:
    """Follow a run, or look through a finished one. Quitting leaves it going."""
    from perbite_core.store.board import Board

    board = Board(RunFolder(run))
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputRefused(
            "The dashboard needs a terminal. Use `ssh -t`, or `perbite status` in a script."
        )
    board.read_ahead()
    from perbite_tui.dashboard.app import Dashboard

    dashboard = Dashboard(board)
    try:
        dashboard.run()
    finally:
        dashboard.desk.close()
    raise typer.Exit(dashboard.return_code or 0)


def report(
    run: Run,
    to: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default, RUN/report.html.")
    ] = None,
    by: By = None,
    no_photos: Annotated[
        bool, typer.Option("--no-photos", help="Leave out every picture of a meal.")
    ] = False,
) -> None:
    """Write a run's results as one self-contained HTML page."""
    from perbite_tui.report.page import report_html

    folder = RunFolder(run)
    _write(
        to or run / "report.html",
        report_html(folder, _grouping(folder, by), with_photos=not no_photos).encode(
            errors="replace"
        ),
    )


def export(
    run: Run,
    to: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write into.")],
    format: Annotated[
        ExportFormat,
        typer.Option(case_sensitive=False, help="`challenge` is an OBJ in mm for each state."),
    ] = ExportFormat.CSV,
    by: By = None,
) -> None:
    """Write a run's tables with a data dictionary, or its meshes."""
    from perbite_core.store.details import freeze
    from perbite_core.store.relations import connect
    from perbite_core.store.totals import totals_sql
    from perbite_tui.safe_write import staged_into

    folder, missing = RunFolder(run), []
    with connect(folder) as database:
        if to.resolve().is_relative_to(folder.journal.resolve()):
            raise InputRefused(f"{to} is in the run's journal. Name another place with --to.")
        freeze(database)
        for name in ("intake_by", "food_intake_by") if by else ():
            sql = totals_sql(folder.record(), _grouping(folder, by), by_food="food" in name)
            database.execute(f"CREATE VIEW {name} AS {sql}")
        if format is ExportFormat.CHALLENGE:
            from perbite_tui.export.challenge import write_challenge

            with staged_into(to, replaces="*.obj") as staging:
                missing = write_challenge(folder, database, staging)
        else:
            from perbite_tui.export.tables import write_tables

            with staged_into(to) as staging:
                write_tables(folder, database, staging, format)
    if (phase := folder.phase()) != "finished":
        say(f"The run is {phase}, so this is what it has measured so far.")
    for name, reason in missing:
        say(f"{name} is missing. {reason}")
    print(printable(str(to)))
    raise typer.Exit(Exit.SOME_FAILED if missing else Exit.MEASURED)


def view(
    run: Run,
    item: Annotated[str, typer.Argument(metavar="ITEM", help="As the manifest names it.")],
    to: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a GLB file and open no window.")
    ] = None,
) -> None:
    """Show an item's meshes and references in a window, or write them as a GLB file."""
    from perbite_core.reporting import mesh_scene
    from perbite_core.store.details import item_states
    from perbite_core.store.files import folder_name
    from perbite_core.store.relations import connect

    item = unicodedata.normalize("NFC", item.encode(errors="replace").decode())
    with connect(RunFolder(run)) as database:
        exhibits, missing = mesh_scene.arrange(run, item_states(database, item))
    if not exhibits:
        raise PerBiteError("\n  ".join([f"{item!r} has no meshes to show.", *missing]))
    for reason in missing:
        say(reason)
    say(f"States run from left to right, references behind: {', '.join(e.name for e in exhibits)}.")
    if to is None:
        try:
            mesh_scene.show_window(exhibits, printable(item))
            return
        except mesh_scene.NoWindow as reason:
            say(f"{reason}\nWriting a GLB file instead, which most 3D viewers open.")
    _write(to or run / "views" / f"{folder_name(item)}.glb", mesh_scene.glb_bytes(exhibits))


def _grouping(run: RunFolder, by: str | None) -> list[str]:
    from perbite_core.store.relations import label_columns
    from perbite_core.store.totals import grouping

    return grouping(by, label_columns(run.record())) if by else []


def _write(path: Path, content: bytes) -> None:
    from perbite_tui.safe_write import write_file

    write_file(path, content)
    print(printable(str(path)))
