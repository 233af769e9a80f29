"""Run every design at full size, print the findings as Markdown, and exit 1 on a miss.

Usage: python -m benchmarks.calibration [AREA ...]. Each area rewrites its table in
docs/calibration.md.
"""

import math
import multiprocessing
import os
import sys
import zlib
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from itertools import islice

import numpy as np

from benchmarks.calibration.harness import Finding
from benchmarks.pages import areas, publish, row

REPEATS = 2000
HEADER = ("Design", "Measure", "Repeats", "trialwise", "Limit", "Usual method", "Holds")


def designs(area: str) -> list:
    return getattr(import_module(f"benchmarks.calibration.{area}"), "DESIGNS", [])


def run(case: tuple[str, int]) -> list[Finding]:
    area, index = case
    return designs(area)[index](REPEATS, np.random.default_rng([zlib.crc32(area.encode()), index]))


def cells(finding: Finding) -> tuple[str, ...]:
    bounds = [("≥", finding.at_least), ("≤", finding.at_most)]
    limit = ", ".join(f"{sign} {bound:,.4g}" for sign, bound in bounds if math.isfinite(bound))
    usual = finding.usual_method and f"{finding.usual_method}: {finding.usual_value:.3f}"
    repeats = f"{finding.repeats:,}" if finding.repeats else "exact"
    figures = repeats, f"{finding.value:.3f}", limit, usual
    holds = "yes" if finding.holds() else "NO"
    return finding.design, finding.measure, *figures, holds if limit else ""


def main() -> int:
    chosen = sys.argv[1:] or areas(__file__)
    cases = [(area, index) for area in chosen for index in range(len(designs(area)))]
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", POLARS_MAX_THREADS="1")
    missed = False
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        results = pool.map(import_module("benchmarks.calibration.__main__").run, cases)
        for area in chosen:
            rows = []
            for found in islice(results, len(designs(area))):
                rows += map(cells, found)
                missed |= not all(finding.holds() for finding in found)
                print(*(row(cells(finding)) for finding in found), sep="\n", flush=True)
            publish("calibration", area, HEADER, rows)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
