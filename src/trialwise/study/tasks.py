"""How does each candidate do on each task, and what should be expected on a new one?"""

import math
from typing import Any

import numpy as np

from trialwise.inference.estimate import Estimate
from trialwise.inference.fit import Fit
from trialwise.inference.pooling import pool_tasks, with_shared_skew
from trialwise.stats.arrays import Floats
from trialwise.study.analysis import frame
from trialwise.study.ranking import judge_pairs, rank
from trialwise.study.study import Answer, Study

_MOST_CELLS = 10_000
"""The most candidates times tasks: no table of more could be read."""
_MOST_TESTS = 10_000
"""The most pairs times tasks that are tested for group letters."""


def answer(study: Study) -> Answer:
    """The frames `tasks` and `new_task`, for each metric to maximize or minimize."""
    cells = study.cells
    if len(cells.tasks) * len(cells.blocks) > _MOST_CELLS:
        caveat = (
            f"There are too many tasks ({len(cells.tasks):,}) to show one by one. If they are test"
            " cases, give them as `scenario`; else choose some with `where`."
        )
        return Answer(caveats=[caveat])
    rows, forecasts = [], []
    for measure in study.objectives:
        fits = study.fits[measure.text].by_task()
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
                forecasts.append(key | figures | {"spread": pooling.spread})
    return Answer({"tasks": frame("tasks", rows), "new_task": frame("new_task", forecasts)})


def _verdicts(study: Study, overall: Fit, fits: dict[str, Fit]) -> dict[tuple[str, str], Any]:
    """Each task's letters, and verdicts that hold jointly over all tasks and candidates."""
    scored = {name: each.value for name, each in overall.estimates.items() if each.n}
    if study.options.sequential or len(scored) < 2:
        return {}
    sign = -1 if overall.measure.maximize else 1
    against, pairs = min(scored, key=lambda name: sign * scored[name]), math.comb(len(scored), 2)
    has_groups = pairs * len(fits) <= _MOST_TESTS
    if study.baseline is not None and study.baseline in scored:
        against, pairs = study.baseline, len(scored) - 1
    cases = [
        (name, task)
        for task, fit in fits.items()
        for name in fit.estimates
        if name != against and against in fit.estimates
    ]
    tested = {(name, task): (fits[task], (name, against)) for name, task in cases}
    judged = judge_pairs(study, tested, pairs * len(fits))
    found = {case: {"verdict": each.verdict, "against": against} for case, each in judged.items()}
    for task, fit in fits.items() if has_groups else ():
        for name, group in rank(study, fit).groups.items():
            found.setdefault((name, task), {})["group"] = group
    return found


def _figures(study: Study, own: Estimate, pooled: Floats | None) -> dict[str, float]:
    """One task's row. `pooled` is the low end, mean and high end of its partially pooled value."""
    estimate, (low, high) = own.value, own.interval(study.options.level, study.options.interval)
    if pooled is not None and own.known:
        # Pooling never shortens a task's own limits, since this task may be the odd one out.
        low, estimate, high = min(low, *pooled), pooled[1], max(high, *pooled)
    return {"observed": own.observed, "n": own.n, "estimate": estimate, "low": low, "high": high}
