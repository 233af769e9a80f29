"""How does each candidate do on each task, and what should be expected on a new one?"""

import math
from collections.abc import Iterator
from dataclasses import fields, replace
from functools import cache
from typing import Any, TypeVar

import numpy as np

from trialwise.cells import Block, Cells, Scatter, Sums
from trialwise.stats.bayes.hierarchies import pool_means, pool_proportions, pool_rates
from trialwise.stats.estimator.estimate import Estimate
from trialwise.stats.estimator.fit import Fit, fit_metric
from trialwise.stats.estimator.student import inflation
from trialwise.study.analysis import frame
from trialwise.study.comparisons import _judge, rank
from trialwise.study.study import Answer, Study

_MOST_CELLS = 10_000
"""Candidates times tasks: no picture of more could be read."""
_MOST_TESTS = 10_000
"""Pairs times tasks, for group letters."""
_FEWEST_TO_POOL = 3

Arrays = TypeVar("Arrays", Sums, Scatter)


def answer(study: Study) -> Answer:
    """The frames `tasks` and `new_task`, for each metric to maximize or minimize."""
    cells = study.cells
    if len(cells.tasks) * len(cells.blocks) > _MOST_CELLS:
        caveat = (
            f"There are too many tasks ({len(cells.tasks):,}) to show one by one. If they are test"
            " cases, give them as `scenario`; else choose some with `where`."
        )
        return Answer(caveats=[caveat])
    rows, fresh = [], []
    apart = dict(zip(cells.tasks, _by_task(cells), strict=True))
    for measure in study.objectives:
        fits = _fits(study, study.fits[measure.text], apart)
        findings = _verdicts(study, study.fits[measure.text], fits)
        for name in study.candidates:
            key = {"candidate": name, "metric": measure.text}
            own = {t: fit.estimates[name] for t, fit in fits.items() if name in fit.estimates}
            own = {task: estimate for task, estimate in own.items() if estimate.n}
            figures, new = _pooled(study, list(own.values()), measure.span)
            rows += [
                key | {"task": task} | row | findings.get((name, task), {})
                for task, row in zip(own, figures, strict=True)
            ]
            fresh += [key | new] if new else []
    return Answer({"tasks": frame("tasks", rows), "new_task": frame("new_task", fresh)})


def _fits(study: Study, overall: Fit, apart: dict[str, Cells]) -> dict[str, Fit]:
    """The metric on each task alone. The median over one task is that task's mean."""
    measure = overall.measure
    fits = {task: fit_metric(cells, measure) for task, cells in apart.items()}
    if measure.statistic in (None, "task_median"):
        return fits
    from trialwise.study.statistics import fit_tasks

    return dict(zip(fits, fit_tasks(study.table, measure, list(fits.values())), strict=True))


def _verdicts(study: Study, overall: Fit, fits: dict[str, Fit]) -> dict[tuple[str, str], Any]:
    """Each task's letters, and verdicts that hold jointly over all tasks and candidates."""
    scored = {name: each.value for name, each in overall.estimates.items() if each.n}
    if study.options.sequential or len(scored) < 2:
        return {}
    sign = -1 if overall.measure.maximize else 1
    against, pairs = min(scored, key=lambda name: sign * scored[name]), math.comb(len(scored), 2)
    lettered = pairs * len(fits) <= _MOST_TESTS
    if study.baseline is not None and study.baseline in scored:
        against, pairs = study.baseline, len(scored) - 1
    fits = {task: replace(fit, contrast=cache(fit.contrast)) for task, fit in fits.items()}
    cases = [
        (name, task)
        for task, fit in fits.items()
        for name in fit.estimates
        if name != against and against in fit.estimates
    ]
    judged = _judge(
        cases,
        lambda name, task: fits[task].contrast(name, against),
        pairs * len(fits),
        study.alpha,
        study.options.margin.get(overall.measure.text),
        sign,
    )
    found = {case: {"verdict": each.verdict, "against": against} for case, each in judged.items()}
    for task, fit in fits.items() if lettered else ():
        for name, group in rank(study, fit).groups.items():
            found.setdefault((name, task), {})["group"] = group
    return found


def _pooled(
    study: Study, own: list[Estimate], span: tuple[float, float] | None
) -> tuple[list[dict[str, Any]], dict[str, float]]:
    """A row for each task, drawn towards the others as far as its noise warrants; and a new one."""
    level, kind = study.options.level, study.options.interval
    rows = [{"observed": each.observed, "estimate": each.value, "n": each.n} for each in own]
    pooled = _hierarchy(own, study.alpha / 2) if len(own) >= _FEWEST_TO_POOL else None
    shrunk = np.column_stack([pooled.means, *pooled.intervals(level)]).tolist() if pooled else []
    for index, (row, each) in enumerate(zip(rows, own, strict=True)):
        if not (pooled and each.known):
            row["low"], row["high"] = each.interval(level, kind)
            continue
        row["estimate"], row["low"], row["high"] = shrunk[index]
        if each.curve is not None:
            # A statistic's error is far from normal, so its own limits stand.
            low, high = each.interval(level)
            row["low"], row["high"] = min(low, row["estimate"]), max(high, row["estimate"])
    if not pooled:
        return rows, {}
    new = pooled.new_group.ppf(np.array([0.5 - level / 2, 0.5, 0.5 + level / 2]))
    low, middle, high = np.clip(new, *span) if span else new
    return rows, {"spread": pooled.spread, "estimate": middle, "low": low, "high": high}


def _hierarchy(own: list[Estimate], tail: float) -> Any:
    values = np.array([each.value for each in own])
    if own[0].counted:
        sizes = np.array([each.size_at(tail) for each in own])
        return (pool_rates if own[0].kind == "rate" else pool_proportions)(values * sizes, sizes)
    errors = np.array([each.error * inflation(each.df, tail) ** 0.5 for each in own])
    # A task that shows no spread still tells how tasks differ, so it takes the usual error.
    usual = np.median(errors[errors > 0]) if errors.any() else 1e-3 * values.std()
    if usual <= 1e-14 * np.abs(values).max():
        return None
    return pool_means(values, np.where(errors > 0, errors, usual))


def _by_task(cells: Cells) -> Iterator[Cells]:
    """Each task as a study of its own, among the candidates that ran it."""
    codes = np.arange(len(cells.tasks) + 1)
    edges = {name: np.searchsorted(block.task, codes) for name, block in cells.blocks.items()}
    for code, task in enumerate(cells.tasks):
        spans = {name: slice(*edges[name][code : code + 2]) for name in cells.blocks}
        blocks = {n: _part(cells.blocks[n], s) for n, s in spans.items() if s.stop > s.start}
        yield replace(cells, blocks=blocks, tasks=(task,))


def _part(block: Block, span: slice) -> Block:
    def cut(record: Arrays) -> Arrays:
        values = {field.name: getattr(record, field.name) for field in fields(record)}
        return replace(record, **{k: v[span] for k, v in values.items() if np.ndim(v)})

    return Block(
        np.zeros(span.stop - span.start, np.intp),
        None if block.scenario is None else block.scenario[span],
        None if block.cluster is None else block.cluster[span],
        {text: cut(sums) for text, sums in block.sums.items()},
        block.scatter and cut(block.scatter),
    )
