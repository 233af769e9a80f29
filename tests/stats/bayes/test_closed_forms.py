import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

import trialwise as tw

X = np.random.default_rng(0).normal(1, 2, 12)


def ends(distribution, level=0.95, kind="hdi"):
    (interval,) = distribution.region(level, kind).intervals
    return interval


@pytest.mark.parametrize(
    ("k", "n", "level", "kind", "right"),
    [
        (3, 5, 0.95, "hdi", (0.238706, 0.895169)),
        (34, 50, 0.95, "hdi", (0.545899, 0.796570)),
        (356, 500, 0.95, "hdi", (0.671350, 0.750489)),
        (34, 50, 0.95, "eti", (0.541127, 0.792417)),
        (0, 40, 0.95, "hdi", (0, 0.0704611)),
        (0, 40, 0.95, "eti", (0.000617317, 0.0860438)),
        (7, 7, 0.9, "hdi", (0.7498942, 1)),
        (999, 1_000_000_998, 0.95, "eti", (9.3897211e-7, 1.0629201e-6)),
    ],
)
def test_proportion_in_closed_form_and_by_quadrature(k, n, level, kind, right):
    post = tw.proportion(k, n)
    assert ends(post, level, kind) == approx(right, rel=3e-6)
    assert ends(post.joint["p"], level, kind) == approx(right, rel=3e-6)
    assert post.log_evidence == approx(-np.log(n + 1), abs=1e-7)
    assert post.joint.log_evidence == approx(-np.log(n + 1), abs=1e-7)


def test_conjugate_priors():
    means = [
        tw.proportion(k, n, stats.beta(3, b=3)).mean() for k, n in [(3, 5), (34, 50), (356, 500)]
    ]
    assert means == approx([0.545455, 0.660714, 0.709486], abs=1e-6)
    assert ends(tw.rate(10, 1)) == approx((4.978931, 17.613350))
    post = tw.rate(7, 3, stats.gamma(2, scale=0.5))
    assert (post.mean(), post.log_evidence) == approx((9 / 5, stats.nbinom.logpmf(7, 2, 0.4)))
    assert tw.rate(7, 2, tw.log_flat()).mean() == 3.5
    for prior, right in [
        (None, (1.0714286, 0.0872872)),
        (stats.norm(1, 0.1), (1.0405405, 0.0657596)),
    ]:
        post = tw.gaussian_mean([1.1, 0.9, 1.3], [0.1, 0.2, 0.4], prior)
        assert (post.mean(), post.std()) == approx(right, abs=1e-7)


def test_a_bounded_prior():
    post = tw.gaussian_mean([0.9, 1, 1.1], 0.2, tw.flat(0.9))
    assert (post.mode(), post.mean(), post.std()) == approx((1, 1.0392440, 0.0887065), abs=1e-7)
    assert ends(post) == approx((0.9, 1.2017003), abs=1e-7)


def test_a_prior_far_from_the_data():
    prior = tw.mixture([stats.beta(200, 800), stats.beta(3000, 7000)])
    parts = stats.betabinom.logpmf(9000, 10000, [200, 3000], [800, 7000])
    assert tw.proportion(9000, 10000, prior).log_evidence == approx(
        np.logaddexp(*parts) - np.log(2)
    )


def test_unknown_spread():
    post = tw.gaussian(n=10, mean=1, variance=4, ddof=0)
    assert post.map == approx({"mu": 1, "sigma": 1.9069252})
    assert ends(post["mu"]) == approx((-0.5081048, 2.5081048))
    assert post["sigma"].mode() == approx(2)
    assert ends(post["sigma"], kind="eti") == approx((1.4500839, 3.8487242))
    assert post.log_total == approx(post.solution.log_total, abs=1e-7)
    for mu, sigma, right in [((-3, 5), (1, 5), -23.7010438), ((-20, 20), (0.1, 100), -26.7634694)]:
        bounded = post.under({"mu": tw.flat(*mu), "sigma": tw.log_flat(*sigma)})
        assert bounded.log_evidence == approx(right, abs=1e-7)


