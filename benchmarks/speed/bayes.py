"""Log evidence against three nested samplers, and a hierarchy against PyMC with nutpie.

The samplers run at their defaults, silently, with a vectorised likelihood where they take one.
"""

import contextlib
import io
import logging
import time
from functools import partial

import dynesty
import nautilus
import numpy as np
import nutpie
import pymc
import ultranest
from scipy import integrate, special

import trialwise as tw
from benchmarks.calibration import generated_posteriors as generated
from benchmarks.speed.harness import best_time, race, record

BOUND = 10
PATIENCE = 100
"""A peer is stopped once it has taken this many times our time."""


def regression(size):
    """A line through 50 points with correlated predictors, and its exact log evidence."""
    rng = np.random.default_rng(size)
    x = 0.7 + rng.normal(size=(size, 50))
    y = rng.uniform(-2, 2, size) @ x + rng.normal(size=50)

    def log_likelihood(slopes):
        return -((y - slopes @ x) ** 2).sum(axis=-1) / 2

    best = np.linalg.lstsq(x.T, y)[0]
    volume = np.linalg.slogdet(x @ x.T / (2 * np.pi))[1] / 2 + size * np.log(2 * BOUND)
    return log_likelihood, log_likelihood(best) - volume


def mean_and_spread():
    """20 normal values with unknown mean and log sd: a posterior that is not Gaussian."""
    y = np.random.default_rng(0).normal(1, 2, 20)

    def log_likelihood(p):
        return (-(((y - p[..., :1]) * np.exp(-p[..., 1:])) ** 2) / 2 - p[..., 1:]).sum(axis=-1)

    def over_mean(s):
        width = np.exp(s) / np.sqrt(len(y))
        inside = np.ptp(special.ndtr((np.array([-BOUND, BOUND]) - y.mean()) / width))
        return np.exp(log_likelihood(np.array([y.mean(), s]))) * np.sqrt(2 * np.pi) * width * inside

    total = integrate.quad(over_mean, -BOUND, BOUND, points=[0, 1, 2], epsabs=0, epsrel=1e-12)[0]
    return log_likelihood, np.log(total / (2 * BOUND) ** 2)


def from_cube(unit):
    return BOUND * (2 * unit - 1)


def ours(log_likelihood, size):
    priors = {f"x{i}": tw.flat(-BOUND, BOUND) for i in range(size)}
    return tw.posterior(
        lambda **x: log_likelihood(np.hstack(list(x.values()))), priors
    ).log_evidence


def with_dynesty(log_likelihood, size, from_unit=from_cube, **options):
    rng = np.random.default_rng(0)
    sampler = dynesty.NestedSampler(log_likelihood, from_unit, size, rstate=rng, **options)
    sampler.run_nested(print_progress=False)
    return sampler.results.logz[-1]


def with_ultranest(log_likelihood, size):
    names = [f"x{i}" for i in range(size)]
    with contextlib.redirect_stdout(io.StringIO()):
        sampler = ultranest.ReactiveNestedSampler(names, log_likelihood, from_cube, vectorized=True)
        return sampler.run(show_status=False, viz_callback=False)["logz"]


def with_nautilus(log_likelihood, size, from_unit=from_cube, timeout=20):
    sampler = nautilus.Sampler(from_unit, log_likelihood, n_dim=size, vectorized=True, seed=0)
    sampler.run(timeout=timeout)
    return sampler.log_z if sampler.explored and sampler.n_eff >= 10_000 else None


def evidence(name, size, log_likelihood, exact):
    within, faster_by = (1e-6, 20) if size < 3 else (0.02, 10)
    our_time, answer = best_time(partial(ours, log_likelihood, size), 5)
    error = abs(answer - exact)
    record(
        f"Log evidence, {name}: error",
        f"{error:.1e}",
        "",
        f"{error:.1e}",
        f"within {within:g}",
        error < within,
    )
    peers = {"dynesty": with_dynesty, "UltraNest": with_ultranest, "nautilus": with_nautilus}
    times = {}
    for peer, run in peers.items():
        if size == 1 and peer == "nautilus":
            continue  # it needs two parameters
        times[peer], theirs = best_time(partial(run, log_likelihood, size), 1)
        if theirs is None:  # stopped unfinished, so it counts only if it would still be fastest
            times[f"{peer}, stopped unfinished"] = times.pop(peer)
        elif abs(theirs - answer) > 1.5:
            raise AssertionError(f"{name}: we say {answer}, but {peer} says {theirs}")
    fastest = min(times, key=times.__getitem__)
    factor = times[fastest] / our_time
    record(
        f"Log evidence, {name}",
        f"{our_time:.3g} s",
        f"{fastest}: {times[fastest]:.3g} s",
        f"{factor:.3g}x faster",
        f"{faster_by}x faster",
        factor >= faster_by,
    )


