"""From a photo file to the plate and the food in it."""

from dataclasses import dataclass

import cv2
import numpy as np

from perbite_core.arrays import Mask, Pixels
from perbite_core.blobs import Blob
from perbite_core.errors import Unmeasurable
from perbite_core.geometry import regions
from perbite_core.geometry.camera import Lens, PlateCamera, camera_from_rim
from perbite_core.geometry.edge_on import edge_on_plate, food_standing_on
from perbite_core.geometry.plate import Plate
from perbite_core.geometry.rim import NoRim, Rim, touches_frame
from perbite_core.inputs import photos
from perbite_core.models.fast_specs import PriorSpec
from perbite_core.models.loaded import loaded
from perbite_core.models.outputs import Inspection
from perbite_core.settings import SegmenterSpec

_LITTLE_RIM = 0.5


@dataclass(frozen=True)
class Photo:
    """An upright copy at working size, without the original's metadata."""

    picture: Blob
    width: int
    height: int
    exif_focal_35mm: float | None

    def pixels(self) -> Pixels:
        return photos.decode(self.picture.read())

    def users_mask(self, file: Blob) -> Mask:
        return photos.read_mask(file.read(), file.name, (self.height, self.width))


@dataclass(frozen=True)
class Segments:
    food: Blob
    plates: tuple[Blob, ...]
    foreign: Blob | None


@dataclass(frozen=True)
class Layout:
    """The one plate to be measured, and the food on it."""

    food_mask: Blob
    plate_mask: Blob
    rim: Rim | None
    """None only where the user has allowed for photos without a plate."""
    rim_in_frame: bool
    food_share: float
    """The food's area in the photo over the plate's."""
    flags: tuple[str, ...]
    edge_on: bool = False
    """If so, the rim is only rough, and the photo can do no more than help another."""


@dataclass(frozen=True)
class Scene:
    """A photo with all that is known of how it was taken."""

    photo: Photo
    layout: Layout
    focal_35mm: float
    plate: Plate | None

    def camera(self) -> PlateCamera:
        assert self.layout.rim and self.plate
        lens = Lens.from_35mm(self.photo.width, self.photo.height, self.focal_35mm)
        return camera_from_rim(self.layout.rim.conic, lens, self.plate)


def prepare(image: Blob) -> Photo:
    photo = photos.read_photo(image.read(), image.name)
    height, width, _ = photo.pixels.shape
    picture = Blob("photo.jpg", photos.jpeg_bytes(photo.pixels, quality=95))
    return Photo(picture, width, height, photo.focal_35mm)


def segment(spec: SegmenterSpec, photo: Photo, plate_mask: Blob | None) -> Segments:
    pixels, model = photo.pixels(), loaded(spec)
    if plate_mask and spec.name == "sam2":
        found = model.segment(pixels, _users_plate(photo, plate_mask))
    else:
        found = model.segment(pixels)
    food = regions.union([one.mask for one in found.food], pixels.shape)
    plates = tuple(mask_blob("plate_candidate.png", one.mask) for one in found.plates)
    foreign = None if found.foreign is None else mask_blob("foreign.png", found.foreign)
    return Segments(mask_blob("food_mask.png", food), plates, foreign)


def locate(
    photo: Photo,
    segments: Segments | None,
    food_mask: Blob | None,
    plate_mask: Blob | None,
    needs_plate: bool,
) -> Layout:
    """The user's masks replace the segmenter's. With both of them there are no segments."""
    if food_mask:
        food = photo.users_mask(food_mask)
    else:
        assert segments is not None
        food = mask_of(segments.food)
    candidates = [] if plate_mask or not segments else [mask_of(one) for one in segments.plates]
    try:
        marked = [_users_plate(photo, plate_mask)] if plate_mask else None
        outlines = marked or regions.main_plate(candidates)
        edge_on = edge_on_plate(outlines, food)
        plate, rim = edge_on or regions.clearest_rim(outlines, food)
    except NoRim:
        if needs_plate:
            raise
        nothing = mask_blob("plate_mask.png", np.zeros_like(food))
        return Layout(mask_blob("food_mask.png", food), nothing, None, False, food.mean(), ())
    if not food_mask:
        food = food_standing_on(plate, food) if edge_on else regions.food_on(rim, food)
    disc = rim.disc(food.shape)
    foreign = mask_of(segments.foreign) if segments and segments.foreign else np.zeros_like(food)
    flags = {
        "food_covered": regions.is_covered(food, foreign),
        "little_rim": rim.visible_share < _LITTLE_RIM,
        "food_cut_off": touches_frame(food),
        "users_mask": bool(food_mask or plate_mask),
    }
    return Layout(
        mask_blob("food_mask.png", food),
        mask_blob("plate_mask.png", plate),
        rim,
        rim_in_frame=not touches_frame(plate if edge_on else disc),
        edge_on=edge_on is not None,
        food_share=float(food.sum() / max(disc.sum(), 1)),
        flags=tuple(flag for flag, raised in flags.items() if raised),
    )


def inspect(spec: PriorSpec, photo: Photo, rim: Rim) -> Inspection:
    pixels = photo.pixels()
    inspection: Inspection = loaded(spec).inspect(pixels, rim.disc(pixels.shape))
    return inspection


def mask_blob(name: str, mask: Mask) -> Blob:
    return Blob(name, cv2.imencode(".png", mask.astype(np.uint8) * 255)[1].tobytes())


def mask_of(blob: Blob) -> Mask:
    return photos.decode(blob.read()) > 0


def _users_plate(photo: Photo, file: Blob) -> Mask:
    plate = photo.users_mask(file)
    if not plate.any():
        raise Unmeasurable(f"The plate mask {file.name} is empty. Paint the plate white on black.")
    return plate
