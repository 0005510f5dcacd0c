"""Single pieces of food as signed distance fields: negative inside, in millimetres, z up."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation
from skimage.measure import marching_cubes

from training.scenes.noise import Field, log_uniform, noise, pick
from training.scenes.parts import Paint
from training.scenes.scans import Fruit


@dataclass(frozen=True)
class Shape:
    distance: Field
    half_mm: np.ndarray
    """Half the sides of a box about the origin that holds the shape."""
    paint: Paint | None = None
    sliced: bool = False
    """Whether it has a top and sides, which may differ in colour."""


def lump(rng: np.random.Generator) -> Shape:
    """From fruit and eggs to rolls and blocks."""
    width = log_uniform(rng, 17, 48)
    ball = rng.random() < 0.35
    length = width * (rng.uniform(1, 1.3) if ball else log_uniform(rng, 1, 2.2))
    half = np.array(
        [length, width, width * (rng.uniform(0.85, 1.05) if ball else rng.uniform(0.4, 1))]
    )
    power, taper = rng.uniform(2, 2.4 if ball else 3.5), rng.normal(0, 0.06 if ball else 0.15)
    floor = half[2] * (1 if ball else rng.choice([1, rng.uniform(0.3, 0.9)]))

    def distance(points: np.ndarray) -> np.ndarray:
        unit = abs(points / half.astype("f"))
        unit[:, 1:] /= np.clip(1 + taper * points[:, :1] / length, 0.5, 1.3)
        body = ((unit**power).sum(1) ** (1 / power) - 1) * half[2]
        return np.maximum(body, -points[:, 2] - floor)

    return Shape(distance, half * [1, 1.2, 1.2])


def slab(rng: np.random.Generator) -> Shape:
    """A slice, fillet, patty or piece of cake: an outline given a height."""
    outline = pick(rng, {"free": 4, "box": 3, "disc": 1.5, "wedge": 2, "ring": 0.6})
    tall = rng.random() < (0.15 if outline == "free" else 0.42)
    width = log_uniform(rng, 20, 52) if tall else log_uniform(rng, 22, 70)
    length = width if outline in ("disc", "ring") else min(width * log_uniform(rng, 1, 2.2), 90)
    height = rng.uniform(25, 75) if tall else log_uniform(rng, 5, 28)
    rounding = min(height / 2, width / 2) * rng.choice([0.1, 0.3, 0.6, 1.0])
    dome = rng.choice([0, 0, rng.uniform(0.1, 0.6)])
    flare = rng.normal(0, 0.15) * (rng.random() < 0.4)
    waves, hole = rng.normal(0, 0.07, (2, 3)), rng.uniform(0.2, 0.45)
    thinning = rng.choice([0, 0, rng.uniform(0.1, 0.7)])
    curl = 0 if tall else rng.choice([0, 0, 0, rng.normal(0, 4)])
    # The layers of a sandwich or a stack, and the fluted side of a tart.
    ledges = rng.uniform(0.7, 3) * (height > 18 and rng.random() < 0.25), rng.uniform(1.2, 4)
    flutes = rng.uniform(0.6, 2.5) * (rng.random() < 0.15), rng.integers(8, 26)

    def distance(points: np.ndarray) -> np.ndarray:
        x, y, z = points.T
        z = z - curl * ((x / length) ** 2 - 0.5)
        radius = np.hypot(x / length, y / width)
        if outline == "box":
            side = np.maximum(abs(x) - length, abs(y) - width)
        elif outline == "wedge":
            side = np.maximum(
                np.hypot(x + length, y) - 2 * length, abs(y) - (x / length + 1) * width / 2
            )
        elif outline == "ring":
            side = np.maximum(radius - 1, hole - radius) * width
        else:
            side = (radius - 1) * width
        if outline == "free":
            angles = np.arctan2(y / width, x / length)[:, None] * np.array([2, 3, 4], "f")
            side = side + (np.cos(angles) @ waves[0] + np.sin(angles) @ waves[1]) * width * radius
        top = height * (1 - dome * np.clip(1 + side / width, 0, 1) ** 2)
        top = top * (1 - thinning * np.clip(x / length, 0, 1)) - height / 2
        side = side + ledges[0] * np.sin(z / ledges[1])
        side = side + flutes[0] * np.cos(flutes[1] * np.arctan2(y, x))
        side, level = side - flare * z + rounding, np.maximum(z - top, -z - height / 2) + rounding
        outside = np.hypot(np.maximum(side, 0), np.maximum(level, 0))
        return outside + np.minimum(np.maximum(side, level), 0) - rounding

    half_mm = np.array([length * 1.25, width * 1.25, height / 2 + abs(curl)])
    return Shape(distance, half_mm, sliced=True)


def roll(rng: np.random.Generator) -> Shape:
    """Long food: straight or curved, blunt or tapered, perhaps with one thick end."""
    radius = log_uniform(rng, 9, 32)
    length = np.clip(radius * rng.uniform(2, 6), 35, 95)
    squash, bend = rng.uniform(0.65, 1.05), rng.choice([0.05, rng.uniform(0.1, 0.55)])
    blunt, club = log_uniform(rng, 1.6, 10), rng.choice([0, 0, rng.uniform(0.3, 0.8)])
    ribs = rng.choice([0, 0, 0.07]), rng.uniform(8, 18)

    def distance(points: np.ndarray) -> np.ndarray:
        along = points[:, 0] / length
        across = (points[:, 1] - bend * length * (along**2 - 0.5)) / np.hypot(1, 2 * bend * along)
        girth = np.sqrt(np.clip(1 - abs(along) ** blunt, 0, 1)) + ribs[0] * np.sin(along * ribs[1])
        girth = girth * radius * (1 - club * (1 + np.tanh(4 * along)) / 2)
        return np.maximum(
            np.hypot(across, points[:, 2] / squash) - girth, (abs(along) - 1) * length
        )

    return Shape(distance, np.array([length, radius + bend * length * 0.7, radius * 1.15]))


def ring(rng: np.random.Generator) -> Shape:
    outer = rng.uniform(35, 65)
    tube, squash = outer * rng.uniform(0.28, 0.45), rng.uniform(0.65, 1.15)

    def distance(points: np.ndarray) -> np.ndarray:
        from_core = np.hypot(points[:, 0], points[:, 1]) - outer + tube
        return np.hypot(from_core, points[:, 2] / squash) - tube

    return Shape(distance, np.array([outer, outer, tube * squash]))


def mound(rng: np.random.Generator, radius: float) -> Shape:
    """Mash or rice, or the hidden core of a heap."""
    height = np.clip(radius * rng.uniform(0.2, 0.8), 5, 50)
    power, edge, stretch = rng.uniform(1.6, 4), noise(rng, radius, 2), rng.uniform(0.7, 1)

    def distance(points: np.ndarray) -> np.ndarray:
        out = np.hypot(points[:, 0], points[:, 1] / stretch) / radius + 0.09 * edge(
            points * [1, 1, 0]
        )
        top = height * (0.5 - np.maximum(out, 0) ** power)
        return np.maximum(points[:, 2] - top, -points[:, 2] - height / 2)

    return Shape(distance, np.array([radius * 1.25, radius * 1.25 * stretch, height / 2]))


def scanned(rng: np.random.Generator, fruit: Fruit) -> Shape:
    """A scanned fruit on its side or its base, a little stretched and tinted."""
    radius_mm = fruit.radius_mm
    long_pole = radius_mm[[0, -1]].mean() > 1.1 * np.median(radius_mm)
    pose = Rotation.from_euler("xyz", rng.normal([0, np.pi / 2 * long_pole, 0], 0.15))
    if radius_mm.max() < 1.3 * np.median(radius_mm) and rng.random() < 0.5:
        pose = Rotation.random(rng=rng)
    stretch = rng.uniform(0.8, 1.2) * rng.normal(1, 0.05, 3)
    to_scan = (pose.as_matrix() / stretch[:, None]).astype("f")
    tint = rng.normal(1, 0.12, 3).astype("f")
    return Shape(
        lambda points: fruit.distance(points @ to_scan),
        radius_mm.max() * stretch,
        lambda points, faces: fruit.colour(points @ to_scan) * tint,
    )


def roughened(rng: np.random.Generator, shape: Shape) -> Shape:
    swell, grain = noise(rng, shape.half_mm.max() * 0.7, 2), noise(rng, rng.uniform(5, 12), 2)
    thinnest = shape.half_mm.min()
    large = thinnest * log_uniform(rng, 0.01, 0.12)
    small = min(log_uniform(rng, 0.03, 1.2), thinnest / 6)
    return replace(
        shape,
        distance=lambda at: shape.distance(at) + large * swell(at) + small * grain(at),
        half_mm=shape.half_mm + 2 * (large + small),
    )


def eaten_part(rng: np.random.Generator, shape: Shape) -> Field:
    """A field that is negative where bites or a knife have taken food away."""
    angle = rng.uniform(0, 2 * np.pi)
    outwards = np.array([np.cos(angle), np.sin(angle), 0])
    reach = np.linalg.norm(outwards * shape.half_mm) * 0.85
    front, radius = reach * rng.uniform(-0.45, 0.65), rng.uniform(15, 32)
    if rng.random() < 0.4:
        slanted = outwards + np.array([0, 0, rng.normal(0, 0.25)])
        return lambda points: front - points @ slanted
    sideways = np.cross(outwards, [0, 0, 1])
    spread = rng.permutation(np.arange(-3, 4))[: rng.integers(2, 8)] * radius * 0.8
    centres = (front + radius + rng.normal(0, 5, (len(spread), 1))) * outwards
    centres = (centres + spread[:, None] * sideways).astype("f")
    upright = np.array([1, 1, rng.choice([0.1, 0.5, 1])], "f")

    def left(points: np.ndarray) -> np.ndarray:
        bites = [np.linalg.norm((points - centre) * upright, axis=1) for centre in centres]
        return np.minimum(np.min(bites, axis=0) - radius, front + radius - points @ outwards)

    return left


def surface(distance: Field, half_mm: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The closed, outward-facing zero surface, or None where next to nothing is inside."""
    step = np.cbrt(np.prod(2 * half_mm + 4) / 70_000)
    axes = [np.arange(-half - 2, half + 2 + step, step, dtype="f") for half in half_mm]
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), -1)
    values = distance(grid.reshape(-1, 3)).reshape(grid.shape[:3])
    if (values < 0).sum() < 500:
        return None
    vertices, faces, _, _ = marching_cubes(np.pad(values, 1, constant_values=step), 0)
    return (vertices - 1) * step + grid[0, 0, 0], faces
