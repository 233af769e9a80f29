"""The columns to compare together: the conditions, or the metrics' dependence.

A difference that the user tolerates must not count. So a simulated column is first moved onto the
real one's distribution, quantile by quantile: a condition by at most its tolerance, and a metric,
whose own gap is judged elsewhere, all the way. Ranks stay, and with them the dependence.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from trialwise.formulas import fold
from trialwise.metrics import Measure
from trialwise.stats.arrays import Floats, Indices, Mask
from trialwise.study.fidelity.matching import on_both_sides
from trialwise.study.fidelity.side import OneSidedError
from trialwise.study.fidelity.sides import Sides
from trialwise.tables.details import CONDITION

_FEW_VALUES = 12
"""A column with no more has too many ties to be moved by quantiles."""


@dataclass(frozen=True)
class Joint:
    """Rows of both sides."""

    subject: Literal["conditions", "metrics"]
    labels: pl.DataFrame
    """Side, candidate, task, weight, and scenario and cluster if they are in use."""
    columns: dict[str, pl.Series]
    movable: dict[str, float]
    """How far each column may be moved."""

    @cached_property
    def is_real(self) -> Mask:
        return (self.labels["side"] == "real").to_numpy()

    @cached_property
    def stratum(self) -> Indices:
        candidate, task = (_codes(self.labels[role]) for role in ("candidate", "task"))
        return np.asarray(candidate * (task.max() + 1) + task)

    @cached_property
    def units(self) -> dict[str, Indices]:
        """The kinds of independent unit, of which there is more than one on some side."""
        kinds = [kind for kind in ("scenario", "cluster") if kind in self.labels.columns]
        found = {kind: _codes(self.labels[kind]) for kind in kinds}
        sides = self.is_real, ~self.is_real
        return {k: codes for k, codes in found.items() if any(np.ptp(codes[s]) for s in sides)}

    @cached_property
    def weights(self) -> Floats:
        """Each side sums to 1. A scenario counts once, and candidates and tasks count alike."""
        weights, cell = self.labels["weight"].to_numpy(), 2 * self.stratum + self.is_real
        if "scenario" in self.units:
            weights = weights / repeats(cell, self.units["scenario"])
        totals = np.bincount(cell, weights)
        return np.asarray(weights / totals[cell] * 2 / np.count_nonzero(totals))

    def aligned(self, rng: np.random.Generator) -> tuple[dict[str, pl.Series], float]:
        """The columns once moved, and the share of a side that few-valued ones may be off by."""
        columns, allowance = dict(self.columns), 0.0
        order = np.argsort(self.stratum, kind="stable")
        strata = np.split(order, np.flatnonzero(np.diff(self.stratum[order])) + 1)
        for name, reach in self.movable.items():
            values = columns[name].to_numpy(writable=True).copy()
            known, signed = np.isfinite(values), np.where(self.is_real, 1, -1) * self.weights
            distinct, index = np.unique(values[known], return_inverse=True)
            if len(distinct) <= _FEW_VALUES:
                cell = self.stratum[known] * len(distinct) + index
                allowance += min(abs(np.bincount(cell, signed[known])).sum() / 2, reach)
                continue
            for rows in (rows[known[rows]] for rows in strata):
                sim, real = rng.permutation(rows[~self.is_real[rows]]), rows[self.is_real[rows]]
                if len(sim) and len(real):
                    sim, real = (
                        side[np.argsort(values[side], kind="stable")] for side in (sim, real)
                    )
                    at = self._shares_up_to(real).searchsorted(self._ranks(sim))
                    target = values[real[at]]
                    values[sim] = target.clip(values[sim] - reach, values[sim] + reach)
            columns[name] = pl.Series(values, nan_to_null=True)
        return columns, allowance

    def _shares_up_to(self, rows: Indices) -> Floats:
        below = self.weights[rows].cumsum()
        return np.asarray(below / below[-1])

    def _ranks(self, rows: Indices) -> Floats:
        """The middle of each row's share."""
        ends = self._shares_up_to(rows)
        return np.asarray(ends - np.diff(ends, prepend=0) / 2)


def repeats(group: Indices, scenario: Indices) -> Indices:
    """For each row, how many have its group and scenario."""
    key = group * (scenario.max() + 1) + scenario
    _, index, counts = np.unique(key, return_inverse=True, return_counts=True)
    return counts[index]


def _codes(labels: pl.Series) -> Indices:
    return labels.cast(pl.Enum(labels.unique().sort())).to_physical().to_numpy().astype(np.intp)


def joints(sides: Sides) -> Iterator[Joint]:
    """The conditions, if there are any; and the metrics, if several are not among those."""
    rows, options = sides.rows.filter(pl.col("weight") > 0), sides.options
    if "scenario" in rows.columns and not options.scenario:  # Tasks of one row are the units.
        rows = rows.with_columns(task=pl.lit(""))
    if options.conditions:
        # A scenario that only reality has is just what the tests lack, so it stays.
        kept = rows.filter(on_both_sides(rows.select("candidate", "task")))
        columns = {name: kept[CONDITION + name] for name in options.conditions}
        tolerances = {fold(text): size for text, size in options.margin.items()}
        numeric = [name for name, values in columns.items() if values.dtype.is_float()]
        movable = {name: tolerances[fold(name)] for name in numeric if fold(name) in tolerances}
        if kept.is_empty():
            raise OneSidedError(
                "No candidate and task has trials on both sides. Label them alike, or leave out "
                "`candidate` and `task`."
            )
        yield _with_strata(Joint("conditions", kept, columns, movable), sides)
    metrics = _single_valued(sides)
    if len(metrics) > 1 and not set(metrics) <= set(options.conditions):
        rows = rows.drop_nulls(list(metrics.values()))
        if (kept := rows.filter(on_both_sides(rows))).height:
            columns = {name: kept[column] for name, column in metrics.items()}
            joint = Joint("metrics", kept, columns, dict.fromkeys(columns, math.inf))
            yield _with_strata(joint, sides)


def _single_valued(sides: Sides) -> dict[str, str]:
    """The metrics with a value for each trial and columns of their own, and where each is."""
    found, used = {}, set[str]()
    for index, measure in enumerate(sides.measures):
        is_single = (sides.rows[f"x{index}"] == 1).all() and not measure.conditional
        if is_single and used.isdisjoint(measure.columns):
            found[_name(measure)] = f"y{index}"
            used |= set(measure.columns)
    return found


def _name(measure: Measure) -> str:
    """What a rule calls one trial's value: `time` for `median(time)`, or `(miss < 500)`."""
    call = re.fullmatch(r"(?i)(?!abs)\w+ *\((.*?)(,[^,()]*)?\)", measure.text)
    texts = [measure.text, call[1] if call else measure.text]
    is_column = fold(measure.columns[0]) in (fold(text.strip("`")) for text in texts)
    return measure.columns[0] if is_column else f"({texts[1]})"


def _with_strata(joint: Joint, sides: Sides) -> Joint:
    """With the candidate and the task as columns, so that opposite differences do not cancel."""
    names = {"candidate": sides.options.candidate, "task": ",".join(sides.options.task)}
    varying = {n: joint.labels[r] for r, n in names.items() if n and joint.labels[r].n_unique() > 1}
    return replace(
        joint, columns=joint.columns | {n: v for n, v in varying.items() if "," not in n}
    )
