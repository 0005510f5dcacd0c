"""Choosing an item's scale reference and vessel from what the study gives."""

import statistics
from collections.abc import Sequence

from perbite_core.errors import Fault, Unmeasurable
from perbite_core.records.observation import Observation
from perbite_core.records.runner import Runner
from perbite_core.records.study import Item
from perbite_core.scale.metric_depth import depth_map_of, plate_diameter
from perbite_core.scale.reference import Setup
from perbite_core.scale.rim import KnownRim
from perbite_core.settings import Settings
from perbite_core.vessels.plate import Plate


async def choose_setup(
    item: Item, settings: Settings, runners: Sequence[Runner], views: list[list[Observation]]
) -> Setup:
    plated = [
        (run, seen)
        for run, own in zip(runners, views, strict=True)
        for seen in own
        if seen.inspection
    ]
    diameter_mm = item.plate_diameter_mm
    for run, seen in plated if diameter_mm is None and settings.estimate_diameter else []:
        try:
            depth = await depth_map_of(run, seen, settings.depth_model)
            diameter_mm = await run(plate_diameter, seen.segmented()[1], depth)
            break
        except Unmeasurable:
            continue
        except Fault as fault:
            return Setup(fault=fault)
    if diameter_mm is None:
        return Setup()

    estimated = item.plate_diameter_mm is None
    if item.plate_depth_mm is not None:
        plate = Plate(diameter_mm, item.plate_depth_mm)
        return Setup(KnownRim(plate), plate, estimated, depth_given=True)
    plate = Plate.typical(diameter_mm)
    depths = [seen.inspection.depth_per_diameter for _, seen in plated if seen.inspection]
    predicted = statistics.geometric_mean(depths) if depths else 0.0
    return Setup(KnownRim(plate), plate, estimated, predicted_depth_per_diameter=predicted)
