"""The columns of each kind of table, and the words by which people name them."""

from dataclasses import replace

from perbite_core.inputs import quantities
from perbite_core.inputs.headings import Column

PAIR = ("before", "after")
OBSERVATIONS = ("image", "mesh", "video")
OF_A_PHOTO = ("food_mask", "plate_mask", "depth_image")
FILES = (*OBSERVATIONS, *OF_A_PHOTO, "reference_mesh")
SERVING = ("served_g", "density_g_per_ml", "kcal_per_100g")
TRUTHS = ("true_volume_ml", "reference_mesh", "true_weight_g")
PER_STATE = ("state", *OF_A_PHOTO, *TRUTHS)

_SOURCES = (*OBSERVATIONS, *PAIR)
_FILE = "file|name|path"
_PHOTO = "image|photo(?:graph)?|picture|pic|img"
_DISH = "plate|dish|bowl|rim"
_FOOD = "food|portion|serv|meal|plate|dish|before|after|left|waste|eaten|consumed|amount|initial"
_TRUE = "true|truth|groundtruth|gt|actual|reference"
_LENGTH = "(?:^|_)(?:mm|cm|in)(?:_|$)"
_GRAMS, _WEIGHT = "(?:^|_)(?:g|oz)$", "(?:^|_)(?:weight|weighed|wt|mass)"

ITEM = Column("item", "item", "id|name|number|no|code", unless=("item",))
STATE = Column(
    "state",
    "state|timepoint|before(?:or|per)after",
    "id|name|number",
    unless=("state", *PAIR),
)
FOOD = Column("food", "foods?", "name|item|description", unless=("food",))
DENSITY = Column(
    "density_g_per_ml", "density", "food|bulk", quantities.DENSITY, lookalike="densit|g/(?:ml|cm)"
)
_KCAL = Column(
    "kcal_per_100g",
    "(?<!kj)(?<!kjper)(?:per)?100g(?!.*kj)",
    "energy|food",
    quantities.ENERGY,
    needs_unit=True,
    lookalike="(?:energy|kcal|kj).*(?:100|per_g|/g)",
)
# Food tables often give both units side by side.
_KJ = replace(_KCAL, key="(?:per)?100g", unless=("kcal_per_100g",))
_SERVED = Column(
    "served_g",
    "served|serving|portion|offered",
    "weight|wt|mass|amount|size|food|net|total|standard",
    quantities.SERVED_G,
    needs_unit=True,
    lookalike=f"^(?:g|weight|wt|mass)$|{_WEIGHT}.*{_GRAMS}"
    f"|^(?=.*(?:{_FOOD})).*(?:{_WEIGHT}|{_GRAMS}|^g_)",
)
TRUE_VOLUME = Column(
    "true_volume_ml", f"(?:{_TRUE})vol(?:ume)?|vol(?:ume)?(?:{_TRUE})", "food", quantities.VOLUME_ML
)
TRUE_WEIGHT = Column(
    "true_weight_g",
    f"(?:{_TRUE})(?:weight|wt|mass)|(?:weight|wt|mass)(?:{_TRUE})",
    "food|net",
    quantities.WEIGHT_G,
)
TRUE_WEIGHTS = {
    state: replace(
        TRUE_WEIGHT,
        name=f"true_weight_{state}_g",
        key=f"(?:{_TRUE})(?:(?:weight|wt|mass){state}|{state}(?:weight|wt|mass))"
        f"|{state}(?:{_TRUE})(?:weight|wt|mass)",
    )
    for state in PAIR
}
"""For a manifest with before and after on one row."""

