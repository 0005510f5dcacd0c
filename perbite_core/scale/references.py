"""Sizing an item's dishes by whatever references its study has."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from perbite_core.errors import Unmeasurable
from perbite_core.records.flags import raised
from perbite_core.records.setup import NO_SCALE, PhotoSetup
from perbite_core.records.study import Sizes
from perbite_core.scale.layout import Detections, fit_photo, sights
from perbite_core.scale.matching import Track, track_dishes
from perbite_core.scale.placing import SizedDishes
from perbite_core.scale.pose import TableFit
from perbite_core.scale.sizes import Link, link, propagate
from perbite_core.scale.tableware import recognise
from perbite_core.scale.wares import Form

_DISAGREEMENT = 0.1
"""In the log of a length."""
_PLAUSIBLE, _LOOSE_MM = (0.3, 2.5), (10, 500)
"""A dish's size over that which is typical of its kind; and the size of loose food."""
_NO_ROUND_DISH = 3.0
"""The log of the odds that whoever gives a diameter has a round dish in mind."""


def set_up(photos: tuple[Detections, ...], given: Sizes) -> tuple[PhotoSetup, ...]:
    """A dish has one vessel in all the photos, so that its errors cancel in what was eaten."""
    from_above = given.camera_height_mm is not None
    placed = track_dishes([sights(photo, from_above) for photo in photos])
    item = _Item(photos, placed, given, {})
    for track in dict.fromkeys(track for own in placed for track in own):
        outlines = track.outline_probabilities()
        item.forms[track] = Form(track, max(outlines, key=outlines.__getitem__))
    item.check_depth_units()
    reference = item.choose_reference()
    item.recognise(reference)
    return item.placements(reference)


