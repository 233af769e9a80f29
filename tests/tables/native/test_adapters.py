import gzip
import io
import json
import sys

import numpy as np
import polars as pl
import pytest

import trialwise as tw
from trialwise.options import Options
from trialwise.tables.native import recognise
from trialwise.tables.read.text import File

MONITOR = '#{"t_start": 1.5, "env_id": "Pendulum-v1"}\nr,l,t\n'


def read_native(path):
    return recognise.read_native(File(path.name, path), Options())


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), newline="")
    return path


def by_candidate(analysis, metric, *columns):
    rows = analysis.estimates.filter(metric=metric).select("candidate", *columns).rows()
    return {name: values if len(values) > 1 else values[0] for name, *values in rows}


def route(name, score=100.0, completion=100.0, status="Completed", **events):
    kinds = ("collisions_layout", "collisions_vehicle", "red_light", "min_speed_infractions")
    return {
        "route_id": name,
        "status": status,
        "infractions": {kind: ["event"] * events.get(kind, 0) for kind in kinds},
        "scores": {"score_route": completion, "score_penalty": 1, "score_composed": score},
        "meta": {"route_length": 2000, "duration_game": 1, "duration_system": 1},
    }


def leaderboard(*records, planned=None):
    progress = [len(records), planned or len(records)]
    return {"_checkpoint": {"progress": progress, "records": list(records)}}


def test_sb3_monitors(data):
    analysis = tw.analyze(str(data / "sb3/*/0.monitor.csv"), maximize="r")
    found = by_candidate(analysis, "r", "estimate", "n")
    assert found["ppo"] == pytest.approx([242.1189, 369], abs=1e-4)
    assert found["a2c"] == pytest.approx([155.7506, 297], abs=1e-4)
    assert found["dqn"] == pytest.approx([154.3816, 200], abs=1e-4)
    assert analysis.comparisons.filter(a="a2c", b="dqn")["verdict"].item() == "undecided"
    assert not any("trains" in caveat for caveat in analysis.caveats)


def test_lerobot_needs_no_option(data):
    found = by_candidate(tw.analyze(data / "lerobot"), "success", "events", "n")
    expected = {"upstream": 131, "diffusion": 48, "act": 2, "smolvla": 0}
    assert found == {name: [successes, 200] for name, successes in expected.items()}


def test_carla_equals_the_flattened_routes(data):
    flat = pl.read_csv(data / "carla/trials.csv", infer_schema_length=None)
    kept = []
    for path in sorted((data / "carla/raw").glob("*/*.json")):
        for ours in read_native(path).frame.to_dicts():
            (theirs,) = flat.filter(policy=path.parent.name, route_id=ours["route_id"]).to_dicts()
            kept.append(dict(theirs))
            del theirs["policy"]
            theirs["weather_id"] = str(theirs["weather_id"])
            assert {name: ours[name] for name in theirs} == theirs
    assert len(kept) == 61

    raw = tw.analyze(data / "carla/raw")
    plain = tw.analyze(
        pl.DataFrame(kept), candidate="policy", scenario="route_id", maximize="success"
    )
    columns = ("observed", "estimate", "low", "high", "n")
    for name, values in by_candidate(plain, "success", *columns).items():
        assert by_candidate(raw, "success", *columns)[name] == pytest.approx(values)
    assert any("3 " in caveat and "record" in caveat for caveat in raw.caveats)


def test_carla_counts_infractions_and_distance(tmp_path):
    records = leaderboard(
        route("a", min_speed_infractions=3),
        route("b", 42, collisions_vehicle=2, collisions_layout=1),
        route("c", 25, 25, "Failed - Agent got blocked"),
        route("d", status="Perfect"),
        route("e", 0, 0, "Failed", collisions_vehicle=1),
    )
    path = write(tmp_path / "results.json", records)
    frame = read_native(path).frame
    assert frame["success"].to_list() == [True, False, False, True, False]
    assert frame["km"].to_list() == [2, 2, 0.5, 2, 0.001]
    rate = tw.analyze(path).estimates.filter(metric="collisions per km")["observed"].item()
    assert rate == pytest.approx(4 / 6.501)


def test_carla_score_with_absent_routes_as_zero(tmp_path):
    records = leaderboard(route("a"), route("b", 60), route("c", 0, 0, "Started"), planned=5)
    path = write(tmp_path / "results.json", records)
    unsaid = tw.analyze(path)
    assert unsaid.estimates["estimate"][0] == pytest.approx(80)
    assert any("`planned=" in caveat for caveat in unsaid.caveats)
    assert any("never finished" in caveat for caveat in unsaid.caveats)
    assert not any("`planned=" in caveat for caveat in tw.analyze(path, planned=5).caveats)
    scored = tw.analyze(path, planned=5, missing={"score_composed": 0})
    assert scored.estimates["estimate"][0] == pytest.approx(160 / 5)


