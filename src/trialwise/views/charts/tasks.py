"""Candidates by tasks, and the whole distribution of their runs."""

from collections import Counter, defaultdict
from typing import Any

import altair as alt

from trialwise.study.frames import Row
from trialwise.views.analysis.sheet import OPPOSITE, MetricSheet, Sheet
from trialwise.views.analysis.tasks import MOST_COLUMNS
from trialwise.views.charts import theme
from trialwise.views.charts.rulers import Ruler, rows_named
from trialwise.views.charts.theme import Chart, data, label_by_number, legend
from trialwise.views.numbers import phrase

_MOST_TASKS = 80
_MARKS = {"better": " ▲", "worse": " ▼"}
_FILLS = {"better": "#d3ecdf", "worse": "#f7d9d5", "no verdict": "#f3f5f7", "reference": theme.WASH}


def tasks(sheet: Sheet, metric: MetricSheet) -> Chart:
    """A cell for each candidate and task, coloured only where that task gives a verdict."""
    found = metric.rows("tasks")
    against = next((row["against"] for row in found if row["against"]), None)
    names = sorted(metric.estimates, key=lambda name: name != against)[:MOST_COLUMNS]
    found = [row for row in found if row["candidate"] in names]
    labels = _telling_first(metric, found)
    rows = [
        _cell(metric, row, against, names.index(row["candidate"]), labels.index(row["task"]))
        for row in found
        if row["task"] in labels[:_MOST_TASKS]
    ]
    shown = labels[:_MOST_TASKS]
    x, y = rows_named(sheet, names, "left"), rows_named(sheet, shown, "top")
    x["scale"]["domain"] = [-0.5, len(names) - 0.5]
    x["axis"] |= {"orient": "top", "labelLimit": 620 // len(names), "labelFlush": False}
    if len(shown) < len(labels):
        x["axis"]["title"] = f"The {len(shown)} most telling of {len(labels):,} tasks"
    base = alt.Chart(data(rows)).encode(tooltip=["title:N", "value:N"])
    base = base.transform_calculate(
        left="datum.column - 0.5",
        right="datum.column + 0.5",
        top="datum.row - 0.5",
        bottom="datum.row + 0.5",
    )
    fill = legend("state", _FILLS, rows, always=False)
    boxes = base.mark_rect(stroke="white", strokeWidth=2)
    return alt.layer(
        boxes.encode(x=x, x2="right:Q", y=y, y2="bottom:Q", fill=fill),
        base.mark_text(fontSize=11).encode(
            x=x | {"field": "column"}, y=y | {"field": "row"}, text="text:N"
        ),
    ).properties(height=22 * len(shown), width=min(100 * len(names), 720), usermeta={"rigid": True})


def _telling_first(metric: MetricSheet, rows: list[Row]) -> list[str]:
    """Tasks in order of how many overall verdicts they depart from."""
    departures = Counter(
        row["task"]
        for row in rows
        if row["verdict"] in OPPOSITE
        and row["verdict"] != metric.verdict(row["candidate"], row["against"])
    )
    return sorted({row["task"] for row in rows}, key=lambda task: (-departures[task], task))


def _cell(metric: MetricSheet, row: Row, against: str | None, column: int, line: int) -> Row:
    cell, verdict = metric.cell(row), row["verdict"]
    state = verdict if verdict in OPPOSITE else "no verdict"
    return {
        "column": column,
        "row": line,
        "text": f"{cell.text} {row['group'] or ''}".strip() + _MARKS.get(verdict, ""),
        "state": "reference" if row["candidate"] == against else state,
        "title": f"{row['candidate']} on {row['task']}",
        "value": phrase(cell),
    }


def profiles(sheet: Sheet, metric: MetricSheet) -> Chart:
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
    labels = label_by_number(map(sheet.short, names))
    color: Any = {"field": "curve", "type": "nominal", "title": None}
    color["legend"] = {"labelExpr": labels, "symbolOpacity": 1}
    y = Ruler("share of runs above the score", 0, 1, percent=True).encoding("share")
    base = alt.Chart(data(rows)).encode(
        x=Ruler.around("score of a run", bulk).encoding("x"), color=color
    )
    band = base.mark_area(opacity=0.14, interpolate="step-after", clip=True)
    return alt.layer(
        band.encode(y=y | {"field": "low", "stack": None}, y2="high:Q"),
        base.mark_line(interpolate="step-after", strokeWidth=1.8, clip=True).encode(y=y),
    )
