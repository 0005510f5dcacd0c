"""`status` and `sql`."""

from dataclasses import asdict
from enum import StrEnum
from typing import Annotated

import typer

from perbite_tui.commands.options import Json, Run
from perbite_tui.output import print_csv, print_json, print_table


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def status(run: Run, as_json: Json = False) -> None:
    """Show how far a run has got, its volumes and its failures."""
    from perbite_core.store.folder import RunFolder
    from perbite_core.store.overview import overview
    from perbite_core.store.relations import connect
    from perbite_tui.summary import print_summary

    if as_json:
        folder = RunFolder(run)
        print_json(asdict(overview(folder, connect(folder))))
    else:
        print_summary(run)


def sql(
    run: Run,
    statement: Annotated[str, typer.Argument(metavar="SELECT", help="For example: FROM pairs")],
    format: Annotated[
        Format, typer.Option(case_sensitive=False, help="How to print.")
    ] = Format.TABLE,
) -> None:
    """Query a run, while it goes or afterwards."""
    from perbite_core.store.queries import query

    table = query(run, statement)
    if format is Format.JSON:
        print_json(table.records())
    else:
        (print_csv if format is Format.CSV else print_table)(table.columns, table.rows)
