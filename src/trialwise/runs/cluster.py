"""Run jobs on a Dask cluster. Results come back to this process, so workers need no disk."""

import inspect
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from trialwise.errors import InputError, needs_extra
from trialwise.runs.children import children_of, end_children
from trialwise.runs.command import Command
from trialwise.runs.packing import Payload, own_modules
from trialwise.runs.pools import Pending
from trialwise.runs.trials import Job, Result, Simulator, perform, unpack
from trialwise.runs.workers import Worker

with needs_extra("dask", "A scheduler"):
    import distributed

RESTART_SECONDS = 15
"""How long a nanny may take to replace a worker that a trial has killed."""
IDLE_SECONDS = 20
"""How long a child process waits for its next job: the run may have been killed."""
RESUME = "The finished trials are saved: run the same command again to do the rest."


class Cluster:
    """The workers of a scheduler, given by its address or by a client that stays the caller's.

    A function runs in Dask's own workers. It runs in a child of theirs if it has a time limit,
    or once it has killed one: the child shows which trial did that, and can be replaced.
    """

    def __init__(self, scheduler: Any, simulate: Simulator, run_id: str) -> None:
        self._modules = _project_modules(simulate)
        self._run_id = run_id
        self._is_borrowed = isinstance(scheduler, distributed.Client)
        self._running: set[Any] = set()
        self._has_killed_worker = self._has_results = self._has_children = False
        self._threads, self._counted, self._last_had_workers = 0, 0.0, time.monotonic()
        self._client = scheduler
        if not self._is_borrowed:
            try:
                self._client = distributed.Client(scheduler, set_as_default=False)
            except (OSError, ValueError, TypeError) as error:
                raise InputError(
                    f"No Dask scheduler answers at {scheduler}: {error}. Give the address that"
                    " `dask scheduler` prints, such as tcp://127.0.0.1:8786."
                ) from None

    def slots(self) -> int:
        if (now := time.monotonic()) > self._counted + 0.5:
            with self._connected():
                self._threads, self._counted = sum(self._client.nthreads().values()), now
                if self._threads:
                    self._last_had_workers = now
                elif now > self._last_had_workers + RESTART_SECONDS:
                    self._stop_if_jobs_kill_workers()
        return 2 * self._threads  # A second job for each thread hides the round trip.

    def submit(self, job: Job, payload: Payload) -> Pending:
        pickled = payload.pickled(self._modules)
        at_risk = self._has_killed_worker or job.timeout is not None
        is_command = isinstance(payload.simulate, Command)
        self._has_children |= at_risk or is_command
        task = _in_child if at_risk and not is_command else _in_worker
        with self._connected():
            future: Pending = self._client.submit(task, job, pickled, pure=False)
        self._running.add(future)
        return future

    def collect(self, future: Any) -> Result:
        self._running.remove(future)
        try:
            with self._connected():
                result: Result = future.result()
        except distributed.KilledWorker:
            had_killed, self._has_killed_worker = self._has_killed_worker, True
            return Result([], "was lost by Dask" if had_killed else None)
        finally:
            future.release()
        self._has_results = True
        return result

    def close(self) -> None:
        for future in self._running:
            future.release()
        if self._has_children:
            with suppress(InputError), self._connected():
                self._client.run(end_children, self._run_id, on_error="ignore")
        if not self._is_borrowed:
            self._client.close()

    def _stop_if_jobs_kill_workers(self) -> None:
        """Workers may come and go. But if ours were the jobs that they died on, more would die."""
        keys = [future.key for future in self._running]

        def most_deaths(dask_scheduler: Any) -> int:
            tasks = dask_scheduler.tasks
            return max((tasks[key].suspicious for key in keys if key in tasks), default=0)

        if self._client.run_on_scheduler(most_deaths) >= (2 if self._has_results else 1):
            raise InputError(
                "Every Dask worker died while it ran trials, and none has come back. Start new"
                f" ones, and give `timeout`, which keeps a crash away from them. {RESUME}"
            )

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            if self._client.status != "running":
                raise ConnectionError
            yield
        except (OSError, CancelledError):
            raise InputError(f"The connection to the Dask scheduler was lost. {RESUME}") from None


def _project_modules(simulate: Simulator) -> list[ModuleType]:
    """Source files beside the simulator or under the current folder, which workers do not have."""
    home = getattr(inspect.getmodule(getattr(simulate, "func", simulate)), "__file__", "here")
    roots = {Path.cwd(), Path(home).absolute().parent}
    return [m for m in own_modules() if roots.intersection(Path(str(m.__file__)).parents)]


# What follows runs in Dask's workers.

_IDLE: dict[tuple[str, int], tuple[Worker, threading.Timer]] = {}


def _in_worker(job: Job, pickled: bytes) -> Result:
    return perform(job, *unpack(pickled))


def _in_child(job: Job, pickled: bytes) -> Result:
    """Each of a worker's threads keeps its child between the jobs of a run."""
    key = job.run_id, threading.get_ident()
    if idle := _IDLE.pop(key, None):
        idle[1].cancel()
    worker = idle[0] if idle else Worker(children_of(job.run_id), {})
    try:
        return worker.perform(job, pickled)
    finally:
        timer = threading.Timer(IDLE_SECONDS, _dismiss, [key])
        timer.daemon = True
        _IDLE[key] = worker, timer
        timer.start()


def _dismiss(key: tuple[str, int]) -> None:
    if idle := _IDLE.pop(key, None):
        idle[0].close()
