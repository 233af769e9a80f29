"""Sides that differ in their columns, and several comparisons in one."""

import json

import polars as pl
import pytest

import trialwise as tw
from trialwise.cli.app import main

SIM = pl.DataFrame({"ok": [1, 0] * 20, "w": [3, 1] * 20})
REAL = pl.DataFrame({"ok": [1] * 30 + [0] * 10, "car": [car for car in "abcd" for _ in range(10)]})
BOTH = pl.concat([SIM.with_columns(real=0), REAL.with_columns(real=1)], how="diagonal")
ROLES = {"maximize": "ok", "weight": "w", "cluster": "car"}


@pytest.mark.parametrize("sides", [(SIM, REAL), (BOTH, "real=1")])
def test_each_side_keeps_its_own_roles(sides):
    result = tw.fidelity(*sides, **ROLES)
    gap = result.gaps.row(0, named=True)
    for side, rows, role in (("sim", SIM, "weight"), ("real", REAL, "cluster")):
        alone = tw.analyze(rows, maximize="ok", **{role: ROLES[role]}).estimates
        found = [gap[side], gap[f"{side}_low"], gap[f"{side}_high"]]
        assert found == pytest.approx(alone.select("estimate", "low", "high").row(0), abs=0.01)
    assert any("real trials have no weights" in caveat for caveat in result.caveats)


def test_a_role_must_be_whole_and_on_some_side():
    with pytest.raises(tw.InputError, match=r"Neither side has a cluster in 'cars'.*'car'"):
        tw.fidelity(SIM, REAL, maximize="ok", cluster="cars")
    with pytest.raises(tw.InputError, match="the weight is empty"):
        tw.fidelity(SIM.with_columns(pl.col("w").replace(1, None)), REAL, **ROLES)


def test_event_logs():
    log = pl.DataFrame({"city": ["a", "a", "b"]})
    miles = pl.DataFrame({"city": ["a", "b", "c"], "miles": [10, 10, 10]})
    counted = pl.DataFrame({"crashes": [20], "miles": [100]})
    for sim, exposure in ((counted, miles), (pl.concat([log, log]), (miles, miles))):
        gaps = tw.fidelity(sim, log, exposure=exposure, minimize="crashes per miles").gaps
        assert gaps.select("sim", "real").row(0) == pytest.approx((0.2, 0.1))


def test_each_experiment_is_compared_alone():
    sim = pl.DataFrame({"site": ["x", "y", "z"], "k": [500, 900, 1], "n": 1000})
    real = pl.DataFrame({"site": ["x", "y"], "k": [500, 500], "n": 1000})
    result = tw.fidelity(sim, real, by="site", maximize="k of n", tolerance=0.1)
    assert result.gaps.select("by", "verdict").rows() == [("x", "matches"), ("y", "differs")]
    assert (result.verdict, result.parts["x"].verdict) == ("differs", "matches")
    assert json.loads(result.to_json())["provenance"]["rows_read"] == 5
    assert "'z' is not compared" in str(tw.report(result))


def test_each_side_is_read_once_for_all_experiments():
    passes = []
    frame = SIM.with_columns(site=pl.int_range(40) % 5)
    query = frame.lazy().map_batches(lambda rows: passes.append(rows.height) or rows)
    assert len(tw.fidelity(query, frame, by="site", maximize="median(w)").parts) == 5
    assert sum(passes) == 40


def test_no_metric_suggests_this_command(tmp_path, capsys):
    BOTH.write_csv(path := tmp_path / "both.csv")
    assert main(["fidelity", str(path), "--real", "real == 1"]) == 2
    assert f"fidelity {path} --real 'real == 1' --maximize" in capsys.readouterr().err


def test_one_exposure_table_serves_both_logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"log": "city\na\n", "miles": "city,miles\na,5\n"}.items():
        (tmp_path / f"{name}.txt").write_text(text)
    command = ["fidelity", "log.txt", "log.txt", "--minimize", "crashes per miles"]
    command += ["--exposure", "miles.txt"] * 2
    assert (main(command), main([*command, "--out", "miles.txt"])) == (0, 2)


def test_two_columns_take_a_bare_tolerance():
    result = tw.fidelity(SIM, columns=("ok", "w"), tolerance=0.5)
    assert result.gaps["tolerance"].item() == 0.5
