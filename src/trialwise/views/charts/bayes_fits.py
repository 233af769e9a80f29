"""The pictures of one fitted model."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import altair as alt
import numpy as np

from trialwise.errors import InputError, suggest
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.priors.dependent import block_of
from trialwise.stats.bayes.priors.scalar import density
from trialwise.stats.bayes.results.comparison import Fitted
from trialwise.stats.bayes.results.posteriors import Posterior
from trialwise.stats.bayes.updates import Update
from trialwise.stats.distributions import Distribution
from trialwise.stats.hdi import Region
from trialwise.views.charts.bayes_corner import corner, image
from trialwise.views.charts.bayes_curves import (
    Line,
    curves,
    density_and_cumulative,
    span,
    table,
    trace,
)
from trialwise.views.charts.theme import ACCENT, FAINT, INK, PALETTE, Chart

_COLOURS = {"posterior": ACCENT, "likelihood": PALETTE[1], "prior": FAINT, "Gaussian": PALETTE[2]}
_MOST_PANELS, _MOST_CURVES = 6, 30
"""The parameters in a corner plot, and the observations whose likelihoods are drawn."""


def fit_chart(fit: Fitted, kind: str = "posterior", **options: Any) -> Chart:
    """The chart of this kind."""
    kinds: dict[str, Callable[..., Chart]] = {
        "posterior": _posterior,
        "accumulation": _accumulation,
        "likelihoods": _likelihoods,
        "joint": _joint,
        "marginals": _marginals,
        "conditional": _conditional,
    }
    if kind not in kinds:
        raise InputError(f"A posterior has no chart of kind {kind!r}. {suggest(kind, kinds)}")
    return kinds[kind](fit, **options)


def _whole(fit: Fitted) -> Posterior:
    return fit.joint if isinstance(fit, Update) else fit


def _free(fit: Fitted, chosen: Sequence[str] | None = None) -> list[str]:
    """The labels of the chosen parameters, or else of a few that are not fixed, numbers first."""
    post = _whole(fit)
    if chosen is not None:
        names = [chosen] if isinstance(chosen, str) else chosen
        own = {n: [label for label, at in post.labels.items() if at[0] == n] for n in names}
        return [label for name in names for label in own[name] or [name]]
    fixed = {n for n, p in post.model.priors.items() if not np.ptp(block_of(p).outer_bounds())}
    labels = [label for label, at in post.labels.items() if at[0] not in fixed] or list(post.labels)
    if not labels:
        raise InputError("The model has no parameter, so there is nothing to draw.")
    if len(labels) > _MOST_PANELS:
        labels.sort(key=lambda label: label not in post.names)
    return labels[:_MOST_PANELS]


def _observations(fit: Fitted) -> int:
    if fit.pointwise.observations < 2:
        raise InputError(
            "There is one observation, or only a total. Give the data in order, such as "
            "tw.proportion([1, 0, 1], 1), or a log-likelihood with a term for each observation."
        )
    return fit.pointwise.observations


def _gaussian(post: Posterior, label: str) -> dict[str, Distribution]:
    with suppress(InputError, ValueError):  # a mode on a bound has none, nor has a discrete value
        return {"Gaussian": post.laplace[label]}
    return {}


def _varying(post: Posterior, label: str, x: Array, at: Mapping[str, Any]) -> dict[str, Array]:
    """Points at which one number takes the values `x`, and all others are as in `at`."""
    points = {name: np.repeat([value], len(x), axis=0).astype(float) for name, value in at.items()}
    post.element(points, label)[:] = x
    return points


def _posterior(
    fit: Fitted,
    parameter: str | None = None,
    parameters: Sequence[str] | None = None,
    truths: Mapping[str, Any] | None = None,
    **shading: Any,
) -> Chart:
    labels = _free(fit, parameter or parameters)
    if len(labels) > 1 or truths:
        return corner(_whole(fit), labels, truths or {}, **shading)
    if isinstance(fit, Update):
        return single(fit, fit.name, {"likelihood": fit.likelihood, "prior": fit.prior}, **shading)
    one, prior, beside = fit.marginal(labels[0]), fit.model.priors.get(labels[0]), dict[str, Any]()

    def likelihood(low: float, high: float) -> Line:
        """As high as the posterior."""
        x, y = trace(one, low, high)
        heights = fit.model.likelihood.total(_varying(fit, labels[0], x, fit.map), len(x))
        return x, np.exp(np.fmax(heights, -np.inf) - np.nanmax(heights)) * y.max()

    if len(_free(fit)) == 1:
        beside["likelihood"] = likelihood
    if isinstance(prior, Distribution) and not fit.model.earlier:
        beside["prior"] = prior
    return single(one, labels[0], beside | _gaussian(fit, labels[0]), **shading)


def single(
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
    shaded = one.region(level, "hdi" if region == "both" else region)
    colours = [_COLOURS[label] for label in lines]
    drawn = curves(lines, name, stems=one.discrete, shade=(one, shaded), colours=colours)
    digits = int(np.clip(4 + np.log10(max(abs(low), abs(high), 1e-300) / (high - low or 1)), 4, 16))

    def said(found: Region) -> str:
        pieces = [f"{a:.{digits}g} to {b:.{digits}g}" for a, b in found.intervals]
        return " and ".join(pieces) if len(pieces) < 4 else f"{len(pieces)} ranges"

    title = alt.Title(f"{100 * shaded.mass:.4g}% of the probability lies in {said(shaded)}")
    if region == "both":
        tails = one.region(level, "eti")
        ends = alt.Chart(table(x=np.ravel(tails.intervals)))
        drawn += ends.mark_rule(color=INK, strokeDash=[5, 4], clip=True).encode(x="x:Q")
        subtitle = [
            f"Highest density (shaded): {said(shaded)}",
            f"Equal tails (dashed): {said(tails)}",
        ]
        title = alt.Title(f"Two regions that hold {100 * level:g}%", subtitle=subtitle)
    return drawn.properties(title=title)


def _accumulation(fit: Fitted, parameter: str | None = None) -> Chart:
    name, count = parameter or _free(fit)[0], _observations(fit)
    stages = {}
    for seen in np.unique(np.geomspace(1, count, 6).round().astype(int)):
        with suppress(InputError):  # the first few may leave the posterior improper
            part = fit if seen == count else fit.given(np.arange(seen))
            stages[f"after {seen:,}"] = part if isinstance(part, Update) else part.marginal(name)
    colours = ["#c3d6ec", "#9dbde0", "#74a0d0", "#4a80bd", ACCENT, "#0c3566"][-len(stages) :]
    low, high = span(list(stages.values())[-3:])
    every = span(list(stages.values()))
    ends = max(every[0], 2 * low - high), min(every[1], 2 * high - low)
    lines = {label: trace(one, *ends) for label, one in stages.items()}
    drawn = curves(lines, name, stems=stages[f"after {count:,}"].discrete, colours=colours)
    return drawn.properties(title="The posterior as observations accumulate")


def _likelihoods(fit: Fitted, parameter: str | None = None) -> Chart:
    """Each observation's likelihood and their product, with any other parameters at the mode."""
    post, label, count = _whole(fit), parameter or _free(fit)[0], _observations(fit)
    one = post.marginal(label)
    # One observation says about the square root of their number times less than all together.
    low, high = one.median() + (np.array(span([one])) - one.median()) * 1.2 * np.sqrt(count)
    x = np.clip(np.linspace(low, high, 201), *getattr(fit, "bounds", one.support()))
    x = np.unique(np.append(x, np.linspace(*span([one]), 81)))
    x = np.unique(x.round()) if one.discrete else x
    batches = post.pointwise.terms(_varying(post, label, x, post.map), len(x))
    terms = np.nan_to_num(np.vstack([batch for _, batch in batches]), nan=-1e300, neginf=-1e300)
    logs = np.column_stack([terms.sum(axis=1), terms[:, :_MOST_CURVES]]).T
    product, *each = (y / np.trapezoid(y, x) for y in np.exp(logs - logs.max(axis=1)[:, None]))
    lines = {"their product": (x, product), "each observation": (x, each[0])}
    others = table(
        x=np.tile(x, len(each)), y=np.ravel(each), line=np.arange(len(each)).repeat(len(x))
    )
    thin = alt.Chart(others).mark_line(color=PALETTE[1], strokeWidth=2)
    drawn = curves(lines, label, colours=[ACCENT, PALETTE[1]], height="likelihood")
    some = f"; the first {len(each)} of {count:,} are shown" * (count > len(each))
    title = alt.Title("Likelihoods multiply", subtitle=f"Each curve has the same area{some}")
    under = thin.transform_filter("datum.line > 0").encode(x="x:Q", y="y:Q", detail="line:N")
    return alt.layer(under, drawn, title=title)


