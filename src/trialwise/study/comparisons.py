"""Which candidates differ? The verdicts on one metric hold jointly."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from trialwise.stats.estimator.arithmetic import each, inner, product
from trialwise.stats.estimator.contrast import Contrast
from trialwise.stats.estimator.draws import joint_draws
from trialwise.stats.estimator.fit import Fit
from trialwise.stats.estimator.needed import needed
from trialwise.stats.multiplicity import holm, letters
from trialwise.study.analysis import frame
from trialwise.study.study import Answer, Study

MOST_IN_PAIRS = 50
"""Above this many candidates, each is compared with the leader alone."""

Pair = tuple[str, str]


@dataclass(frozen=True)
class Comparison:
    contrast: Contrast | None
    verdict: str
    p_value: float
    alpha: float
    """The two-sided level that the strictest test of its family is held to."""


@dataclass(frozen=True)
class Ranking:
    """The candidates on one metric."""

    order: list[str]
    """Best estimate first."""
    listed: dict[Pair, Comparison]
    groups: dict[str, str]
    contenders: set[str]
    """Those that could still be best."""


def rank(study: Study, fit: Fit, alpha: float | None = None) -> Ranking:
    """Compare the candidates of a fit: all pairs, or each with the baseline or the leader."""
    sign = -1 if fit.measure.maximize else 1
    values = {name: sign * estimate.value for name, estimate in fit.estimates.items()}
    order = sorted(values, key=lambda name: math.inf if math.isnan(values[name]) else values[name])
    contrast, alpha = cache(fit.contrast), alpha or study.alpha

    def judge(pairs: list[Pair], family: int) -> dict[Pair, Comparison]:
        margin = study.options.margin.get(fit.measure.text)
        return judge_pairs(pairs, contrast, max(family, 1), alpha, margin, sign)

    few = len(order) <= MOST_IN_PAIRS
    pairs = list(itertools.combinations(order, 2)) if few else [(a, order[0]) for a in order[1:]]
    # Filling the cache first lets long contrasts run side by side.
    each(lambda pair: contrast(*pair), pairs, max(map(len, fit.samples.values()), default=0))
    # The leader is chosen by the data, so comparing with it is as bold as comparing all pairs.
    every = listed = judge(pairs, math.comb(len(order), 2))
    if (baseline := study.baseline) in values:
        assert baseline is not None
        listed = judge([(a, baseline) for a in order if a != baseline], len(order) - 1)
    wins = {
        pair if comparison.verdict == "better" else pair[::-1]
        for pair, comparison in [*every.items(), *listed.items()]
        if comparison.verdict in ("better", "worse")
    }
    scored = [name for name in order if not math.isnan(values[name])]
    contenders = set(scored) - {loser for _, loser in wins}
    if few:
        apart = np.array([[(a, b) in wins or (b, a) in wins for b in scored] for a in scored], bool)
        groups = dict(zip(scored, letters(apart), strict=True))
    else:
        groups = dict.fromkeys(contenders, "a")
    return Ranking(order, listed, groups, contenders)


def answer(study: Study, rankings: dict[str, Ranking]) -> Answer:
    rows, unmatched = [], []
    for text, ranking in rankings.items():
        fit = study.fits[text]
        for (a, b), comparison in ranking.listed.items():
            row = {"metric": text, "a": a, "b": b, "n": 0, "verdict": comparison.verdict}
            if comparison.contrast is not None:
                row |= _figures(study, fit, (a, b), comparison.contrast, comparison)
            elif fit.estimates[a].n and fit.estimates[b].n and not fit.measure.conditional:
                unmatched.append((a, b))
            rows.append(row)
    caveats = [
        f"{a} and {b} have no scenario or task in common, so they cannot be compared. Run them on"
        " the same ones; or, if each drew its own at random from one pool, give that column as"
        " `cluster`."
        for a, b in unmatched[:1]
    ]
    return Answer({"comparisons": frame("comparisons", rows)}, caveats)


def judge_pairs(
    pairs: list[Pair],
    contrast_of: Callable[[str, str], Contrast | None],
    family: int,
    alpha: float,
    margin: float | None,
    sign: int,
) -> dict[Pair, Comparison]:
    contrasts = [contrast_of(*pair) for pair in pairs]
    strict = alpha / family
    p_values = holm([c.p_value(strict) if c else math.nan for c in contrasts], family)
    judged = {}
    for pair, contrast, p in zip(pairs, contrasts, p_values.tolist(), strict=True):
        verdict = "undecided"
        if contrast and margin and _within(contrast, margin, strict):
            verdict = "equivalent"
        elif contrast and p <= alpha and _excludes_zero(contrast, alpha):
            verdict = "better" if sign * contrast.difference < 0 else "worse"
        judged[pair] = Comparison(contrast, verdict, p, strict)
    return judged


def _within(contrast: Contrast, margin: float, alpha: float) -> bool:
    """Two one-sided tests."""
    return (
        abs(contrast.difference) < margin
        and contrast.bound(alpha, upper=True) < margin
        and contrast.bound(alpha, upper=False) > -margin
    )


def _excludes_zero(contrast: Contrast, alpha: float) -> bool:
    """An exact test can just pass where its interval just fails; a verdict needs both."""
    return contrast.difference * contrast.bound(alpha / 2, upper=contrast.difference < 0) > 0


def _figures(
    study: Study, fit: Fit, pair: Pair, contrast: Contrast, comparison: Comparison
) -> dict[str, Any]:
    low, high = contrast.interval(study.options.level)
    ratio_low, ratio_high = contrast.ratio_interval(study.options.level)
    # The two intervals come from different methods, and must agree on whether one side is ahead.
    if low * (ratio_low - 1) < 0:
        ratio_low = max(1 + low / contrast.b.value, 0) if contrast.b.value else float(low > 0)
    if high * (ratio_high - 1) < 0 < contrast.b.value:
        ratio_high = 1 + high / contrast.b.value
    row = {
        "n": contrast.n,
        "difference": contrast.difference,
        "low": low,
        "high": high,
        "ratio": contrast.ratio,
        "ratio_low": ratio_low,
        "ratio_high": ratio_high,
        "p_value": comparison.p_value,
    }
    if contrast.known:
        row["p_better"] = _p_better(study, fit, pair, contrast)
    if comparison.verdict == "undecided" and contrast.known:
        row["detectable"] = contrast.detectable(comparison.alpha)
    if pair[1] == study.baseline:
        row["induced"] = _induced(fit, pair, contrast)
        if comparison.verdict == "undecided" and not study.options.sequential:
            row["needed"] = _needed(study, fit, pair[0], contrast, comparison.alpha)
    return row


def _p_better(study: Study, fit: Fit, pair: Pair, contrast: Contrast) -> float:
    if contrast.a is fit.estimates[pair[0]] and contrast.b is fit.estimates[pair[1]]:
        values = study.draws[fit.measure.text].values
        a, b = (values[study.candidates.index(name)] for name in pair)
    else:
        rng = np.random.default_rng(study.options.rng)
        a, b = joint_draws([contrast.a, contrast.b], 4000, rng).values
    wins = np.count_nonzero(a > b if fit.measure.maximize else a < b)
    # Half a draw each way, since no number of draws shows certainty.
    return float(wins + np.count_nonzero(a == b) / 2 + 0.5) / (len(a) + 1)


def _induced(fit: Fit, pair: Pair, contrast: Contrast) -> float:
    """The part of the failure ratio that comes from scenarios where the baseline did not fail."""
    if fit.measure.kind != "probability" or fit.measure.maximize or not contrast.b.value > 0:
        return math.nan
    ours, theirs = (fit.samples[name] for name in pair)
    if ours.scenario is None:
        return math.nan
    ours, theirs = ours.shared_with(theirs), theirs.shared_with(ours)
    failures = ours.columns.sum(product(ours.coefficients, ours.sums.wy))
    return inner(failures, 1 - theirs.column_values) / contrast.b.value


def _needed(study: Study, fit: Fit, name: str, contrast: Contrast, alpha: float) -> float:
    """To show the difference as it stands, or that it is within the margin: whichever is less."""
    margin, size = study.options.margin.get(fit.measure.text), study.size(fit, name)
    ways = [needed(contrast, contrast.difference, 0, alpha / 2, size)]
    if margin and abs(contrast.difference) < margin:
        edge = math.copysign(margin, contrast.difference)
        ways.append(needed(contrast, contrast.difference, edge, alpha, size))
    return min((way for way in ways if not math.isnan(way)), default=math.nan)
