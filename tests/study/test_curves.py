"""Learning curves: each run becomes one trial, and bands hold at all steps at once."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import trialwise as tw
from benchmarks.calibration import curves as calibration

ROLES = {"candidate": "algo", "cluster": "seed", "step": "step"}


def log(*runs):
    """From (algo, seed, steps, values), and perhaps a task."""
    names = "algo", "seed", "step", "x", "env"
    frames = (pl.DataFrame(dict(zip(names, run, strict=False))) for run in runs)
    return pl.concat(frames, how="vertical_relaxed").sample(fraction=1, shuffle=True, seed=0)


def line(algo, seed, every, last, slope=1.0):
    steps = np.arange(0, last + 1, every)
    return algo, seed, steps, slope * steps + seed


def column(analysis, name="estimate"):
    return analysis.estimates[name].to_list()


def test_runs_that_log_and_stop_at_different_steps():
    runs = log(line("a", 0, 10, 100), line("a", 1, 7, 119), line("a", 5, 30, 120))
    analysis = tw.analyze(runs, maximize=["x", "final(x)", "auc(x)"], **ROLES)
    assert column(analysis) == pytest.approx([102, 102, 52])
    interval = stats.ttest_1samp([100, 101, 105], 0).confidence_interval()
    assert analysis.estimates.select("low", "high").row(0) == pytest.approx(interval)
    assert "taken at step 100" in str(tw.report(analysis))


def test_a_run_that_broke_off_is_named_and_can_be_given_a_worth():
    runs = log(line("a", 0, 10, 100), line("a", 1, 10, 100), line("a", 2, 10, 30))
    analysis = tw.analyze(runs, maximize="x", **ROLES)
    assert column(analysis) == [31]
    assert "a (seed 2) at step 30" in analysis.caveats[0]
    assert column(tw.analyze(runs, maximize="x", missing={"x": 0}, **ROLES)) == pytest.approx([67])


def test_steps_to_counts_the_runs_that_never_got_there():
    runs = log(line("a", 0, 10, 100, 2), line("a", 1, 10, 100, 0.1))
    analysis = tw.analyze(runs, minimize="steps_to(x > 50)", **ROLES)
    assert column(analysis) == [(30 + 100) / 2]
    assert analysis.runs.select("reached", "runs", "share").row(0) == (1, 2, 0.5)
    with pytest.raises(tw.InputError, match="never gets there counts as 100"):
        tw.analyze(runs, require="steps_to(x > 50) < 1000", **ROLES)


def test_a_mean_of_capped_steps_meets_no_upper_limit():
    quick = [line("a", seed, 10, 100, 5) for seed in range(29)]
    needs = ["steps_to(x > 50) < 60", "median(steps_to(x > 50)) < 60", "steps_to(x > 50) < 5"]
    for last, expected in [(5, "met"), (0.1, "undecided")]:
        analysis = tw.analyze(log(*quick, line("a", 29, 10, 100, last)), require=needs, **ROLES)
        assert analysis.requirements["verdict"].to_list() == [expected, "met", "violated"]
    assert any("could have taken any number of steps" in note for note in analysis.caveats)


def test_steps_to_takes_the_mean_of_a_step_and_runs_that_stop_on_arrival():
    lucky = "a", 0, [1, 1, 2, 2], [60, 0, 60, 60]
    runs = log(lucky, ("a", 1, [1, 5, 8], [0, 0, 70]), ("a", 2, [1, 10], [0, 0]))
    assert column(tw.analyze(runs, minimize="steps_to(50 < x)", **ROLES)) == pytest.approx([20 / 3])


def test_a_lone_run_is_judged_on_its_last_episodes():
    wins = {"a": 18, "b": 4}
    runs = log(
        *((k, 0, [1] * 20 + [2] * 20, [0] * 20 + [1] * n + [0] * (20 - n)) for k, n in wins.items())
    )
    analysis = tw.analyze(runs, maximize="x", **ROLES)
    plain = tw.analyze(runs.filter(step=2).drop("seed"), candidate="algo", maximize="x")
    assert analysis.estimates.equals(plain.estimates)
    assert analysis.curves.filter("leads").select("candidate", "step").rows() == [("a", 2)]
    mixed = pl.concat([runs, runs.filter(algo="b").with_columns(seed=pl.col("seed") + 1)])
    assert column(tw.analyze(mixed, maximize=["x", "auc(x)"], **ROLES), "n") == [20, 2, 1, 2]


def test_curve_metrics_take_the_ordinary_road():
    rng, steps, scale = np.random.default_rng(0), np.arange(1, 9), {"p": 1, "q": 100, "r": 7}
    runs = log(
        *(
            (algo, seed, steps, size * (gain * steps + rng.normal(size=8)), env)
            for algo, gain in {"a": 1, "b": 1.3}.items()
            for env, size in scale.items()
            for seed in range(6)
        )
    )
    shared = {"task": "env", "normalize": {k: (0, v) for k, v in scale.items()}, "baseline": "a"}
    found = tw.analyze(
        runs, maximize="iqm(final(x))", require="final(x) > baseline", **ROLES, **shared
    )
    plain = tw.analyze(
        runs.filter(step=8),
        maximize="iqm(x)",
        require="x > baseline",
        **ROLES | {"step": ""},
        **shared,
    )
    for name in ("estimate", "low", "high"):
        assert column(found, name) == pytest.approx(column(plain, name))
    assert (found.gate, found.selection["pick"].item()) == ("met", "b")
    ends = found.curves.filter(step=8)
    assert ends["estimate"].to_list() == pytest.approx(column(found))


def test_tasks_with_budgets_of_their_own_keep_them():
    runs = log(
        *((*line("a", s, 10, last), env) for env, last in [("p", 20), ("q", 100)] for s in (0, 2))
    )
    assert column(tw.analyze(runs, task="env", maximize="x", **ROLES)) == pytest.approx([61])


def test_a_task_that_was_not_run_can_be_given_a_worth():
    cases = [("a", "p"), ("a", "q"), ("b", "p")]
    runs = log(*((*line(algo, seed, 10, 20), env) for algo, env in cases for seed in (0, 2)))
    analysis = tw.analyze(runs, task="env", maximize="x", missing={"x": 0}, **ROLES)
    assert column(analysis) == pytest.approx([21, 10.5])


def test_each_frame_is_a_run_and_outright_successes_are_counted():
    frames = [pl.DataFrame({"step": [1, 2], "ok": [False, True]}) for _ in range(4)]
    analysis = tw.analyze({"a": frames}, step="step", maximize="ok")
    assert analysis.estimates.select("events", "n").row(0) == (4, 4)
    assert analysis.unit == "run"


def test_checkpoints_of_different_ages_are_never_compared_in_silence():
    runs = log(("a", 0, [10] * 3, [1, 2, 3]), ("b", 0, [90] * 3, [7, 8, 9]))
    with pytest.raises(tw.InputError, match="ends at step 10 for a, before it begins at step 90"):
        tw.analyze(runs, maximize="x", **ROLES)
    assert "different ages" in tw.analyze(runs, candidate="algo", maximize="x").caveats[0]


def test_a_log_without_a_step_gets_no_verdict():
    steps = np.arange(1, 41)
    runs = log(("fast", 0, steps, 80 * (1 - 0.5**steps)), ("slow", 0, steps, 2.5 * steps))
    options = {"candidate": "algo", "maximize": "x", "require": "x > 5"}
    doubted = tw.analyze(runs, **options)
    assert (doubted.comparisons["verdict"].item(), doubted.gate) == ("undecided", "undecided")
    assert "`step='step'`" in doubted.caveats[0]
    assert tw.analyze(runs, step="", **options).comparisons["verdict"].item() == "better"


def test_the_length_of_an_episode_is_no_step():
    steps = np.random.default_rng(0).integers(20, 200, 200) + np.repeat([0, 60], 100)
    trials = pl.DataFrame({"algo": np.repeat(["a", "b"], 100), "steps": steps, "x": steps / 2})
    analysis = tw.analyze(trials, candidate="algo", maximize="x")
    assert (analysis.comparisons["verdict"].item(), analysis.caveats) == ("better", ())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"maximize": "final(x)"}, "`step`"),
        ({"maximize": "steps_to(x)", "step": "step"}, "one comparison"),
        ({"maximize": "x", "step": "algo"}, "algo"),
        ({"maximize": "x", "step": "step", "task": "step"}, "no other role"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(tw.InputError, match=message):
        tw.analyze(log(line("a", 0, 10, 100)), **options)


def test_bands_cover_whole_curves_where_pointwise_intervals_do_not():
    for finding in calibration.mean_bands(80, np.random.default_rng(0)):
        assert finding.holds()
        assert not finding.holds(finding.usual_value)


def test_leads_change_hands_where_the_curves_cross():
    values = calibration.noisy(20, np.random.default_rng(0)).reshape(2, 1, 10, -1)
    values[0] += 3 * (calibration.AGE - 0.5)
    analysis = tw.analyze(calibration.log(values), minimize="x", **ROLES | {"cluster": "run"})
    leads = dict(analysis.curves.filter("leads").select("step", "candidate").rows())
    assert (leads[0], leads[49], leads.get(24)) == ("0", "1", None)
    assert "Leads" in tw.plot(analysis, kind="curves").to_json(validate=False)
