"""Headings, cells and sheets as people write them, in every kind of table."""

import re
import zipfile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perbite_core.errors import InputRefused
from perbite_core.evaluation.amount_table import read_amounts
from perbite_core.inputs.columns import MANIFEST
from perbite_core.inputs.foods import read_foods, with_foods
from perbite_core.inputs.headings import place
from perbite_core.inputs.manifest import read_study
from perbite_core.inputs.quantities import PLATE_DEPTH_MM, PLATE_DIAMETER_MM


@pytest.fixture
def saved(tmp_path):
    for name in "abcd":
        (tmp_path / f"{name}.jpg").touch()

    def saved(content, name="study"):
        if isinstance(content, str):
            (path := tmp_path / f"{name}.csv").write_text(content)
        else:
            content.save(path := tmp_path / f"{name}.xlsx")
        return path

    return saved


@pytest.fixture
def plate(saved):
    """The one item of a table that has these further headings and cells."""

    def plate(headings, cells, separator=";"):
        text = f"item;before;after;{headings}\nx;a.jpg;b.jpg;{cells}\n".replace(";", separator)
        return read_study(saved(text), 260).items[0]

    return plate


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def facts(item):
    serving = item.serving
    return {
        "diameter": item.sizes.plate_diameter_mm,
        "depth": item.sizes.plate_depth_mm,
        "served": serving.served_g,
        "density": serving.density_g_per_ml,
        "kcal": serving.kcal_per_100g,
        "focal": item.states[0].views[0].focal_35mm,
    }


@pytest.mark.parametrize(
    ("heading", "cell", "fact", "expected"),
    [
        ("Plate diameter in cm", "24", "diameter", 240),
        ("dish diameter", "24 cm", "diameter", 240),
        ("Diameter of the plate, inches", "10", "diameter", 254),
        ("Diameter (in)", "10", "diameter", 254),
        ("Diameter (cm)", "240 mm", "diameter", 240),
        ("PlateDiameterCm", "24", "diameter", 240),
        ("Ø [centimetres]", "24,5", "diameter", 245),
        ("Depth (cm)", "4", "depth", 40),
        ("plate_depth_mm", "2mm", "depth", 2),
        ("plate_depth_mm", "0", "depth", 0),
        ("Served (g)", "350", "served", 350),
        ("Grams served", "1250", "served", 1250),
        ("Portion weight (kg)", "0,35", "served", 350),
        ("Density (g/ml)", "0.8", "density", 0.8),
        ("Density, g/cm³", "1.050", "density", 1.05),
        ("kcal per 100 g", "406", "kcal", 406),
        ("Energy (kJ/100g)", "418.4", "kcal", 100),
        ("Energy (kJ/100g);Energy (kcal/100g)", "420;101", "kcal", 101),
        ("Focal length (35 mm equivalent)", "26", "focal", 26),
    ],
)
def test_a_heading_is_read_as_it_was_meant(plate, heading, cell, fact, expected):
    assert facts(plate(heading, cell))[fact] == pytest.approx(expected)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.permutations(["plate", "diameter"]),
    st.sampled_from([" ", "_", "-", ".", ""]),
    st.sampled_from([" ({})", " [{}]", ", {}", " in {}", "_{}"]),
    st.sampled_from(["mm", "cm", "in"]),
    st.sampled_from([str.lower, str.upper, str.title]),
)
def test_order_case_and_punctuation_do_not_matter(words, joint, suffix, unit, case):
    (placed,) = place([case(joint.join(words) + suffix.format(unit))], MANIFEST).values()
    assert (placed.column.name, placed.unit or "mm") == ("plate_diameter_mm", unit)


