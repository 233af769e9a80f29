"""Estimates against closed forms and brute force."""

import json

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from pytest import approx
from scipy import stats

import trialwise as tw


def only(columns, **options):
    return tw.analyze(pl.DataFrame(columns), **options).estimates.row(0, named=True)


def ends(row):
    return row["low"], row["high"]


@pytest.mark.parametrize(("hits", "trials"), [(90, 100), (30, 30), (0, 40), (1, 3), (1, 500)])
def test_independent_trials_are_the_beta_posterior(hits, trials):
    expected = tw.proportion(hits, trials).region().intervals[0]
    assert ends(only({"k": [hits], "n": [trials]}, maximize="k of n")) == approx(expected)
    assert ends(only({"ok": np.arange(trials) < hits}, maximize="ok")) == approx(expected)


def test_no_events_in_an_exposure_is_the_rule_of_three():
    row = only({"crashes": [0], "miles": [2.75e8]}, minimize="crashes per miles")
    assert ends(row) == approx(tw.rate(0, 2.75e8).region().intervals[0], abs=0)
    assert row["high"] == approx(-np.log(0.05) / 2.75e8)


def test_exact_intervals_are_the_classical_ones():
    row = only({"k": [7], "n": [50]}, maximize="k of n", interval="exact")
    assert ends(row) == approx(tuple(stats.binomtest(7, 50).proportion_ci()))
    row = only({"k": [7], "t": [2.0]}, minimize="k per t", interval="exact")
    assert ends(row) == approx((stats.chi2.ppf(0.025, 14) / 4, stats.chi2.ppf(0.975, 16) / 4))


@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_small_mean_is_the_textbook_t(offset):
    x = np.array([3.1, 4.5, 2.2, 9.0, 5.5])
    expected = stats.ttest_1samp(x, 0).confidence_interval(0.9)
    row = only({"x": x + offset}, minimize="x", level=0.9)
    assert np.subtract(ends(row), offset) == approx(tuple(expected), abs=1e-5)


