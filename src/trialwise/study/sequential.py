"""Estimates and contrasts that stay valid however often someone looks."""

import math
from dataclasses import dataclass, fields, replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import special

from trialwise.stats.arrays import Codes, Floats
from trialwise.stats.curves import CurveContrast, Limit
from trialwise.stats.estimator.arithmetic import pick, product, same
from trialwise.stats.estimator.contrast import Contrast
from trialwise.stats.estimator.estimate import Estimate
from trialwise.stats.estimator.fit import Fit
from trialwise.stats.estimator.footing import CellSample
from trialwise.stats.estimator.student import inflation
from trialwise.stats.sequences import ConfidenceSequence, difference_bound
from trialwise.study.study import Answer, Study

_DIMENSIONS = ("cluster", "scenario")
_TAIL = 0.01
"""The tail at which an estimated spread pays for its degrees of freedom."""


@dataclass(frozen=True, kw_only=True)
class _SequentialEstimate(Estimate):
    sequence: ConfidenceSequence | None
    """None where no bound can be valid at every look."""
    shift: float = 0.0
    """From the trials that were run to the estimate over all scenarios."""

    @property
    def known(self) -> bool:
        return super().known or self.sequence is not None

    def quantiles(self, probabilities: Any) -> Any:
        if super().known:
            return super().quantiles(probabilities)
        return np.full(np.shape(probabilities), self.value)

    def bound(self, alpha: float, upper: bool, df: float | None = None) -> float:
        if self.sequence is None:
            return math.nan
        bound = self.sequence.bound(-math.log(alpha), upper)
        bound += max(self.shift, 0) if upper else min(self.shift, 0)
        return float(np.clip(bound, self.sequence.low, self.sequence.high))

    def interval(self, level: float, kind: str = "hdi") -> tuple[float, float]:
        if self.sequence is not None:
            return super().interval(level, "exact")
        return Estimate(**_fields(self)).interval(level, kind)


@dataclass(frozen=True, kw_only=True)
class _SequentialContrast(CurveContrast):
    def ratio_interval(self, level: float) -> tuple[float, float]:
        """From the two sides' own bounds, each at half the error."""
        (a_low, a_high), (b_low, b_high) = (e.interval((1 + level) / 2) for e in (self.a, self.b))
        if not (self.known and a_low >= 0 and b_low >= 0 and b_high > 0):
            return math.nan, math.nan
        return a_low / b_high, a_high / b_low if b_low else math.inf


@dataclass(frozen=True)
class _UnitScores:
    """A candidate's score on each scenario or cluster."""

    dimension: str
    codes: Codes
    scores: Floats
    counts: Floats
    """How many trials each is worth: 1 for the unit with the largest share of the estimate."""

    @classmethod
    def of(cls, sample: CellSample, estimate: Estimate) -> "_UnitScores | None":
        """None where the rows are the units."""
        given = [name for name in _DIMENSIONS if getattr(sample, name) is not None]
        if not given:
            return None
        dimension = (_varying(estimate) or given)[0]
        codes, index = np.unique(getattr(sample, dimension), return_inverse=True)
        y, x = (
            np.bincount(index, product(sample.coefficients, sums))
            for sums in (sample.sums.wy, sample.sums.wx)
        )
        return cls(dimension, codes, y / x, x / x.max())

    def pairs_with(self, other: "_UnitScores") -> bool:
        alike = self.dimension == other.dimension and same(self.codes, other.codes)
        return alike and np.allclose(self.counts, other.counts)


def fit_sequential(fit: Fit) -> Fit:
    """The fit with confidence sequences for bounds, or with no bounds where there are none."""
    allowed = obstacle(fit) is None

    def watched(estimate: Estimate, sample: CellSample) -> _SequentialEstimate:
        if not (allowed and estimate.n):
            return _SequentialEstimate(**_fields(estimate), sequence=None)
        shift = estimate.value - sample.value
        return _SequentialEstimate(
            **_fields(estimate), sequence=_sequence(sample, estimate), shift=shift
        )

    estimates = {name: watched(each, fit.samples[name]) for name, each in fit.estimates.items()}

    def contrast(a: str, b: str) -> Contrast | None:
        if (plain := fit.contrast(a, b)) is None:
            return None
        ours, theirs = fit.samples[a], fit.samples[b]
        ours, theirs = ours.shared_with(theirs), theirs.shared_with(ours)
        first = estimates[a] if plain.a is fit.estimates[a] else watched(plain.a, ours)
        second = estimates[b] if plain.b is fit.estimates[b] else watched(plain.b, theirs)

        @cache
        def limits(scale: float) -> Limit | None:
            if not allowed:
                return None
            if first.kind == "rate":
                return _rate_limits(replace(plain, scale=scale))
            return _score_limits(first, ours, second, theirs, scale)

        return _SequentialContrast.between(first, second, limits)

    return replace(fit, estimates=dict(estimates), contrast=contrast)


