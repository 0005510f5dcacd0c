import unicodedata

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perbite_core.errors import InputRefused
from perbite_core.inputs import sheets, tables
from perbite_core.inputs.manifest import read_study
from perbite_core.inputs.quantities import PLATE_DIAMETER_MM, VOLUME_ML

CLEAN = """item,state,image,plate_diameter_mm,day
007,before,pics/é.jpg,240.5,1
007,after,pics/b.jpg,240.5,1
"""


@pytest.fixture
def read(tmp_path):
    (tmp_path / "pics").mkdir()
    for name in ("é.jpg", "b.jpg", "c.jpg"):
        (tmp_path / "pics" / name).touch()

    def read(text, encoding="utf-8", diameter_mm=None):
        (tmp_path / "study.csv").write_bytes(text.encode(encoding))
        return read_study(tmp_path / "study.csv", diameter_mm)

    return read


def test_the_clean_manifest(read, tmp_path):
    (item,) = read(CLEAN).items
    assert (item.name, item.sizes.plate_diameter_mm) == ("007", 240.5)
    assert [(s.name, s.views[0].image, s.labels) for s in item.states] == [
        ("before", tmp_path / "pics/é.jpg", {"day": "1"}),
        ("after", tmp_path / "pics/b.jpg", {"day": "1"}),
    ]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace("240.5", "240,5"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        "Lunch study, spring\n\n" + CLEAN.replace("\n", "\n,,,,\n"),
        CLEAN.replace("before", "BEFORE ").replace("item,state", " Item , STATE"),
        CLEAN.replace("plate_diameter_mm", "Plate Diameter (mm)"),
        CLEAN.replace("plate_diameter_mm", "plate diameter cm").replace("240.5", "24.05"),
        CLEAN.replace("240.5", "24.05 cm", 1).replace("240.5", "NA"),
        CLEAN.replace("pics/", "Pics\\").replace(".jpg", ".JPG"),
        unicodedata.normalize("NFD", CLEAN),
        "\n".join(CLEAN.split("\n")[n] for n in (0, 2, 0, 1)),
        "item,before,after,plate_diameter_mm,day\n007,pics/é.jpg,pics/b.jpg,240.5,1\n",
    ],
)
def test_files_as_people_save_them_give_the_clean_result(read, text):
    assert read(text) == read(CLEAN)


