import pytest

from perbite_core import InputRefused
from perbite_core.inputs.manifest import read_study
from perbite_core.inputs.tableware import MAX_PIECES, read_tableware
from perbite_core.records.study import Piece

BOWL = Piece("Soup bowl", "round", 150, 150, 60, 700, "bowl")
TRAY = Piece("Tray", "cornered", 450, 350, None, None, "tray")
CLEAN = """name,shape,length_mm,width_mm,depth_mm,capacity_ml,kind
Soup bowl,round,150,150,60,700,bowl
Tray,rectangle,450,350,,,tray"""
TYPED = """Our crockery

Name;Shape;Diameter (cm);Length (cm);Width (cm);Inside depth;Capacity (l);Type
Soup bowl;Circular;15;;;6 cm;0,7;Bowl

Tray;RECTANGULAR;;35;45;n/a;;serving tray"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "tableware.csv").write_text(text)
        return read_tableware(tmp_path / "tableware.csv")

    return read


@pytest.mark.parametrize("text", [CLEAN, TYPED])
def test_a_table_as_people_type_it_gives_the_same_pieces(read, text):
    assert list(read(text).pieces.values()) == [BOWL, TRAY]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,,150,150,,,", "shape: it is empty"),
        ("a,hexagon,150,150,,,", "none of: round"),
        ("a,oval,300,,,,", "needs length_mm and width_mm"),
        ("a,round,300,200,,,", "yet 300 by 200"),
        ("a,round,24,24,,,", "24cm"),
        ("a,round,150,150,60,2000,", "cannot hold"),
        ("a,round,80,80,250,,", "too deep"),
        (",round,150,150,,,", "Name the piece"),
        ("TRAY,round,150,150,,,", "listed twice"),
        ("\n".join(f"p{n},round,150,150,,," for n in range(MAX_PIECES)), "over 500"),
    ],
)
def test_a_doubtful_piece_is_refused_with_the_cause(read, row, cause):
    with pytest.raises(InputRefused, match=cause):
        read(f"{CLEAN}\n{row}")


def test_an_item_has_the_pieces_that_any_of_its_rows_names_or_else_all(read, tmp_path):
    (tmp_path / "a.jpg").write_bytes(b"photo")
    manifest = tmp_path / "study.csv"
    rows = ["x,before,a.jpg,tray; soup  BOWL; Soup bowl;", "x,after,a.jpg,Tray", "y,before,a.jpg,"]
    manifest.write_text("\n".join(["item,state,image,Tableware", *rows]))

    named, unnamed = (item.sizes for item in read_study(manifest, tableware=read(CLEAN)).items)

    assert (named.tableware, named.is_listed) == ((BOWL, BOWL, TRAY), True)
    assert (unnamed.tableware, unnamed.is_listed) == ((BOWL, TRAY), False)
    with pytest.raises(InputRefused, match="Did you mean 'Soup bowl'"):
        read(CLEAN).named("soup bwl")
