"""The verdict on a simulator, in sentences."""

from collections.abc import Iterator

from trialwise.views.document import TONES, Finding
from trialwise.views.fidelity import coverage
from trialwise.views.numbers import count, number
from trialwise.views.sheets.fidelity import Fidelity, GapSheet
from trialwise.words import listing

_WORST_FIRST = ("differs", "undecided", "matches")
_MOST_METRICS = 2
"""Whose evidence comes before the other findings."""


def by_concern(sheets: list[GapSheet]) -> list[GapSheet]:
    """The metrics, those that differ first."""
    return sorted(sheets, key=lambda sheet: _WORST_FIRST.index(sheet.overall["verdict"]))


def findings(result: Fidelity, sheets: list[GapSheet]) -> Iterator[Finding]:
    """The whole verdict, then its reasons, the most telling first."""
    ordered = by_concern(sheets)
    yield _headline(result, sheets)
    differing = [s for s in ordered[:_MOST_METRICS] if s.overall["verdict"] == "differs"]
    yield from map(_evidence, differing)
    yield from coverage.findings(result)
    yield from map(_evidence, ordered[len(differing) : _MOST_METRICS])
    yield from _ppi_gain(result, sheets)
    if sheets:
        yield from _ranking(result, sheets[0])
    yield from map(_evidence, ordered[_MOST_METRICS:])


def _headline(result: Fidelity, sheets: list[GapSheet]) -> Finding:
    verdict = result.verdict
    concerned = [sheet for sheet in sheets if sheet.overall["verdict"] == verdict]
    if not concerned:
        return Finding(coverage.headline(result), tone=TONES[verdict])
    metrics = listing([sheet.name for sheet in concerned], 3)
    text = {
        "differs": f"The simulator differs from reality on {metrics}.",
        "matches": f"The simulator matches reality on {metrics}, within the tolerance.",
        "undecided": f"Undecided: the trials show neither a match nor a difference on {metrics}.",
    }[verdict]
    if all(sheet.overall["likely"] for sheet in concerned):
        text = (
            f"Likely, but not shown: the simulator probably matches reality on {metrics}, but the "
            "trials are too few to rule out a rare large gap."
        )
    return Finding(text, tone=TONES[verdict])


def _evidence(sheet: GapSheet) -> Finding:
    row, scale = sheet.overall, sheet.scale
    real, sim = scale.with_unit(sheet.cell(row, "real").text), sheet.cell(row, "sim").text
    differs = row["verdict"] == "differs" and row["reason"] == "gap"
    joint = "but" if differs else "and"
    text = f"{sheet.name}: {real} in reality, {joint} {sim} in simulation"
    if all(sheet.adds_up(row, side) for side in ("real", "sim")):
        counts = [f"{number(row[f'{s}_events'])} of {row[f'{s}_n']:,}" for s in ("real", "sim")]
        text = f"{sheet.name}: {counts[0]} real trials, {joint} {counts[1]} simulated"
        text += f" ({real} against {sim})"
    if differs and sheet.measure.maximize is not None:
        flatters = (row["gap"] > 0) == sheet.measure.maximize
        text += f". Simulation is too {'kind' if flatters else 'harsh'}"
    elif row["tolerance"] is not None:
        text += f". The tolerance is {scale.differences.amount(row['tolerance'], 6)}"
    return Finding(" ".join([f"{text}.", *_particulars(sheet)]))


def _particulars(sheet: GapSheet) -> Iterator[str]:
    row = sheet.overall
    shapes = {own["verdict"] for own in [row, *sheet.rows] if own["reason"] == "distribution"}
    if shapes and row["reason"] != "gap":
        verb = "are" if "differs" in shapes else "seem to be"
        yield f"Beyond their averages, single trials {verb} distributed differently."
    if any(own["reason"] == "tasks" for own in sheet.rows):
        yield "The averages agree, but single tasks differ. To see which, give them as by."
    differing = [own["candidate"] for own in sheet.rows if own["verdict"] == "differs"]
    if differing and len(sheet.rows) > 1:
        who = "every candidate" if len(differing) == len(sheet.rows) else listing(differing, 3)
        yield f"The difference is shown for {who}."
    if row["likely"]:
        yield "More real trials, or the option span or assume_typical, could show the match."


def _ranking(result: Fidelity, sheet: GapSheet) -> Iterator[Finding]:
    """On the first metric; a table has the others."""
    for row in result.ranking.filter(metric=sheet.text).head(1).to_dicts():
        if row["sim_best"] and not set(row["sim_best"]) & set(row["real_best"]):
            sim, real = listing(row["sim_best"]), listing(row["real_best"])
            text = f"simulation puts {sim} first on {sheet.name}, and reality {real}"
        elif row["mmrv"] == 0:
            text = f"simulation and reality put the candidates in the same order on {sheet.name}"
        else:
            text = f"simulation and reality order some candidates differently on {sheet.name}"
        yield Finding(f"As observed, {text}.")


def _ppi_gain(result: Fidelity, sheets: list[GapSheet]) -> Iterator[Finding]:
    """The candidate that gains most; a table has the others."""
    for row in result.sharpened.sort("worth", descending=True).head(1).to_dicts():
        if row["worth"] < 1:
            yield Finding("The further simulated scenarios add nothing to the real estimates.")
            continue
        sheet = next(sheet for sheet in sheets if sheet.text == row["metric"])
        sharp = sheet.scale.cell(row["estimate"], row["low"], row["high"])
        whose = f" of {row['candidate']}" if len(sheet.rows) > 1 else ""
        yield Finding(
            f"Simulation is worth about {count(round(row['worth']), 'more real trial')}: with it, "
            f"the real {sheet.name}{whose} is {sheet.scale.with_unit(sharp.note)}, and without it "
            f"{sheet.cell(row, 'real').note}."
        )
