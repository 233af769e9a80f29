"""One contract, over every kind of distribution that the package returns."""

from functools import cache

import numpy as np
import pytest
from scipy import stats

import trialwise as tw
from trialwise.stats.adapter import adapt

X = np.random.default_rng(0).normal(1, 2, 12)
T = np.linspace(0, 1, 12)
BOX = {"mu": tw.flat(-3, 5), "sigma": tw.log_flat(1, 5)}


@cache
def two():
    return tw.posterior(lambda mu, sigma: stats.norm.logpdf(X, mu, sigma), BOX)


@cache
def three():
    priors = BOX | {"b": stats.expon()}
    return tw.posterior(lambda mu, sigma, b: stats.norm.logpdf(X, mu + b * T, sigma), priors)


MAKERS = {
    "frozen": lambda: adapt(stats.lognorm(0.5)),
    "frozen discrete": lambda: adapt(stats.poisson(4)),
    "listed": lambda: adapt(stats.rv_discrete(values=([0.5, 2, 7], [0.2, 0.5, 0.3]))),
    "new style": lambda: adapt(stats.Normal(mu=1, sigma=2)),
    "new style discrete": lambda: adapt(stats.Binomial(n=9, p=0.3)),
    "flat": lambda: tw.flat(-1, 3),
    "log flat": lambda: tw.log_flat(0.1, 30),
    "truncated": lambda: tw.truncate(stats.norm(), -1, 2),
    "truncated far out": lambda: tw.truncate(stats.gamma(3), 900),
    "truncated discrete": lambda: tw.truncate(stats.poisson(3), 300),
    "mixture": lambda: tw.mixture([stats.norm(), stats.Normal(mu=8, sigma=0.5)], [2, 1]),
    "discrete mixture": lambda: tw.mixture([0, stats.poisson(9)]),
    "entropy": lambda: tw.max_entropy((0, 10), mean=3, std=2),
    "proportion": lambda: tw.proportion(3, 5),
    "proportion, any prior": lambda: tw.proportion(3, 5, stats.triang(0.3)),
    "proportion, listed prior": lambda: tw.proportion(3, 5, tw.mixture([0.2, 0.5, 0.9])),
    "successes to come": lambda: tw.proportion(3, 5).predictive(10),
    "successes, any prior": lambda: tw.proportion(3, 5, stats.triang(0.3)).predictive(10),
    "rate": lambda: tw.rate(0, 2.75e8),
    "rate, any prior": lambda: tw.rate(4, 2, stats.lognorm(1)),
    "events to come": lambda: tw.rate(4, 2).predictive(3),
    "events, any prior": lambda: tw.rate(4, 2, stats.lognorm(1)).predictive(3),
    "mean": lambda: tw.gaussian_mean(X, 2),
    "mean on a bound": lambda: tw.gaussian_mean(X, 2, tw.flat(3)),
    "next reading": lambda: tw.gaussian_mean(X, 2, tw.flat(3)).predictive(1),
    "mu": lambda: tw.gaussian(X)["mu"],
    "sigma": lambda: tw.gaussian(X)["sigma"],
    "next value": lambda: tw.gaussian(X).predictive(),
    "next value, any prior": lambda: tw.gaussian(X, prior=BOX).predictive(),
    "outer marginal": lambda: two()["mu"],
    "inner marginal": lambda: two()["sigma"],
    "derived": lambda: two().derive(lambda mu, sigma: mu / sigma),
    "sampled": lambda: three()["mu"],
    "sampled on a bound": lambda: three()["b"],
    "pooled proportion": lambda: tw.pool_proportions([2, 5, 9], 20).groups[0],
    "pooled rate": lambda: tw.pool_rates([2, 5, 9], 20).groups[0],
    "new group": lambda: tw.pool_means(X, 1).new_group,
    "population": lambda: tw.pool_means(X, 1).population,
    "histogram": lambda: tw.fit_histogram(X),
    "kernel density": lambda: tw.fit_kde(X),
}


@pytest.mark.parametrize("name", MAKERS)
def test_contract(name):
    d = MAKERS[name]()
    q = np.array([[0.01, 0.3], [0.5, 0.99]])
    x = d.ppf(q)
    assert x.shape == d.pdf(x).shape == d.cdf(x).shape == q.shape
    assert np.ndim(d.pdf(d.median())) == np.ndim(d.ppf(0.2)) == np.ndim(d.rvs()) == 0
    assert np.log(d.pdf(x)) == pytest.approx(d.logpdf(x))
    assert d.cdf(x) + d.sf(x) == pytest.approx(1)
    low, high = d.support()
    assert d.pdf([low - 1, high + 1]).tolist() == [0, 0]
    assert d.cdf([-np.inf, np.inf]) == pytest.approx([0, 1], abs=1e-12)

    if d.discrete:
        grid, masses = d.nodes()
        assert (d.cdf(x) >= q).all()
        assert d.cdf(grid) == pytest.approx(masses.cumsum())
    else:
        assert d.cdf(x) == pytest.approx(q, abs=1e-8)
        edges = np.linspace(*d.ppf([1e-7, 1 - 1e-7]), 3001)
        grid = (edges[1:] + edges[:-1]) / 2
        masses = d.pdf(grid) * np.diff(edges)
        assert masses.cumsum()[::100] == pytest.approx(d.cdf(edges[1::100]), abs=2e-3)
    assert d.mean() == pytest.approx(masses @ grid, abs=0.01 * d.std())
    assert d.std() == pytest.approx(np.sqrt(masses @ (grid - d.mean()) ** 2), rel=0.01)
    assert d.pdf(d.mode()) >= d.pdf(grid).max() * (1 - 1e-9)
    assert d.rvs(400, random_state=1).mean() == pytest.approx(d.mean(), abs=0.2 * d.std())

    for kind in ("eti", "hdi"):
        region = d.region(0.9, kind)
        starts, stops = np.transpose(region.intervals)
        assert region.mass >= 0.9 - 1e-9
        assert (d.cdf(stops) - d.cdf(starts) + d.pmf(starts)).sum() == pytest.approx(region.mass)
    inside = np.array([value in region for value in grid])
    assert d.pdf(grid[inside]).min() >= d.pdf(grid[~inside]).max(initial=0) * (1 - 1e-6)

    assert tw.posterior(lambda x: 0 * x, {"x": d}).log_evidence == pytest.approx(0, abs=1e-6)
