"""Candidates by tasks, and the whole distribution of their runs."""

from collections import defaultdict

from trialwise.views.charts import theme
from trialwise.views.charts.rulers import Ruler, rows_named
from trialwise.views.charts.theme import Spec, label_by_number, layer, legend, literal
from trialwise.views.numbers import PERCENT
from trialwise.views.sheets.metric import MetricSheet
from trialwise.views.sheets.study import Sheet
from trialwise.views.sheets.tasks import ARROWS, TaskGrid

_MOST_TASKS = 80
"""Rows of the chart."""
_FILLS = {
    "better": theme.GOOD_WASH,
    "worse": theme.BAD_WASH,
    "no verdict": theme.GREY_WASH,
    "reference": theme.WASH,
}


def tasks(sheet: Sheet, metric: MetricSheet) -> Spec:
    """A cell for each candidate and task, coloured only where that task gives a verdict."""
    grid = TaskGrid.of(metric)
    names, shown = grid.candidates, grid.tasks[:_MOST_TASKS]
    rows = []
    for line, task in enumerate(shown):
        for column, name in enumerate(names):
            if row := grid.rows.get((task, name)):
                cell, verdict = metric.cell(row), row["verdict"]
                state = verdict if verdict in ARROWS else "no verdict"
                rows.append(
                    {"column": column, "left": column - 0.5, "right": column + 0.5}
                    | {"row": line, "top": line - 0.5, "bottom": line + 0.5}
                    | {"text": f"{cell.text} {ARROWS.get(verdict, '')}".rstrip()}
                    | {"state": "reference" if name == grid.reference else state}
                    | {"tip": f"{name} on {task}: {metric.scale.phrase(cell)}"}
                )
    x, y = rows_named([*map(sheet.short, names)], "left"), rows_named(shown, "top")
    x["scale"]["domain"] = [-0.5, len(names) - 0.5]
    x["axis"] |= {"orient": "top", "labelOffset": 0, "labelFlush": False}
    title = metric.axis_title
    if len(shown) < len(grid.tasks):
        title += f" on the {len(shown)} most telling of {len(grid.tasks):,} tasks"
    x["axis"]["title"] = literal(title)
    boxes = {"type": "rect", "stroke": "white", "strokeWidth": 2}
    fill = legend("state", _FILLS, rows, always=False)
    centres = {"x": x | {"field": "column"}, "y": y | {"field": "row"}}
    layers = [
        layer(rows, boxes, x=x, x2="right", y=y, y2="bottom", fill=fill),
        layer(rows, {"type": "text", "fontSize": 11}, text="text", **centres),
    ]
    return {"layer": layers, "height": 26 * len(shown), "width": 120 * len(names)}


def profiles(sheet: Sheet, metric: MetricSheet) -> Spec:
    """The share of runs above each score, with pointwise limits, for the leading candidates."""
    curves = defaultdict(list)
    for row in metric.rows("profiles"):
        curves[row["candidate"]].append(row)
    names = [name for name in metric.estimates if name in curves][: len(theme.PALETTE)]
    thresholds = sorted({row["threshold"] for name in names for row in curves[name]})
    # Thresholds are quantiles. A few extreme runs would squeeze all the others into a corner.
    tail = len(thresholds) // 20
    bulk = thresholds[tail : len(thresholds) - tail]
    if thresholds[-1] - thresholds[0] < 2 * (bulk[-1] - bulk[0]):
        bulk = thresholds
    rows = [
        {"curve": place, "x": row["threshold"]}
        | {key: row[key] and round(row[key], 4) for key in ("share", "low", "high")}
        for place, name in enumerate(names)
        for row in curves[name]
    ]
    key = {"labelExpr": label_by_number(map(sheet.short, names)), "symbolOpacity": 1}
    color = {"field": "curve", "type": "nominal", "title": None, "legend": key}
    score = ", ".join(metric.measure.columns) if metric.measure.statistic else metric.name
    x = Ruler.around(f"{score or metric.name}, in one run", bulk, metric.scale).encoding("x")
    y = Ruler("share of runs that score higher", 0, 1, PERCENT).encoding("share")
    steps = {"interpolate": "step-after", "clip": True}
    band, line = {"type": "area", "opacity": 0.14}, {"type": "line", "strokeWidth": 1.8}
    low = y | {"field": "low", "stack": None}
    return {
        "encoding": {"x": x, "color": color},
        "data": theme.data(rows),
        "layer": [
            {"mark": band | steps, "encoding": {"y": low, "y2": {"field": "high"}}},
            {"mark": line | steps, "encoding": {"y": y}},
        ],
    }
