"""Scenario by scenario: which got worse or better than the baseline, and which are never solved."""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np
import polars as pl

from trialwise.metrics import Measure
from trialwise.stats.arrays import Codes, Floats
from trialwise.study.study import Study
from trialwise.tables.labels import JOINT

_ROUNDING = 1e-9
"""A relative change this small is rounding, and no regression."""


class ScenarioSums:
    """One metric's sums for each candidate and scenario, or task if there is no scenario.

    Here a unit is one number for a task and a scenario: task * number of scenarios + scenario.
    """

    def __init__(self, study: Study, measure: Measure) -> None:
        self._study, self._measure = study, measure
        self._scenario_count = max(len(study.cells.scenarios), 1)

    def changes(self, most: int) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Each candidate's `most` largest losses beyond the margin, and its counts of changes."""
        study, baseline = self._study, str(self._study.baseline)
        known, before, _ = self._values(baseline)
        margin = study.options.margin.get(self._measure.text, 0)
        losses, counts = [], []
        for code, name in enumerate(study.candidates):
            if name == baseline:
                continue
            units, values, weights = self._values(name)
            units, own, theirs = np.intersect1d(units, known, True, return_indices=True)
            values, was = values[own], before[theirs]
            loss = was - values if self._measure.maximize else values - was
            allowed = margin + _ROUNDING * np.abs(was)
            broke = np.flatnonzero(loss > allowed)
            counts.append((name, len(broke), int((-loss > allowed).sum()), len(units)))
            # To nine digits or so, lest rounding decide a tie.
            digits, exponents = np.frexp([weights[own][broke], loss[broke]])
            order = np.lexsort(-np.ldexp(digits.round(9), exponents))
            broke = broke[order[:most]]
            columns = {"candidate": np.full(len(broke), code), **self._keys(units[broke])}
            losses.append(pl.DataFrame(columns | {"value": values[broke], "baseline": was[broke]}))
        schema = ["candidate", "broke", "fixed", "shared"]
        return pl.concat(losses), pl.DataFrame(counts, schema, orient="row")

    def unsolved(self, most: int) -> pl.DataFrame:
        """Where all of a candidate's trials failed, given at least two."""
        study, parts, solved = self._study, [], []
        if not {"task", "scenario"} & set(study.table.labels):
            return pl.DataFrame()
        sums = [block.sums[self._measure.text] for block in study.cells.blocks.values()]
        if (
            not study.options.cluster
            and study.options.scenario
            and all(s.x.max() < 2 for s in sums)
        ):
            return pl.DataFrame()
        for name in study.candidates:
            units, y, x = self._sums(name, "y", "x")
            successes = y if self._measure.maximize else x - y
            solved.append(units[successes > 0])
            rows = np.flatnonzero((successes == 0) & (x > 1))
            rows = rows[np.argsort(-x[rows], kind="stable")][:most]
            found = pl.DataFrame({"unit": units[rows], "n": x[rows]})
            parts.append(found.with_columns(candidate=pl.lit(name)))
        frame = pl.concat(parts)
        units = frame["unit"].to_numpy()
        everyone = ~np.isin(units, np.concatenate(solved))
        return frame.with_columns(place=places_of(self._keys(units), study), everyone=everyone)

    def _values(self, name: str) -> tuple[Codes, Floats, Floats]:
        """The units that have a value, that value, and the mean weight of their rows."""
        units, wy, wx, x = self._sums(name, "wy", "wx", "x")
        valued = wx != 0
        return units[valued], wy[valued] / wx[valued], wx[valued] / x[valued]

    def _sums(self, name: str, *fields: str) -> list[np.ndarray]:
        """The units in order, then each field summed over a unit's clusters or rows."""
        block = self._study.cells.blocks[name]
        units = block.task.astype(np.int64) * self._scenario_count
        units = units if block.scenario is None else units + block.scenario
        starts = np.flatnonzero(np.diff(units, prepend=-1))
        sums = (getattr(block.sums[self._measure.text], field) for field in fields)
        return [units[starts], *(np.add.reduceat(values, starts) for values in sums)]

    def _keys(self, units: Codes) -> dict[str, Codes]:
        """The task and scenario codes of these units."""
        keys = dict(zip(("task", "scenario"), np.divmod(units, self._scenario_count), strict=True))
        return {role: codes for role, codes in keys.items() if role in self._study.table.labels}


def joined_labels(keys: Mapping[str, Codes], labels: Mapping[str, pl.Series]) -> pl.Series:
    """Such as `Town05 / 17`: the task, if there is one, and the scenario."""
    texts = (labels[role].gather(keys[role]) for role in ("task", "scenario") if role in keys)
    return reduce(lambda task, scenario: task + JOINT + scenario, texts)


def places_of(keys: Mapping[str, Codes], study: Study) -> pl.Series:
    """Such as `town=Town05, route=17`."""
    texts = (
        labelled(study.table.labels[role].gather(keys[role]), getattr(study.options, role))
        for role in ("task", "scenario")
        if role in keys
    )
    return reduce(lambda task, scenario: task + ", " + scenario, texts)


def labelled(labels: pl.Series, columns: Sequence[str]) -> pl.Series:
    """Each part of a label after the name of its column, as in `robot=rto, map=ignc`."""
    if len(columns) < 2:
        return "".join(f"{name}=" for name in columns) + labels
    parts = labels.str.splitn(JOINT, len(columns)).struct.unnest()
    named = [pl.lit(f"{name}=") + pl.nth(i) for i, name in enumerate(columns)]
    return parts.select(pl.concat_str(named, separator=", ", ignore_nulls=True)).to_series()
