"""A study under a budget: the next round, who left when, and the trials saved or still to run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from trialwise.study.analysis import Analysis
from trialwise.views.analysis.decision import decision
from trialwise.views.document import Block, Cell, Document, Finding, Table
from trialwise.views.numbers import count, forecast
from trialwise.views.sheets.study import Sheet
from trialwise.words import listing, plural, sentences

_MOST_ROWS = 30
"""Candidates in the table of those that have nothing to run."""


@dataclass(frozen=True)
class NextRound:
    """An analysis, to be shown for its next round alone."""

    analysis: Analysis

    @property
    def provenance(self) -> object:
        return self.analysis.provenance

    def to_json(self) -> str:
        return self.analysis.to_json()


def document(result: NextRound) -> Document:
    analysis = result.analysis
    parts = [
        replace(document(NextRound(part)), title=label) for label, part in analysis.parts.items()
    ]
    rounds = analysis.next.with_columns(pl.col("scenarios").list.join("; "))
    if parts:
        return Document(title="What to run next", parts=parts, frame=rounds)
    return Document(
        title="What to run next",
        verdict=[*_verdict(analysis)],
        summary=[*_to_run(analysis), *_others(analysis)],
        caveats=analysis.caveats,
        frame=rounds,
    )


def validity(analysis: Analysis) -> str:
    """The sentence that says how often one may look at a sequential study."""
    budget = analysis.options.budget
    limit = f", up to the budget of {count(budget, analysis.unit)}" if budget else ""
    return f"Verdicts stay valid however often you look{limit}." * analysis.options.sequential


def progress(analysis: Analysis) -> Iterator[Block]:
    """For the report: how much of the budget was spent, and who left when."""
    if analysis.next.is_empty():
        return
    if analysis.next["trials"].sum():
        yield sentences(_outlook(analysis), "`trialwise next` says what to run.")
    else:
        yield _savings(analysis)
    if not analysis.next["running"].all():
        yield from _others(analysis, analysis.next.filter(~pl.col("running")), "Out")


def _verdict(analysis: Analysis) -> Iterator[Finding]:
    due = analysis.next.filter(pl.col("trials") > 0)
    if due.is_empty():
        found = decision(Sheet(analysis))
        yield Finding("Stop: there is nothing more to run.", _savings(analysis))
        yield found
    elif due["candidate"].has_nulls():
        remedy = "Name them with --candidates to get a shuffled order."
        yield Finding("The log is empty: run each candidate once.", remedy, "open")
    else:
        who = listing(due["candidate"].to_list())
        order = ", in this order" * (due.height > 1)
        yield Finding(f"Run {who}{order}.", _outlook(analysis), "open")


def _outlook(analysis: Analysis) -> str:
    due, budget = analysis.next.filter(pl.col("trials") > 0), analysis.options.budget or 0
    room, wanted = budget - min(due["units"]), max(due["remaining"])
    each = " of each" * (due.height > 1)
    if wanted < room:
        more = f"{forecast(wanted)} more {plural(analysis.unit, wanted)}{each}"
        return f"If the estimates are right, about {more} should do; the budget leaves {room:,}."
    return f"The budget leaves {count(room, analysis.unit)}{each}, and it may take them all."


def _savings(analysis: Analysis) -> str:
    rows, budget = analysis.next, analysis.options.budget or 0
    used, allowed = sum(rows["units"]), budget * rows.height
    noun = "trial" if analysis.unit == "scenario" and not analysis.options.task else analysis.unit
    spent = f"The budget of {count(budget, analysis.unit)} is spent."
    saved = (
        f"It took {used:,} of the {count(allowed, noun)} that the budget allowed, which saved"
        f" {allowed - used:,} ({(allowed - used) / allowed:.0%})."
    )
    return sentences(max(rows["units"]) >= budget and spent, used < allowed and saved)


def _to_run(analysis: Analysis) -> Iterator[Table]:
    due = analysis.next.filter(pl.col("trials") > 0).drop_nulls("candidate")
    if due.is_empty():
        return
    on = ["On"] * bool(analysis.options.scenario)
    rows, is_open = [], (due["trials"] > due["scenarios"].list.len()).any()
    for row in due.iter_rows(named=True):
        new = max(row["trials"] - len(row["scenarios"]), 0)
        labels = [*row["scenarios"], *[count(new, f"new {analysis.unit}")] * bool(new)]
        cells = [row["candidate"], f"{row['trials']:,}", *[listing(labels, rest="more")] * len(on)]
        rows.append([*cells, f"{row['units']:,}", _plain(row["why"])])
    caption = sentences(
        bool(on) and due.height > 1 and is_open and "Give all of them the same new ones.",
        analysis.options.task and "Take the tasks in turn.",
    )
    units = plural(analysis.unit, 2).capitalize()
    yield Table(["Run", units, *on, "So far", "Why"], rows, caption)


def _others(
    analysis: Analysis, rows: pl.DataFrame | None = None, heading: str = "Done"
) -> Iterator[Table]:
    rows = analysis.next.filter(trials=0) if rows is None else rows
    lines = [
        [name, count(units, analysis.unit), Cell(_plain(why))]
        for name, units, why in rows.select("candidate", "units", "why").head(_MOST_ROWS).rows()
    ]
    hidden = rows.height > _MOST_ROWS and f"The JSON has the other {rows.height - _MOST_ROWS:,}."
    if lines:
        yield Table([heading, "After", "Why"], lines, hidden or "")


def _plain(why: str) -> str:
    return why.replace("`", "")