@dataclass
class _Item:
    photos: Sequence[Detections]
    placed: list[list[Track]]
    given: Sizes
    forms: dict[Track, Form]

    def check_depth_units(self) -> None:
        """By the size that each depth image gives its photo's largest dish."""
        for index, (photo, own) in enumerate(zip(self.photos, self.placed, strict=True)):
            if photo.height_mm and not photo.is_edge_on:
                sight, usual_mm = own[0].sights[index], self.forms[own[0]].typical_mm
                rise = sight.detection.rim_rise or 0
                size_mm = sight.footprint.size * photo.height_mm * (1 - rise)
                is_loose = own[0].role == "loose"
                least_mm, most_mm = _LOOSE_MM if is_loose else np.multiply(_PLAUSIBLE, usual_mm)
                if not least_mm < size_mm < most_mm:
                    raise Unmeasurable(
                        f"By a depth image the largest dish is {size_mm:.0f} mm across. "
                        "Give the millimetres in one of its steps as depth_unit_mm."
                    )

    def choose_reference(self) -> Track | None:
        """The dish that `plate_diameter_mm` and `plate_depth_mm` are of: the largest round one,
        or failing that the largest."""
        sizes, diameter_mm = self._relative_sizes(), self.given.plate_diameter_mm
        dishes = [one for one in sizes if one.role == "vessel"] or list(sizes)
        dishes.sort(key=sizes.__getitem__, reverse=True)
        if not dishes:
            return None
        chosen, outline = dishes[0], self.forms[dishes[0]].outline
        if diameter_mm:
            # An outline can mislead, so it also counts how usual a size each choice gives the rest.
            def misfit(reference: Track) -> float:
                scale = diameter_mm / sizes[reference]
                return sum(self.forms[one].size_misfit(sizes[one] * scale) for one in dishes)

            is_round = [one.outline_probabilities()["round"] for one in dishes]
            none_larger = np.cumsum([0, *-np.log(1.001 - np.array(is_round))])
            costs = [
                misfit(one) + none_larger[n] - math.log(is_round[n] + 1e-9)
                for n, one in enumerate(dishes)
            ]
            if min(costs) < misfit(chosen) + none_larger[1] + _NO_ROUND_DISH:
                chosen, outline = dishes[int(np.argmin(costs))], "round"
        self.forms[chosen] = Form(chosen, outline, given_depth_mm=self.given.plate_depth_mm)
        return chosen

    def recognise(self, reference: Track | None) -> None:
        if not self.given.tableware:
            return
        fits, sizes = self._fits(), self._relative_sizes()
        known, _ = propagate(self._links(fits), self._own_sizes(reference), self._heights(fits))
        scales = [known[one] / size for one, size in sizes.items() if one in known]
        pieces, scale = self.given.tableware, float(np.median(scales)) if scales else None
        found = recognise(list(sizes), list(sizes.values()), pieces, self.given.is_listed, scale)
        # A piece that is only recognised must not overrule a diameter that was measured.
        measured_mm = None if self.given.is_listed else self.given.plate_diameter_mm
        for track, piece in found.items():
            if track is reference and measured_mm and abs(piece.length_mm - measured_mm) > 2:
                continue
            self.forms[track] = replace(self.forms[track], outline=piece.outline, piece=piece)

    def placements(self, reference: Track | None) -> tuple[PhotoSetup, ...]:
        fits = self._fits()
        links, heights, own = self._links(fits), self._heights(fits), self._own_sizes(reference)
        has_pieces = any(form.piece for form in self.forms.values())
        sources = {
            "camera_height": self.given.camera_height_mm,
            "depth_image": any(photo.table for photo in self.photos),
            "marker": heights,
            "tableware": has_pieces,
            "plate_rim": own,
        }
        source = next(iter(raised(sources)), NO_SCALE)
        nominal = {reference: self.forms[reference].typical_mm} if reference else {}
        sizes_mm, heights = propagate(links, nominal if source == NO_SCALE else own, heights)
        unclear = raised({"tableware_unclear": self.given.tableware and source == NO_SCALE})
        dishes = SizedDishes(self.forms, sizes_mm, set(own), source, unclear)
        unsure = self._disagreeing(links, reference, fits)
        return tuple(
            replace(
                dishes.in_photo(*seen, heights.get(index)),
                flags=raised({"scales_disagree": index in unsure}),
            )
            for index, seen in enumerate(zip(self.photos, self.placed, fits, strict=True))
        )

    def _fits(self) -> list[TableFit]:
        from_above = self.given.camera_height_mm is not None
        return [
            fit_photo(photo, [self.forms[track].shape for track in own], from_above)
            for photo, own in zip(self.photos, self.placed, strict=True)
        ]

    def _links(self, fits: list[TableFit] | None = None) -> list[Link]:
        """Of rigid dishes that are seen well. Without `fits`, by each photo's own reading."""
        depths = {}
        for track, form in self.forms.items():
            given_mm = form.given_depth_mm is not None and self._given_size(track)
            size_mm = form.piece.size_mm if form.piece else given_mm or form.typical_mm
            depths[track] = form.vessel(size_mm).depth_mm / size_mm
        return [
            link(track, index, footprint.size, depths[track])
            for index, own in enumerate(self.placed)
            for n, track in enumerate(own)
            for footprint in [fits[index].footprints[n] if fits else track.sights[index].footprint]
            if track.role in ("vessel", "tray") and not self.photos[index].is_edge_on
        ]

    def _relative_sizes(self) -> dict[Track, float]:
        links = self._links()
        return propagate(links, {links[0].track: 1}, {})[0] if links else {}

    def _own_sizes(self, reference: Track | None) -> dict[Track, float]:
        sizes = {track: form.piece.size_mm for track, form in self.forms.items() if form.piece}
        if reference and (size_mm := self._given_size(reference)):
            sizes.setdefault(reference, size_mm)
        return sizes

    def _given_size(self, track: Track) -> float | None:
        """If `plate_diameter_mm` is its length."""
        diameter_mm = self.given.plate_diameter_mm
        return diameter_mm and diameter_mm / math.sqrt(self.forms[track].shape.aspect)

    def _heights(self, fits: list[TableFit]) -> dict[int, float]:
        return {index: own[0] for index, own in enumerate(self._height_votes(fits)) if own}

    def _height_votes(self, fits: list[TableFit]) -> list[list[float]]:
        """For each photo, the camera's heights that need no dish's size, the surest first."""
        return [
            [*filter(None, (self.given.camera_height_mm, photo.height_mm, fit.marker_height_mm))]
            for photo, fit in zip(self.photos, fits, strict=True)
        ]

    def _disagreeing(
        self, links: list[Link], reference: Track | None, fits: list[TableFit]
    ) -> set[int]:
        """The photos in which two references put the camera at different heights."""
        votes = self._height_votes(fits)
        own = self._own_sizes(None)
        for one in links:
            if one.track in own:
                votes[one.photo].append(own[one.track] * one.height_per_size)
            if one.track is reference and (size_mm := self._given_size(reference)):
                votes[one.photo].append(size_mm * one.height_per_size)
        spans = (np.ptp(np.log(photo or [1])) for photo in votes)
        return {index for index, span in enumerate(spans) if span > _DISAGREEMENT}
