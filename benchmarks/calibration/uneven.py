"""Designs in which trials count unevenly: by a condition, by repeats, by weights or by gaps."""

from functools import partial

import numpy as np
import polars as pl

from benchmarks.calibration.harness import Finding
from benchmarks.calibration.stress import RARELY
from benchmarks.calibration.verdicts import (
    CLUSTER,
    RATE,
    SCENARIO,
    TASK,
    apart,
    bad_units,
    by_unit,
    correlated,
    crashing_scores,
    decided,
    false_met,
    fleet,
    judged,
    true_met,
    two,
)

CRASH_AFTER_ALERT = (0.2 * 0.9 * 0.3 + 0.8 * 0.1 * 0.01) / (0.2 * 0.9 + 0.8 * 0.1)


def any_verdict(design, draw, requirement, repeats, rng, **options):
    """The requirement's limit is the truth."""
    verdicts = judged(draw, repeats, rng, "by", require=requirement, **options)["verdict"]
    return [
        Finding(design, f"false `{word}`", (verdicts == word).mean(), repeats, at_most=0.05)
        for word in ("met", "violated")
    ]


def missed_tail(repeats, rng):
    """It has no limit: `violated` is an ordinary test, and a third of the samples show no crash."""
    verdicts = judged(crashing_scores(20), repeats, rng, "by", require="x < 93.625")["verdict"]
    design = "20 scores; 5% crash, against an upper limit"
    return [Finding(design, "false `violated`", (verdicts == "violated").mean(), repeats)]


def few_unlike_vehicles(repeats, rng):
    """It has no limit: nothing in three vehicles that had few events shows the busy ones."""
    rows = judged(fleet(3, 10, 0.5), repeats, rng, require=f"{RATE} < 0.01", **CLUSTER)
    design = "3 vehicles with 10 events each on average; rates of Gamma shape 0.5"
    return [Finding(design, "false `met`", (rows["verdict"] == "met").mean(), repeats)]


def alerts(rng):
    """Hard scenarios alert more often, and then crash more often."""
    hard = rng.random((200, 1)) < 0.2
    alert = rng.random((200, 5)) < np.where(hard, 0.9, 0.1)
    crash = rng.random((200, 5)) < np.where(hard, 0.3, 0.01)
    return by_unit(crash) | {"alert": alert.ravel()}


def miles_between_failures(rng):
    return {"miles": [100_000], "failures": [max(rng.poisson(10), 1)]}


def aimed_elsewhere(rng):
    u = rng.normal(4.75, 1, 2000)
    return {"u": u, "time": rng.normal(10, 1, 2000), "w": np.exp(4.75**2 / 2 - 4.75 * u)}


def unlogged_failures(rng):
    ok = rng.random(1040) < np.repeat([0.99, 0.75], [1000, 40])
    unit = np.arange(1040) >= 1000
    return {"unit": unit, "x": pl.Series(np.where(unit & ~ok, np.nan, ok), nan_to_null=True)}


def spikes(rng, shape, share):
    return rng.normal(10, 1, shape) + 200 * (rng.random(shape) < share)


def repeated_unevenly(rng):
    return two(*(by_unit(spikes(rng, (40, runs), 0.02)) for runs in (1, 20)))


def shifted_and_repeated_unevenly(rng):
    route, shift = rng.normal(0, 5, (40, 1)), 2.9 * (1.05 / 40) ** 0.5
    return two(
        *(by_unit(rng.normal(route + d, 1, (40, runs))) for d, runs in [(shift, 1), (0, 20)])
    )


def one_cluster_lacking(rng):
    times = rng.lognormal(3, 0.8, (200, 1)) * rng.lognormal(0, 0.02, (2, 200, 1))
    return two(by_unit(times[0]), by_unit(times[1][:-1]))


def idle_runs(rng):
    """Scenarios with few encounters are also the safer ones."""
    busy = rng.random((100, 1)) < 0.5
    encounters = (rng.random((100, 10)) < np.where(busy, 0.9, 0.1)) * rng.poisson(5, (100, 10))
    hits = rng.poisson(encounters * np.where(busy, 0.1, 0.01))
    return by_unit(hits) | {"encounters": encounters.ravel()}


def added_routes(rng):
    """The baseline never ran half of the routes, on which the candidate is 5 slower."""
    old = rng.normal(10, 1, 200)
    new = old + np.repeat([-0.2, 5], 100) + rng.normal(0, 0.1, 200)
    return two({"unit": np.arange(200), "x": new}, {"unit": np.arange(100), "x": old[:100]})


def batches_of_attempts(rng, factor=1.0):
    """Both solve half of all attempts, but one does so mostly on one task."""
    task = np.repeat([0, 1], 50)
    sides = (np.take([0.9, 0.1], task), np.full(100, 0.5))
    new, old = (
        {"unit": task, "x": cost * rng.gamma(50, 0.2, 100), "solved": rng.binomial(10, chance)}
        for cost, chance in zip((factor, 1), sides, strict=True)
    )
    return two(new, old)


def fewer_sites(rng):
    return two(bad_units(10, 10, 0.2, 0, 0.99)(rng), bad_units(60, 10, 0, 0, 0.99)(rng))


def stalling_runs(rng):
    hours = rng.lognormal(0, 1.5, 30)
    return {"unit": np.arange(30), "hours": hours, "x": rng.poisson(5, 30)}


def solving(rng):
    cost, solved = rng.lognormal(-0.045, 0.3, 300), rng.random(300) < 0.25
    return {"unit": np.arange(300), "cost": cost, "solved": solved}


