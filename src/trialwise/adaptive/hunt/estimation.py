"""The second stage: importance sampling from a frozen proposal. It alone enters the estimate."""

from collections.abc import Callable

import numpy as np

from trialwise.adaptive.hunt.mixture import Mixture, latin_hypercube
from trialwise.stats.arrays import Array, Mask

FIRST_ROUND = 250
"""Calls. With a good proposal they about reach a 10% error, and hold `LEAST_FAILURES`."""
LEAST_FAILURES = 50
"""With fewer, the standard error is itself too unsure to stop on."""


def sample_until(
    fails: Callable[[Array, Array], Mask],
    proposal: Mixture,
    rng: np.random.Generator,
    *,
    within: float,
    allowance: int,
    least: int = 0,
) -> tuple[Array, Array, Mask]:
    """Sample until every candidate's risk is known `within` a share, or the allowance is spent.

    `fails` gets points and their likelihood ratios, and returns a column for each candidate. All
    three are returned for the whole sample, which has at least `least` points. The rounds have
    fixed sizes, so a larger allowance only adds to the sample of a smaller one.
    """
    rounds = []
    done = 0
    while True:
        size = max(done // 6, 60) if done else FIRST_ROUND
        uniforms = latin_hypercube(size, proposal.dimensions + 1, rng)
        points = proposal.draw(uniforms[: max(allowance, least) - done])
        ratios = np.exp(-proposal.log_ratio(points))
        rounds.append((points, ratios, fails(points, ratios)))
        done += len(points)
        ratios, failed = (np.concatenate([part[i] for part in rounds]) for i in (1, 2))
        if done >= least and (done >= allowance or is_precise(ratios, failed, within).all()):
            return np.vstack([part[0] for part in rounds]), ratios, failed


def is_precise(ratios: Array, failed: Mask, within: float) -> Mask:
    """Whether each column's standard error is at most this share of its estimate.

    The heaviest failure counts twice. Without that, sampling tends to stop just when the heavy
    failures have been missed, which biases the estimate low.
    """
    terms = ratios[:, None] * failed
    variances = terms.var(axis=0) * len(terms) + terms.max(axis=0) ** 2
    is_small = variances < (within * terms.sum(axis=0)) ** 2
    return np.asarray(is_small & (failed.sum(axis=0) >= LEAST_FAILURES))
