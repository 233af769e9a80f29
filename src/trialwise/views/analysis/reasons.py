"""Why the decision is what it is, and what it hides: the most telling first."""

import math
from collections.abc import Iterator

from trialwise.views.analysis import compliance, failures, tasks
from trialwise.views.analysis.decision import MOST_NAMED, losses
from trialwise.views.document import Finding
from trialwise.views.numbers import count
from trialwise.views.sheets.metric import OPPOSITE, MetricSheet
from trialwise.views.sheets.study import Sheet
from trialwise.words import listing, sentences

_MOST_METRICS = 3
"""Metrics that one sentence names."""
_NOTABLE_BIAS = 0.1
"""A held-out score is mentioned if it falls short by this share of the interval's width."""


def reasons(sheet: Sheet) -> Iterator[Finding]:
    """The findings on the candidate in focus and its rivals, the most important first."""
    yield from (Finding(sentence, tone="alert") for sentence in sheet.incomplete[:1])
    if sheet.is_gate or not sheet.pick:
        yield from compliance.reasons(sheet)
        yield from _lead(sheet)
    else:
        yield from _lead(sheet)
        yield from _to_run(sheet)
        yield from compliance.reasons(sheet)
        yield from _passed_over(sheet)
        yield from _narrowly_met(sheet)
    yield from _other_estimates(sheet)
    yield from _losses(sheet)
    yield from tasks.reversals(sheet, "worse")
    yield from failures.reasons(sheet)
    yield from _against_baseline(sheet)
    yield from _gains(sheet)
    yield from _selection_bias(sheet)
    yield from _contenders(sheet)
    yield from tasks.reversals(sheet, "better")
    yield from failures.absences(sheet)


def runner_up(sheet: Sheet) -> str | None:
    """The one to set against the candidate in focus."""
    if len(sheet.challengers) == 1:
        return sheet.baseline if sheet.baseline != sheet.focus else None
    others = [name for name in sheet.by_standing if name != sheet.pick] if sheet.pick else []
    return next((n for n in others if sheet.qualifies(n)), None)


def _ahead(sheet: Sheet) -> list[str]:
    """Those with a better estimate than the pick, which more trials could yet qualify."""
    if not sheet.pick or sheet.selection["metric"] != sheet.first.text:
        return []
    ahead = sheet.candidates[: sheet.candidates.index(sheet.pick)]
    return [name for name in ahead if sheet.compliance.get(name) in ("met", "undecided")]


def _passed_over(sheet: Sheet) -> Iterator[Finding]:
    """The best candidate that is ahead of the pick but does not yet qualify."""
    for name in _ahead(sheet)[:1]:
        yield Finding(
            f"More trials of {sheet.name(name)} could change this: it is ahead, at "
            f"{sheet.first.value(name)}, but is not yet surely within the requirements.",
            tone="alert",
        )


def _narrowly_met(sheet: Sheet) -> Iterator[Finding]:
    """Those that a table shows as `met`, and that the winner is not shown to beat."""
    pick, ahead = str(sheet.pick), _ahead(sheet)
    close = [
        n for n in sheet.narrowly_met if n not in ahead and sheet.first.verdict(pick, n) != "better"
    ]
    if close:
        also = f"{sheet.names(close, 3)} also {'meets' if len(close) == 1 else 'meet'}"
        luck = f"among {len(sheet.candidates):,} candidates it could be luck"
        yield Finding(f"{also} what is required, but so narrowly that {luck}.")


def _lead(sheet: Sheet) -> Iterator[Finding]:
    """The candidate in focus against the next, on the metric that decides."""
    a, b = sheet.focus, runner_up(sheet)
    if not sheet.selection or b is None:
        return
    metric = sheet.metric(sheet.selection["metric"])
    if not metric.estimates:  # A weighted sum, which only the pick has a figure for.
        if sheet.pick:
            score = metric.scale.phrase(metric.cell(sheet.selection, "apparent"))
            yield Finding(f"{sheet.name(sheet.pick)} scores {score} on {metric.name}.")
        return
    if None in (metric.estimates[a]["estimate"], metric.estimates[b]["estimate"]):
        return
    other = "the runner-up, " * bool(sheet.winner and len(sheet.challengers) > 2) + sheet.name(b)
    opening = f"On {metric.name}, " * (len(sheet.metrics) > 1)
    ours = metric.scale.with_unit(metric.value(a))
    figures = f"{opening}{sheet.name(a)} is at {ours}, against {metric.value(b)} for {other}."
    yield Finding(
        sentences(figures, _true_gap(sheet, metric, a, b), _likely_equivalence(metric, a, b))
    )


def _true_gap(sheet: Sheet, metric: MetricSheet, a: str, b: str) -> str:
    """The interval of the difference, unless that would seem to contradict the decision."""
    value, low, high = metric.difference(a, b)
    verdict, scale = metric.verdict(a, b), metric.scale.differences
    if value is None or low is None or high is None or verdict == "equivalent":
        return ""
    unit = " points" * (scale.unit == "points")  # Any other has just been said.
    if verdict in OPPOSITE:
        return (
            f"The true gap is {scale.cell(abs(value), *sorted([abs(low), abs(high)])).note}{unit}."
        )
    # The search for the best is a sharper test than that of every pair.
    if sheet.winner or not -math.inf < low < 0 < high < math.inf:
        return ""
    ends = (low, high) if metric.measure.maximize else (high, low)
    worse, better = (scale.number(abs(end), 2) for end in ends)
    return f"Allowing for luck, it could be anywhere from {worse}{unit} worse to {better} better."


