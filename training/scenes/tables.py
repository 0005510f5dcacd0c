"""A laid table: any dishes, on their own or on a tray, with what is known of each."""

from dataclasses import dataclass, field, replace

import numpy as np

from perbite_core.geometry.camera import Camera
from perbite_core.models.fast.labels import Kind, Label
from perbite_core.vessels.vessel import Vessel
from training.scenes import fills, foods, fruit, paints, plates, tableware
from training.scenes.noise import log_uniform, pick
from training.scenes.parts import Paint, Part, rotation_z
from training.scenes.scans import Scans
from training.scenes.tableware import TABLE_MM, Dish

_KINDS = {"plate": Kind.PLATE, "deep": Kind.PLATE, "bowl": Kind.BOWL, "cup": Kind.CUP}


@dataclass(frozen=True)
class Well:
    """A dish's one hollow, or one of its compartments."""

    dish: Dish
    middle_mm: np.ndarray
    filled: fills.Filled | None = None


@dataclass(frozen=True)
class Laid:
    """One dish, whose parts and wells are in its own frame."""

    kind: Kind
    dish: Dish
    parts: list[Part]
    wells: tuple[Well, ...] = ()
    origin_mm: np.ndarray = field(default_factory=lambda: np.zeros(3))
    yaw: float = 0.0

    @property
    def reach_mm(self) -> float:
        return float(np.linalg.norm(self.dish.rim()[:, :2], axis=1).max())

    def rim_mm(self) -> np.ndarray:
        return self.dish.rim() @ rotation_z(self.yaw).T + self.origin_mm


@dataclass(frozen=True)
class Table:
    dishes: list[Laid]
    """A part's `dish` counts these from 1."""
    surroundings: list[Part]

    def parts(self) -> list[Part]:
        return self.surroundings + [
            replace(part.moved(one.origin_mm, rotation_z(one.yaw)), dish=number * (part.dish == 0))
            for number, one in enumerate(self.dishes, 1)
            for part in one.parts
        ]


def any_table(rng: np.random.Generator, scans: Scans) -> Table:
    layout = pick(rng, {"single": 46, "setting": 19, "tray": 25, "box": 10, "bare": 3})
    first = {"plate": 7.5, "deep": 1.8, "bowl": 3.5, "cup": 0.9, "loose": 0.4}
    others = {"plate": 3.5, "deep": 1, "bowl": 3.5, "cup": 2, "loose": 1.3, "covered": 0.6}
    count = {"single": pick(rng, {1: 8, 2: 1, 3: 0.5}), "box": pick(rng, {1: 3, 2: 1, 3: 1})}.get(
        layout, int(rng.integers(2, 6)) * (layout != "bare")
    )
    dishes: list[Laid] = []
    white = rng.random() < 0.42
    for index in range(count):
        kind = pick(rng, others) if index else "box" if layout == "box" else pick(rng, first)
        dishes.append(_beside(rng, served(rng, kind, scans, white), dishes))
    if layout == "tray" or (layout != "bare" and rng.random() < 0.12):
        dishes.append(_tray_under(rng, dishes))
    surroundings = [part.moved([0, 0, -4]) for part in plates.table(rng)]
    surroundings += _fittings(rng, dishes[0].reach_mm if dishes else 100)
    for one in dishes[: min(count, 2)] or [served(rng, "loose", scans, white)]:
        about = plates.clutter(rng, one.dish, 1)
        surroundings += [part.moved(one.origin_mm, rotation_z(one.yaw)) for part in about]
    if dishes and dishes[0].kind == Kind.PLATE and rng.random() < 0.1:
        pot = served(
            rng, pick(rng, {"bowl": 3, "cup": 1, "covered": 0.5}), scans, white, small=True
        )
        spot = rotation_z(rng.uniform(0, 7))[:, 0] * rng.uniform(0, 0.5) * dishes[0].dish.radius_mm
        dishes.append(replace(pot, origin_mm=spot + np.array([0, 0, 10])))
    return Table(dishes, surroundings)


