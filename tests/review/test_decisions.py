"""What each decision does to the relations, and how the log keeps it."""

import multiprocessing
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from perbite_core import InputRefused, query
from perbite_core.records.results import NOTHING_SERVED
from perbite_core.review.desk import Desk
from perbite_core.review.queue import Queue
from perbite_core.store.reviews import Decision, Outline
from tests.stored_runs import finished_run, live_run, meal, numbered, state

FOODS = {"rice": (200, 100), "fish": (100, 20)}
DENSITY = {"portion": {"density_g_per_ml": 0.5}}
RAW = "SELECT raw_delta_ml, monotonic FROM pairs", "FROM states", "FROM portions"


def eaten(run, column="consumed_ml"):
    """Of the meal, and by food."""
    (total,) = query(run.path, f"SELECT {column} FROM intake").rows[0]
    return total, dict(query(run.path, f"SELECT food, {column} FROM food_intake").rows)


def decided(path, lines, *decisions):
    desk = Desk(run := finished_run(path, lines))
    for one in decisions:
        desk.decide(lines[0]["item"], one)
    return run


def outline(food, size):
    return Decision("outline", food, "after", outlines=(Outline(1, food, "mask.png", size),))


@pytest.mark.parametrize(
    ("decisions", "total_ml", "by_food"),
    [
        ([Decision("accept")], 180, {"rice": 100, "fish": 80}),
        ([Decision("all_eaten")], 300, {"rice": 200, "fish": 100}),
        ([Decision("untouched", "rice")], 80, {"rice": 0, "fish": 80}),
        (
            [Decision("share_eaten", share=0.1), Decision("all_eaten", "fish")],
            120,
            {"rice": 20, "fish": 100},
        ),
        ([Decision("exclude", "fish", note="?")], None, {"rice": 100, "fish": None}),
        ([Decision("exclude", note="?")], None, {"rice": None, "fish": None}),
        ([Decision("swap")], None, {"rice": None, "fish": None}),
        ([Decision("swap"), Decision("swap")], 180, {"rice": 100, "fish": 80}),
        ([Decision("rename", "fish", name="cod")], 180, {"rice": 100, "cod": 80}),
        ([Decision("rename", "fish", name="rice")], 180, {"rice": 180}),
        ([Decision("inedible", "fish")], 100, {"rice": 100}),
        ([Decision("all_eaten"), outline("rice", 50)], 250, {"rice": 150, "fish": 100}),
        ([outline("peas", 30)], 150, {"rice": 100, "fish": 80, "peas": None}),
        ([outline("bones", 30), Decision("inedible", "bones")], 150, {"rice": 70, "fish": 80}),
        (
            [Decision("untouched"), Decision("all_eaten"), Decision("undo")],
            0,
            {"rice": 0, "fish": 0},
        ),
    ],
)
def test_a_decision_reaches_every_amount_and_no_raw_value(tmp_path, decisions, total_ml, by_food):
    desk = Desk(run := finished_run(tmp_path, meal("a", FOODS, **DENSITY)))
    raw = [query(run.path, sql) for sql in RAW]
    for one in decisions:
        desk.decide("a", one)

    assert eaten(run) == (pytest.approx(total_ml), pytest.approx(by_food))
    assert eaten(run, "2 * consumed_g")[0] == pytest.approx(total_ml)
    assert [query(run.path, sql) for sql in RAW] == raw
    if total_ml is not None:
        assert query(run.path, "SELECT consumed_ml FROM pairs").rows == [(pytest.approx(total_ml),)]


def test_a_stated_share_carries_only_the_servings_doubt(tmp_path):
    run = decided(tmp_path, meal("a", FOODS), Decision("share_eaten", share=0.5))
    bounds = query(run.path, "SELECT consumed_low_ml, consumed_high_ml FROM intake").rows[0]
    assert bounds == pytest.approx((150 / 1.25, 150 * 1.25), rel=0.01)
    assert query(run.path, "SELECT consumed_ml FROM dish_intake").rows == [(100,), (50,)]


def test_swapping_puts_a_refill_and_a_bare_first_plate_right(tmp_path):
    grown = meal("a", {"rice": (50, 200)})
    grown[1]["flags"] = ["refill", "maybe_swapped"]
    assert eaten(decided(tmp_path / "a", grown, Decision("swap"))) == (150, {"rice": 150})
    grown[0] = state("a", "before", None, error=NOTHING_SERVED)
    assert eaten(decided(tmp_path / "b", grown, Decision("swap"))) == (200, {"rice": 200})


