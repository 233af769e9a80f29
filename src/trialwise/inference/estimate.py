"""One metric of one candidate: its value, its error, and the intervals that follow."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self, TypeVar

import numpy as np
from scipy import special

from trialwise.inference.design import Design
from trialwise.inference.student import UNITS_FOR_SKEW, Student, Variance, satterthwaite
from trialwise.inference.variance import Components
from trialwise.inference.worst_case import WorstCase

IntervalKind = Literal["hdi", "eti", "exact"]
Law = TypeVar("Law", bound="Estimate")
Limits = Callable[[Any], Any]
"""From normal scores to confidence limits: -1.96 and 1.96 give a 95% interval."""


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A value with no interval, as a single score has. Each subclass adds a law for its error."""

    design: Design
    worst: WorstCase
    value: float
    observed: float = math.nan
    n: int = 0
    """Trials."""
    components: Components = field(default_factory=dict)
    unshared: Variance = field(default_factory=Variance)
    """Further error, which no other estimate has a part in."""
    trusted: bool = True
    """Whether its weights allow a verdict."""
    growth: float = 1.0
    """For planning: as if there were so many times the units."""

    @property
    def known(self) -> bool:
        """Whether there is an interval."""
        return False

    @property
    def units(self) -> int:
        return self.design.units if self.n else 0

    @cached_property
    def variance(self) -> Variance:
        parts = (component.variance for component in self.components.values())
        return satterthwaite([*parts, self.unshared]).grown(self.growth)

    @property
    def error(self) -> float:
        """The standard error."""
        return math.sqrt(self.variance.value)

    @property
    def private_variance(self) -> float:
        """What joint draws add to the components, and correlate with nothing."""
        return self.unshared.value

    def quantiles(self, probabilities: Any) -> Any:
        """Of the posterior under a flat prior."""
        return np.full(np.shape(probabilities), math.nan)

    def limits(self, scores: Any) -> Any:
        return self.quantiles(special.ndtr(scores))

    def bound(self, alpha: float, upper: bool) -> float:
        """The usual one-sided bound, which the truth passes with probability alpha."""
        return float(self.quantiles(np.float64(1 - alpha if upper else alpha)))

    def interval(self, level: float, kind: IntervalKind = "hdi") -> tuple[float, float]:
        tail = (1 - level) / 2
        return self.bound(tail, upper=False), self.bound(tail, upper=True)

    def grown(self, factor: float) -> Self:
        return replace(self, growth=self.growth * factor)

    @property
    def repeated_looks(self) -> bool:
        """Whether its usual bounds hold at every look."""
        return False

    def single_look(self) -> "Estimate":
        """Without any allowance for repeated looks."""
        return self

    def this_look(self, alpha: float) -> tuple["Estimate", float]:
        """The estimate, and the level, with which a bound's error rate over all looks is alpha."""
        return self, alpha

    def as_a(self, law: type[Law], **changes: Any) -> Law:
        """The same figures under another law."""
        shared = {name: getattr(self, name) for name in Estimate.__dataclass_fields__}
        return law(**shared | changes)


@dataclass(frozen=True, kw_only=True)
class Mean(Estimate):
    """An estimate whose error follows Student's law."""

    skew: float = 0.0

    @classmethod
    def of(cls, base: Estimate, skewed: bool = True) -> Estimate:
        """With no spread at all, it is `Constant` or has no interval."""
        if not base.variance.value > 0:
            return base.as_a(Constant) if base.units >= UNITS_FOR_SKEW else base
        third = sum(component.third for component in base.components.values())
        shown = skewed and base.units >= UNITS_FOR_SKEW and base.error**3 > 0
        return base.as_a(cls, skew=third / base.error**3 if shown else 0.0)

    @property
    def known(self) -> bool:
        return True

    def quantiles(self, probabilities: Any) -> Any:
        law = Student(self.value, self.variance, self.skew / math.sqrt(self.growth))
        return law.quantiles(probabilities)

    def interval(self, level: float, kind: IntervalKind = "hdi") -> tuple[float, float]:
        """It stops at the span; and at 0 once enough units have shown no negative value."""
        low, high = super().interval(level)
        least, most = self.design.measure.span or (-math.inf, math.inf)
        if low < 0 <= self.value and self.units >= UNITS_FOR_SKEW:
            least = self.worst.support[0]
        return (low, high) if self.design.absolute else (max(low, least), min(high, most))


@dataclass(frozen=True, kw_only=True)
class Constant(Estimate):
    """Units that all agree are a flawless record: n of them leave 1 - tail ** (1 / n) unseen."""

    @property
    def known(self) -> bool:
        return True

    @property
    def private_variance(self) -> float:
        return 1.0

    def quantiles(self, probabilities: Any) -> Any:
        upper = np.greater(probabilities, 0.5)
        tail = np.where(upper, 1 - probabilities, probabilities)
        ends = np.where(upper, self.worst.worst_value(True), self.worst.worst_value(False))
        # The median is the value, or draws would lean towards the farther end.
        unseen = (1 - tail ** (1 / (self.units * self.growth))) * (tail < 0.5)
        unseen = np.minimum(unseen / (self.design.measure.share or 1), 1)  # Of a tail, for `cvar`
        return self.value + unseen * (ends - self.value)


@dataclass(frozen=True, kw_only=True)
class Curve(Estimate):
    """An estimate whose limits are given by a function, and may be infinite.

    Its components give only its correlation with other estimates.
    """

    curve: Limits

    @property
    def known(self) -> bool:
        return True

    @cached_property
    def error(self) -> float:
        return rough_error(self.curve, self.value) / math.sqrt(self.growth)

    def limits(self, scores: Any) -> Any:
        return self.curve(scores)

    def quantiles(self, probabilities: Any) -> Any:
        return self.curve(special.ndtri(probabilities))

    def bound(self, alpha: float, upper: bool) -> float:
        bound = super().bound(alpha, upper)
        if self.growth == 1:
            return bound
        if math.isinf(bound):  # More units would reach further into the tail.
            return self.worst.bound(alpha, upper, self.growth)
        return self.value + (bound - self.value) / math.sqrt(self.growth)


def rough_error(limits: Limits, value: float) -> float:
    """A standard error for planning, from the widest finite half-width of the limits."""
    scores = np.array([-1.96, 1.96, -1, 1])
    errors = np.abs((limits(scores) - value) / scores)
    return float(errors[np.isfinite(errors)].max(initial=0))
