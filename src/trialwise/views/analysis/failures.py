"""Where to go and look: regressions, scenarios with no success, failure rules, the worst trials."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from trialwise.study.frames import Row
from trialwise.views.document import Block, Cell, Finding, Link, Table
from trialwise.views.numbers import PERCENT, count
from trialwise.views.sheets.metric import MetricSheet
from trialwise.views.sheets.study import Sheet
from trialwise.words import listing, sentences

Columns = dict[str, list[Cell]]

_MOST_REGRESSIONS = 1_500
"""Rows of that table, over all experiments on a page."""
_MOST_ROWS = 150
"""The same for each other table."""
_MOST_NAMED = 2
"""Scenarios that one sentence names."""


def reasons(sheet: Sheet) -> Iterator[Finding]:
    """Where the candidate in focus regressed, never succeeded, or fails by a rule."""
    name, analysis = sheet.name(sheet.focus), sheet.analysis
    metric, rows = _first_with_rows(sheet, analysis.changes)
    if rows and rows[0]["broke"]:
        row, baseline = rows[0], sheet.name(sheet.baseline)
        yield Finding(
            f"Against {baseline}{_on(sheet, metric)}, in {count(row['shared'], 'shared scenario')}:"
            f" {_changes(metric, row)}.{_induced(sheet, metric)}",
            tone="alert" if metric.measure.kind == "probability" else "plain",
        )
    metric, rows = _first_with_rows(sheet, analysis.unsolved)
    if rows:
        places = listing([row["place"] for row in rows], _MOST_NAMED, rest="more")
        shared = all(row["everyone"] for row in rows) and len(sheet.candidates) > 1
        yield Finding(
            f"{name} had no success at all{_on(sheet, metric)} with {places}"
            f"{', and nor had any other candidate' * shared}.",
            tone="alert",
        )
    metric, rows = _first_with_rows(sheet, analysis.failures)
    for row in rows[:1]:
        inside = metric.scale.with_unit(metric.cell(row, "inside").text)
        yield Finding(
            f"{name} does worse{_on(sheet, metric)} where {row['rule']}: {inside} there, "
            f"against {metric.scale.number(row['outside'], 2)} elsewhere.",
            tone="alert",
        )


def absences(sheet: Sheet) -> Iterator[Finding]:
    """The finding that the search for failure rules confirmed none, if so."""
    conditions = listing(list(sheet.analysis.options.conditions))
    if conditions and sheet.focus not in sheet.analysis.failures["candidate"]:
        yield Finding(
            f"No pattern of failures over {conditions} was confirmed for "
            f"{sheet.name(sheet.focus)}, though a weak one takes more trials to find."
        )


def _first_with_rows(sheet: Sheet, frame: pl.DataFrame) -> tuple[MetricSheet, list[Row]]:
    """The first metric on which the candidate in focus has rows in this frame, and those rows."""
    own = frame.filter(candidate=sheet.focus)
    found = set(own["metric"])
    text = next((m.text for m in sheet.objectives if m.text in found), None) or min(
        found, default=""
    )
    return sheet.metric(text), own.filter(metric=text).to_dicts()


def _on(sheet: Sheet, metric: MetricSheet) -> str:
    return f" on {metric.name}" * (len(sheet.metrics) > 1)


def _changes(metric: MetricSheet, row: Row) -> str:
    if metric.measure.kind == "probability":
        return f"{row['broke']:,} broke, {row['fixed']:,} fixed"
    return f"{row['broke']:,} got worse, {row['fixed']:,} better"


def _induced(sheet: Sheet, metric: MetricSheet) -> str:
    row = metric.comparisons.get((sheet.focus, str(sheet.baseline)))
    if not (row and row["induced"] and row["ratio"] and metric.weighted):
        return ""
    share = min(row["induced"] / row["ratio"], 1)
    return f" By weight, those that broke are {share:.0%} of its failures."


def blocks(sheet: Sheet, share: float = 1) -> Iterator[Block]:
    """The lists of the candidate in focus, then those of the others.

    `share` is this report's part of the page.
    """
    analysis = sheet.analysis
    if analysis.regressions.height:
        yield _changes_table(sheet)
    lists = (
        (f"Regressions from {sheet.baseline}", analysis.regressions, _regressions),
        ("No success at all", analysis.unsolved, _unsolved),
        ("Where failures gather", analysis.failures, _rules),
        ("Worst trials", analysis.worst, _worst),
    )
    for own in (True, False):
        for title, frame, describe in lists:
            most = _MOST_REGRESSIONS if frame is analysis.regressions else _MOST_ROWS
            theirs = frame.filter((pl.col("candidate") == sheet.focus) == own)
            rows, cut = _leading(sheet, theirs, max(int(most * share), 10))
            if rows:
                columns, caption = describe(sheet, rows)
                whose = sheet.short(sheet.focus) if own else "the others"
                heading = f"{title}: {whose}" if len(sheet.candidates) > 1 else title
                yield _listing(sheet, rows, columns, heading, sentences(caption, cut))
            if own and rows and rows[0].get("replay"):
                yield f"To run the first again: `{rows[0]['replay']}`"


def _leading(sheet: Sheet, frame: pl.DataFrame, most: int) -> tuple[list[Row], str]:
    """The rows of the candidate in focus and then of the best others, and a note of any cut."""
    order = pl.col("candidate").replace_strict(sheet.positions)
    first = frame.sort(order, maintain_order=True).head(most)
    cut = f"These are the first {most:,} of {frame.height:,}; the JSON file has them all."
    return first.to_dicts(), cut * (frame.height > most)


def _changes_table(sheet: Sheet) -> Table:
    rows, cut = _leading(sheet, sheet.analysis.changes, _MOST_ROWS)
    columns = {
        "Change": [Cell(_changes(sheet.metric(row["metric"]), row)) for row in rows],
        "Scenarios in common": [
            Cell(f"{row['shared']:,}", values=(row["shared"],)) for row in rows
        ],
    }
    return _listing(sheet, rows, columns, f"Scenario by scenario against {sheet.baseline}", cut)


def _regressions(sheet: Sheet, rows: list[Row]) -> tuple[Columns, str]:
    columns = {
        "Where": [Cell(row["place"]) for row in rows],
        "Value": _values(sheet, rows, "value"),
        "Baseline": _values(sheet, rows, "baseline"),
    }
    return columns | _row_and_links(rows), (
        "The largest loss is first. These are places to look, not verdicts: one scenario can "
        "differ by chance."
    )


def _unsolved(sheet: Sheet, rows: list[Row]) -> tuple[Columns, str]:
    note = "nor had any other candidate" * (len(sheet.candidates) > 1)
    return {
        "Where": [Cell(row["place"], note * row["everyone"]) for row in rows],
        "Trials": [Cell(f"{row['n']:,}", values=(row["n"],)) for row in rows],
    }, "Every trial there failed."


def _worst(sheet: Sheet, rows: list[Row]) -> tuple[Columns, str]:
    columns = {
        "Task": [Cell(row["task"] or "") for row in rows],
        "Scenario": [Cell(row["scenario"] or "") for row in rows],
        "Value": _values(sheet, rows, "value"),
    }
    return columns | _row_and_links(rows), "The worst is first."


def _values(sheet: Sheet, rows: list[Row], column: str) -> list[Cell]:
    """Each row's value. A probability from a trial or two is shown as yes, no or a percentage."""
    cells = []
    for row in rows:
        metric, value = sheet.metric(row["metric"]), row[column]
        text = metric.scale.amount(value, 4)
        if metric.measure.kind == "probability":
            text = {0: "no", 1: "yes"}.get(value) or PERCENT.number(value)
        cells.append(Cell(text, values=(value,)))
    return cells


