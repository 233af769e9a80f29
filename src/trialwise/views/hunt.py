"""The first screen of a hunt's report: the risk, what it cost, and the ways of failing."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from trialwise.study.analysis import Hunt
from trialwise.study.frames import Row
from trialwise.views.analysis.compliance import verdict_cell
from trialwise.views.charts.hunt import modes, value_text
from trialwise.views.document import Block, Cell, Document, Figure, Finding, Section, Table
from trialwise.views.numbers import count, estimate, forecast, number, phrase
from trialwise.views.sheets.study import Sheet
from trialwise.words import listing, sentences

_MOST_MODES = 8
"""Modes on the first screen."""
_SCENARIO_WIDTH = 72
"""The characters of a scenario's text, so that a terminal keeps the table in one piece."""
_KEPT_SECTIONS = ("Requirements", "Trade-offs", "Results on")
"""The ordinary sections that suit a hunt."""


def document(sheet: Sheet, hunt: Hunt, ordinary: Document) -> Document:
    """The ordinary report, with a hunt's own opening."""
    analysis = sheet.analysis
    rows = analysis.estimates.filter(metric=hunt.fails).sort("high").to_dicts()
    opening = [_risk(sheet, hunt, rows[0]), *_comparison(sheet, hunt, rows)]
    if analysis.gate:
        opening.insert(0, _gate(sheet, ordinary))
    opening.append(_cost(hunt, rows))
    summary: list[Block] = [_risks(sheet, rows)] if len(rows) > 1 else []
    summary += [*_modes(sheet, _MOST_MODES), analysis.scope]
    sections = [
        section for section in ordinary.sections if section.title.startswith(_KEPT_SECTIONS)
    ]
    if analysis.modes.height > _MOST_MODES:
        sections.insert(0, Section("All failure modes", [*_modes(sheet, analysis.modes.height)]))
    return replace(
        ordinary,
        title=f"Hunt for {hunt.fails}",
        verdict=opening,
        figure=Figure(partial(modes, analysis)) if analysis.modes.height else None,
        summary=summary,
        caveats=[*_caveats(hunt, rows), *ordinary.caveats],
        sections=[*sections, Section("How the hunt worked", [_method(hunt, rows[0])])],
    )


def one_in(probability: float, digits: int = 2) -> str:
    """A probability as people say a rare one.

    >>> one_in(1.0171e-6), one_in(3e-10), one_in(0.25)
    ('1 in 980,000', '1 in 3.3 billion', '25%')
    """
    if not 1e-15 < probability < 0.05:
        return number(probability, digits, percent=probability > 1e-15)
    odds = float(f"{1 / probability:.{digits}g}")
    for size, word in ((1e12, " trillion"), (1e9, " billion")):
        if odds >= size:
            return f"1 in {number(odds / size, digits)}{word}"
    return f"1 in {odds:,.0f}"


def _cell(row: Row) -> Cell:
    risk, low, high = values = row["estimate"], row["low"], row["high"]
    if not risk:
        return Cell("none found", f"at most {one_in(high)}", values=values)
    digits = max(2, math.ceil(1 - math.log10((high - low) / risk + 1e-6)))
    start, end = one_in(low, digits), one_in(high, digits)
    return Cell(one_in(risk, digits), f"{start} to {end}", values=values)


def _risk(sheet: Sheet, hunt: Hunt, row: Row) -> Finding:
    name, cell, sure = row["candidate"], _cell(row), f"{sheet.level} confidence"
    if not row["estimate"]:
        shown = f"the risk is {cell.note} ({sure}), and a rarer failure is not ruled out"
        if name in sheet.analysis.modes["candidate"]:
            return Finding(
                f"{name} can fail, but how often was not measured: {shown}.", tone="open"
            )
        crashes = f", but {count(row['empty'], 'trial')} crashed" if row["empty"] else ""
        return Finding(f"No failure of {name} was found{crashes}: {shown}.", tone="open")
    is_rough = name in hunt.imprecise or name in hunt.cut_short
    text = f"{cell.text} ({cell.note}) is the risk of {hunt.fails} for {name}, with {sure}."
    return Finding(text, tone="open" if is_rough else "plain")


