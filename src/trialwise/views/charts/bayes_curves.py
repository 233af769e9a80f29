"""Distributions as curves, or as stems if they are discrete."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np

from trialwise.stats.arrays import Array
from trialwise.stats.distributions import Distribution
from trialwise.stats.hdi import Region
from trialwise.views.charts.theme import ACCENT, HEIGHT, PALETTE, WIDTH, Chart, data
from trialwise.views.document import visible

Line = tuple[Array, Array]


def unrounded(rows: list[dict[str, Any]]) -> dict[str, Any]:
    """Chart data with every digit, which a narrow peak far from zero needs."""
    pairs = zip(rows, data(rows)["values"], strict=True)
    return {
        "values": [
            {name: float(row[name]) if isinstance(x, float) else x for name, x in shown.items()}
            for row, shown in pairs
        ]
    }


def table(**columns: Any) -> dict[str, Any]:
    """The same from columns."""
    rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
    return unrounded([dict(zip(columns, row, strict=True)) for row in rows])


def span(distributions: Sequence[Distribution]) -> tuple[float, float]:
    """A range that shows the bulk of each, without following a heavy tail far."""
    ends = []
    for one in distributions:
        least, low, high, most = one.ppf([0.0005, 0.05, 0.95, 0.9995])
        reach = 0.6 * (high - low) if high > low else np.inf
        ends.append([max(least, low - reach), min(most, high + reach)])
        for side, bound in enumerate(one.support()):
            if abs(bound - ends[-1][side]) < 0.1 * (high - low):
                ends[-1][side] = bound
    return float(np.min(ends)), float(np.max(ends))


def trace(one: Distribution, low: float, high: float) -> Line:
    """Points of a density, close together wherever it has mass. A pole is cut short."""
    if one.discrete:
        x = one.nodes()[0]
        x = x[(x >= low) & (x <= high)]
        x = x[:: 1 + len(x) // 400]
        return x, one.pdf(x)
    x = np.linspace(low, high, 241)
    if not one.proper:
        heights = np.exp(np.minimum(one.logpdf(x), 700))
        return x, np.minimum(heights, heights[5:-5].max())
    quantiles = one.ppf(np.linspace(0.01, 0.99, 50))
    near = np.concatenate([quantiles, np.linspace(*span([one]), 121), one.landmarks()[::2]])
    x = np.union1d(x, near[(near > low) & (near < high)])
    ceiling = 1.5 * min(one.pdf(quantiles).max(), 3 * np.median(one.pdf(quantiles)))
    poles = any(one.pdf(end) > 1e3 * ceiling for end in one.support() if np.isfinite(end))
    return x, np.minimum(one.pdf(x), ceiling if poles else np.inf)


def axis(title: str, low: float, high: float) -> dict[str, Any]:
    """Keywords of a position channel, with enough digits to tell its ticks apart."""
    size = max(abs(low), abs(high))
    look: dict[str, Any] = {"tickCount": 5, "format": ".8~g" if 1e-4 < size < 1e6 else "~e"}
    if high - low < 1e-4 * size:
        look = {"tickCount": 3, "format": ".15~g"}
    scale = alt.Scale(domain=[low, high], nice=False, zero=False)
    return {"title": visible(title), "scale": scale, "axis": alt.Axis(grid=False, **look)}


def curves(
    lines: Mapping[str, Line],
    title: str,
    *,
    stems: bool = False,
    shade: tuple[Distribution, Region] | None = None,
    colours: Sequence[str] = PALETTE,
    height: str = "",
) -> Chart:
    """Labelled curves on one pair of axes, with a region of one distribution shaded."""
    low, high = min(x.min() for x, _ in lines.values()), max(x.max() for x, _ in lines.values())
    margin = (0.04 * (high - low) or 0.5) if stems else 0
    x = alt.X("x:Q", **axis(title, float(low - margin), float(high + margin)))
    y_axis = alt.Axis(tickCount=4, format=".6~g")
    y = alt.Y(
        "y:Q", title=height or ("probability" if stems else "density"), stack=None, axis=y_axis
    )
    scale = alt.Scale(domain=[visible(label) for label in lines], range=list(colours))
    colour = alt.Color(
        "label:N", scale=scale, legend=alt.Legend(title=None) if len(lines) > 1 else None
    )
    rows = [
        {"label": label, "x": a, "y": b}
        for label, (xs, ys) in reversed(list(lines.items()))
        for a, b in zip(xs.tolist(), ys.tolist(), strict=True)
    ]
    base = alt.Chart(unrounded(rows)).encode(x, y, colour)
    layers = [base.mark_line(strokeWidth=2, clip=True)]
    if stems:
        layers = [base.mark_rule(opacity=0.4), base.mark_circle(size=45, opacity=1)]
    if shade:
        top = max(ys.max() for _, ys in lines.values())
        layers.insert(0, _shading(*shade, float(low), float(high), top).encode(x, y))
    return alt.layer(*layers).properties(width=WIDTH, height=HEIGHT)


def _shading(one: Distribution, region: Region, low: float, high: float, top: float) -> Any:
    pieces = [np.linspace(max(a, low), min(b, high), 120) for a, b in region.intervals]
    if region.values is not None:
        pieces = [np.array(region.values[:: 1 + len(region.values) // 400], float)]
    rows = [
        {"piece": i, "x": a, "y": b}
        for i, xs in enumerate(pieces)
        for a, b in zip(xs.tolist(), np.minimum(one.pdf(xs), top).tolist(), strict=True)
    ]
    base = alt.Chart(unrounded(rows))
    if one.discrete:
        return base.mark_bar(color=ACCENT, opacity=0.2, size=min(16, 400 / len(rows)))
    return base.mark_area(color=ACCENT, opacity=0.18).encode(detail="piece:N")


def overlay(
    labelled: Mapping[str, Distribution], title: str, colours: Sequence[str] = PALETTE
) -> Chart:
    """Several distributions on one pair of axes."""
    ends = span(list(labelled.values()))
    lines = {str(label): trace(one, *ends) for label, one in labelled.items()}
    return curves(lines, title, stems=all(d.discrete for d in labelled.values()), colours=colours)


def density_and_cumulative(panels: Mapping[str, Mapping[str, Distribution]]) -> Chart:
    """A row for each parameter, with its labelled distributions as densities and as CDFs."""
    rows = []
    for title, labelled in panels.items():
        ends = span(list(labelled.values()))
        below = {
            str(label): (x := trace(one, *ends)[0], one.cdf(x)) for label, one in labelled.items()
        }
        pair = overlay(labelled, title), curves(below, title, height="probability below")
        rows.append(
            alt.hconcat(*(one.properties(width=WIDTH // 2 - 30, height=180) for one in pair))
        )
    stack: Chart = alt.vconcat(*rows)
    return stack
