import numpy as np
import polars as pl
import pytest
from scipy import stats

import trialwise as tw
from benchmarks.calibration.scores import LEVELS, suite, table


def analyze(scores, **options):
    return tw.analyze(table(scores), candidate="name", baseline="1", **options)


def test_a_profile_is_the_share_above_each_threshold():
    scores = suite(np.random.default_rng(0), 2).round(1)
    profiles = analyze(scores, task="task", maximize="x").profiles
    assert profiles.height > 50
    for name, threshold, share in profiles.select("candidate", "threshold", "share").rows():
        assert share == pytest.approx(np.mean(scores[int(name)] > threshold))


def test_profile_intervals_cover_and_gain_from_tasks():
    scores = suite(np.random.default_rng(0), 30)
    profiles = tw.analyze(
        table(scores), candidate="name", task="task", maximize="x", baseline="0"
    ).profiles
    threshold, low, high = profiles.select("threshold", "low", "high").to_numpy().T
    truth = stats.norm.sf(np.log(threshold[:, None] / LEVELS) / 0.6).mean(axis=1)
    assert np.mean((low <= truth) & (truth <= high)) > 0.93
    assert np.mean(high - low) < 0.95 * np.mean(2 * 1.96 * np.sqrt(truth * (1 - truth) / 130))


def test_improvement_is_the_mean_of_mann_whitney_over_tasks():
    scores = suite(np.random.default_rng(0), 2).round(0)
    truth = stats.mannwhitneyu(*scores, axis=0).statistic.mean() / 25
    higher = analyze(scores, task="task", maximize="x").improvement.row(0, named=True)
    lower = analyze(scores, task="task", minimize="x").improvement.row(0, named=True)
    assert (higher["a"], higher["probability"]) == ("0", pytest.approx(truth))
    assert (lower["a"], lower["probability"]) == ("0", pytest.approx(1 - truth))
    assert lower["low"] == pytest.approx(1 - higher["high"])


def test_improvement_on_scenarios_is_a_sign_test():
    scores = np.zeros((2, 200, 1)) + np.arange(200)[:, None]
    scores[0] += np.where(np.arange(200) < 150, 0.1, -0.1)[:, None]
    found = analyze(scores, scenario="run", maximize="median(x)").improvement
    exact = stats.binomtest(150, 200).proportion_ci()
    assert found.select("probability", "low", "high").row(0) == pytest.approx((0.75, *exact))


def test_a_skipped_task_does_not_lift_a_profile():
    frame = table(np.arange(10.0) + np.random.default_rng(0).normal(0, 0.01, (2, 5, 10)))
    frame = frame.filter((pl.col("name") == 0) | (pl.col("task") >= 5))
    profiles = tw.analyze(frame, candidate="name", task="task", maximize="x").profiles
    full, lazy = profiles.partition_by("candidate")
    assert (full["share"] - lazy["share"]).abs().max() <= 0.1
