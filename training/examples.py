"""Makes the examples of each kind, on every core. What is already there is kept."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np

from perbite_core.models.devices import usable_cpus
from perbite_core.models.fast.prior import DinoPrior
from perbite_core.models.fast.runtime import network
from perbite_core.models.fast.specs import PriorSpec
from training.fit import dish_examples, real_photos
from training.fit.dish_examples import Example
from training.fit.shape_examples import Features, shape_examples
from training.scenes import foods, fruit
from training.scenes.scans import Cutout, Scans

_STREAMS = {"tables": 0, "shapes": 1, "fruit": 3, "real": 4}
_DRAWS = 3
"""Of each real photo, with other crops and colours."""


def generator(kind: str, seed: int) -> np.random.Generator:
    return np.random.default_rng([_STREAMS[kind], seed])


def dino_folder() -> Path:
    return PriorSpec().weight_sources()[0].fetch()


def make(work: Callable[[int], None], seeds: Iterable[int]) -> None:
    """In new processes, which load the weights as they are now."""
    os.environ["OMP_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(usable_cpus(), get_context("spawn"), cv2.setNumThreads, (1,)) as pool:
        list(pool.map(work, seeds, chunksize=8))


def table(data: Path, cutouts: Path | None, out: Path, seed: int) -> None:
    scans, rng = _scans(data, cutouts), generator("tables", seed)
    _store(out, seed, lambda: dish_examples.generated(rng, scans))


def shape(data: Path, kind: str, out: Path, seed: int) -> None:
    serve, rng = (fruit if kind == "fruit" else foods).serving, generator(kind, seed)
    _store(out, seed, partial(shape_examples, rng, _scans(data, None), _dino(), serve))


def real(data: Path, out: Path, number: int) -> None:
    def examples() -> Iterable[Example]:
        path = real_photos.photos_in(data)[number]
        photo = real_photos.labelled(path, *_labellers())
        if "nutrition5k" in path.parts and (cutout := real_photos.cutout_of(photo)):
            np.savez(out / f"{number:06}.cutout", **vars(cutout))
        rng = generator("real", number)
        return [one for _ in range(_DRAWS) for one in real_photos.examples_of(rng, photo)]

    _store(out, number, examples)


def _store(out: Path, seed: int, examples: Callable[[], Iterable[Example]]) -> None:
    done = out / "done" / str(seed)
    done.parent.mkdir(parents=True, exist_ok=True)
    if not done.exists():
        for index, example in enumerate(examples()):
            np.savez(out / f"{seed:06}-{index}.npz", **example)
        done.touch()


@cache
def _scans(data: Path, cutouts: Path | None) -> Scans:
    paths = sorted(cutouts.glob("*.cutout.npz")) if cutouts else []
    return replace(Scans.read(data / "foods"), cutouts=tuple(Cutout(**np.load(p)) for p in paths))


@cache
def _dino() -> Features:
    """It needs no fitted head."""
    dino = network("dino", dino_folder() / "model.safetensors", "cpu")
    return lambda picture: dino(picture[None])[0][0].astype(np.float16)


@cache
def _labellers() -> tuple[DinoPrior, real_photos.Sam]:
    return PriorSpec().load("cpu"), real_photos.Sam()
