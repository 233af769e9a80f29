"""Medians, interquartile means, tail metrics, profiles and per-task verdicts, from known truth."""

import numpy as np
import polars as pl
from scipy import stats

import trialwise as tw
from benchmarks.calibration.harness import Finding

LEVELS = np.exp(stats.norm.ppf((np.arange(26) + 0.5) / 26))
"""Each task's usual score: a few tasks score ten times the rest, as in Atari."""


def tail_mean(scores):
    return np.sort(scores, axis=-1)[..., : scores.shape[-1] // 5].mean(axis=-1)


def flat(scores):
    return scores.reshape(*scores.shape[:-2], -1)


STATISTICS = {
    "iqm(x)": lambda scores: stats.trim_mean(flat(scores), 0.25, axis=-1),
    "task_median(x)": lambda scores: np.median(scores.mean(axis=-2), axis=-1),
    "median(x)": lambda scores: np.median(flat(scores), axis=-1),
    "quantile(x, 0.1)": lambda scores: np.quantile(flat(scores), 0.1, axis=-1),
    "cvar(x, 0.2)": lambda scores: tail_mean(flat(scores)),
}
"""Of arrays whose last axes are runs and tasks."""


def table(scores):
    """From an array of candidates, runs and tasks."""
    name, run, task = np.indices(scores.shape).reshape(3, -1)
    return pl.DataFrame({"name": name, "run": run, "task": task, "x": scores.ravel()})


def suite(rng, candidates, runs=5):
    return LEVELS * rng.lognormal(0, 0.6, (candidates, runs, len(LEVELS)))


def seeds(rng, candidates, runs=5):
    """Fifty episodes of each trained seed, where the suite has tasks."""
    return rng.normal(0, 0.5, (candidates, runs, 1)) + rng.normal(size=(candidates, runs, 50))


def percentile_bootstrap(scores, statistic, rng, by_task):
    """rliable's interval; without tasks, it resamples the pooled episodes."""
    scores = scores if by_task else scores.reshape(-1, 1)
    picks = rng.integers(len(scores), size=(200, *scores.shape))
    return np.quantile(statistic(scores[picks, np.arange(scores.shape[1])]), [0.025, 0.975])


def _coverage(design, draw, metrics, repeats, rng, **options):
    scores, world = draw(rng, repeats), draw(rng, 1, 40_000)[0]
    require = [f"{metric} > 1e9" for metric in metrics]
    found = pl.concat(
        tw.analyze(table(some), candidate="name", require=require, **options).estimates
        for some in np.array_split(scores, -(-repeats // 50))
    )
    for metric in metrics:
        statistic = STATISTICS[metric]
        ours, truth = found.filter(metric=metric), float(statistic(world))
        usual = np.array(
            [percentile_bootstrap(s, statistic, rng, "task" in options) for s in scores]
        )
        yield Finding(
            design,
            f"`{metric}` covers",
            ((ours["low"] <= truth) & (truth <= ours["high"])).mean(),
            repeats,
            at_least=0.92,
            usual_method="percentile bootstrap",
            usual_value=np.mean((usual[:, 0] <= truth) & (truth <= usual[:, 1])),
        )


def five_runs(repeats, rng):
    return list(_coverage("5 runs x 26 tasks", suite, STATISTICS, repeats, rng, task="task"))


def three_runs(repeats, rng):
    def draw(rng, candidates, runs=3):
        return suite(rng, candidates, runs)

    metrics = ["iqm(x)", "task_median(x)"]
    return list(_coverage("3 runs x 26 tasks", draw, metrics, repeats, rng, task="task"))


def five_seeds(repeats, rng):
    metrics = ["iqm(x)", "median(x)", "cvar(x, 0.2)"]
    return list(_coverage("5 seeds x 50 episodes", seeds, metrics, repeats, rng, cluster="run"))


def identical_candidates(repeats, rng):
    """The overall verdict, each task's, and the probability of improvement."""
    overall = by_task = covered = usual = 0
    for _ in range(repeats):
        scores = suite(rng, 3)[..., ::5]
        analysis = tw.analyze(table(scores), candidate="name", task="task", maximize="iqm(x)")
        overall += analysis.comparisons["verdict"].is_in(["better", "worse"]).any()
        by_task += analysis.tasks["verdict"].is_in(["better", "worse"]).any()
        pair = analysis.improvement.filter(pl.col("a") != "2", pl.col("b") != "2")
        covered += pair["low"][0] <= 0.5 <= pair["high"][0]
        usual += (stats.ttest_ind(scores[:2], scores[2:], axis=1).pvalue < 0.05).any()
    design = "3 identical candidates, 5 runs x 6 tasks"
    return [
        Finding(design, "any verdict on `iqm(x)`", overall / repeats, repeats, at_most=0.06),
        Finding(
            design,
            "any verdict on a task",
            by_task / repeats,
            repeats,
            at_most=0.06,
            usual_method="a t test for each task",
            usual_value=usual / repeats,
        ),
        Finding(design, "probability of improvement covers", covered / repeats, repeats, 0.92),
    ]


def tied_medians(repeats, rng):
    """Ratings whose median is on the edge between two values, on shared scenarios."""
    wrong = usual = 0
    for _ in range(repeats):
        quality = rng.normal(size=(1, 100, 1)) + rng.normal(0, 0.5, (4, 100, 1))
        scores = np.ceil(quality).clip(-2, 2)
        analysis = tw.analyze(table(scores), candidate="name", scenario="run", maximize="median(x)")
        wrong += analysis.comparisons["verdict"].is_in(["better", "worse"]).any()
        usual += np.ptp(np.median(scores, axis=1)) >= 1
    return [
        Finding(
            "4 identical candidates, ratings on 100 scenarios",
            "any verdict on `median(x)`",
            wrong / repeats,
            repeats,
            at_most=0.06,
            usual_method="medians a whole step apart",
            usual_value=usual / repeats,
        )
    ]


DESIGNS = [five_runs, three_runs, five_seeds, identical_candidates, tied_medians]
