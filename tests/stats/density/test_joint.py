"""Samples, densities and posteriors of several columns."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import trialwise as tw


def normal(correlation, mean=0):
    return stats.multivariate_normal([mean, 0], [[1, correlation], [correlation, 1]])


def test_a_shift_in_one_of_five_columns():
    x, y = np.random.default_rng(0).normal(size=(2, 20_000, 5))
    found = tw.compare_samples(x, y + np.eye(5)[0])
    assert found["js"].estimate == pytest.approx(0.111, abs=0.01)
    assert found["tv"].low < 2 * stats.norm.cdf(0.5) - 1 < found["tv"].high


def test_one_distribution_stays_within_its_floor_even_in_clusters():
    rng, cluster = np.random.default_rng(1), np.arange(12).repeat(20)
    alarms = np.zeros(2)
    for _ in range(30):
        x, y = rng.normal(size=(2, 12, 4))[:, cluster] + rng.normal(size=(2, 240, 4))
        for i, clusters in enumerate([(cluster, cluster), None]):
            alarms[i] += tw.compare_samples(x, y, clusters=clusters, rng=rng)["js"].above_noise
    assert alarms[0] <= 3
    assert alarms[1] >= 25


def test_a_checkerboard_is_seen_though_no_moment_differs():
    points = np.random.default_rng(2).random((6000, 2))
    black = np.floor(4 * points).sum(axis=1) % 2 == 0
    assert tw.compare_samples(points[black], points[~black])["tv"].low > 0.8


def test_named_columns_are_matched_and_may_hold_text():
    rng = np.random.default_rng(3)
    wet = rng.random((2, 2000)) < 0.5
    speed, weather = rng.normal(size=(2, 2000)), np.where(wet, "rain", "dry")
    x = pl.DataFrame({"speed": speed[0] + wet[0], "weather": weather[0]})
    y = {"weather": weather[1].tolist(), "speed": speed[1] + ~wet[1]}
    assert tw.compare_samples(x, y)["tv"].estimate == pytest.approx(0.383, abs=0.06)
    with pytest.raises(tw.InputError, match="Give the same"):
        tw.compare_samples(x, {"speed": speed[1], "sky": weather[1]})
    with pytest.raises(tw.InputError, match=r"y\['speed'\]\[0\] is nan"):
        tw.compare_samples(x, y | {"speed": np.full(2000, np.nan)})


def test_weights_undo_importance_sampling():
    x, y = np.random.default_rng(4).normal(size=(2, 4000, 3))
    y[:, 0] += 0.7
    assert tw.compare_samples(x, y)["tv"].above_noise
    assert not tw.compare_samples(x, y, weights=(None, np.exp(-0.7 * y[:, 0])))["tv"].above_noise


def test_a_joint_kde_is_scipys_at_the_same_bandwidth():
    x = normal(0.8).rvs(300, 5) * [1e-3, 1e4]
    fit = tw.fit_kde(x, bandwidths=0.4)
    peer = stats.gaussian_kde(x.T, 0.4 * (299 / 300) ** 0.5)
    assert fit.pdf(x[:20] * 1.1) == pytest.approx(peer(x[:20].T * 1.1), rel=1e-9)


def test_a_joint_kde_ignores_copies_and_a_stray_row():
    x = normal(0.8).rvs(400, 6)
    plain = tw.fit_kde(x)
    assert tw.divergence(plain, normal(0.8), "hellinger") < 0.15
    for awkward in (x.repeat(2, axis=0), np.vstack([x, [1e9, 0]])):
        assert tw.divergence(tw.fit_kde(awkward), normal(0.8), "hellinger") < 0.17


def test_a_joint_kde_keeps_its_mass_inside_the_support():
    rng = np.random.default_rng(7)
    a = rng.random(300)
    fit = tw.fit_kde({"a": a, "b": (a + rng.random(300)) / 2}, 0.8, support=[(0, 1), (0, 1)])
    grid = np.stack(np.meshgrid(*[(np.arange(50) + 0.5) / 50] * 2), axis=-1)
    assert fit.pdf(grid).mean() == pytest.approx(1, abs=1e-3)
    assert fit.pdf({"b": [0.2], "a": [1.1]}) == [0]
    corner = (fit.rvs(20_000, 0) < 0.2).all(axis=1).mean()
    assert corner == pytest.approx(fit.pdf(grid[:10, :10]).sum() / 2500, abs=0.008)


def test_joint_posteriors_are_compared_by_parameter():
    def posterior(law, names):
        priors = dict.fromkeys(names, tw.flat(-20, 20))
        return tw.posterior(lambda a, b: law.logpdf(np.stack([a, b], -1)), priors, vectorized=True)

    laws = normal(0.5), normal(-0.5, mean=1)
    p, q = posterior(laws[0], "ab"), posterior(laws[1], "ba")
    for kind in ("kl", "js", "hellinger", "bhattacharyya", "tv"):
        assert tw.divergence(p, q, kind) == pytest.approx(tw.divergence(*laws, kind), rel=0.02)
    assert tw.divergence(p, laws[0], "js") < 1e-6
    truth = tw.divergence(*laws, "tv")
    assert tw.compare_samples(p, q)["tv"].estimate == pytest.approx(truth, abs=0.03)


def test_cross_validation_on_given_rows():
    def curve(folds, **options):
        def score(mean, test):
            return -((test - mean) ** 2)

        data = np.arange(6.0)
        return tw.cross_validate(lambda x, k: k * x.mean(), score, data, [1], folds, **options)

    assert curve(([0, 1, 2], [4, 5])).scores == [-(9 + 16) / 2]
    pairs = [([0, 1], [2, 3]), (range(4), np.array([5]))]
    assert curve(pairs).fold_scores.ravel().tolist() == [-4.25, -12.25]
    assert curve(iter(pairs)).scores == curve(pairs).scores
    with pytest.raises(tw.InputError, match="tests on row 2"):
        curve(([0, 1, 2], [2, 3]))
    with pytest.raises(tw.InputError, match="its group"):
        curve(([0, 1, 2], [3]), groups=[0, 0, 1, 1, 2, 2])
    with pytest.raises(tw.InputError, match="names row 6"):
        curve(([0], [6]))
