"""Searches whose optimum is known."""

import math

import polars as pl
import pytest

import trialwise as tw

pytest.importorskip("optuna")

SPACE = {"kp": (0.0, 2.0), "taps": (1, 6), "rate": (1e-4, 1.0, "log"), "mode": ["a", "b"], "dt": 5}


def simulate(settings, scenario, rng):
    kp = settings["kp"]
    cost = (kp - 1.2) ** 2 + rng.exponential(0.1)
    if "mode" in settings:
        cost += (settings["mode"] == "a") + abs(math.log10(settings["rate"]) + 3) / settings["dt"]
    return {"cost": cost, "peak": kp + rng.normal(0, 0.1)}


def tune(out, space=None, scenarios=30, simulator=simulate, **options):
    given = {"minimize": "cost", "tries": 24, "workers": 1, "progress": False} | options
    return tw.tune(simulator, space or {"kp": (0.0, 2.0)}, scenarios, out=out, **given)


def table(folder):
    return pl.read_parquet(folder / "*.parquet").sort("candidate", "scenario")


def pick(folder):
    return (
        table(folder).filter(candidate=tw.analyze(folder).selection["pick"][0]).row(0, named=True)
    )


def test_every_kind_of_setting_is_searched_and_the_report_rests_on_unseen_scenarios(tmp_path):
    folder = tune(tmp_path, SPACE, tries=60)
    held, searched, best = table(folder), table(folder / "_search"), pick(folder)
    assert best["mode"] == "b"
    assert abs(best["kp"] - 1.2) < 0.4
    assert searched["taps"].dtype.is_integer()
    assert searched["rate"].median() < 0.05
    assert (len(held), held["scenario"].n_unique(), searched["scenario"].n_unique()) == (27, 9, 21)
    assert not set(held["scenario"]) & set(searched["scenario"])
    assert tw.analyze(folder).estimates["n"].to_list() == [9, 9, 9]


def test_the_pick_is_shown_to_meet_a_requirement_that_binds(tmp_path):
    folder = tune(tmp_path, scenarios=100, require="peak < 1", baseline={"kp": 0.3})
    assert 0.7 < pick(folder)["kp"] < 1
    assert table(folder).filter(candidate="baseline")["kp"][0] == 0.3


def test_the_finalists_span_a_frontier(tmp_path):
    gains = table(tune(tmp_path, minimize=["cost", "peak"]))["kp"].unique()
    assert len(gains) == 6
    assert gains.min() < 0.3 < 1 < gains.max() < 1.35


def test_a_try_that_raises_on_hard_scenarios_is_no_finalist(tmp_path):
    def fragile(settings, scenario, rng):
        assert settings["kp"] < 1 or scenario % 2
        return simulate(settings, scenario, rng)

    assert table(tune(tmp_path, simulator=fragile))["kp"].max() < 1


def test_a_metric_that_only_some_settings_return(tmp_path):
    def partial(settings, scenario, rng):
        return {"cost": settings["kp"]} if settings["kp"] > 1 else {"other": 0}

    assert 1 < table(tune(tmp_path, simulator=partial))["kp"].min() < 1.2


def test_workers_and_an_interruption_change_nothing(tmp_path):
    stop = tmp_path / "stop"

    def simulator(settings, scenario, rng):
        if settings["kp"] > 1.5 and stop.exists():
            raise KeyboardInterrupt
        return {"cost": (settings["kp"] - 1.2) ** 2 + rng.random()}

    whole = tune(tmp_path / "whole", simulator=simulator, workers=2)
    stop.touch()
    with pytest.raises(KeyboardInterrupt):
        tune(tmp_path / "cut", simulator=simulator)
    stop.unlink()
    cut = tune(tmp_path / "cut", simulator=simulator, force=True)
    assert table(cut).equals(table(whole))
    assert table(cut / "_search").equals(table(whole / "_search"))


def test_the_search_cannot_change_once_the_held_out_scenarios_are_seen(tmp_path):
    before = table(tune(tmp_path, tries=4))
    with pytest.raises(tw.InputError, match="another `tries`"):
        tune(tmp_path, tries=8)
    assert table(tune(tmp_path, tries=4)).equals(before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"space": {"kp": (2.0, 0.0)}}, "reversed"),
        ({"space": {"kp": (1.0, 1.0)}}, "empty"),
        ({"space": {"kp": []}}, "no values"),
        ({"space": {"kp": (0.0, 1.0, "log")}}, "above 0"),
        ({"space": {"kp": (0.0, math.inf)}}, "Give a range"),
        ({"space": {"kp": 1.0}}, "No setting"),
        ({"scenarios": 3}, "1 of the 3 scenarios"),
        ({"holdout": 30}, "share"),
        ({"tries": 0}, "whole number"),
        ({"minimize": None}, "Name a metric"),
    ],
)
def test_bad_input_is_refused_before_any_trial(tmp_path, options, message):
    with pytest.raises(tw.InputError, match=message):
        tune(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_metric_that_is_never_returned_costs_few_trials(tmp_path):
    with pytest.raises(tw.InputError, match="does not return"):
        tune(tmp_path, minimize="costs")
    assert len(table(tmp_path / "_search")) == 20
