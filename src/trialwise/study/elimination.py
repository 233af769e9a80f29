"""Who is still in the running? One rule, for races and for trials that are run by hand.

A candidate is out once it is shown to break a requirement, or to be dominated by one that is shown
to meet them all: worse on some metric, and worse or equivalent on each. The rule has no memory. It
looks at the trials alone, so the order of a log's rows plays no part.

References
----------
Paulson (1964), "A sequential procedure for selecting the population with the largest mean from k
normal populations". Maron and Moore (1997), "The racing algorithm".
"""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property

from scipy import special

from trialwise.inference.claims import equivalence
from trialwise.inference.contrasts.contrast import Contrast
from trialwise.inference.fit import Fit
from trialwise.metrics import Requirement
from trialwise.study.judgement import Judgement, judge, judge_baseline
from trialwise.study.qualifying import judge_for_pick, qualifying
from trialwise.study.ranking import MOST_IN_PAIRS, Pair, contender_alpha
from trialwise.study.study import Study, refuse_infinite_leaders
from trialwise.words import listing

_MIRRORED = {"better": "worse", "worse": "better"}


def with_stopped(study: Study, names: frozenset[str]) -> Study:
    """The study in which these candidates owe no trials on the scenarios that others went on to."""
    return replace(study, fits={k: replace(fit, stopped=names) for k, fit in study.fits.items()})


class Standings:
    """`entered` counts all candidates, also any whose trials the study leaves out."""

    def __init__(self, study: Study, entered: int | None = None) -> None:
        self.study = with_stopped(study, frozenset(study.candidates))
        self.entered = entered or len(study.candidates)
        refuse_infinite_leaders(study)
        self.levels = Levels.of(self.study, self.entered)
        texts = dict.fromkeys([*(measure.text for measure in study.objectives), *study.table.pick])
        self.fits = [self.study.fits[text] for text in texts]
        self._verdicts: dict[tuple[str, str, str], str] = {}

    @cached_property
    def out(self) -> dict[str, str]:
        """Why each of those that need no more trials is out."""
        reasons = {name: self._why_out(name) for name in self.study.candidates}
        out = {name: why for name, why in reasons.items() if why}
        if len(out) == len(reasons) and self.fits and self._qualified:
            del out[self._qualified[0]]  # On unlike scenarios, wins can go round in a circle.
        return out

    @cached_property
    def left(self) -> list[str]:
        """Those that could still be chosen, the best estimate first."""
        return [name for name in self._order if name not in self.out]

    @cached_property
    def running(self) -> list[str]:
        """Those, and the baseline for as long as an open requirement refers to it."""
        baseline = self.study.baseline
        is_needed = any(case.requirement.scale for name in self.left for case in self.open(name))
        return [*self.left, *(name for name in self.out if is_needed and name == baseline)]

    @cached_property
    def is_settled(self) -> bool:
        """Whether more trials could add nothing to the decision."""
        if self.entered == 1 and (self.study.baseline or not self.study.table.requirements):
            return False  # Its rivals have no trials yet.
        return not any(map(self.open, self.left)) and not any(map(self.is_open, self.pairs))

    @property
    def pairs(self) -> list[Pair]:
        """The comparisons on which the decision rests."""
        if len(self.fits) == 1:
            return [(name, self.left[0]) for name in self.left[1:]]
        return list(itertools.combinations(self.left, 2)) if self.fits else []

    def open(self, name: str) -> list[Judgement]:
        """Its requirements that are undecided."""
        return [case for case in self._judged[name] if case.verdict == "undecided"]

    def is_open(self, pair: Pair) -> bool:
        """Whether one of the two could still turn out to dominate the other."""
        verdicts = {self.verdict(fit, *pair) for fit in self.fits}
        return "undecided" in verdicts and not verdicts >= {"better", "worse"}

    def verdict(self, fit: Fit, a: str, b: str) -> str:
        if a > b:
            verdict = self.verdict(fit, b, a)
            return _MIRRORED.get(verdict, verdict)
        if (key := (fit.measure.text, a, b)) not in self._verdicts:
            self._verdicts[key] = self._compare(fit, a, b)
        return self._verdicts[key]

    def _compare(self, fit: Fit, a: str, b: str) -> str:
        contrast, options = fit.contrast(a, b), self.study.options
        if not (contrast and contrast.trusted):
            return "undecided"
        margin = options.margin.get(fit.measure.text, 0)
        alpha = self.levels.equivalent
        is_close = margin and abs(contrast.difference) + _least_reach(contrast, alpha) < margin
        if is_close and equivalence(fit, contrast, margin, alpha, options.assume_typical)[0]:
            return "equivalent"
        if _differs(contrast, self.levels.worse):
            return "better" if (contrast.difference > 0) == fit.measure.maximize else "worse"
        return "undecided"

    def _why_out(self, name: str) -> str | None:
        broken = [case.requirement for case in self._judged[name] if case.verdict == "violated"]
        is_baseline = name == self.study.baseline and self.entered > 1
        if is_baseline and (not self.fits or any(need.scale for need in broken)):
            return "It is only the baseline."
        if broken:
            return f"Breaks the requirement `{broken[0].text}`."
        many = self.entered > MOST_IN_PAIRS and len(self.fits) == 1
        for other in self._qualified[: 1 if many else None]:
            if other != name and (metrics := self._dominated_on(name, other)):
                return f"Worse than {other} on {listing(metrics)}."
        return None

    def _dominated_on(self, name: str, other: str) -> list[str]:
        metrics = []
        for fit in self.fits:
            if (verdict := self.verdict(fit, name, other)) == "worse":
                metrics.append(f"`{fit.measure.text}`")
            elif verdict != "equivalent":
                return []
        return metrics

    @cached_property
    def _order(self) -> list[str]:
        if not self.fits:
            return self.study.candidates
        fit = self.fits[0]
        sign = -1 if fit.measure.maximize else 1
        values = {name: sign * own.value if own.n else math.inf for name, own in fit.own.items()}
        return sorted(values, key=values.__getitem__)

    @cached_property
    def _qualified(self) -> list[str]:
        return [n for n in self._order if all(case.verdict == "met" for case in self._judged[n])]

    @cached_property
    def _judged(self) -> dict[str, list[Judgement]]:
        needs = self.study.table.requirements
        return {name: [self._judge(name, need) for need in needs] for name in self.study.candidates}

    def _judge(self, name: str, requirement: Requirement) -> Judgement:
        if requirement.scale and name == self.study.baseline:
            return judge_baseline(self.study, requirement)
        met = self.study.alpha if name == self.study.baseline else self.levels.met
        return judge(self.study, name, requirement, met, self.levels.violated)