def _joint(
    fit: Fitted, parameters: Sequence[str] | None = None, truths: Mapping[str, Any] | None = None
) -> Chart:
    if len(labels := _free(fit, parameters)) < 2:
        raise InputError("A joint density needs two parameters: parameters=['mu', 'sigma'].")
    return image(_whole(fit), labels[0], labels[1], truths or {})


def _marginals(
    fit: Fitted, priors: Mapping[str, Any] | None = None, parameters: Sequence[str] | None = None
) -> Chart:
    """Density and cumulative probability, under the fit's own prior and under other `priors`."""
    fits = {"original": fit} | {name: fit.under(prior) for name, prior in (priors or {}).items()}
    panels = {
        label: {name: _whole(one).marginal(label) for name, one in fits.items()}
        | _gaussian(_whole(fit), label)
        for label in _free(fit, parameters)
    }
    title = "The posterior under each prior, and the Gaussian at the original's mode"
    return density_and_cumulative(panels).properties(title=title)


def _conditional(
    fit: Fitted, parameter: str | None = None, given: Mapping[str, Any] | None = None
) -> Chart:
    """The marginal beside a slice, at which the other parameters are `given` or at the mode."""
    post, label = _whole(fit), parameter or _free(fit)[0]
    for name in (given or {}).keys() - post.names:
        raise InputError(f"There is no parameter {name!r}. {suggest(name, post.names)}")
    one, at = post.marginal(label), {**post.map, **(given or {})}
    if one.discrete or len(_free(fit)) < 2:
        raise InputError(f"A slice needs {label} to be continuous, and another parameter to hold.")
    cut = density(lambda x: post.logpdf(_varying(post, label, x[:, 0], at))[:, None], one.support())
    held = [f"{n} = {x:.4g}" for n, x in at.items() if n != label and not np.ndim(x)]
    name = f"given {', '.join(held)}" if 0 < len(held) == len(at) - 1 < 4 else "given the others"
    ends = span([one, cut])
    drawn = curves({"marginal": trace(one, *ends), name: trace(cut, *ends)}, label)
    subtitle = "The marginal averages over the other parameters, and the slice holds them fixed"
    return drawn.properties(title=alt.Title("Marginal and conditional", subtitle=subtitle))
