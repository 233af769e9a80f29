"""Ratios whose denominator is an outcome, and is 0 in many runs."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import trialwise as tw

COST, MILES = "cost per solved", "miles per failures"


def solving(who, chance, cases, rng):
    cost, solved = rng.lognormal(0, 0.3, cases), rng.random(cases) < chance
    return pl.DataFrame({"who": who, "case": range(cases), "cost": cost, "solved": solved * 1})


@pytest.mark.parametrize("role", ["scenario", "task"])
@pytest.mark.parametrize("lacking", [0, 1])
def test_the_cost_of_unsolved_cases_counts(role, lacking):
    rng = np.random.default_rng(0)
    a, b = solving("a", 0.25, 300, rng)[lacking:], solving("b", 0.5, 300, rng)
    options = {"candidate": "who", "minimize": COST, "require": f"{COST} < 3", role: "case"}
    analysis = tw.analyze(pl.concat([a, b]), **options)
    row = analysis.estimates.filter(candidate="a").row(0, named=True)
    assert row["estimate"] == approx(a["cost"].sum() / a["solved"].sum(), rel=0.01)
    assert analysis.requirements["verdict"].to_list() == ["violated", "met"]


def test_candidates_are_put_on_the_same_mix_of_runs():
    def runs(who, easy, hard):
        solved = [*[1] * easy, *[1, 0, 0, 0] * (hard // 4)]
        task = ["easy"] * easy + ["hard"] * hard
        return pl.DataFrame({"who": who, "task": task, "cost": 1.5, "solved": solved})

    trials = pl.concat([runs("a", 180, 20), runs("b", 20, 180)])
    analysis = tw.analyze(trials, candidate="who", task="task", minimize=COST)
    assert analysis.estimates["estimate"].to_list() == approx([1.5 / 0.625] * 2)


@pytest.mark.parametrize("rows", [1000, 150_000])
@pytest.mark.parametrize("rare", [0, 1])
def test_the_error_is_that_of_the_failures_in_all_tasks(rows, rare):
    failures = np.append(np.arange(rows) < 25 - rare, np.arange(rows) < rare) * 1
    miles = np.repeat([5000.5, 100_000], rows) / rows
    trials = {"road": np.repeat(["city", "highway"], rows), "miles": miles, "failures": failures}
    row = tw.analyze(trials, task="road", maximize=MILES).estimates.row(0, named=True)
    exact = 105_000.5 / np.array([36.9, 16.2])  # Garwood's interval for 25 events
    assert row["estimate"] == approx(105_000.5 / 25)
    assert 0.8 * exact[0] < row["low"] < exact[0]
    assert row["high"] == approx(exact[1], rel=0.1)


def test_one_failure_shows_no_violation_of_an_upper_limit():
    trials = {"miles": 100.5, "failures": [1] + [0] * 199}
    assert tw.analyze(pl.DataFrame(trials), require=f"{MILES} < 6700").gate == "undecided"


def test_a_candidate_that_never_failed_does_not_rank_last():
    trials = pl.DataFrame({"who": ["a", "b"] * 20, "miles": 100.5, "failures": [0, 1] * 20})
    with pytest.raises(tw.InputError, match=r"infinite for a.*Turn it round"):
        tw.analyze(trials, candidate="who", maximize=MILES)
    with pytest.raises(tw.InputError, match="infinite for one side"):
        tw.fidelity(trials, "who == b", maximize=MILES)


def test_fidelity_keeps_the_miles_of_scenarios_without_a_failure():
    sim, real = (
        pl.DataFrame({"case": range(2000), "miles": 100.5, "failures": np.arange(2000) % k == 0})
        for k in (10, 5)
    )
    result = tw.fidelity(sim, real, scenario="case", maximize=MILES, tolerance=50)
    assert (result.verdict, result.gaps["gap"].item()) == ("differs", approx(502.5))
