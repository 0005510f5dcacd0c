"""From a photo file to the dishes and the food in it."""

from dataclasses import dataclass, replace

import numpy as np

from perbite_core.arrays import Mask
from perbite_core.errors import Unmeasurable
from perbite_core.geometry.marker import find_card
from perbite_core.geometry.masks import union
from perbite_core.geometry.roi import Roi
from perbite_core.inputs.photos import read_mask, read_photo
from perbite_core.models.fast.labels import DISH_MARGIN
from perbite_core.models.loaded import loaded
from perbite_core.models.protocols import Loads, Prior, Segmenter
from perbite_core.records.blobs import Blob
from perbite_core.records.codec import jpeg_blob, mask_blob, mask_of, pixels_of
from perbite_core.records.observation import Contents, MarkerCorners, Patches, Photo
from perbite_core.records.predictions import FoodHint, Survey
from perbite_core.segmentation.assembly import assemble
from perbite_core.segmentation.finding import Found, find_dishes, inspected
from perbite_core.segmentation.leftovers import inedible_in, stains_in, without
from perbite_core.segmentation.upright import turns_needed


@dataclass(frozen=True)
class Outlined:
    """A segmenter's masks."""

    food: Blob
    plates: tuple[Blob, ...]
    named: tuple[tuple[str, Blob], ...]


def prepare(image: Blob, turns: int = 0) -> Photo:
    """Turned before it is compressed, so that a photo gives one result whichever way it lay."""
    photo = read_photo(image.read(), image.name)
    pixels = np.rot90(photo.pixels, turns)
    height, width, _ = pixels.shape
    as_taken = jpeg_blob("photo.jpg", photo.pixels, 95) if turns else None
    picture = jpeg_blob("photo.jpg", pixels, 95)
    return Photo(picture, width, height, photo.focal_35mm, turns, as_taken)


def survey(spec: Loads[Prior], photo: Photo, may_turn: bool) -> tuple[Survey, int]:
    """With the anticlockwise quarter turns that would set the photo upright."""
    model, pixels = loaded(spec), pixels_of(photo.picture)
    surveyed = model.survey(pixels)
    return surveyed, turns_needed(model, pixels, surveyed.up) if may_turn else 0


def inspect(
    spec: Loads[Prior], photo: Photo, surveyed: Survey, plate_mask: Blob | None, with_trays: bool
) -> tuple[Found, ...]:
    """A `plate_mask` picks one dish alone."""
    model, pixels = loaded(spec), pixels_of(photo.picture)
    if plate_mask:
        return (inspected(model, pixels, Roi.around(_users_plate(photo, plate_mask), DISH_MARGIN)),)
    wanted = [one.roi for one in surveyed.proposals if with_trays or not one.is_tray]
    return tuple(find_dishes(model, pixels, wanted, with_trays))


def segment(
    spec: Loads[Segmenter], photo: Photo, dishes: tuple[Found, ...], names: tuple[str, ...]
) -> Outlined:
    pixels = pixels_of(photo.picture)
    hints = (FoodHint(one.roi, one.maps.food) for one in dishes if one.may_hold_food)
    found = loaded(spec).segment(pixels, [hint for hint in hints if hint.logits.max() > 0], names)
    food = union([one.mask for one in found.food], pixels.shape)
    plates = (mask_blob("plate_candidate.png", one.mask) for one in found.plates)
    named = ((one.name, mask_blob("named.png", one.mask)) for one in found.food if one.name)
    return Outlined(mask_blob("food_mask.png", food), tuple(plates), tuple(named))


def locate(
    photo: Photo,
    surveyed: Survey,
    dishes: tuple[Found, ...],
    outlined: Outlined | None,
    food_mask: Blob | None,
    plate_mask: Blob | None,
    are_leftovers: bool,
) -> Contents:
    """The user's masks replace the segmenter's. What is served counts whole, bones and all."""
    if food_mask:
        food, plates = _users_mask(photo, food_mask), []
    else:
        assert outlined is not None
        food, plates = mask_of(outlined.food), [mask_of(one) for one in outlined.plates]
    picked = _users_plate(photo, plate_mask) if plate_mask else None
    found, food, plate = assemble(dishes, food, plates, picked, keeps_all_food=bool(food_mask))
    if are_leftovers and not food_mask:
        stains = stains_in(pixels_of(photo.picture), dishes, food)
        inedible = inedible_in(dishes, food & ~stains)
        found = [without(one, stains, inedible) for one in found]
        food, plate = food & ~stains & ~inedible, plate | stains
    card = find_card(pixels_of(photo.picture))
    marker = card and MarkerCorners(*(tuple(map(tuple, points.tolist())) for points in card))
    masks = mask_blob("food_mask.png", food), mask_blob("plate_mask.png", plate)
    found = [replace(one, as_taken=_as_taken(photo, one.food_mask, one.dish_mask)) for one in found]
    patches = tuple(Patches(one.roi, one.features) for one in dishes if one.may_hold_food)
    named = outlined.named if outlined else ()
    as_taken = _as_taken(photo, *masks)
    return Contents(tuple(found), *masks, surveyed.up, marker, as_taken, patches, named)


def _as_taken(photo: Photo, first: Blob, second: Blob) -> tuple[Blob, Blob] | None:
    def turned_back(mask: Blob) -> Blob:
        return mask_blob(mask.name, np.rot90(mask_of(mask), -photo.turns))

    return (turned_back(first), turned_back(second)) if photo.turns else None


def _users_mask(photo: Photo, file: Blob) -> Mask:
    """It was drawn on the photo as it lay."""
    shape = (photo.height, photo.width)[:: (-1) ** photo.turns]
    return np.ascontiguousarray(np.rot90(read_mask(file.read(), file.name, shape), photo.turns))


def _users_plate(photo: Photo, file: Blob) -> Mask:
    plate = _users_mask(photo, file)
    if not plate.any():
        raise Unmeasurable(f"The plate mask {file.name} is empty. Paint the plate white on black.")
    return plate
