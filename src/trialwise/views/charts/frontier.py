"""Two metrics against each other: the frontier, its uncertainty, and what lies on each side."""

from collections.abc import Iterator

from trialwise.stats.fronts import pareto
from trialwise.study.frames import Row
from trialwise.views.charts import theme
from trialwise.views.charts.intervals import UNMET, limit_lines
from trialwise.views.charts.labels import Canvas
from trialwise.views.charts.rulers import Ruler
from trialwise.views.charts.theme import Spec, layer, legend
from trialwise.views.sheets.metric import MetricSheet
from trialwise.views.sheets.study import Sheet

MOST_WITH_BARS = 25
"""Up to this many candidates, each has its intervals and its name."""
_MOST_IN_A_CROWD = 10
"""Points with bars and a name, once there are too many for all to have them."""
_MOST_AVOIDED = 200
"""Points that a name must not cover, which limits the time that the layout takes."""
_WIDTHS, _HEIGHT = (280, 780), 320
"""In pixels: the widths for a phone and for a desktop, and the height."""
_NOTE = (0.45, 0.08)
"""The size of a note in a corner, as shares of the narrower plot."""
_CROSS = "M-1-.6L-.6-1 0-.4.6-1 1-.6.4 0 1 .6.6 1 0 .4-.6 1-1 .6-.4 0Z"
"""An SVG path, since Vega has no diagonal cross."""
_STATES = {
    "winner": (theme.GOOD, "diamond"),
    "best trade-offs": (theme.ACCENT, "circle"),
    "beaten by another": (theme.FAINT, "square"),
    "requirement undecided": (theme.OPEN, "triangle"),
    "breaks a requirement": (theme.BAD, _CROSS),
}
"""The colour and shape of a point."""


def frontier(sheet: Sheet, across: MetricSheet, up: MetricSheet) -> Spec:
    """A point for each candidate that has a value of both metrics."""
    names = [
        name
        for name in _by_interest(sheet)
        if None not in (across.estimates[name]["estimate"], up.estimates[name]["estimate"])
    ]
    crowded, shown = len(names) > MOST_WITH_BARS, names
    if crowded:
        roles = sheet.pick, sheet.baseline
        shown = [n for n in names[:_MOST_IN_A_CROWD] if n in roles or sheet.frontier[n]["optimal"]]
    canvas = Canvas(Ruler.of(across, shown, names), Ruler.of(up, shown, names), _WIDTHS, _HEIGHT)
    points = [_point(sheet, name, across, up, canvas) for name in names]
    color = legend("state", {state: look[0] for state, look in _STATES.items()}, points)
    shapes = [_STATES[state][1] for state in color["scale"]["domain"]]
    shape = color | {"scale": color["scale"] | {"range": shapes}}

    featured, crowd = points[: len(shown)], points[len(shown) : _MOST_AVOIDED]
    bars = [*_bars(featured, names, across, up, canvas)]
    maximize = bool(across.measure.maximize), bool(up.measure.maximize)
    notes = [*_notes([*points, *bars], maximize, canvas)]
    size = {"expr": f"datum.state == 'winner' ? 240 : {24 if crowded else 70}"}
    dots = {"type": "point", "filled": True, "opacity": 0.7 if crowded else 1, "size": size}
    rule = {"type": "rule", "strokeWidth": 1.5, "opacity": 0.5}
    limits = [
        *({"x": at, "y": canvas.up.low, "y2": canvas.up.high} for at in across.limits),
        *({"y": at, "x": canvas.across.low, "x2": canvas.across.high} for at in up.limits),
    ]
    layers = [
        *_staircase(points, maximize, canvas),
        *(layer([note], note.pop("mark"), **canvas.axes) for note in notes),
        *limit_lines(across, canvas.across, "x"),
        *limit_lines(up, canvas.up, "y"),
        layer(bars, rule, x2="x2", y2="y2", stroke=color | {"legend": None}, **canvas.axes),
        layer(points[::-1], dots, fill=color, shape=shape, **canvas.axes),
        *canvas.names(featured, [*bars, *notes, *limits, *crowd]),
    ]
    return canvas.chart(layers) | {"resolve": {"legend": {"stroke": "independent"}}}


