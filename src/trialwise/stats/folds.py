"""Which rows are held out, and when."""

from collections.abc import Iterable, Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trialwise.errors import InputError
from trialwise.stats.arrays import Indices

Folds = Any
"""A count, a share to hold out, "loo", a label for each row, a splitter or (train, test) rows."""

NEVER_HELD_OUT = -1
"""The fold of rows that are only ever trained on."""


def assign_folds(
    size: int, folds: Folds, rng: np.random.Generator, groups: ArrayLike | None = None
) -> Indices:
    """The fold of each row, from 0. With a share, the other rows get `NEVER_HELD_OUT`.

    Rows, or whole groups, are assigned at random to folds of equal size, give or take one.
    """
    group = None if groups is None else codes(groups, size, "groups")
    if np.ndim(folds) > 0:
        return _labelled(codes(folds, size, "folds"), group)
    if group is None:
        return _random_folds(size, "rows", folds, rng)
    return _random_folds(int(group.max()) + 1, "groups", folds, rng)[group]


def splits(
    size: int,
    folds: Folds,
    rng: np.random.Generator,
    groups: ArrayLike | None = None,
    repeats: int = 1,
) -> Iterator[tuple[Indices, Indices]]:
    """The rows to train on and the rows to test on, for each fold of each repeat."""
    if not isinstance(repeats, Integral) or repeats < 1:
        raise InputError(f"repeats is {repeats!r}. Give a whole number, 1 or more.")
    if repeats > 1 and not isinstance(folds, Real):
        raise InputError(
            "These folds are the same every time, so repeating them adds nothing. "
            "Leave out repeats, or give folds as a count or a share."
        )
    if is_splitter(folds):
        yield from _from_splitter(size, folds, groups)
        return
    if are_pairs(folds):
        yield from _from_pairs(size, folds, groups)
        return
    for _ in range(repeats):
        fold_of = assign_folds(size, folds, rng, groups)
        for fold in range(fold_of.max() + 1):
            yield np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)


def is_splitter(folds: Folds) -> bool:
    """Whether the folds come from an object with scikit-learn's interface."""
    return hasattr(folds, "split") and not isinstance(folds, str)


def are_pairs(folds: Folds) -> bool:
    """Whether the folds are rows to train and to test on: one pair, or several."""
    if isinstance(folds, list | tuple):
        return any(isinstance(item, Iterable) and not isinstance(item, str) for item in folds[:1])
    return isinstance(folds, Iterator)


def codes(labels: ArrayLike, size: int, name: str) -> Indices:
    """Number the distinct labels from 0, in sorted order."""
    array = np.asarray(labels)
    if array.shape != (size,):
        raise InputError(f"{name} has shape {array.shape}. Give one label for each of {size} rows.")
    if array.dtype.kind in "fO":
        for row, label in enumerate(array.tolist()):
            if not isinstance(label, str) and str(label) in ("nan", "None", "<NA>"):
                raise InputError(f"{name}: row {row} has {label} for a label. Give it one.")
    return np.unique(array.astype(str) if array.dtype == object else array, return_inverse=True)[1]


def _random_folds(units: int, noun: str, folds: Folds, rng: np.random.Generator) -> Indices:
    if units < 2:
        raise InputError(f"Cross-validation needs 2 or more {noun}, and the data has {units}.")
    if isinstance(folds, str) and folds == "loo":
        return np.arange(units)
    if isinstance(folds, Integral) and int(folds) >= 2:
        if int(folds) > units:
            raise InputError(
                f"There are more folds ({folds}) than {noun} ({units}), so some would be empty. "
                f"Give folds={units} or fewer."
            )
        fold_of = np.tile(np.arange(int(folds)), units // int(folds) + 1)[:units]
        rng.shuffle(fold_of)
        return fold_of
    if isinstance(folds, Real) and 0 < float(folds) < 1:
        held_out = np.clip(round(float(folds) * units), 1, units - 1)
        return np.where(rng.permutation(units) < held_out, 0, NEVER_HELD_OUT)
    raise InputError(
        f"folds is {folds!r}. Give a whole number from 2, a share between 0 and 1 to hold out, "
        "'loo', a fold label for each row, a scikit-learn splitter, or (train, test) rows."
    )


def _labelled(fold_of: Indices, group: Indices | None) -> Indices:
    if not fold_of.any():
        raise InputError("All rows have one fold label, so none is left to fit. Give two or more.")
    if group is not None:
        first = np.unique(group, return_index=True)[1][group]
        if (apart := np.flatnonzero(fold_of != fold_of[first])).size:
            raise InputError(
                f"Rows {first[apart[0]]} and {apart[0]} are in one group but in different folds, "
                "so the group would be scored on itself. Give folds as a count."
            )
    return fold_of


def _from_pairs(
    size: int, given: Iterable[Any], groups: ArrayLike | None
) -> Iterator[tuple[Indices, Indices]]:
    if not (pairs := list(given)):
        raise InputError("folds is empty, as a generator is once it has been used. Give a list.")
    if len(pairs) == 2 and not are_pairs(pairs[0]) and np.ndim(pairs[0]) == 1:
        pairs = [pairs]
    unit = np.arange(size) if groups is None else codes(groups, size, "groups")
    for number, pair in enumerate(pairs):
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise InputError(f"folds[{number}] is {pair!r:.60}. Give a pair: (train, test).")
        train, test = (_positions(f"folds[{number}]", rows, size) for rows in pair)
        if (leaked := test[np.isin(unit[test], unit[train])]).size:
            raise InputError(
                f"folds[{number}] tests on row {leaked[0]}, but also trains on it"
                f"{' or on its group' * (groups is not None)}. Keep the two apart."
            )
        yield train, test


def _positions(name: str, given: ArrayLike, size: int) -> Indices:
    rows = np.asarray(given)
    if rows.dtype == bool and rows.shape == (size,):
        rows = np.flatnonzero(rows)
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or not rows.size:
        raise InputError(f"{name} holds {given!r:.60}. Give the positions of one or more rows.")
    if (outside := rows[(rows < 0) | (rows >= size)]).size:
        raise InputError(f"{name} names row {outside[0]}. Give rows from 0 to {size - 1}.")
    return rows.astype(np.intp)


def _from_splitter(
    size: int, splitter: Any, groups: ArrayLike | None
) -> Iterator[tuple[Indices, Indices]]:
    unit = np.arange(size) if groups is None else codes(groups, size, "groups")
    try:
        for train, test in splitter.split(np.empty((size, 1)), groups=groups):
            if np.isin(unit[test], unit[train]).any():
                raise ValueError("it tests on rows or groups that it also trains on")
            yield train, test
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{splitter!r} cannot split these {size} rows: {error}. Give folds as a count, "
            "or as a label for each row."
        ) from None
