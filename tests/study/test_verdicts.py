"""Comparisons, the frontier and requirements against closed forms and brute force."""

import itertools

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import trialwise as tw
from trialwise.inference.multiplicity import letters


def two(a, b, **options):
    case = [*range(len(a)), *range(len(b))]
    who = ["a"] * len(a) + ["b"] * len(b)
    trials = pl.DataFrame({"who": who, "case": case, "x": np.concatenate([a, b]).astype(float)})
    return tw.analyze(trials, candidate="who", baseline="b", **{"maximize": "x"} | options)


def counts(hits, trials, metric="k of n", **options):
    table = pl.DataFrame({"who": [f"c{i:02}" for i in range(len(hits))], "k": hits, "n": trials})
    return tw.analyze(table, candidate="who", maximize=metric, **options)


def first(frame):
    return frame.row(0, named=True)


A, B = np.array([5.0, 7, 6.5, 9, 4]), np.array([4.0, 6.5, 5, 8.2, 3.9])


@pytest.mark.parametrize(
    ("options", "test"),
    [({}, stats.ttest_ind(A, B, equal_var=False)), ({"scenario": "case"}, stats.ttest_rel(A, B))],
)
def test_means_take_the_textbook_tests(options, test):
    row = first(two(A, B, **options).comparisons)
    assert (row["low"], row["high"]) == approx(tuple(test.confidence_interval()))
    assert row["p_value"] == approx(test.pvalue)
    assert row["verdict"] == ("better" if test.pvalue < 0.05 else "undecided")


@pytest.mark.parametrize(("hits", "trials"), [([7, 0], [10, 10]), ([30, 41], [45, 100])])
def test_small_unpaired_counts_take_boschloos_test(hits, trials):
    expected = stats.boschloo_exact([hits, np.subtract(trials, hits)]).pvalue
    assert counts(hits, trials).comparisons["p_value"].item() == approx(expected, rel=2e-3)


@pytest.mark.parametrize(("hits", "trials"), [([9, 3], [400, 400]), ([5200, 5000], [10_000] * 2)])
def test_large_unpaired_counts_take_the_mid_p_test(hits, trials):
    law = stats.hypergeom(sum(trials), sum(hits), trials[0])
    expected = 2 * law.sf(hits[0]) + law.pmf(hits[0])
    assert counts(hits, trials).comparisons["p_value"].item() == approx(expected, rel=2e-3)


@pytest.mark.parametrize("baseline", [(268, 300), (1790, 2000), (90_000, 100_000)])
def test_a_short_flawless_run_does_not_beat_a_well_known_baseline_by_luck(baseline):
    hits, trials = zip((22, 22), baseline, strict=True)  # One in ten equal policies does as well.
    assert counts(hits, trials, baseline="c01", require="k of n > baseline").gate == "undecided"


def test_unpaired_rates_take_the_conditional_binomial_test():
    expected = 2 * stats.binom.sf(3, 4 + 10, 100 / 2100)
    assert counts([4, 10], [100, 2000], "k per n").comparisons["p_value"].item() == approx(expected)


def test_the_probability_of_being_better_is_the_posterior_one():
    grid = np.linspace(0, 1, 20_001)
    expected = np.mean(stats.beta.pdf(grid, 15, 7) * stats.beta.cdf(grid, 11, 11))
    assert counts([14, 10], [20, 20]).comparisons["p_better"].item() == approx(expected, abs=0.015)


def test_equivalent_wins_over_better():
    row = first(two(A, B, scenario="case", margin={"x": 3}, assume_typical=True).comparisons)
    assert (row["verdict"], row["low"] > 0) == ("equivalent", True)


def test_ties_in_every_scenario_leave_the_rule_of_three():
    same = np.arange(100) % 2
    row = first(two(same, same, scenario="case", require="x > baseline - 0.02").requirements)
    assert (row["verdict"], row["bound"]) == ("undecided", approx(-0.03, abs=0.001))


def test_the_detectable_difference_has_the_stated_power():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 400))
    smallest = two(a - a.mean(), b - b.mean()).comparisons["detectable"].item()
    tests = stats.ttest_ind(*rng.normal([[[smallest]], [[0]]], 1, (2, 1000, 400)), axis=1)
    assert np.mean(tests.pvalue < 0.05) == approx(0.8, abs=0.05)