@pytest.mark.parametrize("failed", [0, 1])
def test_a_share_gives_a_failed_meal_its_grams(tmp_path, failed):
    served = {"portion": {"served_g": 400}}
    lines = meal("a", {"rice": (200, 100)}, **served)
    lines[failed] = state("a", lines[failed]["state"], None, **served)
    run = decided(tmp_path, lines, Decision("share_eaten", share=0.25))
    assert (eaten(run, "consumed_g")[0], eaten(run)[0]) == (100, 50 if failed else None)


@pytest.mark.parametrize("why", ["different_meal", "dish_added", "dish_missing"])
def test_photos_that_were_parted_can_be_joined(tmp_path, why):
    lines = meal("a", {"rice": (200, 50)})
    lines[1] |= {"flags": [why], "eaten_share_high": None}
    lines[1]["food_results"][0]["missing"] = why
    assert eaten(decided(tmp_path, lines, Decision("same_meal"))) == (150, {"rice": 150})


def test_a_calibrated_weight_follows_its_volume(tmp_path):
    lines = meal("a", {"rice": (200, 100)})
    for line, g in zip(lines, (300, 120), strict=True):
        line["food_results"][0] |= {"weight_g": g, "weight_low_g": g / 2, "weight_high_g": 2 * g}
    assert eaten(decided(tmp_path / "a", lines, outline("rice", 50)), "consumed_g")[0] == 240
    assert eaten(decided(tmp_path / "b", lines, Decision("untouched")), "consumed_g")[0] == 0


@pytest.mark.parametrize(
    ("made", "cause"),
    [
        (Decision("share_eaten", share=1.5), "0 to 100%"),
        (Decision("share_eaten", share=float("nan")), "0 to 100%"),
        (Decision("exclude", note=" "), "reason"),
        (Decision("all_eaten", "soup"), "no food 'soup'"),
        (Decision("rename", name="x"), "Choose a food"),
        (Decision("undo"), "no decision to undo"),
        (Decision("accept", note="x" * 501), "at most 500"),
        (Decision("drop"), "no decision 'drop'"),
    ],
)
def test_what_does_not_fit_is_refused_and_not_logged(tmp_path, made, cause):
    with pytest.raises(InputRefused, match=cause):
        decided(tmp_path, meal("a", FOODS), made)
    assert query(tmp_path, "FROM reviews").rows == []


any_decision = st.builds(
    Decision,
    st.sampled_from(
        ["all_eaten", "untouched", "share_eaten", "exclude", "swap", "rename", "inedible", "undo"]
    ),
    st.sampled_from([None, "rice", "fish"]),
    note=st.just("why"),
    share=st.floats(0, 1),
    name=st.sampled_from(["rice", "cod"]),
)


@settings(max_examples=10, phases=[Phase.generate])
@given(st.lists(any_decision, min_size=2, max_size=6), st.booleans())
def test_any_decisions_keep_the_sums_and_undo_restores_everything(decisions, has_scale):
    with TemporaryDirectory() as folder:
        desk = Desk(run := finished_run(Path(folder), meal("a", FOODS, has_scale=has_scale)))
        measured = query(run.path, "FROM food_intake")
        for one in decisions:
            try:
                desk.decide("a", one)
            except InputRefused:
                continue
        sql = "SELECT sum(before_ml), sum(after_ml) FROM "
        if query(run.path, "SELECT missing FROM intake").rows != [("excluded",)]:
            sums = (query(run.path, sql + one).rows[0] for one in ("pairs", "food_intake"))
            assert next(sums) == pytest.approx(next(sums))
        assert 0 <= (eaten(run, "consumed_share")[0] or 0) <= 1
        while desk.statuses():
            desk.decide("a", Decision("undo"))
        assert query(run.path, "FROM food_intake") == measured


def test_results_duckdb_has_a_decision_at_once_and_is_tables_again_afterwards(tmp_path):
    desk = Desk(run := finished_run(tmp_path, meal("a", FOODS)))
    desk.decide("a", Decision("all_eaten", reviewer="Åsa"))
    for tables in (False, True):
        with duckdb.connect(run.results, read_only=True) as database:
            sql = "SELECT consumed_ml, review_status, reviewer FROM intake, reviews"
            assert database.execute(sql).fetchall() == [(300, "corrected", "Åsa")]
            assert bool(database.execute("FROM duckdb_tables()").fetchall()) == tables
        desk.close()


