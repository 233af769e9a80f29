"""Child processes that end with the run, together with their own children."""

import atexit
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache

# A process that is killed cannot clean up. This one reads the process groups that start (+) and
# end (-), and kills those that are left when its input closes, for whatever reason.
REAPER = """
import os, sys
groups = set()
for group in map(int, sys.stdin.buffer):
    groups.add(group) if group > 0 else groups.discard(-group)
for group in groups:
    try:
        os.killpg(group, 9)
    except OSError:
        pass
"""
_STARTING = threading.Lock()


class Stopped(BaseException):
    """The run has ended, so its job ends too. It is no trial's error."""


class Children:
    """The processes that one run has started from this one. Each leads a process group."""

    def __init__(self) -> None:
        self._living: set[int] = set()
        self._is_closed = False
        _tell_reaper(0)  # It must be there before the first child is.

    def adopt(self, pid: int) -> None:
        self._living.add(pid)
        _tell_reaper(pid)
        if self._is_closed:
            self.kill(pid)
            raise Stopped

    def kill(self, pid: int) -> None:
        """End a running process and its descendants, even those that have left its group."""
        import psutil  # Workers start sooner without it.

        with suppress(psutil.Error):
            parent = psutil.Process(pid)
            for process in [parent, *parent.children(recursive=True)]:
                with suppress(psutil.Error):
                    process.kill()
        self.release(pid)

    def release(self, pid: int) -> None:
        """End what a finished process has left running in its group."""
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(pid, signal.SIGKILL)
        self._living.discard(pid)
        _tell_reaper(-pid)

    def close(self) -> None:
        self._is_closed = True
        for pid in list(self._living):
            self.kill(pid)


@cache
def children_of(run_id: str) -> Children:
    """The children of the run with this id. A Dask worker may serve several runs."""
    return Children()


def end_children(run_id: str) -> None:
    children_of(run_id).close()


def explain_exit(code: int) -> str:
    """How a process ended, from its return code."""
    if code >= 0:
        return f"exited with code {code}"
    return f"was killed by signal {-code} ({signal.strsignal(-code)})"


def _tell_reaper(group: int) -> None:
    if sys.platform != "win32":
        with _STARTING:
            pipe = _reaper(os.getpid()).stdin
        with suppress(OSError, ValueError):
            pipe.write(b"%d\n" % group)  # type: ignore[union-attr]


@cache
def _reaper(parent: int) -> subprocess.Popen[bytes]:
    """One for each process, a forked one included."""
    reaper = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", REAPER],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )

    @atexit.register
    def dismiss() -> None:
        with suppress(subprocess.TimeoutExpired):
            reaper.communicate(timeout=1)

    return reaper
