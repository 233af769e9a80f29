"""Charts of a simulator against reality."""

from dataclasses import replace

from trialwise.errors import InputError, suggest
from trialwise.views.charts import theme
from trialwise.views.charts.coverage import both_sides
from trialwise.views.charts.distributions import ecdfs
from trialwise.views.charts.labels import Canvas
from trialwise.views.charts.rulers import Ruler, rows_named
from trialwise.views.charts.theme import Spec, layer
from trialwise.views.sheets.fidelity import SIDES, Fidelity, GapSheet, gap_sheets

_KINDS = ("gaps", "distributions", "ranking", "coverage")
MOST_ROWS = 40
"""Candidates in the chart of gaps."""
_MOST_NAMED = 15
"""With more candidates than this, the ranking chart names none."""


def chart(
    result: Fidelity,
    *,
    kind: str | None = None,
    metric: str | None = None,
    candidate: str | None = None,
) -> Spec:
    """One kind of chart, for one metric."""
    if result.parts:
        first = next(iter(result.parts))
        raise InputError(f"Plot one experiment, as in tw.plot(result.parts[{first!r}]).")
    sheets = gap_sheets(result)
    if kind == "coverage" or not (kind or sheets):
        if not result.scatters:
            raise InputError("There is no coverage to draw. It takes `conditions`, or two metrics.")
        return theme.stacked([both_sides(scatter) for scatter in result.scatters.values()])
    if not sheets:
        raise InputError(f"The chart {kind!r} takes a metric. Without one, give kind='coverage'.")
    metric = metric or next(iter(sheets))
    names = result.gaps.filter(metric=metric)["candidate"].to_list()
    for name, given, known in (
        ("kind", kind, _KINDS),
        ("metric", metric, sheets),
        ("candidate", candidate, names),
    ):
        if given is not None and given not in known:
            raise InputError(f"There is no {name} {given!r}. {suggest(given, known)}")
    if kind == "distributions":
        return distributions(sheets[metric], names[0] if len(names) == 1 else candidate)
    return (ranking if kind == "ranking" else gaps)(sheets[metric])


def distributions(sheet: GapSheet, candidate: str | None) -> Spec:
    """Where each side's trials lie."""
    comparison = sheet.result.samples.get((candidate, sheet.text))
    if comparison is None or comparison.ecdfs is None:
        raise InputError(f"{sheet.text!r} has no values of single trials to draw. Try kind='gaps'.")
    return ecdfs(dict(zip(SIDES.values(), comparison.ecdfs, strict=True)), sheet.name, "trials")


def gaps(sheet: GapSheet, most: int = MOST_ROWS) -> Spec:
    """A row for each candidate, with both sides' intervals."""
    shown = sorted(sheet.rows, key=lambda row: -abs(row["gap"] or 0))[:most]
    shown.sort(key=lambda row: row["candidate"])
    rows = [
        {"row": place + shift, "side": word, "value": row[side]}
        | {"low": row[f"{side}_low"], "high": row[f"{side}_high"]}
        | {"tip": f"{row['candidate']}, {word}: {sheet.phrase(row, side)}"}
        for place, row in enumerate(shown)
        for (side, word), shift in zip(SIDES.items(), (-0.15, 0.15), strict=True)
    ]
    color = {"field": "side", "type": "nominal", "title": None}
    x, y = _ruler(sheet).encoding("value"), rows_named([row["candidate"] for row in shown])
    both = {"y": y, "color": color | {"scale": {"domain": list(SIDES.values())}}}
    layers = [
        layer(rows, {"type": "rule", "strokeWidth": 2}, x=x | {"field": "low"}, x2="high", **both),
        layer(rows, {"type": "circle", "size": 70, "opacity": 1}, x=x, **both),
    ]
    cut = {"title": f"The {most} largest gaps"} if len(sheet.rows) > most else {}
    return {"layer": layers, "height": 20 + 40 * len(shown), **cut}


def ranking(sheet: GapSheet) -> Spec:
    """Simulated against real, on one scale."""
    ruler = _ruler(sheet)
    across, up = (replace(ruler, title=f"{ruler.title} in {s}") for s in ("reality", "simulation"))
    canvas = Canvas(across, up, (280, 400), 340)
    points, bars = [], []
    for row in sheet.rows:
        x, y = ruler.place(row["real"]), ruler.place(row["sim"])
        if x is None or y is None:
            continue
        tip = f"real {sheet.phrase(row, 'real')}, simulated {sheet.phrase(row, 'sim')}"
        points.append(
            {"x": x, "y": y, "name": row["candidate"], "tip": f"{row['candidate']}: {tip}"}
        )
        for key, side in (("x", "real"), ("y", "sim")):
            low, high = ruler.place(row[f"{side}_low"]), ruler.place(row[f"{side}_high"])
            if low is not None and high is not None:
                bars.append({"x": x, "x2": x, "y": y, "y2": y} | {key: low, f"{key}2": high})
    diagonal = [{"x": end, "y": end} for end in (ruler.low, ruler.high)]
    dashed = {"type": "line", "color": theme.MUTED, "strokeDash": [4, 4], "strokeWidth": 1}
    return canvas.chart(
        [
            layer(diagonal, dashed, **canvas.axes),
            layer(bars, {"type": "rule", "color": theme.FAINT}, x2="x2", y2="y2", **canvas.axes),
            *canvas.names(points if len(points) <= _MOST_NAMED else [], bars),
            layer(points, {"type": "circle", "size": 70, "opacity": 1}, **canvas.axes),
        ]
    )


def _ruler(sheet: GapSheet) -> Ruler:
    """An axis that holds both sides' intervals."""
    columns = [f"{side}{end}" for side in SIDES for end in ("", "_low", "_high")]
    title = sheet.name + (sheet.scale.unit and f" ({sheet.scale.unit})")
    return Ruler.around(title, (row[c] for row in sheet.rows for c in columns), sheet.scale)
