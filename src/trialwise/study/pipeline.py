"""From a table and options to an analysis: fit each metric, then ask each question."""

from dataclasses import replace
from importlib import import_module
from typing import Any

from trialwise.errors import NoTrials
from trialwise.options import Options
from trialwise.study import comparisons, estimates, frontier, requirements, selection
from trialwise.study.analysis import SCHEMAS, Analysis, frame
from trialwise.study.caveats import caveats
from trialwise.study.elimination import Standings, with_stopped
from trialwise.study.frames import stacked
from trialwise.study.judgement import judge_all
from trialwise.study.looks import check_budget
from trialwise.study.next import before_any_trial, next_round
from trialwise.study.provenance import provenance
from trialwise.study.qualifying import qualifying
from trialwise.study.ranking import rank
from trialwise.study.scope import scope, unit
from trialwise.study.study import Study, fit_all, refuse_infinite_leaders
from trialwise.study.whole_samples import refuse_parts_of_samples
from trialwise.tables.table import Table, open_table


def analyze_source(source: Any, asked: Options) -> Analysis:
    """Read the trials and analyse them: as a whole, for each experiment, or as a hunt."""
    try:
        table = open_table(source, asked)
    except NoTrials:
        if asked.budget is None:
            raise
        return before_any_trial(asked)
    if not (table.run and table.run.manifest.kind == "hunt"):
        if table.options.likelihood_ratio:
            refuse_parts_of_samples(table)
        return _analyze(table) if table.options.by is None else _analyze_each(table)
    from trialwise.study.modes import analyze_hunt

    def filled(missing: dict[str, float]) -> Analysis:
        options = replace(asked, missing={**table.options.missing, **missing})
        return _analyze(open_table(source, options) if missing else table)

    return analyze_hunt(table, filled)


def _analyze(table: Table) -> Analysis:
    study, standings = Study(table, fit_all(table)), None
    refuse_infinite_leaders(study)
    if table.options.budget:
        check_budget(study)
        standings = Standings(study)
        study = with_stopped(study, frozenset(standings.out))
    rankings = {m.text: rank(study, study.fits[m.text]) for m in study.objectives}
    judged = judge_all(study)
    qualified = qualifying(study, judged)
    answers = [
        estimates.answer(study, rankings),
        comparisons.answer(study, rankings),
        frontier.answer(study),
        requirements.answer(study, judged, qualified),
        selection.answer(study, rankings, qualified.alpha),
        *(import_module(f"trialwise.study.{name}").answer(study) for name in _further(study)),
    ]
    frames = {name: frame(name) for name in SCHEMAS}
    for answer in answers:
        frames |= answer.frames
    if standings:
        frames["next"] = next_round(study, standings, frames["selection"])
    notes = [*table.caveats, *caveats(study), *(c for answer in answers for c in answer.caveats)]
    return Analysis(
        options=table.options,
        measures=table.measures,
        scope=scope(study),
        caveats=tuple(dict.fromkeys(notes)),
        provenance=provenance(table),
        gate=requirements.gate_of(study, judged),
        unit=unit(study),
        hunt=None,
        parts={},
        **frames,
    )


def _further(study: Study) -> list[str]:
    """The modules of the other questions that apply. The rest are not even imported."""
    statistics = any(measure.kind == "statistic" for measure in study.measures)
    applies = {
        "failures": bool(study.options.conditions),
        "worst": True,
        "curves": study.table.curves is not None,
        "tasks": len(study.cells.tasks) > 1,
        "profiles": statistics or bool(study.options.task),
    }
    return [name for name, wanted in applies.items() if wanted]


def _analyze_each(table: Table) -> Analysis:
    parts = {label: _analyze(part) for label, part in table.split().items()}
    notes = [
        note if note in table.caveats else f"{label}: {note}"
        for label, part in parts.items()
        for note in part.caveats
    ]
    return replace(
        next(iter(parts.values())),
        options=table.options,
        caveats=tuple(dict.fromkeys([*table.caveats, *notes])),
        provenance=provenance(table),
        gate=requirements.gate(part.gate for part in parts.values()),
        parts=parts,
        **stacked(parts, SCHEMAS),
    )
