"""How long the command takes to start, beside the bare imports of a script that did the same."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.speed.harness import race

DATA = Path(os.environ.get("TRIALWISE_DATA", Path(__file__).parents[3] / "shared" / "data"))
COMMAND = str(Path(sys.executable).with_name("trialwise"))
STUDY = (
    "--candidate planner --scenario robot --scenario map --scenario obstacles "
    "--maximize success --minimize collision --minimize time"
)


def run(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def like_planners(path: Path) -> Path:
    """Seven planners on twenty scenarios, five episodes of each."""
    rng = np.random.default_rng(0)
    planner, robot, town, obstacles, _ = np.indices((7, 2, 5, 2, 5)).reshape(5, -1)
    trials = {
        "planner": [f"planner {number}" for number in planner],
        "robot": robot,
        "map": town,
        "obstacles": 5 + 5 * obstacles,
        "success": rng.random(700) < 0.95 - 0.1 * planner,
        "collision": rng.poisson(0.4 + 0.3 * planner),
        "time": rng.lognormal(3.5 + 0.1 * town, 0.4),
    }
    pl.DataFrame(trials | {f"other {i}": rng.random(700) for i in range(13)}).write_csv(path)
    return path


def against_imports(work: str, arguments: list[str], imports: str, times: float, says: str) -> None:
    race(
        work,
        partial(run, COMMAND, *arguments),
        {imports: partial(run, sys.executable, "-c", imports)},
        faster_by=1 / times,
        agree=lambda printed, _: says in printed,
        repeats=15,
    )


if __name__ == "__main__":
    against_imports("trialwise --help", ["--help"], "import numpy", 3, "report")
    with tempfile.TemporaryDirectory() as folder:
        trials, name = DATA / "planners" / "trials.csv", "the planners trials"
        if not trials.exists():
            trials, name = like_planners(Path(folder, "trials.csv")), "700 generated trials"
        arguments = ["report", str(trials), *STUDY.split()]
        imports = "import scipy.stats, polars"
        against_imports(f"Terminal report on {name}", arguments, imports, 1.5, "success")
