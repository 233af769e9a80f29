"""The report on a simulator, from its verdict to its provenance."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import polars as pl

from trialwise.views.charts import fidelity as charts
from trialwise.views.document import TONES, Block, Cell, Document, Figure, Finding, Section, Table
from trialwise.views.experiments import overview
from trialwise.views.fidelity import coverage
from trialwise.views.fidelity.verdict import by_concern, findings
from trialwise.views.numbers import NOTHING, Scale, confidence, count, estimate, number
from trialwise.views.provenance import provenance
from trialwise.views.sheets.fidelity import SIDES, Fidelity, GapSheet, gap_sheets
from trialwise.words import listing

ALL = "all candidates"
_MOST_FINDINGS = 4
_MOST_CHARTS = 12
_MOST_LISTED = 200
"""Rows of a table."""
_ON_FIRST_SCREEN = 8
"""Candidates in the chart that opens the report."""
_DIVERGENCES = {
    "wasserstein": "Wasserstein",
    "ks": "Kolmogorov-Smirnov",
    "energy": "Energy",
    "tv": "Total variation",
    "hellinger": "Hellinger",
    "js": "Jensen-Shannon",
    "bhattacharyya": "Bhattacharyya",
    "kl": "Kullback-Leibler",
}
_METHODS = (
    "Only the candidates, tasks and scenarios that both sides ran are compared. Each scenario "
    "counts once, and tasks and candidates count alike, so figures can differ from plain counts.",
    "A metric differs if its gap is surely beyond the tolerance, or if its two distributions are "
    "surely further apart than that. It matches if every candidate's gap is surely within the "
    "tolerance, even after one more trial as bad as can be (unless `assume_typical` is set).",
)


def document(result: Fidelity) -> Document:
    """The comparison, or one for each experiment, and how it was made."""
    whole = _overview(result) if result.parts else _comparison(result)
    methods = [*_METHODS * bool(result.measures), *[coverage.METHODS] * bool(len(result.joint))]
    how = [Section("Methods", methods), Section("Provenance", [*provenance(result.provenance)])]
    frame = result.gaps if result.measures else result.coverage
    return replace(whole, sections=[*whole.sections, *how], frame=frame)


def _overview(result: Fidelity) -> Document:
    by = str(result.options.by)
    parts = {label: _comparison(part) for label, part in result.parts.items()}
    caption = "Each is compared alone, so among many a few verdicts may be luck."
    title = f"Simulation against reality, for each {by}"
    labels = [label for label, part in result.parts.items() if part.verdict == result.verdict]
    which = f"every {by}" if len(labels) == len(parts) else listing(labels, 3)
    text = {
        "differs": f"The simulator differs from reality for {which}.",
        "matches": f"The simulator matches reality for {which}, within the tolerance.",
        "undecided": f"Undecided: the trials show neither a match nor a difference for {which}.",
    }
    verdict = [Finding(text[result.verdict], tone=TONES[result.verdict])]
    return replace(overview(title, by, parts, result.caveats, caption), verdict=verdict)


def _comparison(result: Fidelity) -> Document:
    """The verdict, the gaps, and then a section for each metric."""
    sheets = list(gap_sheets(result).values())
    first, found = next(iter(by_concern(sheets)), None), [*findings(result, sheets)]
    sizes = [*result.overall.to_dicts(), *result.joint.to_dicts()][:1]
    trials = [count(row[f"{s}_n"], f"{word} trial") for row in sizes for s, word in SIDES.items()]
    differing = result.joint.filter(verdict="differs")["subject"].to_list()
    drawn = [name for name in result.scatters if name in differing or name == "conditions"]
    together = [coverage.figure(result, name) for name in drawn]
    figure = _gaps_figure(first, _ON_FIRST_SCREEN) if first else None
    if together and not (first and (first.overall["verdict"] == "differs" or not differing)):
        figure, first = together.pop(0), None
    sections = [
        Section("Also worth knowing", found[_MOST_FINDINGS:]),
        Section("Several columns together", together),
        *(Section(s.name, [*_of_metric(s, s is first)]) for s in sheets[:_MOST_CHARTS]),
        Section("Not compared", [_unmatched(result)] if len(result.unmatched) else []),
    ]
    return Document(
        title="Simulation against reality",
        subtitle=f"{' and '.join(trials) or 'Nothing'} compared",
        verdict=found[:_MOST_FINDINGS],
        figure=figure,
        summary=[*[_gaps(result, sheets)] * bool(sheets), *coverage.table(result), result.scope],
        caveats=result.caveats,
        sections=[section for section in sections if section.blocks],
    )


def _gaps_figure(sheet: GapSheet, most: int = charts.MOST_ROWS) -> Figure:
    level = confidence(sheet.result.options.level)
    caption = f"Dots are estimates, and lines their {level} intervals."
    return Figure(partial(charts.gaps, sheet, most), caption)


def _of_metric(sheet: GapSheet, on_top: bool) -> Iterator[Block]:
    if not on_top or len(sheet.rows) > _ON_FIRST_SCREEN:
        yield _gaps_figure(sheet)
    names = [name for name, metric in sheet.result.samples if metric == sheet.text]
    if names and sheet.measure.kind != "probability":
        views = {name or ALL: partial(charts.distributions, sheet, name) for name in names}
        first = list(views)[-1 if None in names else 0]
        build, others = views.pop(first), dict(list(views.items())[:_MOST_CHARTS])
        caption = (
            "Where single trials lie: each dot is at a trial's value. A curve is steep where "
            "trials crowd, and rises straight up where many share a value."
        )
        yield Figure(build, caption, first, others)
        yield _tails(sheet, names[-1])
        yield _divergences(sheet, names[-1:], "Distances between the two distributions")
        if len(names) > 1:
            yield _divergences(sheet, names[:-1], "The same, by candidate")
    yield from _ranking(sheet)
    yield from _sharpened(sheet)


def _gaps(result: Fidelity, sheets: list[GapSheet]) -> Table:
    rows: list[list[Cell]] = []
    several = any(len(sheet.rows) > 1 for sheet in sheets)
    for sheet in sheets:
        for row in [sheet.overall, *sheet.rows[:_MOST_LISTED]][: None if several else 1]:
            verdict = "likely, but not shown" if row["likely"] else row["verdict"]
            note = {"distribution": "in distribution", "tasks": "by task"}.get(row["reason"], "")
            name = f"{sheet.name}, {row.get('candidate', 'all')}" if several else sheet.name
            rows.append(
                [
                    Cell(name, sheet.scale.unit),
                    Cell(verdict, note, TONES[row["verdict"]]),
                    sheet.gap(row),
                    sheet.cell(row, "real"),
                    sheet.cell(row, "sim"),
                ]
            )
    level = confidence(result.options.level)
    caption = f"Estimates with {level} intervals. The gap is simulated less real."
    return Table(["Metric", "Verdict", "Gap", "Real", "Simulated"], rows, caption)


def _divergences(sheet: GapSheet, names: list[str | None], title: str) -> Table:
    measured = sheet.result.divergences.filter(metric=sheet.text).to_dicts()
    rows: list[list[str | Cell]] = [
        [
            row["candidate"] or ALL,
            _DIVERGENCES[row["divergence"]],
            Scale().cell(row["estimate"], row["low"], row["high"]),
            Cell(Scale().number(row["noise_floor"], 2), values=(row["noise_floor"],)),
            Cell("", row["bins"] or ""),
        ]
        for row in measured
        if row["candidate"] in names
    ]
    header = ["Candidate", "Distance", "Estimate", "Noise floor", "Measured over"]
    caption = "Two such samples from one distribution would seldom show more than the noise floor."
    return Table(header, rows[:_MOST_LISTED], caption, title)


def _tails(sheet: GapSheet, name: str | None) -> Table:
    tails = sheet.result.tails.filter(pl.col("candidate").eq_missing(name), metric=sheet.text)
    rows = []
    for row in tails.to_dicts():
        share = row["quantile"]
        label = {0: "least", 0.5: "median", 1: "greatest"}.get(share, f"{share:.0%} quantile")
        beyond = f"{number(row['beyond'], 2, percent=True)} {'below' if share < 0.5 else 'above'}"
        ends = (sheet.scale.cell(row[side]) for side in ("real", "sim"))
        rows.append([Cell(label), *ends, Cell(beyond)])
    header = ["Trial", "Real", "Simulated", "Real trials beyond the simulated value"]
    return Table(header, rows, title=f"The extremes, for {name or ALL}")


def _ranking(sheet: GapSheet) -> Iterator[Block]:
    rows = [
        [
            Cell(row["task"] or "all"),
            Cell(str(row["candidates"])),
            estimate(row["pearson"], row["pearson_low"], row["pearson_high"]),
            sheet.scale.differences.cell(row["mmrv"], row["mmrv_low"], row["mmrv_high"]),
        ]
        for row in sheet.result.ranking.filter(metric=sheet.text).to_dicts()
    ]
    if rows:
        yield Figure(
            partial(charts.ranking, sheet),
            "A faithful simulator puts every candidate on the diagonal. One that only ranks "
            "them right puts them on a rising line.",
        )
        violation = Cell("Mean maximum rank violation", sheet.scale.differences.unit)
        yield Table(
            ["Task", "Candidates", "Correlation", violation],
            rows,
            "Rank violation: the largest real difference that simulation orders wrongly, averaged "
            "over the candidates.",
            "Does it rank the candidates right?",
        )


def _sharpened(sheet: GapSheet) -> Iterator[Table]:
    rows = [
        [
            Cell(row["candidate"], sheet.scale.unit),
            sheet.cell(row, "real"),
            sheet.scale.cell(row["estimate"], row["low"], row["high"]),
            Cell(number(row["correlation"], 2), values=(row["correlation"],)),
            Cell(count(round(row["worth"]), "real trial"), values=(row["worth"],)),
        ]
        for row in sheet.result.sharpened.filter(metric=sheet.text).to_dicts()
    ]
    if rows:
        yield Table(
            ["Candidate", "Real alone", "With simulation", "Correlation", "Worth"],
            rows,
            "This holds if the real scenarios were drawn at random from the simulated ones.",
            "What simulation adds to the real trials",
        )


def _unmatched(result: Fidelity) -> Table:
    rows = [
        [SIDES[side], candidate, task or NOTHING, listing(scenarios or [NOTHING]), f"{size:,}"]
        for side, candidate, task, scenarios, size in result.unmatched.head(_MOST_LISTED).rows()
    ]
    header = ["Side", "Candidate", "Task", "Scenarios", "Trials"]
    return Table(header, rows, "The JSON report lists them all.", title="On one side only")
