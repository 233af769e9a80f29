"""The estimate is unbiased only if a mixture's draws follow the density that it states."""

import numpy as np
import pytest
from scipy import stats

from trialwise.adaptive.hunt.cross_entropy import denoised, fit_shape
from trialwise.adaptive.hunt.mixture import Mixture, latin_hypercube
from trialwise.adaptive.hunt.surrogates import fit_plane, fit_shell


def fitted(seed, distance):
    """A Gaussian with unequal scales and oblique axes, and its covariance."""
    rng = np.random.default_rng(seed)
    mean = distance * rng.dirichlet(np.ones(4))
    points = mean + rng.normal(size=(400, 4)) @ rng.normal(0, 0.6, (4, 4))
    gaussian = fit_shape(points, np.full(400, 1 / 400), mean)
    shape = np.eye(4) + gaussian.axes.T * (gaussian.spreads - 1) @ gaussian.axes
    root = gaussian.scales[:, None] * shape
    return gaussian, root @ root.T


@pytest.mark.parametrize("distance", [0, 1e-14, 0.5, 8])
def test_density_and_draws_agree_with_scipy(distance):
    (first, first_cov), (second, second_cov) = fitted(1, distance), fitted(2, distance)
    mixture = Mixture([(3, first), (1, second)])
    points = mixture.draw(latin_hypercube(40_000, 5, np.random.default_rng(0)))
    density = 0.75 * stats.multivariate_normal(first.mean, first_cov).pdf(points)
    density += 0.25 * stats.multivariate_normal(second.mean, second_cov).pdf(points)
    expected = np.log(density) - stats.norm.logpdf(points).sum(axis=1)
    assert mixture.log_ratio(points) == pytest.approx(expected, abs=1e-8)
    gap = first.mean - second.mean
    covariance = 0.75 * first_cov + 0.25 * second_cov + 0.75 * 0.25 * np.outer(gap, gap)
    assert np.cov(points.T) == pytest.approx(covariance, abs=0.05 * covariance.max())


@pytest.mark.parametrize("truth", [np.full(100, 0.4), np.repeat([3.0, 0], [3, 97])])
def test_denoising_gains_whether_few_or_all_inputs_matter(truth):
    noisy = truth + np.random.default_rng(0).normal(0, 0.3, 100)
    assert ((denoised(noisy, 0.3) - truth) ** 2).sum() < ((noisy - truth) ** 2).sum() / 4


def test_a_plane_ignores_another_modes_margins():
    points = np.random.default_rng(0).normal(size=(300, 6)) + np.array([4, 0, 0, 0, 0, 0])
    margins = np.minimum(4 - points[:, 0], 5 * (1.5 - points[:, 1]))
    plane = fit_plane(points, margins, points.mean(axis=0))
    expected = [stats.truncnorm(4, np.inf).mean(), 0, 0, 0, 0, 0]
    assert plane.failure_mean() == pytest.approx(expected, abs=0.02)


def test_a_shell_widens_only_the_inputs_of_a_distance():
    points = np.random.default_rng(0).normal(0, 2, (400, 8))
    shell = fit_shell(points, 36 - (points[:, :4] ** 2).sum(axis=1))
    assert shell.scales == pytest.approx([3] * 4 + [1] * 4, rel=0.03)
    assert fit_shell(points, 4 - points[:, 0]) is None
