"""Find the summary rows of one source, as its batches go by."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from trialwise.errors import InputError
from trialwise.stats.arrays import Floats
from trialwise.tables.batches import Batch, stacked
from trialwise.tables.gathering.inputs import Part
from trialwise.tables.labels import Codebook
from trialwise.tables.plan import ReadingPlan
from trialwise.tables.sharing import shareable_text
from trialwise.tables.summaries.figures import last_digit
from trialwise.tables.summaries.judging import MOST_CLOSING, Judge, Verdicts
from trialwise.tables.summaries.sheet import SUMMARY_WORD, Sheet, naming_columns

MOST_COLUMNS = 24
"""Of a small table, so many columns are searched for evidence, whether in use or not."""


class Summaries:
    """A small source comes as one batch. A large one is judged whole if a batch looks suspect."""

    def __init__(self, part: Part, plan: ReadingPlan) -> None:
        self._part, self._plan, source = part, plan, part.source
        own = [name for name, spelled in part.spelling.items() if source.is_scalar(spelled)]
        self._is_on = source.may_hold_summaries and not plan.options.keep_summaries
        self._measured = [name for name in plan.measured if name in own]
        conditions = [name for name in plan.options.conditions if name in own]
        numbers = [name for name in conditions if not source.is_text(part.spelling[name])]
        self._naming = naming_columns(
            own, plan.labels, [*plan.measured, plan.weight or "", *numbers]
        )
        # A flag such as `summary` is often the last column.
        further = [] if source.large else own[: MOST_COLUMNS - 4] + own[-4:]
        self.columns = list(dict.fromkeys(self._naming + further)) * self._is_on
        """The columns that the evidence is in, besides those in use."""
        self.is_one_batch = False
        self._verdicts: Verdicts | None = None
        self._totals = {name: np.zeros(2) for name in self._measured}

    def find(self, batch: Batch, codebooks: Iterable[Codebook]) -> dict[int, str]:
        """The lines of the summaries, each with the label that marks it, if any."""
        if self._verdicts is None and self._is_on and len(batch):
            columns = list(dict.fromkeys(self.columns + self._measured))
            own = replace(batch, cells={name: batch.cells[name] for name in columns})
            if self.is_one_batch:
                self._verdicts = self._judge(own)
            elif self._ends_in_summary(own) or (
                self._has_odd_label(batch, codebooks) and self._judge(own) != Verdicts()
            ):
                again = self._part.batches(columns, self._measured, batch.decimal)
                self._verdicts = self._judge(stacked(list(again))[0])
        return self._verdicts.summaries if self._verdicts else {}

    def doubts_about(self, batch: Batch) -> list[str]:
        """Stop if one of these rows, which are about to count, may be a summary. Else, caveats."""
        if self._verdicts is None or not (self._verdicts.doubts or self._verdicts.remarks):
            return []
        doubts, remarks = self._verdicts.doubts, self._verdicts.remarks
        if len(rows := np.flatnonzero(np.isin(batch.lines, list(doubts)))):
            more = f" The same goes for {len(rows) - 1} more above it." * (len(rows) > 1)
            raise InputError(
                f"{batch.place(rows[-1])}: {doubts[batch.lines[rows[-1]]]}.{more} If rows are "
                "missing, add them. Else give `drop_summaries=True` to leave such rows out, or "
                "`keep_summaries=True` to count them as trials."
            )
        return [
            f"{batch.place(row)}: {shareable_text(remarks[batch.lines[row]])}. It counts as a "
            "trial; if it is none, give `drop_summaries=True`."
            for row in np.flatnonzero(np.isin(batch.lines, list(remarks)))[:3]
        ]

    def _judge(self, batch: Batch) -> Verdicts:
        """By line."""
        # Bare numbers in memory were computed; nobody typed a total below them.
        if len(batch) < 2 or not (self._naming or batch.source.files):
            return Verdicts()
        sheet = Sheet(batch, self._measured, self._naming)
        found = Judge(sheet, self._plan.options.baseline).verdicts()
        summaries, doubts, remarks = (
            {int(batch.lines[row]): text for row, text in by_row.items()}
            for by_row in (found.summaries, found.doubts, found.remarks)
        )
        if self._plan.options.drop_summaries:
            summaries |= dict.fromkeys(doubts | remarks, "")
        return Verdicts(summaries, doubts, remarks)

    def _has_odd_label(self, batch: Batch, codebooks: Iterable[Codebook]) -> bool:
        """Whether a few rows, but not many, have a blank or a summary word for a name."""
        known = {
            name: codebook for codebook in codebooks for name in codebook.columns if codebook.size
        }
        for name in self._naming:
            cells = batch.cells[name]
            odd = cells.null_count()
            if cells.dtype in (pl.String, pl.Categorical, pl.Enum):
                if name in known:
                    new = known[name].is_new(batch)
                    cells = cells.filter(pl.Series(new)) if new.any() else cells.clear()
                else:
                    cells = cells.cast(pl.String)
                    # Text that sorts before A is numbers, which is quick to see.
                    cells = cells.clear() if str(cells.max()) < "A" else cells
                labels = cells.unique().cast(pl.String)
                words = labels.filter(labels.str.contains(SUMMARY_WORD))
                odd += int(cells.cast(pl.String).is_in(words.to_list()).sum()) if len(words) else 0
            if 0 < odd <= max(len(batch) / 20, MOST_CLOSING):
                return True
        return False

    def _ends_in_summary(self, batch: Batch) -> bool:
        """Whether a closing row has the total or mean of all so far, as no other row of it does."""
        hits = np.ones(min(MOST_CLOSING, len(batch)), bool)
        columns = []
        for name, totals in self._totals.items():
            values = batch.try_numbers(name, lenient=True)[0]
            total, count = values.sum(), len(values)
            if np.isnan(total):
                total, count = np.nansum(values), int(np.count_nonzero(~np.isnan(values)))
            totals += total, count
            closing = values[-len(hits) :]
            sums = totals[0] - np.nancumsum(closing[::-1])[::-1]
            means = sums / np.maximum(totals[1] - np.arange(len(hits), 0, -1), 1)
            within = [last_digit(value) / 2 for value in np.nan_to_num(closing).tolist()]
            close = (np.abs(closing - sums) <= within) | (np.abs(closing - means) <= within)
            hits &= close | np.isnan(closing)
            columns.append(values)
        rows = len(batch) - len(hits) + np.flatnonzero(hits)
        return any(_is_unique(values, row) for values in columns for row in rows.tolist())


def _is_unique(values: Floats, row: int) -> bool:
    is_common = np.count_nonzero(values[:256] == values[row]) > 1
    return not is_common and np.count_nonzero(values == values[row]) == 1
