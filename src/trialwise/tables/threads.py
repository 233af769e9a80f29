"""Overlap work on large tables. NumPy and Polars let go of the interpreter lock."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

T = TypeVar("T")
U = TypeVar("U")


def ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items, each made in a thread while the one before it is in use."""
    # Once it has freed a block this large, glibc keeps smaller ones for reuse. Otherwise each
    # batch's arrays are paged in anew, which takes longer than the arithmetic on them.
    np.empty(31 << 20, np.uint8)
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item


def each(work: Callable[[T], U], items: Sequence[T]) -> list[U]:
    if len(items) == 1:
        return [work(items[0])]
    with ThreadPoolExecutor(4) as threads:
        return list(threads.map(work, items))
