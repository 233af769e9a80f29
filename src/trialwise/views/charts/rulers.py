"""Axes for metrics: per cent where that fits, and logarithmic where rates span decades."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from trialwise.views.analysis.sheet import MetricSheet, Sheet
from trialwise.views.charts.theme import INK, label_by_number, literal

_LOG_FROM = 30
"""The ratio of largest to smallest estimate from which an axis is logarithmic."""
_PADDING = 0.06


@dataclass(frozen=True)
class Ruler:
    """A numeric axis with known ends. With `zero`, the low end of a log axis stands for 0."""

    title: str
    low: float
    high: float
    percent: bool = False
    log: bool = False
    zero: bool = False

    @classmethod
    def around(cls, title: str, values: Iterable[float | None], percent: bool = False) -> "Ruler":
        """A linear axis with a little room at each end."""
        finite = _finite(values) or [0]
        low, high = min(finite), max(finite)
        room = _PADDING * ((high - low) or abs(high) or 1)
        return cls(title, low - room, high + room, percent)

    @classmethod
    def of(cls, metric: MetricSheet, names: Iterable[str], more: Iterable[float] = ()) -> "Ruler":
        """An axis that holds these candidates' intervals, and `more`."""
        rows = [metric.estimates[name] for name in names]
        title = metric.text + (metric.direction and f" · {metric.direction}")
        values = _finite(
            [*(row[key] for row in rows for key in ("estimate", "low", "high")), *more]
        )
        typical = [v for v in _finite(row["estimate"] for row in rows) if v > 0]
        rare = metric.measure.kind == "rate" or (metric.percent and not metric.measure.maximize)
        if not (rare and typical and max(typical) >= _LOG_FROM * min(typical)):
            return cls.around(title, values, metric.percent)
        zero = min(values) <= 0
        low = min(value for value in values if value >= min(typical) / 1000)
        low = 10 ** math.floor(math.log10(low / 2)) if zero else low / 1.3
        return cls(f"{title} · log scale", low, max(values) * 1.3, metric.percent, True, zero)

    def place(self, value: float | None) -> float | None:
        """The value, or the end of the axis that it lies beyond."""
        return None if value is None else min(max(value, self.low), self.high)

    def share(self, value: float) -> float:
        """How far along the axis a placed value lies, from 0 to 1."""
        scale = math.log if self.log else float
        return (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))

    def encoding(self, field: str) -> Any:
        """The channel that puts a field on this axis."""
        axis: dict[str, Any] = {"format": ".9~p" if self.percent else ",.9~g", "tickCount": 6}
        axis |= {"title": literal(self.title), "labelOverlap": "greedy", "labelSeparation": 8}
        scale = {"domain": [self.low, self.high], "nice": False}
        scale |= {"type": "log"} if self.log else {"zero": False}
        if self.log:
            axis |= {"values": self._ticks(), "tickCount": 100}
        if self.zero:
            axis["labelExpr"] = f"datum.value < {1.01 * self.low} ? '0' : datum.label"
        return {"field": field, "type": "quantitative", "scale": scale, "axis": axis}

    def _ticks(self) -> list[float]:
        decades = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
        steps = (1, 3) if len(decades) <= 5 and not self.zero else (1,)
        ticks = (step * 10.0**decade for decade in decades for step in steps)
        return [tick for tick in ticks if 0.99 * self.low <= tick <= self.high]


def rows_named(sheet: Sheet, names: list[str], field: str = "row", room: float = 0.5) -> Any:
    """The channel for rows 0, 1, 2 and so on from the top, labelled with these names.

    Numbers let a mark lie between rows, and keep users' text out of Vega's keys.
    """
    labels = label_by_number(map(sheet.short, names))
    axis: dict[str, Any] = {"values": list(range(len(names))), "labelExpr": labels, "title": None}
    axis |= {"ticks": False, "domain": False, "grid": False, "labelOverlap": False}
    axis |= {"labelPadding": 8, "labelColor": INK, "tickCount": len(names)}
    scale = {"domain": [len(names) - 0.5, -room], "nice": False, "zero": False}
    return {"field": field, "type": "quantitative", "scale": scale, "axis": axis}


def limits(metric: MetricSheet) -> dict[str, tuple[float, bool]]:
    """The metric's absolute requirements: each one's limit, and whether to stay below it."""
    rows = [row for row in metric.rows("requirements") if not row["scale"]]
    return {row["requirement"]: (row["limit"], row["below"]) for row in rows}


def _finite(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None and math.isfinite(value)]
