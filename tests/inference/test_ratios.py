"""Rates and ratios whose denominators are outcomes, or differ between the candidates."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import trialwise as tw
from trialwise.inference.contrasts.mantel_haenszel import matching
from trialwise.options import Options
from trialwise.study.study import fit_all
from trialwise.tables.table import open_table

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


def test_a_ratio_is_not_violated_if_the_cases_that_it_lacks_could_save_it():
    rng = np.random.default_rng(0)
    trials = pl.concat([solving("a", 0.1, 300, rng)[:200], solving("b", 0.5, 300, rng)])
    analysis = tw.analyze(trials, candidate="who", scenario="case", require=f"{COST} < 3")
    assert analysis.requirements["verdict"][0] == "undecided"


@pytest.mark.parametrize(
    ("column", "values"), [("solved", [9, 1, 5, 5]), ("credit", [0.9, 0, 0.45, 0.45])]
)
@pytest.mark.parametrize("rows", [50, 60_000])
def test_batches_and_partial_credit_are_outcomes_too(column, values, rows):
    who, task, run = np.indices((2, 2, rows)).reshape(3, -1)
    trials = {"who": who, "task": task, "cost": 200 + 20 * who}
    trials[column] = np.take(values, 2 * who + task) + 0.2 * (column == "credit") * (run % 2)
    trials["cost"] = trials["cost"] + 0.5 * (column == "credit")
    found = tw.analyze(trials, candidate="who", task="task", minimize=f"cost per {column}")
    totals = pl.DataFrame(trials).group_by("who").sum().sort("who")
    assert found.estimates["estimate"].to_list() == approx(list(totals["cost"] / totals[column]))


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


def test_weights_that_restore_the_mix_are_not_applied_twice():
    def runs(who, easy, hard):
        solved = [*[1] * easy, *[1, 0, 0, 0] * (hard // 4)]
        task, weight = np.repeat([[0, 1], [1 / easy, 1 / hard]], [easy, hard], axis=1)
        return pl.DataFrame({"who": who, "task": task, "w": weight, "cost": 1.5, "solved": solved})

    trials = pl.concat([runs("a", 180, 20), runs("b", 20, 180)])
    analysis = tw.analyze(trials, candidate="who", task="task", weight="w", minimize=COST)
    assert analysis.estimates["estimate"].to_list() == approx([1.5 / 0.625] * 2)


def test_one_idle_run_leaves_the_mix_one_of_exposure():
    km = np.repeat([10.5, 100, 100, 10.5], 50)
    trials = pl.DataFrame(
        {"who": np.repeat(["a", "b"], 100), "road": [0] * 50 + [1] * 50 + [0] * 50 + [1] * 50}
    )
    trials = trials.with_columns(km=km).with_columns(
        energy=pl.col("km") * (0.3 - 0.2 * pl.col("road"))
    )
    idle = trials[:1].with_columns(km=0.0, energy=0.001)
    options = {"candidate": "who", "task": "road", "minimize": "energy per km"}
    found = tw.analyze(pl.concat([trials, idle]), **options).estimates["estimate"]
    assert found.to_list() == approx([0.2, 0.2], rel=1e-4)


def test_a_signed_ratio_near_zero_has_an_ordinary_interval():
    trials = {"gain": np.tile([1, -1, -1, 1], 100) + 1e-6, "solved": np.tile([1, 1, 0, 0], 100)}
    row = tw.analyze(trials, maximize="gain per solved").estimates.row(0, named=True)
    assert [row["low"], row["high"]] == approx([-0.197, 0.197], rel=0.1)


@pytest.mark.parametrize("blank", [[], [None]])
def test_whole_amounts_per_outcome_are_a_ratio(blank):
    trials = {"tokens": [300, 500] * 10 + [1] * len(blank), "done": [1, 0] * 10 + blank}
    analysis = tw.analyze(trials, minimize="tokens per done")
    assert (analysis.measures[0].kind, analysis.estimates["estimate"].item()) == ("ratio", 800)


def test_negative_rows_are_no_events_though_their_sums_are_positive():
    trials = pl.DataFrame({"who": np.repeat(["a", "b"], 40), "day": np.arange(80) // 20 % 2})
    trials = trials.with_columns(profit=np.tile([15, -5], 40), hours=1.5)
    analysis = tw.analyze(trials, candidate="who", cluster="day", require="profit per hours > 1")
    assert analysis.gate == "undecided"


def routes(miles, events):
    who, route = np.repeat(["a", "b"], 40), [*range(40)] * 2
    return {"who": who, "route": route, "miles": np.ravel(miles), "x": np.ravel(events)}


@pytest.mark.parametrize("options", [{"scenario": "route"}, {"cluster": "route"}])
@pytest.mark.parametrize("sequential", [False, True])
def test_driving_more_on_the_easy_routes_is_no_win(options, sequential):
    miles = np.tile([[20_000, 5000], [5000, 20_000]], 20)
    trials = routes(miles, miles * np.tile([1, 10], 20) // 1000)
    options = {"candidate": "who", "minimize": "x per miles", "sequential": sequential, **options}
    analysis = tw.analyze(trials, **options)
    row = analysis.comparisons.row(0, named=True)
    assert row["verdict"] == "undecided"
    assert row["low"] < 0 < row["high"]
    assert row["ratio_low"] < 1 < row["ratio_high"]
    assert sequential or any("spread their exposure" in each for each in analysis.caveats)
    assert sequential or 0.025 < row["p_better"] < 0.975


@pytest.mark.parametrize("roles", [("route", "day"), ("day", "route")])
def test_driving_more_on_the_easy_days_is_no_win_either(roles):
    who, route, day = np.indices((2, 20, 20)).reshape(3, -1)
    miles = np.where(day % 2 == who, 4000, 1000)
    trials = {"who": who, "route": route, "day": day, "miles": miles}
    trials["x"] = miles * np.where(day % 2, 10, 1) // 1000
    options = {"candidate": "who", "scenario": roles[0], "cluster": roles[1]}
    verdicts = tw.analyze(trials, minimize="x per miles", **options).comparisons["verdict"]
    assert verdicts.item() == "undecided"


def test_the_matched_difference_is_that_of_mantel_and_haenszel():
    rng = np.random.default_rng(0)
    miles = rng.uniform(1, 3, (2, 40))
    miles /= miles.sum(axis=1, keepdims=True)
    events = rng.poisson(200 * miles)
    options = Options.of(candidate="who", scenario="route", minimize="x per miles")
    contrast = fit_all(open_table(routes(miles, events), options))["x per miles"].contrast("a", "b")
    expected = np.average(-np.diff(events / miles, axis=0)[0], weights=1 / (1 / miles).sum(axis=0))
    assert contrast.difference + matching(contrast).shift == approx(expected)


@pytest.mark.parametrize(
    ("looks", "gate"),
    [
        ({}, "met"),
        ({"budget": 40}, "undecided"),
        ({"sequential": True}, "undecided"),
        ({"budget": 4}, "met"),
    ],
)
def test_repeated_looks_at_a_rate_wait_for_ten_vehicles(looks, gate):
    trials = pl.DataFrame({"car": range(4), "x": [1, 2, 0, 1], "miles": 1000.5})
    assert tw.analyze(trials, cluster="car", require="x per miles < 0.02", **looks).gate == gate


@pytest.mark.parametrize(("exposure", "last"), [("trips", None), ("hours", 0)])
def test_events_that_lack_their_exposure_are_still_refused(exposure, last):
    trials = {"crashes": [0] * 9 + [1], exposure: [1] * 9 + [last]}
    with pytest.raises(tw.InputError, match="no exposure"):
        tw.analyze(trials, minimize=f"crashes per {exposure}")


@pytest.mark.parametrize("metric", ["x", "x per km"])
def test_a_large_table_of_equal_rows_has_the_interval_of_a_flawless_record(metric):
    trials = {"x": np.full(300_000, 2.5), "km": np.ones(300_000)}
    high = tw.analyze(trials, minimize=metric).estimates["high"].item()
    assert high - 2.5 == approx(2.5 * (1 - 0.025 ** (1 / 300_000)))


@pytest.mark.parametrize("rows", [2000, 150_000])
def test_the_error_by_task_is_that_of_the_combined_ratio_estimator(rows):
    rng = np.random.default_rng(0)
    solved = rng.random((2, rows)) < np.array([[0.9], [0.1]])
    cost = rng.gamma(20, 0.05, (2, rows))
    trials = {"task": np.repeat([0, 1], rows), "cost": cost.ravel(), "solved": solved.ravel()}
    row = tw.analyze(trials, task="task", minimize=COST).estimates.row(0, named=True)
    within = (cost - cost.sum() / solved.sum() * solved).var(axis=1, ddof=1)
    error = np.sqrt(rows * within.sum()) / solved.sum()
    assert row["high"] - row["low"] == approx(2 * 1.96 * error, rel=0.02)
