"""Where jobs run on this machine: in this process, or in workers of its own."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.machinery import PathFinder
from queue import LifoQueue
from typing import Any, Protocol

import loky

from trialwise.runs.children import children_of
from trialwise.runs.command import Command
from trialwise.runs.packing import Payload, own_modules
from trialwise.runs.trials import Job, Result, Simulator, perform
from trialwise.runs.workers import Worker

THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "POLARS_MAX_THREADS",
)


class Pending(Protocol):
    """What the futures of Dask and of the standard library have in common."""

    def add_done_callback(self, fn: Callable[[Any], object], /) -> None: ...


class Pool(Protocol):
    """Somewhere to run jobs."""

    def slots(self) -> int:
        """How many jobs to keep under way: 0 while there is no worker."""

    def submit(self, job: Job, payload: Payload) -> Pending:
        """Start a job."""

    def collect(self, future: Any) -> Result:
        """The result of a job that has ended."""

    def close(self) -> None:
        """Stop whatever is still running."""


def open_pool(
    simulate: Simulator, workers: int, scheduler: Any, timeout: float | None, run_id: str
) -> Pool:
    """The pool for these arguments. Only another process can be stopped when its time is up."""
    if scheduler is not None:
        from trialwise.runs.cluster import Cluster

        return Cluster(scheduler, simulate, run_id)
    if workers == 1 and (timeout is None or isinstance(simulate, Command)):
        return ThisProcess()
    return LocalWorkers(workers, run_id)


class ThisProcess:
    """Runs each job at once, where a debugger or a profiler can see it."""

    def slots(self) -> int:
        return 1

    def submit(self, job: Job, payload: Payload) -> Pending:
        future: Future[Result] = Future()
        future.set_result(perform(job, payload.simulate, payload.settings))
        return future

    def collect(self, future: Future[Result]) -> Result:
        return future.result()

    def close(self) -> None:
        pass


class LocalWorkers:
    """Threads that each wait on a process: a Python worker, or a command's own program."""

    def __init__(self, count: int, run_id: str) -> None:
        self._count = count
        self._children = children_of(run_id)
        self._threads = ThreadPoolExecutor(count)
        # Modules that were loaded from a path cannot be imported by name.
        self._modules = [
            m for m in own_modules() if not PathFinder.find_spec(m.__name__.partition(".")[0])
        ]
        share = str(max(1, loky.cpu_count() // count))
        limits = {name: os.environ.get(name, share) for name in THREAD_LIMITS}
        self._idle: LifoQueue[Worker] = LifoQueue()
        for _ in range(count):
            self._idle.put(Worker(self._children, limits))
        self._running = 0

    def slots(self) -> int:
        return self._count

    def submit(self, job: Job, payload: Payload) -> Pending:
        self._running += 1
        if isinstance(payload.simulate, Command):
            return self._threads.submit(perform, job, payload.simulate, payload.settings)
        return self._threads.submit(self._perform, job, payload.pickled(self._modules))

    def collect(self, future: Future[Result]) -> Result:
        self._running -= 1
        return future.result()

    def close(self) -> None:
        if self._running:
            self._children.close()
        self._threads.shutdown(cancel_futures=True)
        with ThreadPoolExecutor(self._count) as threads:
            threads.map(Worker.close, self._idle.queue)

    def _perform(self, job: Job, pickled: bytes) -> Result:
        worker = self._idle.get()
        try:
            return worker.perform(job, pickled)
        finally:
            self._idle.put(worker)
