"""What the runner adds to a bare loop, and what a second worker gives."""

import json
import subprocess
import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl

import trialwise as tw
from benchmarks.speed.harness import best_time, race, record
from trialwise.examples.collision_avoidance import CANDIDATES, encounters, simulate

BATCH = 8000


def busy(settings, scenario, rng):
    """Keep a core busy for 10 ms. Sleeping would scale on any machine."""
    until = time.thread_time() + 0.01
    while time.thread_time() < until:
        pass
    return {"score": settings["gain"] * rng.random()}


def second_worker(folders):
    def run(workers):
        grid = {"gain": [1, 2]}
        return tw.run(busy, grid, 500, out=next(folders), workers=workers, progress=False)

    (one, first), (two, second) = best_time(lambda: run(1)), best_time(lambda: run(2), 2)
    assert pl.read_parquet(first / "*.parquet").equals(pl.read_parquet(second / "*.parquet"))
    record(
        "1,000 trials of 10 ms on two workers, with their start",
        f"{two:.3g} s",
        f"one worker: {one:.3g} s",
        f"{one / two:.3g}x faster",
        "1.8x faster",
        one / two >= 1.8,
    )


def overhead(folders, size):
    table = encounters(size)
    batches = [{c.name: c.to_numpy() for c in rows} for rows in table.iter_slices(BATCH)]

    def bare_loop():
        return [
            simulate(settings, batch, np.random.default_rng(seed))["collision"]
            for settings in CANDIDATES.values()
            for seed, batch in enumerate(batches)
        ]

    def agree(folder, bare):
        # The two draw different sensor noise.
        ours, theirs = pl.read_parquet(folder / "*.parquet")["collision"], np.concatenate(bare)
        return len(ours) == len(theirs) and abs(ours.mean() / theirs.mean() - 1) < 0.02

    race(
        f"Vectorised simulator, {len(CANDIDATES)} candidates x {size:,} scenarios, saved to disk",
        lambda: tw.run(
            simulate, CANDIDATES, table, out=next(folders), workers=1, batch=BATCH, progress=False
        ),
        {"bare loop that saves nothing": bare_loop},
        faster_by=1 / 1.1,
        agree=agree,
    )


def command(folders, count):
    words = ["sh", "-c", """sleep 0.01; echo '{"x": 1}'"""]

    def bare_loop():
        for scenario in range(count):
            sent = json.dumps({"scenario": scenario}).encode()
            done = subprocess.run(words, input=sent, capture_output=True, check=True)
            yield json.loads(done.stdout.splitlines()[-1])["x"]

    race(
        f"{count:,} trials of a program that takes 10 ms",
        lambda: tw.run(
            tw.Command(words), ["a"], count, out=next(folders), workers=1, progress=False
        ),
        {"bare loop of subprocess.run": lambda: sum(bare_loop())},
        faster_by=1 / 1.1,
        agree=lambda folder, total: pl.read_parquet(folder / "*.parquet")["x"].sum() == total,
    )


def resuming(folder):
    """With nothing left to run, a resumed run is the checks alone."""
    model = folder.with_suffix(".weights")
    model.write_bytes(np.random.default_rng(0).bytes(100_000_000))

    def run():
        grid = {"gain": list(range(10)), "model": str(model)}
        return tw.run(busy, grid, 10, out=folder, workers=1, progress=False)

    run()
    seconds, _ = best_time(run)
    record(
        "Checks on resuming: 10 candidates, trials of 10 ms, a model of 100 MB",
        f"{seconds:.3g} s",
        "a run of 60 s",
        f"{seconds / 60:.1%} more",
        "5% more",
        seconds < 3,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folders = (Path(scratch, str(number)) for number in count())
        second_worker(folders)
        resuming(next(folders))
        command(folders, 300)
        overhead(folders, 16_000)
        overhead(folders, 200_000)
