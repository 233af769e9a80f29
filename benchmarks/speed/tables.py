"""A whole analysis of a large table, beside pandas loading the file and taking group means."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet

import trialwise as tw
from benchmarks.speed.harness import best_time, race, record

ROWS = 10_000_000
METRICS = ["success", "collisions", "time"]
STUDY = {"candidate": "policy", "maximize": METRICS[:1], "minimize": METRICS[1:]}
ALLOWED = {("parquet", False): 0.5, ("csv", False): 1, ("parquet", True): 1, ("csv", True): 1.5}


def trials(rows: int, candidates: int = 20, paired: bool = False, seed: int = 0) -> pl.DataFrame:
    """Every candidate on every scenario, in shuffled order."""
    rng = np.random.default_rng(seed)
    scenario, policy = np.divmod(rng.permutation(rows), candidates)
    hardness = rng.random(rows // candidates)[scenario] if paired else rng.random(rows)
    skill = policy / candidates
    frame = pl.DataFrame(
        {
            "policy": pl.Series([f"policy-{i:02}" for i in range(candidates)]).gather(policy),
            "scenario": scenario,
            "success": (rng.random(rows) < 0.9 - 0.3 * hardness + 0.05 * skill).astype(np.int64),
            "collisions": rng.poisson(0.1 + 0.3 * hardness),
            "time": (rng.gamma(4, 5 + 2 * hardness + skill)).round(3),
        }
    )
    return frame if paired else frame.drop("scenario")


def ours(path: Path, paired: bool) -> np.ndarray:
    estimates = tw.analyze(path, scenario="scenario" if paired else None, **STUDY).estimates
    means = estimates.pivot("metric", index="candidate", values="observed").sort("candidate")
    return means.select(METRICS).to_numpy()


def with_pandas(path: Path, **settings: str) -> np.ndarray:
    load = pd.read_parquet if path.suffix == ".parquet" else pd.read_csv
    return load(path, **settings).groupby("policy")[METRICS].mean().to_numpy()


def with_polars(path: Path) -> pl.DataFrame:
    """The least that any analysis on Polars could take."""
    scan = pl.scan_parquet if path.suffix == ".parquet" else pl.scan_csv
    return scan(path).group_by("policy").agg(pl.col(METRICS).mean()).collect(engine="streaming")


def against_pandas(folder: Path) -> None:
    for paired in (False, True):
        frame = trials(ROWS, paired=paired)
        for kind in ("parquet", "csv"):
            path = folder / f"trials.{kind}"
            getattr(frame, f"write_{kind}")(path)
            work = f"1e7 {'paired' if paired else 'independent'} rows of {path.suffix}"
            peers = {"pandas": partial(with_pandas, path)}
            if kind == "csv":
                peers["pandas, pyarrow engine"] = partial(with_pandas, path, engine="pyarrow")
            for name, peer in peers.items():
                factor = 1 / ALLOWED[kind, paired]
                race(
                    work,
                    partial(ours, path, paired),
                    {name: peer},
                    faster_by=factor,
                    agree=np.allclose,
                )
            floor = best_time(partial(with_polars, path))[0]
            share = f"{floor / best_time(peers['pandas'])[0]:.2g}x the time of pandas"
            record(
                f"{work}: Polars' bare group means", "", f"Polars: {floor:.3g} s", share, "", True
            )


def write_parquet(path: Path, frames: Iterator[pl.DataFrame]) -> Path:
    first = next(frames).to_arrow()
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for frame in frames:
            writer.write_table(frame.to_arrow())
    return path


def peak_gigabytes(code: str) -> float:
    """The most memory that a fresh process holds while it runs this."""
    peak = "print(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])"
    program = f"import re, trialwise as tw\n{code}\n{peak}"
    return int(subprocess.check_output([sys.executable, "-c", program])) * 1024 / 1e9


def at_scale(folder: Path) -> None:
    tenth = trials(ROWS)
    small = write_parquet(folder / "small.parquet", iter([tenth]))
    large = write_parquet(folder / "large.parquet", iter([tenth] * 10))
    (short, expected), (long, found) = (best_time(partial(ours, p, False)) for p in (small, large))
    assert np.allclose(expected, found)
    times = long / short
    work, result = "Ten times the rows, 1e8 of Parquet", f"{times:.3g}x the time"
    record(
        work, f"{long:.3g} s", f"ours on 1e7: {short:.3g} s", result, "12x the time", times <= 12
    )

    sweep = folder / "sweep.parquet"
    trials(1_000_000, candidates=1000, paired=True).write_parquet(sweep)
    report = f"tw.report(tw.analyze({str(sweep)!r}, scenario='scenario', **{STUDY}))"
    for work, code, limit in (
        ("1e8 independent rows of Parquet", f"tw.analyze({str(large)!r}, **{STUDY})", 2),
        (
            "1,000 candidates x 1,000 scenarios, with report",
            f"{report}.save({str(folder / 'r.html')!r})",
            4,
        ),
    ):
        seconds, peak = best_time(partial(peak_gigabytes, code), repeats=1)
        record(
            f"Memory, {work}",
            f"{seconds:.3g} s",
            "none",
            f"{peak:.2f} GB",
            f"under {limit} GB",
            peak < limit,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        against_pandas(Path(scratch))
        at_scale(Path(scratch))
