import numpy as np
import polars as pl
import pytest
from scipy import stats

import trialwise as tw
from benchmarks.calibration import decisions

SIZE = 3000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def failing(rng, inside, high=0.5, low=0.03):
    return rng.random(len(inside)) < np.where(inside, high, low)


def search(conditions, trials, **options):
    if "maximize" not in options and "require" not in options:
        options.setdefault("minimize", "failed")
    table = pl.DataFrame({**conditions, **trials})
    return tw.analyze(table, conditions=list(conditions), **options)


@pytest.mark.parametrize(
    "design",
    [decisions.noise_conditions, decisions.noise_of_vehicles, decisions.oversampled_region],
)
def test_noise_gives_no_rule_where_the_usual_test_finds_one(design, rng):
    [finding] = design(40, rng)
    assert finding.holds()
    assert not finding.holds(finding.usual_value)


def test_the_planted_rule_comes_first(rng):
    assert decisions.planted_rule(30, rng)[0].holds()


def test_a_rule_has_its_rates_and_examples_in_any_row_order(rng):
    speed, weather = rng.random(SIZE), rng.choice(["clear", "fog", "rain", "Rain"], SIZE)
    inside = (speed > 0.6) & np.isin(weather, ["rain", "Rain"])
    failed = failing(rng, inside)
    trials = pl.DataFrame({"id": range(SIZE), "speed": speed, "weather": weather, "ok": ~failed})
    options = {"maximize": "ok", "conditions": ["weather", "speed"]}
    found = tw.analyze(trials, **options).failures
    [row] = found.to_dicts()
    assert row["rule"] == "speed > 0.6 and weather == rain"
    assert row["low"] < 0.5 < row["high"]
    assert row["outside"] == pytest.approx(0.97, abs=0.02)
    assert row["n"] == pytest.approx(inside.sum() / 3, rel=0.2)
    assert (inside & failed)[np.array(row["examples"], int)].tolist() == [True] * 5
    assert tw.analyze(trials.reverse(), **options).failures.equals(found)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("road (kind)", ["rain and fog", "dry"]),
        ("^.*$", ['say "a<b"', "dry", "wet"]),
        ("status", ["failed", "other"]),
        ("1", ["a - b", "c", "d"]),
        ("night", [True, False]),
        ("lanes", [3, 1, 2, 4, None]),
        ("gap", [-2.5e-7, 0.0, 1e-7]),
        ("town", ["007", "07a", "08"]),
    ],
)
def test_a_rule_reads_back_as_a_where(name, values, rng):
    which = np.arange(300) % len(values)
    column = pl.Series([values[i] for i in which])
    trials = pl.DataFrame({name: column, "failed": failing(rng, which == 0, 0.9, 0)})
    [rule] = tw.analyze(trials, minimize="failed", conditions=name).failures["rule"]
    kept = tw.analyze(trials, minimize="failed", where=rule).estimates
    assert kept.select("n", "events").row(0) == ((which == 0).sum(), trials["failed"].sum())


def test_a_band_and_a_second_cause_are_two_rules(rng):
    sun, ice = rng.uniform(0, 90, 2 * SIZE), rng.random(2 * SIZE) < 0.05
    failed = failing(rng, ((sun > 20) & (sun <= 40)) | ice)
    found = search({"sun": sun, "ice": ice}, {"failed": failed}).failures
    assert found["rule"].to_list() == ["sun > 20 and sun <= 40", "ice == 1"]


def test_a_steady_trend_is_one_rule(rng):
    speed = rng.random(10 * SIZE)
    found = search({"speed": speed}, {"failed": rng.random(10 * SIZE) < speed**2}).failures
    assert found.height == 1


def test_rates_go_by_exposure_and_means_by_their_direction(rng):
    long, town = rng.random(SIZE) < 0.5, rng.choice(["a", "b", "c"], SIZE)
    miles = np.where(long, 100, 5)
    trials = {
        "miles": miles,
        "hits": rng.poisson(miles * np.where(town == "b", 0.03, 0.01)),
        "reward": rng.normal(1e6 - (town == "c")),
    }
    options = {"minimize": "hits per miles", "require": "median(reward) > 0"}
    found = search({"long": long, "town": town}, trials, **options).failures
    assert found.select("metric", "rule").rows() == [
        ("hits per miles", "town == b"),
        ("mean(reward)", "town == c"),
    ]
    assert found["inside"][0] == pytest.approx(0.03, rel=0.15)
    assert found["outside"][1] - found["inside"][1] == pytest.approx(1, abs=0.2)


