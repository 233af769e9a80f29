"""Both sides' trials over the two columns that differ most, and the regions that one side lacks."""

import numpy as np
import polars as pl

from trialwise.study.fidelity.scatter import Scatter
from trialwise.views.charts import theme
from trialwise.views.charts.rulers import Ruler, rows_named
from trialwise.views.charts.theme import Spec, layer, literal
from trialwise.views.numbers import Scale
from trialwise.views.sheets.fidelity import SIDES

_MOST_LABELS = 10
"""Strips along an axis. Rarer labels share the last."""
_FEW_VALUES = 6
"""A column of numbers with no more values than this is drawn as labels."""


class _Axis:
    """Numbers on a ruler; or labels, dates and few values, each with a strip of its own."""

    def __init__(self, values: pl.Series, field: str, is_real: list[bool]) -> None:
        self.name, self.ruler = values.name, None
        if values.dtype.is_numeric() and values.n_unique() > _FEW_VALUES:
            numbers = values.to_numpy()
            ends = np.quantile(numbers[np.isfinite(numbers)], [0.001, 0.999]).tolist()
            self.ruler = Ruler.around(values.name, ends, Scale.of("mean", ends))
            self.places = [self.ruler.place(value) for value in values]
            self.channel = self.ruler.encoding(field, vertical=field == "y")
            return
        labels, names = _labels(values)
        jitter = np.random.default_rng(ord(field)).uniform(0.02, 0.36, len(values))
        jitter *= np.where(is_real, 1, -1)  # The two sides lie beside each other.
        strips = labels.replace_strict(names, range(len(names))).to_numpy()
        self.places = (strips + jitter).round(2).tolist()
        self.channel = rows_named(names, field)
        self.channel["axis"] |= {"title": literal(values.name), "labelOffset": 0}
        if field == "x":
            self.channel["scale"]["domain"] = [-0.5, len(names) - 0.5]


def _labels(values: pl.Series) -> tuple[pl.Series, list[str]]:
    """Each value's label, and the labels in order."""
    if values.dtype == pl.Datetime:
        forms = ("%Y-%m-%d %H:%M", "%Y-%m-%d", "%Y-%m", "%Y")
        texts = [values.dt.strftime(form) for form in forms]
        labels = next((text for text in texts if text.n_unique() <= 2 * _MOST_LABELS), texts[-1])
    else:
        labels = values.cast(pl.String).str.strip_suffix(".0")
    labels = labels.fill_null("(empty)").alias("label")
    names = labels.gather(values.arg_sort()).unique(maintain_order=True).to_list()
    if len(names) > _MOST_LABELS and values.dtype == pl.String:
        counts = labels.value_counts().sort("count", "label", descending=[True, False])
        names = [*counts["label"][: _MOST_LABELS - 1], "(others)"]
        labels = labels.set(~labels.is_in(names), "(others)")
    return labels, names


def both_sides(scatter: Scatter) -> Spec:
    """A dot for each trial of a sample."""
    sides = [SIDES["real" if is_real else "sim"] for is_real in scatter.is_real]
    columns = [*scatter.columns, pl.Series("", [""] * len(sides))][:2]
    x, y = (_Axis(values, f, scatter.is_real) for values, f in zip(columns, "xy", strict=True))
    rows = [
        {"x": across, "y": up, "side": side}
        for across, up, side in zip(x.places, y.places, sides, strict=True)
    ]
    color: Spec = {
        "field": "side",
        "type": "nominal",
        "title": None,
        "legend": {"symbolOpacity": 1, "symbolType": "circle"},
    }
    color |= {"scale": {"domain": list(SIDES.values())}}
    dot = {"type": "circle", "size": 16 if len(rows) > 400 else 36, "opacity": 0.55}
    layers = [layer(rows, dot, x=x.channel, y=y.channel, color=color)]
    if x.ruler and y.ruler and scatter.boxes:
        boxes = [
            {
                field + end: ruler.place(limit)
                for field, name, ruler in (("x", x.name, x.ruler), ("y", y.name, y.ruler))
                for end, limit in zip(("", "2"), box.get(name, (-np.inf, np.inf)), strict=True)
            }
            | {"side": SIDES["real" if more_real else "sim"]}
            for box, more_real in scatter.boxes
        ]
        shade = {"type": "rect", "opacity": 0.12}
        layers.insert(
            0, layer(boxes, shade, x=x.channel, x2="x2", y=y.channel, y2="y2", color=color)
        )
    return {"layer": layers, "width": theme.WIDTH, "height": 360 if y.name else 120}