def test_normal_inverse_gamma_prior():
    post = tw.gaussian(X, prior=stats.normal_inverse_gamma(0.5, 2, 3, 4))
    marginal = stats.multivariate_t(np.full(12, 0.5), 4 / 3 * (np.eye(12) + 1 / 2), 6)
    assert post.log_evidence == approx(marginal.logpdf(X), abs=1e-7)
    assert post["mu"].mean() == approx((X.sum() + 1) / 14)


@pytest.mark.parametrize(
    ("update", "first", "second", "prior"),
    [
        (tw.proportion, [1, 0, 7], [2, 3, 9], stats.beta(2, 3)),
        (tw.proportion, [1, 0, 700], [2, 30, 900], stats.triang(0.2)),
        (tw.rate, [1, 0, 7], [2, 3, 9], stats.expon()),
        (tw.rate, [1, 0, 7], [2, 3, 9], stats.lognorm(1)),
        (tw.gaussian_mean, [1, 2, 40], [1, 2, 0.5], stats.norm(0, 3)),
        (tw.gaussian_mean, [1, 2, 40], [1, 2, 0.5], stats.cauchy()),
    ],
)
def test_batches_equal_one_update(update, first, second, prior):
    once, evidence = update(first, second, prior), 0
    for batch in zip(first, second, strict=True):
        prior = update(*batch, prior)
        evidence += prior.log_evidence
    assert (prior.mean(), prior.std(), evidence) == approx(
        (once.mean(), once.std(), once.log_evidence)
    )


@pytest.mark.parametrize("prior", [None, {"mu": stats.cauchy(), "sigma": stats.expon()}])
def test_gaussian_batches_equal_one_update(prior):
    once, first = tw.gaussian(X, prior=prior), tw.gaussian(X[:11], prior=prior)
    second = tw.gaussian(X[11:], prior=first)
    assert second["sigma"].mean() == approx(once["sigma"].mean())
    assert second.log_evidence == approx(first.predictive().logpdf(X[11]))


def test_predictions_average_over_the_posterior():
    for prior in (None, stats.lognorm(1)):
        for post, k, chance in [
            (tw.proportion(3, 5, prior), 2, lambda p: stats.binom.pmf(2, 4, p)),
            (tw.rate(3, 5, prior), 2, lambda r: stats.poisson.pmf(2, 4 * r)),
            (tw.gaussian_mean(3, 5, prior), 2, lambda mu: stats.norm.pdf(2, mu, 4)),
        ]:
            x = np.linspace(*post.ppf([1e-10, 1 - 1e-10]), 20001)
            right = integrate.simpson(post.pdf(x) * chance(x), x=x)
            assert post.predictive(4).pdf(k) == approx(right, rel=1e-5)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: tw.proportion(50, 34), "successes is 50, but that exceeds"),
        (lambda: tw.proportion([1, 2], [3, 4, 5]), "2 entries but trials has 3"),
        (lambda: tw.proportion(1, 2, "flat"), "no distribution"),
        (lambda: tw.proportion(1, 2, stats.beta), "lacks its parameters"),
        (lambda: tw.proportion(1, 2, stats.beta(-1, 1)), "outside their range"),
        (lambda: tw.proportion(1, 2, tw.flat(2, 3)), "no probability from 0 to 1"),
        (lambda: tw.proportion(1, 2, 0), "zero at every value"),
        (lambda: tw.proportion(0, 9, tw.log_flat()), "improper"),
        (lambda: tw.rate(1, 0), "exposure must be above zero"),
        (lambda: tw.rate(0, 5, tw.log_flat()), "improper"),
        (lambda: tw.rate(3, 5).log_evidence, "prior of rate is improper"),
        (lambda: tw.gaussian_mean([1, 2], [1, 0]), r"errors\[1\] is 0"),
        (lambda: tw.gaussian_mean([1, np.nan], 1), r"values\[1\] is nan"),
        (lambda: tw.gaussian([0.1, 0.1, 0.1]), "improper"),
        (lambda: tw.gaussian(n=10, mean=1, variance=4), "ddof must be given"),
        (lambda: tw.gaussian(X, n=3), "not both"),
        (lambda: tw.gaussian(X, prior={"sd": tw.flat(0, 1)}), "'mu' and 'sigma'"),
        (lambda: tw.gaussian(X).log_evidence, "improper"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(tw.InputError, match=cause):
        call()
