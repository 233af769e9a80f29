"""Add rows for the scenarios or tasks that a candidate lacks, at the worth that `missing` gives."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from trialwise.errors import InputError
from trialwise.options import Options
from trialwise.stats.arrays import Codes, Floats, Mask
from trialwise.tables.labels import Levels
from trialwise.tables.measuring.measuring import Measuring
from trialwise.tables.reduction.blocks import SINGLE
from trialwise.tables.reduction.sums import number_cells
from trialwise.tables.trials import Outcomes, Trials

MOST_GAPS = 50_000_000
"""Absent trials. Each becomes a row in memory."""


def may_add_rows(options: Options) -> bool:
    if options.budget:  # What a candidate lacks is still to be run, or was rightly saved.
        return False
    return bool(options.planned or (options.missing and (options.scenario or options.task)))


def with_planned(levels: dict[str, Levels], options: Options) -> dict[str, Levels]:
    """The labels, with one more for each planned scenario that nobody ran."""
    if options.planned is None or "scenario" not in levels:
        return levels
    seen = levels["scenario"]
    if (unseen := options.planned - len(seen.labels)) < 0:
        raise InputError(
            f"`planned` is {options.planned:,}, but the table has {len(seen.labels):,} scenarios. "
            "Give the number that each candidate should have run."
        )
    names = pl.Series([f"(not run {i + 1})" for i in range(unseen)], dtype=pl.String)
    return levels | {"scenario": Levels(pl.concat([seen.labels, names]), seen.rank)}


@dataclass(frozen=True)
class _Gaps:
    """Where candidates lack units. A unit is a scenario, else a task, else a row's position."""

    candidate: Codes
    unit: Codes
    """Of each row that there is, as is `candidate`."""
    example: Codes
    """A row of each unit; any row, for a unit that nobody ran."""
    whose: Codes
    which: Codes
    """The candidate and the unit of each gap."""

    def all_empty(self, empty: Mask) -> int:
        """How many of the candidates' units have only empty rows."""
        pairs = self.candidate.astype(np.int64) * len(self.example) + self.unit
        return len(np.setdiff1d(pairs[empty], pairs[~empty]))

    def usual(self, values: Floats) -> Floats:
        """For each gap, the mean over the rows of its unit, or else over all rows."""
        known = ~np.isnan(values)
        unit, size = self.unit[known], len(self.example)
        sums, counts = np.bincount(unit, values[known], size), np.bincount(unit, minlength=size)
        overall = values[known].mean() if known.any() else 1.0
        return np.where(sums > 0, sums / np.maximum(counts, 1), overall)[self.which]


def absent_trials(trials: Trials, levels: dict[str, Levels], measuring: Measuring) -> Trials | None:
    """A row for each gap, with the mean weight and exposure of the others' rows there."""
    options, account = measuring.plan.options, measuring.account
    gaps = _find_gaps(trials, levels, options)
    count = len(gaps.which)
    if count and options.planned and len(options.missing) < len(measuring.readers):
        (account.notes if measuring.plan.fills_gaps else account.incomplete).append(
            f"{count:,} of the planned trials have no row. Run them, or say what each metric is "
            "worth there with `missing`."
        )
    for reader, given in zip(measuring.readers, trials.outcomes, strict=True):
        is_judged = options.planned and reader.metric.text in measuring.plan.judged
        if is_judged and given.empty is not None and (blank := gaps.all_empty(given.empty)):
            account.incomplete.append(
                f"{blank:,} of the planned trials have no value of {reader.metric.text!r}. Run "
                "them, or say what they are worth with `missing`."
            )
    if not count or not options.missing:
        return None
    names = levels["candidate"].labels if "candidate" in levels else pl.Series([SINGLE])
    lacking = frozenset(names.gather(np.unique(gaps.whose)))
    outcomes, metrics = [], [reader.metric for reader in measuring.readers]
    failed = [m.value for m in metrics if options.missing.get(m.text) == 0 and not m.link]
    for reader, given in zip(measuring.readers, trials.outcomes, strict=True):
        worth = options.missing.get(reader.metric.text, np.nan)
        reader.filled += 0 if np.isnan(worth) else count
        # `time where success` needs no value where the trial counts as a failure.
        is_empty = bool(np.isnan(worth)) and reader.metric.where not in failed
        reader.unfilled = lacking if is_empty else frozenset()
        x = None if given.x is None else gaps.usual(given.x)
        y = np.full(count, worth) if x is None else worth * x
        outcomes.append(Outcomes(y, x, np.full(count, is_empty) if np.isnan(worth) else None))
    weight = None if trials.weight is None else gaps.usual(trials.weight)
    return Trials(_keys(trials, gaps), weight, outcomes)


