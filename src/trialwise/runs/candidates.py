"""Candidates as users give them, turned into settings by name."""

import copy
import pickle
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import product
from typing import Any

import cloudpickle
import numpy as np

from trialwise.errors import InputError
from trialwise.runs.policies import without_training
from trialwise.runs.settings import digest, encode, is_secret


def name_candidates(given: Mapping[Any, Any] | Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Settings by name, from named settings, a parameter grid, or a list of settings or names."""
    if isinstance(given, Mapping):
        named = _expand(given) if _is_grid(given) else [(str(name), given[name]) for name in given]
    elif isinstance(given, list | tuple) and all(isinstance(item, str) for item in given):
        named = [(name, name) for name in given]
    elif isinstance(given, list | tuple) and all(isinstance(item, Mapping) for item in given):
        named = [(_name(settings), settings) for settings in given]
    else:
        named = []
    if not named or not all(name.strip() for name, _ in named):
        raise InputError(
            f"candidates is {given!r:.60}. Give settings by name, as {{'v1': {{'gain': 1}}}},"
            " or a grid, as {'gain': [1, 2]}."
        )
    [(name, count)] = Counter(name for name, _ in named).most_common(1)
    if count > 1:
        raise InputError(f"{count} candidates are called {name!r}. Remove or rename the repeats.")
    return {name: _copied(name, settings) for name, settings in named}


def grid_columns(given: Any, candidates: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each candidate's values for the table, if `given` is a grid or a list of settings."""
    if isinstance(given, Mapping) and not _is_grid(given):
        return {}
    return {
        name: {
            str(key): value if isinstance(value, bool | int | float | None) else _spell(value)
            for key, value in ((key, _plain(value)) for key, value in settings.items())
            if not is_secret(key)
            and (isinstance(value, int | float | str) or f"{key}={_spell(value)}" in name)
        }
        for name, settings in candidates.items()
        if isinstance(settings, Mapping)
    }


def refuse_ranges(given: Any) -> None:
    """A grid would try only the two ends of what looks like a range."""
    for name, values in given.items() if isinstance(given, Mapping) else ():
        if type(values) is tuple and len(values) >= 2 and values[2:] in ((), ("log",)):
            low, high = map(_plain, values[:2])
            if all(type(end) in (int, float) for end in (low, high)):
                raise InputError(
                    f"{name} is {values!r}, which looks like a range. To search it, use tw.tune."
                    f" To run just these two values, give a list: [{low}, {high}]."
                )


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _is_grid(given: Mapping[Any, Any]) -> bool:
    return any(map(_is_axis, given.values()))


def _copied(name: str, settings: Any) -> Any:
    """A copy that can be copied again for each trial."""
    if type(settings) is dict:
        settings = {key: without_training(value) for key, value in settings.items()}
    settings = without_training(settings)
    with suppress(Exception):
        return copy.deepcopy(settings)
    try:  # PyTorch will not copy what a gradient has passed through, but it pickles it.
        return copy.deepcopy(pickle.loads(cloudpickle.dumps(settings)))
    except Exception as error:
        raise InputError(
            f"Each trial gets its own copy of the settings, but those of {name!r} cannot be copied:"
            f" {error}. Give a name or a path, and open it in the simulator."
        ) from None


def _is_axis(value: Any) -> bool:
    return type(value) in (list, tuple, range, np.ndarray) or type(value).__name__ == "Series"


def _expand(grid: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Every combination of the listed values. What is not a list is the same for all."""
    axes = {
        name: values if isinstance(values, list | tuple | range) else np.asarray(values).tolist()
        for name, values in grid.items()
        if _is_axis(values)
    }
    points = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    return [(_name(point), {**grid, **point}) for point in points]


def _name(settings: Mapping[str, Any]) -> str:
    return " ".join(
        f"{name}={digest(value)[:8] if is_secret(name) else _spell(value)}"
        for name, value in settings.items()
    )


def _spell(value: Any) -> str:
    if isinstance(value, dict) and "$secret" in str(stored := encode(value)):
        return str(stored)
    return f"{value:.12g}" if isinstance(value, float) else getattr(value, "__name__", str(value))
