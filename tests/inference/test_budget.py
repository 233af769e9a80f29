"""Verdicts over every look up to a budget, against simulation and exact sums."""

import numpy as np
import polars as pl
import pytest
from scipy import special, stats

import trialwise as tw
from trialwise.stats.boundary import Boundary


def counts(first, second, trials, **options):
    table = pl.DataFrame({"name": ["a", "b"], "k": [first, second], "n": trials})
    return tw.analyze(table, candidate="name", maximize="k of n", **options)


def two_samples(values, **options):
    table = pl.DataFrame({"a": values[0], "b": values[1]}).with_row_index("route")
    return tw.analyze(table.unpivot(index="route"), candidate="variable", **options)


@pytest.mark.parametrize(("budget", "alpha"), [(1, 0.05), (5, 0.2), (30, 0.05), (300, 0.05)])
def test_a_random_walk_passes_the_boundary_as_often_as_stated(budget, alpha):
    looks = np.arange(1, budget + 1)
    steps = np.random.default_rng(budget).standard_normal((20_000, budget), np.float32)
    p = special.ndtr(-steps.cumsum(axis=1) / np.sqrt(looks))
    passed = (p <= [Boundary(budget).level(alpha, n) for n in looks]).any(axis=1)
    assert passed.mean() == pytest.approx(alpha, abs=3 * np.sqrt(alpha / 20_000))


@pytest.mark.parametrize("studentized", [False, True])
@pytest.mark.parametrize("alpha", [0.3, 0.025, 1e-5, 1e-13])
def test_p_values_invert_levels(alpha, studentized):
    boundary = Boundary(10**6, studentized)
    level = boundary.level(alpha, 1234)
    assert level < alpha
    assert boundary.p_value(level, 1234) == pytest.approx(alpha, rel=1e-6)


def test_a_look_is_the_exact_bound_at_a_stricter_level():
    table = pl.DataFrame({"k": [95], "n": [100]})
    analysis = tw.analyze(table, require="k of n > 0.8", budget=200)
    level = Boundary(200).level(0.05, 100)
    assert analysis.requirements["bound"][0] == pytest.approx(stats.beta.ppf(level, 95, 6))
    assert analysis.options.sequential


@pytest.mark.parametrize("metric", ["value", "median(value)", "iqm(value)", "cvar(value, 0.3)"])
@pytest.mark.parametrize("design", [{}, {"scenario": "route"}])
def test_every_metric_gets_a_verdict_and_wider_intervals(metric, design):
    values = np.random.default_rng(0).normal([[700], [500]], 80, (2, 80))
    once, many = (two_samples(values, maximize=metric, budget=b, **design) for b in (None, 100))
    assert many.comparisons["verdict"][0] == "better"
    assert 0 < many.comparisons["low"][0] < once.comparisons["low"][0]
    assert (many.estimates["high"] > once.estimates["high"]).all()


@pytest.mark.parametrize("paired", [False, True])
def test_the_interval_excludes_0_exactly_when_the_verdict_says_so(paired):
    verdicts = set()
    for wins in range(4, 22):
        a, b = (np.repeat(ends, [wins, 2, 20, 10]) for ends in ([1, 0, 1, 0], [0, 1, 1, 0]))
        row = two_samples(
            [a, b], maximize="value", budget=100, scenario="route" if paired else None
        ).comparisons.row(0, named=True)
        assert (row["low"] > 0) == (row["ratio_low"] > 1) == (row["verdict"] == "better")
        verdicts.add(row["verdict"])
    assert verdicts == {"better", "undecided"}


@pytest.mark.parametrize("side", [1, -1])
def test_a_sample_that_missed_a_long_tail_violates_nothing(side):
    def gate(values, limit):
        need = f"y > {limit}" if side > 0 else f"y < {-limit}"
        return tw.analyze(pl.DataFrame({"y": side * values}), require=need, budget=100).gate

    # Lognormal scores without their highest 15%
    unlucky = stats.lognorm(1).ppf(np.linspace(0.01, 0.85, 30))
    assert gate(unlucky, 1.95) == "undecided"
    symmetric = stats.norm(unlucky.mean(), unlucky.std()).ppf(np.linspace(0.02, 0.98, 30))
    assert gate(symmetric, 1.95) == "violated"


