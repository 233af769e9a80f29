"""Every candidate's estimate on both parts of many splits.

A part's estimate is the whole estimate plus the part's own error, on the estimator's footing, so
no candidate gains from the mix of scenarios or tasks that it happened to run.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from trialwise.metrics import Measure
from trialwise.stats.arrays import Codes, Floats
from trialwise.stats.estimator.arithmetic import Runs, product, reciprocal
from trialwise.stats.estimator.draws import SCORES, Draws
from trialwise.stats.estimator.estimate import Estimate, row_dimension
from trialwise.stats.estimator.fit import Fit
from trialwise.stats.estimator.footing import CellSample
from trialwise.stats.estimator.gaps import Grid
from trialwise.stats.picking.splits import FOLDS, Splits, Units
from trialwise.stats.picking.voting import Folded

if TYPE_CHECKING:  # Only statistics pay for importing the resampling code.
    from trialwise.stats.resampling.footing import ScoreRows

_REPEATS = 40
_MOST_CELLS = 1_000_000
_MOST_SCORES = 200_000
_SCORES_FOR_ONE_REPEAT = 40_000
_EVENTS_FOR_NORMAL = 100
_MANY_TRIALS = 10**8


def fold_metrics(
    fits: Mapping[str, Fit],
    scores: Mapping[str, Mapping[str, ScoreRows]],
    draws: Callable[[str], Draws],
    rng: np.random.Generator,
) -> dict[str, Folded]:
    """Each metric on the same splits.

    `scores` holds each candidate's rows for the statistics. `draws` stands in for a candidate
    whose units are too many to deal, or are known only by their sums.
    """
    units = {text: _units(fit, scores.get(text)) for text, fit in fits.items()}
    everyone = [each for found in units.values() for each in found.values()]
    # A statistic is computed afresh on each split, which is slower than a few sums.
    work = sum(len(each.task) + 1000 for text in scores for each in units[text].values())
    repeats = min(_SCORES_FOR_ONE_REPEAT // work, 10) if work else _REPEATS
    splits = Splits(everyone, repeats, rng)

    def fold(text: str, fit: Fit) -> Folded:
        rows = []
        for index, (name, estimate) in enumerate(fit.estimates.items()):
            if name not in units[text] and _rare_events(estimate) < _EVENTS_FOR_NORMAL:
                errors = _dealt(estimate, len(splits), rng)
            elif name not in units[text]:
                errors = _drawn(estimate, normal_scores(draws(text), index)[: len(splits) // 2])
            elif text in scores:
                errors = _recomputed(splits, units[text][name], scores[text][name], fit.measure)
            else:
                errors = _summed(splits, units[text][name], fit.samples[name], fit.grid)
            rows.append((estimate.value + errors[0], estimate.value + errors[1], errors[2]))
        return Folded(*np.swapaxes(np.array(rows), 0, 1))

    return {text: fold(text, fit) for text, fit in fits.items()}


def _units(fit: Fit, scores: Mapping[str, ScoreRows] | None) -> dict[str, Units]:
    """Of the candidates that can be split, the kinds of unit that their errors come from."""
    found = {}
    if scores is None and sum(map(len, fit.samples.values())) <= _MOST_CELLS:
        for name, sample in fit.samples.items():
            kinds = {"scenario": sample.scenario, "cluster": sample.cluster}
            if sample.block.scatter is None:
                rows = np.arange(len(sample)) if sample.kept is None else sample.kept
                kinds[row_dimension(name)] = rows
            varying = {part.dimension for part in fit.estimates[name].parts}
            codes = {k: unit for k, unit in kinds.items() if k in varying and unit is not None}
            found[name] = Units(sample.task, codes)
    elif scores and sum(len(rows.values) for rows in scores.values()) <= _MOST_SCORES:
        for name, own in scores.items():
            codes = {way.name: way.unit for way in own.sample.ways if np.ptp(way.unit)}
            found[name] = Units(own.task.unit, codes)
    return {name: units for name, units in found.items() if units.codes}


def _summed(splits: Splits, units: Units, sample: CellSample, grid: Grid | None) -> list[Floats]:
    """The mean residual of both parts of each split, and the scoring part's share."""
    y, x = (product(sample.coefficients, sums) for sums in (sample.sums.wy, sample.sums.wx))
    if grid is not None and list(units.codes) == ["scenario"]:
        task, scenario, y, x = _with_gaps_filled(sample, grid)
        units = Units(task, {"scenario": scenario})
    residuals, shares = splits.sums(units, _centred(units.task, splits.blocks(units)[0], y, x), x)
    return [*(residuals / np.where(shares > 1e-12, shares, np.nan)), shares[1] / shares[1].mean()]


