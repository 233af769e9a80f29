"""Every public function and command on tiny, usual and ten-times-usual input.

Each runs in a process of its own. Time must not grow much faster than the input, and memory must
stay within a laptop's. Only misses are reported; every time goes to standard error.
"""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

import trialwise as tw
from benchmarks.speed.harness import best_time, record

MOST_GROWTH, MOST_GIGABYTES = 15, 2
ROWS, GROUPS = (40, 50_000, 500_000), (4, 100, 1000)
STUDY = {"candidate": "who", "maximize": "ok", "minimize": ["hits per km", "time where ok"]}
FLAGS = ["--candidate", "who", "--cluster", "case", "--maximize", "ok", "--minimize", "time"]


class Inputs:
    def __init__(self, size, folder):
        rng, self.size, self.folder = np.random.default_rng(size), size, folder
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
        self.file = folder / "trials.csv"
        self.trials.write_csv(self.file)

    def analyze(self, **options):
        return tw.analyze(self.trials, **STUDY | options)

    def command(self, *words):
        words = [sys.executable, "-m", "trialwise", *map(str, words)]
        done = subprocess.run(words, capture_output=True, cwd=self.folder)
        assert done.returncode in (0, 1, 3), done.stderr

    def posterior(self, prior=None):
        priors = {"mu": prior or tw.flat(-9, 9), "sigma": tw.log_flat(0.1, 9)}
        return tw.posterior(lambda mu, sigma: stats.norm.logpdf(self.x, mu, sigma), priors)


def simulate(settings, scenario, rng):
    return {"ok": rng.random() < settings["skill"]}


def small_answers(given):
    prior = tw.mixture([tw.truncate(stats.norm(0.5, 1), 0, 1), stats.beta(2, 2)], [0.5, 0.5])
    return [
        tw.proportion(given.size // 3, given.size, prior=prior).region(),
        tw.rate(given.size, 1e6).region(),
        tw.bound(3, trials=given.size),
        tw.plan(below=1 / given.size),
    ]


def run(given):
    out = tempfile.mkdtemp(dir=given.folder)
    return tw.run(
        simulate, {"a": {"skill": 0.7}}, scenarios=given.size, out=out, workers=2, progress=False
    )


def race(given):
    options = {"out": tempfile.mkdtemp(dir=given.folder), "workers": 1, "progress": False}
    return tw.race(simulate, {"skill": [0.7, 0.7001]}, given.size, maximize="ok", **options)


def tune(given):
    options = {"out": tempfile.mkdtemp(dir=given.folder), "workers": 1, "progress": False}
    return tw.tune(simulate, {"skill": (0.1, 0.9)}, given.size, maximize="ok", tries=10, **options)


def hunt(given):
    def margin(settings, scenario, rng):
        return {"gap": 4.5 - scenario["a"]}

    inputs = {"a": stats.norm(), "b": stats.norm()}
    options = {"out": tempfile.mkdtemp(dir=given.folder), "workers": 1, "progress": False}
    ends = {"within": 0.001, "budget": given.size}
    return tw.analyze(tw.hunt(margin, {"one": {}}, inputs, fails="gap < 0", **ends, **options))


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
        lambda g: (tw.report(a := g.analyze()).save(g.folder / "r.html"), tw.plot(a).to_dict()),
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
    "pareto, with every rank": (
        ROWS,
        lambda g: tw.pareto(np.column_stack([g.x, g.y, g.hits])).rank,
    ),
    "run": ((4, 5000, 50_000), run),
    "race": ((10, 500, 5000), race),
    "tune": ((40, 500, 5000), tune),
    "hunt": ((1000, 5000, 50_000), hunt),
    "next command": (ROWS, lambda g: g.command("next", g.file, *FLAGS, "--budget", g.size)),
    "report command": (ROWS, lambda g: g.command("report", g.file, *FLAGS, "--out", "r.html")),
    "check command": (ROWS, lambda g: g.command("check", g.file, *FLAGS, "--require", "ok > 0.7")),
    "fidelity command": (ROWS, lambda g: g.command("fidelity", g.file, *FLAGS, "--real", "km < 2")),
    "describe command": (ROWS, lambda g: g.command("describe", g.file, "--column", "time")),
    "bound and plan commands": (
        ROWS,
        lambda g: (
            g.command("bound", 2, "--trials", g.size),
            g.command("plan", "--below", 1 / g.size),
        ),
    ),
}


def measure(name):
    sizes, work = WORK[name]
    with tempfile.TemporaryDirectory() as folder:
        times = []
        for index, size in enumerate(sizes):
            given = Inputs(size, Path(folder))
            # The first run of all pays for imports.
            times.append(best_time(lambda given=given: work(given), repeats=1 if index else 2)[0])
    whose = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    print(json.dumps([times, max(resource.getrusage(who).ru_maxrss for who in whose) / 1e6]))


def main():
    for name, (sizes, _) in WORK.items():
        output = subprocess.check_output([sys.executable, "-m", __spec__.name, name])
        times, peak = json.loads(output.splitlines()[-1])
        growth = times[2] / times[1]
        print(name, *(f"{time:.2g} s" for time in times), f"{peak:.1f} GB", file=sys.stderr)
        if growth <= MOST_GROWTH and peak <= MOST_GIGABYTES:
            continue
        record(
            f"Sweep: {name}, at {' / '.join(f'{size:,}' for size in sizes)}",
            " / ".join(f"{time:.2g}" for time in times) + " s",
            "none",
            f"{growth:.1f}x the time, {peak:.1f} GB",
            f"{MOST_GROWTH}x, {MOST_GIGABYTES} GB",
            met=False,
        )


if __name__ == "__main__":
    measure(sys.argv[1]) if sys.argv[1:] else main()
