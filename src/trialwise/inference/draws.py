"""Joint posterior draws of many estimates: a normal copula on their units' residuals.

Each clustering dimension adds its own normal errors, so memory is linear in the estimates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import special

from trialwise.inference.estimate import Estimate
from trialwise.inference.variance import Component, Dimension
from trialwise.stats.arrays import Floats

SCORES = np.linspace(-4, 4, 41)
"""Normal scores at which quantiles are computed; draws are interpolated between them."""
_PROBABILITIES = special.ndtr(SCORES)
_CHUNK = 1 << 19
"""Numbers held at once, so that they fit the processor's cache."""


@dataclass(frozen=True)
class Draws:
    """Joint posterior draws of several estimates, and their marginal quantiles."""

    values: Floats
    """Shape (estimates, draws). An estimate without an interval stays at its value."""
    quantiles: Floats
    """Shape (estimates, scores)."""

    def normal_scores(self, row: int) -> Floats:
        """One estimate's draws as standard normals, correlated with those of the others."""
        quantiles = self.quantiles[row].clip(-1e300, 1e300)
        return np.asarray(np.interp(self.values[row], quantiles, SCORES))

    def under(self, estimates: Sequence[Estimate]) -> Floats:
        """The same draws, with the posteriors of other estimates from the same trials."""
        rows = enumerate(_quantiles(estimate).clip(-1e300, 1e300) for estimate in estimates)
        return np.array([np.interp(self.normal_scores(row), SCORES, each) for row, each in rows])


def joint_draws(estimates: Sequence[Estimate], count: int, rng: np.random.Generator) -> Draws:
    """Draws with each estimate's own posterior, correlated as their errors are."""
    half = _correlated_normals(estimates, count // 2, rng)
    quantiles = np.array([_quantiles(estimate) for estimate in estimates])
    values, rows = np.empty((len(estimates), 2 * half.shape[1])), max(_CHUNK // count, 1)
    for start in range(0, len(estimates), rows):
        some = slice(start, start + rows)
        position = (np.hstack([half[some], -half[some]]) - SCORES[0]) / (SCORES[1] - SCORES[0])
        position = position.clip(0, len(SCORES) - 1 - 1e-9)
        below = position.astype(np.intp)
        # Interpolation needs finite ends; any value beyond all others orders the same way.
        finite = quantiles[some].clip(-1e300, 1e300)
        step = np.take_along_axis(np.diff(finite, axis=1), below, axis=1)
        values[some] = np.take_along_axis(finite, below, axis=1) + (position - below) * step
    return Draws(values, quantiles)


def _quantiles(estimate: Estimate) -> Floats:
    if not estimate.known:
        return np.full(len(SCORES), estimate.value)
    return np.asarray(estimate.quantiles(_PROBABILITIES))


def _correlated_normals(
    estimates: Sequence[Estimate], count: int, rng: np.random.Generator
) -> Floats:
    dimensions: dict[Dimension, dict[int, Component]] = {}
    for index, estimate in enumerate(estimates):
        for dimension, part in estimate.components.items():
            if part.variance.value > 0:
                dimensions.setdefault(dimension, {})[index] = part
    variances = np.array([estimate.private_variance for estimate in estimates])
    normals = rng.standard_normal((len(estimates), count))
    normals *= np.sqrt(variances)[:, None]
    for parts in dimensions.values():
        factor = _factor(list(parts.values()))
        normals[list(parts)] += factor @ rng.standard_normal((factor.shape[1], count))
        variances[list(parts)] += [part.variance.value for part in parts.values()]
    normals /= np.sqrt(np.where(variances > 0, variances, 1))[:, None]
    return normals


def _factor(parts: list[Component]) -> Floats:
    """A matrix F such that F F' is the parts' covariance, with as few columns as will do."""
    end = max(int(part.units[-1]) for part in parts) + 1
    if end <= len(parts):
        return _dense(parts, 0, end)
    covariance = np.zeros((len(parts), len(parts)))
    edges = np.append(np.arange(0, end, max(_CHUNK // len(parts), 2048)), end)
    for start, stop in pairwise(edges):
        dense = _dense(parts, start, stop)
        present = np.flatnonzero(dense.any(axis=1))
        dense = dense[present] if len(present) < len(parts) else dense
        covariance[np.ix_(present, present)] += dense @ dense.T
    covariance[np.diag_indices(len(parts))] *= 1 + 1e-9  # so that copies can be factored
    return np.asarray(np.linalg.cholesky(covariance))


def _dense(parts: list[Component], start: int, stop: int) -> Floats:
    """The residuals on a stretch of units, with 0 where a part lacks the unit."""
    dense = np.zeros((len(parts), stop - start))
    for row, part in zip(dense, parts, strict=True):
        within = slice(*part.units.searchsorted(np.array([start, stop], part.units.dtype)))
        full = within.stop - within.start == len(row)
        row[slice(None) if full else part.units[within] - start] = part.residuals[within]
    return dense
