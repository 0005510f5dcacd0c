"""What a report says of a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import duckdb

from perbite_core.store.queries import Table, select
from perbite_core.store.relations import label_columns
from perbite_core.store.sql_text import identifier
from perbite_core.store.totals import UNNAMED_FOODS

_MOST_GROUPS, _MOST_LABELS = 31, 3
# Each is read several times, so it is worked out once.
_PREPARE = """
    CREATE TABLE _foods AS FROM food_intake;
    CREATE TABLE _whole AS
    SELECT * FROM intake LEFT JOIN (
        SELECT
            state_id,
            _if_known(sum(before_ml), count(before_ml) = count(*)) AS _before_ml,
            _if_known(sum(after_ml), count(after_ml) = count(*)) AS _after_ml
        FROM _foods GROUP BY state_id
    ) USING (state_id)"""


@dataclass(frozen=True)
class Measure:
    """What a report counts in, as columns of `food_intake`."""

    unit: str
    served: str = "NULL"
    eaten: str = "NULL"
    wasted: str = "NULL"

    def select(self, of_meals: bool) -> str:
        """The three amounts, of the rows that have all that it counts."""
        named = {"served": self.served, "eaten": self.eaten, "wasted": self.wasted}
        if of_meals:
            named = {n: f"_{c}" if c in ("before_ml", "after_ml") else c for n, c in named.items()}
        known = " + ".join(one for one in named.values() if one != "NULL")
        alone = " AND missing = 'single_state'" * (self.eaten == "NULL")
        columns = ", ".join(f"({column})::DOUBLE AS _{name}" for name, column in named.items())
        source = "_whole" if of_meals else f"({UNNAMED_FOODS} FROM _foods)"
        return f"(SELECT *, {columns} FROM {source} WHERE {known} IS NOT NULL{alone})"


_MEASURES = (
    Measure("g", "served_g", "consumed_g", "wasted_g"),
    Measure("ml", "before_ml", "consumed_ml", "after_ml"),
    Measure("portions", "1", "consumed_share", "1 - consumed_share"),
    Measure("g", wasted="wasted_g"),
    Measure("ml", wasted="after_ml"),
    Measure("g", "served_g"),
    Measure("ml", "before_ml"),
)


class Findings:
    """Of a connection that is frozen."""

    def __init__(self, database: duckdb.DuckDBPyConnection, record: Mapping[str, Any]) -> None:
        self._database, self._record = database, record
        database.execute(_PREPARE)
        counts = [
            self._rows(f"SELECT count(*) FROM {one.select(True)}").rows[0][0] for one in _MEASURES
        ]
        # The best measure that at least half of the meals have.
        self.measure = next(
            m for m, n in zip(_MEASURES, counts, strict=True) if 2 * n >= max(counts)
        )

    def totals(self, by: Sequence[str] = (), *, of_foods: bool = False) -> Table:
        """The keys, then meals, served, eaten, wasted and kcal. Foods come largest first."""
        keys = "".join(f"{identifier(one)}, " for one in dict.fromkeys([*by, *["food"] * of_foods]))
        sums = ", ".join(f"sum(_{name}) AS _{name}" for name in ("served", "eaten", "wasted"))
        numbers = "".join(f"TRY_CAST({one} AS DOUBLE), {one}, " for one in map(identifier, by))
        counted = f"state_id IN (SELECT state_id FROM {self.measure.select(True)})"
        return self._rows(f"""FROM (
            SELECT {keys}count(DISTINCT state_id) AS _meals, {sums},
                _if_known(sum(consumed_kcal), count(consumed_kcal) = count(*)) AS _kcal
            FROM {self.measure.select(not of_foods)} WHERE {counted}
            GROUP BY ALL HAVING coalesce(sum(_served), sum(_wasted) + 1) > 0
        ) ORDER BY {numbers}coalesce(_served, _wasted) DESC""")

    def grouping_labels(self) -> list[str]:
        """Those that part the meals into a few groups."""
        columns = [c for n, c in label_columns(self._record).items() if not n.startswith("true_")]
        sql = "SELECT count(DISTINCT {0}), count({0}) FROM _whole"
        counts = {one: self._rows(sql.format(identifier(one))).rows[0] for one in columns}
        few = [one for one, (groups, n) in counts.items() if 1 < groups < min(n, _MOST_GROUPS + 1)]
        return [one for one in few if one != "food"][:_MOST_LABELS]

    def outcomes(self) -> Table:
        """How many meals have each `review_status` and reason to be out of the totals."""
        return self._rows(f"""
            SELECT review_status, CASE
                WHEN state_id NOT IN (SELECT state_id FROM {self.measure.select(True)})
                THEN coalesce(missing, 'no_unit')
            END AS reason, count(*) AS meals
            FROM _whole GROUP BY ALL ORDER BY meals DESC, reason""")

    def decisions(self) -> Table:
        return self._rows("""
            SELECT decision, count(DISTINCT item) AS meals FROM reviews
            WHERE in_force AND decision != 'accept' GROUP BY ALL ORDER BY meals DESC, decision""")

    def open_flags(self) -> Table:
        return self._rows("""
            SELECT flag, count(DISTINCT item) AS meals
            FROM (SELECT item, unnest(flags) AS flag FROM _lines)
            SEMI JOIN (FROM _whole WHERE review_status IS NULL) USING (item)
            GROUP BY ALL ORDER BY meals DESC, flag""")

    def left_out(self, most: int) -> Table:
        """Each meal that was excluded or has no amount, and why."""
        return self._rows(f"""
            SELECT item AS meal, CASE missing
                WHEN 'excluded' THEN 'Excluded: ' || notes
                WHEN 'failed' THEN errors
                ELSE split_part(missing_reason, ' See ', 1)
            END AS why
            FROM (SELECT item, state_id, missing, missing_reason FROM _whole)
            LEFT JOIN (
                SELECT item, string_agg(concat_ws(': ', food, note), '; ' ORDER BY entry) AS notes
                FROM reviews WHERE in_force AND decision = 'exclude' GROUP BY item
            ) USING (item)
            LEFT JOIN (SELECT item, arg_min(error, position) AS errors FROM _lines GROUP BY item)
                USING (item)
            WHERE missing NOT IN ('single_state', 'waiting') ORDER BY state_id LIMIT {most}""")

    def meals(self, most: int) -> Table:
        unit = self.measure.unit if self.measure.unit != "portions" else "ml"
        return self._rows(f"""
            SELECT item, _served, _eaten, _wasted, consumed_low_{unit} AS low,
                consumed_high_{unit} AS high, consumed_share, consumed_kcal, review_status
            FROM {self.measure.select(True)} ORDER BY state_id LIMIT {most}""")

    def sources(self) -> dict[str, list[str]]:
        """Of the scale and of the grams."""
        sql = "SELECT DISTINCT {0} FROM {1} WHERE {0} IS NOT NULL ORDER BY 1"
        given = {
            "scale": ("scale_source", "_lines"),
            "grams": (
                "grams_source",
                "(FROM _foods WHERE coalesce(served_g, wasted_g) IS NOT NULL)",
            ),
        }
        return {
            n: [one for (one,) in self._rows(sql.format(*own)).rows] for n, own in given.items()
        }

    def true_pairs(self, most: int) -> Table:
        """As measured, and those whose eaten volume is furthest off first."""
        return self._rows(f"""
            SELECT b.item, b.state AS before_state, a.state AS after_state,
                b.volume_ml AS before_ml, a.volume_ml AS after_ml,
                b.true_volume_ml AS true_before_ml, a.true_volume_ml AS true_after_ml,
                abs(before_ml - after_ml - true_before_ml + true_after_ml) AS miss_ml,
                count(*) OVER () AS out_of
            FROM _lines AS b JOIN _lines AS a ON a.state_id = b.state_id + 1 AND a.position > 0
            WHERE miss_ml IS NOT NULL ORDER BY miss_ml DESC, b.state_id LIMIT {most}""")

    def pictured_states(self, most: int) -> Table:
        """Of meals that no reviewer changed: the furthest from a truth first, and then in order."""
        return self._rows(f"""
            SELECT item, state, volume_ml, true_volume_ml, overlay_path
            FROM _lines ANTI JOIN (FROM _whole WHERE review_status != 'accepted') USING (item)
            WHERE overlay_path IS NOT NULL AND status = 'done'
            ORDER BY abs(volume_ml - true_volume_ml) / greatest(true_volume_ml, 1) DESC NULLS LAST,
                state_id
            LIMIT {most}""")

    def _rows(self, sql: str) -> Table:
        return select(self._database, sql)
