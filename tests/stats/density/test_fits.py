import numpy as np
import polars as pl
import pytest
from scipy import integrate, stats
from sklearn.model_selection import KFold

import trialwise as tw

FITS = [tw.fit_histogram, tw.fit_kde]
WITH_OUTLIER = np.append(np.arange(999) / 1000, 1e9)


@pytest.fixture
def x():
    return np.random.default_rng(0).gamma(3, size=300)


def test_worked_histogram_scores():
    x = [0.5, 1.5, 1.6, 1.7, 2.5, 3.5, 0, 4, 1.2, 1.9, 1.4, 2.2]
    fit = tw.fit_histogram(x, [1, 2, 3, 4, 8], folds=np.arange(12) % 3, support=(0, 4))
    expected = [-1.386294, -1.444412, -1.363365, -1.449139, -1.434241]
    assert fit.scores == pytest.approx(expected, abs=1e-6)
    assert fit.bins == 3
    assert fit.masses == pytest.approx(np.array([4, 8, 3]) / 15)


def test_histogram_scores_equal_a_plain_loop_through_cross_validate(x):
    def fit(train, bins):
        counts, edges = np.histogram(train, bins, (x.min(), x.max()))
        return stats.rv_histogram((counts + 0.5, edges), density=False)

    def score(model, test):
        return model.logpdf(np.minimum(test, x.max() - 1e-9))

    plain = tw.cross_validate(fit, score, x, range(1, 20), folds=KFold(7))
    fast = tw.fit_histogram(x, range(1, 20), KFold(7), pseudocount=0.5).curve
    assert fast.scores == pytest.approx(plain.scores)
    assert fast.standard_errors == pytest.approx(plain.standard_errors)


def test_kernel_scores_and_density_equal_scipy(x):
    def fit(train, bandwidth):
        return stats.gaussian_kde(train, bandwidth / train.std(ddof=1))

    x = np.sqrt(x) * 3  # no stray values, whose scores have a floor
    tried, folds = [2, 1, 0.8], np.arange(300) % 4
    plain = tw.cross_validate(fit, lambda model, test: model.logpdf(test), x, tried, folds)
    fast = tw.fit_kde(x, tried, folds)
    assert fast.scores == pytest.approx(plain.scores, abs=1e-3)
    points = np.linspace(-40, 60, 101)
    assert fast.logpdf(points) == pytest.approx(fit(x, fast.bandwidth).logpdf(points))


@pytest.mark.parametrize("fit", FITS)
def test_dealing_counts_scores_as_dealing_rows_does(fit):
    x = np.random.default_rng(1).normal(size=60_000)
    assert fit(x).scores == pytest.approx(fit(x, folds=np.arange(60_000) % 5).scores, abs=1e-3)


def test_each_face_of_a_die_gets_a_bin():
    fit = tw.fit_histogram(np.repeat(np.arange(1, 7), 20))
    assert fit.masses == pytest.approx([1 / 6] * 6)
    assert fit.edges == pytest.approx(np.arange(7) + 0.5)
    assert tw.fit_histogram(fit.data.values, support=(1, 6)).masses == pytest.approx([1 / 6] * 6)


@pytest.mark.parametrize("equal", ["width", "mass"])
@pytest.mark.parametrize(("column", "step"), [(0, 0.016), (1, 1)])
def test_geyser_bins_are_no_finer_than_its_rounding(data, column, step, equal):
    values = pl.read_csv(data / "classics" / "geyser.csv")[:, column]
    assert np.diff(tw.fit_histogram(values, range(1, 1000), equal=equal).edges).min() > step * 0.99


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("spoil", [lambda x: x.round(1), lambda x: np.tile(x[:700], 3)])
def test_rounding_and_duplicates_do_not_make_spikes(fit, spoil):
    x = spoil(np.random.default_rng(2).normal(size=2100))
    assert tw.divergence(fit(x), stats.norm(), "tv") < 0.09


def test_a_heap_does_not_shrink_the_bandwidth():
    x = np.minimum(np.random.default_rng(3).normal(size=2000), 1)
    assert 0.1 < tw.fit_kde(x).bandwidth < 0.5


def test_far_apart_peaks_are_each_resolved():
    x = np.random.default_rng(4).normal([0, 1e6], size=(500, 2)).ravel()
    assert tw.fit_kde(x).pdf([0, 1e6]) == pytest.approx([0.2, 0.2], rel=0.15)


