"""The highest point of a posterior or a likelihood, and the Gaussian that touches it there."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from trialwise.errors import InputError
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine.checks import Solution
from trialwise.stats.bayes.engine.newton import Modes, ascend, derivatives
from trialwise.stats.bayes.engine.target import Target
from trialwise.stats.bayes.families import Normal
from trialwise.stats.bayes.likelihoods import each_draw
from trialwise.stats.hdi import Curve


@dataclass(frozen=True)
class Laplace:
    """The Gaussian with the posterior's mode and curvature. Index it by "mu" or "theta[2]"."""

    mean: dict[str, float]
    covariance: Array
    """In the order of `mean`."""

    def __getitem__(self, label: str) -> Normal:
        at = list(self.mean).index(label)
        return Normal(self.mean[label], float(np.sqrt(self.covariance[at, at])))


def _table(target: Target, z: Array, prior: bool) -> Array:
    """The log density in the user's own parameters, with a column for each discrete choice."""
    table = target.joint(target.transform.forward(z)[0], prior).reshape(len(z), -1)
    return np.where(target.holds(z)[:, None], table, -np.inf)


def _log_density(target: Target, prior: bool) -> Curve:
    return lambda z: _table(target, z, prior).max(axis=1)


def _maximum(solution: Solution, prior: bool) -> Modes:
    target, modes = solution.target, solution.modes
    if not target.size:
        return modes
    log_density, z = _log_density(target, prior), solution.nodes()[0]
    z = z[:: 1 + len(z) // 2000]
    starts = np.vstack([modes.centres, z[log_density(z).argmax()]])
    found = Modes(starts, np.vstack([modes.frames, modes.frames[:1]]), log_density(starts))
    found = ascend(log_density, found, target.strides, gain=1e-4)[:1]
    return ascend(log_density, found, target.strides, step=1e-4, gain=1e-13)


def highest(solution: Solution, prior: bool) -> dict[str, Any]:
    """The maximum of the posterior, or of the likelihood, within the priors' closed bounds."""
    target, z = solution.target, _maximum(solution, prior).centres[:1]
    table, on_bounds = _table(target, z, prior), {}
    for i, axis in enumerate(target.axes):
        for end, limit in zip((axis.low, axis.high), axis.limits, strict=True):
            if not np.isfinite(end):
                continue
            # The limit is the nearest float inside, where a formula still holds.
            moved = np.where(np.arange(target.size) == i, limit, z)
            near = _table(target, moved, prior)
            close = abs(z[0, i]) > 10 and (z[0, i] < 0) == (end == axis.low)
            if near.max() > table.max() - 1e-12 * close:
                z, table, on_bounds[i] = moved, near, end
    if on_bounds:  # the rest were placed while these were still creeping towards their bounds
        widths = np.linalg.norm(solution.modes.frames[0], axis=1)
        rest = Modes(
            z, np.delete(np.diag(widths), list(on_bounds), axis=1)[None], table.max(axis=1)
        )
        z = ascend(_log_density(target, prior), rest, target.strides, step=1e-4, gain=1e-13).centres
    points = target.transform.forward(z, table.argmax(axis=1))[0]
    for name, labels in target.transform.labels.items():
        for element, label in enumerate(labels):
            if (at := target.transform.axis_of(label)) in on_bounds:
                points[name].flat[element] = on_bounds[at]
    return next(each_draw(points), {})


def laplace(solution: Solution, mode: dict[str, Any]) -> Laplace:
    """The Gaussian approximation of the continuous parameters."""
    target, transform = solution.target, solution.target.transform
    mean = {
        label: float(value)
        for name in transform.columns
        for label, value in zip(transform.labels[name], np.ravel(mode[name]), strict=True)
    }
    if edge := [a.name for a in target.axes if mean[a.name] in (a.low, a.high)]:
        raise InputError(
            f"There is no Gaussian approximation, as the mode of {edge[0]} lies on a bound. "
            f"Use its exact distribution, post[{edge[0]!r}]."
        )
    top = _maximum(solution, prior=True)
    hessian = derivatives(_log_density(target, True), top.centres, top.frames, top.logp, 1e-3)[1][0]
    if not (np.linalg.eigvalsh(-hessian) > 1e-3).all():
        raise InputError(
            "There is no Gaussian approximation, as the posterior is flat at its mode. "
            "Use the exact distributions, post[name]."
        )
    steps = np.diag(np.linalg.norm(top.frames[0], axis=1)) / 200
    ends = top.centres + steps, top.centres - steps
    ahead, behind = (
        np.column_stack([transform.points(z)[n] for n in transform.columns]) for z in ends
    )
    frame = (ahead - behind).T / (ends[0] - ends[1]).diagonal() @ top.frames[0]
    return Laplace(mean, frame @ np.linalg.solve(-hessian, frame.T))
