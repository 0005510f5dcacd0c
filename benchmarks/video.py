"""How well states and bites are found in the videos that `training.scenes.eating` renders.

python benchmarks/video.py VIDEOS WORK
"""

import argparse
import csv
import json
import time
from pathlib import Path

import numpy as np

import perbite_ray
from perbite_core import Settings, query
from perbite_core.inputs import videos
from perbite_core.records.blobs import Blob
from perbite_core.segmentation.video.frame_quality import extract_frame


def scene_at(truth: list[dict], time_s: float | None) -> dict | None:
    """None while a hand is in the way."""
    steady = (
        one for one in truth if time_s is not None and one["start_s"] <= time_s <= one["end_s"]
    )
    return next(steady, None)


def volumes(run: Path) -> dict[str, list[tuple]]:
    sql = "SELECT item, list((frame_time_s, volume_ml) ORDER BY position) FROM states GROUP BY item"
    return dict(query(run, sql).rows)


def consumed_mape(run: Path, truths: dict[str, list[dict]]) -> float:
    errors = []
    for item, eaten_ml in query(run, "SELECT item, before_ml - after_ml FROM pairs").rows:
        true_ml = truths[item][0]["volume_ml"] - truths[item][-1]["volume_ml"]
        errors.append(1 if eaten_ml is None else abs(eaten_ml / true_ml - 1))
    return 100 * np.mean(errors)


def frames_chosen_by_the_truth(manifest: Path, truths: dict[str, list[dict]], folder: Path) -> Path:
    """The sharpest frame of the first and the last stable segment, judged by its file's size."""
    folder.mkdir(exist_ok=True)
    rows = [("item", "state", "image", "plate_diameter_mm", "focal_35mm")]
    for row in csv.DictReader(manifest.read_text().splitlines()):
        item, video = row["item"], Blob.of_file(manifest.with_name(row["video"]))
        for state, scene in (("before", truths[item][0]), ("after", truths[item][-1])):
            times_s = np.linspace(scene["start_s"], scene["end_s"], 8)[1:-1].tolist()
            frames = [extract_frame(videos.Clip(video, t, t + 1), t).read() for t in times_s]
            (folder / f"{item}_{state}.jpg").write_bytes(max(frames, key=len))
            rows.append(
                (item, state, f"{item}_{state}.jpg", row["plate_diameter_mm"], row["focal_35mm"])
            )
    with (folder / "manifest.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder / "manifest.csv"


def bite_f1(run: Path, truths: dict[str, list[dict]]) -> float:
    """A pair is right if its two frames are steady, and exactly one bite lies between them."""
    right = found = 0
    for item, states in volumes(run).items():
        amounts = list(
            dict.fromkeys(one["volume_ml"] for one in truths[item] if one["event"] != "lift")
        )
        scenes = [scene_at(truths[item], time_s) for time_s, _ in states]
        steps = [
            amounts.index(s["volume_ml"]) if s and s["event"] != "lift" else np.nan for s in scenes
        ]
        right, found = right + np.sum(np.diff(steps) == 1), found + len(steps) - 1
    bites = sum(one["event"] == "bite" for truth in truths.values() for one in truth)
    return 2 * right / (found + bites)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", choices=["ends", "baseline", "bites"])
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    manifest = options.videos / "manifest.csv"
    truths = {path.stem: json.loads(path.read_text()) for path in options.videos.glob("*.json")}
    for part in [options.only] if options.only else ["ends", "baseline", "bites"]:
        source, run = manifest, options.work / part
        if part == "baseline":
            source = frames_chosen_by_the_truth(manifest, truths, options.work / "frames")
        start = time.perf_counter()
        perbite_ray.run(source, run, settings=Settings(bites=part == "bites"))
        ((failed,),) = query(run, "SELECT count_if(status = 'failed') FROM states").rows
        print(
            f"{part}: {len(truths)} videos in {time.perf_counter() - start:.0f} s, {failed} failed"
        )
        if part == "bites":
            print(f"  F1 {bite_f1(run, truths):.3f}")
            continue
        print(f"  consumed MAPE {consumed_mape(run, truths):.1f}")
        if part == "ends":
            right = [
                [(scene_at(truths[item], t) or {}).get("volume_ml") for t, _ in states]
                == [truths[item][end]["volume_ml"] for end in (0, -1)]
                for item, states in volumes(run).items()
            ]
            print(
                f"  both frames unoccluded and in the right segment: {sum(right)} of {len(right)}"
            )


if __name__ == "__main__":
    main()
