"""Gathers what the report shows, and fills in its template."""

import base64
from dataclasses import replace
from decimal import Decimal
from typing import Any

import jinja2

from perbite_core.evaluation.figures import agreement_points, read_figures
from perbite_core.reporting.pictures import overlay_jpeg
from perbite_core.store.details import freeze
from perbite_core.store.findings import Findings
from perbite_core.store.folder import RunFolder
from perbite_core.store.relations import connect
from perbite_tui.figures import AS_MEASURED, Section, has_truth, sections
from perbite_tui.report import amounts
from perbite_tui.report.charts import MOST_FIGURE_PAIRS, agreement_charts, pair_bars
from perbite_tui.report.methods import methods, provenance
from perbite_tui.report.quality import quality_sections
from perbite_tui.text import shown

MOST_OVERLAYS, MOST_ROWS = 12, 2000
_OVERLAY_WIDTH_PX = 720


def report_html(run: RunFolder, by: list[str], *, with_photos: bool = True) -> str:
    record, phase = run.record(), run.phase()
    with connect(run) as database:
        freeze(database)
        found, figures = Findings(database, record), read_figures(database)
        points = agreement_points(database, figures, resolution=100)
        outcomes, unit = found.outcomes().records(), found.measure.unit
        reviewed = sum(one["meals"] for one in outcomes if one["review_status"])
        left_out = found.left_out(MOST_ROWS)
        page: dict[str, Any] = {
            "total": next(iter(found.totals().records()), None),
            "meal_count": sum(one["meals"] for one in outcomes),
            "breakdowns": _breakdowns(found, by),
            "quality": quality_sections(found),
            "left_out": Section("", left_out.columns, [list(row) for row in left_out.rows]),
            "agreement": list(map(_to_tenths, sections(figures))) if has_truth(figures) else [],
            "scatters": agreement_charts(points, figures),
            "bars": pair_bars(found.true_pairs(MOST_FIGURE_PAIRS).records()),
            "methods": methods(record, found.sources(), reviewed),
            "meals": _meals(found),
            "pictured": _pictured(run, found) if with_photos else [],
        }
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"shown": shown, "amount": amounts.amount, "percent": amounts.percent}
    return pages.get_template("report.html").render(
        page,
        name=run.path.resolve().name,
        phase=phase,
        unit=unit,
        as_measured=AS_MEASURED,
        most_rows=MOST_ROWS,
        most_bars=amounts.MOST_BARS,
        provenance=provenance(record),
    )


def _breakdowns(found: Findings, by: list[str]) -> list[amounts.Breakdown]:
    """By food, unless none has a name; and by the chosen labels, or any that make groups."""
    foods = found.totals(of_foods=True)
    has_names = any(row[0] != "unnamed" for row in foods.rows)
    groupings = [by] if by else [[one] for one in found.grouping_labels()]
    totals = {"By food": foods} if has_names else {}
    totals |= {f"By {' and '.join(one)}".replace("_", " "): found.totals(one) for one in groupings}
    unit = found.measure.unit
    return [amounts.breakdown(n, one, unit, MOST_ROWS) for n, one in totals.items() if one.rows]


def _to_tenths(section: Section) -> Section:
    """Correlations keep their two decimals."""
    rows = [
        [Decimal(f"{one:.1f}") if type(one) is float and abs(one) > 1 else one for one in row]
        for row in section.rows
    ]
    return replace(section, rows=rows)


def _meals(found: Findings) -> Section:
    def cells(one: dict[str, Any]) -> dict[str, str]:
        unit = found.measure.unit
        sizes = {
            name: amounts.amount(one[f"_{name}"], unit) for name in ("served", "eaten", "wasted")
        }
        bounds = [amounts.amount(one[end], unit) for end in ("low", "high")]
        if unit != "portions" and one["_eaten"] is not None and all(bounds):
            sizes["eaten, 90% interval"] = " to ".join(bounds)
        return (
            {"meal": one["item"]}
            | (sizes if unit != "portions" else {})
            | {
                "share eaten": amounts.percent(one["consumed_share"], 1),
                "energy eaten": amounts.amount(one["consumed_kcal"], "kcal"),
                "review": one["review_status"],
            }
        )

    rows = list(map(cells, found.meals(MOST_ROWS).records()))
    columns = [
        name for name in max(rows, key=len, default={}) if any(one.get(name) for one in rows)
    ]
    return Section("", columns, [[one.get(name) for name in columns] for one in rows])


def _pictured(run: RunFolder, found: Findings) -> list[dict[str, Any]]:
    states = found.pictured_states(MOST_OVERLAYS).records()
    jpegs = (overlay_jpeg(run.path / one["overlay_path"], _OVERLAY_WIDTH_PX) for one in states)
    pairs = zip(states, jpegs, strict=True)
    return [one | {"jpeg": base64.b64encode(jpeg).decode()} for one, jpeg in pairs if jpeg]
