"""Trials that are empty, ruled out by a metric's `where`, or spread unevenly over the cases."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import trialwise as tw
from tests.inference.support import judged

PAIR = {"candidate": "who", "baseline": "old"}


def test_a_scenario_counts_by_how_often_it_meets_the_condition():
    # The hard route always alerts and then crashes. The easy one alerts once in ten, run 20 times.
    route = np.repeat(["hard", "easy"], [10, 20])
    trials = {"route": route, "crash": route == "hard", "alert": np.arange(30) < 12}
    options = {"scenario": "route", "minimize": "crash where alert"}
    assert tw.analyze(trials, **options).estimates["estimate"].item() == approx(1 / 1.1)
    gaps = tw.fidelity(pl.DataFrame(trials), pl.DataFrame(trials), **options).gaps
    assert gaps["real"].item() == approx(1 / 1.1)


def test_failing_the_long_routes_is_no_speed():
    who, route, run = np.indices((2, 30, 10)).reshape(3, -1)
    ok = (who == 0) | (route < 15) | (run == 0)
    trials = pl.DataFrame({"who": who, "route": route, "ok": ok, "time": 10.0 + route})
    analysis = tw.analyze(trials, candidate="who", scenario="route", require="time where ok < 22")
    assert analysis.estimates["estimate"].to_list() == approx(
        [trials.filter("ok")["time"].mean()] * 2
    )
    own = trials.filter("ok").group_by("who").agg(pl.mean("time")).sort("who")["time"]
    assert analysis.requirements["estimate"].to_list() == approx(own.to_list())
    assert analysis.requirements["probability"].to_list() == approx([0.06, 1], abs=0.03)


def test_a_rivals_exposure_has_no_say_in_an_absolute_verdict():
    trials = pl.DataFrame(
        {
            "who": list("aabb"),
            "road": ["city", "highway"] * 2,
            "k": [100, 2, 10, 50],
            "km": [1e4, 1e4, 1e3, 5e5],
        }
    )
    for limit, verdict in [(0.002, "violated"), (0.007, "met")]:
        beside, alone = (
            judged(rows, f"k per km < {limit}", candidate="who", task="road")
            for rows in (trials, trials.head(2))
        )
        assert (beside["verdict"], beside["estimate"]) == (verdict, approx(0.0051))
        assert beside["probability"] == approx(alone["probability"], abs=0.02)
    assert beside["bound"] == approx(alone["bound"])


@pytest.mark.parametrize("role", ["task", "scenario", "weight"])
def test_an_empty_row_is_never_better_than_a_failure(role):
    rare = np.arange(1040) >= 1000
    groups = {"task": rare, "scenario": np.where(rare, np.arange(1040), np.arange(1040) // 25)}
    columns = {role: groups.get(role, np.where(rare, 25.0, 1.0))}
    failed, empty = (
        judged(columns | {"x": [1] * 1030 + [last] * 10}, "x > 0.9", **{role: role})
        for last in (0, None)
    )
    assert failed["bound"] - 0.02 < empty["bound"] <= failed["bound"] + 1e-3


def test_an_empty_row_of_counts_lacks_all_its_trials():
    counts = {"k": [100] * 30 + [None], "n": [100] * 30 + [5000]}
    assert judged(counts, "k of n > 0.9")["bound"] == approx(stats.beta.ppf(0.05, 3000, 5001))
    counts["n"][-1] = None
    assert judged(counts, "k of n > 0.9")["bound"] == approx(stats.beta.ppf(0.05, 3000, 101))


def test_missing_trials_lie_beyond_a_quantile():
    values = [*range(160), *[None] * 40]
    assert judged({"x": values}, "quantile(x, 0.95) < 500")["verdict"] == "undecided"
    as_worst = judged({"x": [*range(160), *[10**6] * 40]}, "median(x) < 500")
    assert judged({"x": values}, "median(x) < 500")["bound"] == as_worst["bound"]
    absent = {"who": ["a"] * 99 + ["b"] * 100, "case": [*range(99), *range(100)]}
    row = judged(absent | {"x": absent["case"]}, "median(x) < 70", candidate="who", scenario="case")
    assert row["verdict"] == "met"


@pytest.mark.parametrize(("empty", "same"), [(2, True), (300, False)])
def test_empty_rows_can_overturn_equivalence_and_a_match(empty, same):
    new, old = (pl.DataFrame({"x": [1] * (1000 - n) + [None] * n}) for n in (empty, 0))
    both = pl.concat([new.with_columns(who=pl.lit("new")), old.with_columns(who=pl.lit("old"))])
    verdict = tw.analyze(both, maximize="x", margin=0.02, **PAIR).comparisons["verdict"].item()
    assert (verdict == "equivalent") == same
    assert (tw.fidelity(old, new, maximize="x", tolerance=0.02).verdict == "matches") == same


def test_one_unshared_cluster_does_not_undo_the_pairing():
    rng = np.random.default_rng(0)
    times = rng.uniform(10, 90, 200) * rng.lognormal(0, 0.01, (2, 200))
    trials = {"who": ["new"] * 200 + ["old"] * 199, "site": [*range(200), *range(199)]}
    row = judged(trials | {"x": times.ravel()[:-1]}, "x < 1.05 * baseline", cluster="site", **PAIR)
    assert row["verdict"] == "met"


@pytest.mark.parametrize(("sites", "verdict"), [((1, 2), "undecided"), ((1, 1), "better")])
def test_one_cluster_each_is_compared_only_if_it_is_the_same(sites, verdict):
    counts = {"who": ["new", "old"], "site": sites, "k": [180, 140], "n": 200}
    analysis = tw.analyze(counts, cluster="site", maximize="k of n", **PAIR)
    assert analysis.comparisons["verdict"].item() == verdict
    assert "single cluster alone" in analysis.scope


def test_one_vehicle_bounds_no_rate_for_the_fleet():
    row = judged({"car": 1, "k": [1] * 10, "km": 1.0}, "k per km < 5", cluster="car")
    assert (row["verdict"], row["likely"]) == ("undecided", True)


@pytest.mark.parametrize(("real", "verdict"), [([900, 500], "matches"), ([500, 900], "differs")])
def test_opposite_gaps_on_two_tasks_are_no_match(real, verdict):
    sides = (pl.DataFrame({"t": ["a", "b"], "k": k, "n": 1000}) for k in ([900, 500], real))
    result = tw.fidelity(*sides, task="t", maximize="k of n", tolerance=0.06)
    assert result.verdict == verdict
    assert ("single tasks differ" in " ".join(str(result).split())) == (verdict == "differs")


def test_counts_by_task_show_the_gap_that_their_rows_do():
    counts = pl.DataFrame({"real": [0, 0, 0, 1, 1, 1], "t": [*"xyzxyz"], "n": 50})
    counts = counts.with_columns(k=pl.Series([17, 41, 44, 7, 10, 28]))
    rows = (
        counts.with_columns(i=pl.int_ranges(50))
        .explode("i")
        .with_columns(k=pl.col("i") < pl.col("k"))
    )
    summed, single = (
        tw.fidelity(table, "real == 1", task="t", maximize=metric).gaps["verdict", "low", "high"]
        for table, metric in [(counts, "k of n"), (rows, "k")]
    )
    assert summed.row(0) == approx(single.row(0))
    assert summed["verdict"].item() == "differs"


@pytest.mark.parametrize("cluster", [[], "run"])
def test_a_run_without_exposure_is_a_repeat_too(cluster):
    route, run = np.indices((2, 10)).reshape(2, -1)
    encounters = np.where((route == 0) | (run == 0), 10, 0)
    trials = pl.DataFrame({"route": route, "run": run, "n": encounters, "k": route == 0})
    options = {"scenario": "route", "cluster": cluster, "minimize": "k per n"}
    assert tw.analyze(trials, **options).estimates["estimate"].item() == approx(10 / 110)
    assert tw.fidelity(trials, trials, **options).gaps["real"].item() == approx(10 / 110)


@pytest.mark.parametrize("sites", [10, 60])
def test_more_sites_for_the_baseline_do_not_vouch_for_the_candidate(sites):
    trials = {"who": ["new"] * 10 + ["old"] * sites, "site": [*range(10), *range(sites)]}
    row = judged(trials | {"k": 9, "n": 9}, "k of n > baseline - 0.2", cluster="site", **PAIR)
    assert row["bound"] == approx(0.05**0.1 - 1, abs=0.002)


def test_the_baselines_empty_rows_do_not_help():
    trials = {"who": ["new"] * 1000 + ["old"] * 1000}
    for last, verdict in [(0, "met"), (None, "undecided")]:
        x = [1] * 900 + [0] * 100 + [1] * 400 + [0] * 100 + [last] * 500
        assert judged(trials | {"x": x}, "x > baseline - 0.03", **PAIR)["verdict"] == verdict


@pytest.mark.parametrize("scenario", [[], "case"])
def test_planned_trials_that_nobody_ran_take_the_worst_value(scenario):
    row = judged({"case": range(50), "x": True}, "x > 0.9", scenario=scenario, planned=100)
    assert (row["verdict"], row["bound"]) == ("undecided", approx(stats.beta.ppf(0.05, 50, 51)))


@pytest.mark.parametrize("repeats", [20, 7000])
def test_a_single_run_has_the_spread_that_the_other_sides_repeats_show(repeats):
    route = np.append(np.arange(30), np.arange(30).repeat(repeats))
    spike = (np.arange(len(route)) % 20 == 0) & (np.arange(len(route)) >= 30)
    who = np.where(np.arange(len(route)) < 30, "new", "old")
    trials = pl.DataFrame({"who": who, "route": route, "x": 1000.0 * route + 10 * spike})
    row = tw.analyze(trials, scenario="route", minimize="x", **PAIR).comparisons.row(0, named=True)
    error = 10 * (0.05 * 0.95 / 30) ** 0.5
    assert row["high"] - row["difference"] == approx(2 * error, rel=0.05)


@pytest.mark.parametrize("options", [{"sequential": True}, {"pick": "k per km - 0.1 * t"}])
def test_one_cluster_each_gives_no_winner(options):
    who, route = np.indices((2, 30)).reshape(2, -1)
    trials = {"who": who, "site": who, "route": route, "k": 9 * who, "km": 1.0, "t": route % 2}
    roles = {"candidate": "who", "cluster": "site", "scenario": "route"}
    analysis = tw.analyze(
        pl.DataFrame(trials), maximize="k per km", minimize="t", **roles, **options
    )
    assert not analysis.selection["winner"].item()
    assert set(analysis.comparisons["verdict"]) == {"undecided"}


def test_a_candidate_without_values_beside_nested_clusters():
    trials = {
        "who": list("aaaaaabbbbbbzzzzzz"),
        "case": [*range(6)] * 3,
        "site": [0, 0, 1, 1, 2, 2] * 3,
    }
    trials["x"] = [1, 0, 1, 1, 0, 1] * 2 + [None] * 6
    analysis = tw.analyze(trials, candidate="who", scenario="case", cluster="site", maximize="x")
    assert analysis.estimates["n"].to_list() == [6, 6, 0]


def test_a_ratio_that_is_all_zeros_is_bounded_like_no_events():
    trials = {"who": ["a"] * 20 + ["b"], "damage": [0.0] * 20 + [2.5], "km": 0.01}
    row = judged(trials, "damage per km < 1", candidate="who")
    assert row["bound"] == approx(-np.log(0.05) / 0.2, rel=0.1)


def test_events_against_a_table_of_miles_are_a_rate():
    miles = pl.DataFrame({"city": ["a", "b", "c"], "miles": [5e5, 3e5, 2e5]})
    log = pl.DataFrame({"city": ["a", "a", "b"]})
    analysis = tw.analyze(log, require="crashes per miles < 1e-5", exposure=miles)
    assert (analysis.measures[0].kind, analysis.gate) == ("rate", "met")


def test_a_flawless_record_is_no_block_of_summaries():
    n = [3, 11, 3, 8, 6, 8, 6, 8, 2]
    trials = {"t": [0, 1, 2] * 3, "n": n, "k": n, "s": np.arange(9) // 3}
    assert tw.analyze(trials, task="t", maximize="k of n").estimates["n"].item() == sum(n)


def test_a_worth_for_one_metric_leaves_the_others_missing():
    trials = {"who": ["new"] * 50 + ["old"] * 100, "case": [*range(50), *range(100)], "x": True}
    options = {"scenario": "case", "minimize": "t", "missing": {"t": 9}}
    row = judged(trials | {"t": 1.5}, "x > 0.9", **options, **PAIR)
    assert (row["verdict"], row["bound"]) == ("undecided", approx(stats.beta.ppf(0.05, 50, 51)))


@pytest.mark.parametrize("rival", [2.5, -1])
def test_a_rival_whose_values_are_no_counts_leaves_this_rate_alone(rival):
    own = {"who": ["a"] * 6, "crashes": [0.0, 1, 0, 2, 0, 0], "km": [100.0] * 6}
    both = {key: [*own[key], more] for key, more in zip(own, ["b", rival, 50.0], strict=True)}
    alone, beside = (judged(t, "crashes per km < 0.02", candidate="who") for t in (own, both))
    assert (beside["verdict"], beside["bound"]) == ("met", alone["bound"])


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize(("ran", "verdict"), [(400, "equivalent"), (300, "undecided")])
def test_skipped_scenarios_count_against_equivalence(binary, ran, verdict):
    rng = np.random.default_rng(0)
    x = rng.random(400) < 0.9 if binary else rng.normal(5, 1, 400)
    new = x if binary else x + rng.normal(0, 0.01, 400)
    trials = {"who": ["new"] * ran + ["old"] * 400, "case": [*range(ran), *range(400)]}
    trials["x"] = np.append(new[:ran], x)
    analysis = tw.analyze(trials, scenario="case", maximize="x", margin=0.05, **PAIR)
    assert analysis.comparisons["verdict"].item() == verdict


def test_a_setting_needs_no_name_if_only_a_requirement_names_the_metric():
    trials = {"x": [100.0] * 49 + [None]}
    row = judged(trials, "x > 90", span=(0, 100), missing=0)
    assert row["bound"] == approx(100 * stats.beta.ppf(0.05, 49, 2))
    with pytest.raises(tw.InputError, match="`span` must name its metric"):
        tw.analyze(trials | {"y": 1}, require=["x > 90", "y > 0"], span=(0, 100))


def test_a_prediction_from_a_rival_is_no_violation():
    trials = {"who": ["new"] * 200 + ["old"] * 300, "case": [*range(200), *range(300)]}
    trials["x"] = np.arange(500) < 400
    row = judged(trials, "x > 0.9", candidate="who", scenario="case")
    assert (row["estimate"], row["verdict"]) == (approx(2 / 3), "undecided")


def test_a_violation_lies_outside_the_interval():
    trials = {"case": np.repeat([0, 1], 50), "x": False}
    analysis = tw.analyze(pl.DataFrame(trials), scenario="case", require="x > 0.1")
    assert analysis.estimates["high"].item() > 0.1
    assert analysis.gate == "undecided"


def test_blanks_on_both_sides_of_a_pair_add_up():
    case = np.arange(2000)
    new, old = (
        pl.DataFrame({"who": who, "case": case, "x": np.where(case % 20 == k, np.nan, 1.0)})
        for k, who in enumerate(["new", "old"])
    )
    row = judged(pl.concat([new, old]), "x > baseline - 0.06", scenario="case", **PAIR)
    assert (row["verdict"], row["bound"]) == ("undecided", approx(-0.1, abs=0.003))
    result = tw.fidelity(new, old, scenario="case", maximize="x", tolerance=0.06)
    assert result.verdict == "undecided"


def test_a_pair_answers_for_the_cases_of_either_and_of_no_other():
    def gate(**ran):
        parts = [pl.DataFrame({"who": k, "case": range(n), "x": True}) for k, n in ran.items()]
        return judged(pl.concat(parts), "x > baseline - 0.05", scenario="case", **PAIR)["verdict"]

    assert (gate(new=400, old=300), gate(new=300, old=300, other=400)) == ("undecided", "met")


def test_a_blank_is_judged_alike_alone_and_beside_a_rival():
    time = np.random.default_rng(0).normal(20, 2, 400)
    time[0] = np.nan
    trials = pl.DataFrame({"who": ["a"] * 200 + ["b"] * 200, "case": [*range(200)] * 2, "t": time})
    options = {"candidate": "who", "scenario": "case"}
    alone, beside = (judged(each, "t < 23", **options) for each in (trials[:200], trials))
    assert (beside["verdict"], beside["bound"]) == ("met", alone["bound"])


@pytest.mark.parametrize(("metric", "verdict"), [("t", "undecided"), ("t where ok", "met")])
def test_absent_trials_that_count_as_failures_owe_only_other_values(metric, verdict):
    trials = {"who": ["a"] * 60 + ["b"] * 100, "case": [*range(60), *range(100)], "ok": True}
    trials["t"] = np.random.default_rng(0).normal(20, 2, 160)
    options = {"candidate": "who", "scenario": "case", "maximize": "ok", "missing": {"ok": 0}}
    assert judged(trials, f"{metric} < 23", **options)["verdict"] == verdict


def test_the_share_that_meets_a_condition_is_of_trials_and_not_of_rows():
    trials = {"case": [0, 0, 1, 1], "rain": [1, 0, 1, 0], "k": [98, 2, 1, 98], "n": [98, 2, 2, 98]}
    analysis = tw.analyze(trials, scenario="case", maximize="k of n where rain")
    assert analysis.estimates["estimate"].item() == approx(0.99)


def test_blanks_in_the_middle_task_count_against_the_median_of_tasks():
    scores = np.repeat([0.1] * 10 + [0.8] + [0.9] * 10, 100) + np.tile([-0.01, 0.01], 1050)
    trials = {"task": np.arange(2100) // 100, "x": scores}
    options = {"task": "task", "span": (0, 1)}
    assert judged(trials, "task_median(x) > 0.6", **options)["verdict"] == "met"
    scores[1000:1040] = np.nan
    assert judged(trials, "task_median(x) > 0.6", **options)["bound"] < 0.6 * 0.8


def test_one_rerun_leaves_the_tasks_paired():
    rng = np.random.default_rng(0)
    score, task = rng.normal(50, 15, 30), [*range(30), *range(30), 0]
    trials = {"who": ["old"] * 30 + ["new"] * 31, "task": task}
    trials["x"] = score[task] + rng.normal(0, 1, 61) + 2 * (np.arange(61) >= 30)
    analysis = tw.analyze(trials, task="task", maximize="x", **PAIR)
    assert analysis.comparisons["verdict"].item() == "better"


def test_failures_without_a_scenario_are_no_spread_of_a_flawless_record():
    trials = {"case": [*map(str, range(300)), None, None], "ok": [1] * 300 + [0, 0]}
    with pytest.raises(tw.InputError, match="the scenario is empty"):
        tw.analyze(trials, scenario="case", require="ok > 0.95")


def test_real_results_that_the_simulator_lacks_count_against_a_match():
    real = np.arange(1000) % 5 > 0
    trials = {"sim": np.where(real, 1.0, np.nan), "real": real * 1.0}
    assert tw.fidelity(trials, columns=["sim", "real"], tolerance=0.03).verdict == "undecided"


def test_counts_by_task_keep_their_error_beside_a_score_by_task():
    sim, real = (
        pl.DataFrame({"task": range(6), "k": 600 + 200 * np.arange(6) + d, "n": 2000, "t": 1.5})
        for d in (0, 9)
    )
    options = {"task": "task", "maximize": "k of n", "tolerance": {"k of n": 0.05}}
    alone, both = (tw.fidelity(sim, real, **options, minimize=t).gaps for t in (None, "t"))
    assert both["low"][0] == alone["low"].item()


@pytest.mark.parametrize("metric", ["t", "t per km", "iqm(t)"])
def test_empty_scenarios_that_a_rival_found_slow_meet_no_limit(metric):
    time = np.random.default_rng(0).normal(10, 0.1, 200)
    time[70:100], time[170:] = np.nan, time[170:] + 50
    trials = {"who": ["a"] * 100 + ["b"] * 100, "case": [*range(100)] * 2, "t": time}
    trials |= {"km": 1.0, "task": np.arange(200) % 2}
    row = judged(trials, f"{metric} < 12", candidate="who", scenario="case", task="task")
    assert (row["verdict"], row["bound"] > row["estimate"]) == ("undecided", True)


def test_an_empty_scenario_is_not_absent_as_well():
    trials = {"who": list("aaabbbb"), "case": [0, 1, 2, 0, 1, 2, 3], "t": [None, 2, 3, 1, 2, 3, 5]}
    analysis = tw.analyze(trials, candidate="who", scenario="case", minimize="t")
    assert analysis.estimates.filter(candidate="a")["empty", "absent"].row(0) == (1, 1)


@pytest.mark.parametrize(
    ("need", "typical"), [("", False), ("+ 0.5", False), ("+ 0.1", True), ("+ 2", False)]
)
def test_scenarios_that_the_baseline_never_ran_are_not_like_the_shared_ones(need, typical):
    rng = np.random.default_rng(0)
    old = rng.normal(10, 1, 200)
    new = old + np.repeat([-0.2, 5], 100) + rng.normal(0, 0.1, 200)
    trials = {"who": ["new"] * 200 + ["old"] * 100, "case": [*range(200), *range(100)]}
    options = {"scenario": "case", "assume_typical": typical, **PAIR}
    row = judged(trials | {"t": np.append(new, old[:100])}, f"t < baseline {need}", **options)
    assert (row["verdict"], row["bound"] > (new - old).mean()) == ("undecided", True)


def test_the_skipped_scenarios_of_one_side_and_the_blanks_of_the_other_add_up():
    case, run = np.indices((1000, 2)).reshape(2, -1)
    new = pl.DataFrame({"who": "new", "case": case, "x": 1.0})[200:]
    old = pl.DataFrame({"who": "old", "case": case, "x": np.where(run * case >= 800, np.nan, 1)})
    row = judged(pl.concat([new, old]), "x > baseline - 0.15", scenario="case", **PAIR)
    assert row["bound"] == approx(-0.2, abs=0.005)


def test_missing_trials_can_be_the_whole_tail_against_a_baseline():
    x = np.tile(np.random.default_rng(0).uniform(0.9, 1, 1000), 2)
    x[:50] = np.nan
    trials = {"who": np.repeat(["new", "old"], 1000), "case": [*range(1000)] * 2, "x": x}
    row = judged(trials, "cvar(x, 0.1) > baseline - 0.3", scenario="case", span=(0, 1), **PAIR)
    assert (row["verdict"], row["bound"] < -0.45) == ("undecided", True)


@pytest.mark.parametrize(("blanks", "verdict"), [(1, "met"), (100, "undecided")])
def test_blanks_of_the_baseline_take_the_guessed_worst_difference(blanks, verdict):
    time = np.random.default_rng(0).normal(10, 0.3, 400)
    time[400 - blanks :] = np.nan
    trials = {"who": ["new"] * 200 + ["old"] * 200, "case": [*range(200)] * 2, "t": time}
    assert judged(trials, "t < baseline + 0.5", scenario="case", **PAIR)["verdict"] == verdict


def test_gaps_that_both_sides_share_count_once():
    x = np.where(np.arange(4000) % 2000 < 60, np.nan, 1.0)
    x[100] = np.nan
    trials = {"who": np.repeat(["new", "old"], 2000), "case": [*range(2000)] * 2, "x": x}
    row = judged(trials, "x > baseline - 0.05", scenario="case", **PAIR)
    assert row["bound"] == approx(-61 / 2000, abs=0.002)


def test_the_gaps_of_a_rival_do_not_make_blanks_into_skipped_trials():
    trials = {"who": ["a"] * 100 + ["b"] * 99, "case": [*range(100), *range(99)], "ok": True}
    trials["t"] = np.append(np.nan, np.random.default_rng(0).normal(20, 2, 198))
    options = {"candidate": "who", "scenario": "case", "maximize": "ok", "missing": {"ok": 0}}
    assert judged(trials, "t < 23", **options)["verdict"] == "met"


def test_rows_outside_a_condition_may_hold_text_for_their_trials():
    trials = {"case": [0, 0, 1], "ok": [1, 0, 1], "k": ["2", "DNF", "4"], "n": ["4", "DNF", "8"]}
    analysis = tw.analyze(trials, scenario="case", maximize="k of n where ok")
    assert analysis.estimates["estimate"].item() == approx(0.5)
