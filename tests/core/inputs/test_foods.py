import pytest

from perbite_core import InputRefused
from perbite_core.inputs.foods import FoodTable, read_foods, with_foods
from perbite_core.inputs.manifest import read_study
from perbite_core.nutrition.usda import usda_foods


@pytest.fixture
def table(tmp_path):
    for name in ("a.jpg", "b.jpg", "notes.txt"):
        (tmp_path / name).touch()

    def read(text):
        (tmp_path / "foods.csv").write_text(text)
        return read_foods(tmp_path / "foods.csv")

    return read


def study_of(tmp_path, text):
    (tmp_path / "study.csv").write_text(text)
    return read_study(tmp_path / "study.csv", 240)


def facts(food):
    return {one.name: (one.value, one.source) for one in food.facts}


def test_a_users_value_replaces_usdas_and_rows_of_one_food_add_up(table):
    read = table(
        "Food;FNDDS code;Photo;Protein (g/100g);Density\n"
        "Rice;56205008,0;a.jpg;3,5;\nrice;;B.JPG;;0,8"
    )

    rice = facts(read.foods["rice"])
    assert (rice["protein_g_per_100g"], rice["kcal_per_100g"]) == (
        (3.5, "food_table"),
        (129, "usda"),
    )
    assert (rice["density_g_per_ml"], "density_error" in rice) == ((0.8, "food_table"), False)
    assert [(name, path.name) for name, path in read.examples.photos] == [
        ("Rice", "a.jpg"),
        ("Rice", "b.jpg"),
    ]


@pytest.mark.parametrize(
    ("heading", "cell", "name", "value"),
    [
        ("protein_g_per_100g", "8", "protein_g", 8),
        ("Sodium (mg per 100 g)", "0.4 g", "sodium_mg", 400),
        ("Vitamin C/100g", "12", "vitamin_c", 12),
    ],
)
def test_any_nutrient_is_read_from_the_table_and_from_the_manifest(
    table, tmp_path, heading, cell, name, value
):
    assert facts(table(f"food,{heading}\nx,{cell}").foods["x"])[f"{name}_per_100g"][0] == value
    study = study_of(tmp_path, f"item,before,{heading}\nx,a.jpg,{cell}")
    assert (study.items[0].serving.per_100g, study.nutrient_names) == ({name: value}, [name])


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("food,density_g_per_ml\nsoup,1\nSoup,1.1\nrice,800", "(?s)row 3.*twice.*row 4.*plausible"),
        ("food,food_code\nsoup,1234", "row 2.*perbite foods"),
        ("food,example\nsoup,c.jpg", "row 2.*no file c.jpg"),
        ("food,example\nsoup,notes.txt", "row 2.*not a photo"),
        ("food,fat_g_per_100g\nsoup,250", "row 2.*not a plausible"),
        ("food,served_g\nsoup,", "no values"),
    ],
)
def test_a_wrong_table_is_refused_with_its_row(table, text, problem):
    with pytest.raises(InputRefused, match=problem):
        table(text)


def test_a_cell_is_one_name_a_list_or_any_food(table, tmp_path):
    read = table('food,example,served_g\nFried rice,a.jpg,\n"fish; chips",,300\nunused,,10')
    cells = "fried  RICE", "Fish; chips", "fried rice; soup;", ""
    rows = "\n".join(f"meal{n},a.jpg,{cell}" for n, cell in enumerate(cells))

    study = with_foods(study_of(tmp_path, f"item,before,food\n{rows}"), read)

    names = [("Fried rice",), ("fish; chips",), ("Fried rice", "soup"), ()]
    assert [item.menu.names for item in study.items] == names
    assert [bool(item.menu.examples.photos) for item in study.items] == [False, False, True, True]
    assert [one.food for one in study.foods] == ["Fried rice", "fish; chips"]
    assert [note.rpartition(": ")[2] for note in study.notes[-2:]] == ["soup", "soup"]


def test_a_table_without_examples_needs_the_food_column(table, tmp_path):
    study = study_of(tmp_path, "item,before\nx,a.jpg")

    assert with_foods(study, FoodTable()) == study
    with pytest.raises(InputRefused, match="food column"):
        with_foods(study, table("food,served_g\nsoup,200"))


def test_usdas_density_is_of_a_measure_that_fits_the_food():
    steak, soup, apple = (usda_foods()[code] for code in ("21101000", "74601000", "63101000"))

    assert (steak.density_g_per_ml, steak.measure) == (round(17 / 16.387, 3), "cubic inch")
    assert (soup.density_g_per_ml, apple.density_g_per_ml) == (round(245 / 236.588, 3), None)
