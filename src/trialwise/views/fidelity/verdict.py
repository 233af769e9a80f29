"""The verdict on a simulator, in sentences."""

from collections.abc import Iterator

import polars as pl

from trialwise.metrics import Measure
from trialwise.study.frames import Row
from trialwise.study.sim_to_real.result import Fidelity
from trialwise.views.document import TONES, Cell, Finding
from trialwise.views.numbers import count, estimate, number, phrase
from trialwise.words import listing


def findings(result: Fidelity) -> Iterator[Finding]:
    """The whole verdict, each metric's, and what the simulator is good for."""
    yield _headline(result)
    for measure, row in zip(result.measures, result.overall.to_dicts(), strict=True):
        detail = " ".join(_evidence(result, measure, row))
        yield Finding(f"{measure.text}: {_figures(measure, row)}.", detail, TONES[row["verdict"]])
    yield from _ranking(result)
    yield from _worth(result)


def value_of(row: Row, side: str, measure: Measure) -> Cell:
    ends = row[f"{side}_low"], row[f"{side}_high"]
    return estimate(row[side], *ends, percent=measure.kind == "probability")


def gap_of(row: Row, measure: Measure) -> Cell:
    """For a probability, in percentage points."""
    scale = 100 if measure.kind == "probability" else 1
    cell = estimate(*(row[name] and row[name] * scale for name in ("gap", "low", "high")))
    return Cell(f"{'+' * (row['gap'] > 0)}{cell.text}{' points' * (scale > 1)}", cell.note)


def _headline(result: Fidelity) -> Finding:
    verdict = result.verdict
    metrics = listing(result.overall.filter(verdict=verdict)["metric"].to_list())
    text = {
        "differs": f"The simulator differs from reality on {metrics}.",
        "matches": f"The simulator matches reality on {metrics}, within the tolerance.",
        "undecided": f"Undecided: the trials show neither a match nor a difference on {metrics}.",
    }
    return Finding(text[verdict], tone=TONES[verdict])


def _figures(measure: Measure, row: Row) -> str:
    but = "but" if row["verdict"] == "differs" else "and"
    if measure.kind != "probability":
        return f"{number(row['real'])} in reality, {but} {number(row['sim'])} in simulation"
    real, sim = (
        f"{number(row[f'{side}_events'])} of {row[f'{side}_n']:,} {word} trials"
        for side, word in (("real", "real"), ("sim", "simulated"))
    )
    return f"{real}, {but} {sim}"


def _evidence(result: Fidelity, measure: Measure, row: Row) -> Iterator[str]:
    gaps = result.gaps.filter(metric=measure.text)
    if row["reason"] == "gap" and measure.maximize is not None:
        flatters = (row["gap"] > 0) == measure.maximize
        yield f"Simulation looks {'better' if flatters else 'worse'} than reality."
    tolerance = ""
    if row["tolerance"] is not None:
        percent = measure.kind == "probability"
        amount = count(100 * row["tolerance"], "point") if percent else number(row["tolerance"])
        tolerance = f", against a tolerance of {amount}"
    yield f"The gap is {phrase(gap_of(row, measure))}{tolerance}."
    if row["verdict"] == "matches" and measure.kind == "mean":
        share = number(row["unseen"], 2, percent=True)
        yield f"An outcome of up to {share} of real cases could have been missed."
    shapes = set(gaps.filter(reason="distribution")["verdict"])
    if row["reason"] == "distribution":
        shapes.add(row["verdict"])
    if shapes and row["reason"] != "gap":
        verb = "are" if "differs" in shapes else "seem to be"
        yield f"Beyond their averages, single trials {verb} distributed differently."
    if len(gaps) > 1 and row["verdict"] != "matches":
        yield f"By candidate, it {'; it '.join(_by_candidate(gaps))}."


def _by_candidate(gaps: pl.DataFrame) -> Iterator[str]:
    for verdict, verb in (("differs",) * 2, ("matches",) * 2, ("undecided", "is undecided")):
        if names := gaps.filter(verdict=verdict)["candidate"].to_list():
            yield f"{verb} for {'each' if len(names) == len(gaps) else listing(names, 3)}"


def _ranking(result: Fidelity) -> Iterator[Finding]:
    """On the first metric; a table has the others."""
    measure = result.measures[0]
    for row in result.ranking.filter(metric=measure.text).head(1).to_dicts():
        mmrv = estimate(row["mmrv"], row["mmrv_low"], row["mmrv_high"])
        detail = f"Mean maximum rank violation {phrase(mmrv)}"
        if row["pearson"] is not None:
            pearson = estimate(row["pearson"], row["pearson_low"], row["pearson_high"])
            detail += f"; correlation {phrase(pearson)}"
        if row["sim_best"] and not set(row["sim_best"]) & set(row["real_best"]):
            sim, real = listing(row["sim_best"]), listing(row["real_best"])
            text = f"simulation puts {sim} first on {measure.text}, and reality {real}"
        else:
            order = "the same order" if row["mmrv"] == 0 else "a different order"
            text = f"simulation and reality put the candidates in {order} on {measure.text}"
        yield Finding(f"As observed, {text}.", f"{detail}.")


def _worth(result: Fidelity) -> Iterator[Finding]:
    """The candidate that gains most; a table has the others."""
    for row in result.sharpened.sort("worth", descending=True).head(1).to_dicts():
        extra = count(row["simulated_only"], "further simulated scenario")
        if row["worth"] < 1:
            yield Finding(
                "The further simulated scenarios add nothing to the real estimates.",
                "The real trials stand alone.",
            )
            continue
        measure = next(m for m in result.measures if m.text == row["metric"])
        sharp = estimate(
            row["estimate"], row["low"], row["high"], percent=measure.kind == "probability"
        )
        whose = f" of {row['candidate']}" if len(result.gaps) > len(result.measures) else ""
        yield Finding(
            f"Simulation is worth about {count(round(row['worth']), 'more real trial')}.",
            f"With {extra}, the real {measure.text}{whose} is {phrase(sharp)}, from "
            f"{phrase(value_of(row, 'real', measure))} on real trials alone.",
        )
