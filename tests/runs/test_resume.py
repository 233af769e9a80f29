import errno
import json
import os
import shutil
from functools import partial
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import trialwise as tw
from tests.runs.support import SIMULATOR, is_alive, run_here, started, trials, wait_for
from trialwise.cli import main
from trialwise.tables.run_folder import VERSION, read_run

GRID = {"gain": [1, 2]}
VERSION_1 = Path(__file__).with_name("version-1")


@pytest.fixture
def logged():
    calls = []

    def simulate(settings, scenario, rng):
        calls.append((settings["gain"], scenario))
        return {"x": rng.random()}

    return simulate, calls


def test_a_killed_run_resumes_to_the_table_of_an_unbroken_one(tmp_path):
    (tmp_path / "sim.py").write_text(SIMULATOR)
    (tmp_path / "slow").touch()
    log, out = tmp_path / "calls.log", tmp_path / "runs"
    command = ["trialwise", "run", "sim:slow", "--grid", "gain=1,2", "--scenarios", "300", "--out"]
    with started(*command, out, "--workers", 2, cwd=tmp_path):
        wait_for(lambda: len(list(out.glob("*.parquet"))) >= 2)
    workers = set(map(int, log.read_text().split()))
    wait_for(lambda: not any(map(is_alive, workers)))

    kept = sum(len(pl.read_parquet(file)) for file in read_run(out).files)
    assert f"only {kept} of its 600 trials" in read_run(out).incomplete[0]
    log.unlink()
    (tmp_path / "slow").unlink()
    with started(*command, out, "--workers", 2, cwd=tmp_path) as resumed:
        assert resumed.wait() == 0
    assert 0 <= len(log.read_text().split()) - (600 - kept) <= 12  # a few are run again
    assert read_run(out).incomplete == ()

    with started(*command, "unbroken", "--workers", 1, cwd=tmp_path) as unbroken:
        assert unbroken.wait() == 0
    assert_frame_equal(trials(out), trials(tmp_path / "unbroken"))


def test_adding_candidates_and_scenarios_does_only_the_new_work(tmp_path, logged):
    simulate, calls = logged
    run_here(simulate, {"gain": [1]}, 2, tmp_path / "a")
    calls.clear()
    grown = run_here(simulate, GRID, [2, 1, 0], tmp_path / "a")
    assert calls[:2] == [(1, 1), (1, 0)]  # the check of what is stored
    assert set(calls[2:]) == {(1, 2), (2, 0), (2, 1), (2, 2)}
    calls.clear()
    assert_frame_equal(grown, run_here(simulate, {"gain": [2]}, 1, tmp_path / "a", force=True))
    assert calls == []
    assert_frame_equal(grown, run_here(simulate, GRID, 3, tmp_path / "b"))


def second_draw(settings, scenario, rng):
    return {"x": rng.random((2, len(scenario)))[1]}


def test_a_grown_batched_run_equals_one_made_at_once(tmp_path):
    for count in (3, 15, 20, 32):
        grown = run_here(second_draw, GRID, count, tmp_path / "grown", batch=10)
    assert_frame_equal(grown, run_here(second_draw, GRID, 32, tmp_path / "once", batch=10))


def test_a_batched_run_grown_for_one_candidate_keeps_the_others_and_pairs_them(tmp_path):
    first = run_here(second_draw, {"gain": [1]}, 15, tmp_path, batch=10)
    run_here(second_draw, {"gain": [2]}, 32, tmp_path, batch=10)
    one, two = run_here(second_draw, GRID, 32, tmp_path, batch=10).partition_by("candidate")
    assert_frame_equal(one[:15], first)
    assert one["x"].equals(two["x"])
    assert one["x"].n_unique() == 32


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"candidates": {"v1": {"gain": 2}}}, "candidate 'v1': gain was 1 and is now 2"),
        ({"simulate": lambda *_: {"x": 2}}, "simulator: the code of the function has changed"),
        ({"scenarios": {"speed": [1, 2.5, 3]}}, "speed = 2.0 in scenario 1, not 2.5"),
        ({"scenarios": {"wind": [1, 2]}}, "with the columns"),
        ({"scenarios": {"speed": [[1], [2]]}}, "other types"),
        ({"rng": 1}, "rng 0, not 1"),
        ({"batch": 2}, "batch None, not 2"),
    ],
)
def test_resuming_with_other_settings_is_refused_and_changes_nothing(tmp_path, change, message):
    arguments = {
        "simulate": lambda *_: {"x": 1},
        "candidates": {"v1": {"gain": 1}},
        "scenarios": {"speed": [1, 2]},
        "out": tmp_path,
    }
    run_here(**arguments)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(tw.InputError, match=message):
        run_here(**arguments | change)
    assert before == {file: file.read_bytes() for file in tmp_path.iterdir()}


