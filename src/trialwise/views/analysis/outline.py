"""The report of an analysis, from its title to its provenance."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import PurePath

from trialwise.study.analysis import Analysis
from trialwise.views import hunt
from trialwise.views import next as rounds
from trialwise.views.analysis import compliance, curves, evidence, failures, methods, tasks
from trialwise.views.analysis.decision import decision
from trialwise.views.analysis.figures import deciding
from trialwise.views.analysis.reasons import reasons
from trialwise.views.analysis.summary import summary
from trialwise.views.charts.analysis import chart
from trialwise.views.document import TONES, Block, Document, Figure, Finding, Section, Table
from trialwise.views.experiments import overview
from trialwise.views.numbers import count
from trialwise.views.provenance import provenance
from trialwise.views.sheets.study import Sheet, shared_start
from trialwise.words import listing, sentences

_MOST_REASONS = 3
"""Findings under the decision. The rest go to the details."""
# With these limits a page stays small; the JSON has every row.
_DETAIL_CELLS = 6_000
"""In one kind of table, over all metrics and experiments."""
_MOST_IN_DETAIL = 12
"""Metrics that get a section, and experiments that get any."""
_MOST_ESTIMATES_IN_DETAIL = 240
"""Candidates times metrics, over all those sections."""
_MOST_WITH_A_CHART = 40
"""Experiments that get their own chart."""


def document(analysis: Analysis) -> Document:
    """One analysis, or with `by` an overview and then each experiment."""
    if not analysis.measures:  # An empty log
        return rounds.document(rounds.NextRound(analysis))
    whole = _overview(analysis) if analysis.parts else _study(Sheet(analysis))
    if analysis.hunt:
        whole = hunt.document(Sheet(analysis), analysis.hunt, whole)
    closing = {
        "What was left out": methods.left_out(analysis),
        "Methods": methods.methods(Sheet(next(iter(analysis.parts.values()), analysis))),
        "Provenance": provenance(analysis.provenance),
    }
    return replace(
        whole,
        subtitle=_source(analysis),
        sections=[*whole.sections, *_sections(closing.items(), _DETAIL_CELLS // 4)],
        frame=analysis.estimates,
        checks=partial(compliance.checks, analysis),
    )


def _study(sheet: Sheet, parts: int = 1, place: int = 0, detailed: int = 1) -> Document:
    """The report of experiment number `place` of `parts`. The first `detailed` get details."""
    analysis = sheet.analysis
    unmatched = analysis.provenance.get("unmatched_labels", ())
    said = [*unmatched, *sheet.incomplete[:1]]
    first, others = decision(sheet), [*reasons(sheet)]
    if unmatched:  # A misspelt label can pass any requirement, so it gets no green tick.
        tone = "alert" if first.tone == "good" else first.tone
        first = replace(first, detail=sentences(*unmatched), tone=tone)
    figure, drawn = deciding(sheet) if place < _MOST_WITH_A_CHART else (None, False)
    learning = curves.figures(sheet)
    if figure and learning and not sheet.is_gate:
        figure, drawn = learning.pop(0), False
    scope = sentences(analysis.scope, rounds.validity(analysis))
    further = _details(sheet, others[_MOST_REASONS:], drawn, 1 / detailed)
    details = [*_sections([("Learning curves", learning)], 0), *further] if place < detailed else []
    return Document(
        title=sheet.short(_title(sheet)),
        verdict=[first, *others[:_MOST_REASONS]],
        figure=figure,
        summary=[
            summary(sheet, 1 / parts),
            *rounds.progress(analysis),
            *curves.summary(sheet),
            *[scope] * sheet.has_intervals,
        ],
        caveats=[caveat for caveat in analysis.caveats if caveat not in said],
        sections=details,
    )


def _details(sheet: Sheet, findings: list[Finding], drawn: bool, share: float) -> Iterator[Section]:
    most = max(min(_MOST_IN_DETAIL, _MOST_ESTIMATES_IN_DETAIL // min(len(sheet.candidates), 50)), 1)
    metrics = sheet.metrics_in_order
    cells = int(_DETAIL_CELLS * share / max(len(metrics[:most]), 2))
    yield from _sections([("Also worth knowing", findings)], cells)
    if blocks := [*failures.blocks(sheet, share)]:
        yield Section("Where to look for failures", blocks)
    details: list[tuple[str, Iterable[Block]]] = [
        ("Requirements", [compliance.table(sheet)] if sheet.compliance else []),
        ("Trade-offs", evidence.frontier(sheet, drawn)),
    ]
    for metric in metrics[:most]:
        blocks = [*evidence.on_metric(sheet, metric), *tasks.by_run(sheet, metric)]
        details.append((f"Results on {metric.name}", blocks))
        details.append((f"Task by task on {metric.name}", tasks.by_task(sheet, metric)))
    if len(metrics) > most:
        rest = (
            f"The other {count(len(metrics) - most, 'metric')} are in the first table and the JSON."
        )
        details.append(("Other metrics", [rest]))
    yield from _sections(details, cells)


def _sections(details: Iterable[tuple[str, Iterable[Block]]], cells: int) -> list[Section]:
    sections = [
        Section(title, [_shortened(b, cells) if isinstance(b, Table) else b for b in blocks])
        for title, blocks in details
    ]
    return [section for section in sections if section.blocks]


def _shortened(table: Table, cells: int) -> Table:
    most = max(cells // len(table.header), 10)
    if len(table.rows) <= most or table.matrix:
        return table
    note = f"These are the first {most:,} of {len(table.rows):,} rows; the JSON has them all."
    return replace(table, rows=table.rows[:most], caption=sentences(table.caption, note))


def _overview(analysis: Analysis) -> Document:
    by, size = str(analysis.options.by), len(analysis.parts)
    largest = max(part.estimates.height for part in analysis.parts.values())
    detailed = min(max(_MOST_ESTIMATES_IN_DETAIL // largest, 1), _MOST_IN_DETAIL, size)
    sheets = {label: Sheet(part) for label, part in analysis.parts.items()}
    parts = {
        label: _study(sheet, size, place, detailed)
        for place, (label, sheet) in enumerate(sheets.items())
    }
    caption = sentences(
        "Each experiment is analysed alone, so among many a few verdicts may be luck.",
        size > detailed and f"Details stop after {count(detailed, 'experiment')}.",
    )
    whole = overview(
        f"{count(size, 'experiment')}, one for each {by}", by, parts, analysis.caveats, caption
    )
    return replace(
        whole, verdict=[_overall(analysis, sheets)], figure=Figure(partial(chart, analysis))
    )


def _overall(analysis: Analysis, sheets: dict[str, Sheet]) -> Finding:
    """The gate if that is the question, and else who wins where."""
    by = analysis.options.by
    if analysis.gate and all(sheet.is_gate for sheet in sheets.values()):
        if analysis.gate == "met":
            return Finding(f"Every requirement is met for every {by}.", tone="good")
        labels = [label for label, part in analysis.parts.items() if part.gate == analysis.gate]
        where = f" for {listing(labels)}" * bool(labels)
        return Finding(f"A requirement is {analysis.gate}{where}.", tone=TONES[analysis.gate])
    wins = Counter(sheet.winner for sheet in sheets.values() if sheet.winner)
    if not any(sheet.selection for sheet in sheets.values()):
        return Finding(f"Each {by} has its own estimates.")
    if not wins:
        return Finding(f"No winner yet for any {by}.", tone="open")
    if list(wins.values()) == [len(sheets)]:
        return Finding(f"{next(iter(wins))} wins for every {by}.", tone="good")
    tally = [f"{name} wins in {size:,}" for name, size in wins.most_common()]
    tally += [f"none yet in {len(sheets) - wins.total():,}"] * (wins.total() < len(sheets))
    return Finding(f"No one winner for every {by}: {listing(tally, 3, rest='more')}.", tone="open")


def _title(sheet: Sheet) -> str:
    metrics, names = listing([m.name for m in sheet.metrics.values()], 3), sheet.candidates
    if len(names) > 2:
        return f"{len(names):,} candidates compared on {metrics}"
    if len(names) == 2:
        a, b = sorted(names, key=lambda name: name == sheet.baseline)
        return f"{a} against {b} on {metrics}"
    return f"Evidence on {metrics}" + f" for {names[0]}" * (not sheet.unnamed)


def _source(analysis: Analysis) -> str:
    """How many rows, from where, and what was taken for what."""
    paths = [source["path"] for source in analysis.provenance["inputs"]]
    whole = paths[0] if len(paths) == 1 else "".join(re.findall(r".*[/\\]", shared_start(paths)))
    # The end of a path is what tells studies apart.
    place = PurePath(*PurePath(whole).parts[-2:]).as_posix() if whole else ""
    if len(paths) > 1:
        place = " in ".join(filter(None, [count(len(paths), "file"), place]))
    read = " from ".join(filter(None, [count(analysis.provenance["rows_read"], "row"), place]))
    roles = analysis.provenance.get("roles")
    return f"{read}. Took {'; '.join(roles)}." if roles else read
