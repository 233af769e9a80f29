"""Check the arguments that every way of running trials takes."""

import json
import math
from collections.abc import Mapping
from dataclasses import fields
from numbers import Integral, Real
from typing import Any

import numpy as np

from trialwise.errors import InputError, suggest
from trialwise.options import Options


def checked_defaults(defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Options of `analyze`, as the manifest will hold them."""
    known = [field.name for field in fields(Options)]
    for name in defaults:
        if name not in known:
            raise InputError(f"defaults has {name!r}, which is no option. {suggest(name, known)}")
    return as_json(defaults, "defaults")


def as_json(values: Mapping[str, Any], what: str) -> dict[str, Any]:
    try:
        stored: dict[str, Any] = json.loads(json.dumps(dict(values)))
    except TypeError as error:
        raise InputError(f"{what} cannot be stored: {error}. Use text and numbers.") from None
    return stored


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}. Give a whole number, {least} or more.")
    return int(value)


def seed_of(rng: Any) -> int:
    """The seed itself, or one drawn from a generator."""
    is_generator = isinstance(rng, np.random.Generator)
    return int(rng.integers(2**63)) if is_generator else whole_number("rng", rng, 0)


def time_limit(timeout: Any) -> float | None:
    """Seconds, or None for no limit."""
    if timeout is None or timeout == math.inf:
        return None
    if isinstance(timeout, bool) or not isinstance(timeout, Real) or not float(timeout) > 0:
        raise InputError(f"timeout is {timeout!r}. Give a number of seconds above 0.")
    return float(timeout)
