"""Mixtures to draw importance samples from, fitted to weighted points."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy import special

from trialwise.stats.arrays import Array
from trialwise.stats.bayes.newton import Peaks
from trialwise.stats.bayes.targets import log_sum

_DEGREES = 2


@dataclass(frozen=True)
class Component:
    """centre + factor @ noise, where the noise is normal, radial Student t, or Cauchy per axis."""

    share: float
    centre: Array
    factor: Array
    kind: Literal["normal", "t", "cauchy"]

    def draw(self, uniform: Array) -> Any:
        """Points for rows of uniform numbers, of which the first sets the t's radius."""
        if self.kind == "cauchy":
            noise = np.tan(np.pi * (uniform[:, 1:] - 0.5))
        else:
            noise = special.ndtri(uniform[:, 1:])
        if self.kind == "t":
            noise /= np.sqrt(-np.log(uniform[:, :1]))  # a chi-square of two degrees, halved
        return self.centre + noise @ self.factor.T

    def log_density(self, columns: Array) -> Any:
        """The log of its share times its density, at points that are columns."""
        size = len(self.centre)
        squares = (np.linalg.inv(self.factor) @ (columns - self.centre[:, None])) ** 2
        base = np.log(self.share) - np.log(np.diag(self.factor)).sum()
        if self.kind == "cauchy":
            return base - np.log1p(squares).sum(axis=0) - size * np.log(np.pi)
        base -= size * np.log(2 * np.pi) / 2
        if self.kind == "normal":
            return base - squares.sum(axis=0) / 2
        power = (size + _DEGREES) / 2
        return base + special.gammaln(power) - power * np.log1p(squares.sum(axis=0) / _DEGREES)


def around(peaks: Peaks) -> list[Component]:
    """Each peak's Gaussian, with heavy-tailed twins. Small peaks get more than their due."""
    shares = special.softmax(peaks.log_masses / 2) + 0.1 / len(peaks.centres)
    parts = []
    for share, centre, frame in zip(shares / 1.1, peaks.centres, peaks.frames, strict=True):
        factor = np.linalg.qr(frame.T).R.T
        factor = factor * np.sign(np.diag(factor))
        parts += [
            Component(0.6 * share, centre, 1.1 * factor, "normal"),
            Component(0.3 * share, centre, 1.2 * factor, "t"),
            Component(0.1 * share, centre, factor, "cauchy"),
        ]
    return parts


def scaled(parts: list[Component], factor: float) -> list[Component]:
    """The same parts, with all shares multiplied."""
    return [replace(part, share=part.share * factor) for part in parts]


def log_densities(parts: list[Component], z: Array) -> Array:
    """A row for each part, a column for each point."""
    columns = np.ascontiguousarray(z.T)
    with np.errstate(over="ignore"):
        return np.array([part.log_density(columns) for part in parts])


def log_mixture(parts: list[Component], z: Array) -> Array:
    """The log density of all parts together."""
    blocks = np.array_split(z, max(len(z) // 4096, 1))
    return np.concatenate([log_sum(log_densities(parts, block), 0) for block in blocks])


def refit(normals: list[Component], z: Array, weights: Array, most: int) -> list[Component]:
    """Weighted EM (Cappé et al., 2008), after splitting the parts that carry most."""
    normals = sorted(normals, key=lambda part: -part.share)
    splits = max(min(most - len(normals), len(normals)), 0)
    scales = np.sqrt(weights @ (z - weights @ z) ** 2)
    normals = [h for part in normals[:splits] for h in _halves(part, scales)] + normals[splits:]
    for _ in range(6):
        heights = np.maximum(log_densities(normals, z), -1e300)
        owned = np.exp(heights - log_sum(heights, 0)) * weights
        pairs = zip(normals, owned, strict=True)
        normals = [_update(part, z, own) for part, own in pairs if own.sum() > 1e-4]
    return normals


def _halves(part: Component, scales: Array) -> list[Component]:
    """Split along the direction that is longest for the size of the whole."""
    longest = part.factor @ np.linalg.svd(part.factor / np.maximum(scales, 1e-300)[:, None])[2][0]
    return [
        replace(part, share=part.share / 2, centre=part.centre + side * longest)
        for side in (-0.6, 0.6)
    ]


def _update(part: Component, z: Array, weights: Array) -> Component:
    """The weighted moments, held back by the old shape when few points carry the weight."""
    share = weights.sum()
    used = weights > 1e-6 * weights.max()
    z, weights = z[used], weights[used] / weights[used].sum()
    centre, trust = weights @ z, 1 / (1 + 0.5 * len(part.centre) * (weights @ weights))
    white = (z - centre) @ np.linalg.inv(part.factor).T
    shape = trust * (white.T * weights) @ white
    shape += np.eye(len(centre)) * (1 - trust + 1e-12 * shape.trace())
    return Component(share, centre, part.factor @ np.linalg.cholesky(shape), "normal")


def guarded(
    normals: list[Component], anchors: list[Component], z: Array, weights: Array
) -> list[Component]:
    """The fitted normals, a little wider, among heavy tails whose shares follow their use."""
    parts = [replace(p, share=0.6 * p.share, factor=1.05 * p.factor) for p in normals]
    parts += [replace(p, share=0.25 * p.share, kind="t") for p in normals]
    parts += scaled(anchors, 0.15)
    heights = log_densities(parts, z)
    owned = np.exp(heights - log_sum(heights, 0))
    first = np.array([part.share for part in parts])
    gains = np.ones(len(parts))
    for _ in range(5):
        gains = gains * (owned @ (weights / np.maximum(gains @ owned, 1e-300))) / first
    shares = first * (1 + gains)
    return [replace(p, share=s) for p, s in zip(parts, shares / shares.sum(), strict=True)]
