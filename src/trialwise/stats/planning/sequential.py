"""The budget of a test that looks after every trial, and the trials that it should take.

The score at each look is taken as a Gaussian walk's, shifted so that it passes the boundary as
often as the real test rejects there. The walk then gives the chance of stopping at each look.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from trialwise.stats.boundary import Boundary, first_passage, grouped_looks
from trialwise.stats.planning.power import Demonstration, smallest
from trialwise.stats.planning.records import LOOKS_AT_A_RATE, Plan, Request

Power = Callable[[float, float], float]
"""The chance that one look succeeds, from its trials or exposure and its one-sided level."""

_STEPS = 500
"""The budget is found to one part in so many."""


def plan_sequential(request: Request, fixed: Plan, power: Power, alpha: float) -> Plan:
    """`fixed` is the plan for a single look."""
    is_certain = request.expect is None  # The test then has the failures that it was told of.
    step = fixed.needed / _STEPS if request.rate else max(fixed.needed // _STEPS, 1)

    def outcome(size: float) -> tuple[float, float]:
        looks = LOOKS_AT_A_RATE if request.rate else round(size)
        return _power_and_mean_size(Boundary(looks, bool(request.sd)), size / looks, power, alpha)

    def is_enough(extra: int) -> bool:
        return outcome(fixed.needed + extra * step)[0] >= request.target_power

    size = request.budget or fixed.needed + step * smallest(is_enough, 0)
    chance, expected = outcome(size)
    method = fixed.method if request.sd or request.rate or request.against is None else "score test"
    said: dict[str, Any] = {"failures": fixed.failures} if is_certain else {"power": chance}
    plan = request.plan(size, fixed.goal, f"{method} at every look", **said)
    budget = LOOKS_AT_A_RATE if request.rate else round(size)
    return replace(
        plan, budget=budget, expected=None if is_certain else expected, once=fixed.needed
    )


def _power_and_mean_size(
    boundary: Boundary, per_look: float, power: Power, alpha: float
) -> tuple[float, float]:
    looks = grouped_looks(boundary.budget)
    chances = np.clip([power(n * per_look, boundary.level(alpha, n)) for n in looks], 0, 1)
    stops = first_passage(looks, -special.ndtri(chances)[None])[0]
    middles = (np.add(looks, [0, *looks[:-1]]) + 1) / 2
    total = min(float(stops.sum()), 1.0)
    return total, per_look * float(stops @ middles + (1 - total) * boundary.budget)


def limit_power(n: float, alpha: float, limit: float, truth: float, rate: bool) -> float:
    """Power of the exact bound on a probability or rate of failure."""

    def at_most(failures: int, chance: float) -> float:
        return Demonstration(n, failures, rate).chance(chance) if rate or failures < n else 1.0

    too_many = smallest(lambda failures: at_most(failures, limit) > alpha, 0)
    return at_most(too_many - 1, truth) if too_many else 0.0


def score_power(
    n: float, alpha: float, gap: float, null: float, variance: float, paired: bool
) -> float:
    """Power of the score test on two probabilities.

    `null` and `variance` are the variance of one trial's difference under the null and in truth.
    """
    score = -float(special.ndtri(alpha))
    if score**2 > (n if paired else 2 * n - 1):  # More than any n trials can show
        return 0.0
    surplus = gap * math.sqrt(n) - score * math.sqrt(null / (1 if paired else 1 - 0.5 / n))
    return float(special.ndtr(surplus / math.sqrt(variance))) if variance else float(surplus >= 0)
