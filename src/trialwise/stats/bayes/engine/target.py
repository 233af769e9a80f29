"""The log of prior times likelihood, as a function of the coordinates `z`."""

from typing import Any, NoReturn

import numpy as np

from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine.meter import Meter, Refusal
from trialwise.stats.bayes.engine.transform import Transform
from trialwise.stats.bayes.likelihoods import Likelihood, Points, evaluate, rows_of


def log_sum(terms: Array, axis: int = -1) -> Any:
    """log(sum(exp(terms))), with a tenth of the overhead of SciPy's."""
    top = np.maximum(terms.max(axis=axis, keepdims=True), -1e308)
    with np.errstate(divide="ignore", over="ignore"):
        return np.log(np.exp(terms - top).sum(axis=axis)) + top.squeeze(axis)


class Target:
    """The unnormalised posterior of the continuous parameters, the discrete ones summed out."""

    def __init__(self, transform: Transform, factors: tuple[Likelihood, ...], meter: Meter) -> None:
        self.transform, self.factors, self.meter = transform, factors, meter
        self.axes, self.size, self.choices = transform.axes, len(transform.axes), transform.choices
        self.improper = [name for name, prior in transform.priors.items() if not prior.proper]
        self.undefined: list[Array] = []
        """Points at which the likelihood was NaN. They count as zero until judged."""
        self.strides = np.array([8 if axis.bounds else 1e100 for axis in self.axes])
        """The longest step for each coordinate: short on a log scale, so as not to overflow."""

    def __call__(self, z: Array) -> Array:
        """The log density of each row of `z`."""
        logp = self.raw(z)
        if (undefined := np.isnan(logp)).any():
            self.undefined.append(z[undefined])
            logp[undefined] = -np.inf
        return np.where(self.holds(z), logp, -np.inf)

    def raw(self, z: Array) -> Array:
        """The log density, NaN where the likelihood is."""
        logp = np.empty(len(z))
        for rows in self.batches(len(z)):
            table = self.table(z[rows])
            if (infinite := (table == np.inf).any(axis=1)).any():
                point = _text(self._faulty_point(z[rows][infinite][0]))
                self.refuse(
                    f"The log-likelihood is +inf at {point}. Keep the "
                    "priors away from where it has no bound."
                )
            logp[rows] = table[:, 0] if self.choices == 1 else log_sum(table)
        return logp

    def batches(self, count: int) -> list[slice]:
        """Rows of `z` to take together: many, but few enough for the processor's cache."""
        step = max(min(2**13, 2**19 // self.choices), 1)
        return [slice(start, start + step) for start in range(0, count, step)]

    def table(self, z: Array) -> Array:
        """The log density with a row for each point, and a column for each discrete choice."""
        return self._times_likelihood(*self.transform.forward(z)).reshape(len(z), self.choices)

    def log_likelihood(self, z: Array) -> Array:
        """The log-likelihood at the best discrete choice."""
        points, log_prior = self.transform.forward(z)
        logp = self._times_likelihood(points, np.where(log_prior > -np.inf, 0.0, -np.inf))
        return np.asarray(np.fmax(logp, -np.inf).reshape(len(z), -1).max(axis=1))

    def joint(self, points: Points, prior: bool = True) -> Array:
        """The log of prior times likelihood in the parameters themselves, or of the likelihood."""
        log_prior = self.transform.log_prior(points)
        log_prior = log_prior if prior else np.where(log_prior > -np.inf, 0.0, -np.inf)
        return np.fmax(self._times_likelihood(points, log_prior), -np.inf)

    def _times_likelihood(self, points: Points, log_prior: Array) -> Array:
        """Add the log-likelihood in place. It is not asked about what the prior rules out."""
        possible = log_prior > -np.inf
        count, rows = int(possible.sum()), slice(None) if possible.all() else possible
        self.meter.require(count)
        *earlier, last = self.factors
        points = rows_of(points, rows)
        with np.errstate(invalid="ignore", over="ignore"):
            for factor in earlier:
                log_prior[rows] += factor.total(points, count)
            log_prior[rows] += last.total(points, count, self.meter.add)
        return log_prior

    def given(self, z: Array) -> Array:
        """The probability of each discrete choice, at each row of `z`."""
        if self.choices == 1:
            return np.ones((len(z), 1))
        table = np.fmax(self.table(z), -1e300)
        return np.asarray(np.exp(table - log_sum(table)[:, None]))

    def holds(self, z: Array) -> Any:
        """Whether each row of `z` is within what floats can resolve."""
        limits = [axis.limits.tolist() for axis in self.axes]
        # Nearly always, one look at the extremes settles it.
        if not z.size or max(limits)[0] <= z.min() <= z.max() <= min(high for _, high in limits):
            return np.ones(len(z), bool)
        least, most = np.transpose(limits)
        return ((z >= least) & (z <= most)).all(axis=1)

    def first_frame(self) -> Array:
        """A frame for Newton's method to start from, far narrower than the prior."""
        widths = np.array([axis.width for axis in self.axes])
        return np.asarray(np.diag(np.where(widths > 0, widths, 1)) / 30)

    def afford(self, wanted: int, share: float, points: float = 1) -> int:
        """How many of `wanted` things, at so many `points` each, a share of the budget buys."""
        return self.meter.afford(wanted, points * self.choices, share)

    def under(self, transform: Transform) -> "Target":
        """The same posterior in other coordinates."""
        return Target(transform, self.factors, self.meter)

    def _faulty_point(self, z: Array) -> Points:
        """The parameters at `z`, with the first choice at which the density is NaN or infinite."""
        choice = (~(self.table(z[None])[0] < np.inf)).argmax()
        return self.transform.forward(z[None], np.array([choice]))[0]

    def refuse_nan(self, z: Array) -> NoReturn:
        """Report a NaN at `z`, or the user's own error if that is what lies behind it."""
        point = self._faulty_point(z)
        for factor in (factor for factor in self.factors if not factor.vectorized):
            evaluate(factor.function, False, {name: point[name] for name in factor.names})
        raise Refusal(
            f"The log-likelihood is NaN at {_text(point)}. Check the data for NaN, bound the prior "
            "to where the formula holds, or return -inf for impossible values. "
            "scipy.special.xlogy avoids 0 * log(0)."
        )

    def refuse(self, cause: str) -> NoReturn:
        """Give up, adding the likeliest cause if it applies."""
        if self.improper:
            names = ", ".join(self.improper)
            cause += f" The posterior may be improper: bound the prior of {names}."
        raise Refusal(cause)


def _text(point: Points) -> str:
    texts = {name: ", ".join(f"{value:.6g}" for value in x.flat) for name, x in point.items()}
    named = (f"{n}={text}" if point[n].ndim == 1 else f"{n}=[{text}]" for n, text in texts.items())
    return ", ".join(named) or "its fixed values"