def _find_gaps(trials: Trials, levels: dict[str, Levels], options: Options) -> _Gaps:
    candidate = trials.codes("candidate")
    unit, units = _units(trials, candidate, levels, options)
    shape = (int(candidate.max()) + 1, units)
    if shape[0] * shape[1] - len(trials) > MOST_GAPS:
        raise InputError(f"Over {MOST_GAPS:,} trials are absent. Check `scenario` and `planned`.")
    present = np.zeros(shape, bool)
    present[candidate, unit] = True
    example = np.zeros(units, np.int64)
    example[unit] = np.arange(len(trials))
    return _Gaps(candidate, unit, example, *np.nonzero(~present))


def _units(
    trials: Trials, candidate: Codes, levels: dict[str, Levels], options: Options
) -> tuple[Codes, int]:
    """Each row's unit, and how many units each candidate should have."""
    shared = {role: codes for role, codes in trials.keys.items() if role in ("task", "scenario")}
    if options.planned and "scenario" not in shared:
        counts = np.bincount(candidate)
        if shared or counts.max() > options.planned:
            raise InputError(
                "`planned` counts scenarios, or else each candidate's rows in a table without "
                f"tasks; here a candidate has {counts.max():,} rows. Name the `scenario` column."
            )
        position = np.empty(len(trials), np.int64)
        starts = np.repeat(np.cumsum(counts) - counts, counts)
        position[np.argsort(candidate, kind="stable")] = np.arange(len(trials)) - starts
        return position, options.planned
    unit, seen = number_cells(shared, len(trials))
    if not options.planned:
        return unit, seen
    unseen = len(levels["scenario"].labels) - int(shared["scenario"].max()) - 1
    if unseen and "task" in shared and shared["task"].any():
        raise InputError(
            f"{unseen:,} planned scenarios have no row, so their task is unknown. Add a row for "
            "each, with its task and no values, or leave out `task`."
        )
    return unit, seen + unseen


def _keys(trials: Trials, gaps: _Gaps) -> dict[str, Codes]:
    keys = {role: codes[gaps.example[gaps.which]] for role, codes in trials.keys.items()}
    unseen = gaps.which > gaps.unit.max()
    if "candidate" in keys:
        keys["candidate"][:] = gaps.whose
    if "scenario" in keys:
        keys["scenario"][unseen] = gaps.which[unseen]
    if (cluster := trials.keys.get("cluster")) is not None:
        # A unit keeps its cluster if all candidates agree on it, as they do on a route's town.
        disagree = (cluster[gaps.example[gaps.unit]] != cluster).any()
        keys["cluster"] = np.where(unseen | disagree, _in_turn(cluster, gaps), keys["cluster"])
    return keys


def _in_turn(cluster: Codes, gaps: _Gaps) -> Codes:
    """Deal each candidate's gaps out to its own clusters."""
    owner, own = np.unique([gaps.candidate, cluster], axis=1)
    counts = np.bincount(owner)
    first, turn = np.cumsum(counts) - counts, np.arange(len(gaps.whose)) % counts[gaps.whose]
    return np.asarray(own[first[gaps.whose] + turn])