def _likely_equivalence(metric: MetricSheet, a: str, b: str) -> str:
    row = metric.pair(a, b)
    if row and row["likely_equivalent"]:
        return f"That they are within {metric.margin} of each other is likely, but not shown."
    return ""


def _to_run(sheet: Sheet) -> Iterator[Finding]:
    if sheet.selection["provisional"]:
        lacking = listing(sheet.selection["to_run"], 3)
        yield Finding(f"Run {sheet.name(sheet.run_by)} on {lacking}.", tone="open")


def _other_estimates(sheet: Sheet) -> Iterator[Finding]:
    """For a lone candidate, whose first metric the decision gives."""
    if len(sheet.candidates) == 1 and not sheet.is_gate:
        others = [m for m in sheet.metrics.values() if m is not sheet.first]
        if parts := [
            f"{m.name} is {m.scale.phrase(m.cell(m.estimates[sheet.focus]))}" for m in others
        ]:
            yield Finding(f"The estimate of {listing(parts, _MOST_METRICS, rest='more')}.")


def _losses(sheet: Sheet) -> Iterator[Finding]:
    """The other metrics on which the candidate in focus is worse than one that qualifies."""
    name, parts = sheet.focus, []
    for text, other in losses(sheet, name).items() if sheet.selection else ():
        metric = sheet.metric(text)
        parts.append(f"than {sheet.name(other)} on {metric.name} ({metric.against(name, other)})")
    if parts:
        worse = listing(parts, _MOST_METRICS, rest="more")
        yield Finding(f"{sheet.name(name)} is worse {worse}.", tone="alert")


def _gains(sheet: Sheet) -> Iterator[Finding]:
    """The other metrics on which the candidate in focus is better than its rivals."""
    name, parts = sheet.focus, []
    rivals = [other for other in sheet.rivals or filter(None, [runner_up(sheet)]) if other != name]
    for metric in sheet.objectives:
        beaten = [rival for rival in rivals if metric.verdict(name, rival) == "better"]
        if beaten and metric.text != sheet.selection.get("metric"):
            parts.append(f"than {sheet.names(beaten, 3)} on {metric.name}")
    if parts:
        yield Finding(f"{sheet.name(name)} is better {listing(parts, _MOST_METRICS, rest='more')}.")


def _against_baseline(sheet: Sheet) -> Iterator[Finding]:
    metric, baseline = sheet.first, sheet.baseline
    if baseline is None or len(sheet.challengers) == 1 or not metric.comparisons:
        return
    words = {"undecided": "not told apart"}
    groups: dict[str, list[str]] = {"better": [], "worse": [], "equivalent": [], "undecided": []}
    for name in sheet.challengers:
        if sheet.compliance.get(name) != "violated":
            groups[metric.verdict(name, baseline)].append(name)
    clauses = [
        f"{sheet.names(names) if len(names) <= 3 else count(len(names), 'candidate')} "
        f"{'is' if len(names) == 1 else 'are'} {words.get(verdict, verdict)}"
        for verdict, names in groups.items()
        if names
    ]
    if clauses:
        yield Finding(f"Against {sheet.name(baseline)} on {metric.name}, {'; '.join(clauses)}.")


def _selection_bias(sheet: Sheet) -> Iterator[Finding]:
    """The held-out score, if luck chose among contenders and it is worse by enough to matter."""
    row = sheet.selection
    if not sheet.rivals or None in (row["held_out"], row["low"], row["high"]):
        return
    metric = sheet.metric(row["metric"])
    own, held_out = (metric.cell(row, column).text for column in ("apparent", "held_out"))
    sign = -1 if metric.measure.maximize is False else 1
    shortfall = sign * (row["apparent"] - row["held_out"])
    if own != held_out and shortfall > _NOTABLE_BIAS * (row["high"] - row["low"]):
        yield Finding(
            f"Luck flatters whichever leads: {sheet.name(sheet.pick)} shows {own}, but leaders "
            f"scored {metric.scale.with_unit(held_out)} on trials held out from the choice."
        )


def _contenders(sheet: Sheet) -> Iterator[Finding]:
    """The contenders, if they are too many for the decision to name, and those that are out."""
    if not sheet.rivals or sheet.is_gate:
        return
    kept = [str(sheet.pick), *sheet.rivals]
    out = [n for n in sheet.candidates if n not in kept and sheet.qualifies(n)]
    who = sheet.names(out) if len(out) <= 3 else f"The other {len(out):,}"
    text = sentences(
        len(kept) > MOST_NAMED and f"Still in the running: {sheet.names(kept)}.",
        out and f"{who} {'is' if len(out) == 1 else 'are'} out of the running.",
    )
    if text:
        yield Finding(text)
