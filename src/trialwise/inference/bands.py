"""Confidence bands that hold at all steps of a curve at once.

At each step the estimate has the design's own cluster-robust variance. The band is

    estimate +- c * error,  P(|T| > c) + L / pi * (1 + c ** 2 / df) ** ((1 - df) / 2) = alpha.

That is the expected number of excursions of a t process, whose roughness L is the sum of the angles
between the residuals of neighbouring steps: Telschow and Schwartzman (2022), "Simultaneous
confidence bands for functional data using the Gaussian kinematic formula". It never exceeds
Bonferroni's c.

A few runs give a very noisy variance, and among many steps one is always far too small. So
variances are pooled over nearby steps, as in Nichols and Holmes's (2002) pseudo-t, with
Satterthwaite's degrees of freedom. The pooling narrows as the runs grow in number.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from trialwise.inference.design import Design
from trialwise.inference.statistics.distribution import row_masses
from trialwise.stats.arrays import Codes, Floats

_REACH = 0.07
"""The share of the steps over which the pooling weights fall by 1 / e, with up to five runs."""
_TAILS = np.geomspace(1, 1e-5, 120)
"""Shares of alpha, among which that of a single step is sought."""


@dataclass(frozen=True)
class CurveEstimate:
    """A value at each step, and its error."""

    value: Floats
    variance: Floats
    df: float
    units: Codes | None = None
    """The clusters, if other candidates may share them."""
    residuals: Floats | None = None
    """A row for each unit and a column for each step. None if steps are independent."""

    def band(self, alpha: float) -> tuple[Floats, Floats]:
        """NaN where the data show no error."""
        if not (self.df > 0 and self.variance.max() > 0):
            return (np.full(len(self.value), np.nan),) * 2
        variance, df = self._pooled()
        reach = self._critical(alpha, df) * np.sqrt(variance)
        return self.value - reach, self.value + reach

    def less(self, other: "CurveEstimate") -> "CurveEstimate":
        """The difference, paired on the clusters that both have."""
        value, variance = self.value - other.value, self.variance + other.variance
        if not (self.df > 0 and other.df > 0):
            return CurveEstimate(value, variance, 0)
        shares = np.array([self.variance.sum(), other.variance.sum()]) / (variance.sum() or 1)
        df = 1 / (shares**2 @ [1 / self.df, 1 / other.df] or 1)
        if self.residuals is None or other.residuals is None:
            return CurveEstimate(value, variance, df)
        residuals = np.vstack([self.residuals, -other.residuals])
        if self.units is not None and other.units is not None:
            units, index = np.unique(np.append(self.units, other.units), return_inverse=True)
            if len(units) < len(index):
                residuals, df = _summed(residuals, index), min(self.df, other.df)
        return CurveEstimate(value, (residuals**2).sum(axis=0), df, None, residuals)

    @cached_property
    def _directions(self) -> Floats | None:
        """The residuals of each step, with length 1."""
        if self.residuals is None:
            return None
        return np.asarray(self.residuals / np.sqrt(np.where(self.variance > 0, self.variance, 1)))

    def _pooled(self) -> tuple[Floats, float]:
        """The variance at each step, and the degrees of freedom of a typical one."""
        steps, unit = np.arange(len(self.value)), self._directions
        reach = _REACH * len(steps) * 4 / max(self.df, 4)
        near = np.exp(-np.minimum(abs(steps - steps[:, None]) / reach, 50))
        parts = near * self.variance / near.sum(axis=1, keepdims=True)
        variance = parts.sum(axis=1)
        parts /= variance[:, None]
        overlap = own = (parts**2).sum(axis=1).mean()
        if unit is not None:
            overlap = (parts @ (unit.T @ unit) ** 2 * parts).sum(axis=1).mean()
            if self.df > 1.5:  # Squared correlations are about 1 / df by chance alone.
                overlap = max((self.df * overlap - 1) / (self.df - 1), own)
        return variance, float(self.df / overlap)

    def _critical(self, alpha: float, df: float) -> float:
        tails, unit = alpha * _TAILS, self._directions
        t = -special.stdtrit(df, tails / 2)
        angles = np.full(len(self.value) - 1, np.inf)
        if unit is not None:
            angles = np.arccos((unit[:, 1:] * unit[:, :-1]).sum(axis=0).clip(-1, 1))
        crossings = angles[:, None] / np.pi * (1 + t**2 / df) ** ((1 - df) / 2)
        errors = tails + np.minimum(crossings + 1e-300, tails).sum(axis=0)
        return float(np.interp(-np.log(alpha), -np.log(errors), t))


def mean_curve(design: Design, values: Floats) -> CurveEstimate:
    """`values` has a row for each of the design's cells, which are runs."""
    parts = row_masses(design)[:, None] * values
    return _with_error(design, parts.sum(axis=0), parts)


def interquartile_curve(design: Design, values: Floats) -> CurveEstimate:
    """At each step, the estimate and the variance of `statistics.trimmed_mean`."""
    masses, order = row_masses(design), np.argsort(values, axis=0, kind="stable")
    rising, below = np.take_along_axis(values, order, axis=0), masses[order].cumsum(axis=0)
    quarter = int(0.25 / masses.min() + 1e-6) * masses.min()
    inside = np.diff(below.clip(quarter, 1 - quarter), axis=0, prepend=quarter)
    value = (inside * rising).sum(axis=0) / inside.sum(axis=0)

    def winsorized(cut: float) -> Floats:
        at = [(below < share - 1e-12).sum(axis=0) for share in (cut + 1e-9, 1 - cut)]
        low, high = np.take_along_axis(rising, np.minimum(at, len(rising) - 1), axis=0)
        return np.asarray(masses[:, None] * values.clip(low, high) / (1 - 2 * cut))

    parts = [
        winsorized(cut) for cut in (quarter, max(quarter - (masses @ masses * 3 / 16) ** 0.5, 0))
    ]
    usual, cautious = (_with_error(design, value, each).variance for each in parts)
    return _with_error(design, value, np.where(usual > cautious, *parts))


def episode_curve(design: Design, values: Floats, variances: Floats, df: float) -> CurveEstimate:
    """The mean of lone runs, whose only error is that of each step's episodes."""
    masses = row_masses(design)
    return CurveEstimate(masses @ values, masses**2 @ variances, df)


def _with_error(design: Design, value: Floats, parts: Floats) -> CurveEstimate:
    (clustering,) = design.clusterings.values()
    assert design.cluster is not None
    pieces = clustering.residuals(parts)
    pieces[abs(pieces) <= 1e-14 * abs(parts)] = 0  # The rounding of identical values.
    variance, df = clustering.variances(pieces)
    units, index = np.unique(design.cluster, return_inverse=True)
    typical = 1 / np.mean(1 / df[variance > 0]) if len(units) > 1 and variance.any() else 0.0
    return CurveEstimate(value, variance, float(typical), units, _summed(pieces, index))


def _summed(rows: Floats, index: Codes) -> Floats:
    order = np.argsort(index, kind="stable")
    return np.add.reduceat(rows[order], np.flatnonzero(np.diff(index[order], prepend=-1)))
