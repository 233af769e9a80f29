"""Users' functions of the parameters: checked, then called in batches or in worker processes."""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from trialwise.errors import InputError
from trialwise.stats.arrays import Array

Points = Mapping[str, Array]
"""Values of each parameter: shape (draws,), or (draws, n) for a vector."""

_BATCH = 2**15
"""Terms, draws times observations, in one call of a vectorised likelihood."""
_SHAPES = (
    "Each parameter arrives as a column of shape (draws, 1), and a vector as (draws, n). Return "
    "one term per observation, shape (draws, observations), or their total, shape (draws,), as "
    "from .sum(axis=-1). For a function of one draw at a time, give vectorized=False."
)


class PickledByValue:
    """Pickles even if it holds a lambda, or a function from a notebook."""

    def __getstate__(self) -> bytes:
        import cloudpickle

        return bytes(cloudpickle.dumps(vars(self)))

    def __setstate__(self, state: bytes) -> None:
        import cloudpickle

        vars(self).update(cloudpickle.loads(state))


def as_columns(points: Points) -> dict[str, Array]:
    """Copies with a row for each draw, which a user's function may change."""
    return {name: x.reshape(len(x), -1).copy() for name, x in points.items()}


def each_draw(points: Points) -> Iterator[dict[str, Any]]:
    """The draws one at a time: a float for a number, and an array for a vector."""
    columns = [x.tolist() if x.ndim == 1 else x.copy() for x in points.values()]
    return (dict(zip(points, draw, strict=True)) for draw in zip(*columns, strict=True))


def rows_of(points: Points, rows: Any) -> dict[str, Array]:
    """Some of the draws."""
    return {name: x[rows] for name, x in points.items()}


def evaluate(function: Callable[..., Any], vectorized: bool, points: Points) -> Array:
    """What a function returns for all draws, from one call or from a call for each."""
    with np.errstate(all="ignore"):
        if vectorized:
            return np.asarray(function(**as_columns(points)), float)
        return np.array([function(**draw) for draw in each_draw(points)], float)


def _or_nan(function: Callable[..., Any], points: Points) -> Array:
    """A call for each draw, with NaN where Python's arithmetic raises and NumPy's would not.

    The engine tries values far out in the prior. If a NaN matters, it calls the function again
    there, and lets the error through.
    """
    rows = []
    with np.errstate(all="ignore"):
        for draw in each_draw(points):
            try:
                rows.append(np.asarray(function(**draw), float))
            except (ArithmeticError, ValueError):
                rows.append(np.array(np.nan))
    shape = max(row.shape for row in rows)
    return np.array([row if row.shape == shape else np.full(shape, row) for row in rows])


@dataclass(frozen=True)
class Likelihood(PickledByValue):
    """A function of the parameters `names`, with a term for each of its `observations`."""

    function: Callable[..., Any]
    names: tuple[str, ...]
    observations: int
    vectorized: bool = True
    workers: int = 1
    kept: Array | None = None
    """The positions of the terms that count, if not all do."""

    def terms(self, points: Points, count: int) -> Iterator[tuple[slice, Array]]:
        """The terms at `count` points, a batch of points at a time."""
        if not self.names:
            constant = np.ravel(self.function())[slice(None) if self.kept is None else self.kept]
            yield slice(0, count), np.tile(constant, (count, 1))
            return
        step = max(_BATCH // self.observations, 1) if self.vectorized else 64 * self.workers
        step = max(min(step, -(-count // self.workers)), 1)
        batches = [slice(start, min(start + step, count)) for start in range(0, count, step)]
        inputs = ({name: points[name][batch] for name in self.names} for batch in batches)
        call = (
            partial(evaluate, self.function, True)
            if self.vectorized
            else partial(_or_nan, self.function)
        )
        for batch, terms in zip(batches, _mapper(self.workers)(call, inputs), strict=True):
            terms = terms.reshape(batch.stop - batch.start, -1)
            yield batch, terms if self.kept is None else terms.take(self.kept, 1, mode="clip")

    def total(
        self, points: Points, count: int, done: Callable[[int], None] = lambda _: None
    ) -> Array:
        """The log-likelihood at `count` points. `done` hears the size of each batch."""
        totals = np.empty(count)
        with np.errstate(all="ignore"):
            for batch, terms in self.terms(points, count):
                totals[batch] = np.einsum("ij->i", terms)
                done(len(terms))
        return totals

    def of(self, positions: Array) -> "Likelihood":
        """The likelihood of only some of the observations."""
        kept = (np.arange(self.observations) if self.kept is None else self.kept)[positions]
        return replace(self, observations=len(kept), kept=kept)


def _mapper(workers: int) -> Callable[..., Iterator[Array]]:
    if workers == 1:
        return map
    import loky

    return loky.get_reusable_executor(workers).map  # type: ignore[no-any-return]


TRIAL_EVALUATIONS = 5
"""How many draws `checked` tries."""


def checked(
    function: Callable[..., Any],
    typical: Points,
    optional: Collection[str] = (),
    vectorized: bool = True,
) -> Likelihood:
    """Try a function on three values of each parameter, to show up sums over the wrong axis."""
    names = _names_taken(function, list(typical), optional)
    if not names:
        return Likelihood(function, (), np.size(function()))
    trials = [rows_of({name: typical[name] for name in names}, r) for r in ([0, 0], [1, 0, 2])]
    try:
        few, more = (evaluate(function, vectorized, points) for points in trials)
    except Exception as error:
        if vectorized and _takes_single_draws(function, trials[1]):
            raise InputError(
                f"The log-likelihood works on one draw, but not on several: "
                f"{str(error).rstrip('.')}. Hold the data in NumPy arrays. {_SHAPES}"
            ) from error
        raise
    two, three = few.shape, more.shape
    if two[:1] != (2,) or three != (3, *two[1:]) or len(two) > 2 or 0 in two:
        raise InputError(
            f"The log-likelihood returned shape {two} for 2 draws and {three} for 3. {_SHAPES}"
        )
    if np.isfinite(more).all() and not np.allclose(few, more[1], rtol=1e-5, atol=1e-5):
        cause = f", or it mixes the draws, as a sum or mean without axis=-1 does. {_SHAPES}"
        raise InputError(
            f"The log-likelihood of one draw was {few[0].sum():.6g}, and then {more[1].sum():.6g}."
            f" It is random{cause if vectorized else '. Fix its seed.'}"
        )
    return Likelihood(function, names, two[1] if len(two) == 2 else 1, vectorized)


def _takes_single_draws(function: Callable[..., Any], points: Points) -> bool:
    try:
        evaluate(function, False, points)
    except Exception:
        return False
    return True


def _names_taken(function: Any, names: list[str], optional: Collection[str]) -> tuple[str, ...]:
    """The parameters that a function takes. It must take all but the `optional` ones."""
    if not callable(function):
        raise InputError(f"The log-likelihood is {function!r:.60}. Give a function.")
    signature = inspect.signature(function)
    takes_all = any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values())
    taken = [n for n in names if takes_all or n in signature.parameters or n not in optional]
    for bind in (signature.bind_partial, signature.bind):
        try:
            bind(**dict.fromkeys(taken))
        except TypeError as error:
            raise InputError(
                f"The log-likelihood takes ({', '.join(signature.parameters)}) but the priors name "
                f"({', '.join(map(str, names))}): {error}. Give each parameter one prior, "
                "under the same name."
            ) from None
    return tuple(taken)
