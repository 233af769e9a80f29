"""`cross_validate`: score each setting of any fit on rows that it has not seen."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trialwise.errors import InputError
from trialwise.showing import Printed
from trialwise.stats.arrays import Array, Indices
from trialwise.stats.folds import Folds, codes, splits


@dataclass(frozen=True, eq=False, repr=False)
class ScoreCurve(Printed):
    """The held-out score of each setting. Higher is better, and the simplest setting is first."""

    settings: list[Any]
    scores: Array
    standard_errors: Array
    """NaN where the score is infinite, or where one number from one split is all there is."""
    fold_scores: Array
    """Shape (splits, settings)."""
    train_scores: Array | None = None
    name: str = "setting"

    @classmethod
    def of(
        cls,
        settings: list[Any],
        fold_scores: Array,
        shares: Array,
        repeats: float = 1,
        name: str = "setting",
    ) -> "ScoreCurve":
        """Average the splits by their shares. Repeats reuse the rows, so add no precision."""
        shares = shares / shares.sum()
        with np.errstate(invalid="ignore", divide="ignore"):
            scores = shares @ fold_scores
            variances = shares**2 @ (fold_scores - scores) ** 2 / (1 - shares @ shares)
        return cls(settings, scores, np.sqrt(variances * repeats), fold_scores, name=name)

    @property
    def best(self) -> Any:
        """The setting with the highest score."""
        return self.settings[self.scores.argmax()]

    @property
    def simplest(self) -> Any:
        """The first setting that scores within one standard error of the best."""
        top = self.scores.argmax()
        enough = self.scores[top] - np.nan_to_num(self.standard_errors[top])
        return self.settings[np.argmax(self.scores >= enough)]

    def __repr__(self) -> str:
        top = self.scores.argmax()
        best, simplest = (
            f"{it:.4g}" if isinstance(it, float) else repr(it) for it in (self.best, self.simplest)
        )
        found = f"Best {self.name} of {len(self.settings)}: {best}, scoring {self.scores[top]:.4g}"
        if np.isnan(error := self.standard_errors[top]):
            return f"{found}."
        return f"{found} with standard error {error:.2g}. Simplest within that: {simplest}."


def cross_validate(
    fit: Callable[[Any, Any], Any],
    score: Callable[[Any, Any], ArrayLike],
    data: Any,
    settings: Iterable[Any],
    folds: Folds = 5,
    groups: ArrayLike | None = None,
    *,
    repeats: int = 1,
    rng: int | np.random.Generator = 0,
) -> ScoreCurve:
    """Find which setting of a fit does best on rows that it has not seen.

    The standard error is that of the mean over folds, the usual one; it tends to be a little
    small, as the training sets overlap. The best score is flattered by having been chosen.

    Parameters
    ----------
    fit
        `fit(train, setting)` returns a model.
    score
        `score(model, test)` returns one number or one for each row. Higher is better. Single
        numbers are averaged over folds, and scores by row over rows.
    data
        An array, list or data frame, or a tuple or dict of those with equally many rows.
    settings
        What to try, from the simplest to the most complex.
    folds
        A count, a share to hold out, "loo", a label for each row, a scikit-learn splitter, or the
        rows themselves: a pair (train, test) of positions, or several such pairs.
        With a count or a share the rows are assigned at random, so they may come sorted.
    groups
        A label for each row. A group is never on both sides of a split.
    repeats
        How often to draw the folds afresh.
    rng
        Seed of the random folds.

    Returns
    -------
    ScoreCurve
        The `scores` and their `standard_errors`, the `best` setting, and the `simplest` within one
        standard error of it.

    Examples
    --------
    >>> x = np.linspace(-1, 1, 60)
    >>> y = x**2 + np.random.default_rng(0).normal(0, 0.1, 60)
    >>> curve = cross_validate(
    ...     lambda train, degree: np.polyfit(*train, degree),
    ...     lambda model, test: -((np.polyval(model, test[0]) - test[1]) ** 2),
    ...     (x, y),
    ...     range(8),
    ... )
    >>> curve.simplest
    2

    References
    ----------
    Hastie, Tibshirani and Friedman (2009), The Elements of Statistical Learning, section 7.10.
    """
    tried, size = list(settings), _size(data)
    if not tried:
        raise InputError("settings is empty. Give one or more to try.")
    means, shares, tested = [], [], np.zeros(size)
    for train, test in splits(size, folds, np.random.default_rng(rng), groups, repeats):
        found = [
            _checked(score(fit(_rows(data, train), setting), _rows(data, test)), test, setting)
            for setting in tried
        ]
        means.append([scores.mean() for scores in found])
        shares.append(found[0].size)
        tested[test] += 1
    reuse = max(repeats, tested[tested > 0].mean())  # a splitter may repeat by itself
    curve = ScoreCurve.of(tried, np.array(means), np.array(shares), reuse)
    if len(means) > 1 or shares[0] == 1:
        return curve
    # One split has no spread between folds, so its rows or groups give the error.
    unit = test if groups is None else codes(groups, size, "groups")[test]
    _, unit, counts = np.unique(unit, return_inverse=True, return_counts=True)
    by_unit = np.column_stack([np.bincount(unit, scores) / counts for scores in found])
    errors = ScoreCurve.of(tried, by_unit, counts).standard_errors
    return ScoreCurve(tried, curve.scores, errors, curve.fold_scores)


def _is_bundle(data: Any) -> bool:
    return isinstance(data, tuple) and not all(map(np.isscalar, data))


def _size(data: Any) -> int:
    if isinstance(data, Mapping) or _is_bundle(data):
        sizes = [_size(part) for part in (data.values() if isinstance(data, Mapping) else data)]
        if len(set(sizes)) != 1:
            raise InputError(f"The parts of data have {sizes} rows. Give each the same number.")
        return sizes[0]
    try:
        return int(data.shape[0] if hasattr(data, "shape") else len(data))
    except (TypeError, IndexError):
        raise InputError(f"data is {data!r:.80}. Give an array, list or data frame.") from None


def _rows(data: Any, rows: Indices) -> Any:
    """A fresh copy each time, since a fit may change what it is given."""
    if isinstance(data, Mapping):
        return {name: _rows(part, rows) for name, part in data.items()}
    if _is_bundle(data):
        return tuple(_rows(part, rows) for part in data)
    if isinstance(data, list | tuple | range):
        return [data[row] for row in rows]
    return getattr(data, "iloc", data)[rows]


def _checked(result: ArrayLike, test: Indices, setting: Any) -> Array:
    scores = np.atleast_1d(np.asarray(result, float))
    if scores.shape not in ((1,), test.shape):
        raise InputError(
            f"score returned shape {scores.shape} for {len(test)} rows. "
            "Return one number, or one for each row."
        )
    if not (scores < np.inf).all():
        raise InputError(
            f"score returned {scores.max()} for setting {setting!r}, on the fold that holds row "
            f"{test[0]}. Check the data for NaN; to rule a setting out, return -inf."
        )
    return scores
