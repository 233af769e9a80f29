"""Requirements in words: who meets each, by how much, and what would settle the rest."""

import math
import re
from collections.abc import Iterator

from trialwise.study.analysis import WORST_FIRST, Analysis
from trialwise.study.frames import Row
from trialwise.views.document import TONES, Cell, Check, Finding, Table
from trialwise.views.numbers import chance, count, forecast
from trialwise.views.sheets import requirements
from trialwise.views.sheets.study import Sheet
from trialwise.words import listing, plural, sentences

_MOST_NAMED = 2
"""Requirements that one sentence names, and further candidates that get their own."""


def reasons(sheet: Sheet) -> Iterator[Finding]:
    """The figures of the candidate in focus, and of the next ones that a gate also passes."""
    yield from _reasons(sheet, sheet.focus)
    others = [n for n in sheet.challengers if n != sheet.focus and sheet.is_gate]
    for other in [n for n in others if sheet.qualifies(n)][:_MOST_NAMED]:
        yield from _reasons(sheet, other)


def _reasons(sheet: Sheet, candidate: str) -> Iterator[Finding]:
    """One candidate's figures, the worst requirement first."""
    rows, name = sheet.requirements(candidate), sheet.name(candidate)
    if not rows:
        return
    if rows[0]["verdict"] == "met":
        met = [f"{requirements.in_words(sheet, row)} ({evidence(sheet, row)})" for row in rows]
        if not sheet.qualifies(candidate):
            yield Finding(
                f"{name} comes closest. It passes on its own, but one of "
                f"{len(sheet.candidates):,} candidates could do that by luck."
            )
        elif len(rows) > 1:
            yield Finding(f"{name} has {listing(met, _MOST_NAMED, rest='more')}, as required.")
        elif len(sheet.challengers) > 1:
            rule = requirements.in_words(sheet, rows[0])
            yield Finding(f"{name} meets the requirement of {rule}. {_figures(sheet, rows[0])}")
        else:
            yield Finding(_figures(sheet, rows[0]))
        return
    closest = (
        f"{name} comes closest, but is not shown to have {requirements.in_words(sheet, rows[0])}."
    )
    yield Finding(sentences(len(sheet.challengers) > 1 and closest, _figures(sheet, rows[0])))
    if rows[0]["likely"]:
        yield Finding(_alternatives(sheet, rows[0]))
    if unmet := [row for row in rows[1:] if row["verdict"] != "met"]:
        others = [
            f"{requirements.in_words(sheet, row)} is {requirements.status(row)}" for row in unmet
        ]
        yield Finding(f"Also, {listing(others, _MOST_NAMED, rest='more')}.", tone="alert")


def evidence(sheet: Sheet, row: Row) -> str:
    """Such as `28.5%, at most 29.2%`."""
    if row["estimate"] is None:
        return "no trials to judge by"
    estimate, bound = requirements.figures(sheet, row)
    return f"{estimate}, {'but ' * (row['verdict'] == 'undecided')}{bound or 'with no bound'}"


def _figures(sheet: Sheet, row: Row) -> str:
    if row["estimate"] is None:
        return "The trials give nothing to judge it by."
    (estimate, bound), metric = requirements.figures(sheet, row), sheet.metric(row["metric"])
    seen = f"The estimate is {estimate}"
    truth = f"the true value {'is ' * (row['verdict'] != 'undecided')}{bound}"
    if row["scale"]:
        verbs = ["falls" if text.endswith("short") else "has" for text in (estimate, bound)]
        seen = f"In the trials it {verbs[0]} {estimate}"
        truth = re.sub("at (worst|best)", rf"\g<0> it {verbs[1]}", bound)
    if requirements.looks_broken(row):
        own = metric.estimates[row["candidate"]]
        gaps = ", or be due to its missing values" * bool(own["empty"] or own["absent"])
        return f"{seen}, but that could be bad luck{gaps}."
    if row["likely"]:
        missed = f"{count(row['units'], sheet.analysis.unit)} could well have missed a rare bad one"
        if row["worst"] is not None and not row["scale"] and metric.measure.kind == "mean":
            missed += f", as bad as {metric.scale.amount(row['worst'])}"
        return f"{seen}, but {missed}." + (bound and f" Allowing for that, {truth}.")
    if not bound:
        return f"{seen}, but these trials cannot bound the true value."
    return f"{seen}, {'but' if row['verdict'] == 'undecided' else 'and'} {truth}."


