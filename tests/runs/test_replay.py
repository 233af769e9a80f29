import numpy as np
import polars as pl
import pytest

import trialwise as tw
from tests.runs.support import run_here
from trialwise.examples import collision_avoidance

GRID = {"gain": [1, 2]}


def walk(settings, scenario, rng):
    path = settings["gain"] * rng.normal(size=(*np.shape(scenario), 7)).cumsum(-1)
    return {"end": path[..., -1], "path": path, "plan": np.stack([path, -path], -1)}


@pytest.mark.parametrize("batch", [None, 7])
def test_every_stored_trial_comes_again_with_its_arrays(tmp_path, batch):
    table = run_here(walk, GRID, range(20, 30), tmp_path, batch=batch, rng=3)
    assert table.columns == ["candidate", "scenario", "gain", "end", "error"]
    for candidate, scenario, end in table["candidate", "scenario", "end"].rows():
        trial = tw.replay(walk, tmp_path, candidate=candidate, scenario=scenario)
        assert trial["end"] == trial["path"][-1] == end
        assert trial["plan"].shape == (7, 2)
        assert not trial.differences


def test_the_chart_overlays_another_candidate(tmp_path):
    run_here(walk, GRID, 2, tmp_path)
    both = tw.replay(walk, tmp_path, candidate="gain=1", scenario=1, against="gain=2")
    panels = tw.plot(both).to_dict()["vconcat"]
    assert [it["encoding"]["y"]["title"].strip() for it in panels] == ["path", "plan[0]", "plan[1]"]
    one = tw.replay(walk, tmp_path, candidate="gain=1", scenario=1)
    assert tw.plot(one, both.against).to_dict() == tw.plot(both).to_dict()
    drawn = [row["y"] for row in tw.plot(both, y="path").data["values"]]
    assert drawn == pytest.approx([*one["path"], *2 * one["path"]])
    with pytest.raises(tw.InputError, match="Did you mean 'path'"):
        tw.plot(both, y="paht")


def test_settings_come_back_in_their_own_types(tmp_path):
    seen = []

    def note(settings, scenario, rng):
        seen.append(settings)
        return {"x": 1}

    settings = {"a": (1, [2]), "b": np.eye(2, dtype="f4"), "c": tmp_path, "d": -np.inf, "e": None}
    run_here(note, {"v1": settings}, 1, tmp_path)
    tw.replay(note, tmp_path, scenario=0)
    assert repr(seen[-1]) == repr(settings)


def test_objects_must_be_given_again_and_a_difference_is_told(tmp_path):
    def apply(policy, scenario, rng):
        return {"x": policy(scenario)}

    run_here(apply, {"a": abs}, [-3], tmp_path)
    with pytest.raises(tw.InputError, match="`candidates`"):
        tw.replay(apply, tmp_path, scenario=-3)
    assert tw.replay(apply, tmp_path, scenario=-3, candidates={"a": abs})["x"] == 3
    with pytest.warns(UserWarning, match="x was 3 and is now -3"):
        tw.replay(apply, tmp_path, scenario=-3, candidates={"a": int})
    with pytest.raises(TypeError):
        tw.replay(apply, tmp_path, scenario=-3, candidates={"a": len})


@pytest.mark.parametrize(
    ("which", "message"),
    [
        ({"candidate": "gain=1", "scenario": 2}, "from 0 to 1"),
        ({"candidate": "gain=3", "scenario": 0}, "no candidate 'gain=3'"),
        ({"scenario": 0}, "Name the candidate"),
    ],
)
def test_an_unknown_trial_is_explained(tmp_path, which, message):
    run_here(walk, GRID, 2, tmp_path)
    with pytest.raises(tw.InputError, match=message):
        tw.replay(walk, tmp_path, **which)


def test_a_collision_shows_in_the_tracks_of_the_example(tmp_path):
    table = pl.read_parquet(collision_avoidance.run_study(tmp_path, 300) / "*.parquet")
    assert (table["collision"] == (table["margin_ft"] < 0)).all()
    level = table.filter("collision", "alert", vertical_rate_fpm=0).sort("margin_ft")
    name, label = level["candidate", "scenario"].row(0)
    trial = tw.replay(collision_avoidance.simulate, tmp_path, candidate=name, scenario=label)
    [closest] = np.flatnonzero(trial["time_s"] == 0)
    assert trial["range_ft"][closest] == trial["range_ft"].min() < 500
    assert abs(trial["intruder_above_ft"][closest]) < 100
