"""`describe`: the location, spread and density of one column."""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from scipy import special

from trialwise.errors import InputError
from trialwise.options import Names, Options, Rng
from trialwise.showing import Reported
from trialwise.stats.arrays import Floats
from trialwise.stats.bayes.gaussians import gaussian, gaussian_mean
from trialwise.stats.bayes.hierarchies import pool_means
from trialwise.stats.density.fits import PointFit
from trialwise.stats.density.histogram import HistogramFit, fit_histogram
from trialwise.stats.density.kde import fit_kde
from trialwise.stats.density.kernels import KdeFit
from trialwise.stats.distributions import Distribution
from trialwise.storing import as_json
from trialwise.study.frames import schema_of
from trialwise.study.provenance import provenance
from trialwise.tables.table import Table, open_table

_QUANTILES = (0, 0.05, 0.25, 0.5, 0.75, 0.95, 1)


class QuantityRow(NamedTuple):
    """`estimates`: the mean or the sd; with errors, also the weighted mean."""

    quantity: str
    estimate: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, repr=False)
class Description(Reported):
    """One column's values, summarised."""

    column: str
    n: int
    level: float
    estimates: pl.DataFrame
    """`quantity, estimate, low, high`: the mean and sd; with errors, the weighted mean too."""
    scatters: bool
    """Whether the values differ by more than their errors explain."""
    quantiles: dict[float, float]
    histogram: HistogramFit | PointFit
    kde: KdeFit | PointFit
    caveats: tuple[str, ...]
    provenance: dict[str, Any]

    def to_json(self) -> str:
        """The stored form, in strict JSON."""
        stored = {
            "column": self.column,
            "n": self.n,
            "estimates": self.estimates.to_dicts(),
            "scatters": self.scatters,
            "quantiles": [{"quantile": q, "value": value} for q, value in self.quantiles.items()],
            "histogram": {
                "edges": self.histogram.edges.tolist(),
                "masses": self.histogram.masses.tolist(),
            },
            "bandwidth": self.kde.bandwidth,
            "caveats": self.caveats,
            "provenance": self.provenance,
        }
        return as_json(stored)


def describe(
    source: Any,
    column: str,
    errors: str | None = None,
    *,
    where: Names | None = None,
    level: float = 0.95,
    rng: Rng = 0,
    decimal: Literal[".", ","] | None = None,
    sheet: str | None = None,
    keep_summaries: bool = False,
    drop_summaries: bool = False,
) -> Description:
    """Where do a column's values lie, how widely do they spread, and what is their density?

    The mean and standard deviation are the posteriors of `gaussian`; with `errors`, those of
    `pool_means` and `gaussian_mean`. Rows are taken as independent.

    Parameters
    ----------
    source
        A table, in any form that `analyze` reads.
    column
        The values: a column, arithmetic on columns, or "time where success".
    errors
        Column of each value's known standard deviation.
    where, level, rng, decimal, sheet, keep_summaries, drop_summaries
        As in `analyze`.

    Returns
    -------
    Description
        The mean and standard deviation with their intervals, quantiles, and two fitted densities.

    Notes
    -----
    With `errors`, the spread is the scatter that they do not explain, and the mean allows for it.
    The error-weighted mean beside it is right only if there is no such scatter.

    Examples
    --------
    >>> import polars as pl
    >>> readings = pl.DataFrame({"g": [1.1, 0.9, 1.3], "error": [0.1, 0.2, 0.4]})
    >>> estimates = describe(readings, "g", "error").estimates
    >>> round(estimates.filter(quantity="weighted mean")["estimate"].item(), 4)
    1.0714
    """
    names = [column] if errors is None else [column, errors]
    options = Options.of(
        maximize=names,
        where=where,
        level=level,
        rng=rng,
        decimal=decimal,
        sheet=sheet,
        cluster=[],
        keep_summaries=keep_summaries,
        drop_summaries=drop_summaries,
    )
    table = open_table(source, options, may_stream=False)
    level = options.level
    values, sigmas, empty = _read(table, names)
    rows, remarks = (
        _normal_estimates(values, level)
        if sigmas is None
        else (_estimates_with_errors(values, sigmas, level), [])
    )
    if empty:
        remarks.append(f"{empty:,} rows have no value, and are left out. Fill them in if you can.")
    fitting: dict[str, Any] = {"folds": min(5, max(len(values), 2)), "rng": options.rng}
    read = provenance(table)
    asked = {"column": column, "errors": errors} | read["options"]
    kde = fit_kde(values, support=(0, None) if values.min() >= 0 else None, **fitting)
    assert isinstance(kde, KdeFit | PointFit)  # As it is of one column.
    return Description(
        column=column,
        n=len(values),
        level=level,
        estimates=pl.DataFrame(rows, schema=schema_of(QuantityRow), orient="row"),
        scatters=sigmas is not None and _is_heterogeneous(values, sigmas, level),
        quantiles=dict(zip(_QUANTILES, np.quantile(values, _QUANTILES).tolist(), strict=True)),
        histogram=fit_histogram(values, **fitting),
        kde=kde,
        caveats=(*table.caveats, *remarks),
        provenance=read | {"options": {k: v for k, v in asked.items() if v and k != "maximize"}},
    )


