"""Charts of distributions, posteriors, predictions, hierarchies and model comparisons."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import altair as alt
import numpy as np

from trialwise.errors import InputError
from trialwise.stats.adapter import adapt, is_distribution
from trialwise.stats.bayes.pooled import Pooled
from trialwise.stats.bayes.results.comparison import ModelComparison
from trialwise.stats.bayes.results.posteriors import Posterior
from trialwise.stats.bayes.results.predictive import Prediction, PredictiveCheck
from trialwise.stats.bayes.results.sensitivities import Sensitivity
from trialwise.stats.bayes.updates import Update
from trialwise.stats.checks import paired
from trialwise.stats.distributions import Distribution
from trialwise.views.charts.bayes_curves import (
    axis,
    density_and_cumulative,
    overlay,
    table,
    unrounded,
)
from trialwise.views.charts.bayes_fits import fit_chart, single
from trialwise.views.charts.theme import ACCENT, HEIGHT, INK, MUTED, PALETTE, WASH, WIDTH, Chart
from trialwise.views.document import visible


def chart(result: Any, **options: Any) -> Chart | None:
    """The chart of a result of the Bayesian toolkit, or None for anything else."""
    if isinstance(result, Posterior | Update):
        return fit_chart(result, **options)
    if isinstance(result, Prediction):
        return _bands(result, **options)
    if isinstance(result, PredictiveCheck):
        return _check(result, **options)
    if isinstance(result, Pooled):
        return _forest(result, **options)
    if isinstance(result, ModelComparison):
        return _probabilities(result, **options)
    if isinstance(result, Sensitivity):
        return _priors(result, **options)
    if is_distribution(result):
        return single(adapt(result), "value", {}, **options)
    if isinstance(result, Mapping) and result and any(map(is_distribution, result.values())):
        labelled = {label: adapt(one, f"The entry {label!r}") for label, one in result.items()}
        return overlay(labelled, "value", **options)
    return None


def _forest(pooled: Pooled, labels: Sequence[Any] | None = None, level: float = 0.95) -> Chart:
    names = [str(label) for label in (range(len(pooled.observed)) if labels is None else labels)]
    if len(names) != len(pooled.observed):
        raise InputError(f"There are {len(pooled.observed)} groups but {len(names)} labels.")
    low, high = pooled.intervals(level)
    means, order = pooled.means, np.argsort(-pooled.means, kind="stable")
    rows = [
        {"row": row, "raw": pooled.observed[i], "pooled": means[i], "low": low[i], "high": high[i]}
        for row, i in enumerate(order)
    ]
    shown = np.concatenate([low, high, pooled.observed])
    margin = 0.02 * (np.nanmax(shown) - np.nanmin(shown))
    scale = axis("value", np.nanmin(shown) - margin, np.nanmax(shown) + margin)
    step = 18 if len(rows) <= 80 else 900 / len(rows)
    ticks = alt.Axis(labelExpr="names[datum.value]", ticks=False, domain=False, labelPadding=6)
    y = alt.Y("row:O", title=None, axis=ticks if step == 18 else None)
    base = alt.Chart(unrounded(rows)).encode(y)
    colour = alt.Color(
        "key:N", title=None, scale=alt.Scale(domain=["pooled", "raw"], range=[ACCENT, PALETTE[1]])
    )
    band = np.clip(pooled.population.region(level, "eti").intervals[0], *scale["scale"].domain)
    layers = [
        alt.Chart(unrounded([{"low": band[0], "high": band[1]}]))
        .mark_rect(color=WASH, opacity=0.6)
        .encode(alt.X("low:Q", **scale), x2="high:Q"),
        base.mark_rule(color=ACCENT, opacity=0.7).encode(x="low:Q", x2="high:Q"),
        base.transform_fold(["raw", "pooled"])
        .mark_circle(size=min(45, 4 * step), opacity=1)
        .encode(colour, x="value:Q"),
    ]
    title = alt.Title(
        "Raw and pooled groups",
        subtitle=f"{100 * level:g}% intervals of each group (lines) and of their mean (band)",
    )
    labelled = alt.param("names", value=[visible(names[i]) for i in order])
    return alt.layer(*layers, title=title, width=WIDTH, height=step * len(rows)).add_params(
        labelled
    )


def _probabilities(comparison: ModelComparison) -> Chart:
    rows = [{"model": str(name), "p": p} for name, p in comparison.probabilities.items()]
    x = alt.X("p:Q", title="probability of the model", scale=alt.Scale(domain=[0, 1]))
    base = alt.Chart(unrounded(rows)).encode(x, alt.Y("model:N", title=None, sort=None))
    text = base.mark_text(align="left", dx=5, color=MUTED).encode(alt.Text("p:Q", format=".3~g"))
    return alt.layer(base.mark_bar(), text, width=WIDTH, height=30 * len(rows))


def _priors(moved: Sensitivity) -> Chart:
    curves: dict[str, dict[str, Distribution]] = {row.parameter: {} for row in moved.rows}
    for row in moved.rows:
        curves[row.parameter][row.prior] = row.posterior
    return density_and_cumulative(curves).properties(title="The posterior under each prior")


def _bands(prediction: Prediction, observed: Any = None) -> Chart:
    """The median in its bands. `observed` adds points: their values at `x`, or a pair (x, y)."""
    levels = [level for level in (prediction.level, 0.5) if level <= prediction.level]
    x, ends = prediction.x, [*prediction.band(), prediction.median]
    xs = ys = x[:0]
    if observed is not None:
        given: Any = observed if np.ndim(observed[0]) else (x, observed)
        xs, ys = paired(x=given[0], observed=given[1])
    margin = 0.03 * np.ptp(heights := np.append(ends, ys)) or 0.5
    across = alt.X("x:Q", **axis("x", min([*x, *xs]), max([*x, *xs])))
    up = alt.Y("y:Q", **axis("prediction", heights.min() - margin, heights.max() + margin))
    layers = []
    for level in levels:
        low, high = prediction.band(level)
        band = alt.Chart(table(x=x, y=low, top=high))
        mark = band.mark_area if len(x) > 1 else partial(band.mark_bar, size=30)
        layers.append(mark(color=ACCENT, opacity=0.2).encode(across, up, y2="top:Q"))
    median = alt.Chart(table(x=x, y=prediction.median)).mark_line(point=len(x) == 1)
    points = alt.Chart(table(x=xs, y=ys)).mark_circle(color=INK, size=28, opacity=0.8)
    held = " and ".join(f"{100 * level:g}%" for level in sorted(set(levels)))
    title = alt.Title("Prediction", subtitle=f"The median, in bands that hold {held} at each point")
    drawn = [*layers, median.encode(across, up), points.encode(across, up)]
    return alt.layer(*drawn, title=title, width=WIDTH, height=HEIGHT)


def _check(check: PredictiveCheck) -> Chart:
    """A histogram of the simulated statistics, with a rule at the observed one."""
    values, name = check.replicated, "statistic"
    marks = np.ravel([] if check.observed is None else check.observed)
    if len(marks) > 1:  # It depends on the parameters, so each draw has its own observed value.
        values, name, marks = values - marks, "simulated less observed statistic", np.zeros(1)
    low, high = np.quantile(values, [0.002, 0.998])
    step = np.ceil((high - low + 1) / 40) if np.array_equal(values, values.round()) else 0
    edges = np.arange(low.round() - 0.5, high + step, step) if step else np.linspace(low, high, 41)
    shares, shown = np.histogram(values, edges)[0] / len(values), np.append(edges, marks)
    margin = 0.03 * np.ptp(shown)
    across = alt.X("x:Q", **axis(name, shown.min() - margin, shown.max() + margin))
    up = alt.Y("y:Q", title="share of simulated data sets", axis=alt.Axis(format="%", tickCount=4))
    bars = alt.Chart(table(x=edges[:-1], end=edges[1:], y=shares)).mark_rect(
        color=ACCENT, opacity=0.5
    )
    rule = alt.Chart(table(x=marks)).mark_rule(color=PALETTE[1], strokeWidth=2.5).encode(across)
    said = f"The line is the observed value; p = {check.p_value:.3g}" if len(marks) else ""
    title = alt.Title("Posterior predictive check", subtitle=said)
    layers = bars.encode(across, up, x2="end:Q", y2=alt.datum(0)), rule
    return alt.layer(*layers, title=title, width=WIDTH, height=HEIGHT)
