"""What a worker does: call the simulator. It imports little, so that workers start quickly."""

import copy
import hashlib
import pickle
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from trialwise.errors import InputError

Simulator = Callable[[Any, Any, np.random.Generator], Mapping[str, Any]]
Outcome = dict[str, Any]
"""The metrics of one call of the simulator, or else its `error`."""


@dataclass(frozen=True)
class Job:
    """Calls of the simulator for one candidate. Each call is a trial, or a batch of trials."""

    calls: list[tuple[str, Any]]
    """The label that seeds each call, and its scenario."""
    seed: int
    batched: bool
    seconds: float
    """No call starts after this long, so that finished trials reach the disk."""


def perform(job: Job, simulate: Simulator, settings: Any) -> list[Outcome]:
    """The outcomes of the job's first calls: at least one, and as many as its time allows."""
    deadline = time.monotonic() + job.seconds
    outcomes: list[Outcome] = []
    for label, scenario in job.calls:
        # Copies, so that what one call changes cannot reach the next.
        arguments = copy.deepcopy((settings, scenario))
        try:
            returned = simulate(*arguments, _generator(job.seed, label))
        except (Exception, SystemExit) as error:
            outcomes.append({"error": _explain(error)})
        else:
            outcomes.append(_metrics(returned, label, scenario, job.batched))
        if time.monotonic() > deadline:
            break
    return outcomes


def perform_pickled(job: Job, pickled: bytes) -> list[Outcome]:
    """`perform`, with a simulator and settings that came from another process."""
    try:
        simulate, settings = pickle.loads(pickled)
    except Exception as error:
        raise InputError(
            f"A worker could not load the simulator and its settings: {error}. Move what that"
            " names into a module that is installed where the workers run."
        ) from None
    return perform(job, simulate, settings)


def _generator(seed: int, label: str) -> np.random.Generator:
    """Random numbers that depend on the scenario's label, and on no candidate or worker."""
    digest = hashlib.blake2b(f"{seed}:{label}".encode(), digest_size=16).digest()
    return np.random.Generator(np.random.PCG64(int.from_bytes(digest)))


def _explain(error: BaseException) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    said = f"{type(error).__name__}: {error}".removesuffix(": ")
    # Not the file's name: a function that was sent to a worker has lost it.
    return said if place.filename == __file__ else f"{said} (in {place.name}, line {place.lineno})"


def _metrics(returned: Any, label: str, scenario: Any, batched: bool) -> Outcome:
    """What the simulator returned, as plain values. A wrong shape stops the run."""
    where = f"In scenario {label}, the simulator returned"
    named = _by_name(returned)
    if not named:
        raise InputError(f"{where} {returned!r:.60}. Return a dict such as {{'success': True}}.")
    given = scenario if isinstance(scenario, dict) else {"scenario": scenario}
    shape = np.shape(given["scenario"]) if batched else ()
    metrics = {}
    for name, value in named.items():
        if name in given and _same(value, given[name]):
            continue  # The scenario's columns are written anyway.
        if name in given or name in ("candidate", "error"):
            raise InputError(
                f"{where} a metric named {name!r}, but the run writes a column of that name"
                f" itself. Rename the metric, for example to 'trial_{name}'."
            )
        try:
            metrics[str(name)] = _column(value, shape) if batched else _cell(value)
        except (TypeError, ValueError):
            wanted = f"an array of {shape[0]} values" if batched else "one number, bool or text"
            raise InputError(f"{where} {value!r:.60} for {name!r}. Return {wanted}.") from None
    return metrics


def _by_name(returned: Any) -> dict[Any, Any]:
    """The entries of a dict, a named tuple, a dataclass, a pandas series or a data frame."""
    if hasattr(returned, "_asdict"):
        return dict(returned._asdict())
    if is_dataclass(returned):
        return {field.name: getattr(returned, field.name) for field in fields(returned)}
    if hasattr(returned, "items"):
        return dict(returned.items())
    return {name: returned[name] for name in getattr(returned, "columns", ())}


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


def _column(value: Any, shape: tuple[int, ...]) -> Any:
    column = np.array(value)  # A copy: simulators reuse their buffers.
    if column.shape != shape:
        raise ValueError
    if isinstance(value, np.ma.MaskedArray):
        return value.tolist()
    return column if column.dtype.kind in "biuf" else [_cell(item) for item in column]
