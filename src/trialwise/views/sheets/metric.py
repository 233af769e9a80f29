"""What an analysis found on one metric: its rows by name, and its figures in their units."""

import math
import re
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from trialwise.metrics import Measure
from trialwise.study.analysis import Analysis
from trialwise.study.frames import Row
from trialwise.views.document import Cell
from trialwise.views.numbers import Scale, forecast, number
from trialwise.views.sheets.naming import exposure_of, name_of, scale_of
from trialwise.words import plural

Ends = tuple[float | None, float | None, float | None]
"""A value and its interval."""

OPPOSITE = {"better": "worse", "worse": "better"}
"""The verdict of b against a, from that of a against b."""


@dataclass(frozen=True)
class MetricSheet:
    """One metric of an analysis."""

    analysis: Analysis
    measure: Measure

    @property
    def text(self) -> str:
        """As the frames have it."""
        return self.measure.text

    @property
    def name(self) -> str:
        """As a reader sees it."""
        return name_of(self.measure, self.analysis.options)

    @cached_property
    def scale(self) -> Scale:
        """Suits the estimates, or where all of them are 0 the intervals."""
        rows = self.estimates.values()
        values = [row["estimate"] for row in rows]
        if not any(values):
            values = [row["high"] for row in rows] or self.analysis.selection["apparent"].to_list()
        return scale_of(self.measure, self.analysis.options, values)

    @property
    def unit_and_direction(self) -> str:
        """The unit and the direction: `per million miles, lower is better`."""
        direction = {True: "higher is better", False: "lower is better", None: ""}
        return ", ".join(filter(None, [self.scale.unit, direction[self.measure.maximize]]))

    @property
    def axis_title(self) -> str:
        """Such as `stops per million miles (lower is better)`."""
        name, reading = self.name, self.unit_and_direction
        if (
            self.scale.unit
            and (rate := re.fullmatch("(.+) per (?!.* where ).+", name))
            and self.measure.per_exposure
        ):
            name = f"{rate[1]} {self.scale.unit}"
            reading = reading.removeprefix(self.scale.unit).lstrip(", ")
        return f"{name} ({reading})" if reading else name

    def rows(self, frame: str) -> list[Row]:
        """This metric's rows of one of the analysis's frames."""
        found: pl.DataFrame = getattr(self.analysis, frame)
        return found.filter(pl.col("metric") == self.text).to_dicts()

    @property
    def _higher_is_better(self) -> bool:
        """By the objective, or else by the first requirement on the metric."""
        if self.measure.maximize is not None:
            return self.measure.maximize
        return next((not row["below"] for row in self.rows("requirements")), False)

    @cached_property
    def estimates(self) -> dict[str, Row]:
        """By candidate: the best first, and of equals the pick and then the most tested."""
        sign = -1 if self._higher_is_better else 1
        rows, picked = self.rows("estimates"), self.analysis.selection["pick"].to_list()
        rows.sort(key=lambda row: (row["candidate"] not in picked, -(row["size"] or 0)))
        rows.sort(key=lambda row: math.inf if row["estimate"] is None else sign * row["estimate"])
        return {row["candidate"]: row for row in rows}

    @cached_property
    def comparisons(self) -> dict[tuple[str, str], Row]:
        return {(row["a"], row["b"]): row for row in self.rows("comparisons")}

    @property
    def leader(self) -> str:
        return next(iter(self.estimates))

    @cached_property
    def limits(self) -> dict[float, bool]:
        """The limits of its absolute requirements, and whether to stay below each."""
        return {row["limit"]: row["below"] for row in self.rows("requirements") if not row["scale"]}

    def pair(self, a: str, b: str) -> Row | None:
        """Their comparison, whichever of the two it puts first."""
        return self.comparisons.get((a, b)) or self.comparisons.get((b, a))

    def verdict(self, a: str, b: str) -> str:
        """Of a against b: from their comparison, or else from their group letters."""
        if row := self.pair(a, b):
            return str(
                row["verdict"] if row["a"] == a else OPPOSITE.get(row["verdict"], row["verdict"])
            )
        ours, theirs = self.estimates[a], self.estimates[b]
        if ours["group"] and theirs["group"] and set(ours["group"]).isdisjoint(theirs["group"]):
            higher = ours["estimate"] > theirs["estimate"]
            return "better" if higher == self.measure.maximize else "worse"
        return "undecided"

    def difference(self, a: str, b: str) -> Ends:
        """Of a less b, with the interval that agrees with their verdict."""
        row = self.pair(a, b) or {}
        value, low, high = (row.get(k) for k in ("difference", "adjusted_low", "adjusted_high"))
        if row.get("a") == a:
            return value, low, high
        return value and -value, high and -high, low and -low

    def cell(self, row: Row, column: str = "estimate") -> Cell:
        """A row's figure and interval."""
        return self.scale.cell(row[column], row["low"], row["high"])

    def value(self, name: str) -> str:
        """A candidate's estimate, to the digits that the tables show."""
        return self.cell(self.estimates[name]).text

    def against(self, a: str, b: str) -> str:
        """Two estimates: `58 against 200 per million miles`."""
        return self.scale.with_unit(f"{self.value(a)} against {self.value(b)}")

    def gap(self, size: float, digits: int = 2) -> str:
        """The size of a difference, with its unit."""
        return self.scale.differences.amount(abs(size), digits)

    @property
    def margin(self) -> str:
        """The margin of equivalence, with its unit."""
        return self.gap(self.analysis.options.margin[self.text], 6)

    @property
    def weighted(self) -> bool:
        options = self.analysis.options
        return bool(options.weight or options.likelihood_ratio)

    def counts(self, name: str) -> str:
        """The raw counts behind an estimate: `95/100`, or `212 in 3,669,962`."""
        row, joint = self.estimates[name], "/" if self.measure.kind == "probability" else " in "
        return "" if row["events"] is None else number(row["events"]) + joint + number(row["size"])

    def adds_up(self, name: str) -> bool:
        """Whether the raw counts give the estimate, as far as a reader can see."""
        row = self.estimates[name]
        if row["events"] is None or not row["size"]:
            return True
        plain = self.scale.cell(row["events"] / row["size"], row["low"], row["high"])
        return plain.text == self.value(name)

    def more(self, needed: float) -> str:
        """Further testing: `340 more trials`, or `2.1 million more miles`."""
        exposure = exposure_of(self.measure, self.analysis.options)
        if exposure and not exposure[0].isalpha():
            exposure = f"times {exposure}"
        return f"{forecast(needed)} more {exposure or plural('trial', needed)}"
