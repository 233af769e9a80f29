"""Estimates and contrasts that stay valid however often someone looks, by confidence sequences."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from trialwise.broadcast import same
from trialwise.inference.budget import monitored
from trialwise.inference.contrasts.contrast import Contrast
from trialwise.inference.contrasts.curves import CurveContrast
from trialwise.inference.contrasts.mantel_haenszel import matching
from trialwise.inference.counts import Count, Rate
from trialwise.inference.design import Design
from trialwise.inference.estimate import Estimate, IntervalKind, Limits
from trialwise.inference.fit import Fit
from trialwise.inference.sequences import ConfidenceSequence, difference_bound
from trialwise.inference.student import Variance
from trialwise.inference.variance import Dimension
from trialwise.stats.arrays import Codes, Floats

_TAIL = 0.01
"""The tail at which an estimated spread pays for its degrees of freedom."""


class Obstacle(Enum):
    """Why a metric can have no verdict that survives unlimited looks."""

    KIND = auto()
    UNBOUNDED = auto()
    WEIGHTS = auto()
    CROSSED = auto()


def obstacle(fit: Fit) -> Obstacle | None:
    measure = fit.measure
    if measure.statistic or (measure.per_exposure and not measure.counts_events):
        return Obstacle.KIND
    if not (measure.counts_events or measure.span):
        return Obstacle.UNBOUNDED
    for design in filter(len, fit.designs.values()):
        if design.absolute or not design.equal_weights:
            return Obstacle.WEIGHTS
        if not measure.per_exposure and len(_varying(design)) > 1:
            return Obstacle.CROSSED
    return None


def fit_sequential(fit: Fit) -> Fit:
    """The fit with confidence sequences for bounds, or with no bounds where there are none."""
    allowed = obstacle(fit) is None

    def wrap(found: Estimate, own: Estimate) -> Estimate:
        sequence = _sequence(own) if allowed and own.n else None
        return found.as_a(Sequential, plain=found, sequence=sequence)

    return monitored(fit, wrap, SequentialContrast)


@dataclass(frozen=True, kw_only=True)
class Sequential(Estimate):
    """An estimate whose bounds come from a confidence sequence."""

    plain: Estimate
    sequence: ConfidenceSequence | None
    """None where no bound can be valid at every look."""

    @property
    def known(self) -> bool:
        return self.plain.known or self.sequence is not None

    @property
    def repeated_looks(self) -> bool:
        return True

    @property
    def private_variance(self) -> float:
        return self.plain.private_variance

    def single_look(self) -> Estimate:
        return self.plain

    def quantiles(self, probabilities: Any) -> Any:
        if self.plain.known:
            return self.plain.quantiles(probabilities)
        return np.full(np.shape(probabilities), self.value)

    def bound(self, alpha: float, upper: bool) -> float:
        if self.sequence is None:
            return math.nan
        imputed = self.value - self.design.value
        bound = self.sequence.bound(-math.log(alpha), upper)
        bound += max(imputed, 0) if upper else min(imputed, 0)
        return float(np.clip(bound, self.sequence.low, self.sequence.high))

    def interval(self, level: float, kind: IntervalKind = "hdi") -> tuple[float, float]:
        return super().interval(level) if self.sequence else self.plain.interval(level, kind)


@dataclass(frozen=True, kw_only=True)
class SequentialContrast(CurveContrast):
    """A contrast whose bounds come from a confidence sequence."""

    a: Sequential
    b: Sequential
    plain: Contrast

    @cached_property
    def limits(self) -> Limits | None:
        first, second, scale = self.a.sequence, self.b.sequence, self.scale
        if first is None or second is None:
            return None
        if isinstance(a := self.a.plain, Rate) and isinstance(b := self.b.plain, Rate):
            return _rate_limits(a, b, self.plain.scaled(scale))
        ours, theirs = _UnitScores.of(self.a.design), _UnitScores.of(self.b.design)
        if ours and theirs and ours.pairs_with(theirs):
            span = np.array([first.low, first.high])
            ends, gaps = np.subtract.outer(span, scale * span), ours.scores - scale * theirs.scores
            paired = ConfidenceSequence.of_scores(gaps, ours.counts, ends.min(), ends.max())
            return _limits(paired.bound)
        theirs_by = self.b.design.dimensions
        shared = (np.isin(x, theirs_by.get(key, ())) for key, x in self.a.design.dimensions.items())
        apart = not any(each.any() for each in shared)
        return _limits(partial(difference_bound, first, second, scale, independent=apart))

    def _ratio_limits(self, level: float) -> tuple[float, float]:
        """From the two sides' own bounds, each at half the error."""
        (a_low, a_high), (b_low, b_high) = (e.interval((1 + level) / 2) for e in (self.a, self.b))
        if not (a_low >= 0 and b_low >= 0 and b_high > 0):
            return math.nan, math.nan
        return a_low / b_high, a_high / b_low if b_low else math.inf


