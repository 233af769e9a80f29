"""Add rows for the scenarios or tasks that a candidate lacks, at the worth that `missing` gives."""

import numpy as np
import polars as pl

from trialwise.errors import InputError
from trialwise.options import Options
from trialwise.tables.batches import Floats
from trialwise.tables.labels import Levels
from trialwise.tables.numbering import Codes
from trialwise.tables.reading import Reading
from trialwise.tables.reducing import MAX_ROW_CELLS
from trialwise.tables.sums import number_cells
from trialwise.tables.trials import Outcomes, Trials

MAX_GRID = 200_000_000


def may_add_rows(options: Options) -> bool:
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


def absent_trials(
    trials: Trials, levels: dict[str, Levels], reading: Reading, options: Options
) -> Trials | None:
    """A row for each gap, with the mean weight and exposure of the others' rows there."""
    if len(trials) <= MAX_ROW_CELLS:
        trials = trials.take(trials.canonical_order())
    candidate = trials.keys.get("candidate", np.zeros(len(trials), np.int32))
    unit, seen, units = _units(trials, candidate, levels, options)
    if (int(candidate.max()) + 1) * units > MAX_GRID:
        raise InputError("Candidates share too few scenarios to fill in. Leave out --missing.")
    present = np.zeros((int(candidate.max()) + 1, units), bool)
    present[candidate, unit] = True
    whose, which = np.nonzero(~present)
    if options.planned and len(whose) and len(options.missing) < len(reading.gauges):
        reading.account.notes.append(
            f"{len(whose):,} of the {present.size:,} planned trials have no row. Run them, or say "
            "what each metric is worth there with --missing."
        )
    if not len(whose) or not options.missing:
        return None
    # Where another candidate has the unit, any row of it shows the unit's labels.
    example = np.zeros(units, np.int64)
    example[unit] = np.arange(len(trials))
    keys = {role: codes[example[which]] for role, codes in trials.keys.items()}
    if "candidate" in keys:
        keys["candidate"] = whose.astype(np.int32)
    if "scenario" in keys:
        keys["scenario"] = (
            np.where(which < seen, keys["scenario"], which).astype(np.int32)
            if units > seen
            else keys["scenario"]
        )
    if "cluster" in keys:
        keys["cluster"] = _clusters(trials.keys["cluster"], candidate, unit, example, whose, which)

    def usual(values: Floats) -> Floats:
        known = ~np.isnan(values)
        counts = np.bincount(unit[known], minlength=units)
        overall = values[known].mean() if known.any() else 1.0
        sums = np.bincount(unit[known], values[known], units)
        return np.where(sums > 0, sums / np.maximum(counts, 1), overall)[which]

    outcomes = []
    for gauge, given in zip(reading.gauges, trials.outcomes, strict=True):
        worth = options.missing.get(gauge.metric.text, np.nan)
        gauge.filled += 0 if np.isnan(worth) else len(which)
        x = None if given.x is None else usual(given.x)
        y = np.full(len(which), worth) if x is None else worth * x
        outcomes.append(Outcomes(y, x, np.zeros(len(y), bool) if np.isnan(worth) else None))
    return Trials(keys, None if trials.weight is None else usual(trials.weight), outcomes)


def _units(
    trials: Trials, candidate: Codes, levels: dict[str, Levels], options: Options
) -> tuple[Codes, int, int]:
    """Each row's unit, how many units were seen, and how many each candidate should have."""
    shared = {role: trials.keys[role] for role in ("task", "scenario") if role in trials.keys}
    if options.planned and "scenario" not in shared:
        counts = np.bincount(candidate)
        if shared or counts.max() > options.planned:
            raise InputError(
                "`planned` counts scenarios, or else each candidate's rows in a table without "
                f"tasks; here a candidate has {counts.max():,} rows. Name the --scenario column."
            )
        position = np.empty(len(trials), np.int64)
        starts = np.repeat(np.cumsum(counts) - counts, counts)
        position[np.argsort(candidate, kind="stable")] = np.arange(len(trials)) - starts
        return position, int(counts.max()), options.planned
    unit, seen = number_cells(shared, len(trials))
    unseen = (
        len(levels["scenario"].labels) - int(shared["scenario"].max()) - 1 if options.planned else 0
    )
    if unseen and "task" in shared and shared["task"].any():
        raise InputError(
            f"{unseen:,} planned scenarios have no row, so their task is unknown. Add a row for "
            "each, with its task and no values, or leave out --task."
        )
    return unit, seen, seen + unseen


def _clusters(
    cluster: Codes, candidate: Codes, unit: Codes, example: Codes, whose: Codes, which: Codes
) -> Codes:
    """The unit's own cluster if it has one for all candidates; else the candidate's, in turn."""
    pairs = np.unique(candidate.astype(np.int64) << 32 | cluster)
    owner, own = pairs >> 32, (pairs & 0xFFFFFFFF).astype(np.int32)
    counts = np.bincount(owner)
    in_turn = own[(np.cumsum(counts) - counts)[whose] + np.arange(len(whose)) % counts[whose]]
    if (cluster[example[unit]] != cluster).any():
        return in_turn
    return np.where(which <= unit.max(), cluster[example[which]], in_turn)
