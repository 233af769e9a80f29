"""The report on a simulator, from its verdict to its provenance."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import polars as pl

from trialwise.metrics import Measure
from trialwise.study.frames import Row
from trialwise.study.sim_to_real.result import Fidelity
from trialwise.study.sim_to_real.sides import SIDES
from trialwise.views.document import TONES, Block, Cell, Document, Figure, Section, Table
from trialwise.views.experiments import overview
from trialwise.views.fidelity.verdict import findings, gap_of, value_of
from trialwise.views.numbers import NOTHING, confidence, count, estimate, number
from trialwise.views.plots import plot
from trialwise.views.provenance import provenance
from trialwise.words import listing

ALL = "all candidates"
_INDENT = "\N{NO-BREAK SPACE}" * 3
_MOST_CHARTS = 12
_MOST_LISTED = 200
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
    "tolerance. All verdicts hold jointly; each interval holds on its own.",
    "No trial shows a disaster too rare to have happened in it: a match is about what was seen.",
)


def document(result: Fidelity) -> Document:
    """The comparison, or one for each experiment, and how it was made."""
    whole = _overview(result) if result.parts else _comparison(result)
    how = [Section("Methods", _METHODS), Section("Provenance", [*provenance(result.provenance)])]
    return replace(whole, sections=[*whole.sections, *how])


def _overview(result: Fidelity) -> Document:
    by = str(result.options.by)
    parts = {label: _comparison(part) for label, part in result.parts.items()}
    caption = "Each is compared alone, so among many a few verdicts may be luck."
    return overview(
        f"Simulation against reality, for each {by}", by, parts, result.caveats, caption
    )


def _comparison(result: Fidelity) -> Document:
    """The verdict, the gaps, and then a section for each metric."""
    first = result.overall.row(0, named=True)
    trials = [count(first[f"{side}_n"], f"{word} trial") for side, word in SIDES.items()]
    level = confidence(result.options.level)
    sections = [Section(m.text, [*_of_metric(result, m)]) for m in result.measures]
    if len(result.unmatched):
        sections.append(Section("Not compared", [_unmatched(result)]))
    return Document(
        title="Simulation against reality",
        subtitle=f"{' and '.join(trials)} compared; {level} intervals",
        verdict=[*findings(result)],
        summary=[_gaps(result), result.scope],
        digest=[
            *_distances(result),
            *_rankings(result, result.ranking),
            *_sharpened(result, result.sharpened.filter(pl.col("worth") > 0)),
        ],
        caveats=result.caveats,
        sections=sections,
    )


def _of_metric(result: Fidelity, measure: Measure) -> Iterator[Block]:
    draw = partial(plot, result, metric=measure.text)
    yield Figure(partial(draw, kind="gaps"), "Each side's estimate and its interval.")
    names = [name for name, metric in result.samples if metric == measure.text]
    if names and measure.kind != "probability":
        charts = {n or ALL: partial(draw, kind="distributions", candidate=n) for n in names}
        first = list(charts)[-1 if None in names else 0]
        build, others = charts.pop(first), dict(list(charts.items())[:_MOST_CHARTS])
        yield Figure(build, "How single trials are distributed.", first, others)
        yield _tails(result, measure, names[-1])
    if names:
        yield _divergences(result, measure, names[-1:], "Divergences")
    if len(names) > 1:
        yield _divergences(result, measure, names[:-1], "Divergences by candidate")
    ranking = result.ranking.filter(metric=measure.text)
    if len(ranking):
        yield Figure(
            partial(draw, kind="ranking"),
            "A faithful simulator puts every candidate on the diagonal. One that only ranks "
            "them right puts them on a rising line.",
        )
    yield from _rankings(result, ranking)
    yield from _sharpened(result, result.sharpened.filter(metric=measure.text))


def _gaps(result: Fidelity) -> Table:
    rows: list[list[str | Cell]] = []
    for measure, pooled in zip(result.measures, result.overall.to_dicts(), strict=True):
        own = result.gaps.filter(metric=measure.text).to_dicts()
        for row in [pooled, *own] if len(own) > 1 else [pooled]:
            rows.append(
                [
                    _INDENT + row["candidate"] if "candidate" in row else measure.text,
                    value_of(row, "real", measure),
                    value_of(row, "sim", measure),
                    gap_of(row, measure),
                    Cell(row["verdict"], tone=TONES[row["verdict"]]),
                ]
            )
    caption = "Gap: simulated minus real. Verdicts hold jointly, so they ask more than an interval."
    return Table(["", "real", "simulated", "gap", "verdict"], rows, caption)


def _distances(result: Fidelity) -> Iterator[Table]:
    """For a terminal: three divergences of each mean, over all candidates."""
    chosen = ("wasserstein", "ks", "js")
    widest = {metric: comparison for (_, metric), comparison in result.samples.items()}
    rows: list[list[str | Cell]] = []
    for measure in result.measures:
        if measure.kind != "probability" and measure.text in widest:
            distances = [widest[measure.text][name] for name in chosen]
            cells = [
                Cell(number(d.estimate), f"noise {number(d.noise_floor, 2)}") for d in distances
            ]
            rows.append([measure.text, *cells])
    if rows:
        header = ["distributions", *(_DIVERGENCES[name] for name in chosen)]
        yield Table(header, rows, "Noise: what two samples of one distribution could show.")


def _divergences(result: Fidelity, measure: Measure, names: list[str | None], title: str) -> Table:
    measured = result.divergences.filter(metric=measure.text).to_dicts()
    rows: list[list[str | Cell]] = [
        [
            row["candidate"] or ALL,
            _DIVERGENCES[row["divergence"]],
            estimate(row["estimate"], row["low"], row["high"]),
            number(row["noise_floor"], 2),
            Cell("", row["bins"] or ""),
        ]
        for row in measured
        if row["candidate"] in names and (row["bins"] or measure.kind != "probability")
    ]
    header = ["candidate", "divergence", "estimate", "noise floor", "measured over"]
    caption = "Two such samples from one distribution would seldom show more than the noise floor."
    return Table(header, rows, caption, title)


def _tails(result: Fidelity, measure: Measure, name: str | None) -> Table:
    tails = result.tails.filter(pl.col("candidate").eq_missing(name), metric=measure.text)
    rows = []
    for row in tails.to_dicts():
        share = row["quantile"]
        label = {0: "least", 0.5: "median", 1: "greatest"}.get(share, f"{share:.0%} quantile")
        beyond = f"{number(row['beyond'], 2, percent=True)} {'below' if share < 0.5 else 'above'}"
        rows.append([label, number(row["real"]), number(row["sim"]), beyond])
    header = [
        f"tails, {name or ALL}",
        "real",
        "simulated",
        "real trials beyond the simulated value",
    ]
    return Table(header, rows)


def _rankings(result: Fidelity, ranking: pl.DataFrame) -> Iterator[Table]:
    def score(row: Row, name: str) -> Cell:
        return estimate(row[name], row[f"{name}_low"], row[f"{name}_high"])

    rows = [
        [
            _INDENT + row["task"] if row["task"] else row["metric"],
            str(row["candidates"]),
            score(row, "pearson"),
            score(row, "mmrv"),
        ]
        for row in ranking.to_dicts()
    ]
    if rows:
        yield Table(
            ["ranking", "candidates", "correlation", "rank violation"],
            rows,
            "Rank violation: the largest real difference that simulation orders wrongly, averaged "
            "over the candidates.",
        )


def _sharpened(result: Fidelity, sharpened: pl.DataFrame) -> Iterator[Table]:
    measures = {measure.text: measure for measure in result.measures}
    rows: list[list[str | Cell]] = []
    for row in sharpened.to_dicts():
        measure = measures[row["metric"]]
        percent = measure.kind == "probability"
        rows.append(
            [
                Cell(row["metric"], row["candidate"] if result.options.candidate else ""),
                value_of(row, "real", measure),
                estimate(row["estimate"], row["low"], row["high"], percent=percent),
                number(row["correlation"], 2),
                count(round(row["worth"]), "real trial"),
            ]
        )
    if rows:
        yield Table(
            ["sharpened", "real alone", "with simulation", "correlation", "worth"],
            rows,
            "This holds if the real scenarios were drawn at random from the simulated ones.",
        )


def _unmatched(result: Fidelity) -> Table:
    rows = [
        [SIDES[side], candidate, task or NOTHING, listing(scenarios or [NOTHING]), f"{size:,}"]
        for side, candidate, task, scenarios, size in result.unmatched.head(_MOST_LISTED).rows()
    ]
    header = ["side", "candidate", "task", "scenarios", "trials"]
    return Table(header, rows, "The JSON report lists them all.", title="On one side only")
