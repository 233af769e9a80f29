"""The look that all charts share, and the way that data gets into them."""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

import altair as alt

from trialwise.views.document import visible

Chart = alt.Chart | alt.LayerChart | alt.FacetChart | alt.VConcatChart | alt.HConcatChart

INK = "#1f2933"
MUTED = "#66727f"
FAINT = "#a5aeb8"
GRID = "#e9ecef"
ACCENT = "#1f5fa8"
WASH = "#dce8f5"
GOOD = "#1a7f5a"
BAD = "#b93a2f"
OPEN = "#a86a00"
# After Okabe and Ito, so that colour-blind readers can tell them apart.
PALETTE = [ACCENT, "#e08a00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#6b4fa1", "#555555"]

WIDTH = 640
HEIGHT = 300
FONT = "-apple-system, 'Segoe UI', Roboto, Helvetica, Arial, sans-serif"

_TITLES = {"titleColor": INK, "titleFontSize": 12, "titleFontWeight": 500}
_LABELS = {"labelColor": MUTED, "labelFontSize": 12}
_CONFIG: Any = {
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


def styled(chart: Chart) -> Chart:
    """The finished chart in the house style, which `plot` and the HTML page apply."""
    finished: Chart = chart.properties(config=_CONFIG)
    return finished


def data(rows: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Rows as chart data: text made visible, and null for NaN and the infinities.

    Field names must be fixed ones. Vega reads dots and brackets in a name as a path.
    """
    return {"values": [{name: _value(value) for name, value in row.items()} for row in rows]}


def literal(text: str) -> str:
    """Users' text as a title or label. Vega reads a bare `if` or `constructor` as code."""
    return f"{visible(text)} "


def label_by_number(names: Iterable[str]) -> str:
    """The expression that shows these names for 0, 1, 2 and so on."""
    return f"{json.dumps([literal(name) for name in names])}[datum.value]"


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
