"""Medians, interquartile means, quantiles and tail means, fitted like any other metric."""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np
from scipy import special

from trialwise.metrics import Measure
from trialwise.stats.curves import CurveContrast, Limit, rough_error
from trialwise.stats.estimator.estimate import ErrorPart, Estimate
from trialwise.stats.estimator.fit import Fit, fit_metric
from trialwise.stats.resampling.footing import ScoreRows
from trialwise.stats.resampling.limits import Bounded
from trialwise.stats.resampling.statistics import bounded, value_of
from trialwise.study.caveats import some
from trialwise.study.scores import scores, scores_by_task
from trialwise.study.study import Answer, Study, directed
from trialwise.tables.table import Table


@dataclass(frozen=True, kw_only=True)
class _Statistic(Estimate):
    below: float
    """The share of scores below it."""

    def grown(self, factor: float) -> Self:
        """However small the error, a bound waits until there are enough units to reach it."""
        grown, units = super().grown(factor), self.units * factor

        def curve(probabilities: Any) -> Any:
            ends = grown.quantiles(probabilities) if grown.known else self.value
            ends = np.where(probabilities < (1 - self.below) ** units, -np.inf, ends)
            return np.where(1 - probabilities < self.below**units, np.inf, ends)

        return replace(grown, curve=curve)


def fit_statistic(table: Table, measure: Measure) -> Fit:
    """Estimate a statistic of the scores, with all candidates on one footing."""
    means = fit_metric(table.cells(), measure)
    measure = directed(table, measure)
    return _fit(scores(table, means.measure), means, measure, table.options.rng)


def fit_tasks(table: Table, measure: Measure, means: list[Fit]) -> list[Fit]:
    """The statistic on each task alone, from the fits of the tasks' means."""
    apart = scores_by_task(table, measure)
    return [
        _fit(apart.get(task, {}), fit, measure, table.options.rng) for task, fit in enumerate(means)
    ]


def _fit(found: dict[str, ScoreRows], means: Fit, measure: Measure, seed: int) -> Fit:
    """The fit of a statistic, which takes its counts and gaps from the fit of the mean."""
    own = {name: bounded(rows.sample, measure, seed) for name, rows in found.items()}
    plain, estimates = dict(means.estimates), dict(means.estimates)
    for name, rows in found.items():
        observed = value_of(rows.plain, measure)
        plain[name] = _estimate(
            own[name], replace(means.estimates[name], observed=observed), measure
        )
        estimates[name] = plain[name]
        if (completed := rows.completed(found.values())) is not rows.sample:
            shift = value_of(completed, measure) - own[name].value
            estimates[name] = _estimate(own[name], plain[name], measure, shift)

    @cache
    def on_shared(name: str, other: str) -> tuple[Bounded, Estimate]:
        rows = found[name].on(found[name].shared(found[other]))
        if rows is found[name]:
            return own[name], plain[name]
        part = bounded(rows.sample, measure, seed)
        return part, _estimate(part, replace(plain[name], n=len(rows.values)), measure)

    def contrast(a: str, b: str) -> CurveContrast | None:
        if not (a in found and b in found and len(found[a].shared(found[b]))):
            return None
        (ours, first), (theirs, second) = on_shared(a, b), on_shared(b, a)

        @cache
        def limits(scale: float) -> Limit | None:
            difference = ours.minus(theirs, scale)
            return difference.limit if ours.known and theirs.known and difference.known else None

        return CurveContrast.between(first, second, limits)

    lacks = {name: replace(lack, own=plain[name]) for name, lack in means.lacks.items()}
    return replace(means, estimates=estimates, contrast=contrast, lacks=lacks)


def answer(study: Study) -> Answer:
    """Say which statistics the data cannot bound."""
    caveats = []
    for fit in study.fits.values():
        if fit.measure.kind != "statistic":
            continue
        ends = {name: e.interval(study.options.level) for name, e in fit.estimates.items()}
        if unbounded := [name for name, pair in ends.items() if np.isinf(pair).any()]:
            caveats.append(_unbounded(fit.measure, unbounded, study.alpha))
    return Answer(caveats=caveats)


def _unbounded(measure: Measure, names: list[str], alpha: float) -> str:
    share = 0.25 if measure.statistic == "iqm" else measure.share or 0.5
    least = math.ceil(math.log(alpha / 2) / math.log1p(-min(share, 1 - share)))
    level = ", not all equal in that tail" if measure.statistic == "cvar" else ""
    return (
        f"The data cannot bound `{measure.text}` for {some(names)}: the truth may"
        " lie beyond every value seen, so the interval has an infinite end. Run more trials; it"
        f" takes at least {least:,} independent ones{level}."
    )


def _estimate(found: Bounded, counts: Estimate, measure: Measure, shift: float = 0.0) -> Estimate:
    share = measure.share or 0.5
    estimate = _Statistic(
        kind="mean",
        value=found.value + shift,
        observed=counts.observed,
        n=counts.n,
        units=counts.units,
        below=1 - share if measure.statistic == "cvar" and not measure.maximize else share,
    )
    if not found.known:
        return estimate
    parts = [
        ErrorPart(f"doubt {id(found)}", np.zeros(1, np.intp), np.sqrt([found.doubt]), math.inf)
    ]
    for name, residuals in found.spread.residuals.items():
        units = np.flatnonzero(np.bincount(found.spread.layouts[name].way.unit))
        parts.append(ErrorPart(name, units, residuals[units], found.spread.df))
    return replace(
        estimate,
        parts=tuple(parts),
        variance=rough_error(found.limit, found.value) ** 2,
        curve=lambda probabilities: found.limit(special.ndtri(probabilities)) + shift,
    )
