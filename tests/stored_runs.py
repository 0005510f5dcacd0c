"""Run folders written straight through the journal, with neither Ray nor a model."""

import io
import json
import random
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import trimesh
from PIL import Image, ImageDraw

from perbite_core.inputs.meshes import ply_bytes
from perbite_core.store.folder import RunFolder
from perbite_core.store.journal import Journal
from perbite_core.store.publish import publish_tables, publish_views
from perbite_core.store.schema import Line, now

STAGES = ("read_photo", "segment", "judge_thickness", "build_solid", "draw")
_PLANNED = (
    "state_id",
    "item",
    "state",
    "position",
    "labels",
    "true_volume_ml",
    "item_key",
    "menu",
    "true_weight_g",
)


def state(
    item: str, name: str, volume_ml: float | None, true_ml: float | None = None, **more: Any
) -> Line:
    """A finished state, which has failed if it has no volume."""
    return {
        "item": item,
        "state": name,
        "status": "failed" if volume_ml is None else "done",
        "error": "No plate was found. Retake the photo." if volume_ml is None else None,
        "volume_ml": volume_ml,
        "raw_volume_ml": volume_ml,
        "true_volume_ml": true_ml,
        "settled": True,
        "flags": [],
        "labels": "{}",
        "evidence": "{}",
        "finished_at": now(),
    } | more


def pair(item: str, volumes_ml: tuple, true_ml: tuple = (None, None), **more: Any) -> list[Line]:
    sides = zip(("before", "after"), volumes_ml, true_ml, strict=True)
    return [state(item, *side, **more) for side in sides]


def meal(
    item: str, foods: dict[str, tuple], states=("before", "after"), has_scale=True, **more: Any
) -> list[Line]:
    """Each food's sizes by state, on a dish of its own. Volumes are known to within a quarter."""

    def sized(sizes: list[float], position: int) -> Line:
        size, eaten = sizes[position], max(sizes[0] - sizes[position], 0)
        share = eaten / (sizes[0] or 1)
        found = (
            {"eaten_share_low": share / 2, "eaten_share_high": (1 + share) / 2} if position else {}
        )
        if not has_scale:
            return found | {"volume_ml": None, "nominal_ml": size}
        found |= {"eaten_low_ml": eaten / 2, "eaten_high_ml": eaten * 1.5} if position else {}
        return found | {
            "volume_ml": size,
            "volume_low_ml": size / 1.25,
            "volume_high_ml": size * 1.25,
        }

    lines = []
    for n, name in enumerate(states):
        totals = [sum(sizes) for sizes in zip(*foods.values(), strict=True)]
        rows = [{"food": food} | sized(sizes, n) for food, sizes in foods.items()]
        dishes = [
            one | {"dish": d, "kind": "plate", "portions": [one]} for d, one in enumerate(rows, 1)
        ]
        line = state(item, name, totals[n]) | sized(totals, n)
        line |= {} if has_scale else {"raw_volume_ml": None, "raw_nominal_ml": totals[n]}
        inputs = [{"name": f"{name}.jpg", "sha256": f"{item} {name}"}]
        lines.append(line | {"food_results": rows, "dish_results": dishes, "inputs": inputs} | more)
    return lines


def unfinished(line: Line, stage: str | None = None) -> Line:
    kept = {name: line[name] for name in _PLANNED if name in line}
    return kept | {"status": "running" if stage else "queued", "stage": stage, "flags": []}


def numbered(lines: list[Line]) -> list[Line]:
    firsts: dict[str, int] = {}
    return [
        {"item_key": "key"}
        | line
        | {"state_id": n, "position": n - firsts.setdefault(line["item"], n)}
        for n, line in enumerate(lines)
    ]


@contextmanager
def live_run(path: Path, lines: list[Line]) -> Iterator[tuple[RunFolder, Journal]]:
    """Every state is queued. Leaving the block unclosed is what a driver's death looks like."""
    run = RunFolder(path)
    with run.held():
        journal = Journal(run, map(unfinished, numbered(lines)))
        labels = dict.fromkeys(name for line in lines for name in json.loads(line["labels"]))
        nodes = ("north", "north", "south")
        run.write_record(
            {
                "phase": "running",
                "started_at": (now() - timedelta(minutes=1)).isoformat(),
                "settings": {"profile": "fast"},
                "label_names": list(labels),
                "workers": [{"node": node, "pool": "geometry", "device": "cpu"} for node in nodes],
            }
        )
        publish_views(run)
        yield run, journal


