"""Studies of awkward shapes. Each runs in a process of its own, within 20 s and 1 GB."""

import resource
import subprocess
import sys
from functools import partial

import numpy as np
import polars as pl

import trialwise as tw
from benchmarks.speed.harness import best_time, record
from trialwise.study.study import MOST_ESTIMATES

MOST_SECONDS, MOST_GIGABYTES = 20, 1
RNG = np.random.default_rng(0)


def grid(candidates, cases):
    who, case = np.indices((candidates, cases)).reshape(2, -1)
    x = RNG.lognormal(size=cases)[case] * RNG.lognormal(0, 0.3, len(who))
    return pl.DataFrame({"who": who, "case": case, "x": x, "ok": RNG.random(len(who)) < 0.8})


def many_metrics(candidates, binary, **options):
    trials, count = grid(candidates, 50), min(MOST_ESTIMATES // candidates, 100)
    values = RNG.random((count, trials.height))
    metrics = {f"m{i}": row < 0.6 if binary else row for i, row in enumerate(values)}
    trials = trials.with_columns(**metrics)
    return partial(tw.analyze, trials, candidate="who", maximize=list(metrics), **options)


def interquartile_means(share):
    trials = grid(500, 200).sample(fraction=share, seed=0)
    return partial(tw.analyze, trials, candidate="who", scenario="case", maximize="iqm(x)")


def fidelity():
    return partial(tw.fidelity, grid(1000, 100), grid(1000, 20), candidate="who", minimize="x")


def conditional():
    options = {"candidate": "who", "scenario": "case", "minimize": "x where ok"}
    return partial(tw.analyze, grid(20, 100_000), **options)


def requirements():
    options = {"candidate": "who", "scenario": "case", "maximize": "ok", "baseline": "0"}
    require = ["ok > 0.75", "x < 1.1 * baseline"]
    return partial(tw.analyze, grid(1000, 100), require=require, **options)


WORK = {
    "The most estimates: 100 means": partial(many_metrics, MOST_ESTIMATES // 100, False),
    "The most estimates: 1,000 candidates, paired probabilities": partial(
        many_metrics, 1000, True, scenario="case"
    ),
    "`iqm` of 500 candidates on 200 scenarios": partial(interquartile_means, 1),
    "The same, each lacking a fifth of them": partial(interquartile_means, 0.8),
    "Fidelity of 1,000 candidates": fidelity,
    "`time where success`, 20 candidates on 100,000 scenarios": conditional,
    "Two requirements on 1,000 candidates": requirements,
}


def main():
    for name in WORK:
        output = subprocess.check_output([sys.executable, "-m", __spec__.name, name])
        seconds, peak = map(float, output.split())
        met = seconds <= MOST_SECONDS and peak <= MOST_GIGABYTES
        target = f"{MOST_SECONDS} s, {MOST_GIGABYTES} GB"
        record(name, f"{seconds:.2g} s", "none", f"{peak:.2f} GB", target, met)


if __name__ == "__main__":
    if sys.argv[1:]:
        seconds, _ = best_time(WORK[sys.argv[1]](), repeats=1)
        print(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
    else:
        main()