def test_carla_repetitions_of_a_route_are_one_unit(tmp_path):
    routes = [route(f"Route_{i}_rep{j}", 10 * i + j) for i in range(6) for j in range(3)]
    analysis = tw.analyze(write(tmp_path / "results.json", leaderboard(*routes)))
    assert analysis.estimates["units"][0] == 6


def test_bench2drive_merged_file_does_not_count_routes_twice(tmp_path):
    routes = [route(f"Route_{i}_rep0", 10 * i) for i in range(4)]
    for policy in "ab":
        for index, record in enumerate(routes):
            write(tmp_path / policy / f"{index}.json", leaderboard(record))
        write(tmp_path / policy / "merged.json", {"_checkpoint": {"records": routes}})
    assert by_candidate(tw.analyze(tmp_path), "success", "n") == {"a": 4, "b": 4}


def test_both_lerobot_layouts_read_together(tmp_path):
    outcomes = [True, False, True, True]
    metrics = {"sum_rewards": [1, 2.5, 3, 4], "max_rewards": [1] * 4, "successes": outcomes}
    task = {"task_group": "pusht", "task_id": 0, "metrics": metrics | {"video_paths": ["0.mp4"]}}
    episodes = [
        {"episode_ix": i, "sum_reward": 1.5, "max_reward": 1, "success": i == 0, "seed": 1000 + i}
        for i in range(5)
    ]
    new = write(tmp_path / "new/eval_info.json", {"per_task": [task]})
    write(tmp_path / "old/eval_info.json", {"per_episode": episodes, "aggregated": {}})
    found = by_candidate(tw.analyze(tmp_path), "success", "events", "n")
    assert found == {"new": [3, 4], "old": [1, 5]}
    assert read_native(new).frame["video"].to_list() == ["0.mp4", None, None, None]


def test_lerobot_tasks_count_equally(tmp_path):
    def task(number, successes):
        rewards = [0.0] * len(successes)
        metrics = {"sum_rewards": rewards, "max_rewards": rewards, "successes": successes}
        return {"task_group": "libero", "task_id": number, "metrics": metrics}

    results = {"per_task": [task(0, [True] * 30), task(1, [False] * 10)]}
    analysis = tw.analyze(write(tmp_path / "eval_info.json", results))
    assert analysis.estimates["estimate"].item() == pytest.approx(0.5)


def test_evaluations_keep_checkpoints_apart(tmp_path):
    path = tmp_path / "evaluations.npz"
    results = [[1.0, 2, 3], [10, 20, 30]]
    successes = [[False] * 3, [True, True, False]]
    np.savez(path, timesteps=[500, 1000], results=results, ep_lengths=results, successes=successes)
    assert tw.analyze(path).estimates["observed"].to_list() == pytest.approx([20, 2 / 3])
    assert tw.analyze(path, where="l > 0").estimates["observed"][0] == 20
    apart = tw.analyze(path, candidate="timesteps")
    assert by_candidate(apart, "r", "observed") == {"500": 2, "1000": 20}


def test_evaluations_are_never_unpickled(tmp_path):
    class Witness:
        def __reduce__(self):
            return (tmp_path / "unpickled").touch, ()

    path = tmp_path / "evaluations.npz"
    np.savez(path, timesteps=[1], results=np.array([[Witness()]], dtype=object))
    with pytest.raises(tw.InputError, match=r"evaluations\.npz"):
        tw.analyze(path)
    assert not (tmp_path / "unpickled").exists()


def test_monitor_with_extras_and_blank_lines(tmp_path):
    text = MONITOR.replace("r,l,t", "r,l,t,is_success") + "1,2,3,True\r\r\n3,2,4,False\r\r\n"
    analysis = tw.analyze(write(tmp_path / "monitor.csv", text))
    assert analysis.estimates["observed"].to_list() == [2, 0.5]


