"""Each parameter's distribution, and the credible contours of each pair."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np

from trialwise.stats.bayes.posteriors import Posterior
from trialwise.views.charts.bayes_curves import axis, curves, span, trace, unrounded
from trialwise.views.charts.theme import ACCENT, Chart

_LEVELS = {"68.3%": ACCENT, "95.5%": "#6f9fd2", "99.7%": "#b4cdea"}


def corner(
    post: Posterior, names: Sequence[str], level: float = 0.95, region: str = "hdi"
) -> Chart:
    """A triangle of panels. A discrete parameter has no contours, so its pairs show draws."""
    side = max(110, min(260, 660 // len(names)))
    ends = {name: _widened(post, name) for name in names}
    rows = []
    for i, y in enumerate(names):
        one = post[y]
        alone = curves(
            {y: trace(one, *ends[y])}, y, stems=one.discrete, shade=(one, one.region(level, region))
        )
        for layer in alone.layer:
            layer.encoding.y = alt.Y("y:Q", axis=None, stack=None)
        panels = [*(_pair(post, x, y, ends) for x in names[:i]), alone]
        sized = [panel.properties(width=side, height=side) for panel in panels]
        rows.append(
            alt.hconcat(*sized, spacing=70, bounds="flush").resolve_scale(color="independent")
        )
    title = alt.Title(
        "Joint posterior",
        subtitle=f"Contours hold {', '.join(_LEVELS)}; shading holds {100 * level:g}%",
    )
    triangle: Chart = alt.vconcat(*rows, spacing=10, title=title).resolve_scale(color="independent")
    return triangle


def _widened(post: Posterior, name: str) -> tuple[float, float]:
    """The outer contour reaches further than the bulk of one parameter."""
    (low, high), (least, most) = span([post[name]]), post[name].ppf([0.0002, 0.9998])
    near, far = np.multiply([0.1, 0.6], high - low)
    ends = [np.clip(least, low - far, low - near), np.clip(most, high + near, high + far)]
    low, high = np.clip(ends, *post[name].support()).tolist()
    return low, high


def _pair(post: Posterior, x: str, y: str, ends: dict[str, tuple[float, float]]) -> Any:
    place = alt.X("x:Q", **axis(x, *ends[x])), alt.Y("y:Q", **axis(y, *ends[y]))
    if post[x].discrete or post[y].discrete:
        draws = post.draws(600)
        dots = [{"x": a, "y": b} for a, b in zip(draws[x].tolist(), draws[y].tolist(), strict=True)]
        return (
            alt.Chart(unrounded(dots)).mark_circle(size=12, opacity=0.25, clip=True).encode(*place)
        )
    rows = [
        {"level": label, "line": i, "step": step, "x": a, "y": b}
        for label, contour in zip(_LEVELS, post.contours(x, y), strict=True)
        for i, line in enumerate(contour.lines)
        for step, (a, b) in enumerate([*line[:: 1 + len(line) // 120].tolist(), line[0].tolist()])
    ]
    scale = alt.Scale(domain=list(_LEVELS), range=list(_LEVELS.values()))
    colour = alt.Color("level:N", scale=scale, legend=None)
    lines = alt.Chart(unrounded(rows)).mark_line(strokeWidth=1.6, clip=True)
    return lines.encode(*place, colour, detail="line:N", order="step:Q")
