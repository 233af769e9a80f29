"""The tables and figures behind the decision: the frontier, and each metric."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from trialwise.study.frames import Row
from trialwise.views.analysis.compliance import further
from trialwise.views.analysis.figures import frontier_figure, intervals_figure, pairs_figure
from trialwise.views.document import TONES, Block, Cell, Table
from trialwise.views.numbers import NOTHING, Scale, chance, estimate, number
from trialwise.views.sheets.metric import MetricSheet
from trialwise.views.sheets.study import Sheet
from trialwise.views.sheets.tasks import ARROWS
from trialwise.words import listing, sentences

Columns = dict[str | Cell, Sequence[Cell]]
"""By heading. A unit goes in its note, which a download of the unscaled figures leaves out."""

_MOST_VIEWS = 15
"""Pairs of metrics in the frontier's menu."""
_MOST_POINTS = 2000
"""Over all views of the frontier, which keeps the page small."""
_GRID = range(5, 51)
"""The numbers of candidates that get a grid of who beats whom, in place of a row for each pair."""
_MARKS = ARROWS | {"equivalent": "=", "undecided": "·"}


def frontier(sheet: Sheet, drawn: bool) -> Iterator[Block]:
    """The trade-off, with a choice of axes beyond two metrics. `drawn`: it is on top already."""
    if not sheet.has_frontier:
        return
    yield (
        "A candidate is beaten when another is as good on every metric and better on one. The "
        "rest are the best trade-offs (the Pareto frontier): to gain on one metric, you give up "
        "some of another."
    )
    most = max(min(_MOST_VIEWS, _MOST_POINTS // len(sheet.candidates)), 1)
    pairs = itertools.islice(itertools.combinations(sheet.objectives, 2), most)
    views = {f"{y.name} against {x.name}": frontier_figure(sheet, x, y) for y, x in pairs}
    if len(views) > 1 or not drawn:
        (name, first), *others = views.items()
        yield replace(first, name=name, choices={name: view.build for name, view in others})
    rows = sorted(
        sheet.frontier.values(), key=lambda row: (row["rank"], -(row["probability"] or 0))
    )
    columns: Columns = {
        "Candidate": [Cell(row["candidate"]) for row in rows],
        "By its estimates": [_standing(row) for row in rows],
        "Chance that it truly is unbeaten": [_chance(row["probability"]) for row in rows],
    }
    if sheet.compliance:
        columns["Chance that it meets every requirement"] = [_chance(r["p_feasible"]) for r in rows]
    yield _table("Who is unbeaten", columns)


def _chance(probability: float | None) -> Cell:
    return Cell(chance(probability), values=(probability,))


def _table(title: str, columns: Columns, caption: str = "") -> Table:
    """Without the columns that hold nothing."""
    kept = {
        name: cells
        for name, cells in columns.items()
        if any(cell.text not in (NOTHING, "") for cell in cells)
    }
    return Table(list(kept), list(zip(*kept.values(), strict=True)), caption, title)


def _standing(row: Row) -> Cell:
    if row["optimal"]:
        return Cell("unbeaten", "" if row["hull"] else "but a mix of others beats it")
    # The frame holds only the first few of those that dominate, so they are not counted.
    names = row["dominated_by"]
    return Cell("beaten", f"by {listing(names if len(names) <= 3 else [*names[:2], 'others'])}")


def on_metric(sheet: Sheet, metric: MetricSheet) -> Iterator[Block]:
    """Intervals and posteriors, then comparisons."""
    if all(row["estimate"] is None for row in metric.estimates.values()):
        return
    yield intervals_figure(sheet, metric)
    yield from _raw_figures(metric)
    pairs = [row for row in metric.comparisons.values() if row["low"] is not None]
    if len(pairs) > 1 and sheet.baseline is not None:
        yield pairs_figure(sheet, metric, sheet.baseline)
    if pairs and len(metric.estimates) in _GRID:
        yield _who_beats_whom(metric)
    if pairs:
        yield _comparisons(sheet, metric)


def _raw_figures(metric: MetricSheet) -> Iterator[Table]:
    """Where weights or an uneven mix make the estimate differ from what a reader would count."""
    rows = metric.estimates.values()

    def cells(column: str) -> list[Cell]:
        return [Cell(metric.cell(row, column).text, values=(row[column],)) for row in rows]

    columns: Columns = {"Candidate": [*map(Cell, metric.estimates)]}
    columns[Cell("Estimate", metric.scale.unit)], notes = cells("estimate"), []
    if [cell.text for cell in cells("observed")] != [cell.text for cell in cells("estimate")]:
        columns[Cell("On its own mix", metric.scale.unit)] = cells("observed")
        notes.append("Estimates put every candidate on the same mix of scenarios and tasks.")
    if metric.weighted and any(row["events"] is not None for row in rows):
        notes.append("Trials count by their weights, so the raw counts do not give the estimates.")
    if notes:
        columns["Raw count"] = [Cell(metric.counts(name)) for name in metric.estimates]
        yield _table("Behind the estimates", columns, sentences(*notes))


def _who_beats_whom(metric: MetricSheet) -> Table:
    names = [name for name, row in metric.estimates.items() if row["estimate"] is not None]
    rows = []
    for place, a in enumerate(names, 1):
        verdicts = [None if a == b else metric.verdict(a, b) for b in names]
        marks = (Cell(_MARKS.get(verdict or "", ""), tone=TONES[verdict]) for verdict in verdicts)
        rows.append([Cell(f"{place}. {a}"), *marks])
    caption = sentences(
        "Read along a row: ▲ it beats the candidate with that number, ▼ it is beaten, · they are "
        "not told apart.",
        any(cell.text == "=" for row in rows for cell in row) and "= marks the equivalent.",
    )
    header = ["Candidate", *map(str, range(1, len(names) + 1))]
    return Table(header, rows, caption, "Who beats whom", matrix=True)


def _comparisons(sheet: Sheet, metric: MetricSheet) -> Table:
    """Every pair; or where a grid shows those, the pairs of one candidate."""
    pairs, title = list(metric.comparisons), "Comparisons"
    if len(metric.estimates) in _GRID and sheet.baseline is None:
        own = sheet.focus
        pairs = [(own, other) for other in metric.estimates if metric.pair(own, other)]
        title = f"{sheet.short(own)} against each of the others"
    rows, scale = [metric.pair(*pair) or {} for pair in pairs], metric.scale.differences
    swapped = [row["a"] != a for row, (a, _) in zip(rows, pairs, strict=True)]
    columns: Columns = {
        "Candidate": [Cell(a) for a, _ in pairs],
        "Against": [Cell(b) for _, b in pairs],
        "Verdict": [_verdict(sheet, metric, *pair) for pair in pairs],
        Cell("Difference", scale.unit): [_difference(metric, scale, *p) for p in pairs],
        "Ratio": [_ratio(*case, len(rows) == 1) for case in zip(rows, swapped, strict=True)],
        "Induced": [Cell(number(row["induced"], 2), values=(row["induced"],)) for row in rows],
        "Chance it is better": [
            _chance(None if row["p_better"] is None else abs(swap - row["p_better"]))
            for row, swap in zip(rows, swapped, strict=True)
        ],
    }
    caption = sentences(
        len(metric.comparisons) > 1
        and "Verdicts and intervals allow for the number of pairs; the chance is for one alone.",
        any(row["induced"] is not None for row in rows)
        and "Induced is the part of the ratio from scenarios where the baseline did not fail.",
    )
    return _table(title, columns, caption)


def _verdict(sheet: Sheet, metric: MetricSheet, a: str, b: str) -> Cell:
    row, verdict = metric.pair(a, b) or {}, metric.verdict(a, b)
    note = row["needed"] and f"needs about {further(sheet, row)}"
    if row["likely_equivalent"]:
        note = "likely equivalent, but not shown"
    return Cell(verdict, note or "", TONES[verdict])


def _difference(metric: MetricSheet, scale: Scale, a: str, b: str) -> Cell:
    cell = scale.cell(*metric.difference(a, b))
    if metric.verdict(a, b) == "equivalent":  # It is shown by one-sided bounds.
        return replace(cell, note=f"within {metric.margin}")
    return cell


def _ratio(row: Row, swapped: bool, alone: bool) -> Cell:
    """Its interval does not allow for other pairs, so it is given only where there are none."""
    if row["ratio"] is None or row["ratio_low"] is None or (swapped and not row["ratio"]):
        return Cell(NOTHING)
    if alone and not swapped:
        return estimate(row["ratio"], row["ratio_low"], row["ratio_high"])
    ratio = 1 / row["ratio"] if swapped else row["ratio"]
    return Cell(number(ratio), values=(ratio,))