def failing_runs(expected):
    def draw(rng):
        failures = rng.multinomial(max(rng.poisson(expected), 1), np.full(200, 1 / 200))
        return {"miles": np.full(200, 100.5), "failures": failures}

    return draw


def routes_driven(exposure, ratio=1.0):
    """`exposure` gives both sides' miles from the routes' rates."""

    def draw(rng):
        rates = rng.lognormal(-4.6, 1, 40)
        return two(
            *(
                {"unit": np.arange(40), "miles": miles, "x": rng.poisson(k * rates * miles)}
                for k, miles in zip((ratio, 1), exposure(rates, rng), strict=True)
            )
        )

    return draw


def more_on_easy_routes(rates, _):
    return np.where(rates < 0.01, 2000.0, 1000), np.where(rates < 0.01, 1000.0, 2000)


def at_random(_, rng):
    return rng.uniform(500, 2000, (2, 40))


RATIO = {"likelihood_ratio": "w"}
DESIGNS = [
    partial(
        any_verdict,
        "Crashes after an alert, 200 scenarios x 5",
        alerts,
        f"x where alert < {CRASH_AFTER_ALERT}",
        **SCENARIO,
    ),
    partial(
        any_verdict,
        "Whole miles per failure, as one total",
        miles_between_failures,
        "miles per failures > 10000",
    ),
    *(
        partial(any_verdict, f"Draws aimed at a far tail; {name}", aimed_elsewhere, need, **RATIO)
        for name, need in [
            ("a mean time", "time < 10"),
            ("the chance of success", "u < 4.753424 > 0.999999"),
            ("a quantile of the bulk", "quantile(u, 0.9) < 1.281552"),
        ]
    ),
    partial(
        false_met, "A small task logs failures as empty", unlogged_failures, "x > 0.87", **TASK
    ),
    partial(
        false_met, "One vehicle of an unlike fleet", fleet(1, 100, 2), f"{RATE} < 0.1", **CLUSTER
    ),
    partial(
        decided,
        "Identical, one seed each",
        lambda rng: apart(*(correlated(1, 200, 0.8, 0.09)(rng) for _ in range(2))),
        RARELY,
        maximize="x",
        **CLUSTER,
    ),
    partial(
        decided,
        "Identical with 2% spikes, 40 routes run once against 20 times",
        repeated_unevenly,
        RARELY,
        minimize="x",
        **SCENARIO,
    ),
    partial(
        decided,
        "Normal scores, run once against 20 times, which the t test decides in 0.8",
        shifted_and_repeated_unevenly,
        {"at_least": 0.75},
        minimize="x",
        **SCENARIO,
    ),
    partial(
        decided,
        "Identical with 1% spikes, 100 against 2,000 trials",
        lambda rng: two(*({"x": spikes(rng, n, 0.01)} for n in (100, 2000))),
        RARELY,
        minimize="x",
    ),
    partial(
        decided,
        "Exponential times, 30% apart, 100 against 2,000 trials",
        lambda rng: two(*({"x": rng.exponential(mean, n)} for mean, n in [(0.7, 100), (1, 2000)])),
        {"at_least": 0.8},
        minimize="x",
    ),
    partial(
        true_met,
        "Identical on 200 clusters, of which the baseline lacks one; within 5%",
        one_cluster_lacking,
        "x < 1.05 * baseline",
        0.8,
        candidate="who",
        baseline="old",
        **CLUSTER,
    ),
    partial(
        any_verdict, "Many runs have no exposure", idle_runs, "x per encounters < 0.091", **SCENARIO
    ),
    partial(
        false_met,
        "10 of the baseline's 60 sites; a fifth break",
        fewer_sites,
        "x > baseline - 0.198",
        candidate="who",
        baseline="old",
        **CLUSTER,
    ),
    partial(
        false_met,
        "A lower limit on a rate; long runs achieve no more",
        stalling_runs,
        f"x per hours > {5 / np.exp(1.125)}",
        **CLUSTER,
    ),
    partial(any_verdict, "Cost per solved task, 300 tasks", solving, "cost per solved < 4", **TASK),
    *(
        partial(
            any_verdict,
            f"200 runs with {expected} failures, against {name} limit",
            failing_runs(expected),
            f"miles per failures {side} {20_100 / expected}",
        )
        for expected in (3, 10)
        for name, side in [("a lower", ">"), ("an upper", "<")]
    ),
    partial(
        any_verdict,
        "3 scenarios x 50; seven in ten always fail",
        bad_units(3, 50, 0.7, 0, 1),
        "x > 0.3",
        **SCENARIO,
    ),
    *(
        partial(decided, design, draw, limit, minimize="x per miles", **SCENARIO)
        for design, draw, limit in [
            (
                "The same rate on each of 40 routes; one side drove more on the easy ones",
                routes_driven(more_on_easy_routes),
                RARELY,
            ),
            ("The same, with miles at random", routes_driven(at_random), RARELY),
            (
                "Rates 30% apart, with miles at random",
                routes_driven(at_random, 0.7),
                {"at_least": 0.8},
            ),
        ]
    ),
    missed_tail,
    few_unlike_vehicles,
    partial(
        false_met,
        "The baseline never ran the routes on which the candidate is slow",
        added_routes,
        "x < baseline + 2.3",
        candidate="who",
        baseline="old",
        **SCENARIO,
    ),
    partial(
        decided,
        "The same cost per solved attempt, in batches of ten, from unlike tasks",
        batches_of_attempts,
        RARELY,
        minimize="x per solved",
        **TASK,
    ),
    partial(
        decided,
        "The same, with costs 15% apart",
        partial(batches_of_attempts, factor=0.85),
        {"at_least": 0.8},
        minimize="x per solved",
        **TASK,
    ),
]
