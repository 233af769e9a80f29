import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

import trialwise as tw
from trialwise.stats.planning.power import fisher_power

HUMAN = 1.09e-8


def test_published_sizes_without_a_failure():
    assert tw.plan(below=0.01).needed == tw.plan(above=0.99).needed == 299
    assert tw.plan(below=HUMAN, rate=True).needed == pytest.approx(274.84e6, abs=5e3)


def test_published_normal_approximations():
    precision = tw.plan(within=0.2, relative=True, rate=True, expect=HUMAN)
    better = tw.plan(below=HUMAN, rate=True, expect=0.8 * HUMAN)
    assert precision.approximation == pytest.approx(8.81e9, abs=5e6)
    assert better.approximation == pytest.approx(11.34e9, abs=5e6)


def test_the_exact_exposure_has_the_power_that_the_approximation_lacks():
    def power(miles):
        allowed = stats.poisson.ppf(0.05 + 1e-9, HUMAN * miles) - 1
        return stats.poisson.cdf(allowed, 0.8 * HUMAN * miles)

    plan = tw.plan(below=HUMAN, rate=True, expect=0.8 * HUMAN)
    assert power(plan.approximation) < 0.78
    assert power(plan.needed) == pytest.approx(plan.power)
    assert 0.8 <= plan.power < 0.81


@pytest.mark.parametrize("failures", [0, 1, 7])
@pytest.mark.parametrize("limit", [0.3, 0.01, 1e-6])
def test_a_demonstration_is_the_shortest_that_meets_the_limit(limit, failures):
    n = tw.plan(below=limit, failures=failures, level=0.9).needed
    assert stats.binom.cdf(failures, n, limit) <= 0.1 < stats.binom.cdf(failures, n - 1, limit)


def test_a_limit_with_power_matches_a_search_of_every_size():
    sizes = np.arange(1, 1000)
    allowed = stats.binom.ppf(0.05, sizes, 0.1) - 1
    first = sizes[stats.binom.cdf(allowed, sizes, 0.05) >= 0.9][0]
    assert tw.plan(above=0.9, expect=0.95, power=0.9).needed == first


def test_precision_is_that_of_the_reported_interval():
    n = tw.plan(within=0.05, expect=0.2).needed
    [(low, high)] = tw.proportion(round(0.2 * n), n).region().intervals
    assert (high - low) / 2 == pytest.approx(0.05, rel=0.01)
    assert tw.plan(within=0.01, expect=0).needed > 100


def test_means_match_cohens_tables():
    assert tw.plan(expect=0.5, against=0, sd=1).needed == 64
    assert tw.plan(expect=0.5, against=0, sd=1, correlation=0.5).needed == 34
    assert tw.plan(expect=0.5, above=0, sd=1, assume_typical=True).needed == 27
    assert tw.plan(within=0.5, sd=1).needed == 18


def test_two_probabilities_match_an_enumeration_of_fishers_test():
    plan = tw.plan(expect=0.9, against=0.5)
    n = plan.needed
    a, b = np.mgrid[: n + 1, : n + 1]
    rejected = stats.hypergeom.sf(a - 1, 2 * n, a + b, n) <= 0.025
    power = (stats.binom.pmf(a, n, 0.9) * stats.binom.pmf(b, n, 0.5) * rejected).sum()
    assert plan.power == pytest.approx(power)
    assert 0.8 <= power < 0.85


def test_the_large_sample_formula_continues_the_exact_sum():
    summed, formula = (fisher_power(n, 0.33, 0.27, 0.025) for n in (1666, 1667))
    assert formula == pytest.approx(summed, abs=0.003)


def test_paired_probabilities_have_their_power_in_simulation():
    plan = tw.plan(expect=0.8, against=0.7, discordant=0.2)
    wins, losses, _ = np.random.default_rng(0).multinomial(plan.needed, [0.15, 0.05, 0.8], 20_000).T
    rejected = stats.binom.sf(wins - 1, wins + losses, 0.5) <= 0.025
    assert rejected.mean() == pytest.approx(plan.power, abs=0.01)
    assert plan.needed < tw.plan(expect=0.8, against=0.7).needed


def test_two_rates_have_their_power_in_simulation():
    plan = tw.plan(expect=1e-6, against=3e-6, rate=True, power=0.9)
    expected = np.array([1e-6, 3e-6]) * plan.needed
    fewer, more = np.random.default_rng(0).poisson(expected, (20_000, 2)).T
    rejected = stats.binom.sf(more - 1, more + fewer, 0.5) <= 0.025
    assert rejected.mean() == pytest.approx(0.9, abs=0.01)


def test_the_answer_states_its_assumptions_and_is_stored_whole():
    plan = tw.plan(expect=1, against=0)
    assert "independent" in str(plan)
    assert "100%" not in str(plan)
    assert json.loads(plan.to_json())["needed"] == plan.needed == 4


@pytest.mark.parametrize(
    ("keywords", "remedy"),
    [
        ({}, "exactly one of"),
        ({"below": 0.1, "within": 0.1}, "exactly one of"),
        ({"below": 5}, "give `rate`"),
        ({"below": 0}, "above 0"),
        ({"below": float("nan")}, "finite number"),
        ({"below": "1%"}, "finite number"),
        ({"below": 0.01, "expect": 0.02}, "no amount of testing"),
        ({"below": 0.01, "power": 0.9}, "also give `expect`"),
        ({"below": 0.01, "failures": 1.5}, "whole number"),
        ({"below": 0.01, "level": 95}, "below 1"),
        ({"below": 0.01, "discordant": 0.1}, "Use it with `against`"),
        ({"below": 1e-9, "expect": 0.999e-9}, "Ask for less"),
        ({"within": 5}, "0.05 for 5 points"),
        ({"within": 0.2, "rate": True}, "also give `expect`"),
        ({"against": 0.5, "expect": 0.5}, "values that differ"),
        ({"against": 0.5, "expect": 0.8, "discordant": 0.1}, "0.3 to 0.7"),
        ({"against": 0.5, "expect": 0.8, "correlation": 0.9}, "0.3 to 0.7"),
        ({"against": 1, "expect": 2, "rate": True, "sd": 1}, "not both"),
    ],
)
def test_bad_input_says_what_to_do(keywords, remedy):
    with pytest.raises(tw.InputError, match=remedy):
        tw.plan(**keywords)


@pytest.mark.parametrize(
    ("question", "requirement"),
    [
        ({"expect": 20, "sd": 2, "below": 21.2}, "x < 21.2"),
        ({"expect": 70, "sd": 10, "above": 65}, "x > 65"),
        ({"expect": 50, "sd": 5, "below": 56, "span": (0, 100)}, "x < 56"),
    ],
)
def test_the_plan_for_a_mean_has_its_power_in_an_analysis(question, requirement):
    n, studies = tw.plan(**question).needed, 300
    x = np.random.default_rng(0).normal(question["expect"], question["sd"], n * studies)
    trials = pl.DataFrame({"study": np.arange(len(x)) // n, "x": x})
    span = {"x": question["span"]} if "span" in question else None
    judged = tw.analyze(trials, candidate="study", require=requirement, span=span).requirements
    assert (judged["verdict"] == "met").mean() == pytest.approx(0.81, abs=0.07)
