"""What the search saw of each try, and which few go on to the held-out scenarios."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trialwise.inference.claims import Claim
from trialwise.metrics import Requirement
from trialwise.stats.fronts import pareto
from trialwise.study.judgement import judge
from trialwise.study.looks import log_chance_of_flawless_unit
from trialwise.study.study import Study

SLACKS = (1.5, 3.5, 0.5)
"""Standard errors by which a try's bound should clear a limit, since the held-out trials will come
out a little differently. The search uses the first, and the finalists take them in turn."""


class Holdout(NamedTuple):
    """The test that the finalists will face."""

    units: int
    growth: float
    """Its units for each of the search's."""
    alpha: float


@dataclass(frozen=True)
class Score:
    """One try on the search's scenarios. Lower is better throughout."""

    losses: tuple[float, ...]
    """By metric."""
    excesses: tuple[float, ...]
    """By requirement: how far beyond the limit its bound would lie on the held-out scenarios."""
    errors: tuple[float, ...]
    """The standard errors there."""

    @classmethod
    def of(cls, study: Study, name: str, holdout: Holdout) -> "Score | None":
        """None if it has no value for some metric."""
        losses = [
            study.fits[m.text].own[name].value * (-1 if m.maximize else 1) for m in study.objectives
        ]
        excesses, errors = [], []
        for need in study.table.requirements:
            if (claim := judge(study, name, need, holdout.alpha, holdout.alpha).claim) is None:
                return None
            bound = _held_out_bound(study, need, claim, holdout)
            excesses.append((bound - need.limit) * (1 if need.below else -1))
            errors.append(claim.result.error / math.sqrt(holdout.growth))
        is_known = np.isfinite([*losses, *excesses, *errors]).all()
        return cls(tuple(losses), tuple(excesses), tuple(errors)) if is_known else None

    def constraints(self, slack: float = SLACKS[0]) -> list[float]:
        """Each is at most 0 if its requirement is likely to be shown."""
        return [x + slack * error for x, error in zip(self.excesses, self.errors, strict=True)]


def _held_out_bound(study: Study, need: Requirement, claim: Claim, holdout: Holdout) -> float:
    """Where so few units could show nothing, the estimate itself steers the search."""
    flawless = holdout.units * log_chance_of_flawless_unit(study.fits[need.metric], need)
    if flawless > math.log(holdout.alpha):
        return claim.value
    bound = claim.deciding(claim.grown(holdout.growth).bounds(holdout.alpha))
    return bound if math.isfinite(bound) else claim.value


def choose_finalists(scores: dict[str, Score], count: int) -> list[str]:
    """The best that clear the limits, some by more room and some by less; or an even frontier."""
    names, chosen = list(scores), list[str]()
    losses = np.array([score.losses for score in scores.values()])
    if losses.shape[1] > 1:
        left = np.arange(len(names))
        while len(left) and len(chosen) < count:
            shortfalls = _shortfalls(scores, SLACKS[0])[left]
            best = left[shortfalls == shortfalls.min()]
            front = best[pareto(losses[best], maximize=[False] * losses.shape[1]).optimal]
            chosen += [
                names[i] for i in _farthest_points(losses, front.tolist(), count - len(chosen))
            ]
            left = np.setdiff1d(left, front)
        return chosen
    for turn in range(min(count, len(names))):
        shortfalls = _shortfalls(scores, SLACKS[turn % len(SLACKS)])
        order = np.lexsort((losses[:, 0], shortfalls))
        chosen.append(next(names[i] for i in order if names[i] not in chosen))
    return chosen


def _shortfalls(scores: dict[str, Score], slack: float) -> np.ndarray:
    """Each try's violations added up, each as a share of the largest of its kind."""
    violations = np.array([score.constraints(slack) for score in scores.values()]).clip(0)
    largest = violations.max(axis=0, initial=0)
    return np.asarray((violations / np.where(largest > 0, largest, 1)).sum(axis=1))


def _farthest_points(losses: np.ndarray, front: list[int], count: int) -> list[int]:
    """The best on the first metric, then again and again the farthest from those taken."""
    points = losses[front]
    points = points / np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    taken = [int(points[:, 0].argmin())]
    while len(taken) < min(count, len(front)):
        distances = np.linalg.norm(points[:, None] - points[taken], axis=2).min(axis=1)
        distances[taken] = -1
        taken.append(int(distances.argmax()))
    return [front[i] for i in taken]
