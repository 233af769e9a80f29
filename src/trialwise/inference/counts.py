"""Probabilities and rates: binomial and Poisson laws at the effective size.

The effective size is that of independent trials, or of exposure, with the same variance, shrunk for
the degrees of freedom: Korn and Graubard (1998), "Confidence intervals for proportions with small
expected number of positive counts estimated from survey data". Where trials count unequally, the
side of the rarer outcome allows for one more, heavier event: Fay and Feuer (1997), "Confidence
intervals for directly standardized rates".
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, ClassVar

import numpy as np

from trialwise.broadcast import inner, product
from trialwise.cells import Tally
from trialwise.inference.estimate import Estimate, IntervalKind
from trialwise.inference.intracluster import design_effect
from trialwise.inference.student import Variance, satterthwaite
from trialwise.inference.weights import next_event_weight, tail_event_weight
from trialwise.inference.worst_case import RateWorstCase
from trialwise.stats.arrays import Floats
from trialwise.stats.counts import exact_bound
from trialwise.stats.quantiles import beta_hdi, beta_ppf, gamma_hdi, gamma_ppf

# Many candidates, and each one's comparisons, ask for the same few bounds.
cached_bound = lru_cache(4096)(exact_bound)


@dataclass(frozen=True, kw_only=True)
class Count(Estimate, ABC):
    """What probabilities and rates share. A size is in trials, or in exposure."""

    is_rate: ClassVar[bool]

    @property
    def known(self) -> bool:
        return True

    @abstractmethod
    def variance_at(self, value: float) -> float:
        """The variance of one trial, or of one unit of exposure."""

    @property
    def trial_variance(self) -> float:
        return self.variance_at(self.value)

    @property
    def rare_is_up(self) -> bool:
        """Whether more of the rarer outcome raises the value."""
        return True

    @property
    def rare(self) -> float:
        return self.value if self.rare_is_up else 1 - self.value

    @property
    def kish_size(self) -> float:
        return self.growth * self.design.kish_size

    @cached_property
    def independent_size(self) -> float:
        """The effective size, were all trials independent."""
        design = self.design
        if not self.variance_at(design.value) > 0:
            return self.kish_size
        return self.growth * self.variance_at(design.value) / self._chance_variance()

    @abstractmethod
    def _chance_variance(self) -> float:
        """The variance of the design's own estimate, were all trials independent."""

    @property
    @abstractmethod
    def least_size(self) -> float:
        """The effective size, were the trials of each unit copies of one another."""

    @cached_property
    def between_units(self) -> Variance:
        """The variance that the spread of units shows, where they can show more than chance."""
        if self.design.trials_are_units:
            return Variance()
        return satterthwaite(part.variance for part in self.components.values()).grown(self.growth)

    @property
    def error(self) -> float:
        sampling = max(self.between_units.value, self.trial_variance / self.independent_size)
        return math.sqrt(sampling + self.unshared.value / self.growth)

    @property
    def private_variance(self) -> float:
        """One more event, so that a few like outcomes do not look certain."""
        seen = sum(part.variance.value for part in self.components.values())
        return max(self.error**2 - seen, 0) + 1 / self.size**2

    @cached_property
    def next_event(self) -> float:
        """What one more of the rarer outcome could add to the value; 0 if trials count alike."""
        design, tally = self.design, self.design.tally
        if len(design.tasks) == 1 and design.equal_weights:
            return 0.0
        if tally is None:
            return float(design.weights.max()) / self.growth
        weights = design.row_weights(tally) * tally.weight
        trials, events = self._trials_and_events(tally)
        heavy = next_event_weight(weights, trials, events, tally.group)
        if design.absolute:
            heavy = max(heavy, tail_event_weight(weights, trials, events))
        return heavy / self.growth

    @abstractmethod
    def _trials_and_events(self, tally: Tally) -> tuple[Floats, Floats]: ...

    def _unrefuted_size(self) -> float:
        """The size under whatever clustering the data have not ruled out."""
        return math.inf

    def size_at(self, tail: float, cautious: bool = False) -> float:
        """The effective size for a bound, before any allowance for weights.

        A `cautious` one allows for clustering that the data neither show nor rule out.
        """
        size = self._unrefuted_size() if cautious else math.inf
        if self.trial_variance > 0 and self.between_units.value > 0:
            size = min(size, self.trial_variance / self.between_units.inflated(tail))
        size = min(max(size, self.least_size), self.independent_size)
        if self.trial_variance > 0 and self.unshared.value > 0:
            filled = self.unshared.inflated(tail) / self.growth / self.trial_variance
            size = max(1 / (1 / size + filled), min(size, 1 / (self.rare or 1)))
        return size

    def effective_counts(self, size: float, upper: bool) -> tuple[float, float]:
        """Events and size for one side, with Fay and Feuer's heavier event."""
        heavy, rare = self.next_event, self.rare
        if upper != self.rare_is_up or heavy * size <= 1 + 1e-9:
            return self.value * size, size
        size = (rare + heavy) / (rare / size + heavy**2)
        events = min(max((rare + heavy) * size - 1, 0), math.inf if self.is_rate else size)
        return events if self.rare_is_up else size - events, size

    @cached_property
    def size(self) -> float:
        """The effective size behind the less certain side of a 95% interval."""
        side = self.rare_is_up
        return self.effective_counts(self.size_at(0.025, cautious=True), side)[1]

    def bound(self, alpha: float, upper: bool) -> float:
        """Clopper and Pearson's or Garwood's. It uses no prior."""
        counts = self.effective_counts(self.size_at(alpha), upper)
        return cached_bound(*counts, alpha, upper=upper, rate=self.is_rate)

    def interval(self, level: float, kind: IntervalKind = "hdi") -> tuple[float, float]:
        tail, ends = (1 - level) / 2, []
        for upper in (False, True):
            counts = self.effective_counts(self.size_at(tail, upper == self.rare_is_up), upper)
            if kind == "exact":
                ends.append(cached_bound(*counts, tail, upper=upper, rate=self.is_rate))
            else:
                ends.append(credible_interval(*counts, level, kind == "hdi", self.is_rate)[upper])
        return min(ends[0], self.value), max(ends[1], self.value)

    def quantiles(self, probabilities: Any) -> Any:
        return _posterior(probabilities, self.value * self.size, self.size, self.is_rate)


