"""`analyze`, whose signature and docstring also define the flags. It is quick to import."""

from typing import Any, Literal

import trialwise
from trialwise.errors import suggests_keywords
from trialwise.options import Names, Options, PerMetric, Rng


@suggests_keywords
def analyze(
    source: Any,
    *,
    candidate: Names | None = None,
    maximize: Names | None = None,
    minimize: Names | None = None,
    require: Names | None = None,
    baseline: str | None = None,
    where: Names | None = None,
    scenario: Names | None = None,
    cluster: Names | None = None,
    task: Names | None = None,
    step: str | None = None,
    weight: str | None = None,
    likelihood_ratio: str | None = None,
    by: str | None = None,
    margin: PerMetric[float] | None = None,
    missing: PerMetric[float] | None = None,
    span: PerMetric[tuple[float, float]] | None = None,
    assume_typical: bool | None = None,
    normalize: Any = None,
    pick: str | None = None,
    level: float | None = None,
    interval: Literal["hdi", "eti", "exact"] | None = None,
    rng: Rng | None = None,
    budget: int | None = None,
    sequential: bool | None = None,
    candidates: Names | None = None,
    scenarios: Any = None,
    conditions: Names | None = None,
    label: PerMetric[str] | None = None,
    links: Names | None = None,
    exposure: Any = None,
    wide: Names | None = None,
    planned: int | None = None,
    decimal: Literal[".", ","] | None = None,
    sheet: str | None = None,
    case: Literal["merge", "keep"] | None = None,
    keep_summaries: bool | None = None,
    drop_summaries: bool | None = None,
) -> "trialwise.Analysis":
    """Find which candidate is best in a table of trials, and how sure that is.

    Name at least one metric with `maximize`, `minimize` or `require`, and say which rows are not
    independent with `scenario`, `cluster` and `task`.

    One text stands for a list of one. A setting "per metric" is a dict by metric, or one value if
    there is one metric. A keyword that is None takes the value that a run folder stores, or else
    its default. An empty list declines a stored value, or a role inferred from names and paths.
    Each keyword is also a flag of the command, and a key of its configuration file.

    Parameters
    ----------
    source
        A path, glob, folder, a list of those, ``{candidate: path}``, or a data frame.
    candidate
        Column that names what is being compared. Leave out for one system.
    maximize
        Metric where higher is better, such as "success".
    minimize
        Metric where lower is better, such as "collisions per miles".
    require
        Requirement, such as "collisions per miles < 1e-4" or "success > baseline - 0.02".
    baseline
        Candidate that the others are compared with.
    where
        Keep only the rows where this holds, such as "town != Town13".
    scenario
        Column where the same value means the same test case, for every candidate.
    cluster
        Column where the same value means not independent: a vehicle, a log, a trained seed.
    task
        Column of fixed groups, weighted alike for every candidate.
    step
        Column of training steps: the rows of a run, which is a cluster or a file, form a curve.
    weight
        Column of relative sampling weights.
    likelihood_ratio
        Column of absolute importance weights: real probability over that of being sampled.
    by
        Column that names the experiment: the analysis is repeated for each.
    margin
        Per metric, the largest difference that does not matter.
    missing
        Per metric, what an absent or empty trial is worth.
    span
        Per metric, the least and greatest value it can take. Bounds allow for no worse.
    assume_typical
        Declare that the trials hold every kind of outcome that matters, so usual bounds decide.
    normalize
        Table of three columns: task, the score that maps to 0, the score that maps to 1.
    pick
        Metric or weighted sum, such as "success - 0.01 * time", to pick by. Default: the first.
    level
        Confidence of intervals and verdicts. Default: 0.95.
    interval
        Highest-density, equal-tailed, or classical (Clopper-Pearson, Garwood) intervals.
        Default: hdi.
    rng
        Seed of the random draws; in Python, also a NumPy Generator. Default: 0.
    budget
        Most trials, scenarios or clusters that one candidate will get. Look as often as you like.
    sequential
        Give verdicts that stay valid however often you look while trials come in, with no budget.
    candidates
        With a budget: candidates that may have no trial yet.
    scenarios
        With a budget: table of the scenarios that the next rounds draw from.
    conditions
        Column in which to look for failures, such as weather or speed.
    label
        Per metric, what reports call it, such as "disengagements per mile".
    links
        Column of videos, logs or addresses to show whole. Others lose queries and absolute paths.
    exposure
        Second table that holds the exposure of an event log, joined on shared columns.
    wide
        Column that holds one candidate's results, or a pattern such as "{algo}-s{seed} - r".
    planned
        Number of scenarios that each candidate should have run.
    decimal
        Decimal mark, for a file that leaves it open.
    sheet
        Sheet of an Excel workbook.
    case
        Whether labels that differ only in letter case, such as Waymo and WAYMO, are one or two.
    keep_summaries
        Count every row as a trial, even one that holds the total or mean of others.
    drop_summaries
        Leave out rows that look like summaries, even where their figures do not prove it.

    Returns
    -------
    Analysis
        Polars frames of estimates, comparisons, the frontier and so on. It prints as a report.

    Examples
    --------
    >>> import polars as pl, trialwise as tw
    >>> trials = pl.DataFrame({"policy": ["new", "old"], "won": [90, 60], "played": [100, 100]})
    >>> analysis = tw.analyze(trials, candidate="policy", maximize="won of played")
    >>> analysis.comparisons.select("a", "verdict", "b").row(0)
    ('new', 'better', 'old')

    References
    ----------
    Gaffke (2005), Three test statistics for a nonparametric one-sided hypothesis on the mean of a
    nonnegative variable.

    Bell and McCaffrey (2002), Bias reduction in standard errors for linear regression with
    multi-stage samples.

    Holm (1979), A simple sequentially rejective multiple test procedure.
    """
    keywords = {name: value for name, value in locals().items() if name != "source"}
    from trialwise.study.pipeline import analyze_source

    return analyze_source(source, Options.of(**keywords))
