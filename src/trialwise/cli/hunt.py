"""The `hunt` command."""

import ast
import re
import shlex
import tomllib
from pathlib import Path
from typing import Any

import trialwise as tw
from trialwise.cli.simulator import Running, load, read_candidates
from trialwise.errors import InputError, suggest

_CALL = re.compile(r"\s*([A-Za-z_][\w.]*)(\s*)\(.*", re.DOTALL)


def hunt(
    simulator: str | None = None,
    /,
    *,
    inputs: str,
    fails: str,
    out: Path,
    candidates: str | None = None,
    grid: list[str] | None = None,
    within: float = 0.1,
    budget: float = 50_000,
    running: Running = Running(),  # noqa: B008
) -> None:
    """Measure the probability of a rare failure, and find the ways in which it happens.

    Run the same command again to finish an interrupted hunt, or with a smaller --within or a
    larger --budget to go on.

    Parameters
    ----------
    simulator
        MODULE:FUNCTION or FILE.py:FUNCTION. It is called as function(settings, scenario, rng) and
        returns a dict of metrics.
    inputs
        A TOML file with lines such as `speed = "norm(400, 100)"` and
        `weather = {dry = 0.9, rain = 0.1}`, or MODULE:NAME.
    fails
        The failure, as a condition on what the simulator returns, such as "miss_ft < 500".
    out
        Folder for the trials.
    candidates
        Settings by name: a TOML or JSON file, JSON text, or MODULE:NAME. Leave out for a single
        system without settings.
    grid
        A setting's values, as in gain=1,2,5. Repeat for several; every combination is a candidate.
    within
        Stop once each risk's standard error is this share of it.
    budget
        The most calls of the simulator for each candidate.
    """
    is_single = candidates is None and grid is None
    folder = tw.hunt(
        running.simulator(simulator),
        {"system": {}} if is_single else read_candidates(candidates, grid),
        read_inputs(inputs),
        out=out,
        fails=fails,
        within=within,
        budget=budget,
        **running.keywords(),
    )
    print(f"Next: trialwise report {shlex.quote(str(folder))}")


def read_inputs(given: str) -> Any:
    """What `--inputs` stands for."""
    path = Path(given)
    if path.suffix.lower() != ".toml" and not path.is_file():
        return load(given)
    try:
        entries = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(
            f"{path} cannot be read: {error}. Save it as UTF-8, with lines such as"
            ' speed = "norm(400, 100)".'
        ) from None
    return {name: _value(value, f"{path}: the input {name!r}") for name, value in entries.items()}


def _value(value: Any, place: str) -> Any:
    """The distribution that a text such as "norm(400, 100)" names. It is parsed, never run."""
    if not isinstance(value, str) or not (call := _CALL.fullmatch(value)):
        return value
    from scipy import stats

    families = stats.rv_continuous | stats.rv_discrete
    known = {name: it for name, it in vars(stats).items() if isinstance(it, families)}
    known |= {"multivariate_normal": stats.multivariate_normal}
    known |= {"flat": tw.flat, "log_flat": tw.log_flat}
    if (name := call[1].rpartition(".")[2]) not in known:
        if call[2]:  # Text such as "Oslo (north)".
            return value
        raise InputError(f"{place} names no distribution: {name!r}. {suggest(name, known)}")
    try:
        parsed: Any = ast.parse(" ".join(value.split()), mode="eval").body
        arguments = [ast.literal_eval(argument) for argument in parsed.args]
        keywords = {keyword.arg: ast.literal_eval(keyword.value) for keyword in parsed.keywords}
    except (SyntaxError, ValueError, AttributeError):
        raise InputError(
            f'{place} is {value!r}. Give plain numbers in the brackets, as in "norm(400, 100)".'
        ) from None
    try:
        distribution = known[name](*arguments, **keywords)
        getattr(distribution, "support", tuple)()  # SciPy looks at the parameters only when asked.
    except (TypeError, ValueError) as error:
        raise InputError(f"{place}, {value}, has wrong parameters: {error}") from None
    return distribution
