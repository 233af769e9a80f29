"""From a table and options to an analysis: fit each metric, then ask each question."""

from dataclasses import replace
from importlib import import_module
from typing import Any

from trialwise.options import Options
from trialwise.stats.estimator.fit import Fit, fit_metric
from trialwise.study import comparisons, estimates, frontier, requirements
from trialwise.study.analysis import SCHEMAS, Analysis, frame
from trialwise.study.caveats import caveats, scope
from trialwise.study.frames import stacked
from trialwise.study.provenance import provenance
from trialwise.study.study import Study
from trialwise.tables.table import Table, open_table


def analyze(source: Any, **options: Any) -> Analysis:
    """Which candidate is best in a table of trials, and how sure that is.

    Parameters
    ----------
    source
        A path, glob, folder, a list of those, ``{candidate: path}``, or a data frame.
    **options
        The fields of `trialwise.options.Options`. Name at least one metric with `maximize`,
        `minimize` or `require`, and say which rows are not independent with `scenario`, `cluster`
        and `task`.

    Returns
    -------
    Analysis
        Polars frames of estimates, comparisons, the frontier and so on. `tw.report` explains them.

    Examples
    --------
    >>> import polars as pl, trialwise as tw
    >>> trials = pl.DataFrame({"policy": ["new", "old"], "won": [90, 60], "played": [100, 100]})
    >>> analysis = tw.analyze(trials, candidate="policy", maximize="won of played")
    >>> analysis.comparisons.select("a", "verdict", "b").row(0)
    ('new', 'better', 'old')
    """
    table = open_table(source, Options.of(**options))
    return _analyze(table) if table.options.by is None else _analyze_each(table)


def fit_all(table: Table) -> dict[str, Fit]:
    """A fit for each of the table's metrics."""
    fits = {}
    for measure in table.measures:
        if measure.kind == "statistic":
            from trialwise.study.statistics import fit_statistic

            fit = fit_statistic(table, measure)
        else:
            fit = fit_metric(table.cells(), measure)
        if table.options.sequential:
            from trialwise.study.sequential import fit_sequential

            fit = fit_sequential(fit)
        fits[measure.text] = fit
    return fits


def _analyze(table: Table) -> Analysis:
    study = Study(table, fit_all(table))
    rankings = {m.text: comparisons.rank(study, study.fits[m.text]) for m in study.objectives}
    judged = requirements.judge_all(study)
    answers = [
        estimates.answer(study, rankings),
        comparisons.answer(study, rankings),
        frontier.answer(study),
        requirements.answer(study, judged),
        *(import_module(f"trialwise.study.{name}").answer(study) for name in _further(study)),
    ]
    frames = {name: frame(name) for name in SCHEMAS}
    for answer in answers:
        frames |= answer.frames
    notes = [*table.caveats, *caveats(study), *(c for answer in answers for c in answer.caveats)]
    return Analysis(
        options=table.options,
        measures=table.measures,
        scope=scope(study),
        caveats=tuple(dict.fromkeys(notes)),
        provenance=provenance(table),
        gate=requirements.gate(row.verdict for row in judged if row.candidate != study.baseline),
        parts={},
        **frames,
    )


def _further(study: Study) -> list[str]:
    """The modules of the other questions that apply. The rest are not even imported."""
    statistics = any(measure.kind == "statistic" for measure in study.measures)
    applies = {
        "selection": len(study.candidates) > 1,
        "failures": bool(study.options.conditions),
        "worst": True,
        "tasks": len(study.cells.tasks) > 1,
        "statistics": statistics,
        "profiles": statistics or bool(study.options.task),
        "sequential": study.options.sequential,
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
