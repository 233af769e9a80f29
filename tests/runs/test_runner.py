import importlib.util
import os
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import trialwise as tw
from tests.runs.support import check_unruly_function, run_here, trials
from trialwise.runs import schedule
from trialwise.runs.candidates import name_candidates

GRID = {"gain": [1, 2]}


def draw(settings, scenario, rng):
    return {"x": settings["gain"] * rng.random()}


def test_candidates_meet_the_same_numbers_and_scenarios_independent_ones(tmp_path):
    table = run_here(draw, GRID, 1000, tmp_path / "a")
    one, two = table["x"].to_numpy().reshape(2, -1)
    assert (2 * one == two).all()
    assert stats.kstest(one, "uniform").pvalue > 0.01
    assert abs(np.corrcoef(one[1:], one[:-1])[0, 1]) < 0.1
    assert not set(one) & set(run_here(draw, GRID, 1000, tmp_path / "b", rng=1)["x"])


def test_a_scenario_keeps_its_numbers_in_any_order(tmp_path):
    forward = run_here(draw, GRID, ["a", "b", "c"], tmp_path / "a")
    backward = run_here(draw, {"gain": [2, 1]}, ["c", "b", "a"], tmp_path / "b")
    assert_frame_equal(forward, backward, check_row_order=False)


