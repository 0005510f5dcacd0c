"""Which way up a photo is, where its orientation tag is missing or wrong."""

import numpy as np

from perbite_core.arrays import Pixels
from perbite_core.models.protocols import Prior
from perbite_core.records.predictions import Survey

_LEAST_LEAN = 0.26
"""Of the table's normal in the photo: the cosine of 75 degrees."""
_MAYBE_INVERTED = 0.1
"""One look is biased towards upright, so that far less lean the other way is worth three more."""
_LEAST_GAIN = 0.15


def set_upright(model: Prior, pixels: Pixels) -> tuple[int, Survey]:
    """The anticlockwise quarter turns that it needs, and the survey of it once turned.

    From straight above any way is up, and the photo stays as it is.
    """
    surveys = [model.survey(pixels)]
    x, y, _ = surveys[0].up
    if y < _MAYBE_INVERTED and abs(x) < max(-y, _LEAST_LEAN):
        return 0, surveys[0]
    surveys += [model.survey(np.ascontiguousarray(np.rot90(pixels, n))) for n in (1, 2, 3)]
    # Each turn's answer, brought back to the photo as it lies. Their mean has no favourite.
    lean = np.mean([complex(*one.up[:2]) * 1j**n for n, one in enumerate(surveys)])
    upwards = [-(lean / 1j**n).imag for n in range(4)]
    is_sure = max(upwards) > max(_LEAST_LEAN, upwards[0] + _LEAST_GAIN)
    turns = int(np.argmax(upwards)) if is_sure else 0
    return turns, surveys[turns]
