"""Run jobs on a Dask cluster. Results come back to this process, so workers need no disk."""

import inspect
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from trialwise.errors import InputError
from trialwise.runs.packing import own_modules, pack
from trialwise.runs.pools import Pending
from trialwise.runs.trials import Job, Outcome, Simulator, perform_pickled

try:
    import distributed
except ModuleNotFoundError:
    raise InputError("A scheduler needs Dask: pip install 'trialwise[dask]'.") from None


class Cluster:
    """The workers of a scheduler, given by its address or by a client that stays the caller's."""

    def __init__(self, scheduler: Any, simulate: Simulator) -> None:
        self._modules = _project_modules(simulate)
        self._is_borrowed = isinstance(scheduler, distributed.Client)
        self._running: set[Any] = set()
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
        # A second job for each thread hides the round trip.
        with self._connected():
            return 2 * sum(self._client.nthreads().values())

    def submit(self, job: Job, simulate: Simulator, settings: Any) -> Pending:
        pickled = pack(simulate, settings, self._modules)
        with self._connected():
            future: Pending = self._client.submit(perform_pickled, job, pickled, pure=False)
        self._running.add(future)
        return future

    def collect(self, future: Any) -> list[Outcome] | None:
        self._running.remove(future)
        try:
            with self._connected():
                outcomes: list[Outcome] = future.result()
        except distributed.KilledWorker:
            return None
        finally:
            future.release()
        return outcomes

    def close(self) -> None:
        for future in self._running:
            future.release()
        if not self._is_borrowed:
            self._client.close()

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            if self._client.status != "running":
                raise ConnectionError
            yield
        except (OSError, CancelledError):
            raise InputError(
                "The connection to the Dask scheduler was lost. The finished trials are saved:"
                " run the same command again to do the rest."
            ) from None


def _project_modules(simulate: Simulator) -> list[ModuleType]:
    """Source files beside the simulator or under the current folder, which workers do not have."""
    home = getattr(inspect.getmodule(getattr(simulate, "func", simulate)), "__file__", "here")
    roots = {Path.cwd(), Path(home).absolute().parent}
    return [m for m in own_modules() if roots.intersection(Path(str(m.__file__)).parents)]
