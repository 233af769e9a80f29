"""Charts with a row for each candidate: its estimate, its difference, or its deciding bound."""

import math
from collections.abc import Iterator

from trialwise.study.frames import Row
from trialwise.views.charts import theme
from trialwise.views.charts.rulers import Ruler, rows_named
from trialwise.views.charts.theme import Spec, layer, legend, stacked
from trialwise.views.numbers import phrase
from trialwise.views.sheets import requirements
from trialwise.views.sheets.metric import MetricSheet
from trialwise.views.sheets.study import Sheet

MOST_DRAWN = 30
"""Candidates in one chart."""
_ROW_HEIGHT = 28
"""In pixels."""
_DENSITY_HEIGHT = 0.72
"""The height of a posterior, in rows."""
_MOST_POINTS = 24
"""About how many points draw one posterior."""
UNMET = {"violated": "breaks a requirement", "undecided": "requirement undecided"}
"""What a legend calls a candidate with this verdict on the requirements."""
_COLOURS = {
    "winner": theme.GOOD,
    "could be best": theme.ACCENT,
    "behind": theme.FAINT,
    "requirement undecided": theme.OPEN,
    "breaks a requirement": theme.BAD,
    "estimate": theme.ACCENT,
    "better": theme.GOOD,
    "worse": theme.BAD,
    "equivalent": theme.ACCENT,
    "met": theme.GOOD,
    "likely, but not shown": theme.ACCENT,
    "undecided": theme.OPEN,
    "violated": theme.BAD,
}


def intervals(
    sheet: Sheet, metric: MetricSheet, most: int = MOST_DRAWN, densities: bool = True
) -> Spec:
    """Estimates, intervals and posteriors, best first, with the limits of any requirements."""
    deciding = metric.text == sheet.selection.get("metric") and not sheet.is_gate
    order = sheet.by_standing if deciding else metric.estimates
    names = [name for name in order if metric.estimates[name]["estimate"] is not None]
    names = names[:most] + [name for name in names[most:] if name in (sheet.pick, sheet.baseline)]
    ruler = Ruler.of(metric, names)
    rows = [
        {key: ruler.place(row[key]) for key in ("estimate", "low", "high")}
        | {"row": place, "tip": f"{row['candidate']}: {metric.scale.phrase(metric.cell(row))}"}
        | {"state": _standing(sheet, row["candidate"]) if deciding else "estimate"}
        for place, row in enumerate(metric.estimates[name] for name in names)
    ]
    x, y = (
        ruler.encoding("estimate"),
        rows_named([*map(sheet.short, names)], room=0.5 + 0.4 * densities),
    )
    color = legend("state", _COLOURS, rows, always=deciding)
    posteriors = layer(
        _densities(metric, names, rows, ruler) if densities else (),
        {"type": "area", "opacity": 0.22, "clip": True},
        x=x,
        y=y | {"stack": None},
        y2="top",
        detail="row",
        color=color,
    )
    marks = [posteriors | {"transform": [{"flatten": ["estimate", "top"]}]}] * densities
    marks += [*limit_lines(metric, ruler, "x"), *_error_bars(rows, x, y, color)]
    return {"layer": marks, "height": _ROW_HEIGHT * (len(names) + 1)}


def _standing(sheet: Sheet, name: str) -> str:
    if name == sheet.winner:
        return "winner"
    if name == sheet.pick or name in sheet.rivals:
        return "could be best"
    return UNMET.get(sheet.compliance.get(name, ""), "behind" if sheet.pick else "estimate")


def comparisons(sheet: Sheet, metric: MetricSheet, against: str | None = None) -> Spec:
    """Differences from the baseline, or else from the leader, coloured by their verdicts."""
    against = against or sheet.baseline or metric.leader
    names = [name for name in metric.estimates if metric.pair(name, against)][:MOST_DRAWN]
    ends, scale = [metric.difference(name, against) for name in names], metric.scale.differences
    title = f"{metric.name}: difference from {sheet.short(against)}"
    title += f" ({scale.unit})" * bool(scale.unit)
    ruler = Ruler.around(title, [0, *(value for end in ends for value in end)], scale)
    rows = [
        dict(zip(("estimate", "low", "high"), map(ruler.place, end), strict=True))
        | {"row": place, "tip": f"{name}: {phrase(scale.cell(*end))}"}
        | {"state": metric.verdict(name, against)}
        for place, (name, end) in enumerate(zip(names, ends, strict=True))
    ]
    x, y = ruler.encoding("estimate"), rows_named([*map(sheet.short, names)])
    marks = [*_marked_line(0, "no difference", ruler, "x", theme.MUTED)]
    marks += _error_bars(rows, x, y, legend("state", _COLOURS, rows))
    return {"layer": marks, "height": _ROW_HEIGHT * (len(names) + 1)}


