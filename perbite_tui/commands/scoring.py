"""`score`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from perbite_core.errors import InputRefused
from perbite_core.store.folder import RECORD, RunFolder
from perbite_tui.commands.options import Exit, Json
from perbite_tui.output import print_json, print_table, say

_MOST_NOTES = 40


def score(
    predicted: Annotated[
        Path,
        typer.Argument(
            metavar="PREDICTED",
            help="A run, a folder of meshes, or a table of item, state, and volume_ml or weight_g "
            "beside its truth.",
        ),
    ],
    reference: Annotated[
        Path | None,
        typer.Argument(metavar="[REFERENCE]", help="A folder of true meshes with the same names."),
    ] = None,
    unit: Annotated[
        str | None,
        typer.Option("--unit", metavar="UNIT", help="Of all meshes: mm (default), cm, m or in."),
    ] = None,
    predicted_unit: Annotated[
        str | None, typer.Option(metavar="UNIT", help="Of the predicted meshes.")
    ] = None,
    reference_unit: Annotated[
        str | None, typer.Option(metavar="UNIT", help="Of the reference meshes.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Score a run, or anyone's meshes, volumes or weights, against the truth."""
    from perbite_core.evaluation.external_results import Entry, evaluate
    from perbite_core.evaluation.figures import read_figures
    from perbite_core.store.relations import connect
    from perbite_tui.figures import AS_MEASURED, NO_TRUTH, has_truth, sections

    entries: list[Entry] = []
    if reference is not None:
        from perbite_core.evaluation.mesh_folders import score_folders

        units = (predicted_unit or unit or "mm", reference_unit or unit or "mm")
        entries = score_folders(predicted, reference, *units)
    elif unit or predicted_unit or reference_unit:
        raise InputRefused("The unit options are for two folders of meshes. A table is in ml.")
    elif not (predicted / RECORD).exists():
        from perbite_core.evaluation.amount_table import read_amounts

        entries, reading = read_amounts(predicted)
        say("\n".join(reading))
    if entries:
        figures = evaluate(entries)
    else:
        with connect(RunFolder(predicted)) as database:
            figures = read_figures(database)
        if not has_truth(figures):
            raise InputRefused(NO_TRUTH)
        say(AS_MEASURED)
    if as_json:
        tables = {name: table.records() for name, table in vars(figures).items()}
        print_json(tables | {"states": [asdict(entry) for entry in entries]})
    else:
        for number, section in enumerate(sections(figures)):
            print(end="\n" * (number > 0))
            print_table(section.columns, section.rows, section.title)
    notes = [
        f"{f'{one.item} {one.state}'.strip()}: {note}"
        for one in entries
        for note in (one.error, one.warning)
        if note
    ]
    for note in notes[:_MOST_NOTES]:
        say(note)
    if len(notes) > _MOST_NOTES:
        say(f"And {len(notes) - _MOST_NOTES} more, which --json lists.")
    raise typer.Exit(Exit.SOME_FAILED if any(one.error for one in entries) else Exit.MEASURED)