def test_a_line_that_a_kill_tore_costs_only_itself(tmp_path):
    run = decided(tmp_path, meal("a", FOODS), Decision("untouched", "rice"), Decision("all_eaten"))
    run.review_log.write_bytes(run.review_log.read_bytes()[:-200])
    assert eaten(run)[0] == 80
    Desk(run).decide("a", Decision("all_eaten", "fish"))
    assert eaten(run)[0] == 100
    assert query(run.path, "SELECT entry, decision FROM reviews").rows == [
        (1, "untouched"),
        (2, "all_eaten"),
    ]


def decide_on(run, food):
    desk = Desk(run)
    for n in range(10):
        desk.decide(f"m{n}", Decision("all_eaten", food, reviewer=food))


def test_two_reviewers_at_once_lose_nothing(tmp_path):
    run = finished_run(tmp_path, [line for n in range(10) for line in meal(f"m{n}", FOODS)])
    spawning = multiprocessing.get_context("spawn")
    other = spawning.Process(
        target=exec,
        args=(
            "from tests.review.test_decisions import decide_on; decide_on(run, 'fish')",
            {"run": run},
        ),
    )
    other.start()
    while not run.review_log.exists() and other.is_alive():
        other.join(0.01)
    decide_on(run, "rice")
    other.join()
    assert query(run.path, "SELECT count(DISTINCT entry) FROM reviews WHERE in_force").rows == [
        (20,)
    ]
    assert query(run.path, "SELECT DISTINCT consumed_share FROM intake").rows == [(1,)]


def test_a_second_swap_from_a_stale_page_is_refused(tmp_path):
    desk = Desk(finished_run(tmp_path, meal("a", FOODS)))
    desk.decide("a", Decision("swap"), seen=0)
    with pytest.raises(InputRefused, match="changed elsewhere"):
        desk.decide("a", Decision("swap"), seen=0)


def test_the_queue_puts_unknown_and_large_amounts_first_and_shares_them_out(tmp_path):
    lines = meal("small", {"rice": (20, 10)}) + meal("large", {"rice": (400, 100)})
    lines += meal("flagged", {"rice": (400, 100)}, flags=["food_covered"])
    lines += [state("failed", "before", None), *meal("waiting", FOODS)]
    with live_run(tmp_path, lines) as (run, journal):
        for line in numbered(lines)[:-1]:
            journal.append(line)
        queue = Queue(run)
        assert queue.items == ["failed", "flagged", "large", "small"]
        assert [queue.after({"failed"}, seat, ()) for seat in "aba"] == [
            "flagged",
            "large",
            "flagged",
        ]
        with pytest.raises(InputRefused, match="not been measured"):
            Desk(run).decide("waiting", Decision("accept"))
        Desk(run).decide("small", Decision("all_eaten"))
        assert query(run.results, "SELECT sum(consumed_ml) FROM intake").rows == [(620,)]


@pytest.mark.optional
@pytest.mark.skipif("PERBITE_OLD_DUCKDB_PYTHON" not in os.environ, reason="needs DuckDB 1.1")
def test_an_old_client_reads_the_reviewed_views(tmp_path):
    lines = meal("a", FOODS, true_weight_g=90.0, **DENSITY)
    run = decided(tmp_path, lines, Decision("all_eaten", "fish"))
    script = (
        "import duckdb, sys; old = duckdb.connect(sys.argv[1], read_only=True); "
        "[old.sql(f'FROM {name}').fetchall() for (name,) in old.sql('SHOW TABLES').fetchall()]; "
        "print(old.sql('SELECT consumed_g FROM intake').fetchall())"
    )
    command = os.environ["PERBITE_OLD_DUCKDB_PYTHON"], "-c", script, run.results
    assert subprocess.check_output(command, text=True).strip() == "[(100.0,)]"


def test_a_waste_audit_can_be_all_eaten_and_takes_no_share(tmp_path):
    served = {"portion": {"served_g": 150, "density_g_per_ml": 1}}
    lines = meal("a", {"rice": (40,)}, states=["after"], **served)
    assert eaten(decided(tmp_path / "a", lines), "consumed_g")[0] == 110
    assert eaten(decided(tmp_path / "b", lines, Decision("all_eaten")), "consumed_g")[0] == 150
    with pytest.raises(InputRefused, match="before and after"):
        decided(tmp_path / "c", lines, Decision("untouched"))
