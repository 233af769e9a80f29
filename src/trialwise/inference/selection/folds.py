"""Every candidate's estimate on both parts of many splits.

A part's estimate is the whole estimate plus the part's own error, under the design weights, so
no candidate gains from the mix of scenarios or tasks that it happened to run.
"""

from collections.abc import Callable, Mapping

import numpy as np

from trialwise.broadcast import Segments, reciprocal
from trialwise.inference.counts import Count
from trialwise.inference.design import Design
from trialwise.inference.draws import Draws
from trialwise.inference.estimate import Estimate
from trialwise.inference.fit import Fit
from trialwise.inference.imputation import Imputation
from trialwise.inference.selection.splits import FOLDS, Membership, Splits
from trialwise.inference.selection.voting import Folded
from trialwise.inference.variance import Dimension, Role
from trialwise.stats.arrays import Codes, Floats

_SCENARIO = Dimension(Role.SCENARIO)
_REPEATS = 40
"""How often the folds are drawn afresh."""
_MOST_CELLS = 1_000_000
"""Above so many cells, splits are simulated."""
_MOST_SCORES = 200_000
"""The same for a statistic."""
_SCORES_FOR_ONE_REPEAT = 40_000
"""A statistic is slow to refit, so its repeats together handle about so many scores."""
_EVENTS_FOR_NORMAL = 100
"""Fewer events are split by the hypergeometric law."""
_MANY_TRIALS = 10**8
"""The trials that stand in for a rate's exposure in that law."""


def fold_metrics(
    fits: Mapping[str, Fit], draws: Callable[[str], Draws], rng: np.random.Generator
) -> dict[str, Folded]:
    """Each metric on the same splits.

    Splits are simulated, from `draws`, for a candidate whose units are too many to assign to folds
    or are known only by their sums.
    """
    members = {text: _memberships(fit) for text, fit in fits.items()}
    everyone = [each for found in members.values() for each in found.values()]
    # A statistic is computed afresh on each split, which is slower than a few sums.
    statistics = [found for text, found in members.items() if fits[text].measure.statistic]
    work = sum(len(each.task) + 1000 for found in statistics for each in found.values())
    splits = Splits(everyone, min(_SCORES_FOR_ONE_REPEAT // work, 10) if work else _REPEATS, rng)

    def fold(text: str, fit: Fit) -> Folded:
        rows = []
        for index, (name, estimate) in enumerate(fit.estimates.items()):
            estimate, own = estimate.single_look(), members[text].get(name)
            if own and fit.measure.statistic:
                errors = _jackknife_scores(splits, own, estimate.design)
            elif own:
                errors = _sum_by_split(splits, own, estimate.design, _imputed(fit, own))
            elif isinstance(estimate, Count) and _has_few_events(estimate):
                errors = _hypergeometric_splits(estimate, len(splits), rng)
            else:
                errors = _normal_splits(
                    estimate, draws(text).normal_scores(index)[: len(splits) // 2]
                )
            rows.append((estimate.value + errors[0], estimate.value + errors[1], errors[2]))
        return Folded(*np.swapaxes(np.array(rows), 0, 1))

    return {text: fold(text, fit) for text, fit in fits.items()}


def _memberships(fit: Fit) -> dict[str, Membership]:
    """Of the candidates that can be split, the units that their errors come from."""
    most = _MOST_SCORES if fit.measure.statistic else _MOST_CELLS
    if sum(map(len, fit.designs.values())) > most:
        return {}
    found = {}
    for name, estimate in fit.own.items():
        varying = [key for key, part in estimate.components.items() if part.df]
        if codes := {k: v for k, v in estimate.design.dimensions.items() if k in varying}:
            found[name] = Membership(estimate.design.task, codes)
            if imputation := _imputed(fit, found[name]):
                kept = imputation.covered(name)
                codes = {_SCENARIO: imputation.scenario[kept]}
                found[name] = Membership(imputation.task[kept], codes)
    return found


def _imputed(fit: Fit, own: Membership) -> Imputation | None:
    """The imputation, if the folds are to hold the scenarios that it predicts too."""
    return fit.imputation if list(own.codes) == [_SCENARIO] and not fit.measure.statistic else None


def _sum_by_split(
    splits: Splits, own: Membership, design: Design, imputation: Imputation | None
) -> list[Floats]:
    """The mean residual of both parts of each split, and the scoring part's share."""
    y, x = design.y, design.x
    if imputation is not None:
        # Its own cases carry their pull on the predicted ones, or a prediction made from all the
        # data would leak into both parts of a split.
        found = imputation.predict(design.candidate)
        y = found.shares * found.values
        y[imputation.rows[design.candidate].at] += found.pulls
        y, x = y[found.covered], found.shares[found.covered]
    residuals, shares = splits.sums(own, _centred(own.task, splits.blocks(own)[0], y, x), x)
    return [*(residuals / np.where(shares > 1e-12, shares, np.nan)), shares[1] / shares[1].mean()]


def _jackknife_scores(splits: Splits, own: Membership, design: Design) -> list[Floats]:
    """Score each fold by its jackknife pseudo-value: it is too small for its own quantile."""
    from trialwise.inference.statistics.estimator import Scores

    values = np.array(
        [Scores.of(design.only(k)).statistic if k.any() else np.nan for k in splits.choosing(own)]
    )
    errors = values - np.nanmean(values)
    return [errors, (1 - splits.folds(own)) * errors, np.ones(len(errors))]


def _normal_splits(estimate: Estimate, scores: Floats) -> list[Floats]:
    """Simulated splits of a normal estimate: the parts' errors are independent."""
    noise = np.append(scores, -scores) * (estimate.error if estimate.known else 0)
    stretch = np.sqrt(FOLDS - 1)
    scoreable = estimate.known or estimate.units > 1
    return [noise / stretch, -noise * stretch, np.full(len(noise), float(scoreable))]


def _has_few_events(count: Count) -> bool:
    divisible = count.n > 1 or count.is_rate
    return divisible and count.rare * count.independent_size < _EVENTS_FOR_NORMAL


def _hypergeometric_splits(count: Count, splits: int, rng: np.random.Generator) -> list[Floats]:
    """Simulated splits of a few events, where a normal approximation would fail."""
    events = round(count.rare * count.independent_size)
    trials = _MANY_TRIALS if count.is_rate else min(count.independent_size, _MANY_TRIALS)
    trials = max(round(trials), events + 1, 2)
    held = max(round(trials / FOLDS), 1)
    found = rng.hypergeometric(events, trials - events, held, splits)
    errors = count.rare * (found * trials / held / events - 1) if events else np.zeros(splits)
    errors *= 1 if count.rare_is_up else -1
    return [-errors * held / (trials - held), errors, np.ones(splits)]


def _centred(task: Codes, block: Codes, y: Floats, x: Floats) -> Floats:
    """Residuals about each task's own value. A task of one block is set against the whole."""
    tasks = Segments.of(task)
    centre = tasks.sum(y) * reciprocal(tasks.sum(x))
    if len(tasks) > 1:
        first = tasks.repeat(block if tasks.starts is None else block[tasks.starts])
        lone = tasks.sum((block != first) * 1.0) == 0
        centre = np.where(lone, y.sum() / x.sum(), centre)
    residuals = y - x * tasks.repeat(centre)
    return np.asarray(residuals - x * (residuals.sum() / x.sum()))
