"""The whole distribution of scores, and how often one candidate's run beats another's."""

import itertools
from typing import Any

import numpy as np

from trialwise.metrics import Measure
from trialwise.stats.resampling.footing import ScoreRows
from trialwise.stats.resampling.profiles import improvement, profile, share_above
from trialwise.study.analysis import frame
from trialwise.study.comparisons import MOST_IN_PAIRS
from trialwise.study.scores import scores
from trialwise.study.study import Answer, Study

_THRESHOLDS = 101
_MOST_ROWS_FOR_MEANS = 200_000
"""A mean needs no rows, so a larger table is not read again for its profile alone."""


def answer(study: Study) -> Answer:
    """Profiles and probabilities of improvement for statistics, and for means over tasks."""
    curves, pairs = [], []
    for measure in study.objectives:
        small = study.table.height <= _MOST_ROWS_FOR_MEANS
        if measure.kind == "statistic" or (measure.kind == "mean" and study.options.task and small):
            found = scores(study.table, measure)
            values = {name: study.fits[measure.text].estimates[name].value for name in found}
            order = sorted(found, key=values.__getitem__, reverse=bool(measure.maximize))
            curves += _profiles(study, measure, found, order[:MOST_IN_PAIRS])
            pairs += _improvements(study, measure, found, order)
    return Answer(
        {"profiles": frame("profiles", curves), "improvement": frame("improvement", pairs)}
    )


def _profiles(
    study: Study, measure: Measure, found: dict[str, ScoreRows], names: list[str]
) -> list[dict[str, Any]]:
    if not names:
        return []
    pooled = np.sort(np.concatenate([found[name].values for name in names]))
    thresholds = np.unique(pooled[np.linspace(0, len(pooled) - 1, _THRESHOLDS).round().astype(int)])
    rows = []
    for name in names:
        own = found[name].sample
        shares = share_above(found[name].completed(found.values()), thresholds)
        ends = profile(own, thresholds, study.options.level, study.options.rng)
        low, high = np.clip(ends + (shares - share_above(own, thresholds)), 0, 1)
        rows += [
            {"candidate": name, "metric": measure.text}
            | dict(zip(("threshold", "share", "low", "high"), point, strict=True))
            for point in np.column_stack([thresholds, shares, low, high]).tolist()
        ]
    return rows


def _improvements(
    study: Study, measure: Measure, found: dict[str, ScoreRows], order: list[str]
) -> list[dict[str, Any]]:
    pairs = list(itertools.combinations(order[:MOST_IN_PAIRS], 2))
    if study.baseline in found or len(order) > MOST_IN_PAIRS:
        against = study.baseline if study.baseline in found else order[0]
        pairs = [(name, against) for name in order if name != against]
    rows = []
    for a, b in pairs:
        higher, lower = (a, b) if measure.maximize else (b, a)
        if result := improvement(found[higher], found[lower], study.options.level):
            figures = dict(zip(("probability", "low", "high"), result, strict=True))
            rows.append({"metric": measure.text, "a": a, "b": b} | figures)
    return rows
