"""The result of a study: frames of findings, caveats and provenance."""

import json
import math
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from trialwise.metrics import Measure
from trialwise.options import Options

SCHEMA_VERSION = 1


def schema_of(text: str) -> pl.Schema:
    """A schema from names, each a number unless a suffix says otherwise."""
    types: dict[str, Any] = {
        "": pl.Float64,
        "s": pl.String,
        "i": pl.Int64,
        "b": pl.Boolean,
        "S": pl.List(pl.String),
        "F": pl.List(pl.Float64),
    }
    parts = (word.partition(":") for word in text.split())
    return pl.Schema({name: types[suffix] for name, _, suffix in parts})


SCHEMAS = {
    "estimates": schema_of(
        "candidate:s metric:s observed estimate low high n:i group:s"
        " events size effective_size units:i empty:i absent:i contender:b one_more_failure"
    ),
    "comparisons": schema_of(
        "metric:s a:s b:s n:i difference low high ratio ratio_low ratio_high p_better verdict:s"
        " p_value detectable induced needed"
    ),
    "frontier": schema_of(
        "candidate:s optimal:b probability p_feasible rank:i hull:b dominated_by:S"
    ),
    "requirements": schema_of(
        "candidate:s requirement:s bound probability verdict:s needed"
        " metric:s estimate limit below:b unseen"
    ),
    "posteriors": schema_of("candidate:s metric:s values:F density:F"),
    "selection": schema_of(
        "pick:s metric:s apparent held_out low high stability closest:s lacks:S"
    ),
    "failures": schema_of("candidate:s metric:s rule:s inside low high outside n:i examples:S"),
    "worst": schema_of("candidate:s metric:s trial:s value links:S"),
    "regressions": schema_of("candidate:s metric:s scenario:s value baseline links:S"),
    "tasks": schema_of(
        "candidate:s task:s metric:s observed estimate low high n:i group:s verdict:s against:s"
    ),
    "new_task": schema_of("candidate:s metric:s spread estimate low high"),
    "profiles": schema_of("candidate:s metric:s threshold share low high"),
    "improvement": schema_of("metric:s a:s b:s probability low high"),
}


def frame(name: str, rows: list[dict[str, Any]] | None = None) -> pl.DataFrame:
    """The result frame of this name. What a row leaves out, or gives as NaN, is null."""
    return pl.DataFrame(rows or [], schema=SCHEMAS[name]).fill_nan(None)


def strict(value: Any) -> Any:
    """The value with null for every number that JSON cannot hold."""
    if isinstance(value, dict):
        return {key: strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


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
    tasks: pl.DataFrame
    new_task: pl.DataFrame
    profiles: pl.DataFrame
    improvement: pl.DataFrame
    gate: str | None = None
    """All requirements of all candidates but the baseline: met, violated or undecided."""
    parts: dict[str, "Analysis"] = field(default_factory=dict)

    def to_json(self) -> str:
        """The stored form: strict JSON with a list of records for each frame."""
        metrics = [
            {"metric": m.text, "kind": m.kind, "maximize": m.maximize} for m in self.measures
        ]
        stored = {
            "schema_version": SCHEMA_VERSION,
            "metrics": metrics,
            "gate": self.gate,
            **{name: getattr(self, name).to_dicts() for name in SCHEMAS if name != "posteriors"},
            "scope": self.scope,
            "caveats": self.caveats,
            "provenance": self.provenance,
        }
        return json.dumps(strict(stored), allow_nan=False, ensure_ascii=False, indent=1)

    def __repr__(self) -> str:
        return f"Analysis; tw.report(analysis) explains it.\n{self.estimates[:, :8]}"
