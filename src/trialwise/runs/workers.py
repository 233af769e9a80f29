"""A Python process that does jobs, and that can be killed in the middle of a trial."""

import multiprocessing
import os
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from loky.backend import get_context

from trialwise.errors import InputError
from trialwise.runs.children import Children, explain_exit
from trialwise.runs.command import timed_out
from trialwise.runs.trials import Job, Result, outcomes_of, unpack

POLL_SECONDS = 0.2
"""How often to see whether a silent worker has died."""
_STARTING = threading.Lock()


class Worker:
    """It reports each call as it ends, so the call that hangs or kills it is known.

    The process starts with the first job, and again after it has died.
    """

    def __init__(self, children: Children, environment: dict[str, str]) -> None:
        self._children = children
        self._environment = environment
        self._process: Any = None
        self._pipe: Any = None

    def perform(self, job: Job, pickled: bytes) -> Result:
        if self._process is None or not self._process.is_alive():
            self._start()
        outcomes = []
        try:
            self._pipe.send((job, pickled))
            self._receive(None)  # Starting up and loading do not count against the time limit.
            while (outcome := self._receive(job.timeout)) is not None:
                outcomes.append(outcome)
        except TimeoutError:
            self.close(wait=0)
            return Result([*outcomes, {"error": timed_out(job.timeout)}], is_killed=True)
        except (EOFError, OSError):
            return Result(outcomes, explain_exit(self.close()))
        return Result(outcomes)

    def close(self, wait: float = 2) -> int:
        """Let the process exit, or else kill it. Returns its exit code."""
        process, self._process = self._process, None
        if process is None:
            return 0
        self._pipe.close()
        process.join(wait)
        (self._children.kill if process.is_alive() else self._children.release)(process.pid)
        process.join()
        return int(process.exitcode)

    def _start(self) -> None:
        self.close()
        # Unlike the standard library's, loky's processes do not run the calling script again.
        context = get_context("loky")
        with _STARTING:
            self._pipe, theirs = multiprocessing.Pipe()
            process = context.Process(target=_serve, args=(theirs,), env=self._environment)
            # A Dask worker is a daemon, which may start no process lest it leave an orphan.
            # `Children` sees to that.
            this = multiprocessing.current_process()
            is_daemon, this.daemon = this.daemon, False
            process.daemon = False
            try:
                process.start()
            finally:
                this.daemon = is_daemon
                theirs.close()
        self._process = process
        self._children.adopt(process.pid)

    def _receive(self, timeout: float | None) -> Any:
        deadline = time.monotonic() + (timeout or float("inf"))
        while not self._pipe.poll(min(POLL_SECONDS, max(deadline - time.monotonic(), 0))):
            if not self._process.is_alive():  # A child of its own may hold the pipe open.
                raise EOFError
            if time.monotonic() >= deadline:
                raise TimeoutError
        message = self._pipe.recv()
        if isinstance(message, InputError):
            raise message
        return message


def _serve(pipe: Any) -> None:
    if sys.platform != "win32":
        os.setsid()
    with suppress(EOFError, ConnectionError):
        while True:
            job, pickled = pipe.recv()
            try:
                simulate, settings = unpack(pickled)
                pipe.send(None)
                for outcome in outcomes_of(job, simulate, settings):
                    pipe.send(outcome)
                pipe.send(None)
            except InputError as error:
                pipe.send(error)
