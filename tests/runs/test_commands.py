import json
import shlex
import sys
from pathlib import Path

import pytest

import trialwise as tw
from tests.runs.support import SIMULATOR, trials
from trialwise.cli import main


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "toy.py").write_text(
        SIMULATOR + "CANDIDATES = {'low': {'gain': 1}}; SEEDS = [1, 2]"
    )
    (tmp_path / "candidates.toml").write_text("[low]\ngain = 1")
    (tmp_path / "broken.json").write_text("{")
    (tmp_path / "scenarios.csv").write_text("scenario\n1\n2\n")
    yield
    sys.modules.pop("toy", None)


def run(words):
    return main(["run", *words.split(), "--out", "runs", "--workers", "1"])


@pytest.mark.parametrize(
    "words",
    [
        "toy:noisy --candidates candidates.toml --scenarios scenarios.csv",
        "toy.py:noisy --candidates toy:CANDIDATES --scenarios toy:SEEDS",
        'toy:noisy --candidates {"low":{"gain":1}} --scenarios scenarios.csv',
    ],
)
def test_run_takes_files_and_python_names(words):
    assert run(words) == 0
    assert trials("runs")["candidate", "steps"].rows() == [("low", 1), ("low", 2)]


def test_run_expands_a_grid_of_typed_values(tmp_path):
    assert run("toy:noisy --grid gain=1,2.5 --grid fast=true --grid map=a --scenarios 1e1") == 0
    stored = json.loads((tmp_path / "runs" / "_run.json").read_text())["candidates"]
    assert stored["gain=2.5 fast=True map=a"] == {"gain": 2.5, "fast": True, "map": "a"}
    assert len(trials("runs")) == 20


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("toy --grid gain=1 --scenarios 2", "MODULE:NAME"),
        ("toy:nosy --grid gain=1 --scenarios 2", "no attribute 'nosy'"),
        ("toy:noisy --scenarios 2", "either --candidates"),
        ("toy:noisy --candidates broken.json --scenarios 2", "cannot be read"),
        ("toy:noisy --grid gain=1 --scenarios absent.csv", "absent.csv"),
        ("toy:noisy --grid gian=1 --scenarios 2", "KeyError: 'gain'"),
    ],
)
def test_bad_usage_exits_2(capsys, words, message):
    assert run(words) == 2
    assert message in capsys.readouterr().err


def test_the_replay_command_of_a_report_works(capsys):
    for simulator in (["toy:noisy"], ["--command", """printf '{"score": %s}' {seed}"""]):
        out = simulator[0].strip("-")[:3]
        arguments = ["--grid", "gain=1,2", "--scenarios", "5", "--workers", "1", "--out", out]
        assert main(["run", *simulator, *arguments]) == 0
        worst = tw.analyze(Path(out).absolute(), maximize="score").worst.row(0, named=True)
        capsys.readouterr()
        assert main(shlex.split(worst["replay"])[1:]) == 0
        shown = capsys.readouterr()
        assert f"{worst['value']:.6g}" in shown.out or f"{worst['value']:.0f}" in shown.out
        assert not shown.err
    assert main(["replay", "toy", "--scenario", "1"]) == 2
    assert "trialwise replay toy:noisy toy --candidate gain=1" in capsys.readouterr().err


def test_the_demo_picks_a_threshold_and_finds_the_slow_pilots(tmp_path, capsys):
    assert main(["demo"]) == 0
    assert "simulated" in capsys.readouterr().out
    assert "simulated" in (tmp_path / "trialwise-demo" / "report.html").read_text()

    assert main(["demo", "--out", "again.json"]) == 0
    report = json.loads((tmp_path / "again.json").read_text())
    [selection] = report["selection"]
    threshold = int(selection["pick"].removeprefix("warn-").removesuffix("s"))
    assert selection["held_out"] == pytest.approx(selection["apparent"], rel=0.3)
    assert sum(row["optimal"] for row in report["frontier"]) > 8
    of_pick = next(row for row in report["estimates"] if row["candidate"] == selection["pick"])
    assert of_pick["one_more_failure"] < 1.5 * of_pick["estimate"]
    rules = [row["rule"] for row in report["failures"] if row["candidate"] == selection["pick"]]
    delays = [float(rule.split()[2]) for rule in rules if rule.startswith("pilot_delay_s >")]
    assert threshold - 10 < delays[0] < threshold
