import mpmath
import numpy as np
import pytest
from scipy import special, stats

from trialwise.stats.quantiles import beta_hdi, beta_ppf, gamma_hdi

SHAPES = np.array([1.001, 1.5, 7, 1000, 1e6, 1e9])


@pytest.mark.parametrize("level", [0.1, 0.95, 0.9999])
def test_shortest_intervals_hold_their_level_between_equal_heights(level):
    a, b = SHAPES[1:, None], SHAPES[1:]
    low, high = beta_hdi(level, np.minimum(a, b), np.maximum(a, b))
    whole = stats.beta(np.minimum(a, b), np.maximum(a, b))
    assert whole.cdf(high) - whole.cdf(low) == pytest.approx(level, abs=1e-6)
    assert whole.pdf(low) == pytest.approx(whole.pdf(high), rel=2e-3)
    low, high = gamma_hdi(level, SHAPES)
    assert special.gammainc(SHAPES, high) - special.gammainc(SHAPES, low) == pytest.approx(level)


def test_a_mode_on_a_bound_starts_the_interval():
    assert beta_hdi(0.9, 8, 1) == pytest.approx((0.1**0.125, 1))
    assert beta_hdi(0.9, 0.01, 5)[0] == 0
    assert gamma_hdi(0.95, 1) == pytest.approx((0, np.log(20)))


def test_a_quantile_that_scipy_misses():
    x = beta_ppf(0.025, 1000, 1e9)
    limit = mpmath.gammainc(1000, 0, x * (1e9 + 499.5), regularized=True)
    assert float(limit) == pytest.approx(0.025, rel=1e-4)


def test_a_huge_gamma_is_normal():
    low, high = gamma_hdi(0.95, 1e20)
    assert (low - 1e20, high - 1e20) == pytest.approx((-1.959964e10, 1.959964e10), rel=1e-5)


@pytest.mark.parametrize("a", [2, 50, 1e12, 3e16, 1e20])
@pytest.mark.parametrize("ratio", [1e15, 1e150])
def test_a_lopsided_beta_is_a_gamma(a, ratio):
    assert np.multiply(beta_hdi(0.95, a, a * ratio), a * ratio) - a == pytest.approx(
        np.subtract(gamma_hdi(0.95, a), a), rel=1e-3
    )


def test_a_huge_beta_is_normal():
    ends = np.subtract(beta_hdi(0.95, 3e16, 3e16), 0.5) * np.sqrt(8 * 3e16)
    assert ends == pytest.approx([-1.959964, 1.959964])
