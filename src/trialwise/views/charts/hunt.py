"""The picture of a hunt: for each failure mode, how unusual the inputs that matter have to be."""

from typing import Any

from trialwise.errors import InputError
from trialwise.study.analysis import Analysis
from trialwise.views.charts import theme
from trialwise.views.charts.theme import Spec, label_by_number, layer, literal, stacked
from trialwise.views.numbers import number

MOST_MODES, MOST_INPUTS = 6, 6
"""The panels of the chart, and the bars in each."""


def modes(analysis: Analysis) -> Spec:
    """A panel for each of the largest modes, with a bar for each input, labelled by its value."""
    if analysis.modes.is_empty():
        raise InputError(
            "This analysis has no modes to draw. They take a hunt that found failures."
        )
    rows = analysis.modes.sort("share", descending=True, nulls_last=True, maintain_order=True)
    drawn = rows.unique("mode", keep="first", maintain_order=True).head(MOST_MODES).sort("mode")
    sizes = [z for row in drawn["z"] for z in row[:MOST_INPUTS]]
    pad = (max([0, *sizes]) - min([0, *sizes])) / 6 + 0.1
    domain = [
        min((z - pad for z in sizes if z < 0), default=0),
        max((z + pad for z in sizes if z >= 0), default=0),
    ]
    panels = [
        _panel(row, domain, is_last=index == len(drawn) - 1)
        | {"title": _title(row, rows.filter(mode=row["mode"]).to_dicts(), analysis)}
        for index, row in enumerate(drawn.to_dicts())
    ]
    return stacked(panels) | {"spacing": 14} if len(panels) > 1 else panels[0]


def value_text(value: Any) -> str:
    """An input's value as text, with a float to three digits."""
    return number(value) if isinstance(value, float) else str(value)


def _title(row: dict[str, Any], owners: list[dict[str, Any]], analysis: Analysis) -> Spec:
    several = analysis.estimates["candidate"].n_unique() > 1
    shares = [
        f"{number(owner['share'], 2, percent=True)} of "
        + (f"{owner['candidate']}'s risk" if several else "the risk")
        for owner in owners[:3]
        if owner["share"] is not None
    ]
    text = ": ".join(filter(None, [f"Mode {row['mode']}", ", ".join(shares)]))
    return {"text": literal(text), "fontSize": 13, "frame": "group"}


def _panel(row: dict[str, Any], domain: list[float], is_last: bool) -> Spec:
    names = row["inputs"][:MOST_INPUTS]
    bars: list[dict[str, Any]] = [
        {"row": place, "z": z, "value": value_text(row["scenario"][name])}
        | {"tip": f"{name} = {value_text(row['scenario'][name])}"}
        for place, (name, z) in enumerate(zip(names, row["z"], strict=False))
    ]
    title = "How unusual the input is in the most likely failure, in standard deviations"
    axis = {"title": title if is_last else None, "tickMinStep": 1, "tickCount": 8}
    x = {"field": "z", "type": "quantitative", "scale": {"domain": domain}, "axis": axis}
    labels = {"title": None, "ticks": False, "domain": False, "labelPadding": 8, "labelLimit": 200}
    y = {"field": "row", "type": "ordinal", "axis": labels | {"labelExpr": label_by_number(names)}}
    colour = theme.PALETTE[(row["mode"] - 1) % len(theme.PALETTE)]
    layers = [layer(bars, {"type": "bar", "color": colour, "size": 12}, x=x, y=y)]
    for side, align, shift in ((False, "left", 5), (True, "right", -5)):
        if own := [bar for bar in bars if (bar["z"] < 0) == side]:
            mark = {"type": "text", "align": align, "dx": shift}
            layers.append(layer(own, mark, x=x, y=y, text="value"))
    return {"layer": layers, "width": theme.WIDTH - 120, "height": {"step": 20}}
