"""Do the intervals cover, and are the verdicts as rarely wrong as they claim?"""

import itertools
from functools import partial

import numpy as np
import polars as pl
from scipy import special, stats

import trialwise as tw
from benchmarks.calibration.harness import Finding
from benchmarks.calibration.verdicts import judged

Z = stats.norm.ppf(0.975)
COUNTS = {"candidate": "who", "keep_summaries": True}
"""Now and then a random row equals the mean of the others, and reading would stop to ask."""


def wilson(hits, trials):
    centre = (hits + Z**2 / 2) / (trials + Z**2)
    reach = Z * np.sqrt(hits * (1 - hits / trials) + Z**2 / 4) / (trials + Z**2)
    return centre - reach, centre + reach


def garwood(events, exposure):
    low = stats.gamma.ppf(0.025, events) if events else 0
    return low / exposure, stats.gamma.ppf(0.975, events + 1) / exposure


def t_interval(y, x=None):
    """Of sum(y) / sum(x), each entry an independent unit."""
    x = np.ones(len(y)) if x is None else x
    value = y.sum() / x.sum()
    error = np.std(y - value * x, ddof=1) * np.sqrt(len(y)) / x.sum()
    reach = special.stdtrit(len(y) - 1, 0.975) * error
    return value - reach, value + reach


def with_intervals(runs, metric, **options):
    """Runs that start with their trials, with our interval in place of those."""
    studies = iter(trials for trials, *_ in runs)
    ours = judged(lambda _: next(studies), len(runs), None, require=f"{metric} < 0", **options)
    return [(ends, *run[1:]) for ends, run in zip(ours["low", "high"].rows(), runs, strict=True)]


def coverage(design, truth, usual_method, runs, at_least=0.92, widest=1.3):
    """Findings from runs of (our interval, the usual one, the one that sets the width)."""
    runs = np.array(runs)
    covers = np.mean((runs[..., 0] <= truth) & (truth <= runs[..., 1]), axis=0)
    widths = np.median(runs[..., 1] - runs[..., 0], axis=0)
    usual = {"usual_method": usual_method, "usual_value": covers[1]}
    found = [Finding(design, "coverage", covers[0], len(runs), at_least=at_least, **usual)]
    if widest:
        width, error = widths[0] / widths[2], 0.5 / np.sqrt(len(runs))
        found.append(
            Finding(design, "relative width", width, len(runs), at_most=widest, error=error)
        )
    return found


def mistakes(design, measure, limit, usual_method, runs):
    """A finding from runs of (whether we erred, whether the usual method did)."""
    ours, usual = np.mean(runs, axis=0)
    usual = {"usual_method": usual_method, "usual_value": usual}
    return [Finding(design, measure, ours, len(runs), at_most=limit, **usual)]


def seed_rates(rng, shape, mean=0.6, correlation=0.05):
    size = 1 / correlation - 1
    return rng.beta(mean * size, (1 - mean) * size, shape)


def seeds(count, episodes, repeats, rng):
    def run():
        won = rng.random((count, episodes)) < seed_rates(rng, (count, 1))
        trials = {"seed": np.repeat(np.arange(count), episodes), "won": won.ravel()}
        return trials, wilson(won.sum(), won.size), t_interval(won.mean(axis=1))

    design = f"{count} seeds x {episodes} episodes"
    runs = with_intervals([run() for _ in range(repeats)], "won", cluster="seed")
    return coverage(design, 0.6, "pooled Wilson", runs)


def crossed(repeats, rng):
    def outcomes():
        ease = rng.normal(0, 0.3, (3, 1)) + rng.normal(0, 0.7, 50) + rng.normal(size=(3, 50))
        return ease > -stats.norm.ppf(0.6) * np.sqrt(1 + 0.3**2 + 0.7**2)

    oracle = Z * np.std([outcomes().mean() for _ in range(2000)])

    def run():
        won, (seed, scenario) = outcomes(), np.indices((3, 50)).reshape(2, -1)
        trials = {"seed": seed, "scenario": scenario, "won": won.ravel()}
        return trials, wilson(won.sum(), won.size), (-oracle, oracle)

    runs = [run() for _ in range(repeats)]
    runs = with_intervals(runs, "won", cluster="seed", scenario="scenario")
    return coverage("3 seeds crossed with 50 scenarios", 0.6, "pooled Wilson", runs, widest=1.6)


def vehicles(expected, repeats, rng):
    rate = expected / 40_000

    def run():
        miles = rng.lognormal(0, 1, 40)
        miles *= 40_000 / miles.sum()
        events = rng.poisson(rate * miles * rng.gamma(2, 1 / 2, 40))
        trials = {"vehicle": np.arange(40), "events": events, "miles": miles}
        return trials, garwood(events.sum(), miles.sum()), t_interval(events, miles)

    design = f"40 vehicles, {expected} events expected"
    runs = with_intervals([run() for _ in range(repeats)], "events per miles", cluster="vehicle")
    return coverage(design, rate, "exact Poisson", runs)


