"""The tables that close a run, which `status` also prints."""

from pathlib import Path

from perbite_core.store.folder import RunFolder
from perbite_core.store.overview import Overview, overview
from perbite_core.store.queries import select
from perbite_core.store.relations import connect
from perbite_tui.output import print_table
from perbite_tui.text import printable

_MOST_ROWS = 40
_SECTIONS = {
    "pairs": """
        SELECT item, before_state || ' > ' || after_state AS states, before_ml, after_ml,
            consumed_ml, round(100 * consumed_share)::INT || '%' AS eaten,
            true_before_ml - true_after_ml AS true_consumed_ml, flags
        FROM _pairs WHERE status IN ('done', 'failed') ORDER BY before_state_id""",
    "dishes": """
        SELECT item, dish, coalesce(tableware, kind) AS "is", before_ml, after_ml, consumed_ml,
            round(100 * consumed_share)::INT || '%' AS eaten, missing_reason
        FROM dish_intake QUALIFY count(*) OVER (PARTITION BY item) > 1 ORDER BY state_id, dish""",
    "foods": """
        SELECT item, food, before_ml, after_ml, consumed_ml,
            round(100 * consumed_share)::INT || '%' AS eaten, consumed_g, wasted_g, consumed_kcal,
            nullif(missing, 'single_state') AS missing
        FROM _food_intake QUALIFY count(*) OVER (PARTITION BY state_id) > 1 OR served_g > 0
        ORDER BY state_id, place""",
    "single states": """
        SELECT item, state, volume_ml, true_volume_ml, flags FROM _lines
        WHERE status = 'done' AND item NOT IN (SELECT item FROM _lines WHERE position = 1)
        ORDER BY state_id""",
    "failures": "SELECT item, state, error FROM _lines WHERE status = 'failed' ORDER BY state_id",
}


def print_summary(path: Path) -> Overview:
    run = RunFolder(path)
    with connect(run) as database:
        counts = overview(run, database)
        for name, sql in _SECTIONS.items():
            table = select(database, f"{sql} LIMIT {_MOST_ROWS + 1}")
            rows = table.rows[:_MOST_ROWS]
            filled = [
                n
                for n in range(len(table.columns))
                if any(row[n] not in (None, []) for row in rows)
            ]
            if rows:
                title = (
                    f"The first {_MOST_ROWS} {name}" if rows != table.rows else name.capitalize()
                )
                print_table(
                    [table.columns[n] for n in filled],
                    [[row[n] for n in filled] for row in rows],
                    title,
                )
                print()
    waiting = f", {counts.waiting} to go" if counts.waiting else ""
    print(
        f"{counts.phase.capitalize()}: {counts.done} of {counts.states} states done "
        f"({counts.flagged} flagged), {counts.failed} failed{waiting}."
    )
    if counts.phase == "stopped":
        print("The same `perbite run` command resumes it.")
    print(printable(f"Results: {path / run.results.name}"))
    return counts
