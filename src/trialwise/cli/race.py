"""The `race` command."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import trialwise as tw
from trialwise.cli.flags import Whole, option_flags
from trialwise.cli.simulator import Running, read_candidates, read_scenarios

_QUESTION = (
    *("maximize", "minimize", "require", "margin", "span", "missing"),
    *("task", "cluster", "weight", "assume_typical", "level"),
)
"""The options of `report` that steer a race or a search."""

if TYPE_CHECKING:
    Question: TypeAlias = dict[str, Any] | None
else:
    Question = option_flags(_QUESTION)


def race(
    simulator: str | None = None,
    /,
    *,
    scenarios: str,
    out: Path,
    candidates: str | None = None,
    grid: list[str] | None = None,
    question: Question = None,
    baseline: str | None = None,
    step: Whole = 1,
    running: Running = Running(),  # noqa: B008
) -> None:
    """Find the best candidate in few trials, by dropping the others as early as is safe.

    Run the same command again to finish an interrupted race.

    Parameters
    ----------
    simulator
        MODULE:FUNCTION or FILE.py:FUNCTION. It is called as function(settings, scenario, rng) and
        returns a dict of metrics.
    scenarios
        A count of seeds, a table with a row for each scenario, or MODULE:NAME. Their number is the
        most that one candidate runs.
    out
        Folder for the trials.
    candidates
        Settings by name: a TOML or JSON file, JSON text, or MODULE:NAME.
    grid
        A setting's values, as in gain=1,2,5. Repeat for several; every combination is a candidate.
    baseline
        Candidate that the others are compared with.
    step
        The fewest scenarios in a round. Raise it to keep many workers busy.
    """
    folder = tw.race(
        running.simulator(simulator),
        read_candidates(candidates, grid),
        read_scenarios(scenarios),
        out=out,
        baseline=baseline,
        step=step,
        **question or {},
        **running.keywords(),
    )
    print(f"Next: trialwise report {shlex.quote(str(folder))}")
