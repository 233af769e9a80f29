"""What is asked of `plan`, checked, and its answer in words."""

import math
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any

from trialwise.errors import InputError
from trialwise.showing import Printed
from trialwise.stats.planning.power import smallest
from trialwise.storing import as_json
from trialwise.words import plural

LOOKS_AT_A_RATE = 100
"""Exposure is continuous, so a sequential plan divides it into so many equal looks."""

_QUESTIONS = ("below", "above", "within", "against")
"""The keywords of which exactly one is given."""
_GOES_WITH = {
    "failures": ("below", "above"),
    "relative": ("within",),
    "discordant": ("against",),
    "correlation": ("against",),
    "span": ("below", "above"),
    "assume_typical": ("below", "above"),
    **dict.fromkeys(("power", "sequential", "budget"), ("below", "above", "against")),
}
"""The questions on which each other keyword has an effect."""
_CONFLICTS = {
    ("rate", "sd"): "a rate has no standard deviation of its own",
    ("rate", "above"): "rates are planned against an upper limit",
    ("rate", "discordant"): "rates are planned unpaired",
    ("rate", "correlation"): "rates are planned unpaired",
    ("rate", "budget"): "a budget counts rows, and says nothing of their exposure",
    ("power", "budget"): "each decides the other",
    ("sd", "discordant"): "means are paired by their correlation",
    ("sd", "failures"): "a mean has no failures",
    ("discordant", "correlation"): "each says how the candidates are paired",
    ("expect", "failures"): "the expected value decides how many failures to allow",
}
"""Pairs of keywords that cannot both be given, and why."""


@dataclass(frozen=True, repr=False)
class Plan(Printed):
    """The size of a test that reaches a goal."""

    needed: float
    """Trials, a whole number, or exposure in the unit that the rate was given in."""
    unit: str
    goal: str
    level: float
    method: str
    assumptions: tuple[str, ...]
    failures: int | None = None
    """The most failures with which the limit is still met."""
    power: float | None = None
    """The chance that the test succeeds, if the expected values are true."""
    approximation: float | None = None
    """The size by the normal approximation, for comparing with published figures."""
    budget: int | None = None
    """For a sequential test: the `budget` to give `analyze`. For a rate, it counts equal rows."""
    expected: float | None = None
    """The mean size at which that test stops."""
    once: float | None = None
    """The size of the test that looks only once."""

    @property
    def headline(self) -> str:
        """The answer in one sentence."""
        seen = ""
        if self.failures is not None:
            most = f"at most {self.failures:,}" if self.failures else "no"
            seen = f" with {most} {plural('failure', self.failures)}"
        size = f"{'a budget of ' * bool(self.budget)}{_amount(self.needed)} {self.unit}{seen}"
        text = f"It takes {size} to {self.goal}, at {100 * self.level:.10g}% confidence."
        if self.expected is None:
            return text
        mean = round(self.expected) if isinstance(self.needed, int) else self.expected
        return f"{text} Expect to stop after {_amount(mean)}."

    def to_json(self) -> str:
        """The stored form."""
        return as_json(asdict(self))

    def __repr__(self) -> str:
        method = f"Method: {self.method}."
        if self.approximation is not None:
            method += f" The normal approximation gives {_amount(self.approximation)}."
        if self.once is not None:
            method += f" A single look takes {_amount(self.once)}."
        return "\n".join([self.headline, method, *self.assumptions])


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def _amount(size: float) -> str:
    return f"{math.ceil(size):,}" if isinstance(size, int) or 1e4 <= size < 1e15 else f"{size:.5g}"


