"""From a photo file to the plate and the food in it."""

from dataclasses import dataclass

import numpy as np

from perbite_core.arrays import Mask
from perbite_core.errors import Unmeasurable
from perbite_core.geometry.masks import is_occluded, touches_frame, union
from perbite_core.inputs.photos import read_mask, read_photo
from perbite_core.models.loaded import loaded
from perbite_core.models.protocols import Loads, Prior, Segmenter
from perbite_core.records.blobs import Blob
from perbite_core.records.codec import jpeg_blob, mask_blob, mask_of, pixels_of
from perbite_core.records.observation import Photo, Segmentation
from perbite_core.records.predictions import Inspection
from perbite_core.vessels.edge_on import edge_on_plate, food_standing_on
from perbite_core.vessels.rim import NoRim, Rim
from perbite_core.vessels.selection import clearest_rim, food_on, main_plate

_LITTLE_RIM = 0.5


@dataclass(frozen=True)
class Candidates:
    """A segmenter's masks, before the plate is chosen."""

    food: Blob
    plates: tuple[Blob, ...]
    foreign: Blob | None


def prepare(image: Blob) -> Photo:
    photo = read_photo(image.read(), image.name)
    height, width, _ = photo.pixels.shape
    return Photo(jpeg_blob("photo.jpg", photo.pixels, 95), width, height, photo.focal_35mm)


def segment(spec: Loads[Segmenter], photo: Photo, plate_mask: Blob | None) -> Candidates:
    pixels = pixels_of(photo.picture)
    found = loaded(spec).segment(pixels, _users_plate(photo, plate_mask) if plate_mask else None)
    food = union([one.mask for one in found.food], pixels.shape)
    plates = tuple(mask_blob("plate_candidate.png", one.mask) for one in found.plates)
    foreign = None if found.foreign is None else mask_blob("foreign.png", found.foreign)
    return Candidates(mask_blob("food_mask.png", food), plates, foreign)


def locate(
    photo: Photo,
    candidates: Candidates | None,
    food_mask: Blob | None,
    plate_mask: Blob | None,
    needs_plate: bool,
) -> Segmentation:
    """The user's masks replace the segmenter's. With both of them there are no candidates."""
    if food_mask:
        food = _users_mask(photo, food_mask)
    else:
        assert candidates is not None
        food = mask_of(candidates.food)
    offered = [] if plate_mask or not candidates else [mask_of(one) for one in candidates.plates]
    try:
        plates = [_users_plate(photo, plate_mask)] if plate_mask else main_plate(offered)
        edge_on = edge_on_plate(plates, food)
        plate, rim = edge_on or clearest_rim(plates, food)
    except NoRim:
        if needs_plate:
            raise
        return Segmentation(*_blobs(food, np.zeros_like(food)), food.mean())
    if not food_mask:
        food = food_standing_on(plate, food) if edge_on else food_on(rim, food)
    disc, foreign = rim.disc(food.shape), candidates and candidates.foreign
    flags = {
        "food_covered": foreign and is_occluded(food, mask_of(foreign)),
        "little_rim": rim.visible_share < _LITTLE_RIM,
        "food_cut_off": touches_frame(food),
        "users_mask": food_mask or plate_mask,
    }
    return Segmentation(
        *_blobs(food, plate),
        float(food.sum() / max(disc.sum(), 1)),
        rim,
        rim_in_frame=not touches_frame(plate if edge_on else disc),
        edge_on=edge_on is not None,
        flags=tuple(flag for flag, raised in flags.items() if raised),
    )


def inspect(spec: Loads[Prior], photo: Photo, rim: Rim) -> Inspection:
    pixels = pixels_of(photo.picture)
    return loaded(spec).inspect(pixels, rim.disc(pixels.shape))


def _blobs(food: Mask, plate: Mask) -> tuple[Blob, Blob, Blob]:
    dish = mask_blob("dish_mask.png", food | plate)
    return mask_blob("food_mask.png", food), mask_blob("plate_mask.png", plate), dish


def _users_mask(photo: Photo, file: Blob) -> Mask:
    return read_mask(file.read(), file.name, (photo.height, photo.width))


def _users_plate(photo: Photo, file: Blob) -> Mask:
    plate = _users_mask(photo, file)
    if not plate.any():
        raise Unmeasurable(f"The plate mask {file.name} is empty. Paint the plate white on black.")
    return plate
