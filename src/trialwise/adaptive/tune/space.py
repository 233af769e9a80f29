"""The settings to search: ranges, choices and constants."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from trialwise.errors import InputError

_FORMS = 'Give a range, as (0.0, 2.0) or (1e-5, 0.1, "log"), or a list of choices.'
_DIGITS = 4
"""Of a range's width. They keep a candidate's name short, and it runs with just that value."""


@dataclass(frozen=True)
class Range:
    """A setting that takes any number between two ends."""

    low: float
    high: float
    log: bool
    whole: bool

    @classmethod
    def of(cls, name: str, given: tuple[Any, ...]) -> "Range":
        ends = given[:2]
        if len(ends) < 2 or given[2:] not in ((), ("log",)) or not all(map(_is_finite, ends)):
            raise InputError(f"{name} is {given!r}. {_FORMS}")
        (low, high), log = ends, len(given) == 3
        if low > high:
            raise InputError(f"The range of {name} is reversed. Give it as ({high}, {low}).")
        if low == high:
            raise InputError(
                f"The range of {name} is empty. Widen it, or give {low} as a constant."
            )
        if log and low <= 0:
            raise InputError(f"The range of {name} is on a log scale, so it must start above 0.")
        whole = all(isinstance(end, Integral) for end in ends)
        number = int if whole else float
        return cls(number(low), number(high), log=log, whole=whole)

    def suggest(self, trial: Any, name: str) -> float:
        if self.whole:
            return int(trial.suggest_int(name, self.low, self.high, log=self.log))
        value = float(trial.suggest_float(name, self.low, self.high, log=self.log))
        scale = min(self.high - self.low, value if self.log else math.inf)
        rounded = round(value, _DIGITS - 1 - math.floor(math.log10(scale)))
        return min(max(rounded, self.low), self.high)

    def __str__(self) -> str:
        kind = " in whole numbers" * self.whole + " on a log scale" * self.log
        return f"from {self.low:g} to {self.high:g}{kind}"


@dataclass(frozen=True)
class Choice:
    """A setting that takes one of a list of values."""

    values: list[Any]

    def suggest(self, trial: Any, name: str) -> Any:
        # By position, since Optuna takes only numbers and text.
        return self.values[trial.suggest_categorical(name, range(len(self.values)))]

    def __str__(self) -> str:
        return f"among {len(self.values):,} choices"


class Space:
    """A tuple of numbers is a range, a list holds choices, and anything else is a constant."""

    def __init__(self, given: Any) -> None:
        if not isinstance(given, Mapping):
            raise InputError(f"The space is {given!r:.60}. Give a dict, as {{'kp': (0.0, 2.0)}}.")
        axes = {str(name): _axis(str(name), value) for name, value in given.items()}
        self.axes = {name: axis for name, axis in axes.items() if axis}
        self.constants = {str(k): value for k, value in given.items() if not axes[str(k)]}
        if not self.axes:
            raise InputError(f"No setting is left to search. {_FORMS}")

    def suggest(self, trial: Any) -> dict[str, Any]:
        """The settings that vary, for one of Optuna's trials."""
        return {name: axis.suggest(trial, name) for name, axis in self.axes.items()}


def _axis(name: str, given: Any) -> Range | Choice | None:
    if isinstance(given, tuple) and any(_is_number(value) for value in given):
        return Range.of(name, given)
    if not isinstance(given, list | tuple | range | np.ndarray):
        return None
    if not len(given):
        raise InputError(f"{name} has no values. {_FORMS}")
    return Choice(given.tolist() if isinstance(given, np.ndarray) else list(given))


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _is_finite(value: Any) -> bool:
    return _is_number(value) and math.isfinite(value)
