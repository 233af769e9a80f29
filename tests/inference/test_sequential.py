import numpy as np
import polars as pl
import pytest
from scipy import stats

import trialwise as tw
from benchmarks.calibration import sequential as designs
from benchmarks.calibration.scores import table
from trialwise.inference import sequences
from trialwise.inference.sequences import ConfidenceSequence


def analyze(frame, **options):
    return tw.analyze(frame, sequential=True, **options)


def interval(analysis):
    return analysis.estimates.select("low", "high").row(0)


def mixture(log_ratios):
    return sequences._KEPT + np.exp(sequences._LOG_WEIGHTS + log_ratios).sum()


@pytest.mark.parametrize(("k", "n"), [(3, 10), (90, 100), (5, 10**9), (4 * 10**7, 10**8)])
def test_a_bound_is_where_the_binomial_likelihood_ratio_reaches_one_over_alpha(k, n):
    low, high = interval(analyze(pl.DataFrame({"k": [k], "n": [n]}), maximize="k of n"))
    for p, sign in ((low, 1), (high, -1)):
        odds = p / (1 - p) * np.exp(sign * sequences._EFFECTS)
        ratios = stats.binom.logpmf(k, n, odds / (1 + odds)) - stats.binom.logpmf(k, n, p)
        assert mixture(ratios) == pytest.approx(40, rel=1e-3)


@pytest.mark.parametrize("k", [1, 40, 10**6])
def test_a_bound_is_where_the_poisson_likelihood_ratio_reaches_one_over_alpha(k):
    low, high = interval(analyze(pl.DataFrame({"k": [k], "miles": [1e7]}), minimize="k per miles"))
    for mean, sign in ((low * 1e7, 1), (high * 1e7, -1)):
        others = mean * np.exp(sign * sequences._EFFECTS)
        ratios = stats.poisson.logpmf(k, others) - stats.poisson.logpmf(k, mean)
        assert mixture(ratios) == pytest.approx(40, rel=1e-3)


@pytest.mark.parametrize(("k", "n"), [(10, 20), (95, 100), (0, 300), (5000, 10_000)])
def test_the_price_is_a_wider_interval(k, n):
    low, high = interval(analyze(pl.DataFrame({"k": [k], "n": [n]}), maximize="k of n"))
    exact = stats.binomtest(k, n).proportion_ci()
    assert low <= exact.low < exact.high < high
    assert high - low < 2 * (exact.high - exact.low)


def test_skewed_scores_in_unequal_tasks_are_covered_at_every_look():
    rng, wrong, usual = np.random.default_rng(0), 0, 0
    for _ in range(60):
        task = np.append([0, 1], rng.random(198) < 0.25)
        scores = np.where(task, rng.beta(0.2, 1.8, 200), rng.beta(1.4, 0.6, 200))
        missed = plain = False
        for n in range(10, 201, 10):
            sizes = np.bincount(task[:n])
            counts = sizes.min() / sizes[task[:n]]
            sequence = ConfidenceSequence.of_scores(scores[:n], counts, 0, 1)
            low, high = (sequence.bound(np.log(40), upper) for upper in (False, True))
            missed |= not low <= 0.4 <= high
            plain |= stats.ttest_1samp(scores[:n], 0.4).pvalue < 0.05
        wrong, usual = wrong + missed, usual + plain
    assert wrong <= 3 < usual


def test_moments_give_a_bound_that_is_safe_and_nearly_as_tight():
    scores = np.random.default_rng(0).beta(20, 5, 300_000)
    whole = ConfidenceSequence.of_scores(scores, np.ones(len(scores)), 0, 1)
    low, high = (whole.bound(np.log(40), upper) for upper in (False, True))
    found = interval(analyze(pl.DataFrame({"x": scores}), maximize="x", span={"x": (0, 1)}))
    assert found[0] <= low < high <= found[1]
    assert found[1] - found[0] < 1.1 * (high - low)


