"""Scenarios in a random order, so that the first so many are a fair sample of them all."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from trialwise.errors import InputError, suggest
from trialwise.options import Options
from trialwise.runs.scenarios import scenario_table
from trialwise.stats.arrays import Codes


@dataclass(frozen=True)
class ShuffledScenarios:
    """Its length is in units: clusters, if there are any, and else scenarios."""

    scenarios: pl.DataFrame
    starts: Codes
    """The row at which each unit starts, and the end of the last."""

    @classmethod
    def of(cls, scenarios: Any, options: Options, seed: int) -> "ShuffledScenarios":
        """A cluster stays together, and each task is spread evenly from start to end."""
        table, rng = scenario_table(scenarios), np.random.default_rng(seed)
        for name in filter(None, (*options.task, *options.cluster, options.weight)):
            if name not in table.columns:
                raise InputError(
                    f"The scenarios have no column {name!r}. {suggest(name, table.columns)}"
                )
        unit = codes_of(table, options.cluster or ("scenario",))
        first = np.unique(unit, return_index=True)[1]
        task, place = codes_of(table, options.task)[first], np.empty(len(first))
        for members in (np.flatnonzero(task == each) for each in np.unique(task)):
            place[members] = (rng.permutation(len(members)) + rng.random()) / len(members)
        order = np.lexsort((unit, place[unit]))
        starts = np.flatnonzero(np.diff(unit[order], prepend=-1, append=-1))
        return cls(table[order], starts)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def positions(self, start: int, stop: int) -> range:
        """The rows of these units."""
        return range(self.starts[start], self.starts[stop])

    def part(self, start: int, stop: int) -> "ShuffledScenarios":
        rows = self.positions(start, stop)
        return ShuffledScenarios(
            self.scenarios[rows.start : rows.stop], self.starts[start : stop + 1] - rows.start
        )


def codes_of(table: pl.DataFrame, columns: tuple[str, ...]) -> Codes:
    """Each row's place among the distinct values of these columns."""
    if not columns:
        return np.zeros(len(table), np.int32)
    return (
        table.select(pl.struct(columns).rank("dense")).to_series().to_numpy().astype(np.int32) - 1
    )
