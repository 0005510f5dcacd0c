"""A depth image's file to millimetres, at the size of its photo."""

import io

import cv2
import numpy as np
from PIL import Image

from perbite_core.arrays import Floats
from perbite_core.errors import Unmeasurable

MAX_PIXELS = 50_000_000
_SATURATED = 2**16 - 1


def read_depth(data: bytes, name: str, unit_mm: float, photo_shape: tuple[int, ...]) -> Floats:
    """Along the optical axis, and NaN where it is unknown."""
    try:
        image = Image.open(io.BytesIO(data), formats=["PNG"])
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        if image.mode != "I;16":
            raise Unmeasurable(
                f"The depth image {name} is an 8-bit or a coloured picture, which holds no "
                "distances. Export the camera's raw depth as a 16-bit grey PNG."
            )
        steps = np.asarray(image).astype(np.float32)
    except Image.DecompressionBombError:
        raise Unmeasurable(
            f"The depth image {name} is above the limit of {MAX_PIXELS // 10**6} megapixels."
        ) from None
    except (OSError, ValueError, SyntaxError) as error:
        raise Unmeasurable(
            f"The depth image {name} is damaged, or is not a PNG. Export it as a 16-bit grey PNG."
        ) from error
    height, width = photo_shape[:2]
    if abs(image.width / image.height * height / width - 1) > 0.02:
        raise Unmeasurable(
            f"The depth image {name} does not have its photo's proportions. Align it with the "
            "photo as a viewer shows that."
        )
    steps[(steps == 0) | (steps == _SATURATED)] = np.nan
    return np.asarray(cv2.resize(steps * unit_mm, (width, height), interpolation=cv2.INTER_LINEAR))
