"""A table's rows as sorted arrays, for the questions that sums cannot answer."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from trialwise.metrics import Measure
from trialwise.stats.arrays import Codes, renumber
from trialwise.stats.estimator.estimate import row_dimension
from trialwise.stats.resampling.footing import ScoreRows
from trialwise.stats.resampling.samples import Way
from trialwise.tables.labels import sort_labels
from trialwise.tables.table import Table

Columns = dict[str, Any]
_UNITS = ("task", "scenario", "cluster")
_READ: WeakKeyDictionary[Table, Columns] = WeakKeyDictionary()
"""Several questions need the rows, which are read once and kept as long as their table."""


def scores(table: Table, measure: Measure) -> dict[str, ScoreRows]:
    """The rows that have a value, for each candidate that has any."""
    return _by_candidate(table, measure, _columns(table))


def scores_by_task(table: Table, measure: Measure) -> dict[int, dict[str, ScoreRows]]:
    """The same for each task alone, by its place among the tasks."""
    columns = _columns(table)
    return {
        task: _by_candidate(table, measure, {name: all_[rows] for name, all_ in columns.items()})
        for task, rows in _groups(columns["task"]).items()
    }


def _by_candidate(table: Table, measure: Measure, columns: Columns) -> dict[str, ScoreRows]:
    values, weight = columns[f"y{table.measures.index(measure)}"], columns["weight"]
    codes = {name: renumber(columns[name]) for name in _UNITS if name in columns}
    counts = {name: int(each.max()) + 1 for name, each in codes.items()}
    case = renumber(codes["task"] * counts.get("scenario", 1) + codes.get("scenario", 0))
    names, found = list(table.cells().blocks), {}
    for code, own in _groups(columns["candidate"]).items():
        kept = np.flatnonzero(~np.isnan(values[own]) & (weight[own] > 0))
        if not len(kept):
            continue
        kept = kept[np.argsort(values[own[kept]], kind="stable")]
        rows, row = own[kept], Way(row_dimension(names[code]), kept, len(own))
        ways = {name: Way(name, codes[name][rows], counts[name]) for name in codes}
        found[names[code]] = ScoreRows(values[rows], weight[rows], case[rows], row, **ways)
    return found


def _columns(table: Table) -> Columns:
    """Labels are numbered as in the cells, so that errors line up with other metrics' by unit."""
    if table not in _READ:
        rows, cells = table.rows().drop("trial"), table.cells()
        labels: dict[str, Any] = {"candidate": list(cells.blocks), "task": cells.tasks}
        for name in {"scenario", "cluster"} & set(rows.columns):
            labels[name] = sort_labels(rows[name].unique(), by_value=True).labels
        rows = rows.with_columns(
            rows[name].cast(pl.Enum(known)).to_physical().cast(pl.Int64)
            for name, known in labels.items()
        )
        _READ[table] = {column.name: column.to_numpy() for column in rows}
    return _READ[table]


def _groups(codes: Codes) -> dict[int, Codes]:
    order = np.argsort(codes, kind="stable")
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    return dict(zip(codes[order[starts]].tolist(), np.split(order, starts[1:]), strict=True))
