"""The rows of each frame of an `Analysis`: its columns, in order, with their types and meanings.

Any cell is null where the data cannot show it. `candidate` is a candidate's name, `metric` a
metric's text as it was given, and `low` and `high` are the ends of an interval at `level`.
"""

from typing import TypedDict


class EstimateRow(TypedDict, total=False):
    """`estimates`: one metric of one candidate, also if only a requirement names the metric."""

    candidate: str
    metric: str
    observed: float | None
    """The plain, weighted figure of the candidate's own rows."""
    estimate: float | None
    """The figure on the same mix of scenarios and tasks for all candidates."""
    low: float | None
    high: float | None
    n: int
    """Trials."""
    group: str | None
    """Letters shared by candidates that are not told apart."""
    events: float | None
    """Unweighted successes or events."""
    size: float | None
    """Unweighted trials or exposure."""
    effective_size: float | None
    """The independent trials or exposure that would give this interval."""
    units: int
    """Independent units."""
    empty: int
    """Rows with no value."""
    absent: int
    """Scenarios or tasks that only other candidates have."""
    contender: bool | None
    """Whether it may be the best."""
    one_more_failure: float | None
    """With weights, the estimate after one more failure at the largest weight."""
    rank_low: int | None
    """The best rank that the verdicts leave open. `rank_high` is the worst."""
    rank_high: int | None


class ComparisonRow(TypedDict, total=False):
    """`comparisons`: one metric of a pair of candidates."""

    metric: str
    a: str
    b: str
    """The baseline; else, above 50 candidates, the leader; else the worse estimate."""
    n: int
    """Shared units if paired, else the trials of both."""
    difference: float | None
    """`a` minus `b`."""
    low: float | None
    high: float | None
    ratio: float | None
    """`a` over `b`."""
    ratio_low: float | None
    ratio_high: float | None
    p_better: float | None
    """The posterior probability that `a` is better."""
    verdict: str
    """Of `a`: better, worse, equivalent or undecided."""
    p_value: float | None
    """Adjusted by Holm's method."""
    detectable: float | None
    """The true difference that this study would show four times in five."""
    induced: float | None
    """For paired failures, the part of `ratio` from scenarios where the baseline did not fail.
    Where chance decides failures, it is above 0 even for a copy of the baseline."""
    needed: float | None
    """The further trials or exposure of each that would settle it four times in five."""
    adjusted_low: float | None
    """Of the interval at the level of the pair's Holm step, which agrees with the verdict."""
    adjusted_high: float | None
    likely_equivalent: bool | None
    """Whether only the typical bounds lie within the margin."""
    needed_units: int | None
    """`needed`, in independent units."""


class FrontierRow(TypedDict, total=False):
    """`frontier`: one candidate's place in the trade-off between the metrics."""

    candidate: str
    optimal: bool | None
    """Whether, by the estimates, no other candidate dominates it."""
    probability: float | None
    """That it truly is not dominated."""
    p_feasible: float | None
    """The probability that it meets every requirement."""
    rank: int | None
    """The layer of the front, from 0."""
    hull: bool | None
    """Whether no mixture of other candidates beats it."""
    dominated_by: list[str]
    """Up to ten candidates."""


class RequirementRow(TypedDict, total=False):
    """`requirements`: one requirement on one candidate. Against a baseline, on the difference."""

    candidate: str
    requirement: str
    bound: float | None
    """The worst-case bound, which allows for one more unit, the worst."""
    probability: float | None
    """The posterior probability that the requirement holds."""
    verdict: str
    """One of met, violated and undecided."""
    needed: float | None
    """The further trials or exposure that would probably settle it."""
    metric: str
    estimate: float | None
    limit: float
    scale: float
    """The metric is held against ``scale * baseline + limit``. 0 for an absolute requirement."""
    below: bool
    """Whether the metric must be below that, or else above."""
    unseen: float | None
    """For a mean that is met, the share of outcomes that the trials could all have missed."""
    typical_bound: float | None
    """The usual bound, which decides only with `assume_typical`."""
    likely: bool
    """Whether it is undecided although the typical bound clears."""
    worst: float | None
    """The value given to the one extra unit."""
    units: int | None
    """Independent units so far."""
    needed_units: int | None
    """The further units that would probably settle it."""
    qualifies: bool | None
    """Whether the candidate meets all requirements, with the number of candidates allowed for."""


class SelectionRow(TypedDict, total=False):
    """`selection`: the candidate to ship, and what to expect of that choice."""

    pick: str | None
    """Null if none qualifies, or if the best shares no scenario or task with another that does."""
    metric: str
    apparent: float | None
    """The pick's own estimate."""
    held_out: float | None
    """The cross-validated score of picking this way."""
    low: float | None
    """Of the pick's interval, at a level that covers all candidates at once."""
    high: float | None
    stability: float | None
    """The share of splits that chose the same candidate."""
    closest: str | None
    """With no pick, the nearest candidate."""
    lacks: list[str]
    """The requirements that `closest` is not shown to meet."""
    winner: bool
    """Whether the pick is the only contender that qualifies, and not provisional."""
    rivals: list[str]
    """The other contenders."""
    needed: float | None
    """Roughly the further trials of each that would part the pick from its nearest rival, or that
    would qualify `closest`."""
    provisional: bool
    """Whether scenarios or tasks that the pick or a rival lacks could change the pick."""
    to_run: list[str]
    """Those scenarios or tasks."""
    qualified: list[str]
    """The candidates that may be picked, given the requirements."""
    needed_units: int | None
    """`needed`, in independent units."""
    run_by: str | None
    """The candidate that lacks `to_run`."""


class NextRow(TypedDict, total=False):
    """`next`: with a `budget`, the next round in shuffled order, then those with nothing to run."""

    candidate: str
    trials: int
    """How many to run in this round."""
    why: str
    scenarios: list[str]
    """Their labels, as far as other candidates' rows, blank rows or `scenarios` tell."""
    running: bool
    """Whether the candidate could still be chosen."""
    units: int
    """What it has spent of the budget."""
    remaining: int | None
    """Roughly how many more it will take, if the estimates are right."""


class PosteriorRow(TypedDict, total=False):
    """`posteriors`: a density that reports draw, for the best 50 candidates. Not stored."""

    candidate: str
    metric: str
    values: list[float]
    density: list[float]
