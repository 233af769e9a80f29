"""How does each candidate learn, and at which steps is one shown to lead?"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from trialwise.inference.bands import CurveEstimate, episode_curve, interquartile_curve, mean_curve
from trialwise.inference.design import Design
from trialwise.inference.fit import fit_metric
from trialwise.inference.standardisation import designs
from trialwise.metrics import Measure
from trialwise.options import Options
from trialwise.stats.arrays import Array, Floats, Indices, Mask
from trialwise.study.analysis import SCHEMAS, frame
from trialwise.study.detail_rows import RunsRow
from trialwise.study.study import Answer, Study
from trialwise.tables.curves.runs import Runs
from trialwise.tables.curves.summaries import Summary
from trialwise.tables.table import Table
from trialwise.tables.trials import Outcomes, Trials

_MOST_STEPS = 250
"""At which a band is computed."""
_MOST_DRAWN = 20
"""Single runs of each candidate."""
_ROBUST = ("iqm", "median", "task_median")
"""The statistics whose curve is an interquartile mean."""


def answer(study: Study) -> Answer:
    curves = study.table.curves
    assert curves is not None
    bands, traces, run_rows = [frame("curves")], [frame("run_curves")], []
    known: dict[object, tuple[pl.DataFrame, pl.DataFrame]] = {}
    for summary, by_row in zip(curves.summaries, curves.by_row, strict=True):
        measure = study.fits[summary.metric.text].measure
        run_rows += _run_rows(study, curves.runs, summary)
        goal, is_robust = summary.metric.goal, measure.statistic in _ROBUST
        rises = ">" in goal[0] if goal else measure.maximize
        key = id(summary.points), summary.counted.tobytes(), is_robust, rises
        if key not in known:
            span = (0.0, 1.0) if by_row.counts_trials else by_row.span
            stepwise = Measure(measure.text, "mean", rises, span=span)
            known[key] = _MetricCurves(study, curves.runs, summary, stepwise, is_robust).frames()
        for frames, found in zip((bands, traces), known[key], strict=True):
            frames.append(found.with_columns(metric=pl.lit(measure.text)))
    frames_by_name = {"curves": pl.concat(bands), "run_curves": pl.concat(traces)}
    return Answer(frames_by_name | {"runs": frame("runs", run_rows)})


def _table(runs: Trials, y: Floats, measure: Measure) -> Table:
    return Table.of(replace(runs, outcomes=[Outcomes(y)], details=None), [measure], Options())


def _run_rows(study: Study, runs: Runs, summary: Summary) -> list[RunsRow]:
    """For each candidate: its runs, the steps that count, and the share that reached the goal."""
    each, rows = runs.each.relabel(scenario=None), []
    shares = {}
    if summary.metric.goal and summary.counted.any():
        counted = summary.counted | (summary.metric.text in study.options.missing)
        measure = Measure("reached", "probability", True)
        reached = summary.reached & summary.counted
        table = _table(each, reached.astype(float), measure).filter(counted)
        shares = fit_metric(table.cells(), measure).estimates
    for code, name in enumerate(study.candidates):
        if not (own := summary.counted & (each.codes("candidate") == code)).any():
            continue
        row: RunsRow = {"candidate": name, "metric": summary.metric.text, "runs": int(own.sum())}
        row |= {"summary": summary.metric.curve or "final", "start": summary.start[own].max()}
        row |= {"end": summary.end[own].min(), "latest_end": summary.end[own].max()}
        if name in shares:
            row["low"], row["high"] = shares[name].interval(study.options.level)
            row |= {"reached": int(summary.reached[own].sum()), "share": shares[name].value}
        rows.append(row)
    return rows


@dataclass(frozen=True)
class _MetricCurves:
    """One metric over the steps that all runs share, on the tasks that all candidates ran."""

    study: Study
    runs: Runs
    summary: Summary
    measure: Measure
    is_robust: bool

    @cached_property
    def kept(self) -> Mask:
        each, counted = self.runs.each, self.summary.counted
        candidate, task = each.codes("candidate"), each.codes("task")
        ran = np.zeros((candidate.max() + 1, task.max() + 1), bool)
        ran[candidate[counted], task[counted]] = True
        shared = np.asarray(ran[ran.any(axis=1)].all(axis=0))
        return np.asarray(counted & shared[task])

    @cached_property
    def steps(self) -> Floats:
        """Those at which some run logged; of very many, an even choice."""
        points = self.summary.points
        start, end = points.first[self.kept].max(), points.last[self.kept].min()
        logged = np.unique(points.step)
        logged = logged[(logged >= start) & (logged <= end)]
        count = min(len(logged), _MOST_STEPS)
        return np.asarray(logged[np.linspace(0, len(logged) - 1, count).round().astype(int)])

    def frames(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The bands, and some single runs."""
        if not self.kept.any() or len(self.steps) < 2:
            return frame("curves"), frame("run_curves")
        each, numbers = self.runs.each.relabel(scenario=None), np.arange(len(self.runs))
        if "cluster" not in each.keys:
            each = each.relabel(cluster=pl.Series(numbers).cast(pl.String))
        # With its number for a value, each cell of a design says which run it is.
        table = _table(each, numbers.astype(float), self.measure).filter(self.kept)
        estimates, traces = {}, []
        for name, design in designs(table.cells(), self.measure).items():
            own = design.sums.y.astype(np.intp)
            values = self.summary.points.at(self.steps, own, self.summary.points.value)
            estimates[name] = self._estimate(design, own, values)
            drawn = np.linspace(0, len(own) - 1, min(len(own), _MOST_DRAWN)).astype(int)
            traces += [(name, "", self.runs.name(int(own[i])), values[i].tolist()) for i in drawn]
        leaders = self._leaders(estimates)
        bands = [self._band(name, curve, leaders == name) for name, curve in estimates.items()]
        return pl.concat(bands), pl.DataFrame(traces, SCHEMAS["run_curves"], orient="row")

    def _estimate(self, design: Design, own: Indices, values: Floats) -> CurveEstimate:
        points = self.summary.points
        if self.runs.is_lone[own[0]] and not self.is_robust:
            variances = points.at(self.steps, own, points.variance)
            if np.isfinite(variances).all():
                counts = np.diff(points.row_edges)
                df = min(counts[points.of_run(run)].min() for run in own) - 1
                return episode_curve(design, values, variances, df)
        return (interquartile_curve if self.is_robust else mean_curve)(design, values)

    def _leaders(self, estimates: dict[str, CurveEstimate]) -> Array:
        """At each step, the candidate that is shown to be ahead of all others, if any."""
        names, leaders = list(estimates), np.full(len(self.steps), None, object)
        if len(names) < 2 or self.measure.maximize is None:
            return leaders
        # A false lead needs one of the others to be shown ahead of the truly best.
        alpha = 2 * self.study.alpha / max(len(names) - 1, 2)

        def ahead(a: str, b: str) -> Mask:
            low, high = estimates[a].less(estimates[b]).band(alpha)
            return low > 0 if self.measure.maximize else high < 0

        values = np.array([curve.value for curve in estimates.values()])
        top = (values if self.measure.maximize else -values).argmax(axis=0)
        for index in np.unique(top):
            shown = top == index
            for rival in (name for name in names if name != names[index] and shown.any()):
                shown &= ahead(names[index], rival)
            leaders[shown] = names[index]
        return leaders

    def _band(self, name: str, curve: CurveEstimate, leads: Mask) -> pl.DataFrame:
        low, high = np.clip(curve.band(self.study.alpha), *(self.measure.span or (-np.inf, np.inf)))
        columns = {"step": self.steps, "estimate": curve.value, "low": low, "high": high}
        labels = {"candidate": name, "metric": "", "statistic": "iqm" if self.is_robust else "mean"}
        found = pl.DataFrame(columns | {"leads": leads}, nan_to_null=True)
        labelled = found.with_columns(**{key: pl.lit(text) for key, text in labels.items()})
        return labelled.select(SCHEMAS["curves"].names())
