"""The result of comparing a simulator with reality."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from trialwise.metrics import Measure
from trialwise.options import Options
from trialwise.showing import Reported
from trialwise.stats.divergence.samples import SampleComparison
from trialwise.storing import as_json
from trialwise.study.fidelity import rows
from trialwise.study.fidelity.scatter import Scatter
from trialwise.study.frames import schema_of

SCHEMAS = {
    "overall": schema_of(rows.OverallRow),
    "gaps": schema_of(rows.GapRow),
    "divergences": schema_of(rows.DivergenceRow),
    "tails": schema_of(rows.TailRow),
    "ranking": schema_of(rows.RankingRow),
    "sharpened": schema_of(rows.PredictionPoweredRow),
    "joint": schema_of(rows.JointRow),
    "coverage": schema_of(rows.CoverageRow),
    "unmatched": schema_of(rows.UnmatchedRow),
}


def worst_of(verdicts: set[str]) -> str:
    return next(word for word in ("differs", "undecided", "matches") if word in verdicts)


@dataclass(frozen=True, repr=False)
class Fidelity(Reported):
    """How far a simulator is from reality. A gap is simulated minus real.

    The columns of each frame are in `trialwise.study.fidelity.rows`. It prints as its report.
    """

    options: Options
    measures: tuple[Measure, ...]
    scope: str
    """One sentence that says what the intervals generalise to."""
    caveats: tuple[str, ...]
    provenance: dict[str, Any]
    samples: dict[tuple[str | None, str], SampleComparison]
    """The two distributions, by candidate and metric. The candidate None is all of them."""
    scatters: dict[str, Scatter]
    """Trials over the two columns that differ most, by the subject of a row of `joint`."""
    joint: pl.DataFrame
    coverage: pl.DataFrame
    overall: pl.DataFrame
    gaps: pl.DataFrame
    divergences: pl.DataFrame
    tails: pl.DataFrame
    ranking: pl.DataFrame
    sharpened: pl.DataFrame
    unmatched: pl.DataFrame
    parts: dict[str, "Fidelity"]
    """With `by`, each experiment's own result. The frames then start with a column `by`."""

    @property
    def verdict(self) -> str:
        """`differs` if anything does; `matches` if every metric does and all was checked."""
        if "differs" in self.joint["verdict"]:
            return "differs"
        if not self.joint["checked"].all():
            return "undecided"
        return worst_of(set(self.overall["verdict"]) or {"undecided"})

    def to_json(self) -> str:
        """The stored form: strict JSON with a list of records for each frame."""
        stored = {
            "verdict": self.verdict,
            **{name: getattr(self, name).to_dicts() for name in SCHEMAS},
            "scope": self.scope,
            "caveats": self.caveats,
            "provenance": self.provenance,
        }
        return as_json(stored)
