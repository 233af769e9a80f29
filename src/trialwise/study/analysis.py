"""The result of a study: frames of findings, caveats and provenance."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Any

import polars as pl

from trialwise.metrics import Measure
from trialwise.options import Options
from trialwise.showing import Reported
from trialwise.storing import as_json
from trialwise.study import detail_rows, rows
from trialwise.study.frames import frame_of, schema_of

WORST_FIRST = ("violated", "undecided", "met")
"""The verdicts on a requirement, from worst to best."""

SCHEMAS = {
    "estimates": schema_of(rows.EstimateRow),
    "comparisons": schema_of(rows.ComparisonRow),
    "frontier": schema_of(rows.FrontierRow),
    "requirements": schema_of(rows.RequirementRow),
    "posteriors": schema_of(rows.PosteriorRow),
    "selection": schema_of(rows.SelectionRow),
    "next": schema_of(rows.NextRow),
    "failures": schema_of(detail_rows.FailureRow),
    "worst": schema_of(detail_rows.WorstRow),
    "regressions": schema_of(detail_rows.RegressionRow),
    "changes": schema_of(detail_rows.ChangeRow),
    "unsolved": schema_of(detail_rows.UnsolvedRow),
    "tasks": schema_of(detail_rows.TaskRow),
    "new_task": schema_of(detail_rows.NewTaskRow),
    "profiles": schema_of(detail_rows.ProfileRow),
    "improvement": schema_of(detail_rows.ImprovementRow),
    "curves": schema_of(detail_rows.CurveRow),
    "runs": schema_of(detail_rows.RunsRow),
    "run_curves": schema_of(detail_rows.RunCurveRow),
    "modes": schema_of(detail_rows.ModeRow),
}
"""The columns of each frame of an `Analysis`."""
_NOT_STORED = ("posteriors", "run_curves")
"""Frames that only serve charts."""


def frame(name: str, records: Sequence[Mapping[str, Any]] = ()) -> pl.DataFrame:
    """The frame of this name, with these rows."""
    return frame_of(records, SCHEMAS[name]) if records else _empty(name).clone()


@cache
def _empty(name: str) -> pl.DataFrame:
    return frame_of([], SCHEMAS[name])


@dataclass(frozen=True, kw_only=True)
class Hunt:
    """The settings of a hunt, and how its search ended."""

    fails: str
    """The condition that counts as a failure."""
    within: float
    """The relative precision that was asked for."""
    budget: int
    search_calls: int
    """The calls of the simulator that went to the search, before the final sample."""
    has_margin: bool
    """Whether `fails` compares a number with a limit, so that near misses guide the search."""
    cut_short: list[str]
    """The candidates for which the budget ran out during the search."""
    imprecise: list[str]
    """The candidates whose risk did not reach the precision `within`."""


@dataclass(frozen=True, repr=False)
class Analysis(Reported):
    """What a table of trials shows. Each frame is a Polars frame, empty where it does not apply.

    The columns of `estimates` are the fields of `EstimateRow`, and so on, in `trialwise.study.rows`
    and `trialwise.study.detail_rows`. An analysis prints as its report.

    With `by`, each experiment's own analysis is in `parts`, and the frames hold the rows of all
    of them after a first column, `by`.
    """

    options: Options
    measures: tuple[Measure, ...]
    scope: str
    """One sentence that says what the intervals generalise to."""
    caveats: tuple[str, ...]
    """Warnings, each with its remedy."""
    provenance: dict[str, Any]
    """The version, options and inputs, the rows left out, and the roles that were inferred."""
    estimates: pl.DataFrame
    comparisons: pl.DataFrame
    frontier: pl.DataFrame
    requirements: pl.DataFrame
    posteriors: pl.DataFrame
    selection: pl.DataFrame
    failures: pl.DataFrame
    worst: pl.DataFrame
    regressions: pl.DataFrame
    changes: pl.DataFrame
    unsolved: pl.DataFrame
    tasks: pl.DataFrame
    new_task: pl.DataFrame
    profiles: pl.DataFrame
    improvement: pl.DataFrame
    curves: pl.DataFrame
    runs: pl.DataFrame
    run_curves: pl.DataFrame
    modes: pl.DataFrame
    next: pl.DataFrame
    """With a `budget`: the next round in shuffled order, then those with no `trials` to run."""
    gate: str | None = None
    """All requirements of all candidates but the baseline: met, violated or undecided."""
    unit: str = "trial"
    """What the independent units are: trial, row, scenario, cluster, run or task."""
    hunt: Hunt | None = None
    parts: dict[str, "Analysis"] = field(default_factory=dict)

    def to_json(self) -> str:
        """The stored form: strict JSON with a list of records for each frame."""
        metrics = [
            {"metric": m.text, "kind": m.kind, "maximize": m.maximize} for m in self.measures
        ]
        stored = {
            "metrics": metrics,
            "gate": self.gate,
            **{name: getattr(self, name).to_dicts() for name in SCHEMAS if name not in _NOT_STORED},
            "unit": self.unit,
            "hunt": self.hunt and asdict(self.hunt),
            "scope": self.scope,
            "caveats": self.caveats,
            "provenance": self.provenance,
        }
        return as_json(stored)