@pytest.mark.parametrize(
    ("heading", "meant"),
    [
        ("Plate size", "plate_diameter_mm"),
        ("Plate radius (cm)", "plate_diameter_mm"),
        ("Diameter (feet)", "plate_diameter_mm"),
        ("Plate (cm)", "plate_diameter_mm"),
        ("Bowl height (cm)", "plate_depth_mm"),
        ("Weight (g)", "served_g"),
        ("weight", "served_g"),
        ("Food weight", "served_g"),
        ("Served weight (lb)", "served_g"),
        ("Density (g/cup)", "density_g_per_ml"),
        ("Energy per 100 g", "kcal_per_100g"),
    ],
)
def test_a_size_or_weight_that_cannot_be_placed_is_refused(plate, heading, meant):
    with pytest.raises(InputRefused, match=f"{re.escape(heading)}.*Name it {meant}"):
        plate(heading, "24")


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        *(
            (heading, "70")
            for heading in [
                "weight_kg",
                "height_cm",
                "birth_weight_g",
                "participant_weight",
                "true_kcal",
                "protein_g",
                "table_height_mm",
                "label_plate_size",
                "plate",
                "meal",
                "day",
                "photo",
                "portion",
                "time",
                "energy_density",
            ]
        ),
        ("plate_size", "large"),
    ],
)
def test_other_headings_stay_labels(plate, heading, cell):
    assert plate(heading, cell).states[0].labels == {heading: cell}


@pytest.mark.parametrize(
    ("heading", "cell", "cause"),
    [
        ("served_g", "1.250", "could be 1.25 or 1250 g"),
        ("served_g", "1.2", "Write 1.2kg or, if it is right, 1.2g"),
        ("plate_depth_mm", "4", "Write 4cm or, if it is right, 4mm"),
        ("plate_diameter_mm;Bowl diameter (cm)", "240;15", "two columns for plate_diameter_mm"),
    ],
)
def test_an_ambiguous_number_is_refused(plate, heading, cell, cause):
    with pytest.raises(InputRefused, match=cause):
        plate(heading, cell)


def test_a_point_parts_thousands_only_where_the_file_leaves_that_open(saved):
    text = "Item;State;Predicted volume (ml);True volume (ml)\nx;before;1.250;1300\n"
    with pytest.raises(InputRefused, match=r"could be 1\.25 or 1250"):
        read_amounts(saved(text))
    for clear in (text.replace(";", ","), text + "x;after;0.5;1\n"):
        assert read_amounts(saved(clear))[0][0].volume_ml == 1.25


@pytest.mark.parametrize("typed", ["10\u201d", "10\u2033", "10''", '10 "', "10 Inches"])
def test_every_inch_mark_is_one(typed):
    assert PLATE_DIAMETER_MM.parse(typed) == 254


@pytest.mark.parametrize(("typed", "hint"), [("9.5", "9.5in"), ("24", "24cm"), ("0.24", "0.24m")])
def test_the_likelier_unit_is_suggested(typed, hint):
    with pytest.raises(InputRefused, match=f"write {hint}\\."):
        PLATE_DIAMETER_MM.parse(typed)


def test_a_number_from_python_is_in_the_unit_that_its_parameter_names():
    assert PLATE_DEPTH_MM.parse(4) == 4


ROWS = "item,before,after,note\na,a.jpg,b.jpg,ok\nb,a.jpg,b.jpg,{}\nc,c.jpg,d.jpg,{}\n"


@pytest.mark.parametrize(
    "notes",
    [('"left it', "ok"), ('"left it', '"soggy'), ('"left it', 'a 10"'), ('"' + "x" * 10**6, "")],
    ids=["never closed", "opened twice", "closed by an inch", "a long file"],
)
def test_an_unclosed_quote_is_refused_at_its_row(saved, notes):
    with pytest.raises(InputRefused, match=r"row 3, column \w+: a quote"):
        read_study(saved(ROWS.format(*notes)), 240)


def test_a_note_may_have_several_lines_and_quotes_within(saved):
    text = ROWS.format('"left:\nrice, beans, bread, and peas"', 'a 10" plate')
    notes = [item.states[0].labels["note"] for item in read_study(saved(text), 240).items]
    assert notes == ["ok", "left:\nrice, beans, bread, and peas", 'a 10" plate']


