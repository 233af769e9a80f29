"""Who may be shipped, and whether the headline and its advice say the same."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import trialwise as tw


def of_counts(wins, n, **options):
    trials = {"policy": list("abcdefgh"[: len(wins)]), "k": wins, "n": n}
    trials |= options.pop("more", {})
    return tw.analyze(pl.DataFrame(trials), candidate="policy", **options)


def said(analysis):
    return [finding.text for finding in tw.report(analysis).document.verdict]


@pytest.mark.parametrize("seed", range(30))
def test_those_that_qualify_are_those_of_hochberg_on_binomial_tests(seed):
    rng = np.random.default_rng(seed)
    wins = rng.integers(186, 193, rng.integers(2, 7))
    p_values = stats.binom.sf(wins - 1, 200, 0.9)
    expected = multipletests(p_values, 0.05, "simes-hochberg")[0]
    analysis = of_counts(wins, 200, maximize="k of n", require="k of n > 0.9")
    assert analysis.requirements["qualifies"].to_list() == expected.tolist()
    assert analysis.selection["qualified"].item().to_list() == [
        name for name, passed in zip("abcdef", expected, strict=False) if passed
    ]


def test_a_gate_ships_none_that_passed_by_the_luck_of_many():
    analysis = of_counts([188, 180, 179, 181, 178], 200, require="k of n > 0.9")
    assert analysis.requirements["verdict"][0] == "met"
    assert said(analysis)[0].startswith("Nothing to ship yet")


def test_when_the_gate_passes_there_is_a_pick():
    analysis = of_counts([0, 0], 299, minimize="k of n", require="k of n < 0.01")
    assert (analysis.gate, analysis.selection["pick"].item()) == ("met", "a")


def test_a_lone_challenger_qualifies_when_it_is_met():
    options = {"maximize": "k of n", "require": "k of n > 0.9", "baseline": "a"}
    assert said(of_counts([800, 917], 1000, **options))[0].startswith("Ship b")
    assert said(of_counts([990, 917], 1000, **options))[0].endswith("a is better on k of n.")


@pytest.mark.parametrize(
    "options",
    [{"margin": {"k of n": 0.03}}, {"baseline": "b", "require": "k of n > 0.8"}],
)
def test_no_headline_hides_a_loss_on_another_objective(options):
    options = {"maximize": "k of n", "minimize": "c of n", "more": {"c": [900, 10]}, **options}
    assert said(of_counts([9000, 8990], 10_000, **options))[0].endswith("on c of n.")


def test_the_score_of_the_rule_is_not_put_down_to_a_clear_winner():
    options = {"maximize": "k of n", "require": "c of n < 0.1", "more": {"c": [80, 10]}}
    analysis = of_counts([950, 600], 1000, **options)
    assert analysis.selection["held_out"].item() < 0.93
    assert "Luck" not in tw.report(analysis).to_markdown()


@pytest.mark.parametrize(
    ("wins", "provisional"), [([90, 20, 20, 70], True), ([99, 99, 98, 5], False)]
)
def test_a_rival_may_make_up_the_gap_on_tasks_that_it_skipped(wins, provisional):
    trials = {"policy": list("aaab"), "task": list("xyzx"), "k": wins, "n": 100}
    analysis = tw.analyze(pl.DataFrame(trials), candidate="policy", task="task", maximize="k of n")
    row = analysis.selection.row(0, named=True)
    assert (row["provisional"], row["winner"]) == (provisional, not provisional)
    assert (row["run_by"], row["to_run"]) == (("b", ["y", "z"]) if provisional else (None, []))


def test_the_forecast_for_unequal_sizes_is_what_each_must_add():
    wins, n, rng = np.array([1800, 16]), np.array([2000, 20]), np.random.default_rng(0)
    more = int(of_counts(wins, n, maximize="k of n").selection["needed"].item())
    later = (wins + rng.binomial(more, wins / n) for _ in range(60))
    won = [of_counts(k, n + more, maximize="k of n").selection["winner"].item() for k in later]
    assert 0.65 < np.mean(won) < 0.95


def test_the_forecast_is_for_the_slowest_requirement_and_in_clusters():
    needs = ["k of n > 0.93", "c of n > 0.91"]
    assert "4,600 more trials" in said(of_counts([192], 200, require=needs, more={"c": [184]}))[0]
    seeds = pl.DataFrame({"who": list("aaabbb") * 9, "seed": [*range(6)] * 9})
    seeds = seeds.with_columns(x=pl.col("seed") % 3 + (pl.col("who") == "a"))
    analysis = tw.analyze(seeds, candidate="who", cluster="seed", maximize="x")
    assert "more clusters of each" in said(analysis)[0]


def test_the_forecast_is_for_the_side_that_is_noisier():
    rng = np.random.default_rng(0)
    x = [
        stats.zscore(rng.normal(size=n)) * sd + mean
        for n, sd, mean in [(200, 0.3, 0.2), (2000, 10, 0)]
    ]
    trials = {"who": np.repeat(["a", "b"], [200, 2000]), "x": np.concatenate(x)}
    needed = tw.analyze(trials, candidate="who", maximize="x").selection["needed"].item()
    assert needed == pytest.approx((2.8 * 10 / 0.2) ** 2 - 2000, rel=0.1)


@pytest.mark.parametrize("looks", [{}, {"sequential": True}])
@pytest.mark.parametrize("wins", [[10, 880], [10, 650], [10, 200]])
def test_a_sum_with_a_negligible_term_wins_when_its_main_term_does(wins, looks):
    options = {"maximize": "k of n", "minimize": "c of n", "more": {"c": [1, 100]}, **looks}
    alone, summed = (
        of_counts(wins, [10, 1000], pick=pick, **options).selection["winner"].item()
        for pick in ("k of n", "k of n - 0.0001 * c of n")
    )
    assert alone == summed


def test_a_budgeted_gate_needs_no_more_trials_once_all_are_met():
    analysis = of_counts([0] * 5, 600, require="k of n < 0.01", budget=800)
    assert set(analysis.next["why"]) == {"Meets every requirement."}
    assert analysis.gate == "met"


def test_a_factor_on_a_negative_baseline_is_explained():
    trials = {"who": ["a", "b"] * 20, "x": np.arange(40) - 200.0}
    analysis = tw.analyze(trials, candidate="who", baseline="a", require="x > 0.9 * baseline")
    assert any("moves the limit up" in caveat for caveat in analysis.caveats)


def test_a_term_that_is_zero_for_both_does_not_hold_up_a_weighted_pick():
    who, run = np.indices((3, 200)).reshape(2, -1)
    trials = {"who": who, "ok": run < np.where(who, 100, 180), "cost": (who == 2) * (1 + run % 3)}
    options = {"maximize": "ok", "minimize": "cost", "pick": "ok - 0.1 * cost"}
    row = tw.analyze(trials, candidate="who", **options).selection.row(0, named=True)
    assert (row["pick"], row["winner"]) == ("0", True)