def obstacle(fit: Fit) -> str | None:
    """Why this metric can have no verdict that survives repeated looks, and what to do."""
    measure, once = fit.measure, "or leave out `sequential` and look once"
    if measure.kind in ("statistic", "ratio"):
        return (
            "it is not a probability, a rate or a bounded mean. State it as one, such as the"
            f" probability `score > 100`, {once}"
        )
    if measure.kind == "mean" and measure.span is None:
        return (
            "one more trial could move an unbounded mean by any amount. Give its least and greatest"
            f" possible value with `span`, {once}"
        )
    for name, sample in fit.samples.items():
        sums = sample.sums
        if not np.allclose(sums.wx, sums.heaviest * sums.x, rtol=1e-9, atol=0):
            return f"the next trial could carry any weight. Sample without weights, {once}"
        if measure.kind != "rate" and len(_varying(fit.estimates[name])) > 1:
            return (
                "clusters and scenarios are crossed, so no unit is independent of the earlier ones."
                f" Hold one of the two fixed by giving it as `task`, {once}"
            )
    return None


def answer(study: Study) -> Answer:
    """Say where sequential verdicts cannot be given, or rest on more than usual."""
    caveats = []
    for text, fit in study.fits.items():
        if reason := obstacle(fit):
            caveats.append(
                f"`{text}` gets no sequential verdict, and its interval holds for a single look"
                f" only: {reason}."
            )
        elif fit.measure.kind == "rate" and (study.options.scenario or study.options.cluster):
            caveats.append(
                f"Sequential bounds on `{text}` allow for the spread between units that has been"
                " seen so far, so they are approximate while units are few. For a guarantee, use"
                " the probability that a unit has any event."
            )
    return Answer(caveats=caveats)


def _fields(estimate: Estimate) -> dict[str, Any]:
    return {field.name: getattr(estimate, field.name) for field in fields(Estimate)}


def _varying(estimate: Estimate) -> list[str]:
    return [part.dimension for part in estimate.parts if part.dimension in _DIMENSIONS]


def _sequence(sample: CellSample, estimate: Estimate) -> ConfidenceSequence:
    span, sums = sample.measure.span or (0.0, 1.0), sample.sums
    if estimate.kind == "rate":
        size = estimate.size_at(_TAIL)
        return ConfidenceSequence.of_events(sample.value * size, size)
    if units := _UnitScores.of(sample, estimate):
        return ConfidenceSequence.of_scores(units.scores, units.counts, *span)
    # A row of a task with more rows has less of a say in the estimate, and counts for less.
    counts, scores = sample.coefficients / sample.coefficients.max(), sums.y / sums.x
    value, n = sample.value, float(counts @ sums.x)
    if estimate.kind == "probability":
        if estimate.variance > 0:  # Rows of counts may differ by more than chance.
            n = min(n, estimate.size_at(_TAIL))
        return ConfidenceSequence.of_moments(value, estimate.trial_variance, n, *span)
    if (scatter := sample.block.scatter) is None:
        return ConfidenceSequence.of_scores(scores, counts, *span)
    metric = list(sample.block.sums).index(sample.measure.text)
    within = pick(scatter.second, sample.kept)[:, metric, metric] / sums.heaviest**2
    return ConfidenceSequence.of_moments(
        value, counts @ (within + sums.x * (scores - value) ** 2) / n, n, *span
    )


def _score_limits(
    a: _SequentialEstimate, of_a: CellSample, b: _SequentialEstimate, of_b: CellSample, scale: float
) -> Limit:
    first, second, ours, theirs = (
        a.sequence,
        b.sequence,
        _UnitScores.of(of_a, a),
        _UnitScores.of(of_b, b),
    )
    assert first is not None
    assert second is not None
    if ours and theirs and ours.pairs_with(theirs):
        span = np.array([first.low, first.high])
        ends, gaps = np.subtract.outer(span, scale * span), ours.scores - scale * theirs.scores
        return _limit(ConfidenceSequence.of_scores(gaps, ours.counts, ends.min(), ends.max()).bound)
    labels = [(getattr(of_a, name), getattr(of_b, name)) for name in _DIMENSIONS]
    apart = not any(x is not None and np.isin(x, y).any() for x, y in labels)
    return _limit(partial(difference_bound, first, second, scale, independent=apart))


def _rate_limits(plain: Contrast) -> Limit:
    """Poisson counts, thinned until their chance is as large as the spread seen between units."""
    sides = plain.a, plain.b
    sizes = [side.size_at(_TAIL) for side in sides]
    if plain.paired:
        chance = (
            plain.a.value / plain.a.independent
            + plain.scale**2 * plain.b.value / plain.b.independent
        )
        thinning = min(chance / (plain.error**2 * inflation(plain.df, _TAIL)), 1) if chance else 1
        sizes = [side.independent * thinning for side in sides]
    a, b = (
        ConfidenceSequence.of_events(e.value * size, size)
        for e, size in zip(sides, sizes, strict=True)
    )
    return _limit(partial(difference_bound, a, b, plain.scale, independent=True))


def _limit(bound: Any) -> Limit:
    """From `bound(log_wealth, upper)`, for normal scores that all have one sign."""
    return lambda z: bound(-special.log_ndtr(-np.abs(z)), bool(np.all(z > 0)))
