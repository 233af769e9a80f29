"""Check the arguments that every way of running trials takes."""

import json
import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from trialwise.errors import InputError, suggest
from trialwise.options import TYPES


def checked_defaults(defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Options of `analyze`, as the manifest will hold them."""
    for name in defaults:
        if name not in TYPES:
            raise InputError(f"defaults has {name!r}, which is no option. {suggest(name, TYPES)}")
    return as_json(defaults, "defaults")


def as_json(values: Mapping[str, Any], what: str) -> dict[str, Any]:
    try:
        stored: dict[str, Any] = json.loads(json.dumps(dict(values)))
    except TypeError as error:
        raise InputError(f"{what} cannot be stored: {error}. Use text and numbers.") from None
    return stored


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"`{name}` is {value!r}. Give a whole number, {least} or more.")
    return int(value)


def time_limit(timeout: Any) -> float | None:
    """Seconds, or None for no limit."""
    if timeout is None or timeout == math.inf:
        return None
    if isinstance(timeout, bool) or not isinstance(timeout, Real) or not float(timeout) > 0:
        raise InputError(f"`timeout` is {timeout!r}. Give a number of seconds above 0.")
    return float(timeout)
