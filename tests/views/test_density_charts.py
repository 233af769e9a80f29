import numpy as np
import pytest
import vl_convert
from scipy import stats

import trialwise as tw

X = np.append(np.random.default_rng(0).normal(size=200), 1e9)


@pytest.mark.parametrize(
    ("result", "options", "text"),
    [
        (tw.fit_kde(X), {}, "Values beyond the axis: 1"),
        (tw.fit_histogram(X, [2, 9]), {"kind": "scores"}, "Best bins: 9"),
        (tw.fit_histogram([7.25] * 3), {}, "Point mass at 7.25"),
        ((stats.norm(), stats.norm(2)), {"labels": ("<b>", "q")}, "of &lt;b&gt; from q: 2<"),
        (tw.compare_samples(X, X + 1), {}, "above the noise floor"),
        (tw.compare_samples(list("aab"), list("abc")), {}, "3 distinct values"),
        (tw.pareto([(1, 9), (4, 2), (6, 6), (0, np.inf)]), {}, "3 of 4 points are optimal"),
    ],
)
def test_charts_render_with_their_finding(result, options, text):
    assert text in vl_convert.vegalite_to_svg(tw.plot(result, **options).to_dict())
