import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

import trialwise as tw
from benchmarks.calibration import fidelity as designs
from trialwise.cli import main

SIMPLER = {"columns": ("sim_success_rate", "real_success_rate"), "candidate": "policy"}


def outcomes(successes, trials, **labels):
    rows = pl.DataFrame({"ok": np.arange(trials) < successes})
    return rows.with_columns(**{name: pl.lit(label) for name, label in labels.items()})


def scores(values):
    return pl.DataFrame({"x": values})


def normal(size, centre=0, spread=1):
    return scores(stats.norm.ppf((np.arange(size) + 0.5) / size, centre, spread))


def test_simpler_coke_can(data):
    path, task = data / "simpler/sim_vs_real.csv", "google_robot_pick_coke_can"
    alone = tw.fidelity(path, where=f"task == {task}", **SIMPLER).ranking
    among_all = tw.fidelity(path, task="task", **SIMPLER).ranking.filter(task=task)
    for ranking in (alone, among_all):
        assert ranking.select("pearson", "mmrv").row(0) == pytest.approx((0.9754, 0.0313), abs=1e-4)
        assert ranking["pearson_low"].item() is None


def test_planners_report_makes_the_gap_plain(data, capsys):
    trials = str(data / "planners-sim-real/trials.csv")
    options = ["--real", "domain == real", "--candidate", "planner", "--maximize", "success"]
    assert main(["fidelity", trials, *options]) == 0
    opening = " ".join(capsys.readouterr().out.splitlines()[:6])
    assert "differs from reality on success" in opening
    assert "45 of 50 real trials, but 36 of 108 simulated" in opening


def test_only_shared_tasks_are_compared():
    sim = pl.concat([outcomes(30, 100, task="both"), outcomes(320, 400, task="sim only")])
    real = outcomes(70, 100, task="both")
    assert sim["ok"].mean() == real["ok"].mean()
    result = tw.fidelity(sim, real, task="task", maximize="ok", tolerance={"ok": 0.1})
    assert result.gaps["gap"].item() == pytest.approx(-0.4)
    assert result.verdict == "differs"
    assert result.unmatched.rows() == [("sim", "all", "sim only", None, 400)]
    assert any("sim only" in caveat for caveat in result.caveats)


def test_unequal_repeats_make_no_gap_and_no_divergence():
    def runs(easy, hard):
        times = np.concatenate([np.tile([1.0, 2], easy), np.tile([10.0, 12], hard)])
        return scores(times).with_columns(route=pl.col("x") > 5)

    for role in ("scenario", "task"):
        result = tw.fidelity(runs(90, 10), runs(10, 90), minimize="x", **{role: "route"})
        assert result.gaps["gap"].item() == pytest.approx(0, abs=1e-12)
        assert result.divergences["estimate"].max() == pytest.approx(0, abs=1e-6)


def test_the_three_ways_to_give_the_sides_agree():
    rng = np.random.default_rng(0)
    wide = pl.DataFrame({"route": range(40), "sim": rng.normal(size=40), "x": rng.normal(size=40)})
    sim, real = wide.select("route", x="sim"), wide.select("route", "x")
    long = pl.concat([sim.with_columns(world=0), real.with_columns(world=1)])
    expected = stats.ttest_rel(wide["sim"], wide["x"]).confidence_interval()
    for result in (
        tw.fidelity(sim, real, scenario="route", maximize="x"),
        tw.fidelity(long.reverse(), "world == 1", scenario="route", maximize="x"),
        tw.fidelity(wide, columns=("sim", "x")),
    ):
        assert result.gaps.select("low", "high").row(0) == pytest.approx(tuple(expected))


@pytest.mark.parametrize(
    ("sim", "real", "tolerance", "verdict"),
    [
        ((5, 5), (5, 5), {"ok": 0.1}, "undecided"),
        ((8000, 10_000), (8, 10), {"ok": 0.1}, "undecided"),
        ((800, 1000), (810, 1000), {"ok": 0.1}, "matches"),
        ((800, 1000), (810, 1000), None, "undecided"),
        ((8000, 10_000), (8300, 10_000), {"ok": 0.1}, "matches"),
        ((8000, 10_000), (8300, 10_000), None, "differs"),
        ((500, 1000), (800, 1000), {"ok": 0.1}, "differs"),
    ],
)
def test_verdicts(sim, real, tolerance, verdict):
    result = tw.fidelity(outcomes(*sim), outcomes(*real), maximize="ok", tolerance=tolerance)
    assert result.verdict == verdict