def requirement_charts(sheet: Sheet, metric: MetricSheet) -> Spec:
    """A chart for each requirement on the metric."""
    texts = dict.fromkeys(row["requirement"] for row in metric.rows("requirements"))
    return stacked([requirement_chart(sheet, text) for text in texts])


def requirement_chart(sheet: Sheet, text: str, most: int = MOST_DRAWN) -> Spec:
    """A line from each estimate to the bound that decides, beside the range that is not allowed."""
    cases = sheet.in_order(sheet.analysis.requirements.filter(requirement=text).to_dicts())[:most]
    first, metric = cases[0], sheet.metric(cases[0]["metric"])
    below, limit, scale, title = first["below"], first["limit"], metric.scale, metric.name
    ends = [[case["estimate"], requirements.deciding_bound(sheet, case)] for case in cases]
    if first["scale"]:
        below, limit, scale, title = False, 0, scale.differences, f"{metric.name}: room to spare"
        ends = [[None if v is None else requirements.headroom(first, v) for v in e] for e in ends]
    title += f" ({scale.unit})" * bool(scale.unit)
    ruler = Ruler.around(title, [limit, *(value for end in ends for value in end)], scale)
    wrong_end = math.inf if below else -math.inf
    rows = [
        {"row": place, "estimate": ruler.place(value), "low": ruler.place(value)}
        | {"high": ruler.place(wrong_end if bound is None else bound)}
        | {"state": requirements.status(case)}
        | {"tip": _tip(sheet, case)}
        for place, (case, (value, bound)) in enumerate(zip(cases, ends, strict=True))
    ]
    x = ruler.encoding("estimate")
    y = rows_named([sheet.short(sheet.name(case["candidate"])) for case in cases])
    color = legend("state", _COLOURS, rows)
    forbidden = [{"estimate": limit, "end": ruler.place(wrong_end)}]
    label = "limit" if first["scale"] else f"limit {scale.number(limit, 9)}"
    marks = [
        layer(forbidden, {"type": "rect", "color": theme.BAD, "opacity": 0.08}, x=x, x2="end"),
        *_marked_line(limit, label, ruler, "x", theme.BAD),
        *_error_bars(rows, x, y, color),
    ]
    return {"layer": marks, "height": _ROW_HEIGHT * (len(rows) + 1)}


def _tip(sheet: Sheet, case: Row) -> str:
    return f"{case['candidate']}: {', '.join(filter(None, requirements.figures(sheet, case)))}"


def limit_lines(metric: MetricSheet, ruler: Ruler, axis: str) -> Iterator[Spec]:
    """A dashed line for each requirement on the metric."""
    for limit in metric.limits:
        label = f"limit {metric.scale.number(limit, 9)}"
        yield from _marked_line(limit, label, ruler, axis, theme.BAD)


def _marked_line(value: float, text: str, ruler: Ruler, axis: str, color: str) -> Iterator[Spec]:
    """The text lies outside the plot, and so clear of the marks."""
    rows, channel = [{"at": ruler.place(value)}], {axis: ruler.encoding("at", vertical=axis == "y")}
    yield layer(rows, {"type": "rule", "color": color, "strokeDash": [5, 4]}, **channel)
    place: Spec = {"y": 0, "dy": -8, "align": "left" if ruler.share(value) < 0.5 else "right"}
    if axis == "y":
        place = {"x": "width", "angle": 90, "dy": -8}
    yield layer(rows, {"type": "text", "text": text, "color": color, **place}, **channel)


def _error_bars(rows: list[Row], x: Spec, y: Spec, color: Spec) -> list[Spec]:
    line, dot = {"type": "rule", "strokeWidth": 2}, {"type": "circle", "size": 70, "opacity": 1}
    return [
        layer(rows, line, x=x | {"field": "low"}, x2="high", y=y, color=color),
        layer(rows, dot, x=x, y=y, color=color),
    ]


def _densities(
    metric: MetricSheet, names: list[str], rows: list[Row], ruler: Ruler
) -> Iterator[Row]:
    """Each posterior at the same height. On a log axis it is the density of the logarithm."""
    curves = {curve["candidate"]: curve for curve in metric.rows("posteriors")}
    for name, row in zip(names, rows, strict=True):
        if curve := curves.get(name):
            pairs = list(zip(curve["values"], curve["density"], strict=True))
            pairs = pairs[:: max(len(pairs) // _MOST_POINTS, 1)]
            pairs = [(v, d * v) for v, d in pairs if v > 0] if ruler.log else pairs
            peak = max((density for _, density in pairs), default=1)
            tops = [round(row["row"] - _DENSITY_HEIGHT * density / peak, 2) for _, density in pairs]
            values = [value for value, _ in pairs]
            yield {"row": row["row"], "state": row["state"], "estimate": values, "top": tops}
