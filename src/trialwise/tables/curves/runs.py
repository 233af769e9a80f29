"""The rows of a table with a `step`, grouped into runs, and one metric's curve on each."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from trialwise.options import Options
from trialwise.stats.arrays import Codes, Floats, Mask
from trialwise.tables.details import ORIGIN, STEP
from trialwise.tables.trials import Outcomes, Trials


@dataclass(frozen=True)
class Runs:
    """A run is a cluster, or else a file, within one candidate and task."""

    rows: Trials
    """Sorted by run and step."""
    run: Codes
    step: Floats
    """Of each row, as is `run`."""
    own: pl.Series
    """What tells each run from the others of its candidate and task."""

    @classmethod
    def of(cls, trials: Trials, options: Options) -> "Runs":
        assert trials.details is not None
        unit, labels = trials.codes("cluster"), pl.Series([""])
        if "cluster" in trials.keys:
            labels = f"{', '.join(options.cluster)} " + trials.labels["cluster"]
        elif options.cluster or options.leaves_open("cluster"):  # A seed may have been dropped.
            files = trials.details[ORIGIN]
            names = files.unique().sort()
            unit = files.cast(pl.Enum(names)).to_physical().to_numpy()
            labels = names if len(names) > 1 else labels
        tasks = len(trials.labels.get("task", "1"))
        key = (trials.codes("candidate").astype(np.int64) * tasks + trials.codes("task")) * len(
            labels
        )
        key, step = key + unit, trials.details[STEP].to_numpy()
        values = {str(i): each.y for i, each in enumerate(trials.outcomes)}
        frame = pl.DataFrame({"key": key, "step": step, **values})
        order = frame.select(pl.arg_sort_by(frame.columns)).to_series().to_numpy()
        is_first = np.diff(key[order], prepend=-1) > 0
        own = labels.gather(unit[order[is_first]])
        return cls(trials.take(order), is_first.cumsum() - 1, step[order], own)

    def __len__(self) -> int:
        return len(self.own)

    @cached_property
    def each(self) -> Trials:
        """A row for each run, with its labels and the mean weight of its rows."""
        first = self.rows.take(self.run.searchsorted(np.arange(len(self))))
        if self.rows.weight is None:
            return first
        return replace(
            first, weight=np.bincount(self.run, self.rows.weight) / np.bincount(self.run)
        )

    @cached_property
    def is_lone(self) -> Mask:
        """Whether a run's candidate has no second run on any task."""
        candidate, task = self.each.codes("candidate"), self.each.codes("task")
        repeats = (np.diff(candidate) == 0) & (np.diff(task) == 0)
        return ~np.isin(candidate, candidate[1:][repeats])

    def name(self, run: int) -> str:
        """Such as `ppo on Walk (seed 3)`."""
        who, task = (
            self.each.labels[role][int(self.each.keys[role][run])] if role in self.each.keys else ""
            for role in ("candidate", "task")
        )
        whose, own = f"{who or 'the run'}{f' on {task}' * bool(task)}", self.own[int(run)]
        return f"{whose} ({own})" if own and not self.is_lone[run] else whose


@dataclass(frozen=True)
class Points:
    """One metric's mean at each step at which a run logged it, sorted by run and step."""

    edges: Codes
    """Where each run's points begin, and where the last run's end."""
    step: Floats
    value: Floats
    variance: Floats
    """Of the mean, from its episodes; NaN with only one."""
    rows: Codes
    """The rows that have a value."""
    row_edges: Codes
    """Where each point's episodes begin among `rows`, and where the last point's end."""

    @classmethod
    def of(cls, runs: Runs, outcomes: Outcomes) -> "Points":
        rows = np.flatnonzero(~np.isnan(outcomes.y) & (outcomes.sizes > 0))
        run, step, weight = runs.run[rows], runs.step[rows], runs.rows.weights[rows]
        is_first = (np.diff(run, prepend=-1) != 0) | (np.diff(step, prepend=0) != 0)
        starts, point = np.flatnonzero(is_first), is_first.cumsum() - 1
        y, x = weight * outcomes.y[rows], weight * outcomes.sizes[rows]
        size, count = np.bincount(point, x), np.bincount(point)
        value = np.bincount(point, y) / size
        squares = np.bincount(point, (y - value[point] * x) ** 2) / size**2
        variance = np.where(count > 1, squares * count / np.maximum(count - 1, 1), np.nan)
        edges = run[starts].searchsorted(np.arange(len(runs) + 1))
        return cls(edges, step[starts], value, variance, rows, np.append(starts, len(rows)))

    @cached_property
    def logged(self) -> Mask:
        """Whether each run has any point."""
        return np.diff(self.edges) > 0

    @cached_property
    def first(self) -> Floats:
        """Each run's first step; NaN if it has none."""
        return np.where(self.logged, np.append(self.step, np.nan)[self.edges[:-1]], np.nan)

    @cached_property
    def last(self) -> Floats:
        return np.where(self.logged, np.append(self.step, np.nan)[self.edges[1:] - 1], np.nan)

    def of_run(self, run: int) -> slice:
        return slice(self.edges[run], self.edges[run + 1])

    def nearest(self, run: int, step: float) -> int:
        """The run's point that lies closest to a step."""
        return int(self.edges[run] + abs(self.step[self.of_run(run)] - step).argmin())

    def episodes(self, point: int) -> Codes:
        return self.rows[self.row_edges[point] : self.row_edges[point + 1]]

    def at(self, steps: Floats, runs: Codes, values: Floats) -> Floats:
        """Values by point, interpolated linearly: a row for each run, a column for each step."""
        owns = map(self.of_run, runs.tolist())
        found = [np.interp(steps, self.step[own], values[own]) for own in owns]
        return np.reshape(found, (len(runs), len(steps)))
