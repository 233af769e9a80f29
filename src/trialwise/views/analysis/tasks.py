"""Task by task: where the overall verdict is reversed, and what to expect on a new task."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from trialwise.study.frames import Row
from trialwise.views.analysis.figures import figure
from trialwise.views.analysis.sheet import OPPOSITE, MetricSheet, Sheet
from trialwise.views.document import TONES, Block, Cell, Finding, Table
from trialwise.views.numbers import NOTHING, estimate, phrase
from trialwise.words import listing, sentences

MOST_COLUMNS = 12
_MOST_REVERSALS = 3


def reversals(sheet: Sheet) -> Iterator[Finding]:
    """Tasks whose own verdict runs against the overall one, or that an even result hides."""
    found: dict[bool, list[str]] = {True: [], False: []}
    for metric in sheet.objectives:
        tasks = defaultdict(list)
        for row in sheet.in_order(metric.rows("tasks")):
            if row["verdict"] in OPPOSITE:
                tasks[row["candidate"], row["against"], row["verdict"]].append(row["task"])
        for (name, against, verdict), names in tasks.items():
            overall, on = metric.verdict(name, against), f"On {metric.text}, " * sheet.has_frontier
            if overall != verdict:
                relation = f"is {overall} than" if overall in OPPOSITE else "is not told apart from"
                found[overall in OPPOSITE].append(
                    f"{on}{name} {relation} {against} overall, but is {verdict} on "
                    f"{listing(names, 3)}."
                )
    if lines := [*found[True], *found[False]]:
        more = len(lines) - _MOST_REVERSALS
        detail = sentences(*lines[:_MOST_REVERSALS], more > 0 and f"There are {more:,} more cases.")
        if found[True]:
            yield Finding("The overall verdict is reversed on some tasks.", detail, "alert")
        else:
            yield Finding("The overall result hides differences on some tasks.", detail, "alert")


def digest(sheet: Sheet) -> Iterator[str]:
    """For a terminal: the candidate in focus on a new task, and run against run."""
    metric = sheet.first
    for row in metric.rows("new_task"):
        if row["candidate"] == sheet.focus:
            yield (
                f"On a new task, expect {metric.text} of {phrase(metric.cell(row))} from "
                f"{sheet.name(sheet.focus)}; tasks differ by about {metric.gap(row['spread'])}."
            )
    for row in [row for row in metric.rows("improvement") if row["a"] == sheet.focus][:1]:
        a, b = sheet.name(row["a"]), sheet.name(row["b"])
        yield f"A run of {a} beats a run of {b} in {phrase(_wins(row))} of match-ups."


def by_task(sheet: Sheet, metric: MetricSheet) -> Iterator[Block]:
    """The candidate-by-task picture, its numbers, and the forecast for a new task."""
    rows = metric.rows("tasks")
    if not rows:
        return
    against = next((row["against"] for row in rows if row["against"]), None)
    pooled = "Estimates borrow a little from the candidate's other tasks."
    letters = any(row["group"] for row in rows) and (
        "Letters come from that task's trials alone: those that share one are not told apart."
    )
    marks = against and (
        f"▼ is worse than {against} on that task and ▲ is better. These verdicts allow for the "
        "number of tasks, so they are stricter than the letters."
    )
    yield figure(sheet, "tasks", sentences(pooled, letters, marks), metric=metric.text)
    yield _grid(metric, rows, sentences(pooled, letters))
    if forecasts := sheet.in_order(metric.rows("new_task")):
        yield Table(
            ["Candidate", "Expected on a new task", "Spread between tasks"],
            [[row["candidate"], metric.cell(row), metric.gap(row["spread"])] for row in forecasts],
            f"A new task like these would fall in the range {sheet.level} of the time. The spread "
            "is the standard deviation between tasks, with the noise of the trials taken out.",
        )


def by_run(sheet: Sheet, metric: MetricSheet) -> Iterator[Block]:
    """Performance profiles and probabilities of improvement."""
    if metric.rows("profiles"):
        better = "higher" if metric.measure.maximize else "lower"
        caption = (
            f"Performance profile: the share of runs that score above each value, so a {better} "
            "curve is better. Where curves cross, the ranking depends on the score that matters."
        )
        yield figure(sheet, "profiles", caption, metric=metric.text)
    if rows := metric.rows("improvement"):
        yield Table(
            ["Candidate", "Against", "Share of runs that it wins"],
            [[row["a"], row["b"], _wins(row)] for row in rows],
            "How often a run of one beats a run of the other on the same task, whatever the "
            "size of the win. 50% is an even match.",
            title="Probability of improvement",
        )


def _wins(row: Row) -> Cell:
    return estimate(row["probability"], row["low"], row["high"], percent=True)


def _grid(metric: MetricSheet, rows: list[Row], caption: str) -> Table:
    names = list(metric.estimates)[:MOST_COLUMNS]
    cells: dict[str, dict[str, Cell]] = defaultdict(dict)
    for row in rows:
        if row["candidate"] in names:
            verdict = row["verdict"] if row["verdict"] in OPPOSITE else None
            cell = replace(metric.cell(row), tag=row["group"] or "", aside=verdict or "")
            cells[row["task"]][row["candidate"]] = replace(cell, tone=TONES[verdict])
    lines = [[task, *(own.get(name, NOTHING) for name in names)] for task, own in cells.items()]
    cut = len(names) < len(metric.estimates) and f"These are the first {len(names)} candidates."
    return Table(["Task", *names], lines, sentences(caption, cut), title="Estimates by task")
