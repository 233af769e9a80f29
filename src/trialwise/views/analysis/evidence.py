"""The tables and figures behind the verdict: the summary, the frontier and each metric."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from trialwise.study.comparisons import MOST_IN_PAIRS
from trialwise.study.frames import Row
from trialwise.views.analysis.figures import figure
from trialwise.views.analysis.sheet import MetricSheet, Sheet
from trialwise.views.document import TONES, Block, Cell, Table
from trialwise.views.numbers import NOTHING, chance, estimate, number
from trialwise.views.terminal import MOST_ROWS
from trialwise.words import listing, sentences

Columns = dict[str, Sequence[str | Cell]]

MOST_DRAWN = 30
"""Candidates in a chart that gives each a row."""
_MOST_VIEWS = 15
_MOST_POINTS = 3000
"""Over all views of the frontier, which keeps the page small."""


def summary(sheet: Sheet) -> Table:
    """A row for each candidate, and a column for each metric."""
    names, metrics = sheet.candidates, list(sheet.metrics.values())
    if len(names) > MOST_ROWS:
        names = sorted(names, key=lambda name: not _role(sheet, name))
    letters = "Candidates that share a letter are not told apart."
    if len(names) > MOST_IN_PAIRS:
        letters = "The letter a marks those that could still be best."
    columns: dict[Cell, list[Cell]] = {
        Cell(metric.text, metric.direction): [_entry(metric, name) for name in names]
        for metric in metrics
    }
    trials = [max(metric.estimates[name]["n"] or 0 for metric in metrics) for name in names]
    counted = any(metric.percent or metric.measure.kind == "rate" for metric in metrics)
    if not counted and max(trials) > 1:
        columns[Cell("Trials")] = [Cell(f"{n:,}") for n in trials]
    if sheet.compliance:
        verdicts = [sheet.compliance.get(name) for name in names]
        columns[Cell("Requirements")] = [Cell(v or "", tone=TONES[v]) for v in verdicts]
    labels = [Cell(name, _role(sheet, name)) for name in names]
    cells = [cell for column in columns.values() for cell in column]
    caption = sentences(
        sheet.has_intervals and f"Estimates with {sheet.level} intervals.",
        any(cell.tag for cell in cells) and letters,
        counted and sheet.analysis.options.weight and "Counts are of trials before weighting.",
    )
    rows = list(zip(labels, *columns.values(), strict=True))
    return Table(["Candidate", *columns], rows, caption)


def _entry(metric: MetricSheet, name: str) -> Cell:
    row = metric.estimates[name]
    cell = metric.cell(row)
    lettered = len(metric.estimates) > 1 and cell.note
    return replace(cell, tag=(lettered and row["group"]) or "", aside=metric.tally(name))


def _role(sheet: Sheet, name: str) -> str:
    roles = {"pick": sheet.pick, "baseline": sheet.baseline}
    return ", ".join(role for role, holder in roles.items() if holder == name)


def digest(sheet: Sheet) -> Iterator[str]:
    """For a terminal: how far one heavy trial could move the candidate in focus."""
    metric = sheet.first
    if (moved := metric.estimates[sheet.focus]["one_more_failure"]) is not None:
        yield (
            f"One more failure at the largest weight would take {sheet.name(sheet.focus)} from "
            f"{metric.value(sheet.focus)} to {metric.number(moved)} on {metric.text}."
        )


def frontier(sheet: Sheet) -> Iterator[Block]:
    """The trade-off, with a choice of axes beyond two metrics."""
    if not sheet.has_frontier:
        return
    yield (
        "A candidate is dominated when another is as good on every metric and better on one. The "
        "rest form the frontier, and choosing among them means trading one metric for another."
    )
    pairs = list(itertools.combinations([metric.text for metric in sheet.objectives], 2))
    most = max(min(_MOST_VIEWS, _MOST_POINTS // len(sheet.candidates)), 1)
    views = {f"{y} against {x}": figure(sheet, "frontier", x=x, y=y).build for y, x in pairs[:most]}
    caption = sentences(
        "Each point is a candidate.",
        sheet.has_intervals and f"Its bars are {sheet.level} intervals.",
        len(sheet.candidates) > MOST_IN_PAIRS and "Only the likeliest winners have bars.",
        len(pairs) > 1
        and "The shading is for these two metrics: a third can put a shaded point on the frontier.",
    )
    name = next(iter(views))
    first = replace(figure(sheet, "frontier", caption), build=views.pop(name))
    yield replace(first, name=name, choices=views)
    yield _standing_on_frontier(sheet)


def _standing_on_frontier(sheet: Sheet) -> Table:
    rows = sorted(
        sheet.frontier.values(), key=lambda row: (row["rank"], -(row["probability"] or 0))
    )
    columns: Columns = {
        "Candidate": [row["candidate"] for row in rows],
        "By its estimates": [_place(row) for row in rows],
        "Probability that it is truly on the frontier": [chance(r["probability"]) for r in rows],
    }
    if sheet.compliance:
        feasible = [chance(row["p_feasible"]) for row in rows]
        columns["Probability that it meets every requirement"] = feasible
    return _table("Standing on the frontier", columns)


def _table(title: str, columns: Columns, caption: str = "") -> Table:
    """Without the columns that hold nothing."""
    kept = {name: cells for name, cells in columns.items() if set(cells) != {NOTHING}}
    return Table(list(kept), list(zip(*kept.values(), strict=True)), caption, title)


def _place(row: Row) -> Cell:
    if row["optimal"]:
        return Cell("on the frontier", "" if row["hull"] else "but a mix of others beats it")
    # The frame holds only the first few of those that dominate, so they are not counted.
    names = row["dominated_by"]
    return Cell("dominated", f"by {listing(names if len(names) <= 3 else [*names[:2], 'others'])}")


def on_metric(sheet: Sheet, metric: MetricSheet) -> Iterator[Block]:
    """Intervals and posteriors, then comparisons."""
    rows = list(metric.estimates.values())
    if all(row["estimate"] is None for row in rows):
        return
    caption = sentences(
        "The dot is the estimate.",
        any(row["low"] is not None for row in rows)
        and f"The line is its {sheet.level} interval, and the hill shows how plausible each value "
        "is (the posterior).",
        len(rows) > MOST_DRAWN and f"These are the first {MOST_DRAWN} of {len(rows):,} candidates.",
    )
    yield figure(sheet, "intervals", caption, metric=metric.text)
    yield from _raw_figures(metric)
    pairs = [row for row in metric.comparisons.values() if row["low"] is not None]
    if len(pairs) > 1 and sheet.baseline is not None:
        caption = (
            f"Each candidate less {sheet.baseline}. An interval holds for its pair alone. Verdicts "
            "allow for the number of pairs, so one that just misses zero can still be undecided."
        )
        yield figure(sheet, "comparisons", caption, metric=metric.text)
    if pairs:
        yield _comparisons(metric)


def _raw_figures(metric: MetricSheet) -> Iterator[Table]:
    """Where weights or an uneven mix make the estimate differ from what a reader would count."""
    rows = metric.estimates.values()
    columns: Columns = {"Candidate": list(metric.estimates)}
    columns["Estimate"] = [metric.cell(row).text for row in rows]
    notes = []
    observed = [metric.cell(row, "observed").text for row in rows]
    if observed != columns["Estimate"]:
        columns["As observed"] = observed
        notes.append("Estimates put every candidate on the same mix of scenarios and tasks.")
    if any(row["one_more_failure"] is not None for row in rows):
        columns["With one more failure"] = [metric.number(row["one_more_failure"]) for row in rows]
        notes.append(
            "One more failure, at the largest weight, shows how much one trial can matter."
        )
    if notes:
        yield _table("Behind the estimates", columns, sentences(*notes))


def _comparisons(metric: MetricSheet) -> Table:
    rows = metric.comparisons.values()
    columns: Columns = {
        "Candidate": [row["a"] for row in rows],
        "Against": [row["b"] for row in rows],
        "Verdict": [_verdict(metric, row) for row in rows],
        "Difference" + " in points" * metric.percent: [metric.difference(row) for row in rows],
        "Ratio": [_ratio(row) for row in rows],
        "Induced": [number(row["induced"], 2) for row in rows],
        "Probability that it is better": [chance(row["p_better"]) for row in rows],
    }
    caption = sentences(
        len(rows) > 1
        and "Verdicts allow for the number of pairs; intervals and probabilities are for one pair.",
        any(row["induced"] is not None for row in rows)
        and "Induced is the part of the ratio from scenarios where the baseline did not fail.",
    )
    return _table("Comparisons", columns, caption)


def _verdict(metric: MetricSheet, row: Row) -> Cell:
    notes = [
        row["detectable"] and f"could miss up to {metric.gap(row['detectable'])}",
        row["needed"] and f"needs about {metric.more(row['needed'])}",
    ]
    return Cell(row["verdict"], "; ".join(filter(None, notes)), TONES[row["verdict"]])


def _ratio(row: Row) -> str | Cell:
    if row["ratio"] is None or row["ratio_low"] is None:
        return NOTHING
    return estimate(row["ratio"], row["ratio_low"], row["ratio_high"])
