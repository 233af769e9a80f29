"""Trials as a frame with fixed column names, and back."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from trialwise.metrics import Measure
from trialwise.options import Options
from trialwise.tables import details
from trialwise.tables.gathering.inputs import ROLES
from trialwise.tables.reduction.blocks import SINGLE
from trialwise.tables.trials import Outcomes, Trials

if TYPE_CHECKING:
    from trialwise.tables.table import Table


def as_frame(trials: Trials) -> pl.DataFrame:
    """Candidate, task, scenario and cluster (if in use), weight, trial; y0, x0, empty0, y1, ..."""
    frame = {
        "candidate": pl.repeat(SINGLE, len(trials), eager=True),
        "task": pl.repeat("", len(trials), eager=True),
    }
    frame |= {role: trials.text(role) for role in trials.keys}
    frame["weight"] = pl.Series(trials.weights)
    if "scenario" in frame:
        frame["trial"] = frame["scenario"]
    elif trials.details is not None:
        frame["trial"] = details.names(trials.details)
    for i, outcomes in enumerate(trials.outcomes):
        empty = np.zeros(len(trials), bool) if outcomes.empty is None else outcomes.empty
        frame[f"y{i}"] = pl.Series(outcomes.y, nan_to_null=True)
        frame[f"x{i}"] = pl.Series(outcomes.sizes, nan_to_null=True)
        frame[f"empty{i}"] = pl.Series(empty)
    return pl.DataFrame(frame)


def table_of(rows: pl.DataFrame, measures: Sequence[Measure], options: Options) -> "Table":
    """The table of such a frame."""
    from trialwise.tables.table import Table

    outcomes = [
        Outcomes(*(rows[f"{name}{i}"].to_numpy() for name in ("y", "x", "empty")))
        for i in range(len(measures))
    ]
    roles = {role: rows[role] for role in ROLES if role in rows.columns}
    trials = Trials({}, rows["weight"].to_numpy(), outcomes).relabel(**roles)
    return Table.of(trials, measures, options)
