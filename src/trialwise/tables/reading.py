"""One pass over a table: batches in, checked trials out, and an account of every other row."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from trialwise.errors import InputError
from trialwise.tables.batches import Batch, Floats, Mask
from trialwise.tables.evaluation import Evaluator
from trialwise.tables.gauges import Gauge, is_complete
from trialwise.tables.inputs import Inputs
from trialwise.tables.labels import Codebook, Levels
from trialwise.tables.plan import Plan
from trialwise.tables.trials import Trials

MAX_CANDIDATES = 5000
SINGLE = "all"


class Reading:
    def __init__(self, inputs: Inputs, plan: Plan) -> None:
        self.inputs, self.plan = inputs, plan
        self._evaluator = Evaluator(plan.labels, plan.options.case == "keep")
        self.gauges = [Gauge(metric, plan.options, self._evaluator) for metric in plan.metrics]
        self.books = {role: Codebook(role, columns) for role, columns in plan.roles.items()}
        self.rows_read: Counter[str] = Counter()
        self.left_out: Counter[tuple[str, str | None]] = Counter()

    def trials(self, extra: Sequence[str] = ()) -> Iterator[tuple[Trials, Batch]]:
        """The rows that count, each time with the cells that they came from."""
        plan, kept = self.plan, 0
        for batch in self.inputs.batches([*plan.columns, *extra], plan.labels):
            self.rows_read[batch.source.name] += len(batch)
            batch = self._select(batch)
            if len(batch):
                kept += len(batch)
                yield self._measure(batch), batch
        if not kept:
            raise InputError("no rows")

    def _select(self, batch: Batch) -> Batch:
        if all(cells.has_nulls() for cells in batch.cells.values()):
            blank = np.all([cells.is_null().to_numpy() for cells in batch.cells.values()], axis=0)
            batch = self._drop(batch, "empty row", blank)
        for text, formula in self.plan.filters.items():
            batch = self._drop(batch, f"not {text!r}", self._evaluator.holds(formula, batch) != 1)
        return batch

    def _drop(self, batch: Batch, reason: str, rows: Mask) -> Batch:
        self._count(batch, reason, rows)
        return batch.only(~rows)

    def _count(self, batch: Batch, reason: str, rows: Mask) -> None:
        if not rows.any():
            return
        if (column := self.plan.options.candidate) is None:
            self.left_out[reason, None] += int(rows.sum())
            return
        labels = batch.only(rows).text(column).alias("label")
        for label, count in labels.value_counts().iter_rows():
            self.left_out[reason, label or None] += count

    def _measure(self, batch: Batch) -> Trials:
        keys = {role: book.encode(batch) for role, book in self.books.items()}
        outcomes = [
            gauge.read(batch, lambda reason, rows: self._count(batch, reason, rows), None)
            for gauge in self.gauges
        ]
        return Trials(keys, self._weights(batch), outcomes)

    def _weights(self, batch: Batch) -> Floats | None:
        if (column := self.plan.options.weight) is None:
            return None
        weights = batch.numbers(column)
        is_complete(weights, batch, (column,))
        batch.refuse(~(weights >= 0), (column,), lambda i: "the weight is empty or negative.")
        return weights

    def levels(self) -> dict[str, Levels]:
        return {role: book.levels(self.plan.options.case) for role, book in self.books.items()}
