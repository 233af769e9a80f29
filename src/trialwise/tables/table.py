"""A table of trials: opened at once, read when first needed."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from trialwise.cells import Cells
from trialwise.metrics import Measure
from trialwise.options import Options
from trialwise.tables.blocks import SINGLE, to_cells
from trialwise.tables.inputs import Inputs, open_inputs
from trialwise.tables.plan import Plan, make_plan
from trialwise.tables.reading import Reading
from trialwise.tables.sums import by_cell, row_totals
from trialwise.tables.trials import concatenate


def open_table(source: Any, options: Options) -> "Table":
    inputs = open_inputs(source, options)
    return Table(inputs, make_plan(inputs.options, inputs.columns))


def input_paths(source: Any, options: Options) -> list[Path]:
    return [Path(source)] if isinstance(source, str | Path) else []


class Table:
    def __init__(self, inputs: Inputs, plan: Plan) -> None:
        self._inputs, self._plan = inputs, plan
        self.options, self.requirements, self.pick = plan.options, plan.requirements, plan.pick
        self.columns, self.links, self.caveats = inputs.columns, (), ()
        self.provenance = {"inputs": [], "rows_read": 0, "rows_left_out": []}

    @cached_property
    def _read(self) -> tuple[Cells, tuple[Measure, ...]]:
        reading = Reading(self._inputs, self._plan)
        trials = concatenate([trials for trials, _ in reading.trials()])
        levels = reading.levels()
        trials = replace(trials, keys={r: levels[r].rank[c] for r, c in trials.keys.items()})
        totals = row_totals(trials.take(trials.canonical_order()))
        if self.options.scenario or self.options.cluster:
            totals = by_cell(totals)
        measures = tuple(g.measure(self._plan.maximize(g.metric)) for g in reading.gauges)
        return to_cells(totals, [m.text for m in measures], levels, None), measures

    @property
    def measures(self) -> tuple[Measure, ...]:
        return self._read[1]

    def cells(self) -> Cells:
        return self._read[0]

    def rows(self, extra: tuple[str, ...] = ()) -> pl.DataFrame:
        reading = Reading(self._inputs, self._plan)
        parts = list(reading.trials(extra))
        trials, levels = concatenate([t for t, _ in parts]), reading.levels()
        n = len(trials)
        out: dict[str, Any] = {"candidate": [SINGLE] * n, "task": [""] * n}
        out |= {r: levels[r].labels.gather(levels[r].rank[c]) for r, c in trials.keys.items()}
        out["weight"] = np.ones(n) if trials.weight is None else trials.weight
        out["trial"] = out.get("scenario", [f"row {i}" for i in range(n)])
        for i, o in enumerate(trials.outcomes):
            out[f"y{i}"], out[f"x{i}"] = (
                o.y,
                np.where(np.isnan(o.y), np.nan, 1 if o.x is None else o.x),
            )
        for i, name in enumerate(extra):
            read = [b.try_numbers(name) for _, b in parts]
            numeric = all(unread is None for _, unread in read)
            out[f"e{i}"] = (
                np.concatenate([v for v, _ in read])
                if numeric
                else pl.concat([b.text(name) for _, b in parts])
            )
        return pl.DataFrame(out, nan_to_null=True)
