"""The interface for callers that choose their own trials."""

import os

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import trialwise as tw
from tests.runs.support import run_here, trials
from trialwise.runs.session import open_run
from trialwise.tables.run_folder import read_run, run_of

CANDIDATES = {"low": {"gain": 1}, "high": {"gain": 2}}
CALLS = []


def draw(settings, scenario, rng):
    CALLS.append(1)
    assert "ratio" not in scenario
    return {"x": settings["gain"] * rng.random(np.shape(scenario["at"])) + scenario["at"]}


def climb(out, rounds=6, shift=0, **options):
    """Each round's scenarios follow from the last round's trials, and `low` leaves early."""
    options = {"workers": 1, "progress": False, "hidden": ["ratio"], "probe": False} | options
    with open_run(draw, out, kind="climb", **options) as session:
        session.add_candidates(CANDIDATES)
        seen, at = [], 0.0
        for turn in range(rounds):
            new = session.add_scenarios({"at": at + np.arange(3), "ratio": np.ones(3)})
            seen.append(session.trials(["low", "high"][turn > 2 :], new))
            at = seen[-1]["x"].mean() + shift
        session.save(defaults={"maximize": ["x"]}, record={"rounds": rounds})
        if rounds == 6:
            session.finish()
    return pl.concat(seen)


@pytest.mark.parametrize("batch", [None, 2])
def test_a_caller_resumes_by_replaying_itself(tmp_path, batch):
    whole = climb(tmp_path / "whole", batch=batch, workers=1 if batch else 2)
    assert_frame_equal(whole, trials(tmp_path / "whole"), check_row_order=False)
    assert whole.columns == ["candidate", "scenario", "at", "ratio", "x", "error"]

    climb(tmp_path / "cut", rounds=4, batch=batch)
    assert "unfinished" in read_run(tmp_path / "cut").incomplete[0]
    CALLS.clear()
    assert_frame_equal(climb(tmp_path / "cut", batch=batch, force=True), whole)
    assert len(CALLS) == (4 if batch else 6)

    run = run_of(next((tmp_path / "cut").glob("*.parquet")))
    assert (run.incomplete, run.manifest.record) == ((), {"rounds": 6})
    assert (run.defaults["conditions"], run.defaults["maximize"]) == (["at"], ["x"])


def test_other_choices_and_other_callers_are_refused(tmp_path):
    climb(tmp_path)
    with pytest.raises(tw.InputError, match=r"at = .* in scenario 3"):
        climb(tmp_path, shift=1)
    with pytest.raises(tw.InputError, match="holds a climb, not a run"):
        run_here(draw, CANDIDATES, 1, tmp_path)


def test_rows_come_in_the_order_asked(tmp_path):
    with open_run(draw, tmp_path, kind="any", workers=1, progress=False) as session:
        session.add_candidates(CANDIDATES)
        session.add_scenarios({"at": range(9)})
        some = session.trials(["high", "low"], [7, 2, 3, 7])
        every = session.trials(["low", "high"], range(9))
    assert_frame_equal(some, every[[16, 11, 12, 16, 7, 2, 3, 7]])


def test_a_stage_shares_the_workers_but_not_the_random_numbers(tmp_path):
    def where(settings, scenario, rng):
        return {"process": os.getpid(), "x": rng.random()}

    def first(session):
        session.add_candidates({"a": {}})
        return session.trials(["a"], session.add_scenarios(pl.DataFrame({"v": [1]})))

    with open_run(where, tmp_path, kind="any", workers=1, timeout=60, progress=False) as session:
        with session.stage("_search") as search:
            searched = first(search)
        final = first(session)
    assert searched["process"].item() == final["process"].item() != os.getpid()
    assert searched["x"].item() != final["x"].item()
    assert len(read_run(tmp_path).files) == len(read_run(tmp_path / "_search").files) == 1
