"""The first lines of a report: the decision, and whatever a single score would hide."""

from collections.abc import Iterator
from dataclasses import replace

from trialwise.views.analysis import compliance, failures, tasks
from trialwise.views.analysis.sheet import MetricSheet, Sheet
from trialwise.views.analysis.standings import leads, standing
from trialwise.views.document import Finding
from trialwise.views.numbers import chance, number
from trialwise.words import listing, sentences

_MOST_TRADE_OFFS = 3
_MOST_NAMED = 4
_WORTH_NAMING = 0.2
"""The probability of being on the frontier from which a dominated candidate is named."""


def verdict(sheet: Sheet) -> list[Finding]:
    """What was asked for comes first: a gate, a pick under rules, or else the ranking."""
    standings = [standing(sheet, metric) for metric in sheet.objectives]
    required, pick, hidden = compliance.findings(sheet), [*_pick(sheet)], [*_trade_offs(sheet)]
    challengers = len(sheet.candidates) - (sheet.baseline is not None)
    if required and challengers <= 1:
        opening = [*required, *standings[:1], *hidden, *standings[1:], *pick]
    elif required or sheet.analysis.options.pick:
        opening = [*pick, *hidden, *required, *standings]
    else:
        opening = [*standings[:1], *hidden, *standings[1:], *pick]
    found = [*opening, *tasks.reversals(sheet), *_frontier(sheet), *failures.findings(sheet)]
    return [replace(f, text=sheet.short(f.text), detail=sheet.short(f.detail)) for f in found]


def _pick(sheet: Sheet) -> Iterator[Finding]:
    row = sheet.selection
    if not row:
        return
    if row["pick"] is None:
        yield Finding(
            "There is no pick: no candidate is shown to meet every requirement.",
            f"{row['closest']} comes closest. It is not shown to meet {listing(row['lacks'])}, "
            f"once the chance of one in {len(sheet.candidates):,} passing by luck is allowed for.",
            "open",
        )
        return
    metric, name = sheet.metric(row["metric"]), row["pick"]
    among = " among those shown to meet the requirements" * bool(sheet.compliance)
    own = metric.cell(row, "apparent")
    widened = f" ({own.note}, allowing for having been picked)" if own.note else ""
    detail = f"Its own score is {own.text}{widened}."
    if row["held_out"] is not None:
        held_out = metric.cell(row, "held_out").text
        share = "all" if row["stability"] == 1 else number(row["stability"], 2, percent=True)
        detail += (
            " Picking on some trials and scoring on the rest gives a held-out score of "
            f"{held_out}, and {share} of those splits make the same pick."
        )
    reason = f"the best estimate of {metric.text}{among}"
    if rivals := _rivals(sheet, metric, name):
        text = (
            f"The pick is {name}, but it is not shown to be better than {listing(rivals, 3, 'or')}."
        )
        yield Finding(text, f"It has {reason}. {detail}")
    else:
        yield Finding(f"The pick is {name}, with {reason}.", detail)


def _rivals(sheet: Sheet, metric: MetricSheet, pick: str) -> list[str]:
    """Those that also meet the requirements, and that the pick is not told apart from."""
    passed = [name for name in metric.estimates if sheet.compliance.get(name) == "met"]
    return [n for n in passed if n != pick and metric.verdict(pick, n) == "undecided"]


def _trade_offs(sheet: Sheet) -> Iterator[Finding]:
    """Candidates that come first on one metric and are shown to be worse on another."""
    if not sheet.has_frontier:
        return
    firsts = {}
    if sheet.pick not in (None, sheet.first.leader):
        firsts[str(sheet.pick)] = f"{sheet.pick} is the pick"
    for metric in sheet.objectives:
        if metric.estimates[metric.leader]["estimate"] is not None:
            firsts.setdefault(metric.leader, leads(metric))
    found = []
    for name, first in firsts.items():
        others = [m for m in sheet.objectives if m.leader != name]
        if sheet.pick == name:
            others = [m for m in others if m.text != sheet.selection["metric"]]
        if losses := [loss for metric in others if (loss := _loss(metric, name))]:
            found.append(f"{first}, but {listing(losses, 2)}.")
    if found:
        yield Finding(found[0], sentences(*found[1:_MOST_TRADE_OFFS]), "alert")


def _loss(metric: MetricSheet, name: str) -> str:
    if metric.estimates[name]["estimate"] is None:
        return f"has no value of {metric.text}"
    for other in metric.estimates:
        if other != name and metric.verdict(name, other) == "worse":
            values = f"{metric.value(name)} against {metric.value(other)}"
            return f"is worse than {other} on {metric.text} ({values})"
    return ""


def _frontier(sheet: Sheet) -> Iterator[Finding]:
    if not sheet.has_frontier or len(sheet.candidates) == 2:
        return
    likeliest = sorted(sheet.candidates, key=lambda n: -(sheet.frontier[n]["probability"] or 0))
    optimal = [name for name in likeliest if sheet.frontier[name]["optimal"]]
    if len(optimal) == 1:
        text = f"By the estimates, {optimal[0]} beats or ties every other on every metric."
    else:
        share = f"{len(optimal):,} of the" if len(optimal) < len(likeliest) else "all"
        share += f" {len(likeliest):,} candidates"
        text = f"By the estimates, {share} are on the frontier: no other wins on every metric."
    chances = {name: sheet.frontier[name]["probability"] for name in likeliest}
    named = [n for n, p in chances.items() if p is not None and (n in optimal or p > _WORTH_NAMING)]
    odds = listing([f"{name} ({chance(chances[name])})" for name in named], _MOST_NAMED)
    detail = f"Probability of truly being on the frontier: {odds}."
    if len(optimal) > _MOST_NAMED and named:
        sure = sum((chances[name] or 0) >= sheet.analysis.options.level for name in optimal)
        detail = f"{sure or 'None'} of them can be placed there with {sheet.level} probability."
    yield Finding(text, detail if named else f"On the frontier: {listing(optimal)}.")
