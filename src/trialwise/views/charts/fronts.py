"""The chart of a `pareto` front."""

from collections.abc import Sequence

import altair as alt
import numpy as np

from trialwise.errors import InputError
from trialwise.stats.fronts import Front
from trialwise.views.charts import theme
from trialwise.views.charts.theme import Chart
from trialwise.views.document import visible

_MOST_POINTS = 2000
"""Optimal points that are drawn, and as many dominated ones."""
_STANDINGS = {"optimal": theme.ACCENT, "dominated": theme.FAINT}


def front_chart(front: Front, x: int = 0, y: int = 1, labels: Sequence[str] | None = None) -> Chart:
    """Two of the metrics, by position. With only two, also the boundary of what is dominated."""
    metrics = front.points.shape[1]
    if not (x in range(metrics) and y in range(metrics)):
        raise InputError(f"x is {x!r} and y is {y!r}. Give two columns, from 0 to {metrics - 1}.")
    names = [f"metric {column}" for column in range(metrics)] if labels is None else labels
    if len(names) != metrics:
        raise InputError(f"labels has {len(names)} names. Give one for each of {metrics} metrics.")
    titles = [
        f"{visible(name)} ({'higher' if up else 'lower'} is better)"
        for name, up in zip(names, front.maximize, strict=True)
    ]
    scale = alt.Scale(zero=False, padding=14)
    axes = alt.X("x:Q", title=titles[x], scale=scale), alt.Y("y:Q", title=titles[y], scale=scale)
    finite = np.isfinite(front.points[:, [x, y]]).all(axis=1)
    groups = [np.flatnonzero(finite & (front.optimal == optimal)) for optimal in (False, True)]
    rows = np.concatenate([group[:: 1 + len(group) // _MOST_POINTS] for group in groups]).tolist()
    points = alt.Chart(
        theme.data(
            {
                "row": row,
                "x": front.points[row, x],
                "y": front.points[row, y],
                "standing": "optimal" if front.optimal[row] else "dominated",
            }
            for row in rows
        )
    )
    colours = alt.Scale(domain=list(_STANDINGS), range=list(_STANDINGS.values()))
    tooltip = [alt.Tooltip("row:Q")] + [
        alt.Tooltip(f"{field}:Q", title=theme.literal(names[column]), format=",.4~g")
        for field, column in (("x", x), ("y", y))
    ]
    dots = points.mark_circle(size=70 if len(rows) < 200 else 24, opacity=0.9).encode(
        *axes, alt.Color("standing:N", scale=colours, title=None), tooltip=tooltip
    )
    boundary = points.transform_filter(alt.datum.standing == "optimal").mark_line(
        interpolate="step-before" if front.maximize[x] else "step-after", strokeWidth=1
    )
    notes = [f"{len(rows):,} are drawn"] * (len(rows) < len(front.points))
    notes += [f"Judged on all {metrics} metrics, of which two are drawn"] * (metrics > 2)
    title = f"{front.optimal.sum():,} of {len(front.points):,} points are optimal"
    layers = [boundary.encode(*axes), dots] if metrics == 2 else [dots]
    return alt.LayerChart(layer=layers, title=alt.Title(title, subtitle=notes))