@pytest.mark.parametrize("fit", FITS)
def test_an_outlier_is_kept_and_the_bulk_resolved(fit):
    fitted = fit(WITH_OUTLIER)
    assert fitted.pdf(1e9) > 0
    assert fitted.pdf([0.2, 0.5, 0.8]) == pytest.approx([1, 1, 1], rel=0.15)


def test_bins_are_capped_before_they_are_made():
    assert tw.fit_histogram(WITH_OUTLIER, 10**12, equal="width").bins == 1000
    assert tw.fit_histogram(WITH_OUTLIER, range(1, 10**12)).bins <= 1000


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("value", [7.25, 1.7e18])
def test_constant_data_are_a_point_mass(fit, value):
    fitted = fit([value] * 50)
    assert (fitted.mean(), fitted.std()) == (value, 0)
    assert tw.region(fitted).intervals == [(value, value)]
    assert tw.divergence(fitted, fitted) == 0


@pytest.mark.parametrize("bandwidths", [None, 0.01, 3])
def test_kernels_are_right_at_the_bounds(bandwidths):
    fit = tw.fit_kde((np.arange(1000) + 0.5) / 1000, bandwidths, support=(0, 1))
    assert fit.pdf([-0.01, 0, 1, 1.01]) == pytest.approx([0, 1, 1, 0])
    assert integrate.quad(fit.pdf, 0, 1)[0] == pytest.approx(1)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (3600, 1e6), (1e150, 0)])
def test_units_and_row_order_change_nothing(x, scale, shift):
    other = x[::-1] * scale + shift
    assert tw.fit_histogram(other).bins == tw.fit_histogram(x).bins
    assert tw.fit_kde(other).bandwidth / scale == pytest.approx(tw.fit_kde(x).bandwidth)


@pytest.mark.parametrize("fit", FITS)
def test_weights_are_relative_and_undo_a_biased_sample(fit):
    x = np.random.default_rng(5).normal(1, 1.5, 4000)
    weights = stats.norm.pdf(x) / stats.norm.pdf(x, 1, 1.5)
    fitted = fit(x, weights=weights)
    assert tw.divergence(fitted, stats.norm(), "tv") < 0.07
    again = fit(np.append(x, 1e3), weights=np.append(weights * 1e-12, 0))
    assert again.scores == pytest.approx(fitted.scores)


def test_equal_mass(x):
    assert tw.fit_histogram(x, 6, equal="mass").masses == pytest.approx([1 / 6] * 6)


def test_groups_stop_near_copies_from_predicting_each_other(x):
    noisy = x.repeat(4) + np.random.default_rng(6).normal(0, 1e-3, 1200)
    assert tw.fit_kde(noisy).bandwidth < 0.01
    assert tw.fit_kde(noisy, groups=np.arange(300).repeat(4)).bandwidth > 0.2


@pytest.mark.parametrize("fit", FITS)
def test_a_fit_is_a_distribution_and_a_prior(fit):
    fitted = fit(np.random.default_rng(7).beta(1, 3, 3000), support=(0, 1))
    grid = np.linspace(0, 1, 20_001)
    density = fitted.pdf(grid)
    assert fitted.cdf(grid[1:]) == pytest.approx(
        integrate.cumulative_trapezoid(density, grid), abs=1e-3
    )
    assert fitted.cdf(fitted.ppf([0.001, 0.5, 0.99])) == pytest.approx([0.001, 0.5, 0.99])
    assert stats.kstest(fitted.rvs(2000, random_state=0), fitted.cdf).pvalue > 0.01
    assert sum(np.diff(fitted.cdf(piece))[0] for piece in tw.region(fitted, 0.9).intervals) == (
        pytest.approx(0.9)
    )
    mean = np.average(grid, weights=density * stats.binom.pmf(3, 10, grid))
    assert tw.proportion(3, 10, prior=fitted).mean() == pytest.approx(mean, abs=1e-4)


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": [1, np.nan]}, r"x\[1\] is nan"),
        ({"x": []}, "one or more"),
        ({"support": (0, 5)}, r"x\[6\] is 6, but the support is \[0, 5\]"),
        ({"support": (5, 0)}, "low below high"),
        ({"weights": [1] * 7 + [-1]}, "negative"),
        ({"weights": [1, 2]}, "one for each of 8"),
        ({"weights": [0] * 8}, "all zero"),
        ({"groups": [0, 1] * 4}, r"more folds \(5\) than groups \(2\)"),
    ],
)
def test_bad_input(fit, options, message):
    with pytest.raises(tw.InputError, match=message):
        fit(**{"x": range(8), **options})
