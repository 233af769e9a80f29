"""Confidence sequences: bounds that hold at every look at once, however the looks are timed.

Bet against the claim that the mean is m. Staking g on a score x in [0, 1] multiplies the wealth by
(1 + g x) / (1 + g m), which is fair if the claim is true; for a success or failure it is the
likelihood ratio at odds 1 + g times higher. The wealth is averaged over fixed stakes, so the order
of the trials does not matter, and by Ville's inequality it ever reaches 1 / alpha with probability
at most alpha (Robbins 1970; Waudby-Smith and Ramdas 2024). Poisson counts are the limit of many
rare trials.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from trialwise.stats.arrays import Floats

# Stakes as log odds ratios. Most weight lies on those that tens to thousands of trials can show.
_EFFECTS = np.geomspace(1e-4, 8, 36)
_WEIGHTS = np.sqrt(_EFFECTS) / (1 + (_EFFECTS / 3) ** 2)
_KEPT = 0.05
"""The share of the wealth that is never staked."""
_LOG_WEIGHTS = np.log(_WEIGHTS / _WEIGHTS.sum() * (1 - _KEPT))
_STAKES = np.expm1(_EFFECTS)
_SPLITS = np.linspace(0, 1, 65)
"""The ways of dividing the log wealth between two independent sides."""


@dataclass(frozen=True)
class Wealth:
    """A test martingale: the wealth from betting that a mean is higher than claimed."""

    gains: Floats
    """By stake: the log of the wealth, before paying for the claim."""
    size: float
    """Trials or exposure."""
    stakes: Floats
    poisson: bool = False

    @classmethod
    def of(cls, scores: Floats, counts: Floats) -> Wealth:
        gains = np.array([counts @ np.log1p(stake * scores) for stake in _STAKES])
        return cls(gains, float(counts.sum()), _STAKES)

    def floor(self, log_wealth: Any) -> Any:
        """The claimed mean at which the log wealth is this: at log(1 / alpha), a lower bound."""
        wanted = np.log(np.maximum(1 - _KEPT * np.exp(-log_wealth), 1e-12)) + log_wealth
        surplus = self.gains + _LOG_WEIGHTS - np.asarray(wanted)[..., None]
        alone = (
            surplus / self.size if self.poisson else np.expm1(np.minimum(surplus / self.size, 50))
        )
        claim = (alone / self.stakes).max(axis=-1, keepdims=True)
        if not self.poisson:
            claim = np.maximum(claim, 0)
        # The log of the wealth is convex in the claim, so each of Newton's steps stays safe.
        for _ in range(4):
            price = self.stakes * claim
            logs = surplus - self.size * (price if self.poisson else np.log1p(price))
            top = logs.max(axis=-1, keepdims=True)
            shares = np.exp(logs - top)
            total = shares.sum(axis=-1, keepdims=True)
            slopes = self.size * self.stakes / (1 if self.poisson else 1 + price)
            step = (top + np.log(total)) * total / (shares * slopes).sum(axis=-1, keepdims=True)
            claim = claim + np.maximum(step, 0)
        return claim[..., 0]


@dataclass(frozen=True)
class ConfidenceSequence:
    """What the trials so far show of a mean in [low, high], or of a rate."""

    rising: Wealth
    falling: Wealth
    """Bets on the mirrored scores."""
    low: float
    high: float

    @classmethod
    def of_scores(
        cls, scores: Floats, counts: Floats, low: float, high: float
    ) -> ConfidenceSequence:
        """From independent scores in [low, high], each of which counts so many times."""
        values, index = np.unique(np.clip((scores - low) / (high - low), 0, 1), return_inverse=True)
        counts = np.asarray(np.bincount(index, counts), float)
        return cls(Wealth.of(values, counts), Wealth.of(1 - values, counts), low, high)

    @classmethod
    def of_moments(
        cls, mean: float, square: float, n: float, low: float, high: float
    ) -> ConfidenceSequence:
        """From the mean and the mean squared deviation of n scores.

        Of all scores with these moments, a bet gains least on two values of which one is 0.
        """
        share, spread = min(max((mean - low) / (high - low), 0), 1), square / (high - low) ** 2

        def wealth(x: float) -> Wealth:
            value = min(x + spread / x, 1) if x else 1
            return Wealth.of(np.array([0, value]), n * np.array([1 - x / value, x / value]))

        return cls(wealth(share), wealth(1 - share), low, high)

    @classmethod
    def of_events(cls, events: float, exposure: float) -> ConfidenceSequence:
        """From a Poisson count."""
        rising = Wealth(events * _EFFECTS, exposure, _STAKES, poisson=True)
        falling = Wealth(-events * _EFFECTS, exposure, -np.expm1(-_EFFECTS), poisson=True)
        return cls(rising, falling, 0.0, np.inf)

    def bound(self, log_wealth: Any, upper: bool) -> Any:
        """The one-sided bound; it is ever wrong with probability at most exp(-log_wealth)."""
        claim = (self.falling if upper else self.rising).floor(log_wealth)
        if self.rising.poisson:
            return np.maximum(-claim if upper else claim, 0)
        reach = np.minimum(claim, 1) * (self.high - self.low)
        return self.high - reach if upper else self.low + reach


def difference_bound(
    a: ConfidenceSequence,
    b: ConfidenceSequence,
    scale: float,
    log_wealth: Any,
    upper: bool,
    independent: bool,
) -> Any:
    """The one-sided bound on `a - scale * b`.

    The wealths of independent trials multiply, so the bound is the worst over all ways to split
    the evidence between the two. Otherwise each side must hold at half the error.
    """
    log_wealth = np.asarray(log_wealth)[..., None]
    if independent:
        least = np.log(_KEPT)
        splits = least + (log_wealth - 2 * least) * _SPLITS
        ours, theirs = splits[..., 1:], log_wealth - splits[..., :-1]
    else:
        ours = theirs = log_wealth + np.log(2)
    bounds = a.bound(ours, upper) - scale * b.bound(theirs, upper == (scale < 0))
    return bounds.max(axis=-1) if upper else bounds.min(axis=-1)