def test_merged_cells_hold_for_every_row_and_heading_that_they_span(saved):
    book = workbook(
        ["Participant", "Photos", None, "Diameter (cm)"],
        [None, "Before", "After", None],
        ["P01", "a.jpg", "b.jpg", 24],
        [None, "c.jpg", "d.jpg", None],
    )
    for cells in ("A1:A2", "B1:C1", "D1:D2", "A3:A9", "D3:D4"):
        book.active.merge_cells(cells)
    items = read_study(saved(book), 260).items
    found = [(one.name, one.sizes.plate_diameter_mm, one.states[0].labels) for one in items]
    assert found == [(name, 240, {"participant": "P01"}) for name in ("P01", "P01 (row 4)")]


def test_a_hidden_sheet_is_passed_over_and_a_further_one_is_named(saved):
    book = workbook(["item", "before"], ["old", "a.jpg"])
    book.active.sheet_state = "hidden"
    for name in ("Monday", "Tuesday"):
        book.active = book.create_sheet(name)
        book.active.append(["item", "before"])
        book.active.append([name, "a.jpg"])
    study = read_study(saved(book), 240)
    assert [item.name for item in study.items] == ["Monday"]
    assert study.reading[0] == "Read study.xlsx, sheet 'Monday': 1 item."
    assert "  Not read: sheet 'Tuesday'" in study.reading


@pytest.mark.parametrize(("stored", "depth_mm"), [("", None), ("0", None), ("20", 20)])
def test_a_formula_counts_only_if_its_value_was_stored(saved, stored, depth_mm):
    path = saved(workbook(["item", "before", "plate_depth_mm"], ["x", "a.jpg", "=2*10"]))
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, re.sub("</f><v ?/>|</f><v></v>", f"</f><v>{stored}</v>", text))
    if depth_mm:
        assert read_study(path, 240).items[0].sizes.plate_depth_mm == depth_mm
    else:
        with pytest.raises(InputRefused, match=r"row 2, column plate_depth_mm.*spreadsheet"):
            read_study(path, 240)


def test_a_unit_that_only_the_cells_format_shows_is_read(saved):
    book = workbook(["item", "before", "served_g"], ["x", "a.jpg", 10])
    book.active["C2"].number_format = '0 "oz"'
    assert facts(read_study(saved(book), 240).items[0])["served"] == pytest.approx(283.495)


def test_a_diary_needs_no_item_column_and_is_told_how_it_was_read(saved):
    diary = saved(
        "Participant,Date,Before photo,After photo,Plate diameter (cm),Food name\n"
        "P01,4 Jan,a.jpg,b.jpg,24,Toast\nP01,5 Jan,c.jpg,d.jpg,,Toast\n"
    )
    foods = saved(
        "Food,Density (g/ml),kcal per 100 g,Protein (g/100g)\ntoast,0.25,406,8\n", "foods"
    )
    study = with_foods(read_study(diary, 260), read_foods(foods))
    assert [item.name for item in study.items] == ["P01 4 Jan", "P01 5 Jan"]
    assert [fact.value for fact in study.foods[0].facts] == [0.25, 406, 8]
    assert study.reading == (
        "Read study.csv: 2 items.",
        "  Columns: 'Before photo' as before, 'After photo' as after, "
        "'Plate diameter (cm)' as plate_diameter_mm",
        "  Labels: participant, date, food_name",
        "  Default plate_diameter_mm, 260 mm: 1 of 2 rows",
        "  Default plate_depth_mm, the tableware's, or else as the dish looks: 2 of 2 rows",
        "Read foods.csv: 1 food.",
        "  Columns: protein_g/100g, 'Food' as food, 'Density (g/ml)' as density_g_per_ml, "
        "'kcal per 100 g' as kcal_per_100g",
    )


def test_without_labels_an_item_is_named_for_its_first_photo(saved):
    items = read_study(saved("before,after\na.jpg,b.jpg\nc.jpg,d.jpg\na.jpg,b.jpg\n"), 240).items
    assert [(item.name, len(item.states)) for item in items] == [("a", 2), ("c", 2)]


def test_a_live_photos_video_is_not_a_meal(tmp_path):
    names = "IMG_1.HEIC IMG_1.MOV x_before.heic x_before.mov lunch.mp4 lunch.jpg dinner.mov"
    for name in names.split():
        (tmp_path / name).touch()
    assert {item.name for item in read_study(tmp_path, 240).items} == {"x", "lunch", "dinner"}
