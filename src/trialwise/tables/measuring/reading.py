"""The one pass over a table: the rows that count come out, and every other is accounted for."""

import sys
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from trialwise.errors import InputError, NoTrials
from trialwise.stats.arrays import Mask
from trialwise.tables.batches import Batch, stacked
from trialwise.tables.gathering.inputs import Inputs
from trialwise.tables.labels import Codebook
from trialwise.tables.measuring.account import Account, count_rows
from trialwise.tables.measuring.evaluation import Evaluator
from trialwise.tables.measuring.lists import with_lists_as_rows
from trialwise.tables.measuring.metric_reader import is_complete
from trialwise.tables.plan import ReadingPlan
from trialwise.tables.summaries.finding import Summaries
from trialwise.threads import ahead
from trialwise.words import listing


class RowReader:
    """Yields the rows that count, without blanks, summaries and those that `where` excludes."""

    def __init__(self, inputs: Inputs, plan: ReadingPlan, account: Account) -> None:
        self._inputs, self._plan, self._account = inputs, plan, account
        self._evaluator = Evaluator(plan.labels, plan.options.case == "keep")
        self.codebooks: dict[str, Codebook] = {}
        """The labels seen so far, if they are known, so that only new ones need be looked at."""

    def batches(self, extra: Sequence[str] = (), may_be_empty: bool = False) -> Iterator[Batch]:
        """The rows that count, as they were written, with the `extra` columns too."""
        inputs, plan, any_kept = self._inputs, self._plan, False
        used = [*plan.columns, *extra, *filter(None, [inputs.error])]
        numeric = [name for name in plan.numeric if name not in extra]
        for batch, summaries in _with_progress(inputs, self._read(used, numeric)):
            self._account.count_read(batch, plan.columns if plan.metrics[0].columns else used)
            if len(batch := self._select(batch, summaries)):
                any_kept = True
                yield with_lists_as_rows(batch, plan.measured)
        self._account.unmatched_labels += self._evaluator.unmatched_labels()
        blank = [part.source.name for part in inputs.parts if not self._account.read[part.source]]
        if blank and any_kept:
            self._account.notes.append(f"There is no row in {listing(blank, most=2)}.")
        if not any_kept and not may_be_empty:
            raise (InputError if self._account.left_out else NoTrials)(self._why_empty())

    def _read(self, used: list[str], numeric: list[str]) -> Iterator[tuple[Batch, Summaries]]:
        for part in self._inputs.parts:
            self._account.read[part.source] += 0
            summaries = Summaries(part, self._plan)
            columns = list(dict.fromkeys(used + summaries.columns))
            batches = part.batches(columns, numeric, self._plan.options.decimal)
            batches = ahead(batches) if part.source.large else iter(stacked(list(batches)))
            first = deque(islice(batches, 2))
            summaries.is_one_batch = len(first) == 1
            while first:
                yield first.popleft(), summaries
            yield from ((batch, summaries) for batch in batches)

    def _select(self, batch: Batch, summaries: Summaries) -> Batch:
        plan = self._plan
        own = [batch.cells[name] for name in plan.columns if name in batch.spelling]
        if set(plan.labels) & set(batch.spelling) and all(cells.has_nulls() for cells in own):
            blank = np.all([cells.is_null().to_numpy() for cells in own], axis=0)
            remedy = "Delete them if they are blank."
            batch = self._drop(batch, "neither label nor value", remedy, blank)
        if found := summaries.find(batch, self.codebooks.values()):
            labels = [repr(label) for label in dict.fromkeys(found.values()) if label]
            reason = "a summary of other rows" + f", under {listing(labels, most=3)}" * bool(labels)
            remedy = "If these are trials, give `keep_summaries=True`."
            batch = self._drop(batch, reason, remedy, np.isin(batch.lines, list(found)))
        for text, formula in plan.filters.items():
            holds = self._evaluator.holds(formula, batch)
            self._count(batch, f"no value to test {text!r} on", "Fill it in.", np.isnan(holds))
            self._count(batch, f"not {text}", "", holds == 0)
            batch = batch.only(holds == 1)
        self._account.notes += summaries.doubts_about(batch)
        if plan.weight is not None and len(batch):
            _check_weights(batch, plan.weight)
            if plan.options.likelihood_ratio is None:  # A ratio of 0 still counts as a draw.
                weightless = batch.numbers(plan.weight) == 0
                batch = self._drop(batch, "a weight of zero", "Check the weights.", weightless)
        return batch

    def _drop(self, batch: Batch, reason: str, remedy: str, rows: Mask) -> Batch:
        self._count(batch, reason, remedy, rows)
        return batch.only(~rows)

    def _count(self, batch: Batch, reason: str, remedy: str, rows: Mask) -> None:
        self._account.leave_out(batch, self._plan.candidate, reason, remedy, rows)

    def _why_empty(self) -> str:
        name, account = self._inputs.name, self._account
        if not account.left_out:
            return f"{name} is an empty table: it has no rows. Give one with a row for each trial."
        reasons: Counter[str] = Counter()
        for (reason, _, _), rows in account.left_out.items():
            reasons[reason] += rows
        why = "; ".join(f"{count_rows(rows)}: {reason}" for reason, rows in reasons.items())
        left = f"No row of {name} is left ({why}). Check `where`."
        return " ".join([left, *account.unmatched_labels])


def _check_weights(batch: Batch, column: str) -> None:
    weights = batch.numbers(column)
    if not is_complete(weights, batch, (column,)):
        batch.refuse(np.isnan(weights), (column,), lambda _: "the weight is empty. Fill it in.")
    batch.refuse(
        weights < 0,
        (column,),
        lambda i: f"the weight {weights[i]:g} is negative. If these are logs, take their exp.",
    )


def _with_progress(
    inputs: Inputs, pieces: Iterator[tuple[Batch, Summaries]]
) -> Iterator[tuple[Batch, Summaries]]:
    """Shows a bar on a terminal while many rows or many files are read."""
    if not (inputs.large and sys.stderr.isatty()):
        yield from pieces
        return
    from rich.console import Console
    from rich.progress import Progress

    done = {part.source: i for i, part in enumerate(inputs.parts)}
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading trials", total=len(inputs.parts))
        for batch, summaries in pieces:
            bar.update(task, completed=done[batch.source] + batch.source.progress)
            yield batch, summaries
