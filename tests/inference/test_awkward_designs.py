"""Where a plain formula would be confidently wrong."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import trialwise as tw


def analyze(columns, **options):
    return tw.analyze(pl.DataFrame(columns), **options)


def first(frame):
    return frame.row(0, named=True)


@pytest.mark.parametrize("metric", ["failed", "failed per miles"])
def test_barely_running_the_hard_task_wins_nothing(metric):
    trials = {
        "who": ["few"] * 1008 + ["many"] * 1000,
        "task": np.repeat([0, 1, 0, 1], [1000, 8, 500, 500]),
        "failed": np.repeat([1, 0, 0, 1, 0, 1, 0], [20, 980, 8, 10, 490, 50, 450]),
        "miles": 1.0,
    }
    analysis = analyze(trials, candidate="who", task="task", minimize=metric)
    assert first(analysis.comparisons)["verdict"] == "undecided"
    assert first(analysis.estimates)["high"] > 0.06


@pytest.mark.parametrize("side", ["minimize", "maximize"])
def test_a_heavy_stratum_without_events_is_bounded_by_the_rule_of_three(side):
    weight, failed = np.repeat([1, 20], [800, 200]), np.arange(1000) < 20
    outcome = failed if side == "minimize" else ~failed
    row = first(analyze({"x": outcome, "w": weight}, weight="w", **{side: "x"}).estimates)
    reach = max(row["high"] - row["estimate"], row["estimate"] - row["low"])
    assert reach == approx(3 * 20 / weight.sum(), rel=0.25)


def test_lopsided_weights_are_pointed_out():
    x = np.random.default_rng(0).normal(2, 1, 500)
    for weight, said in [(np.exp(-2 * x), True), (np.exp(-0.2 * x), False)]:
        caveats = analyze({"x": x, "w": weight}, weight="w", minimize="iqm(x)").caveats
        assert any("most of the weight" in caveat for caveat in caveats) == said


def test_a_few_vehicles_that_all_fail_often_are_shown_to_be_worse():
    events = [10, 80, 30, 150, 60, *np.random.default_rng(0).poisson(1, 50)]
    trials = {"who": ["bad"] * 5 + ["good"] * 50, "events": events, "miles": 1000.0}
    row = first(analyze(trials, candidate="who", minimize="events per miles").comparisons)
    assert row["p_value"] < 1e-4


def test_repeats_never_leave_less_than_one_trial_a_scenario():
    scenario = np.arange(100) // 5
    trials = {"scenario": scenario, "won": (scenario > 0) & (np.arange(100) != 99)}
    analysis = analyze(trials, scenario="scenario", maximize="won")
    assert first(analysis.estimates)["effective_size"] >= 20
    assert "new scenarios like" in analysis.scope


@pytest.mark.parametrize("metric", ["x", "iqm(x)"])
def test_two_runs_that_agree_by_luck_earn_no_verdict(metric):
    x = np.append([0.9, 0.91], stats.norm.ppf((np.arange(20) + 0.5) / 20))
    analysis = analyze({"who": np.arange(22) < 2, "x": x}, candidate="who", maximize=metric)
    assert stats.ttest_ind(x[:2], x[2:], equal_var=False).pvalue < 0.001
    assert first(analysis.comparisons)["verdict"] == "undecided"


def test_three_flawless_seeds_do_not_beat_twenty_of_which_some_collapsed():
    trials = {"who": np.arange(23) < 3, "won": [50] * 20 + [0, 5, 10], "played": 50}
    analysis = analyze(trials, candidate="who", maximize="won of played")
    assert first(analysis.comparisons)["p_value"] > 0.3


def test_three_trials_of_a_task_cannot_bound_a_tail_quantile():
    x = np.append(stats.norm.ppf((np.arange(300) + 0.5) / 300), [-1, 0, 0.5])
    trials = {"task": np.arange(303) >= 300, "x": x}
    assert analyze(trials, task="task", require="quantile(x, 0.9) < 3").gate == "undecided"


def paired(new, old, **options):
    count = len(new)
    trials = {
        "who": ["new"] * count + ["old"] * count,
        "case": np.tile(np.arange(count), 2),
        "x": np.append(new, old),
        "miles": np.repeat([1.0, 1000.0], count),
    }
    return analyze(trials, candidate="who", scenario="case", baseline="old", **options)


def test_skewed_paired_differences_lengthen_that_side_alone():
    old, gaps = np.linspace(0, 50, 30), stats.lognorm.ppf((np.arange(30) + 0.5) / 30, 1)
    row = first(paired(old + gaps, old, minimize="x").comparisons)
    low, high = stats.ttest_1samp(gaps, 0).confidence_interval()
    assert row["low"] == approx(low)
    assert row["high"] > high + 0.05


def test_skewed_paired_differences_need_about_what_the_normal_formula_asks():
    old, gaps = np.linspace(0, 50, 30), stats.lognorm.ppf((np.arange(30) + 0.5) / 30, 1)
    row = first(
        paired(old + gaps, old, require="x < baseline + 1.7", assume_typical=True).requirements
    )
    normal = ((1.645 + 0.842) * gaps.std(ddof=1) / (1.7 - gaps.mean())) ** 2
    assert 30 + row["needed"] == approx(normal, rel=0.15)


def test_the_less_tested_side_of_a_pair_gets_the_whole_rule_of_three():
    analysis = paired(np.zeros(100), np.eye(100)[0], require="x per miles < baseline + 0.025")
    assert first(analysis.requirements)["bound"] == approx(0.03, rel=0.02)


def test_ratio_and_difference_agree_on_whether_one_is_ahead():
    rng = np.random.default_rng(0)
    for _ in range(15):
        lost = np.arange(60) < rng.integers(4, 9)
        row = first(paired(lost & (np.arange(60) < 1), lost, minimize="x").comparisons)
        assert (row["high"] < 0) == (row["ratio_high"] < 1)


@pytest.mark.parametrize(
    ("requirement", "verdict"),
    [
        ("median(x) <= 3", "met"),
        ("3 >= median(x)", "met"),
        ("median(x) < 3", "violated"),
        ("median(x) > 3", "violated"),
        ("won > 0", "undecided"),
    ],
)
def test_a_bound_on_the_limit_does_not_meet_a_strict_requirement(requirement, verdict):
    trials = {"x": [3.0] * 90 + [4.0] * 10, "won": False}
    assert analyze(trials, require=requirement).gate == verdict


def test_an_unbounded_quantile_says_how_many_trials_would_bound_it():
    row = first(analyze({"x": [500.0] * 10}, require="quantile(x, 0.05) > 400").requirements)
    assert 10 + row["needed"] == 59
    x = np.linspace(0, 1, 10)
    row = first(paired(x, x + 5, require="quantile(x, 0.95) < baseline").requirements)
    assert 10 + row["needed"] == 59


def test_one_huge_score_does_not_make_the_small_ones_tie():
    loss = np.repeat([0.9, 0.1, 1e12], 5) * np.tile(np.linspace(0.9, 1.1, 5), 3)
    trials = {"who": np.repeat(["a", "b", "diverged"], 5), "loss": loss}
    analysis = analyze(trials, candidate="who", minimize="loss")
    assert analysis.selection.select("pick", "stability").row(0) == ("b", 1)
    assert not any("tie" in caveat for caveat in analysis.caveats)


def test_near_flawless_counts_are_held_out_like_their_trials():
    wins = [30, 30, 29, 29, 29, 28, 28, 28, 27, 26]
    counts = {"who": np.arange(10), "won": wins, "played": 30}
    rows = {"who": np.arange(300) // 30, "won": np.arange(300) % 30 < np.repeat(wins, 30)}
    drawn = analyze(counts, candidate="who", maximize="won of played").selection
    dealt = analyze(rows, candidate="who", maximize="won").selection
    assert drawn["held_out"][0] == approx(dealt["held_out"][0], abs=0.01)


def test_sequential_bounds_allow_for_rows_of_counts_that_differ():
    trials = {"won": [10, 40, 25, 45, 5] * 8, "played": 50}
    once, always = (
        first(analyze(trials, maximize="won of played", sequential=looks).estimates)
        for looks in (False, True)
    )
    assert always["low"] < once["low"] < once["high"] < always["high"]


def test_tasks_of_few_runs_share_their_skewness():
    runs = np.array([1, 1.2, 1.5, 2, 6])
    trials = {"task": np.arange(30) // 5, "x": np.outer(np.arange(1, 7), runs).ravel()}
    row = analyze(trials, task="task", maximize="x").tasks.row(-1, named=True)
    assert row["high"] > 1.2 * stats.ttest_1samp(6 * runs, 0).confidence_interval().high
