"""Does each candidate meet the requirements? Judged by one-sided bounds, with no prior."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trialwise.metrics import Requirement
from trialwise.stats.arrays import Mask
from trialwise.stats.counts import exact_bound
from trialwise.stats.estimator.contrast import Contrast
from trialwise.stats.estimator.estimate import Estimate
from trialwise.stats.estimator.fit import Fit
from trialwise.stats.estimator.needed import needed
from trialwise.study.analysis import WORST_FIRST, frame
from trialwise.study.study import Answer, Study


@dataclass(frozen=True)
class Judgement:
    candidate: str
    requirement: Requirement
    verdict: str
    result: Estimate | Contrast | None
    value: float = math.nan
    bound: float = math.nan
    """The bound that shows a violation, or else the one that must clear the limit."""
    held_back: bool = False
    """Whether it would be met, but for trials that are missing."""


def holds(requirement: Requirement, values: Any) -> Any:
    """Whether values are within the limit. A bound from ties can lie right on it."""
    beyond = values < requirement.limit if requirement.below else values > requirement.limit
    return beyond if requirement.strict else beyond | (values == requirement.limit)


def judge(
    study: Study, name: str, requirement: Requirement, alpha: float, alpha_violated: float
) -> Judgement:
    """Wrongly `met` with probability at most alpha, and wrongly `violated` at alpha_violated."""
    fit, below = study.fits[requirement.metric], requirement.below
    result: Estimate | Contrast = fit.estimates[name]
    value = fit.estimates[name].value
    if requirement.scale:
        assert study.baseline is not None
        if (contrast := fit.contrast(name, study.baseline)) is None:
            return Judgement(name, requirement, "undecided", None)
        result = replace(contrast, scale=requirement.scale)
        value = result.difference

    hopeful = result.bound(alpha_violated, upper=not below)
    if not (math.isnan(hopeful) or holds(requirement, hopeful)):
        return Judgement(name, requirement, "violated", result, value, hopeful)
    plain = result.bound(alpha, upper=below)
    bound = _allowing_for_missing(fit, name, requirement, plain, alpha)
    verdict = "met" if holds(requirement, bound) else "undecided"
    held_back = verdict != "met" and holds(requirement, plain)
    return Judgement(name, requirement, verdict, result, value, bound, held_back)


def judge_all(study: Study) -> list[Judgement]:
    """One false `violated` fails the gate, so those share the error; `met` needs them all."""
    cases = [
        (name, requirement)
        for requirement in study.table.requirements
        for name in study.candidates
        if not (requirement.scale and name == study.baseline)
    ]
    return [judge(study, *case, study.alpha, study.alpha / len(cases)) for case in cases]


def gate(verdicts: Iterable[str | None]) -> str | None:
    """The worst of the verdicts."""
    found = set(verdicts)
    return next((verdict for verdict in WORST_FIRST if verdict in found), None)


def holds_in_draws(study: Study, requirement: Requirement) -> Mask:
    """Shape (candidates, draws)."""
    values = study.draws[requirement.metric].values
    if requirement.scale:
        assert study.baseline is not None
        values = values - requirement.scale * values[study.candidates.index(study.baseline)]
    return np.asarray(holds(requirement, values))


def answer(study: Study, judged: list[Judgement]) -> Answer:
    shares = {
        requirement: dict(
            zip(study.candidates, holds_in_draws(study, requirement).mean(axis=1), strict=True)
        )
        for requirement in study.table.requirements
    }
    rows, caveats = [], []
    for case in judged:
        requirement, name = case.requirement, case.candidate
        known = case.result is not None and case.result.known
        rows.append(
            {
                "candidate": name,
                "requirement": requirement.text,
                "bound": case.bound,
                "probability": float(shares[requirement][name]) if known else None,
                "verdict": case.verdict,
                "needed": _needed(study, case, len(judged)),
                "metric": requirement.metric,
                "estimate": case.value,
                "limit": requirement.limit,
                "scale": requirement.scale,
                "below": requirement.below,
                "unseen": _unseen(study, case),
            }
        )
    if held := [case for case in judged if case.held_back]:
        caveats.append(
            f"{held[0].candidate} meets `{held[0].requirement.text}` on the trials that it has, but"
            " the missing ones could overturn that. Run them, or say what they are worth with"
            " `missing`."
        )
    return Answer({"requirements": frame("requirements", rows)}, caveats)


def _allowing_for_missing(
    fit: Fit, name: str, requirement: Requirement, bound: float, alpha: float
) -> float:
    """The bound with missing trials counted as failures. Only a probability has a worst case."""
    lack, below = fit.lacks.get(name), requirement.below
    if lack is None or not lack.own.known:
        return bound
    if lack.own.kind != "probability":
        return (math.inf if below else -math.inf) if lack.columns else bound
    have, scale = 1 - lack.share, requirement.scale
    if scale:
        worst = bound * have + lack.share * (1 - min(scale, 0) if below else -max(scale, 0))
    else:
        size = lack.own.size_at(alpha) / have
        events = (lack.own.value * have + lack.share * below) * size
        worst = exact_bound(events, size, alpha, upper=below, rate=False)
    return max(worst, bound) if below else min(worst, bound)


def _needed(study: Study, case: Judgement, cases: int) -> float:
    if case.verdict != "undecided" or case.result is None or study.options.sequential:
        return math.nan
    fit, limit = study.fits[case.requirement.metric], case.requirement.limit
    size = study.size(fit, case.candidate)
    if case.held_back:
        share = fit.lacks[case.candidate].share
        return float(math.ceil(size * share / (1 - share) - 1e-9))
    alpha = study.alpha if (case.value < limit) == case.requirement.below else study.alpha / cases
    return needed(case.result, case.value, limit, alpha, size)


def _unseen(study: Study, case: Judgement) -> float:
    """The share of outcomes that so many units could all have missed."""
    fit = study.fits[case.requirement.metric]
    if case.verdict != "met" or fit.measure.kind not in ("mean", "ratio"):
        return math.nan
    return exact_bound(0, fit.estimates[case.candidate].units, study.alpha, upper=True, rate=False)
