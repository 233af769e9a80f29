"""Task by task: where the overall verdict is reversed, and what to expect on a new task."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from trialwise.views.charts.tasks import profiles
from trialwise.views.document import TONES, Block, Cell, Figure, Finding, Table
from trialwise.views.numbers import NOTHING, PERCENT
from trialwise.views.sheets.metric import OPPOSITE, MetricSheet
from trialwise.views.sheets.study import Sheet
from trialwise.views.sheets.tasks import ARROWS, TaskGrid
from trialwise.words import listing, sentences

_MOST_RIVALS = 2
"""Rivals that one sentence names."""


def reversals(sheet: Sheet, verdict: str) -> Iterator[Finding]:
    """Tasks on which the candidate in focus has this verdict, though overall it has not."""
    name = sheet.focus

    def matters(other: str) -> bool:
        return other == sheet.baseline or (
            other in sheet.rivals if sheet.rivals else sheet.qualifies(other)
        )

    for metric in sheet.objectives:
        found = defaultdict(list)
        for row in sheet.in_order(metric.rows("tasks")):
            if row["verdict"] == verdict and row["candidate"] == name:
                found[row["against"]].append(row["task"])
            elif row["verdict"] == OPPOSITE[verdict] and row["against"] == name:
                found[row["candidate"]].append(row["task"])
        cases = [
            f"than {sheet.name(other)} on {listing(tasks, 3)}"
            for other, tasks in found.items()
            if metric.verdict(name, other) != verdict and matters(other)
        ]
        if cases:
            which = f" on {metric.name}" * sheet.has_frontier
            yield Finding(
                f"Some tasks depart from the overall result{which}: {sheet.name(name)} is "
                f"{verdict} {listing(cases, _MOST_RIVALS, rest='more')}.",
                tone="alert" if verdict == "worse" else "plain",
            )
            return


def by_task(sheet: Sheet, metric: MetricSheet) -> Iterator[Block]:
    """Candidates by tasks, and the forecast for a new task."""
    grid = TaskGrid.of(metric)
    if not grid.tasks:
        return
    rows = [
        [Cell(task), *(_cell(metric, grid, task, n) for n in grid.candidates)]
        for task in grid.tasks
    ]
    caption = sentences(
        metric.scale.unit and f"Figures are {metric.scale.unit}.",
        "Estimates borrow a little from the candidate's other tasks.",
        grid.reference and f"▼ is worse than {grid.reference} on that task, and ▲ is better.",
        len(grid.candidates) < len(metric.estimates)
        and f"These are the first {len(grid.candidates)} candidates.",
    )
    yield Table(["Task", *grid.candidates], rows, caption)
    if forecasts := sheet.in_order(metric.rows("new_task")):
        yield Table(
            [
                "Candidate",
                Cell("Expected on a new task", metric.scale.unit),
                "Spread between tasks",
            ],
            [
                [
                    row["candidate"],
                    metric.cell(row),
                    Cell(metric.gap(row["spread"]), values=(row["spread"],)),
                ]
                for row in forecasts
            ],
            f"A new task like these would fall in the range {sheet.level} of the time. The spread "
            "is the standard deviation between tasks, with the noise of the trials taken out.",
            title="On a new task",
        )


def _cell(metric: MetricSheet, grid: TaskGrid, task: str, name: str) -> Cell:
    if (row := grid.rows.get((task, name))) is None:
        return Cell(NOTHING)
    cell = metric.cell(row)
    if row["verdict"] not in ARROWS:
        return cell
    return replace(cell, text=f"{cell.text} {ARROWS[row['verdict']]}", tone=TONES[row["verdict"]])


def by_run(sheet: Sheet, metric: MetricSheet) -> Iterator[Block]:
    """Performance profiles and probabilities of improvement."""
    if metric.rows("profiles"):
        better = "higher" if metric.measure.maximize else "lower"
        caption = (
            f"Performance profile: the share of runs that score above each value, so a {better} "
            "curve is better. Where curves cross, the ranking depends on the score that matters."
        )
        yield Figure(partial(profiles, sheet, metric), caption)
    if rows := metric.rows("improvement"):
        yield Table(
            ["Candidate", "Against", "Share of runs that it wins"],
            [[r["a"], r["b"], PERCENT.cell(r["probability"], r["low"], r["high"])] for r in rows],
            "How often a run of one beats a run of the other on the same task, whatever the "
            "size of the win. 50% is an even match.",
            title="Run against run",
        )
