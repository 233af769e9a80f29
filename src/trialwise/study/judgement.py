"""The verdict on one requirement. `met` must survive one more unit, the worst."""

import math
from dataclasses import dataclass, replace
from typing import Any

from trialwise.errors import InputError
from trialwise.inference.claims import Bounds, Claim
from trialwise.inference.contrasts.contrast import Contrast
from trialwise.inference.estimate import Estimate
from trialwise.inference.fit import Fit
from trialwise.metrics import Requirement
from trialwise.study.study import Study


@dataclass(frozen=True)
class Judgement:
    """The verdict on one requirement for one candidate, and the bounds behind it."""

    candidate: str
    requirement: Requirement
    verdict: str
    claim: Claim | None = None
    value: float = math.nan
    bound: float = math.nan
    """The bound that shows a violation, or else the one that decides whether it is met."""
    bounds: Bounds = Bounds(math.nan, math.nan)  # noqa: RUF009
    held_back: bool = False
    """Whether it would be met, but for trials that are missing."""
    capped: bool = False
    """Whether runs that never got there leave `steps_to` with no upper bound."""

    @property
    def looks_met(self) -> bool:
        """Whether it is undecided, with the estimate on the good side."""
        claim = self.claim if self.verdict == "undecided" else None
        return claim is not None and (claim.value < claim.limit) == claim.below


def holds(requirement: Requirement, values: Any) -> Any:
    """Whether values are within the limit. A bound from ties can lie right on it."""
    beyond = values < requirement.limit if requirement.below else values > requirement.limit
    return beyond if requirement.strict else beyond | (values == requirement.limit)


def judge(
    study: Study, name: str, requirement: Requirement, alpha: float, alpha_violated: float
) -> Judgement:
    """The verdict. The error rate is alpha for a false `met`, alpha_violated for `violated`."""
    if (claim := _claim(study, name, requirement)) is None:
        return Judgement(name, requirement, "undecided")
    fit, result = study.fits[requirement.metric], claim.result
    predicted = fit.estimates[name] if _lacks_cases(fit, requirement, name) else None
    value = predicted.value if predicted else claim.value
    if (hopeful := _violation(fit, name, requirement, claim, alpha_violated)) is not None:
        bounds = Bounds(hopeful, hopeful)
        return Judgement(name, requirement, "violated", claim, value, hopeful, bounds)
    if _is_capped(study, name, requirement):
        return Judgement(name, requirement, "undecided", None, value, capped=True)
    bounds = claim.bounds(alpha)
    if predicted and not claim.missing:  # Empty cases are left out, unless rivals find them hard.
        looser, usual = max if claim.below else min, predicted.bound(alpha, claim.below)
        worst_case, typical = looser(bounds.worst_case, usual), looser(bounds.typical, usual)
        bounds = bounds._replace(worst_case=worst_case, typical=typical)
    bound = claim.deciding(bounds)
    if result.trusted and holds(requirement, bound) and _may_be_met(study, name):
        return Judgement(name, requirement, "met", claim, value, bound, bounds)
    held_back = result.trusted and bool(claim.missing or predicted)
    if held_back:
        held_back = holds(requirement, claim.deciding(claim.complete().bounds(alpha)))
    return Judgement(name, requirement, "undecided", claim, value, bound, bounds, held_back)


def _lacks_cases(fit: Fit, requirement: Requirement, name: str) -> bool:
    """Whether an absolute limit is on more scenarios or tasks than the candidate has values for."""
    return not (requirement.scale or fit.measure.conditional) and len(fit.missing[name].cases) > 0


def _violation(
    fit: Fit, name: str, requirement: Requirement, claim: Claim, alpha: float
) -> float | None:
    """The most hopeful bound, if even that is beyond the limit."""
    upper, witnesses, bounds = not requirement.below, [claim.result], []
    if not claim.result.trusted:
        return None
    if _lacks_cases(fit, requirement, name):
        # Having run only the hard cases is no violation, and nor is a prediction alone.
        if fit.imputation and fit.imputation.predicts:
            witnesses.append(fit.estimates[name])
        else:
            bounds.append(_with_best_cases(fit, name, alpha, upper))
    bounds += [each.bound(alpha, upper) for each in witnesses]
    if any(math.isnan(bound) or holds(requirement, bound) for bound in bounds):
        return None
    # The interval allows for clustering that the data do not show, and so must the verdict.
    estimates = (each.single_look() for each in witnesses if isinstance(each, Estimate))
    bounds += [each.interval(1 - 2 * alpha, "exact")[upper] for each in estimates if each.known]
    hopeful = max(bounds) if upper else min(bounds)
    return None if holds(requirement, hopeful) else hopeful


