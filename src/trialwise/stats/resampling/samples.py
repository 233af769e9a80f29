"""A weighted sample of scores, and how far its independent units disagree."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from trialwise.stats.arrays import Codes, Floats, renumber
from trialwise.stats.estimator.arithmetic import add_by
from trialwise.stats.estimator.leverage import freedom, freedom_of_weights, shrinkage


@dataclass(frozen=True)
class Way:
    """One way of dividing rows into independent units: by scenario, by cluster or one by one.

    Samples whose ways have the same name are paired by unit.
    """

    name: str
    unit: Codes
    count: int
    """Units are numbered below this, in every sample that shares the way."""

    def homes(self, group: Codes) -> Codes:
        """For each unit, the group of one of its rows."""
        home = np.zeros(self.count, np.intp)
        home[self.unit] = group
        return home

    def lies_within(self, group: Codes) -> bool:
        """Whether no unit has rows in two groups."""
        return bool((self.homes(group)[self.unit] == group).all())


@dataclass(frozen=True)
class Layout:
    """How a way's units lie in the tasks."""

    way: Way
    stratum: Codes
    """A row's task. Tasks with one unit show no spread of their own, so they share a stratum."""
    lever: Floats
    """A row's mass, raised to make up for its unit's pull on the stratum's mean."""
    family: Codes
    """By unit: its stratum, or 0 for all if any unit spans strata."""
    df: Floats
    """By family."""
    noise: Floats
    """By unit: the sum of its rows' squared masses."""
    heaviest: float
    """The largest mass of a unit."""


@dataclass(frozen=True)
class Spread:
    """The error of a weighted mean, as a residual for each unit of each way."""

    residuals: dict[str, Floats]
    layouts: dict[str, Layout]

    @cached_property
    def variance(self) -> float:
        return sum(float(r @ r) for r in self.residuals.values())

    @cached_property
    def df(self) -> float:
        """Satterthwaite's degrees of freedom: a task that holds most of the noise sets them."""
        if self.variance == 0:
            return min(float(layout.df.sum()) for layout in self.layouts.values())
        inverse = 0.0
        for name, residuals in self.residuals.items():
            layout = self.layouts[name]
            shares = np.bincount(layout.family, residuals**2, len(layout.df)) / self.variance
            least = shares.sum() ** 2 / freedom_of_weights(layout.noise, residuals)
            inverse += max(float(shares**2 @ (1 / layout.df)), least)
        return 1 / inverse

    def __add__(self, other: Spread) -> Spread:
        residuals = dict(self.residuals)
        for name, theirs in other.residuals.items():
            residuals[name] = residuals.get(name, 0) + theirs
        layouts = other.layouts | self.layouts
        for name in sorted(self.residuals.keys() & other.residuals.keys()):
            if not self.residuals[name] @ other.residuals[name]:
                # The same column, but no unit in common: each side brings its own freedom.
                del residuals[name]
                residuals |= {name: self.residuals[name], f"{name}'": other.residuals[name]}
                layouts[f"{name}'"] = other.layouts[name]
        return Spread(residuals, layouts)

    def times(self, factor: float) -> Spread:
        return Spread({name: factor * r for name, r in self.residuals.items()}, self.layouts)

    def covariance(self, other: Spread) -> float:
        shared = self.residuals.keys() & other.residuals.keys()
        return sum(float(self.residuals[name] @ other.residuals[name]) for name in sorted(shared))


