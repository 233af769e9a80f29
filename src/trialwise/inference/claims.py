"""The bounds that judge a claim, and how much more testing would settle it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from trialwise.inference.contrasts.allowance import worst_case_bound, worst_difference
from trialwise.inference.contrasts.contrast import POWER_SCORE, Contrast
from trialwise.inference.estimate import Estimate
from trialwise.inference.fit import Fit
from trialwise.inference.worst_case import WorstCase

_MOST_GROWTH = 1e12
"""A claim that so many times the units would not settle is taken to be out of reach."""
_NEARLY_ALL = 1 - 1e-9
"""A missing share is weighed against the rest, which must not vanish."""


class Bounds(NamedTuple):
    """The two one-sided bounds on a claim."""

    worst_case: float
    """It survives one more unit, the worst."""
    typical: float
    """It holds if the trials have met every kind of outcome that matters."""
    worst_value: float = math.nan
    """What the extra unit was given."""


@dataclass(frozen=True)
class Claim:
    """That an estimate or a difference lies on the good side of a limit."""

    result: Estimate | Contrast
    limit: float
    below: bool
    missing: float = 0.0
    """The share of the trials that should be there and are not."""
    ordinary: bool = False
    """Whether it claims evidence found, such as `better`, which needs no extra unit."""
    assume_typical: bool = False
    guess: float | None = None
    """The difference on a pair's missing cases, where no worst value is known."""

    @property
    def value(self) -> float:
        return self.result.difference if isinstance(self.result, Contrast) else self.result.value

    @property
    def can_fill(self) -> bool:
        """Whether there is a worst value to give to missing trials."""
        if isinstance(self.result, Contrast):
            return math.isfinite(self.result.a.worst.support[1])
        return self.result.worst.is_bounded

    @property
    def is_fixed(self) -> bool:
        """Whether the worst value is known, so that a worse outcome never helps."""
        if not isinstance(result := self.result, Contrast):
            return result.worst.is_fixed(self.below)
        known = math.isfinite(worst_difference(result, self.below))
        return known and result.a.worst.is_fixed(self.below)

    def lacking(self, fit: Fit, mutual: bool = False) -> Self:
        """With the trials that are missing. They take the worst value, if that is known.

        Else empty rows are left out, and skipped trials leave no bound: the candidate's, or in a
        `mutual` claim either side's. Nor do cases that a challenger left empty. Any other case that
        a pair loses takes each side's guessed worst value.
        """
        if not isinstance(result := self.result, Contrast):
            own = fit.missing[result.design.candidate]
            return replace(self, missing=own.share) if own.skipped or self.can_fill else self
        names = result.a.design.candidate, result.b.design.candidate
        pair = fit.among(*names) if fit.imputation and len(fit.designs) > 2 else fit
        a, b = (pair.missing[name] for name in names)
        lost = a.of_cases + b.of_cases
        owed = a.skipped or (b.skipped if mutual else len(a.cases) > 0)
        if self.can_fill or owed:
            rows = max(a.share - a.of_cases, b.share - b.of_cases, 0)
            return replace(self, missing=min(lost + rows, _NEARLY_ALL))
        if not lost:
            return self
        # The pairs that are left say nothing of those that were lost, so each side is at its worst.
        ours, theirs = (WorstCase(pair.designs[name]).worst_value for name in names)
        guess = ours(self.below) - result.scale * theirs(result.upper_for_b(self.below))
        return replace(self, missing=min(lost, _NEARLY_ALL), guess=guess)

    def complete(self) -> Self:
        """As if no trial were missing."""
        return replace(self, missing=0)

    def bounds(self, alpha: float) -> Bounds:
        # A claim of `better` rests on the contrast's own test.
        result, alpha = (self.result, alpha) if self.ordinary else self.result.this_look(alpha)
        upper = self.below
        own = result.a if isinstance(result, Contrast) else result
        if self.missing and not self.can_fill and self.guess is None:
            return Bounds(*[math.inf if upper else -math.inf] * 2)
        looser, tighter = (max, min) if upper else (min, max)
        usual = result.bound(alpha, upper)
        if isinstance(result, Contrast):
            end = worst_difference(result, upper) if self.guess is None else self.guess
            if self.ordinary:
                return Bounds(*[self._with_missing(usual, end)] * 2)
            # Missing trials may be a statistic's whole tail, so its own bound has to take them in.
            inside = self.missing if own.design.measure.statistic else 0.0
            worst_case, value = worst_case_bound(result, alpha, upper, inside)
            worst_case = worst_case if inside else self._with_missing(worst_case, end)
        else:
            worst = own.worst
            end = worst.support[upper]
            value = worst.worst_value(upper, result.growth)
            worst_case = worst.bound(alpha, upper, result.growth, self.missing)
        usual = self._with_missing(usual, end)
        if own.repeated_looks:  # Only the usual bound holds at every look.
            return Bounds(usual if math.isnan(usual) else looser(worst_case, usual), usual, value)
        if math.isnan(usual):
            return Bounds(worst_case, worst_case, value)
        if self.is_fixed:
            return Bounds(worst_case, tighter(usual, worst_case), value)
        # A worst value that was guessed from the data earns no tighter bound than the usual one.
        return Bounds(looser(worst_case, usual), usual, value)

    def deciding(self, bounds: Bounds) -> float:
        return bounds.typical if self.assume_typical else bounds.worst_case

    def grown(self, factor: float) -> Self:
        return replace(self, result=self.result.grown(factor))

    def growth_needed(self, alpha: float, size: float) -> float:
        """The factor on `size` trials or exposure that would show the claim four times in five.

        That is, if the estimate is the truth. NaN where no amount would do.
        """
        sign = 1 if self.below else -1

        def shortfall(factor: float) -> float:
            grown = self.grown(factor)
            if self.ordinary:
                bound = grown.result.bound(alpha, self.below)
            else:
                bound = self.deciding(grown.bounds(alpha))
            luck = POWER_SCORE * grown.result.error * math.sqrt(1 - 1 / factor)
            return (sign * (bound - self.value) + luck) / room

        room = sign * (self.limit - self.value)
        return _least_factor(shortfall, size) if room > 0 and size > 0 else math.nan

    def _with_missing(self, bound: float, end: float) -> float:
        if not self.missing:
            return bound
        return end if math.isinf(end) else bound + self.missing * (end - bound)


