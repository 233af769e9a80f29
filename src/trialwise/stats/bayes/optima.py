"""The highest point of a posterior or a likelihood, and the Gaussian that touches it there."""

from dataclasses import dataclass

import numpy as np

from trialwise.errors import InputError
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine import Solution
from trialwise.stats.bayes.families import Normal
from trialwise.stats.bayes.newton import Peaks, climb, derivatives
from trialwise.stats.bayes.search import strides
from trialwise.stats.bayes.targets import Target
from trialwise.stats.hdi import Curve


@dataclass(frozen=True)
class Laplace:
    """The Gaussian with the posterior's mode and curvature. Index it by a parameter's name."""

    mean: dict[str, float]
    covariance: Array
    """In the order of `mean`."""

    def __getitem__(self, name: str) -> Normal:
        at = list(self.mean).index(name)
        return Normal(self.mean[name], float(np.sqrt(self.covariance[at, at])))


def _height(target: Target, prior: bool) -> Curve:
    """The log density in the user's own parameters, at the best discrete choice."""

    def height(z: Array) -> Array:
        table = np.fmax(target.table(target.points(z), len(z), prior), -np.inf)
        return np.where(target.holds(z), table.max(axis=1), -np.inf)

    return height


def _summit(solution: Solution, prior: bool) -> Peaks:
    target, peaks = solution.target, solution.peaks
    if not target.axes:
        return peaks
    height, z = _height(target, prior), solution.nodes()[0]
    z = z[:: 1 + len(z) // 2000]
    starts = np.vstack([peaks.centres, z[height(z).argmax()]])
    found = Peaks(starts, np.vstack([peaks.frames, peaks.frames[:1]]), height(starts))
    found = climb(height, found, strides(target), gain=1e-4)[np.arange(1)]
    return climb(height, found, strides(target), step=1e-4, gain=1e-13)


def highest(solution: Solution, prior: bool) -> dict[str, float]:
    """The maximum of the posterior, or of the likelihood, within the priors' closed bounds."""
    target, z = solution.target, _summit(solution, prior).centres[:1]
    point = target.points(z)
    table = np.fmax(target.table(point, 1, prior)[0], -np.inf)
    for i, axis in enumerate(target.axes):
        for end, limit in zip((axis.low, axis.high), axis.limits, strict=True):
            # The limit is the nearest float inside, where a formula still holds.
            moved = point | {axis.name: axis.value(np.array([limit]))}
            near = np.fmax(target.table(moved, 1, prior)[0], -np.inf)
            close = abs(z[0, i]) > 10 and (z[0, i] < 0) == (end == axis.low)
            if np.isfinite(end) and near.max() > table.max() - 1e-12 * close:
                point, table = moved, near
    best = {name: float(values[table.argmax()]) for name, values in target.lattice.items()}
    for axis in target.axes:
        ends = dict(zip(axis.value(axis.limits), (axis.low, axis.high), strict=True))
        best[axis.name] = float(ends.get(point[axis.name][0], point[axis.name][0]))
    return {name: best[name] for name in target.priors}


def laplace(solution: Solution, mode: dict[str, float]) -> Laplace:
    """The Gaussian approximation of the continuous parameters."""
    target, top = solution.target, _summit(solution, prior=True)
    if edge := [a.name for a in target.axes if mode[a.name] in (a.low, a.high)]:
        raise InputError(
            f"There is no Gaussian approximation, as the mode of {edge[0]} lies on a bound. "
            f"Use its exact distribution, post[{edge[0]!r}]."
        )
    bend = derivatives(_height(target, True), top.centres, top.frames, top.heights, 1e-3)[1][0]
    if not (np.linalg.eigvalsh(-bend) > 1e-3).all():
        raise InputError(
            "There is no Gaussian approximation, as the posterior is flat at its mode. "
            "Use the exact distributions, post[name]."
        )
    slopes = np.exp([axis.log_slope(mode[axis.name]) for axis in target.axes])
    frame = slopes[:, None] * top.frames[0]
    mean = {axis.name: mode[axis.name] for axis in target.axes}
    return Laplace(mean, frame @ np.linalg.solve(-bend, frame.T))