def _with_best_cases(fit: Fit, name: str, alpha: float, upper: bool) -> float:
    """A ratio's bound, if the cases that it lacks had its best value and largest denominator."""
    own, share = fit.alone[name], fit.missing[name].of_cases
    sizes = own.design.cases.sum(own.design.x)
    added = share * float(sizes.max()) * len(sizes)
    return own.worst.bound(alpha, upper, missing=added / (added + 1 - share))


def judge_baseline(study: Study, requirement: Requirement) -> Judgement:
    """Against itself. A value on the limit passes, so that it stays until another beats it."""
    assert study.baseline is not None
    own = study.fits[requirement.metric].estimates[study.baseline].value
    value = own - requirement.scale * own
    verdict = "met" if holds(replace(requirement, strict=False), value) else "violated"
    verdict = "undecided" if math.isnan(value) else verdict
    return Judgement(study.baseline, requirement, verdict, value=value, bound=value)


def judge_all(study: Study) -> list[Judgement]:
    """One false `violated` fails the gate, so those share the error; `met` needs them all."""
    cases = [
        (name, requirement)
        for requirement in study.table.requirements
        for name in study.candidates
        if not (requirement.scale and name == study.baseline)
    ]
    judged = [judge(study, *case, study.alpha, study.alpha / len(cases)) for case in cases]
    for case in judged:
        _refuse_unnamed_rows(study, case)
    return judged


def _refuse_unnamed_rows(study: Study, case: Judgement) -> None:
    """Rows of counts that differ may be fixed or a sample. Where that decides, the user must say.

    `met` would be a guess, and `undecided` would turn into `met` if the best rows got worse.
    """
    name, requirement = case.candidate, case.requirement
    if case.verdict != "undecided" or case.claim is None or not case.claim.is_fixed:
        return
    fit = study.fits[requirement.metric]
    sides = [name, study.baseline] if requirement.scale and study.baseline else [name]
    if not (unlike := [side for side in sides if fit.designs[side].counts_differ]):
        return
    pooled = replace(study, fits={requirement.metric: _pooled(fit)})
    if judge(pooled, name, requirement, study.alpha, study.alpha).verdict == "met":
        whose = f" for {unlike[0]}" if len(study.candidates) > 1 else ""
        raise InputError(
            f"The rows of `{requirement.metric}` differ by far more than chance{whose}, and"
            f" `{requirement.text}` is met only if they may be added up. Name the rows with a"
            " column: as `cluster` if they are a sample, such as seeds or sites, or as `task` if"
            " they are all the cases that matter."
        )


def _pooled(fit: Fit) -> Fit:
    return fit.estimated_by(lambda design: fit.estimator.estimate(replace(design, pooled=True)))


def _is_capped(study: Study, name: str, requirement: Requirement) -> bool:
    """A quantile below the cap is the same whatever the capped runs would have taken."""
    curves, statistic = study.table.curves, study.fits[requirement.metric].measure.statistic
    if curves is None or not requirement.below or statistic in ("median", "quantile"):
        return False
    return curves.is_capped(requirement.metric, name)


def _may_be_met(study: Study, name: str) -> bool:
    """A small, isolated region can escape a hunt, so the user must vouch that there is none."""
    run = study.table.run
    if run is None or run.manifest.kind != "hunt":
        return True
    cut_short = run.manifest.record.get("result", {}).get("cut_short", ())
    return study.options.assume_typical and name not in cut_short


def _claim(study: Study, name: str, requirement: Requirement) -> Claim | None:
    fit, below, limit = study.fits[requirement.metric], requirement.below, requirement.limit
    if not fit.own[name].n:
        return None
    result: Estimate | Contrast
    if requirement.scale:
        assert study.baseline is not None
        if (contrast := fit.contrast(name, study.baseline)) is None:
            return None
        result = contrast.scaled(requirement.scale)
        # With no allowance, an exact copy of the baseline would not pass: the claim is `better`.
        copy = (1 - requirement.scale) * contrast.b.value
        ordinary = copy >= limit if below else copy <= limit
    else:
        result, ordinary = fit.alone[name], False
    typical = study.options.assume_typical
    return Claim(result, limit, below, ordinary=ordinary, assume_typical=typical).lacking(fit)
