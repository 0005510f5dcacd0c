"""A small ray-traced renderer: soft shadows, ambient occlusion and a phone's imperfections."""

from dataclasses import dataclass

import cv2
import numpy as np

from perbite_core.geometry.camera import Camera
from training.scenes import paints
from training.scenes.noise import log_uniform, noise
from training.scenes.parts import Part, joined
from training.scenes.rays import Hits, RayScene

_TILE = 4


@dataclass(frozen=True)
class Seen:
    """What each ray of a grid met first."""

    label: np.ndarray
    dish: np.ndarray
    depth_mm: np.ndarray
    origin_mm: np.ndarray
    rays: np.ndarray
    hits: Hits
    """On what is opaque."""
    haze: np.ndarray
    """How much glass in front of that hides of it."""


class Renderer:
    def __init__(self, parts: list[Part]) -> None:
        self.parts = [part for part in parts if part.haze is None]
        self.glass = [part for part in parts if part.haze is not None]
        vertices, self.faces = joined(self.parts)
        self.rays = RayScene(vertices, self.faces)
        self.glass_rays = RayScene(*joined(self.glass)) if self.glass else None
        self.first_face = np.cumsum([0, *(len(part.faces) for part in self.parts + self.glass)])
        sums = [
            np.bincount(self.faces.ravel(), np.repeat(axis, 3), len(vertices))
            for axis in self.rays.face_normals.T
        ]
        self.normals = _unit(np.stack(sums, 1))

    def see(self, camera: Camera, pixels: np.ndarray) -> Seen:
        origin, rays = np.array(camera.position_mm, "f"), camera.rays(pixels).astype("f")
        flat, every = rays.reshape(-1, 3), self.parts + self.glass
        hits = self.rays.first_hits(origin, flat)
        face, haze = hits.face, np.zeros(len(flat), "f")
        if self.glass_rays:
            panes = self.glass_rays.first_hits(origin, flat)
            nearer = (panes.face >= 0) & (panes.distance < hits.distance)
            face = np.where(nearer, panes.face + len(self.faces), face)
            facing = abs(_dot(_unit(self.glass_rays.face_normals[panes.face]), _unit(flat)))
            haze = nearer * (0.75 * (1 - facing) ** 3 + 0.2 * (facing > 0.985)).astype("f")
        owner = np.searchsorted(self.first_face, face, "right") - 1
        haze += np.array([part.haze or 0 for part in every] + [0], "f")[owner]
        table = np.array([(p.label, p.dish) for p in every] + [(0, 0)], np.uint8)
        label, dish = table[owner].T.reshape(2, *rays.shape[:2])
        depth_mm = hits.distance.reshape(label.shape)
        return Seen(label, dish, depth_mm, origin, rays, hits, haze.clip(0, 0.9))

    def shade(self, seen: Seen, light_seed: int) -> np.ndarray:
        """(height, width, 3) linear radiance."""
        rng, shape, hits = np.random.default_rng(light_seed), seen.label.shape, seen.hits
        rays = seen.rays.reshape(-1, 3)
        view = _unit(rays)
        met = hits.face >= 0
        points = rays * np.where(met, hits.distance, 1500)[:, None] + seen.origin_mm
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
        ambient = rng.uniform(0.12, 0.8)
        # Light that bounces about in a hollow takes on its colour.
        light = ambient * (sky[:, None] + (1 - sky[:, None]) * (0.12 + 0.5 * albedo))
        mirrored = view - 2 * _dot(view, normals)[:, None] * normals
        room = np.clip(0.5 + 0.5 * noise(rng, 0.6, 2)(mirrored), 0, 2) ** 2 * sky
        shine = room * (0.05 + 0.4 * (1 - abs(_dot(view, normals))) ** 4)
        lamps, tightness = rng.integers(1, 3), log_uniform(rng, 25, 300)
        for _ in range(lamps):
            lamp = _unit(np.array([[*rng.normal(0, 0.65, 2), 1]], "f"))[0]
            lit = unblocked(lamp + spread * log_uniform(rng, 0.015, 0.5)) * (1.1 - ambient) / lamps
            tint = rng.normal(1, 0.04, 3).astype("f")
            light += (lit * np.maximum(normals @ lamp, 0))[:, None] * tint
            shine += 2 * lit * np.exp(tightness * (np.minimum(mirrored @ lamp, 1) - 1) / 2)
        light = np.where(metal[:, None] > 0, 0.25 * light + room[:, None] * 1.3, light)
        falloff = np.exp(rng.uniform(0, 0.25) * noise(rng, 350, 1)(points))
        if rng.random() < 0.2:
            # The shadow of a hand, a phone or a lamp's arm.
            edge = (noise(rng, rng.uniform(90, 300), 2)(points) - 0.4) * log_uniform(rng, 2, 25)
            falloff *= 1 - rng.uniform(0.25, 0.65) * np.clip(edge, 0, 1)
        radiance = (albedo * light + (gloss * shine)[:, None]) * falloff[:, None]
        radiance += seen.haze[:, None] * ((0.3 + 0.6 * room + 0.5 * shine)[:, None] - radiance)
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


def degraded(rng: np.random.Generator, picture: np.ndarray) -> np.ndarray:
    """Under warm or dim light, in a camera's own colours, and saved as a JPEG."""
    tones = picture.astype("f") / 255
    warmth = rng.uniform(0.1, 0.45) if rng.random() < 0.15 else rng.normal(0, 0.03)
    tones *= np.array([1, 1 - 0.55 * warmth + rng.normal(0, 0.02), 1 - 1.4 * warmth], "f")
    tones *= rng.uniform(0.5, 0.85) if rng.random() < 0.1 else rng.uniform(0.95, 1.25)
    grey = tones.mean(axis=2, keepdims=True)
    tones = np.clip(grey + (tones - grey) * rng.uniform(0.75, 1.4), 0, 1) ** rng.uniform(0.8, 1.2)
    tones += rng.uniform(0, 0.8) * (tones - cv2.GaussianBlur(tones, (0, 0), 1.5))
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 98))]
    saved = cv2.imencode(".jpg", np.clip(tones * 255, 0, 255).astype(np.uint8), quality)[1]
    return np.asarray(cv2.imdecode(saved, cv2.IMREAD_COLOR))


def _sphere(count: int) -> np.ndarray:
    z = (np.arange(count) + 0.5) / count * 2 - 1
    angles, ring = np.arange(count) * np.pi * (3 - np.sqrt(5)), np.sqrt(1 - z**2)
    return np.stack([ring * np.cos(angles), ring * np.sin(angles), z], 1).astype("f") * 0.98


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", first, second)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(_dot(vectors, vectors) + 1e-12)[:, None]
