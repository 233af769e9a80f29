"""The first sentence of a report: what to ship, or what it will take to know."""

from trialwise.views.analysis import compliance
from trialwise.views.document import Finding
from trialwise.views.numbers import count
from trialwise.views.sheets import requirements
from trialwise.views.sheets.metric import MetricSheet
from trialwise.views.sheets.study import Sheet
from trialwise.words import listing, plural

MOST_NAMED = 4
"""Candidates that the first sentence names. More are only counted."""


def decision(sheet: Sheet) -> Finding:
    """The first sentence. It names a winner only when `selection` has one."""
    if sheet.incomplete and not _all_violate(sheet):
        return Finding("No decision yet: the evidence is incomplete.", tone="open")
    if sheet.is_gate:
        return _gate(sheet) if len(sheet.challengers) == 1 else _gates(sheet)
    if len(sheet.candidates) == 1 or not sheet.selection:
        return _estimate(sheet)
    if sheet.pick is None:
        return _no_pick(sheet)
    if sheet.baseline_stays:
        keep = f"Keep {sheet.name(sheet.baseline)}{' for now' * (not _all_violate(sheet))}"
        return Finding(f"{keep}: no other is shown to meet {_requirements(sheet)}.", tone="open")
    metric = sheet.metric(sheet.selection["metric"])
    return _winner(sheet, metric, sheet.winner) if sheet.winner else _no_winner(sheet, metric)


def losses(sheet: Sheet, name: str) -> dict[str, str]:
    """Each other objective on which a qualifying candidate beats this one, with that candidate.

    A metric with a requirement is left out: the user has said how good is good enough.
    """
    settled = {sheet.selection.get("metric"), *sheet.analysis.requirements["metric"]}
    found = {}
    for metric in sheet.objectives:
        if metric.text not in settled and metric.estimates[name]["estimate"] is not None:
            others = (n for n in metric.estimates if sheet.qualifies(n))
            if better := next((n for n in others if metric.verdict(name, n) == "worse"), None):
                found[metric.text] = better
    return found


def _estimate(sheet: Sheet) -> Finding:
    metric, name = sheet.first, sheet.first.leader
    row = metric.estimates[name]
    if row["estimate"] is None:
        return Finding(f"There is no value of {metric.name}.", tone="open")
    cell, whose = metric.cell(row), f" for {sheet.name(name)}" * (not sheet.unnamed)
    sure = f"the true value is {cell.note} ({sheet.level} confidence)"
    return Finding(
        f"The estimate of {metric.name}{whose} is {metric.scale.with_unit(cell.text)}; "
        f"{sure if cell.note else 'the trials cannot say how sure that is'}."
    )


def _gate(sheet: Sheet) -> Finding:
    """One candidate against the requirements."""
    name, rows = sheet.name(sheet.focus), sheet.requirements(sheet.focus)
    worst, rule = rows[0], requirements.in_words(sheet, rows[0])
    if worst["verdict"] == "violated":
        return Finding(f"Do not ship {name}: it breaks the requirement of {rule}.", tone="bad")
    if worst["verdict"] == "undecided":
        more = compliance.to_settle(sheet, sheet.focus)
        outlook = f"; about {more} should settle it" if more else ""
        if worst["likely"]:
            lack = f"it will take about {more}" if more else "the trials are too few"
            text = f"Likely, but not shown: {name} probably has {rule}, but {lack} to be sure."
            return Finding(text, tone="open")
        state = "seems to break" if requirements.looks_broken(worst) else "is not yet shown to meet"
        text = f"Undecided: {name} {state} the requirement of {rule}{outlook}."
        return Finding(text, tone="open")
    meets = f"the requirement of {rule}" if len(rows) == 1 else "every requirement"
    sure = f"({sheet.level} confidence)"
    text, baseline = f"{name} meets {meets} {sure}", sheet.name(sheet.baseline)
    if sheet.selection:
        beaten = [sheet.selection["metric"]] * (sheet.winner not in (None, sheet.focus))
        lost = [sheet.metric(text).name for text in [*beaten, *losses(sheet, sheet.focus)]]
        if lost:
            return Finding(f"{text}, but {baseline} is better on {listing(lost, 2)}.", tone="alert")
        if not sheet.winner:
            return Finding(f"{text}, though it is not shown to beat {baseline}.", tone="good")
    return Finding(f"Ship {name}: it meets {meets} {sure}.", tone="good")


def _gates(sheet: Sheet) -> Finding:
    """Several candidates against the requirements, with no metric to choose by."""
    passed = [name for name in sheet.challengers if sheet.qualifies(name)]
    if not passed:
        return _no_pick(sheet)
    what = f"{_requirements(sheet)} ({sheet.level} confidence)"
    claim = "it alone is shown to meet" if len(passed) == 1 else "each meets"
    return Finding(f"Ship {_any_of(sheet, passed)}: {claim} {what}.", tone="good")


