"""Overlap work on large tables. NumPy and Polars let go of the interpreter lock."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")
_FEWEST_ROWS = 50_000
"""On shorter arrays, threads mostly wait for the interpreter lock."""


def ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items, each made in a thread while the one before it is in use."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item


def begin(work: Callable[[], T]) -> Future[T]:
    """Start work in a thread, which ends with it."""
    thread = ThreadPoolExecutor(1)
    future = thread.submit(work)
    thread.shutdown(wait=False)
    return future


def in_threads(work: Callable[[T], U], items: Iterable[T], rows: int) -> list[U]:
    """`work` on each item; in threads if the arrays that it works on have so many rows."""
    if rows < _FEWEST_ROWS:
        return list(map(work, items))
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        return list(threads.map(work, items))
