"""Random searches, hierarchies and large models, each with its exact log evidence.

Every model is linear and normal given one or two parameters, so the rest integrate in closed form
and those few on a fine grid. A generator takes `rng` and returns a `Case`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special, stats
from scipy.stats import norm

import trialwise as tw
from benchmarks.calibration.hard_posteriors import normal

SPREAD = 10
"""The prior sd of every linear coefficient."""


@dataclass(frozen=True)
class Case:
    log_likelihood: Callable[..., Any]
    priors: dict[str, Any]
    log_evidence: float

    def solve(self, rng: Any = 0, **options: Any) -> Any:
        return tw.posterior(self.log_likelihood, self.priors, rng=rng, **options)


def linear_evidence(y, columns, noise):
    """log p(y) for each noise, and each design of shape (columns, observations) in a stack."""
    scales, turns = np.linalg.eigh(columns @ columns.mT)
    along = (turns.mT @ (columns @ y)[..., None])[..., 0]
    variance = np.reshape(noise, (-1, 1, 1)) ** 2
    fit = (along**2 / (scales + variance / SPREAD**2) / variance).sum(axis=-1)
    volume = np.log1p(scales * SPREAD**2 / variance).sum(axis=-1)
    return normal(y, 0, np.reshape(noise, (-1, 1)))[:, None] + (fit - volume) / 2


def log_mean(heights, weights=None):
    weights = np.ones_like(heights) if weights is None else np.broadcast_to(weights, heights.shape)
    return float(special.logsumexp(heights, b=weights / weights.sum()))


def middles(low, high, count):
    return low + (high - low) * (np.arange(count) + 0.5) / count


def sinusoid(rng, span=1000):
    """12 to 30 points at random times, with an amplitude of three times the noise."""
    t = rng.uniform(0, span, rng.integers(12, 31))
    period = np.exp(rng.uniform(np.log(1.5), np.log(500)))
    return t, rng.normal(6 * np.sin(2 * np.pi * t / period + rng.uniform(0, 2 * np.pi)), 2)


def period_evidence(t, y, noise=2, power=-1):
    """Over periods from 1.5 to 500, with a prior density of frequency ** `power`."""
    frequencies = np.append(middles(1 / 500, 0.012, 4000), middles(0.012, 1 / 1.5, 40_000))
    widths = np.repeat([0.01 / 4000, (1 / 1.5 - 0.012) / 40_000], [4000, 40_000])
    angles = 2 * np.pi * np.outer(frequencies, t)
    columns = np.stack([np.sin(angles), np.cos(angles), np.ones_like(angles)], axis=1)
    return log_mean(linear_evidence(y, columns, noise), widths * frequencies**power)


def period(rng, data=None):
    t, y = data or sinusoid(rng)

    def log_likelihood(period, a, b, c):
        angles = 2 * np.pi * t / period
        return normal(y, a * np.sin(angles) + b * np.cos(angles) + c, 2)

    priors = {"period": tw.log_flat(1.5, 500)} | dict.fromkeys("abc", norm(0, SPREAD))
    return Case(log_likelihood, priors, period_evidence(t, y))


def period_and_phase(rng):
    """A Rayleigh amplitude and a flat phase are the same as two normal coefficients."""
    t, y = sinusoid(rng)
    priors = {
        "period": tw.flat(1.5, 500),
        "amplitude": stats.rayleigh(0, SPREAD),
        "phase": tw.flat(0, 2 * np.pi),
        "c": norm(0, SPREAD),
    }

    def log_likelihood(period, amplitude, phase, c):
        return normal(y, amplitude * np.sin(2 * np.pi * t / period + phase) + c, 2)

    return Case(log_likelihood, priors, period_evidence(t, y, power=-2))


def period_and_noise(rng):
    t, y = sinusoid(rng, span=200)
    priors = {"frequency": tw.flat(1 / 500, 1 / 1.5), "sigma": tw.log_flat(0.5, 10)}

    def log_likelihood(frequency, sigma, b):
        angles = 2 * np.pi * t * frequency
        return normal(y, b[:, :1] * np.sin(angles) + b[:, 1:2] * np.cos(angles) + b[:, 2:], sigma)

    exact = period_evidence(t, y, np.exp(middles(np.log(0.5), np.log(10), 40)), power=0)
    return Case(log_likelihood, priors | {"b": tw.vector(norm(0, SPREAD), 3)}, exact)


def line(rng):
    """A faint line of known width, anywhere in 400 pixels."""
    x, width = np.arange(400.0), rng.uniform(0.7, 2)

    def shape(centre):
        return np.exp(-np.minimum(((x - centre) / width) ** 2, 200) / 2)

    y = rng.normal(1 + rng.uniform(1.5, 4) * shape(rng.uniform(0, 400)))
    profiles = shape(middles(0, 400, 6000)[:, None])
    exact = log_mean(linear_evidence(y, np.stack([profiles, 1 + 0 * profiles], axis=1), 1))
    priors = {"centre": tw.flat(0, 400), "height": norm(0, SPREAD), "level": norm(0, SPREAD)}
    return Case(
        lambda centre, height, level: normal(y, level + height * shape(centre)), priors, exact
    )


def change_point(rng):
    """A step in the mean at an unknown time, from invisible to plain."""
    t = np.sort(rng.uniform(0, 100, rng.integers(30, 200)))
    y = rng.normal(rng.uniform(0, 3) * (t > rng.uniform(10, 90)))
    after = np.arange(len(t)) >= np.arange(len(t) + 1)[:, None]
    heights = linear_evidence(y, np.stack([1.0 - after, after], axis=1), 1)
    priors = {"when": tw.flat(0, 100), "early": norm(0, SPREAD), "late": norm(0, SPREAD)}

    def log_likelihood(when, early, late):
        return normal(y, np.where(t < when, early, late))

    return Case(log_likelihood, priors, log_mean(heights, np.diff(t, prepend=0, append=100)))


def correlated_normal(rng, size=None):
    """A normal likelihood with a random covariance, under a normal prior."""
    size = size or int(rng.integers(15, 60))
    turn = np.linalg.qr(rng.normal(size=(size, size)))[0]
    scales, centre = np.geomspace(0.05, 1, size), rng.normal(size=size)
    exact = normal(centre @ turn, 0, np.hypot(scales, SPREAD))
    priors = {"x": tw.vector(norm(0, SPREAD), size)}
    return Case(lambda x: normal((x - centre) @ turn, 0, scales), priors, exact)


def regression(rng, size=None):
    """Correlated predictors, and noise of unknown size."""
    size = size or int(rng.integers(5, 40))
    x = rng.normal(size=(size, 3 * size)) + 0.5 * rng.normal(size=3 * size)
    y = rng.normal(rng.normal(size=size) @ x, 2)
    exact = log_mean(linear_evidence(y, x[None], np.exp(middles(np.log(0.1), np.log(20), 2000))))
    priors = {"b": tw.vector(norm(0, SPREAD), size), "sigma": tw.log_flat(0.1, 20)}
    return Case(lambda b, sigma: normal(y, b @ x, sigma), priors, exact)


def hierarchy(rng, groups=None, precision=None):
    """Written centred, with data from far weaker to far stronger than the groups' spread."""
    groups = groups or int(rng.integers(5, 30))
    errors = rng.uniform(0.5, 2, groups) / (precision or 10 ** rng.uniform(-1, 1.5))
    y = rng.normal(rng.normal(3, 1, groups), errors)
    logs = middles(-14, 4, 1500)
    variances = errors**2 + np.exp(2 * logs)[:, None]
    total, weighted = (1 / variances).sum(axis=1), (y / variances).sum(axis=1)
    heights = normal(y, 0, np.sqrt(variances)) - np.log1p(total * SPREAD**2) / 2
    heights += weighted**2 / (total + SPREAD**-2) / 2
    priors = {
        "mu": norm(0, SPREAD),
        "tau": stats.halfnorm(0, 5),
        "theta": lambda mu, tau: tw.vector(norm(mu, tau), groups),
    }
    exact = log_mean(heights, priors["tau"].pdf(np.exp(logs)) * np.exp(logs))
    return Case(lambda theta: normal(y, theta, errors), priors, exact)