def test_utf16_and_xlsx_give_the_clean_result(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    sheet.append(["Item", "Before", "After", "plate_diameter_mm", "day"])
    sheet.append([7, "pics/é.jpg", "pics/b.jpg", 240.5, 1.0])
    sheet["A2"].number_format = "000"
    book.save(tmp_path / "study.xlsx")
    assert read_study(tmp_path / "study.xlsx", None) == read(CLEAN, "utf-16") == read(CLEAN)


def test_an_old_encoding_is_named_as_the_cause(read):
    with pytest.raises(InputRefused, match="not UTF-8"):
        read(CLEAN, "cp1252")


def test_every_problem_is_listed_with_its_row_and_column(read):
    with pytest.raises(InputRefused) as refusal:
        read(
            "item,state,image,plate_diameter_mm,participant\n"
            "a,before,pics/gone.jpg,240,P1\n"
            "b,during,pics/b.jpg,240,P1\n"
            "c,before,pics/b.jpg,21,P1\n"
            "d,before,pics/b.jpg,,P1\n"
            "lunch,before,pics/b.jpg,240,P1\n"
            "lunch,before,pics/c.jpg,240,P2\n"
            "e,before,pics/b.jpg,240,P1\n"
            "e,after,pics/c.jpg,260,P1\n"
        )
    lines = str(refusal.value).splitlines()[1:]
    assert sorted(line.split(":")[0].strip() for line in lines) == [
        "row 2, column image",
        "row 3, column state",
        "row 4, column plate_diameter_mm",
        "row 7, column participant",
        "row 9, column plate_diameter_mm",
    ]
    assert "write 21cm" in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("item,before,after\nx,pics/b.jpg,pics/gone.jpg", "row 2, column after"),
        ("item,before,after\nx,pics/b.jpg,pics/c.jpg\nx,pics/é.jpg,pics/c.jpg", "name of its own"),
        ("item,before,after,true_volume_ml\nx,pics/b.jpg,pics/c.jpg,5", "either photo"),
        ("item,state,image\nx,before,pics/b.jpg\nx,2,pics/c.jpg", "mixes"),
        ("item,state,image\nLunch,before,pics/b.jpg\nlunch,after,pics/c.jpg", "only in case"),
        ("item,state,image,plate_diamter_mm\nx,before,pics/b.jpg,260", "Name it plate_diameter_mm"),
        ("item,state,image,plate_diameter_mm\nx,before,pics/b.jpg,240,5", "more cells"),
        ("item,state,image,Image\nx,before,pics/b.jpg,pics/c.jpg", "two columns"),
        ("item,state,image\n", "no rows"),
        ("", "no header"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(InputRefused, match=cause):
        read(text, diameter_mm=240)


def test_numbered_states_are_ordered_as_numbers_and_views_are_grouped(read):
    text = "item,state,image\nx,10,pics/b.jpg\nx,2,pics/b.jpg\nx,2.0,pics/c.jpg"
    (item,) = read(text, diameter_mm=200).items
    assert [(state.name, len(state.views)) for state in item.states] == [("2", 2), ("10", 1)]


def test_a_folder_as_a_phone_and_a_mac_leave_it(tmp_path):
    names = "a_before.JPG a_After.heic b/before.jpg b/after.png alone_before.jpg"
    names += " notes.txt .DS_Store ._a_before.JPG"
    (tmp_path / "b").mkdir()
    for name in names.split():
        (tmp_path / name).touch()
    study = read_study(tmp_path, 240)
    found = {item.name: [state.name for state in item.states] for item in study.items}
    assert found == {"a": ["before", "after"], "b": ["before", "after"], "alone": ["before"]}
    assert [note.split(": ")[1] for note in study.notes] == ["notes.txt", "alone"]
    assert "only the share eaten" in read_study(tmp_path).notes[-1]


def test_numbered_photos_in_a_folder_are_not_taken_for_views_of_one_plate(tmp_path):
    for name in ("before1.jpg", "after1.jpg", "before2.jpg", "after2.jpg"):
        (tmp_path / name).touch()
    with pytest.raises(InputRefused, match="named like"):
        read_study(tmp_path, 240)


@settings(max_examples=50, derandomize=True)
@given(st.integers(810, 5990), st.sampled_from([("mm", 1), (" CM", 10), ("in", 25.4), ('"', 25.4)]))
def test_a_diameter_means_the_same_in_any_unit(tenths, unit):
    typed = f"{tenths / 10 / unit[1]:.6f}{unit[0]}"
    assert PLATE_DIAMETER_MM.parse(typed) == pytest.approx(tenths / 10, abs=1e-3)
    assert PLATE_DIAMETER_MM.parse(typed.replace(".", ",")) == PLATE_DIAMETER_MM.parse(typed)


@pytest.mark.parametrize("typed", ["1,250", "nan", "inf", "-5", "1e999", "12 spoons"])
def test_a_volume_that_is_ambiguous_or_no_volume_is_refused(typed):
    with pytest.raises(InputRefused):
        VOLUME_ML.parse(typed)


@pytest.mark.parametrize("typed", ["1,205.5", "1.205,5", "1\u00a0205,5", "1'205.5 ml", "1.2055 L"])
def test_thousands_are_read_where_they_are_not_ambiguous(typed):
    assert VOLUME_ML.parse(typed) == 1205.5


def test_a_no_break_space_does_not_part_a_pair(read):
    (item,) = read(
        "item,state,image\na b,before,pics/b.jpg\na\u00a0b,after,pics/c.jpg", diameter_mm=240
    ).items
    assert (item.name, len(item.states)) == ("a b", 2)


def test_the_row_limit_counts_only_rows_that_hold_something(read, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_ROWS", 2)
    assert len(read(CLEAN + ",,,,\n" * 500).items) == 1
    monkeypatch.delattr(tables, "_table")  # A long file is refused before it is parsed.
    with pytest.raises(InputRefused, match="above the limit of 2 rows"):
        read(CLEAN + "008,before,pics/c.jpg,240,1\n" * 500)


def test_a_photo_or_a_folder_in_the_wrong_place_is_named_as_such(read, tmp_path):
    with pytest.raises(InputRefused, match="single photo or video"):
        read_study(tmp_path / "pics" / "b.jpg", 240)
    with pytest.raises(InputRefused, match="pics is a folder"):
        read(CLEAN.replace("pics/b.jpg", "pics"))


@pytest.mark.parametrize(
    "text",
    [
        "item,state,image,True weight (kg)\na,before,a.jpg,0.31\na,after,b.jpg,0\n",
        "item,before,after,true_weight_before_g,After: actual weight\na,a.jpg,b.jpg,310 g,0\n",
    ],
)
def test_a_true_weight_is_truth_and_no_label(tmp_path, text):
    for name in ("a.jpg", "b.jpg"):
        (tmp_path / name).touch()
    (tmp_path / "weighed.csv").write_text(text)
    (item,) = read_study(tmp_path / "weighed.csv").items
    assert [(one.truth.weight_g, one.labels) for one in item.states] == [(310, {}), (0, {})]
