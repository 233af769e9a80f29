"""What a hunt leaves in its folder, and what it refuses."""

import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

import trialwise as tw
from trialwise.cli.app import main
from trialwise.tables.run_folder import read_manifest

INPUTS = {"x": norm(100, 10), "y": norm()}
ONE = {"one": {"limit": 145}}
QUIET = {"fails": "margin < 0", "workers": 1, "progress": False}


def beam(settings, scenario, rng):
    return {"margin": settings["limit"] - scenario["x"]}


def trials(folder):
    return pl.read_parquet(folder / "*.parquet")


def calls(folder):
    return len(trials(folder)) + len(trials(folder / "_search"))


def risk(folder):
    return trials(folder).select(pl.col("likelihood_ratio") * (pl.col("margin") < 0)).mean().item()


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return tw.hunt(beam, ONE, INPUTS, out=tmp_path_factory.mktemp("plain"), **QUIET)


def test_the_table_alone_gives_the_risk(plain):
    assert risk(plain) == pytest.approx(norm.sf(4.5), rel=0.25)
    assert calls(plain) < 1500


def test_batches_are_a_maximum_and_the_budget_counts_every_call(tmp_path):
    sizes = []

    def counted(settings, scenario, rng):
        assert set(scenario) == {"scenario", "x", "y"}
        sizes.append(len(scenario["x"]))
        return beam(settings, scenario, rng)

    tw.hunt(counted, ONE, INPUTS, out=tmp_path, batch=64, within=0.001, budget=2000, **QUIET)
    assert (max(sizes), sum(sizes), calls(tmp_path)) == (64, 2000, 2000)


def test_workers_and_dask_give_the_same_table(plain, tmp_path):
    distributed = pytest.importorskip("distributed")
    tw.hunt(beam, ONE, INPUTS, out=tmp_path / "local", **QUIET | {"workers": 2})
    assert trials(tmp_path / "local").equals(trials(plain))
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None) as client:
        options = QUIET | {"workers": None, "scheduler": client}
        tw.hunt(beam, ONE, INPUTS, out=tmp_path / "dask", **options)
    assert trials(tmp_path / "dask").equals(trials(plain))


@pytest.mark.parametrize("batch", [None, 100])
def test_a_larger_budget_adds_to_the_sample(tmp_path, batch):
    options = QUIET | {"out": tmp_path, "batch": batch, "within": 0.03}
    before = trials(tw.hunt(beam, ONE, INPUTS, budget=700, **options))
    after = trials(tw.hunt(beam, ONE, INPUTS, budget=20_000, **options))
    assert after.head(len(before)).equals(before)
    assert risk(tmp_path) == pytest.approx(norm.sf(4.5), rel=0.1)
    assert trials(tw.hunt(beam, ONE, INPUTS, budget=100, **options)).equals(after)


SIMULATOR = """
import itertools, os, signal

def beam(settings, scenario, rng, count=itertools.count()):
    if next(count) == int(os.getenv("KILL_AT", -1)):
        os.kill(os.getpid(), signal.SIGKILL)
    return {"margin": 145 - scenario["x"]}
"""


def test_the_command_resumes_after_a_kill_in_either_stage(plain, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "killed.py").write_text(SIMULATOR)
    (tmp_path / "inputs.toml").write_text('x = "norm(100, 10)"\ny = "norm(0, 1)"')
    command = [sys.executable, "-m", "trialwise", "hunt", "killed.py:beam", "--out", "hunt"]
    command += ["--inputs", "inputs.toml", "--fails", "margin < 0", "--workers", "1"]
    for kill_at, code in ((320, -signal.SIGKILL), (calls(plain) - 20, -signal.SIGKILL), (-1, 0)):
        monkeypatch.setenv("KILL_AT", str(kill_at))
        assert subprocess.run(command, capture_output=True).returncode == code
        assert read_manifest(tmp_path / "hunt").finished == (code == 0)
    assert trials(tmp_path / "hunt").drop("candidate").equals(trials(plain).drop("candidate"))


def test_a_program_is_the_simulator(tmp_path):
    program = tw.Command(["printf", '{{"load": %s}}\\n', "{x}"])
    options = QUIET | {"fails": "load > 145", "budget": 400}
    rows = trials(tw.hunt(program, ONE, INPUTS, out=tmp_path, **options))
    assert rows["load"].equals(rows["x"])
    assert (rows["load"] > 145).sum() > 20


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fails": "margin < 1"}, "was designed for 'margin < 0'"),
        ({"candidates": ONE | {"two": {"limit": 150}}}, "could miss other failures"),
        ({"inputs": INPUTS | {"x": norm(100, 11)}}, "was run with x ="),
    ],
)
def test_another_question_needs_another_folder(plain, change, message):
    before = read_manifest(plain), trials(plain)
    with pytest.raises(tw.InputError, match=message):
        tw.hunt(beam, **{"candidates": ONE, "inputs": INPUTS, "out": plain} | QUIET | change)
    assert read_manifest(plain) == before[0]
    assert trials(plain).equals(before[1])


@pytest.mark.parametrize(
    ("returned", "flags", "message"),
    [
        ("float('nan')", [], "NaN or missing in 302 of the first 302"),
        ("3.0", [], "is constant"),
        ("1 / 0", [], "ZeroDivisionError"),
        ("'near'", [], "needs a number in 'margin'"),
        ("scenario['x']", ["--fails", "margn < 0"], "Did you mean 'margin'"),
        ("scenario['x']", ["--fails", "margin"], "Compare it with a limit"),
        ("scenario['x']", ["--within", "10"], "0.1 for 10%"),
        ("scenario['x']", ["--budget", "5"], "100 or more"),
    ],
)
def test_bad_input_exits_2_with_a_remedy(tmp_path, monkeypatch, capsys, returned, flags, message):
    monkeypatch.chdir(tmp_path)
    source = f"def simulate(settings, scenario, rng): return {{'margin': {returned}}}"
    (tmp_path / f"{tmp_path.name}.py").write_text(source)
    (tmp_path / "inputs.toml").write_text('x = "norm(0, 1)"')
    flags = flags if "--fails" in flags else [*flags, "--fails", "margin < 0"]
    command = ["hunt", f"{tmp_path.name}.py:simulate", "--inputs", "inputs.toml", "--out", "hunt"]
    assert main([*command, "--workers", "1", *flags]) == 2
    assert message in capsys.readouterr().err


def test_a_misspelt_output_costs_two_calls_and_can_be_mended(plain, tmp_path):
    with pytest.raises(tw.InputError, match="no column 'gap'"):
        tw.hunt(beam, ONE, INPUTS, out=tmp_path, **QUIET | {"fails": "gap < 0"})
    assert len(trials(tmp_path / "_search")) == 2
    assert trials(tw.hunt(beam, ONE, INPUTS, out=tmp_path, **QUIET)).equals(trials(plain))


def test_a_generator_seeds_it(plain, tmp_path):
    tw.hunt(beam, ONE, INPUTS, out=tmp_path, rng=np.random.default_rng(1), **QUIET)
    assert risk(tmp_path) != risk(plain)
    assert risk(tmp_path) == pytest.approx(norm.sf(4.5), rel=0.25)
