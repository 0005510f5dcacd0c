"""Pictures, masks and arrays to blobs, and back."""

import io
import math
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image

from perbite_core.arrays import Floats, Mask, Pixels
from perbite_core.records.blobs import Blob

_RISE_STEPS = 10_000


def jpeg_blob(name: str, pixels: Pixels, quality: int) -> Blob:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=quality)
    return Blob(name, buffer.getvalue())


def pixels_of(blob: Blob) -> Pixels:
    """Read-only, since the stages of one state share it."""
    return _decoded(blob.read())


@lru_cache(maxsize=8)
def _decoded(data: bytes) -> Pixels:
    return np.asarray(Image.open(io.BytesIO(data)))


def mask_blob(name: str, mask: Mask) -> Blob:
    return Blob(name, cv2.imencode(".png", mask.astype(np.uint8) * 255)[1].tobytes())


def mask_of(blob: Blob) -> Mask:
    return pixels_of(blob) > 0


def logits_blob(name: str, grids: Floats) -> Blob:
    """(n, side, side) logits as one grey picture, in sixteenths from -8 to 8."""
    steps = np.floor(np.vstack(list(grids)) * 16 + 128).clip(0, 255).astype(np.uint8)
    return Blob(name, cv2.imencode(".png", steps)[1].tobytes())


def logits_of(blob: Blob) -> Floats:
    steps = pixels_of(blob).astype(np.float32)
    return np.asarray((steps.reshape(-1, *[steps.shape[1]] * 2) - 127.5) / 16)


def rises_blob(name: str, rises: Floats) -> Blob:
    """Values from -1 to 1, or NaN, as one 16-bit picture."""
    steps = np.nan_to_num(np.rint((rises + 1) * _RISE_STEPS).clip(1, 2 * _RISE_STEPS))
    return Blob(name, cv2.imencode(".png", steps.astype(np.uint16))[1].tobytes())


def rises_of(blob: Blob) -> Floats:
    steps = pixels_of(blob).astype(np.float32)
    return np.where(steps > 0, steps / _RISE_STEPS - 1, np.nan)


def features_blob(name: str, features: Floats) -> Blob:
    """(side, side, channels) directions as one grey picture. Their lengths are not kept."""
    steps = np.rint(features / (abs(features).max(axis=2, keepdims=True) + 1e-9) * 31 + 128)
    rows = steps.reshape(-1, features.shape[2]).astype(np.uint8)
    return Blob(name, cv2.imencode(".png", rows, [cv2.IMWRITE_PNG_COMPRESSION, 1])[1].tobytes())


def features_of(blob: Blob) -> Floats:
    rows = pixels_of(blob).astype(np.float32) - 128
    return np.asarray(rows.reshape(math.isqrt(len(rows)), -1, rows.shape[1]))


def array_blob(name: str, array: Floats | Pixels) -> Blob:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return Blob(name, buffer.getvalue())


def array_of(blob: Blob) -> Floats:
    return np.asarray(np.load(io.BytesIO(blob.read())), float)
