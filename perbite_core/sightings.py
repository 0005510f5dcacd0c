"""What each photo shows, before anything is measured from it."""

from dataclasses import dataclass, replace

from perbite_core import dishes
from perbite_core.blobs import Blob
from perbite_core.errors import Fault, Unmeasurable
from perbite_core.geometry.plate import Plate
from perbite_core.inputs.records import State, View
from perbite_core.models.outputs import Inspection
from perbite_core.results import StateResult
from perbite_core.runner import Runner
from perbite_core.settings import Settings
from perbite_core.stages import segmenting
from perbite_core.stages.segmenting import Layout, Photo, Scene

TYPICAL_FOCAL_35MM = 28.0
_SPECK_SHARE = 0.001
_CRUMB_SHARE = 0.01
BARE_CHANCE = 0.3


@dataclass(frozen=True)
class Sighting:
    """As much as was learned of a photo before `error`, if there was one."""

    view: View
    photo: Photo | None = None
    layout: Layout | None = None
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

    def scene(self, plate: Plate | None) -> Scene:
        if self.error:
            raise self.error
        assert self.photo and self.layout
        return Scene(self.photo, self.layout, self.focal[0], plate if self.layout.rim else None)

    def shows_an_oval(self, plate: Plate | None) -> bool:
        """Whoever marks the plate vouches for it."""
        if self.view.plate_mask or not (plate and self.inspection and self.layout):
            return False
        rim = self.layout.rim
        return rim is not None and dishes.is_oval(rim, self.scene(plate).camera(), self.inspection)

    def is_bare(self) -> bool:
        """A segmenter's miss must not read as all eaten, so a second look has to agree."""
        assert self.layout is not None
        if self.view.food_mask:
            return self.layout.food_share == 0
        looks_bare = self.inspection is not None and self.inspection.food_chance < BARE_CHANCE
        if self.layout.food_share < _SPECK_SHARE and not looks_bare:
            raise Unmeasurable(
                "No food could be outlined, yet the plate does not look bare. "
                "Supply a food_mask: an all-black one if nothing is left."
            )
        return looks_bare and self.layout.food_share < _CRUMB_SHARE

    def shows_food(self) -> bool:
        """Even if the photo cannot be measured."""
        if self.layout is None or (self.layout.edge_on and self.layout.food_share < _CRUMB_SHARE):
            return False
        try:
            return not self.is_bare()
        except Unmeasurable:
            return True

    def pictured(self, result: StateResult) -> StateResult:
        picture = self.photo.picture if self.photo else None
        result = replace(result, photo=picture, frame_time_s=self.view.time_s)
        if self.layout is None:
            return result
        return replace(result, food_mask=self.layout.food_mask, plate_mask=self.layout.plate_mask)


async def sight_all(run: Runner, state: State, settings: Settings) -> list[Sighting]:
    return await run.together(_sight(run, view, settings) for view in state.views)


async def _sight(run: Runner, view: View, settings: Settings) -> Sighting:
    food_mask, plate_mask = (
        run.file(path) if path else None for path in (view.food_mask, view.plate_mask)
    )
    photo = layout = segments = inspection = None
    try:
        image = view.image if isinstance(view.image, Blob) else run.file(view.image)
        photo = await run(segmenting.prepare, image)
        if not (food_mask and plate_mask):
            segments = await run(segmenting.segment, settings.segmenter, photo, plate_mask)
        needs_plate = settings.scale == "plate"
        layout = await run(segmenting.locate, photo, segments, food_mask, plate_mask, needs_plate)
        if layout.rim and not layout.edge_on:
            inspection = await run(segmenting.inspect, settings.inspector, photo, layout.rim)
    except (Unmeasurable, Fault) as error:
        return Sighting(view, photo, layout, error=error)
    return Sighting(view, photo, layout, inspection)
