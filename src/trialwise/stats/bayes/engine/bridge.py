"""Markov chains, and bridge sampling (Meng and Wong, 1996) between them and a proposal's draws."""

from dataclasses import dataclass

import numpy as np

from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine.mixtures import Mixture
from trialwise.stats.bayes.engine.target import Target, log_sum

GROUPS = 16
"""Draws and chains come in this many independent groups, whose scatter gives the error."""
_MOST_STATES = 8
"""The states kept of each chain in one round, evenly thinned."""


@dataclass(frozen=True)
class Points:
    """Points, their log density under the target, and their log importance ratios."""

    z: Array
    logp: Array
    log_ratios: Array

    def __getitem__(self, rows: Array | slice) -> "Points":
        return Points(self.z[rows], self.logp[rows], self.log_ratios[rows])


def joined(parts: list[Points]) -> Points:
    """All the points, in order."""
    return Points(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


class Chains:
    """Metropolis-Hastings chains, one from each of the `starts`."""

    def __init__(self, target: Target, starts: Points, rng: np.random.Generator) -> None:
        self._target, self._now, self._rng, self._step = target, starts, rng, 1.0

    def walk(self, proposal: Mixture, evaluations: int) -> tuple[list[Points], float]:
        """The states that each half of the chains visits, chain by chain, and their effective size.

        The moves are reversible under the proposal, so the ratios alone decide their acceptance.
        """
        rng, z, logp, count = self._rng, self._now.z, self._now.logp, len(self._now.z)
        parts, steps = proposal.log_parts(z), max(evaluations // count, 1)
        ratios, states, renewals = logp - log_sum(parts, 0), [], 0.0
        for left in reversed(range(steps)):
            sizes = np.minimum(self._step * np.exp(rng.standard_normal(count)), 1)
            moved = proposal.move(z, parts, sizes, rng)
            new_logp, new_parts = self._target(moved), proposal.log_parts(moved)
            new_ratios = new_logp - log_sum(new_parts, 0)
            taken = new_ratios - ratios > -rng.exponential(size=count)
            z, logp = np.where(taken[:, None], moved, z), np.where(taken, new_logp, logp)
            ratios, parts = np.where(taken, new_ratios, ratios), np.where(taken, new_parts, parts)
            self._step = min(self._step * np.exp(2 * (taken.mean() - 0.4)), 1)
            renewals += float(np.mean(taken * sizes**2)) / 2
            if left % -(-steps // _MOST_STATES) == 0:
                states.append(Points(z, logp, ratios))
        self._now, visited = states[-1], joined(states)
        by_chain = np.arange(len(visited.z)).reshape(-1, count).T.reshape(2, -1)
        return [visited[rows] for rows in by_chain], count / 2 * np.clip(renewals, 1, len(states))


@dataclass(frozen=True)
class Integral:
    """Weighted points, the log integral with its standard error, and their effective number."""

    points: Points
    weights: Array
    log_total: float
    error: float
    size: float


def bridge(drawn: Points, visited: Points | None = None, effective_draws: float = 0.0) -> Integral:
    """The optimal bridge, in which the `visited` states of chains count as `effective_draws`.

    A point's weight is r / (draws + effective_draws * r), where r is its ratio over the integral,
    and the integral is the one at which the weights sum to one. With no chains, it is the mean
    ratio.
    """
    count, points = len(drawn.z), joined([drawn, visited]) if visited else drawn
    each = effective_draws / len(visited.z) if visited else 1.0
    log_total = float(log_sum(drawn.log_ratios) - np.log(count))
    if log_total == -np.inf:
        return Integral(drawn, np.zeros(count), log_total, np.inf, 0)
    for _ in range(100):  # Newton's method
        ratios = np.exp(np.minimum(points.log_ratios - log_total, 300))
        weights, damping = (
            ratios / (count + effective_draws * ratios),
            count / (count + effective_draws * ratios),
        )
        weights[count:] *= each
        slope = weights @ damping
        log_total += (change := np.clip((weights.sum() - 1) / slope, -2, 2))
        if abs(change) < 1e-5:
            break
    own, chains = np.split(weights / weights.sum(), [count])
    groups = own.reshape(GROUPS, -1).sum(axis=1) + chains.reshape(GROUPS, -1).sum(axis=1)
    # A few groups can agree by luck, so never claim much less than independent draws would.
    floor = (0.7 if count > 4000 else 1.2) * np.sqrt(count) * own.std()
    error = max(groups.std(ddof=1) * np.sqrt(GROUPS), floor, 1e-4)
    size = 1 / (own @ own + chains @ chains / each)
    return Integral(points, np.append(own, chains), log_total, float(error / slope), float(size))
