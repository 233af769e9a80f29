"""Further designs, each invented to break a verdict or an interval."""

from functools import partial

import numpy as np
import polars as pl
from scipy import stats

import trialwise as tw
from benchmarks.calibration.harness import Finding
from benchmarks.calibration.verdicts import (
    CLUSTER,
    MEAN_ROUTE,
    PAIRED,
    RATE,
    SCENARIO,
    TASK,
    apart,
    bad_units,
    batches,
    broken_routes,
    by_unit,
    decided,
    false_met,
    fleet,
    judged,
    sample,
    skipped_the_longest,
    true_met,
    two,
)

RARELY = {"at_most": 0.06}
SPAN = {"cvar(x, 0.1)": (0, 50)}


def covers(design, draw, metric, truth, repeats, rng, **options):
    limit = 0 if 0 < truth < 1 else -1e9
    rows = judged(draw, repeats, rng, require=f"{metric} < {limit}", **options)
    inside = (rows["low"] <= truth) & (truth <= rows["high"])
    return [Finding(design, f"`{metric}` covers", inside.mean(), repeats, at_least=0.92)]


def difference_covers(design, draw, truth, least, repeats, rng):
    analyses = batches(draw, repeats, rng, "by", maximize="x", **PAIRED)
    rows = pl.concat(analysis.comparisons for analysis in analyses)
    inside = (rows["low"] <= truth) & (truth <= rows["high"])
    return [Finding(design, "the difference covers", inside.mean(), repeats, at_least=least)]


def broken_flawless_routes(rng):
    return two(
        by_unit((rng.random((40, 1)) > 0.05).repeat(50, 1)), by_unit(np.ones((40, 50), bool))
    )


def chance_overlap(repeats, rng):
    def draw(rng):
        ease = rng.normal(size=600)
        drawn = (rng.choice(600, 40, replace=False) for _ in range(2))
        return two(*({"unit": at, "x": ease[at] + rng.normal(size=40)} for at in drawn))

    analyses = batches(draw, repeats, rng, "by", candidate="who", require="x < 1e9", **SCENARIO)
    rows = pl.concat(analysis.estimates for analysis in analyses)
    error = (rows["estimate"] ** 2).mean() ** 0.5 / (2 / 40 + 1 / 600) ** 0.5
    design, measure = "Two draws of 40 scenarios from 600", "error against that of the own mean"
    return [Finding(design, measure, error, repeats, at_most=1.1, error=repeats**-0.5)]


def skewed_pairs(rng):
    old = rng.normal(0, 5, (30, 1))
    return two(by_unit(old + rng.lognormal(size=(30, 1))), by_unit(old))


def few_heavy_rows(rng):
    return {"x": rng.normal(size=1002), "w": np.append([100.0, 100.0], np.ones(1000))}


def far_apart(rng):
    return apart(fleet(3, 100, 4)(rng), fleet(3, 0.3)(rng))


def crossed(rng):
    """Seeds and routes matter equally, so neither dimension alone shows the error."""
    seed, route = np.indices((30, 30)).reshape(2, -1)
    ease = rng.normal(size=30)[seed] + rng.normal(size=30)[route] + rng.normal(size=900)
    return {"seed": seed, "unit": route, "x": ease > 0}


def one_huge_cluster(rng):
    sizes = np.append(500, np.full(30, 10))
    rates = np.where(rng.random(31) < 0.2, 0.5, 0.0)
    return {"unit": np.repeat(np.arange(31), sizes), "x": rng.random(800) < rates.repeat(sizes)}


def overdispersed_counts(rng):
    return {
        "unit": np.arange(8),
        "x": rng.binomial(200, rng.beta(0.5, 4.5, 8)),
        "n": np.full(8, 200),
    }


def unnamed_counts(design, draw, most_met, most_refused, repeats, rng):
    """Each study is analysed alone, since one may be refused."""
    verdicts, pooled = [], []
    for _ in range(repeats):
        counts = draw(rng)
        pooled.append(stats.binom.cdf(counts["x"].sum(), counts["n"].sum(), 0.1) < 0.05)
        try:
            verdicts.append(tw.analyze(counts, require="x of n < 0.1", keep_summaries=True).gate)
        except tw.InputError:
            verdicts.append("refused")
    met, refused = (verdicts.count(each) / repeats for each in ("met", "refused"))
    control = {"usual_method": "pooled Clopper-Pearson", "usual_value": np.mean(pooled)}
    return [
        Finding(design, "false `met`", met, repeats, at_most=most_met, **control),
        Finding(design, "refused", refused, repeats, at_most=most_refused),
    ]


