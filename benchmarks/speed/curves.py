"""Learning curves with bands, against rliable's sample-efficiency curve."""

import numpy as np
import polars as pl
from rliable import library, metrics

import trialwise as tw
from benchmarks.speed.harness import race

CANDIDATES, SEEDS, TASKS, STEPS = SHAPE = 5, 10, 20, 200
RESAMPLES = 200
"""A tenth of the fewest in its own examples, which would take several minutes."""


def ours(frame):
    """A whole analysis, from the table."""
    roles = {"candidate": "algo", "cluster": "seed", "task": "task", "step": "step"}
    curves = tw.analyze(frame, maximize="iqm(final(x))", **roles).curves
    return curves.select("estimate", "low", "high").to_numpy().T.reshape(3, CANDIDATES, STEPS)


def theirs(scores):
    """As in rliable's own example."""

    def iqm(each):
        return np.array([metrics.aggregate_iqm(each[..., step]) for step in range(STEPS)])

    values, ends = library.get_interval_estimates(dict(enumerate(scores)), iqm, reps=RESAMPLES)
    return np.stack([np.vstack([values[name], ends[name]]) for name in values], axis=1)


def agree(ours, theirs):
    """The same curves, with bands that hold the peer's intervals for single steps."""
    holds = (ours[1] <= theirs[1]) & (theirs[2] <= ours[2])
    return np.allclose(ours[0], theirs[0]) and holds.mean() > 0.99


def main():
    rng = np.random.default_rng(0)
    heights = rng.lognormal(0, 0.7, (TASKS, 1)) * rng.lognormal(0, 0.2, (*SHAPE[:3], 1))
    scores = heights * (1 - np.exp(-np.arange(1, STEPS + 1) / 50)) + rng.normal(0, 0.05, SHAPE)
    keys = dict(
        zip(("algo", "seed", "task", "step"), np.indices(SHAPE).reshape(4, -1), strict=True)
    )
    frame = pl.DataFrame(keys | {"x": scores.ravel()})
    race(
        "IQM curves with bands, 5 candidates x 20 tasks x 10 seeds x 200 steps "
        f"(rliable: {RESAMPLES:,} resamples)",
        lambda: ours(frame),
        {"rliable": lambda: theirs(scores)},
        faster_by=50,
        agree=agree,
    )


if __name__ == "__main__":
    main()
