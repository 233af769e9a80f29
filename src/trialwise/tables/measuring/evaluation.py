"""The value of a formula on each row. Truth is 1 or 0, and NaN stands for no value."""

import difflib
from collections.abc import Collection
from functools import cache, reduce
from typing import Any

import numpy as np
import polars as pl

from trialwise.formulas import Apply, Column, Formula, Match, When, columns_of
from trialwise.stats.arrays import Floats, Mask
from trialwise.tables.batches import Batch, as_text
from trialwise.tables.read import numerals, times
from trialwise.tables.sharing import shareable_text
from trialwise.words import listing

ARITHMETIC: dict[str, Any] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
ORDERS: dict[str, Any] = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
}
_MOST_SEEN = 100
"""Labels that are remembered, to suggest one in place of a label that never occurs."""


class Evaluator:
    """Evaluates formulas batch by batch, and notices a label that never occurs."""

    def __init__(self, labels: Collection[str] = (), match_case: bool = False) -> None:
        self._labels, self._match_case = labels, match_case
        self._seen: dict[Match, set[str] | None] = {}
        """Some of the labels seen instead of the one asked for; None once that has occurred."""

    def values(self, formula: Formula, batch: Batch, picking: bool = False) -> Floats:
        """When `picking` rows, an empty cell is a label like any other, not an unknown one."""
        match formula:
            case Column(name):
                return batch.numbers(name)
            case Match():
                return self._match(formula, batch, picking)
            case When():
                return _compare_times(formula, batch, picking)
            case Apply("and" | "or" | "not" as operator, operands):
                return _logic(operator, [self._truth(part, batch, picking) for part in operands])
            case Apply(operator, operands):
                return _apply(operator, [self.values(part, batch, picking) for part in operands])
        return np.full(len(batch), formula)

    def holds(self, formula: Formula, batch: Batch) -> Floats:
        return self._truth(formula, batch, picking=True)

    def unmatched_labels(self) -> list[str]:
        return [
            f"No row has {match.label!r} in column {match.column!r}, which holds "
            f"{_quoted(seen, match.label)}. Check the spelling."
            for match, seen in self._seen.items()
            if seen is not None
        ]

    def _truth(self, formula: Formula, batch: Batch, picking: bool) -> Floats:
        values = self.values(formula, batch, picking)
        batch.refuse(
            (values != 0) & (values != 1) & ~np.isnan(values),
            tuple(columns_of(formula)),
            lambda row: f"{values[row]:g} is neither true nor false. Compare it, as in 'x > 0'.",
        )
        return values

    def _match(self, match: Match, batch: Batch, picking: bool) -> Floats:
        number = None if match.other else _number(match.label)
        if number is not None and batch.cells[match.column].dtype.is_numeric():
            if batch.cells[match.column].dtype == pl.Float32:
                number = float(np.float32(number))
            equal, empty = (
                batch.numbers(match.column) == number,
                np.isnan(batch.numbers(match.column)),
            )
            return equal.astype(float) if picking else np.where(empty, np.nan, equal)
        text = batch.text(match.column)
        equal = self._fold(text) == self._fold(as_text(pl.Series([match.label])))[0]
        equal, empty = equal.to_numpy(), (text == "").to_numpy()
        by_value = number is not None and match.column not in self._labels
        if number is not None and match.label.isalpha():
            # `true` finds `yes` and 1, but `failed` is only itself among other labels.
            by_value = batch.try_numbers(match.column)[1] is None
        if by_value and number is not None:
            numbers, unread = batch.try_numbers(match.column, lenient=True)
            # 0.5 finds 0.50; but where 1.1 is written, 1.10 is another label.
            is_spelled = equal.any() and number % 1 != 0
            equal = equal if is_spelled else equal | (numbers == number)
            empty = np.isnan(numbers) if unread is None else np.isnan(numbers) & ~unread
            if unread is not None and np.isnan(numbers).all():
                self._notice(match, text, equal)
        elif match.other is not None:
            same, unknown = self._compare_columns(match.column, match.other, batch)
            equal, empty = equal | same, empty | unknown
        elif match.label:
            self._notice(match, text, equal)
            empty = (
                empty | text.is_in(["NA", "N/A", "#N/A", "NaN", "nan", "null", "NULL"]).to_numpy()
            )
        return equal.astype(float) if picking else np.where(empty & ~equal, np.nan, equal)

    def _compare_columns(self, left: str, right: str, batch: Batch) -> tuple[Mask, Mask]:
        (a, _), (b, unread) = batch.try_numbers(left), batch.try_numbers(right)
        texts = [self._fold(batch.text(name)) for name in (left, right)]
        unknown = ~np.isnan(a) & np.isnan(b) if unread is None else (texts[1] == "").to_numpy()
        return (a == b) | ((texts[0] == texts[1]) & (texts[0] != "")).to_numpy(), unknown

    def _fold(self, text: pl.Series) -> pl.Series:
        return text if self._match_case else text.str.to_lowercase()

    def _notice(self, match: Match, text: pl.Series, equal: Mask) -> None:
        seen = self._seen.setdefault(match, set())
        if equal.any():
            self._seen[match] = None
        elif seen is not None and len(seen) < _MOST_SEEN:
            seen.update(filter(None, text.unique().sort().head(_MOST_SEEN + 1)))


def _quoted(labels: set[str], asked: str) -> str:
    """The labels as a phrase, with those like the one asked for first."""
    near = difflib.get_close_matches(asked, labels)
    ordered = [repr(shareable_text(label)) for label in dict.fromkeys([*near, *sorted(labels)])]
    if len(labels) >= _MOST_SEEN:
        return f"{', '.join(ordered[:8])} and many others"
    return listing(ordered, most=8) or "nothing"


def _compare_times(when: When, batch: Batch, picking: bool) -> Floats:
    cells = batch.times(when.column)
    cells = cells - cells % times.DAY if when.by_day else cells
    holds = _apply(when.order, [cells, np.full(len(cells), times.seconds(when.moment))])
    return np.nan_to_num(holds) if picking and when.order == "==" else holds


@cache
def _number(label: str) -> float | None:
    number: float | None = numerals.parse(numerals.tidy(pl.Series([label])), ".")[0]
    return number


def _logic(operator: str, truths: list[Floats]) -> Floats:
    """False and unknown is false; true or unknown is true."""
    if operator == "not":
        return 1 - truths[0]
    deciding = float(operator == "or")
    decided = (truths[0] == deciding) | (truths[1] == deciding)
    return np.where(decided, deciding, reduce(np.minimum, truths))


def _apply(operator: str, operands: list[Floats]) -> Floats:
    if operator == "abs":
        return np.abs(operands[0])
    left, right = operands
    if operator in ORDERS:
        return np.where(np.isnan(left) | np.isnan(right), np.nan, ORDERS[operator](left, right))
    with np.errstate(all="ignore"):  # An infinite result is refused later, by line.
        return np.asarray(ARITHMETIC[operator](left, right))