def test_rare_weighted_failures_are_confirmed_with_none_left_outside(rng):
    delay, close = rng.uniform(0, 10, 2 * SIZE), rng.random(2 * SIZE) < 0.5
    trials = {"failed": failing(rng, close & (delay > 8), 0.15, 0), "w": np.where(close, 1, 999)}
    [row] = search({"delay": delay}, trials, weight="w").failures.to_dicts()
    assert row["rule"] == "delay > 8"
    assert row["low"] < 0.15e-3 < row["high"]


def test_a_rule_is_found_within_unlike_clusters_and_across_three_seeds(rng):
    vehicle, speed = np.arange(SIZE) % 20, rng.random(SIZE)
    failed = rng.random(SIZE) < rng.beta(1, 9, 20)[vehicle] + 0.4 * (speed > 0.7)
    found = search({"speed": speed}, {"failed": failed, "v": vehicle}, cluster="v").failures
    assert found["rule"].to_list() == ["speed > 0.7"]

    seed, route = np.indices((3, 600)).reshape(2, -1)
    conditions = {"speed": speed[route], "lucky": seed == 0}
    trials = {"failed": failing(rng, (speed[route] > 0.7) | (seed > 0), 0.6), "s": seed, "r": route}
    analysis = search(conditions, trials, cluster="s", scenario="r")
    assert analysis.failures["rule"].to_list() == ["speed > 0.7"]
    assert any("`lucky`" in caveat for caveat in analysis.caveats)


def test_false_rules_are_limited_over_all_candidates_together(rng):
    def any_rule():
        trials = {"policy": np.arange(SIZE) % 30, "y": stats.norm.rvs(size=SIZE, random_state=rng)}
        noise = {"noise": rng.random(SIZE)}
        return search(noise, trials, candidate="policy", maximize="y", baseline=0).failures.height

    assert sum(any_rule() > 0 for _ in range(8)) <= 1


@pytest.mark.parametrize(
    ("name", "values", "said"),
    [
        ("site", ["lab"] * 300, "never varies"),
        ("blank", [None] * 300, "never varies"),
        ("token", [f"t{i}" for i in range(300)], "is an id"),
        ("row", range(300), "is an id"),
        ("seed", range(0, 3000, 10), "is an id"),
        ("failed", np.arange(300) % 2, "part of a metric"),
    ],
)
def test_a_useless_condition_is_named_and_the_rest_are_searched(name, values, said):
    wet = np.arange(300) % 2
    analysis = search({name: values, "wet": wet}, {"failed": wet})
    assert any(f"`{name}`" in caveat and said in caveat for caveat in analysis.caveats)
    assert analysis.failures["rule"].to_list() == ["wet == 1"]


def test_too_few_units_are_said_and_the_rest_is_reported(rng):
    trials = {"failed": rng.random(300) < 0.5, "seed": np.arange(300) % 3}
    analysis = search({"speed": rng.random(300)}, trials, cluster="seed")
    assert any("too few to hold any out" in caveat for caveat in analysis.caveats)
    assert (analysis.failures.height, analysis.estimates.height) == (0, 1)


def test_an_unknown_condition_is_refused_with_the_near_one():
    with pytest.raises(tw.InputError, match="Did you mean 'speed'"):
        tw.analyze(pl.DataFrame({"speed": [1, 2], "ok": [0, 1]}), maximize="ok", conditions="sped")


def test_encounters_fail_where_the_aircraft_come_close(data):
    found = tw.analyze(
        data / "encounters" / "trials.csv",
        candidate="logic",
        scenario="encounter",
        weight="weight",
        minimize="nmac",
        conditions=["hmd_ft", "vmd_ft"],
    ).failures
    assert found["rule"].str.starts_with("hmd_ft <= 500 and vmd_ft <= 1").to_list() == [True] * 2
