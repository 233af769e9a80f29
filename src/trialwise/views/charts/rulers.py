"""Axes for metrics: in the scale of their tables, and logarithmic where rates span decades."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from trialwise.views.charts.theme import INK, Spec, label_by_number, lines, literal
from trialwise.views.numbers import Scale
from trialwise.views.sheets.metric import MetricSheet

_LOG_FROM = 30
"""The ratio of largest to smallest estimate from which an axis is logarithmic."""
_PADDING = 0.06
"""The room at each end of a linear axis, as a share of its range."""
_NAME_WIDTH = 18
"""The characters in one line of a row's name."""
_VERTICAL_TITLE_WIDTH = 54
"""The characters in one line of a vertical axis's title."""


@dataclass(frozen=True)
class Ruler:
    """A numeric axis with known ends. With `zero`, the low end of a log axis stands for 0."""

    title: str
    low: float
    high: float
    scale: Scale
    log: bool = False
    zero: bool = False

    @classmethod
    def around(cls, title: str, values: Iterable[float | None], scale: Scale) -> "Ruler":
        """A linear axis with a little room at each end."""
        finite = _finite(values) or [0]
        low, high = min(finite), max(finite)
        room = _PADDING * ((high - low) or abs(high) or 1)
        return cls(title, low - room, high + room, scale)

    @classmethod
    def of(cls, metric: MetricSheet, names: Iterable[str], more: Iterable[str] = ()) -> "Ruler":
        """An axis for these candidates' intervals, the estimates of `more`, and any limits."""
        rows = [metric.estimates[name] for name in names]
        rows += [metric.estimates[name] | {"low": None, "high": None} for name in more]
        title = metric.axis_title
        values = _finite(
            [*(row[key] for row in rows for key in ("estimate", "low", "high")), *metric.limits]
        )
        typical = [v for v in _finite(row["estimate"] for row in rows) if v > 0]
        rare = metric.measure.kind == "rate" or (
            metric.measure.kind == "probability" and not metric.measure.maximize
        )
        if not (rare and typical and max(typical) >= _LOG_FROM * min(typical)):
            return cls.around(title, values, metric.scale)
        zero = min(values) <= 0
        low = min(value for value in values if value >= min(typical) / 1000)
        low = 10 ** math.floor(math.log10(low / 2)) if zero else low / 1.3
        return cls(f"{title} on a log scale", low, max(values) * 1.3, metric.scale, True, zero)

    def place(self, value: float | None) -> float | None:
        """The value, or the end of the axis that it lies beyond."""
        return None if value is None else min(max(value, self.low), self.high)

    def share(self, value: float) -> float:
        """How far along the axis a value lies, from 0 to 1."""
        scale, value = math.log if self.log else float, min(max(value, self.low), self.high)
        return (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))

    def at(self, share: float) -> float:
        """The value that lies so far along the axis."""
        if self.log:
            return float(self.low * (self.high / self.low) ** share)
        return self.low + share * (self.high - self.low)

    def encoding(self, field: str, vertical: bool = False) -> Spec:
        """The channel that puts a field on this axis."""
        label = f"format(datum.value * {self.scale.factor}, ',.9~r') + '{self.scale.sign}'"
        if self.zero:
            label = f"datum.value < {1.01 * self.low} ? '0' : {label}"
        title: str | list[str] = literal(self.title)
        if vertical and len(title) > _VERTICAL_TITLE_WIDTH:
            name, bracket, reading = self.title.rpartition(" (")
            parts = filter(None, [name, bracket.strip() + reading])
            title = [line for part in parts for line in lines(part, _VERTICAL_TITLE_WIDTH)]
        axis: Spec = {"title": title, "labelExpr": label, "tickCount": 6}
        axis |= {"labelOverlap": "greedy", "labelSeparation": 8}
        scale: Spec = {"domain": [self.low, self.high], "nice": False}
        scale |= {"type": "log"} if self.log else {"zero": False}
        if self.log:
            axis |= {"values": self._ticks(), "tickCount": 100}
        return {"field": field, "type": "quantitative", "scale": scale, "axis": axis}

    def _ticks(self) -> list[float]:
        decades = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
        steps = (1, 3) if len(decades) <= 5 and not self.zero else (1,)
        ticks = (step * 10.0**decade for decade in decades for step in steps)
        return [tick for tick in ticks if 0.99 * self.low <= tick <= self.high]


def rows_named(names: list[str], field: str = "row", room: float = 0.5) -> Spec:
    """The channel for rows 0, 1, 2 and so on from the top, labelled with these names.

    Numbers let a mark lie between rows, and keep users' text out of Vega's keys.
    """
    labels = label_by_number(names, _NAME_WIDTH)
    axis: Spec = {"values": list(range(len(names))), "labelExpr": labels, "title": None}
    axis |= {"ticks": False, "domain": False, "grid": False, "labelOverlap": False}
    axis |= {"labelPadding": 8, "labelColor": INK, "tickCount": len(names)}
    axis |= {"labelLineHeight": 12, "labelOffset": {"expr": f"6 - 6 * length({labels})"}}
    scale = {"domain": [len(names) - 0.5, -room], "nice": False, "zero": False}
    return {"field": field, "type": "quantitative", "scale": scale, "axis": axis}


def _finite(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None and math.isfinite(value)]
