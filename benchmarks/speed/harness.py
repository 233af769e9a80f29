"""Time our work beside a peer's. Each measurement is one line of JSON on standard output."""

import json
import time
from collections.abc import Callable
from typing import Any


def best_time(work: Callable[[], Any], repeats: int = 3, long: float = 5) -> tuple[float, Any]:
    """The shortest of a few runs, and the answer. Work of over `long` seconds runs once."""
    times: list[float] = []
    while len(times) < repeats and min(times, default=0) < long:
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return min(times), answer


def record(work: str, ours: str, peer: str, result: str, target: str, met: bool) -> None:
    """Report one row of the table."""
    row = {"work": work, "ours": ours, "peer": peer, "result": result, "target": target}
    print(json.dumps({**row, "met": bool(met)}), flush=True)


def race(
    work: str,
    ours: Callable[[], Any],
    peers: dict[str, Callable[[], Any]],
    *,
    faster_by: float,
    agree: Callable[[Any, Any], bool],
    repeats: int = 3,
) -> None:
    """Beat the fastest peer by a factor. A factor of 1 / 1.5 allows 1.5 times its time."""
    our_time, our_answer = best_time(ours, repeats)
    times = {}
    for name, peer in peers.items():
        times[name], answer = best_time(peer, repeats)
        if not agree(our_answer, answer):
            raise AssertionError(f"{work}: we say {our_answer}, but {name} says {answer}")
    name = min(times, key=times.__getitem__)
    factor = times[name] / our_time
    peer_time = f"{name}: {times[name]:.3g} s"
    record(work, f"{our_time:.3g} s", peer_time, _say(factor), _say(faster_by), factor >= faster_by)


def _say(factor: float) -> str:
    if factor >= 100:
        return f"{factor:,.0f}x faster"
    return f"{factor:.3g}x faster" if factor > 1 else f"{1 / factor:.3g}x the time"
