"""What each kind of model does. The pipeline knows a model by nothing else."""

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:  # Settings are read without NumPy.
    from collections.abc import Sequence

    from trimesh import Trimesh

    from perbite_core.arrays import Floats, Mask, Pixels
    from perbite_core.geometry.roi import Roi
    from perbite_core.records.predictions import (
        FoodHint,
        Inspection,
        Instances,
        PointMap,
        Survey,
        Thickness,
    )


class Model(Protocol):
    precision: str


class Segmenter(Model, Protocol):
    def segment(self, pixels: Pixels, hints: Sequence[FoodHint], names: Sequence[str]) -> Instances:
        """`hints` say where the prior sees food, dish by dish, and `names` what was served."""


class Prior(Model, Protocol):
    def survey(self, pixels: Pixels) -> Survey: ...

    def inspect(self, pixels: Pixels, roi: Roi) -> Inspection:
        """Of the dish that fills a square region."""

    def label_probabilities(self, picture: Pixels, stretch: float) -> Floats:
        """(rows, columns, labels), of each `Label` over a crop that was `stretch` times as wide
        as high before it was made square."""

    def thickness(self, crop: Pixels, input_channels: Floats) -> Thickness:
        """For a square crop of the food, and the `RayGrid.input_channels` over it."""


class Generator(Model, Protocol):
    def generate(self, pixels: Pixels, mask: Mask, seed: int, margin: float = 0.1) -> Trimesh:
        """The masked object, unitless and y up. `margin` is for a model that takes a crop."""


class DepthEstimator(Model, Protocol):
    def points(self, pixels: Pixels, fov_x_deg: float | None = None) -> PointMap: ...


class Loads[Adapter: Model](Protocol):
    """The spec of a model of that kind."""

    def load(self, device: str) -> Adapter: ...
