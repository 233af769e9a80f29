"""Requirements in words: who meets each, by how much, and what would settle the rest."""

import math

from trialwise.study.analysis import WORST_FIRST
from trialwise.study.frames import Row
from trialwise.views.analysis.sheet import MetricSheet, Sheet
from trialwise.views.analysis.standings import who
from trialwise.views.document import TONES, Cell, Finding, Table
from trialwise.views.numbers import chance, number
from trialwise.views.terminal import MOST_ROWS
from trialwise.words import sentences

_CLAUSES = {"met": "met by", "violated": "violated by", "undecided": "undecided for"}


def findings(sheet: Sheet) -> list[Finding]:
    """One for each requirement, the worst first. Like the gate, they leave out the baseline."""
    found = []
    for (text,), frame in sheet.analysis.requirements.group_by("requirement", maintain_order=True):
        rows = sheet.in_order(frame.to_dicts())
        rows = [row for row in rows if row["candidate"] != sheet.baseline] or rows
        worst = min(WORST_FIRST.index(row["verdict"]) for row in rows)
        found.append((worst, _one(sheet, rows[0]) if len(rows) == 1 else _many(sheet, text, rows)))
    return [finding for _, finding in sorted(found, key=lambda pair: pair[0])]


def table(sheet: Sheet) -> Table:
    """Every candidate against every requirement."""
    cases, rows = sheet.in_order(sheet.analysis.requirements.to_dicts()), []
    if len(cases) > MOST_ROWS:
        cases.sort(key=lambda r: (r["candidate"] != sheet.focus, WORST_FIRST.index(r["verdict"])))
    for row in cases:
        metric = sheet.metric(row["metric"])
        value, bound = _figures(metric, row)
        note = f"needs about {metric.more(row['needed'])}" if row["needed"] else ""
        verdict = Cell(row["verdict"], note or _unseen(row, "{} unseen"), TONES[row["verdict"]])
        cells = [value, bound or "none", chance(row["probability"])]
        rows.append([row["candidate"], row["requirement"], verdict, *cells])
    caption = sentences(
        f"A requirement is met only when a one-sided {sheet.level} bound clears its limit, so a "
        "good estimate from few trials stays undecided.",
        any(row["scale"] for row in cases)
        and "Against the baseline, the figures are headroom: how far the candidate is on the right "
        "side of the requirement.",
        sheet.analysis.requirements["unseen"].count()
        and "Unseen is the share of outcomes that so many trials could have missed altogether. If "
        "those were extreme, they could overturn a mean.",
    )
    header = ["Candidate", "Requirement", "Verdict", "Estimate", "Bound", "Probability it holds"]
    return Table(header, rows, caption)


def _one(sheet: Sheet, row: Row) -> Finding:
    state = row["verdict"] if sheet.unnamed else f"{_CLAUSES[row['verdict']]} {row['candidate']}"
    claim = f"The requirement {row['requirement']} is {state}."
    return Finding(claim, _evidence(sheet, row, "The"), TONES[row["verdict"]])


def _many(sheet: Sheet, text: str, rows: list[Row]) -> Finding:
    groups = {v: [row for row in rows if row["verdict"] == v] for v in _CLAUSES}
    groups = {verdict: found for verdict, found in groups.items() if found}
    clauses = [
        f"{_CLAUSES[verdict]} {who([row['candidate'] for row in found], len(rows))}"
        for verdict, found in groups.items()
    ]
    nearest = sorted((row for row in rows if row["needed"]), key=lambda row: row["needed"])[:1]
    shown = rows[:1] + [row for row in nearest if row is not rows[0]]
    detail = sentences(*(_evidence(sheet, row, f"For {row['candidate']}, the") for row in shown))
    worst = next(verdict for verdict in WORST_FIRST if verdict in groups)
    return Finding(f"The requirement {text} is {'; '.join(clauses)}.", detail, TONES[worst])


def _evidence(sheet: Sheet, row: Row, opening: str) -> str:
    if row["estimate"] is None:
        return f"{opening} trials give nothing to judge it by."
    metric = sheet.metric(row["metric"])
    value, bound = _figures(metric, row)
    what = "headroom" if row["scale"] else "estimate"
    hopeful = row["needed"] and (row["estimate"] < row["limit"]) == row["below"]
    outlook = "met" if hopeful else "violated"
    shown = "the trials give no bound"
    if bound:
        shown = f"the trials show {'only ' * (row['verdict'] == 'undecided')}that it is {bound}"
    return sentences(
        f"{opening} {what} is {value}, and {shown}.",
        row["needed"] and f"About {metric.more(row['needed'])} would probably show it {outlook}.",
        _unseen(row, "Up to {} of outcomes could be unlike any seen, and overturn this."),
    )


def _figures(metric: MetricSheet, row: Row) -> tuple[str, str]:
    """Estimate and bound, with enough digits to show which side of the limit the bound is on.

    Against the baseline they are given as headroom, which is positive on the right side.
    """
    relative, below = bool(row["scale"]), row["below"]

    def show(value: float | None, digits: int) -> str:
        if not relative or value is None:
            return number(value, digits, percent=metric.percent)
        room = row["limit"] - value if below else value - row["limit"]
        return f"{number(100 * room, digits)} points" if metric.percent else number(room, digits)

    bound = row["bound"]
    if bound is None or math.isinf(bound):
        return show(row["estimate"], 3), ""
    digits = next((n for n in range(3, 9) if show(bound, n) != show(row["limit"], n)), 9)
    upper = (below and not relative) != (row["verdict"] == "violated")
    return show(row["estimate"], digits), f"at {'most' if upper else 'least'} {show(bound, digits)}"


def _unseen(row: Row, form: str) -> str:
    return form.format(number(row["unseen"], 2, percent=True)) if row["unseen"] else ""
