"""Charts of an analysis with their captions, and the choice of the one that shows the decision."""

from functools import partial

from trialwise.views.analysis.decision import losses
from trialwise.views.analysis.reasons import runner_up
from trialwise.views.charts import frontier, intervals
from trialwise.views.document import Figure
from trialwise.views.sheets.metric import OPPOSITE, MetricSheet
from trialwise.views.sheets.study import Sheet
from trialwise.words import sentences

_ON_FIRST_SCREEN = 12
"""The most candidates in the chart beside the decision."""


def deciding(sheet: Sheet) -> tuple[Figure | None, bool]:
    """The chart for the first screen, and whether it is the frontier."""
    if (sheet.is_gate or not sheet.pick) and (rows := sheet.requirements(sheet.focus)):
        return _requirement_figure(sheet, rows[0]["requirement"]), False
    metric = sheet.first
    if all(row["estimate"] is None for row in metric.estimates.values()):
        return None, False
    if sheet.has_frontier and sheet.pick:
        lost = [sheet.metric(text) for text in losses(sheet, sheet.pick)]
        limited = [other for other in sheet.objectives[1:] if other.limits]
        summed = sheet.objectives[1:] if sheet.selection["metric"] != metric.text else []
        if others := lost or limited or summed:
            return frontier_figure(sheet, others[0], metric), True
    if (
        len(sheet.candidates) == 2
        and (other := runner_up(sheet))
        and _overlap_misleads(metric, other, sheet.focus)
    ):
        return pairs_figure(sheet, metric, other), False
    return intervals_figure(sheet, metric, brief=True), False


def _overlap_misleads(metric: MetricSheet, a: str, b: str) -> bool:
    """Whether their intervals overlap although, scenario by scenario, one is shown better."""
    ends = [metric.estimates[name][end] for end in ("low", "high") for name in (a, b)]
    return None not in ends and metric.verdict(a, b) in OPPOSITE and max(ends[:2]) < min(ends[2:])


def intervals_figure(sheet: Sheet, metric: MetricSheet, brief: bool = False) -> Figure:
    size, most = len(metric.estimates), _ON_FIRST_SCREEN if brief else intervals.MOST_DRAWN
    caption = sentences(
        "The dot is the estimate.",
        sheet.has_intervals and f"The true value is on the line, with {sheet.level} confidence.",
        sheet.has_intervals and not brief and "The hill shows how plausible each value is.",
        size > most and f"These are the first {most} of {size:,} candidates.",
    )
    return Figure(partial(intervals.intervals, sheet, metric, most, densities=not brief), caption)


def pairs_figure(sheet: Sheet, metric: MetricSheet, against: str) -> Figure:
    caption = (
        f"The dot is the difference from {against}, and the true difference is on the line. A line "
        "that is clear of zero shows a real difference."
    )
    return Figure(partial(intervals.comparisons, sheet, metric, against), caption)


def frontier_figure(sheet: Sheet, across: MetricSheet, up: MetricSheet) -> Figure:
    caption = sentences(
        "Each point is a candidate.",
        sheet.has_intervals and f"Its bars are {sheet.level} intervals.",
        len(sheet.candidates) > frontier.MOST_WITH_BARS and "Only the best trade-offs are named.",
        "In the shaded area, some candidate is better on both of these metrics.",
    )
    return Figure(partial(frontier.frontier, sheet, across, up), caption)


def _requirement_figure(sheet: Sheet, text: str) -> Figure:
    caption = (
        "The dot is the estimate, and the line runs to the bound that decides. A requirement is "
        "met when the whole line is outside the red area, and broken when it is inside."
    )
    return Figure(partial(intervals.requirement_chart, sheet, text, _ON_FIRST_SCREEN), caption)
