"""What is known of one photo: its pixels, its masks and the camera that took it."""

from dataclasses import dataclass

import numpy as np

from perbite_core.arrays import Floats
from perbite_core.errors import Fault, Unmeasurable
from perbite_core.geometry.camera import Camera, Intrinsics
from perbite_core.records.blobs import Blob
from perbite_core.records.codec import array_of
from perbite_core.records.predictions import Inspection
from perbite_core.records.study import View
from perbite_core.vessels.plate import Plate
from perbite_core.vessels.rim import Rim

TYPICAL_FOCAL_35MM = 28.0


@dataclass(frozen=True)
class Photo:
    """An upright copy at working size, without the original's metadata."""

    picture: Blob
    width: int
    height: int
    exif_focal_35mm: float | None


@dataclass(frozen=True)
class Segmentation:
    """The one dish to be measured, and the food on it."""

    food_mask: Blob
    plate_mask: Blob
    dish_mask: Blob
    """The union of those two."""
    food_share: float
    """The food's area in the photo over the plate's."""
    rim: Rim | None = None
    """None only where the user has allowed for photos without a plate."""
    rim_in_frame: bool = False
    edge_on: bool = False
    """If so, the rim is only rough, and the photo gives no more than a silhouette."""
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Observation:
    """As much as was learned of a view before `error`, if there was one."""

    view: View
    photo: Photo | None = None
    segmentation: Segmentation | None = None
    inspection: Inspection | None = None
    error: Unmeasurable | Fault | None = None

    @property
    def focal(self) -> tuple[float, str]:
        """The 35 mm focal length, and where it comes from."""
        if self.view.focal_35mm:
            return self.view.focal_35mm, "given"
        if self.photo and self.photo.exif_focal_35mm:
            return self.photo.exif_focal_35mm, "exif"
        return TYPICAL_FOCAL_35MM, "typical"

    def segmented(self) -> tuple[Photo, Segmentation]:
        if self.error:
            raise self.error
        assert self.photo and self.segmentation
        return self.photo, self.segmentation


@dataclass(frozen=True)
class CalibratedView:
    """A segmented photo whose camera and vessel are placed in the table frame."""

    photo: Photo
    segmentation: Segmentation
    camera: Camera
    plate: Plate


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
