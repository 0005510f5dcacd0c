import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

from perbite_core.errors import Unmeasurable
from perbite_core.inputs.photos import WORKING_PX, read_mask, read_photo

GREYS = np.kron(np.array([[30, 90], [160, 230]], np.uint8), np.ones((100, 150), np.uint8))
RGB = Image.fromarray(GREYS).convert("RGB")


def saved(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def quarters(pixels):
    return pixels[
        pixels.shape[0] // 4 :: pixels.shape[0] // 2,
        pixels.shape[1] // 4 :: pixels.shape[1] // 2,
        1,
    ]


@pytest.mark.parametrize(
    ("image", "kind"),
    [
        (RGB, "JPEG"),
        (RGB, "WEBP"),
        (RGB, "HEIF"),
        (RGB.convert("CMYK"), "JPEG"),
        (RGB.convert("L"), "JPEG"),
        (RGB.convert("RGBA"), "PNG"),
        (RGB.convert("LA"), "PNG"),
        (RGB.quantize(), "PNG"),
        (Image.fromarray(GREYS.astype(np.uint16) * 257), "PNG"),
    ],
)
def test_every_kind_of_file_gives_the_same_picture(image, kind):
    pixels = read_photo(saved(image, kind), "x").pixels
    assert pixels.shape == (200, 300, 3)
    assert quarters(pixels).astype(int) == pytest.approx(np.array([[30, 90], [160, 230]]), abs=3)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF"])
def test_exif_turns_the_photo_upright_and_gives_the_focal_length(kind):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 26
    photo = read_photo(saved(RGB.rotate(90, expand=True), kind, exif=exif.tobytes()), "x")
    assert photo.focal_35mm == 26
    assert quarters(photo.pixels).astype(int) == pytest.approx(
        np.array([[30, 90], [160, 230]]), abs=3
    )


def test_a_focal_length_of_zero_means_unknown():
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 0
    assert read_photo(saved(RGB, "JPEG", exif=exif), "x").focal_35mm is None


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_a_large_photo_is_brought_to_working_size(kind):
    pixels = read_photo(saved(RGB.resize((6000, 4000), 0), kind, compress_level=1), "x").pixels
    assert pixels.shape == (853, WORKING_PX, 3)
    assert quarters(pixels).astype(int) == pytest.approx(np.array([[30, 90], [160, 230]]), abs=2)


def test_a_large_webp_keeps_its_colours_and_its_orientation():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    data = saved(Image.new("RGB", (5200, 1300), "red"), "WEBP", exif=exif.tobytes(), method=0)
    pixels = read_photo(data, "x").pixels
    assert pixels.shape == (WORKING_PX, 320, 3)
    assert pixels[9, 9].tolist() == pytest.approx([255, 0, 0], abs=3)


def test_a_photo_past_the_limit_is_refused_from_its_header():
    data = bytearray(saved(RGB, "PNG"))
    data[16:24] = struct.pack(">II", 30_000, 30_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(Unmeasurable, match="limit of 210 megapixels"):
        read_photo(bytes(data), "x")


@pytest.mark.parametrize(
    "data", [b"", b"not a photo", saved(RGB, "JPEG")[:700], saved(RGB, "HEIF")[:-40]]
)
def test_a_damaged_photo_is_named(data):
    with pytest.raises(Unmeasurable, match=r"lunch\.jpg is damaged"):
        read_photo(data, "lunch.jpg")


PAINTED = GREYS > 200


@pytest.mark.parametrize(
    "image",
    [
        Image.fromarray(PAINTED),
        Image.fromarray(PAINTED.astype(np.uint8)),
        Image.fromarray(PAINTED.astype(np.uint16)),
        Image.fromarray(PAINTED[..., None] * np.array([0, 0, 128], np.uint8)),
        Image.fromarray(PAINTED[..., None] * np.array([0, 0, 0, 255], np.uint8)),
        Image.fromarray(PAINTED * np.uint8(255)).convert("RGBA"),
        Image.fromarray(PAINTED).resize((3000, 2000)),
    ],
)
def test_masks_as_editors_save_them_are_all_read_alike(image):
    assert np.array_equal(read_mask(saved(image, "PNG"), "x", PAINTED.shape), PAINTED)


def test_a_mask_of_other_proportions_is_refused():
    with pytest.raises(Unmeasurable, match="proportions"):
        read_mask(saved(Image.fromarray(PAINTED.T), "PNG"), "x", PAINTED.shape)
