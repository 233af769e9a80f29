"""How does each candidate do on each task, and what should be expected on a new one?"""

import math
from collections.abc import Iterator
from dataclasses import fields, replace
from functools import cache
from typing import Any, TypeVar

import numpy as np

from trialwise.cells import Block, Cells, Scatter, Sums
from trialwise.stats.arrays import Floats
from trialwise.stats.estimator.estimate import Estimate
from trialwise.stats.estimator.fit import Fit, fit_metric
from trialwise.study.analysis import frame
from trialwise.study.comparisons import judge_pairs, rank
from trialwise.study.study import Answer, Study
from trialwise.study.task_pooling import pool_tasks, with_shared_skew

_MOST_CELLS = 10_000
"""Candidates times tasks: no picture of more could be read."""
_MOST_TESTS = 10_000
"""Pairs times tasks, for group letters."""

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
            own = dict(zip(own, with_shared_skew(list(own.values())), strict=True))
            pooling = pool_tasks(list(own.values()), study.options.level)
            for index, task in enumerate(own):
                figures = _figures(study, own[task], pooling.tasks[index] if pooling else None)
                rows.append(key | {"task": task} | figures | findings.get((name, task), {}))
            if pooling:
                new = np.clip(pooling.new_task, *measure.span or (-np.inf, np.inf))
                figures = dict(zip(("low", "estimate", "high"), new, strict=True))
                fresh.append(key | figures | {"spread": pooling.spread})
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
    judged = judge_pairs(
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


def _figures(study: Study, own: Estimate, pooled: Floats | None) -> dict[str, float]:
    estimate, (low, high) = own.value, own.interval(study.options.level, study.options.interval)
    if pooled is not None and own.counted:
        # At a low level, the mean of a skewed posterior can lie outside its shortest interval.
        low, estimate, high = min(pooled[:2]), pooled[1], max(pooled[1:])
    elif pooled is not None and own.known:
        # The spread of scores is too uncertain for pooling to shorten a task's own limits.
        low, estimate, high = min(low, pooled[0]), pooled[1], max(high, pooled[2])
    return {"observed": own.observed, "n": own.n, "estimate": estimate, "low": low, "high": high}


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
