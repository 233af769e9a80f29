"""Which rows of a sheet are summaries, which may be, and which merely look so.

A label never decides. It only sets how much chance a match of the figures may leave: the odder the
label, the more. Rows that share an odd label, or that end their groups, are judged together.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise
from operator import and_

import numpy as np

from trialwise.stats.arrays import Codes, Floats, Mask
from trialwise.tables.summaries.figures import FigureMatch, match
from trialwise.tables.summaries.sheet import Oddity, Sheet

_PROOF = {"ordinary": (1e-4, 1e-4), "unusual": (0.1, 1e-3), "odd": (0.25, 0.05)}
"""By the label: the chance below which a row goes, if its figures stand out and if they do not."""
_CHANCE_TO_STOP, _CHANCE_TO_REMARK = 0.02, 0.01
"""Short of proof: the chance below which reading stops, and below which there is a caveat."""
_FEWEST_OTHERS = 3
"""A row with an ordinary label cannot be shown to sum up fewer rows."""
MOST_CLOSING = 6
"""Rows at the end of a table that may be a block of summaries."""
_SAMPLE = 8
"""Of many rows or columns, so many are examined."""
Rows = Mask | slice


@dataclass
class Verdicts:
    """By row, what there is to say of it."""

    summaries: dict[int, str] = field(default_factory=dict)
    """With the label that marks each, if any."""
    doubts: dict[int, str] = field(default_factory=dict)
    """Reading stops at these."""
    remarks: dict[int, str] = field(default_factory=dict)
    """These count, with a caveat."""


class Judge:
    """Sorts a sheet's odd rows into summaries, doubtful rows and trials."""

    def __init__(self, sheet: Sheet, baseline: str | None) -> None:
        self._sheet, self._verdicts = sheet, Verdicts()
        self._oddities = [
            o for o in sheet.oddities() if sheet.label(o.column, o.rows[0]) != baseline
        ]
        self._odd, self._gone = np.zeros((2, sheet.size), bool)
        for oddity in self._oddities:
            self._odd[oddity.rows] = True

    def verdicts(self) -> Verdicts:
        # An odd label that many trials carry must not hide them from the totals of the others.
        doubted = [o for o in self._oddities if not self._is_ordinary(o)]
        self._odd[:] = False
        for oddity in doubted:
            self._odd[oddity.rows] = True
        if self._sheet.measured:
            self._judge_ends_of_groups()
        found = [(oddity, self._judge_odd(oddity)) for oddity in doubted]
        for oddity, matches in found:
            for row, each in matches.items():
                if not self._gone[row]:
                    self._judge_rest(oddity, row, each)
        if self._sheet.measured:
            self._judge_ends_of_table()
        said = self._verdicts
        doubts = {row: why for row, why in said.doubts.items() if row not in said.summaries}
        remarks = {r: why for r, why in said.remarks.items() if r not in said.summaries | doubts}
        return Verdicts(said.summaries, doubts, remarks)

    def _is_ordinary(self, oddity: Oddity) -> bool:
        """Whether three or more rows carry the label, and most of a sample sum up nothing."""
        if len(oddity.rows) < 3:
            return False
        sample = oddity.rows[np.unique(np.linspace(0, len(oddity.rows) - 1, _SAMPLE).astype(int))]
        found = [m for row in sample if (m := self._best(row, oddity))]
        is_plain = oddity.is_word and oddity.is_misfit
        is_chance = 2 * len(found) < len(sample) or not found or reduce(and_, found).chance > 0.01
        labels = {self._sheet.label(oddity.column, row) for row in sample}
        # A block of statistics below the table has a label for each.
        is_block = len(labels) == len(oddity.rows) and self._closes(oddity.rows[0])
        return is_chance and not (is_plain and found) and not is_block

    def _judge_odd(self, oddity: Oddity) -> dict[int, FigureMatch | None]:
        """Drop the rows that are proved to be summaries, and give what each matches."""
        sheet = self._sheet
        matches = {int(r): self._best(r, oddity) for r in oddity.rows if not self._gone[r]}
        if found := {row: each for row, each in matches.items() if each}:
            is_trial = not oddity.is_misfit and sheet.has_own_id(oddity.rows[0], oddity.column)
            is_placed = all(map(self._ends_block, list(found)[:_SAMPLE]))
            whole = reduce(and_, found.values())
            recurs = len(found) == len(matches) > 1 and whole.chance < _PROOF["odd"][0]
            is_plain = oddity.is_word and is_placed and (oddity.is_misfit or recurs)
            if is_plain or _is_proof(whole, "odd" if is_placed and not is_trial else "unusual"):
                for row in found:
                    self._drop(row, sheet.label(oddity.column, row))
        return matches

    def _judge_rest(self, oddity: Oddity, row: int, found: FigureMatch | None) -> None:
        """A row with an odd label that no match has proved to be a summary."""
        sheet, column = self._sheet, oddity.column
        label = sheet.label(column, row)
        in_company = self._follows_summary(row) or bool(self._gone[oddity.rows].any())
        if found is None and in_company and self._best(row, oddity):
            self._drop(row, label)  # It sums up the subtotals, which have only now been found.
            return
        who = repr(label) if label else f"the row without a {column!r}"
        is_trial = not oddity.is_misfit and sheet.has_own_id(row, column)
        if found:
            if not oddity.is_word and not in_company and found.chance >= _PROOF["odd"][0]:
                return  # Like any trial, but for its label.
            why = f"{who} has the total or mean of other rows, but that could be chance"
            stops, remarks = (self._closes(row) and not is_trial) or _is_doubt(found), True
        else:
            why = f"{who} looks like a summary, but {self._disagreement(row)}"
            remarks = not is_trial and oddity.is_word and sheet.claims_summary(row, column)
            stops = not is_trial and (in_company or self._is_stale_summary(oddity, row))
        if stops and not sheet.is_empty(row):
            self._verdicts.doubts[row] = why
        elif remarks:
            self._verdicts.remarks[row] = why

    def _is_stale_summary(self, oddity: Oddity, row: int) -> bool:
        """Whether a row that matches nothing has both the label and the place of a summary."""
        sheet, closes, is_far = self._sheet, self._closes(row), self._is_far_beyond(row)
        if not oddity.is_word:
            return closes and is_far
        if oddity.is_misfit:
            return row == 0 or is_far or self._ends_block(row)
        is_apart = is_far or sheet.stands_apart(row, oddity.column)
        return closes and is_apart and sheet.claims_summary(row, oddity.column)

    def _judge_ends_of_groups(self) -> None:
        """Subtotals under ordinary labels: the last or the first row of each run of a label."""
        for starts in self._sheet.run_starts.values():
            ends = pairwise([*starts.tolist(), self._sheet.size])
            runs = [(start, stop) for start, stop in ends if stop - start > _FEWEST_OTHERS]
            self._judge_ordinary([(b - 1, slice(a, b - 1)) for a, b in runs], together=False)
            self._judge_ordinary([(a, slice(a + 1, b)) for a, b in runs], together=False)

    def _judge_ends_of_table(self) -> None:
        """Ordinary labels again: the closing rows, the first, and the largest wherever it is."""
        rows = np.flatnonzero(~(self._odd | self._gone))
        if len(rows) <= _FEWEST_OTHERS:
            return
        values = next(iter(self._sheet.measured.values()))[rows]
        if np.mean(values == values[-1]) < 0.25 or len(self._sheet.measured) > 1:
            for count in range(min(MOST_CLOSING, len(rows) - _FEWEST_OTHERS), 0, -1):
                above = self._plain_but(rows[-count:])
                if self._judge_ordinary([(row, above) for row in rows[-count:]], together=True):
                    break
        for row in {rows[0], rows[np.nan_to_num(np.abs(values)).argmax()]} - {rows[-1]}:
            tries = 1 if row == rows[0] else len(rows)
            if not self._gone[row]:
                self._judge_ordinary([(row, self._plain_but(row))], together=True, tries=tries)

    def _judge_ordinary(
        self, cases: list[tuple[int, Rows]], together: bool, tries: int = 1
    ) -> bool:
        """Rows, each with those it may sum up. If not `together`, half of them must match."""
        found: dict[int, FigureMatch] = {}
        for tried, (row, others) in enumerate(cases, 1):
            each = (
                None
                if self._odd[row]
                else self._match(row, others, "" if together and found else None)
            )
            if each and (each.stands_out or each.chance < 0.1) and self._is_not_zero(row):
                found[int(row)] = each
            elif together or (tried >= 3 and 2 * len(found) < tried):
                return False
        if not found or 2 * len(found) < len(cases):
            return False
        whole = reduce(and_, found.values()) & FigureMatch(
            tries * math.comb(len(cases), len(found)), False
        )
        kind = "unusual" if all(map(self._sheet.is_unusual, list(found)[:_SAMPLE])) else "ordinary"
        for row in found:
            why = "this row has the total or mean of other rows, but that could be chance"
            if _is_proof(whole, kind):
                self._drop(row, "")
            elif _is_doubt(whole) or (kind == "unusual" and whole.chance < _CHANCE_TO_REMARK):
                self._verdicts.doubts[row] = why
            elif whole.chance < _CHANCE_TO_REMARK or (whole.stands_out and tries == 1):
                self._verdicts.remarks[row] = why
        return _is_proof(whole, kind)

    def _best(self, row: int, oddity: Oddity) -> FigureMatch | None:
        """The least likely match of an odd row with any rows that it could be summing up."""
        label = self._sheet.label(oddity.column, row) if oddity.is_word else ""
        best = None
        for others in self._groups(row):
            if (found := self._match(row, others, label)) is not None:
                best = found if best is None or found.chance < best.chance else best
                if best.chance < 1e-3:
                    break
        return best

    def _groups(self, row: int) -> Iterator[Rows]:
        """The block above, all rows, those that share a label, the block below, the subtotals."""
        plain = self._plain_but(row)
        above, below = np.flatnonzero(plain[:row]), row + np.flatnonzero(plain[row:])
        if len(above):
            start = np.flatnonzero(~plain[: above[-1]])
            yield slice(start[-1] + 1 if len(start) else 0, above[-1] + 1)
        yield plain
        yield from (plain & alike for alike in self._sheet.sharing_labels(row))
        if len(below):
            stop = np.flatnonzero(~plain[below[0] :])
            yield slice(below[0], below[0] + stop[0] if len(stop) else None)
        earlier = np.arange(self._sheet.size) < row
        yield self._gone & earlier
        yield ~self._gone & earlier  # Trials may have odd labels too.

    def _match(self, row: int, others: Rows, label: str | None) -> FigureMatch | None:
        """Every measured figure that the row has must match; further ones add to the evidence."""
        sheet, found = self._sheet, []
        figures = [*sheet.measured.values(), *sheet.further.values()] if label is not None else []

        def match_in(values: Floats) -> FigureMatch | None:
            weights = [np.nan_to_num(w[others]) for w in figures[:_SAMPLE] if w is not values]
            return match(values[row], values[others], label, weights)

        for values in sheet.measured.values():
            if math.isfinite(values[row]):
                if (each := match_in(values)) is None:
                    return None
                found.append(each)
        if not found and label is None:
            return None
        given = [values for values in sheet.further.values() if math.isfinite(values[row])]
        further = list(filter(None, map(match_in, given)))
        if label is None and 2 * len(further) < len(given) and not reduce(and_, found).stands_out:
            return None
        return reduce(and_, found + further) if found or further else None

    def _drop(self, row: int, label: str) -> None:
        self._gone[row] = True
        self._verdicts.summaries[row] = label

    def _plain_but(self, rows: Codes | int) -> Mask:
        plain = ~(self._odd | self._gone)
        plain[rows] = False
        return plain

    def _closes(self, row: int) -> bool:
        """Whether only odd rows follow it, in the table."""
        return bool((self._odd | self._gone)[row:].all())

    def _ends_block(self, row: int) -> bool:
        """Whether it stands where summaries do: last in the table or in a group."""
        plain = np.flatnonzero(self._plain_but(row)[row:])
        starts = self._sheet.run_starts.values()
        return not len(plain) or any(row + plain[0] in each for each in starts)

    def _follows_summary(self, row: int) -> bool:
        plain = np.flatnonzero(self._plain_but(row)[:row])
        return self._closes(row) and bool(self._gone[plain[-1] if len(plain) else 0 : row].any())

    def _is_not_zero(self, row: int) -> bool:
        return any(abs(values[row]) > 0 for values in self._sheet.measured.values())

    def _is_far_beyond(self, row: int) -> bool:
        plain = self._plain_but(row)
        pairs = ((v[row], np.nan_to_num(v[plain])) for v in self._sheet.measured.values())
        return any(value > 2 * others.max(initial=0) > 0 for value, others in pairs)

    def _disagreement(self, row: int) -> str:
        plain = self._plain_but(row)
        for name, values in self._sheet.measured.items():
            others = values[plain & np.isfinite(values)]
            if len(others) and math.isfinite(values[row]) and not match(values[row], others, ""):
                lacking = int(plain.sum()) - len(others)
                return (
                    f"its {name}, {values[row]:g}, is neither the total ({others.sum():g}) nor the "
                    f"mean ({others.mean():g}) of the {len(others):,} other rows"
                ) + f" that have a number ({lacking:,} more do not)" * bool(lacking)
        return "it has no figure that shows it to be one"


def _is_proof(found: FigureMatch, label: str) -> bool:
    return found.chance < _PROOF[label][0 if found.stands_out else 1]


def _is_doubt(found: FigureMatch) -> bool:
    return found.stands_out and found.chance < _CHANCE_TO_STOP
