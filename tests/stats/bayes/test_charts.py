import numpy as np
import pytest
import vl_convert
from scipy import stats

import trialwise as tw

X = np.random.default_rng(0).normal(1, 2, 12)


def count():
    return tw.posterior(lambda n: stats.binom.logpmf([3, 5], n, 0.3), {"n": stats.poisson(10)})


@pytest.mark.parametrize(
    ("make", "options", "texts"),
    [
        (lambda: tw.proportion(34, 50), {}, ["prior", "likelihood", "0.5459 to 0.7966"]),
        (lambda: tw.rate(0, 2.75e8), {"level": 0.9, "region": "eti"}, ["90% of", "1.865e-10"]),
        (lambda: tw.proportion(X > 0, 1), {"kind": "accumulation"}, ["after 1<", "after 12"]),
        (lambda: tw.gaussian(X), {"kind": "accumulation", "parameter": "sigma"}, ["after 12"]),
        (lambda: tw.gaussian(X), {}, ["68.3%, 95.5%, 99.7%", "sigma"]),
        (lambda: tw.gaussian(X), {"parameter": "sigma"}, ["Gaussian"]),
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
