"""Run every design at full size, print the findings as Markdown, and exit 1 on a miss.

Usage: python -m benchmarks.calibration [AREA ...]. A run of all areas rewrites the table in
docs/calibration.md.
"""

import math
import multiprocessing
import os
import sys
import zlib
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module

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
    limit = ", ".join(f"{sign} {bound:.3g}" for sign, bound in bounds if math.isfinite(bound))
    usual = finding.usual_method and f"{finding.usual_method}: {finding.usual_value:.3f}"
    figures = f"{finding.repeats:,}", f"{finding.value:.3f}", limit, usual
    return finding.design, finding.measure, *figures, "yes" if finding.holds() else "NO"


def main() -> int:
    chosen = sys.argv[1:] or areas(__file__)
    cases = [(area, index) for area in chosen for index in range(len(designs(area)))]
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", POLARS_MAX_THREADS="1")
    findings = []
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for found in pool.map(import_module("benchmarks.calibration.__main__").run, cases):
            findings += found
            print(*(row(cells(finding)) for finding in found), sep="\n", flush=True)
    if not sys.argv[1:]:
        publish("calibration", HEADER, [cells(finding) for finding in findings])
    return int(not all(finding.holds() for finding in findings))


if __name__ == "__main__":
    sys.exit(main())