def served(
    rng: np.random.Generator, kind: str, scans: Scans, white: bool, small: bool = False
) -> Laid:
    if kind == "loose":
        return _loose(rng, scans)
    if kind == "box":
        return _box(rng, scans, white)
    outlines = {"round": 7, "oval": 1.1, "square": 1.2, "rectangle": 0.9, "polygon": 0.2}
    outlines["round"] *= {"bowl": 4, "cup": 100, "covered": 4}.get(kind, 1)
    form = pick(rng, {"bowl": 2, "cup": 1}) if kind == "covered" else kind
    dish = tableware.dish(rng, form, pick(rng, outlines))
    if small:
        dish = dish.sized(rng.uniform(30, 55))
    paint = paints.plate_paint(rng, dish.gauge, white)
    outside = paints.plate_paint(rng, dish.gauge, False) if rng.random() < 0.2 else None
    if kind == "covered":
        return Laid(Kind.COVERED, dish, [dish.part(rng, paint, outside), tableware.lid(rng, dish)])
    food, filled = _contents(rng, dish, kind, scans)
    parts = [dish.part(rng, _soiled(rng, paint, dish, filled), outside)]
    if kind == "cup" and rng.random() < 0.55:
        parts.append(tableware.handle(rng, dish, outside or paint))
    if rng.random() < {"cup": 0.3, "bowl": 0.1}.get(kind, 0.01):
        haze = rng.uniform(0.04, 0.3)
        parts = [replace(part, haze=haze) for part in parts]
    return Laid(_KINDS[kind], dish, parts + food, (Well(dish, np.zeros(3), filled),))


def camera_over(rng: np.random.Generator, table: Table) -> Camera:
    """It takes in the whole meal, or now and then the first dish alone."""
    meal = [one for one in table.dishes if one.kind != Kind.TRAY or rng.random() < 0.5]
    meal = meal[:1] if len(meal) < 4 and rng.random() < 0.2 else meal
    rims = np.concatenate([one.rim_mm() for one in meal] or [np.eye(3) * 200])
    middle = (rims.min(axis=0) + rims.max(axis=0)) / 2 * [1, 1, 0]
    span = Vessel.round(np.ptp(rims[:, :2], axis=0).mean(), rims[:, 2].mean() / 2)
    alone = len(meal) == 1
    elevation_deg = plates.any_elevation_deg(rng, 0.1 * (alone and meal[0].kind == Kind.PLATE))
    fill = log_uniform(rng, 0.42, 1.25) if alone else rng.uniform(0.7, 1.25)
    fill *= 0.7 if alone and meal[0].kind in (Kind.CUP, Kind.LOOSE) else 1
    return plates.handheld(rng, span, elevation_deg, fill).in_frame(-middle, 0)


def _fittings(rng: np.random.Generator, reach_mm: float) -> list[Part]:
    """Frames, rails and the edges of tables, which box a dish in as a compartment would."""
    yaw, paint = rng.uniform(0, 7), paints.plain(paints.any_colour(rng) * rng.choice([0.15, 1]))
    parts = []
    for side in rng.permutation(4)[: pick(rng, {0: 7, 1: 1, 2: 1, 4: 1.5})]:
        half_mm, turn = np.array([log_uniform(rng, 3, 60), 500]), rotation_z(yaw + side * np.pi / 2)
        spot = turn @ [reach_mm * rng.uniform(0.8, 1.6) + half_mm[0], 0, TABLE_MM - 1.5]
        parts.append(tableware.sheet(rng, half_mm, paint, Label.BACKGROUND).moved(spot, turn))
    return parts


def _contents(
    rng: np.random.Generator, dish: Dish, kind: str, scans: Scans
) -> tuple[list[Part], fills.Filled | None]:
    odds = {
        "plate": {"pieces": 7.5, "fruit": 0.6, "heap": 0.3, "bare": 1.6},
        "deep": {"pieces": 5, "heap": 2, "soup": 1.5, "bare": 1.5},
        "bowl": {"pieces": 1.6, "heap": 4.2, "soup": 3, "bare": 1.3},
        "cup": {"drink": 6, "soup": 0.6, "heap": 0.4, "bare": 2.5},
        "well": {"pieces": 3.5, "heap": 3, "soup": 1, "bare": 2.5},
    }
    what = pick(rng, odds[kind])
    if what in ("drink", "soup", "heap"):
        filled = fills.fill(rng, dish, scans, what)
        return filled.parts, filled
    room_mm = dish.radius_mm / max(dish.narrowing, 1) * (0.62 if kind == "bowl" else 1)
    serve = fruit.serving if what == "fruit" else foods.serving
    eater = rng if rng.random() < 0.4 else None
    palette = paints.PALE if rng.random() < 0.08 else None
    food = [] if what == "bare" else serve(rng, dish.floor, room_mm, scans, palette, eater)
    if kind != "cup" and rng.random() < 0.13:
        food += foods.scraps(rng, dish.floor, room_mm)
    if kind != "cup" and rng.random() < (0.5 if what == "bare" else 0.2):
        food.append(foods.stuck_grains(rng, dish.floor, room_mm))
    return food, None


