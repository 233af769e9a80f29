"""Prior times likelihood, as one function of unbounded coordinates."""

from collections.abc import Mapping
from copy import copy
from typing import Any, NoReturn

import numpy as np

from trialwise.errors import InputError
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.axes import Axis
from trialwise.stats.bayes.likelihoods import Likelihood, Points
from trialwise.stats.distributions import MOST_VALUES, Distribution

_MOST_MIXED_VALUES = 5000


def log_sum(terms: Array, axis: int = -1) -> Any:
    """log(sum(exp(terms))), with a tenth of the overhead of SciPy's."""
    top = np.maximum(terms.max(axis=axis, keepdims=True), -1e308)
    with np.errstate(divide="ignore", over="ignore"):
        return np.log(np.exp(terms - top).sum(axis=axis)) + top.squeeze(axis)


class Target:
    """The unnormalised posterior of the continuous parameters, the discrete ones summed out.

    `reach` widens the range of those discrete priors that have no end.
    """

    def __init__(
        self, priors: Mapping[str, Distribution], factors: tuple[Likelihood, ...], reach: int = 0
    ) -> None:
        self.priors, self.factors = priors, factors
        self.axes = [Axis(name, prior) for name, prior in priors.items() if not prior.discrete]
        self.improper = [name for name, prior in priors.items() if not prior.proper]
        self.undefined: list[Array] = []
        """Points at which the likelihood was NaN. They count as zero until judged."""
        discrete = {name: prior for name, prior in priors.items() if prior.discrete}
        ample = 1 if self.axes else int(2 ** (14 / max(len(discrete), 1)))
        values = {name: _values(prior, ample, reach) for name, prior in discrete.items()}
        self.choices = int(np.prod([float(len(v)) for v in values.values()]))
        most = _MOST_MIXED_VALUES if self.axes else MOST_VALUES
        if self.choices > most:
            self.refuse(
                f"The sum over {', '.join(values)} would have {self.choices:,} terms, and at most "
                f"{most:,} are possible. Bound the priors with tw.truncate, or make one continuous."
            )
        grids = np.meshgrid(*values.values(), indexing="ij")
        self.lattice = {name: grid.ravel() for name, grid in zip(values, grids, strict=True)}
        self._lattice_prior = sum(priors[name].logpdf(x) for name, x in self.lattice.items())

    def plain(self) -> "Target":
        """The same target in the parameters themselves, with walls at their bounds."""
        plain = copy(self)
        plain.axes = [Axis(axis.name, axis.prior, plain=True) for axis in self.axes]
        plain.undefined = []
        return plain

    @property
    def limits(self) -> Array:
        """The least and the greatest z, as two rows."""
        return np.array([axis.limits for axis in self.axes]).reshape(-1, 2).T

    def free(self, x: Array) -> Array:
        """z for rows of parameters."""
        return np.column_stack([axis.free(x[:, i]) for i, axis in enumerate(self.axes)])

    def points(self, z: Array) -> dict[str, Array]:
        """The continuous parameters at rows of `z`."""
        return {axis.name: axis.value(z[:, i]) for i, axis in enumerate(self.axes)}

    def table(self, points: Points, count: int, prior: bool = True) -> Array:
        """Log prior times likelihood: a row for each point, a column for each discrete choice."""
        full = {name: np.repeat(x, self.choices) for name, x in points.items()}
        full |= {name: np.tile(x, count) for name, x in self.lattice.items()}
        with np.errstate(all="ignore"):
            totals: Any = sum(factor.total(full, count * self.choices) for factor in self.factors)
            totals = totals.reshape(count, self.choices)
            if not prior:
                return np.asarray(totals)
            own = sum((self.priors[n].logpdf(x) for n, x in points.items()), np.zeros(count))
            weight = own[:, None] + self._lattice_prior
            return np.where(weight == -np.inf, weight, weight + totals)

    def raw(self, z: Array) -> Array:
        """The log density of `z`, NaN where the likelihood is."""
        heights = []
        for block in np.array_split(z, 1 + max(len(z) - 1, 0) * self.choices // 2**20):
            points = self.points(block)
            table = self.table(points, len(block))
            if (table == np.inf).any():
                self.refuse(
                    f"The log-likelihood is +inf at {self.say(block[(table == np.inf).any(1)][0])}."
                    " Keep the priors away from where it has no bound."
                )
            slope = sum(axis.log_slope(points[axis.name]) for axis in self.axes)
            heights.append(slope + (table[:, 0] if self.choices == 1 else log_sum(table)))
        return np.concatenate(heights)

    def __call__(self, z: Array) -> Array:
        """The log density of `z`."""
        heights = self.raw(z)
        if (undefined := np.isnan(heights)).any():
            self.undefined.append(z[undefined])
            heights[undefined] = -np.inf
        return np.where(self.holds(z), heights, -np.inf)

    def given(self, z: Array) -> Array:
        """The probability of each discrete choice, at each row of `z`."""
        if self.choices == 1:
            return np.ones((len(z), 1))
        table = np.fmax(self.table(self.points(z), len(z)), -1e300)
        return np.asarray(np.exp(table - log_sum(table)[:, None]))

    def holds(self, z: Array) -> Any:
        """Whether each row of `z` is within what floats can resolve."""
        return ((z >= self.limits[0]) & (z <= self.limits[1])).all(axis=1)

    def say(self, z: Array) -> str:
        """One point, for a message."""
        point = self.points(z[None])
        choice = (~(self.table(point, 1)[0] < np.inf)).argmax()
        values = {n: x[0] for n, x in point.items()} | {
            n: x[choice] for n, x in self.lattice.items()
        }
        return ", ".join(f"{name}={x:.6g}" for name, x in values.items()) or "its fixed values"

    def refuse_nan(self, z: Array) -> NoReturn:
        """Report a NaN at `z`."""
        raise InputError(
            f"The log-likelihood is NaN at {self.say(z)}. Check the data for NaN, bound the prior "
            "to where the formula holds, or return -inf for impossible values. "
            "scipy.special.xlogy avoids 0 * log(0)."
        )

    def refuse(self, cause: str) -> NoReturn:
        """Give up, adding the likeliest cause if it applies."""
        if self.improper:
            cause += (
                f" The posterior may be improper: bound the prior of {', '.join(self.improper)}."
            )
        raise InputError(cause)


def _values(prior: Distribution, ample: int, reach: int) -> Array:
    """The values to sum over: `ample` or more if the prior has them, widened by `reach`."""
    (low, high), values = prior.support(), prior.bulk()
    if (values[0], values[-1]) != (low, high):
        extra = len(values) * (2**reach - 1) + max(ample - len(values), 0)
        values = np.arange(max(low, values[0] - extra), min(high, values[-1] + extra) + 1)
    return np.asarray(values[prior.logpdf(values) > -np.inf])
