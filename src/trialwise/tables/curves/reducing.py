"""From steps to trials: each run becomes one, and a lone run its last episodes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from trialwise.metrics import Measure
from trialwise.stats.arrays import Codes
from trialwise.tables.curves.runs import Points, Runs
from trialwise.tables.curves.summaries import NEAR, Summary, summarise
from trialwise.tables.plan import ReadingPlan
from trialwise.tables.trials import Outcomes, Trials


@dataclass(frozen=True)
class Curves:
    """The runs of a table with a `step`, and what each metric makes of them."""

    plan: ReadingPlan
    runs: Runs
    summaries: list[Summary]
    by_row: Sequence[Measure]
    """The metrics as single rows show them."""

    @classmethod
    def of(cls, trials: Trials, plan: ReadingPlan, measures: Sequence[Measure]) -> "Curves":
        runs, summaries = Runs.of(trials, plan.options), []
        points: dict[object, Points] = {}
        for metric, measure, outcomes in zip(
            plan.metrics, measures, runs.rows.outcomes, strict=True
        ):
            # `normalize` leaves a probability alone, so the kind matters too.
            key = metric.value, metric.size, metric.where, measure.counts_trials
            if key not in points:
                points[key] = Points.of(runs, outcomes)
            drops_short = metric.text in plan.options.missing
            summaries.append(summarise(runs, points[key], metric, drops_short))
        return cls(plan, runs, summaries, measures)

    @cached_property
    def episodes(self) -> list[dict[int, Codes]]:
        """For each metric, the lone runs that are judged on episodes, and the rows of those."""
        found: list[dict[int, Codes]] = [{} for _ in self.summaries]
        for index, (summary, by_run) in enumerate(zip(self.summaries, found, strict=True)):
            is_final, points = summary.metric.curve in (None, "final"), summary.points
            for run in np.flatnonzero(self.runs.is_lone & summary.counted & is_final).tolist():
                point = points.nearest(run, summary.end[run])
                rows, apart = points.episodes(point), abs(points.step[point] - summary.end[run])
                if not apart or (len(rows) > 1 and apart <= NEAR * abs(summary.end[run])):
                    by_run[run] = self._with_blanks(rows, index) if len(rows) > 1 else rows
        return found

    def _with_blanks(self, rows: Codes, index: int) -> Codes:
        """With the episodes of that step that should have had a value too."""
        runs = self.runs
        if (empty := runs.rows.outcomes[index].empty) is None:
            return rows
        start, end = runs.run.searchsorted([runs.run[rows[0]], runs.run[rows[0]] + 1])
        is_blank = empty[start:end] & (runs.step[start:end] == runs.step[rows[0]])
        return np.union1d(rows, start + np.flatnonzero(is_blank))

    def on_episodes(self, index: int) -> bool:
        """Whether every value of a metric is an episode's own, and so of the kind that it was."""
        return len(self.episodes[index]) == len(self.runs)

    def is_capped(self, metric: str, candidate: str) -> bool:
        """Whether the metric is `steps_to`, and some run of the candidate never got there."""
        summary = next(each for each in self.summaries if each.metric.text == metric)
        if summary.metric.goal is None:
            return False
        capped, each = summary.counted & ~summary.reached, self.runs.each
        if "candidate" in each.keys:
            capped &= (each.text("candidate") == candidate).to_numpy()
        return bool(capped.any())

    @cached_property
    def measures(self) -> tuple[Measure, ...]:
        return tuple(map(self._measure, range(len(self.summaries))))

    def _measure(self, index: int) -> Measure:
        measure, summary = self.by_row[index], self.summaries[index]
        span, value = measure.span, summary.value[summary.counted]
        if self.on_episodes(index):
            return measure
        if summary.metric.goal is not None and len(value):
            cap = max(np.nanmax(summary.end), self.plan.options.missing.get(measure.text, 0))
            span = min(0.0, value.min()), float(cap)
        elif measure.counts_trials:
            y = self.trials.outcomes[index].y
            if (np.isnan(y) | (y * y == y)).all():  # Each run succeeded or failed outright.
                return measure
            span = 0.0, 1.0
        return replace(measure, kind="statistic" if measure.statistic else "mean", span=span)

    @cached_property
    def trials(self) -> Trials:
        """A row for each run, or each episode. It stands where the run logged its last value."""
        runs, anchors = self.runs, self._anchors()
        episodes = [rows for by_run in self.episodes for rows in by_run.values()]
        rows = np.unique(np.concatenate([anchors, *episodes]))
        found, run = runs.rows.take(rows), runs.run[rows]
        outcomes = [self._outcomes(i, rows, anchors) for i in range(len(self.summaries))]
        is_lone = runs.is_lone[run]
        weight = found.weight
        if weight is not None:
            weight = np.where(is_lone, weight, runs.each.weights[run])
        found = replace(found, outcomes=outcomes, weight=weight)
        if not all(map(self.on_episodes, range(len(outcomes)))):
            found = found.relabel(scenario=None)
        if is_lone.all():
            return found.relabel(cluster=None)
        if is_lone.any() and "cluster" in found.keys:
            own = "episode " + pl.Series(rows).cast(pl.String)
            return found.relabel(cluster=own.zip_with(pl.Series(is_lone), found.text("cluster")))
        return found

    def _anchors(self) -> Codes:
        """The row that stands for each run."""
        runs, summary = self.runs, self.summaries[0]
        anchors = runs.run.searchsorted(np.arange(len(runs)), "right") - 1
        points = summary.points
        for run in np.flatnonzero(summary.counted).tolist():
            anchors[run] = points.episodes(points.nearest(run, summary.end[run]))[0]
        return anchors

    def _outcomes(self, index: int, rows: Codes, anchors: Codes) -> Outcomes:
        given, summary = self.runs.rows.outcomes[index].take(rows), self.summaries[index]
        by_run, at = self.episodes[index], rows.searchsorted(anchors)
        is_episode = np.isin(rows, np.concatenate([rows[:0], *by_run.values()]))
        y, x = np.where(is_episode, given.y, np.nan), given.x
        due = is_episode.copy()
        if not self.on_episodes(index):
            whole = np.setdiff1d(np.arange(len(at)), list(by_run))
            y, x = y / np.where(given.sizes > 0, given.sizes, 1), None
            y[at[whole]], due[at[whole]] = summary.value[whole], True
        if (worth := self.plan.options.missing.get(summary.metric.text)) is not None:
            x = None if x is None else np.nan_to_num(x, nan=1)
            y = np.where(due & np.isnan(y), worth * (1 if x is None else x), y)
        return Outcomes(y, x, due & np.isnan(y))
