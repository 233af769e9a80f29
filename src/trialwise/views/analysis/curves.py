"""What a report says of learning curves: the steps that count, who got there, and who leads."""

from collections.abc import Iterator
from functools import partial

from trialwise.views.charts.curves import curves
from trialwise.views.document import Block, Figure, Table
from trialwise.views.numbers import PERCENT
from trialwise.views.sheets.curves import MOST_CURVES, CurveSheet, distinct
from trialwise.views.sheets.metric import MetricSheet
from trialwise.views.sheets.study import Sheet
from trialwise.words import listing, sentences, whole_or_decimal

_MOST_METRICS = 6
"""Metrics whose curves are described and drawn."""


def summary(sheet: Sheet) -> Iterator[Block]:
    """Beside the estimates: what each metric is of, and for `steps_to` the share that got there."""
    metrics = [metric for metric in sheet.metrics.values() if metric.rows("runs")][:_MOST_METRICS]
    for metric in metrics:
        if rows := [row for row in metric.rows("runs") if row["reached"] is not None]:
            yield Table(
                ["Candidate", "Runs that got there", "Share"],
                [
                    [
                        sheet.short(row["candidate"]),
                        f"{row['reached']:,} of {row['runs']:,}",
                        PERCENT.cell(row["share"], row["low"], row["high"]),
                    ]
                    for row in sheet.in_order(rows)[:MOST_CURVES]
                ],
                _meaning(metric),
            )
    plain = [metric for metric in metrics if metric.rows("runs")[0]["reached"] is None]
    leads = [_leads(sheet, found) for found in _drawn(sheet)[:1]]
    if text := sentences(*map(_meaning, plain), *leads):
        yield text


def figures(sheet: Sheet) -> list[Figure]:
    """One for each different set of curves, starting with that of the first metric."""
    return [
        Figure(partial(curves, sheet, found.metric), _caption(sheet, found))
        for found in _drawn(sheet)
    ]


def _drawn(sheet: Sheet) -> list[CurveSheet]:
    return distinct([sheet.first, *sheet.metrics.values()][: _MOST_METRICS + 1])


def _meaning(metric: MetricSheet) -> str:
    """Over which steps a summary of the curves was taken."""
    rows = metric.rows("runs")
    ends = {min(row["end"] for row in rows), max(row["latest_end"] for row in rows)}
    end = " to ".join(map(whole_or_decimal, sorted(ends)))
    last = f"step {end}, the last that all runs{' of a task' * (len(ends) > 1)} reached"
    if rows[0]["summary"] == "steps_to":
        return f"In {metric.name}, a run that did not get there is given {last}."
    if rows[0]["summary"] == "auc":
        start = whole_or_decimal(max(row["start"] for row in rows))
        span = f"from step {start} to {end}" if len(ends) == 1 else f"up to {last}"
        return f"`{metric.name}` is each run's mean {span}."
    return f"`{metric.name}` is taken at {last}."


def _leads(sheet: Sheet, found: CurveSheet) -> str:
    if len(found.curves) < 2 or not found.has_bands:
        return ""
    if not found.leads:
        return f"At no step is one shown to lead on {found.subject}, allowing for all the steps."
    said = []
    for name in dict.fromkeys(name for name, _, _ in found.leads):
        own = [(start, end) for who, start, end in found.leads if who == name]
        start, end = map(whole_or_decimal, (own[0][0], own[-1][1]))
        when = f"at step {start}" if start == end else f"from step {start} to {end}"
        said.append(f"{sheet.name(name)} {when}{' with breaks' * (len(own) > 1)}")
    return f"Shown to lead on {found.subject}: {listing(said, 3, rest='more')}."


def _caption(sheet: Sheet, found: CurveSheet) -> str:
    return sentences(
        f"Each thick line is a candidate's {found.statistic}, and thin lines are single runs.",
        found.has_bands
        and f"A band holds the true curve at all steps at once, with {sheet.level} confidence.",
        found.leads and "The bar on top marks where one is shown to be ahead of all the others.",
        len(found.curves) > MOST_CURVES and f"These are the first {MOST_CURVES} candidates.",
        found.metric.analysis.estimates["absent"].sum() and "Only tasks that all ran are drawn.",
    )