def test_candidates_with_no_scenario_in_common_are_not_compared():
    trials = pl.DataFrame({"who": np.arange(60) // 30, "case": range(60), "ok": np.arange(60) < 30})
    analysis = tw.analyze(trials, candidate="who", scenario="case", maximize="ok")
    assert analysis.estimates["estimate"].to_list() == [1, 0]
    assert analysis.comparisons.select("n", "verdict").row(0) == (0, "undecided")
    assert any("in common" in caveat for caveat in analysis.caveats)


def test_many_candidates_are_compared_with_the_leader():
    analysis = counts([*range(30, 89), 95], [100] * 60)
    assert analysis.comparisons["b"].to_list() == ["c59"] * 59
    assert analysis.estimates["contender"].gather([0, 58, 59]).to_list() == [False, True, True]


@given(st.integers(1, 9), st.randoms())
def test_letters_are_shared_exactly_by_those_not_told_apart(count, random):
    apart = np.triu([[random.random() < 0.5 for _ in range(count)] for _ in range(count)], 1)
    found = letters(apart | apart.T)
    assert all(found)
    for a, b in itertools.combinations(range(count), 2):
        assert set(found[a]).isdisjoint(found[b]) == apart[a, b]


def test_one_row_per_candidate_has_a_frontier_and_no_claims():
    trials = pl.DataFrame({"who": list("abcd"), "x": [1.5, 2.9, 3.0, 3.5], "y": [9.0, 8.5, 2, 9.5]})
    analysis = tw.analyze(trials, candidate="who", minimize=["x", "y"])
    assert analysis.frontier["optimal"].to_list() == [True, True, True, False]
    assert analysis.frontier["hull"].to_list() == [True, False, True, False]
    assert set(analysis.frontier["dominated_by"][3]) == {"a", "b", "c"}
    assert analysis.frontier["probability"].null_count() == 4
    assert set(analysis.comparisons["verdict"]) == {"undecided"}


@pytest.mark.parametrize(
    ("failures", "trials", "verdict", "needed"),
    [
        (0, 299, "met", None),
        (0, 298, "undecided", 1),
        (0, 50, "undecided", 249),
        (9, 300, "violated", None),
    ],
)
def test_requirements_take_exact_bounds(failures, trials, verdict, needed):
    analysis = tw.analyze(pl.DataFrame({"bad": np.arange(trials) < failures}), require="bad < 0.01")
    side = "greater" if verdict == "violated" else "less"
    exact = stats.binomtest(failures, trials, alternative=side).proportion_ci()
    row = first(analysis.requirements)
    assert (analysis.gate, row["verdict"], row["needed"]) == (verdict, verdict, needed)
    assert row["bound"] == approx(exact.low or exact.high)


def test_the_needed_trials_settle_it_four_times_in_five():
    more = int(counts([92], [100], require="k of n > 0.88").requirements["needed"].item())
    hits = 92 + stats.binom.rvs(more, 0.92, size=4000, random_state=0)
    settled = stats.beta.ppf(0.05, hits, 100 + more - hits + 1) > 0.88
    assert settled.mean() == approx(0.8, abs=0.07)


def test_skipped_scenarios_count_as_failures_until_they_are_given_a_worth():
    options = {"scenario": "case", "require": "x > 0.9"}
    row = first(two(np.ones(80), np.ones(100), **options).requirements)
    assert (row["verdict"], row["needed"]) == ("undecided", 20)
    assert row["bound"] == approx(stats.beta.ppf(0.05, 80, 21))
    assert two(np.ones(80), np.ones(100), missing={"x": 1}, **options).gate == "met"
    assert two(np.ones(80), np.ones(100), missing={"x": 0}, **options).gate == "violated"


def test_a_scenario_that_a_metric_rules_out_is_not_missing():
    rng = np.random.default_rng(0)
    who, case = np.indices((2, 40)).reshape(2, -1)
    trials = pl.DataFrame(
        {"who": who, "case": case, "ok": rng.random(80) < 0.7, "t": rng.random(80)}
    )
    analysis = tw.analyze(trials, candidate="who", scenario="case", require="t where ok < 5")
    assert analysis.gate == "met"
    units = analysis.estimates["units"].to_numpy()
    assert analysis.requirements["unseen"].to_list() == approx(1 - 0.05 ** (1 / units))


def test_the_gate_ignores_the_baseline():
    analysis = two(np.ones(100), np.zeros(100), require="x > 0.9")
    assert analysis.requirements["verdict"].to_list() == ["met", "violated"]
    assert analysis.gate == "met"
    assert analysis.frontier["p_feasible"].to_list() == approx([1, 0], abs=0.01)
