"""Each run's curve as one number: `final`, `auc` or `steps_to`, over the steps that all share."""

import operator
from dataclasses import dataclass

import numpy as np

from trialwise.errors import InputError
from trialwise.grammar import Metric
from trialwise.stats.arrays import Codes, Floats, Mask
from trialwise.tables.curves.runs import Points, Runs
from trialwise.words import whole_or_decimal

FAR_EARLIER = 0.8
"""A run that ends before this share of another's last step had another budget, or broke off."""
NEAR = 0.03
"""Steps that differ by less than this share are of one age, as 10,000 and 10,240 are."""
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Summary:
    """One metric. Every array has an entry for each run."""

    metric: Metric
    points: Points
    counted: Mask
    """Whether the run has a value."""
    is_short: Mask
    """Whether it stopped far earlier than the others."""
    start: Floats
    end: Floats
    """The steps that it shares with the others."""
    value: Floats
    reached: Mask
    """For `steps_to`: whether it got there."""


def summarise(runs: Runs, points: Points, metric: Metric, drops_short: bool) -> Summary:
    """With `drops_short`, a run that stopped far earlier has no value and holds no other back."""
    group, last = _by_budget(runs, points), points.last
    arrival = _arrivals(points, metric)
    is_open = points.logged & (arrival != last)  # Else it stopped because it had got there.
    longest = _within(np.fmax, last, group)
    is_short = is_open & (last < FAR_EARLIER * longest)
    counted = points.logged & ~(is_short & drops_short)
    end = np.fmin(_within(np.fmin, np.where(counted & is_open, last, np.nan), group), longest)
    first = np.where(counted, points.first, np.nan)
    start = _within(np.fmax, first, group)
    if (late := np.flatnonzero(first > end + abs(end) * NEAR)).size:
        early = np.flatnonzero((group == group[late[0]]) & (last == end))
        raise _no_common_step(runs, points, metric, early[0], late[0])
    value = np.full(len(runs), np.nan)
    if metric.curve == "steps_to":
        value[counted] = np.fmin(arrival, end)[counted]
    else:
        start = np.minimum(start, end)
        for run in np.flatnonzero(counted).tolist():
            own = points.of_run(run)
            begin = start[run] if metric.curve == "auc" else end[run]
            value[run] = _mean_between(points.step[own], points.value[own], begin, end[run])
    return Summary(metric, points, counted, is_short, start, end, value, arrival <= end)


def _by_budget(runs: Runs, points: Points) -> Codes:
    """The groups of runs that share a last step: all, unless tasks have budgets of their own."""
    task = runs.each.codes("task")
    budgets = _within(np.fmax, points.last, task)
    differ = np.fmin.reduce(budgets) < FAR_EARLIER * np.fmax.reduce(budgets)
    return task if differ else np.zeros_like(task)


def _within(combine: np.ufunc, values: Floats, group: Codes) -> Floats:
    """For each entry, its group's least or greatest, without NaN."""
    found = np.full(group.max() + 1, np.nan)
    combine.at(found, group, values)
    return found[group]


def _arrivals(points: Points, metric: Metric) -> Floats:
    """Each run's first step at which its mean passes the metric's goal; NaN if there is none."""
    found = np.full(len(points.logged), np.nan)
    if metric.goal is not None:
        order, goal = metric.goal
        passes = np.flatnonzero(_ORDERS[order](points.value, goal))
        np.fmin.at(found, points.edges.searchsorted(passes, "right") - 1, points.step[passes])
    return found


def _mean_between(steps: Floats, values: Floats, start: float, end: float) -> float:
    """Of the line through the points."""
    if start == end:
        return float(np.interp(end, steps, values))
    knots = np.concatenate([[start], steps[(steps > start) & (steps < end)], [end]])
    heights = np.interp(knots, steps, values)
    return float((heights[1:] + heights[:-1]) @ np.diff(knots) / 2 / (end - start))


def _no_common_step(
    runs: Runs, points: Points, metric: Metric, early: int, late: int
) -> InputError:
    ended, began = map(whole_or_decimal, (points.last[early], points.first[late]))
    return InputError(
        f"{metric.text!r} ends at step {ended} for {runs.name(early)}, before it begins at step "
        f"{began} for {runs.name(late)}, so they cannot be compared at one age. Leave one out, or "
        'give `step=""` to compare them as they are. If the files are pieces of one run, give '
        "`cluster=[]`."
    )
