"""What a race costs beside its simulator, in processor time."""

import tempfile
import time

import numpy as np
import polars as pl

import trialwise as tw
from benchmarks.speed.harness import record
from trialwise.adaptive.race import FIRST_ROUND

ROUNDS = 90
SIMULATOR = 0.01
"""Seconds for a trial."""
LUCK = np.random.default_rng(0).standard_normal((10, 600))
FIELD = [0.84, 0.39, 0.25, 0.13, 0, 0, -0.13, -0.25, -0.39, -0.52]
QUESTIONS = {
    "a probability": {"maximize": "success"},
    "a mean and a requirement": {"maximize": "score", "require": "success > 0.5"},
}


def simulate(settings, scenario, rng):
    score = settings["skill"] + LUCK[settings["index"], scenario]
    return {"success": score > 0, "score": score}


def race(skills, scenarios, question):
    """Seconds, and the trials that were run."""
    field = {f"c{i}": {"index": i, "skill": skill} for i, skill in enumerate(skills)}
    with tempfile.TemporaryDirectory() as out:
        start = time.process_time()
        tw.race(simulate, field, scenarios, out=out, workers=1, progress=False, **question)
        return time.process_time() - start, len(pl.read_parquet(f"{out}/*.parquet"))


if __name__ == "__main__":
    for name, question in QUESTIONS.items():
        seconds = min(race([0] * 10, FIRST_ROUND + ROUNDS, question)[0] for _ in range(3))
        ms = 1000 * seconds / ROUNDS
        work = f"Race: a round of ten candidates on {name}, stored and decided"
        record(work, f"{ms:.1f} ms", "none", f"{ms:.1f} ms", "20 ms", ms < 20)
    seconds, trials = min(race(FIELD, 600, QUESTIONS["a probability"]) for _ in range(3))
    share = seconds / (trials * SIMULATOR)
    work = "Race: ten candidates down to one, beside a simulator of 10 ms"
    record(work, f"{seconds:.2g} s", "none", f"{share:.0%} longer", "20%", share < 0.2)
