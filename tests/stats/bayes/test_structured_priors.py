import json

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import special, stats
from scipy.stats import gamma, halfnorm, norm

import trialwise as tw

COVARIANCE = np.eye(3) + 0.9
SCALE, PAIR = {"a": tw.flat(1, 2)}, {"m": tw.vector(norm(), 2)}


def prior_of(priors):
    return tw.posterior(lambda **p: np.zeros(len(p["x"])), priors)


@pytest.mark.parametrize(
    ("priors", "mean"),
    [
        ({"x": tw.vector(gamma([1, 2, 3]), 3)}, [1, 2, 3]),
        ({"x": tw.vector(stats.bernoulli(0.3), 2)}, [0.3, 0.3]),
        ({"x": tw.ordered(norm(0, 2), 3)}, np.array([-3, 0, 3]) / np.sqrt(np.pi)),
        ({"x": tw.simplex([0.05, 0.15])}, [0.25, 0.75]),
        ({"x": stats.dirichlet([2, 3, 4, 1])}, [0.2, 0.3, 0.4, 0.1]),
        ({"x": stats.multivariate_normal([1, 2, 3], COVARIANCE)}, [1, 2, 3]),
        ({"x": tw.density(lambda x: 2 * np.log(x), (0, 1))}, 0.75),
        (SCALE | {"x": lambda a: tw.flat(a, 3)}, 2.25),
        (SCALE | {"x": lambda a: tw.truncate(norm(0, a), 0)}, 1.5 * np.sqrt(2 / np.pi)),
        (
            SCALE | {"x": lambda a: tw.ordered(norm(0, a), 2)},
            np.array([-1.5, 1.5]) / np.sqrt(np.pi),
        ),
        (SCALE | {"x": lambda a: tw.simplex([a, 1])}, [1 - np.log(1.5), np.log(1.5)]),
        (SCALE | {"x": lambda a: stats.poisson(a)}, 1.5),
        ({"k": stats.bernoulli(0.3), "x": lambda k: norm(5 * k, 1 + k)}, 1.5),
        ({"n": stats.poisson(3), "x": lambda n: stats.binom(n, 0.5)}, 1.5),
    ],
)
def test_a_constant_likelihood_returns_the_prior(priors, mean):
    post = prior_of(priors)
    assert post.log_evidence == approx(0, abs=max(3 * post.log_evidence_error, 1e-6))
    assert post["x"].mean() == approx(mean, abs=0.03)


def test_a_multivariate_normal_that_depends_on_a_parameter():
    priors = SCALE | {"x": lambda a: stats.multivariate_normal([0, 1], a * np.eye(2))}
    post = tw.posterior(lambda x: 0 * x, priors, max_evaluations=2500)
    assert post.log_evidence == approx(0, abs=3 * post.log_evidence_error)
    assert post["x"].std() == approx(np.sqrt(1.5), abs=0.1)


def test_counts_under_a_simplex():
    counts, alpha = np.array([30, 2, 0, 11]), np.array([1, 2, 0.5, 1])
    post = tw.posterior(lambda p: special.xlogy(counts, p), {"p": tw.simplex(alpha)})
    after = stats.dirichlet(alpha + counts)
    at = np.array([0.6, 0.1, 0.05, 0.25])
    right = stats.dirichlet(alpha).logpdf(at) + counts @ np.log(at) - after.logpdf(at)
    assert post.log_evidence == approx(right, abs=0.012)
    assert post["p"].mean() == approx(after.mean(), abs=0.002)
    assert post.logpdf(p=at) == approx(after.logpdf(at), abs=0.012)
    assert post.logpdf(p=[0.5, 0.5, 0.5, 0.5]) == -np.inf


