"""Races on simulators whose truth is known."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import trialwise as tw
from trialwise.cli.app import main

SKILLS = {"skill": [0.2, 0.5, 0.7, 0.9]}
QUIET = {"workers": 1, "progress": False}


def simulate(settings, scenario, rng):
    skill = settings["skill"]
    return {
        "success": rng.random() < skill,
        "crash": rng.random() < 0.5 * (skill > 0.8),
        "cost": abs(skill - 0.5) + rng.normal(0, 0.1) * skill,
    }


def table(folder):
    return pl.read_parquet(folder / "*.parquet").sort("candidate", "scenario")


def race(out, candidates=SKILLS, scenarios=400, simulator=simulate, **options):
    return tw.race(simulator, candidates, scenarios, out=out, **QUIET | options)


def test_the_best_wins_on_shuffled_scenarios_and_the_report_says_what_was_saved(tmp_path):
    folder = race(tmp_path, maximize="success")
    analysis, trials = tw.analyze(folder), table(folder)
    assert analysis.selection.select("pick", "winner").row(0) == ("skill=0.9", True)
    assert dict(analysis.next.select("candidate", "units").rows()) == dict(
        trials["candidate"].value_counts().rows()
    )
    assert trials["scenario"].max() > 300 > len(trials)
    assert f"saved {1600 - len(trials):,}" in str(tw.report(analysis))
    assert not analysis.caveats
    everything = table(tw.run(simulate, SKILLS, 400, out=tmp_path / "all", **QUIET))
    assert everything.join(trials, on=["candidate", "scenario"], how="semi").equals(trials)


def test_a_violator_is_dropped_and_drops_nobody(tmp_path):
    analysis = tw.analyze(race(tmp_path, maximize="success", require="crash < 0.2"))
    assert analysis.selection.select("pick", "winner").row(0) == ("skill=0.7", True)
    assert "Breaks" in analysis.next.filter(candidate="skill=0.9")["why"][0]


def test_several_metrics_keep_the_frontier(tmp_path):
    analysis = tw.analyze(race(tmp_path, maximize="success", minimize="cost"))
    assert sorted(analysis.next.filter(running=False)["candidate"]) == ["skill=0.2"]
    assert analysis.next["units"].max() < 400


def test_equals_stop_within_a_margin_or_at_the_budget(tmp_path):
    twins = {"a": {"skill": 0.5}, "b": {"skill": 0.5}}
    assert len(table(race(tmp_path / "all", twins, 60, maximize="success"))) == 120
    assert len(table(race(tmp_path / "margin", twins, maximize="success", margin=0.1))) < 200


def test_clusters_run_whole_and_tasks_in_turn(tmp_path):
    scenarios = pl.DataFrame({"log": np.arange(600) // 3, "town": np.arange(600) // 300})
    folder = race(tmp_path, scenarios=scenarios, maximize="success", cluster="log", task="town")
    best = table(folder).filter(skill=0.9)
    assert set(best["log"].value_counts()["count"]) == {3}
    assert np.ptp(best["town"].value_counts()["count"].to_numpy()) <= 3
    assert tw.analyze(folder).options.budget == 200


def test_one_that_always_raises_is_given_up(tmp_path):
    candidates = {"good": {"skill": 0.9}, "bad": {"skill": 0.5}, "broken": {}}
    folder = race(tmp_path, candidates, maximize="success")
    assert len(table(folder).filter(candidate="broken")) == 10
    assert len(table(folder)) < 150
    assert tw.analyze(folder).next["trials"].sum() == 0


def test_trials_without_a_value_count_as_run(tmp_path):
    folder = race(tmp_path, minimize="cost where success", scenarios=60)
    assert tw.analyze(folder).next["units"].sum() == len(table(folder))


def test_batches(tmp_path):
    def vectorised(settings, scenario, rng):
        return {"success": rng.random(len(scenario)) < settings["skill"]}

    folder = race(tmp_path, simulator=vectorised, maximize="success", batch=4, step=10)
    assert tw.analyze(folder).selection.select("pick", "winner").row(0) == ("skill=0.9", True)


def test_workers_and_a_cluster_give_the_same_table(tmp_path):
    distributed = pytest.importorskip("distributed")

    def simulator(settings, scenario, rng):
        return {"success": rng.random() < settings["skill"]}

    given = {"simulator": simulator, "maximize": "success"}
    alone = table(race(tmp_path / "1", **given))
    assert table(race(tmp_path / "2", **given, workers=2)).equals(alone)
    with distributed.Client(processes=False, n_workers=2, dashboard_address=None) as client:
        assert table(race(tmp_path / "dask", **given, workers=None, scheduler=client)).equals(alone)


KILLED = """
import os
def simulate(settings, scenario, rng):
    with open("calls", "a") as calls:
        calls.write(".")
    if os.path.getsize("calls") == 50:
        os._exit(9)
    return {"success": rng.random() < settings["skill"]}
"""


def test_a_killed_race_resumes_to_the_same_table(tmp_path):
    (tmp_path / "killed.py").write_text(KILLED)
    command = [sys.executable, "-m", "trialwise", "race", "killed:simulate", "--out", "race"]
    command += ["--grid", "skill=0.2,0.5,0.7,0.9", "--scenarios", "400", "--maximize", "success"]
    env = os.environ | {"PYTHONPATH": str(Path(tw.__file__).parent.parent)}
    runs = [subprocess.run([*command, "--workers", "1"], cwd=tmp_path, env=env) for _ in range(2)]
    assert [run.returncode for run in runs] == [9, 0]
    whole = table(race(tmp_path / "whole", maximize="success"))
    assert table(tmp_path / "race").equals(whole.drop("crash", "cost"))


def test_a_misspelt_metric_is_refused_early_and_can_be_mended(tmp_path):
    with pytest.raises(tw.InputError, match=r"does not return.*success"):
        race(tmp_path, maximize="sucess")
    assert len(table(tmp_path)) == 12
    before = table(race(tmp_path, maximize="success"))
    for change in ({"minimize": "cost"}, {"level": 0.8}, {"scenarios": 800}):
        with pytest.raises(tw.InputError, match="new folder"):
            race(tmp_path, maximize="success", **change)
    assert table(race(tmp_path, maximize="success")).equals(before)


@pytest.mark.parametrize(
    "flags",
    [[], ["--maximize", "success", "--baseline", "x"], ["--maximize", "success", "--task", "town"]],
)
def test_bad_input_exits_2_before_any_trial(tmp_path, flags):
    command = ["race", "math:sqrt", "--grid", "skill=1,2", "--scenarios", "9", *flags]
    assert main([*command, "--out", str(tmp_path / "race")]) == 2
    assert not (tmp_path / "race").exists()
