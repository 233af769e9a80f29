"""Each statistic's method, and how a candidate's scores extend to the cases that it lacks."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from trialwise.broadcast import reciprocal
from trialwise.inference.design import Design
from trialwise.inference.estimate import Curve, Estimate
from trialwise.inference.fit import Estimator
from trialwise.inference.imputation import Effects, Imputation
from trialwise.inference.statistics.distribution import EmpiricalDistribution, row_masses
from trialwise.inference.statistics.quantiles import estimate_quantile
from trialwise.inference.statistics.tail_mean import estimate_tail_mean, tail_mean
from trialwise.inference.statistics.task_median import estimate_task_median, task_means
from trialwise.inference.statistics.trimmed_mean import (
    estimate_interquartile_mean,
    interquartile_mean,
)
from trialwise.inference.student import satterthwaite
from trialwise.inference.variance import Role
from trialwise.inference.weights import rests_on_few_rows
from trialwise.inference.worst_case import WorstCase
from trialwise.metrics import Measure, Statistic
from trialwise.stats.arrays import Codes, Floats, Mask


class Scores(NamedTuple):
    """Rows, with all that the value of a statistic needs."""

    values: Floats
    mass: Floats
    task: Codes
    measure: Measure

    @classmethod
    def of(cls, design: Design) -> "Scores":
        return cls(design.sums.y, row_masses(design), design.task, design.measure)

    @property
    def share(self) -> float:
        return self.measure.share or 0.5

    @property
    def highest_are_worst(self) -> bool:
        return not self.measure.maximize

    @property
    def distribution(self) -> EmpiricalDistribution:
        tail = 1 if self._is_high_tail_mean else self.share
        return EmpiricalDistribution.of(self.values, self.mass, tail)

    def in_tail(self, values: Floats) -> Mask:
        """Which values lie beyond the quantile, or in the share that `cvar` averages."""
        share = 1 - self.share if self._is_high_tail_mean else self.share
        return (values - self.distribution.quantile(share)) * (share - 0.5) >= 0

    @property
    def _is_high_tail_mean(self) -> bool:
        return self.measure.statistic == "cvar" and self.highest_are_worst

    @property
    def statistic(self) -> float:
        assert self.measure.statistic is not None
        return _METHODS[self.measure.statistic].value(self)


class _Method(NamedTuple):
    value: Callable[[Scores], float]
    estimate: Callable[[Estimate, Scores], Estimate]


def _task_median(base: Estimate, scores: Scores) -> Estimate:
    design = base.design
    if len(design) == len(design.tasks) and any(d.role is Role.SCENARIO for d in design.dimensions):
        return _QUANTILE.estimate(base, scores)  # The tasks are the units: a sample's median.
    return estimate_task_median(base)


def _tail_mean(base: Estimate, scores: Scores) -> Estimate:
    return estimate_tail_mean(base, scores.distribution, scores.share, scores.highest_are_worst)


_QUANTILE = _Method(
    lambda scores: scores.distribution.quantile(scores.share),
    lambda base, scores: estimate_quantile(base, scores.distribution, scores.share),
)
_METHODS: dict[Statistic, _Method] = {
    "median": _QUANTILE,
    "quantile": _QUANTILE,
    "iqm": _Method(
        lambda scores: interquartile_mean(scores.distribution),
        lambda base, scores: estimate_interquartile_mean(base, scores.distribution),
    ),
    "cvar": _Method(lambda s: tail_mean(s.distribution, s.share, s.highest_are_worst), _tail_mean),
    "task_median": _Method(lambda s: float(np.median(task_means(*s[:3]))), _task_median),
}


def estimate_statistic(design: Design) -> Estimate:
    """From a design whose cells are single rows."""
    base = Estimate(design=design, worst=WorstCase(design), value=math.nan)
    if not len(design):
        return base
    scores = Scores.of(design)
    observed = scores._replace(mass=design.sums.wx / design.size.sum()).statistic
    trusted = not rests_on_few_rows(design, scores.in_tail)
    base = replace(base, observed=observed, n=len(design), trusted=trusted)
    assert design.measure.statistic is not None
    return _METHODS[design.measure.statistic].estimate(base, scores)


def completed_scores(imputation: Imputation, name: str, form: Effects) -> Scores:
    """The candidate's rows, and for each case that it lacks, those of one that ran it."""
    covered = imputation.covered(name)
    shares, wanted, pieces = imputation.shares(name, covered), covered.copy(), []
    donors = sorted(imputation.rows, key=lambda k: (k != name, -len(imputation.rows[k].at)))
    for donor in donors:
        design, at = imputation.designs[donor], imputation.rows[donor].at
        if wanted[at].any():
            cases, lent = design.cases, design.cases.repeat(wanted[at])
            mass = design.sums.wx * cases.repeat(shares[at] * reciprocal(cases.sum(design.size)))
            values = form.transfer(design.sums.y, donor, name)
            pieces.append((values[lent], mass[lent], design.task[lent]))
            wanted[at] = False
            if not wanted.any():
                break
    values, mass, task = map(np.concatenate, zip(*pieces, strict=True))
    span = design.measure.span or (-np.inf, np.inf)
    return Scores(values.clip(*span), mass, task, design.measure)


def _complete(imputation: Imputation, own: Estimate) -> Estimate:
    """The limits move with the value, and widen by the error of the imputation."""
    name = own.design.candidate
    if imputation.covered(name).sum() == len(imputation.rows[name].at):
        return own
    value, *others = (completed_scores(imputation, name, f).statistic for f in imputation.forms)
    fill = imputation.predict(name).error([other - value for other in others])
    if not isinstance(own, Curve):
        return replace(own, value=value, unshared=satterthwaite([own.unshared, fill]))

    def limits(z: Any) -> Any:
        reach = np.hypot(own.limits(z) - own.value, z * math.sqrt(fill.inflated(0.025)))
        return value + np.sign(z) * reach

    return replace(own, value=value, curve=limits)


STATISTICS = Estimator(estimate_statistic, _complete)
