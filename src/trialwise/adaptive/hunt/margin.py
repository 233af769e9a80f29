"""The margin behind a condition such as `miss_ft < 500`: how far each trial was from failing."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from trialwise.errors import InputError
from trialwise.formulas import Apply, Column, ColumnNames, Formula, Match, UnknownColumnError
from trialwise.grammar import parse_condition
from trialwise.stats.arrays import Array

ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "abs": abs,
}
ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
TINY = 1e-100
"""The least distance from a limit, so that none is exactly 0."""
NEW_FOLDER = "and hunt in a new folder"


class Margin:
    """Below 0 where the condition holds, and NaN where a trial crashed or has no value.

    `and` takes the larger of two margins and `or` the smaller, each in units of its spread over
    the first trials. A bare yes or no is infinitely far from its boundary.
    """

    def __init__(self, fails: str, trials: pl.DataFrame) -> None:
        self._text = fails
        self._scales: dict[Formula, float] = {}
        names = [name for name in trials.columns if name not in ("candidate", "scenario", "error")]
        try:
            self._formula = parse_condition(fails, ColumnNames(reversed(names)))
        except UnknownColumnError as error:
            raise InputError(f"`fails` must name what the simulator returns. {error}") from None

    def __call__(self, trials: pl.DataFrame) -> Array:
        with np.errstate(all="ignore"):
            margins = self._margin(self._formula, trials)
        return np.where(trials["error"].is_null().to_numpy(), margins, np.nan)

    def check(self, trials: pl.DataFrame) -> None:
        """Refuse a margin that the first round shows to be of no use."""
        trials = trials.filter(pl.col("error").is_null())
        margins = self(trials)
        for row in np.flatnonzero(np.isnan(margins))[:1].tolist():
            raise InputError(
                f"`{self._text}` is NaN or missing in {np.isnan(margins).sum():,} of the first"
                f" {len(trials):,} trials, such as scenario {trials['scenario'][row]} of"
                f" {trials['candidate'][row]!r}. Have the simulator return a number, or raise an"
                f" error to have the trial counted as a possible failure, {NEW_FOLDER}."
            )
        if len(margins) > 10 and np.isfinite(margins[0]) and (margins == margins[0]).all():
            raise InputError(
                f"The margin of `{self._text}` is constant over the first {len(trials):,} trials,"
                " so it cannot lead to a failure. Have the simulator return a number that varies"
                f" with the inputs, {NEW_FOLDER}. For a yes or no, give `fails` its name alone."
            )

    def _margin(self, formula: Formula, trials: pl.DataFrame) -> Array:
        match formula:
            case Apply("not", (inner,)):
                return -self._margin(inner, trials)
            case Apply("and" | "or" as word, operands):
                left, right = (self._margin(operand, trials) for operand in operands)
                # A side that decides the matter does so although the other has no value.
                if word == "and":
                    return np.where(
                        (left > 0) | (right > 0), np.fmax(left, right), np.maximum(left, right)
                    )
                return np.where(
                    (left < 0) | (right < 0), np.fmin(left, right), np.minimum(left, right)
                )
            case Apply(order, operands) if order in ORDERS:
                left, right = (self._value(operand, trials) for operand in operands)
                distances = np.where(left == right, 0, np.abs(left - right))
                if formula not in self._scales:
                    finite = (left - right)[np.isfinite(distances)]
                    spread = np.abs(finite - np.median(finite)).mean() if len(finite) else 0
                    self._scales[formula] = spread or 1
                distances = np.maximum(distances / self._scales[formula], TINY)
                return np.where(ORDERS[order](left, right), -distances, distances)
        truths = self._value(formula, trials)
        for value in truths[(truths != 0) & (truths != 1) & ~np.isnan(truths)][:1]:
            raise InputError(
                f"`fails` is {self._text!r}, which gives {value:g}, neither true nor false."
                " Compare it with a limit, as in 'margin < 0'."
            )
        return np.asarray((0.5 - truths) * np.inf)

    def _value(self, formula: Formula, trials: pl.DataFrame) -> Array:
        match formula:
            case Column(name):
                return _numbers(trials, name)
            case Match():
                return _matches(trials, formula)
            case Apply("==", operands):
                left, right = (self._value(operand, trials) for operand in operands)
                return np.where(np.isnan(left) | np.isnan(right), np.nan, left == right)
            case Apply(sign, operands) if sign in ARITHMETIC:
                return np.asarray(ARITHMETIC[sign](*(self._value(o, trials) for o in operands)))
            case Apply():
                return np.asarray((1 - np.sign(self._margin(formula, trials))) / 2)
        return np.full(len(trials), formula, float)


def _column(trials: pl.DataFrame, name: str) -> pl.Series:
    """A round in which every trial crashed has no outputs."""
    return trials[name] if name in trials.columns else pl.Series([None] * len(trials))


def _numbers(trials: pl.DataFrame, name: str) -> Array:
    try:
        return _column(trials, name).cast(pl.Float64).to_numpy()
    except pl.exceptions.InvalidOperationError:
        raise InputError(
            f"`fails` needs a number in {name!r}, but it holds"
            f" {trials[name].drop_nulls()[0]!r:.40}. Compare text with a label, as in"
            f" '{name} == crash'."
        ) from None


def _matches(trials: pl.DataFrame, match: Match) -> Array:
    column, label = _column(trials, match.column), match.label.lower()
    if column.dtype == pl.String:
        equal = column.str.to_lowercase() == label
        if match.other:
            equal |= column == _column(trials, match.other).cast(pl.String)
        return equal.cast(pl.Float64).to_numpy()
    try:
        wanted = (
            _numbers(trials, match.other)
            if match.other
            else float({"true": 1, "false": 0}.get(label, label))
        )
    except ValueError:
        raise InputError(
            f"`fails` compares the numbers in {match.column!r} with {label!r}. Give a number."
        ) from None
    values = _numbers(trials, match.column)
    return np.where(np.isnan(values), np.nan, values == wanted)
