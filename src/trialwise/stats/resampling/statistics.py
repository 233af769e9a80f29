"""The five statistics by name."""

import numpy as np

from trialwise.metrics import Measure
from trialwise.stats.arrays import Floats
from trialwise.stats.resampling import bootstrap, tails
from trialwise.stats.resampling.limits import Bounded
from trialwise.stats.resampling.samples import ScoreSample, Way


def value_of(sample: ScoreSample, measure: Measure) -> float:
    """The statistic alone."""
    share = measure.share or 0.5
    match measure.statistic:
        case "iqm":
            return sample.window_mean(sample.quarter, 1 - sample.quarter)
        case "task_median":
            return float(np.median(sample.means(sample.values, sample.task)))
        case "cvar" if measure.maximize:
            return sample.window_mean(0, share)
        case "cvar":
            return -sample.mirrored().window_mean(0, share)
    return tails.quantile_of(sample, share)


def bounded(sample: ScoreSample, measure: Measure, seed: int) -> Bounded:
    """The statistic with its limits. The worst scores are the highest unless it is maximized."""
    share = measure.share or 0.5
    match measure.statistic:
        case "iqm":
            return _iqm(sample, seed)
        case "task_median":
            return _task_median(sample, seed)
        case "cvar" if measure.maximize:
            return tails.low_tail_mean(sample, share)
        case "cvar":
            return tails.low_tail_mean(sample.mirrored(), share).times(-1)
    return tails.quantile(sample, share)


def _iqm(sample: ScoreSample, seed: int) -> Bounded:
    found = bootstrap.iqm(sample, seed)
    tied = sample.values[sample.at(0.25)] == sample.values[sample.at(0.75)]
    if not tied or np.mean(found.deviations != 0) > 0.025 or np.ptp(sample.values) == 0:
        return found
    # One value fills the middle half, so resamples hardly move. The quartiles still bound it.
    lower, upper = tails.quantile(sample, 0.25), tails.quantile(sample, 0.75)

    def limit(z: Floats) -> Floats:
        return np.where(z < 0, lower.limit(z), upper.limit(z))

    return Bounded(found.value, limit, lower.spread + upper.spread, lower.doubt + upper.doubt)


def _task_median(sample: ScoreSample, seed: int) -> Bounded:
    way = sample.ways[0]
    if way.name != "task":
        return bootstrap.task_median(sample, seed)
    # The tasks themselves are the units, so this is the median of a sample.
    means = sample.means(sample.values, sample.task)
    order = np.argsort(means, kind="stable")
    units = Way(way.name, np.unique(way.unit)[order], way.count)
    mass = np.full(len(means), 1 / len(means))
    return tails.quantile(ScoreSample(means[order], mass, order, (units,)), 0.5)