MANIFEST = (
    ITEM,
    *(Column(s, s, f"{_PHOTO}|{_FILE}|meal|eating", unless=_SOURCES) for s in PAIR),
    STATE,
    Column("image", f"{_PHOTO}|file", _FILE, unless=_SOURCES),
    Column("mesh", "mesh", _FILE, unless=_SOURCES),
    Column("video", "video", _FILE, unless=_SOURCES),
    Column("food_mask", "foodmask|maskoffood", _FILE),
    Column("plate_mask", "(?:plate|dish)mask|maskofplate", _FILE),
    Column("depth_image", f"depth(?:{_PHOTO}|map|png|{_FILE})", _FILE),
    Column("depth_unit_mm", "depth(?:unit|scale|step)s?", "image|map", quantities.DEPTH_UNIT_MM),
    Column("reference_mesh", f"(?:{_TRUE})mesh", _FILE),
    Column(
        "plate_depth_mm",
        "depth",
        f"{_DISH}|inside|inner",
        quantities.PLATE_DEPTH_MM,
        lookalike=f"depth|deep|(?:{_DISH}).*height|height.*(?:{_DISH})",
    ),
    Column(
        "plate_diameter_mm",
        "diamet(?:er|re)|diam|dia",
        f"{_DISH}|outer|outside",
        quantities.PLATE_DIAMETER_MM,
        lookalike=f"diam|radius|\u00f8|^(?:size|width).*{_LENGTH}"
        f"|^(?=.*(?:{_DISH})).*(?:size|width|length|across|circumference|{_LENGTH})",
    ),
    Column(
        "focal_35mm",
        "focal(?:length)?(?:in)?35|35mm(?:equivalent|equiv)?focal",
        "length|equivalent|equiv|film|format",
        quantities.FOCAL_35MM,
    ),
    Column(
        "camera_height_mm",
        "(?:camera|cam|lens)height|heightof(?:the)?(?:camera|lens)",
        "above|over|table",
        quantities.CAMERA_HEIGHT_MM,
        lookalike="(?:camera|lens).*(?:height|distance)|(?:height|distance).*(?:camera|lens)",
    ),
    TRUE_VOLUME,
    TRUE_WEIGHT,
    *TRUE_WEIGHTS.values(),
    _SERVED,
    DENSITY,
    _KCAL,
    _KJ,
)

FOODS = (
    FOOD,
    DENSITY,
    replace(_KCAL, lookalike="energy|kcal|kj"),
    _KJ,
    _SERVED,
    Column("example", f"examples?|{_PHOTO}", f"{_FILE}|food|reference", unless=("example",)),
    Column("food_code", "(?:food|fndds|usda)code|fndds", "usda|fndds|food", unless=("food_code",)),
)

PIECES = Column("tableware", "tableware|crockery|dishware", "names?|used|pieces?")

_SIDE = f"{_DISH}|outer|outside|overall"
TABLEWARE = (
    Column("name", "name|tableware|piece|dish", "id", unless=("name",)),
    Column("shape", "shape|outline|form", _DISH),
    Column("kind", "kind|type|category", _DISH, unless=("kind",)),
    Column(
        "diameter_mm",
        "diamet(?:er|re)|diam|dia",
        _SIDE,
        quantities.DISH_SIDE_MM,
        lookalike="diam|radius",
    ),
    Column("length_mm", "length|long|len", _SIDE, quantities.DISH_SIDE_MM, lookalike="length"),
    Column("width_mm", "width|wide|breadth", _SIDE, quantities.DISH_SIDE_MM, lookalike="width"),
    Column(
        "depth_mm",
        "depth|deep",
        f"{_DISH}|inside|inner",
        replace(quantities.PLATE_DEPTH_MM, noun="depth of a dish", most=300),
        lookalike="depth|height",
    ),
    Column(
        "capacity_ml",
        "capacity|vol(?:ume)?",
        f"{_DISH}|to|brim(?:ful)?|full|total",
        quantities.CAPACITY_ML,
        lookalike="capacit|volume|holds",
    ),
)

_PREDICTED = "predicted|pred|estimated|est|food"
AMOUNTS = (
    ITEM,
    STATE,
    TRUE_VOLUME,
    TRUE_WEIGHT,
    # A wild prediction is to be scored, not refused.
    Column("volume_ml", "vol(?:ume)?", _PREDICTED, replace(quantities.VOLUME_ML, most=1e9)),
    Column("weight_g", "weight|wt|mass", _PREDICTED, replace(quantities.WEIGHT_G, most=1e9)),
)
