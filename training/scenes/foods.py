"""Servings of food laid on a dish: whole pieces, bitten ones, heaps and crumbs."""

from dataclasses import replace

import cv2
import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from perbite_core.models.fast.labels import Label
from training.scenes import paints, shapes
from training.scenes.noise import Field, log_uniform, lookup, noise, pick
from training.scenes.parts import Part, lattice, rod, rotation_z
from training.scenes.scans import Cutout, Scans

_BALL = trimesh.creation.icosphere(1)


def serving(
    rng: np.random.Generator,
    floor: Field,
    radius_mm: float,
    scans: Scans,
    palette: str | None = None,
    eater: np.random.Generator | None = None,
) -> list[Part]:
    """One meal. `floor` is the dish's height at (n, 2 or 3) points.

    With `eater`, a second generator, it is what is left of the meal that `rng` would serve.
    """
    cooked = rng.random() < (0.55 if scans.cutouts else 0.33)
    count = pick(rng, {1: 2, 2: 2, 3: 3, 4: 1.5} if cooked else {1: 7, 2: 1.5, 3: 0.6})
    parts, phase = [], rng.uniform(0, 2 * np.pi)
    for index, seed in enumerate(rng.integers(2**31, size=count)):
        own = np.random.default_rng(seed)
        if eater and index and eater.random() < 0.25:
            continue
        hand = eater or rng
        out = hand.uniform(0, 0.3) if count == 1 else hand.uniform(0.3, 0.48)
        centre = rotation_z(phase + 2 * np.pi * index / count)[:, 0] * out * radius_mm
        room_mm = radius_mm * (0.95 if count == 1 else 0.6)
        colours = palette or paints.food_palette(own)
        kinds = {"piece": 2.5, "heap": 3.5} if cooked else {"piece": 15, "heap": 1}
        photos = {"real": 4 / count, "real part": 2.5 * count} if scans.cutouts else {}
        kind = pick(own, kinds | {"scatter": 0.8, "several": 1} | photos)
        # Some food comes back untouched.
        biter = eater if eater and eater.random() < 0.93 else None
        if kind == "piece":
            food = set_down(hand, piece(own, colours, scans, room_mm, biter), centre, floor)
        elif kind in photos:
            cutout = scans.cutouts[own.integers(len(scans.cutouts))]
            cutout = cutout.part(own) if kind == "real part" else cutout
            food = [relief(own, cutout, centre, room_mm * own.uniform(0.45, 1), floor)]
        elif kind == "several":
            each = piece(own, colours, scans, own.uniform(12, 30))
            food = _several(own, hand, each, centre, room_mm, floor, biter)
        else:
            room_mm *= 0.75 * (biter.uniform(0.4, 0.95) if biter else 1)
            food = heap(own, colours, scans, centre, room_mm, floor, kind == "scatter")
        parts += food
    return parts


def piece(
    rng: np.random.Generator,
    palette: str,
    scans: Scans,
    room_mm: float,
    biter: np.random.Generator | None = None,
) -> Part:
    kind = pick(rng, {"slab": 5, "lump": 2.4, "roll": 2, "ring": 0.6, "mound": 0.7, "scan": 1.5})
    if kind == "scan" and scans.fruit and palette != paints.PALE:
        shape = shapes.scanned(rng, scans.fruit[rng.integers(len(scans.fruit))])
    elif kind == "mound":
        shape = shapes.roughened(rng, shapes.mound(rng, rng.uniform(30, 70)))
    else:
        shape = shapes.roughened(rng, getattr(shapes, kind, shapes.lump)(rng))
    look, part = rng.integers(2**31), None
    for eaten in [shapes.eaten_part(biter, shape) for _ in range(2) if biter] + [None]:
        part = part or food_part(np.random.default_rng(look), shape, palette, scans, eaten)
    if part is None:
        return piece(rng, palette, scans, room_mm, biter)
    middle = (part.vertices.min(0) + part.vertices.max(0)) / 2
    shrink = min(1, 1.15 * room_mm / shape.half_mm[:2].max())
    return replace(
        part,
        vertices=(part.vertices - middle) * shrink,
        paint=lambda points, faces: part.paint(points / shrink + middle, faces),
    )