def collapsing_episodes(rng):
    level = np.where(rng.random((8, 1)) < 0.3, 10.0, 100.0)
    return by_unit(level + rng.uniform(0, 1, (8, 20)))


def collapsing_scores(rng):
    return {"x": np.where(rng.random(8) < 0.3, 0.0, 100 + rng.uniform(0, 1e-6, 8))}


def rare_damage(rng):
    return {"x": rng.uniform(0, 1, 100) + 49 * (rng.random(100) < 0.01)}


def rare_regression(rng):
    """A deterministic simulator: the builds differ only where the new one fails outright."""
    old = rng.uniform(50, 100, (40, 1))
    return two(by_unit(old * (rng.random((40, 1)) > 0.05)), by_unit(old))


def unpaired_collapse(rng):
    new = rng.normal(np.where(rng.random(12) < 0.1, 100, 900), 20)
    return two({"x": new}, {"x": rng.normal(900, 20, 12)})


def bursts(rng):
    return apart(fleet(6, 20, 0.1)(rng), fleet(30, 20, 0.1)(rng))


def few_seeds_against_many(rng):
    return apart(*(bad_units(n, 50, 0.15, 0.9, 0.03)(rng) for n in (3, 20)))


def once_against_often(rng):
    return two(by_unit(rng.random((200, 1)) < 0.02), by_unit(rng.random((200, 20)) < 0.02))


def capped_runs(rng):
    def runs(n):
        return {"x": np.where(rng.random(n) < 0.8, 500.0, rng.uniform(0, 400, n))}

    return two(runs(4), runs(60))


def a_task_without_events(rng):
    task = np.repeat([0, 1, 2], [2000, 600, 6])
    return {"unit": task, "x": rng.random(len(task)) < np.array([0.02, 0.001, 0.1])[task]}


def lognormal_weights(rng):
    return {"x": rng.random(1000) < 0.015, "w": rng.lognormal(0, 1.5, 1000)}


def ratings(rng):
    return {"x": rng.choice([0.0, 3.0, 4.0], 40, p=[0.3, 0.35, 0.35])}


def unequal_trips(rng):
    miles = rng.lognormal(0, 1, 25)
    return {"x": miles * rng.gamma(1, 2, 25), "miles": miles}


def far_quantile(rng):
    x = rng.normal(4.75, 1, 500)
    return {"x": x, "w": np.exp(4.75**2 / 2 - 4.75 * x)}


