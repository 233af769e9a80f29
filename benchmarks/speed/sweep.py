"""Every public function and command on tiny, usual and ten-times-usual input.

Each runs in a process of its own. Time must not grow much faster than the input, and memory must
stay within a laptop's. The table gets the misses and one row for the whole; every time goes to
standard error. Give names from `WORK` as arguments to run those alone.
"""

import io
import multiprocessing
import os
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

import trialwise as tw
from benchmarks.speed.harness import best_time, record
from trialwise.cli.app import main as trialwise

MOST_GROWTH, MOST_GIGABYTES = 15, 2
ROWS, GROUPS = (40, 50_000, 500_000), (4, 100, 1000)
STUDY = {"candidate": "who", "maximize": "ok", "minimize": ["hits per km", "time where ok"]}
QUIETLY = {"workers": 1, "progress": False}
FLAGS = [
    "trials.csv",
    "--candidate",
    "who",
    "--cluster",
    "case",
    "--maximize",
    "ok",
    "--minimize",
    "time",
]


class Inputs:
    def __init__(self, size):
        rng, self.size = np.random.default_rng(size), size
        self.x, self.y = rng.gamma(3, size=size), rng.gamma(3.2, size=size)
        self.hits = rng.binomial(30, rng.beta(4, 2, size))
        case, who = np.divmod(np.arange(size), 4)
        self.trials = pl.DataFrame({"who": who, "case": case, "game": case % 5, "seed": case % 7})
        self.trials = self.trials.with_columns(
            ok=rng.random(size) < 0.8 - 0.3 * (self.y > 6),
            hits=rng.poisson(0.1, size),
            km=rng.uniform(1, 4, size),
            time=self.x,
            wind=self.y,
        )
        self.trials.write_csv("trials.csv")

    def analyze(self, **options):
        return tw.analyze(self.trials, **STUDY | options)

    def posterior(self, prior=None):
        priors = {"mu": prior or tw.flat(-9, 9), "sigma": tw.log_flat(0.1, 9)}
        return tw.posterior(lambda mu, sigma: stats.norm.logpdf(self.x, mu, sigma), priors)


