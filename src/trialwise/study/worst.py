"""What should a person go and look at? The worst trials, and scenarios that got worse."""

import polars as pl

from trialwise.metrics import Measure
from trialwise.study.analysis import SCHEMAS
from trialwise.study.study import Answer, Study, directed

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
    links = [f"e{i}" for i in range(len(study.table.links))]
    listings: dict[str, list[pl.LazyFrame]] = {"worst": [], "regressions": []}
    for index, measure in with_directions(study):
        trials, metric = of_metric(rows, index, *links), pl.lit(measure.text)
        several = trials.filter(pl.len().over("candidate") > 1)
        listings["worst"].append(worst_trials(several, measure, *links).with_columns(metric=metric))
        if study.baseline is not None and "scenario" in rows.columns:
            regressions = _regressions(study, trials, measure, links)
            listings["regressions"].append(regressions.with_columns(metric=metric))
    listed = pl.concat_list(pl.lit(None, pl.String), *links).list.drop_nulls()
    frames = {
        name: pl.concat(part.with_columns(links=listed).select(*SCHEMAS[name]) for part in parts)
        for name, parts in listings.items()
        if parts
    }
    return Answer(dict(zip(frames, pl.collect_all(frames.values()), strict=True)))


def with_directions(study: Study) -> list[tuple[int, Measure]]:
    """The metrics that have a bad end, by position."""
    measures = (directed(study.table, measure) for measure in study.measures)
    return [(index, each) for index, each in enumerate(measures) if each.maximize is not None]


def of_metric(rows: pl.DataFrame, index: int, *more: str) -> pl.LazyFrame:
    """Those of a table's rows that have a value of one metric, which becomes `y0` and `x0`."""
    labels = [name for name in ("candidate", "task", "scenario", "cluster") if name in rows.columns]
    trial = pl.col("trial")
    if "scenario" in labels and rows["task"][-1]:
        trial = pl.concat_str("task", "scenario", separator=" / ")
    own = rows.lazy().select(*labels, "weight", *more, trial=trial, y0=f"y{index}", x0=f"x{index}")
    return own.drop_nulls("y0")


def worst_trials(trials: pl.LazyFrame, measure: Measure, *links: str) -> pl.LazyFrame:
    """Each candidate's few worst, with their `value`. Ties go by weight, then by having links."""
    order = [-pl.col("excess"), -pl.col("weight"), *(pl.col(link).is_null() for link in links)]
    return (
        trials.with_columns(excess=_excess(measure), value=pl.col("y0") / pl.col("x0"))
        .filter(fails(measure))
        .sort("candidate", *order, maintain_order=True)
        .unique(["candidate", "trial"], keep="first", maintain_order=True)
        .group_by("candidate", maintain_order=True)
        .head(_TRIALS)
    )


def _excess(measure: Measure) -> pl.Expr:
    """How much worse a row is than usual for its exposure, so that short trials do not lead."""
    y, x = pl.col("y0"), pl.col("x0")
    excess = y - x * (y.sum() / x.sum()).over("candidate")
    return -excess if measure.maximize else excess


def fails(measure: Measure) -> pl.Expr:
    """A trial with nothing wrong is not worth a look, even if it is among the worst."""
    y, x = pl.col("y0"), pl.col("x0")
    if measure.kind == "probability" and measure.maximize:
        return y < x
    if measure.kind in ("probability", "rate") and not measure.maximize:
        return y > 0
    best = (y / x).max() if measure.maximize else (y / x).min()
    return (x != 0) & (y / x != best.over("candidate"))


def _regressions(
    study: Study, trials: pl.LazyFrame, measure: Measure, links: list[str]
) -> pl.LazyFrame:
    """The scenarios with the largest loss beyond the margin, and their worst trial's links."""
    weight, value, baseline = pl.col("weight"), pl.col("value"), pl.col("baseline")
    scenarios = (
        trials.with_columns(
            excess=_excess(measure), y=weight * pl.col("y0"), x=weight * pl.col("x0")
        )
        .group_by("candidate", scenario="trial")
        .agg(pl.sum("y", "x"), weight.mean(), pl.col(links).get(pl.col("excess").arg_max()))
        .filter(pl.col("x") != 0)
        .with_columns(value=pl.col("y") / pl.col("x"))
    )
    before = scenarios.filter(pl.col("candidate") == study.baseline)
    loss = baseline - value if measure.maximize else value - baseline
    margin = study.options.margin.get(measure.text, 0) + _ROUNDING * baseline.abs()
    return (
        scenarios.join(before.select("scenario", baseline=value), on="scenario")
        .filter(loss > margin)
        .sort("candidate", -loss.round_sig_figs(9), -weight.round_sig_figs(9), "scenario")
        .group_by("candidate", maintain_order=True)
        .head(_SCENARIOS)
    )
