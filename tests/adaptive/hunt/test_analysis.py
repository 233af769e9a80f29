"""From a simulator to the report, against risks that are known exactly."""

import json
import shlex

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import norm

import trialwise as tw
from benchmarks.calibration import hunt as calibration
from benchmarks.calibration.rare_problems import HELD_OUT, STANDARD, mean_of
from trialwise.cli.app import main
from trialwise.examples import collision_avoidance

INPUTS = {"speed": norm(400, 100), "wind": norm(0, 5), "idle": norm(), "site": "Oslo"}


def simulate(settings, scenario, rng):
    fast = settings["fast"] - (scenario["speed"] - 400) / 100
    windy = settings.get("windy", 99) + scenario["wind"] / 5
    if np.any(scenario["wind"] > settings.get("crashes", np.inf)):
        raise RuntimeError("diverged")
    margin = np.minimum(fast, windy)
    return {"margin": margin, "hit": margin < 0, "safe": 2 + np.tanh(margin)}


def hunt(out, candidates, fails="margin < 0", inputs=INPUTS, **options):
    options |= {"out": out, "fails": fails, "workers": 1, "progress": False}
    return tw.hunt(simulate, candidates, inputs, **options)


def words(analysis):
    return " ".join(str(tw.report(analysis)).split())


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """The new candidate is safer at speed, but has a worse mode of its own."""
    candidates = {"old": {"fast": 4.5}, "new": {"fast": 4.6, "windy": 4.3}}
    return hunt(tmp_path_factory.mktemp("pair"), candidates)


def test_risks_and_their_ratio(pair):
    analysis = tw.analyze(pair)
    truth = {"old": norm.sf(4.5), "new": norm.sf(4.6) + norm.sf(4.3)}
    for row in analysis.estimates.to_dicts():
        assert row["low"] < truth[row["candidate"]] < row["high"] < 1.6 * row["low"]
        assert row["metric"] == "margin < 0"
    [row] = analysis.comparisons.to_dicts()
    assert (row["a"], row["verdict"]) == ("old", "better")
    assert row["ratio_low"] < truth["old"] / truth["new"] < row["ratio_high"]


def test_modes_in_the_users_units(pair):
    old, windy, fast = tw.analyze(pair).modes.to_dicts()
    assert [(row["candidate"], row["mode"]) for row in (old, windy, fast)] == [
        ("old", 1),
        ("new", 2),
        ("new", 1),
    ]
    assert (windy["inputs"], fast["inputs"]) == (["wind"], ["speed"])
    assert (old["share"], windy["share"]) == pytest.approx((1, 0.8), abs=0.08)
    assert 860 < fast["scenario"]["speed"] < 875
    assert -22.5 < windy["scenario"]["wind"] < -21.5
    assert windy["scenario"]["site"] == "Oslo"


def test_each_modes_command_replays_its_failure(pair, monkeypatch):
    monkeypatch.chdir(pair.parent)
    for row in tw.analyze(pair).modes.to_dicts():
        *_, folder, _, candidate, _, scenario = shlex.split(row["replay"])
        trial = tw.replay(simulate, folder, candidate=candidate, scenario=scenario)
        settings = {"old": {"fast": 4.5}, "new": {"fast": 4.6, "windy": 4.3}}[candidate]
        assert trial["margin"] == simulate(settings, row["scenario"], None)["margin"] < 0


def test_the_report_and_its_files(pair, tmp_path):
    analysis = tw.analyze(pair)
    report = tw.report(analysis)
    risk, ratio, cost = (finding.text for finding in report.document.verdict)
    odds = round(1 / analysis.estimates["estimate"].min(), -4)
    assert risk.startswith(f"1 in {odds:,.0f} (1 in ")
    assert ratio.startswith("new is worse than old: its risk is ")
    assert "plain sampling would take about" in cost
    assert "isolated region" in words(analysis)
    report.save(tmp_path / "hunt.json", tmp_path / "hunt.svg")
    assert json.loads((tmp_path / "hunt.json").read_text())["modes"] == analysis.modes.to_dicts()
    assert "Mode 2" in (tmp_path / "hunt.svg").read_text()
    assert len(tw.plot(analysis).vconcat) == 2


@pytest.mark.parametrize(
    ("limit", "flags", "code"),
    [("1e-4", [], 3), ("0.9", [], 3), ("1e-4", ["--assume-typical"], 0), ("1e-6", [], 1)],
)
def test_met_takes_assume_typical(pair, limit, flags, code):
    assert main(["check", str(pair), "--require", f"margin < 0 < {limit}", *flags]) == code


def test_only_the_metric_can_ask_about_a_part_of_the_sample(pair):
    for options in ({"where": "speed > 800"}, {"by": "site"}):
        with pytest.raises(tw.InputError, match="whole sample"):
            tw.analyze(pair, **options)
    joint = tw.analyze(pair, minimize="hit and idle > 0", where="candidate == old").estimates
    assert joint["low"].item() < norm.sf(4.5) / 2 < joint["high"].item()


def test_a_certain_failure_has_probability_1_at_most(tmp_path):
    folder = hunt(tmp_path, {"one": {"fast": -20}}, batch=999, rng=3)
    assert pl.read_parquet(folder / "*.parquet")["likelihood_ratio"].mean() > 1
    assert tw.analyze(folder).estimates.select("estimate", "high").row(0) == (1, 1)


