"""From dishes of known size to a vessel and a camera for each, in each photo."""

from dataclasses import dataclass, replace
from functools import cached_property

from perbite_core.records.flags import raised
from perbite_core.records.setup import NO_SCALE, PhotoSetup, Placement, Ware
from perbite_core.scale import wares
from perbite_core.scale.layout import Detections
from perbite_core.scale.matching import Track
from perbite_core.scale.pose import Footprint, TableFit, camera_from_rim
from perbite_core.scale.wares import Form
from perbite_core.vessels.vessel import Vessel

NO_PLATE = (
    "No plate was found, and the plate is what gives the scale. Photograph the food on its plate "
    "with the rim in view, or beside the card from `perbite marker`."
)
EDGE_ON = (
    "The plate is seen nearly edge-on, or only a strip of it is in view, so its rim gives no "
    "scale. Hold the camera about 45 degrees above the table, facing the plate."
)
_UNLINKED = (
    "Nothing in the photo gives a scale, and none of its dishes is in the item's other photos. "
    "Check that it is of this meal."
)
_CARRIED_ERRORS = {
    "camera_height": 0.08,
    "depth_image": 0.05,
    "marker": 0.1,
    "tableware": 0.13,
    "plate_rim": 0.13,
}
_NOT_ROUND_ERROR, _COMPARTMENT_ERROR = 0.35, 0.15
"""Each is half a 90% interval in the log of a volume."""
_LOOSE_MARGIN = 1.5


@dataclass(frozen=True)
class SizedDishes:
    forms: dict[Track, Form]
    sizes_mm: dict[Track, float]
    given: set[Track]
    """Those whose own size is a reference. The others have theirs from `source`."""
    source: str
    flags: tuple[str, ...]

    def in_photo(
        self, photo: Detections, tracks: list[Track], fit: TableFit, height_mm: float | None
    ) -> PhotoSetup:
        """`height_mm` is the camera's above the table."""
        footprints = dict(zip(tracks, fit.footprints, strict=True))

        def placed(track: Track) -> Placement | None:
            vessel = self._vessel(track, footprints, height_mm)
            if vessel is None or (photo.is_edge_on and track is not tracks[0]):
                return None
            if photo.is_edge_on:
                camera = camera_from_rim(
                    photo.dishes[0].rim.ellipse.conic, photo.intrinsics, vessel
                )
            else:
                margin = _LOOSE_MARGIN if track.role == "loose" else 1
                footprint = replace(footprints[track], size=margin * footprints[track].size)
                camera = fit.camera_over(footprint, vessel)
            return Placement(self._ware(track, vessel), vessel, camera)

        if any(placements := tuple(map(placed, tracks))):
            return PhotoSetup(placements)
        is_loose = all(track.role in ("loose", "tray") for track in tracks)
        return PhotoSetup(
            error=EDGE_ON if photo.is_edge_on else NO_PLATE if is_loose else _UNLINKED
        )

    @cached_property
    def _vessels(self) -> dict[Track, Vessel]:
        return {track: self.forms[track].vessel(size) for track, size in self.sizes_mm.items()}

    @cached_property
    def _ids(self) -> dict[Track, int]:
        ordered = sorted(self.forms, key=lambda track: track.role == "tray")
        return {track: number for number, track in enumerate(ordered, 1)}

    def _vessel(
        self, track: Track, footprints: dict[Track, Footprint], height_mm: float | None
    ) -> Vessel | None:
        size, tray = footprints[track].size, track.tray
        if track.role == "loose" and height_mm:
            return Vessel.round(_LOOSE_MARGIN * size * height_mm, 0)
        if tray and tray in self.sizes_mm:
            size_mm = self.sizes_mm[tray] * size / footprints[tray].size
            return wares.compartment(self.forms[track], size_mm, self._vessels[tray])
        return self._vessels.get(track) if track.role == "vessel" else None

    def _ware(self, track: Track, vessel: Vessel) -> Ware:
        form, is_given = self.forms[track.tray or track], (track.tray or track) in self.given
        not_round = is_given and not form.piece and form.outline != "round"
        carried_error = 0 if self.source == NO_SCALE else _CARRIED_ERRORS[self.source]
        return Ware(
            self._ids[track],
            self.forms[track].kind(vessel),
            ("tableware" if form.piece else "plate_rim") if is_given else self.source,
            depth_source=None if track.role == "loose" else form.depth_source,
            tableware=form.piece.name if form.piece else None,
            scale_error=_NOT_ROUND_ERROR * not_round if is_given else carried_error,
            capacity_error=max(form.capacity_error, _COMPARTMENT_ERROR * bool(track.tray)),
            flags=(*self.flags, *raised({"diameter_of_other_shape": not_round})),
            tray=self._ids[track.tray] if track.tray else None,
        )
