"""The weighted empirical distribution of one candidate's scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from trialwise.broadcast import product
from trialwise.inference.design import Design
from trialwise.stats.arrays import Codes, Floats


@dataclass(frozen=True)
class EmpiricalDistribution:
    """Scores in ascending order, each with its share of the whole."""

    values: Floats
    mass: Floats
    rows: Codes
    """Where each came from."""

    @classmethod
    def of(cls, values: Floats, mass: Floats, tail: float = 0.5) -> "EmpiricalDistribution":
        """Masses need not sum to 1, as likelihood ratios do not: those near `tail` are kept."""
        order = np.argsort(values, kind="stable")
        mass = mass[order]
        if abs(mass.sum() - 1) > 1e-9:
            inward = 1 if tail <= 0.5 else -1
            reached = np.minimum(np.cumsum(mass[::inward]), 1)
            reached[-1] = 1
            mass = np.diff(reached, prepend=0)[::inward]
        return cls(values[order], mass, order)

    @cached_property
    def cumulative(self) -> Floats:
        return np.cumsum(self.mass)

    @cached_property
    def step(self) -> float:
        """The mass of the lightest row: 1 / n where all are alike."""
        return max(float(self.mass.min()), 1e-11)

    @property
    def quarter(self) -> float:
        """A quarter of the mass, rounded down to whole rows as in `scipy.stats.trim_mean`."""
        return int(0.25 / self.step + 1e-6) * self.step

    def mirrored(self) -> "EmpiricalDistribution":
        """The distribution of -x."""
        return EmpiricalDistribution(-self.values[::-1], self.mass[::-1], self.rows[::-1])

    def at(self, share: float) -> int:
        """The first row at which the cumulative share reaches this one."""
        return min(int(np.searchsorted(self.cumulative, share - 1e-12)), len(self.values) - 1)

    def window_mean(self, start: float, end: float) -> float:
        """The mean of the values that lie between two cumulative shares."""
        inside = np.diff(np.clip(self.cumulative, start, end), prepend=start)
        inside[inside < 1e-6 * np.minimum(self.mass, end - start)] = 0  # Rounding, not a share.
        anchor = self.values[inside.argmax()]
        return float(anchor + inside @ (self.values - anchor) / inside.sum())

    def quantile(self, share: float) -> float:
        """With equal weights, this is `numpy.quantile`."""
        start = share * (1 - self.step)
        return self.window_mean(start, start + self.step)

    def share_above(self, thresholds: Any) -> Any:
        above = np.append(np.cumsum(self.mass[::-1])[::-1], 0)
        return above[np.searchsorted(self.values, thresholds, "right")] / above[0]


def row_masses(design: Design) -> Floats:
    """What a row's score is multiplied by in the design's mean."""
    return product(design.weights, design.sums.wx)


def least_size(design: Design) -> float:
    """The effective sample size at intracluster correlation 1, which is its minimum."""
    masses = row_masses(design)
    varying = [each for each in design.clusterings.values() if len(each.units) > 1]
    return round(1 / max((each.by_unit(masses).max() for each in varying), default=1), 6)
