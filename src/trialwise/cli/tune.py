"""The `tune` command."""

import shlex
from pathlib import Path
from typing import Any

import trialwise as tw
from trialwise.cli.flags import Whole, pairs
from trialwise.cli.race import Question
from trialwise.cli.simulator import Running, load, read_scenarios, read_value
from trialwise.errors import InputError


def tune(
    simulator: str | None = None,
    /,
    *,
    space: list[str],
    scenarios: str,
    out: Path,
    question: Question = None,
    tries: Whole = 100,
    holdout: float = 0.3,
    finalists: Whole | None = None,
    baseline: list[str] | None = None,
    step: Whole = 4,
    running: Running = Running(),  # noqa: B008
) -> None:
    """Search for the best settings, and score them on scenarios that the search never saw.

    Run the same command again to finish an interrupted search.

    Parameters
    ----------
    simulator
        MODULE:FUNCTION or FILE.py:FUNCTION. It is called as function(settings, scenario, rng) and
        returns a dict of metrics.
    space
        A setting and its range or choices, as in kp=0.0..2.0, layers=1..8 (whole numbers),
        lr=1e-5..0.1,log or mode=a,b. Repeat for several, or give MODULE:NAME.
    scenarios
        A count of seeds, a table with a row for each scenario, or MODULE:NAME.
    out
        Folder for the trials.
    tries
        How many settings to propose.
    holdout
        The share of the scenarios that the search does not see.
    finalists
        How many tries run on those. Default: 3 for one metric, and 6 for a frontier.
    baseline
        One of today's settings, as in kp=1.0. Repeat for several. They run beside the finalists.
    step
        The tries that are proposed at once, and run side by side.
    """
    today = {name: read_value(text) for name, text in pairs(baseline or (), "--baseline").items()}
    folder = tw.tune(
        running.simulator(simulator),
        read_space(space),
        read_scenarios(scenarios),
        out=out,
        tries=tries,
        holdout=holdout,
        finalists=finalists,
        baseline=today or None,
        step=step,
        **question or {},
        **running.keywords(),
    )
    print(f"Next: trialwise report {shlex.quote(str(folder))}")


def read_space(given: list[str]) -> Any:
    """What `--space` stands for.

    >>> read_space(["lr=1e-5..0.1,log", "layers=1..8", "mode=a,b", "map=../town"])
    {'lr': (1e-05, 0.1, 'log'), 'layers': (1, 8), 'mode': ['a', 'b'], 'map': '../town'}
    """
    if len(given) == 1 and "=" not in given[0]:
        return load(given[0])
    return {name: _setting(name, text) for name, text in pairs(given, "--space").items()}


def _setting(name: str, text: str) -> Any:
    first, *rest = map(str.strip, text.split(","))
    ends = [*map(read_value, first.split(".."))]
    numbers = [type(end) in (int, float) for end in ends]
    if len(ends) == 1 or not any(numbers):
        return [*map(read_value, [first, *rest])] if rest else read_value(first)
    if numbers != [True, True] or rest not in ([], ["log"]):
        raise InputError(f"--space {name}={text}: give a range as 0.0..2.0 or 1e-5..0.1,log.")
    return *ends, *rest
