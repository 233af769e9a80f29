"""The least rate that could be a ceiling over all rows of counts in a task.

Rows that no role names are pooled, yet they may be seeds or sites that differ. No claim is then
tighter than this ceiling. It inverts the likelihood-ratio test that every row's rate is at most p,

    sum(deviance of each row above p)  against chi-bar-squared,

of Kudo (1963), "A multivariate analogue of the one-sided test". Unlike a test that the rows differ,
it can only rise with a worse outcome. If they differ by chance alone, the pooled bound is higher.
"""

import numpy as np
from scipy import special

from trialwise.broadcast import add_by, inner, reciprocal
from trialwise.inference.design import Design
from trialwise.stats.arrays import Floats, Mask

_LEVEL = 0.1
"""Lenient, since a ceiling matters only once it passes the pooled bound too."""
_HALVINGS = 40
"""Of the bisection, for twelve digits."""


def row_ceiling(design: Design, upper: bool) -> float:
    """The estimate, with each task moved up to its ceiling, or else down to its floor."""
    tally, sign = design.tally, 1 if upper else -1
    if tally is None or tally.count.sum() == len(design.tasks):
        return design.value
    tasks, present = len(design.task_weights), design.tasks.keys
    most = 1 if design.measure.counts_trials else np.inf
    y = tally.y - sign / 2  # Yates's half count keeps small rows to the level.

    def is_refuted(rates: Floats) -> Mask:
        mean = rates.clip(max=most)[tally.group] * tally.x
        beyond = sign * np.maximum(sign * y, sign * mean)
        deviance = special.kl_div(beyond, mean)
        if design.measure.counts_trials:
            deviance += special.kl_div(tally.x - beyond, tally.x - mean)
        return np.asarray(add_by(tally.group, 2 * deviance * tally.count, tasks) > critical)

    # A Gamma law with the mean and variance of chi-bar-squared: 1/2 and 5/4 for each row.
    critical = 2.5 * special.gammainccinv(add_by(tally.group, tally.count, tasks) / 5, _LEVEL)
    values = np.zeros(tasks)
    values[present] = design.tasks.sum(design.y) / design.task_shares
    near = values
    if not (refuted := is_refuted(near)).any():
        return design.value
    far = np.where(refuted, (tally.y * reciprocal(tally.x)).max() * upper, values)
    for _ in range(_HALVINGS):
        middle = (near + far) / 2
        beyond = is_refuted(middle)
        near, far = np.where(beyond, middle, near), np.where(beyond, far, middle)
    return inner(design.task_shares, np.where(refuted, near, values)[present])