@dataclass(frozen=True, kw_only=True)
class Proportion(Count):
    """A probability, with the binomial law."""

    is_rate = False

    def variance_at(self, value: float) -> float:
        return value * (1 - value)

    @property
    def rare_is_up(self) -> bool:
        return self.value <= 0.5

    def _chance_variance(self) -> float:
        design, p = self.design, self.design.value
        squares = product(design.weights, design.weights)
        events = inner(squares, design.sums.wwy)
        if design.absolute:
            return max(events - p**2 * inner(squares, design.sums.x), 1e-12 * events)
        others = max(inner(squares, design.sums.wwx) - events, 0)
        return (1 - p) ** 2 * events + p**2 * others

    @property
    def least_size(self) -> float:
        shares = [part.concentration for part in self.components.values() if part.df]
        return round(self.growth / sum(shares), 9) if shares else math.inf

    def _trials_and_events(self, tally: Tally) -> tuple[Floats, Floats]:
        events = tally.y if self.rare_is_up else tally.x - tally.y
        return tally.x * tally.count, events * tally.count

    def _unrefuted_size(self) -> float:
        return self.independent_size / self._design_effect

    @cached_property
    def _design_effect(self) -> float:
        design, effect = self.design, 1.0
        for each in () if design.trials_are_units else design.clusterings.values():
            if len(each.units) > 1:
                events, trials = each.by_piece(design.sums.y), each.by_piece(design.sums.x)
                effect += design_effect(events, trials, each.stratum) - 1
        return effect


@dataclass(frozen=True, kw_only=True)
class Rate(Count):
    """Events per exposure, with the Poisson law."""

    is_rate = True
    worst: RateWorstCase

    def interval(self, level: float, kind: IntervalKind = "hdi") -> tuple[float, float]:
        """Bursts skew the law so far that nearly all the error rate goes to the upper end."""
        low, high = super().interval(level, kind)
        return low, max(high, self.worst.burst_bound(1 - level, self.growth))

    def variance_at(self, value: float) -> float:
        return value

    def _chance_variance(self) -> float:
        return inner(product(self.design.weights, self.design.weights), self.design.sums.wwy)

    @cached_property
    def between_units(self) -> Variance:
        return Variance() if self.design.totals_only else super().between_units

    @cached_property
    def least_size(self) -> float:
        y = self.design.y
        totals = [each.by_unit(y) for each in self.design.clusterings.values()]
        squares = sum(inner(each, each) for each in totals if len(each) > 1)
        if not totals:  # Rows known by their moments are taken to be of one size.
            squares = self.variance.value * self.growth + self.value**2 / self.design.units
        return self.growth * self.design.value / squares if squares else math.inf

    def _trials_and_events(self, tally: Tally) -> tuple[Floats, Floats]:
        return tally.x * tally.count, tally.y * tally.count


def _posterior(probabilities: Any, events: float, size: float, rate: bool) -> Any:
    """Under a flat prior, since Jeffreys' would credit a system that has not yet failed."""
    if rate:
        return gamma_ppf(probabilities, events + 1) / size
    return beta_ppf(probabilities, events + 1, size - events + 1)


@lru_cache(4096)
def credible_interval(
    events: float, size: float, level: float, shortest: bool, rate: bool
) -> tuple[float, float]:
    if not shortest:
        low, high = _posterior(np.array([1 - level, 1 + level]) / 2, events, size, rate)
    elif rate:
        low, high = np.divide(gamma_hdi(level, events + 1), size)
    else:
        low, high = beta_hdi(level, events + 1, size - events + 1)
    return float(low), float(high)
