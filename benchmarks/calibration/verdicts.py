"""Is `met` as rarely wrong as it claims on awkward designs, and do ordinary studies keep answers?

An absolute requirement is judged on each candidate alone, so many studies run as the candidates of
one table. Studies of several candidates run as the experiments of one table.
"""

from functools import partial

import numpy as np
import polars as pl
from scipy import stats

import trialwise as tw
from benchmarks.calibration.harness import Finding

BATCH = 100


def batches(draw, repeats, rng, role, **options):
    """Analyses of so many studies, each a dict of columns from `draw(rng)`."""
    for start in range(0, repeats, BATCH):
        studies = range(min(BATCH, repeats - start))
        table = pl.concat(pl.DataFrame(draw(rng)).with_columns(study=i) for i in studies)
        yield tw.analyze(table, **{role: "study"}, **options)


def judged(draw, repeats, rng, role="candidate", **options):
    """Each study's requirement beside its interval."""
    return pl.concat(
        pl.concat([a.requirements, a.estimates.select("low", "high")], how="horizontal")
        if role == "candidate"
        else a.requirements
        for a in batches(draw, repeats, rng, role, **options)
    )


def false_met(design, draw, requirement, repeats, rng, covers=False, **options):
    """The requirement's limit is the truth. The control is the usual bound."""
    role = "by" if "candidate" in options else "candidate"
    rows = judged(draw, repeats, rng, role, require=requirement, **options)
    met = rows["verdict"] == "met"
    usual = {"usual_method": "the typical bound", "usual_value": (met | rows["likely"]).mean()}
    found = [Finding(design, "false `met`", met.mean(), repeats, at_most=0.05, **usual)]
    if covers:
        inside = (rows["low"] <= rows["limit"]) & (rows["limit"] <= rows["high"])
        found.append(Finding(design, "coverage", inside.mean(), repeats, at_least=0.92))
    return found


def true_met(design, draw, requirement, least, repeats, rng, **options):
    role = "by" if "candidate" in options else "candidate"
    rows = judged(draw, repeats, rng, role, require=requirement, **options)
    return [Finding(design, "`met`", (rows["verdict"] == "met").mean(), repeats, at_least=least)]