def against_stopped_peers(name, case, flat_likelihood, from_unit, size, peers):
    """Twenty times faster than the fastest peer, whether or not that peer's answer is right."""
    our_time, answer = best_time(lambda: case.solve().log_evidence, 3)
    if abs(answer - case.log_evidence) > 0.02:
        raise AssertionError(f"{name}: we say {answer}, but it is {case.log_evidence}")
    times = {}
    for peer, run in peers.items():
        deadline = time.perf_counter() + PATIENCE * our_time

        def log_likelihood(x, deadline=deadline):
            if time.perf_counter() > deadline:
                raise TimeoutError
            return flat_likelihood(x)

        try:
            with (
                contextlib.redirect_stdout(io.StringIO()),
                contextlib.redirect_stderr(io.StringIO()),
            ):
                seconds, theirs = best_time(partial(run, log_likelihood, size, from_unit), 1)
            times[f"{peer}, off by {abs(theirs - case.log_evidence):.2g}"] = seconds
        except TimeoutError:
            times[f"{peer}, stopped at {PATIENCE} times ours"] = PATIENCE * our_time
    fastest = min(times, key=times.__getitem__)
    factor = times[fastest] / our_time
    result = f"{'over ' * ('stopped' in fastest)}{factor:.3g}x faster"
    peer = f"{fastest}: {times[fastest]:.3g} s"
    record(f"Log evidence, {name}", f"{our_time:.3g} s", peer, result, "20x faster", factor >= 20)


def period_search():
    rng = np.random.default_rng(0)
    t = rng.uniform(0, 1000, 30)
    case = generated.period(rng, (t, 10 * np.sin(2 * np.pi * t / 5.5) + rng.normal(0, 2, 30)))

    def from_unit(unit):
        return np.append(1.5 * (500 / 1.5) ** unit[0], generated.SPREAD * special.ndtri(unit[1:]))

    peers = {"dynesty with rwalk": partial(with_dynesty, sample="rwalk")}
    name = "a period search, 4 parameters"
    against_stopped_peers(name, case, lambda x: case.log_likelihood(*x), from_unit, 4, peers)


def fifty_parameters():
    case = generated.correlated_normal(np.random.default_rng(0), 50)

    def from_unit(unit):
        return generated.SPREAD * special.ndtri(unit)

    peers = {"dynesty": with_dynesty, "nautilus": partial(with_nautilus, timeout=np.inf)}
    against_stopped_peers("50 parameters", case, case.log_likelihood, from_unit, 50, peers)


def hierarchy():
    rng = np.random.default_rng(0)
    n = rng.integers(10, 200, 200)
    k = rng.binomial(n, rng.beta(3, 12, 200))
    with pymc.Model() as model:
        mean, shape = pymc.Beta("mean", 1.5, 1.5), pymc.Pareto("shape", 0.5, 0.1)
        p = pymc.Beta("p", shape / (1 - mean), shape / mean, shape=200)
        pymc.Binomial("k", n, p, observed=k)
    compiled = nutpie.compile_pymc_model(model)

    def sample():
        draws = nutpie.sample(compiled, chains=2, seed=0, progress_bar=False).posterior["p"]
        return np.quantile(draws, [0.025, 0.975], axis=(0, 1))

    race(
        "200 pooled proportions with every interval",
        lambda: np.array(tw.pool_proportions(k, n).intervals()),
        {"PyMC with nutpie, 2 chains, compiled beforehand": sample},
        faster_by=3,
        agree=lambda a, b: abs(a - b).mean() < 0.003,
    )


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    evidence("1 parameter", 1, *regression(1))
    evidence("2 parameters", 2, *mean_and_spread())
    evidence("3 parameters", 3, *regression(3))
    evidence("10 parameters", 10, *regression(10))
    period_search()
    fifty_parameters()
    hierarchy()
