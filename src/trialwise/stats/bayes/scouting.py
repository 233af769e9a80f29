"""A second search, for narrow peaks beside or under the ones that are known."""

import numpy as np

from trialwise.stats.arrays import Array
from trialwise.stats.bayes.newton import Peaks, climb
from trialwise.stats.bayes.proposals import Component, log_mixture
from trialwise.stats.bayes.search import strides
from trialwise.stats.bayes.targets import Target

_SCOUTS = {1: 2**11, 2: 2**13, 3: 2**14, 4: 2**16, 5: 2**17}
_MOST_TERMS = 2**23


def missed_peaks(
    target: Target, known: Peaks, parts: list[Component], log_total: float, suspects: Array
) -> Peaks:
    """Peaks with mass that `parts`, a mixture that mimics the posterior, hardly covers.

    A point on such a peak's flank need not be high, but it is higher than the mixture predicts.
    So scouts go out around the mixture, and the most surprising of those and of `suspects` climb.
    """

    def surprise(z: Array) -> Array:
        return np.asarray(target(z) - log_total - log_mixture(parts, z))

    size, terms = len(target.axes), target.choices * sum(f.observations for f in target.factors)
    count = max(min(_SCOUTS.get(size, 2**18), _MOST_TERMS // terms), 2**10)
    z = np.vstack([suspects, _scouts([p for p in parts if p.kind == "normal"], count)])
    surprises = surprise(z)
    z = z[np.argsort(-surprises)[: min(np.sum(surprises > 1), 16)]]
    if not len(z):
        return known[np.arange(0)]
    frames = np.tile(known.frames[0] / 30, (len(z), 1, 1))
    found = climb(target, Peaks(z, frames, target(z)), strides(target))
    gaps = (found.centres[:, None] - known.centres) @ np.linalg.pinv(found.frames, 1e-300).mT
    new = (gaps**2).sum(axis=-1).min(axis=1) > 1
    return found[new & (surprise(found.centres) > 3) & (found.log_masses > log_total - 12)]


def _scouts(parts: list[Component], count: int) -> Array:
    """Points around the parts, at a half to four times their own spread."""
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((count, len(parts[0].centre)))
    noise *= np.geomspace(0.5, 4, count)[:, None]
    return np.vstack([p.centre + noise[i :: len(parts)] @ p.factor.T for i, p in enumerate(parts)])
