"""What is known of one photo: its pixels, its dishes' masks and the camera that took it."""

from dataclasses import dataclass

import numpy as np

from perbite_core.arrays import Floats
from perbite_core.errors import Fault, Unmeasurable
from perbite_core.geometry.camera import Camera, Intrinsics, Vector
from perbite_core.geometry.roi import Roi
from perbite_core.records.blobs import Blob
from perbite_core.records.codec import array_of
from perbite_core.records.predictions import Appearance
from perbite_core.records.study import View
from perbite_core.vessels.rim import Rim
from perbite_core.vessels.vessel import Vessel

TYPICAL_FOCAL_35MM = 28.0


@dataclass(frozen=True)
class Photo:
    """An upright copy at working size, without the original's metadata."""

    picture: Blob
    width: int
    height: int
    exif_focal_35mm: float | None
    turns: int = 0
    """The anticlockwise quarter turns that set it upright, beyond those that its EXIF asks for."""
    as_taken: Blob | None = None
    """Before those turns. What users are given lies as their own photo does."""


@dataclass(frozen=True)
class Detection:
    """A dish in one photo, without its masks."""

    role: str
    """`vessel`; `loose` for food on no dish; `tray` for what only gives a scale, as a lunch box
    does; or `compartment`."""
    rim: Rim
    """For loose food, its own outline."""
    appearance: Appearance
    food_share: float
    """The food's area in the photo over the rim's."""
    edge_on: bool = False
    """If so, the rim is only rough, and the photo gives no more than a silhouette."""
    tray: int | None = None
    """For a compartment: its tray's place among the photo's dishes."""
    rim_rise: float | None = None
    """As in `TableDepth`, if a depth image shows the rim."""


@dataclass(frozen=True)
class Segmentation:
    """One dish, and the food on it."""

    detection: Detection
    food_mask: Blob
    plate_mask: Blob
    dish_mask: Blob
    """The union of those two."""
    flags: tuple[str, ...] = ()
    as_taken: tuple[Blob, Blob] | None = None
    """The food's mask and the dish's, where the photo was turned."""
    inedible_mask: Blob | None = None
    """Of bones, peel, shells and cores, which `food_mask` leaves out."""


@dataclass(frozen=True)
class Patches:
    """What each patch of a square region looks like."""

    roi: Roi
    features: Blob


@dataclass(frozen=True)
class MarkerCorners:
    """Of the printed card's markers."""

    points_px: tuple[tuple[float, float], ...]
    points_mm: tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class TableDepth:
    """What a depth image shows. A rise is a height above the table, over the camera's."""

    plane: Vector
    """The table's inverse depth, in 1/mm, is this times a pixel's (x, y, 1)."""
    rises: Blob
    """Of each of the photo's pixels."""

    def normal(self, intrinsics: Intrinsics) -> Floats:
        """In the camera's frame, pointing up, and as long as one over the camera's height."""
        return np.asarray(-intrinsics.matrix.T @ self.plane)


@dataclass(frozen=True)
class Contents:
    """All that one photo shows."""

    dishes: tuple[Segmentation, ...]
    """Largest first, with a tray's compartments after the other dishes."""
    food_mask: Blob
    plate_mask: Blob
    up: Vector
    marker: MarkerCorners | None = None
    as_taken: tuple[Blob, Blob] | None = None
    """The two masks, where the photo was turned."""
    patches: tuple[Patches, ...] = ()
    named: tuple[tuple[str, Blob], ...] = ()
    """The masks that the segmenter found by a food's name."""
    table: TableDepth | None = None


@dataclass(frozen=True)
class Observation:
    """As much as was learned of a view before `error`, if there was one."""

    view: View
    photo: Photo | None = None
    contents: Contents | None = None
    error: Unmeasurable | Fault | None = None

    @property
    def focal(self) -> tuple[float, str]:
        """The 35 mm focal length, and where it comes from."""
        if self.view.focal_35mm:
            return self.view.focal_35mm, "given"
        if self.photo and self.photo.exif_focal_35mm:
            return self.photo.exif_focal_35mm, "exif"
        return TYPICAL_FOCAL_35MM, "typical"

    @property
    def dishes(self) -> tuple[Segmentation, ...]:
        return self.contents.dishes if self.contents else ()

    def rises_of(self, dish: Segmentation) -> Blob | None:
        """The depth image's, if they can be tied to this dish's rim."""
        table = self.contents and self.contents.table
        return table.rises if table and dish.detection.rim_rise is not None else None


@dataclass(frozen=True)
class CalibratedView:
    """One dish in one photo, with the camera in that dish's frame."""

    photo: Photo
    segmentation: Segmentation
    camera: Camera
    vessel: Vessel


@dataclass(frozen=True)
class DepthMap:
    depth_mm: Blob
    """(height, width), metric."""
    intrinsics: Intrinsics

    def points_mm(self) -> Floats:
        """(height, width, 3) in the camera's frame."""
        shape = self.intrinsics.height, self.intrinsics.width
        camera = Camera.posed(self.intrinsics, np.zeros(3), np.eye(3))
        pixels = np.indices(shape, float)[::-1].transpose(1, 2, 0)
        return camera.unproject(pixels, array_of(self.depth_mm))
