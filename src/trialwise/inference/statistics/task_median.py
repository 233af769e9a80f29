"""The median of the task means, with a parametric bootstrap of those means.

The median of noisy means is biased, and no bootstrap shows by how much. As a correction of our own,
the tasks that could be the median show it: the truth lies towards their mean, as far as noise
explains their spread.
"""

from dataclasses import dataclass, replace

import numpy as np

from trialwise.inference.estimate import Estimate, Mean
from trialwise.inference.statistics.distribution import row_masses
from trialwise.inference.statistics.linearised import LinearisedWorstCase
from trialwise.inference.student import Variance
from trialwise.inference.worst_case import joint_bound
from trialwise.stats.arrays import Codes, Floats

_RESAMPLES = 500
"""Each is also used with its sign reversed."""
_BIAS_FACTOR = 1.5
"""A bias moves a limit by all of itself, and added in quadrature it would move it by less."""


@dataclass(frozen=True)
class TaskMedianWorstCase(LinearisedWorstCase):
    """The bound on the mean of the tasks, each weighted by its chance of being the median."""

    value: float
    masses: Floats

    def is_fixed(self, upper: bool) -> bool:
        return False  # Which task is the median is estimated, so the usual bound must hold too.

    def bound(self, alpha: float, upper: bool, growth: float = 1.0, missing: float = 0.0) -> float:
        scores = self.design.sums.y
        samples = self.samples_of(self.masses * scores, self.masses)
        worst = dict.fromkeys(samples, self.worst_value(upper, growth))
        if missing:  # The empty rows may all lie in the task that is the median.
            whole = self.design.whole()
            empty, runs = (whole.tasks.sum(each) for each in (whole.sums.empty, whole.sums.runs))
            shares = (empty / runs)[np.isin(whole.tasks.keys, self.design.tasks.keys)]
            missing = max(missing, float(shares @ self.design.tasks.sum(self.masses)))
        bound = joint_bound(samples, worst, alpha, upper, growth, missing)
        return self.value + bound - float(self.masses @ scores)


def task_means(values: Floats, mass: Floats, task: Codes) -> Floats:
    totals = np.bincount(task, mass)
    return np.asarray(np.bincount(task, mass * values)[totals > 0] / totals[totals > 0])


def estimate_task_median(base: Estimate) -> Estimate:
    design, masses = base.design, row_masses(base.design)
    means = task_means(design.sums.y, masses, design.task)
    value = float(np.median(means))
    residuals = ((each, each.residuals(design.y)) for each in design.clusterings.values())
    noise = sum(each.strata.sum(found**2) for each, found in residuals) / design.task_shares**2

    # The resamples only integrate over the noise, so a fixed seed serves.
    normals = np.random.default_rng(0).standard_normal((_RESAMPLES, len(means)))
    moved = means - value + np.vstack([normals, -normals]) * np.sqrt(noise)
    middle = np.sort(moved, axis=1)[:, [(len(means) - 1) // 2, len(means) // 2]]
    turns = ((moved >= middle[:, :1]) & (moved <= middle[:, 1:])).mean(axis=0)
    turns /= turns.sum()
    masses = masses * design.tasks.repeat(turns / design.task_shares)
    found = replace(
        base,
        value=value,
        components=design.components(masses * design.sums.y),
        worst=TaskMedianWorstCase(design, value, masses),
    )
    linear = (moved - (means - value)) @ turns
    rest = float(np.mean((middle.mean(axis=1) - linear) ** 2))
    rest += (_BIAS_FACTOR * _bias(means - value, noise)) ** 2
    return Mean.of(replace(found, unshared=Variance(rest, found.variance.df)))


def _bias(offsets: Floats, noise: Floats) -> float:
    usual = float(np.quantile(noise, 0.75))
    near = offsets**2 <= 4 * (noise + usual)
    if near.sum() < 2 or not usual:
        return 0.0
    explained = noise[near].mean() / max(offsets[near].var(ddof=1), noise[near].mean(), 1e-300)
    return float(min(abs(explained * offsets[near].mean()), usual**0.5))
