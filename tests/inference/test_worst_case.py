"""Claims that all is well, against closed forms, simulation and their own invariants."""

from contextlib import suppress
from functools import partial

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from pytest import approx
from scipy import stats

import trialwise as tw
from tests.inference.support import judged
from trialwise.stats.gaffke import Units, upper_bound

SEEDS = st.integers(0, 10_000)


def routes(crashes):
    return {"route": np.arange(1000) // 50, "crash": np.arange(1000) < crashes}


@pytest.mark.parametrize("seed", range(6))
def test_the_saddlepoint_agrees_with_dirichlet_draws(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(1, 40)
    weights, values = rng.lognormal(0, seed / 3, size), rng.beta(0.3, 2, size)
    draws = rng.exponential(size=(100_000, size + 1)) * np.append(weights, weights.max())
    expected = np.quantile(draws @ np.append(values, 1) / draws.sum(axis=1), 0.95)
    found = upper_bound(Units(weights * values, weights, np.ones(size)), 1, 0.05)
    assert found == approx(expected, rel=0.015)


@pytest.mark.parametrize(("crashes", "bound"), [(0, 0.139), (1, 0.140)])
def test_twenty_routes_show_little_unless_they_are_the_whole_suite(crashes, bound):
    row = judged(routes(crashes), "crash < 0.01", scenario="route")
    assert (row["verdict"], row["likely"]) == ("undecided", True)
    assert row["bound"] == approx(bound, abs=5e-4)
    assert judged(routes(crashes), "crash < 0.01", task="route")["verdict"] == "met"


def test_the_units_needed_are_enough():
    row = judged(routes(0), "crash < 0.01", scenario="route")
    assert row["units"] + row["needed_units"] == 299


def test_five_good_seeds_are_likely_but_not_shown():
    seeds = {"x": [900, 880, 910, 930, 870]}
    row = judged(seeds, "x > 800")
    assert (row["verdict"], row["likely"], row["worst"]) == ("undecided", True, 0)
    assert row["bound"] == approx(493, rel=0.01)
    usual = stats.ttest_1samp(seeds["x"], 0, alternative="greater").confidence_interval().low
    assert row["typical_bound"] == approx(usual)
    assert judged(seeds, "x > 800", assume_typical=True)["verdict"] == "met"


def test_a_mean_of_few_units_needs_a_span_for_a_bound_from_above():
    times = {"x": [9.0, 8, 10, 9, 11]}
    assert judged(times, "x < 30")["verdict"] == "undecided"
    assert judged(times, "x < 30", span={"x": (0, 50)})["verdict"] == "met"


def test_a_limit_above_one_shows_that_zeros_and_ones_are_no_probability():
    assert judged({"damage": [0, 1, 0]}, "mean(damage) < 5")["verdict"] == "undecided"


def light_and_heavy():
    return pl.DataFrame(
        {"fail": np.arange(1000) < 180, "w": np.repeat([1 / 900, 99 / 100], [900, 100])}
    ).with_row_index("row")


@pytest.mark.parametrize("options", [{}, {"cluster": "row"}])
def test_heavy_trials_that_never_failed_still_could(options):
    row = judged(light_and_heavy(), "fail < 0.003", weight="w", **options)
    assert (row["verdict"], row["bound"]) == ("undecided", approx(0.031, abs=5e-4))


def test_nor_do_clusters_means_or_a_large_neighbour_hide_them():
    trials = light_and_heavy().with_columns(group=pl.col("row") % 20, cost=7 * pl.col("fail"))
    assert judged(trials, "fail < 0.003", weight="w", cluster="group")["verdict"] == "undecided"
    assert judged(trials, "cost < 0.021", weight="w")["verdict"] == "undecided"
    large = pl.DataFrame({"fail": np.zeros(200_000, bool), "w": 1.0, "who": "b"})
    both = pl.concat([trials.select("fail", "w", who=pl.lit("a")), large])
    row = judged(both, "fail < 0.003", candidate="who", weight="w")
    assert row["bound"] == approx(0.031, abs=5e-4)


@pytest.mark.parametrize("metric", ["fail", "cost"])
def test_no_bound_jumps_where_rows_become_sums(metric):
    rng = np.random.default_rng(0)
    fail = np.append(rng.random(200_000) < 1e-4, False)
    trials = pl.DataFrame({"fail": fail, "w": rng.lognormal(0, 1.5, len(fail))})
    trials = trials.with_columns(cost=rng.lognormal(size=len(fail)) * fail)
    kept, summed = (judged(rows, f"{metric} < 1", weight="w") for rows in (trials[:-1], trials))
    assert summed["bound"] == approx(kept["bound"], rel=0.02)
    assert summed["typical_bound"] == approx(kept["typical_bound"], rel=0.02)


def test_no_bound_falls_at_the_tenth_event():
    u = np.sort(np.random.default_rng(0).normal(2.5, 1, 400))[::-1]
    weight = np.exp(2.5**2 / 2 - 2.5 * u)
    nine, ten = (
        judged({"x": np.arange(400) < k, "w": weight}, "x < 1", weight="w") for k in (9, 10)
    )
    assert ten["bound"] >= nine["bound"]
    assert ten["typical_bound"] > nine["typical_bound"] / 2


def test_likelihood_ratios_are_not_normalised():
    u = np.random.default_rng(0).normal(4.75, 1, 2000)
    trials = pl.DataFrame({"x": u > 4.75, "u": u, "w": np.exp(4.75**2 / 2 - 4.75 * u)})
    metrics = ["x", "quantile(u, 0.999999)"]
    found = tw.analyze(trials, minimize=metrics, likelihood_ratio="w").estimates
    assert found["estimate"][0] == approx((trials["x"] * trials["w"]).mean())
    assert found.row(1)[3:6] == approx([stats.norm.isf(1e-6)] * 3, abs=0.05)
    relative = tw.analyze(trials, require="x < 1.1e-6", weight="w")
    assert relative.gate == "undecided"
    assert any("`likelihood_ratio`" in caveat for caveat in relative.caveats)


def test_a_condition_on_importance_draws_divides_by_its_own_weight():
    u = np.random.default_rng(0).normal(1, 1, 20_000)
    trials = pl.DataFrame({"x": u > 2, "u": u, "w": np.exp(0.5 - u)})
    found = tw.analyze(trials, minimize="x where u > 1", likelihood_ratio="w").estimates
    assert found["estimate"].item() == approx(stats.norm.sf(2) / stats.norm.sf(1), rel=0.05)
    with pytest.raises(tw.InputError, match="METRIC where u > 1"):
        tw.analyze(trials, minimize="x", where="u > 1", likelihood_ratio="w")


@pytest.mark.parametrize("role", ["by", "task"])
@pytest.mark.parametrize("shift", [0.5, 4.75])
def test_parts_of_an_importance_sample_are_refused(role, shift):
    rng = np.random.default_rng(0)
    u = rng.normal(shift, 1, 4000)
    trials = pl.DataFrame(
        {"x": u > 2, "w": np.exp(shift**2 / 2 - shift * u), "high": u > shift + 0.3}
    )
    with pytest.raises(tw.InputError, match="parts of one sample"):
        tw.analyze(trials, minimize="x", likelihood_ratio="w", **{role: "high"})
    whole = trials.with_columns(day=rng.integers(3, size=4000))
    found = tw.analyze(whole, minimize="x", likelihood_ratio="w", **{role: "day"}).estimates
    assert found["estimate"].mean() == approx((trials["x"] * trials["w"]).mean(), rel=0.05)


def test_equal_strata_of_a_far_tail_sample_are_averaged_but_not_reported_apart():
    u, rain = np.random.default_rng(0).normal(4.75, 1, 4000), np.arange(4000) % 2 == 1
    ratio = np.exp(4.75**2 / 2 - 4.75 * u) * np.where(rain, 0.01, 0.99) / 0.5
    trials = pl.DataFrame({"x": u > 4.75, "w": ratio, "rain": rain})
    with pytest.raises(tw.InputError, match="parts of one sample"):
        tw.analyze(trials, minimize="x", likelihood_ratio="w", by="rain")
    found = tw.analyze(trials, minimize="x", likelihood_ratio="w", task="rain").estimates
    assert found["estimate"].item() == approx(stats.norm.sf(4.75), rel=0.15)


def test_the_bound_on_bursts_is_that_of_the_negative_binomial_likelihood():
    k = np.array([0, 0, 0, 1, 2, 0, 45, 0, 9, 3, 0, 120])
    laws = np.geomspace(0.01, 10, 4000)[:, None]
    likelihood = stats.nbinom.logpmf(k, laws, laws / (laws + k.mean())).sum(axis=1)
    deviance = 2 * (likelihood.max() - stats.poisson.logpmf(k, k.mean()).sum())
    shape = 12 * laws[likelihood.argmax(), 0] / (1 - 2.706 / deviance) * stats.chi2.ppf(0.25, 6) / 6
    bound = judged({"car": range(12), "k": k, "miles": 1.0}, "k per miles < 1e4", cluster="car")
    chance = stats.nbinom.cdf(k.sum(), shape, shape / (shape + 12 * bound["bound"]))
    assert chance == approx(0.05, rel=0.05)


def test_two_events_of_one_vehicle_are_no_burst():
    fleet = {"car": range(20), "miles": 1.0}
    together, apart = (
        judged(fleet | {"k": k + [0] * 16}, "k per miles < 9", cluster="car")["bound"]
        for k in ([2, 1, 1, 0], [1, 1, 1, 1])
    )
    assert apart < together < 2 * apart


@given(
    SEEDS,
    st.sets(st.sampled_from(["task", "weight"])),
    st.sampled_from(["of", "per"]),
    st.floats(0.3, 0.95),
)
def test_a_worse_row_of_counts_never_turns_a_verdict_into_met(seed, roles, kind, limit):
    rng = np.random.default_rng(seed)
    n = rng.integers(20, 200, rng.integers(2, 9))
    k = rng.binomial(n, rng.choice([0.99, 0.99, 0.8 if kind == "of" else 0.4], len(n)))
    columns = {"n": n, "task": rng.integers(2, size=len(n)), "weight": rng.uniform(1, 2, len(n))}
    options, met = {role: role for role in roles} | {"keep_summaries": True}, []
    for cap in (1, 0.97, 0.93, 0.88, 0.8, 0.6, 0.4):
        table = columns | {"k": np.minimum(k, (cap * n).astype(int))}
        with suppress(tw.InputError):
            met.append(judged(table, f"k {kind} n > {limit}", **options)["verdict"] == "met")
    assert met == sorted(met, reverse=True)


def test_a_rate_cut_into_like_rows_has_the_poisson_bound():
    row = judged({"k": [140, 160, 155, 145], "hours": 25.0}, "k per hours > 5")
    assert (row["verdict"], row["bound"]) == ("met", approx(stats.gamma.ppf(0.05, 600) / 100))


def test_rows_of_counts_that_differ_must_be_named_where_that_decides():
    counts = {"site": range(10), "k": [100] * 9 + [70], "n": 100}
    judge = partial(judged, counts, keep_summaries=True)
    with pytest.raises(tw.InputError, match=r"met only if they may be added up.*`cluster`.*`task`"):
        judge("k of n > 0.9")
    assert judge("k of n > 0.9", task="site")["verdict"] == "met"
    assert judge("k of n > 0.9", cluster="site")["verdict"] == "undecided"
    for limit, verdict in [(0.6, "met"), (0.965, "undecided")]:
        unnamed, named = (judge(f"k of n > {limit}", cluster=c) for c in ([], "site"))
        assert (unnamed["verdict"], unnamed["bound"]) == (verdict, approx(named["bound"]))


def test_the_baselines_rows_of_counts_must_be_named_too():
    counts = {"who": ["new"] + ["old"] * 3, "k": [900, 990, 700, 980], "n": 1000}
    with pytest.raises(tw.InputError, match="more than chance for old"):
        judged(counts, "k of n > baseline - 0.03", candidate="who", baseline="old")


def test_a_rate_is_never_bounded_more_tightly_than_by_poisson():
    fleet = {"car": range(20), "k": [0] * 20, "miles": 1000.0}
    row = judged(fleet, "k per miles < 1", cluster="car")
    assert row["bound"] == approx(-np.log(0.05) / 20_000)


def test_constant_scores_are_a_flawless_record():
    assert judged({"x": [100] * 50}, "x > 90")["bound"] == approx(94.18, abs=0.02)


def random_study(seed, roles):
    rng = np.random.default_rng(seed)
    count = rng.integers(5, 80)
    labels = {role: rng.integers(rng.integers(2, 12), size=count) for role in roles}
    if "weight" in roles:
        labels["weight"] = rng.uniform(0.2, 3, count)
    return rng, count, labels


ROLES = st.sets(st.sampled_from(["scenario", "cluster", "task", "weight"]))


BOUNDED = st.sampled_from(["x", "x > 0.5", "median(x)", "iqm(x)", "cvar(x, 0.3)"])


@given(SEEDS, ROLES, BOUNDED, st.booleans(), st.booleans())
def test_a_worse_outcome_never_helps(seed, roles, metric, below, relative):
    rng, count, labels = random_study(seed, roles)
    x = rng.beta(*[0.5, 4][:: 1 if below else -1], count)
    worse = x.copy()
    for row in rng.integers(count, size=rng.integers(1, 4)):
        worse[row] = rng.choice([rng.uniform(*sorted((x[row], below))), below])
    options = {role: role for role in roles}
    options |= {} if ">" in metric else {"span": {metric: (0, 1)}}
    limits = ["> baseline - 0.99", "< baseline + 0.99"] if relative else [">= 0", "<= 1"]
    requirement = f"({metric}) {limits[below]}" if ">" in metric else f"{metric} {limits[below]}"
    tables = [pl.DataFrame(labels | {"x": values, "who": "a"}) for values in (x, worse)]
    if relative:
        old = tables[0].with_columns(x=rng.permutation(x), who=pl.lit("b"))
        tables = [pl.concat([table, old]) for table in tables]
        options |= {"candidate": "who", "baseline": "b"}
    before, after = (judged(table, requirement, **options) for table in tables)
    assert (after["bound"] - before["bound"]) * (1 if below else -1) >= -1e-3


@given(SEEDS, ROLES)
def test_another_candidates_outcomes_never_move_a_bound(seed, roles):
    rng, count, labels = random_study(seed, roles)
    ours = pl.DataFrame(labels | {"x": rng.binomial(1, 0.1, count), "who": "a"})
    options = {role: role for role in roles} | {"candidate": "who"}
    bounds = [
        judged(pl.concat([ours, ours.with_columns(x=x, who=pl.lit("b"))]), "x <= 1", **options)
        for x in (np.zeros(count, int), rng.integers(3, size=count))
    ]
    assert bounds[1]["bound"] == approx(bounds[0]["bound"])


@given(SEEDS, st.sampled_from([None, "task", "scenario", "cluster"]))
def test_counts_and_rows_agree(seed, role):
    rng = np.random.default_rng(seed)
    who, unit = np.indices((2, rng.integers(2, 6))).reshape(2, -1)
    n = rng.integers(2, 30, len(who))
    k = rng.binomial(n, rng.uniform(size=len(who)) if role else rng.uniform(size=2)[who])
    counts = pl.DataFrame({"who": who, "unit": unit, "k": k, "n": n})
    rows = pl.DataFrame({"who": who.repeat(n), "unit": unit.repeat(n)}).with_columns(
        k=np.concatenate([np.arange(size) < hits for size, hits in zip(n, k, strict=True)])
    )
    options = {"candidate": "who", "baseline": "0"} | ({role: "unit"} if role else {})
    summed, single = (
        tw.analyze(table, maximize=m, require=[f"{m} > 0.3", f"{m} > baseline - 0.3"], **options)
        for table, m in [(counts, "k of n"), (rows, "k")]
    )
    for name, columns in {
        "estimates": ["estimate", "low", "high", "n", "units", "rank_low"],
        "comparisons": ["difference", "low", "high", "p_value", "verdict"],
        "requirements": ["bound", "typical_bound", "verdict"],
    }.items():
        frames = (getattr(each, name)[columns] for each in (summed, single))
        assert_frame_equal(*frames, abs_tol=1e-6)
