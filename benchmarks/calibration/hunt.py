"""Hunts for rare failures, beside OpenTURNS' subset sampling, cross-entropy and NAIS.

A method's cost is the calls that a 10% root-mean-square error would take: its mean calls, search
included, times (error / 10%) squared. The hunts run in memory, without a folder.
"""

import contextlib
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from scipy.special import ndtr

import trialwise as tw
from benchmarks.calibration.harness import Finding
from benchmarks.calibration.rare_problems import (
    HELD_OUT,
    ISOLATED,
    SPARSE,
    SPARSE_HELD_OUT,
    STANDARD,
    Problem,
    either,
)
from trialwise.adaptive.hunt.estimation import sample_until
from trialwise.adaptive.hunt.inputs import HIGHEST_SCORE
from trialwise.adaptive.hunt.modes import Modes
from trialwise.adaptive.hunt.search import Search

WITHIN = 0.1
PEERS = {
    "subset sampling": "SubsetSampling",
    "cross-entropy": "StandardSpaceCrossEntropyImportanceSampling",
    "NAIS": "NAIS",
}
BLOCK = 100
"""Subset sampling loses precision if a block outnumbers its 1,000 chains."""
MOST_STEPS = 50
"""A peer that has not ended by then has found nothing."""


@dataclass(frozen=True)
class Run:
    estimate: float
    low: float
    high: float
    calls: int
    modes: int = 0


def both_stages(margins, inputs, rng, categories=None, budget=Problem.budget):
    """The calls that `tw.hunt` makes. Returns the analysis, the calls and the number of modes."""

    def simulate(points):
        return margins(np.clip(points, -HIGHEST_SCORE, HIGHEST_SCORE), rng).reshape(len(points), -1)

    search = Search(simulate, inputs, rng, categories)
    search.run(budget, WITHIN)
    modes = Modes(search.regions)
    spent = len(search.points) + len(modes.probes())
    points, ratios, failed = sample_until(
        lambda points, _: simulate(points) < 0,
        search.proposal(),
        rng,
        within=WITHIN,
        allowance=budget - spent,
    )
    shared = pl.DataFrame({"scenario": np.arange(len(points)), "ratio": ratios})
    trials = {str(name): shared.with_columns(failed=column) for name, column in enumerate(failed.T)}
    analysis = tw.analyze(trials, scenario="scenario", minimize="failed", likelihood_ratio="ratio")
    return analysis, spent + len(points), len(set(modes.of(points[failed[:, 0]], 0)))


def hunt(problem: Problem, rng) -> Run:
    design = problem.categories, problem.budget
    analysis, *counts = both_stages(problem.margin, problem.inputs, rng, *design)
    return Run(*analysis.estimates.select("estimate", "low", "high").row(0), *counts)


