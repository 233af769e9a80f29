"""Verdicts on a simulator, and real estimates sharpened by it, against known truth."""

import numpy as np
import polars as pl
from scipy import special, stats

import trialwise as tw
from benchmarks.calibration.harness import Finding


def one_distribution(repeats, rng, shift=0.0):
    """Two metrics, with sizes that are mostly small and now and then 100,000."""
    different = by_tests = 0
    for repeat in range(repeats):
        size = 100_000 if repeat % 100 == 99 else (50, 200, 1000)[repeat % 3]
        sim, real = (
            pl.DataFrame({"ok": rng.random(size) < 0.7, "time": rng.lognormal(mean, 0.5, size)})
            for mean in (0, shift)
        )
        different += tw.fidelity(sim, real, maximize="ok", minimize="time").verdict == "differs"
        tests = [stats.ttest_ind(sim[name], real[name]) for name in sim.columns]
        tests.append(stats.ks_2samp(sim["time"], real["time"], method="asymp"))
        by_tests += min(test.pvalue for test in tests) < 0.05
    design = "Simulator and reality from one distribution, 50 to 100,000 trials"
    usual = {"usual_method": "separate t and KS tests", "usual_value": by_tests / repeats}
    return [
        Finding(design, "called different", different / repeats, repeats, at_most=0.06, **usual)
    ]


def at_the_tolerance(repeats, rng):
    matched = by_eye = 0
    for _ in range(repeats):
        wins = rng.binomial(400, [0.75, 0.85])
        counts = pl.DataFrame({"real": [False, True], "wins": wins, "runs": 400})
        result = tw.fidelity(
            counts, "real", maximize="wins of runs", tolerance={"wins of runs": 0.1}
        )
        matched += result.verdict == "matches"
        by_eye += abs(wins[0] - wins[1]) / 400 < 0.1
    design = "A true gap equal to the tolerance"
    usual = {"usual_method": "the observed gap", "usual_value": by_eye / repeats}
    return [Finding(design, "called a match", matched / repeats, repeats, at_most=0.05, **usual)]


def _scores(rng, size):
    """A biased, rescaled and noisy simulator of a score whose mean is 10."""
    difficulty = rng.normal(size=size)
    sim, real = (difficulty + 0.4 * rng.normal(size=size) for _ in range(2))
    return 3 * sim - 5, 10 + real, 10


def _successes(rng, size):
    """An optimistic simulator of a success whose probability is 0.7."""
    difficulty = rng.normal(size=size)
    real = difficulty + 0.25 * rng.normal(size=size) < special.ndtri(0.7) * np.hypot(1, 0.25)
    return 1.0 * (difficulty < 0.7), 1.0 * real, 0.7


def _blind(rng, size):
    """A simulator that is near perfect, but for a disaster in one real trial of twenty."""
    sim = rng.normal(size=size)
    return sim, sim + 0.1 * rng.normal(size=size) - 3 * (rng.random(size) < 0.05), -0.15


def _useless(rng, size):
    return rng.normal(size=size), 10 + rng.normal(size=size), 10


def prediction_powered(repeats, rng, paired=50, size=400):
    """Each repeat is a candidate, twenty to a study."""
    findings = []
    simulators = {
        "scores": _scores,
        "successes": _successes,
        "a blind spot": _blind,
        "a useless simulator": _useless,
    }
    for name, simulate in simulators.items():
        results, plain = [], []
        for start in range(0, repeats, 20):
            count = min(20, repeats - start)
            sim, real, truth = simulate(rng, (count, size))
            plain += [abs(sim.mean(1) - truth) < 1.96 * stats.sem(sim, axis=1)]
            real[:, paired:] = np.nan
            candidate = np.repeat(np.arange(count), size)
            trials = pl.DataFrame({"c": candidate, "sim": sim.ravel(), "real": real.ravel()})
            results.append(tw.fidelity(trials, columns=("sim", "real"), candidate="c").sharpened)
        rows = pl.concat(results)
        covers = ((rows["low"] <= truth) & (truth <= rows["high"])).mean()
        width = ((rows["high"] - rows["low"]) / (rows["real_high"] - rows["real_low"])).mean()
        design = f"{paired} real of {size} simulated scenarios: {name}"
        usual = {"usual_method": "the simulator's own", "usual_value": np.concatenate(plain).mean()}
        most = 1 if simulate is _useless else 0.9
        findings += [
            Finding(design, "covers", covers, repeats, at_least=0.92, **usual),
            Finding(design, "width against real alone", width, repeats, at_most=most, error=0),
        ]
    return findings


def rank_agreement(repeats, rng):
    """Six policies, 200 simulated and 50 real trials each. Each repeat is a task."""
    covered = np.zeros(2)
    for start in range(0, repeats, 100):
        tasks = min(100, repeats - start)
        real = rng.uniform(0.2, 0.9, (tasks, 6))
        noise = rng.choice([0, 0.3, 1], (tasks, 1)) * rng.normal(size=real.shape)
        sim = special.expit(special.logit(real) - 0.5 + noise)
        task, policy = np.indices(real.shape).reshape(2, -1)
        wins = {"sim": rng.binomial(200, sim).ravel(), "real": rng.binomial(50, real).ravel()}
        counts = pl.DataFrame({"task": task, "policy": policy, **wins}).with_columns(n=200, m=50)
        result = tw.fidelity(
            counts, columns=("sim of n", "real of m"), candidate="policy", task="task"
        )
        for row in result.ranking.drop_nulls("task").to_dicts():
            s, r = sim[int(row["task"])], real[int(row["task"])]
            lead = r[:, None] - r
            violation = (np.abs(lead) * ((s[:, None] > s) != (lead > 0))).max(axis=1).mean()
            truths = {"pearson": np.corrcoef(s, r)[0, 1], "mmrv": violation}
            covered += [row[f"{k}_low"] <= v <= row[f"{k}_high"] for k, v in truths.items()]
    design = "Ranking of six policies in simulation and reality"
    return [
        Finding(design, f"{name} covered", share, repeats, at_least=0.92)
        for name, share in zip(("correlation", "rank violation"), covered / repeats, strict=True)
    ]


DESIGNS = [one_distribution, at_the_tolerance, prediction_powered, rank_agreement]