def test_pairing_decides_sooner():
    rng = np.random.default_rng(0)
    scores = rng.uniform(0, 90, (1, 150, 1)) + np.reshape([0, 8], (2, 1, 1))
    options = {"candidate": "name", "maximize": "x", "span": {"x": (0, 100)}, "baseline": "0"}
    paired = analyze(table(scores), scenario="run", require="x > baseline + 1", **options)
    assert (paired.comparisons["verdict"][0], paired.gate) == ("better", "met")
    assert analyze(table(scores), **options).comparisons["verdict"][0] == "undecided"


@pytest.mark.parametrize("options", [{}, {"scenario": "run"}])
def test_rates_are_compared(options):
    events = np.random.default_rng(0).poisson(np.reshape([1, 2], (2, 1, 1)), (2, 200, 1))
    frame = table(events).with_columns(miles=10.0)
    found = analyze(frame, candidate="name", minimize="x per miles", **options).comparisons
    verdict, low, high = found.select("verdict", "low", "high").row(0)
    assert verdict == "better"
    assert -0.2 < low < -0.1 < high < 0


@pytest.mark.parametrize("unit", ["scenario", "cluster"])
def test_copies_of_a_unit_add_nothing(unit):
    once = pl.DataFrame({"ok": np.arange(40) < 30, "id": range(40)})
    copied = analyze(pl.concat([once] * 10), maximize="ok", **{unit: "id"})
    assert interval(copied) == pytest.approx(interval(analyze(once, maximize="ok")))


def test_tasks_count_equally():
    frame = pl.DataFrame({"task": ["easy", "hard"], "k": [9000, 10], "n": [10_000, 100]})
    low, high = interval(analyze(pl.concat([frame] * 2), task="task", maximize="k of n"))
    assert 0.35 < low < 0.45 < 0.55 < high < 0.65


@pytest.mark.parametrize(
    ("metric", "options", "reason"),
    [
        ("x", {}, "`span`"),
        ("median(x)", {}, "not a probability"),
        ("ok", {"weight": "w"}, "any weight"),
        ("ok", {"scenario": "run", "cluster": "task"}, "crossed"),
    ],
)
def test_no_verdict_where_none_could_hold(metric, options, reason):
    scores = np.random.default_rng(0).normal(np.reshape([-2, 2], (2, 1, 1)), 1, (2, 30, 8))
    frame = table(scores).with_columns(ok=pl.col("x") > 0, w=pl.col("run") + 1)
    options = options | {"candidate": "name", "maximize": metric, "require": f"{metric} > 0.5"}
    assert tw.analyze(frame, **options).requirements["verdict"].to_list() == ["violated", "met"]
    analysis = analyze(frame, **options)
    assert {*analysis.comparisons["verdict"], *analysis.requirements["verdict"]} == {"undecided"}
    assert analysis.estimates["low"].is_finite().all()
    assert any("no sequential verdict" in each and reason in each for each in analysis.caveats)


@pytest.mark.parametrize("n", [10, 25, 60, 200])
def test_no_verdict_comes_before_the_calibrations_screen(n):
    k = np.arange(n + 1)
    for edge in k[designs.score(k, n, designs.LIMIT) <= designs.SCREEN][[0, -1]]:
        assert designs.requirement_verdict(edge, n) == "undecided"
    for edge in k[designs.poisson_score(k, 0.1 * n) <= designs.SCREEN][[0, -1]]:
        assert designs.rate_verdict(edge, n) == "undecided"
    wins = int((n // 2 + designs.SCREEN * (n // 2) ** 0.5) / 2)
    assert designs.paired_verdict(min(wins, n // 2), max(n // 2 - wins, 0)) == "undecided"
    for fewer in (n // 2, 2 * n // 3):
        more = k[designs.two_sample_score(k, fewer, n) <= designs.UNPAIRED_SCREEN][-1]
        assert designs.unpaired_verdict(more, fewer, n) == "undecided"