def within_margin(fit: Fit, contrast: Contrast, margin: float, assume_typical: bool) -> list[Claim]:
    """The two one-sided claims of equivalence."""
    claims = (Claim(contrast, k * margin, k > 0, assume_typical=assume_typical) for k in (1, -1))
    return [claim.lacking(fit, mutual=True) for claim in claims]


def equivalence(
    fit: Fit, contrast: Contrast, margin: float, alpha: float, assume_typical: bool
) -> tuple[bool, bool]:
    """By two one-sided tests: whether it is shown, and whether it is likely but not shown."""
    if not abs(contrast.difference) < margin:
        return False, False
    upper, lower = (c.bounds(alpha) for c in within_margin(fit, contrast, margin, assume_typical))
    typical = -margin < lower.typical and upper.typical < margin
    shown = typical if assume_typical else -margin < lower.worst_case and upper.worst_case < margin
    return shown, typical and not shown


def _least_factor(shortfall: Callable[[float], float], size: float) -> float:
    """Where the shortfall falls below 1: to a whole trial, or to a part in a thousand.

    It falls roughly as a power of the factor, so the search interpolates in logs.
    """
    whole = float(size).is_integer()
    low, at_low, high = 1.0, math.inf, 2.0
    while not (at_high := shortfall(high)) < 1:
        if high >= _MOST_GROWTH:
            return math.nan
        low, at_low = high, at_high
        high = min(high * (math.ceil(max(at_high**2, 2)) if at_high < 1e6 else 4), _MOST_GROWTH)
    while (high - low) * size > max(whole * 1.5, 1e-3 * (low - 1) * size, 1e-9 * size):
        share = 0.5
        if at_low < math.inf and at_high > 0:
            share = min(max(math.log(at_low) / math.log(at_low / at_high), 0.03), 0.97)
        middle = low * (high / low) ** share
        if whole:
            middle = round(min(max(middle * size, low * size + 1), high * size - 1)) / size
        if (at_middle := shortfall(middle)) < 1:
            high, at_high = middle, at_middle
        else:
            low, at_low = middle, at_middle
    return high
