"""Functions of the parameters: derived quantities, predictions and posterior predictive checks."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from trialwise.errors import InputError, suggest
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.likelihoods import Points, each_draw, evaluate, rows_of
from trialwise.stats.bayes.results.marginals import Marginals
from trialwise.stats.bayes.results.sampled import Sampled
from trialwise.stats.checks import numbers
from trialwise.stats.distributions import Distribution, Finite
from trialwise.stats.hdi import check_region

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Prediction:
    """A function's value at each of some points `x`, under each draw of the parameters."""

    x: Array
    draws: Array
    """A row for each draw, and a column for each point."""
    level: float = 0.95

    @property
    def mean(self) -> Array:
        """The posterior mean at each point."""
        return np.asarray(self.draws.mean(axis=0))

    @property
    def median(self) -> Array:
        """The posterior median at each point."""
        return np.asarray(np.median(self.draws, axis=0))

    @property
    def std(self) -> Array:
        """The posterior standard deviation at each point."""
        return np.asarray(self.draws.std(axis=0, ddof=1))

    @property
    def low(self) -> Array:
        """The lower end of the band at `level`."""
        return self.band()[0]

    @property
    def high(self) -> Array:
        """The upper end of the band at `level`."""
        return self.band()[1]

    def band(self, level: float | None = None) -> tuple[Array, Array]:
        """The equal-tailed interval at each point. It holds there, not at all points at once."""
        check_region(level := self.level if level is None else level)
        low, high = np.quantile(self.draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
        return low, high

    def summary(self) -> "pl.DataFrame":
        """A row for each point: x, mean, sd, median, low and high."""
        import polars as pl

        columns = self.x, self.mean, self.std, self.median, *self.band()
        return pl.DataFrame(
            dict(zip(("x", "mean", "sd", "median", "low", "high"), columns, strict=True))
        )

    def __repr__(self) -> str:
        return f"Prediction with {100 * self.level:g}% bands\n{self.summary()}"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


@dataclass(frozen=True)
class PredictiveCheck:
    """A statistic of the data beside the same statistic of data simulated from the posterior."""

    replicated: Array
    """The statistic of each simulated data set."""
    observed: Array | float | None
    """That of the real data: one for each draw, if the statistic takes parameters."""

    @property
    def p_value(self) -> float:
        """The probability of a statistic above the observed one, counting ties as half."""
        if self.observed is None:
            raise InputError("A p-value needs the data: post.check(simulate, statistic, observed).")
        return float(np.mean(np.sign(self.replicated - self.observed) + 1) / 2)

    def __repr__(self) -> str:
        low, high = np.quantile(self.replicated, [0.025, 0.975])
        simulated = f"95% of simulated data sets give {low:.4g} to {high:.4g}."
        if self.observed is None:
            return f"{simulated} Give the observed data for a p-value."
        misfit = min(self.p_value, 1 - self.p_value) < 0.025
        verdict = "The model does not reproduce it" if misfit else "That shows no misfit"
        return (
            f"The statistic is {np.mean(self.observed):.4g}; {simulated} "
            f"{verdict} (p = {self.p_value:.3g})."
        )


def derive(
    function: Callable[..., Any], points: Points, weights: Array, penalty: float | None
) -> Any:
    """The distribution of a function of weighted points. With no `penalty`, they are discrete."""
    function, points = _bind(function, points)

    def call(some: Points) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(function(**{name: x.copy() for name, x in some.items()}), float)

    def distribution(x: Array) -> Distribution:
        listed = Finite(x, weights)
        lumpy = listed.masses.max() > max(0.01, 4 * weights.max()) or np.array_equal(x, x.round())
        return listed if lumpy or not penalty else Sampled(x, weights, penalty=penalty)

    values = call(points)
    if values.shape[:1] != weights.shape or values.ndim > 2 or not np.isfinite(values).all():
        raise InputError(
            "The derived quantity must be finite, and one number or vector for each draw, but "
            f"for {len(weights)} draws it has shape {values.shape}, with "
            f"{np.sum(~np.isfinite(values))} values NaN or infinite."
        )
    _refuse_mixing(call, points, values)
    if values.ndim == 1:
        return distribution(values)
    return Marginals(lambda i: distribution(values[:, i]), values.shape[1])


def predict(
    function: Callable[..., Any], draws: Points, x: Any, level: float, rng: np.random.Generator
) -> Prediction:
    """The function's values under each draw."""
    check_region(level)
    at = None if x is None else numbers("x", x)
    values = _for_each_draw(function, draws, x=at, rng=rng)
    if at is not None and len(at) != values.shape[1]:
        raise InputError(f"x has {len(at)} points, but the function gives {values.shape[1]}.")
    return Prediction(np.arange(values.shape[1]) if at is None else at, values, level)


def check(
    simulate: Callable[..., Any],
    statistic: Callable[..., Any],
    observed: Any,
    draws: Points,
    rng: np.random.Generator,
) -> PredictiveCheck:
    """The statistic of a data set simulated under each draw, and of the observed one."""
    data = _for_each_draw(simulate, draws, rng=rng)
    replicated = _statistics(statistic, data, draws)
    if observed is None:
        return PredictiveCheck(replicated, None)
    if len(real := numbers("observed", observed)) != data.shape[1]:
        raise InputError(
            f"observed has {len(real)} values, but simulate gives {data.shape[1]}. Give the data "
            "themselves, and simulate as many."
        )
    actual = _statistics(statistic, np.tile(real, (len(data), 1)), draws)
    return PredictiveCheck(replicated, actual if np.ptp(actual) else float(actual[0]))


def _bind(
    function: Callable[..., Any], points: Points, **extras: Any
) -> tuple[Callable[..., Any], Points]:
    """The function with those `extras` that it names filled in, and the points that it takes."""
    if not callable(function):
        raise InputError(f"{function!r:.60} is no function. Give a function of the parameters.")
    taken = inspect.signature(function).parameters
    given = {n: x for n, x in extras.items() if n in taken and n not in points and x is not None}
    named = [p for p in taken.values() if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    for name in (p.name for p in named if p.default is p.empty and p.name not in {*points, *given}):
        raise InputError(f"There is no parameter {name!r}. {suggest(name, points)}")
    takes_all = any(p.kind is p.VAR_KEYWORD for p in taken.values())
    return partial(function, **given), {n: x for n, x in points.items() if takes_all or n in taken}


def _refuse_mixing(call: Callable[[Points], Array], points: Points, values: Array) -> None:
    """Refuse a function whose value for a draw depends on the other draws, unless it is random."""
    rounding = 1e-9 * np.median(abs(values[:: 1 + len(values) // 100]))
    for row in np.linspace(0, len(values) - 1, 5, dtype=int):
        alone, again = (call(rows_of(points, [row, row]))[0] for _ in range(2))
        same = np.allclose(alone, values[row], 1e-5, rounding)
        if not same and np.array_equal(alone, again, equal_nan=True):
            raise InputError(
                "The function mixes the draws: its value for one changes with the others, as with "
                "np.max([a, b]) or a.sum(). Work within a draw: np.maximum(a, b), or axis=-1."
            )


def _for_each_draw(function: Callable[..., Any], draws: Points, **extras: Any) -> Array:
    """A row of values for each draw, from a function of columns, or else of single draws."""
    (function, points), count = _bind(function, draws, **extras), len(next(iter(draws.values())))
    if not points:
        return np.array([function() for _ in range(count)], float).reshape(count, -1)
    try:
        # Two sizes, so that a row of data is not mistaken for a column of draws.
        shapes = [evaluate(function, True, rows_of(points, slice(n))).shape for n in (2, 3)]
        vectorized = shapes[0][:1] == (2,) and shapes[1] == (3, *shapes[0][1:])
    except (TypeError, ValueError, IndexError):
        vectorized = False
    values = evaluate(function, vectorized, points)
    if undefined := np.isnan(values).sum():
        raise InputError(f"The function gave NaN {undefined:,} times. Make it hold for every draw.")
    if vectorized:
        _refuse_mixing(partial(evaluate, function, True), points, values)
    return values.reshape(count, -1)


def _statistics(statistic: Callable[..., Any], data: Array, points: Points) -> Array:
    """The statistic of each row of data, given those of that draw's parameters that it names."""
    try:
        names = list(inspect.signature(statistic).parameters)[1:]
    except ValueError:  # a built-in, such as max
        names = []
    wanted = {name: points[name] for name in names if name in points}
    draws = each_draw(wanted) if wanted else ({} for _ in data)
    try:
        statistic(data[0], **next(each_draw(wanted), {}))
    except np.exceptions.AxisError:  # it was written for rows of data sets, with axis=1
        data = data[:, None]
    rows = zip(data, draws, strict=True)
    values = np.array([statistic(row, **draw) for row, draw in rows], float)
    if values.size != len(data) or np.isnan(values).any():
        raise InputError("The statistic must turn one data set into one number, as np.max does.")
    return values.ravel()