@dataclass(frozen=True)
class Request:
    """The keywords of `plan`. One that would have no effect is refused."""

    below: float | None
    above: float | None
    within: float | None
    against: float | None
    expect: float | None
    rate: bool
    sd: float | None
    failures: int | None
    relative: bool
    discordant: float | None
    correlation: float | None
    span: tuple[float, float] | None
    assume_typical: bool
    sequential: bool
    budget: int | None
    power: float | None
    level: float

    def __post_init__(self) -> None:
        given = {k: v for k, v in asdict(self).items() if v is not None and v is not False}
        if problem := next(self._misuses(given), None) or next(self._bad_values(given), None):
            raise InputError(problem)

    def _misuses(self, given: dict[str, Any]) -> Iterator[str]:
        asked = [name for name in _QUESTIONS if name in given]
        if len(asked) != 1:
            yield (
                "Give exactly one of `below` or `above` (a limit to show), `within` (a precision) "
                "and `against` (a second candidate), such as `below=0.01`."
            )
        for name, questions in _GOES_WITH.items():
            if name in given and asked[0] not in questions:
                others = " or ".join(f"`{question}`" for question in questions)
                yield f"`{name}` does nothing with `{asked[0]}`. Use it with {others}."
        for pair, reason in _CONFLICTS.items():
            if given.keys() >= set(pair):
                yield f"Give `{pair[0]}` or `{pair[1]}`, not both: {reason}."
        for name in given.keys() & {"span", "assume_typical"} if self.sd is None else ():
            yield f"`{name}` matters only for a mean. Give its standard deviation as `sd`."
        needy = (
            ("relative", "rate")
            if self.within is not None
            else ("against", "power", "sd", "budget")
        )
        for name in needy:
            if name in given and self.expect is None:
                yield f"With `{name}`, also give `expect`: the value that you believe to be true."

    def _bad_values(self, given: dict[str, Any]) -> Iterator[str]:
        ranges = {"level": (0.5, 1.0), "power": (0.05, 1.0), "correlation": (-1.0, 1.0)}
        ranges |= dict.fromkeys(("within", "sd"), (0, math.inf))
        most = math.inf if self.rate else 1
        hint = "" if self.rate else " For events per exposure give `rate`, and for a mean `sd`."
        for name, value in given.items():
            if name == "span":
                ends = [*value] if isinstance(value, tuple | list) else []
                if not (len(ends) == 2 and ends[0] <= (self.expect or 0) <= ends[1]):
                    yield f"`span` is {value!r}. Give the two ends, around `expect`."
            elif not _is_finite(value):
                yield f"`{name}` is {value!r}. Give a finite number."
            elif name in ranges and not ranges[name][0] < value < ranges[name][1]:
                yield "`{}` is {:g}. Give a value above {:g} and below {:g}.".format(
                    name, value, *ranges[name]
                )
            elif name == "failures" and (value < 0 or value % 1):
                yield f"`failures` is {value:g}. Give a whole number, 0 or more."
            elif name == "budget" and not (1 <= value <= 1e12 and value % 1 == 0):
                yield f"`budget` is {value:g}. Give a whole number from 1 to 1e12."
            elif self.sd is None and name in ("below", "above") and not 0 < value < most:
                yield f"`{name}` is {value:g}. Give a limit above 0 and below {most:g}.{hint}"
            elif self.sd is None and name in ("expect", "against") and not 0 <= value <= most:
                yield f"`{name}` is {value:g}. Give a {self.quantity} from 0 to {most:g}.{hint}"
        if self.relative and self.expect == 0:
            yield "A share of `expect=0` is no precision. Give `within` as an absolute amount."
        if self.quantity == "probability" and not self.relative and (self.within or 0) >= 1:
            yield f"`within` is {self.within:g}. Give a share, such as 0.05 for 5 points.{hint}"

    @property
    def quantity(self) -> str:
        return "rate" if self.rate else "mean" if self.sd else "probability"

    @property
    def limit(self) -> float:
        return next(limit for limit in (self.below, self.above) if limit is not None)

    def failing(self, value: float) -> float:
        """The probability or rate of failure, where the quantity has this value."""
        return value if self.above is None else 1 - value

    @property
    def count_model(self) -> str:
        return "Poisson" if self.rate else "binomial"

    @property
    def paired(self) -> bool:
        return self.discordant is not None or self.correlation is not None

    @property
    def target_power(self) -> float:
        """The power to reach."""
        return self.power or 0.8

    def variance(self, value: float) -> float:
        """The variance of one trial, or of one unit of exposure, when this is the true value."""
        return self.sd**2 if self.sd else value if self.rate else value * (1 - value)

    def size_for_power(self, power: Callable[[int], float], least: int) -> tuple[int, float]:
        """The size at which a test reaches the target power, and the power that it has there."""
        size = smallest(lambda n: power(n) >= self.target_power, least)
        return size, power(size)

    def plan(
        self,
        size: float,
        goal: str,
        method: str,
        *,
        failures: int | None = None,
        power: float | None = None,
        approximation: float | None = None,
    ) -> Plan:
        """The answer to this request, with its unit and assumptions."""
        unit = "units of exposure" if self.rate else "trials"
        if self.against is not None:
            unit = "shared scenarios" if self.paired else f"{unit} for each candidate"
        if not self.rate:
            size = round(size)
        assumptions = tuple(self._assumptions(power))
        if approximation is not None:
            approximation = float(approximation) if self.rate else math.ceil(approximation) or None
        return Plan(
            size, unit, goal, self.level, method, assumptions, failures, power, approximation
        )

    def _assumptions(self, power: float | None) -> Iterator[str]:
        if power is not None:
            truth = "those values are true"
            if self.against is None:
                truth = f"the {self.quantity} is truly {self.expect:.10g}"
            percent = min(math.floor(100 * power), 99)
            yield f"If {truth}, the test succeeds {percent}% of the time."
        elif self.within is None:
            yield "One failure more and the limit is not shown. To plan for that risk, give expect."
        elif self.expect is not None:
            yield f"The {self.quantity} comes out near {self.expect:.10g}."
        if self.sd:
            yield f"Results are roughly normal, with standard deviation {self.sd:g}."
        if self.discordant is not None:
            yield f"The candidates disagree on {100 * self.discordant:g}% of scenarios."
        if self.correlation is not None:
            yield f"Results on the same scenario have correlation {self.correlation:g}."
        if self.rate:
            yield "Events are independent, at a steady rate. Exposure is in the unit of that rate."
        else:
            yield "Trials are independent. Repeats of a seed, vehicle or scenario count for less."
        if not (self.sequential or self.budget):
            yield "The size is fixed beforehand, and the result is judged once, at the end."
        elif self.rate:
            yield f"Log it in {LOOKS_AT_A_RATE} equal rows, and give that number as the budget."
        else:
            yield "Give that budget at every look, and stop at the first verdict."
