"""The pieces that a generated scene is made of."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from perbite_core.models.fast.labels import Label

Paint = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""(n, 3) points and their (n,) faces to (n, 3) sRGB colours between 0 and 1."""


@dataclass(frozen=True)
class Part:
    vertices: np.ndarray
    faces: np.ndarray
    paint: Paint
    label: Label
    gloss: float = 0.0
    bump: float = 0.0
    metal: bool = False
    dish: int = 0
    """The number of the dish that this is, or is served on; 0 for none."""
    haze: float | None = None
    """For glass: how much it hides when seen square on."""

    def moved(self, offset: ArrayLike, rotation: np.ndarray | None = None) -> Part:
        rotation = np.eye(3) if rotation is None else rotation
        offset, paint = np.asarray(offset, float), self.paint
        return replace(
            self,
            vertices=self.vertices @ rotation.T + offset,
            paint=lambda points, faces: paint((points - offset) @ rotation, faces),
        )


def rotation_z(angle: float) -> np.ndarray:
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def joined(parts: list[Part]) -> tuple[np.ndarray, np.ndarray]:
    starts = np.cumsum([0, *(len(part.vertices) for part in parts)])
    faces = [part.faces + start for part, start in zip(parts, starts, strict=False)]
    return np.concatenate([part.vertices for part in parts]), np.concatenate(faces)


def skin(rings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and faces of the tube through (rings, points, 3) closed loops."""
    index = np.arange(rings.shape[0] * rings.shape[1]).reshape(rings.shape[:2])
    following = np.roll(index, -1, axis=1)
    a, b, c, d = index[:-1], following[:-1], following[1:], index[1:]
    faces = np.concatenate([np.stack([a, b, c], -1), np.stack([a, c, d], -1)])
    return rings.reshape(-1, 3), faces.reshape(-1, 3)


def lattice(grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and faces of the sheet through (rows, columns, 3) points."""
    vertices, faces = skin(grid)
    return vertices, faces[np.ptp(faces % grid.shape[1], axis=1) == 1]


def rod(
    path: np.ndarray, half_width: ArrayLike, half_height: ArrayLike, sides: int = 8
) -> tuple[np.ndarray, np.ndarray]:
    """A closed rod of elliptical section along an (n, 3) path that is nowhere upright."""
    across = np.cross([0, 0, 1], np.gradient(path, axis=0))
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
    wide = across[:, None] * (np.reshape(half_width, (-1, 1)) * np.cos(angles))[..., None]
    high = np.array([0, 0, 1]) * (np.reshape(half_height, (-1, 1)) * np.sin(angles))[..., None]
    rings = path[:, None] + wide + high
    first, last = (np.broadcast_to(path[end], (1, sides, 3)) for end in (0, -1))
    return skin(np.concatenate([first, rings, last]))
