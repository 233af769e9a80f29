"""What a worker does: call the simulator. It imports little, so that workers start quickly."""

import copy
import hashlib
import pickle
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from trialwise.errors import InputError
from trialwise.runs.children import children_of
from trialwise.runs.command import Command, CommandError, SetupError
from trialwise.runs.returned import split_returned

IMMUTABLE = {bool, int, float, str, type(None)}
Simulator = Callable[[Any, Any, np.random.Generator], Any]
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
    timeout: float | None
    run_id: str
    """Says which run the job's child processes belong to."""


class Result(NamedTuple):
    """The outcomes of a job's first calls."""

    outcomes: list[Outcome]
    death: str | None = None
    """How the worker ended, if the call after those killed it."""
    is_killed: bool = False
    """Whether the worker was killed because the last of them took too long."""


def perform(job: Job, simulate: Simulator, settings: Any) -> Result:
    """Do a job in this process."""
    return Result(list(outcomes_of(job, simulate, settings)))


def outcomes_of(job: Job, simulate: Simulator, settings: Any) -> Iterator[Outcome]:
    """The outcomes of the job's first calls: at least one, and as many as its time allows."""
    deadline = time.monotonic() + job.seconds
    if isinstance(simulate, Command):
        simulate = partial(simulate.call, timeout=job.timeout, children=children_of(job.run_id))
    for label, scenario in job.calls:
        # Copies, so that what one call changes cannot reach the next.
        arguments = _copy(settings), _copy(scenario)
        try:
            returned = simulate(*arguments, generator(job.seed, label))
        except SetupError:
            raise
        except (Exception, SystemExit) as error:
            yield {"error": _explain(error)}
        else:
            yield split_returned(returned, scenario, job.batched)[0]
        if time.monotonic() > deadline:
            break


def unpack(pickled: bytes) -> tuple[Simulator, Any]:
    """A simulator and settings that came from another process."""
    return _unpack(pickled, threading.get_ident())


@lru_cache(maxsize=16)
def _unpack(pickled: bytes, thread: int) -> tuple[Simulator, Any]:
    """Kept between jobs, so that a model loads once. Threads do not share a simulator."""
    try:
        simulate, settings = pickle.loads(pickled)
    except Exception as error:
        raise InputError(
            f"A worker could not load the simulator and its settings: {error}. Move what that"
            " names into a module that is installed where the workers run."
        ) from None
    return simulate, settings


def generator(seed: int, label: str) -> np.random.Generator:
    """Random numbers that depend on the scenario's label, and on no candidate or worker."""
    digest = hashlib.blake2b(f"{seed}:{label}".encode(), digest_size=16).digest()
    return np.random.Generator(np.random.PCG64(int.from_bytes(digest)))


def _copy(value: Any) -> Any:
    is_flat = type(value) is dict and IMMUTABLE.issuperset(map(type, value.values()))
    return dict(value) if is_flat else copy.deepcopy(value)


def _explain(error: BaseException) -> str:
    if isinstance(error, CommandError):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    said = f"{type(error).__name__}: {error}".removesuffix(": ").encode(errors="replace").decode()
    # Not the file's name: a function that was sent to a worker has lost it.
    return said if place.filename == __file__ else f"{said} (in {place.name}, line {place.lineno})"
