"""Two metrics against each other: the frontier, its uncertainty, and what lies on each side."""

import json
from collections.abc import Iterator
from typing import Any

import altair as alt

from trialwise.stats.fronts import pareto
from trialwise.study.comparisons import MOST_IN_PAIRS
from trialwise.study.frames import Row
from trialwise.views.analysis.sheet import MetricSheet, Sheet
from trialwise.views.charts import theme
from trialwise.views.charts.labels import name_tags
from trialwise.views.charts.rulers import Ruler, limits
from trialwise.views.charts.theme import Chart, data, legend
from trialwise.views.numbers import chance, phrase

HEIGHT = 400
_MOST_NAMED = 25
_MOST_IN_A_CROWD = 10
"""Points with bars and a name, once there are too many for all to have bars."""
_CROSS = "M-1-.6L-.6-1 0-.4.6-1 1-.6.4 0 1 .6.6 1 0 .4-.6 1-1 .6-.4 0Z"
_STATES = {
    "the pick": (theme.GOOD, "diamond"),
    "on the frontier": (theme.ACCENT, "circle"),
    "dominated": (theme.MUTED, "circle"),
    "requirement undecided": (theme.OPEN, "triangle"),
    "requirement violated": (theme.BAD, _CROSS),
}


def frontier(sheet: Sheet, across: MetricSheet, up: MetricSheet) -> Chart:
    """A point for each candidate that has a value of both metrics."""
    names = [
        name
        for name in _by_interest(sheet)
        if None not in (across.estimates[name]["estimate"], up.estimates[name]["estimate"])
    ]
    rulers = [Ruler.of(m, names, [at for at, _ in limits(m).values()]) for m in (across, up)]
    x, y = rulers[0].encoding("x"), rulers[1].encoding("y")
    points = [_point(sheet, name, across, up, rulers) for name in names]
    for name, point in zip(names[:MOST_IN_PAIRS], points, strict=False):
        a, b = (phrase(metric.cell(metric.estimates[name])) for metric in (across, up))
        point |= {"a": a, "b": b, "p": chance(sheet.frontier[name]["probability"])}
    color = legend("state", {state: look[0] for state, look in _STATES.items()}, points)
    shapes = [_STATES[state][1] for state in color["scale"]["domain"]]
    shape = color | {"scale": color["scale"] | {"range": shapes}}

    crowded = len(points) > MOST_IN_PAIRS
    featured = points[:_MOST_IN_A_CROWD] if crowded else points
    bars = alt.Chart(data(_bars(featured, across, up, rulers)))
    bars = bars.mark_rule(strokeWidth=1.5, opacity=0.5).encode(x=x, y=y, x2="x2:Q", y2="y2:Q")
    usual = 20 if crowded else 70
    size = alt.expr(f"datum.state == 'the pick' ? 220 : {usual}")
    dots = alt.Chart(data(points[::-1])).mark_point(
        filled=True, opacity=0.6 if crowded else 1, size=size
    )
    named = [point | {"title": sheet.short(point["title"])} for point in featured[:_MOST_NAMED]]
    tags = name_tags(named, _corners(across, up, rulers), rulers, HEIGHT)
    picture: Chart = alt.layer(
        *_regions(points, across, up, rulers),
        *_limits(across, up, rulers),
        bars.encode(stroke=color | {"legend": None}),
        dots.encode(x=x, y=y, fill=color, shape=shape, tooltip=_tooltip(across, up)),
        tags.encode(x=x, y=y),
    ).resolve_legend(stroke="independent")
    return picture.properties(height=HEIGHT)


def _tooltip(across: MetricSheet, up: MetricSheet) -> Any:
    a, b = (json.dumps(theme.literal(metric.text)) for metric in (across, up))
    figures = f"{{title: datum.title, {a}: datum.a, {b}: datum.b, 'on the frontier': datum.p}}"
    return alt.value(alt.expr(f"datum.a ? {figures} : datum.title"))


def _corners(across: MetricSheet, up: MetricSheet, rulers: list[Ruler]) -> list[Row]:
    """The worst corner of the chart, and the best."""
    ends = (
        (ruler.low, ruler.high) if metric.measure.maximize else (ruler.high, ruler.low)
        for metric, ruler in zip((across, up), rulers, strict=True)
    )
    return [{"x": x, "y": y} for x, y in zip(*ends, strict=True)]


