"""Time and memory for one video, repeated to several lengths.

python -m benchmarks.long_video VIDEO WORK --plate-diameter 24cm --minutes 1 5 [--bites]
"""

import argparse
import math
from pathlib import Path

import av

from benchmarks.accuracy import run


def repeat(source: Path, target: Path, minutes: float) -> None:
    with av.open(source) as once, av.open(target, "w") as looped:
        stream = once.streams.video[0]
        copy = looped.add_stream_from_template(stream)
        for lap in range(math.ceil(60 * minutes / (stream.duration * stream.time_base))):
            once.seek(0)
            for packet in once.demux(stream):
                if packet.dts is not None:
                    packet.pts += lap * stream.duration
                    packet.dts += lap * stream.duration
                    packet.stream = copy
                    looped.mux(packet)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--minutes", type=float, nargs="+", default=[1, 5])
    options, for_perbite = parser.parse_known_args()
    for minutes in options.minutes:
        folder = options.work / f"{minutes:g}-minutes"
        folder.mkdir(parents=True)
        repeat(options.video, folder / "meal.mp4", minutes)
        print(f"{minutes:g} minutes")
        run(folder, folder.with_name(f"{folder.name}-run"), *for_perbite)


if __name__ == "__main__":
    main()