def _soiled(
    rng: np.random.Generator, paint: Paint, dish: Dish, filled: fills.Filled | None
) -> Paint:
    if filled and rng.random() < 0.5:
        return paints.filmed(rng, paint, filled.colour, rng.uniform(filled.level_mm, dish.depth_mm))
    return _sauced(rng, paint, dish.radius_mm, np.zeros(2))


def _sauced(rng: np.random.Generator, paint: Paint, radius_mm: float, at_mm: np.ndarray) -> Paint:
    for stain, probability in ((paints.puddled, 0.22), (paints.smeared, 0.45)):
        if rng.random() < probability:
            paint = stain(rng, paint, radius_mm, at_mm)
    return paint


def _loose(rng: np.random.Generator, scans: Scans) -> Laid:
    def floor(points: np.ndarray) -> np.ndarray:
        return np.full(len(points), TABLE_MM + 4)

    if rng.random() < 0.3:
        food = fruit.serving(rng, floor, 0, scans)
    else:
        palette = paints.BAKED if rng.random() < 0.7 else paints.food_palette(rng)
        piece = foods.piece(rng, palette, scans, 55, rng if rng.random() < 0.3 else None)
        food = foods.set_down(rng, piece, np.zeros(3), floor)
    if rng.random() < 0.35:
        # A napkin belongs to no dish.
        food.append(replace(tableware.napkin(rng).moved([0, 0, TABLE_MM + 1.5]), dish=1))
    return Laid(Kind.LOOSE, Dish(55, 0, np.array([0.001, 55]), np.zeros(2)), food)


def _box(rng: np.random.Generator, scans: Scans, white: bool) -> Laid:
    box, hollows = tableware.compartments(rng)
    metal, wells, food = rng.random() < 0.2, [], []
    paint = paints.plate_paint(rng, lambda points: np.full(len(points), 9.0), white or metal)
    for dish, middle_mm in hollows:
        parts, filled = _contents(rng, dish, "well", scans)
        food += [one.moved(middle_mm) for one in parts]
        wells.append(Well(dish, middle_mm, filled))
        paint = _sauced(rng, paint, 1.4 * dish.radius_mm, middle_mm[:2])
    pressed = tableware.pressed(box, hollows, paint, metal)
    return Laid(Kind.COMPARTMENTS, box, [pressed, *food], tuple(wells))


def _beside(rng: np.random.Generator, new: Laid, others: list[Laid]) -> Laid:
    """Often touching another dish, and near the middle of them all."""
    new, gap_mm = replace(new, yaw=rng.uniform(0, 7)), log_uniform(rng, 3, 70) - 5
    spots = [
        other.origin_mm
        + rotation_z(rng.uniform(0, 7))[:, 0] * (new.reach_mm + other.reach_mm + gap_mm)
        for other in others * 5
    ]

    def is_free(spot: np.ndarray) -> bool:
        gaps = (np.linalg.norm(spot - one.origin_mm) - one.reach_mm for one in others)
        return bool(min(gaps) > new.reach_mm - 4)

    if not others:
        return new
    middle = np.mean([one.origin_mm for one in others], axis=0)
    far = middle + np.array([sum(one.reach_mm for one in [*others, new]), 0, 0])
    nearest = min(filter(is_free, spots), key=lambda at: np.linalg.norm(at - middle), default=far)
    return replace(new, origin_mm=nearest)


def _tray_under(rng: np.random.Generator, dishes: list[Laid]) -> Laid:
    rims = np.concatenate([one.rim_mm() for one in dishes])
    turns = np.linspace(0, np.pi, 12)
    widths = [np.ptp(rims @ rotation_z(turn)[:, 1]) for turn in turns]
    yaw = turns[np.argmin(widths)]
    flat = (rims @ rotation_z(yaw))[:, :2]
    half_mm = np.maximum(np.ptp(flat, axis=0) / 2 + rng.uniform(5, 50, 2), 125)
    half_mm[0] = max(half_mm[0], half_mm[1] * rng.uniform(1.15, 1.5))
    tray = tableware.tray(rng, half_mm)
    paint = paints.table_paint(rng) if rng.random() < 0.4 else paints.plain(paints.any_colour(rng))
    part = replace(tray.part(rng, paints.grainy(rng, paint, 2, 0.04)), label=Label.BACKGROUND)
    middle = np.append((flat.min(axis=0) + flat.max(axis=0)) / 2, TABLE_MM - 1)
    return Laid(Kind.TRAY, tray, [part], (), rotation_z(yaw) @ middle, yaw)
