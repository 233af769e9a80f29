import numpy as np
import pytest
from scipy import stats

import trialwise as tw
from trialwise.adaptive.hunt.inputs import Inputs
from trialwise.cli.hunt import read_inputs

NORMALS = np.random.default_rng(0).normal(size=(20_000, 2))
SPEEDS = np.random.default_rng(1).gamma(4, 50, 300)


@pytest.mark.parametrize(
    "distribution",
    [stats.norm(400, 100), stats.lognorm(0.6), stats.gumbel_r(3), stats.expon(), stats.t(3)],
)
def test_both_tails_keep_their_probability(distribution):
    normals = np.array([[-7.0], [-1], [2], [7]])
    values = Inputs({"x": distribution}).scenarios(normals)["x"].to_numpy()
    assert distribution.cdf(values[:2]) == pytest.approx(stats.norm.cdf([-7, -1]), 1e-6, 0)
    assert distribution.sf(values[2:]) == pytest.approx(stats.norm.sf([2, 7]), 1e-6, 0)


@pytest.mark.parametrize(
    "make",
    [
        lambda: tw.fit_kde(SPEEDS),
        lambda: tw.fit_histogram(SPEEDS),
        lambda: tw.truncate(stats.norm(200, 100), 0, 300),
        lambda: tw.flat(0, 400),
        lambda: tw.proportion(3, 20),
        lambda: stats.Normal(mu=200, sigma=30),
    ],
)
def test_our_distributions_and_scipys_new_ones(make):
    distribution = make()
    normals = np.array([[-30.0], [-2], [0.3], [3], [30]])
    values = Inputs({"x": distribution}).scenarios(normals)["x"].to_numpy()
    assert np.isfinite(values).all()
    assert distribution.cdf(values[1:4]) == pytest.approx(stats.norm.cdf([-2, 0.3, 3]), abs=1e-6)


def test_categories_counts_and_constants():
    weather = {"snow": 0.01, "dry": 0.7, "hail": 0, "rain": 0.29}
    given = {"weather": weather, "site": "Oslo", "cars": stats.poisson(3), "lit": True}
    rows = Inputs(given).scenarios(NORMALS)
    for kind, chance in weather.items():
        assert (rows["weather"] == kind).mean() == pytest.approx(chance, rel=0.2 * (chance > 0))
    assert rows["cars"].dtype.is_integer()
    assert rows["cars"].mean() == pytest.approx(3, abs=0.05)
    assert rows.select("site", "lit").unique().rows() == [("Oslo", True)]


@pytest.mark.parametrize("key", [("x", "y"), "x, y"])
def test_correlated_normals(key):
    covariance = np.array([[4, -9], [-9, 100]])
    rows = Inputs({key: stats.multivariate_normal([1, 50], covariance)}).scenarios(NORMALS)
    assert np.cov(rows["x"], rows["y"]) == pytest.approx(covariance, rel=0.05)
    assert rows.mean().row(0) == pytest.approx((1, 50), rel=0.05)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"x": tw.flat()}, "'x' has an improper.*finite bounds"),
        ({"x": {"a": 0.5, "b": 0.4}}, "'x'.*sum to 0.9"),
        ({"x": {"a": 1.5, "b": -0.5}}, "'a' the probability 1.5"),
        ({"x": {"a": 0.5, 1: 0.5}}, "all text or all numbers"),
        ({"x": stats.norm(0, -1)}, "outside their range"),
        ({"x": (0, 1)}, "tw.flat"),
        ({"x": float("nan")}, "'x' is nan"),
        ({"x": 3}, "No input is random"),
        ({"error": stats.norm()}, "Rename"),
        ({"x": stats.multivariate_normal([0, 0])}, "Name each"),
        (dict.fromkeys(map(str, range(101)), stats.norm()), "101 random inputs"),
    ],
)
def test_bad_inputs(given, message):
    with pytest.raises(tw.InputError, match=message):
        Inputs(given)


def test_a_toml_file_as_windows_saves_it(tmp_path):
    lines = [
        'speed = "norm (400,\xa0scale=100)"',
        'site = "Oslo (north)"',
        '"x, y" = "multivariate_normal([0, -1], [[1, 0.5], [0.5, 1]])"',
        'gap = "flat(0, 10)"',
        "[weather]",
        "dry = 0.9",
        "rain = 0.1",
    ]
    (path := tmp_path / "inputs.toml").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    row = Inputs(read_inputs(str(path))).scenarios(np.zeros((1, 5))).row(0)
    assert row == (400, "Oslo (north)", 0, -1, 5, "dry")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('x = "normal(0, 1)"', "Did you mean 'norm'"),
        ("x = \"norm(open('a', 'w'))\"", "plain numbers"),
        ('x = "norm(0, 1"', "plain numbers"),
        ('x = "beta(2)"', "wrong parameters"),
        ("x = \"norm('a')\"", "wrong parameters"),
        ("x = norm(0, 1)", "cannot be read"),
    ],
)
def test_bad_toml(tmp_path, line, message):
    (path := tmp_path / "inputs.toml").write_text(line)
    with pytest.raises(tw.InputError, match=message):
        read_inputs(str(path))