def finished_run(path: Path, lines: list[Line]) -> RunFolder:
    with live_run(path, lines) as (run, journal):
        for line in numbered(lines):
            journal.append(line)
        journal.close()
        run.write_record(run.record() | {"phase": "finished", "ended_at": now().isoformat()})
        publish_tables(run)
    return run


def add_files(run: RunFolder, volume_ml: float) -> None:
    """Writes what `files_of` names: a box of that volume, and pictures of a red square."""
    photo, food = Image.new("RGB", (160, 120), "white"), Image.new("L", (160, 120))
    ImageDraw.Draw(photo).rectangle((50, 30, 110, 90), "red")
    ImageDraw.Draw(food).rectangle((50, 30, 110, 90), 255)
    contents = {"mesh_path": ply_bytes(trimesh.creation.box((100, 50, volume_ml / 5)))}
    for name, picture in (("photo_path", photo), ("food_mask_path", food)):
        buffer = io.BytesIO()
        picture.save(buffer, "PNG")
        contents[name] = buffer.getvalue()
    run.items.mkdir(exist_ok=True)
    for name, content in contents.items():
        (run.path / files_of(volume_ml)[name]).write_bytes(content)


def files_of(volume_ml: float) -> dict[str, str]:
    mesh, photo = f"items/{volume_ml}.ply", "items/photo.png"
    return {
        "mesh_path": mesh,
        "reference_mesh_path": mesh,
        "photo_path": photo,
        "overlay_path": photo,
        "food_mask_path": "items/food.png",
    }


def four_foods(line: Line) -> Line:
    """On two dishes, each with a quarter of the state's volume."""
    sizes = {name: line[name] / 4 for name in ("volume_ml", "volume_low_ml", "volume_high_ml")}
    files = {"mask_path": "items/food.png", "mesh_path": "items/100.ply"}
    eaten = {
        "eaten_low_ml": 5.0,
        "eaten_high_ml": 50.0,
        "eaten_share_low": 0.1,
        "eaten_share_high": 0.9,
    }
    foods = [{"food": food} | sizes for food in ("rice", "fish", "salad", "bread")]
    dishes = [
        {"dish": n + 1, "kind": "plate", "volume_ml": line["volume_ml"] / 2}
        | {"portions": [one | files for one in foods[n::2]]}
        for n in range(2)
    ]
    eaten = eaten if line["state"] == "after" else {}
    return eaten | {"dish_results": dishes, "food_results": [one | eaten for one in foods]}


def study(pairs: int, *, truth: bool = True) -> list[Line]:
    """Plausible results with about 20% error, one state in fifty failed and one in ten flagged."""
    draw, lines = random.Random(0), []
    for number in range(pairs):
        before_ml = draw.uniform(80, 500)
        for name, true_ml in (("before", before_ml), ("after", before_ml * draw.uniform(0.1, 0.8))):
            line = state(f"meal {number}", name, None)
            if draw.random() > 0.02:
                volume_ml = true_ml * draw.lognormvariate(0, 0.25)
                line = state(f"meal {number}", name, volume_ml) | files_of(100)
                line |= {"volume_low_ml": volume_ml / 1.5, "volume_high_ml": volume_ml * 1.5}
                line["flags"] = ["low_view"] * (draw.random() < 0.1)
                line |= four_foods(line)
                line["chamfer_mm"] = draw.uniform(3, 15) if truth else None
            line["true_volume_ml"] = true_ml if truth else None
            line["reference_mesh_path"] = "items/100.ply" if truth else None
            line["labels"] = json.dumps({"participant": f"p{number % 500}"})
            line["stages"] = [
                {
                    "stage": s,
                    "node": "north",
                    "device": "cpu",
                    "attempts": 1,
                    "seconds": draw.random(),
                }
                for s in STAGES
            ]
            lines.append(line)
    return lines
