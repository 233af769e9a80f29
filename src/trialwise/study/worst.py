"""What should a person go and look at? The worst trials, and scenarios that got worse."""

from dataclasses import replace

import polars as pl

from trialwise.metrics import Measure
from trialwise.study.analysis import SCHEMAS
from trialwise.study.study import Answer, Study

MOST_ROWS = 250_000
_TRIALS = 5
_SCENARIOS = 10
_ROUNDING = 1e-9


def answer(study: Study) -> Answer:
    """A few of each, per candidate and metric, with their videos or logs."""
    if study.table.height > MOST_ROWS:
        return Answer(
            caveats=[
                f"Worst trials and regressions are listed for up to {MOST_ROWS:,} rows. To see "
                "them, narrow the table with `where`."
            ]
        )
    rows = study.table.rows(study.table.links)
    cells = [pl.col(f"e{i}").cast(pl.String) for i in range(len(study.table.links))]
    links = pl.concat_list(cells).list.drop_nulls() if cells else pl.lit([], pl.List(pl.String))
    listings: dict[str, list[pl.DataFrame]] = {"worst": [], "regressions": []}
    for index, measure in with_directions(study):
        trials = of_metric(rows, index, links.alias("links"), metric=pl.lit(measure.text))
        several = trials.filter(pl.len().over("candidate") > 1)
        listings["worst"].append(worst_trials(several, measure))
        if study.baseline is not None and "scenario" in rows.columns:
            listings["regressions"].append(_regressions(study, trials, measure))
    return Answer(
        {
            name: pl.concat(part.select(SCHEMAS[name].names()) for part in parts)
            for name, parts in listings.items()
            if parts
        }
    )


def with_directions(study: Study) -> list[tuple[int, Measure]]:
    """The metrics that have a bad end, by position. A requirement shows which end that is."""
    directed = []
    for index, measure in enumerate(study.measures):
        limits = {not r.below for r in study.table.requirements if r.metric == measure.text}
        if measure.maximize is not None:
            directed.append((index, measure))
        elif len(limits) == 1:
            directed.append((index, replace(measure, maximize=limits.pop())))
    return directed


def of_metric(
    rows: pl.DataFrame, index: int, *more: str | pl.Expr, **named: pl.Expr
) -> pl.DataFrame:
    """Those of a table's rows that have a value of one metric, which becomes `y0` and `x0`."""
    labels = [name for name in ("candidate", "task", "scenario", "cluster") if name in rows.columns]
    own = rows.select(*labels, "weight", "trial", *more, y0=f"y{index}", x0=f"x{index}", **named)
    return own.drop_nulls("y0")


def worst_trials(trials: pl.DataFrame, measure: Measure) -> pl.DataFrame:
    """Each candidate's few worst, worst first, with their `value`. Heavier trials win ties."""
    worst = _worst_first(trials, measure).filter(_fails(measure))
    first = worst.unique(["candidate", "trial"], keep="first", maintain_order=True)
    few = first.group_by("candidate", maintain_order=True).head(_TRIALS)
    return few.with_columns(value=pl.col("y0") / pl.col("x0"))


def _worst_first(trials: pl.DataFrame, measure: Measure) -> pl.DataFrame:
    """By the excess over what the exposure leads one to expect, so short trials do not lead."""
    y, x = pl.col("y0"), pl.col("x0")
    excess = y - x * (y.sum() / x.sum()).over("candidate")
    worst_is_highest = not measure.maximize
    return trials.sort(
        "candidate",
        excess,
        "weight",
        descending=[False, worst_is_highest, True],
        maintain_order=True,
    )


def _fails(measure: Measure) -> pl.Expr:
    """A trial with nothing wrong is not worth a look, even if it is among the worst."""
    y, x = pl.col("y0"), pl.col("x0")
    if measure.kind == "probability" and measure.maximize:
        return y < x
    if measure.kind in ("probability", "rate") and not measure.maximize:
        return y > 0
    best = (y / x).max() if measure.maximize else (y / x).min()
    return (x != 0) & (y / x != best.over("candidate"))


def _regressions(study: Study, trials: pl.DataFrame, measure: Measure) -> pl.DataFrame:
    """The scenarios with the largest loss beyond the margin, and their worst trial's links."""
    weight, value, baseline = pl.col("weight"), pl.col("value"), pl.col("baseline")
    scenarios = (
        _worst_first(trials, measure)
        .group_by("candidate", "task", "scenario")
        .agg(
            pl.first("metric", "links"),
            weight.mean(),
            total=(weight * pl.col("y0")).sum(),
            size=(weight * pl.col("x0")).sum(),
        )
        .filter(pl.col("size") != 0)
        .with_columns(value=pl.col("total") / pl.col("size"))
    )
    before = scenarios.filter(pl.col("candidate") == study.baseline)
    loss = baseline - value if measure.maximize else value - baseline
    margin = study.options.margin.get(measure.text, 0) + _ROUNDING * baseline.abs()
    in_task = pl.concat_str("task", "scenario", separator=" / ")
    return (
        scenarios.join(before.select("task", "scenario", baseline=value), on=["task", "scenario"])
        .filter(loss > margin)
        .sort("candidate", -loss, -weight, "task", "scenario")
        .group_by("candidate", maintain_order=True)
        .head(_SCENARIOS)
        .with_columns(scenario=in_task if study.options.task else pl.col("scenario"))
    )
