import numpy as np
import pytest

from perbite_core.errors import Unmeasurable
from perbite_core.geometry.crop import square_crop

PHOTO = np.random.default_rng(0).integers(0, 256, (200, 300, 3), np.uint8)


def mask_of(*windows):
    mask = np.zeros(PHOTO.shape[:2], bool)
    for roi in windows:
        mask[roi] = True
    return mask


@pytest.mark.parametrize(("top", "left"), [(80, 100), (0, 0), (160, 200)])
def test_the_mask_is_centred_with_its_margin_even_at_the_photos_edge(top, left):
    roi = np.s_[top : top + 40, left : left + 100]
    crop = square_crop(PHOTO, mask_of(roi), margin=0.1)
    assert crop.shape == (120, 120, 4)
    np.testing.assert_array_equal(crop[40:80, 10:110, :3], PHOTO[roi])
    assert (crop[40:80, 10:110, 3] == 255).all()
    assert np.count_nonzero(crop[..., 3]) == 40 * 100


def test_stray_pixels_change_nothing():
    food = np.s_[80:120, 100:200]
    speckled = mask_of(food, np.s_[0, 0], np.s_[190:193, 290:293], np.s_[70, 150])
    np.testing.assert_array_equal(square_crop(PHOTO, speckled), square_crop(PHOTO, mask_of(food)))


def test_a_small_second_piece_and_a_hole_are_kept():
    mask = mask_of(np.s_[50:150, 50:150], np.s_[100:107, 250:257]) & ~mask_of(np.s_[90:99, 90:99])
    assert np.count_nonzero(square_crop(PHOTO, mask)[..., 3]) == mask.sum()


@pytest.mark.parametrize("mask", [mask_of(), mask_of(np.s_[5, 5])])
def test_an_empty_mask_is_unmeasurable(mask):
    with pytest.raises(Unmeasurable, match="empty"):
        square_crop(PHOTO, mask)