def test_the_upper_limit_counts_crashes_as_failures(tmp_path):
    candidates = {"sound": {"fast": 4.5}, "crashing": {"fast": 4.8, "crashes": 20}}
    folder = hunt(tmp_path, candidates)
    analysis = tw.analyze(folder, require="margin < 0 < 1e-5", assume_typical=True)
    [row] = analysis.estimates.filter(candidate="crashing").to_dicts()
    assert row["low"] < norm.sf(4.8) < norm.sf(4.8) + norm.sf(4) < row["high"] < 1e-4
    verdicts = dict(analysis.requirements.select("candidate", "verdict").rows())
    assert "Candidate Risk Requirements" in words(analysis)
    assert (verdicts, analysis.gate) == ({"sound": "met", "crashing": "undecided"}, "undecided")
    assert analysis.comparisons["verdict"].to_list() == ["undecided"]
    assert not analysis.selection["winner"].item()
    assert "The upper limit counts them as failures" in words(analysis)


def test_no_failure_found_is_no_converged_zero(tmp_path):
    analysis = tw.analyze(hunt(tmp_path, {"one": {"fast": 4}}, "safe < 0", budget=2000, batch=999))
    assert 3 / 2000 < analysis.estimates["high"].item() < 10 / 2000
    assert analysis.modes.is_empty()
    assert "No failure of one was found: the risk is at most 1 in" in words(analysis)


def test_a_search_cut_short_bounds_nothing_until_it_is_given_more(tmp_path):
    candidates, options = {"one": {"fast": 4.5, "windy": 4.5}}, {"assume_typical": True}
    short = tw.analyze(hunt(tmp_path, candidates, budget=300), require="hit < 1e-3", **options)
    assert (short.gate, short.estimates["high"].min() > 0.01) == ("undecided", True)
    assert "ran out before the search was done" in words(short)
    whole = tw.analyze(hunt(tmp_path, candidates), require="hit < 1e-3", **options)
    assert (whole.gate, whole.modes.height) == ("met", 2)
    assert tw.analyze(tmp_path / "_budget-300").estimates["n"][0] == short.estimates["n"][0]


def test_a_bare_yes_or_no_works_and_the_report_offers_a_margin(tmp_path):
    analysis = tw.analyze(hunt(tmp_path, {"one": {"fast": 4.5}}, "hit", batch=999))
    assert analysis.estimates["estimate"].item() == pytest.approx(norm.sf(4.5), rel=0.25)
    assert "would lead the search and be cheaper" in words(analysis)


def test_a_rare_category_in_the_middle_is_searched(tmp_path):
    def road(settings, scenario, rng):
        is_icy = scenario["surface"] == "ice"
        return {"margin": np.where(is_icy, 3 + scenario["wind"] / 5, 8.8 - scenario["speed"] / 100)}

    inputs = INPUTS | {"surface": {"dry": 0.997, "oil": 0.001, "ice": 0.001, "sand": 0.001}}
    options = {"fails": "margin < 0", "batch": 999, "workers": 1, "progress": False}
    analysis = tw.analyze(tw.hunt(road, ["car"], inputs, out=tmp_path, **options))
    truth = norm.sf(4.8) + 0.001 * norm.sf(3)
    assert analysis.estimates["estimate"].item() == pytest.approx(truth, rel=0.25)
    assert [row["surface"] for row in analysis.modes["scenario"]] == ["ice", "dry"]


def test_the_collision_hunt_agrees_with_the_examples_own_sample(tmp_path):
    hunted = tw.analyze(collision_avoidance.run_hunt(tmp_path)).estimates
    flights = collision_avoidance.encounters(60_000)
    for name, low, high in hunted.select("candidate", "low", "high").rows():
        columns = {column.name: column.to_numpy() for column in flights}
        settings = collision_avoidance.CANDIDATES[name]
        hit = collision_avoidance.simulate(settings, columns, np.random.default_rng(0))["collision"]
        assert low < np.mean(hit * columns["weight"]) < high


@pytest.mark.parametrize("problem", [*STANDARD, *HELD_OUT], ids=lambda problem: problem.name)
def test_each_known_problem(problem):
    run = calibration.hunt(problem, np.random.default_rng(0))
    assert run.estimate == pytest.approx(problem.probability, rel=0.35)
    assert run.calls < 2 * min(problem.most_calls, 20_000)
    assert run.modes == (problem.modes or run.modes)


@pytest.mark.parametrize(("noise", "most"), [(0.01, 2), (0.45, np.inf)])
def test_the_upper_limit_allows_for_heavy_trials_that_seldom_fail(noise, most):
    rng = np.random.default_rng(0)
    u = rng.normal(np.where(rng.random(1500) < 0.1, 0, 6.5))
    ratios = norm.pdf(u) / (0.1 * norm.pdf(u) + 0.9 * norm.pdf(u, 6.5))
    trials = pl.DataFrame({"ratio": ratios, "failed": u + rng.logistic(0, noise, 1500) > 6.5})
    high = tw.analyze(trials, minimize="failed", likelihood_ratio="ratio").estimates["high"][0]
    assert 1 < high / mean_of(lambda u: expit((u - 6.5) / noise)) < most
