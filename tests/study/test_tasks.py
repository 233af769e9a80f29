import numpy as np
import polars as pl
import pytest

import trialwise as tw
from benchmarks.calibration.scores import table


def counts(**successes):
    return pl.concat(
        pl.DataFrame({"name": name, "task": range(len(k)), "k": k, "n": 100})
        for name, k in successes.items()
    )


def test_a_reversed_task_is_marked():
    frame = counts(old=[50, 55, 45, 50, 90], new=[80, 85, 80, 52, 40])
    analysis = tw.analyze(frame, candidate="name", task="task", maximize="k of n", baseline="old")
    new = analysis.tasks.filter(candidate="new")
    assert new["verdict"].to_list() == ["better", "better", "better", "undecided", "worse"]
    assert new["group"].to_list() == ["a", "a", "a", "a", "b"]
    assert set(new["against"]) == {"old"}


def test_without_a_baseline_verdicts_are_against_the_leader():
    frame = counts(old=[50, 55, 45, 50, 90], new=[80, 85, 80, 52, 40])
    tasks = tw.analyze(frame, candidate="name", task="task", maximize="k of n").tasks
    assert tasks.filter(verdict="better").select("candidate", "task", "against").rows() == [
        ("old", "4", "new")
    ]


def test_verdicts_allow_for_the_number_of_tasks():
    def first_task(others):
        frame = counts(old=[50] * (others + 1), new=[68] + [50] * others)
        options = {"candidate": "name", "task": "task", "maximize": "k of n", "baseline": "old"}
        return tw.analyze(frame, **options).tasks.filter(task="0")

    assert first_task(1)["verdict"][0] == "better"
    assert first_task(20)["verdict"][0] == "undecided"
    assert first_task(20)["group"].to_list() == ["a", "b"]


def test_probabilities_are_pooled_by_the_toolkit():
    k = [0, 30, 50, 40, 100]
    analysis = tw.analyze(counts(only=k), task="task", maximize="k of n")
    pooled = tw.pool_proportions(k, [100] * 5)
    assert analysis.tasks["observed"].to_list() == pytest.approx(np.divide(k, 100))
    assert analysis.tasks["estimate"].to_list() == pytest.approx(pooled.means)
    assert analysis.new_task["spread"][0] == pytest.approx(pooled.spread)


def test_pooling_covers_and_beats_the_plain_means():
    rng = np.random.default_rng(0)
    truth = rng.normal(0, 0.4, (4, 1, 100))
    frame = table(truth + rng.normal(size=(4, 5, 100)))
    analysis = tw.analyze(frame, candidate="name", task="task", maximize="x")
    tasks, truth = analysis.tasks, pl.Series(truth.ravel())
    assert ((tasks["low"] < truth) & (truth < tasks["high"])).mean() > 0.92
    assert (tasks["estimate"] - truth).std() < 0.85 * (tasks["observed"] - truth).std()
    fresh = rng.normal(0, 0.4, 10_000)
    new = analysis.new_task.select("low", "high").rows()
    assert np.mean([(low < fresh) & (fresh < high) for low, high in new]) > 0.92


def test_clusters_count_within_a_task():
    rng = np.random.default_rng(0)
    once = table(rng.normal([0, 10, 20], 1, (1, 5, 3)))
    few, many = (
        tw.analyze(frame, task="task", cluster="run", maximize="x").tasks.select("low", "high")
        for frame in (once, pl.concat([once] * 20))
    )
    assert many.to_numpy() == pytest.approx(few.to_numpy())


def test_a_statistic_is_that_of_the_task():
    scores = np.random.default_rng(0).lognormal(size=(1, 30, 12))
    tasks = tw.analyze(table(scores), task="task", maximize="quantile(x, 0.05)").tasks
    assert tasks["observed"].to_list() == pytest.approx(np.quantile(scores[0], 0.05, axis=0))
    assert set(tasks["low"]) == {-np.inf}


def test_one_value_for_each_task_has_no_interval_but_predicts_a_new_one():
    scores = np.random.default_rng(0).normal(5, 1, (1, 1, 50))
    analysis = tw.analyze(table(scores), task="task", maximize="x")
    assert analysis.tasks["low"].is_null().all()
    assert analysis.tasks["estimate"].to_list() == pytest.approx(scores.ravel())
    assert analysis.new_task.select("low", "high").row(0) == pytest.approx((3, 7), abs=0.5)


def test_a_new_task_is_predicted_among_scores_that_span_decades():
    rng = np.random.default_rng(0)
    scores = rng.lognormal(0, 1.5, (1, 1, 200)) * rng.normal(1, 0.1, (1, 5, 200))
    new = tw.analyze(table(scores), task="task", maximize="x").new_task.row(0, named=True)
    assert new["estimate"] == pytest.approx(1, abs=0.3)
    assert -0.2 < new["low"] < np.exp(-1.5 * 1.96)
    assert new["high"] == pytest.approx(np.exp(1.5 * 1.96), rel=0.4)


def test_skewed_runs_do_not_drag_the_pooled_scores_down():
    scores = np.random.default_rng(0).exponential(size=(1, 5, 300))
    analysis = tw.analyze(table(scores), task="task", maximize="x")
    assert analysis.tasks["estimate"].mean() == pytest.approx(1, abs=0.2)
    assert analysis.new_task["estimate"][0] == pytest.approx(1, abs=0.08)
    assert ((analysis.tasks["low"] < 1) & (analysis.tasks["high"] > 1)).mean() > 0.85


def test_pooling_does_not_hide_the_one_weak_task():
    trials = pl.DataFrame({"task": range(50), "k": [5] + [9] * 49, "n": 10})
    row = tw.analyze(trials, task="task", maximize="k of n").tasks.filter(task="0")
    assert row["low"].item() < 0.3 < 0.5 < row["estimate"].item() < row["high"].item()


def test_normalize_is_refused_for_two_columns():
    trials = pl.DataFrame({"game": ["pong"] * 4, "score": [1.5, 2, 3, 4], "time": 30.5})
    options = {"task": "game", "normalize": {"pong": (0, 200)}, "maximize": "score"}
    with pytest.raises(tw.InputError, match="both 'score' and 'time'"):
        tw.analyze(trials, require="time < 10", **options)
