"""Overlap work on large tables. NumPy and Polars let go of the interpreter lock."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")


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


def each(work: Callable[[T], U], items: Sequence[T]) -> list[U]:
    if len(items) == 1:
        return [work(items[0])]
    with ThreadPoolExecutor(4) as threads:
        return list(threads.map(work, items))
