"""A report on a hundred metrics: the terminal summary and the page, from a finished analysis."""

import time

import numpy as np
import polars as pl

import trialwise as tw
from benchmarks.speed.harness import record

if __name__ == "__main__":
    for candidates in (5, 50):
        values = np.random.default_rng(0).normal(size=(2000, 100))
        trials = pl.DataFrame(values).with_columns(policy=pl.int_range(2000) % candidates)
        analysis = tw.analyze(trials, candidate="policy", maximize=trials.columns[:100])
        start = time.process_time()
        report = tw.report(analysis)
        str(report)
        size = len(report.to_html().encode()) / 1e6
        seconds = time.process_time() - start
        record(
            f"Report on 100 metrics of {candidates} candidates, in processor time",
            f"{seconds:.2g} s",
            "",
            f"a page of {size:.1f} MB",
            "5 s and 3 MB",
            seconds < 5 and size < 3,
        )