def test_a_training_log_is_called_out(tmp_path):
    episodes = "".join(f"{i + i % 7},1,{i}\n" for i in range(90))
    analysis = tw.analyze(write(tmp_path / "monitor.csv", MONITOR + episodes))
    assert any("trains" in caveat for caveat in analysis.caveats)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("monitor.csv", MONITOR + "1,2,3\n4,5", "line 4: 2 cells"),
        ("monitor.csv", MONITOR + "1,2,3\nx,5,6", "line 4, column 'r'"),
        ("results.json", json.dumps(leaderboard(route("a")))[:-20], "cut short"),
        ("results.json", leaderboard({"status": "Completed"}), "lacks the field"),
        ("evaluations.npz", "not an archive", "corrupt"),
    ],
)
def test_broken_files_are_refused_by_name(tmp_path, name, content, message):
    with pytest.raises(tw.InputError, match=f"{name}.*{message}"):
        read_native(write(tmp_path / name, content))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "r,l,t\n1,2,3\n"),
        ("a.json", '[{"per_task": 1}]'),
        ("a.json", '{"per_task": 1}\n{"per_task": 2}\n'),
        ("a.json", '{"per_episode": [{"reward": 1}]}'),
    ],
)
def test_other_files_are_left_to_the_plain_reader(tmp_path, name, content):
    assert read_native(write(tmp_path / name, content)) is None


def test_results_may_be_gzipped_or_piped(tmp_path, monkeypatch):
    packed = gzip.compress(json.dumps(leaderboard(route("a"), route("b", 60))).encode())
    (path := tmp_path / "results.json.gz").write_bytes(packed)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
    for source in (path, "-"):
        assert tw.analyze(source).estimates["observed"][0] == 80


def test_a_monitor_file_saved_by_a_spreadsheet(tmp_path):
    about = '"#{""t_start"": 1.5, ""env_id"": ""Pendulum-v1""}";;\r\n'
    path = tmp_path / "monitor.csv"
    path.write_bytes((about + "R;L;T\r\n1,5;2;3\r\n;;\r\n1.000;2;4\r\n").encode("utf-16"))
    frame = read_native(path).frame
    assert frame.select("r", "env_id").rows() == [(1.5, "Pendulum-v1"), (1000, "Pendulum-v1")]


def test_a_simulator_crash_is_no_result_but_an_agents_is_a_zero(tmp_path):
    crashes = [route(who, 0, 0, f"Failed - {who} crashed") for who in ("Simulation", "Agent")]
    path = write(tmp_path / "results.json", leaderboard(route("a"), route("b", 50), *crashes))
    analysis = tw.analyze(path)
    assert by_candidate(analysis, "score_composed", "observed", "empty") == {"all": [50, 1]}
    assert "simulator crashed on 1" in analysis.provenance["incomplete"][0]
    assert not tw.analyze(path, missing={"success": 0}, require="success > 0.1").provenance[
        "incomplete"
    ]


def test_a_leaderboards_own_totals_show_absent_routes(tmp_path):
    records = {"_checkpoint": {"records": [route("a"), route("b", 60)]}}
    path = write(tmp_path / "merged.json", records | {"driving score": 160 / 220})
    assert "own totals are over 220" in tw.analyze(path).provenance["incomplete"][0]
    zeros = {"score_composed": 0, "success": 0}
    for missing, is_incomplete in (({}, True), (zeros, False)):
        analysis = tw.analyze(path, planned=220, missing=missing, require="success < 0.9")
        assert bool(analysis.provenance["incomplete"]) == is_incomplete
    whole = write(tmp_path / "whole.json", records | {"driving score": 80, "success rate": 1})
    assert not tw.analyze(whole).provenance["incomplete"]


def test_a_folder_for_each_route_is_one_system(tmp_path):
    for i in range(101, 105):
        write(tmp_path / str(i) / "result.json", leaderboard(route(f"Route_{i}_rep0", i)))
    assert by_candidate(tw.analyze(tmp_path), "score_composed", "observed") == {"all": 102.5}


def test_successes_that_only_some_episodes_recorded(tmp_path):
    path = tmp_path / "evaluations.npz"
    np.savez(path, timesteps=[1000], results=[[1.0, 2, 3, 4, 5]], successes=[[True] * 3])
    analysis = tw.analyze(path)
    assert analysis.estimates.select("metric", "observed").rows() == [("r", 3)]
    assert any("`is_success` is left out" in caveat for caveat in analysis.caveats)


def test_environments_are_tasks(tmp_path):
    runs = [("a", "Reach-v1", 10), ("a", "Arcade-v4", 5000), ("b", "Reach-v1", 20)]
    for name, env, mean in runs:
        (folder := tmp_path / name / f"{env}_1").mkdir(parents=True)
        np.savez(folder / "evaluations.npz", timesteps=[9], results=[mean + np.linspace(-2, 2, 20)])
    a, difference = tw.analyze(tmp_path).comparisons.select("a", "difference").row(0)
    assert (a, difference) == ("b", pytest.approx(10))
