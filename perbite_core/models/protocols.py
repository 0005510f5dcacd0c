"""What each kind of model does. The pipeline knows a model by nothing else."""

from typing import TYPE_CHECKING, Protocol, TypeVar

if TYPE_CHECKING:  # Settings are read without NumPy.
    from trimesh import Trimesh

    from perbite_core.arrays import Floats, Mask, Pixels
    from perbite_core.records.predictions import Inspection, Instances, PointMap, Thickness


class Model(Protocol):
    precision: str


class Segmenter(Model, Protocol):
    def segment(self, pixels: "Pixels", plate: "Mask | None" = None) -> "Instances":
        """`plate` is a hint of which plate is meant, where the user has marked one."""


class Prior(Model, Protocol):
    def label_probabilities(self, picture: "Pixels") -> "Floats":
        """(rows, columns, labels), of each `Label` over a square picture."""

    def inspect(self, pixels: "Pixels", dish: "Mask") -> "Inspection": ...

    def thickness(self, crop: "Pixels", input_channels: "Floats") -> "Thickness":
        """For a square crop of the food, and the `RayGrid.input_channels` over it."""


class Generator(Model, Protocol):
    def generate(self, pixels: "Pixels", mask: "Mask", seed: int, margin: float = 0.1) -> "Trimesh":
        """The masked object, unitless and y up. `margin` is for a model that takes a crop."""


class DepthEstimator(Model, Protocol):
    def points(self, pixels: "Pixels", fov_x_deg: float | None = None) -> "PointMap": ...


Adapter_co = TypeVar("Adapter_co", bound=Model, covariant=True)


class Loads(Protocol[Adapter_co]):
    """The spec of a model of that kind."""

    def load(self, device: str) -> Adapter_co: ...
