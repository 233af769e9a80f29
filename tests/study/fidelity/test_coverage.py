"""Several columns of the two sides together, and columns that only one side has."""

import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import trialwise as tw
from benchmarks.calibration import coverage as calibration

COLUMNS, TOLERANCES = ["speed", "climb"], {"speed": 10, "climb": 30}
WAYS = [
    {"minimize": COLUMNS, "tolerance": TOLERANCES},
    {"conditions": COLUMNS, "tolerance": TOLERANCES},
    {"conditions": COLUMNS, "minimize": COLUMNS, "tolerance": TOLERANCES},
]


def encounters(correlation, seed, size=20_000, mean=(400, 1000)):
    covariance = [[1e4, 3e4 * correlation], [3e4 * correlation, 9e4]]
    rows = np.random.default_rng(seed).multivariate_normal(mean, covariance, size)
    return pl.DataFrame(rows, COLUMNS, orient="row")


@pytest.mark.parametrize("options", [{"conditions": COLUMNS}, *WAYS])
def test_opposite_dependence_differs_though_each_column_matches(options):
    sim, real = encounters(0.9, 0), encounters(-0.9, 1)
    result = tw.fidelity(sim, real, **options)
    assert (result.verdict, set(result.overall["verdict"]) - {"matches"}) == ("differs", set())
    rule = result.coverage.row(0, named=True)
    assert rule["real"] > 0.11 > 0.002 > rule["simulated"]
    shares = [len(side.sql(f"select * from self where {rule['rule']}")) for side in (real, sim)]
    assert [rule["real"], rule["simulated"]] == pytest.approx(np.divide(shares, 20_000))
    assert result.joint["distance"].item() == pytest.approx(0.713, abs=0.02)


@pytest.mark.parametrize("options", WAYS)
def test_a_shift_within_the_tolerances_matches(options):
    result = tw.fidelity(encounters(0.9, 0), encounters(0.895, 1, mean=(404, 988)), **options)
    assert (result.verdict, result.coverage.height) == ("matches", 0)


def test_a_metric_that_follows_from_another_is_no_difference_in_dependence():
    def side(seed, mean):
        time = np.random.default_rng(seed).normal(mean, 10, 20_000)
        return {"time": time.clip(max=60), "ok": time < 60}

    tolerance = {"time": 2, "ok": 0.06}
    result = tw.fidelity(
        side(0, 50), side(1, 51), minimize="time", maximize="ok", tolerance=tolerance
    )
    assert result.verdict == "matches"


def test_opposite_differences_of_two_candidates_do_not_cancel():
    def side(correlation, seed):
        parts = {
            "a": encounters(correlation, seed, 1500),
            "b": encounters(-correlation, seed + 1, 500),
        }
        return pl.concat(part.with_columns(logic=pl.lit(name)) for name, part in parts.items())

    assert tw.fidelity(
        side(0.9, 0), side(-0.9, 2), candidate="logic", minimize=COLUMNS
    ).coverage.height


def test_a_label_that_the_tests_lack_in_one_table_with_dates():
    rng, size = np.random.default_rng(0), 1500
    real, weather = np.arange(size) < 500, rng.choice(["dry", "rain"], size).astype("U4")
    weather[:50] = "snow"
    days = [date(2026, 1, 1) + timedelta(int(day)) for day in rng.integers(0, 90, size)]
    trials = pl.DataFrame({"real": real, "weather": weather, "day": days})
    result = tw.fidelity(trials, "real", conditions=["weather", "day"])
    assert result.coverage[:, :3].rows() == [("weather == snow", pytest.approx(0.1), 0)]
    assert "The tests lack weather == snow: 10% of real trials" in str(tw.report(result))
    assert json.loads(result.to_json())["coverage"][0]["rule"] == "weather == snow"
    assert "snow" in tw.plot(result).to_json(validate=False)