def by_unit(values):
    """From an array of units by repeats."""
    return {"unit": np.arange(values.size) // values.shape[1], "x": values.ravel()}


def bad_units(units, repeats, share, bad, good):
    def draw(rng):
        rates = np.where(rng.random((units, 1)) < share, bad, good)
        return by_unit(rng.random((units, repeats)) < rates)

    return draw


def correlated(units, repeats, mean, correlation):
    def draw(rng):
        size = 1 / max(correlation, 1e-9) - 1
        rates = rng.beta(mean * size, (1 - mean) * size, (units, 1))
        return by_unit(rng.random((units, repeats)) < rates)

    return draw


def collapsing_seeds(rng):
    return {"x": rng.normal(np.where(rng.random(5) < 0.2, 100, 900), 30)}


def crashing_scores(count):
    def draw(rng):
        crashed = rng.random(count) < 0.05
        return {"x": np.where(crashed, rng.uniform(0, 40, count), rng.uniform(95, 100, count))}

    return draw


def sample(law, count, *parameters):
    return lambda rng: {"x": getattr(rng, law)(*parameters, size=count)}


def two(new, old):
    """Two candidates' columns as one table."""
    who = np.repeat(["new", "old"], [len(new["x"]), len(old["x"])])
    return {"who": who} | {name: np.append(new[name], old[name]) for name in new}


def broken_routes(rng):
    old = rng.random((40, 50)) < 0.98
    new = (rng.random((40, 50)) < 0.98) & (rng.random((40, 1)) > 0.05)
    return two(by_unit(new), by_unit(old))


def broken_routes_equivalent(repeats, rng):
    options = {"candidate": "who", "scenario": "unit", "maximize": "x", "margin": 0.049}
    rows = pl.concat(a.comparisons for a in batches(broken_routes, repeats, rng, "by", **options))
    shown = rows["verdict"] == "equivalent"
    usual = (shown | rows["likely_equivalent"]).mean()
    design = "40 paired routes x 50; 5% of routes break"
    control = {"usual_method": "the typical bound", "usual_value": usual}
    return [Finding(design, "false `equivalent`", shown.mean(), repeats, at_most=0.05, **control)]


def defensive_sample(anywhere):
    def draw(rng):
        u = rng.normal(np.where(rng.random(1000) < 0.9, 3, 0))
        weight = 1 / (0.9 * np.exp(3 * u - 4.5) + 0.1)
        return {"x": (u > 3.5) | (rng.random(1000) < anywhere), "w": weight}

    return draw


def far_tail(rng):
    u = rng.normal(4.75, 1, 2000)
    return {"x": u > 4.75, "w": np.exp(4.75**2 / 2 - 4.75 * u)}


def likelihood_ratios(repeats, rng):
    truth, design = float(stats.norm.sf(4.75)), "2,000 draws aimed at a failure of 1e-6"
    rows = judged(far_tail, repeats, rng, require=f"x < {truth}", likelihood_ratio="w")
    covers = ((rows["low"] <= truth) & (truth <= rows["high"])).mean()
    near = (rows["low"] > 0.8 * rows["estimate"]) & (rows["high"] < 1.2 * rows["estimate"])
    near &= (rows["estimate"] / truth - 1).abs() < 0.2
    relative = judged(far_tail, repeats, rng, "by", require=f"x < {truth}", weight="w")
    violated = (relative["verdict"] == "violated").mean()
    return [
        Finding(design, "`likelihood_ratio` covers", covers, repeats, at_least=0.92),
        Finding(design, "estimate and interval within 20%", near.mean(), repeats, at_least=0.9),
        Finding(design, "false `violated` with `weight`", violated, repeats, at_most=0.08),
    ]


def fleet(count, events, shape=1e9):
    def draw(rng):
        counts = rng.poisson(events * rng.gamma(shape, 1 / shape, count))
        return {"unit": np.arange(count), "x": counts, "miles": np.full(count, 1000.0)}

    return draw


def suite(tasks, trials):
    rates = np.linspace(0.005, 0.095, tasks)[:, None]
    return lambda rng: by_unit(rng.random((tasks, trials)) < rates)


def identical_builds(rng):
    times = rng.lognormal(3, 0.8, (220, 1)) * rng.lognormal(0, 0.05, (2, 220, 1))
    return two(*map(by_unit, times))


def width(design, draw, most, repeats, rng):
    rows = judged(draw, repeats, rng, require="x < 1", cluster="unit")
    found, error = (rows["high"] - rows["low"]).median(), most / np.sqrt(repeats) / 2
    return [Finding(design, "median width", found, repeats, at_most=most, error=error)]


def decided(design, draw, limits, repeats, rng, **options):
    analyses = batches(draw, repeats, rng, "by", candidate="who", baseline="old", **options)
    verdicts = pl.concat(a.comparisons for a in analyses)["verdict"]
    share = verdicts.is_in(["better", "worse"]).mean()
    return [Finding(design, "decided", share, repeats, **limits)]


def one_ahead(repeats, rng):
    def draw(rng):
        return by_unit(rng.normal(np.eye(10)[0][:, None], 1, (10, 30)))

    def equals(rng):
        return by_unit(rng.normal(size=(10, 30)))

    ahead, level = (
        pl.concat(
            a.estimates for a in batches(each, repeats, rng, "by", candidate="unit", maximize="x")
        )["contender"]
        .to_numpy()
        .reshape(-1, 10)
        for each in (draw, equals)
    )
    alone = np.mean(ahead[:, 0] & (ahead.sum(axis=1) == 1))
    return [
        Finding("10 candidates, one ahead by 1 sd", "the only contender", alone, repeats, 0.55),
        Finding("10 equal candidates", "a true best is kept", level[:, 0].mean(), repeats, 0.95),
    ]


def skipped_the_longest(design, slower, truth, repeats, rng):
    def draw(rng):
        usual = np.sort(rng.lognormal(3, 0.8, 60))[:, None]
        noise = rng.lognormal(-0.005, 0.1, (2, 60, 1))
        return two(by_unit((slower(usual) * noise[0])[:42]), by_unit(usual * noise[1]))

    options = {"candidate": "who", "scenario": "unit", "require": "x < 1e9"}
    rows = pl.concat(a.estimates for a in batches(draw, repeats, rng, "by", **options))
    rows = rows.filter(candidate="new")
    covers = ((rows["low"] <= truth) & (truth <= rows["high"])).mean()
    return [Finding(design, "coverage", covers, repeats, at_least=0.9)]


MEAN_ROUTE = float(np.exp(3 + 0.8**2 / 2))
SCENARIO, CLUSTER, TASK = ({role: "unit"} for role in ("scenario", "cluster", "task"))
PAIRED = {"candidate": "who", "baseline": "old", **SCENARIO}
RATE = "x per miles"

DESIGNS = [
    *(
        partial(false_met, design, bad_units(*shape), f"x < {truth}", covers=covers, **role)
        for design, shape, truth, covers, role in [
            ("20 scenarios x 50; 5% fail at 80%", (20, 50, 0.05, 0.8, 0), 0.04, True, SCENARIO),
            ("10 clusters x 50; 10% fail at 30%", (10, 50, 0.1, 0.3, 0.002), 0.0318, True, CLUSTER),
            ("5 seeds x 100; 20% fail at 80%", (5, 100, 0.2, 0.8, 0.03), 0.184, False, CLUSTER),
        ]
    ),
    partial(false_met, "5 seeds; a fifth collapse", collapsing_seeds, "x > 740"),
    *(
        partial(false_met, f"{n} scores; 5% crash", crashing_scores(n), "x > 93.625")
        for n in (20, 100)
    ),
    *(
        partial(false_met, f"{n} lognormals", sample("lognormal", n), f"x < {np.exp(0.5)}")
        for n in (5, 10, 30)
    ),
    partial(
        false_met,
        "40 paired routes x 50; 5% of routes break",
        broken_routes,
        "x > baseline - 0.049",
        **PAIRED,
    ),
    broken_routes_equivalent,
    *(
        partial(
            false_met,
            f"A defensive importance sample, as `{option}`; {anywhere} fail anywhere",
            defensive_sample(anywhere),
            f"x < {1 - stats.norm.cdf(3.5) * (1 - anywhere)}",
            **{option: "w"},
        )
        for option, anywhere in [("weight", 0), ("weight", 5e-4), ("likelihood_ratio", 5e-4)]
    ),
    likelihood_ratios,
    *(
        partial(false_met, f"{n} like vehicles", fleet(n, 5), f"{RATE} < 0.005", **CLUSTER)
        for n in (2, 5, 20)
    ),
    *(
        partial(false_met, f"{tasks} tasks x {n} trials", suite(tasks, n), "x < 0.05", **TASK)
        for tasks, n in [(50, 2), (220, 3)]
    ),
    partial(true_met, "200 of N(70, 10), above 67", sample("normal", 200, 70, 10), "x > 67", 0.93),
    partial(
        true_met,
        "300 scenarios x 5 at 2%, below 4%",
        correlated(300, 5, 0.02, 0),
        "x < 0.04",
        0.95,
        **SCENARIO,
    ),
    partial(true_met, "50 of N(20, 2), below 21.2", sample("normal", 50, 20, 2), "x < 21.2", 0.75),
    partial(
        true_met,
        "Identical builds on 220 routes, within 5%",
        identical_builds,
        "x < 1.05 * baseline",
        0.95,
        **PAIRED,
    ),
    partial(width, "5 clusters x 50 at 40%", correlated(5, 50, 0.4, 0.05), 0.3),
    partial(width, "10 clusters x 100 at 2%", correlated(10, 100, 0.02, 0), 0.03),
    one_ahead,
    partial(
        decided,
        "90% against 40%, 10 trials each",
        lambda rng: two(*({"x": rng.random(10) < p} for p in (0.9, 0.4))),
        {"at_least": 0.6},
        maximize="x",
    ),
    partial(
        decided,
        "80% against 62%, 5 seeds x 100 each",
        lambda rng: apart(*(correlated(5, 100, p, 0.05)(rng) for p in (0.8, 0.62))),
        {"at_least": 0.58},
        maximize="x",
        **CLUSTER,
    ),
    partial(
        skipped_the_longest,
        "Twice as slow, and lacks the longest 30% of routes",
        lambda usual: 2 * usual,
        2 * MEAN_ROUTE,
    ),
]


def apart(new, old):
    """Two candidates whose units are their own."""
    return two(new | {"unit": new["unit"] + old["unit"].max() + 1}, old)
