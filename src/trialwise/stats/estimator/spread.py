"""The error of an estimate, from the spread between its independent units.

This is the cluster-robust variance within tasks, each residual scaled up for its leverage (Bell
and McCaffrey, 2002). Crossed clusters and scenarios give a part each.
"""

from dataclasses import replace

import numpy as np

from trialwise.stats.arrays import Codes, Floats, constant_within
from trialwise.stats.estimator.arithmetic import Runs, add_by, inner, pick, product, reciprocal
from trialwise.stats.estimator.estimate import ErrorPart, row_dimension
from trialwise.stats.estimator.footing import CellSample
from trialwise.stats.estimator.leverage import freedom, freedom_of_weights, shrinkage
from trialwise.stats.estimator.student import satterthwaite

# A spread this small beside the estimate is the rounding of identical values.
_ROUNDING = 1e-14


def unit_parts(sample: CellSample) -> tuple[tuple[ErrorPart, ...], int]:
    """The parts of the error, and the number of units of the scarcest kind."""
    if sample.block.scatter is not None:
        return (_from_moments(sample),), int(sample.sums.rows.sum())
    y = product(sample.coefficients, sample.sums.wy)
    x = product(sample.coefficients, sample.sums.wx)
    parts = []
    for dimension, unit in _dimensions(sample).items():
        grouped = _grouped(sample.task, unit, y, x, ordered=sample.cluster is None)
        parts.append(part_of(dimension, *grouped, sample.value, sample.measure.kind))
    parts = [_allowing_for_weights(part, sample) for part in parts if len(part.units) > 1]
    return tuple(parts), min((len(part.units) for part in parts), default=1)


def part_of(
    dimension: str, task: Codes, unit: Codes, y: Floats, x: Floats, value: float, kind: str
) -> ErrorPart:
    """From each unit's share of the estimate (`y`) and of the whole (`x`) within each task."""
    tasks = Runs.of(task)
    share = tasks.sum(x)
    centre, leverage = tasks.sum(y) * reciprocal(share), product(x, tasks.repeat(reciprocal(share)))
    df = freedom(tasks.sum(product(leverage, leverage)))
    lone = tasks.sizes == 1
    if len(tasks) > 1 and lone.any():
        # A task with one unit shows no spread of its own, so it is set against the whole.
        in_lone = tasks.repeat(lone)
        centre = np.where(lone, value, centre)
        leverage = np.where(in_lone, add_by(unit, x * in_lone)[unit], leverage)
    residuals = np.subtract(y, product(x, tasks.repeat(centre)))
    residuals /= shrinkage(leverage)
    if inner(residuals, residuals) * len(unit) <= (_ROUNDING * value) ** 2:
        residuals[:] = 0
    if len(tasks) == 1:
        return _part(dimension, unit, residuals, float(df[0]), kind, y, x)

    units, index = np.unique(unit, return_inverse=True)
    mass = add_by(index, x)
    if len(units) < len(unit):
        overall = max(1 / inner(mass, mass) - 1, 1)
    else:
        variances = tasks.sum(residuals * residuals)
        terms = list(zip(variances[~lone].tolist(), df[~lone].tolist(), strict=True))
        if lone.any():
            terms.append((variances[lone].sum(), max(lone.sum() - 1, 1)))
        overall = satterthwaite(terms)
    return _part(dimension, units, add_by(index, residuals), overall, kind, add_by(index, y), mass)


def _part(
    dimension: str, units: Codes, residuals: Floats, df: float, kind: str, y: Floats, x: Floats
) -> ErrorPart:
    part = ErrorPart(dimension, units, residuals, float(df))
    if kind not in ("probability", "rate"):
        return replace(part, third=float(np.einsum("i,i,i", residuals, residuals, residuals)))
    squares = inner(y, y)
    return replace(part, lumps=(squares, squares - 2 * inner(x, y) + inner(x, x)))


def _allowing_for_weights(part: ErrorPart, sample: CellSample) -> ErrorPart:
    """Counts have their own guard against heavy rows: see `heavy`."""
    if sample.measure.kind != "mean" or not sample.weighted:
        return part
    noise = product(product(sample.coefficients, sample.coefficients), sample.sums.wwx)
    return replace(part, df=min(part.df, freedom_of_weights(noise, part.residuals)))


def _dimensions(sample: CellSample) -> dict[str, Codes]:
    """The kinds of unit that vary freely. One that is nested in the other adds nothing."""
    scenario, cluster = sample.scenario, sample.cluster
    if scenario is None and cluster is None:
        rows = np.arange(len(sample)) if sample.kept is None else sample.kept
        return {row_dimension(sample.candidate): rows}
    if scenario is None or cluster is None:
        given = {"scenario": scenario, "cluster": cluster}
        return {name: codes for name, codes in given.items() if codes is not None}
    if constant_within(scenario, cluster) or cluster.min() == cluster.max():
        return {"scenario": scenario}
    if constant_within(cluster, scenario):
        return {"cluster": cluster}
    return {"scenario": scenario, "cluster": cluster}


def _grouped(
    task: Codes, unit: Codes, y: Floats, x: Floats, *, ordered: bool
) -> tuple[Codes, Codes, Floats, Floats]:
    """Sums per task and unit, sorted by both."""
    if ordered:
        return task, unit, y, x
    width = int(unit.max()) + 1
    keys, index = np.unique(task.astype(np.int64) * width + unit, return_inverse=True)
    return keys // width, keys % width, add_by(index, y), add_by(index, x)


def _from_moments(sample: CellSample) -> ErrorPart:
    """For rows too many to keep: a few stand-in residuals with the rows' own covariance."""
    scatter = sample.block.scatter
    assert scatter is not None
    metric = list(sample.block.sums).index(sample.measure.text)
    second = pick(scatter.second, sample.kept)
    leverage = pick(scatter.squares, sample.kept)[:, metric] / sample.sums.wx**2
    scale = sample.coefficients / shrinkage(leverage)

    spreads = np.sqrt(np.maximum(np.diagonal(second, axis1=1, axis2=2), 0))
    safe = np.where(spreads > 0, spreads, 1)
    values, vectors = np.linalg.eigh(second / safe[:, :, None] / safe[:, None, :])
    root = vectors[:, metric] * np.sqrt(np.maximum(values, 0))
    residuals = root * (scale * spreads[:, metric])[:, None]
    lone = sample.sums.rows == 1
    pulls = sample.task_shares / shrinkage(sample.task_shares)
    residuals[lone, 0] = (pulls * (sample.column_values - sample.value))[lone]

    terms = zip((residuals**2).sum(axis=1), freedom(leverage), strict=True)
    third = inner(scale**3, pick(scatter.third, sample.kept)[:, metric])
    units = sample.task[:, None].astype(np.int64) * root.shape[1] + np.arange(root.shape[1])
    return ErrorPart(
        row_dimension(sample.candidate),
        units.ravel(),
        residuals.ravel(),
        satterthwaite(terms),
        third,
    )
