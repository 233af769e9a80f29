"""The rows of each frame of a `Fidelity`. Any cell is null where the data cannot show it."""

from typing import TypedDict


class OverallRow(TypedDict, total=False):
    """`overall`: one metric, over all candidates."""

    metric: str
    sim: float | None
    real: float | None
    gap: float | None
    """Simulated minus real."""
    low: float | None
    high: float | None
    tolerance: float | None
    verdict: str
    """One of matches, differs and undecided."""
    reason: str | None
    """What decided against a match: gap, distribution, tasks or candidates."""
    sim_low: float | None
    sim_high: float | None
    real_low: float | None
    real_high: float | None
    sim_n: int
    real_n: int
    sim_events: float | None
    real_events: float | None
    unseen: float | None
    """The share of outcomes that the trials could all have missed."""
    adjusted_low: float | None
    """Of the gap's interval at the stricter level at which the verdict is reached."""
    adjusted_high: float | None
    likely: bool
    """Whether only the typical bounds lie within the tolerance."""


class _OfCandidate(TypedDict, total=False):
    candidate: str | None


class GapRow(_OfCandidate, OverallRow, total=False):
    """`gaps`: one metric of one `candidate`, with the columns of `overall`."""


class DivergenceRow(TypedDict, total=False):
    """`divergences`: one distance between the two sides' distributions."""

    candidate: str | None
    """Null for all candidates together."""
    metric: str
    divergence: str
    estimate: float
    low: float
    high: float
    noise_floor: float
    """What two samples of one distribution could show by chance."""
    bins: str | None


class TailRow(TypedDict, total=False):
    """`tails`: one quantile on both sides."""

    candidate: str | None
    metric: str
    quantile: float
    sim: float
    real: float
    beyond: float
    """The share of real trials past the simulated quantile."""


class RankingRow(TypedDict, total=False):
    """`ranking`: whether both sides order the candidates alike, overall and on up to 200 tasks."""

    metric: str
    task: str | None
    candidates: int
    pearson: float | None
    """The correlation of the candidates' simulated and real estimates."""
    pearson_low: float | None
    pearson_high: float | None
    mmrv: float | None
    """The mean maximum rank violation (Li et al., 2024)."""
    mmrv_low: float | None
    mmrv_high: float | None
    sim_best: list[str]
    real_best: list[str]


class PredictionPoweredRow(TypedDict, total=False):
    """`sharpened`: a real estimate that borrows from simulation, by PPI++."""

    candidate: str | None
    metric: str
    estimate: float
    low: float
    high: float
    real: float
    """The estimate from the real trials alone."""
    real_low: float
    real_high: float
    correlation: float | None
    """Of simulated and real results on the same scenario."""
    trust: float
    """The weight on simulation, the lambda of PPI++."""
    worth: float
    """The real trials that the simulated ones are worth."""
    paired: int
    """Scenarios on both sides."""
    simulated_only: int


class JointRow(TypedDict, total=False):
    """`joint`: several columns, compared together."""

    subject: str
    """Either conditions or metrics."""
    columns: list[str]
    verdict: str
    """Either differs or undecided."""
    checked: bool
    """False if the units were too few, or a column was left out. Then nothing else can match."""
    distance: float | None
    """The total variation that a classifier found. `low` is its lower bound."""
    low: float | None
    sim_n: int
    real_n: int


class CoverageRow(TypedDict, total=False):
    """`coverage`: a confirmed region where the sides differ, those that the tests lack first."""

    rule: str
    real: float
    """The share of real trials in the region."""
    simulated: float
    p_value: float
    subject: str


class UnmatchedRow(TypedDict, total=False):
    """`unmatched`: a candidate and task with trials on one `side` alone."""

    side: str
    candidate: str | None
    task: str | None
    scenarios: list[str]
    rows: int
