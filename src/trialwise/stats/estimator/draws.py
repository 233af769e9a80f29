"""Joint posterior draws of many estimates: a normal copula on their units' residuals."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import special

from trialwise.stats.arrays import Floats
from trialwise.stats.estimator.estimate import ErrorPart, Estimate

SCORES = np.linspace(-4, 4, 41)
"""Normal scores at which quantiles are computed; draws are interpolated between them."""
_CHUNK = 1 << 19


@dataclass(frozen=True)
class Draws:
    values: Floats
    """Shape (estimates, draws). An estimate without an interval stays at its value."""
    quantiles: Floats
    """Shape (estimates, scores)."""


def joint_draws(estimates: Sequence[Estimate], count: int, rng: np.random.Generator) -> Draws:
    """Draws with each estimate's own posterior, correlated as their errors are."""
    half = np.linalg.cholesky(_correlation(estimates)) @ rng.standard_normal(
        (len(estimates), count // 2)
    )
    position = (np.hstack([half, -half]) - SCORES[0]) / (SCORES[1] - SCORES[0])
    position = position.clip(0, len(SCORES) - 1 - 1e-9)
    below = position.astype(np.intp)
    quantiles = np.array([_quantiles(estimate) for estimate in estimates])
    # Interpolation needs finite ends; any value beyond all others orders the same way.
    finite = quantiles.clip(-1e300, 1e300)
    low = np.take_along_axis(finite, below, axis=1)
    step = np.take_along_axis(np.diff(finite, axis=1), below, axis=1)
    return Draws(low + (position - below) * step, quantiles)


def _quantiles(estimate: Estimate) -> Floats:
    if not estimate.known:
        return np.full(len(SCORES), estimate.value)
    return np.asarray(estimate.quantiles(special.ndtr(SCORES)))


def _correlation(estimates: Sequence[Estimate]) -> Floats:
    dimensions: dict[str, dict[int, ErrorPart]] = {}
    for index, estimate in enumerate(estimates):
        for part in estimate.parts:
            dimensions.setdefault(part.dimension, {})[index] = part
    covariance = np.diag([e.unseen_variance if e.known else 0.0 for e in estimates])
    for parts in dimensions.values():
        covariance[np.ix_(list(parts), list(parts))] += _gram(list(parts.values()))
    spread = np.sqrt(np.diag(covariance))
    spread[spread == 0] = 1
    correlation = covariance / spread / spread[:, None] * (1 - 1e-9)
    np.fill_diagonal(correlation, 1)
    return np.asarray(correlation)


def _gram(parts: list[ErrorPart]) -> Floats:
    """Inner products of residuals, over stretches of units that fit the processor's cache."""
    gram = np.zeros((len(parts), len(parts)))
    end = max(int(part.units[-1]) for part in parts) + 1
    edges = np.append(np.arange(0, end, max(_CHUNK // len(parts), 2048)), end)
    cuts = np.array([part.units.searchsorted(edges.astype(part.units.dtype)) for part in parts])
    for stretch, (start, stop) in enumerate(pairwise(edges)):
        present = np.flatnonzero(cuts[:, stretch + 1] > cuts[:, stretch])
        dense = np.zeros((len(present), stop - start))
        for row, index in zip(dense, present, strict=True):
            part, within = parts[index], slice(*cuts[index, stretch : stretch + 2])
            full = within.stop - within.start == len(row)
            row[slice(None) if full else part.units[within] - start] = part.residuals[within]
        gram[np.ix_(present, present)] += dense @ dense.T
    return gram