def test_retry_with_a_mended_simulator(tmp_path):
    assert run_here(lambda _, i, __: {"x": 2 // i}, GRID, 3, tmp_path)["error"].count() == 2
    mended = partial(run_here, lambda _, i, __: {"x": 2 // max(i, 1)}, GRID, 3, tmp_path)
    assert mended(force=True)["error"].count() == 2
    assert mended(retry=True)["x"].to_list() == [2, 2, 1] * 2


def test_a_run_without_one_result_may_start_again(tmp_path):
    with pytest.raises(tw.InputError, match="All 4 trials raised"):
        run_here(lambda *_: {"x": 1 / 0}, GRID, 2, tmp_path)
    assert trials(tmp_path)["error"].count() == 4
    assert run_here(lambda *_: {"x": 1}, GRID, 2, tmp_path)["x"].sum() == 4


def test_one_folder_takes_one_run_at_a_time(tmp_path, logged):
    def intruder(settings, scenario, rng):
        with pytest.raises(tw.InputError, match="Another run is writing"):
            run_here(logged[0], GRID, 1, tmp_path)
        return {"refused": True}

    assert run_here(intruder, {"v1": {}}, 1, tmp_path)["refused"].item()


def test_a_folder_of_other_data_is_left_alone(tmp_path, logged):
    (tmp_path / "mine.parquet").touch()
    with pytest.raises(tw.InputError, match="holds other data"):
        run_here(logged[0], GRID, 1, tmp_path)
    assert len(list(tmp_path.iterdir())) == 1


def test_a_full_disk_exits_2_and_the_run_resumes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    command = ["run", "--command", """printf '{"x": %s}' {seed}""", "--grid", "a=1,2,3"]
    command += ["--scenarios", "4", "--workers", "1", "--out"]
    sync = os.fsync

    def full(file):
        if list(Path("runs").glob("*.parquet")):
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(file)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert main([*command, "runs"]) == 2
    assert "The disk is full" in capsys.readouterr().err
    assert len(trials("runs")) == 4
    assert not Path("runs/_draft").exists()
    assert main([*command, "runs"]) == main([*command, "unbroken"]) == 0
    assert_frame_equal(trials("runs"), trials("unbroken"))


def skilled(settings, scenario, rng):
    """The simulator of the stored folders."""
    if scenario["speed"] == 0:
        raise ZeroDivisionError
    return {"success": scenario["speed"] <= settings["skill"], "luck": rng.random()}


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_stored_folder_of_each_version_opens_resumes_and_replays(tmp_path, version):
    stored = Path(__file__).with_name(f"version-{version}")
    analysis = tw.analyze(stored, maximize="success")
    assert dict(analysis.estimates["candidate", "events"].rows()) == {"skill=3": 3, "skill=5": 5}
    assert analysis.estimates["empty"].to_list() == [1, 1]
    assert not tw.replay(skilled, stored, candidate="skill=5", scenario=4).differences

    folder = shutil.copytree(stored, tmp_path / "copy")
    grid, speeds = {"skill": [3, 5, 4]}, {"speed": range(9)}
    with pytest.raises(tw.InputError, match="different simulator"):
        run_here(lambda *given: skilled(*given) | {"luck": 0.5}, grid, speeds, folder)
    grown, fresh = (run_here(skilled, grid, speeds, out) for out in (folder, tmp_path / "fresh"))
    assert_frame_equal(grown.drop("error"), fresh.drop("error"))
    assert read_run(folder).manifest.version == VERSION


def test_version_1_is_cleared_of_globals_and_secrets_and_still_checks_settings(tmp_path):
    folder = shutil.copytree(VERSION_1, tmp_path / "copy")
    manifest = json.loads((folder / "_run.json").read_text())
    manifest["simulator"]["PASSWORD"] = "hunter2"
    for settings in manifest["candidates"].values():
        settings |= {"token": "hunter2", "size": [1, 2], "law": {"code": "0", "defaults": []}}
    (folder / "_run.json").write_text(json.dumps(manifest))
    settings = {"skill": 3, "token": "hunter2", "size": (1, 2), "law": abs}
    resume = partial(run_here, skilled, scenarios={"speed": range(8)}, out=folder)
    with pytest.raises(tw.InputError, match=r"size\.1 was 2 and is now 3"):
        resume({"skill=3": settings | {"size": (1, 3)}})
    resume({"skill=3": settings})
    assert "hunter2" not in (folder / "_run.json").read_text()
    resume({"skill=5": settings | {"skill": 5}})


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("_run.json", '{"version": 99}', "Upgrade trialwise"),
        ("_run.json", "{", "is damaged"),
        ("trials-0000-000000001-000000002.parquet", "", "some of the same trials"),
    ],
)
def test_an_unreadable_folder_is_explained(tmp_path, name, text, message):
    folder = shutil.copytree(VERSION_1, tmp_path / "copy")
    (folder / name).write_text(text)
    with pytest.raises(tw.InputError, match=message):
        read_run(folder)
