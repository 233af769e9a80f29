"""A user's log-likelihood: called in batches of bounded size, and checked for shape."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from trialwise.errors import InputError
from trialwise.stats.arrays import Array

Points = Mapping[str, Array]
"""A vector of values for each parameter."""

_BATCH = 2**15
_SHAPES = (
    "Each parameter arrives as a column of shape (draws, 1). Return one term per observation, "
    "shape (draws, observations), or their total, shape (draws,), as from .sum(axis=-1)."
)


@dataclass(frozen=True)
class Likelihood:
    """A function of the parameters `names`, with a term for each observation."""

    function: Callable[..., Any]
    names: tuple[str, ...]
    observations: int

    @classmethod
    def checked(cls, function: Callable[..., Any], typical: Points) -> "Likelihood":
        """Try a function on three values of each parameter, to show up sums over the wrong axis."""
        check_names(function, list(typical), "The log-likelihood")
        if not typical:
            return cls(lambda: np.reshape(function(), (1, -1)), (), np.size(function()))
        few, more = (_tried(function, typical, rows) for rows in ([0, 0], [1, 0, 2]))
        two, three = few.shape, more.shape
        if two[:1] != (2,) or three != (3, *two[1:]) or len(two) > 2 or 0 in two:
            raise InputError(
                f"The log-likelihood returned shape {two} for 2 draws and {three} for 3. {_SHAPES}"
            )
        if np.isfinite(more).all() and not np.allclose(few, more[1], rtol=1e-5, atol=1e-5):
            raise InputError(
                f"The log-likelihood of one draw was {few[0].sum():.6g}, and {more[1].sum():.6g} "
                "among other draws. It is random, or it mixes the draws, as a sum or mean without "
                f"axis=-1 does. {_SHAPES}"
            )
        return cls(function, tuple(typical), two[1] if len(two) == 2 else 1)

    def terms(self, points: Points, count: int) -> Iterator[tuple[slice, Array]]:
        """The terms at `count` points, a batch of points at a time."""
        step = max(_BATCH // self.observations, 1)
        for start in range(0, count, step):
            batch = slice(start, min(start + step, count))
            with np.errstate(all="ignore"):
                terms = self.function(**{n: points[n][batch, None].copy() for n in self.names})
            yield batch, np.asarray(terms, float).reshape(batch.stop - start, self.observations)

    def of(self, kept: Array) -> "Likelihood":
        """The likelihood of only the observations at some positions."""
        return _Subset(
            self.function, self.names, len(np.arange(self.observations)[kept]), self, kept
        )

    def total(self, points: Points, count: int) -> Array:
        """The log-likelihood at `count` points."""
        totals = np.empty(count)
        with np.errstate(all="ignore"):
            for batch, terms in self.terms(points, count):
                totals[batch] = np.einsum("ij->i", terms)
        return totals


@dataclass(frozen=True)
class _Subset(Likelihood):
    whole: Likelihood
    kept: Array

    def terms(self, points: Points, count: int) -> Iterator[tuple[slice, Array]]:
        return ((batch, terms[:, self.kept]) for batch, terms in self.whole.terms(points, count))

    def of(self, kept: Array) -> Likelihood:
        return self.whole.of(np.arange(self.whole.observations)[self.kept][kept])


def _tried(function: Callable[..., Any], points: Points, rows: list[int]) -> Array:
    try:
        with np.errstate(all="ignore"):
            return np.asarray(function(**{n: x[rows, None] for n, x in points.items()}), float)
    except Exception as error:
        raise InputError(
            f"The log-likelihood failed: {str(error).rstrip('.')}. {_SHAPES} Hold the data in "
            "NumPy arrays, and index by a discrete parameter with .astype(int)."
        ) from error


def check_names(function: Callable[..., Any], names: Sequence[str], place: str) -> None:
    """Refuse a function that does not take exactly these parameters by name."""
    if not callable(function):
        raise InputError(f"{place} is {function!r:.60}. Give a function of the parameters.")
    signature = inspect.signature(function)
    for bind in (signature.bind_partial, signature.bind):
        try:
            bind(**dict.fromkeys(names))
        except TypeError as error:
            raise InputError(
                f"{place} takes ({', '.join(signature.parameters)}) but the priors name "
                f"({', '.join(map(str, names))}): {error}. Give each parameter one prior, "
                "under the same name."
            ) from None
