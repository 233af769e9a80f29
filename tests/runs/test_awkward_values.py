import enum
from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest

import trialwise as tw
from tests.runs.support import run_here

PARAMETERS = {"drag": [1, 2]}
LOG = []


@dataclass(slots=True)
class Slotted:
    x: object


@pytest.mark.parametrize(
    ("returned", "batch", "stored"),
    [
        ({"x": np.ma.masked}, None, [None, None]),
        ({"x": pd.NA}, None, [None, None]),
        ({"x": enum.Enum("Status", "crashed").crashed}, None, ["crashed", "crashed"]),
        (namedtuple("Result", "x")(3), None, [3, 3]),
        (Slotted(3), None, [3, 3]),
        ({"x": np.ma.masked_equal([5, 6], 5)}, 2, [None, 6]),
        (pd.DataFrame({"x": [5, 6]}), 2, [5, 6]),
        (pl.DataFrame({"x": [5, 6]}), 2, [5, 6]),
    ],
)
def test_what_a_simulator_may_return(tmp_path, returned, batch, stored):
    assert run_here(lambda *_: returned, ["a"], 2, tmp_path, batch=batch)["x"].to_list() == stored


def test_pandas_grids_and_labels(tmp_path):
    scenarios = pd.DataFrame({"v": [1, 2]}, pd.Index(["p", "q"], name="scenario"))
    grid = {"gain": pd.Series([10])}
    table = run_here(lambda c, s, _: {"x": c["gain"] * s["v"]}, grid, scenarios, tmp_path)
    assert table["candidate", "scenario", "x"].rows() == [
        ("gain=10", "p", 10),
        ("gain=10", "q", 20),
    ]


@pytest.mark.parametrize("holder", [pd.DataFrame, pl.DataFrame, pl.Series, Slotted])
def test_a_change_deep_within_large_settings_is_refused(tmp_path, holder):
    def run(values):
        return run_here(lambda *_: {"x": 1}, {"a": {"table": holder(values)}}, 1, tmp_path)

    assert run(np.zeros(5000)).equals(run(np.zeros(5000)))
    with pytest.raises(tw.InputError, match="different candidate"):
        run(np.eye(1, 5000, 2000)[0])


def test_global_parameters_count_and_logs_do_not(tmp_path, monkeypatch):
    def simulate(settings, scenario, rng):
        LOG.append(scenario)
        return {"x": PARAMETERS["drag"][0]}

    run_here(simulate, ["a"], 1, tmp_path)
    assert len(run_here(simulate, ["a"], 2, tmp_path)) == 2
    monkeypatch.setitem(PARAMETERS, "drag", [3, 2])
    with pytest.raises(tw.InputError, match=r"PARAMETERS has changed"):
        run_here(simulate, ["a"], 3, tmp_path)
