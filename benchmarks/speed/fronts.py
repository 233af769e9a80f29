"""Pareto fronts of a million points, beside the library that does our sorting."""

import moocore
import numpy as np

import trialwise as tw
from benchmarks.speed.harness import race


def front(work, points, faster_by):
    race(
        f"Pareto front of 1e6 points in {points.shape[1]} dimensions, {work}",
        lambda: tw.pareto(points).optimal,
        {"moocore": lambda: moocore.is_nondominated(points, keep_weakly=True)},
        faster_by=faster_by,
        agree=np.array_equal,
    )


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    for metrics in (2, 3):
        front("a Gaussian cloud", rng.normal(size=(1_000_000, metrics)), 5)
        front("all optimal", rng.dirichlet(np.ones(metrics), 1_000_000), 1 / 1.25)
