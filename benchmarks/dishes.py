"""How often bowls, oval plates and bare plates are told apart, on held-out generated scenes.

    python -m benchmarks.dishes EXAMPLES

EXAMPLES is from `python -m training.fit.examples dishes`. Each dish's true outline is used.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from perbite_core.scale.rim import camera_from_rim

from perbite_core.errors import Unmeasurable
from perbite_core.models.fast.heads import Heads
from perbite_core.records.blobs import Blob
from perbite_core.records.codec import mask_of
from perbite_core.segmentation.observing import BARE_PROBABILITY
from perbite_core.vessels import checks
from perbite_core.vessels.rim import fit_rim
from training.fit.examples import stored_view
from training.fit.heads import is_held_out


def verdicts(heads: Heads, example) -> dict[str, bool]:
    true, plate = stored_view(example)
    outline, kind = mask_of(Blob("", example["dish"].tobytes())), str(example["kind"])
    seen = heads.inspection(example["features"][None])
    served = "with food" if example["food_share"] else "bare"
    found = {f"{served}, taken as bare": seen.food_probability < BARE_PROBABILITY}
    for diameter_mm in (170, 220):
        name = f"{'bowl' if kind == 'bowl' else 'no bowl'}, refused as a bowl of {diameter_mm} mm"
        found[name] = checks.is_bowl(seen.depth_per_diameter, diameter_mm)
    if kind == "square" or true.elevation_deg < 25:
        return found
    try:
        rim = fit_rim(outline, np.zeros_like(outline))
    except Unmeasurable:
        return found
    shape = "oval" if kind == "oval" else "round" if true.roll_deg < 20 else "turned round"
    camera = camera_from_rim(rim.conic, true.intrinsics, plate)
    return found | {
        f"{shape}, refused as oval or turned": checks.is_oval(rim, camera, seen.round_aspect)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", type=Path)
    heads, tallies = Heads(), defaultdict(list)
    for path in filter(is_held_out, parser.parse_args().examples.glob("*.npz")):
        with np.load(path) as example:
            for name, verdict in verdicts(heads, example).items():
                tallies[name].append(verdict)
    for name, tally in sorted(tallies.items()):
        print(f"{name}: {sum(tally)} of {len(tally)}")


if __name__ == "__main__":
    main()
