"""Test a failure rule: inside against outside, as if they were two candidates."""

import numpy as np
import polars as pl

from trialwise.inference.contrasts.contrast import Contrast
from trialwise.inference.contrasts.methods import compare
from trialwise.inference.counts import Count
from trialwise.inference.exact_tests import compare_proportions, compare_rates
from trialwise.inference.fit import fit_metric
from trialwise.metrics import Measure
from trialwise.options import Options
from trialwise.stats.arrays import Mask
from trialwise.study.worst import fails
from trialwise.tables.table import Table
from trialwise.tables.trials import Trials

UNIT_ROLES = ("scenario", "cluster")
"""The roles whose labels make rows dependent."""


def confirm(
    trials: Trials, measure: Measure, inside: Mask, held_out: Mask, alpha: float
) -> Contrast | None:
    """Inside against outside on the held-out trials; None unless inside is significantly worse.

    Under importance sampling, a side with few failures has a very wide interval, because its trials
    of large weight might fail too. A good rule leaves few failures outside, so the usual test loses
    its power. Half of `alpha` then goes to a second test, which takes trials heavier than any that
    failed as unable to fail. The rule must hold both among the lighter trials, and overall by an
    exact test on effective counts.
    """
    contrast = _worse_inside(trials, measure, inside, held_out)
    if contrast is None:
        return None
    weight, x = trials.weights, trials.outcomes[0].sizes
    heaviest = weight[fails(trials, measure)].max(initial=0)
    a, b = contrast.a, contrast.b
    if not (isinstance(a, Count) and isinstance(b, Count) and 0 < heaviest < weight.max()):
        return contrast if contrast.p_value <= alpha else None
    if contrast.p_value <= alpha / 2:
        return contrast
    light = _worse_inside(trials, measure, inside, held_out & (weight <= heaviest))
    sizes = (weight @ (x * (held_out & side)) / heaviest for side in (inside, ~inside))
    counts = [(side.value * size, size) for side, size in zip((a, b), sizes, strict=True)]
    more, less = counts if a.value > b.value else counts[::-1]
    overall = 2 * (compare_rates if a.is_rate else compare_proportions)(*more, *less)
    return contrast if light and max(light.p_value, overall) <= alpha / 2 else None


def _worse_inside(trials: Trials, measure: Measure, inside: Mask, among: Mask) -> Contrast | None:
    """The contrast on the trials that are marked; None unless inside looks worse."""
    if inside[among].all() or not inside[among].any():
        return None
    side = pl.Series(["outside", "inside"]).gather(inside[among].astype(np.uint8))
    kept = trials.filter(among).relabel(candidate=side, task=None)
    sides = fit_metric(Table.of(kept, [measure], Options()).cells(), measure).own
    a, b = sides["inside"], sides["outside"]
    if any(kind in trials.keys for kind in UNIT_ROLES) and min(a.units, b.units) < 2:
        return None
    worse = a.value < b.value if measure.maximize else a.value > b.value
    return compare(a, b) if worse else None
