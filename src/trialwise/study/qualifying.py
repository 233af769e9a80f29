"""Which candidates may be shipped? Of many, one could meet the requirements by luck.

Hochberg (1988), "A sharper Bonferroni procedure for multiple tests of significance": if all k
challengers pass at alpha, all qualify; else those that pass at alpha / 2, if they are k - 1; and
so on. The baseline is outside the family, since keeping it changes nothing.
"""

from typing import NamedTuple

from trialwise.metrics import Requirement
from trialwise.study.judgement import Judgement, judge, judge_baseline
from trialwise.study.study import Study


class Qualifying(NamedTuple):
    """Where the procedure ended."""

    alpha: float
    failed: set[str]
    """The candidates that do not meet every requirement at that level."""


def qualifying(study: Study, judged: list[Judgement], others: int = 0) -> Qualifying:
    """From the verdicts that hold for each candidate alone. So many `others` have dropped out."""
    family, needs = set(study.candidates) - {study.baseline}, study.table.requirements
    step, failed = 1, {case.candidate for case in judged if case.verdict != "met"}
    while (later := others + min(len(failed & family) + 1, len(family))) > step:
        step, alpha = later, study.alpha / later
        for name in family - failed:
            if any(judge_for_pick(study, name, need, alpha).verdict != "met" for need in needs):
                failed.add(name)
    return Qualifying(study.alpha / step, failed)


def judge_for_pick(study: Study, name: str, requirement: Requirement, alpha: float) -> Judgement:
    """A challenger at the procedure's level, and the baseline as it stands alone."""
    if name != study.baseline:
        return judge(study, name, requirement, alpha, alpha)
    if requirement.scale:
        return judge_baseline(study, requirement)
    return judge(study, name, requirement, study.alpha, alpha)