def _comparison(sheet: Sheet, hunt: Hunt, rows: list[Row]) -> Iterator[Finding]:
    """Of the first two candidates, the higher risk over the lower."""
    if len(rows) < 2:
        return
    lower, higher = (row["candidate"] for row in sorted(rows[:2], key=lambda row: row["estimate"]))
    for pair in sheet.analysis.comparisons.filter(metric=hunt.fails).to_dicts():
        if {pair["a"], pair["b"]} != {lower, higher}:
            continue
        ratio = ""
        if all(figures := [pair["ratio"], pair["ratio_low"], pair["ratio_high"]]):
            times, *ends = figures if pair["a"] == higher else [1 / x for x in figures]
            ratio = f": its risk is {phrase(estimate(times, *sorted(ends)))} times as high"
        standing = "is" if pair["verdict"] in ("better", "worse") else "is not shown to be"
        yield Finding(f"{higher} {standing} worse than {lower}{ratio}.")


def _gate(sheet: Sheet, ordinary: Document) -> Finding:
    likely = sheet.analysis.requirements.filter(likely=True)
    if sheet.analysis.gate != "undecided" or likely.is_empty():
        return ordinary.verdict[0]
    name, requirement = likely.select("candidate", "requirement").row(0)
    return Finding(
        f"Likely, but not shown: {name} probably meets {requirement}.",
        "A small, isolated region of failures can escape any search. If you accept that there is"
        " none, set the option assume_typical.",
        "open",
    )


def _cost(hunt: Hunt, rows: list[Row]) -> Finding:
    calls = hunt.search_calls + rows[0]["n"]
    each = " for each candidate" * (len(rows) > 1)
    spent = f"It took {count(calls, 'call')} of the simulator{each}"
    plain = max(row["effective_size"] or 0 for row in rows if row["estimate"] or row is rows[0])
    if plain < 2 * calls or hunt.cut_short:
        return Finding(f"{spent}.")
    return Finding(f"{spent}; plain sampling would take about {forecast(plain)}.")


def _risks(sheet: Sheet, rows: list[Row]) -> Table:
    header = ["Candidate", "Risk", *["Requirements"] * bool(sheet.compliance)]
    lines = [[row["candidate"], _cell(row), verdict_cell(sheet, row["candidate"])] for row in rows]
    return Table(header, [line[: len(header)] for line in lines])


def _modes(sheet: Sheet, most: int) -> Iterator[Block]:
    """The largest modes in a table, and then their commands, which a cell would break up."""
    everything = sheet.analysis.modes
    largest = everything.with_row_index().sort("share", descending=True, maintain_order=True)
    rows, several = largest.head(most).sort("index").to_dicts(), len(sheet.candidates) > 1
    if not rows:
        return
    names = [f"{row['mode']}" + f" of {row['candidate']}" * several for row in rows]
    cells: list[list[str | Cell]] = [
        [name, Cell(number(row["share"], 2, percent=True), values=(row["share"],)), _scenario(row)]
        for name, row in zip(names, rows, strict=True)
    ]
    others = everything.height - len(rows)
    header = ["Mode", "Share", "Most likely failure, by the inputs that matter"]
    yield Table(header, cells, f"The details list {others:,} more." if others else "")
    for name, row in zip(names, rows, strict=True):
        yield f"Replay mode {name}: `{row['replay']}`"


def _scenario(row: Row) -> str:
    values = [f"{name} = {value_text(row['scenario'][name])}" for name in row["inputs"]]
    texts = (listing(values, most, rest="more") for most in (4, 3, 2, 1))
    return next(
        (text for text in texts if len(text) <= _SCENARIO_WIDTH), listing(values, 1, rest="more")
    )


def _caveats(hunt: Hunt, rows: list[Row]) -> Iterator[str]:
    budget, target = f"The budget of {hunt.budget:,} calls", number(hunt.within, percent=True)
    if hunt.cut_short:
        yield (
            f"{budget} ran out before the search was done for {listing(hunt.cut_short)}. Whole"
            " modes may be missing from the estimate, so the upper limit allows for any. Hunt again"
            " with a larger `budget`."
        )
    measured = [row["candidate"] for row in rows if row["estimate"]]
    if rough := [n for n in measured if n in hunt.imprecise and n not in hunt.cut_short]:
        yield (
            f"{budget} was spent before the risk of {listing(rough)} was known within {target}."
            " Hunt again with a larger `budget` to go on."
        )
    if not hunt.has_margin:
        yield (
            f"`{hunt.fails}` is a bare yes or no, so only wide sampling can find a failure. A"
            " margin, such as a distance in `miss_ft < 500`, would lead the search and be cheaper."
        )


def _method(hunt: Hunt, row: Row) -> str:
    return sentences(
        f"A search of {count(hunt.search_calls, 'call')} found where failures lie, and fitted a"
        " mixture of normal distributions to them.",
        f"Then {count(row['n'], 'scenario')} were drawn from that mixture, the same for every"
        " candidate.",
        "Only these enter the figures: a risk is the mean of likelihood ratio times failure.",
    )
