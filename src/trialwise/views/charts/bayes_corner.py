"""Each parameter's distribution, and the credible contours of each pair."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np

from trialwise.errors import InputError
from trialwise.stats.bayes.results.contours import JointDensity
from trialwise.stats.bayes.results.posteriors import Posterior
from trialwise.views.charts.bayes_curves import axis, curves, span, table, trace, unrounded
from trialwise.views.charts.theme import ACCENT, GREY_WASH, INK, PALETTE, Chart

_LEVELS = {"68.3%": 1.0, "95.5%": 0.6, "99.7%": 0.3}
"""The opacity of each contour."""
_PIXELS, _DEPTH = 70, 10
"""The image's pixels along each axis, and how far below its maximum a log density is drawn."""


def corner(
    post: Posterior,
    names: Sequence[str],
    truths: Mapping[str, Any],
    level: float = 0.95,
    region: str = "hdi",
) -> Chart:
    """A triangle of panels. A discrete parameter has no contours, so its pairs show draws."""
    side = max(110, min(260, 660 // len(names)))
    ends = {name: _widened(post, name, truths) for name in names}
    rows, true = [], _by_label(post, truths)
    for i, y in enumerate(names):
        one = post.marginal(y)
        alone = curves(
            {y: trace(one, *ends[y])}, y, stems=one.discrete, shade=(one, one.region(level, region))
        )
        for layer in alone.layer:
            layer.encoding.y = alt.Y("y:Q", axis=None, stack=None)
        panels = [alt.layer(_pair(post, x, y, ends), *_marks(true, x=x, y=y)) for x in names[:i]]
        panels.append(alt.layer(alone, *_marks(true, x=y)))
        sized = [panel.properties(width=side, height=side) for panel in panels]
        rows.append(
            alt.hconcat(*sized, spacing=70, bounds="flush").resolve_scale(color="independent")
        )
    title = alt.Title(
        "Joint posterior",
        subtitle=f"Contours hold {', '.join(_LEVELS)}; shading holds {100 * level:g}%"
        + "; orange lines mark the truth" * bool(true)
        + f"; {len(names)} of {len(post.labels)} parameters" * (len(post.labels) > 6),
    )
    triangle: Chart = alt.vconcat(*rows, spacing=10, title=title).resolve_scale(color="independent")
    return triangle


def image(post: Posterior, x: str, y: str, truths: Mapping[str, Any]) -> Chart:
    """The joint log density of two parameters as an image, under its contours."""
    ends = {name: _widened(post, name, truths) for name in (x, y)}
    low, high = np.transpose(list(ends.values()))
    cell = (high - low) / _PIXELS
    heights = JointDensity(post, x, y).log_density_on_grid(low + cell / 2, cell, _PIXELS)
    shown = heights > heights.max() - _DEPTH
    left, bottom = (low + np.argwhere(shown) * cell).T
    # Pixels overlap a little, or their seams would show.
    pixels = table(
        x=left,
        y=bottom,
        right=left + 1.1 * cell[0],
        top=bottom + 1.1 * cell[1],
        height=(heights[shown] - heights.max()).round(2),
    )
    scale = alt.Scale(domain=[-_DEPTH, 0], range=[GREY_WASH, ACCENT], interpolate="rgb")
    colour = alt.Color("height:Q", scale=scale, title="log density, less its maximum")
    picture = (
        alt.Chart(pixels)
        .mark_rect(clip=True)
        .encode(colour, x="x:Q", y="y:Q", x2="right:Q", y2="top:Q")
    )
    title = alt.Title("Joint posterior", subtitle=f"Contours hold {', '.join(_LEVELS)}")
    layers = picture, _pair(post, x, y, ends, INK), *_marks(_by_label(post, truths), x=x, y=y)
    return alt.layer(*layers, title=title, width=440, height=380)


def _by_label(post: Posterior, truths: Mapping[str, Any]) -> dict[str, float]:
    """The true value of each number, from values by label, or by name for a whole vector."""
    found: dict[str, float] = {}
    for name, value in truths.items():
        labels = [label for label, at in post.labels.items() if name in (label, at[0])]
        if len(labels) != np.size(value):
            post[name]  # which refuses a name that it does not know
            raise InputError(f"truths has {np.size(value)} values for {name}. Give {len(labels)}.")
        found |= zip(labels, np.ravel(value).astype(float).tolist(), strict=True)
    return found


def _marks(true: Mapping[str, float], **labels: str) -> list[Any]:
    """A rule at the truth on each channel, x or y, whose parameter has one."""
    return [
        alt.Chart(table(**{channel: [true[label]]}))
        .mark_rule(color=PALETTE[1], strokeWidth=1.5, clip=True)
        .encode(**{channel: f"{channel}:Q"})
        for channel, label in labels.items()
        if label in true
    ]


def _widened(post: Posterior, name: str, truths: Mapping[str, Any]) -> tuple[float, float]:
    """A parameter's range on the chart, wide enough for the outer contour and any true value."""
    one = post.marginal(name)
    (low, high), (least, most) = span([one]), one.ppf([0.0002, 0.9998])
    near, far = np.multiply([0.1, 0.6], high - low)
    true = _by_label(post, truths).get(name, (low + high) / 2)
    ends = [np.clip(least, low - far, low - near), np.clip(most, high + near, high + far)]
    low, high = np.clip([min(ends[0], true - near), max(ends[1], true + near)], *one.support())
    return float(low), float(high)


def _pair(
    post: Posterior, x: str, y: str, ends: dict[str, tuple[float, float]], colour: str = ACCENT
) -> Any:
    place = alt.X("x:Q", **axis(x, *ends[x])), alt.Y("y:Q", **axis(y, *ends[y]))
    if post.marginal(x).discrete or post.marginal(y).discrete:
        draws = post.draws(600)
        dots = alt.Chart(table(x=post.element(draws, x), y=post.element(draws, y)))
        return dots.mark_circle(size=12, opacity=0.25, clip=True).encode(*place)
    rows = [
        {"level": label, "line": i, "step": step, "x": a, "y": b}
        for label, contour in zip(_LEVELS, post.contours(x, y), strict=True)
        for i, line in enumerate(contour.lines)
        for step, (a, b) in enumerate([*line[:: 1 + len(line) // 120].tolist(), line[0].tolist()])
    ]
    scale = alt.Scale(domain=list(_LEVELS), range=list(_LEVELS.values()))
    opacity = alt.Opacity("level:N", scale=scale, legend=None)
    lines = alt.Chart(unrounded(rows)).mark_line(color=colour, strokeWidth=1.6, clip=True)
    return lines.encode(*place, opacity, detail="line:N", order="step:Q")
