"""Bounds that survive one more unit, the worst. They decide every claim that all is well.

The bound itself is Gaffke's, in `stats.gaffke`. This module says what the units are and what the
worst value is. Tasks only set the weights: one extra unit serves them all. The reaches of crossed
dimensions add in quadrature, as their variances do.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trialwise.broadcast import constant, product, total
from trialwise.cells import Tally
from trialwise.inference.design import Design
from trialwise.inference.negative_binomial import Bursts, bursts
from trialwise.inference.variance import Dimension, Role
from trialwise.stats.arrays import Floats
from trialwise.stats.counts import exact_bound
from trialwise.stats.gaffke import UNITS_FOR_A_RANGE, Units, upper_bound

_MOST_UNBINNED = 2000
"""Above so many units, like ones are merged."""

Support = tuple[float, float]


@dataclass(frozen=True)
class WorstCase:
    """Of a probability, a mean or a ratio of totals."""

    design: Design

    @cached_property
    def support(self) -> Support:
        """The least and greatest possible value, as far as this candidate's own data suggest."""
        design = self.design
        if design.measure.span:
            return design.measure.span
        if design.measure.counts_trials:
            return 0.0, 1.0
        y = (design.tally or design.sums).y
        if not len(y) or y.min() < 0:
            return -math.inf, math.inf
        binary = not (design.measure.per_exposure or design.measure.exceeds_one)
        binary = binary and bool((y * y == y).all())
        return 0.0, 1.0 if binary else math.inf

    @property
    def is_bounded(self) -> bool:
        """Whether there is a worst value for trials that were never run: 0 alone is a guess."""
        return math.isfinite(self.support[1])

    def is_fixed(self, upper: bool) -> bool:
        """Whether the worst value is known, so that a worse outcome never helps."""
        return math.isfinite(self.support[upper])

    def worst_value(self, upper: bool, growth: float = 1.0) -> float:
        """What the extra unit is given. Infinite where nothing is known."""
        if self.is_fixed(upper):
            return self.end(upper)
        # A large table keeps no rows unless a claim needs them. Equal rows are their task's mean.
        design, rows = self.design, self.design.sums.rows
        samples = self.samples.values() or [Units(design.y / rows, design.x / rows, rows)]
        values = [self._worst(units, upper, growth) for units in samples]
        return max(values) if upper else min(values)

    def bound(self, alpha: float, upper: bool, growth: float = 1.0, missing: float = 0.0) -> float:
        """A share `missing` of the trials that should be there takes the worst value too."""
        worst = {key: self._worst(units, upper, growth) for key, units in self.samples.items()}
        samples = self.samples
        if self.design.measure.per_exposure and self.is_fixed(upper):
            samples = {key: _with_longer_exposure(units) for key, units in samples.items()}
        return joint_bound(samples, worst, alpha, upper, growth, missing)

    @cached_property
    def samples(self) -> dict[Dimension, Units]:
        """The scenarios, clusters, rows or trials, by dimension."""
        design = self.design
        if not design.independent_rows or (rows := design.tally) is None:
            return self.samples_of(design.y)
        weights = design.row_weights(rows)
        weighted = product(weights, rows.weight)
        size = weights if design.absolute else weighted
        if design.trials_are_units:  # A row of counts stands for its successes and failures.
            counts = np.append(rows.y, rows.x - rows.y) * np.tile(rows.count, 2)
            both = np.append(weighted, 0 * weighted), np.tile(size, 2), counts
            units = Units(*(array[counts > 0] for array in both))
        else:
            units = Units(product(weighted, rows.y), product(size, rows.x), rows.count)
        return {Dimension(Role.ROW, design.candidate): merged(units)}

    def samples_of(self, y: Floats, x: Floats | None = None) -> dict[Dimension, Units]:
        """The units, given each cell's part of some estimate and perhaps of its weight."""
        samples = {}
        for dimension, each in self.design.clusterings.items():
            shares = each.shares if x is None else each.by_unit(x)
            samples[dimension] = merged(Units(each.by_unit(y), shares, constant(1.0, len(shares))))
        return samples

    @cached_property
    def largest_ratio(self) -> float:
        """What a likelihood ratio can multiply an outcome by."""
        tally = self.design.tally
        return float(tally.weight.max()) if self.design.absolute and tally else 1.0

    @cached_property
    def event_weight(self) -> float:
        """The most that one event can add to the estimate."""
        design, tally = self.design, self.design.tally
        heaviest = float(design.weights.max())
        if tally is None or design.equal_weights:
            return heaviest * total(design.sums.wx) / total(design.sums.x)
        by_task = np.zeros(len(design.task_weights))
        np.maximum.at(by_task, tally.group, tally.weight)
        return float((design.weights * by_task[design.task]).max())

    def end(self, upper: bool) -> float:
        """The end of the support, for a unit's weighted outcome."""
        end = self.support[upper]
        if not self.design.absolute:
            return end
        return (max if upper else min)(0.0, end * self.largest_ratio)

    def _worst(self, units: Units, upper: bool, growth: float) -> float:
        if self.is_fixed(upper):
            return self.end(upper)
        scale = abs(units.mean)
        if not scale and self.design.measure.per_exposure:  # Nothing seen is like no event seen.
            scale = self.event_weight / float(units.x.max())
        return self.beyond_the_units(units, upper, growth, scale)

    def beyond_the_units(self, units: Units, upper: bool, growth: float, scale: float) -> float:
        """One range beyond the worst of these units."""
        mean = units.mean
        # A unit of little exposure can have any ratio, so it is taken at the largest exposure.
        size = np.where((units.x == 0) | self.design.measure.per_exposure, units.x.max(), units.x)
        values = mean + (units.y - mean * units.x) / size
        return beyond_the_range(values, total(units.copies) * growth, upper, scale)


