"""The proposals that start and end a search."""

from collections.abc import Mapping

import numpy as np

from trialwise.adaptive.hunt import cross_entropy as ce
from trialwise.adaptive.hunt.components import FailureRegion, nearest
from trialwise.adaptive.hunt.mixture import Gaussian, Mixture, Parts, centred, scaled
from trialwise.stats.arrays import Array

WIDE = 3.0
"""At three times the inputs' spread, 1 draw in 18 is behind a plane that 1 in a million reach."""
NEAR_MISSES = {20: 0.6, 300: 0.4}
"""Two rings of near misses: how many times as likely as a failure each is, and its weight."""


def wide_start(dimensions: int, categories: Mapping[int, Array], rng: np.random.Generator) -> Parts:
    """The first round, weighted by numbers of calls.

    Widening favours an input's first and last categories. So further parts take each in turn.
    """
    parts = centred(dimensions, [1, 1, 1.4, 2, 2.5, *[WIDE] * 5], 300 + 2 * dimensions)
    count = 4 * max((len(edges) + 1 for edges in categories.values()), default=0)
    means, scales = np.zeros((count, dimensions)), np.full((count, dimensions), WIDE)
    for column, edges in categories.items():
        bounds = np.concatenate([[min(edges[0], 0) - 1], edges, [max(edges[-1], 0) + 1]])
        turns = rng.permutation(count) % (len(edges) + 1)
        means[:, column] = (bounds[turns] + bounds[turns + 1]) / 2
        scales[:, column] = np.diff(bounds)[turns] / 3
    return parts + [(20, Gaussian.diagonal(*pair)) for pair in zip(means, scales, strict=True)]


def defensive(region: FailureRegion) -> Parts:
    """A defensive mixture (Hesterberg, 1995) for one candidate's failures. Its weights sum to 1.

    The fitted Gaussians are efficient, and the rest keep the weights bounded: copies at unit
    variance, Gaussians on the near misses, wide ones, and the inputs' own distribution.
    """
    dimensions = region.sample.points.shape[1]
    components = region.components
    # If the search was cut short, nothing is known of the components that it never sampled.
    shares = region.shares() + [(not c.age) / len(components) for c in components]
    # A minor mode's share is the least well known, so it gets more than that share.
    unit = [(s**0.3, c.gaussian.widened()) for s, c in zip(shares, components, strict=True)]
    if not region.has_failures:  # Then only the inputs' own distribution can bound the risk.
        guards = centred(dimensions, [1], 0.8) + centred(dimensions, [2, WIDE], 0.1)
        return scaled(guards + scaled(unit, 0.1), 1)
    fitted = [(s**0.8, c.gaussian) for s, c in zip(shares, components, strict=True)]
    rings = (scaled(_near_misses(region, times), weight) for times, weight in NEAR_MISSES.items())
    near = [part for ring in rings for part in ring] or unit

    def blend(reliance: float) -> Parts:
        own = scaled(fitted, 0.06 + 0.48 * reliance) + scaled(unit, 0.1 + 0.13 * reliance)
        guards = centred(dimensions, [1], 0.03) + centred(
            dimensions, [1.5, 2.5], 0.02 + 0.04 * reliance
        )
        return own + scaled(near, 0.79 - 0.65 * reliance) + guards

    # Where failures are scattered among passes, as by noise, near misses map them better.
    variance = region.sample.relative_variance(Mixture(blend(1)))
    return blend(1 / (1 + (variance / 12) ** 2))


def _near_misses(region: FailureRegion, times: float) -> Parts:
    """For each component, a Gaussian on its lowest margins, whether they failed or not."""
    sample = region.sample
    order = np.argsort(sample.margins)[: (sample.margins < np.inf).sum()]
    log_masses = np.logaddexp.accumulate(sample.log_weights[order])
    log_risk = log_masses[(sample.margins < 0).sum() - 1]
    order = order[log_masses <= log_risk + np.log(times)]
    points, log_weights = sample.points[order], sample.log_weights[order]
    cells = nearest(points, np.array([component.mean for component in region.components]))
    parts: Parts = []
    for cell, share in enumerate(np.bincount(cells, ce.normalized(log_weights))):
        own, mean = points[cells == cell], region.components[cell].mean
        if share > 0.01 and len(own) >= 10:
            weights = ce.tempered(log_weights[cells == cell], min(len(own), 20 + len(mean)) / 2)
            in_line = mean * (weights @ own @ mean) / (mean @ mean + 1e-9)
            gaussian = ce.fit_shape(own, weights, ce.fit_mean(own, weights, in_line))
            parts += [(2 * share**0.7, gaussian), (share**0.7, gaussian.widened())]
    return parts
