"""Gathers what the report shows, and fills in its template."""

import base64
import json
from typing import Any

import jinja2

from perbite_core.evaluation.figures import agreement_points, read_figures
from perbite_core.reporting.pictures import overlay_jpeg
from perbite_core.store import findings
from perbite_core.store.details import freeze
from perbite_core.store.folder import RunFolder
from perbite_core.store.overview import overview
from perbite_core.store.queries import Table
from perbite_core.store.relations import connect
from perbite_core.store.totals import UNITS
from perbite_tui.figures import NO_TRUTH, Section, has_truth, section_of, sections, span
from perbite_tui.report.charts import agreement_charts, pair_bars
from perbite_tui.text import shown

MOST_OVERLAYS = 48
_OVERLAY_WIDTH_PX = 720
_PAIR_COLUMNS = (
    "item states status before_ml after_ml consumed_ml 90%_interval_ml percent_eaten "
    "true_consumed_ml flags"
)
_STATE_COLUMNS = "item state frame_time_s volume_ml 90%_interval_ml true_volume_ml chamfer_mm flags"


def report_html(run: RunFolder, by: list[str]) -> str:
    record = run.record()
    with connect(run) as database:
        freeze(database)
        counts, figures = overview(run, database), read_figures(database)
        points = agreement_points(database, resolution=100)
        pairs = findings.all_pairs(database).records()
        states = findings.measured_states(database).records()
        excluded = findings.excluded_states(database)
        intake, totals = findings.intake(database), findings.intake_totals(database, record, by)
        foods = findings.food_totals(database, record, by)
        pictured = findings.worst_pictured_states(database, MOST_OVERLAYS).records()
    for pair in pairs:
        pair["states"] = f"{pair['before_state']} → {pair['after_state']}"
        pair["90%_interval_ml"] = span(pair["consumed_low_ml"], pair["consumed_high_ml"])
    for state in states + pictured:
        state["90%_interval_ml"] = span(state["volume_low_ml"], state["volume_high_ml"])
    for state in pictured:
        jpeg = overlay_jpeg(run.path / state["overlay_path"], _OVERLAY_WIDTH_PX)
        state["jpeg"] = base64.b64encode(jpeg).decode() if jpeg else None

    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["shown"] = shown
    return pages.get_template("report.html").render(
        name=run.path.resolve().name,
        counts=counts,
        no_truth=None if has_truth(figures) else NO_TRUTH,
        sections=sections(figures),
        bars=pair_bars(pairs),
        scatters=agreement_charts(points, figures),
        pictured=pictured,
        excluded=Section("Excluded states", excluded.columns, [list(row) for row in excluded.rows]),
        pairs=section_of("Pairs", pairs, _PAIR_COLUMNS),
        states=section_of("States", states, _STATE_COLUMNS),
        intake=_intake_section("Intake", intake, ["item"], ["missing_reason", "grams_source"]),
        totals=_intake_section(
            "Totals", totals, totals.columns[: totals.columns.index("plates") + 1], []
        ),
        foods=_intake_section(
            "Foods", foods, foods.columns[: foods.columns.index("plates") + 1], []
        ),
        provenance=_provenance(record),
    )


def _intake_section(title: str, table: Table, leading: list[str], trailing: list[str]) -> Section:
    """Grams and energy are left out where no plate has them."""
    records, columns = table.records(), list(leading)
    for unit in UNITS:
        if any(one[f"consumed_{unit}"] is not None for one in records) or unit == "ml":
            columns += [f"consumed_{unit}", f"90% interval {unit}"]
            columns += [name for name in table.columns if name == f"plates_missing_{unit}"]
            for one in records:
                one[f"90% interval {unit}"] = span(
                    one[f"consumed_low_{unit}"], one[f"consumed_high_{unit}"]
                )
    columns += ["wasted_g"] * any(one["wasted_g"] is not None for one in records) + trailing
    headings = [column.replace("_", " ") for column in columns]
    return Section(title, headings, [[one[column] for column in columns] for one in records])


def _provenance(record: dict[str, Any]) -> str:
    """Without the input's path, since a report is passed around."""
    kept = ("started_at", "ended_at", "settings", "versions", "model_revisions", "code_sha256")
    return json.dumps({name: record[name] for name in kept if name in record}, indent=2)