def _recomputed(splits: Splits, units: Units, rows: ScoreRows, measure: Measure) -> list[Floats]:
    """A fold is too small for a quantile of its own, so it scores by its jackknife pseudo-value."""
    from trialwise.stats.resampling.statistics import value_of

    values = np.array(
        [
            value_of(rows.take(kept).sample, measure) if kept.any() else np.nan
            for kept in splits.choosing(units)
        ]
    )
    errors = values - np.nanmean(values)
    return [errors, (1 - splits.folds(units)) * errors, np.ones(len(errors))]


def _drawn(estimate: Estimate, scores: Floats) -> list[Floats]:
    """Splits of a normal estimate: the parts' errors are independent and average to its own."""
    noise = np.append(scores, -scores) * (estimate.error if estimate.known else 0)
    stretch = np.sqrt(FOLDS - 1)
    scoreable = estimate.known or estimate.units > 1
    return [noise / stretch, -noise * stretch, np.full(len(noise), float(scoreable))]


def _rare_events(estimate: Estimate) -> float:
    """The effective count of the rarer outcome; NaN unless there are trials to part."""
    if not (estimate.counted and estimate.known and (estimate.n > 1 or estimate.kind == "rate")):
        return np.nan
    return estimate.rare * estimate.independent


def _dealt(estimate: Estimate, count: int, rng: np.random.Generator) -> list[Floats]:
    """Splits of a few events. A normal law would let a near-flawless record win every one."""
    events = round(_rare_events(estimate))
    trials = _MANY_TRIALS if estimate.kind == "rate" else min(estimate.independent, _MANY_TRIALS)
    trials = max(round(trials), events + 1, 2)
    held = max(round(trials / FOLDS), 1)
    found = rng.hypergeometric(events, trials - events, held, count)
    errors = estimate.rare * (found * trials / held / events - 1) if events else np.zeros(count)
    errors *= 1 if estimate.rare == estimate.value else -1
    return [-errors * held / (trials - held), errors, np.ones(count)]


def normal_scores(draws: Draws, row: int) -> Floats:
    """One estimate's draws as standard normals, correlated with those of the others."""
    quantiles = draws.quantiles[row].clip(-1e300, 1e300)
    return np.asarray(np.interp(draws.values[row], quantiles, SCORES))


def _centred(task: Codes, block: Codes, y: Floats, x: Floats) -> Floats:
    """Residuals about each task's own value. A task of one block is set against the whole."""
    tasks = Runs.of(task)
    centre = tasks.sum(y) * reciprocal(tasks.sum(x))
    if len(tasks) > 1:
        first = tasks.repeat(block if tasks.starts is None else block[tasks.starts])
        lone = tasks.sum((block != first) * 1.0) == 0
        centre = np.where(lone, y.sum() / x.sum(), centre)
    residuals = y - x * tasks.repeat(centre)
    return np.asarray(residuals - x * (residuals.sum() / x.sum()))


def _with_gaps_filled(sample: CellSample, grid: Grid) -> tuple[Codes, Codes, Floats, Floats]:
    """The task, scenario, y and x of every column that the candidate's estimate covers.

    Its own columns also carry their pull on the predicted ones, or a prediction made from all the
    data would leak into both parts of a split.
    """
    row = grid.rows[sample.candidate]
    linked, filled, misses, weights = grid.predict(sample.candidate)
    filled[row.at] = row.values
    x = grid.shares(sample, linked)
    y = x * filled
    y[row.at] += (1 - x[row.at].sum()) * weights * misses
    return grid.task[linked], grid.keys[linked] % sample.scenarios, y[linked], x[linked]
