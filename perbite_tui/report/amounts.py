"""What was served, eaten and wasted, rounded to what is known."""

import math
from dataclasses import dataclass

from perbite_core.store.queries import Table
from perbite_tui.figures import Section
from perbite_tui.text import shown

MOST_BARS = 31
_LARGER_UNITS = {"g": "kg", "ml": "litres"}


@dataclass(frozen=True)
class Bar:
    name: str
    caption: str
    served: float
    eaten: float
    wasted: float
    """Each is a share of the longest bar."""

    @property
    def has_scraps(self) -> bool:
        return self.served > self.eaten + self.wasted + 0.003


@dataclass(frozen=True)
class Breakdown:
    title: str
    bars: list[Bar]
    table: Section


def rounded(value: float | None) -> str:
    """To two significant figures, as no amount is known better than to a few percent."""
    if value is None:
        return ""
    decimals = 1 - math.floor(math.log10(abs(value))) if value else 0
    return f"{round(value, min(decimals, 1)):,.{1 if decimals > 0 else 0}f}"


def amount(value: float | None, unit: str) -> str:
    if value is not None and value >= 1000 and unit in _LARGER_UNITS:
        value, unit = value / 1000, _LARGER_UNITS[unit]
    elif value is not None and value < 10 and unit != "portions":
        return f"{value:.0f} {unit}"
    return "" if value is None else f"{rounded(value)} {unit}"


def percent(part: float | None, whole: float | None) -> str:
    return f"{part / whole:.0%}" if part is not None and whole else ""


def breakdown(title: str, totals: Table, unit: str, most_rows: int) -> Breakdown:
    """`totals` are as `Findings.totals` gives them."""
    keys = totals.columns[: totals.columns.index("_meals")]
    records = totals.records()[:most_rows]
    rows = [
        {name.replace("_", " "): shown(one[name]) or "(none)" for name in keys}
        | {
            "meals ": f"{one['_meals']:,}",
            "served ": amount(one["_served"], unit),
            "eaten ": amount(one["_eaten"], unit),
            "wasted ": amount(one["_wasted"], unit),
            "share wasted ": percent(one["_wasted"], one["_served"]),
            "energy eaten ": amount(one["_kcal"], "kcal"),
        }
        for one in records
    ]
    columns = [name for name in rows[0] if any(one[name] for one in rows)]
    longest = max(one["_served"] or one["_wasted"] or 0 for one in records) or 1
    bars = [
        Bar(
            ", ".join(shown(one[name]) or "(none)" for name in keys),
            f"{share} wasted"
            if (share := row["share wasted "])
            else row["wasted "] or row["served "],
            *((one[name] or 0) / longest for name in ("_served", "_eaten", "_wasted")),
        )
        for one, row in zip(records, rows, strict=True)
    ]
    table = Section(title, columns, [[one[name] for name in columns] for one in rows])
    return Breakdown(title, bars if len(bars) <= MOST_BARS or keys == ["food"] else [], table)
