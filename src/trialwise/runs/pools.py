"""Where jobs run on this machine: in this process, or in workers of its own."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from importlib.machinery import PathFinder
from typing import Any, Protocol

import loky

from trialwise.runs.packing import own_modules, pack
from trialwise.runs.trials import Job, Outcome, Simulator, perform, perform_pickled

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
        """How many jobs to keep under way."""

    def submit(self, job: Job, simulate: Simulator, settings: Any) -> Pending:
        """Start a job."""

    def collect(self, future: Any) -> list[Outcome] | None:
        """The outcomes of a job that has ended, or None if its worker died."""

    def close(self) -> None:
        """Stop whatever is still running."""


class ThisProcess:
    """Runs each job at once, where a debugger or a profiler can see it."""

    def slots(self) -> int:
        return 1

    def submit(self, job: Job, simulate: Simulator, settings: Any) -> Pending:
        future: Future[list[Outcome]] = Future()
        future.set_result(perform(job, simulate, settings))
        return future

    def collect(self, future: Future[list[Outcome]]) -> list[Outcome]:
        return future.result()

    def close(self) -> None:
        pass


class LocalWorkers:
    """Processes with an executor each, so that one's death leaves the others' work alone."""

    def __init__(self, count: int) -> None:
        self._count = count
        # Modules that were loaded from a path cannot be imported by name.
        self._modules = [
            m for m in own_modules() if not PathFinder.find_spec(m.__name__.partition(".")[0])
        ]
        self._idle: list[Any] = []
        self._busy: dict[Pending, Any] = {}

    def slots(self) -> int:
        return self._count

    def submit(self, job: Job, simulate: Simulator, settings: Any) -> Pending:
        pickled = pack(simulate, settings, self._modules)
        worker = self._idle.pop() if self._idle else self._start()
        try:
            future: Pending = worker.submit(perform_pickled, job, pickled)
        except loky.BrokenProcessPool:  # It died while it was idle.
            return self.submit(job, simulate, settings)
        self._busy[future] = worker
        return future

    def collect(self, future: Future[list[Outcome]]) -> list[Outcome] | None:
        worker = self._busy.pop(future)
        if isinstance(future.exception(), loky.BrokenProcessPool):
            return None
        self._idle.append(worker)
        return future.result()

    def close(self) -> None:
        for worker in self._busy.values():
            worker.shutdown(kill_workers=True)
        for worker in self._idle:
            worker.shutdown(wait=False)

    def _start(self) -> Any:
        share = str(max(1, loky.cpu_count() // self._count))
        limits = {name: os.environ.get(name, share) for name in THREAD_LIMITS}
        return loky.ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),), env=limits)


def _follow(parent: int) -> None:
    """Exit when the parent does: a killed run cannot stop its workers."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
