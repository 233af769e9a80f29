"""What a comparison of simulation with reality found on one metric."""

from dataclasses import dataclass, replace
from functools import cached_property

from trialwise.metrics import Measure
from trialwise.study.fidelity.result import Fidelity as Fidelity
from trialwise.study.frames import Row
from trialwise.views.document import Cell
from trialwise.views.numbers import Scale
from trialwise.views.sheets.naming import name_of, scale_of

SIDES = {"sim": "simulated", "real": "real"}
"""The prefix of each side's columns, and its name in a report."""


@dataclass(frozen=True)
class GapSheet:
    """One metric's gaps."""

    result: Fidelity
    measure: Measure

    @property
    def text(self) -> str:
        return self.measure.text

    @property
    def name(self) -> str:
        return name_of(self.measure, self.result.options)

    @cached_property
    def overall(self) -> Row:
        return self.result.overall.filter(metric=self.text).row(0, named=True)

    @cached_property
    def rows(self) -> list[Row]:
        """One for each candidate."""
        return self.result.gaps.filter(metric=self.text).to_dicts()

    @cached_property
    def scale(self) -> Scale:
        values = [row[side] for row in self.rows for side in SIDES]
        if not any(values):
            values = [row[f"{side}_high"] for row in self.rows for side in SIDES]
        return scale_of(self.measure, self.result.options, values)

    def cell(self, row: Row, side: str) -> Cell:
        """One side's estimate and interval."""
        return self.scale.cell(row[side], row[f"{side}_low"], row[f"{side}_high"])

    def adds_up(self, row: Row, side: str) -> bool:
        """Whether so many events of so many trials give that side's estimate."""
        if self.measure.kind != "probability" or not row[f"{side}_n"]:
            return False
        plain = row | {side: row[f"{side}_events"] / row[f"{side}_n"]}
        return self.cell(plain, side).text == self.cell(row, side).text

    def phrase(self, row: Row, side: str) -> str:
        return self.scale.phrase(self.cell(row, side))

    def gap(self, row: Row) -> Cell:
        """Simulated less real, with the interval that agrees with the verdict."""
        scale = self.scale.differences
        cell = scale.cell(row["gap"], row["adjusted_low"], row["adjusted_high"])
        return replace(cell, text="+" * ((row["gap"] or 0) > 0) + scale.with_unit(cell.text))


def gap_sheets(result: Fidelity) -> dict[str, GapSheet]:
    """By the text of each metric."""
    return {measure.text: GapSheet(result, measure) for measure in result.measures}
