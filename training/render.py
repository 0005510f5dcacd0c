"""A small ray-traced renderer: soft shadows, ambient occlusion and a phone's imperfections."""

from dataclasses import dataclass

import cv2
import numpy as np

from perbite_core.geometry.camera import Camera
from perbite_core.models.fast.labels import Label
from training import paints
from training.noise import log_uniform, noise
from training.parts import Part, joined
from training.rays import RayScene

_TILE = 4


@dataclass(frozen=True)
class Seen:
    """What each ray met."""

    label: np.ndarray
    measured: np.ndarray
    depth_mm: np.ndarray


class Renderer:
    def __init__(self, parts: list[Part]) -> None:
        self.parts = parts
        vertices, self.faces = joined(parts)
        self.rays = RayScene(vertices, self.faces)
        self.first_face = np.cumsum([0, *(len(part.faces) for part in parts)])
        sums = [
            np.bincount(self.faces.ravel(), np.repeat(axis, 3), len(vertices))
            for axis in self.rays.face_normals.T
        ]
        self.normals = _unit(np.stack(sums, 1))

    def see(self, camera: Camera, pixels: np.ndarray) -> Seen:
        hits = self.rays.first_hits(
            np.array(camera.position_mm), camera.rays(pixels).reshape(-1, 3)
        )
        owner = (np.searchsorted(self.first_face, hits.face, "right") - 1).reshape(pixels.shape[:2])
        labels = np.array([part.label for part in self.parts] + [Label.BACKGROUND], np.uint8)
        measured = np.array([part.measured for part in self.parts] + [False])
        return Seen(labels[owner], measured[owner], hits.distance.reshape(owner.shape))

    def shade(self, camera: Camera, pixels: np.ndarray, light_seed: int) -> np.ndarray:
        """(height, width, 3) linear radiance at a grid of pixels."""
        rng, shape = np.random.default_rng(light_seed), pixels.shape[:2]
        view = _unit(camera.rays(pixels).reshape(-1, 3).astype("f"))
        hits = self.rays.first_hits(np.array(camera.position_mm), view)
        met = hits.face >= 0
        points = view * np.where(met, hits.distance, 1500)[:, None] + np.array(
            camera.position_mm, "f"
        )
        normals = _unit(hits.blend(self.normals, self.faces))
        normals *= -np.sign(_dot(normals, view))[:, None]
        lifted = points + 0.35 * normals

        albedo = np.zeros_like(points)
        albedo[~met] = paints.table_paint(rng)(points[~met] / 4, hits.face[~met]) * 0.7
        gloss, metal = np.zeros((2, len(points)), "f")
        owner = np.searchsorted(self.first_face, hits.face, "right") - 1
        bumps = [noise(rng, 2.5, 2) for _ in range(3)]
        for index, part in enumerate(self.parts):
            own = np.flatnonzero(owner == index)
            if len(own):
                albedo[own] = part.paint(points[own], hits.face[own] - self.first_face[index])
                gloss[own], metal[own] = part.gloss, part.metal
                if part.bump > 0.03:
                    tilt = np.stack([bump(points[own]) for bump in bumps], 1)
                    normals[own] = _unit(normals[own] + part.bump * 0.6 * tilt)
        albedo = np.clip(albedo, 0.01, 0.98) ** 2.2

        # Each pixel of a tile tests its own direction, and a blur pools the tile's answers.
        rows, columns = np.indices(shape)
        slot = (rows % _TILE * _TILE + columns % _TILE).ravel()

        def unblocked(directions: np.ndarray) -> np.ndarray:
            clear = ~(self.rays.blocked(lifted, directions) & met)
            pooled = cv2.blur(clear.reshape(shape).astype("f"), (_TILE, _TILE))
            return cv2.GaussianBlur(pooled, (3, 3), 0).ravel()

        spread = _sphere(_TILE**2)[rng.permutation(_TILE**2)][slot]
        sky = (unblocked(normals + spread) + unblocked(normals - spread)) / 2
        ambient = rng.uniform(0.2, 0.8)
        # Light that bounces about in a hollow takes on its colour.
        light = ambient * (sky[:, None] + (1 - sky[:, None]) * (0.12 + 0.5 * albedo))
        mirrored = view - 2 * _dot(view, normals)[:, None] * normals
        room = np.clip(0.5 + 0.5 * noise(rng, 0.6, 2)(mirrored), 0, 2) ** 2 * sky
        shine = room * (0.05 + 0.4 * (1 - abs(_dot(view, normals))) ** 4)
        lamps, tightness = rng.integers(1, 3), log_uniform(rng, 25, 300)
        for _ in range(lamps):
            lamp = _unit(np.array([[*rng.normal(0, 0.65, 2), 1]], "f"))[0]
            lit = unblocked(lamp + spread * log_uniform(rng, 0.04, 0.5)) * (1.1 - ambient) / lamps
            tint = rng.normal(1, 0.04, 3).astype("f")
            light += (lit * np.maximum(normals @ lamp, 0))[:, None] * tint
            shine += 2 * lit * np.exp(tightness * (np.minimum(mirrored @ lamp, 1) - 1) / 2)
        light = np.where(metal[:, None] > 0, 0.25 * light + room[:, None] * 1.3, light)
        falloff = np.exp(rng.uniform(0, 0.25) * noise(rng, 350, 1)(points))
        radiance = (albedo * light + (gloss * shine)[:, None]) * falloff[:, None]
        return radiance.reshape(*shape, 3).astype("f")


def develop(rng: np.random.Generator, radiance: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """An 8-bit picture as a phone might make it."""
    warmth = rng.normal(0.02, 0.1)
    balance = np.array([1 + warmth, rng.normal(1, 0.02), 1 - 1.3 * warmth], "f")
    exposure = np.clip(0.75 / np.percentile(radiance[::4, ::4], 97), 0.6, 2.2) * rng.uniform(
        0.6, 1.3
    )
    picture = np.clip(radiance * balance * exposure, 0, 1) ** (1 / rng.uniform(1.8, 2.4))
    picture = cv2.resize(picture.astype("f"), size, interpolation=cv2.INTER_AREA)
    picture = cv2.GaussianBlur(picture, (0, 0), log_uniform(rng, 0.3, 0.9))
    picture += rng.standard_normal(picture.shape, "f") * log_uniform(rng, 0.002, 0.015)
    return np.clip(picture * 255, 0, 255).astype(np.uint8)


def _sphere(count: int) -> np.ndarray:
    z = (np.arange(count) + 0.5) / count * 2 - 1
    angles, ring = np.arange(count) * np.pi * (3 - np.sqrt(5)), np.sqrt(1 - z**2)
    return np.stack([ring * np.cos(angles), ring * np.sin(angles), z], 1).astype("f") * 0.98


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", first, second)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(_dot(vectors, vectors) + 1e-12)[:, None]
