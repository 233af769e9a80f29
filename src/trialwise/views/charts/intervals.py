"""Charts with a row for each candidate: its estimate and posterior, or its difference."""

from typing import Any

import altair as alt

from trialwise.views.analysis.evidence import MOST_DRAWN
from trialwise.views.analysis.sheet import MetricSheet, Sheet
from trialwise.views.charts import theme
from trialwise.views.charts.rulers import Ruler, limits, rows_named
from trialwise.views.charts.theme import Chart, data, legend
from trialwise.views.numbers import estimate, phrase

_ROW_HEIGHT = 30
_HILL = 0.72
"""The height of a posterior, in rows."""
_MOST_POINTS = 24
_VERDICTS = {
    "better": theme.GOOD,
    "worse": theme.BAD,
    "equivalent": theme.ACCENT,
    "undecided": theme.FAINT,
}
_STANDINGS = {"could be best": theme.ACCENT, "shown worse than another": theme.MUTED}


def intervals(sheet: Sheet, metric: MetricSheet) -> Chart:
    """Estimates, intervals and posteriors, best first, with the limits of any requirements."""
    names = [name for name, row in metric.estimates.items() if row["estimate"] is not None]
    kept = [name for name in names[MOST_DRAWN:] if name in (sheet.pick, sheet.baseline)]
    names = names[:MOST_DRAWN] + kept
    bounds = limits(metric)
    ruler = Ruler.of(metric, names, [limit for limit, _ in bounds.values()])
    rows = [
        {key: ruler.place(row[key]) for key in ("estimate", "low", "high")}
        | {"row": place, "title": row["candidate"], "value": phrase(metric.cell(row))}
        | {"state": list(_STANDINGS)[row["contender"] is False]}
        for place, row in enumerate(metric.estimates[name] for name in names)
    ]
    x, y = ruler.encoding("estimate"), rows_named(sheet, names, room=_HILL + 0.2)
    color = legend("state", _STANDINGS, rows, always=False)
    hills = alt.Chart(data(_hills(metric, names, rows, ruler))).mark_area(opacity=0.22, clip=True)
    hills = hills.transform_flatten(["estimate", "top"]).encode(
        x=x, y=y | {"stack": None}, y2="top:Q", detail="row:N", color=color
    )
    marks = [hills, *_whiskers(rows, x, y, color)]
    if bounds:
        lines = [{"estimate": ruler.place(at), "text": text} for text, (at, _) in bounds.items()]
        line = alt.Chart(data(lines)).encode(x=x)
        label = line.mark_text(color=theme.BAD, dy=-8, fontSize=11).encode(y=alt.value(0))
        marks += [line.mark_rule(color=theme.BAD, strokeDash=[5, 4]), label.encode(text="text:N")]
    return alt.layer(*marks).properties(height=_ROW_HEIGHT * (len(names) + 1))


def comparisons(sheet: Sheet, metric: MetricSheet) -> Chart:
    """Differences from the baseline, or else from the leader, coloured by their verdicts."""
    against = sheet.baseline or metric.leader
    pairs = [row for pair, row in metric.comparisons.items() if against in pair][:MOST_DRAWN]
    names, ends = [], []
    for row in pairs:
        sign = (1 if row["b"] == against else -1) * (100 if metric.percent else 1)
        names.append(row["a"] if row["b"] == against else row["b"])
        ends.append([row[key] and sign * row[key] for key in ("difference", "low", "high")])
    title = f"{metric.text}: difference from {against}{', in points' * metric.percent}"
    ruler = Ruler.around(title, [0, *(value for end in ends for value in end)])
    rows = [
        dict(zip(("estimate", "low", "high"), map(ruler.place, end), strict=True))
        | {"row": place, "title": name, "value": phrase(estimate(end[0], *_ordered(end[1:])))}
        | {"state": metric.verdict(name, against)}
        for place, (name, end) in enumerate(zip(names, ends, strict=True))
    ]
    x, color = ruler.encoding("estimate"), legend("state", _VERDICTS, rows)
    zero = alt.Chart(data([{"estimate": 0}])).mark_rule(color=theme.MUTED).encode(x=x)
    marks = _whiskers(rows, x, rows_named(sheet, names), color)
    return alt.layer(zero, *marks).properties(height=24 * (len(names) + 1))


def _ordered(ends: list[Any]) -> list[Any]:
    return ends if None in ends else sorted(ends)


def _whiskers(rows: list[dict[str, Any]], x: Any, y: Any, color: Any) -> list[alt.Chart]:
    base = alt.Chart(data(rows)).encode(y=y, color=color, tooltip=["title:N", "value:N"])
    return [
        base.mark_rule(strokeWidth=2).encode(x=x | {"field": "low"}, x2="high:Q"),
        base.mark_circle(size=64, opacity=1).encode(x=x),
    ]


def _hills(
    metric: MetricSheet, names: list[str], rows: list[dict[str, Any]], ruler: Ruler
) -> list[dict[str, Any]]:
    """Each posterior at the same height. On a log axis it is the density of the logarithm."""
    curves = {curve["candidate"]: curve for curve in metric.rows("posteriors")}
    hills = []
    for name, row in zip(names, rows, strict=True):
        if curve := curves.get(name):
            pairs = list(zip(curve["values"], curve["density"], strict=True))
            pairs = pairs[:: max(len(pairs) // _MOST_POINTS, 1)]
            pairs = [(v, d * v) for v, d in pairs if v > 0] if ruler.log else pairs
            peak = max((density for _, density in pairs), default=1)
            tops = [round(row["row"] - _HILL * density / peak, 2) for _, density in pairs]
            hills.append(row | {"estimate": [value for value, _ in pairs], "top": tops})
    return hills
