"""A whole analysis of a large table, beside peers that give intervals or covariances."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet
import tea_tasting

import trialwise as tw
from benchmarks.speed.harness import best_time, race, record

ROWS = 10_000_000
METRICS = ["success", "collisions", "time"]
STUDY = {"candidate": "policy", "maximize": METRICS[:1], "minimize": METRICS[1:]}
FILES = 10_000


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


def scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path) if path.suffix == ".parquet" else pl.scan_csv(path)


def with_tea_tasting(path: Path) -> np.ndarray:
    """Every pair of candidates on every metric, with intervals."""
    experiment = tea_tasting.Experiment({m: tea_tasting.Mean(m) for m in METRICS}, variant="policy")
    means = {}
    for (control, treatment), result in experiment.analyze(scan(path), all_variants=True).items():
        means[control] = [result[metric].control for metric in METRICS]
        means[treatment] = [result[metric].treatment for metric in METRICS]
    return np.array([means[name] for name in sorted(means)])


def with_pivot(path: Path) -> np.ndarray:
    """A column for each metric and candidate, and the covariances that paired intervals need."""
    wide = scan(path).collect().pivot("policy", index="scenario", values=METRICS, sort_columns=True)
    values = wide.drop("scenario").to_numpy()
    np.cov(values, rowvar=False)
    return values.mean(axis=0).reshape(len(METRICS), -1).T


def against_peers(folder: Path) -> None:
    for paired, name, peer, factor in (
        (False, "tea-tasting, all pairs", with_tea_tasting, 1.5),
        (True, "Polars pivot and np.cov", with_pivot, 3),
    ):
        frame = trials(ROWS, paired=paired)
        for kind in ("parquet", "csv"):
            path = folder / f"trials.{kind}"
            getattr(frame, f"write_{kind}")(path)
            race(
                f"1e7 {'paired' if paired else 'independent'} rows of {path.suffix}",
                partial(ours, path, paired),
                {name: partial(peer, path)},
                faster_by=factor,
                agree=np.allclose,
            )


def many_files(folder: Path) -> None:
    frame = trials(FILES, candidates=4)
    for i, row in enumerate(frame.iter_rows(named=True)):
        (own := folder / "records" / row.pop("policy")).mkdir(parents=True, exist_ok=True)
        (own / f"result_{i}.json").write_text(json.dumps(row))
    start = time.process_time()
    analysis = tw.analyze(folder / "records", maximize=METRICS[0], minimize=METRICS[1:])
    seconds = time.process_time() - start
    assert analysis.estimates.filter(metric="success")["events"].sum() == frame["success"].sum()
    work, result = f"{FILES:,} JSON files of one record", f"{seconds:.2g} s of processor time"
    record(work, f"{seconds:.3g} s", "none", result, "3 s", seconds <= 3)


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
        against_peers(Path(scratch))
        many_files(Path(scratch))
        at_scale(Path(scratch))
