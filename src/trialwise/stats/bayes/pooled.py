"""The groups of a hierarchy, averaged over the posterior of their population.

Given the hyperparameters a group has a conjugate posterior, so in all it is a mixture over the
quadrature nodes. Neighbouring nodes are merged into one member with their mean and variance,
which makes the mixture short, and smooth even where the groups hardly differ.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from trialwise.showing import Printed
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.compounds import Compound, quantiles, select
from trialwise.stats.bayes.likelihoods import PickledByValue
from trialwise.stats.bayes.results.posteriors import Posterior
from trialwise.stats.distributions import Distribution
from trialwise.stats.hdi import check_region


@dataclass(frozen=True)
class Hierarchy(PickledByValue):
    """A conjugate pair. Distributions here have arrays as parameters."""

    population: Callable[..., Any]
    """Hyperparameters by name -> the distribution of the groups' true values."""
    update: Callable[[Any], Any]
    """That distribution -> each group's posterior."""
    tightness: Callable[[Any], Array]
    """That distribution -> a number that orders populations by how alike their groups are."""


class Pooled(Printed):
    """Partially pooled groups. `posterior` holds the hyperparameters.

    The tail probabilities of `groups` are good to about half a percentage point. The result can be
    the `prior` for further groups. The default priors for rates and means take their scale from the
    data, so give your own before comparing evidence.
    """

    def __init__(self, posterior: Posterior, hierarchy: Hierarchy, observed: Array) -> None:
        self.posterior, self._hierarchy = posterior, hierarchy
        self.observed = observed
        """Each group's own raw figure."""
        points, weights = posterior.nodes()
        kept = weights > 1e-9
        self._weights = weights[kept] / weights[kept].sum()
        self._populations = hierarchy.population(**{n: x[kept, None] for n, x in points.items()})

    def _merge(self, members: Any, spreads: int, centres: int) -> tuple[Any, Array]:
        """Merge a row of members for each node into about `spreads` x `centres` rows."""
        tightness = self._hierarchy.tightness(self._populations).ravel()
        shares = _partition(
            tightness, self._populations.mean().ravel(), self._weights, spreads, centres
        )
        weights = shares.sum(axis=1)
        shares, means = shares / weights[:, None], members.mean()
        merged, middle = shares @ means, means[self._weights.argmax()]
        between = np.maximum(shares @ (means - middle) ** 2 - (merged - middle) ** 2, 0)
        return members.matching(merged, between + shares @ members.var()), weights

    @cached_property
    def _mixtures(self) -> tuple[Any, Array]:
        count = len(self.observed)
        detail = (24, 9) if count <= 12 else (14, 5) if count <= 80 else (9, 3)
        return self._merge(self._hierarchy.update(self._populations), *detail)

    @cached_property
    def groups(self) -> Sequence[Distribution]:
        """The distribution of each group's true value."""
        members, weights = self._mixtures
        return [Compound(select(members, np.s_[:, i]), weights) for i in range(len(self.observed))]

    @property
    def means(self) -> Array:
        """The posterior mean of every group."""
        members, weights = self._mixtures
        return np.asarray(weights @ members.mean())

    def intervals(self, level: float = 0.95, kind: str = "eti") -> tuple[Array, Array]:
        """The lowest and highest point of every group's region: equal-tailed, or "hdi"."""
        check_region(level, kind)
        if kind == "hdi":
            pieces = [group.region(level).intervals for group in self.groups]
            return np.array([p[0][0] for p in pieces]), np.array([p[-1][1] for p in pieces])
        tails = np.full(len(self.observed), (1 - level) / 2)
        return quantiles(*self._mixtures, tails, 3e-3), quantiles(*self._mixtures, 1 - tails, 3e-3)

    @cached_property
    def new_group(self) -> Distribution:
        """The true value of a group that has not been seen."""
        members, weights = self._merge(self._populations, 40, 13)
        return Compound(select(members, np.s_[:, 0]), weights)

    @cached_property
    def population(self) -> Distribution:
        """The mean of the population that the groups come from."""
        if names := {"mean", "mu"} & set(self.posterior.names):
            return self.posterior.marginal(names.pop())
        means: Distribution = self.posterior.derive(
            lambda **x: self._hierarchy.population(**x).mean()
        )
        return means

    @property
    def spread(self) -> float:
        """The standard deviation between groups: its posterior median."""
        values, position = np.unique(np.sqrt(self._populations.var()).ravel(), return_inverse=True)
        masses = np.bincount(position, self._weights)
        return float(np.interp(0.5, masses.cumsum() - masses / 2, values))

    @property
    def log_evidence(self) -> float:
        """The log probability of all groups' data, averaged over the hyperpriors."""
        return self.posterior.log_evidence

    def __repr__(self) -> str:
        return (
            f"{len(self.observed)} groups, {self.spread:.4g} apart (sd); population mean "
            f"{self.population.region(kind='eti')}; a new group {self.new_group.region(kind='eti')}"
        )


def _partition(tightness: Array, means: Array, weights: Array, spreads: int, centres: int) -> Array:
    """Assign the nodes' weights to rows: bands of concentration, each split softly by mean."""
    bands = np.digitize(_scores(tightness, weights), np.linspace(-3, 3, spreads - 1))
    marks = np.linspace(-1, 1, centres)[:, None] * min(0.85 * (centres - 1) ** 0.65, 4.2)
    rows = []
    for band in np.unique(bands):
        inside = bands == band
        gaps = (_scores(means[inside], weights[inside]) - marks) / (marks[1] - marks[0])
        rows.append(np.zeros((centres, len(weights))))
        rows[-1][:, inside] = special.softmax(-(gaps**2), axis=0) * weights[inside]
    shares = np.vstack(rows)
    return np.asarray(shares[shares.sum(axis=1) > 1e-12])


def _scores(values: Array, weights: Array) -> Any:
    """The normal score of each value's weighted rank."""
    position = np.unique(values, return_inverse=True)[1]
    masses = np.bincount(position, weights) / weights.sum()
    return special.ndtri((masses.cumsum() - masses / 2).clip(1e-12, 1 - 1e-12))[position]
