"""What the region head tells apart, and the picture sizes that the heads were fitted at."""

from enum import IntEnum


class Label(IntEnum):
    BACKGROUND = 0
    PLATE = 1
    FOOD = 2
    FOREIGN = 3
    """Cutlery, coins, napkins and hands."""


PATCH_PX = 14
WHOLE_PHOTO_PX = 252
PLATE_PX = 336
PLATE_MARGIN = 0.08
PLATE_MAX_STRETCH = 1.5
SAM_PX = 448
"""Enough for a picture cropped to one plate. At this size the attention windows need no padding."""
PROMPT_POINTS = 3
INSPECTION_PX = 224
FOOD_PX = 224
FOOD_MARGIN = 0.15
THICKNESS_GRID = 64
INPUT_CHANNELS = 10