def _by_interest(sheet: Sheet) -> list[str]:
    """Those that deserve a label and bars come first."""

    def interest(name: str) -> tuple[bool, bool, float]:
        row = sheet.frontier[name]
        return name in (sheet.pick, sheet.baseline), row["optimal"], row["probability"] or 0

    return sorted(sheet.candidates, key=interest, reverse=True)


def _point(
    sheet: Sheet, name: str, across: MetricSheet, up: MetricSheet, rulers: list[Ruler]
) -> Row:
    unmet = {"violated": "requirement violated", "undecided": "requirement undecided"}
    state = "on the frontier" if sheet.frontier[name]["optimal"] else "dominated"
    state = "the pick" if name == sheet.pick else unmet.get(sheet.compliance.get(name, ""), state)
    a, b = across.estimates[name], up.estimates[name]
    return {
        "title": name,
        "state": state,
        "x": rulers[0].place(a["estimate"]),
        "y": rulers[1].place(b["estimate"]),
    }


def _bars(
    points: list[Row], across: MetricSheet, up: MetricSheet, rulers: list[Ruler]
) -> Iterator[Row]:
    for point in points:
        centre = {"state": point["state"]} | {
            field: point[field[0]] for field in ("x", "x2", "y", "y2")
        }
        for field, metric, ruler in zip("xy", (across, up), rulers, strict=True):
            row = metric.estimates[point["title"]]
            if row["low"] is not None and row["high"] is not None:
                yield centre | {
                    field: ruler.place(row["low"]),
                    f"{field}2": ruler.place(row["high"]),
                }


def _regions(
    points: list[Row], across: MetricSheet, up: MetricSheet, rulers: list[Ruler]
) -> list[Any]:
    """The staircase that the best points trace, with the dominated side shaded."""
    if not points:
        return []
    right, top = bool(across.measure.maximize), bool(up.measure.maximize)
    worst, best = _corners(across, up, rulers)
    places = [(point["x"], point["y"]) for point in points]
    optimal = pareto(places, maximize=[right, top]).optimal
    corners = sorted({p for p, kept in zip(places, optimal, strict=True) if kept}, reverse=right)
    path, level = [], worst["y"]
    for x, y in corners:
        path += [(x, level), (x, y)]
        level = y
    path += [(worst["x"], level)]
    axes = {"x": rulers[0].encoding("x"), "y": rulers[1].encoding("y")}

    def trace(steps: list[tuple[float, float]]) -> alt.Chart:
        rows = ({"x": x, "y": y, "step": step} for step, (x, y) in enumerate(steps))
        return alt.Chart(data(rows)).encode(order="step:Q", **axes)

    def note(text: str, corner: Row, right: bool, top: bool) -> Any:
        style: Any = {"align": "right" if right else "left", "dx": -8 if right else 8}
        style |= {"dy": 12 if top else -10, "fontStyle": "italic", "color": theme.MUTED}
        return alt.Chart(data([corner])).mark_text(text=text, **style).encode(**axes)

    return [
        trace([*path, (worst["x"], worst["y"])]).mark_line(fill="#5c68751c", strokeWidth=0),
        trace(path).mark_line(color=theme.FAINT, strokeWidth=1.2),
        note("dominated", worst, not right, not top),
        note("nobody attained this", best, right, top),
    ]


def _limits(across: MetricSheet, up: MetricSheet, rulers: list[Ruler]) -> Iterator[Any]:
    """A dashed line for each requirement on either axis."""
    for field, metric, ruler in zip("xy", (across, up), rulers, strict=True):
        rows = [{field: ruler.place(at), "text": text} for text, (at, _) in limits(metric).items()]
        if rows:
            line = alt.Chart(data(rows)).encode(**{field: ruler.encoding(field)})
            yield line.mark_rule(color=theme.BAD, strokeDash=[5, 4], opacity=0.7)
            edge: Any = {"y": 0} if field == "x" else {"x": 4, "align": "left"}
            yield line.mark_text(color=theme.BAD, fontSize=11, dy=-8, **edge).encode(text="text:N")