def further(sheet: Sheet, row: Row) -> str:
    """The testing that would probably settle it, in independent units where those are not rows."""
    unit, needed = sheet.analysis.unit, row["needed_units"]
    if needed and (unit != "trial" or sheet.metric(row["metric"]).measure.kind == "ratio"):
        return f"{forecast(needed)} more {plural(unit, needed)}"
    return sheet.metric(row["metric"]).more(row["needed"]) if row["needed"] else ""


def to_settle(sheet: Sheet, name: str) -> str:
    """What would settle all its requirements: one that looks broken, or else the slowest."""
    rows = [row for row in sheet.requirements(name) if row["verdict"] != "met"]
    if broken := [row for row in rows if requirements.looks_broken(row)]:
        return further(sheet, min(broken, key=lambda row: row["needed"] or math.inf))
    growths = [(row["needed_units"] or math.inf) / (row["units"] or 1) for row in rows]
    return further(sheet, rows[growths.index(max(growths))]) if rows else ""


def _alternatives(sheet: Sheet, row: Row) -> str:
    """The options that could settle a likely requirement without more trials."""
    metric, options = sheet.metric(row["metric"]), sheet.analysis.options
    ranged = metric.measure.kind in ("mean", "statistic") and metric.text not in options.span
    worst = row["worst"] is not None and not row["scale"]
    span = worst and f"span, if no value can be as bad as {metric.scale.amount(row['worst'])}"
    repeated = metric.estimates[row["candidate"]]["n"] > row["units"]
    suite = "task in place of scenario, if these scenarios are the whole suite"
    ways = [
        *[span or "span, to give the range of possible values"] * ranged,
        *[suite] * (sheet.analysis.unit == "scenario" and repeated),
        "assume_typical, if the trials already hold every kind of outcome that matters",
    ]
    return f"Instead of more testing, set the option {'; or '.join(ways)}."


def verdict_cell(sheet: Sheet, name: str) -> Cell:
    """A candidate's worst verdict."""
    if name not in sheet.compliance:
        return Cell("")
    verdict = sheet.compliance[name]
    worst = verdict if verdict != "undecided" else requirements.status(sheet.requirements(name)[0])
    return Cell(worst, "narrowly" * (name in sheet.narrowly_met), TONES[verdict])


def table(sheet: Sheet) -> Table:
    """Every candidate against every requirement."""
    cases, rows = sheet.in_order(sheet.analysis.requirements.to_dicts()), []
    for row in cases:
        (estimate, bound), more = requirements.figures(sheet, row), further(sheet, row)
        verdict = Cell(
            requirements.status(row), more and f"needs about {more}", TONES[row["verdict"]]
        )
        figures = [row["estimate"], requirements.deciding_bound(sheet, row)]
        if row["scale"]:
            figures = [
                None if value is None else requirements.headroom(row, value) for value in figures
            ]
        rows.append(
            [
                Cell(row["candidate"]),
                Cell(requirements.in_words(sheet, row)),
                verdict,
                Cell(estimate, values=(figures[0],)),
                Cell(bound or "none", values=(figures[1],)),
                Cell(chance(row["probability"]), values=(row["probability"],)),
            ]
        )
    caption = sentences(
        f"A requirement is met only when the bound, which holds with {sheet.level} confidence, "
        "clears its limit. So a good estimate from few trials stays undecided.",
        any(row["likely"] for row in cases)
        and "Likely, but not shown: it would be met if the trials were known to have missed no "
        "rare bad outcome. The chance that it holds assumes just that.",
    )
    header = ["Candidate", "Requirement", "Verdict", "Estimate", "Bound", "Chance it holds"]
    return Table(header, rows, caption)


def checks(analysis: Analysis) -> Iterator[Check]:
    """What the gate judges: they all pass exactly when it does."""
    for label, part in (analysis.parts or {"": analysis}).items():
        sheet = Sheet(part)
        rows = [row for row in part.requirements.to_dicts() if row["candidate"] != sheet.baseline]
        for row in sorted(rows, key=lambda row: WORST_FIRST.index(row["verdict"])):
            subject = " / ".join(filter(None, [label, row["candidate"]]))
            yield Check(subject, row["requirement"], row["verdict"], evidence(sheet, row))
    if analysis.gate and (lacking := Sheet(analysis).incomplete):
        yield Check("all", "the evidence is complete", "undecided", " ".join(lacking))
