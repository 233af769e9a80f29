"""Charts of distributions, posteriors, hierarchies and model comparisons."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import altair as alt
import numpy as np

from trialwise.errors import InputError
from trialwise.stats.adapter import adapt, is_distribution
from trialwise.stats.bayes.fitted import Fitted
from trialwise.stats.bayes.models import ModelComparison
from trialwise.stats.bayes.pooled import Pooled
from trialwise.stats.bayes.posteriors import Posterior
from trialwise.stats.bayes.sensitivities import Sensitivity
from trialwise.stats.bayes.updates import Update
from trialwise.stats.distributions import Distribution
from trialwise.views.charts.bayes_corner import corner
from trialwise.views.charts.bayes_curves import Line, axis, curves, overlay, span, trace, unrounded
from trialwise.views.charts.theme import ACCENT, FAINT, MUTED, PALETTE, WASH, WIDTH, Chart
from trialwise.views.document import visible

_COLOURS = {"posterior": ACCENT, "likelihood": PALETTE[1], "prior": FAINT, "Gaussian": PALETTE[2]}


def chart(result: Any, **options: Any) -> Chart | None:
    """The chart of a result of the Bayesian toolkit, or None for anything else."""
    if isinstance(result, Posterior | Update):
        return _fit(result, **options)
    if isinstance(result, Pooled):
        return _forest(result, **options)
    if isinstance(result, ModelComparison):
        return _probabilities(result, **options)
    if isinstance(result, Sensitivity):
        return _priors(result, **options)
    if is_distribution(result):
        return _single(adapt(result), "value", {}, **options)
    if isinstance(result, Mapping) and result and any(map(is_distribution, result.values())):
        labelled = {label: adapt(one, f"The entry {label!r}") for label, one in result.items()}
        return overlay(labelled, "value", **options)
    return None


def _fit(
    fit: Fitted, kind: str = "posterior", parameter: str | None = None, **shading: Any
) -> Chart:
    if kind not in ("posterior", "accumulation"):
        raise InputError(f"kind is {kind!r}. For a posterior, give 'posterior' or 'accumulation'.")
    joint = fit.joint if isinstance(fit, Update) else fit
    free = [name for name, prior in joint.model.priors.items() if np.ptp(prior.support()) > 0]
    if not (free := free or list(joint.names)):
        raise InputError("The model has no parameter, so there is nothing to draw.")
    name = parameter or free[0]
    if kind == "accumulation":
        return _accumulation(fit, name)
    if isinstance(fit, Update):
        return _single(fit, fit.name, {"likelihood": fit.likelihood, "prior": fit.prior}, **shading)
    if parameter is None and len(free) > 1:
        return corner(fit, free, **shading)
    one = fit[name]
    beside: dict[str, Any] = {} if fit.model.earlier else {"prior": fit.model.priors[name]}
    if len(free) == 1:
        beside = {"likelihood": _likelihood(fit, name, one), **beside}
    with suppress(InputError):  # a mode on a bound has none
        beside |= {} if one.discrete else {"Gaussian": fit.laplace[name]}
    return _single(one, name, beside, **shading)


def _likelihood(post: Posterior, name: str, one: Distribution) -> Any:
    """The likelihood of a lone parameter as a function of a range, as high as the posterior."""

    def line(low: float, high: float) -> Line:
        x, y = trace(one, low, high)
        points = {n: np.full(len(x), value) for n, value in post.map.items()} | {name: x}
        heights = np.fmax(post.model.likelihood.total(points, len(x)), -np.inf)
        return x, np.exp(heights - heights.max()) * y.max()

    return line


def _single(
    one: Distribution,
    name: str,
    beside: Mapping[str, Any],
    level: float = 0.95,
    region: str = "hdi",
) -> Chart:
    """One distribution with its region, and what it came from where that fits the picture."""
    low, high = span([one])
    for other in beside.values():
        if isinstance(other, Distribution) and other.proper:
            wider = span([one, other])
            if np.ptp(wider) < 8 * np.ptp(span([one])):
                low, high = min(low, wider[0]), max(high, wider[1])
    lines = {"posterior": trace(one, low, high)}
    x, top = lines["posterior"][0], lines["posterior"][1].max()
    for label, other in beside.items():
        if not isinstance(other, Distribution):
            lines[label] = other(low, high)
        elif other.discrete != one.discrete:
            lines[label] = x, np.exp((logs := other.logpdf(x)) - max(logs.max(), -1e300)) * top
        else:
            xs, ys = trace(other, low, high)
            lines[label] = xs, ys if other.proper else ys * 0.15 * top / ys.max()
    shaded = one.region(level, region)
    colours = [_COLOURS[label] for label in lines]
    drawn = curves(lines, name, stems=one.discrete, shade=(one, shaded), colours=colours)
    digits = (
        int(np.clip(3 + np.log10(max(abs(low), abs(high), 1e-300) / (high - low or 1)), 3, 15)) + 1
    )
    pieces = [f"{a:.{digits}g} to {b:.{digits}g}" for a, b in shaded.intervals]
    said = " and ".join(pieces) if len(pieces) < 4 else f"{len(pieces)} ranges"
    return drawn.properties(title=f"{100 * shaded.mass:.4g}% of the probability lies in {said}")


def _accumulation(fit: Fitted, name: str) -> Chart:
    count = fit.pointwise.observations
    if count < 2:
        raise InputError(
            "There is one observation, or only a total. Give the data in order, such as "
            "tw.proportion([1, 0, 1], 1), or a log-likelihood with a term for each observation."
        )
    stages = {}
    for seen in np.unique(np.geomspace(1, count, 6).round().astype(int)):
        with suppress(InputError):  # the first few may leave the posterior improper
            part = fit if seen == count else fit.given(np.arange(seen))
            stages[f"after {seen:,}"] = part if isinstance(part, Update) else part[name]
    colours = ["#c3d6ec", "#9dbde0", "#74a0d0", "#4a80bd", ACCENT, "#0c3566"][-len(stages) :]
    low, high = span(list(stages.values())[-3:])
    every = span(list(stages.values()))
    ends = max(every[0], 2 * low - high), min(every[1], 2 * high - low)
    lines = {label: trace(one, *ends) for label, one in stages.items()}
    drawn = curves(lines, name, stems=stages[f"after {count:,}"].discrete, colours=colours)
    return drawn.properties(title="The posterior as observations accumulate")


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
    panels = [
        overlay({row.prior: row.posterior for row in moved.rows if row.parameter == name}, name)
        for name in dict.fromkeys(row.parameter for row in moved.rows)
    ]
    return alt.vconcat(*panels, title="The posterior under each prior")
