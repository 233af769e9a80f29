"""The result of comparing a simulator with reality."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from trialwise.metrics import Measure
from trialwise.options import Options
from trialwise.stats.divergence.samples import SampleComparison
from trialwise.storing import as_json
from trialwise.study.fidelity.scatter import Scatter
from trialwise.study.frames import schema_of

_GAP = (
    "metric:s sim real gap low high tolerance verdict:s reason:s"
    " sim_low sim_high real_low real_high sim_n:i real_n:i sim_events real_events unseen"
    " adjusted_low adjusted_high likely:b"
)
SCHEMAS = {
    "overall": schema_of(_GAP),
    "gaps": schema_of(f"candidate:s {_GAP}"),
    "divergences": schema_of(
        "candidate:s metric:s divergence:s estimate low high noise_floor bins:s"
    ),
    "tails": schema_of("candidate:s metric:s quantile sim real beyond"),
    "ranking": schema_of(
        "metric:s task:s candidates:i pearson pearson_low pearson_high mmrv mmrv_low mmrv_high"
        " sim_best:S real_best:S"
    ),
    "sharpened": schema_of(
        "candidate:s metric:s estimate low high real real_low real_high"
        " correlation trust worth paired:i simulated_only:i"
    ),
    "joint": schema_of("subject:s columns:S verdict:s distance low sim_n:i real_n:i"),
    "coverage": schema_of("rule:s real simulated p_value subject:s"),
    "unmatched": schema_of("side:s candidate:s task:s scenarios:S rows:i"),
}


def worst_of(verdicts: set[str]) -> str:
    return next(word for word in ("differs", "undecided", "matches") if word in verdicts)


@dataclass(frozen=True, repr=False)
class Fidelity:
    """How far a simulator is from reality. A gap is simulated minus real."""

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
        """`differs` if anything does; `matches` if every metric does; else `undecided`."""
        if "differs" in self.joint["verdict"]:
            return "differs"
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

    def _repr_html_(self) -> str:
        import trialwise  # By its public name, since reports lie above this layer.

        return trialwise.report(self)._repr_html_()

    def __repr__(self) -> str:
        shown = self.gaps[:, :9] if self.measures else self.coverage
        return f"Fidelity: {self.verdict}; tw.report explains it.\n{shown}"
