"""The report of an analysis, from its title to its provenance."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import PurePath

from trialwise.study.analysis import Analysis
from trialwise.views.analysis import compliance, evidence, failures, methods, tasks
from trialwise.views.analysis.sheet import Sheet
from trialwise.views.analysis.verdict import verdict
from trialwise.views.document import TONES, Block, Document, Finding, Section, Table
from trialwise.views.experiments import overview
from trialwise.views.numbers import count
from trialwise.views.provenance import provenance
from trialwise.words import listing, sentences

_SUMMARY_CELLS = 6_000
_DETAIL_CELLS = 3_000
"""In one kind of table. With these limits a page stays small; the JSON has every row."""
_MOST_IN_DETAIL = 12
_MOST_ESTIMATES_IN_DETAIL = 400
"""With `by`, later experiments get their verdict and summary alone."""


def document(analysis: Analysis) -> Document:
    """One analysis, or with `by` an overview and then each experiment."""
    whole = _overview(analysis) if analysis.parts else _study(Sheet(analysis))
    closing = {
        "What was left out": methods.left_out(analysis),
        "Methods": methods.methods(Sheet(next(iter(analysis.parts.values()), analysis))),
        "Provenance": provenance(analysis.provenance),
    }
    sections = _sections(closing.items(), _DETAIL_CELLS)
    return replace(whole, subtitle=_source(analysis), sections=[*whole.sections, *sections])


def _study(sheet: Sheet, parts: int = 1, detailed: bool = True) -> Document:
    analysis = sheet.analysis
    shares = min(parts, _MOST_IN_DETAIL) * max(len(sheet.metrics), 2)
    scope = sentences(
        analysis.scope,
        analysis.options.sequential and "Verdicts stay valid however often you look.",
    )
    digest = [*evidence.digest(sheet), *tasks.digest(sheet), *failures.digest(sheet)]
    return Document(
        title=sheet.short(_title(sheet)),
        verdict=verdict(sheet),
        summary=[
            _shortened(evidence.summary(sheet), _SUMMARY_CELLS // parts),
            *[scope] * sheet.has_intervals,
        ],
        digest=[Finding("", line) for line in digest],
        caveats=analysis.caveats,
        sections=_sections(_details(sheet) if detailed else (), _DETAIL_CELLS // shares),
    )


def _details(sheet: Sheet) -> Iterator[tuple[str, Iterable[Block]]]:
    yield "Trade-offs", evidence.frontier(sheet)
    if sheet.compliance:
        yield "Requirements", [compliance.table(sheet)]
    for metric in sheet.metrics.values():
        blocks = [*evidence.on_metric(sheet, metric), *tasks.by_run(sheet, metric)]
        yield f"Results on {metric.text}", blocks
        yield f"Task by task on {metric.text}", tasks.by_task(sheet, metric)
    yield "Where to look for failures", failures.blocks(sheet)


def _sections(details: Iterable[tuple[str, Iterable[Block]]], cells: int) -> list[Section]:
    sections = [
        Section(title, [_shortened(b, cells) if isinstance(b, Table) else b for b in blocks])
        for title, blocks in details
    ]
    return [section for section in sections if section.blocks]


def _shortened(table: Table, cells: int) -> Table:
    most = max(cells // len(table.header), 10)
    if len(table.rows) <= most:
        return table
    note = f"These are the first {most:,} of {len(table.rows):,} rows; the JSON has them all."
    return replace(table, rows=table.rows[:most], caption=sentences(table.caption, note))


def _overview(analysis: Analysis) -> Document:
    by, size = str(analysis.options.by), len(analysis.parts)
    largest = max(part.estimates.height for part in analysis.parts.values())
    detailed = min(max(_MOST_ESTIMATES_IN_DETAIL // largest, 1), _MOST_IN_DETAIL)
    parts = {
        label: _study(Sheet(part), size, detailed=place < detailed)
        for place, (label, part) in enumerate(analysis.parts.items())
    }
    title = f"{count(size, 'experiment')}, one for each {by}"
    caption = sentences(
        "Each experiment is analysed alone, so among many a few verdicts may be luck.",
        size > detailed and f"Charts and details stop after {count(detailed, 'experiment')}.",
    )
    return replace(
        overview(title, by, parts, analysis.caveats, caption), verdict=[*_gate(analysis)]
    )


def _gate(analysis: Analysis) -> Iterator[Finding]:
    labels = listing(
        [label for label, part in analysis.parts.items() if part.gate == analysis.gate]
    )
    if analysis.gate == "met":
        yield Finding("Every requirement is met in every experiment.", tone="good")
    elif analysis.gate:
        yield Finding(f"A requirement is {analysis.gate} in {labels}.", tone=TONES[analysis.gate])


def _title(sheet: Sheet) -> str:
    metrics, names = listing(list(sheet.metrics), 3), sheet.candidates
    if len(names) > 2:
        return f"{len(names):,} candidates compared on {metrics}"
    if len(names) == 2:
        a, b = sorted(names, key=lambda name: name == sheet.baseline)
        return f"{a} against {b} on {metrics}"
    return f"Evidence on {metrics}" + f" for {names[0]}" * (not sheet.unnamed)


def _source(analysis: Analysis) -> str:
    """How many rows, and from where: the end of the path is what tells studies apart."""
    inputs = analysis.provenance["inputs"]
    whole = inputs[0]["path"] if len(inputs) == 1 else Sheet(analysis).folder
    place = PurePath(*PurePath(whole).parts[-2:]).as_posix() if whole else ""
    if len(inputs) > 1:
        place = " in ".join(filter(None, [count(len(inputs), "file"), place]))
    return " from ".join(filter(None, [count(analysis.provenance["rows_read"], "row"), place]))