def peer(name: str, problem: Problem, rng) -> Run:
    """At its default settings, but for taking its samples in blocks."""
    import openturns as ot

    ot.Log.Show(ot.Log.NONE)
    ot.RandomGenerator.SetSeed(int(rng.integers(2**31)))
    steps = []

    def margins(points):
        if sum(steps) >= MOST_STEPS * size:
            raise RuntimeError("It does not converge.")
        steps.append(len(points))
        return problem.margin(np.asarray(points), rng)[:, None]

    function = ot.PythonFunction(problem.inputs, 1, func_sample=margins)
    output = ot.CompositeRandomVector(function, ot.RandomVector(ot.Normal(problem.inputs)))
    method = getattr(ot, PEERS[name])(ot.ThresholdEvent(output, ot.Less(), 0.0))
    size = method.getMaximumOuterSampling() * method.getBlockSize()
    method.setBlockSize(BLOCK)
    method.setMaximumOuterSampling(size // BLOCK)
    with contextlib.suppress(RuntimeError, TypeError):
        method.run()
        result = method.getResult()
        estimate, half = result.getProbabilityEstimate(), result.getConfidenceLength(0.95) / 2
        return Run(estimate, estimate - half, estimate + half, sum(steps))
    return Run(0, 0, 0, sum(steps))


def coverage(runs: list[Run], problem: Problem) -> float:
    return float(np.mean([run.low <= problem.probability <= run.high for run in runs]))


def cost(runs: list[Run], problem: Problem) -> float:
    """In thousands of calls."""
    errors = np.array([run.estimate / problem.probability - 1 for run in runs])
    return float(np.mean([run.calls for run in runs]) * np.mean(errors**2) / WITHIN**2 / 1000)


def judge(problem: Problem, repeats: int, rng, prefix="Hunt") -> list[Finding]:
    runs = [hunt(problem, rng) for _ in range(repeats)]
    name, calls = f"{prefix}: {problem.name}", np.mean([run.calls for run in runs]) / 1000
    findings = [
        Finding(name, "Coverage", coverage(runs, problem), repeats, at_least=0.92, error=0),
        Finding(
            name,
            f"Thousand calls for a 10% error ({calls:.1f} were made)",
            cost(runs, problem),
            repeats,
            at_most=problem.most_calls / 1000,
            error=0,
        ),
    ]
    if problem.modes:
        right = float(np.mean([run.modes == problem.modes for run in runs]))
        findings += [Finding(name, f"Modes counted as {problem.modes}", right, repeats, 0.9)]
    return findings


def best_peer(problem: Problem, repeats: int, rng) -> tuple[str, list[Run]]:
    """The cheapest peer over all repeats, and its runs.

    The next run goes to the one that would cost least if its remaining runs had no error. So a
    peer stops once its errors so far exceed all those of the best.
    """
    runs = {name: [peer(name, problem, rng)] for name in PEERS}
    while True:
        name = min(runs, key=lambda name: cost(runs[name], problem) * len(runs[name]))
        if len(runs[name]) >= repeats:
            return name, runs[name]
        runs[name].append(peer(name, problem, rng))


def _beside_best_peer(repeats: int, index: int, rng) -> list[Finding]:
    problem = STANDARD[index]
    covered, spent, *rest = judge(problem, repeats, rng)
    name, runs = best_peer(problem, repeats, rng)
    usual = f"OpenTURNS, {name}"
    return [
        replace(covered, usual_method=usual, usual_value=coverage(runs, problem)),
        replace(spent, usual_method=usual, usual_value=cost(runs, problem)),
        *rest,
    ]


def beside_openturns(repeats, rng):
    """The median needs all the problems, so this design shares them among processes itself."""
    repeats, count = repeats // 10, len(STANDARD)
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        found = list(pool.map(partial(_beside_best_peer, repeats), range(count), rng.spawn(count)))
    median = float(np.median([spent.usual_value / spent.value for _, spent, *_ in found]))
    measure = "Median of the best peer's calls over ours"
    summary = Finding(f"Hunt: those {count} problems", measure, median, repeats, 4, error=0)
    return [*(row for rows in found for row in rows), summary]


def held_out(problem, repeats, rng):
    return judge(problem, repeats // 10, rng, "Hunt, held out")


def sparse(prefix, problem, repeats, rng):
    """Here the estimate is rough, so what counts is that the interval says so."""
    runs, name = [hunt(problem, rng) for _ in range(repeats // 10)], f"{prefix}: {problem.name}"
    reach = float(np.median([run.high for run in runs])) / problem.probability
    return [
        Finding(name, "Coverage", coverage(runs, problem), len(runs), at_least=0.92, error=0),
        Finding(name, "Median upper limit over the truth", reach, len(runs)),
    ]


def new_mode(repeats, rng):
    """The second candidate is safer in the first's mode, but has a worse one of its own."""
    repeats //= 10
    truth = either(ndtr(-4.9), ndtr(-4.2)) / ndtr(-4.5)

    def margins(u, rng):
        return np.column_stack([4.5 - u[:, 0], np.minimum(4.9 - u[:, 0], 4.2 - u[:, 1])])

    pairs = pl.concat(both_stages(margins, 4, rng)[0].comparisons for _ in range(repeats))
    is_first = pl.col("a") == "0"
    ratio = pl.when(is_first).then(1 / truth).otherwise(truth)
    covered, found = pairs.select(
        covered=ratio.is_between("ratio_low", "ratio_high").mean(),
        found=(
            pl.col("verdict") == pl.when(is_first).then(pl.lit("better")).otherwise(pl.lit("worse"))
        ).mean(),
    ).row(0)
    name = "Hunt: a second candidate with a new mode"
    return [
        Finding(name, "Coverage of the ratio", covered, repeats, at_least=0.92, error=0),
        Finding(name, "Shown to be worse", found, repeats, at_least=0.95),
    ]


def isolated_region(repeats, rng):
    """What no search can promise. It has no limit, and shows why `met` needs `assume_typical`."""
    runs = [hunt(ISOLATED, rng) for _ in range(repeats // 10)]
    return [Finding(f"Hunt: {ISOLATED.name}", "Coverage", coverage(runs, ISOLATED), len(runs))]


DESIGNS = [
    beside_openturns,
    *(partial(held_out, each) for each in HELD_OUT),
    *(partial(sparse, "Hunt", each) for each in SPARSE),
    *(partial(sparse, "Hunt, held out", each) for each in SPARSE_HELD_OUT),
    new_mode,
    isolated_region,
]