def test_a_clustered_mean_is_the_t_on_cluster_means():
    x = np.random.default_rng(0).normal(size=(6, 8))
    row = only({"x": x.ravel(), "seed": np.arange(48) // 8}, cluster="seed", minimize="x")
    assert ends(row) == approx(tuple(stats.ttest_1samp(x.mean(axis=1), 0).confidence_interval()))


def test_fixed_tasks_add_only_the_spread_within_them():
    a, b = np.array([1.0, 2, 4]), np.array([101.0, 103, 108, 102])
    row = only({"x": [*a, *b], "game": list("aaabbbb")}, task="game", maximize="x")
    welch = stats.ttest_ind(a, -b, equal_var=False).confidence_interval()
    assert ends(row) == approx((welch.low / 2, welch.high / 2))


def test_with_one_row_per_task_the_tasks_are_the_units():
    x = [1.0, 5.0, 2.5, 8.0]
    row = only({"x": x, "game": list("abcd")}, task="game", maximize="x")
    assert ends(row) == approx(tuple(stats.ttest_1samp(x, 0).confidence_interval()))


def test_a_rate_weighs_tasks_by_their_share_of_all_exposure():
    trials = {"who": list("aabb"), "city": list("xyxy"), "k": [9, 1, 1, 18], "t": [90, 5, 10, 90]}
    analysis = tw.analyze(pl.DataFrame(trials), candidate="who", task="city", minimize="k per t")
    assert analysis.estimates["estimate"].to_list() == approx([(10 + 19) / 195] * 2)
    assert analysis.estimates["observed"].to_list() == approx([10 / 95, 19 / 100])


@pytest.mark.parametrize("x", [[2.5], [0.1] * 7])
def test_a_few_identical_values_have_no_interval(x):
    row = only({"x": x}, minimize="x")
    assert (row["estimate"], *ends(row)) == (approx(x[0]), None, None)


def test_many_identical_values_are_a_flawless_record():
    row = only({"x": [1e9 + 0.3] * 300}, maximize="x", span=(0, 1e9 + 0.3))
    assert ends(row) == approx((1e9 * 0.025 ** (1 / 300), 1e9))


def test_copying_flawless_scenarios_proves_little_more():
    once = only({"ok": [1] * 20, "case": range(20)}, scenario="case", maximize="ok")
    copied = only({"ok": [1] * 1000, "case": np.arange(1000) % 20}, scenario="case", maximize="ok")
    assert 1 - copied["low"] > (1 - once["low"]) / 2


def test_one_light_failure_does_not_improve_the_bound():
    weight = np.geomspace(1e-3, 1, 500)
    clean, failed = (
        only({"bad": np.arange(500) < count, "w": weight}, weight="w", minimize="bad")
        for count in (0, 1)
    )
    assert failed["high"] >= clean["high"]
    assert failed["estimate"] / 100 < failed["low"] < failed["estimate"]
    assert clean["one_more_failure"] == approx(1 / (weight.sum() + 1))


def test_missing_cells_are_filled_by_least_squares():
    rng = np.random.default_rng(2)
    who, case = np.indices((3, 12)).reshape(2, -1)
    x, ran = rng.normal(size=36) + who - case / 2, rng.random(36) < 0.7
    design = np.hstack([np.eye(3)[who], np.eye(12)[case]])
    fitted = design @ np.linalg.lstsq(design[ran], x[ran])[0]
    seen = np.isin(case, case[ran])
    expected = [fitted[seen & (who == index)].mean() for index in range(3)]
    trials = pl.DataFrame({"who": who, "case": case, "x": x}).filter(ran)
    analysis = tw.analyze(trials, candidate="who", scenario="case", minimize="x")
    assert analysis.estimates["estimate"].to_list() == approx(expected)


def test_a_missing_rate_is_filled_in_proportion():
    trials = {"who": list("aaabb"), "city": list("xyzxy"), "k": [100, 200, 900, 1, 2], "t": 10}
    analysis = tw.analyze(
        pl.DataFrame(trials), candidate="who", scenario="city", minimize="k per t"
    )
    assert analysis.estimates["estimate"].to_list() == approx([40, 0.4])


def test_moments_of_a_large_table_agree_with_its_rows():
    rng, count = np.random.default_rng(3), 240_000
    x = rng.lognormal(size=count)
    trials = pl.DataFrame({"who": np.arange(count) % 2, "game": rng.integers(3, size=count)})
    trials = trials.with_columns(
        x=x, ok=x + rng.normal(size=count) > 1, k=rng.poisson(x**2), w=rng.uniform(1, 3, count)
    )
    options = {"task": "game", "weight": "w", "maximize": ["ok", "x"], "minimize": "x where ok"}
    together = tw.analyze(trials, candidate="who", **options).estimates.filter(candidate="0")
    alone = tw.analyze(trials.filter(who=0), **options).estimates
    columns = ["estimate", "low", "high", "n"]
    assert_frame_equal(together[columns], alone[columns], rel_tol=1e-6)


@given(st.integers(0, 10_000), st.sets(st.sampled_from(["scenario", "cluster", "task", "weight"])))
@example(6085, {"scenario", "cluster", "task", "weight"})  # A task's sums round to above 1.
def test_any_design_gives_sound_numbers_in_any_row_order(seed, roles):
    rng = np.random.default_rng(seed)
    count = rng.integers(4, 60)
    labels = {
        role: rng.integers(rng.integers(1, 8), size=count)
        for role in ("who", "scenario", "cluster", "task")
    }
    trials = pl.DataFrame(labels).with_columns(
        weight=rng.uniform(0.1, 3, count),
        ok=rng.random(count) < rng.choice([0, 0.5, 0.9, 1]),
        hits=rng.poisson(rng.choice([0, 0.3, 5]), count),
        km=rng.uniform(0.5, 9, count),
    )
    options = {role: role for role in roles} | {"candidate": "who", "require": "ok > 0.3"}
    options |= {"maximize": "ok", "minimize": ["hits per km", "km"]}
    analysis = tw.analyze(trials, **options)
    shuffled = tw.analyze(trials.sample(fraction=1, shuffle=True, seed=1), **options)
    for name in ("estimates", "requirements"):
        assert_frame_equal(getattr(analysis, name), getattr(shuffled, name), abs_tol=1e-3)
    assert analysis.estimates.select(pl.col("estimate").is_between("low", "high").all()).item()
    assert analysis.comparisons.select(pl.col("difference").is_between("low", "high").all()).item()
    assert analysis.estimates.filter(metric="ok")["high"].is_between(0, 1).all()
    assert json.loads(analysis.to_json())["schema_version"] == 1


def test_scenarios_that_coincide_by_chance_do_not_move_the_estimates():
    rng = np.random.default_rng(0)
    trials = {"who": rng.integers(5, size=2000), "case": rng.permutation(2000) % 1990}
    trials = pl.DataFrame(trials).with_columns(x=rng.lognormal(size=2000))
    estimates = tw.analyze(trials, candidate="who", scenario="case", minimize="x").estimates
    assert estimates["estimate"].to_list() == approx(estimates["observed"].to_list(), rel=0.02)


def test_weights_are_relative_however_tiny():
    x, weight = np.arange(30) % 3 == 0, np.linspace(1, 4, 30)
    plain, tiny = (only({"x": x, "w": weight * k}, weight="w", minimize="x") for k in (1, 1e-200))
    assert ends(tiny) == approx(ends(plain))
