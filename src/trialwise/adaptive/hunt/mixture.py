"""Gaussian mixtures in standard normal space, where the inputs' own density is phi = N(0, I)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from trialwise.stats.arrays import Array

RANK = 3
"""The most oblique directions in which a Gaussian has a spread of its own."""


@dataclass(frozen=True)
class Gaussian:
    """``mean + scales * y``, where y is standard normal but has `spreads` along `axes`."""

    mean: Array
    scales: Array
    axes: Array
    """Shape (RANK, inputs). The rows are orthonormal, or zero if unused."""
    spreads: Array

    @classmethod
    def diagonal(cls, mean: Array, scales: Array) -> "Gaussian":
        return cls(mean, scales, np.zeros((RANK, len(mean))), np.ones(RANK))

    @classmethod
    def spherical(cls, mean: Array, scale: float = 1.0) -> "Gaussian":
        return cls.diagonal(mean, np.full(len(mean), scale))

    def widened(self) -> "Gaussian":
        """A copy that is nowhere narrower than the inputs, so that its tails are not too light."""
        return self.diagonal(self.mean, np.maximum(self.scales, 1))


Parts = list[tuple[float, Gaussian]]
"""Gaussians with relative weights."""


class Mixture:
    """A proposal, q."""

    def __init__(self, parts: Iterable[tuple[float, Gaussian]]) -> None:
        weights, gaussians = zip(*(part for part in parts if part[0] > 0), strict=True)
        self._weights = np.array(weights) / sum(weights)
        self._means = np.array([gaussian.mean for gaussian in gaussians])
        self._scales = np.array([gaussian.scales for gaussian in gaussians])
        self._axes = np.array([gaussian.axes for gaussian in gaussians])
        self._spreads = np.array([gaussian.spreads for gaussian in gaussians])
        self.dimensions = self._means.shape[1]

    def log_ratio(self, points: Array) -> Array:
        """log(q / phi) at each point. The likelihood ratio of a draw is exp(-log_ratio)."""
        precisions = self._scales**-2
        logs = (
            np.log(self._weights / self._spreads.prod(axis=1))
            - (np.log(self._scales) + self._means**2 * precisions / 2).sum(axis=1)
            + points @ (self._means * precisions).T
            + points**2 @ ((1 - precisions) / 2).T
        )
        part, rank = np.nonzero(self._spreads != 1)
        axes = self._axes[part, rank] / self._scales[part]
        along = points @ axes.T - (axes * self._means[part]).sum(axis=1)
        effects = np.zeros((len(part), len(self._weights)))
        effects[np.arange(len(part)), part] = (1 - self._spreads[part, rank] ** -2) / 2
        return log_sum_exp(logs + along**2 @ effects)

    def draw(self, uniforms: Array) -> Array:
        """A point for each row of uniforms. The first column picks the part."""
        part = np.searchsorted(self._weights.cumsum()[:-1], uniforms[:, 0])
        normals = ndtri(np.clip(uniforms[:, 1:], 1e-15, 1 - 1e-15))
        axes = self._axes[part]
        stretch = np.einsum("nrd,nd->nr", axes, normals) * (self._spreads[part] - 1)
        shaped = normals + np.einsum("nr,nrd->nd", stretch, axes)
        return np.asarray(self._means[part] + self._scales[part] * shaped)


def centred(dimensions: int, scales: Sequence[float], weight: float) -> Parts:
    """Parts of a mixture that widen the inputs' own distribution, sharing `weight` equally."""
    origin = np.zeros(dimensions)
    return [(weight / len(scales), Gaussian.spherical(origin, scale)) for scale in scales]


def scaled(parts: Parts, total: float) -> Parts:
    """The same parts, with weights that sum to this."""
    whole = sum(weight for weight, _ in parts)
    return [(weight * total / whole, gaussian) for weight, gaussian in parts]


def log_sum_exp(logs: Array) -> Array:
    """Over the last axis. SciPy's takes ten times as long on arrays this small."""
    top = logs.max(axis=-1)
    return np.asarray(top + np.log(np.exp(logs - top[..., None]).sum(axis=-1)))


def latin_hypercube(count: int, columns: int, rng: np.random.Generator) -> Array:
    """Uniform rows, with one value of each column in each of `count` equal strata.

    A mean over them is unbiased, and its variance is at most count / (count - 1) times that over
    independent rows (Owen, 1997). So the usual standard error errs on the safe side.
    """
    strata = rng.permuted(np.tile(np.arange(count), (columns, 1)), axis=1).T
    return np.asarray((strata + rng.random((count, columns))) / count)
