from dataclasses import astuple

import numpy as np
import polars as pl
import pytest
from scipy import stats

import trialwise as tw
from benchmarks.calibration import density


@pytest.fixture
def samples():
    rng = np.random.default_rng(0)
    return rng.normal(size=300), rng.normal(0.5, 1.5, 200)


def test_ties_are_cells_and_kl_has_no_upper_end():
    found = tw.compare_samples([0] * 250 + [1] * 250, [0] * 5 + [1] * 495)
    assert found.categories == (0, 1)
    assert found["kl"].estimate == pytest.approx(1.6144631)
    assert 0 < found["kl"].low < found["kl"].estimate < found["kl"].high == np.inf


@pytest.mark.parametrize("decimals", [1, 12])
def test_estimates_equal_scipy_and_the_stated_bins(samples, decimals):
    x, y = (side.round(decimals) for side in samples)
    w = np.random.default_rng(1).random(300)
    found = tw.compare_samples(x, y, weights=(w, None))
    assert found["wasserstein"].estimate == pytest.approx(stats.wasserstein_distance(x, y, w))
    assert found["energy"].estimate == pytest.approx(stats.energy_distance(x, y, w))
    assert tw.compare_samples(x, y)["ks"].estimate == pytest.approx(stats.ks_2samp(x, y).statistic)
    p, q = (
        np.histogram(x, found.edges, weights=w)[0] / w.sum(),
        np.histogram(y, found.edges)[0] / 200,
    )
    for kind in ("kl", "js", "hellinger", "bhattacharyya", "tv"):
        assert found[kind].estimate == pytest.approx(tw.divergence(p, q, kind))
    assert all(0 < it.low < it.estimate < it.high for it in found.values())
    assert "8 shared bins" in repr(found)


@pytest.mark.parametrize("size", [300, 3000])
def test_noise_floors_equal_those_of_permuting(size):
    rng = np.random.default_rng(2)
    pooled = rng.lognormal(size=2 * size)
    found = tw.compare_samples(pooled[:size], pooled[size:])
    halves = np.sort(rng.permuted(np.tile(pooled, (600, 1)), axis=1).reshape(600, 2, size))
    permuted = abs(halves[:, 0] - halves[:, 1]).mean(axis=1)
    assert found["wasserstein"].noise_floor == pytest.approx(np.quantile(permuted, 0.95), rel=0.08)
    assert found["ks"].noise_floor == pytest.approx(1.358 * np.sqrt(2 / size), rel=0.06)


def test_units_and_row_order_change_nothing(samples):
    x, y = samples
    found, other = tw.compare_samples(x, y), tw.compare_samples(x[::-1] * 100 + 7, y * 100 + 7)
    for kind, distance in found.items():
        factor = {"wasserstein": 100, "energy": 10}.get(kind, 1)
        assert np.divide(astuple(other[kind])[:4], factor) == pytest.approx(astuple(distance)[:4])


def test_copying_rows_within_clusters_adds_no_evidence(samples):
    x, y = (side[:60] for side in samples)
    once = tw.compare_samples(x, y)["wasserstein"]
    cluster = np.arange(60).repeat(25)
    copied = tw.compare_samples(x[cluster], y[cluster], clusters=(cluster, cluster))["wasserstein"]
    assert copied.noise_floor == pytest.approx(once.noise_floor, rel=0.15)


def test_text_and_many_categories():
    found = tw.compare_samples(pl.Series(list("aab" * 20)), list("abc" * 20), base=2)
    assert found.categories == ("a", "b", "c")
    assert "ks" not in found
    assert found["js"].estimate == pytest.approx(
        tw.divergence([2 / 3, 1 / 3, 0], [1 / 3] * 3, "js", base=2)
    )
    many = tw.compare_samples(np.arange(1000), np.arange(1000), categorical=True)
    assert many.categories[-1] == "(801 rarer values)"


def test_samples_far_apart_share_no_bin(samples):
    assert tw.compare_samples(samples[0], samples[1][:20] + 50)["tv"].estimate == 1


def test_bins_ignore_which_sample_a_value_is_from(samples):
    x = samples[0]
    assert tw.compare_samples(x[:9], x[9:]).edges == pytest.approx(
        tw.compare_samples(x[-9:], x[:-9]).edges
    )


def test_a_time_limit_gets_a_bin_to_itself(samples):
    x, y = (np.minimum(side, 0.7) for side in samples)
    assert tw.compare_samples(x, y).x_mass[-1] == pytest.approx(np.mean(x == 0.7))


@pytest.mark.parametrize(("x", "y"), [([1] * 30, [1] * 30), ([1], [2]), ([0, 1], [0, 1])])
def test_little_or_constant_data_prove_nothing(x, y):
    for distance in tw.compare_samples(x, y).values():
        assert distance.low == 0
        assert distance.high > 0.03
        assert not distance.above_noise


@pytest.mark.parametrize("design", density.DESIGNS)
def test_calibration_and_that_the_usual_method_fails_it(design):
    findings = design(40, np.random.default_rng(0))
    assert all(finding.holds() for finding in findings)
    control = next(finding for finding in findings if finding.usual_method)
    assert not control.holds(control.usual_value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": [1, np.nan]}, r"x\[1\] is nan"),
        ({"x": ["a", np.nan], "y": ["a"]}, r"x\[1\] is nan, among text"),
        ({"y": []}, "empty"),
        ({"y": ["a"]}, "y holds text"),
        ({"weights": [1, 2]}, "must be a pair"),
        ({"weights": (None, [1, -1, 1])}, "negative"),
        ({"clusters": ([1], None)}, "each of 2 rows"),
        ({"bins": [0, 1, 2]}, r"y\[2\] is 3, but the bins span 0 to 2"),
        ({"clusters": (["a", None], None)}, "row 1 has None"),
        ({"bins": 1}, "count from 2"),
        ({"level": 95}, "give 0.95"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(tw.InputError, match=message):
        tw.compare_samples(**{"x": [1, 2], "y": [1, 2, 3], **options})
