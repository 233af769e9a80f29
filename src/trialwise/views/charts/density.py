"""Charts of score curves, fitted densities, and pairs of distributions or of samples."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import altair as alt
import numpy as np

from trialwise.errors import InputError
from trialwise.stats.adapter import adapt, is_distribution
from trialwise.stats.arrays import Array
from trialwise.stats.density.fits import DensityFit
from trialwise.stats.density.histogram import HistogramFit
from trialwise.stats.distributions import Distribution
from trialwise.stats.divergence.distributions import divergence
from trialwise.stats.divergence.samples import SampleComparison
from trialwise.stats.fronts import Front
from trialwise.stats.validation import ScoreCurve
from trialwise.views.charts import theme
from trialwise.views.charts.bayes_curves import table
from trialwise.views.charts.distributions import ecdfs
from trialwise.views.charts.fronts import front_chart
from trialwise.views.charts.theme import Chart, Spec
from trialwise.views.document import visible

_NAMES = {
    "kl": "KL divergence",
    "js": "Jensen-Shannon divergence",
    "hellinger": "Hellinger distance",
    "bhattacharyya": "Bhattacharyya distance",
    "tv": "Total variation",
}
_MOST_MARKS = 400
"""Points along one curve."""


def chart(result: Any, **options: Any) -> Chart | Spec | None:
    """The chart of a result of these kinds, and None for any other."""
    if isinstance(result, Front):
        return front_chart(result, **options)
    if isinstance(result, ScoreCurve):
        return _scores(result, **options)
    if isinstance(result, DensityFit):
        return _fit(result, **options)
    if isinstance(result, SampleComparison):
        return _samples(result, **options)
    if isinstance(result, tuple | list) and len(result) == 2 and all(map(is_distribution, result)):
        return _pair(adapt(result[0]), adapt(result[1]), **options)
    return None


def _marks(**columns: Any) -> alt.Chart:
    """A chart of these columns, where one value stands for a whole column."""
    arrays = np.broadcast_arrays(*map(np.atleast_1d, columns.values()))
    return alt.Chart(table(**dict(zip(columns, arrays, strict=True))))


def _colour(labels: Sequence[str], colours: Sequence[str] = theme.PALETTE) -> alt.Color:
    scale = alt.Scale(domain=[visible(label) for label in labels], range=list(colours))
    return alt.Color("series:N", scale=scale, title=None)


def _titled(layers: Sequence[Any], title: str, *subtitle: str) -> Chart:
    return alt.LayerChart(
        layer=layers, title=alt.Title(title, subtitle=list(subtitle)), width=theme.WIDTH
    )


def _name(thing: Any, digits: int = 4) -> str:
    if isinstance(thing, float):
        return f"{thing:.{digits}g}"
    return visible(getattr(thing, "__name__", str(thing)))


def _scores(curve: ScoreCurve) -> Chart:
    numeric = all(isinstance(setting, Real) for setting in curve.settings)
    settings = np.array(curve.settings if numeric else list(map(_name, curve.settings)))
    x = alt.X("x:N", title=curve.name, scale=alt.Scale(domain=settings.tolist()))
    if numeric:
        spans_decades = 0 < settings.min() < settings.max() / 20 and settings.dtype.kind == "f"
        scale = alt.Scale(type="log" if spans_decades else "linear", zero=False, nice=False)
        x = alt.X("x:Q", title=curve.name, scale=scale)
    y = alt.Y("y:Q", title="score (higher is better)", scale=alt.Scale(zero=False))
    series = {"held out": curve.scores, "training": curve.train_scores}
    shown = {name: scores for name, scores in series.items() if scores is not None}
    colour = _colour(list(shown), [theme.ACCENT, theme.FAINT])
    errors = curve.standard_errors
    band = _marks(x=settings, y=curve.scores - errors, top=curve.scores + errors)
    lines = [
        _marks(x=settings, y=scores, series=name).mark_line().encode(x, y, colour)
        for name, scores in shown.items()
    ]
    top = curve.scores.argmax()
    best = _marks(x=settings[top], y=curve.scores[top]).mark_circle(size=90, opacity=1)
    return _titled(
        [band.mark_area(color=theme.WASH).encode(x, y, y2="top:Q"), *lines, best.encode(x, y)],
        f"Best {curve.name}: {_name(curve.best)}",
        f"Band: one standard error. Simplest within that of the best: {_name(curve.simplest)}",
    )


def _window(*distributions: Distribution) -> tuple[float, float]:
    """The range worth drawing: nearly all the mass, short of tails that would flatten the rest."""
    lows, highs = [], []
    for distribution in distributions:
        least, low, high, most = distribution.ppf([0.0005, 0.1, 0.9, 0.9995])
        reach = 2 * (high - low) or np.inf
        ends = np.array(distribution.support())
        near = abs(ends - [least, most]) < (high - low) / 4
        least, most = np.where(near, ends, [least, most])
        lows.append(max(least, low - reach))
        highs.append(min(most, high + reach))
    low, high = float(min(lows)), float(max(highs))
    margin = 0 if low < high else abs(low) / 10 or 1
    return low - margin, high + margin


def _outline(distribution: Distribution, window: tuple[float, float], series: str) -> Any:
    if distribution.discrete:
        values, masses = distribution.nodes()
        kept = np.flatnonzero((values >= window[0]) & (values <= window[1]))
        kept = kept[:: 1 + len(kept) // _MOST_MARKS]
        return _marks(x=values[kept], y=masses[kept], series=series).mark_point(
            size=60, filled=True
        )
    if isinstance(distribution, HistogramFit):
        edges = np.unique(distribution.edges.clip(*window))
        return _steps(edges, distribution.pdf(edges[:-1]), series).mark_line()
    marks = distribution.landmarks().clip(*window)
    x = np.union1d(np.linspace(*window, _MOST_MARKS), marks[:: 1 + len(marks) // _MOST_MARKS])
    heights = distribution.pdf(x)
    if np.isinf(heights).any():  # a pole has no top, and would flatten the rest
        heights[heights > 3 * distribution.pdf(distribution.ppf([0.25, 0.5, 0.75])).max()] = np.nan
    return _marks(x=x, y=heights, series=series).mark_line()


def _steps(edges: Array, heights: Array, series: str) -> alt.Chart:
    return _marks(x=edges.repeat(2), y=np.pad(heights.repeat(2), 1), series=series)


def _axes(label: str, window: tuple[float, float], discrete: bool = False) -> tuple[alt.X, alt.Y]:
    scale = alt.Scale(domain=list(window), nice=False, zero=False, padding=12)
    return (
        alt.X("x:Q", title=visible(label), scale=scale),
        alt.Y("y:Q", title="probability" if discrete else "density", stack=None),
    )


def _fit(fit: DensityFit, kind: str = "density", label: str = "value") -> Chart:
    if kind not in ("density", "scores"):
        raise InputError(f"kind is {kind!r}. For a fitted density give 'density' or 'scores'.")
    if kind == "scores":
        return _scores(fit.curve)
    window, values, weights = _window(fit), fit.data.values, fit.data.weights
    axes = _axes(label, window, fit.discrete)
    series = ["fit"] if fit.discrete or isinstance(fit, HistogramFit) else ["fit", "data"]
    colour = _colour(series, [theme.ACCENT, theme.FAINT])
    layers = [_outline(fit, window, "fit").encode(*axes, colour)]
    inside = values[(values >= window[0]) & (values <= window[1])]
    if isinstance(fit, HistogramFit):
        edges = np.unique(fit.edges.clip(*window))
        layers.insert(
            0,
            _steps(edges, fit.pdf(edges[:-1]), "fit").mark_area(opacity=0.2).encode(*axes, colour),
        )
    elif not fit.discrete:
        # With an edge on a rounded value, bars would hold unequal numbers of possible values.
        distinct = np.unique(inside)
        cuts = np.concatenate([window[:1], (distinct[1:] + distinct[:-1]) / 2, window[1:]])
        even = np.linspace(*window, int(np.clip(2 * len(inside) ** 0.5, 8, 90)))
        edges = np.unique(np.append(cuts[cuts.searchsorted(even)], window))
        counts = np.histogram(values, edges, weights=weights)[0]
        shares = counts / (len(values) if weights is None else weights.sum())
        bars = _steps(edges, shares / np.diff(edges), "data").mark_area(opacity=0.45)
        layers.insert(0, bars.encode(*axes, colour))
    hidden = len(values) - len(inside)
    notes = [f"Values beyond the axis: {hidden:,}, all within {values[0]:.4g} to {values[-1]:.4g}"]
    return _titled(layers, repr(fit), *notes * bool(hidden))


def _pair(
    p: Distribution,
    q: Distribution,
    kind: str = "kl",
    labels: Sequence[str] = ("p", "q"),
    label: str = "value",
) -> Chart:
    window, chosen = _window(p, q), divergence(p, q, kind)
    encoding = (*_axes(label, window, p.discrete and q.discrete), _colour(labels))
    pairs = zip((p, q), labels, strict=True)
    others = (f"{name} {divergence(p, q, it):.3g}" for it, name in _NAMES.items() if it != kind)
    return _titled(
        [_outline(side, window, name).encode(*encoding) for side, name in pairs],
        f"{_NAMES[kind]} of {visible(labels[0])} from {visible(labels[1])}: {chosen:.4g}",
        "; ".join(others),
    )


def _samples(
    found: SampleComparison,
    kind: str = "js",
    labels: Sequence[str] = ("x", "y"),
    label: str = "value",
) -> Chart | Spec:
    distance = found[kind]
    standing = "above" if distance.above_noise else "within"
    title = (
        f"{_NAMES.get(kind, kind)} {distance.estimate:.3g}: "
        f"{standing} the noise floor of {distance.noise_floor:.3g}"
    )
    interval = f"{100 * found.level:g}% interval {distance.low:.3g} to {distance.high:.3g}"
    subtitle = f"{interval}; {found.binning}"
    if found.ecdfs is not None and found.edges is not None:
        curves = ecdfs(dict(zip(labels, found.ecdfs, strict=True)), label)
        return curves | {"title": {"text": title, "subtitle": subtitle}}
    names = [_name(category, digits=10) for category in found.categories or ()]
    shares = np.concatenate([found.x_mass, found.y_mass])
    bars = _marks(x=names * 2, y=shares, series=np.repeat(labels, len(names))).mark_bar()
    x = alt.X(
        "x:N", title=visible(label), sort=None, axis=alt.Axis(labelAngle=0, labelOverlap=True)
    )
    y, offset = alt.Y("y:Q", title="share"), alt.XOffset("series:N", sort=None)
    return _titled([bars.encode(x, y, offset, _colour(labels))], title, subtitle)
