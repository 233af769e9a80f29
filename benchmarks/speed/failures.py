"""The failure search, from a CSV file to confirmed rules, against only reading that file."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import trialwise as tw
from benchmarks.speed.harness import race

ROWS = 1_000_000
PLANTED = "x0 > 0.8 and kind0 == rain"


def trials(rng):
    labels = pl.Series(["clear", "fog", "rain", "snow"])
    numbers = {f"x{i}": rng.random(ROWS).round(4) for i in range(15)}
    kinds = {f"kind{i}": labels.gather(rng.integers(4, size=ROWS)) for i in range(5)}
    inside = (numbers["x0"] > 0.8) & (kinds["kind0"] == "rain").to_numpy()
    failed = rng.random(ROWS) < np.where(inside, 0.4, 0.05)
    return pl.DataFrame({**numbers, **kinds, "failed": failed.astype(np.int8)})


def main():
    table = trials(np.random.default_rng(0))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trials.csv"
        table.write_csv(path)
        race(
            "Failure search over 1e6 rows and 20 conditions, from CSV",
            lambda: tw.analyze(path, minimize="failed", conditions=table.columns[:-1]),
            {"polars.read_csv alone": lambda: pl.read_csv(path)},
            faster_by=1 / 10,
            agree=lambda analysis, read: (
                analysis.failures["rule"].to_list() == [PLANTED]
                and np.isclose(analysis.estimates["estimate"][0], read["failed"].mean())
            ),
        )


if __name__ == "__main__":
    main()
