"""One pass over a table: batches in, checked trials out, and an account of every other row."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from trialwise.errors import InputError
from trialwise.tables.batches import Batch, Floats, Mask
from trialwise.tables.gathering.inputs import Inputs, Part
from trialwise.tables.labels import Codebook, Levels
from trialwise.tables.measuring.account import Account, count_rows
from trialwise.tables.measuring.evaluation import Evaluator
from trialwise.tables.measuring.gauges import Gauge, is_complete
from trialwise.tables.measuring.normalizing import Scales
from trialwise.tables.measuring.summaries import Summaries, watched
from trialwise.tables.plan import Plan
from trialwise.tables.threads import ahead
from trialwise.tables.trials import Trials

MOST_CANDIDATES = 5000


class Reading:
    def __init__(self, inputs: Inputs, plan: Plan, account: Account | None = None) -> None:
        self._inputs, self._plan, self._options = inputs, plan, plan.options
        self.account = account or Account()
        self._evaluator = Evaluator(plan.labels, plan.options.case == "keep")
        self.gauges = [Gauge(metric, plan.options, self._evaluator) for metric in plan.metrics]
        self._books = {role: Codebook(role, columns) for role, columns in plan.roles.items()}
        self._summaries = Summaries(self._books, plan)
        self._weight_exponent: int | None = None
        self._errors: Counter[str] = Counter()
        self._scales = None if plan.options.normalize is None else Scales(plan.options)
        self._scores = self._find_scores() if self._scales else set()
        self.account.use(inputs.parts, plan.columns)
        if self._scales:
            self.account.use(self._scales.inputs.parts, self._scales.inputs.columns)

    def trials(
        self, extra: Sequence[str] = (), may_be_empty: bool = False
    ) -> Iterator[tuple[Trials, Batch]]:
        """The rows that count, each time with the cells that they came from."""
        for batch in self.batches(extra, may_be_empty):
            yield self._measure(batch), batch

    def batches(self, extra: Sequence[str] = (), may_be_empty: bool = False) -> Iterator[Batch]:
        """The rows that count, as they were written."""
        plan, inputs, any_kept = self._plan, self._inputs, False
        used = [*plan.columns, *extra, *filter(None, [inputs.error])]
        for part, batch, watch in _with_progress(
            inputs, self._read(used, [n for n in plan.numeric if n not in extra])
        ):
            batch = self._own_rows(batch)
            self.account.read[part.source] += len(batch)
            if len(batch := self._select(batch, watch)):
                any_kept = True
                yield batch
        if not any_kept and not may_be_empty:
            raise InputError(self._why_empty())

    def levels(self) -> dict[str, Levels]:
        return {role: book.levels(self._options.case) for role, book in self._books.items()}

    def cells_at_most(self) -> int:
        return int(np.prod([book.size for book in self._books.values()], dtype=float))

    def notes(self) -> list[str]:
        notes = [*self._summaries.notes(), *self._evaluator.caveats()]
        if self._errors:
            error, _ = max(sorted(self._errors.items()), key=lambda item: item[1])
            notes.append(
                f"{self._errors.total():,} of the trials raised an error, most often {error!r}, "
                "and have no values. Run them again, or say what they are worth with --missing."
            )
        return notes

    def _read(self, used: list[str], numeric: list[str]) -> Iterator[tuple[Part, Batch, list[str]]]:
        for part in self._inputs.parts:
            watch = [] if self._options.keep_summaries else watched(part, self._plan.labels)
            columns = list(dict.fromkeys(used + watch))
            batches = part.batches(columns, numeric, self._inputs.options.decimal)
            for batch in ahead(batches) if part.source.large else batches:
                yield part, batch, watch

    def _own_rows(self, batch: Batch) -> Batch:
        if self._plan.experiment is None:
            return batch
        column, spellings = self._plan.experiment
        return batch.only(batch.text(column).is_in(spellings).to_numpy())

    def _select(self, batch: Batch, watch: list[str]) -> Batch:
        own = [batch.cells[name] for name in self._plan.columns if name in batch.spelling]
        if set(self._plan.labels) & set(batch.spelling) and all(cells.has_nulls() for cells in own):
            blank = np.all([cells.is_null().to_numpy() for cells in own], axis=0)
            batch = self._drop(
                batch, "neither label nor value", "Delete them if they are blank.", blank
            )
        summaries = np.zeros(len(batch), bool)
        for mark, rows in self._summaries.find(batch, watch).items() if watch else ():
            remedy = "Such rows sum up others; if these are trials, give --keep-summaries."
            self._count(batch, mark, remedy, rows & ~summaries)
            summaries |= rows
        batch = batch.only(~summaries)
        for text, formula in self._plan.filters.items():
            holds = self._evaluator.holds(formula, batch)
            self._count(batch, f"no value to test {text!r} on", "Fill it in.", np.isnan(holds))
            self._count(batch, f"not {text}", "", holds == 0)
            batch = batch.only(holds == 1)
        if self._options.weight is not None and len(batch):
            weightless = self._weights(batch, self._options.weight) == 0
            batch = self._drop(batch, "a weight of zero", "Check the weights.", weightless)
        return batch

    def _drop(self, batch: Batch, reason: str, remedy: str, rows: Mask) -> Batch:
        self._count(batch, reason, remedy, rows)
        return batch.only(~rows)

    def _count(self, batch: Batch, reason: str, remedy: str, rows: Mask) -> None:
        if not rows.any():
            return
        if (column := self._options.candidate) is None:
            self.account.left_out[reason, remedy, None] += int(rows.sum())
            return
        labels = batch.only(rows).text(column).alias("label")
        for label, count in labels.value_counts().iter_rows():
            self.account.left_out[reason, remedy, label or None] += count

    def _measure(self, batch: Batch) -> Trials:
        keys = {role: book.encode(batch) for role, book in self._books.items()}
        if "candidate" in keys and self._books["candidate"].size > MOST_CANDIDATES:
            raise InputError(
                f"Column {self._options.candidate!r} names more than {MOST_CANDIDATES:,} "
                "candidates, which is the limit. Choose another column, or narrow with --where."
            )
        if self._inputs.error and batch.cells[self._inputs.error].count():
            lines = batch.cells[self._inputs.error].drop_nulls()
            self._errors.update(text.strip().rpartition("\n")[2][:100] for text in lines)
        scale = self._scales.of(batch) if self._scales else None
        outcomes = [
            gauge.read(batch, partial(self._count, batch), scale if i in self._scores else None)
            for i, gauge in enumerate(self.gauges)
        ]
        weight = self._options.weight
        if (ratio := self._options.likelihood_ratio) is not None:
            return Trials(keys, self._weights(batch, ratio), outcomes)
        return Trials(
            keys, None if weight is None else self._scaled(batch.numbers(weight)), outcomes
        )

    def _scaled(self, weights: Floats) -> Floats:
        """Weights are relative, and the squares of tiny ones would round to 0."""
        if self._weight_exponent is None:
            self._weight_exponent = int(np.frexp(weights.max())[1])
        return np.ldexp(weights, -self._weight_exponent) if self._weight_exponent < -50 else weights

    def _weights(self, batch: Batch, column: str) -> Floats:
        weights = batch.numbers(column)
        if not is_complete(weights, batch, (column,)):
            batch.refuse(np.isnan(weights), (column,), lambda _: "the weight is empty. Fill it in.")
        batch.refuse(
            weights < 0,
            (column,),
            lambda i: f"the weight {weights[i]:g} is negative. If these are logs, take their exp.",
        )
        return weights

    def _find_scores(self) -> set[int]:
        """The metrics to normalize. Only a pass over the raw values tells which are means."""
        options = replace(self._options, normalize=None, span={}, missing={})
        raw = Reading(self._inputs, replace(self._plan, options=options))
        for _ in raw.trials():
            pass
        scores = {i for i, gauge in enumerate(raw.gauges) if gauge.kind in ("mean", "statistic")}
        if not scores:
            raise InputError("`normalize` rescales scores, but no metric is one. Use mean(column).")
        return scores

    def _why_empty(self) -> str:
        name = self._inputs.name
        if not self.account.left_out:
            return f"{name} is an empty table: it has no rows. Give one with a row for each trial."
        reasons: Counter[str] = Counter()
        for (reason, _, _), rows in self.account.left_out.items():
            reasons[reason] += rows
        why = "; ".join(f"{count_rows(rows)}: {reason}" for reason, rows in reasons.items())
        return " ".join([f"No row of {name} is left ({why}). Check --where.", *self.notes()])


def _with_progress(
    inputs: Inputs, pieces: Iterator[tuple[Part, Batch, list[str]]]
) -> Iterator[tuple[Part, Batch, list[str]]]:
    """Shows a bar on a terminal while many rows or many files are read."""
    if not (inputs.large and sys.stderr.isatty()):
        yield from pieces
        return
    from rich.console import Console
    from rich.progress import Progress

    done = {id(part): i for i, part in enumerate(inputs.parts)}
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading trials", total=len(inputs.parts))
        for piece in pieces:
            bar.update(task, completed=done[id(piece[0])] + piece[0].source.progress)
            yield piece
