import numpy as np
import polars as pl

import trialwise as tw


def test_the_worst_trials_are_the_lowest_scores_with_their_videos():
    score = np.random.default_rng(0).permutation(40)
    trials = pl.DataFrame({"id": range(40), "policy": ["a", "b"] * 20, "score": score})
    trials = trials.with_columns(video=pl.format("clips/{}.mp4", "id"))
    listed = tw.analyze(trials, candidate="policy", maximize="score").worst
    lowest = trials.sort("policy", "score").group_by("policy", maintain_order=True).head(5)
    assert listed.select("candidate", "trial", "value", "links").rows() == [
        (policy, str(id), score, [video]) for policy, id, score, video in lowest.rows()
    ]


def test_only_failures_are_listed_and_those_with_a_video_come_first():
    trials = {"id": list("abcd"), "ok": [1, 0, 0, 1], "video": ["a.mp4", None, "c.mp4", "d.mp4"]}
    listed = tw.analyze(pl.DataFrame(trials), maximize="ok").worst
    assert listed.select("trial", "links").rows() == [("c", ["c.mp4"]), ("b", [])]


def test_a_short_drive_with_one_event_does_not_lead_a_rate():
    trials = {"id": list("abcd"), "hits": [1, 30, 5, 0], "miles": [0.01, 100, 1000, 1000]}
    listed = tw.analyze(pl.DataFrame(trials), minimize="hits per miles").worst
    assert listed.select("trial", "value").rows() == [("b", 0.3), ("a", 100), ("c", 0.005)]


def test_regressions_average_repeats_and_respect_the_margin():
    rows = [
        *[("old", task, route, 10.0, "old.log") for task in "xy" for route in "abc"],
        ("new", "x", "a", 11.0, "1.log"),
        ("new", "x", "a", 17.0, "2.log"),
        ("new", "x", "b", 10.5, "3.log"),
        ("new", "y", "a", 5.0, "4.log"),
        ("new", "y", "b", 20.0, "5.log"),
        ("new", "y", "d", 99.0, "6.log"),
    ]
    trials = pl.DataFrame(rows, ["policy", "town", "route", "time", "log"], orient="row")
    options = {"candidate": "policy", "task": "town", "scenario": "route", "baseline": "old"}
    listed = tw.analyze(trials, minimize="time", margin={"time": 1}, **options).regressions
    assert listed.rows() == [
        ("new", "time", "y / b", 20, 10, ["5.log"], "town=y, route=b", "row 10"),
        ("new", "time", "x / a", 14, 10, ["2.log"], "town=x, route=a", "row 7"),
    ]


def test_every_change_is_counted_and_unsolved_scenarios_are_named():
    old, new = np.arange(60) < 40, (np.arange(60) >= 20) & (np.arange(60) < 58)
    trials = {"policy": ["old"] * 120 + ["new"] * 120, "map": "x", "route": [*range(60)] * 4}
    trials = pl.DataFrame(trials | {"ok": np.concatenate([old, old, new, new])})
    options = {"candidate": "policy", "scenario": ["map", "route"], "baseline": "old"}
    analysis = tw.analyze(trials, maximize="ok", **options)
    assert analysis.changes.rows() == [("new", "ok", 20, 18, 60)]
    assert analysis.regressions["place"].to_list() == [
        f"map=x, route={i}" for i in sorted(range(20), key=str)
    ]
    never = analysis.unsolved.filter("everyone", candidate="new")
    assert never.select("place", "n").rows() == [("map=x, route=58", 2), ("map=x, route=59", 2)]
    assert analysis.worst.filter(candidate="new").select("scenario", "row").row(0) == (
        "map=x, route=0",
        "row 120",
    )