@dataclass(frozen=True)
class ScoreSample:
    """One candidate's scores in ascending order, each with its share of the whole."""

    values: Floats
    mass: Floats
    task: Codes
    """Numbered from 0, without gaps."""
    ways: tuple[Way, ...]
    """Two where clusters and scenarios are crossed; their variances add."""

    @cached_property
    def cumulative(self) -> Floats:
        return np.cumsum(self.mass)

    @cached_property
    def layouts(self) -> dict[str, Layout]:
        return {way.name: self._layout(way) for way in self.ways}

    @cached_property
    def step(self) -> float:
        """The mass of the lightest row: 1 / n where all are alike."""
        return max(float(self.mass.min()), 1e-9)

    @property
    def quarter(self) -> float:
        """A quarter of the mass, rounded down to whole rows as in `scipy.stats.trim_mean`."""
        return int(0.25 / self.step + 1e-6) * self.step

    @property
    def least_size(self) -> float:
        """Any share is known as well as from this many trials, however alike a unit's rows are."""
        return round(1 / max(layout.heaviest for layout in self.layouts.values()), 6)

    def mirrored(self) -> ScoreSample:
        """The sample of -x."""
        ways = tuple(Way(way.name, way.unit[::-1], way.count) for way in self.ways)
        return ScoreSample(-self.values[::-1], self.mass[::-1], self.task[::-1], ways)

    def means(self, scores: Floats, group: Codes) -> Floats:
        """The weighted mean of a score in each group."""
        return np.bincount(group, self.mass * scores) / np.bincount(group, self.mass)

    def centred(self, scores: Floats, layout: Layout) -> Floats:
        """Each score less its stratum's mean; exactly 0 where a stratum's scores are equal."""
        anchor = np.empty(layout.stratum.max() + 1)
        anchor[layout.stratum] = scores
        shifted = scores - anchor[layout.stratum]
        return shifted - self.means(shifted, layout.stratum)[layout.stratum]

    def spread(self, scores: Floats) -> Spread:
        """The error of `mass @ scores`."""
        residuals: dict[str, Floats] = {}
        for name, layout in self.layouts.items():
            pulls = layout.lever * self.centred(scores, layout)
            residuals[name] = np.asarray(
                np.bincount(layout.way.unit, pulls, layout.way.count), float
            )
        return Spread(residuals, self.layouts)

    def window_mean(self, start: float, end: float) -> float:
        """The mean of the values that lie between two cumulative shares."""
        inside = np.diff(np.clip(self.cumulative, start, end), prepend=start)
        inside[inside < 1e-6 * np.minimum(self.mass, end - start)] = 0  # Rounding, not a share.
        anchor = self.values[inside.argmax()]
        return float(anchor + inside @ (self.values - anchor) / inside.sum())

    def at(self, share: float) -> int:
        """The first row at which the cumulative share reaches this one."""
        return min(int(np.searchsorted(self.cumulative, share - 1e-12)), len(self.values) - 1)

    def _layout(self, way: Way) -> Layout:
        stratum, leverage = self.task, self._leverage(way, self.task)
        if (lone := leverage == 1).any():
            # A single lone task has no peer to differ from, so it joins another task.
            peer = 0 if np.ptp(self.task[lone]) else self.task[lone.argmin()] + 1
            stratum = renumber(np.where(lone, peer, self.task + 1))
            leverage = self._leverage(way, stratum)
        lever = self.mass / shrinkage(leverage)
        family = way.homes(stratum) * way.lies_within(stratum)
        mass = np.bincount(way.unit, self.mass, way.count)
        df = freedom(np.bincount(family, mass**2) / np.bincount(family, mass) ** 2)
        noise = add_by(way.unit, self.mass**2, way.count)
        return Layout(way, stratum, lever, family, df, noise, float(mass.max()))

    def _leverage(self, way: Way, stratum: Codes) -> Floats:
        """By row: its unit's share of its stratum."""
        cell = way.unit
        if not way.lies_within(stratum):
            cell = renumber(way.unit * (stratum.max() + 1) + stratum)
        return np.bincount(cell, self.mass)[cell] / np.bincount(stratum, self.mass)[stratum]


def widened(z: Any, df: Any) -> Any:
    """The Student t quantile that leaves the same tail as this normal score."""
    return np.copysign(special.stdtrit(df, special.ndtr(-np.abs(z))), z)
