"""What a simulator returns, as metrics for the table and arrays over time for a replay."""

from collections.abc import Sized
from dataclasses import fields, is_dataclass
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from trialwise.errors import InputError


def split_returned(
    returned: Any, scenario: Any, batched: bool
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The metrics as plain values, and the arrays as they came. Other shapes are bad input."""
    given = scenario if isinstance(scenario, dict) else {"scenario": scenario}
    label = given["scenario"][0] if batched else given["scenario"]
    size = len(given["scenario"]) if batched else None
    where = f"In scenario {label}, the simulator returned"
    wanted = f"an array of {size} values" if batched else "one number, bool or text"
    named = _by_name(returned)
    if not named:
        raise InputError(f"{where} {returned!r:.60}. Return a dict such as {{'success': True}}.")
    metrics, arrays = {}, {}
    for name, value in named.items():
        if name in given and _same(value, given[name]):
            continue  # The scenario's columns are written anyway.
        if _is_over_time(value, size):
            arrays[str(name)] = value
        elif name in given or name in ("candidate", "error"):
            raise InputError(
                f"{where} a metric named {name!r}, but the run writes a column of that name"
                f" itself. Rename the metric, for example to 'trial_{name}'."
            )
        else:
            try:
                metrics[str(name)] = _cell(value) if size is None else _column(value, size)
            except (TypeError, ValueError):
                raise InputError(f"{where} {value!r:.60} for {name!r}. Return {wanted}.") from None
    if arrays and not metrics:
        raise InputError(
            f"{where} only arrays over time, as for {next(iter(arrays))!r}. Return {wanted} too:"
            " arrays stay out of the table."
        )
    return metrics, arrays


def _by_name(returned: Any) -> dict[Any, Any]:
    """The entries of a dict, a named tuple, a dataclass, a pandas series or a data frame."""
    if hasattr(returned, "items"):
        return dict(returned.items())
    if hasattr(returned, "_asdict"):
        return dict(returned._asdict())
    if is_dataclass(returned):
        return {field.name: getattr(returned, field.name) for field in fields(returned)}
    return {name: returned[name] for name in getattr(returned, "columns", ())}


def _is_over_time(value: Any, size: int | None) -> bool:
    """Whether each trial has several values. An array of one element stands for that element."""
    if size is not None:
        if not (_is_sequence(value) and len(value) == size):
            return False
        value = np.asarray(value)[0] if hasattr(value, "shape") else value[0]
    return _is_sequence(value) and np.prod(getattr(value, "shape", 0)) != 1


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or (
        isinstance(value, Sized) and len(getattr(value, "shape", ())) > 0
    )


def _same(value: Any, given: Any) -> bool:
    return value is given or np.array_equal(value, given)  # NaN equals nothing


def _cell(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.name if type(value).__mro__[1] is Enum else _cell(value.value)
    if value is np.ma.masked or type(value).__name__ == "NAType":
        return None
    if hasattr(value, "item"):
        value = value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    return str(value) if isinstance(value, str | Path) else float(value)


def _column(value: Any, size: int) -> Any:
    column = np.array(value)  # A copy: simulators reuse their buffers.
    if column.shape != (size,):
        raise ValueError
    if isinstance(value, np.ma.MaskedArray):
        return value.tolist()
    return column if column.dtype.kind in "biuf" else [_cell(item) for item in column]
