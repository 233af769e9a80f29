"""Tables that look like training logs, though no `step` was named."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

from trialwise.tables.batches import Batch
from trialwise.tables.curves.summaries import NEAR
from trialwise.tables.plan import ReadingPlan
from trialwise.tables.trials import Trials
from trialwise.words import whole_or_decimal

_TREND_ALPHA = 0.001
"""How seldom independent trials may be taken for a training log."""
_WEAKEST_TREND = 0.2
"""The least rank correlation with the step that counts as learning."""
_FEWEST_ROWS = 3
"""For a rank correlation to have a degree of freedom."""
_ROWS_PER_RESTART = 5
"""A step rises at least so many times for each fall at which another run begins."""


@dataclass(frozen=True)
class Suspicion:
    """What suggests that rows read as independent trials are points of learning curves."""

    caveats: tuple[str, ...] = ()
    trending: frozenset[str] = frozenset()
    """The metrics that get no verdict."""


def suspect(plan: ReadingPlan, column: str, held: Sequence[tuple[Trials, Batch]]) -> Suspicion:
    """Whether metrics trend along a column that is named like a step, or ages differ."""
    rows = pl.concat(
        pl.DataFrame(
            {role: trials.codes(role).astype(np.int64) for role in ("candidate", "task")}
            | {"step": batch.try_numbers(column, lenient=True)[0]}
            | {
                str(i): each.y / np.maximum(each.sizes, 1e-300)
                for i, each in enumerate(trials.outcomes)
            },
            nan_to_null=True,
        )
        for trials, batch in held
    ).drop_nulls("step")
    if rows.is_empty() or not _counts_steps(rows):
        return Suspicion()
    trending = [m.text for i, m in enumerate(plan.metrics) if _trends(rows, str(i))]
    if trending and plan.options.step is None:
        note = (
            f"{trending[0]!r} trends along column {column!r}, as it does in a training log, whose "
            f"rows are no independent trials. So it gets no verdict. Give `step={column!r}` to "
            "compare the curves, or `step=''` if every row is a trial."
        )
        return Suspicion((note,), frozenset(trending))
    ages = rows.group_by("task", "candidate").agg(pl.max("step"))
    ends = ages.group_by("task").agg(young=pl.min("step"), old=pl.max("step")).sort("task")
    for young, old in ends.filter(pl.col("young") < (1 - NEAR) * pl.col("old")).drop("task").rows():
        note = (
            f"The candidates are of different ages: column {column!r} ends at "
            f"{whole_or_decimal(young)} for one and at {whole_or_decimal(old)} for another. To "
            f"compare them at one age, give `step={column!r}`."
        )
        return Suspicion((note,))
    return Suspicion()


def _counts_steps(rows: pl.DataFrame) -> bool:
    """Whether steps run in order, or recur as on a schedule. The lengths of episodes do neither."""
    changes = rows.select(pl.col("step").diff().over("candidate", "task")).to_series()
    rises, falls = int((changes > 0).sum()), int((changes < 0).sum())
    if min(rises, falls) <= max(rises, falls) / _ROWS_PER_RESTART:
        return True
    steps, counts = np.unique(rows["step"].to_numpy(), return_counts=True)
    gaps = np.diff(steps)
    is_regular = np.allclose(gaps, gaps[0]) and (gaps[0] > 1 or counts.max() <= 2 * counts.min())
    return bool(is_regular or counts.min() == counts.max() > 1)


def _trends(rows: pl.DataFrame, metric: str) -> bool:
    """By Spearman's correlation within each candidate and task, combined by Fisher's method."""
    groups = (
        rows.drop_nulls(metric)
        .group_by("candidate", "task")
        .agg(pl.corr("step", metric, method="spearman").alias("rho"), pl.len(), pl.n_unique("step"))
        .filter(pl.col("rho").is_finite(), pl.col("step") >= 2, pl.col("len") >= _FEWEST_ROWS)
    )
    rho, size = groups["rho"].abs().to_numpy(), groups["len"].to_numpy().astype(float)
    if not len(rho) or rho.max() < _WEAKEST_TREND:
        return False
    t = rho * np.sqrt((size - 2) / np.maximum(1 - rho**2, 1e-12))
    # No order of the rows is rarer than one in size!.
    p_values = 2 * np.maximum(
        special.stdtr(size - 2, -t), 1 / special.gamma(np.minimum(size, 99) + 1)
    )
    return bool(special.chdtrc(2 * len(rho), -2 * np.log(p_values).sum()) < _TREND_ALPHA)