def importance_sample(rng, expected, count=2000):
    """Failures beyond a threshold of a normal, sampled from one shifted towards it."""
    draws, shift = rng.normal(1, 1, count), 1
    threshold = shift + stats.norm.isf(expected / count)
    trials = {"failed": draws > threshold, "weight": np.exp(shift**2 / 2 - shift * draws)}
    return trials, stats.norm.sf(threshold)


def weighted(repeats, rng):
    def run():
        trials, _ = importance_sample(rng, 30)
        failed, weight = trials.values()
        return trials, wilson(failed.sum(), len(failed)), t_interval(failed * weight, weight)

    truth, runs = importance_sample(rng, 30)[1], [run() for _ in range(repeats)]
    runs = with_intervals(runs, "failed", weight="weight")
    return coverage("2,000 weighted trials, 30 events", truth, "unweighted Wilson", runs)


def lognormal(repeats, rng):
    samples = rng.lognormal(size=(repeats, 30))
    runs = with_intervals([({"x": x}, t_interval(x), t_interval(x)) for x in samples], "x")
    return coverage("Mean of 30 lognormal values", np.exp(0.5), "t interval", runs, at_least=0.91)


def pairs(rng, count, only_new, only_old, both=0.6):
    """Two candidates on the same scenarios, and the counts of the two kinds of disagreement."""
    kind = rng.choice(4, count, p=[only_new, only_old, both, 1 - only_new - only_old - both])
    won = np.concatenate([np.isin(kind, (0, 2)), np.isin(kind, (1, 2))])
    trials = {"who": np.repeat(["new", "old"], count), "case": np.tile(np.arange(count), 2)}
    return pl.DataFrame(trials | {"won": won}), np.sum(kind == 0), np.sum(kind == 1)


PAIRED = {"candidate": "who", "scenario": "case", "maximize": "won", "baseline": "old"}


def paired(count, gain, repeats, rng):
    runs, decided = [], []
    for _ in range(repeats):
        trials, gained, lost = pairs(rng, count, 0.03 + gain, 0.03)
        row = tw.analyze(trials, **PAIRED).comparisons.row(0, named=True)
        wald = t_interval(np.repeat([1, -1, 0], [gained, lost, count - gained - lost]))
        runs.append([(row["low"], row["high"]), wald, wald])
        mcnemar = 2 * stats.binom.cdf(lost, gained + lost, 0.5) <= 0.05
        decided.append([row["verdict"] == "better", mcnemar])
    design, (ours, usual) = f"Paired success, n = {count:,}", np.mean(decided, axis=0)
    control = {"usual_method": "McNemar's exact test", "usual_value": usual}
    power = Finding(design, "differences decided", ours, repeats, usual, error=0, **control)
    return [*coverage(design, gain, "paired t", runs, widest=None), power]


def loss_at_margin(repeats, rng):
    def run():
        trials, gained, lost = pairs(rng, 100, 0, 0.02)
        options = {"margin": {"won": 0.02}, "require": "won > baseline - 0.02"}
        analysis = tw.analyze(trials, **PAIRED, **options)
        claimed = analysis.gate == "met" or analysis.comparisons["verdict"][0] == "equivalent"
        return claimed, t_interval(np.repeat([1, -1, 0], [gained, lost, 100 - lost]))[0] > -0.02

    runs = [run() for _ in range(repeats)]
    return mistakes("Paired, a loss equal to the margin", "called harmless", 0.05, "paired t", runs)


def any_verdict(analysis):
    return analysis.comparisons["verdict"].is_in(["better", "worse"]).any()


def any_separate_test(values):
    """Welch's test on each pair of rows, at 5% each."""
    a, b = np.array(list(itertools.combinations(range(len(values)), 2))).T
    return bool(
        np.any(stats.ttest_ind(values[a], values[b], axis=1, equal_var=False).pvalue < 0.05)
    )


