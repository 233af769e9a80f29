"""Aggregate scores and the probability of improvement, against rliable."""

import numpy as np
import polars as pl
from rliable import library, metrics

from benchmarks.speed.harness import race
from trialwise.inference.statistics.profiles import improvement
from trialwise.options import Options
from trialwise.study.study import fit_all
from trialwise.tables.table import open_table

RUNS, TASKS = 10, 26


def trials(**arrays):
    task = np.tile(np.arange(TASKS), RUNS)
    frames = (pl.DataFrame({"name": k, "task": task, "x": x.ravel()}) for k, x in arrays.items())
    return pl.concat(frames)


def our_aggregates(frame):
    require = [f"{metric} > -1e9" for metric in ("iqm(x)", "task_median(x)", "x")]
    table = open_table(frame, Options.of(task="task", require=require))
    found = (fit.estimates["all"] for fit in fit_all(table).values())
    return np.array([(each.value, *each.interval(0.95)) for each in found])


def their_aggregates(x):
    methods = metrics.aggregate_iqm, metrics.aggregate_median, metrics.aggregate_mean
    values, ends = library.get_interval_estimates(
        {"a": x}, lambda each: np.array([method(each) for method in methods]), reps=50_000
    )
    return np.column_stack([values["a"], *ends["a"]])


def our_improvement(frame):
    table = open_table(frame, Options.of(candidate="name", task="task", maximize="iqm(x)"))
    found = fit_all(table)["iqm(x)"].designs
    return np.array([improvement(found["a"], found["b"], 0.95)])


def their_improvement(x, y):
    values, ends = library.get_interval_estimates(
        {"pair": (x, y)}, metrics.probability_of_improvement, reps=2000
    )
    return np.array([[values["pair"], *ends["pair"].ravel()]])


def agree(ours, theirs):
    """The same estimates, and intervals that are no narrower and less than twice as wide."""
    widths = (ours[:, 2] - ours[:, 1]) / (theirs[:, 2] - theirs[:, 1])
    return np.allclose(ours[:, 0], theirs[:, 0]) and np.all((widths > 0.98) & (widths < 2))


def main():
    rng = np.random.default_rng(0)
    a, b = rng.lognormal(0, 1, TASKS) * rng.lognormal(0, 0.4, (2, RUNS, TASKS))
    one, both = trials(a=a), trials(a=a, b=b)
    race(
        "IQM, median of task means and mean (rliable: 50,000 resamples), 10 runs x 26 tasks",
        lambda: our_aggregates(one),
        {"rliable": lambda: their_aggregates(a)},
        faster_by=80,
        agree=agree,
    )
    race(
        "Probability of improvement (closed form; rliable: 2,000 resamples), 10 runs x 26 tasks",
        lambda: our_improvement(both),
        {"rliable": lambda: their_improvement(a, b)},
        faster_by=200,
        agree=agree,
    )


if __name__ == "__main__":
    main()
