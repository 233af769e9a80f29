"""The result of a study: frames of findings, caveats and provenance."""

from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Any

import polars as pl

from trialwise.metrics import Measure
from trialwise.options import Options
from trialwise.storing import as_json
from trialwise.study.frames import Row, frame_of, schema_of

WORST_FIRST = ("violated", "undecided", "met")
"""The verdicts on a requirement."""

SCHEMAS = {
    "estimates": schema_of(
        "candidate:s metric:s observed estimate low high n:i group:s"
        " events size effective_size units:i empty:i absent:i contender:b one_more_failure"
        " rank_low:i rank_high:i"
    ),
    "comparisons": schema_of(
        "metric:s a:s b:s n:i difference low high ratio ratio_low ratio_high p_better verdict:s"
        " p_value detectable induced needed adjusted_low adjusted_high likely_equivalent:b"
    ),
    "frontier": schema_of(
        "candidate:s optimal:b probability p_feasible rank:i hull:b dominated_by:S"
    ),
    "requirements": schema_of(
        "candidate:s requirement:s bound probability verdict:s needed"
        " metric:s estimate limit scale below:b unseen"
        " typical_bound likely:b worst units:i needed_units:i"
    ),
    "posteriors": schema_of("candidate:s metric:s values:F density:F"),
    "selection": schema_of(
        "pick:s metric:s apparent held_out low high stability closest:s lacks:S"
        " winner:b rivals:S needed provisional:b to_run:S qualified:S"
    ),
    "failures": schema_of("candidate:s metric:s rule:s inside low high outside n:i examples:S"),
    "worst": schema_of(
        "candidate:s metric:s trial:s value links:S scenario:s task:s row:s replay:s"
    ),
    "regressions": schema_of(
        "candidate:s metric:s scenario:s value baseline links:S place:s row:s"
    ),
    "changes": schema_of("candidate:s metric:s broke:i fixed:i shared:i"),
    "unsolved": schema_of("candidate:s metric:s place:s n:i everyone:b"),
    "tasks": schema_of(
        "candidate:s task:s metric:s observed estimate low high n:i group:s verdict:s against:s"
    ),
    "new_task": schema_of("candidate:s metric:s spread estimate low high"),
    "profiles": schema_of("candidate:s metric:s threshold share low high"),
    "improvement": schema_of("metric:s a:s b:s probability low high"),
    "curves": schema_of("candidate:s metric:s step estimate low high leads:b statistic:s"),
    "runs": schema_of(
        "candidate:s metric:s summary:s runs:i start end latest_end reached:i share low high"
    ),
    "run_curves": schema_of("candidate:s metric:s run:s values:F"),
    "next": schema_of("candidate:s trials:i why:s scenarios:S running:b units:i remaining:i"),
    "modes": schema_of(
        "candidate:s mode:i share scenario:s inputs:S importance:F z:F replay:s"
    ),  # In a hunt, `scenario` is a struct of the inputs.
}
_DRAWN = ("posteriors", "run_curves")
"""Frames that only serve charts, and are not stored."""


def frame(name: str, rows: list[Row] | None = None) -> pl.DataFrame:
    """The analysis's frame of this name."""
    return frame_of(rows, SCHEMAS[name]) if rows else _empty(name).clone()


@cache
def _empty(name: str) -> pl.DataFrame:
    return frame_of([], SCHEMAS[name])


@dataclass(frozen=True, kw_only=True)
class Hunt:
    """How a hunt went."""

    fails: str
    within: float
    budget: int
    search_calls: int
    has_margin: bool
    """Whether the failure was more than a bare yes or no."""
    cut_short: list[str]
    """The candidates whose search the budget ended."""
    imprecise: list[str]
    """Those whose risk is not known `within` that share."""


@dataclass(frozen=True, repr=False)
class Analysis:
    """What a table of trials shows. Each frame is a Polars frame, empty where it does not apply.

    With `by`, each experiment's own analysis is in `parts`, and the frames hold the rows of all
    of them after a first column, `by`.
    """

    options: Options
    measures: tuple[Measure, ...]
    scope: str
    """One sentence that says what the intervals generalise to."""
    caveats: tuple[str, ...]
    provenance: dict[str, Any]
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
            **{name: getattr(self, name).to_dicts() for name in SCHEMAS if name not in _DRAWN},
            "unit": self.unit,
            "hunt": self.hunt and asdict(self.hunt),
            "scope": self.scope,
            "caveats": self.caveats,
            "provenance": self.provenance,
        }
        return as_json(stored)

    def _repr_html_(self) -> str:
        import trialwise  # By its public name, since reports lie above this layer.

        return trialwise.report(self)._repr_html_()

    def __repr__(self) -> str:
        return f"Analysis; tw.report(analysis) explains it.\n{self.estimates[:, :8]}"