def test_an_uneven_mix_of_tasks_or_repeats_is_no_difference():
    speed = np.random.default_rng(0).normal(size=(2, 400)) + np.repeat([0, 5], 200)
    sim, real = (
        pl.DataFrame({"case": range(400), "task": np.arange(400) // 200, "speed": x}) for x in speed
    )
    sim = pl.concat([sim.tail(250), *[sim.tail(250).filter(pl.col("speed") > 5)] * 4])
    assert tw.fidelity(sim, real, conditions="speed").verdict == "differs"
    assert (
        tw.fidelity(sim, real, conditions="speed", task="task", scenario="case").verdict
        == "undecided"
    )


@pytest.mark.parametrize("design", calibration.DESIGNS)
def test_calibration(design):
    assert all(finding.holds() for finding in design(20, np.random.default_rng(0)))


def test_too_few_clusters_are_said_to_be():
    sim, real = (
        encounters(0.9, 0, 300),
        encounters(-0.9, 1, 300).with_columns(day=np.arange(300) % 3),
    )
    result = tw.fidelity(sim, real, conditions=COLUMNS, cluster="day")
    assert (result.verdict, "not compared together" in result.caveats[-1]) == ("undecided", True)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("days", "verdict"), [(8, "undecided"), (40, "matches")])
def test_metrics_match_only_if_they_were_compared_together(way, days, verdict):
    sim, real = (encounters(0.9, s, 2000).with_columns(day=np.arange(2000) % days) for s in (0, 1))
    options = way | {"tolerance": dict.fromkeys(COLUMNS, 900), "assume_typical": True}
    result = tw.fidelity(sim, real, cluster="day", **options)
    assert (set(result.overall["verdict"]), result.verdict) == ({"matches"}, verdict)
    assert ("could not be compared together" in str(result)) == (verdict == "undecided")


def test_a_condition_that_is_left_out_allows_no_match():
    sim, real = (
        encounters(0.9, 0, 300).with_columns(site=pl.format(side + "{}", pl.int_range(300)), g=1)
        for side in "ab"
    )
    options = {"minimize": "speed", "tolerance": {"speed": 100}}
    assert tw.fidelity(sim, real, conditions="g", **options).verdict == "matches"
    assert tw.fidelity(sim, real, conditions="site", **options).verdict == "undecided"


def test_conditions_of_two_kinds_are_refused():
    with pytest.raises(
        tw.InputError, match="numbers in the simulated trials and text, such as 'x'"
    ):
        tw.fidelity(*map(pl.DataFrame, ({"v": [1.5, 2]}, {"v": ["1.5", "x"]})), conditions="v")


@pytest.mark.parametrize("is_one_table", [False, True])
def test_where_and_by_may_name_a_column_of_one_side(is_one_table):
    sim = pl.DataFrame({"engine": ["old", "new"], "wins": [20, 68], "runs": 100, "real": False})
    real = pl.DataFrame({"wins": [70], "runs": 100, "real": True})
    sources = (pl.concat([sim, real], how="diagonal"), "real") if is_one_table else (sim, real)
    kept = tw.fidelity(*sources, maximize="wins of runs", where="engine == new")
    assert kept.gaps["gap"].to_list() == pytest.approx([-0.02])
    assert "real trials have no value to test 'engine == new'" in " ".join(kept.caveats)
    each = tw.fidelity(*sources, maximize="wins of runs", by="engine")
    assert dict(each.gaps["by", "gap"].rows()) == pytest.approx({"new": -0.02, "old": -0.5})
    for wrong in ({"where": "enjine == new"}, {"by": "enjine"}):
        with pytest.raises(tw.InputError, match="Did you mean 'engine'"):
            tw.fidelity(*sources, maximize="wins of runs", **wrong)
    with pytest.raises(tw.InputError, match="a filter of its own"):
        tw.fidelity(*sources, maximize="wins of runs", where="engine == new and runs > 5")
