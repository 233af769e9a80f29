import numpy as np
import pytest
from pytest import approx
from scipy import stats

import trialwise as tw

X = np.append(np.random.default_rng(0).normal(1, 2, 11), 15)


def mean(values):
    return tw.posterior(lambda mu: stats.norm.logpdf(values, mu, 2), {"mu": stats.norm()})


def test_bayes_factor_against_a_fair_coin():
    biased = tw.proportion(3000, 5000)
    assert biased.log_evidence == approx(-8.5173932, abs=1e-7)
    for fair in (
        tw.proportion(3000, 5000, 0.5),
        tw.posterior(lambda: stats.binom.logpmf(3000, 5000, 0.5), {}),
        stats.binom.logpmf(3000, 5000, 0.5),
    ):
        compared = tw.compare_models({"fair": fair, "biased": biased})
        assert compared.log_bayes_factor("biased", "fair") == approx(96.6242043, abs=1e-7)
        assert compared.best == "biased"


def test_prior_odds():
    compared = tw.compare_models({"a": 0, "b": np.log(3)}, prior={"b": 1, "a": 9})
    assert compared.probabilities == approx({"a": 0.75, "b": 0.25})
    assert compared.bayes_factor("b", "a") == approx(3)


def test_leave_one_out_equals_refitting_even_for_an_outlier():
    priors = {"mu": tw.flat(), "sigma": tw.log_flat()}
    compared = tw.compare_models(
        {
            "engine": tw.posterior(lambda mu, sigma: stats.norm.logpdf(X, mu, sigma), priors),
            "closed": tw.gaussian(X),
            "known": tw.gaussian_mean(X, 2),
        }
    )
    rest = [np.delete(X, i) for i in range(12)]
    means, sds = np.mean(rest, axis=1), np.std(rest, axis=1, ddof=1)
    right = stats.t.logpdf(X, 10, means, sds * np.sqrt(12 / 11))
    assert compared.loo_pointwise["engine"] == approx(right, abs=1e-4)
    assert compared.loo_pointwise["closed"] == approx(right, abs=1e-4)
    assert compared.loo_pointwise["known"] == approx(
        stats.norm.logpdf(X, means, 2 * np.sqrt(12 / 11))
    )
    assert "loo" in repr(compared)
    with pytest.raises(tw.InputError, match=r"'engine'.*improper"):
        _ = compared.probabilities


def test_leave_one_out_where_an_observation_sets_a_limit():
    x = np.array([1, 2, 2.5, 3, 4, 8])
    post = tw.posterior(lambda top: stats.uniform.logpdf(x, 0, top), {"top": tw.log_flat()})
    assert tw.compare_models({"a": post, "b": post}).loo_pointwise["a"][-1] == approx(
        np.log(5 * 4**5 / (6 * 8**6))
    )


def test_sensitivity_refits_under_each_prior():
    moved = tw.sensitivity(
        tw.gaussian_mean(2, 1), {"tight": stats.norm(0, 1), "wide": stats.norm(0, 1e3)}
    )
    assert [row.shift for row in moved.rows] == approx([0, -1, 0], abs=1e-4)
    assert moved.largest.prior == "tight"
    moved = tw.sensitivity(tw.pool_means(X, 2), {"alike": {"tau": tw.flat(0, 1)}})
    assert (moved.largest.parameter, moved.largest.shift < -1) == ("tau", True)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: tw.compare_models({"a": 1}), "two models"),
        (lambda: tw.compare_models({"a": 1, "b": stats.norm()}), "no fitted model"),
        (lambda: tw.compare_models({"a": 1, "b": 2}).bayes_factor("a", "c"), "no model 'c'"),
        (lambda: tw.compare_models({"a": mean(X), "b": mean(X[:6])}), "12 observations, and 'b'"),
        (lambda: tw.compare_models({"a": mean(X), "b": tw.gaussian(X[1:])}), "same observations"),
        (
            lambda: tw.compare_models({"a": tw.proportion(3, 9), "b": tw.proportion(3, 20)}),
            "other values",
        ),
        (lambda: tw.sensitivity(tw.gaussian(X), {"x": stats.norm()}), "'mu' and 'sigma'"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(tw.InputError, match=cause):
        call()