def identical(kind, repeats, rng):
    def run():
        options, extra = {"maximize": "y"}, {}
        if kind == "independent":
            y = rng.random((10, 50)) < 0.7
        elif kind == "paired":
            y, options["scenario"] = rng.random((10, 50)) < rng.beta(2, 1, 50), "column"
        elif kind == "on 5 seeds":
            y = rng.random((10, 250)) < seed_rates(rng, (10, 5)).repeat(50, axis=1)
            extra, options["cluster"] = {"seed": np.tile(np.arange(250) // 50, 10)}, "seed"
        elif kind == "as means of 3 runs":
            y = rng.normal(size=(10, 3))
        else:
            miles = np.geomspace(1, 100, 10).repeat(10).reshape(10, 10) / 10
            y, extra, options = (
                rng.poisson(miles),
                {"miles": miles.ravel()},
                {"minimize": "y per miles"},
            )
        who, column = np.indices(y.shape).reshape(2, -1)
        trials = pl.DataFrame({"who": who, "column": column, "y": y.ravel(), **extra})
        usual = y / extra["miles"].reshape(y.shape) if "miles" in extra else y
        jitter = rng.normal(0, 1e-6, y.shape)  # SciPy warns of constant rows.
        ours = any_verdict(tw.analyze(trials, candidate="who", **options))
        return ours, any_separate_test(usual + jitter)

    runs = [run() for _ in range(repeats)]
    return mistakes(f"10 identical candidates, {kind}", "any verdict", 0.06, "45 t tests", runs)


def few_against_many(law, few, many, repeats, rng):
    def run():
        x = getattr(rng, law)(size=few + many)
        trials = pl.DataFrame({"who": np.arange(len(x)) < few, "x": x})
        welch = stats.ttest_ind(x[:few], x[few:], equal_var=False).pvalue < 0.05
        return any_verdict(tw.analyze(trials, candidate="who", minimize="x")), welch

    runs = [run() for _ in range(repeats)]
    return mistakes(f"One {law}, {few} against {many} values", "any verdict", 0.06, "Welch", runs)


def barely_run_task(repeats, rng):
    def run():
        task = np.repeat([0, 1], [1000, 5])
        failed = rng.random(len(task)) < np.array([0.02, 0.1])[task]
        weight = 1 / np.bincount(task)[task]
        return {"task": task, "failed": failed}, *[t_interval(failed * weight, weight)] * 2

    runs = with_intervals([run() for _ in range(repeats)], "failed", task="task")
    return coverage("Tasks of 1,000 and of 5 trials", 0.06, "weighted t", runs, widest=None)


def heavy_weights(expected, repeats, rng):
    def run():
        failed, weight = rng.random(1000) < limit, rng.lognormal(0, 1.5, 1000)
        trials = pl.DataFrame({"failed": failed, "weight": weight})
        analysis = tw.analyze(trials, weight="weight", require=f"failed < {limit}")
        return analysis.gate == "met", t_interval(failed * weight, weight)[1] < limit

    limit, design = expected / 1000, f"Lognormal weights at the limit, {expected} events"
    return mistakes(design, "met", 0.05, "normal bound", [run() for _ in range(repeats)])


def clumped(repeats, rng):
    def run():
        failed = rng.random((10, 50)) < seed_rates(rng, (10, 1), mean=0.05, correlation=0.1)
        trials = {"seed": np.repeat(np.arange(10), 50), "failed": failed.ravel()}
        return trials, wilson(failed.sum(), failed.size), t_interval(failed.mean(axis=1))

    runs = with_intervals([run() for _ in range(repeats)], "failed", cluster="seed")
    return coverage("5% failures, clumped in 10 seeds", 0.05, "pooled Wilson", runs, widest=None)


def one_seed_against_ten(repeats, rng):
    def run():
        won = rng.random((11, 100)) < seed_rates(rng, (11, 1), correlation=0.1)
        seed = np.arange(won.size) // 100
        trials = pl.DataFrame({"who": seed > 0, "seed": seed, "won": won.ravel()})
        ours = any_verdict(tw.analyze(trials, candidate="who", cluster="seed", maximize="won"))
        return ours, stats.fisher_exact([[w.sum(), (~w).sum()] for w in (won[0], won[1:])])[
            1
        ] < 0.05

    runs = [run() for _ in range(repeats)]
    return mistakes("Identical, 1 seed against 10", "any verdict", 0.06, "pooled Fisher test", runs)


def at_the_limit(kind, repeats, rng):
    def run():
        if kind == "probability":
            failed, limit = rng.random(300) < 0.01, 0.01
            trials, options, y, x = {"failed": failed}, {}, failed, np.ones(300)
        elif kind == "rate":
            x, limit = rng.uniform(50, 150, 30), 0.001
            y = rng.poisson(limit * x)
            trials, options = {"failed": y, "miles": x}, {}
        else:
            trials, limit = importance_sample(rng, 3)
            options, x = {"weight": "weight"}, trials["weight"]
            y = trials["failed"] * x
        metric = "failed per miles" if kind == "rate" else "failed"
        analysis = tw.analyze(pl.DataFrame(trials), require=f"{metric} < {limit}", **options)
        return analysis.gate == "met", t_interval(y, x)[1] < limit

    runs = [run() for _ in range(repeats)]
    return mistakes(f"A {kind} at its limit", "met", 0.05, "normal bound", runs)


def twenty_at_the_limit(repeats, rng):
    def run():
        failed = rng.binomial(1000, 0.05, 20)
        trials = pl.DataFrame({"who": np.arange(20), "failed": failed, "trials": 1000})
        analysis = tw.analyze(trials, require="failed of trials < 0.05", **COUNTS)
        return analysis.gate == "violated", np.any(stats.binom.sf(failed - 1, 1000, 0.05) < 0.05)

    runs = [run() for _ in range(repeats)]
    return mistakes("20 candidates at the limit", "violated", 0.05, "20 exact tests", runs)


def unbalanced(kind, repeats, rng):
    def run():
        if kind == "ran mostly the easy task":
            ease, role, counts = np.array([0.9, 0.4]), "task", [[50, 50], [90, 10]]
        else:
            ease, role = np.sort(rng.beta(1.2, 0.8, 60)), "scenario"
            repeats_by_third = [0, 1, 1] if kind == "skipped the hardest third" else [1, 1, 6]
            counts = [np.ones(60, int), np.repeat(repeats_by_third, 20)]
        cases = [np.repeat(np.arange(len(ease)), count) for count in counts]
        won = [rng.random(len(case)) < ease[case] for case in cases]
        who = np.repeat(["fair", "lucky"], [len(case) for case in cases])
        trials = pl.DataFrame(
            {"who": who, "case": np.concatenate(cases), "won": np.concatenate(won)}
        )
        analysis = tw.analyze(trials, candidate="who", maximize="won", **{role: "case"})
        fair, lucky = analysis.estimates["estimate"]
        pooled = stats.fisher_exact([[w.sum(), (~w).sum()] for w in won]).pvalue < 0.05
        leads = np.sign(round(lucky - fair, 9)) / 2 + 0.5
        return any_verdict(analysis), pooled, leads, won[1].mean() > won[0].mean()

    runs, design = np.array([run() for _ in range(repeats)], float), f"One of two {kind}"
    ours, usual = runs[:, 2:].mean(axis=0)
    leads = Finding(design, "it leads", ours, repeats, 0.4, 0.6, "pooled rates", usual)
    return [*mistakes(design, "any verdict", 0.06, "pooled Fisher test", runs[:, :2]), leads]


def frontier(repeats, rng):
    stated, observed, truly = [], [], []
    for _ in range(repeats):
        truth = rng.random((6, 2))
        hits = rng.binomial(20, truth)
        trials = pl.DataFrame({"who": np.arange(6), "a": hits[:, 0], "b": hits[:, 1], "n": 20})
        front = tw.analyze(trials, minimize=["a of n", "b of n"], **COUNTS).frontier
        stated += front["probability"].to_list()
        observed += front["optimal"].to_list()
        truly += [not np.any(np.all(truth < point, axis=1)) for point in truth]

    def worst_gap(claims):
        claims = np.array(claims, float)
        bins = np.minimum(claims * 5, 4).astype(int)
        gaps = np.bincount(bins, claims - truly) / np.maximum(np.bincount(bins), 1)
        return np.abs(gaps).max()

    usual = {"usual_method": "the observed frontier", "usual_value": worst_gap(observed)}
    limit = {"at_most": 0.1, "error": 0.5 / np.sqrt(repeats)}
    measure = "worst gap to the truth"
    return [Finding("Frontier probability", measure, worst_gap(stated), repeats, **limit, **usual)]


IDENTICAL = [
    "independent",
    "paired",
    "on 5 seeds",
    "as means of 3 runs",
    "exposures 100-fold apart",
]
UNBALANCED = ["skipped the hardest third", "repeated the easy ones", "ran mostly the easy task"]
DESIGNS = [
    *(partial(seeds, *shape) for shape in [(5, 50), (3, 50), (10, 20)]),
    crossed,
    *(partial(vehicles, expected) for expected in (3, 200)),
    weighted,
    lognormal,
    *(partial(paired, *case) for case in [(20, 0.3), (100, 0.08), (1000, 0.02)]),
    loss_at_margin,
    *(partial(identical, kind) for kind in IDENTICAL),
    *(partial(at_the_limit, kind) for kind in ("probability", "rate", "weighted probability")),
    twenty_at_the_limit,
    *(partial(unbalanced, kind) for kind in UNBALANCED),
    frontier,
    *(partial(few_against_many, *case) for case in [("lognormal", 8, 300), ("normal", 2, 20)]),
    barely_run_task,
    *(partial(heavy_weights, expected) for expected in (15, 30)),
    clumped,
    one_seed_against_ten,
]
