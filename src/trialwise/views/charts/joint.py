"""A kernel density of several columns, over two of them."""

from typing import Any

import numpy as np

from trialwise.errors import InputError, suggest
from trialwise.stats.density.joint import JointKde
from trialwise.views.charts import theme
from trialwise.views.charts.rulers import Ruler
from trialwise.views.charts.theme import Spec, layer, literal
from trialwise.views.numbers import Scale

_CELLS = 60
"""Along each axis of the image."""
_MOST_DOTS = 500
"""Rows of the data that are drawn over it."""


def chart(result: Any, **options: Any) -> Spec | None:
    """The chart of a `JointKde`, and None for anything else."""
    return _density(result, **options) if isinstance(result, JointKde) else None


def _density(fit: JointKde, x: str | int = 0, y: str | int = 1) -> Spec:
    names = fit.columns or [f"column {i}" for i in range(fit.data.shape[1])]
    pair = [_position(given, list(names)) for given in (x, y)]
    if pair[0] == pair[1]:
        raise InputError(f"x and y are both {names[pair[0]]!r}. Give two different columns.")
    margin = fit.marginal(pair)
    reach = np.outer([-2, 2], np.sqrt(np.diag(margin.covariance)))
    ends = (np.quantile(margin.data, [0.002, 0.998], axis=0) + reach).clip(*margin.bounds)
    across, up = np.linspace(ends[0], ends[1], _CELLS + 1).T
    heights = margin.pdf(np.stack(np.meshgrid(*((e[1:] + e[:-1]) / 2 for e in (across, up))), -1))
    cells = [
        {"x": across[j], "x2": across[j + 1], "y": up[i], "y2": up[i + 1], "density": heights[i, j]}
        for i, j in np.argwhere(heights > heights.max() / 200)
    ]
    axes = {
        field: Ruler(names[column], low, high, Scale()).encoding(field)
        for field, column, (low, high) in zip("xy", pair, ends.T.tolist(), strict=True)
    }
    shade: Spec = {"field": "density", "type": "quantitative", "legend": None}
    shade["scale"] = {"range": [theme.GREY_WASH, theme.ACCENT], "zero": True}
    dots = [
        {"x": a, "y": b} for a, b in margin.data[:: 1 + len(margin.data) // _MOST_DOTS].tolist()
    ]
    dot = {"type": "circle", "size": 6, "color": theme.INK, "opacity": 0.4, "clip": True}
    layers = [
        layer(cells, {"type": "rect"}, x2="x2", y2="y2", fill=shade, stroke=shade, **axes),
        layer(dots, dot, **axes),
    ]
    return {"layer": layers, "title": literal(repr(fit)), "width": 420, "height": 380}


def _position(given: str | int, names: list[str]) -> int:
    if given in names:
        return names.index(str(given))
    if given in range(len(names)):
        return int(given)
    raise InputError(f"There is no column {given!r}. {suggest(str(given), names)}")