class _UnitScores(NamedTuple):
    """A candidate's score on each scenario or cluster."""

    dimension: Dimension
    codes: Codes
    scores: Floats
    counts: Floats
    """How many trials each is worth: 1 for the unit with the largest share of the estimate."""

    @classmethod
    def of(cls, design: Design) -> "_UnitScores | None":
        """None where single trials are the units."""
        if design.block.moments or (design.independent_rows and design.trials_are_units):
            return None
        dimension = (_varying(design) or list(design.clusterings))[0]
        each = design.clusterings[dimension]
        scores = each.by_unit(design.y) / each.shares
        return cls(dimension, each.units, scores, each.shares / each.shares.max())

    def pairs_with(self, other: "_UnitScores") -> bool:
        alike = self.dimension == other.dimension and same(self.codes, other.codes)
        return alike and np.allclose(self.counts, other.counts)


def _varying(design: Design) -> list[Dimension]:
    return [dimension for dimension, each in design.clusterings.items() if len(each.units) > 1]


def _sequence(estimate: Estimate) -> ConfidenceSequence:
    design, value = estimate.design, estimate.value
    span, sums = design.measure.span or (0.0, 1.0), design.sums
    if isinstance(estimate, Rate):
        size = estimate.size_at(_TAIL)
        return ConfidenceSequence.of_events(value * size, size)
    if units := _UnitScores.of(design):
        return ConfidenceSequence.of_scores(units.scores, units.counts, *span)
    # A row of a task with more rows has less of a say in the estimate, and counts for less.
    counts = design.weights / design.weights.max()
    n = float(counts @ sums.x)
    if isinstance(estimate, Count):
        n = min(n, estimate.size_at(_TAIL)) if estimate.between_units.value else n
        return ConfidenceSequence.of_moments(value, estimate.trial_variance, n, *span)
    assert design.moments is not None
    moments, metric = design.moments
    within = moments.second[:, metric, metric]
    squares = within * (sums.x / sums.wx) ** 2 + sums.x * (sums.y / sums.x - value) ** 2
    return ConfidenceSequence.of_moments(value, counts @ squares / n, n, *span)


def _rate_limits(a: Rate, b: Rate, plain: Contrast) -> Limits:
    """Poisson counts, thinned until their chance is as large as the spread seen between units."""
    sizes = [side.size_at(_TAIL) for side in (a, b)]
    if plain.paired:
        chance = a.value / a.independent_size + plain.scale**2 * b.value / b.independent_size
        seen = Variance(plain.error**2, max(plain.n - 1, 1)).inflated(_TAIL)
        sizes = [side.independent_size * (min(chance / seen, 1) or 1) for side in (a, b)]
    first, second = (
        ConfidenceSequence.of_events(side.value * size, size)
        for side, size in zip((a, b), sizes, strict=True)
    )
    bound = partial(difference_bound, first, second, plain.scale, independent=True)
    shift = matching(plain).shift
    return _limits(lambda wealth, upper: bound(wealth, upper) + (max if upper else min)(shift, 0))


def _limits(bound: Any) -> Limits:
    """From `bound(log_wealth, upper)`, for normal scores that all have one sign."""
    return lambda z: bound(-special.log_ndtr(-np.abs(z)), bool(np.all(z > 0)))
