"""The whole distribution of scores, and how often one candidate's run beats another's."""

import itertools
from functools import cache
from typing import Any

import numpy as np

from trialwise.inference.design import Design
from trialwise.inference.fit import Fit, fit_metric
from trialwise.inference.statistics.distribution import EmpiricalDistribution
from trialwise.inference.statistics.estimator import Scores, completed_scores
from trialwise.inference.statistics.profiles import improvement, profile_limits
from trialwise.metrics import Measure
from trialwise.study.analysis import frame
from trialwise.study.ranking import MOST_IN_PAIRS
from trialwise.study.study import Answer, Study
from trialwise.tables.reduction.blocks import row_cells

_THRESHOLDS = 101
"""One at each percentile of the pooled scores."""
_MOST_ROWS_FOR_MEANS = 200_000
"""A mean needs no rows, so a larger table is not read again for its profile alone."""


def answer(study: Study) -> Answer:
    """Profiles and probabilities of improvement for statistics, and for means over tasks."""
    profiles, pairs = [], []
    means = study.options.task and study.table.height <= _MOST_ROWS_FOR_MEANS
    rows = cache(lambda: row_cells(study.table.trials, list(study.fits)))
    for measure in study.objectives:
        fit = study.fits[measure.text]
        if not (measure.statistic or (means and measure.kind == "mean")):
            continue
        values = {name: each.value for name, each in fit.estimates.items() if each.n}
        order = sorted(values, key=values.__getitem__, reverse=bool(measure.maximize))
        if fit.absolute or not measure.statistic:
            fit = fit_metric(rows(), measure)
        profiles += _profiles(study, fit, order[:MOST_IN_PAIRS])
        pairs += _improvements(study, measure, {name: fit.designs[name] for name in order}, order)
    return Answer(
        {"profiles": frame("profiles", profiles), "improvement": frame("improvement", pairs)}
    )


def _profiles(study: Study, fit: Fit, names: list[str]) -> list[dict[str, Any]]:
    """Performance profiles (Agarwal et al., 2021): the share of scores above each threshold."""
    if not names:
        return []
    pooled = np.sort(np.concatenate([fit.designs[name].sums.y for name in names]))
    thresholds = np.unique(pooled[np.linspace(0, len(pooled) - 1, _THRESHOLDS).round().astype(int)])
    rows = []
    for name in names:
        design = fit.designs[name]
        shares = own = EmpiricalDistribution.of(*Scores.of(design)[:2]).share_above(thresholds)
        if fit.imputation:
            completed = completed_scores(fit.imputation, name, fit.imputation.forms[0])
            shares = EmpiricalDistribution.of(*completed[:2]).share_above(thresholds)
        ends = profile_limits(design, thresholds, own, study.options.level)
        low, high = np.clip(ends + (shares - own), 0, 1)
        rows += [
            {"candidate": name, "metric": fit.measure.text}
            | dict(zip(("threshold", "share", "low", "high"), point, strict=True))
            for point in np.column_stack([thresholds, shares, low, high]).tolist()
        ]
    return rows


def _improvements(
    study: Study, measure: Measure, designs: dict[str, Design], order: list[str]
) -> list[dict[str, Any]]:
    """For every pair; or against the baseline, or the leader if the candidates are many."""
    pairs = list(itertools.combinations(order[:MOST_IN_PAIRS], 2))
    if study.baseline in designs or len(order) > MOST_IN_PAIRS:
        against = study.baseline if study.baseline in designs else order[0]
        pairs = [(name, against) for name in order if name != against]
    rows = []
    for a, b in pairs:
        higher, lower = (a, b) if measure.maximize else (b, a)
        if result := improvement(designs[higher], designs[lower], study.options.level):
            figures = dict(zip(("probability", "low", "high"), result, strict=True))
            rows.append({"metric": measure.text, "a": a, "b": b} | figures)
    return rows
