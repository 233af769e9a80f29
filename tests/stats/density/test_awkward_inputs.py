import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats

import trialwise as tw

RESULTANT = special.i1(2) / special.i0(2)


def gamma_kl(a, b):
    return (a - b) * special.digamma(a) - special.gammaln(a) + special.gammaln(b)


@pytest.mark.parametrize(
    ("p", "q", "kl"),
    [
        (stats.vonmises(2, loc=3), stats.vonmises(2, -3), 2 * RESULTANT * (1 - np.cos(6))),
        (stats.uniform(0, 2 * np.pi), stats.vonmises(2), np.log(special.i0(2))),
        (stats.jf_skew_t(2, 2), stats.t(4), 0),
        (stats.cauchy(), stats.jf_skew_t(2, 2), tw.divergence(stats.cauchy(), stats.t(4))),
        (stats.laplace(), stats.gumbel_r(), np.inf),
        (stats.laplace(0, 0.5), stats.gumbel_r(), 1 / 3),
        (stats.dgamma(0.3, loc=1), stats.dgamma(2, loc=1), gamma_kl(0.3, 2)),
        (stats.norm(0, 1e-200), stats.norm(0, 2e-200), np.log(2) - 3 / 8),
        (pd.Series([0.25, 0.75], ["a", "b"]), pd.Series([0.75, 0.25], ["b", "a"]), 0),
        ({"b": 1}, {"a": 0.5, "b": 0.5}, np.log(2)),
    ],
)
def test_kl_equals_its_closed_form(p, q, kl):
    assert tw.divergence(p, q) == pytest.approx(kl, abs=1e-7)


def test_a_tail_that_rounding_blurs():
    p, q = stats.ncf(27, 27, 0.4), stats.ncf(20, 27, 1)
    plain = integrate.quad(lambda x: p.pdf(x) * (p.logpdf(x) - q.logpdf(x)), 0, 60, points=[1, 3])
    assert tw.divergence(p, q) == pytest.approx(plain[0], abs=1e-7)


def test_every_step_of_a_scipy_histogram_counts():
    counts = np.random.default_rng(0).integers(1, 50, 300)
    steps = stats.rv_histogram((counts, np.linspace(0, 1, 301)), density=False)(3, 2)
    expected = stats.entropy(counts, np.ones(300))
    assert tw.divergence(steps, stats.uniform(3, 2)) == pytest.approx(expected, abs=1e-9)


def test_counts_that_overlap_only_far_from_both():
    found = tw.divergence(stats.poisson(1), stats.poisson(1e7), "bhattacharyya")
    assert found == pytest.approx((1e7**0.5 - 1) ** 2 / 2, rel=1e-9)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_kernel_density_keeps_its_slope_at_a_bound(sign):
    x = sign * stats.expon.ppf((np.arange(2000) + 0.5) / 2000)
    fit = tw.fit_kde(x, 0.2, support=(0, None)[::sign])
    assert fit.pdf([0, sign]) == pytest.approx([1, np.exp(-1)], rel=0.04)
    assert abs(integrate.quad(fit.pdf, 0, sign * 12)[0]) == pytest.approx(1)
    assert stats.kstest(fit.rvs(2000, 0), fit.cdf).pvalue > 0.01


def test_an_outlier_does_not_hide_a_few_recurring_values():
    assert tw.fit_histogram([1, 2, 3] * 30 + [1e9]).cdf(2.5) == pytest.approx(2 / 3, abs=0.05)


def test_a_splitter_that_repeats_does_not_shrink_the_standard_error():
    class Twice:
        def split(self, rows, groups):
            labels = np.arange(len(rows)) % 5
            return [
                (np.flatnonzero(labels != k), np.flatnonzero(labels == k)) for k in range(5)
            ] * 2

    x = np.random.default_rng(0).normal(size=50)
    once, twice = (
        tw.cross_validate(lambda *_: 0, lambda _, test: test, x, [0], folds).standard_errors
        for folds in (np.arange(50) % 5, Twice())
    )
    assert twice == pytest.approx(once, rel=0.1)
