"""Names for foods, from the study's example photos or from a segmenter's text prompts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import batched

import numpy as np

from perbite_core.arrays import Floats
from perbite_core.geometry.roi import Roi
from perbite_core.inputs.photos import read_photo
from perbite_core.models.loaded import loaded
from perbite_core.models.protocols import Loads, Prior
from perbite_core.records.blobs import Blob
from perbite_core.records.codec import array_blob, array_of
from perbite_core.records.runner import Runner
from perbite_core.records.study import Menu
from perbite_core.segmentation.foods.regions import FoodPatches, Region

_BATCH = 25
_LOOKS = 2
"""At an example: whole, and then closely at its food."""
_FRAMED = 0.7
_LISTED, _UNLISTED = 0.56, 0.67
"""The least likeness for a name, where the item is known to hold that food and where it is not."""
_PROMPTED_SHARE = 0.5


@dataclass(frozen=True)
class Signatures:
    names: tuple[str, ...]
    rows: Blob
    """Those of each name's example follow one another."""


async def signatures_for(run: Runner, spec: Loads[Prior], menu: Menu) -> tuple[Signatures, ...]:
    """Each item asks for the same batches, so that each example is looked at once."""
    wanted = batched(menu.photos, 1 if menu.names else _BATCH, strict=False)
    found = await run.together(
        run.shared(sign_examples, spec, tuple((name, run.file(path)) for name, path in one))
        for one in wanted
    )
    return tuple(found)


def sign_examples(spec: Loads[Prior], examples: tuple[tuple[str, Blob], ...]) -> Signatures:
    rows = []
    for _, photo in examples:
        pixels = read_photo(photo.read(), f"The example {photo.name}").pixels
        food = np.ones(pixels.shape[:2], bool)
        roi = None
        for _ in range(_LOOKS):
            if not roi or roi.iou(Roi.around(food, 0.05)) < _FRAMED:
                roi = Roi.around(food, 0.05)
                seen = loaded(spec).inspect(pixels, roi)
            found = roi.paste(seen.maps.food, pixels.shape) > 0
            # An example is of food, even one that is so close that the head sees none.
            food = found if found.sum() > 0.01 * food.sum() else food
            rows.append(FoodPatches.of(seen.features, roi, pixels, food).whole.signature)
    names = tuple(name for name, _ in examples)
    return Signatures(names, array_blob("examples.npy", np.array(rows, np.float16)))


class Namer:
    def __init__(self, signatures: Sequence[Signatures], are_listed: bool) -> None:
        self._names = [name for one in signatures for name in one.names]
        rows = [_rows(one.rows.read()) for one in signatures]
        self._rows = np.vstack(rows) if rows else None
        self._least = _LISTED if are_listed else _UNLISTED

    def best(
        self, region: Region, prompted: Sequence[tuple[str, Floats]]
    ) -> tuple[str | None, float]:
        """A name and how well it fits. `prompted` has the share of each patch that a name found."""
        shares = [(float(np.sum(one * region.weights)) / region.area, n) for n, one in prompted]
        if shares and max(shares)[0] > _PROMPTED_SHARE:
            return max(shares)[1], 1.0
        if self._rows is None:
            return None, 0.0
        likeness = self._rows @ region.signature
        nearest = int(likeness.argmax())
        fits = likeness[nearest] > self._least
        return self._names[nearest // _LOOKS] if fits else None, float(likeness[nearest])


@lru_cache(maxsize=256)
def _rows(content: bytes) -> Floats:
    return array_of(Blob("examples.npy", content)).astype(np.float32)