def food_part(
    rng: np.random.Generator,
    shape: shapes.Shape,
    palette: str,
    scans: Scans,
    eaten: Field | None = None,
) -> Part | None:
    paint = shape.paint or paints.food_paint(rng, palette, scans.swatches)
    inner = paints.food_paint(rng, palette if rng.random() < 0.5 else paints.PALE)
    if rng.random() < 0.4:
        inner = paints.plain(paints.colour(rng, paints.BAKED + " " + paints.PALE))
    if shape.paint is None and palette != paints.PALE and rng.random() < 0.35:
        # A crust, a topping or layers.
        level, period = shape.half_mm[2] * rng.uniform(0, 0.7), log_uniform(rng, 2, 12)
        layered = rng.random() < 0.35
        paint = paints.over(
            paint,
            paints.food_paint(rng, paints.food_palette(rng), scans.swatches),
            lambda p: np.sin(p[:, 2] / period) * 3 - 1 if layered else (p[:, 2] - level) / period,
        )
    if shape.sliced and rng.random() < 0.4:
        # A crust, skin or rim of fat, which may reach a little over the top.
        rind_mm = min(rng.uniform(1, 6), shape.half_mm[2] * 0.5)
        rind = paints.food_paint(rng, paints.food_palette(rng), scans.swatches)
        paint = paints.over(paint, rind, lambda p: shape.distance(p * [1, 1, 0]) + rind_mm + 0.5)
    distance = shape.distance
    if eaten is not None:
        paint = paints.over(paint, inner, lambda points: -shape.distance(points) - 0.7)

        def distance(points: np.ndarray) -> np.ndarray:
            return np.maximum(shape.distance(points), -eaten(points))

    gloss, bump = log_uniform(rng, 0.01, 0.6), log_uniform(rng, 0.02, 0.45)
    mesh = shapes.surface(distance, shape.half_mm)
    return mesh and Part(*mesh, paint, Label.FOOD, gloss, bump * (shape.paint is None))


def resting(part: Part, floor: Field) -> Part:
    sunk = floor(part.vertices) - part.vertices[:, 2]
    return part.moved([0, 0, sunk.max()])


def set_down(rng: np.random.Generator, part: Part, centre: np.ndarray, floor: Field) -> list[Part]:
    # Some pieces lie askew, or on their side, as when put down after a bite.
    lean = pick(rng, {0.0: 8, 0.2: 1.5, 1.5: 0.5}) * rng.normal(1, 0.25)
    if np.ptp(part.vertices[:, 1]) > 2 * np.ptp(part.vertices[:, 2]):
        lean = min(lean, 0.12)
    pose = Rotation.from_euler("xyz", [lean, rng.normal(0, 0.1) * (lean > 0), rng.uniform(0, 7)])
    part = part.moved(centre, pose.as_matrix())
    if np.ptp(part.vertices[:, 2]) > 22 or rng.random() < 0.3:
        return [resting(part, floor)]
    # Thin food sags onto the plate's wall, unless it is crisp.
    vertices = part.vertices.copy()
    vertices[:, 2] += floor(vertices)
    return [resting(replace(part, vertices=vertices), floor)]


def _several(
    rng: np.random.Generator,
    hand: np.random.Generator,
    each: Part,
    centre: np.ndarray,
    room_mm: float,
    floor: Field,
    eater: np.random.Generator | None,
) -> list[Part]:
    """Pieces of one kind side by side, such as potatoes, dumplings or berries."""
    pitch_mm = np.ptp(each.vertices, axis=0)[:2].mean() * rng.uniform(0.9, 1.25)
    order = np.arange(rng.integers(2, 8))
    out_mm = 0.6 * pitch_mm * np.sqrt(order + 0.5)
    spots = [
        rotation_z(2.4 * n)[:, 0] * out_mm[n] for n in order if n < 2 or out_mm[n] < 0.7 * room_mm
    ]
    left = eater.integers(1, len(spots)) if eater else len(spots)
    chosen = hand.permutation(spots)[:left]
    return [part for spot in chosen for part in set_down(hand, each, centre + spot, floor)]