def _by_interest(sheet: Sheet) -> list[str]:
    """Those that deserve a name and bars come first."""

    def interest(name: str) -> tuple[bool, bool, float]:
        row = sheet.frontier[name]
        return name in (sheet.pick, sheet.baseline), row["optimal"], row["probability"] or 0

    return sorted(sheet.candidates, key=interest, reverse=True)


def _point(sheet: Sheet, name: str, across: MetricSheet, up: MetricSheet, canvas: Canvas) -> Row:
    state = "best trade-offs" if sheet.frontier[name]["optimal"] else "beaten by another"
    state = "winner" if name == sheet.winner else UNMET.get(sheet.compliance.get(name, ""), state)
    figures = (f"{m.name} {m.scale.with_unit(m.value(name))}" for m in (up, across))
    return {
        "name": sheet.short(name),
        "tip": f"{name}: {', '.join(figures)}",
        "state": state,
        "x": canvas.across.place(across.estimates[name]["estimate"]),
        "y": canvas.up.place(up.estimates[name]["estimate"]),
    }


def _bars(
    points: list[Row], names: list[str], across: MetricSheet, up: MetricSheet, canvas: Canvas
) -> Iterator[Row]:
    for point, name in zip(points, names, strict=False):
        centre = {"state": point["state"]} | {key: point[key[0]] for key in ("x", "x2", "y", "y2")}
        for key, metric, ruler in (("x", across, canvas.across), ("y", up, canvas.up)):
            row = metric.estimates[name]
            if row["low"] is not None and row["high"] is not None:
                yield centre | {key: ruler.place(row["low"]), f"{key}2": ruler.place(row["high"])}


def _staircase(points: list[Row], maximize: tuple[bool, bool], canvas: Canvas) -> Iterator[Spec]:
    """The attainment surface of the points, with the side that they dominate shaded."""
    if not points:
        return
    worst_x, worst_y = canvas.across.at(not maximize[0]), canvas.up.at(not maximize[1])
    places = [(point["x"], point["y"]) for point in points]
    optimal = pareto(places, maximize=list(maximize)).optimal
    corners = {place for place, kept in zip(places, optimal, strict=True) if kept}
    path, level = [], worst_y
    for x, y in sorted(corners, reverse=maximize[0]):
        path += [(x, level), (x, y)]
        level = y
    path += [(worst_x, level)]
    shade = {"fill": theme.FAINT, "fillOpacity": 0.13, "strokeWidth": 0}
    line = {"color": theme.FAINT, "strokeWidth": 1, "strokeOpacity": 0.6}
    for steps, look in (([*path, (worst_x, worst_y)], shade), (path, line)):
        rows = ({"x": x, "y": y, "step": step} for step, (x, y) in enumerate(steps))
        yield layer(rows, {"type": "line", **look}, order="step", **canvas.axes)


def _notes(marks: list[Row], maximize: tuple[bool, bool], canvas: Canvas) -> Iterator[Row]:
    """A note in the best corner, if no point or interval reaches any part of it."""
    right, top = maximize
    inner_x, inner_y = abs(right - _NOTE[0]), abs(top - _NOTE[1])

    def reaches(mark: Row, key: str, ruler: Ruler, edge: float, upwards: bool) -> bool:
        shares = [ruler.share(mark[end]) for end in (key, f"{key}2") if end in mark]
        return max(shares) >= edge if upwards else min(shares) <= edge

    if marks and not any(
        reaches(mark, "x", canvas.across, inner_x, right)
        and reaches(mark, "y", canvas.up, inner_y, top)
        for mark in marks
    ):
        look = {"type": "text", "text": "nobody attained this", "fontStyle": "italic"}
        look |= {"color": theme.MUTED, "align": "right" if right else "left"}
        yield {
            "mark": look | {"dx": -8 if right else 8, "dy": 12 if top else -10},
            "x": canvas.across.at(right),
            "y": canvas.up.at(top),
            "x2": canvas.across.at(inner_x),
            "y2": canvas.up.at(inner_y),
        }
