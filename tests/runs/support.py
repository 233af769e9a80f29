"""What the tests of runs share."""

import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import polars as pl

import trialwise as tw

# `slow` takes its time only while a file called "slow" exists, and logs every call.
SIMULATOR = """
import os, time
from pathlib import Path

def noisy(settings, scenario, rng):
    if scenario == 7:
        raise ValueError("no route")
    return {"score": settings["gain"] * rng.normal(), "steps": scenario or 0.5}

def slow(settings, scenario, rng):
    with open("calls.log", "a") as log:
        print(os.getpid(), file=log)
    time.sleep(0.02 * Path("slow").exists())
    return noisy(settings, scenario, rng)
"""


def trials(folder):
    return pl.read_parquet(Path(folder) / "*.parquet")


def run_here(simulate, candidates, scenarios, out, **options):
    options = {"workers": 1, "progress": False} | options
    return trials(tw.run(simulate, candidates, scenarios, out=out, **options))


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


@contextmanager
def started(program, *arguments, cwd):
    """A program of this environment, killed on leaving."""
    command = [Path(sys.executable).with_name(program), *map(str, arguments)]
    with subprocess.Popen(command, cwd=cwd) as process:
        try:
            yield process
        finally:
            process.kill()
