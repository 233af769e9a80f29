"""Measure one metric on each row, refusing what cannot be and learning what kind it is."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np

from trialwise.errors import InputError
from trialwise.formulas import Column, Formula, columns_of, fold
from trialwise.grammar import Metric
from trialwise.metrics import Kind, Measure, Statistic
from trialwise.options import Options
from trialwise.stats.arrays import Floats, Mask
from trialwise.tables.batches import Batch
from trialwise.tables.measuring.evaluation import Evaluator
from trialwise.tables.trials import Outcomes

LARGEST = 1e50
"""Weighted cubes of anything larger could overflow."""
_AMOUNT = re.compile(
    r"((total|annual|drive|driving|driven|flight|run|operating|autonomous) )*"
    r"(miles?|mileage|km|(kilo)?met(re|er)s?|distance|hours?|minutes?|seconds?|(up)?time|duration)"
    r"( driven| flown|\W+(mi|miles|km|m|h|hours|min|s|ms)\W*)?"
)
"""The whole name of a distance or a time, which is no count of events even if it is whole."""
_OUTCOMES = re.compile(
    r"\b(failure|fail|fault|crash|collision|disengagement|intervention|takeover|incident|accident"
    r"|error|success|solved|resolved|passed|correct|win|ok)(e?s)?( count)?\W*$"
)
_BETWEEN_OUTCOMES = 10
"""With more than so many to an outcome, as in `cycles per failure`, the outcomes are the events."""
_MOST_IDLE = 0.01
"""Of a numerator, on rows whose denominator is 0. With more, that is an outcome and no exposure."""
LeaveOut = Callable[[str, str, Mask], None]
"""Counts rows that are left out, by reason and remedy."""


class MetricReader:
    """Evaluates one metric, batch by batch."""

    def __init__(self, metric: Metric, options: Options, evaluator: Evaluator) -> None:
        self.metric, self._evaluator = metric, evaluator
        self._fill = options.missing.get(metric.text)
        # A log's empty cell is a step at which nothing was recorded, and no missing trial.
        self._is_log = bool(options.step)
        self._span = None if metric.goal else options.span.get(metric.text)
        self._binary = metric.link is None and metric.function is None
        top, bottom = (fold(" ".join(columns_of(each))) for each in (metric.value, metric.size))
        self._is_amount = bool(_AMOUNT.fullmatch(top))
        self._whole, self._negative = not self._is_amount, False
        self._per_amount = bool(_AMOUNT.fullmatch(bottom))
        self._names_outcome = bool(_OUTCOMES.search(bottom))
        self._per_flag = True
        self._top = self._bottom = self._idle = 0.0
        self._unexposed: str | None = None
        self._may_be_empty = bool(options.budget)
        self.has_value = False
        self.filled = 0
        self.unfilled: frozenset[str] = frozenset()
        """The candidates with absent trials that have no worth for this metric."""

    def read(
        self, batch: Batch, leave_out: LeaveOut, scale: tuple[Floats, Floats] | None
    ) -> Outcomes:
        """`scale` is each row's score that maps to 0, and its distance to the one for 1."""
        metric = self.metric
        inside = unknown = None
        if metric.where is not None:
            holds = self._evaluator.holds(metric.where, batch)
            inside, unknown = holds == 1, np.isnan(holds)
        y, complete = self._values(metric.value, batch, inside)
        x = None
        if counts := self._as_counts(y, batch, inside):
            y, x = counts
        elif scale is not None:
            y, self._binary = (y - scale[0]) / scale[1], False
        if metric.size is not None:
            x, x_complete = self._values(metric.size, batch, inside)
            complete = complete and x_complete and bool(x.min() > 0)
            self._check_sizes(y, x, batch)
        self._learn(y, batch)
        if complete:
            self.has_value = True
            return Outcomes(y, x)
        found = self._with_gaps(y, x, inside, unknown, leave_out)
        if inside is None or metric.link != "of" or not isinstance(metric.size, Column):
            return found
        # The trials that `where` rules out tell how often a scenario meets it, if they are given.
        trials = batch.try_numbers(metric.size.name, lenient=True)[0].clip(0, LARGEST)
        return replace(found, x=np.where(inside, found.sizes, trials))

    def _as_counts(
        self, y: Floats, batch: Batch, inside: Mask | None
    ) -> tuple[Floats, Floats] | None:
        """A plain column of cells such as 7/10 is read as `wins of tries`."""
        metric = self.metric
        if metric.size is not None or metric.function or not isinstance(metric.value, Column):
            return None
        name = metric.value.name
        counts = batch.fractions(name)
        if counts is None and metric.link is None:
            return None
        wins, tries = counts or (np.full(len(y), np.nan),) * 2
        remedy = "Write the whole column as successes out of trials, such as 7/10."
        if metric.link is None and self.has_value:
            raise InputError(f"{batch.place(0, name)}: earlier rows hold plain numbers. {remedy}")
        batch.refuse(np.isnan(wins) & ~np.isnan(y), (name,), lambda _: f"no trials given. {remedy}")
        self.metric, self._binary = replace(metric, link="of"), False
        return np.where(np.isnan(y), np.nan, wins), np.nan_to_num(tries, nan=1)

    def _with_gaps(
        self,
        y: Floats,
        x: Floats | None,
        inside: Mask | None,
        unknown: Mask | None,
        leave_out: LeaveOut,
    ) -> Outcomes:
        counted = np.ones(len(y), bool) if inside is None else inside
        if x is not None:
            size = "trials" if self.metric.link == "of" else "exposure"
            idle = (x == 0) & ~(np.abs(y) > 0)
            text = self.metric.text
            leave_out(f"zero {size} for {text!r}", "They add nothing; check that it is so.", idle)
            if self._fill is None or self.metric.link == "per":
                leave_out(f"no {size} given for {text!r}", "Fill it in.", counted & np.isnan(x))
            counted = counted & ~idle
            y = np.where(np.isnan(x) | idle, np.nan, y)
        empty = counted & np.isnan(y)
        self.has_value |= bool((counted & ~empty).any())
        if self._fill is not None and not self._is_log:
            if x is not None and self.metric.link == "of":
                x = np.where(empty & np.isnan(x), 1.0, x)
            y = np.where(empty, self._fill * (1.0 if x is None else x), y)
            self.filled += int((empty & ~np.isnan(y)).sum())
            empty &= np.isnan(y)
        return Outcomes(y, x, empty if unknown is None else empty | unknown)

    def _values(self, formula: Formula, batch: Batch, inside: Mask | None) -> tuple[Floats, bool]:
        """The formula on the rows that count, and whether that gives a value for every row."""
        if inside is None:
            values = self._evaluator.values(formula, batch)
        else:
            values = np.full(len(batch), np.nan)
            values[inside] = self._evaluator.values(formula, batch.only(inside))
        return values, is_complete(values, batch, tuple(columns_of(formula)))

    def _check_sizes(self, y: Floats, x: Floats, batch: Batch) -> None:
        top, bottom = tuple(columns_of(self.metric.value)), tuple(columns_of(self.metric.size))
        if self.metric.link == "per":
            batch.refuse(x < 0, bottom, lambda i: f"the exposure {x[i]:g} is negative. Correct it.")
            if not self._per_amount:
                self._learn_denominator(y, x)
            if self._unexposed is None and (wrong := (y > 0) & ~(x > 0)).any():
                row = int(wrong.argmax())
                self._unexposed = (
                    f"{batch.place(row, *bottom)}: {y[row]:g} events with no exposure."
                )
            return
        self._check_counts(y, top, batch)
        self._check_counts(x, bottom, batch)
        batch.refuse(
            y > x + 1e-9,
            top + bottom,
            lambda i: (
                f"{y[i]:g} successes are more than the {x[i]:g} trials. Correct the row, or "
                "use `per` if a trial can have several events."
            ),
        )

    def _check_counts(self, values: Floats, columns: tuple[str, ...], batch: Batch) -> None:
        batch.refuse(
            (values < 0) | (np.abs(values - np.rint(values)) > 1e-9),
            columns,
            lambda i: (
                f"{values[i]:g} is no count. {self.metric.text!r} needs whole numbers from 0 "
                "up. Correct it, or use `per` for a ratio of totals."
            ),
        )

    def _learn(self, y: Floats, batch: Batch) -> None:
        if self._binary:
            self._binary = bool((y * y == y).all() or (np.isnan(y) | (y * y == y)).all())
        if self.metric.link == "per" and self._whole:
            self._whole = not (np.rint(y) != y)[y == y].any()
            self._negative |= bool((y < 0).any())
        if self._span and self.metric.link is None:
            low, high = self._span
            batch.refuse(
                (y < low) | (y > high),
                self.metric.columns,
                lambda i: f"{y[i]:g} lies outside the span {low:g} to {high:g}. Widen `span`.",
            )

    def _learn_denominator(self, y: Floats, x: Floats) -> None:
        both, size = ~np.isnan(x + y), np.abs(y)
        self._per_flag = self._per_flag and bool((x * x == x).all(where=both))
        self._top += float(size.sum(where=both))
        self._bottom += float(x.sum(where=both))
        self._idle += float(size.sum(where=both & (x == 0)))

    @property
    def _may_count(self) -> bool:
        """Whether the numerator could be events. In `tokens per solved`, the denominator is."""
        many_to_one = self._names_outcome and self._top > _BETWEEN_OUTCOMES * self._bottom
        return not (self._is_amount or many_to_one or (self._per_flag and self._idle > 0))

    @property
    def kind(self) -> Kind:
        metric = self.metric
        if metric.link == "per":
            return "rate" if self._may_count and self._whole and not self._negative else "ratio"
        if metric.link == "of" or (self._binary and self._fill in (None, 0, 1)):
            return "probability"
        return "mean" if metric.function in (None, "mean") else "statistic"

    def measure(self, maximize: bool | None) -> Measure:
        """What the metric turned out to be, once every row has been read."""
        metric, kind = self.metric, self.kind
        if kind == "rate" and self._unexposed:
            raise InputError(f"{self._unexposed} Fill it in, or leave the row out with `where`.")
        if (
            not (self.has_value or self._may_be_empty)
            and metric.where is None
            and self._fill is None
        ):
            raise InputError(f"No row has a value for {metric.text!r}. Choose another metric.")
        natural = {"probability": (0, 1), "rate": (0, np.inf)}.get(kind, (-LARGEST, LARGEST))
        low, high = self._span or natural
        if self._fill is not None and not low <= self._fill <= high:
            raise InputError(
                f"`missing` gives {metric.text!r} the value {self._fill:g}, which it cannot "
                f"take. Give one from {low:g} to {high:g}."
            )
        statistic = cast(Statistic, metric.function) if kind == "statistic" else None
        conditional = metric.where is not None
        return Measure(
            metric.text,
            kind,
            maximize,
            metric.columns,
            conditional,
            statistic,
            metric.share,
            self._span,
            may_count=kind == "ratio" and self._may_count,
            per_outcome=self._names_outcome or self._idle > _MOST_IDLE * self._top,
        )

    def caveats(self) -> list[str]:
        text, said = self.metric.text, []
        if self.metric.link == "per" and self._whole and self._negative:
            said.append(
                f"{text!r} has negative values, so it is a ratio of totals and no rate of events. "
                "If they stand for 'unknown', empty those cells."
            )
        if self.filled:
            said.append(
                f"{self.filled:,} empty or absent trials count as {self._fill:g} for {text!r}, as "
                "`missing` says. Run them to replace that assumption."
            )
        return said


def is_complete(values: Floats, batch: Batch, columns: tuple[str, ...]) -> bool:
    """Whether no value is NaN. Infinite and absurdly large ones are refused."""
    if values.min() > -LARGEST and values.max() < LARGEST:
        return True
    batch.refuse(
        np.abs(values) >= LARGEST,
        columns,
        lambda row: (
            f"the value {values[row]:g} is infinite or too large to average. Correct it, "
            "empty the cell, or leave the row out with `where`."
        ),
    )
    return False
