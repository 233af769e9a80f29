"""Bands of learning curves at five seeds, and the steps at which one is shown to lead."""

import numpy as np
import polars as pl
from scipy import special, stats

import trialwise as tw
from benchmarks.calibration.harness import Finding

SEEDS = 5
AGE = np.linspace(0.02, 1, 50)
TOGETHER = 20
"""Independent studies that go through one analysis, as candidates without a direction."""


def smooth(runs, rng):
    """Runs differ in their height and in when they take off, and are logged with noise."""
    height, onset = rng.normal([1, 0.4], [0.1, 0.06], (runs, 2)).T[:, :, None]
    return height * special.expit((AGE - onset) / 0.07) + rng.normal(0, 0.03, (runs, len(AGE)))


def sudden(runs, rng):
    """Each run learns all at once, at a step of its own, so most steps have two modes."""
    onset = rng.normal(0.5, 0.12, (runs, 1))
    return special.expit((AGE - onset) / 0.02) + rng.normal(0, 0.03, (runs, len(AGE)))


def noisy(runs, rng):
    return AGE + rng.normal(0, 0.3, (runs, len(AGE)))


def wandering(runs, rng):
    return AGE + rng.normal(0, 0.05, (runs, len(AGE))).cumsum(axis=1)


def log(values):
    """From an array of (candidates, tasks, seeds, steps). Every run has a seed of its own."""
    algo, task, _, step = np.indices(values.shape).reshape(4, -1)
    run = np.arange(values.size) // len(AGE)
    columns = {"algo": algo, "task": task, "run": run, "step": step, "x": values.ravel()}
    return pl.DataFrame(columns)


def bands(values, metric):
    """The low and the high ends, each of shape (candidates, steps)."""
    roles = {"candidate": "algo", "task": "task", "cluster": "run", "step": "step"}
    curves = tw.analyze(log(values), require=[f"{metric} > 0", f"{metric} < 9"], **roles).curves
    return curves.select("low", "high").to_numpy().T.reshape(2, len(values), -1)


def covered(low, high, truth):
    return ((low <= truth) & (truth <= high)).all(axis=-1).sum()


def mean_bands(repeats, rng):
    findings, rounds = [], max(repeats // 2 // TOGETHER, 1)
    for runs in (smooth, sudden, noisy, wandering):
        truth, hits = runs(100_000, rng).mean(axis=0), np.zeros(2)
        for _ in range(rounds):
            values = runs(TOGETHER * SEEDS, rng).reshape(TOGETHER, 1, SEEDS, -1)
            mean, error = values.mean(axis=(1, 2)), stats.sem(values[:, 0], axis=1)
            reach = stats.t.ppf(0.975, SEEDS - 1) * error
            hits += covered(*bands(values, "x"), truth), covered(mean - reach, mean + reach, truth)
        ours, usual = hits / (rounds * TOGETHER)
        findings.append(
            Finding(
                f"Learning curves of 5 seeds over 50 steps, {runs.__name__}",
                "band covers the whole curve",
                ours,
                rounds * TOGETHER,
                at_least=0.92,
                usual_method="t interval at each step",
                usual_value=usual,
            )
        )
    return findings


def interquartile_bands(repeats, rng):
    def runs(count):
        scales = np.array([0.3, 0.6, 1, 1.5, 4])[:, None, None]
        return scales * smooth(5 * count, rng).reshape(5, count, -1)

    truth = stats.trim_mean(runs(20_000).reshape(-1, len(AGE)), 0.25)
    rounds = max(repeats // 4 // TOGETHER, 1)
    studies = (np.array([runs(SEEDS) for _ in range(TOGETHER)]) for _ in range(rounds))
    hits = sum(covered(*bands(values, "iqm(x)"), truth) for values in studies)
    design, count = "Interquartile mean of 5 tasks x 5 seeds over 50 steps", rounds * TOGETHER
    return [Finding(design, "band covers the whole curve", hits / count, count, at_least=0.92)]


def leads(repeats, rng):
    count, found = repeats // 4, np.zeros(3)
    roles = {"candidate": "algo", "cluster": "run", "step": "step"}
    for _ in range(count):
        values = smooth(2 * SEEDS, rng).reshape(2, 1, SEEDS, -1)
        found[0] += tw.analyze(log(values), maximize="x", **roles).curves["leads"].any()
        found[1] += stats.ttest_ind(*values[:, 0], equal_var=False).pvalue.min() < 0.05
        values[0] += 0.3 * AGE
        found[2] += tw.analyze(log(values), maximize="x", **roles).curves["leads"].any()
    false, usual, power = found / count
    beside = {"usual_method": "Welch's test at each step", "usual_value": usual}
    apart = "Two learning curves of 5 seeds that end 3 deviations apart"
    return [
        Finding("Two equal learning curves of 5 seeds", "a lead", false, count, 0, 0.06, **beside),
        Finding(apart, "a lead", power, count, at_least=0.6),
    ]


DESIGNS = [mean_bands, interquartile_bands, leads]
