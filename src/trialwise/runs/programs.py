"""Run a program to its end or its time limit, keeping the end of what it prints."""

import os
import selectors
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any, NamedTuple

from trialwise.runs.children import Children

MOST_BYTES = 64 << 20  # of each stream, so that a program that prints for ever fills no memory
POLL_SECONDS = 0.1
"""How often to see whether a silent program has ended."""


class Finished(NamedTuple):
    """How a program ended, and what it wrote."""

    code: int | None
    """The return code, or None if the time ran out."""
    output: bytes
    errors: bytes


def run_program(
    arguments: list[str], sent: bytes, timeout: float | None, children: Children
) -> Finished:
    """Like `subprocess.run`, but no child of the program outlives it or holds it up."""
    deadline = None if timeout is None else time.monotonic() + timeout
    pipe = subprocess.PIPE
    output, errors, code = bytearray(), bytearray(), None
    with subprocess.Popen(
        arguments, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
    ) as process:
        try:
            children.adopt(process.pid)
            with suppress(subprocess.TimeoutExpired):
                if sys.platform == "win32":  # which cannot select on pipes
                    output[:], errors[:] = process.communicate(sent, timeout)
                else:
                    _exchange(process, memoryview(sent), output, errors, deadline)
                code = process.wait(deadline and max(deadline - time.monotonic(), 0))
        finally:
            (children.kill if code is None else children.release)(process.pid)
    return Finished(code, bytes(output), bytes(errors))


def _exchange(
    process: Any, unsent: memoryview, output: bytearray, errors: bytearray, deadline: float | None
) -> None:
    """Feed and drain the pipes until they close, the program has ended or the time is up."""
    os.set_blocking(process.stdin.fileno(), False)
    with selectors.PollSelector() as selector:
        selector.register(process.stdin, selectors.EVENT_WRITE)
        selector.register(process.stdout, selectors.EVENT_READ, output)
        selector.register(process.stderr, selectors.EVENT_READ, errors)
        has_ended = False
        while selector.get_map() and not has_ended and time.monotonic() < (deadline or 1e99):
            # One more round empties the pipes, which a child of the program may hold open.
            has_ended = process.poll() is not None
            for key, _ in selector.select(0 if has_ended else POLL_SECONDS):
                if key.data is None:
                    unsent = _feed(key.fd, unsent)
                    if not unsent:
                        selector.unregister(key.fd)
                        process.stdin.close()
                elif chunk := os.read(key.fd, 1 << 16):
                    key.data.extend(chunk)
                    del key.data[:-MOST_BYTES]
                else:
                    selector.unregister(key.fd)


def _feed(pipe: int, unsent: memoryview) -> memoryview:
    try:
        return unsent[os.write(pipe, unsent) :]
    except BrokenPipeError:  # It need not read its input.
        return unsent[:0]
