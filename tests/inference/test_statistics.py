import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import trialwise as tw
from benchmarks.calibration.scores import STATISTICS, suite, table

METRICS = list(STATISTICS)


def estimate(frame, metric, direction="maximize", **options):
    return tw.analyze(frame, **{direction: metric}, **options).estimates.row(0, named=True)


def column(values, **others):
    return pl.DataFrame({"x": np.asarray(values, float), **others})


def verdicts(analysis):
    return set(analysis.comparisons["verdict"])


def test_atari(data):
    analysis = tw.analyze(
        data / "atari" / "scores.csv", candidate="agent", task="game", maximize="iqm(normalized)"
    )
    found = analysis.estimates.rows_by_key("candidate", named=True, unique=True)
    for agent, iqm in {"DQN": 0.7543, "C51": 1.2765, "Rainbow": 1.69261, "IQN": 1.75661}.items():
        assert found[agent]["estimate"] == pytest.approx(iqm, abs=5e-6 if iqm > 1.5 else 5e-5)
    for agent, (low, high) in {"DQN": (0.732, 0.776), "Rainbow": (1.638, 1.749)}.items():
        assert found[agent]["low"] < low < high < found[agent]["high"]
        assert found[agent]["high"] - found[agent]["low"] < 1.3 * (high - low)


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=40), st.sampled_from([0.1, 0.25, 0.9]))
def test_values_are_numpys_and_scipys(values, share):
    truths = {
        "median(x)": np.median(values),
        f"quantile(x, {share})": np.quantile(values, share),
        "iqm(x)": stats.trim_mean(values, 0.25),
    }
    found = tw.analyze(column(values), require=[f"{metric} > 0" for metric in truths]).estimates
    assert found["estimate"].to_list() == pytest.approx(list(truths.values()), abs=1e-9)
    assert found["observed"].to_list() == pytest.approx(list(truths.values()), abs=1e-9)


def test_values_over_tasks():
    scores = suite(np.random.default_rng(0), 1)
    found = tw.analyze(table(scores), task="task", maximize=METRICS).estimates
    assert found["estimate"].to_list() == pytest.approx([f(scores[0]) for f in STATISTICS.values()])


def test_worst_follows_the_direction():
    frame = column(range(1, 101))
    assert estimate(frame, "cvar(x, 0.1)")["estimate"] == pytest.approx(5.5)
    assert estimate(frame, "cvar(x, 0.1)", "minimize")["estimate"] == pytest.approx(95.5)
    assert estimate(frame, "cvar(x, 0.1) > 0", "require")["estimate"] == pytest.approx(5.5)
    assert estimate(frame, "cvar(x, 0.1) < 200", "require")["estimate"] == pytest.approx(95.5)


@pytest.mark.parametrize(("n", "share"), [(6, 0.5), (31, 0.5), (72, 0.05), (500, 0.9)])
def test_a_quantile_has_the_exact_interval(n, share):
    values = np.random.default_rng(n).normal(size=n)
    exact = stats.quantile_test(values, p=share).confidence_interval()
    found = estimate(column(values), f"quantile(x, {share})")
    assert (found["low"], found["high"]) == exact


def test_an_unbounded_tail_says_so():
    analysis = tw.analyze(column(range(71)), maximize=["quantile(x, 0.05)", "cvar(x, 0.05)"])
    assert analysis.estimates["low"].to_list() == [-np.inf] * 2
    assert analysis.estimates["high"].is_finite().all()
    assert sum("cannot bound" in each and "72" in each for each in analysis.caveats) == 2


def test_a_tail_requirement_takes_wilks_59_trials():
    def judged(n):
        analysis = tw.analyze(column(np.arange(n) / n), require="quantile(x, 0.95) < 100")
        return analysis.requirements.select("verdict", "needed").row(0)

    assert judged(59) == ("met", None)
    assert judged(58) == ("undecided", 1)
    assert judged(40) == ("undecided", 19)


def test_no_bad_trial_yet_bounds_a_tail_mean_by_the_share_unseen():
    trials, metric = column([2] * 200), "cvar(x, 0.05)"
    row = tw.analyze(trials, require=f"{metric} < 9", span={metric: (2, 12)}).requirements
    assert row["bound"].item() == pytest.approx(2 + 10 * (1 - 0.05 ** (1 / 200)) / 0.05)


def test_five_separated_runs_decide_a_median():
    frame = column([1, 2, 3, 4, 5, 21, 22, 23, 24, 25], name=["a"] * 5 + ["b"] * 5)
    analysis = tw.analyze(frame, candidate="name", maximize="median(x)")
    assert verdicts(analysis) == {"better"}
    assert analysis.estimates["low"].is_finite().all()


def test_a_saturated_iqm_is_still_compared():
    frame = column([0] * 90 + [1] * 10 + [0] * 30 + [1] * 70, name=["a"] * 100 + ["b"] * 100)
    analysis = tw.analyze(frame, candidate="name", maximize="iqm(x)")
    assert analysis.estimates.select("low", "high").row(0) == (0, 0)
    assert verdicts(analysis) == {"better"}


