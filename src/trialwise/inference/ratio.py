"""The estimator of every metric that is one weighted total over another."""

import math
from dataclasses import replace

from trialwise.broadcast import total
from trialwise.inference.counts import Proportion, Rate
from trialwise.inference.design import Design
from trialwise.inference.estimate import Estimate, Mean
from trialwise.inference.student import Variance
from trialwise.inference.weights import rests_on_few_rows
from trialwise.inference.worst_case import RateWorstCase, WorstCase


def estimate_ratio(design: Design) -> Estimate:
    """A probability, a rate, a mean or a ratio of totals, from one candidate's own cells."""
    measure, sums = design.measure, design.sums
    is_rate = measure.counts_events and measure.per_exposure
    worst = (RateWorstCase if is_rate else WorstCase)(design)
    if not total(design.size) > 0:
        return Estimate(design=design, worst=worst, value=math.nan)
    observed = total(sums.wy) / total(design.size)
    trials = total(sums.x if measure.counts_trials else sums.rows)
    # Rows of counts stand for their trials, whose residuals they do not show.
    hidden = design.independent_rows and design.trials_are_units and trials > total(sums.rows)
    base = Estimate(
        design=design,
        worst=worst,
        value=observed if math.isclose(design.value, observed, rel_tol=1e-13) else design.value,
        observed=observed,
        n=round(trials),
        components={} if hidden else design.components(),
        trusted=not rests_on_few_rows(design),
    )
    if is_rate:
        return base.as_a(Rate)
    # Under likelihood ratios, the commoner outcome has the weights' error, and can even pass 1.
    if measure.counts_trials and not (design.absolute and base.value > 0.5):
        return base.as_a(Proportion)
    found = Mean.of(base)
    return _per_outcome(found) if design.by_runs and isinstance(found, Mean) else found


def _per_outcome(ratio: Mean) -> Mean:
    """A ratio to a few events is skewed away from 0 by their relative error, at the least."""
    concentration = max(part.concentration for part in ratio.components.values())
    if concentration > 1 - 1e-9:
        # The only unit with an event has no residual, and a count of one is wholly uncertain.
        ratio = replace(ratio, unshared=Variance(ratio.value**2, 1))
    elif len(ratio.design.tasks) > 1:
        # Runs of a task can agree by luck, so a typical event more or less is allowed for.
        ratio = replace(ratio, unshared=Variance((ratio.value * concentration) ** 2))
    relative = min(math.sqrt(concentration), ratio.error / abs(ratio.value or ratio.error))
    sign = math.copysign(1, ratio.value)
    return replace(ratio, skew=sign * max(relative, sign * ratio.skew))
