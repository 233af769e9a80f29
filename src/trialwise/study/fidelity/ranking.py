"""Whether the simulator puts the candidates in the order that reality does."""

import numpy as np
import polars as pl

from trialwise.inference.draws import joint_draws
from trialwise.metrics import Measure
from trialwise.options import Options
from trialwise.stats import agreement
from trialwise.study.fidelity.matching import Matched, candidates_of
from trialwise.study.fidelity.sides import SIDES
from trialwise.study.frames import Row

_DRAWS = 1000
"""Of the estimates, for the intervals of the rank scores."""
_MOST_TASKS = 200
"""With more, only the ranking over all tasks is given."""
_UNBOUNDED = 1e150
"""A draw beyond this comes of an unbounded interval, and its square would overflow."""


def rankings(matched: Matched, options: Options) -> list[Row]:
    """Over all tasks, and then on each, wherever there are two candidates or more."""
    groups: list[tuple[str | None, pl.DataFrame]] = [(None, matched.shared)]
    if 1 < matched.shared["task"].n_unique() <= _MOST_TASKS:
        parts = matched.shared.partition_by("task", as_dict=True)
        groups += sorted((str(task), rows) for (task,), rows in parts.items())
    return [
        {"metric": matched.measure.text, "task": task} | _ranking(rows, matched.measure, options)
        for task, rows in groups
        if rows["candidate"].n_unique() > 1
    ]


def _ranking(rows: pl.DataFrame, measure: Measure, options: Options) -> Row:
    sides = [candidates_of(side, rows, measure, options) for side in SIDES]
    names = list(sides[0])
    estimates = [side[name] for side in sides for name in names]
    sim, real = np.reshape([estimate.value for estimate in estimates], (2, -1))
    row: Row = {"candidates": len(names)}
    if measure.maximize is not None:
        for side, values in zip(SIDES, (sim, real), strict=True):
            best = values.max() if measure.maximize else values.min()
            row[f"{side}_best"] = [names[i] for i in np.flatnonzero(values == best)]

    scores = {"mmrv": (agreement.mean_maximum_rank_violation, 0.0, np.inf)}
    if len(names) > 2:  # Two points always lie on a line.
        scores["pearson"] = (agreement.pearson, -1.0, 1.0)
    row |= {name: float(score(sim, real)) for name, (score, *_) in scores.items()}
    draws = joint_draws(estimates, _DRAWS, np.random.default_rng(options.rng)).values.T
    if all(estimate.known for estimate in estimates) and np.abs(draws).max() < _UNBOUNDED:
        sim_draws, real_draws = np.split(draws, 2, axis=1)
        for name, (score, least, most) in scores.items():
            ends = agreement.interval(score, (sim, real), (sim_draws, real_draws), options.level)
            row[f"{name}_low"], row[f"{name}_high"] = np.clip(ends, least, most).tolist()
    return row
