"""Does each candidate meet the requirements, and what would settle those that are open?"""

import math
from collections.abc import Iterable

import numpy as np

from trialwise.inference.claims import Claim
from trialwise.metrics import Requirement
from trialwise.stats.arrays import Mask
from trialwise.stats.counts import exact_bound
from trialwise.study.analysis import WORST_FIRST, frame
from trialwise.study.comparisons import more
from trialwise.study.judgement import Judgement, holds
from trialwise.study.qualifying import Qualifying
from trialwise.study.rows import RequirementRow
from trialwise.study.study import Answer, Study


def gate(verdicts: Iterable[str | None]) -> str | None:
    """The worst of the verdicts."""
    found = set(verdicts)
    return next((verdict for verdict in WORST_FIRST if verdict in found), None)


def gate_of(study: Study, judged: list[Judgement]) -> str | None:
    """Over all candidates but the baseline. Incomplete evidence never passes."""
    verdicts = [case.verdict for case in judged if case.candidate != study.baseline]
    return gate([*verdicts, "undecided"] if verdicts and study.table.incomplete else verdicts)


def holds_in_draws(study: Study, requirement: Requirement) -> Mask:
    """Whether it holds in each posterior draw, with shape (candidates, draws)."""
    fit, draws = study.fits[requirement.metric], study.draws[requirement.metric]
    values = draws.values
    if requirement.scale:
        assert study.baseline is not None
        values = values - requirement.scale * values[study.places[study.baseline]]
    elif fit.rivals_matter:
        values = draws.under([fit.alone[name] for name in study.candidates])
    return np.asarray(holds(requirement, values))


def answer(study: Study, judged: list[Judgement], qualified: Qualifying) -> Answer:
    shares = {r: holds_in_draws(study, r).mean(axis=1) for r in study.table.requirements}
    rows = []
    for case in judged:
        requirement, name = case.requirement, case.candidate
        row: RequirementRow = {
            "candidate": name,
            "requirement": requirement.text,
            "bound": case.bounds.worst_case,
            "typical_bound": case.bounds.typical,
            "verdict": case.verdict,
            "likely": False,
            "metric": requirement.metric,
            "estimate": case.value,
            "limit": requirement.limit,
            "scale": requirement.scale,
            "below": requirement.below,
            "qualifies": name not in qualified.failed,
        }
        if case.claim is not None:
            row |= _details(study, case, case.claim, len(judged))
            if case.claim.result.known:
                row["probability"] = float(shares[requirement][study.places[name]])
        rows.append(row)
    caveats = [
        f"{case.candidate} meets `{case.requirement.text}` on the trials that it has, but the"
        " missing ones could overturn that. Run them, or say what they are worth with `missing`."
        for case in judged
        if case.held_back
    ]
    capped = [
        f"Some runs of {case.candidate} never got there, and could have taken any number of steps,"
        f" so `{case.requirement.text}` stays undecided. Train longer, or put the limit on the"
        " median."
        for case in judged
        if case.capped
    ]
    return Answer(
        {"requirements": frame("requirements", rows)},
        caveats[:1] + capped[:1] + _scaled_negatives(study),
    )


def _scaled_negatives(study: Study) -> list[str]:
    return [
        f"The baseline is negative, so in `{need.text}` the factor {need.scale:g} moves the limit"
        f" {'up' if need.scale < 1 else 'down'}. If you meant the other way, add a number instead,"
        " as in `baseline - 10`."
        for need in study.table.requirements
        if need.scale not in (0, 1) and study.fits[need.metric].own[str(study.baseline)].value < 0
    ]


def _details(study: Study, case: Judgement, claim: Claim, cases: int) -> RequirementRow:
    fit = study.fits[case.requirement.metric]
    units, worst = fit.own[case.candidate].units, case.bounds.worst_value
    row: RequirementRow = {"units": units, "worst": worst if math.isfinite(worst) else None}
    if case.verdict == "met" and not (fit.measure.counts_events or fit.measure.statistic):
        row["unseen"] = exact_bound(0, units, study.alpha, upper=True, rate=False)
    if case.verdict != "undecided" or not claim.result.trusted:
        return row
    row["likely"] = bool(holds(case.requirement, case.bounds.typical)) and not case.held_back
    growth = growth_needed(study, case, study.alpha / (1 if case.looks_met else cases))
    row.update(more(study, fit, case.candidate, growth))
    return row


def growth_needed(study: Study, case: Judgement, alpha: float) -> float:
    """To meet the requirement or, if the estimate is on the wrong side, to show it violated."""
    fit, claim = study.fits[case.requirement.metric], case.claim
    if not (claim and claim.result.trusted and study.can_forecast(fit, case.candidate)):
        return math.nan
    if case.held_back:
        return 1 / (1 - (claim.missing or fit.missing[case.candidate].share))
    if not case.looks_met:
        claim = Claim(claim.result, claim.limit, not claim.below, ordinary=True)
    return claim.complete().growth_needed(alpha, study.size(fit, case.candidate))
