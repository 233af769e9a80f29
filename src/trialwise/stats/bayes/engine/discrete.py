"""Discrete parameters, which are summed over."""

import numpy as np

from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine.checks import Solution
from trialwise.stats.bayes.engine.newton import Modes
from trialwise.stats.bayes.engine.target import Target


class Sum:
    """The solution of a target with no continuous parameter, which sums itself."""

    modes = Modes(np.empty((1, 0)), np.empty((1, 0, 0)), np.zeros(1))
    error, size, method = 0.0, np.inf, "summation"

    def __init__(self, target: Target) -> None:
        self.target, self.log_total = target, float(target.raw(self.modes.centres)[0])
        if np.isnan(self.log_total):
            target.refuse_nan(self.modes.centres[0])

    def nodes(self) -> tuple[Array, Array]:
        return self.modes.centres, np.ones(1)

    cloud = nodes

    def draws(self, count: int, rng: np.random.Generator) -> Array:
        return np.empty((count, 0))

    def covers(self, modes: Modes) -> Array:
        return np.ones(len(modes), bool)


def open_edges(target: Target) -> Array:
    """Which discrete choices lie at an end of the range summed, where the prior goes on."""
    edges = np.zeros(target.choices, bool)
    for name, values in target.transform.lattice.items():
        bounds = target.transform.blocks[name].outer_bounds()
        for end, bound in zip((values.min(), values.max()), bounds, strict=True):
            edges |= (values == end).reshape(len(values), -1).any(axis=1) & (end != bound)
    return edges


def choice_masses(solution: Solution) -> Array:
    """The posterior probability of each combination of discrete values."""
    (z, weights), target = solution.nodes(), solution.target
    return np.asarray(sum(weights[rows] @ target.given(z[rows]) for rows in target.batches(len(z))))