@pytest.mark.parametrize(("tolerance", "verdict"), [(0.1, "undecided"), (1, "matches")])
def test_identical_values_match_no_closer_than_one_more_trial_allows(tolerance, verdict):
    same = scores([2.5] * 50)
    assert tw.fidelity(same, same, maximize="x", tolerance=tolerance).verdict == verdict


def test_opposite_gaps_do_not_cancel():
    sim = pl.concat([outcomes(700, 1000, policy="a"), outcomes(300, 1000, policy="b")])
    real = pl.concat([outcomes(300, 1000, policy="a"), outcomes(700, 1000, policy="b")])
    result = tw.fidelity(sim, real, candidate="policy", maximize="ok", tolerance={"ok": 0.1})
    assert result.overall.select("gap", "verdict").row(0) == (pytest.approx(0), "differs")
    assert result.ranking["mmrv"].item() == pytest.approx(0.4)
    assert "simulation puts a first on ok, and reality b" in str(tw.report(result))


def test_equal_means_do_not_hide_unequal_tails():
    result = tw.fidelity(normal(4000), normal(4000, spread=2), minimize="x", tolerance={"x": 0.3})
    assert result.gaps.select("verdict", "reason").row(0) == ("differs", "distribution")
    tail = result.tails.filter(quantile=0.95).select("sim", "real", "beyond").row(0)
    assert tail == pytest.approx((1.645, 3.29, stats.norm.sf(1.645 / 2)), abs=0.01)
    wide = tw.fidelity(normal(4000), normal(4000, spread=2), minimize="x", tolerance={"x": 1})
    assert wide.verdict == "matches"


def test_rates_weights_and_types_of_one_side():
    sim = pl.DataFrame({"hits": [3, 7], "km": [100, 100], "score": [0.5, 1], "w": [3, 1]})
    real = pl.DataFrame({"hits": [0, 1], "km": [5, 5], "score": [1, 0], "w": [1, 1]})
    result = tw.fidelity(sim, real, maximize="score", minimize="hits per km", weight="w")
    assert [measure.kind for measure in result.measures] == ["mean", "rate"]
    assert result.gaps["gap"].to_list() == pytest.approx([0.125, 0.04 - 0.1])


def test_statistics_are_metrics_too():
    sim, real = normal(999), normal(999, spread=2)
    result = tw.fidelity(sim, real, minimize=["median(x)", "quantile(x, 0.9)"])
    assert result.gaps["gap"].to_list() == pytest.approx([0, -1.28], abs=0.01)
    assert result.gaps["verdict"].to_list() == ["undecided", "differs"]


def paired_scores(rng, noise, paired=80, size=2000):
    sim = rng.normal(size=size)
    real = np.where(np.arange(size) < paired, sim + noise * rng.normal(size=size), np.nan)
    return pl.DataFrame({"sim": sim + 5, "real": real})


def test_sharpening_is_the_power_tuned_estimator():
    trials = paired_scores(np.random.default_rng(1), 0.5)
    both, rest = trials.head(80), trials.tail(-80)
    covariance = np.cov(both["sim"], both["real"])[0, 1] / 80
    trust = covariance / (both["sim"].var() / 80 + rest["sim"].var() / len(rest))
    expected = both["real"].mean() + trust * (rest["sim"].mean() - both["sim"].mean())
    result = tw.fidelity(trials, columns=("sim", "real"))
    row = result.sharpened.row(0, named=True)
    assert (row["estimate"], row["trust"]) == pytest.approx((expected, trust))
    ideal = 80 / (1 - 0.96 * row["correlation"] ** 2) - 80
    assert 0.5 * ideal < row["worth"] < ideal
    assert "more real trials" in str(tw.report(result))


def test_a_useless_simulator_leaves_the_real_estimate_alone():
    trials = paired_scores(np.random.default_rng(1), 1000)
    row = tw.fidelity(trials, columns=("sim", "real")).sharpened
    assert row.select("estimate", "low", "high").row(0) == row.select("^real.*$").row(0)
    assert row["worth"].item() == 0


