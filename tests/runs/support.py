"""What the tests of runs share."""

import ctypes
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import psutil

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


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


# A program that goes wrong in another way on each of the scenarios 1 to 7.
UNRULY = """
case $1 in
  1) sleep 600 & echo $! >> "$2"; echo stuck in the mud >&2; wait ;;
  2) seq 9999 >&2; echo out of memory >&2; kill -KILL $$ ;;
  3) printf '\\377\\000 rubbish' ;;
  4) echo '{"x": 0}'; echo '{"x": 1' ;;
  5) echo '{"x": 5}'; exit 3 ;;
  6) echo '{"x": {"nested": 1}}' ;;
  7) echo '{"error": "no route"}' ;;
  8) sleep 600 & echo $! >> "$2"; echo '{"x": 8}' ;;
  *) echo '{"x": -1}'; echo "{\\"x\\": $1}"; echo '{INFO} done' ;;
esac
"""


def check_unruly_command(folder, **options):
    """Each fault costs its own trial, and no child is left."""
    (folder / "unruly.sh").write_text(UNRULY)
    command = tw.Command(["sh", folder / "unruly.sh", "{scenario}", folder / "pids"])
    table = run_here(command, ["a"], 10, folder / "unruly", timeout=1.5, **options)
    assert table["x"].to_list() == [0, *[None] * 7, 8, 9]
    ends = [
        "timed out after 1.5 s.*stuck in the mud",
        "(?s)signal 9.*9999\nout of memory$",
        "no line of JSON.*rubbish",
        "JSON is broken",
        "exited with code 3",
        "nested",
        "no route",
    ]
    for error, end in zip(table["error"].drop_nulls(), ends, strict=True):
        assert re.search(end, error)
        assert len(error) < 1200
    wait_for(lambda: not any(map(is_alive, (folder / "pids").read_text().split())), 5)


def check_unruly_function(folder, **options):
    """The same for a function that hangs with the interpreter's lock held, or dies."""

    def unruly(settings, scenario, rng):
        if scenario == 1:
            child = subprocess.Popen(["sleep", "600"], start_new_session=True)
            (folder / "child").write_text(str(child.pid))
            ctypes.PyDLL(None).sleep(600)
        return os._exit(7) if scenario == 3 else {"x": scenario}

    table = run_here(unruly, ["a"], 5, folder / "function", timeout=1, **options)
    assert table["x"].to_list() == [0, None, 2, None, 4]
    assert table["error"].drop_nulls().to_list() == [
        "TimeoutError: timed out after 1 s",
        "WorkerDied: its worker exited with code 7, 3 times",
    ]
    wait_for(lambda: not is_alive((folder / "child").read_text()), 5)
