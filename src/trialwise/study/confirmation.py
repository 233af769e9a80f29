"""Test a failure rule: inside against outside, as if they were two candidates."""

from dataclasses import replace

import numpy as np
import polars as pl

from trialwise.metrics import Measure
from trialwise.options import Options
from trialwise.stats.arrays import Mask
from trialwise.stats.estimator.contrast import Contrast
from trialwise.stats.estimator.estimate import Estimate
from trialwise.stats.estimator.fit import estimate_of
from trialwise.stats.estimator.footing import samples
from trialwise.study.worst import fails
from trialwise.tables.table import Table
from trialwise.tables.trials import Trials

UNITS = ("scenario", "cluster")


def confirm(
    trials: Trials, measure: Measure, inside: Mask, held: Mask, alpha: float
) -> Contrast | None:
    """Inside against outside on the held-out trials, if those show that inside is worse.

    Under importance sampling a side with few failures is almost unbounded, because its heavy
    trials might fail too, and the better the rule, the fewer failures it leaves outside. So a rule
    also passes if it holds among trials as light as those that do fail, and holds overall when
    only those can fail.
    """
    contrast = _worse_inside(trials, measure, inside, held)
    if contrast is None:
        return None
    weight, x = trials.weights, trials.outcomes[0].sizes
    heaviest = weight[fails(trials, measure)].max(initial=0)
    if not (contrast.a.counted and heaviest) or heaviest == weight.max():
        return contrast if _shown(contrast, alpha) else None
    if _shown(contrast, alpha / 2):
        return contrast
    light = _worse_inside(trials, measure, inside, held & (weight <= heaviest))
    sizes = (weight @ (x * (held & side)) / heaviest for side in (inside, ~inside))
    overall = Contrast.of(*map(_at_least, (contrast.a, contrast.b), sizes))
    return contrast if light and _shown(light, alpha / 2) and _shown(overall, alpha / 2) else None


def _shown(contrast: Contrast, alpha: float) -> bool:
    return contrast.p_value(alpha) <= alpha


def _at_least(estimate: Estimate, size: float) -> Estimate:
    return replace(estimate, independent=max(estimate.independent, size), heavy=0.0)


def _worse_inside(trials: Trials, measure: Measure, inside: Mask, among: Mask) -> Contrast | None:
    """The contrast on the trials that are marked; None unless inside looks worse."""
    if inside[among].all() or not inside[among].any():
        return None
    side = pl.Series(["outside", "inside"]).gather(inside[among].astype(np.uint8))
    kept = trials.filter(among).relabel(candidate=side, task=None)
    sides = samples(Table.of(kept, [measure], Options()).cells(), measure)
    a, b = estimate_of(sides["inside"]), estimate_of(sides["outside"])
    if any(kind in trials.keys for kind in UNITS) and min(a.units, b.units) < 2:
        return None
    worse = a.value < b.value if measure.maximize else a.value > b.value
    return Contrast.of(a, b) if worse else None
