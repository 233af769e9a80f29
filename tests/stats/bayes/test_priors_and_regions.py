import numpy as np
import pytest
from pytest import approx
from scipy import stats

import trialwise as tw


def test_separate_modes():
    halves = tw.mixture([stats.norm(0, 1), stats.norm(20, 1)])
    right = [-1.644854, 1.644854, 18.355146, 21.644854]
    assert np.ravel(halves.region(0.9).intervals) == approx(right, abs=1e-6)
    assert np.ravel(tw.region(halves.rvs(20_000, 0), 0.9).intervals) == approx(right, abs=0.1)
    assert tw.mixture([stats.norm(0, 1), stats.norm(30, 0.01)], [0.7, 0.3]).mode() == approx(30)


def test_a_density_with_poles_has_a_region_at_each():
    inner = np.sin(np.pi * 0.45 / 2) ** 2
    assert np.ravel(tw.region(stats.beta(0.5, 0.5), 0.9).intervals) == approx(
        [0, inner, 1 - inner, 1]
    )


def test_discrete_draws():
    region = tw.region(np.repeat([0, 1, 2, 3, 9], [45, 3, 2, 2, 48]), 0.9)
    assert (region.values, region.intervals) == ([0, 9], [(0, 0), (9, 9)])
    assert region.mass == approx(0.93)
    assert tw.region([1, 2, 3, 100], 0.75, weights=[0.2, 0.5, 0.3, 0]).values == [2, 3]
    assert tw.region([1, 2, 3, 100], 0.75, discrete=False).intervals == [(1, 3)]


@pytest.mark.parametrize("kind", ["hdi", "eti"])
@pytest.mark.parametrize("truth", [stats.norm(3, 2), stats.expon(), stats.lognorm(1)])
def test_weighted_draws_give_the_region_of_their_target(truth, kind):
    source = stats.cauchy(1, 2)
    draws = source.ppf((np.arange(20_000) + 0.5) / 20_000)
    weights = truth.pdf(draws) / source.pdf(draws)
    region = tw.region(draws, 0.9, kind, weights)
    assert np.ravel(region.intervals) == approx(
        np.ravel(tw.region(truth, 0.9, kind).intervals), abs=0.05
    )
    assert region.mass == approx(weights[[x in region for x in draws]].sum() / weights.sum())


@pytest.mark.parametrize(
    ("low", "high"), [(-1, 2), (5, 6), (40, np.inf), (-np.inf, -300), (1, 1 + 1e-7)]
)
def test_truncation_anywhere(low, high):
    ours, theirs = tw.truncate(stats.norm(), low, high), stats.truncnorm(low, high)
    x = theirs.ppf([0.1, 0.5, 0.9])
    assert ours.ppf([0.1, 0.5, 0.9]) == approx(x, rel=1e-9)
    assert ours.logpdf(x) == approx(theirs.logpdf(x), abs=1e-6)


def test_discrete_truncation_far_in_a_tail():
    assert tw.truncate(stats.geom(0.5), 900).pmf([899, 900, 901]) == approx([0, 0.5, 0.25])


def test_heavy_tails_have_no_moments():
    assert tw.truncate(stats.cauchy(), 0).mean() == np.inf
    assert tw.gaussian([1.0, 2, 4])["sigma"].std() == np.inf


def test_maximum_entropy():
    faces = [0.05435, 0.07877, 0.11416, 0.16545, 0.23977, 0.34749]
    assert tw.max_entropy(range(1, 7), mean=4.5).pmf(range(1, 7)) == approx(faces, abs=1e-5)
    x = np.array([1.5, 2, 7])
    assert tw.max_entropy((0, np.inf), mean=2).pdf(x) == approx(stats.expon.pdf(x, 0, 2))
    assert tw.max_entropy((1, None), mean=3).pdf(x) == approx(stats.expon.pdf(x, 1, 2))
    assert tw.max_entropy((None, None), 1, 2).pdf(x) == approx(stats.norm.pdf(x, 1, 2))
    cut = stats.truncnorm(-0.5, np.inf, 1, 2)
    assert tw.max_entropy((0, None), cut.mean(), cut.std()).pdf(x) == approx(cut.pdf(x))


@pytest.mark.parametrize("support", [(0, 1), np.linspace(0, 1, 10001)])
@pytest.mark.parametrize(("mean", "std"), [(0.001, None), (0.3, 0.001), (0.5, 0.45), (0.9, 0.2)])
def test_maximum_entropy_has_its_moments(support, mean, std):
    found = tw.max_entropy(support, mean, std)
    assert (found.mean(), found.std()) == approx((mean, std or found.std()))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: tw.region([1, np.nan, 2]), r"draws\[1\] is nan"),
        (lambda: tw.region([1, 2], 95), "give 0.95"),
        (lambda: tw.region([1, 2], kind="hpd"), "'hdi'"),
        (lambda: tw.region([1, 2], weights=[1, -1]), "negative"),
        (lambda: tw.region([1, 2], weights=[0, 0]), "all zero"),
        (lambda: tw.region(stats.norm(), weights=[1]), "takes neither"),
        (lambda: tw.region(stats.norm([0, 1])), "arrays as parameters"),
        (lambda: tw.flat(2, 1), "below high"),
        (lambda: tw.flat(0).mean(), "improper"),
        (lambda: tw.log_flat(-1, 1), "positive"),
        (lambda: tw.truncate(stats.expon(), -2, -1), "no probability"),
        (lambda: tw.mixture([tw.flat(), stats.norm()]), "improper"),
        (lambda: tw.mixture([0, stats.norm()]), "compare_models"),
        (lambda: tw.max_entropy(range(1, 7), mean=7), "between 1 and 6"),
        (lambda: tw.max_entropy(range(1, 7), mean=3.5, std=0.1), "between 0.5 and 2.5"),
        (lambda: tw.max_entropy((0, None), mean=1, std=2), "half line"),
        (lambda: tw.max_entropy((None, None), mean=1), "no maximum"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(tw.InputError, match=cause):
        call()
