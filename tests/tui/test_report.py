"""`report`."""

import json
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perbite_core.review.desk import Desk
from perbite_core.store.reviews import Decision
from perbite_tui.report.amounts import rounded
from perbite_tui.report.charts import MOST_FIGURE_PAIRS
from perbite_tui.report.page import MOST_OVERLAYS
from tests.stored_runs import add_files, files_of, finished_run, meal, pair, study
from tests.tui.invoking import perbite

MARKUP = "../<script>alert(1)</script>\x1b[2J"


class Page(HTMLParser):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text())
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


def reported(run, *options):
    assert perbite("report", run.path, *options).status == 0
    return Page(run.path / "report.html")


@pytest.fixture
def canteen(tmp_path):
    def tray(item, ward, foods, **more):
        return meal(item, foods, labels=json.dumps({"ward": ward}), **files_of(100), **more)

    served = {"portion": {"density_g_per_ml": 1.0, "kcal_per_100g": 123.456}}
    lines = [
        *tray("a", "10", {"rice": (200, 50), MARKUP: (100, 100)}, **served),
        *tray("b", "2", {"rice": (213.7, 0)}, **served),
        *tray("c", "2", {"rice": (200, 150)}, **served),
        *tray("staff", "2", {"rice": (900, 0)}, **served),
        *pair("blurred", (100, None)),
    ]
    add_files(run := finished_run(tmp_path, lines), 100)
    desk = Desk(run)
    desk.decide("c", Decision("untouched"))
    desk.decide("staff", Decision("exclude", note="A nurse's lunch"))
    return run


def test_it_opens_with_what_was_served_eaten_and_wasted_as_reviewed(canteen):
    text = reported(canteen).text
    in_order = [
        "photos of 3 meals, out of 5",
        "710 g served",
        "360 g eaten, 51%",
        "350 g wasted, 49%",
        "450 kcal eaten",
        "rice 3 610 g 360 g 250 g 41%",
        "2 2 410 g 210 g 200 g 48% 260 kcal 10 1 300 g",
        "Corrected by a reviewer 1",
        "staff Excluded: A nurse's lunch blurred No plate was found.",
        "densities that the study supplied",
        "Reviewers checked 2 of the meals",
    ]
    assert sorted(in_order, key=text.index) == in_order
    assert "truth" not in text


def test_it_is_self_contained_and_keeps_text_as_text(canteen):
    page = reported(canteen)
    links = [one[key] for _, one in page.tags for key in ("src", "href") if key in one]
    assert all(link.startswith(("data:", "#")) for link in links)
    assert len(page.all("script")) == 1
    assert "<script>alert(1)</script>\\x1b[2J" in page.text
    assert str(canteen.path) not in page.text


def test_photos_are_of_unchanged_meals_and_can_be_left_out(canteen):
    assert {one["alt"].split()[-2] for one in reported(canteen).all("img")} == {"a", "b"}
    assert reported(canteen, "--no-photos").all("img") == []
    assert "base64" not in (canteen.path / "report.html").read_text()


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (meal("a", {"rice": (1500, 300)}), "1.2 litres eaten, 80%"),
        (meal("a", {"rice": (100, 25)}, has_scale=False), "0.8 portions eaten, 75%"),
        (meal("a", {"rice": (80,)}, states=["after"]), "80 ml wasted"),
        (meal("a", {"rice": (80,)}, states=["before"]), "80 ml served"),
        (pair("a", (None, None)), "No meal has an amount"),
    ],
)
def test_it_counts_in_whatever_is_known(tmp_path, lines, words):
    assert words in reported(finished_run(tmp_path, lines)).text


def test_a_large_report_shows_agreement_and_draws_little(tmp_path):
    add_files(run := finished_run(tmp_path, study(300)), 100)
    page = reported(run)
    assert len(page.all("img")) == MOST_OVERLAYS
    assert sum(one.get("class") == "ring" for one in page.all("circle")) == 2 * MOST_FIGURE_PAIRS
    assert sum("hidden" not in row for row in page.all("tr")) < 200
    assert "meal 299" in page.text
    assert "no reviewer's correction" in page.text


@given(st.floats(1, 1e7))
def test_a_rounded_amount_has_two_figures(value):
    text = rounded(value).replace(",", "")
    assert float(text) == pytest.approx(value, rel=0.05)
    assert len(text.replace(".", "").strip("0")) <= 2