def test_the_table_does_not_depend_on_workers_or_on_how_jobs_are_cut(tmp_path, monkeypatch):
    def awkward(settings, scenario, rng):
        settings["seen"].append(scenario)
        if scenario in (0, 9):
            raise KeyError("gone")
        late = {"late": "yes"} if scenario > 10 else {}
        mixed = [0, True, 0.5][scenario // 5]
        return {"seen": len(settings["seen"]), "mixed": mixed, "x": np.float32(rng.random())} | late

    candidates = {"a": {"seen": []}, "b": {"seen": [1]}}
    whole = run_here(awkward, candidates, 14, tmp_path / "whole")
    assert whole["seen"].drop_nulls().to_list() == [1] * 12 + [2] * 12
    assert_frame_equal(whole, run_here(awkward, candidates, 14, tmp_path / "two", workers=2))
    monkeypatch.setattr(schedule, "MOST_CALLS", 1)
    assert_frame_equal(whole, run_here(awkward, candidates, 14, tmp_path / "cut"))


def test_batches_pair_candidates_and_do_not_depend_on_workers(tmp_path):
    def vectorised(settings, scenario, rng):
        if 25 in scenario["scenario"]:
            sys.exit("diverged")
        scenario["speed"] *= settings["gain"]
        return {"x": rng.random(len(scenario["speed"])), "fast": scenario["speed"]}

    table = {"speed": np.arange(45.0)}
    here = run_here(vectorised, GRID, table, tmp_path / "a", batch=10)
    assert_frame_equal(here, run_here(vectorised, GRID, table, tmp_path / "b", batch=10, workers=2))
    one, two = here.partition_by("candidate")
    assert one["x"].equals(two["x"])
    assert one["x"].drop_nulls().is_unique().all()
    assert (two["fast"] == 2 * two["speed"]).all()
    assert one.drop_nulls("error")["scenario"].to_list() == list(range(20, 30))


def test_a_trial_that_hangs_or_kills_its_worker_is_named_and_costs_no_other(tmp_path, capsys):
    check_unruly_function(tmp_path, progress=True)
    said = capsys.readouterr().err
    assert "'a' on scenario 1 raised 'TimeoutError" in said
    assert "'a' on scenario 3 raised 'WorkerDied" in said


def test_a_simulator_that_kills_every_worker_ends_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(schedule, "MOST_DEATHS", 1)
    with pytest.raises(tw.InputError, match="has killed its worker, which exited with code 3"):
        run_here(lambda *_: os._exit(3), GRID, 10_000, tmp_path, workers=2)
    assert len(trials(tmp_path)) < 10


def test_a_whole_region_of_deadly_scenarios_does_not(tmp_path, monkeypatch):
    monkeypatch.setattr(schedule, "MOST_DEATHS", 1)
    table = run_here(
        lambda _, i, __: {"x": i} if i == 0 else os._exit(3), ["a"], 10, tmp_path, timeout=60
    )
    assert table["x"].to_list() == [0] + [None] * 9


def test_a_grid_gives_columns_that_yield_to_a_metric(tmp_path):
    def echo(settings, scenario, rng):
        return {"speed": settings["speed"] / scenario}

    grid = {"speed": [4], "gain": [1, 2.5], "law": [abs], "map": "a", "table": {"big": 1}}
    table = run_here(echo, grid, 2, tmp_path)
    assert table.columns == ["candidate", "scenario", "gain", "law", "map", "speed", "error"]
    assert table["gain", "law", "speed"].rows() == [
        (gain, "abs", speed) for gain in (1, 2.5) for speed in (None, 4)
    ]


def test_a_worker_that_dies_once_costs_no_row(tmp_path):
    def unlucky(settings, scenario, rng):
        if scenario == 3 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return {"x": rng.random()}

    table = run_here(unlucky, GRID, 8, tmp_path / "a", workers=2)
    assert (tmp_path / "died").exists()
    assert_frame_equal(table, run_here(unlucky, GRID, 8, tmp_path / "b"))


def test_a_script_needs_neither_a_main_guard_nor_dask(tmp_path):
    (tmp_path / "study.py").write_text(
        "import sys; sys.modules['dask'] = sys.modules['distributed'] = None\n"
        "import trialwise as tw\n"
        "print('started')\n"
        "from functools import cache\n"
        "@cache\n"
        "def count(n): return n and count(n - 1) + 1\n"
        "def simulate(settings, scenario, rng): return {'x': count(scenario)}\n"
        "tw.run(simulate, {'v1': {}}, 4, out='runs', workers=2)\n"
    )
    done = subprocess.run([sys.executable, "study.py"], cwd=tmp_path, capture_output=True)
    assert done.stdout.split() == [b"started"]
    assert b"4/4 trials" in done.stderr
    assert trials(tmp_path / "runs")["x"].to_list() == [0, 1, 2, 3]


def test_a_module_loaded_from_a_path_reaches_the_workers(tmp_path, monkeypatch):
    (tmp_path / "far.py").write_text("def simulate(s, scenario, rng): return {'x': scenario}")
    spec = importlib.util.spec_from_file_location("far", tmp_path / "far.py")
    monkeypatch.setitem(sys.modules, "far", module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    assert run_here(module.simulate, {"v1": {}}, 1, tmp_path / "a", workers=2)["x"].item() == 0


@pytest.mark.parametrize(
    ("given", "names"),
    [
        ({"a": [1, 2], "b": "xy", "c": (True,)}, ["a=1 c=True", "a=2 c=True"]),
        ({"a": np.linspace(0.1, 0.4, 4)}, ["a=0.1", "a=0.2", "a=0.3", "a=0.4"]),
        ({"v1": {"layers": [1, 2]}, 2: None}, ["v1", "2"]),
        ([{"a": 1}, {"a": 2, "b": draw}], ["a=1", "a=2 b=draw"]),
    ],
)
def test_candidates_are_named(given, names):
    assert list(name_candidates(given)) == names


def test_scenarios_come_in_many_forms(tmp_path):
    columns = {"scenario": ["007", "7"], "speed": [1, 2.5], "^wet$": [True, False]}
    frame = pl.DataFrame(columns, strict=False)
    frame.write_csv(tmp_path / "s.csv")

    def echo(settings, scenario, rng):
        return {**scenario, "double": 2 * scenario["speed"]}

    expected = frame.with_columns(double=2 * pl.col("speed"))
    named = {row.pop("scenario"): row for row in frame.to_dicts()}
    forms = [
        named,
        columns,
        frame.lazy(),
        frame.to_dicts(),
        pd.DataFrame(columns),
        tmp_path / "s.csv",
    ]
    for number, form in enumerate(forms):
        table = run_here(echo, {"v1": {}}, form, tmp_path / str(number))
        assert_frame_equal(table.drop("candidate", "error"), expected)


def test_mixed_numpy_scalars_are_kept_whole(tmp_path):
    assert run_here(draw, GRID, {"v": [np.int64(0), 0.5]}, tmp_path)["v"].to_list() == [0, 0.5] * 2


def test_nested_columns_reach_the_simulator_but_not_the_trials(tmp_path):
    table = run_here(lambda _, s, __: {"x": sum(s["route"])}, GRID, [{"route": [1, 2]}], tmp_path)
    assert table.row(0) == ("gain=1", 0, 1, 3, None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"candidates": {}}, "Give settings by name"),
        ({"candidates": {"gain": []}}, "Give settings by name"),
        ({"candidates": {"gain": [1, 1.0]}}, "2 candidates are called 'gain=1'"),
        ({"scenarios": 0}, "no scenarios"),
        ({"scenarios": 2.5}, "Give a count"),
        ({"scenarios": [0.5]}, "not whole numbers or text"),
        ({"scenarios": [1, 2, 1]}, "Row 3 .* repeats the label 1"),
        ({"scenarios": {"error": [1]}}, "column 'error'"),
        ({"candidates": {"gain": (0.0, 2.0)}}, r"use tw.tune.*\[0.0, 2.0\]"),
        ({"timeout": 0}, "`timeout` is 0"),
        ({"watch": "absent/*.map"}, "no file or folder"),
        ({"workers": 0}, "`workers` is 0"),
        ({"batch": True}, "`batch` is True"),
        ({"scheduler": "somewhere"}, "not both"),
        ({"defaults": {"wieght": "w"}}, "Did you mean 'weight'"),
        ({"simulate": lambda *_: 3}, "returned 3. Return a dict"),
        ({"simulate": lambda *_: {"x": [1, 2]}}, "for 'x'. Return one number"),
        ({"simulate": lambda *_: {"x": 1}, "batch": 2}, "an array of 2 values"),
        ({"simulate": lambda *_: {"error": 0.1}}, "Rename the metric"),
        ({"simulate": lambda: 1}, "All 6 trials raised, the first with TypeError"),
        ({"candidates": {"a": threading.Lock()}, "workers": 2}, "cannot be copied"),
        ({"candidates": {"a": threading.Lock()}}, "cannot be copied"),
    ],
)
def test_bad_input_is_explained(tmp_path, change, message):
    arguments = {"simulate": draw, "candidates": GRID, "scenarios": 3, "out": tmp_path}
    with pytest.raises(tw.InputError, match=message):
        run_here(**arguments | change)


def test_the_report_needs_only_a_metric_and_counts_what_raised(tmp_path):
    def fragile(settings, scenario, rng):
        return {"success": 1 / (scenario["speed"] % 20) < settings["gain"] / 10}

    run_here(fragile, GRID, {"speed": range(60)}, tmp_path, note="Made up.")
    analysis = tw.analyze(tmp_path, maximize="success")
    assert analysis.options.scenario == ("scenario",)
    assert analysis.options.conditions == ("speed",)
    assert analysis.estimates["empty"].to_list() == [3, 3]
    assert "Made up." in analysis.caveats
    assert any("raised" in caveat and "6" in caveat for caveat in analysis.caveats)
