"""Photo and mask files to upright pixels of a workable size."""

import io
import math
from dataclasses import dataclass

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageOps

from perbite_core.arrays import Mask, Pixels
from perbite_core.errors import Unmeasurable
from perbite_core.inputs.quantities import FOCAL_35MM

MAX_PIXELS = 210_000_000
"""Just above the largest phone sensors."""
WORKING_PX = 1280
_FORMATS = ("JPEG", "PNG", "HEIF", "WEBP")
_BAND_ROWS = 256

pillow_heif.register_heif_opener()
# Pillow would otherwise refuse, as too large, photos that are within our own limit.
Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS or math.inf, MAX_PIXELS)  # type: ignore[assignment]


@dataclass(frozen=True)
class Photo:
    pixels: Pixels
    focal_35mm: float | None


def read_photo(data: bytes, name: str) -> Photo:
    """At most WORKING_PX on its longer side, with nothing of its metadata but the focal length."""
    pixels, exif = _read(data, name, backdrop="white")
    if min(pixels.shape[:2]) < 96:
        raise Unmeasurable(f"{name} is too small or too narrow to measure. Use the original photo.")
    focal = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.FocalLengthIn35mmFilm)
    # Cameras write 0 where they do not know.
    known = isinstance(focal, int) and FOCAL_35MM.admits(focal)
    return Photo(pixels, float(focal) if known else None)  # type: ignore[arg-type]


def read_mask(data: bytes, name: str, photo_shape: tuple[int, ...]) -> Mask:
    """What is painted on a black or a transparent ground, at the size of its photo."""
    pixels, _ = _read(data, name, backdrop=None)
    (height, width), (own_height, own_width) = photo_shape[:2], pixels.shape[:2]
    if abs(own_width / own_height * height / width - 1) > 0.01:
        raise Unmeasurable(
            f"The mask {name} does not have its photo's proportions. Draw it on the upright, "
            "uncropped photo, or on the copy of it that the run keeps."
        )
    level = pixels.max(axis=2).astype(np.float32)
    # Half the brightest value, so that masks of 0 and 1 and masks in any colour both work.
    return np.asarray(cv2.resize(level, (width, height)) > level.max() / 2)


def _read(data: bytes, name: str, backdrop: str | None) -> tuple[Pixels, Image.Exif]:
    try:
        image: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        shrink = min(1, WORKING_PX / max(image.size))
        size = max(round(image.width * shrink), 1), max(round(image.height * shrink), 1)
        image.draft(None, size)
        if image.format == "WEBP" and shrink < 0.25:
            image = _shrunk_webp(data, image, size)
        small = _reduced(image, max(image.size) // (2 * WORKING_PX) or 1, backdrop)
        small = small.resize(size, Image.Resampling.BICUBIC)
        exif = image.getexif()
        small.getexif()[ExifTags.Base.Orientation] = exif.get(ExifTags.Base.Orientation, 1)
        return np.array(ImageOps.exif_transpose(small)), exif
    except Image.DecompressionBombError:
        raise Unmeasurable(
            f"{name} is above the limit of {MAX_PIXELS // 10**6} megapixels. Save a smaller copy."
        ) from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise Unmeasurable(
            f"{name} is damaged, or is not a JPEG, PNG, HEIC or WebP picture. "
            "Copy it again from the camera."
        ) from error


def _shrunk_webp(data: bytes, opened: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Pillow's decoder holds three more copies of the picture than OpenCV's."""
    whole = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if whole is None:
        raise ValueError("The picture does not decode.")
    small = cv2.resize(whole, size, interpolation=cv2.INTER_AREA)
    image = Image.fromarray(small[..., [2, 1, 0, 3][: small.shape[2]]])
    image.info = opened.info
    return image


def _reduced(image: Image.Image, factor: int, backdrop: str | None) -> Image.Image:
    """8-bit RGB, converted a band at a time so that a huge picture is never held twice."""
    small = Image.new("RGB", (-(-image.width // factor), -(-image.height // factor)))
    transparent = image.has_transparency_data and _has_clear_pixels(image)
    for top in range(0, image.height, _BAND_ROWS * factor):
        band = image.crop((0, top, image.width, min(top + _BAND_ROWS * factor, image.height)))
        if band.mode.startswith("I"):
            band = Image.fromarray(
                (np.asarray(band, np.int32) + 255 >> 8).clip(0, 255).astype(np.uint8)
            )
        if transparent:
            band = band.convert("RGBA")
            painted = band if backdrop else Image.new("RGB", band.size, "white")
            band = Image.composite(painted, Image.new("RGB", band.size, backdrop or "black"), band)
        small.paste(band.convert("RGB").reduce(factor), (0, top // factor))
    return small


def _has_clear_pixels(image: Image.Image) -> bool:
    return "A" not in image.getbands() or image.getchannel("A").getextrema()[0] != 255
