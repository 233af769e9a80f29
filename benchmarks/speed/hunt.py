"""A hunt's own time and memory, with a simulator that takes next to none."""

import resource
import tempfile
import time
from pathlib import Path

from scipy import stats

import trialwise as tw
from benchmarks.speed.harness import record
from trialwise.tables.run_folder import read_manifest

MOST_MILLISECONDS, MOST_MEGABYTES = 0.3, 1000
CASES = {
    "2 normal inputs": (2, stats.norm(), 6.7),
    "20 exponential inputs": (20, stats.expon(), 16),
    "100 normal inputs": (100, stats.norm(), 6.7),
    "100 lognormal inputs": (100, stats.lognorm(0.2), 4),
}


def simulate(settings, scenario, rng):
    return {"margin": settings["limit"] - scenario["x0"] - scenario["x1"]}


def milliseconds_a_call(count, distribution, limit):
    inputs = {f"x{index}": distribution for index in range(count)}
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        options = {"fails": "margin < 0", "workers": 1, "progress": False}
        tw.hunt(simulate, {"one": {"limit": limit}}, inputs, out=out, **options)
        seconds = time.perf_counter() - start
        manifest = read_manifest(Path(out))
    return 1000 * seconds / (manifest.scenarios + manifest.record["result"]["search_calls"])


if __name__ == "__main__":
    for name, case in CASES.items():
        ours = min(milliseconds_a_call(*case) for _ in range(2))
        work, target = f"Hunt, one call at a time, {name}", f"under {MOST_MILLISECONDS} ms"
        record(work, f"{ours:.2f} ms a call", "", "", target, ours < MOST_MILLISECONDS)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    record(
        "Hunt, peak memory of those", f"{peak:.0f} MB", "", "", "under 1 GB", peak < MOST_MEGABYTES
    )
