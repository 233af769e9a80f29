"""What the runner adds to a bare loop, and what a second worker gives."""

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


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folders = (Path(scratch, str(number)) for number in count())
        second_worker(folders)
        overhead(folders, 16_000)
        overhead(folders, 200_000)
