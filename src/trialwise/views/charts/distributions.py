"""Where single values lie: two samples' distribution functions, or one column's histogram."""

from collections.abc import Mapping

import numpy as np

from trialwise.stats.arrays import Array
from trialwise.views.charts import theme
from trialwise.views.charts.rulers import Ruler
from trialwise.views.charts.theme import Spec, layer
from trialwise.views.document import visible
from trialwise.views.numbers import PERCENT, Scale, number

_FAR = 20
"""An axis turns logarithmic when the whole range is so many times the 10% to 90% range."""


def ecdfs(samples: Mapping[str, tuple[Array, Array]], title: str, noun: str = "values") -> Spec:
    """Each sample's values and the share at or below each, with a dot where values lie.

    It needs no bins, so it shows nothing where no value is, and a spike is only a tall step.
    """
    pooled = np.sort(np.concatenate([values for values, _ in samples.values()]))
    x = _axis(pooled, title)
    y = Ruler(f"share of {noun} at or below", 0, 1, PERCENT).encoding("share", vertical=True)
    steps, dots = [], []
    for name, (values, shares) in samples.items():
        own = [
            {"series": name, "x": value, "share": round(share, 4)}
            for value, share in zip(values.tolist(), shares.tolist(), strict=True)
        ]
        steps += [own[0] | {"share": 0}, *own]
        dots += [
            row | {"tip": f"{name}: {row['share']:.0%} at or below {number(row['x'], 4)}"}
            for row in own
        ]
    names = [visible(name) for name in samples]
    color = {"field": "series", "type": "nominal", "title": None, "scale": {"domain": names}}
    line = {"type": "line", "interpolate": "step-after", "strokeWidth": 1.2}
    ordered = [row | {"step": step} for step, row in enumerate(steps)]
    return {
        "layer": [
            layer(ordered, line, x=x, y=y, color=color, order="step"),
            layer(dots, {"type": "circle", "size": 22, "opacity": 1}, x=x, y=y, color=color),
        ]
    }


def histogram(edges: Array, masses: Array, curve: tuple[Array, Array] | None, title: str) -> Spec:
    """Exactly these bins, under a smooth density."""
    x = _axis(edges, title)
    y = {"field": "y", "type": "quantitative", "title": "density", "axis": {"tickCount": 5}}
    bins = [
        {"x": low, "x2": high, "y": mass / (high - low)}
        | {"tip": f"{number(low, 4)} to {number(high, 4)}: {number(mass, 2, percent=True)}"}
        for low, high, mass in zip(
            edges[:-1].tolist(), edges[1:].tolist(), masses.tolist(), strict=True
        )
    ]
    bar = {"type": "rect", "fill": theme.WASH, "stroke": theme.FAINT, "strokeWidth": 0.6}
    layers = [layer(bins, bar, x=x, x2="x2", y=y, y2={"datum": 0})]
    if curve:
        rows = ({"x": at, "y": height} for at, height in np.transpose(curve).tolist())
        layers.append(layer(rows, {"type": "line", "clip": True}, x=x, y=y))
    return {"layer": layers}


def _axis(values: Array, title: str) -> Spec:
    """It holds every one of these sorted values. Where a few lie far out, it is squeezed there."""
    ends = values[[0, -1]].tolist()
    low, high = np.quantile(values, [0.1, 0.9], method="nearest").tolist()
    channel = Ruler.around(title, ends, Scale.of("mean", [low, high])).encoding("x")
    if 0 < _FAR * (high - low) < ends[1] - ends[0]:
        bulk = max(abs(low), abs(high))
        powers = 10.0 ** np.arange(np.floor(np.log10(bulk)), np.log10(max(map(abs, ends))) + 1)
        channel["scale"] = {"type": "symlog", "constant": bulk / 2, "domain": ends, "padding": 12}
        channel["axis"]["values"] = [*(-powers[::-1]).tolist(), 0, *powers.tolist()]
        channel["axis"]["title"] += "(log scale far from 0)"
    return channel
