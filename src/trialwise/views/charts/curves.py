"""Learning curves: bands, the single runs behind them, and a bar where one is shown to lead."""

from trialwise.views.charts import theme
from trialwise.views.charts.rulers import Ruler
from trialwise.views.charts.theme import Spec, label_by_number, layer
from trialwise.views.numbers import Scale
from trialwise.views.sheets.curves import MOST_CURVES, CurveSheet
from trialwise.views.sheets.metric import MetricSheet
from trialwise.views.sheets.study import Sheet

_MOST_POINTS = 100
"""Steps that are drawn of a single run."""
_MOST_RUNS = 60
"""Single runs that are drawn, over all candidates."""


def curves(sheet: Sheet, metric: MetricSheet) -> Spec:
    """Each candidate's mean, or interquartile mean, at every step."""
    found = CurveSheet(metric)
    places = {name: place for place, name in enumerate([*found.curves][:MOST_CURVES])}
    rows = [
        {"curve": place, "x": row["step"]}
        | {k: _short(row[k]) for k in ("estimate", "low", "high")}
        for name, place in places.items()
        for row in found.curves[name]
    ]
    runs = _single_runs(found, places)
    across = Ruler(str(sheet.analysis.options.step), found.steps[0], found.steps[-1], Scale())
    x, y = across.encoding("x"), _height(found, rows, runs).encoding("estimate", vertical=True)
    key = {"labelExpr": label_by_number(map(sheet.short, places)), "symbolOpacity": 1}
    key |= {"offset": 28} if found.leads else {}  # Above the bar of leads
    color = {
        "field": "curve",
        "type": "nominal",
        "title": None,
        "scale": {"domain": [*places.values()], "range": theme.PALETTE},
        "legend": None if sheet.unnamed else key | {"symbolType": "stroke", "symbolStrokeWidth": 3},
    }
    faint = {"type": "line", "strokeWidth": 0.7, "opacity": 0.25, "clip": True}
    band = {"type": "area", "opacity": 0.16, "clip": True}
    low = y | {"field": "low", "stack": None}
    layers = [
        layer(runs, faint, x=x, y=y, color=color, detail="run")
        | {"transform": [{"flatten": ["x", "estimate"]}]},
        {
            "data": theme.data(rows),
            "encoding": {"x": x, "color": color},
            "layer": [
                {"mark": band, "encoding": {"y": low, "y2": {"field": "high"}}},
                {"mark": {"type": "line", "strokeWidth": 2}, "encoding": {"y": y}},
            ],
        },
    ]
    half = (across.high - across.low) / (len(found.steps) - 1) / 2
    if leads := [
        {"curve": places[name], "x": across.place(start - half), "to": across.place(end + half)}
        | {"tip": f"{name} is shown to lead"}
        for name, start, end in found.leads
        if name in places
    ]:
        bar, top = {"type": "rule", "strokeWidth": 6}, {"value": -16}
        label = {"type": "text", "align": "right", "color": theme.MUTED, "dx": -8}
        layers += [
            layer(leads, bar, x=x, x2="to", y=top, color=color),
            layer([{}], label, x={"value": 0}, y=top, text={"value": "Leads"}),
        ]
    return {"layer": layers, "width": theme.WIDTH, "height": theme.HEIGHT}


def _single_runs(found: CurveSheet, places: dict[str, int]) -> list[Spec]:
    count = len(found.steps)
    kept = [*range(0, count - 1, 1 + count // _MOST_POINTS), count - 1]
    traces = found.metric.rows("run_curves")
    return [
        {"curve": place, "run": f"{place} {number}", "x": [found.steps[i] for i in kept]}
        | {"estimate": [_short(row["values"][i]) for i in kept]}
        for name, place in places.items()
        for own in [[row for row in traces if row["candidate"] == name]]
        for number, row in enumerate(own[:: 1 + len(own) * len(places) // (_MOST_RUNS + 1)])
    ]


def _height(found: CurveSheet, rows: list[Spec], runs: list[Spec]) -> Ruler:
    """The vertical axis. Bands and runs may go off it, where they would flatten the curves."""
    means = [row["estimate"] for row in rows]
    room = (max(means) - min(means)) / 2 or float("inf")
    others = [row[end] for row in rows for end in ("low", "high") if row[end] is not None]
    others += [value for run in runs for value in run["estimate"]]
    ends = [max(min(others), min(means) - room), min(max(others), max(means) + room)]
    title = f"{found.subject} ({found.statistic})"
    return Ruler.around(title, [*means, *ends], Scale.of("mean", means))


def _short(value: float | None) -> float | None:
    """Six digits: more would not show in a chart, and would make its page larger."""
    return value and float(f"{value:.6g}")