def _row_and_links(rows: list[Row]) -> Columns:
    return {
        "Row": [Cell(row["row"] or "") for row in rows],
        "See": [Cell("", links=[*map(Link, row["links"] or ())]) for row in rows],
    }


def _rules(sheet: Sheet, rows: list[Row]) -> tuple[Columns, str]:
    metrics = [sheet.metric(row["metric"]) for row in rows]
    inside = [metric.cell(row, "inside") for metric, row in zip(metrics, rows, strict=True)]
    columns = {
        "Where": [Cell(row["rule"], count(row["n"], "trial")) for row in rows],
        "There": [
            replace(cell, text=metric.scale.with_unit(cell.text))
            for metric, cell in zip(metrics, inside, strict=True)
        ],
        "Elsewhere": [
            Cell(metric.scale.amount(row["outside"], 2), values=(row["outside"],))
            for metric, row in zip(metrics, rows, strict=True)
        ],
        "Example trials": [Cell("", ", ".join(row["examples"])) for row in rows],
    }
    caption = (
        "Each pattern was found on one part of the trials and confirmed on the rest, which alone "
        "give these figures. It shows where failures gather, not what causes them."
    )
    return columns, caption


def _listing(sheet: Sheet, rows: list[Row], columns: Columns, title: str, caption: str) -> Table:
    """These columns after the candidate and the metric, without those that hold nothing."""
    others, metrics = any(row["candidate"] != sheet.focus for row in rows), len(sheet.metrics) > 1
    columns = {
        "Candidate": [Cell(row["candidate"] * others) for row in rows],
        "Metric": [Cell(sheet.metric(row["metric"]).name * metrics) for row in rows],
    } | columns
    kept = {
        k: cells for k, cells in columns.items() if any(c.text or c.note or c.links for c in cells)
    }
    header = [sheet.first.name if key == "Value" and not metrics else key for key in kept]
    return Table(header, list(zip(*kept.values(), strict=True)), caption, title)
