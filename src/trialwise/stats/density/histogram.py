"""`fit_histogram`: a piecewise-uniform density whose number of bins held-out values choose."""

from collections.abc import Iterable
from itertools import islice
from numbers import Integral
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from trialwise.errors import InputError
from trialwise.stats.arrays import Array
from trialwise.stats.density.data import FEW_VALUES, Data, Support, weight_between
from trialwise.stats.density.fits import DensityFit, PointFit, curve_of
from trialwise.stats.density.layouts import Layouts
from trialwise.stats.folds import Folds
from trialwise.stats.piecewise import PiecewiseUniform
from trialwise.stats.sample import Sample
from trialwise.stats.validation import ScoreCurve

_MOST_BINS = 10**6  # in all the histograms tried, together
_OUTLYING = 100  # interquartile ranges: over such a span, equal widths put the bulk in one bin


class HistogramFit(PiecewiseUniform, DensityFit):
    """`masses` spread evenly between `edges`. Bins are closed on the left, and the last on both."""

    def __init__(self, edges: Array, masses: Array, data: Sample, curve: ScoreCurve) -> None:
        super().__init__(edges, masses)
        self.bins, self.data, self.curve = len(masses), data, curve

    def mean(self) -> float:
        return float(self.masses @ (self.edges[:-1] + np.diff(self.edges) / 2))

    def var(self) -> float:
        widths = np.diff(self.edges)
        offsets = self.edges[:-1] + widths / 2 - self.mean()
        return float(self.masses @ (offsets**2 + widths**2 / 12))

    def __repr__(self) -> str:
        return f"Histogram of {self.bins} bins from {self.edges[0]:.6g} to {self.edges[-1]:.6g}"


def fit_histogram(
    x: ArrayLike,
    bins: int | Iterable[int] | None = None,
    folds: Folds = 5,
    support: Support = None,
    pseudocount: float = 1,
    *,
    equal: Literal["width", "mass"] | None = None,
    weights: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    rng: int | np.random.Generator = 0,
) -> HistogramFit | PointFit:
    """Fit a histogram, with the number of bins that best predicts held-out values.

    Bin i of k has mass (count_i + pseudocount) / (n + k pseudocount). On rounded data the edges
    fall between the possible values, and no bin is finer than the rounding. A few values that each
    recur, such as the faces of a die, get a bin each. Constant data give a point mass.

    Parameters
    ----------
    x
        The values.
    bins
        The numbers of bins to try, or one number. By default 1 to 100, or to the number of values.
    folds, groups, rng
        As in `cross_validate`.
    support
        (low, high). An end left as None is where the data end.
    pseudocount
        Added to each bin's count, so that an empty bin is not impossible.
    equal
        Bins of equal "width" or equal "mass". The default is width, unless outliers would then
        squeeze the middle half of the values into a hundredth of the span.
    weights
        Relative sampling weights. Counts are scaled to Kish's effective size.

    Returns
    -------
    HistogramFit
        A distribution with its `edges`, `masses`, and the `scores` that chose them.

    Notes
    -----
    The density is 0 beyond the data, unless `support` goes further. A heap of one value drives the
    fit towards many bins. Here and in `fit_kde`, duplicated rows stay in one fold unless you give
    the folds or groups yourself.

    Examples
    --------
    >>> fit = fit_histogram([1, 2, 3, 4, 5, 6] * 20)
    >>> fit.edges.tolist()
    [0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5]

    References
    ----------
    Hogg (2008), Data analysis recipes: choosing the binning for a histogram.
    """
    if equal not in ("width", "mass", None):
        raise InputError(f"equal is {equal!r}. Give 'width' or 'mass'.")
    if not 0 <= pseudocount < np.inf:
        raise InputError(f"pseudocount is {pseudocount!r}. Give a finite number, 0 or more.")
    data = Data.of(x, weights, support)
    if len(data.distinct) == 1:
        return PointFit(data.sample)
    low, high = data.span
    counts = _counts(bins, data)
    each_value = data.step and counts[-1] == _finest(data) <= min(FEW_VALUES, data.sample.size / 4)
    outlying = high - low > _OUTLYING * data.spread
    by_mass = equal == "mass" or (equal is None and outlying)
    layouts = Layouts(data, counts, by_mass, pseudocount)
    scores = [layouts.score(*fold) for fold in data.fold_weights(layouts.ends, folds, groups, rng)]
    curve = curve_of("bins", counts, scores)
    if curve.scores.max() == -np.inf and len(counts) > 1:
        raise InputError(
            "Every histogram left a held-out value in an empty bin. Raise pseudocount."
        )
    best = Layouts(data, [counts[-1] if each_value else curve.best], by_mass, pseudocount)
    weight = weight_between(best.ends, np.arange(len(data.sample.values)), data.sample.weights)
    edges, _, masses = best.fit(weight, data.sample.size)
    return HistogramFit(np.unique(edges), masses[np.diff(edges) > 0], data.sample, curve)


def _finest(data: Data) -> int:
    """The most bins that make sense for these data."""
    most = min(max(1000, len(data.distinct)), _MOST_BINS)
    if not data.step:
        return most
    ends = data.distinct[[0, -1]]
    # The possible values, out to each end of the support, that did not occur.
    beyond = np.ceil(abs(ends - data.span) / data.step - 0.501)
    return round(min(float(np.ptp(ends) / data.step + 1 + beyond.sum()), most))


def _counts(bins: int | Iterable[int] | None, data: Data) -> list[int]:
    if bins is None:
        bins = range(1, min(100, len(data.sample.values)) + 1)
    given = list(islice(bins, _MOST_BINS)) if isinstance(bins, Iterable) else [bins]
    if not given or not all(isinstance(count, Integral) and count >= 1 for count in given):
        raise InputError(f"bins is {bins!r:.80}. Give numbers of bins, whole and from 1.")
    finest = _finest(data)
    counts = sorted({min(int(count), finest) for count in given})
    if sum(counts) > _MOST_BINS:
        raise InputError(
            f"bins asks for {sum(counts):,} bins in all, and the limit is {_MOST_BINS:,}. "
            "Try fewer counts, such as range(10, 5000, 50)."
        )
    return counts