def test_vectors_in_the_mode_the_gaussian_and_the_next_prior():
    y, prior = np.array([1.0, -2, 4]), stats.multivariate_normal(np.zeros(3), COVARIANCE)
    first = tw.posterior(lambda x: norm.logpdf(y, x), {"x": prior}, hints={"x": y})
    covariance = np.linalg.inv(np.linalg.inv(COVARIANCE) + np.eye(3))
    assert first.map["x"] == approx(covariance @ y, abs=1e-6)
    assert first.laplace.covariance == approx(covariance, abs=1e-5)
    assert first["x"][2] is first["x[2]"] is first["x"][-1]
    second = tw.posterior(lambda x: norm.logpdf(y, x), first)
    twice = np.linalg.solve(np.linalg.inv(COVARIANCE) + 2 * np.eye(3), 2 * y)
    assert second.draws()["x"].mean(axis=0) == approx(twice, abs=0.04)


def test_eight_schools_as_written(data):
    schools = json.loads((data / "posteriordb/eight_schools.json").read_text())
    post = tw.posterior(
        lambda theta: norm.logpdf(schools["y"], theta, schools["sigma"]),
        {
            "mu": norm(0, 5),
            "tau": stats.halfcauchy(0, 5),
            "theta": lambda mu, tau: tw.vector(norm(mu, tau), 8),
        },
    )
    reference = pl.read_csv(data / "posteriordb/reference.csv")
    rows = reference.filter(pl.col("posterior").str.starts_with("eight")).to_dicts()
    for ours, row in zip([*post["theta"], post["mu"], post["tau"]], rows, strict=True):
        assert ours.mean() == approx(row["mean"], abs=4 * row["mcse_mean"])
        assert ours.std() == approx(row["draws_sd"], rel=0.05)


def test_a_skewed_hierarchy_matches_its_conjugate_form():
    events, priors = np.array([0, 1, 7, 0, 2, 19]), {"alpha": tw.log_flat(0.5, 9), "beta": 0.5}
    post = tw.posterior(
        lambda rate: stats.poisson.logpmf(events, rate),
        priors | {"rate": lambda alpha, beta: tw.vector(gamma(alpha, scale=1 / beta), 6)},
    )
    pooled = tw.pool_rates(events, 1, priors)
    assert post.log_evidence == approx(pooled.log_evidence, abs=0.012)
    assert post["rate"].mean() == approx(pooled.means, rel=0.03)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: prior_of({"x": lambda t: norm(0, t), "t": halfnorm()}), "Put t before x"),
        (lambda: prior_of({"tau": halfnorm(), "x": lambda tao: norm(0, tao)}), "mean 'tau'"),
        (lambda: prior_of({"t": norm(), "x": lambda t: norm(0, t)}), "outside their range at t="),
        (lambda: prior_of(SCALE | {"x": lambda a: tw.flat(a)}), "dependent and improper"),
        (lambda: prior_of(SCALE | {"x": lambda a: 2 * a}), "no distribution"),
        (lambda: prior_of(PAIR | {"x": lambda m: norm(m[0], 1)}), "mixes the draws"),
        (lambda: prior_of(PAIR | {"x": lambda m: norm(m[:, 0], 1)}), "mixes the draws"),
        (lambda: prior_of(PAIR | {"x": lambda m: norm(m.sum(), 1)}), "mixes the draws"),
        (lambda: prior_of({"x": tw.vector(norm(), 101)}), "gradient sampler"),
        (lambda: prior_of({"x": tw.vector(norm(), 3)}).contours("x", "x[1]"), "is a vector"),
        (lambda: tw.vector(norm([0, 1]), 3), "parameters for 2"),
        (lambda: tw.vector(norm(), 2.5), "whole number"),
        (lambda: tw.ordered(tw.flat(), 2), "proper"),
        (lambda: tw.simplex(3), r"such as \[1, 1, 1\]"),
        (lambda: tw.simplex([1, 0]), "positive number"),
        (lambda: tw.density(lambda x: x, (0, None)), "cannot be normalised"),
    ],
)
def test_bad_priors(call, cause):
    with pytest.raises(tw.InputError, match=cause):
        call()
