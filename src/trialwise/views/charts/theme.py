"""The look that all charts share, and the way that data gets into them.

A chart is an Altair object or plain Vega-Lite. Those of reports are plain, since Altair takes
longer to check a chart than a page takes to write.
"""

import json
import math
import textwrap
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from trialwise.views.document import visible

if TYPE_CHECKING:
    import altair as alt

    Chart: TypeAlias = (
        alt.Chart | alt.LayerChart | alt.FacetChart | alt.VConcatChart | alt.HConcatChart
    )
else:
    Chart = Any

Spec = dict[str, Any]
"""Vega-Lite: a chart, a layer or a channel."""

INK = "#1f2933"
MUTED = "#66727f"
FAINT = "#a5aeb8"
GRID = "#e9ecef"
ACCENT = "#1f5fa8"
WASH = "#dce8f5"
GOOD = "#1a7f5a"
BAD = "#b93a2f"
OPEN = "#c98a00"
GOOD_WASH = "#d3ecdf"
BAD_WASH = "#f7d9d5"
GREY_WASH = "#f3f5f7"
# After Okabe and Ito, so that colour-blind readers can tell them apart.
PALETTE = [ACCENT, "#e08a00", "#009e73", "#cc79a7", "#555555", "#56b4e9", "#8c4a1c", "#6b4fa1"]
DARK = {
    "white": "#14181d",
    INK: "#e4e8ec",
    MUTED: "#9fabb7",
    FAINT: "#6a7683",
    GRID: "#272e36",
    ACCENT: "#5b9cf0",
    WASH: "#223650",
    GOOD: "#4cc596",
    BAD: "#f58579",
    OPEN: "#e8b04a",
    GOOD_WASH: "#1b3a2e",
    BAD_WASH: "#3d2423",
    GREY_WASH: "#1d232a",
    "#555555": "#c4c4c4",
    "#56b4e9": "#9ee6f2",
    "#8c4a1c": "#b5703d",
    "#6b4fa1": "#a488e0",
}
"""What a page in the dark theme shows for each colour."""

WIDTH = 640
"""In pixels, as is `HEIGHT`."""
HEIGHT = 300
FONT = "-apple-system, 'Segoe UI', Roboto, Helvetica, Arial, sans-serif"

_TITLES = {"titleColor": INK, "titleFontSize": 12, "titleFontWeight": 500}
_LABELS = {"labelColor": MUTED, "labelFontSize": 12}
STYLE: Any = {
    "font": FONT,
    "background": "white",
    "view": {"stroke": None, "continuousWidth": WIDTH, "continuousHeight": HEIGHT},
    "axis": {"gridColor": GRID, "domainColor": FAINT, "tickColor": FAINT, "titlePadding": 10}
    | _TITLES
    | _LABELS,
    "legend": {"orient": "top", "labelLimit": 240} | _TITLES | _LABELS,
    "header": _TITLES | _LABELS,
    "title": {"anchor": "start", "color": INK, "fontSize": 14, "subtitleColor": MUTED},
    "range": {"category": PALETTE},
    "mark": {"color": ACCENT},
    "text": {"color": INK, "fontSize": 12},
}
"""The Vega-Lite configuration of every chart."""


def vega_lite(chart: "Chart | Spec") -> Spec:
    """The finished chart in the house style."""
    spec = chart if isinstance(chart, dict) else chart.to_dict(validate=False)
    return spec | {"config": STYLE}


def as_altair(chart: "Chart | Spec") -> Chart:
    """The same as an Altair chart, for users to change or save."""
    import altair as alt

    if isinstance(chart, dict):
        kind = alt.VConcatChart if "vconcat" in chart else alt.LayerChart
        chart = kind.from_dict(chart, validate=False)
    finished: Chart = chart.properties(config=STYLE)
    return finished


def layer(rows: Iterable[Mapping[str, Any]], mark: Spec, **encoding: Any) -> Spec:
    """Marks for these rows. A channel given as text is that field, and `tip` is the tooltip."""
    values = data(rows)
    channels = {k: {"field": v} if isinstance(v, str) else v for k, v in encoding.items()}
    if values["values"] and "tip" in values["values"][0]:
        channels["tooltip"] = {"field": "tip"}
    return {"data": values, "mark": mark, "encoding": channels}


def stacked(charts: list[Spec]) -> Spec:
    """One below another, each with its own legend."""
    if len(charts) == 1:
        return charts[0]
    apart = dict.fromkeys(("color", "fill", "stroke", "shape"), "independent")
    views = [{k: v for k, v in chart.items() if k != "usermeta"} for chart in charts]
    return {"vconcat": views, "spacing": 32, "resolve": {"scale": apart}}


def data(rows: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Rows as chart data: text made visible, and null for NaN and the infinities.

    Field names must be fixed ones. Vega reads dots and brackets in a name as a path.
    """
    return {"values": [{name: _value(value) for name, value in row.items()} for row in rows]}


def literal(text: str) -> str:
    """Users' text as a title or label. Vega reads a bare `if` or `constructor` as code."""
    return f"{visible(text)} "


def lines(text: str, width: int, most: int = 2) -> list[str]:
    """Users' text in a few lines. If it is too long its middle goes, since names differ at the end.

    >>> lines("DQN (Adam + MSE in JAX)", 18)
    ['DQN (Adam + MSE in ', 'JAX) ']
    """
    found = textwrap.wrap(visible(text), width) or [""]
    if len(found) > most:
        found[most - 1 :] = [f"…{visible(text)[1 - width :]}"]
    return [literal(line) for line in found]


def label_by_number(names: Iterable[str], width: int | None = None) -> str:
    """The expression that shows these names for 0, 1, 2 and so on, in lines of this width."""
    labels = [lines(name, width) if width else literal(name) for name in names]
    return f"{json.dumps(labels)}[datum.value]"


def legend(
    field: str, colours: Mapping[str, str], rows: list[dict[str, Any]], always: bool = True
) -> Any:
    """The channel for those colours that the rows use. Unless `always`, one alone has no key."""
    used = [state for state in colours if any(row[field] == state for row in rows)]
    scale = {"domain": used, "range": [colours[state] for state in used]}
    key = {"title": None, "symbolOpacity": 1} if always or len(used) > 1 else None
    return {"field": field, "type": "nominal", "scale": scale, "legend": key}


def _value(value: Any) -> Any:
    if isinstance(value, list):
        return [_value(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.10g}") if math.isfinite(value) else None
    return visible(value) if isinstance(value, str) else value