def test_a_small_sample_against_a_large_one_is_tested_exactly():
    assert counts(1, 0, [5, 200], budget=200).comparisons["verdict"][0] == "undecided"


def test_there_is_no_verdict_beyond_the_budget():
    assert counts(90, 50, 100, budget=100).comparisons["verdict"][0] == "better"
    with pytest.raises(tw.InputError, match=r"`budget` is 99, but a has 100 trials.*first 99"):
        counts(90, 50, 100, budget=99)


def test_the_budget_counts_clusters():
    table = pl.DataFrame({"seed": np.repeat(range(5), 40), "x": np.arange(200.0)})
    assert tw.analyze(table, cluster="seed", maximize="x", budget=5).next["units"][0] == 5


def test_the_first_cluster_alone_gives_no_verdict():
    table = pl.DataFrame({"name": ["a", "b"], "seed": [1, 2], "k": [40, 5], "n": 40})
    asked = {"candidate": "name", "cluster": "seed", "maximize": "k of n", "budget": 20}
    analysis = tw.analyze(table, require="k of n > 0.5", **asked)
    assert {*analysis.requirements["verdict"], *analysis.comparisons["verdict"]} == {"undecided"}
    assert analysis.next["running"].all()
    assert "undecided" in str(tw.report(analysis)).lower()


def test_the_first_look_says_what_budget_a_flawless_record_needs():
    def flawless(trials, budget):
        table = pl.DataFrame({"k": [0], "n": [trials]})
        return tw.analyze(table, require="k of n < 0.01", budget=budget)

    needed = tw.plan(below=0.01, sequential=True).budget
    assert f"a budget of {needed} or more" in flawless(1, 300).caveats[0]
    assert flawless(needed, needed).gate == "met"
    assert not flawless(1, needed).caveats
    assert flawless(needed - 1, needed - 1).gate == "undecided"


def test_an_undecided_report_says_how_many_trials_remain():
    analysis = counts(30, 20, 40, budget=500)
    assert 20 < analysis.selection["needed"][0] < 200
    assert "the budget leaves 460" in " ".join(str(tw.report(analysis)).split())
    assert counts(30, 20, 40, budget=40).selection["needed"][0] is None


@pytest.mark.parametrize(
    ("question", "sides"),
    [({"expect": 0.7, "against": 0.5}, (0.7, 0.5)), ({"below": 0.1, "expect": 0.04}, (0.04,))],
)
def test_a_planned_budget_has_its_power_and_its_mean_size(question, sides):
    plan = tw.plan(**question, sequential=True)
    n, boundary = np.arange(1, plan.budget + 1), Boundary(plan.budget)
    draws = np.random.default_rng(1).random((len(sides), 3000, plan.budget))
    k = (draws < np.array(sides)[:, None, None]).cumsum(axis=2)
    if len(sides) == 1:
        p, alpha = stats.binom.cdf(k[0], n, 0.1), 0.05
    else:
        variance = np.maximum(k.sum(axis=0) * (2 * n - k.sum(axis=0)) / (2 * n - 1), 1e-9)
        p, alpha = special.ndtr((k[1] - k[0]) / np.sqrt(variance)), 0.025
    shown = p <= [boundary.level(alpha, look) for look in n]
    stops = np.where(shown.any(axis=1), shown.argmax(axis=1) + 1, plan.budget)
    assert shown.any(axis=1).mean() == pytest.approx(plan.power, abs=0.04)
    assert stops.mean() == pytest.approx(plan.expected, rel=0.06)
    assert plan.power >= 0.8
    assert plan.once < plan.budget