DESIGNS = [
    partial(
        false_met, "30 seeds crossed with 30 routes", crossed, "x < 0.5", cluster="seed", **SCENARIO
    ),
    partial(false_met, "One cluster holds most trials", one_huge_cluster, "x < 0.1", **CLUSTER),
    partial(
        false_met, "Rows of counts that differ", overdispersed_counts, "x of n < 0.1", **CLUSTER
    ),
    partial(false_met, "10 very unlike vehicles", fleet(10, 20, 0.5), f"{RATE} < 0.02", **CLUSTER),
    partial(false_met, "Unlike vehicles, as plain rows", fleet(40, 5, 2), f"{RATE} < 0.005"),
    partial(false_met, "A ratio over unequal trips", unequal_trips, f"{RATE} < 2"),
    partial(
        false_met,
        "A quantile; 3 seeds in 10 collapse",
        collapsing_episodes,
        "quantile(x, 0.25) > 10.8334",
        **CLUSTER,
    ),
    partial(false_met, "An iqm; 3 runs in 10 collapse", collapsing_scores, "iqm(x) > 90"),
    partial(false_met, "A tail mean; 1% do damage", rare_damage, "cvar(x, 0.1) < 5.81", span=SPAN),
    partial(
        false_met,
        "Deterministic pairs; 5% of routes drop to 0",
        rare_regression,
        "x > baseline - 3.75",
        **PAIRED,
    ),
    partial(
        false_met,
        "12 seeds against 12; a tenth collapse",
        unpaired_collapse,
        "x > baseline - 80",
        candidate="who",
        baseline="old",
    ),
    partial(decided, "Identical, 6 against 30 bursty vehicles", bursts, RARELY, minimize=RATE),
    partial(
        decided,
        "Identical, 3 against 20 seeds that can collapse",
        few_seeds_against_many,
        RARELY,
        minimize="x",
        **CLUSTER,
    ),
    partial(
        decided,
        "Identical at 2%, paired, run once against 20 times, at level 0.99",
        once_against_often,
        {"at_most": 0.01},
        level=0.99,
        minimize="x",
        **SCENARIO,
    ),
    partial(decided, "Identical, 4 against 60 capped runs", capped_runs, RARELY, maximize="x"),
    partial(covers, "Tasks of 2,000, 600 and 6", a_task_without_events, "x", 0.121 / 3, **TASK),
    partial(covers, "Lognormal weights, 15 events", lognormal_weights, "x", 0.015, weight="w"),
    partial(covers, "40 ratings with a gap at a quartile", ratings, "iqm(x)", 2.9),
    partial(
        covers,
        "500 draws aimed at a far tail",
        far_quantile,
        "quantile(x, 0.999999)",
        4.753424,
        likelihood_ratio="w",
    ),
    partial(covers, "10 normal runs", sample("normal", 10), "iqm(x)", 0),
    partial(covers, "30 lognormals", sample("lognormal", 30), "median(x)", 1),
    partial(
        skipped_the_longest,
        "30 s slower, and lacks the longest 30% of routes",
        lambda usual: usual + 30,
        MEAN_ROUTE + 30,
    ),
    partial(
        difference_covers, "40 flawless routes x 50; 5% break", broken_flawless_routes, -0.05, 0.92
    ),
    partial(difference_covers, "30 lognormal differences", skewed_pairs, float(np.exp(0.5)), 0.89),
    partial(covers, "Two heavy rows among 1,000", few_heavy_rows, "x", 0, weight="w"),
    partial(
        decided,
        "3 vehicles against 3, 300 times apart, at level 0.999",
        far_apart,
        {"at_least": 0.5},
        minimize=RATE,
        level=0.999,
    ),
    partial(
        false_met,
        "10 bursty vehicles",
        fleet(10, 20, 0.1),
        f"{RATE} < 0.02",
        covers=True,
        **CLUSTER,
    ),
    partial(
        false_met,
        "30 bursty vehicles, as plain rows",
        fleet(30, 20, 0.05),
        f"{RATE} < 0.02",
        covers=True,
    ),
    partial(
        true_met,
        "20 like vehicles, 4 events, below 4 times that",
        fleet(20, 0.2),
        f"{RATE} < 0.0008",
        0.75,
        **CLUSTER,
    ),
    partial(
        decided,
        "Medians of 5 runs against 5, eight deviations apart",
        lambda rng: two(*(sample("normal", 5, mean)(rng) for mean in (8, 0))),
        {"at_least": 0.8},
        maximize="median(x)",
    ),
    chance_overlap,
    partial(
        decided,
        "15 normal differences, 0.78 deviations apart, which the t test decides in 0.8",
        lambda rng: two(*(by_unit(rng.normal(mean, 0.5**0.5, (15, 1))) for mean in (0.78, 0))),
        {"at_least": 0.8},
        maximize="x",
        **SCENARIO,
    ),
    partial(
        unnamed_counts, "Rows of counts that differ, not named", overdispersed_counts, 0.05, np.inf
    ),
    # An interval adds no worst unit, so it has no limit here. The verdicts on this design hold.
    partial(difference_covers, "40 routes x 50 at 98%; 5% break", broken_routes, -0.049, -np.inf),
    partial(
        unnamed_counts,
        "Rows of counts that differ by chance alone",
        lambda rng: {"x": rng.binomial(200, 0.1, 8), "n": np.full(8, 200)},
        0.05,
        0.001,
    ),
    # These have no limit. Mostly they look like independent trials, whose rows must be `met` too.
    partial(
        unnamed_counts,
        "Rows of counts that differ too little to show, not named",
        lambda rng: {"x": rng.binomial(200, rng.beta(13, 117, 8)), "n": np.full(8, 200)},
        np.inf,
        np.inf,
    ),
]