def separated_means(rng, count=None, prior=tw.vector):
    """A mixture of normals so far apart that each way of labelling them is a mode of its own."""
    count = count or int(rng.integers(2, 5))
    clusters = rng.normal(8 * (np.arange(count) - (count - 1) / 2), 0.5, (8, count)).T
    exact = sum(linear_evidence(one, np.ones((1, 1, 8)), 0.5).item() for one in clusters)

    def log_likelihood(mu):
        squares = ((clusters.ravel() - mu.T[..., None]) / 0.5) ** 2
        least = squares.min(axis=0)
        parts = np.exp(np.maximum(least - squares, -100) / 2).mean(axis=0)
        return np.log(parts / np.sqrt(2 * np.pi) / 0.5) - least / 2

    exact += special.gammaln(count + 1) - clusters.size * np.log(count)
    return Case(log_likelihood, {"mu": prior(norm(0, SPREAD), count)}, exact)


def rosenbrock(size=10):
    """On [-5, 5]. Each coordinate meets only the next, so the integral is a chain of sums."""
    x = middles(-5, 5, 1500)
    step = np.exp(-100 * (x - x[:, None] ** 2) ** 2 - (1 - x[:, None]) ** 2) / len(x)
    masses = np.full(len(x), 1 / len(x))
    for _ in range(size - 1):
        masses = masses @ step

    def log_likelihood(x):
        return -(100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(axis=1)

    return Case(log_likelihood, {"x": tw.vector(tw.flat(-5, 5), size)}, np.log(masses.sum()))
