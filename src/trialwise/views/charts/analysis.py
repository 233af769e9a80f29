"""Which chart of an analysis to draw."""

from collections.abc import Callable
from typing import Any

from trialwise.errors import InputError, suggest
from trialwise.study.analysis import Analysis
from trialwise.views.charts.curves import curves
from trialwise.views.charts.frontier import frontier
from trialwise.views.charts.hunt import modes
from trialwise.views.charts.intervals import comparisons, intervals, requirement_charts
from trialwise.views.charts.tasks import profiles, tasks
from trialwise.views.charts.theme import Spec, stacked
from trialwise.views.document import visible
from trialwise.views.sheets.curves import distinct
from trialwise.views.sheets.metric import MetricSheet
from trialwise.views.sheets.study import Sheet

# Each kind's chart, the frame that it needs, and what gives that frame rows.
_KINDS: dict[str, tuple[Callable[[Sheet, MetricSheet], Spec], str, str]] = {
    "intervals": (intervals, "estimates", "a metric"),
    "comparisons": (comparisons, "comparisons", "two candidates and a metric with a direction"),
    "requirements": (requirement_charts, "requirements", "the `require` option"),
    "tasks": (tasks, "tasks", "the `task` option"),
    "profiles": (profiles, "profiles", "a statistic such as iqm(x), or a mean with `task`"),
    "curves": (curves, "curves", "the `step` option, and runs that share two steps or more"),
}


def chart(result: Analysis, **options: Any) -> Spec:
    """An analysis's chart; with `by`, one for each experiment."""
    if not result.parts:
        return draw(Sheet(result), **options)
    return stacked(
        [
            draw(Sheet(part), **options) | {"title": visible(f"{result.options.by}: {label}")}
            for label, part in result.parts.items()
        ]
    )


def draw(
    sheet: Sheet,
    kind: str | None = None,
    metric: str | None = None,
    x: str | None = None,
    y: str | None = None,
) -> Spec:
    """By default a hunt's modes, or the frontier if there is one, or each metric's intervals."""
    if kind == "modes" or (not (kind or metric or x or y) and sheet.analysis.modes.height):
        return modes(sheet.analysis)
    if kind is None:
        kind = "frontier" if x or y or (sheet.has_frontier and not metric) else "intervals"
    if kind == "frontier":
        return frontier(sheet, *_axes(sheet, x, y))
    if kind not in _KINDS:
        raise InputError(
            f"There is no chart {kind!r}. {suggest(kind, ['frontier', 'modes', *_KINDS])}"
        )
    build, frame, source = _KINDS[kind]
    metrics = [_named(sheet.metrics, metric)] if metric else [*sheet.metrics.values()]
    if kind == "curves":
        metrics = [found.metric for found in distinct(metrics)]
    charts = [build(sheet, each) for each in metrics if each.rows(frame)]
    if not charts:
        raise InputError(f"This analysis has no {kind} to draw. They take {source}.")
    return stacked(charts)


def _axes(sheet: Sheet, x: str | None, y: str | None) -> tuple[MetricSheet, MetricSheet]:
    objectives = {metric.text: metric for metric in sheet.objectives}
    if len(objectives) < 2 or (x and x == y):
        raise InputError("A frontier takes two different metrics to maximize or minimize.")
    spare = (text for text in objectives if text not in (x, y))
    up = _named(objectives, y or next(spare))
    return _named(objectives, x or next(spare)), up


def _named(metrics: dict[str, MetricSheet], text: str) -> MetricSheet:
    if text not in metrics:
        raise InputError(f"There is no metric {text!r} to draw. {suggest(text, metrics)}")
    return metrics[text]
