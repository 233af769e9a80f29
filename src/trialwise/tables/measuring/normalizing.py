"""Rescale each task's scores by two reference scores."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from trialwise.errors import InputError, suggest
from trialwise.formulas import ColumnNames, fold
from trialwise.options import Options
from trialwise.stats.arrays import Floats
from trialwise.tables.batches import Batch
from trialwise.tables.gathering.inputs import open_inputs
from trialwise.tables.gathering.paths import locate
from trialwise.tables.labels import joined_labels
from trialwise.tables.measuring.account import Account
from trialwise.tables.read.sources import UNNAMED

SHAPE = "three columns: the task, the score that maps to 0 and the score that maps to 1"
ZERO, ONE = r"\b(random|worst|zero)\b", r"\b(human|expert|best|one)\b"


class Scales:
    """For each task, the scores that map to 0 and 1."""

    def __init__(self, options: Options, account: Account) -> None:
        self._tasks = options.task
        table = _as_table(options.normalize)
        self.inputs = open_inputs(locate(table), Options(decimal=options.decimal), None)
        columns = self._columns()
        self._ends: dict[str, tuple[float, float]] = {}
        for batch in self.inputs.batches(columns):
            account.count_read(batch, columns)
            self._add(batch, *columns)

    def _columns(self) -> list[str]:
        """The task's and the two scores', by their names where those tell, else by their order."""
        columns = list(self.inputs.parts[0].spelling)
        if len(columns) > 3:
            columns = [name for name in columns if not name.startswith(UNNAMED)]
        task = ColumnNames(columns).get(self._tasks[0]) or next(iter(columns), "")
        scores = [name for name in columns if name != task]
        zero, one = ([n for n in scores if re.search(end, fold(n))] for end in (ZERO, ONE))
        if len(zero) == len(one) == 1 and zero != one:
            return [task, *zero, *one]
        if len(scores) != 2:
            raise InputError(f"`normalize` needs {SHAPE}; {self.inputs.name} has {len(columns)}.")
        return [task, *scores]

    def _add(self, batch: Batch, task: str, zero: str, one: str) -> None:
        for row, (label, *ends) in enumerate(
            zip(batch.text(task), batch.numbers(zero), batch.numbers(one), strict=True)
        ):
            if not np.isfinite(ends).all():
                continue  # Refused if a trial has this task.
            if ends[0] == ends[1] or self._ends.setdefault(fold(label), tuple(ends)) != tuple(ends):
                raise InputError(
                    f"{batch.place(row)}: task {label!r} needs one pair of scores that differ."
                )

    def of(self, batch: Batch) -> tuple[Floats, Floats]:
        """Each row's score that maps to 0, and its distance to the one that maps to 1."""
        labels = joined_labels(batch, self._tasks)
        distinct = labels.unique()
        ends = np.array([self._ends.get(fold(label), (np.nan, np.nan)) for label in distinct])
        zero, one = ends[labels.cast(pl.Enum(distinct)).to_physical().to_numpy()].T
        batch.refuse(
            np.isnan(zero),
            self._tasks,
            lambda row: (
                f"the `normalize` table has no scores for {labels[row]!r}. Add them, or "
                f"leave the task out with `where`. {suggest(labels[row], self._ends)}"
            ),
        )
        return zero, one - zero


def _as_table(given: Any) -> Any:
    if not isinstance(given, Mapping):
        return given
    try:
        rows = [(str(task), float(zero), float(one)) for task, (zero, one) in given.items()]
    except (TypeError, ValueError):
        raise InputError(f"`normalize` needs a table of {SHAPE}, or {{task: (0, 1)}}.") from None
    return pl.DataFrame(rows, ["task", "zero", "one"], orient="row")
