"""One metric's learning curves, as a report shows them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from trialwise.study.frames import Row
from trialwise.views.sheets.metric import MetricSheet

MOST_CURVES = 8
"""The most candidates in one chart, which is the number of colours in the palette."""


@dataclass(frozen=True)
class CurveSheet:
    """One metric's learning curves, arranged for wording and charts."""

    metric: MetricSheet

    @cached_property
    def curves(self) -> dict[str, list[Row]]:
        """The rows of each candidate, the best first."""
        found = {n: [*g] for n, g in groupby(self.metric.rows("curves"), lambda r: r["candidate"])}
        return {name: found[name] for name in self.metric.estimates if name in found}

    @cached_property
    def steps(self) -> list[float]:
        return [row["step"] for row in next(iter(self.curves.values()), [])]

    @property
    def subject(self) -> str:
        """What is drawn, which is the value inside a metric such as `auc(reward)`."""
        columns = self.metric.measure.columns
        return columns[0] if len(columns) == 1 and "(" in self.metric.name else self.metric.name

    @property
    def statistic(self) -> str:
        is_robust = next(iter(self.curves.values()))[0]["statistic"] == "iqm"
        return "interquartile mean" if is_robust else "mean"

    @property
    def has_bands(self) -> bool:
        return any(rows[0]["low"] is not None for rows in self.curves.values())

    @cached_property
    def leads(self) -> list[tuple[str, float, float]]:
        """Each unbroken stretch in which a candidate is shown to lead: who, from and to."""
        stretches = [
            (name, [row["step"] for row in stretch])
            for name, rows in self.curves.items()
            for leads, stretch in groupby(rows, lambda row: row["leads"])
            if leads
        ]
        return sorted(((name, at[0], at[-1]) for name, at in stretches), key=lambda lead: lead[1])


def distinct(metrics: list[MetricSheet]) -> list[CurveSheet]:
    """One for each different set of curves, since `final(x)` and `auc(x)` share theirs."""
    found: dict[object, CurveSheet] = {}
    for metric in metrics:
        if values := tuple(metric.analysis.curves.filter(metric=metric.text)["estimate"]):
            found.setdefault(values, CurveSheet(metric))
    return list(found.values())