@pytest.mark.parametrize("metric", METRICS[:3] + METRICS[4:])
def test_constant_scores_are_told_apart(metric):
    frame = column([0.1] * 30 + [0.2] * 30, name=["a"] * 30 + ["b"] * 30)
    assert verdicts(tw.analyze(frame, candidate="name", maximize=metric)) == {"better"}


def test_weights_undo_importance_sampling():
    x = np.random.default_rng(0).normal(3, 1.5, 4000)
    frame = column(x, w=stats.norm.pdf(x) / stats.norm.pdf(x, 3, 1.5))
    truths = {"quantile(x, 0.9999)": 3.719016, "cvar(x, 0.001)": 3.367090}
    for metric, truth in truths.items():
        found = estimate(frame, metric, "minimize", weight="w")
        assert truth - 0.15 < found["low"] < truth < found["high"] < truth + 0.15


@pytest.mark.parametrize("unit", ["scenario", "cluster"])
def test_copies_of_a_unit_add_nothing(unit):
    once = column(np.random.default_rng(0).normal(size=80), id=range(80))
    few, many = (
        tw.analyze(frame, maximize=METRICS, **{unit: "id"}).estimates
        for frame in (once, pl.concat([once] * 10))
    )
    widths = (many["high"] - many["low"]) / (few["high"] - few["low"])
    assert widths.to_list() == pytest.approx([1] * 5, abs=0.2)


def test_a_repeated_scenario_counts_once():
    frame = column([1, 2, 3] + [9] * 20, id=[1, 2, 3] + [4] * 20)
    found = estimate(frame, "iqm(x)", scenario="id")
    assert found["observed"] == 9
    assert found["estimate"] == pytest.approx(2.5)


@pytest.mark.parametrize("metric", METRICS)
def test_pairing_shows_a_small_steady_gain(metric):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(1, 4000, 1)) + rng.normal([[[0]], [[0.06]]], 0.01, (2, 4000, 1))
    options = {"candidate": "name", "maximize": metric}
    paired, apart = (
        tw.analyze(table(scores), **options, **more).comparisons.row(0, named=True)
        for more in ({"scenario": "run"}, {})
    )
    assert paired["verdict"] == "better"
    assert paired["low"] <= 0.06 <= paired["high"]
    assert paired["high"] - paired["low"] < 0.6 * (apart["high"] - apart["low"])


@pytest.mark.parametrize("skipped", [{"scenario": "task"}, {"task": "task"}])
def test_skipping_the_hard_ones_wins_nothing(skipped):
    rng = np.random.default_rng(0)
    frame = table(np.linspace(9, 0, 60) + rng.normal(0, 0.3, (2, 4, 60)))
    frame = frame.filter((pl.col("name") == 0) | (pl.col("task") < 40))
    analysis = tw.analyze(
        frame, candidate="name", maximize=METRICS, require="iqm(x) > 0", level=0.99, **skipped
    )
    full, lazy = analysis.estimates.partition_by("candidate")
    assert (lazy["observed"] - full["observed"]).min() > 1
    assert (lazy["estimate"] - full["estimate"]).abs().max() < 0.2
    assert verdicts(analysis) == {"undecided"}
    assert analysis.requirements["verdict"].to_list() == ["met", "undecided"]


def test_requirements_against_a_baseline_and_ratios():
    scores = suite(np.random.default_rng(0), 2, 20) * np.reshape([1, 1.5], (2, 1, 1))
    analysis = tw.analyze(
        table(scores),
        candidate="name",
        task="task",
        baseline="0",
        maximize=["iqm(x)", "median(x)"],
        require=[f"{m} > {k} * baseline" for m in ("iqm(x)", "median(x)") for k in (1.1, 2)],
    )
    assert analysis.requirements["verdict"].to_list() == ["met", "violated"] * 2
    for low, high in analysis.comparisons.select("ratio_low", "ratio_high").rows():
        assert 1.2 < low < 1.5 < high < 1.9


def test_one_row_per_task_makes_tasks_the_units():
    values = np.random.default_rng(0).normal(size=40)
    found = estimate(column(values, task=range(40)), "task_median(x)", task="task")
    assert (found["low"], found["high"]) == pytest.approx(
        stats.quantile_test(values).confidence_interval()
    )


def test_merged_units_keep_the_textbook_error():
    values = np.random.default_rng(0).normal(size=50_000)
    error = np.clip(values, *np.quantile(values, [0.25, 0.75])).std() / 0.5 / len(values) ** 0.5
    found = estimate(column(values), "iqm(x)")
    assert found["high"] - found["low"] == pytest.approx(2 * 1.96 * error, rel=0.1)


def test_row_order_plays_no_part():
    frame = table(suite(np.random.default_rng(0), 2).round(1)[..., :6])
    first, second = (
        tw.analyze(rows, candidate="name", task="task", maximize=METRICS)
        for rows in (frame, frame.sample(fraction=1, shuffle=True, seed=0))
    )
    for name in ("estimates", "comparisons", "tasks", "profiles", "improvement"):
        assert getattr(first, name).equals(getattr(second, name))
