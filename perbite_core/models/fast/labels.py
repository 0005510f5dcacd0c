"""What the region head tells apart, and the picture sizes that the heads were fitted at."""

from enum import IntEnum


class Label(IntEnum):
    BACKGROUND = 0
    PLATE = 1
    FOOD = 2
    FOREIGN = 3
    """Cutlery, coins, napkins and hands."""


WHOLE_PHOTO_PX = 252
PLATE_PX = 336
PLATE_MARGIN = 0.08
PLATE_MAX_STRETCH = 1.5
INSPECTION_PX = 224
FOOD_PX = 224
FOOD_MARGIN = 0.15
THICKNESS_GRID = 64
INPUT_CHANNELS = 10
