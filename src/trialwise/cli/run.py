"""The `run` command."""

import shlex
from pathlib import Path

import trialwise as tw
from trialwise.cli.simulator import Running, Switch, read_candidates, read_scenarios


def run(
    simulator: str | None = None,
    /,
    *,
    scenarios: str,
    out: Path,
    candidates: str | None = None,
    grid: list[str] | None = None,
    weight: str | None = None,
    retry: Switch = False,
    running: Running = Running(),  # noqa: B008
) -> None:
    """Run candidates on scenarios and keep the trials in a folder.

    Run the same command again to finish an interrupted run, or with more candidates or scenarios
    to extend it. Only the missing trials are run.

    Parameters
    ----------
    simulator
        MODULE:FUNCTION or FILE.py:FUNCTION. It is called as function(settings, scenario, rng) and
        returns a dict of metrics.
    scenarios
        A count of seeds, a table with a row for each scenario, or MODULE:NAME.
    out
        Folder for the trials.
    candidates
        Settings by name: a TOML or JSON file, JSON text, or MODULE:NAME.
    grid
        A setting's values, as in gain=1,2,5. Repeat for several; every combination is a candidate.
    weight
        Column of sampling weights, for reports on this folder to use.
    retry
        Run again the files that hold a trial that raised.
    """
    folder = tw.run(
        running.simulator(simulator),
        read_candidates(candidates, grid),
        read_scenarios(scenarios),
        out=out,
        defaults={"weight": weight} if weight else {},
        retry=retry,
        **running.keywords(),
    )
    print(f"Next: trialwise report {shlex.quote(str(folder))} --maximize METRIC")
