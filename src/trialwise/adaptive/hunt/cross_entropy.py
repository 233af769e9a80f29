"""Fit a Gaussian to weighted failures: one step of the cross-entropy method.

The best Gaussian proposal has the mean and covariance of the failures, weighted by their
likelihood ratios (Rubinstein and Kroese, 2004). With many inputs, their noise costs more than they
gain. So the mean is shrunk, and a variance leaves 1 only where the difference is significant.
"""

import numpy as np

from trialwise.adaptive.hunt.mixture import RANK, Gaussian
from trialwise.stats.arrays import Array

POWERS = 0.75 ** np.arange(24)
"""The tempering exponents to try, from 1 down."""


def normalized(log_weights: Array) -> Array:
    """Weights that sum to 1 over the last axis."""
    weights = np.exp(log_weights - log_weights.max(axis=-1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def effective_size(weights: Array) -> float:
    """Kish's effective sample size, of weights that sum to 1."""
    return float(1 / (weights @ weights))


def tempered(log_weights: Array, size: float) -> Array:
    """The weights, raised to the highest power up to 1 that leaves this effective sample size."""
    weights = normalized(POWERS[:, None] * log_weights)
    enough = (weights**2).sum(axis=1) <= 1 / size
    return np.asarray(weights[enough.argmax() if enough.any() else -1])


def denoised(values: Array, error: float) -> Array:
    """Empirical Bayes estimates of many means that have one standard error.

    The prior is the nonparametric maximum likelihood one (Jiang and Zhang, 2009), so this gains
    both where few inputs matter and where many matter alike.
    """
    if len(values) < 8 or error <= 0:
        return values
    likelihoods = np.exp(-(((values[:, None] - values) / error) ** 2) / 2)
    prior = np.ones(len(values))
    for _ in range(12):
        prior *= (1 / (likelihoods @ prior)) @ likelihoods
    return np.asarray(likelihoods @ (prior * values) / (likelihoods @ prior))


def fit_mean(points: Array, weights: Array, guess: Array | None) -> Array:
    """The weighted mean, shrunk towards a guess by James and Stein's rule, or else denoised."""
    mean = weights @ points
    noise = float(weights**2 @ ((points - mean) ** 2).sum(axis=1))
    if guess is None:
        return denoised(mean, np.sqrt(noise / len(mean)))
    gap = mean - guess
    return np.asarray(guess + max(0, 1 - noise / (gap @ gap + 1e-12)) * gap)


def fit_shape(points: Array, weights: Array, mean: Array) -> Gaussian:
    """The Gaussian about this mean, a little wider than the points wherever it is narrow."""
    size, dimensions = effective_size(weights), len(mean)
    widen, error = 1.3 + 5 / size, np.sqrt(2 / size)
    deviations = points - weights @ points
    variances = weights @ deviations**2 + 1e-6
    typical = float(np.median(variances)) * (1 + 2 / size)
    is_common = dimensions >= 8 and abs(np.log(typical)) > 0.1 + 4 * error / np.sqrt(dimensions)
    common = 1.1 * typical if is_common else 1.0
    differs = np.abs(np.log(variances / common)) > 4 * error
    scales = np.sqrt(np.where(differs, widen * variances, common))

    # Failures crowd against their boundary, which the mean's own direction crosses.
    scaled = deviations / scales
    length = np.linalg.norm(mean * scales)
    outward = mean * scales / length if length > 1 else np.zeros(dimensions)
    depth = scaled @ outward
    axes, spreads = np.zeros((RANK, dimensions)), np.ones(RANK)
    tilt = dimensions / size / (1 + mean @ mean)  # The variance of that direction's own error.
    if outward.any():
        axes[0], spreads[0] = outward, np.sqrt(widen * (weights @ depth**2) + 0.01 + 2 * tilt)
    if size > 2 * dimensions:
        across = scaled - depth[:, None] * outward
        values, vectors = np.linalg.eigh((weights * across.T) @ across + np.outer(outward, outward))
        # Noise alone spreads eigenvalues as far as the edges of the Marchenko-Pastur law.
        edge = np.sqrt(dimensions / size) + error
        distances = np.abs(np.sqrt(np.abs(values)) - 1)
        for rank, index in enumerate(np.argsort(-distances)[: RANK - 1], 1):
            if distances[index] > edge:
                axes[rank], spreads[rank] = vectors[:, index], np.sqrt(widen * values[index] + 1e-4)
    return Gaussian(mean, scales, axes, spreads)