@dataclass(frozen=True)
class RateWorstCase(WorstCase):
    """Of a rate. Its bound is never tighter than the exact Poisson bound on the totals."""

    least_units: int = 2
    """To guess the worst from. One unit says nothing of how units differ."""

    def bound(self, alpha: float, upper: bool, growth: float = 1.0, missing: float = 0.0) -> float:
        events, exposure = self.design.value / self.event_weight, 1 / self.event_weight
        poisson = exact_bound(events * growth, exposure * growth, alpha, upper=upper, rate=True)
        poisson *= 1 if upper else 1 - missing
        if self._is_poisson:
            return poisson
        bound = (max if upper else min)(poisson, super().bound(alpha, upper, growth, missing))
        return bound if self.is_fixed(upper) else max(bound, self.burst_bound(alpha, growth))

    def burst_bound(self, alpha: float, growth: float = 1.0) -> float:
        """The negative binomial's upper bound, or 0 where the events do not come in bursts."""
        events = self.design.value / self.event_weight
        bounds = (each.upper_bound(events, alpha, growth) for each in self._bursts)
        return max(bounds, default=0.0) * self.event_weight

    @cached_property
    def _bursts(self) -> list[Bursts]:
        return [] if self._is_poisson else bursts(self.design)

    @property
    def _is_poisson(self) -> bool:
        """Rows that differ only by chance show as much however the exposure is cut into them."""
        return self.design.independent_rows and not self.design.overdispersed

    def _worst(self, units: Units, upper: bool, growth: float) -> float:
        if self.is_fixed(upper):
            return self.end(upper)
        if total(units.copies) * growth < self.least_units:
            return math.inf
        return max(2 * float(units.y.max()), self.event_weight) / float(units.x.max())


def _with_longer_exposure(units: Units) -> Units:
    """The extra unit has the largest weight. An entry with no copies puts that one range beyond."""
    return units.plus(units.mean, float(units.x.max() + np.ptp(units.x)), count=0)


def beyond_the_range(values: Floats, units: float, upper: bool, scale: float) -> float:
    """One range beyond the worst value seen. `scale` stands in for the range of equal values."""
    if units < UNITS_FOR_A_RANGE:
        return math.inf if upper else -math.inf
    low, high = float(values.min()), float(values.max())
    width = high - low if high - low > 1e-12 * scale else scale or 1.0
    return high + width if upper else low - width


def joint_bound(
    samples: dict[Dimension, Units],
    worst: dict[Dimension, float],
    alpha: float,
    upper: bool,
    growth: float = 1.0,
    missing: float = 0.0,
) -> float:
    """Gaffke's bound over one dimension, or over two that are crossed."""
    sign, reaches = 1 if upper else -1, []
    farthest = max(sign * value for value in worst.values())
    if math.isinf(farthest):
        return sign * farthest
    for dimension, units in samples.items():
        units, end = (units if upper else units.mirrored()).grown(growth), sign * worst[dimension]
        if missing:  # As units of the largest weight, since that is where they may be.
            weight, lost = float(units.x.max()), missing / (1 - missing)
            units = units.plus(end, weight, float(units.copies @ units.x) * lost / weight)
        mean = units.mean
        reaches.append(upper_bound(units, end, alpha) - mean)
    bound = mean + math.hypot(*reaches)
    return sign * (min(bound, max(farthest, mean)) if len(reaches) > 1 else bound)


def merged(units: Units) -> Units:
    """With like units as one entry, so that a bound costs the same at any size."""
    if len(units.y) <= _MOST_UNBINNED:
        return Units(*map(np.ascontiguousarray, units))
    size = np.where(units.x > 0, units.x, units.x.max())
    rows = Tally(
        constant(0, len(size)), size, units.y / size, units.x / size, units.copies
    ).binned()
    return Units(rows.weight * rows.y, rows.weight * rows.x, rows.count)