def _read(table: Table, names: list[str]) -> tuple[Floats, Floats | None, int]:
    """The values, their errors if any, and the number of rows without a value."""
    if len(table.measures) < len(names):
        raise InputError(f"{names[0]!r} cannot be its own errors. Name another column.")
    rows = table.rows()
    for index, measure in enumerate(table.measures):
        if measure.kind not in ("mean", "probability") or (rows[f"x{index}"] != 1).any():
            raise InputError(f"{measure.text!r} is not one value a row. Name a plain column.")
    valued = rows.drop_nulls("y0")
    empty = 0 if table.measures[0].conditional else len(rows) - len(valued)
    if len(names) == 1:
        return valued["y0"].to_numpy(), None, empty
    for trial, error in valued.filter(pl.col("y1").fill_null(0) <= 0)["trial", "y1"].head(1).rows():
        raise InputError(
            f"{trial}: {names[1]!r} is {'empty' if error is None else error}, but an error must be "
            "above 0. Mend the row, or leave it out with `where`."
        )
    return valued["y0"].to_numpy(), valued["y1"].to_numpy(), empty


def _normal_estimates(values: Floats, level: float) -> tuple[list[QuantityRow], list[str]]:
    """The mean and sd under a normal model, and caveats. Excess kurtosis widens that of the sd."""
    n = len(values)
    if np.ptp(values) == 0:
        rows = [QuantityRow("mean", values[0]), QuantityRow("sd")]
        return rows, ["One value, or identical ones, give no interval. Add independent values."]
    sd, remarks = values.std(ddof=1), []
    kurtosis = float(np.mean(((values - values.mean()) / values.std()) ** 4)) - 3
    effective_size = n
    if kurtosis > 2 * math.sqrt(24 / n):  # Two standard errors of a normal sample's kurtosis.
        # The normal sample whose variance would be as uncertain as this one's.
        effective_size = 1 + max(round(2 / (2 / (n - 1) + kurtosis / n)), 1)
        remarks.append(
            "The tails are heavier than a normal's, so the interval of the standard deviation is "
            "widened to match. The quantiles and the density say more than it does."
        )
    sigma = gaussian(n=effective_size, mean=0, variance=1, ddof=1)["sigma"].region(level, "eti")
    low, high = sigma.intervals[0]
    return [
        _row("mean", gaussian(values)["mu"], level),
        QuantityRow("sd", sd, sd * low, sd * high),
    ], remarks


def _estimates_with_errors(values: Floats, errors: Floats, level: float) -> list[QuantityRow]:
    """The fixed-effect (weighted) mean, then the mean and sd of a random-effects model."""
    rows = [_row("weighted mean", gaussian_mean(values, errors), level)]
    if len(values) > 1:
        posterior = pool_means(values, errors).posterior
        rows += [_row("mean", posterior["mu"], level), _row("sd", posterior["tau"], level)]
    return rows


def _is_heterogeneous(values: Floats, errors: Floats, level: float) -> bool:
    """Cochran's Q test of whether the values differ by more than their errors explain."""
    cochran_q = np.sum(((values - gaussian_mean(values, errors).mean()) / errors) ** 2)
    return len(values) > 1 and bool(special.chdtrc(len(values) - 1, cochran_q) < 1 - level)


def _row(quantity: str, posterior: Distribution, level: float) -> QuantityRow:
    intervals = posterior.region(level).intervals
    return QuantityRow(quantity, float(posterior.median()), intervals[0][0], intervals[-1][1])