def _all_violate(sheet: Sheet) -> bool:
    return all(sheet.compliance.get(name) == "violated" for name in sheet.challengers)


def _no_pick(sheet: Sheet) -> Finding:
    if not (sheet.is_gate or sheet.selection["closest"]):
        return Finding("No winner: the candidates ran nothing in common.", tone="open")
    if _all_violate(sheet):
        who = "the challengers" if sheet.baseline else "these"
        return Finding(f"Ship none of {who}: each breaks a requirement.", tone="bad")
    more = sheet.selection and compliance.further(sheet, sheet.selection)
    more = more or compliance.to_settle(sheet, sheet.focus)
    outlook = f"; about {more} should settle it for {sheet.name(sheet.focus)}" if more else ""
    required = _requirements(sheet)
    text = f"Nothing to ship yet: no candidate is shown to meet {required}{outlook}."
    return Finding(text, tone="open")


def _winner(sheet: Sheet, metric: MetricSheet, name: str) -> Finding:
    others = [n for n in sheet.candidates if n != name and sheet.qualifies(n)]
    required = _requirements(sheet)
    if not others:
        alone = (
            f"is shown to meet {required}" if sheet.compliance else f"has a value of {metric.name}"
        )
        claim = f"it alone {alone}"
    elif len(sheet.candidates) == 2:
        claim = f"it is better than {sheet.name(others[0])} on {metric.name}"
    elif sheet.compliance:
        claim = f"of those shown to meet {required}, it is the best on {metric.name}"
    else:
        claim = f"it is the best of the {len(sheet.candidates):,} on {metric.name}"
    if not sheet.analysis.options.pick and (lost := losses(sheet, name)):
        text, rival = next(iter(lost.items()))
        cost = f"{sheet.name(rival)} is better on {sheet.metric(text).name}"
        gain = f"{sheet.name(name)} wins on {metric.name}"
        return Finding(f"A trade-off: {gain}, but {cost}.", tone="alert")
    verb = "Keep" if name == sheet.baseline else "Ship"
    return Finding(f"{verb} {sheet.name(name)}: {claim} ({sheet.level} confidence).", tone="good")


def _no_winner(sheet: Sheet, metric: MetricSheet) -> Finding:
    pick, rivals, row = str(sheet.pick), sheet.rivals, sheet.selection
    leads = f"{sheet.name(pick)} leads on {metric.name}"
    if row["provisional"]:
        lacking = count(
            len(row["to_run"]), "scenario" if sheet.analysis.options.scenario else "task"
        )
        who = f"{sheet.name(sheet.run_by)} " * (sheet.run_by != pick)
        return Finding(f"No winner yet: {leads}, but {who}has yet to run {lacking}.", tone="open")
    if not sheet.has_intervals:
        return Finding(
            f"No winner: {leads}, but one result each cannot rule out luck.", tone="open"
        )
    names = [pick, *rivals]
    if rivals and metric.estimates and all(metric.verdict(pick, n) == "equivalent" for n in rivals):
        alike = f"are equivalent on {metric.name}, to within {metric.margin}"
        for name in names:
            for text, other in losses(sheet, name).items():
                cost = f"{sheet.name(other)} is better than {sheet.name(name)}"
                both = f"{sheet.names(names, MOST_NAMED)} {alike}"
                return Finding(f"{both}, but {cost} on {sheet.metric(text).name}.", tone="alert")
        return Finding(f"Ship {_any_of(sheet, names)}: they {alike}.", tone="good")
    if len(names) == 2:
        text = f"No winner yet between {sheet.names(names)} on {metric.name}"
        outlook = "about {} of each should settle it"
    else:
        who = _any_of(sheet, names)
        text = f"No winner yet: {who} could be best on {metric.name}"
        outlook = "about {} of each should separate the top two"
    if more := compliance.further(sheet, row):
        return Finding(f"{text}; {outlook.format(more)}.", tone="open")
    tied = metric.estimates and len({metric.estimates[n]["estimate"] for n in names[:2]}) == 1
    return Finding(f"{text}{'; the top two tie so far' * bool(tied)}.", tone="open")


def _any_of(sheet: Sheet, names: list[str]) -> str:
    few = len(names) <= MOST_NAMED
    return sheet.names(names, word="or") if few else f"any of {len(names):,} candidates"


def _requirements(sheet: Sheet) -> str:
    noun = plural("requirement", sheet.analysis.requirements["requirement"].n_unique())
    return f"the {noun}{' beyond luck' * bool(sheet.narrowly_met)}"