def _least_reach(contrast: Contrast, alpha: float) -> float:
    """Worst-case bounds are slow, and none reaches much less far than the normal one."""
    if contrast.a.design.measure.statistic:
        return 0.0  # Its error is that of the longer arm.
    return -0.8 * float(special.ndtri(contrast.this_look(alpha)[1])) * contrast.error


def _differs(contrast: Contrast, alpha: float) -> bool:
    """By a one-sided test. A statistic's p-value is a search over many bounds, so one will do."""
    if contrast.a.design.measure.statistic:
        return contrast.bound(alpha, upper=contrast.difference < 0) * contrast.difference > 0
    return contrast.p_value <= 2 * alpha


@dataclass(frozen=True)
class Levels:
    """The one-sided error rate of each verdict, as the rest of the analysis has it."""

    worse: float
    equivalent: float
    met: float
    violated: float

    @classmethod
    def of(cls, study: Study, entered: int) -> "Levels":
        alpha, needs = study.alpha, study.table.requirements
        alone = [judge_for_pick(study, n, need, alpha) for n in study.candidates for need in needs]
        return cls(
            worse=contender_alpha(study, entered),
            equivalent=alpha / max(math.comb(entered, 2), 1),
            met=qualifying(study, alone, entered - len(study.candidates)).alpha,
            violated=alpha / max(entered * len(needs), 1),
        )
