from functools import cache

import numpy as np
import pytest
import vl_convert
from scipy import stats

import trialwise as tw

X = np.random.default_rng(0).normal(1, 2, 12)


@cache
def spread():
    return tw.gaussian(X)


def shares():
    return tw.posterior(lambda p: np.log(p) * [2, 3, 5], {"p": tw.simplex([1, 1, 1])})


def count():
    return tw.posterior(lambda n: stats.binom.logpmf([3, 5], n, 0.3), {"n": stats.poisson(10)})


@pytest.mark.parametrize(
    ("make", "options", "texts"),
    [
        (lambda: tw.proportion(34, 50), {}, ["prior", "likelihood", "0.5459 to 0.7966"]),
        (lambda: tw.rate(0, 2.75e8), {"level": 0.9, "region": "eti"}, ["90% of", "1.865e-10"]),
        (lambda: tw.proportion(X > 0, 1), {"kind": "accumulation"}, ["after 1<", "after 12"]),
        (spread, {"kind": "accumulation", "parameter": "sigma"}, ["after 12"]),
        (spread, {}, ["68.3%, 95.5%, 99.7%", "sigma"]),
        (spread, {"parameter": "sigma"}, ["Gaussian"]),
        (lambda: tw.gaussian_mean(X[:3], 2), {"kind": "likelihoods"}, ["their product"]),
        (
            lambda: tw.proportion(0, 40),
            {"region": "both"},
            ["0 to 0.07046", "0.0006173 to 0.08604"],
        ),
        (spread, {"kind": "joint", "truths": {"mu": 1}}, ["log density", "sigma"]),
        (spread, {"kind": "conditional", "given": {"sigma": 1.5}}, ["given sigma = 1.5"]),
        (
            spread,
            {"kind": "marginals", "priors": {"flat": {"sigma": tw.flat(0)}}, "parameters": ["mu"]},
            ["original", "flat", "Gaussian", "probability below"],
        ),
        (shares, {"truths": {"p": [0.2, 0.3, 0.5]}, "parameter": "p[2]"}, ["p[2]", "the truth"]),
        (lambda: spread().predict(lambda mu, x: mu * x, [0, 1]), {"observed": [0, 9]}, ["95%"]),
        (
            lambda: spread().check(lambda mu, rng: rng.normal(mu + 0 * X), np.max, X, count=200),
            {},
            ["p = "],
        ),
        (count, {}, ["probability", "likelihood"]),
        (lambda: tw.pool_rates([0, 4], 9), {"labels": ["<b>", "a.b"]}, ["&lt;b&gt;", "a.b", "raw"]),
        (lambda: {"one": stats.norm(), "two": stats.gamma(0.5)}, {}, ["one", "two"]),
        (lambda: tw.compare_models({"a": 0, "b": np.log(3)}), {}, ["0.75"]),
        (lambda: tw.sensitivity(tw.rate(3, 1), {"low": stats.expon()}), {}, ["original", "low"]),
    ],
)
def test_charts_render_with_their_labels(make, options, texts):
    svg = vl_convert.vegalite_to_svg(tw.plot(make(), **options).to_dict(validate=False))
    assert [text for text in texts if text not in svg] == []
    assert "NaN" not in svg


def test_a_narrow_peak_far_from_zero_keeps_its_shape():
    spec = tw.plot({"a": stats.norm(1e9, 1e-3)}).to_dict(validate=False)
    rows = spec.get("data", {}).get("values") or next(iter(spec["datasets"].values()))
    x, y = np.array([[row["x"], row["y"]] for row in rows]).T
    assert np.trapezoid(y, x) == pytest.approx(1, abs=0.01)


def test_the_truth_is_marked_where_it_lies_even_outside_the_posterior():
    spec = tw.plot(spread(), parameter="mu", truths={"mu": 25}).to_dict(validate=False)
    assert [{"x": 25}] in spec["datasets"].values()
    assert ">25<" in vl_convert.vegalite_to_svg(spec)


def test_a_conditional_slice_is_the_conditional_distribution():
    spec = tw.plot(spread(), kind="conditional", given={"sigma": 1.5}).to_dict(validate=False)
    rows = spec.get("data", {}).get("values") or next(iter(spec["datasets"].values()))
    x, y = np.array([[row["x"], row["y"]] for row in rows if row["label"] != "marginal"]).T
    assert y == pytest.approx(stats.norm.pdf(x, X.mean(), 1.5 / np.sqrt(12)), abs=1e-6)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kind": "join"}, "Did you mean 'joint'"),
        ({"truths": {"nu": 1}}, "no parameter 'nu'"),
        ({"truths": {"mu": [1, 2]}}, "2 values for mu"),
        ({"kind": "conditional", "given": {"sd": 1}}, "no parameter 'sd'"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(tw.InputError, match=cause):
        tw.plot(spread(), **options)
