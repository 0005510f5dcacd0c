"""What a scale reference does, and the set-up that an item's states share."""

from dataclasses import dataclass
from typing import Protocol

from perbite_core.errors import Fault
from perbite_core.geometry.camera import Camera, Intrinsics
from perbite_core.records.observation import CalibratedView, Observation, Segmentation
from perbite_core.vessels.plate import Plate


class ScaleReference(Protocol):
    def locate(self, intrinsics: Intrinsics, segmentation: Segmentation) -> Camera | None:
        """The camera in the table frame, or None if the photo does not show the reference."""


@dataclass(frozen=True)
class Setup:
    reference: ScaleReference | None = None
    vessel: Plate | None = None
    is_estimated: bool = False
    """Whether the reference's size comes from a depth model."""
    depth_given: bool = False
    predicted_depth_per_diameter: float = 0.0
    """Over all of the item's photos, where no depth was given."""
    fault: Fault | None = None
    """What kept the scale from being estimated."""

    def calibrate(
        self, seen: Observation, focal_35mm: float | None = None
    ) -> CalibratedView | None:
        """`focal_35mm` replaces the photo's own."""
        photo, segmentation = seen.segmented()
        if not (self.reference and self.vessel):
            return None
        intrinsics = Intrinsics.from_35mm(photo.width, photo.height, focal_35mm or seen.focal[0])
        camera = self.reference.locate(intrinsics, segmentation)
        return CalibratedView(photo, segmentation, camera, self.vessel) if camera else None
