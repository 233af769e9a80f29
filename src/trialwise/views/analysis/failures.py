"""Where to go and look: confirmed failure rules, the worst trials, and regressions."""

from collections.abc import Iterator

from trialwise.study.frames import Row
from trialwise.views.analysis.sheet import Sheet
from trialwise.views.document import Block, Cell, Finding, Link, Table
from trialwise.views.numbers import count, number, phrase
from trialwise.words import listing, sentences

_IN_A_LINE = 3


def findings(sheet: Sheet) -> Iterator[Finding]:
    """The first rule of the candidate in focus, or of the best one that has any."""
    rules = sheet.in_order(sheet.analysis.failures.to_dicts())
    if conditions := "" if rules else listing(list(sheet.analysis.options.conditions)):
        detail = "That does not show that there is none: a weak pattern takes more trials."
        yield Finding(f"No failure rule over {conditions} was confirmed.", detail)
    for row in rules[:1]:
        metric = sheet.metric(row["metric"])
        examples = [sheet.trial(text) for text in row["examples"][:_IN_A_LINE]]
        yield Finding(
            f"On {metric.text}, {sheet.name(row['candidate'])} does worse where {row['rule']}.",
            sentences(
                f"It is {phrase(metric.cell(row, 'inside'))} there and "
                f"{metric.number(row['outside'])} elsewhere, on trials that the search never saw.",
                examples and f"See trials {listing(examples)}.",
                len(rules) > 1 and f"In all, {len(rules):,} rules were confirmed.",
            ),
            "alert",
        )


def digest(sheet: Sheet) -> Iterator[str]:
    """For a terminal: a few trials of the candidate in focus."""
    name = sheet.name(sheet.focus)
    for frame, column, opening in (
        (sheet.analysis.worst, "trial", f"Worst trials of {name}"),
        (
            sheet.analysis.regressions,
            "scenario",
            f"Scenarios where {name} fell behind {sheet.short(sheet.baseline or '')}",
        ),
    ):
        own = frame.filter(frame["candidate"] == sheet.focus).to_dicts()
        rows = [row for row in own if row["metric"] == own[0]["metric"]][:_IN_A_LINE]
        if rows:
            places = [
                phrase(Cell(sheet.trial(row[column]), ", ".join(row["links"] or ())))
                for row in rows
            ]
            yield f"{opening} on {rows[0]['metric']}: {'; '.join(places)}."


def blocks(sheet: Sheet) -> Iterator[Block]:
    """All three lists."""
    analysis = sheet.analysis
    if analysis.failures.height:
        yield _rules(sheet)
    if analysis.regressions.height:
        caption = (
            f"The scenarios with the largest loss against {sheet.baseline}. These are places to "
            "look, not verdicts: one scenario can differ by chance."
        )
        rows = sheet.in_order(analysis.regressions.to_dicts())
        yield _trials(sheet, rows, ["scenario", "value", "baseline"], "Regressions", caption)
    if analysis.worst.height:
        rows = sheet.in_order(analysis.worst.to_dicts())
        yield _trials(
            sheet, rows, ["trial", "value"], "Worst trials", "Each candidate's worst first."
        )


def _rules(sheet: Sheet) -> Table:
    rows: list[list[str | Cell]] = []
    for row in sheet.in_order(sheet.analysis.failures.to_dicts()):
        metric = sheet.metric(row["metric"])
        rule = Cell(row["rule"], count(row["n"], "trial"))
        figures = [metric.cell(row, "inside"), Cell(metric.number(row["outside"]))]
        examples = Cell("", ", ".join(map(sheet.trial, row["examples"])))
        rows.append([row["candidate"], metric.text, rule, *figures, examples])
    return Table(
        ["Candidate", "Metric", "Where", "There", "Elsewhere", "Example trials"],
        rows,
        "Each rule was found on one part of the trials and confirmed on the rest. The figures come "
        "from the rest alone. A rule shows where failures gather, not what causes them.",
    )


def _trials(sheet: Sheet, rows: list[Row], columns: list[str], title: str, caption: str) -> Table:
    """Rows that name a trial in their first column, with its videos and logs."""
    place, *values = columns
    linked = any(row["links"] for row in rows)
    lines = [
        [
            row["candidate"],
            row["metric"],
            sheet.trial(row[place]),
            *(number(row[column], 4) for column in values),
            *[Cell("", links=[Link(text) for text in row["links"] or ()])] * linked,
        ]
        for row in rows
    ]
    header = ["Candidate", "Metric", *map(str.capitalize, columns), *["See"] * linked]
    return Table(header, lines, caption, title=title)
