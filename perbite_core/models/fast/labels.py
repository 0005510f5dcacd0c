"""What the dish head tells apart, and the picture sizes that the heads were fitted at."""

from enum import IntEnum


class Label(IntEnum):
    BACKGROUND = 0
    PLATE = 1
    """The surface of any dish, with its pattern and its smears."""
    FOOD = 2
    FOREIGN = 3
    """Cutlery, coins, napkins, bottles and hands."""
    INEDIBLE = 4
    """Bones, peel, shells and cores."""


class Extent(IntEnum):
    """Masks of the dish that a crop is centred on."""

    OWN = 0
    """The dish with all that is served on it."""
    OPENING = 1
    """What its outer rim encloses, whatever hides that rim."""
    WELLS = 2
    """The insides of its compartments."""


class Proposal(IntEnum):
    """What a cell of a whole photo belongs to."""

    NOTHING = 0
    VESSEL = 1
    LOOSE = 2
    TRAY = 3


class Kind(IntEnum):
    NOTHING = 0
    LOOSE = 1
    """Food that lies on the table, a tray or a napkin."""
    PLATE = 2
    BOWL = 3
    CUP = 4
    COMPARTMENTS = 5
    TRAY = 6
    COVERED = 7


class Outline(IntEnum):
    ROUND = 0
    OVAL = 1
    CORNERED = 2


class Scalar(IntEnum):
    """What is predicted of a crop's dish as a whole. The last two are logits."""

    LOG_DEPTH = 0
    """Over the width."""
    LOG_FULLNESS = 1
    LOG_ASPECT = 2
    SERVED = 3
    CLEAR = 4
    """Transparent, and with nothing opaque in it."""


class Filling(IntEnum):
    """What is predicted at each patch of food."""

    FILLS = 0
    """The logit that it spans its vessel from wall to wall."""
    LEVEL = 1
    RISE = 2
    """The mean height above the fitted level, over the width of the surface."""


PATCH_PX = 14
DISH_PX = 280
"""For a whole photo, which is stretched to a square, and for the crop of one dish."""
TRACKING_PX = 168
DISH_MARGIN = 0.1
CELLS_PER_PATCH = 8
"""Along a side of the masks."""
SAM_PX = 224
"""Enough for a crop of the food. At this size the attention windows need no padding."""
PROMPT_POINTS = 3
FOOD_PX = 224
FOOD_MARGIN = 0.15
THICKNESS_GRID = 64
INPUT_CHANNELS = 10
