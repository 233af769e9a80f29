"""The trials that both sides have, and the estimates from them."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from trialwise.errors import InputError
from trialwise.inference.estimate import Estimate
from trialwise.inference.fit import Fit
from trialwise.metrics import Measure
from trialwise.options import Options
from trialwise.study.fidelity.side import OneSidedError
from trialwise.study.fidelity.sides import SIDES, Sides
from trialwise.study.study import fit_all
from trialwise.tables.rows import table_of

_LABELS = ("candidate", "task", "scenario", "cluster")


@dataclass(frozen=True)
class Matched:
    """One metric's rows that have a value, which is in `y0` and `x0`."""

    measure: Measure
    shared: pl.DataFrame
    """Of the candidates, tasks and scenarios that both sides have a value for."""
    others: pl.DataFrame
    blanks: pl.DataFrame
    """Rows without a value, and those that they leave unmatched. They count as missing."""

    def groups(self) -> Iterator[tuple[str | None, pl.DataFrame, pl.DataFrame]]:
        """Each candidate's rows and blanks; then, if there are several, those of all alike."""
        parts = self.shared.partition_by("candidate", as_dict=True)
        blanks, none = self.blanks.partition_by("candidate", as_dict=True), self.blanks.clear()
        for key, rows in sorted(parts.items()):
            yield str(key[0]), rows, blanks.get(key, none)
        if len(parts) > 1:
            task = pl.format("{}\n{}", "candidate", "task")
            yield None, self.shared.with_columns(task=task), self.blanks.with_columns(task=task)


def keys_of(rows: pl.DataFrame) -> list[str]:
    """The columns that a trial must share with one on the other side."""
    return [name for name in _LABELS[:3] if name in rows.columns]


def on_both_sides(rows: pl.DataFrame) -> pl.Expr:
    real_share = (pl.col("side") == "real").cast(pl.Float64).mean().over(keys_of(rows))
    return real_share.is_between(0, 1, closed="none")


def match(sides: Sides, index: int) -> Matched:
    """Split the rows of one metric into those that can be compared and the others."""
    measure = sides.measures[index]
    labels = [name for name in _LABELS if name in sides.rows.columns]
    if sides.tasks_are_scenarios and measure.shows_own_error(sides.rows[f"x{index}"].to_numpy()):
        labels.remove("scenario")
    own = {f"{name}0": f"{name}{index}" for name in ("y", "x", "empty")}
    rows = sides.rows.select("side", *labels, "weight", **own).filter(pl.col("weight") > 0)
    run_by_both, rows = rows.filter(on_both_sides(rows)), rows.drop_nulls("y0")
    # A scenario with no exposure has no rate, so it has nothing to share.
    counts = (pl.col("x0") > 0) | (pl.col("y0") != 0)
    rows = rows.filter(counts.any().over("side", *keys_of(rows)))
    for side, word in SIDES.items():
        if side not in rows["side"]:
            raise InputError(
                f"{measure.text!r} has no value in any {word} trial. Leave the metric out, or say "
                "with `missing` what an empty trial is worth."
            )
    shared = on_both_sides(rows)
    compared = run_by_both.join(rows.filter(shared), keys_of(rows), "semi")
    lost = run_by_both.join(compared, keys_of(rows), "anti")
    blanks = pl.concat([compared.filter(pl.col("y0").is_null()), lost])
    matched = Matched(measure, rows.filter(shared), rows.filter(~shared), blanks)
    if matched.shared.is_empty():
        raise OneSidedError(_nothing_shared(rows, measure))
    return matched


def fit_sides(rows: pl.DataFrame, measure: Measure, options: Options) -> Fit:
    """A fit whose candidates are the sides."""
    return _fit(rows.with_columns(candidate="side"), measure, options)


def candidates_of(
    side: str, rows: pl.DataFrame, measure: Measure, options: Options
) -> dict[str, Estimate]:
    """One side's candidates on the same cases, with no help from the other side."""
    # Two estimates of one name are taken to rest on the same rows.
    named = rows.filter(side=side).with_columns(candidate=pl.lit(side) + pl.col("candidate"))
    estimates = _fit(named, measure, options).estimates
    return {name.removeprefix(side): estimate for name, estimate in estimates.items()}


def _fit(rows: pl.DataFrame, measure: Measure, options: Options) -> Fit:
    return fit_all(table_of(rows, [measure], options))[measure.text]


def _nothing_shared(rows: pl.DataFrame, measure: Measure) -> str:
    keys = keys_of(rows)
    sim, real = (rows.filter(side=side) for side in SIDES)
    key = next((key for key in keys if not set(sim[key]) & set(real[key])), keys[-1])
    return (
        f"No {key} has a value of {measure.text!r} on both sides: the simulated trials have "
        f"{sim[key][0]!r}, say, and the real ones {real[key][0]!r}. Label them alike, or leave "
        f"out `{key}`."
    )
