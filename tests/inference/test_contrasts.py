"""Comparisons, ranks and the pick: what is printed together agrees."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import trialwise as tw


def first(frame):
    return frame.row(0, named=True)


def two(a, b, **options):
    case = [*range(len(a)), *range(len(b))]
    who = ["a"] * len(a) + ["b"] * len(b)
    trials = pl.DataFrame({"who": who, "case": case, "x": np.append(a, b).astype(float)})
    return tw.analyze(trials, candidate="who", **{"maximize": "x"} | options)


@pytest.mark.parametrize("seed", range(3))
def test_unbalanced_clusters_have_the_error_of_statsmodels(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 40, 9)
    cluster = np.arange(9).repeat(sizes)
    x = rng.normal(size=9)[cluster] + rng.normal(size=len(cluster))
    trials = pl.DataFrame({"cluster": cluster, "x": x})
    row = first(tw.analyze(trials, cluster="cluster", maximize="x").estimates)
    # On cluster means weighted by size, HC2 is Bell and McCaffrey's CR2.
    fit = sm.WLS(np.bincount(cluster, x) / sizes, np.ones(9), weights=sizes).fit(cov_type="HC2")
    t = stats.t.ppf(0.975, sizes.sum() ** 2 / (sizes @ sizes) - 1)
    assert (row["estimate"], (row["high"] - row["estimate"]) / t) == approx((*fit.params, *fit.bse))


def test_many_unbalanced_clusters_agree_with_the_cluster_robust_regression():
    rng = np.random.default_rng(0)
    cluster = np.arange(400).repeat(rng.integers(1, 30, 400))
    x = rng.normal(size=400)[cluster] + rng.normal(size=len(cluster)) + 0.3 * (cluster % 2)
    trials = pl.DataFrame({"who": cluster % 2, "cluster": cluster, "x": x})
    options = {"candidate": "who", "cluster": "cluster", "maximize": "x", "baseline": "0"}
    row = first(tw.analyze(trials, **options).comparisons)
    fit = sm.OLS(x, sm.add_constant(cluster % 2)).fit(
        cov_type="cluster", cov_kwds={"groups": cluster}, use_t=True
    )
    assert (row["low"], row["high"]) == approx(fit.conf_int()[1], abs=0.003)


@pytest.mark.parametrize("options", [{}, {"scenario": "case"}])
@pytest.mark.parametrize("other", [np.linspace(0, 40, 50), np.zeros(50)])
def test_fifty_perfect_scores_are_better(other, options):
    assert first(two(np.full(50, 100), other, **options).comparisons)["verdict"] == "better"


def test_a_constant_difference_takes_the_sign_test():
    old = np.array([3.0, 1, 4, 1, 5, 9, 2])
    row = first(two(old + 1, old, scenario="case").comparisons)
    assert row["p_value"] == approx(stats.binomtest(7, 7).pvalue)


def test_counts_by_task():
    counts = {"who": list("aaabbb"), "task": list("xyzxyz"), "k": [17, 41, 44, 7, 10, 28], "n": 50}
    analysis = tw.analyze(pl.DataFrame(counts), candidate="who", task="task", maximize="k of n")
    row = first(analysis.comparisons)
    assert row["verdict"] == "better"
    assert (row["low"], row["high"]) == approx((0.27, 0.48), abs=0.01)


def test_a_fraction_among_counts_is_named():
    counts = pl.DataFrame({"who": ["a", "b"], "k": [64.0, 3456.7], "miles": [71.4, 1091]})
    caveats = tw.analyze(counts, candidate="who", minimize="k per miles").caveats
    assert any("3,456.7" in caveat for caveat in caveats)


def test_a_time_limit_is_pointed_out():
    times = np.random.default_rng(0).uniform(0, 80, 100)
    for values, said in [(times.clip(max=60), True), (times, False), (times // 10, False)]:
        caveats = tw.analyze(pl.DataFrame({"t": values}), minimize="t").caveats
        assert any("time limit" in caveat for caveat in caveats) == said


@given(
    st.integers(0, 10_000),
    st.sampled_from(["x", "ok", "k per miles", "median(x)", "iqm(x)"]),
    st.sampled_from([{}, {"scenario": "case"}, {"cluster": "seed"}]),
)
def test_intervals_ranks_and_the_winner_agree_with_the_verdicts(seed, metric, options):
    rng = np.random.default_rng(seed)
    who, case = np.indices((rng.integers(2, 6), rng.integers(8, 40))).reshape(2, -1)
    x = rng.normal(size=len(who)) + rng.uniform(0, 1) * who
    trials = pl.DataFrame({"who": who, "case": case, "seed": 100 * who + case // 2, "x": x})
    trials = trials.with_columns(ok=x > 1, k=rng.poisson(np.exp(x / 2)), miles=1.0)
    analysis = tw.analyze(trials, candidate="who", maximize=metric, **options)
    rows = analysis.estimates.rows_by_key("candidate", named=True, unique=True)
    for pair in analysis.comparisons.iter_rows(named=True):
        apart = pair["adjusted_low"] > 0 or pair["adjusted_high"] < 0
        assert apart == (pair["p_value"] <= 0.05) == (pair["verdict"] == "better")
        if apart:
            assert rows[pair["b"]]["rank_low"] > 1
            assert rows[pair["a"]]["rank_high"] < len(rows)
    assert all((row["rank_low"] == 1) == row["contender"] for row in rows.values())
    assert first(analysis.selection)["winner"] == (analysis.estimates["contender"].sum() == 1)


def test_a_leader_that_skipped_scenarios_is_a_provisional_pick():
    scores = np.random.default_rng(0).normal(size=30)
    row = first(two(scores[:27] + 5, scores, scenario="case").selection)
    assert (row["pick"], row["provisional"], row["winner"]) == ("a", True, False)
    assert row["to_run"] == ["27", "28", "29"]


def test_candidates_that_share_nothing_have_no_pick():
    trials = pl.DataFrame({"who": list("aaabbb"), "env": list("xxxyyy"), "r": [5, 6, 7, 1, 2, 3]})
    assert (
        first(tw.analyze(trials, candidate="who", task="env", maximize="r").selection)["pick"]
        is None
    )


def test_a_leader_that_breaks_a_requirement_leaves_the_win_to_the_next():
    counts = pl.DataFrame(
        {"who": list("abc"), "won": [990, 800, 500], "crash": [300, 0, 0], "n": 1000}
    )
    options = {"maximize": "won of n", "require": "crash of n < 0.05"}
    row = first(tw.analyze(counts, candidate="who", **options).selection)
    assert (row["pick"], row["winner"]) == ("b", True)


def test_positive_scores_are_filled_in_proportion():
    times = np.linspace(5, 90, 40)
    analysis = two(2 * times[:28], times, scenario="case")
    assert first(analysis.estimates)["estimate"] == approx(2 * times.mean())


def test_too_many_estimates_are_refused():
    trials = pl.DataFrame({"who": range(1000)} | {f"m{i}": np.arange(1000.0) for i in range(21)})
    with pytest.raises(tw.InputError, match="The limit is 10,000"):
        tw.analyze(trials, candidate="who", minimize=trials.columns[1:])


def test_very_different_rates_on_few_vehicles(data):
    analysis = tw.analyze(
        data / "dmv" / "2023-mileage.csv",
        candidate="Manufacturer",
        minimize="Annual Total of Disengagements per ANNUAL TOTAL",
    )
    pairs = analysis.comparisons
    assert (
        pairs.filter(pl.col("a").str.starts_with("APPLE"), b="BOSCH")["verdict"].item() == "better"
    )
    assert pairs["detectable"].max() < 10 * analysis.estimates["estimate"].max()