def heap(
    rng: np.random.Generator,
    palette: str,
    scans: Scans,
    centre: np.ndarray,
    room_mm: float,
    floor: Field,
    scattered: bool,
) -> list[Part]:
    """Many small pieces, over a core of the same food or strewn on the plate."""
    vertices, faces = morsel(rng)
    size = np.ptp(vertices, axis=0)
    radius = room_mm * rng.triangular(0.3, 0.95, 1)
    cover = log_uniform(rng, 0.06, 0.7) if scattered else rng.uniform(1.6, 3)
    count = int(np.clip(cover * np.pi * radius**2 / (size[0] * size[1]), 3, 1400))
    base, parts = paints.colour(rng, palette), []
    core = None if scattered else shapes.mound(rng, radius)
    mesh = core and shapes.surface(core.distance, core.half_mm)
    if core and mesh:
        body = mesh[0] + centre + [0, 0, core.half_mm[2]]
        upper = body[body[:, 2] > 0.5]
        spots = upper[rng.integers(len(upper), size=count)] + rng.normal(0, 0.8, (count, 3))
        body[:, 2] += floor(body)
        dull = paints.grainy(rng, paints.food_paint(rng, palette, scans.swatches), 4, 0.1)
        dull = paints.over(dull, paints.plain(base * 0.8), lambda points: np.full(len(points), 0.6))
        parts.append(Part(body, mesh[1], dull, Label.FOOD, bump=0.5))
        if rng.random() < 0.4:
            strays = centre + rng.normal(0, radius * 0.6, (count // 15, 3)) * [1, 1, 0]
            spots[: len(strays)] = strays
    else:
        spots = centre + rng.normal(0, radius * 0.45, (count, 3)) * [1, 1, 0]
    spots[:, :2] *= np.minimum(1, 1.3 * room_mm / np.linalg.norm(spots[:, :2], axis=1))[:, None]
    return [*parts, strewn(rng, palette, base, (vertices, faces), spots, floor, bool(mesh))]


def strewn(
    rng: np.random.Generator,
    palette: str,
    base: np.ndarray,
    each: tuple[np.ndarray, np.ndarray],
    spots: np.ndarray,
    floor: Field,
    jumbled: bool,
) -> Part:
    """A morsel at each of (n, 3) spots, whose heights are above the floor."""
    (vertices, faces), count = each, len(spots)
    size = np.ptp(vertices, axis=0)
    angles = rng.normal(0, 0.35 if jumbled else 0.08, (count, 3))
    angles[:, 2] = rng.uniform(0, 2 * np.pi, count)
    poses = Rotation.from_euler("xyz", angles).as_matrix() * rng.uniform(0.7, 1.2, (count, 1, 1))
    placed = (np.einsum("nij,vj->nvi", poses, vertices) + spots[:, None]).reshape(-1, 3)
    placed[:, 2] = np.maximum(placed[:, 2] + size[2] * 0.4, 0.05) + floor(placed)
    colours = base * rng.normal(1, 0.07, (count, 1)).astype("f")
    for _ in range(0 if palette == paints.PALE and rng.random() < 0.7 else rng.integers(3)):
        colours[rng.random(count) < rng.uniform(0.05, 0.3)] = paints.colour(
            rng, paints.food_palette(rng)
        )
    paint = paints.grainy(rng, lambda points, face: colours[face // len(faces)], 5, 0.05)
    if palette != paints.PALE and rng.random() < 0.45:
        sauce = paints.colour(rng, paints.SAUCE)
        paint = paints.patches(rng, paint, sauce, log_uniform(rng, 5, 35), rng.uniform(0, 1), 2)
    all_faces = (faces + len(vertices) * np.arange(count)[:, None, None]).reshape(-1, 3)
    gloss = log_uniform(rng, 0.03, 0.7)
    return Part(placed, all_faces, paint, Label.FOOD, gloss, log_uniform(rng, 0.02, 0.3))


def relief(
    rng: np.random.Generator, cutout: Cutout, centre: np.ndarray, radius_mm: float, floor: Field
) -> Part:
    """A photo of real food, with its own outline, over a low dome. It has no true volume."""
    side = 96
    inside = cv2.resize(cutout.mask.astype("f"), (side, side), interpolation=cv2.INTER_AREA) > 0.5
    inwards = cv2.distanceTransform(inside.astype(np.uint8), cv2.DIST_L2, 3)
    heights = np.tanh(inwards / rng.uniform(3, 14)) * radius_mm * rng.uniform(0.08, 0.35)
    steps = (np.arange(side) + 0.5) / side * 2 - 1
    vertices, faces = lattice(np.dstack([*np.meshgrid(*[steps * radius_mm] * 2), heights + 0.3]))
    scale, tint = len(cutout.colours) / 2, rng.normal(1.15, 0.06, 3).astype("f")

    def paint(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
        where = (points[:, :2] / radius_mm + 1) * scale - 0.5
        return lookup(cutout.colours, where, cv2.BORDER_REFLECT) * tint

    part = Part(vertices, faces[inside.ravel()[faces].all(axis=1)], paint, Label.FOOD, 0.03)
    part = part.moved(centre, rotation_z(rng.uniform(0, 7)))
    return replace(part, vertices=part.vertices + np.outer(floor(part.vertices), [0, 0, 1]))


def stuck_grains(rng: np.random.Generator, floor: Field, radius_mm: float) -> Part:
    """Too few and too small to be picked up, and so a part of the dish."""
    grain = trimesh.creation.icosahedron()
    each = np.array(grain.vertices) * [1.8, 1, 0.9] * rng.uniform(0.7, 2), np.array(grain.faces)
    spots = rng.uniform(-0.6, 0.6, (int(log_uniform(rng, 3, 45)), 3)) * [radius_mm, radius_mm, 0]
    palette = paints.PALE if rng.random() < 0.55 else paints.food_palette(rng)
    grains = strewn(rng, palette, paints.colour(rng, palette), each, spots, floor, False)
    return replace(grains, label=Label.PLATE)


def scraps(rng: np.random.Generator, floor: Field, radius_mm: float) -> list[Part]:
    """Bones, peel or shells."""
    kind = pick(rng, {"bone": 3, "peel": 2, "shell": 1.5})
    palette = {"bone": paints.BONE, "peel": paints.BRIGHT, "shell": "e8c8a0 f2ecdc 201c24"}[kind]
    paint = paints.plain(paints.colour(rng, palette))
    lining = paints.colour(rng, paints.MEAT if kind == "bone" else paints.PALE)
    paint = paints.patches(rng, paint, lining, rng.uniform(6, 25), rng.uniform(0, 0.9), 3)
    middle, along, parts = (
        rng.normal(0, 0.25 * radius_mm, 3) * [1, 1, 0],
        np.linspace(-1, 1, 12),
        [],
    )
    for _ in range(rng.integers(1, 6)):
        if kind == "shell":
            upper = _BALL.faces[_BALL.triangles_center[:, 2] < rng.uniform(-0.1, 0.4)]
            mesh = _BALL.vertices * rng.uniform(0.7, 1.2, 3) * [20, 14, 11], upper
        else:
            bend = rng.normal(0, 3 if kind == "bone" else 14)
            path = np.stack([along * rng.uniform(15, 45), along**2 * bend, along * 0], 1)
            knobs = rng.uniform(1.5, 4) * (1 + rng.uniform(0.3, 1.3) * along**6)
            strip = rng.uniform(5, 13) * (1.1 - along**2)
            mesh = rod(path, knobs, knobs) if kind == "bone" else rod(path, strip, 1.5)
        scrap = Part(*mesh, paints.grainy(rng, paint, 3, 0.08), Label.INEDIBLE, 0.2, 0.3)
        spot = middle + rng.normal(0, 0.12 * radius_mm, 3) * [1, 1, 0]
        parts.append(resting(scrap.moved(spot, rotation_z(rng.uniform(0, 7))), floor))
    return parts


def morsel(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    kind = pick(rng, {"grain": 2, "bean": 2, "chunk": 3, "leaf": 1.5, "stick": 2, "strand": 1})
    if kind in ("stick", "strand"):
        thin = kind == "strand"
        along = np.linspace(-1, 1, 9 if thin else 4) * rng.uniform(15, 35)
        radius = rng.uniform(1.2, 2.2) if thin else rng.uniform(3, 6)
        path = np.stack([along, along**2 * rng.uniform(0, 0.04 if thin else 0.008), along * 0], 1)
        return rod(path, radius, radius, sides=int(rng.choice([4, 6])))
    half = {
        "grain": np.array([1.8, 1, 0.9]) * rng.uniform(1.4, 2.2),
        "bean": np.array([rng.uniform(1, 1.7), 1, 0.9]) * log_uniform(rng, 3.5, 10),
        "chunk": rng.uniform(0.65, 1.2, 3) * [1.2, 1, 0.8] * log_uniform(rng, 5, 15),
        "leaf": np.array([1.3, 1, 0.14]) * rng.uniform(8, 20),
    }[kind]
    ball = trimesh.creation.icosahedron() if kind == "grain" else _BALL
    unit = np.array(ball.vertices)
    if kind in ("chunk", "leaf"):
        unit = np.sign(unit) * abs(unit) ** rng.uniform(0.4, 1)
        unit *= 1 + 0.12 * noise(rng, 1, 1)(unit)[:, None]
    vertices = unit * half
    if kind == "leaf":
        vertices[:, 2] += vertices[:, 1] ** 2 / half[1] * rng.uniform(-0.6, 0.6)
    return vertices, np.array(ball.faces)
