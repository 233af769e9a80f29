"""Turn the rows that count into coded trials: labels, weights and each metric's outcomes."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from trialwise.errors import InputError
from trialwise.formulas import columns_of
from trialwise.metrics import Measure
from trialwise.stats.arrays import Floats
from trialwise.tables.batches import Batch
from trialwise.tables.labels import Codebook, Levels
from trialwise.tables.measuring.account import Account
from trialwise.tables.measuring.evaluation import Evaluator
from trialwise.tables.measuring.metric_reader import MetricReader
from trialwise.tables.measuring.normalizing import Scales
from trialwise.tables.plan import ReadingPlan
from trialwise.tables.sharing import shareable_text
from trialwise.tables.trials import Trials

MOST_CANDIDATES = 5000


class Measuring:
    """For one experiment. `error` is the column that says why a trial of a run raised."""

    def __init__(
        self,
        plan: ReadingPlan,
        error: str | None = None,
        scales: Scales | None = None,
        scores: Collection[int] = (),
    ) -> None:
        self.plan, self._error, self._scales, self._scores = plan, error, scales, scores
        self.account = Account()
        self._evaluator = Evaluator(plan.labels, plan.options.case == "keep")
        self.readers = [MetricReader(m, plan.options, self._evaluator) for m in plan.metrics]
        self.codebooks = {role: Codebook(role, columns) for role, columns in plan.roles.items()}
        self._weight_exponent: int | None = None
        self._errors: Counter[str] = Counter()

    def measure(self, batch: Batch) -> Trials:
        if self.plan.seed_is_tentative and "cluster" in self.codebooks:
            batch = _with_own_seeds(
                batch, self.plan.options.cluster[0], self.account.assigned.total()
            )
        self.account.assigned[batch.source] += len(batch)
        keys = {role: codebook.encode(batch) for role, codebook in self.codebooks.items()}
        if "candidate" in keys and self.codebooks["candidate"].size > MOST_CANDIDATES:
            raise InputError(
                f"Column {self.plan.options.candidate!r} names more than {MOST_CANDIDATES:,} "
                "candidates, which is the limit. Choose another column, or narrow with `where`."
            )
        if self._error and batch.cells[self._error].count():
            lines = batch.cells[self._error].drop_nulls()
            self._errors.update(text.strip().rpartition("\n")[2] for text in lines)
        scale = self._scales.of(batch) if self._scales else None
        leave_out = partial(self.account.leave_out, batch, self.plan.candidate)
        outcomes = [
            reader.read(batch, leave_out, scale if i in self._scores else None)
            for i, reader in enumerate(self.readers)
        ]
        return Trials(keys, self._weights(batch), outcomes)

    def levels(self) -> dict[str, Levels]:
        return {
            role: codebook.levels(self.plan.options.case)
            for role, codebook in self.codebooks.items()
        }

    def cells_at_most(self) -> int:
        return math.prod(codebook.size for codebook in self.codebooks.values())

    def measures(self) -> tuple[Measure, ...]:
        return tuple(r.measure(self.plan.maximize(r.metric)) for r in self.readers)

    def close(self) -> Account:
        """The account, once every row has been measured."""
        account = self.account
        account.notes += [note for reader in self.readers for note in reader.caveats()]
        account.unmatched_labels += self._evaluator.unmatched_labels()
        if self.plan.seed_is_tentative and "cluster" in self.codebooks:
            account.roles.append(f"{self.plan.options.cluster[0]} as cluster")
        if self._errors:
            error, _ = max(sorted(self._errors.items()), key=lambda item: item[1])
            (account.notes if self.plan.fills_gaps else account.incomplete).append(
                f"{self._errors.total():,} of the trials raised an error, most often "
                f"{shareable_text(error)[:100]!r}, and have no values. Run them again, or say what "
                "they are worth with `missing`."
            )
        return account

    def _weights(self, batch: Batch) -> Floats | None:
        """Relative weights are rescaled if their squares would round to 0."""
        if self.plan.weight is None:
            return None
        weights = batch.numbers(self.plan.weight)
        if self._weight_exponent is None:
            is_relative = self.plan.options.likelihood_ratio is None
            self._weight_exponent = int(np.frexp(weights.max())[1]) * is_relative
        return np.ldexp(weights, -self._weight_exponent) if self._weight_exponent < -50 else weights


def _with_own_seeds(batch: Batch, column: str, done: int) -> Batch:
    """A row without a seed is a unit by itself, since nobody asked for this column."""
    cells = batch.cells[column]
    if cells.dtype.is_integer() and not cells.has_nulls():
        return batch
    text = batch.text(column)
    own = "no seed " + pl.int_range(done, done + len(batch), eager=True).cast(pl.String)
    return batch.with_cells({column: text.zip_with(text != "", own)})


def scores_among(
    batches: Sequence[Batch], plan: ReadingPlan, account: Account
) -> tuple[Scales, set[int]]:
    """The scales of `normalize`, and the positions of the metrics that they apply to."""
    scales = Scales(plan.options, account)
    raw = Measuring(replace(plan, options=replace(plan.options, span={}, missing={})))
    for batch in batches:
        raw.measure(batch)
    scores = {i for i, reader in enumerate(raw.readers) if reader.kind in ("mean", "statistic")}
    if not scores:
        raise InputError("`normalize` rescales scores, but no metric is one. Use mean(column).")
    formulas = (raw.readers[i].metric.value for i in sorted(scores))
    values = list(dict.fromkeys(frozenset(columns_of(formula)) for formula in formulas))
    if len(values) > 1 and "columns" not in plan.options.given:  # Fidelity's two are one score.
        first, second = (", ".join(sorted(columns)) for columns in values[:2])
        raise InputError(
            f"`normalize` gives the scale of one score, but the metrics read both {first!r} and"
            f" {second!r}. Analyse them apart, or add the normalized score as a column."
        )
    return scales, scores
