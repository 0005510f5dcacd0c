"""The food on one dish as regions of like patches, by DINOv2's features."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations

import cv2
import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.ndimage import gaussian_filter

from perbite_core.arrays import Floats, Indices, Mask, Pixels
from perbite_core.geometry.masks import connected_components, union
from perbite_core.geometry.roi import Roi

_MOST_CLUSTERS, _MOST_PIECES = 10, 6
_ALIKE = (0, 0.35, 0.7), (0.61, 0.57, 0.3)
"""By the share of a region's border that it has in common with another, the likeness above which
they are one food. Foods are served side by side; sauce on pasta, or peas in rice, are enclosed."""
_LIKE_COLOURS = 0.8
"""Pieces of one food that lie apart have palettes at least as alike."""
_LEAST_PATCHES, _LEAST_SHARE = 2.5, 0.05
_SIGNATURE_COLOUR, _LABEL_COLOUR = 0.28, 0.2
"""How much colour counts beside the features."""
_LAB_BINS, _LAB_FIRST, _LAB_STEPS = (4, 12, 12), (0, 104, 104), (64, 7, 8)
_GRID = 160
_STRAY_SHARE = 0.12


@dataclass(frozen=True, eq=False)
class Region:
    weights: Floats
    """Of each patch of its dish."""
    total: Floats
    """The sum of its clusters' mean features, each of unit length, times their areas."""
    colours: Floats
    """A histogram in CIELAB."""

    @property
    def area(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def mean(self) -> Floats:
        return unit(self.total)

    @cached_property
    def palette(self) -> Floats:
        """The product of two is their histograms' Bhattacharyya coefficient."""
        return unit(np.sqrt(gaussian_filter(self.colours, 0.7)).ravel())

    @cached_property
    def signature(self) -> Floats:
        """By which it is known in another photo: the product of two is their likeness, up to 1."""
        parts = (
            np.sqrt(1 - _SIGNATURE_COLOUR) * self.mean,
            np.sqrt(_SIGNATURE_COLOUR) * self.palette,
        )
        return np.concatenate(parts).astype(np.float32)

    def likeness(self, other: Region) -> float:
        """The mean cosine between their clusters: average linkage."""
        return float(self.total @ other.total) / (self.area * other.area)

    def __add__(self, other: Region) -> Region:
        return Region(
            self.weights + other.weights, self.total + other.total, self.colours + other.colours
        )


@dataclass(frozen=True)
class FoodPatches:
    """A square crop of one dish."""

    features: Floats
    """(side, side, channels), each of unit length."""
    food: Mask
    picture: Pixels
    """Both are on a finer grid."""

    @classmethod
    def of(cls, features: Floats, roi: Roi, pixels: Pixels, food: Mask) -> FoodPatches:
        cover = roi.crop(food.astype(np.float32), _GRID)
        return cls(unit(features), cover >= min(0.5, cover.max()), roi.crop(pixels, _GRID))

    @cached_property
    def cover(self) -> Floats:
        return self._per_patch(self.food)

    @cached_property
    def clusters(self) -> list[Region]:
        """More than there are foods, by Ward's method. A patch that is mostly dish tells little."""
        chosen = np.any([one >= min(0.5, 0.7 * float(one.max())) for one in self._pieces], axis=0)
        count = min(_MOST_CLUSTERS, int(chosen.sum()) // 3)
        numbers = np.zeros(chosen.shape, int)
        numbers[chosen] = (
            fcluster(linkage(self.features[chosen], "ward"), count, "maxclust") if count > 1 else 1
        )
        # Two small pieces may look alike only for the dish around them.
        numbers += chosen * _MOST_CLUSTERS * np.argmax(self._pieces, axis=0)
        return [self._region((numbers == n) * self.cover) for n in np.unique(numbers[chosen])]

    @cached_property
    def whole(self) -> Region:
        return sum(self.clusters[1:], self.clusters[0])

    def is_slight(self, region: Region) -> bool:
        """Too small to be a food, unless it is a whole piece that lies apart."""
        total = float(self.cover.sum())
        own, every = ((one.weights > 0) for one in (region, self.whole))
        is_apart = any(
            piece.sum() > max(1, _LEAST_SHARE * total)
            and piece[own].sum() > 0.8 * piece[every].sum()
            for piece in self._pieces
        )
        return region.area < max(_LEAST_PATCHES, _LEAST_SHARE * total) and not is_apart

    def regions(self, verdict: Callable[[Region, Region], bool | None]) -> list[Region]:
        """One for each food, largest first. `verdict` may say whether two are one food."""

        @cache
        def affinity(pair: tuple[Region, Region]) -> float:
            likeness, told = pair[0].likeness(pair[1]), verdict(*pair)
            contact = _contact(*pair)
            margin = likeness - float(np.interp(contact, *_ALIKE))
            if not contact:
                margin -= 0.5 * max(_LIKE_COLOURS - float(pair[0].palette @ pair[1].palette), 0)
            return margin if told is None else max(margin, 1e-3 * likeness) if told else -1

        regions = self.clusters
        while len(regions) > 1:
            pairs = list(combinations(regions, 2))
            best = max(pairs, key=affinity)
            if affinity(best) <= 0:
                if not (slight := [one for one in pairs if any(map(self.is_slight, one))]):
                    break
                best = max(slight, key=lambda pair: pair[0].likeness(pair[1]))
            regions = [one for one in regions if one not in best]
            regions.append(best[0] + best[1])
        return sorted(regions, key=lambda one: -one.area)

    def labels(self, means: Floats) -> Indices:
        """For each cell of the fine grid, which of the (n, channels) foods it is."""
        side, weights = len(self.food), self.cover**2 + 1e-4

        def enlarged(grid: Floats) -> Floats:
            return np.asarray(cv2.resize(grid.astype(np.float32), (side, side)))

        scores = np.array([enlarged(self.features @ mean * weights) for mean in means])
        scores /= enlarged(weights)
        # Patches are coarse, so each food's own colours draw the line between two.
        colours = self._colour_bins
        first = scores.argmax(axis=0)
        counts = [self._histogram(first == n).ravel() for n in range(len(means))]
        shares = np.array([(one + 0.1) / (one + 0.1).sum() for one in counts])
        for score, share in zip(scores, shares / shares.sum(axis=0), strict=True):
            score += _LABEL_COLOUR * cv2.GaussianBlur(share[colours] * self.food, (0, 0), 1)
        labels: Indices = scores.argmax(axis=0)
        for piece in connected_components(self.food, 12):
            areas = np.bincount(labels[piece], minlength=len(means))
            is_stray = areas < min(_STRAY_SHARE * areas.sum(), 2 * self.food.size / weights.size)
            labels[piece] = (scores[:, piece] - 9 * is_stray[:, None]).argmax(axis=0)
        return labels

    @cached_property
    def _pieces(self) -> list[Floats]:
        """How much of each patch each large separate piece covers, and then all the rest."""
        pieces = connected_components(self.food, _MOST_PIECES)
        large = [one for one in pieces if one.sum() > _LEAST_SHARE * self.food.sum()]
        rest = self.food & ~union(large, self.food.shape)
        masks = [*large, rest] if rest.sum() > _LEAST_SHARE * self.food.sum() else large
        return list(map(self._per_patch, masks))

    @cached_property
    def _colour_bins(self) -> Indices:
        lab = cv2.cvtColor(self.picture, cv2.COLOR_RGB2LAB).astype(int)
        steps = np.moveaxis((lab - _LAB_FIRST) // _LAB_STEPS, 2, 0)
        return np.asarray(np.ravel_multi_index(tuple(steps), _LAB_BINS, mode="clip"))

    def _per_patch(self, mask: Mask) -> Floats:
        size = self.features.shape[:2]
        return np.asarray(cv2.resize(mask.astype(np.float32), size, interpolation=cv2.INTER_AREA))

    def _histogram(self, chosen: Mask) -> Floats:
        counts = np.bincount(self._colour_bins[self.food & chosen], minlength=np.prod(_LAB_BINS))
        return counts.reshape(_LAB_BINS).astype(float)

    def _region(self, weights: Floats) -> Region:
        cells = cv2.resize(weights, self.food.shape, interpolation=cv2.INTER_NEAREST) > 0
        mean = unit(np.tensordot(weights**2, self.features, 2))
        return Region(weights, weights.sum() * mean, self._histogram(cells))


def _contact(first: Region, second: Region) -> float:
    """The greater share of either's border that lies along the other."""
    masks = [np.pad(one.weights > 0, 1) for one in (first, second)]
    shifted = [(masks[0], np.roll(masks[1], step, axis)) for step in (1, -1) for axis in (0, 1)]
    borders = (sum(np.sum(one != np.roll(one, 1, axis)) for axis in (0, 1)) for one in masks)
    return float(sum(np.sum(a & b) for a, b in shifted) / min(borders))


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9))
