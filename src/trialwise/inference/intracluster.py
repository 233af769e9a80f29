"""The intracluster correlation that a probability's trials have not ruled out.

Units follow a beta-binomial law with a flat prior on the mean and Beta(1/2, 1) on the correlation
rho. Scattered events rule out a high rho; a flawless record does not. Kish's (1965) design
effect is

    1 + (m - 1) * rho,  with  m = sum(n_g ** 2) / sum(n_g).

Taking rho at its posterior median is our own shortcut.
"""

import numpy as np
from scipy import special

from trialwise.stats.arrays import Codes, Floats

_NODES = np.linspace(0, 1, 17)
"""The edges of a grid over the log design effect, as shares of its range."""
_MOST_UNMERGED = 200
"""Above so many units, those with equal counts are merged, for speed."""


def design_effect(events: Floats, trials: Floats, stratum: Codes) -> float:
    """From the counts of each unit within each stratum."""
    n = trials.sum()
    repeats = float(trials @ trials / n)
    if repeats <= 1:
        return 1.0
    share = np.bincount(stratum, events)[stratum] / np.bincount(stratum, trials)[stratum]
    table, count = np.stack([events, trials, share]), np.ones(len(trials))
    if len(trials) > _MOST_UNMERGED:
        key = (stratum * (trials.max() + 1) + trials) * (trials.max() + 1) + events
        _, first, copies = np.unique(key, return_index=True, return_counts=True)
        table, count = table[:, first], copies.astype(float)
    hits, sizes, shares = table
    overall = events.sum() / n

    def log_posterior(log_effect: Floats) -> Floats:
        effect = np.exp(log_effect)
        rho, size = (effect - 1) / (repeats - 1), n / effect
        mean = (shares * size[:, None] + 1) / (size[:, None] + 2)
        a, b = (part * (1 / rho - 1)[:, None] for part in (mean, 1 - mean))
        likelihood = (special.betaln(a + hits, b + sizes - hits) - special.betaln(a, b)) @ count
        # The mean is integrated out by dividing by its posterior density there (Chib, 1995).
        a, b = overall * size + 1, (1 - overall) * size + 1
        density = (a - 1) * np.log(a / (a + b)) + (b - 1) * np.log(b / (a + b))
        return np.asarray(likelihood - density + special.betaln(a, b))

    low, high = 0.0, np.log(repeats)
    for _ in range(2):  # The second grid resolves the bulk that the first has found.
        edges = low + (high - low) * _NODES
        logs = log_posterior((edges[1:] + edges[:-1]) / 2)
        mass = np.exp(logs - logs.max()) * np.diff(np.sqrt(np.expm1(edges)))
        bulk = np.flatnonzero(mass > 1e-3 * mass.max())
        low, high = edges[max(bulk[0] - 1, 0)], edges[min(bulk[-1] + 2, len(mass))]
    return float(np.exp(np.interp(0.5, np.append(0, np.cumsum(mass)) / mass.sum(), edges)))