def test_real_trials_without_a_counterpart_still_count():
    trials = paired_scores(np.random.default_rng(1), 0.5, paired=160)
    trials = trials.with_columns(sim=pl.when(pl.int_range(pl.len()) >= 80).then("sim"))
    row = tw.fidelity(trials, columns=("sim", "real")).sharpened.row(0, named=True)
    assert row["real"] == pytest.approx(trials["real"].drop_nans().mean())
    assert row["trust"] == pytest.approx(0.5, abs=0.15)
    assert row["real_high"] - row["real_low"] > row["high"] - row["low"]


def test_chosen_real_scenarios_are_not_sharpened():
    trials = paired_scores(np.random.default_rng(1), 0.5)
    easy_only = trials.with_columns(real=pl.when(pl.col("sim") > 5).then("real"))
    result = tw.fidelity(easy_only, columns=("sim", "real"))
    assert result.sharpened["trust"].item() == 0
    assert any("no random sample" in caveat for caveat in result.caveats)


@pytest.mark.parametrize("design", designs.DESIGNS)
def test_calibration(design):
    findings = design(20, np.random.default_rng(0))
    assert [finding for finding in findings if not finding.holds()] == []
    controls = [f for f in findings if f.usual_method and f.measure != "called different"]
    assert not any(finding.holds(finding.usual_value) for finding in controls)


def test_calibration_notices_a_true_difference():
    (finding,) = designs.one_distribution(9, np.random.default_rng(0), shift=0.3)
    assert not finding.holds()


@pytest.mark.parametrize(
    ("real", "options", "message"),
    [
        (scores([1.0, 2]), {}, "real trials.*'ok'"),
        (outcomes(0, 2).with_columns(ok=None), {}, "real trials.*No row has a value"),
        (outcomes(1, 2, policy="B"), {"candidate": "policy"}, "No candidate.*'a'.*'B'"),
        ("policy == b", {}, "holds for no row"),
        ("policy == a", {}, "holds for every row"),
        (None, {}, "which trials are real"),
        (outcomes(1, 2), {"tolerance": {"ok": -1}}, "`tolerance` must be"),
        (outcomes(1, 2), {"tolerance": {"okk": 1}}, "`tolerance` names 'okk'"),
        (outcomes(1, 2), {"baseline": "a"}, "no option 'baseline'"),
    ],
)
def test_bad_input(real, options, message):
    with pytest.raises(tw.InputError, match=message):
        tw.fidelity(outcomes(1, 2, policy="a"), real, maximize="ok", **options)


def test_command_saves_every_format_and_spares_its_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hostile = "</script><b>x"
    for name, shift in (("sim", 0), ("real", 1)):
        parts = [
            normal(30, shift + i).with_columns(policy=pl.lit(label))
            for i, label in enumerate([hostile, "b", "c"])
        ]
        pl.concat(parts).write_json(f"{name}.json")
    command = ["fidelity", "sim.json", "real.json", "--candidate", "policy", "--minimize", "x"]
    outs = ["--out", "r.json", "--out", "r.md", "--out", "r.html"]
    assert main([*command, "--tolerance", "x=0.1", *outs]) == 0
    stored = json.loads((tmp_path / "r.json").read_text())
    assert (stored["verdict"], stored["overall"][0]["gap"]) == ("differs", pytest.approx(-1))
    assert stored["provenance"]["options"]["tolerance"] == {"x": 0.1}
    assert [source["side"] for source in stored["provenance"]["inputs"]] == ["sim", "real"]
    assert "Wasserstein" in (tmp_path / "r.md").read_text()
    assert hostile not in (tmp_path / "r.html").read_text()
    assert main([*command, "--out", "real.json"]) == 2
    assert main(["fidelity", "sim.json", "--minimize", "x"]) == 2


def test_plots():
    result = tw.fidelity(normal(50), normal(50, 1), minimize="x")
    for kind in ("gaps", "distributions"):
        assert "simulated" in tw.plot(result, kind=kind).to_json()
    with pytest.raises(tw.InputError, match="Did you mean 'ranking'"):
        tw.plot(result, kind="rank")
