"""The table under the decision: a row for each candidate, and a column for each metric."""

from dataclasses import replace

from trialwise.study.frames import Row
from trialwise.views.analysis import compliance
from trialwise.views.charts.rulers import Ruler
from trialwise.views.document import Cell, Table
from trialwise.views.numbers import ranks
from trialwise.views.sheets.metric import MetricSheet
from trialwise.views.sheets.study import Sheet
from trialwise.words import sentences

_MOST_CELLS = 2_500
"""Over all experiments on a page, which keeps it small."""
_ON_TOP = 10
"""Rows that are always shown. The baseline is moved up among them."""


def summary(sheet: Sheet, share: float = 1) -> Table:
    """The pick and its rivals come first. `share` is this table's part of the page."""
    metrics = sheet.metrics_in_order
    names = sheet.by_standing
    if sheet.baseline in names[_ON_TOP:]:
        names = sorted(names, key=lambda name: name not in (sheet.pick, sheet.baseline))
    names = names[: max(int(_MOST_CELLS * share / (len(metrics) + 1)), _ON_TOP)]
    columns = [(Cell(m.name, m.unit_and_direction), _column(m, names)) for m in metrics]
    cells = [cell for _, column in columns for cell in column]
    trials = [max(metric.estimates[name]["n"] or 0 for metric in metrics) for name in names]
    uncounted = max(trials) > 1 and not any(cell.aside[:1].isdigit() for cell in cells)
    noun = "runs" if sheet.analysis.unit == "run" else "trials"
    if uncounted and len(set(trials)) > 1:
        columns.append((Cell(noun.title()), [Cell(f"{n:,}", values=(n,)) for n in trials]))
    if sheet.compliance:
        verdicts = [compliance.verdict_cell(sheet, name) for name in names]
        columns.insert(0, (Cell("Requirements"), verdicts))
    open_ranks = [cell.tag for cell in cells if "-" in cell.tag]
    loosely = ", with gaps under the margin as ties" * (
        sheet.first.text in sheet.analysis.options.margin
    )
    caption = sentences(
        sheet.has_intervals and f"Estimates with {sheet.level} intervals.",
        uncounted and len(set(trials)) == 1 and f"Each row rests on {trials[0]:,} {noun}.",
        open_ranks and f"{open_ranks[0]}: its true rank could be any of these{loosely}.",
        sheet.winner not in (None, sheet.first.leader) and "Ranks ignore the requirements.",
        sheet.narrowly_met and "Narrowly: among so many, one could pass like that by luck.",
        any("reweighted" in cell.aside for cell in cells)
        and "Reweighted: put on the same mix of test cases as the others.",
        _seems_to_disagree(sheet, names)
        and "A requirement is judged by a one-sided bound, not by the interval.",
        len(names) < len(sheet.candidates)
        and f"These are the first {len(names):,} of {len(sheet.candidates):,} candidates; the CSV "
        "and JSON files have them all.",
    )
    labels = [Cell(name, _role(sheet, name)) for name in names]
    rows = list(zip(labels, *(column for _, column in columns), strict=True))
    return Table(["Candidate", *(heading for heading, _ in columns)], rows, caption)


def _column(metric: MetricSheet, names: list[str]) -> list[Cell]:
    ruler, cells = Ruler.of(metric, names), []
    for name in names:
        row = metric.estimates[name]
        cell = replace(metric.cell(row), aside=_tally(metric, row))
        if len(names) > 1 and cell.note and row["estimate"] is not None:
            low, at, high = (ruler.share(row[key]) for key in ("low", "estimate", "high"))
            tag = ranks(row["rank_low"], row["rank_high"]) if row["rank_low"] else ""
            cell = replace(cell, bar=(low, at, high), tag=tag)
        cells.append(cell)
    return cells


def _tally(metric: MetricSheet, row: Row) -> str:
    """The counts if they give the estimate, and those that are lacking: `95/100, 3 empty`."""
    parts = []
    if row["events"] is None:
        parts += [f"n={row['n']:,}"] * metric.measure.conditional
    elif not metric.weighted:
        name = row["candidate"]
        parts.append(metric.counts(name) if metric.adds_up(name) else "reweighted")
    parts += [f"{row[lack]:,} {lack}" for lack in ("empty", "absent") if row[lack]]
    return ", ".join(parts)


def _role(sheet: Sheet, name: str) -> str:
    roles = {"winner": sheet.winner, "baseline": sheet.baseline}
    return ", ".join(role for role, holder in roles.items() if holder == name)


def _seems_to_disagree(sheet: Sheet, names: list[str]) -> bool:
    """Whether an interval spans a limit though the verdict is in, or clears it though it is not."""
    for case in sheet.analysis.requirements.filter(scale=0).iter_rows(named=True):
        row = sheet.metric(case["metric"]).estimates[case["candidate"]]
        if case["candidate"] in names and None not in (row["low"], row["high"]):
            spans = row["low"] <= case["limit"] <= row["high"]
            if spans != (case["verdict"] == "undecided"):
                return True
    return False