def command(*words):
    """In this process, since the area `startup` times the start."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
        assert trialwise([*map(str, words)]) in (0, 1, 3), errors.getvalue()


def new_folder():
    return tempfile.mkdtemp(dir=".")


def simulate(settings, scenario, rng):
    return {"ok": rng.random() < settings["skill"]}


def margin(settings, scenario, rng):
    return {"gap": 4.5 - scenario["a"]}


def small_answers(given):
    prior = tw.mixture([tw.truncate(stats.norm(0.5, 1), 0, 1), stats.beta(2, 2)], [0.5, 0.5])
    return [
        tw.proportion(given.size // 3, given.size, prior=prior).region(),
        tw.rate(given.size, 1e6).region(),
        tw.bound(3, trials=given.size),
        tw.plan(below=1 / given.size),
    ]


def structured_priors(given):
    priors = {
        "mu": tw.ordered(stats.norm(3, 2), 2),
        "sigma": tw.vector(tw.density(lambda s: -s, (0.1, 9)), 1),
        "share": tw.simplex([2, 2]),
    }

    def two_normals(mu, sigma, share):
        terms = (np.log(share[:, [i]]) + stats.norm.logpdf(x, mu[:, [i]], sigma) for i in (0, 1))
        return np.logaddexp(*terms)

    x = given.x + 6 * (given.y > 3)
    return tw.posterior(two_normals, priors)


def run_and_replay(given):
    folder = tw.run(simulate, {"skill": [0.7]}, given.size, out=new_folder(), **QUIETLY)
    return tw.replay(simulate, folder, scenario=given.size - 1)


def race(given):
    candidates = {"skill": [0.7, 0.7001]}
    return tw.race(simulate, candidates, given.size, maximize="ok", out=new_folder(), **QUIETLY)


def tune(given):
    options = {"maximize": "ok", "tries": 10, "out": new_folder()}
    return tw.tune(simulate, {"skill": (0.1, 0.9)}, given.size, **options, **QUIETLY)


def hunt(given):
    inputs = {"a": stats.norm(), "b": stats.norm()}
    options = {"fails": "gap < 0", "within": 0.001, "budget": given.size, "out": new_folder()}
    return tw.analyze(tw.hunt(margin, {"one": {}}, inputs, **options, **QUIETLY))


def simulator_commands(given):
    simulator, ran = f"{__spec__.name}:simulate", new_folder()
    common = ["--scenarios", given.size, "--workers", 1, "--out"]
    command("run", simulator, "--grid", "skill=0.7", *common, ran)
    command("replay", simulator, ran, "--scenario", given.size - 1)
    common = ["--maximize", "ok", *common]
    command("race", simulator, "--grid", "skill=0.7,0.7001", *common, new_folder())
    command("tune", simulator, "--space", "skill=0.1..0.9", "--tries", 10, *common, new_folder())
    Path("inputs.toml").write_text('a = "norm(0, 1)"')
    hunted = ["--inputs", "inputs.toml", "--fails", "gap < 0", "--budget", 1000 + given.size]
    command("hunt", f"{__spec__.name}:margin", *hunted, "--workers", 1, "--out", new_folder())


def curves(given):
    trials = given.trials.with_columns(seed=pl.col("case") % 5, step=pl.col("case") // 5)
    options = {"candidate": "who", "cluster": "seed", "step": "step"}
    return tw.analyze(trials, maximize=["final(time)", "auc(time)"], **options)


WORK = {
    "analyze, independent rows": (ROWS, lambda g: g.analyze()),
    "analyze, every role": (
        ROWS,
        lambda g: g.analyze(scenario="case", cluster="seed", task="game", weight="km"),
    ),
    "analyze, conditions": (ROWS, lambda g: g.analyze(conditions=["wind", "game"])),
    "analyze, iqm and cvar": (
        ROWS,
        lambda g: g.analyze(task="game", minimize=["iqm(time)", "cvar(time, 0.1)"]),
    ),
    "analyze, sequential": (ROWS, lambda g: g.analyze(scenario="case", sequential=True)),
    "analyze, budget": (ROWS, lambda g: g.analyze(scenario="case", budget=g.size).next),
    "analyze, learning curves": (ROWS, curves),
    "report and plot": (
        ROWS,
        lambda g: (tw.report(a := g.analyze()).save("r.html"), tw.plot(a).to_dict()),
    ),
    "fidelity": (
        ROWS,
        lambda g: tw.fidelity(g.trials, g.trials.gather_every(3), scenario="case", **STUDY),
    ),
    "fidelity, conditions": (
        ROWS,
        lambda g: tw.fidelity(g.trials[::2], g.trials[1::2], conditions=["wind", "km", "game"]),
    ),
    "describe": (ROWS, lambda g: tw.describe(g.trials, column="time")),
    "proportion, rate, bound, plan": (ROWS, small_answers),
    "gaussian, gaussian_mean": (
        ROWS,
        lambda g: (tw.gaussian(g.x)["sigma"].region(), tw.gaussian_mean(g.x, g.y).region()),
    ),
    "posterior": ((5, 500, 5000), lambda g: g.posterior()["mu"].region()),
    "posterior, structured priors": ((5, 50, 500), structured_priors),
    "compare_models": (
        (5, 500, 5000),
        lambda g: tw.compare_models({"a": g.posterior(), "b": g.posterior(stats.norm(3, 1))}),
    ),
    "sensitivity": (
        ROWS,
        lambda g: tw.sensitivity(tw.proportion(9, g.size), {"firm": stats.beta(9, 9)}),
    ),
    "three hierarchies": (
        GROUPS,
        lambda g: [
            tw.pool_proportions(g.hits, np.full(g.size, 30)).intervals(),
            tw.pool_rates(g.hits, g.y).intervals(),
            tw.pool_means(g.x, g.y / 3).intervals(),
        ],
    ),
    "max_entropy": (GROUPS, lambda g: tw.max_entropy(range(g.size), mean=g.size / 3)),
    "region of draws": (ROWS, lambda g: tw.region(g.x, weights=g.y)),
    "fit_histogram, fit_kde, divergence": (
        ROWS,
        lambda g: tw.divergence(tw.fit_histogram(g.x), tw.fit_kde(g.y, support=(0, None)), "js"),
    ),
    "cross_validate": (
        ROWS,
        lambda g: tw.cross_validate(
            lambda x, share: np.quantile(x, share),
            lambda q, x: -np.abs(x - q).mean(),
            g.x,
            [0.3, 0.5],
        ),
    ),
    "compare_samples": (ROWS, lambda g: tw.compare_samples(g.x, g.y)),
    "compare_samples, several columns": (
        ROWS,
        lambda g: tw.compare_samples(*(g.trials["time", "wind", "km"][i::2] for i in (0, 1))),
    ),
    "pareto, with every rank": (
        ROWS,
        lambda g: tw.pareto(np.column_stack([g.x, g.y, g.hits])).rank,
    ),
    "run, replay": ((4, 5000, 50_000), run_and_replay),
    "race": ((10, 500, 5000), race),
    "tune": ((40, 500, 5000), tune),
    "hunt": ((1000, 5000, 50_000), hunt),
    "run, replay, race, tune and hunt commands": ((40, 200, 2000), simulator_commands),
    "next command": (ROWS, lambda g: command("next", *FLAGS, "--budget", g.size)),
    "report command": (ROWS, lambda g: command("report", *FLAGS, "--out", "r.html")),
    "check command": (ROWS, lambda g: command("check", *FLAGS, "--require", "ok > 0.7")),
    "fidelity command": (ROWS, lambda g: command("fidelity", *FLAGS, "--real", "km < 2")),
    "describe command": (ROWS, lambda g: command("describe", "trials.csv", "--column", "time")),
    "bound and plan commands": (
        ROWS,
        lambda g: (
            command("bound", 2, "--trials", g.size),
            command("plan", "--below", 1 / g.size),
        ),
    ),
}


def measure(name):
    """The seconds at each size, and the peak memory in gigabytes."""
    sizes, work = WORK[name]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        work(Inputs(sizes[0]))  # The first run pays for imports.
        times = [best_time(partial(work, Inputs(size)), long=0.3)[0] for size in sizes]
    return times, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main(names):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["scipy.stats", "trialwise.cli.app", "trialwise.study.pipeline"])
    target, growths, peaks = f"{MOST_GROWTH}x, {MOST_GIGABYTES} GB", [], []

    def report(work, time, growth, peak):
        met = growth <= MOST_GROWTH and peak <= MOST_GIGABYTES
        record(work, time, "none", f"{growth:.1f}x the time, {peak:.1f} GB", target, met)

    for name in names:
        with ProcessPoolExecutor(1, context) as process:
            times, peak = process.submit(measure, name).result()
        growths.append(times[2] / times[1])
        peaks.append(peak)
        sizes = " / ".join(f"{size:,}" for size in WORK[name][0])
        seconds = " / ".join(f"{time:.2g}" for time in times) + " s"
        print(f"{name}, at {sizes}: {seconds}, {peak:.1f} GB", file=sys.stderr)
        if growths[-1] > MOST_GROWTH or peak > MOST_GIGABYTES:
            report(f"{name}, at {sizes}", seconds, growths[-1], peak)
    report(f"Ten times the input: the worst of {len(names)} jobs", "", max(growths), max(peaks))


if __name__ == "__main__":
    main(sys.argv[1:] or WORK)
