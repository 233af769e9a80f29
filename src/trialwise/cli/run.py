"""The `run` command."""

import json
import pkgutil
import shlex
import sys
import tomllib
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import trialwise as tw
from trialwise.cli.flags import Whole, pairs
from trialwise.errors import InputError

Switch = Annotated[bool, Parameter(negative=(), show_default=False)]


def run(
    simulator: str,
    /,
    *,
    scenarios: str,
    out: Path,
    candidates: str | None = None,
    grid: list[str] | None = None,
    weight: str | None = None,
    batch: Whole | None = None,
    workers: Whole | None = None,
    scheduler: str | None = None,
    rng: Whole = 0,
    retry: Switch = False,
    force: Switch = False,
    progress: bool = True,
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
    batch
        Call a vectorised function on up to this many scenarios at once.
    workers
        Local processes, by default one for each core.
    scheduler
        Address of a Dask scheduler to use instead, such as tcp://127.0.0.1:8786.
    rng
        Seed of the whole run.
    retry
        Run again the files that hold a trial that raised.
    force
        Resume although the function or a candidate looks changed.
    progress
        Show progress.
    """
    if (candidates is None) == (grid is None):
        raise InputError("Give either --candidates FILE or --grid NAME=VALUE,VALUE.")
    folder = tw.run(
        _load(simulator),
        _grid(grid or []) if candidates is None else _candidates(candidates),
        _scenarios(scenarios),
        out=out,
        workers=workers,
        scheduler=scheduler,
        batch=batch,
        rng=rng,
        defaults={"weight": weight} if weight else {},
        retry=retry,
        force=force,
        progress=progress,
    )
    print(f"Next: trialwise report {shlex.quote(str(folder))} --maximize METRIC")


def _load(reference: str) -> Any:
    """The object named by MODULE:NAME or FILE.py:NAME, seen from the current folder."""
    module, _, name = reference.rpartition(":")
    file = Path(module)
    if not module or not name:
        raise InputError(f"{reference!r} is no file, nor of the form MODULE:NAME, as sim:simulate.")
    is_file = file.suffix == ".py"
    sys.path.insert(0, str(file.parent.absolute() if is_file else Path.cwd()))
    try:
        return pkgutil.resolve_name(f"{file.stem if is_file else module}:{name}")
    except Exception as error:
        raise InputError(
            f"Cannot load {reference}: {type(error).__name__}: {error}. Check the name, and that"
            " Python can import it from this folder."
        ) from None


def _candidates(given: str) -> Any:
    path = Path(given)
    try:
        if given.startswith(("{", "[")):
            return json.loads(given)
        if path.suffix in (".toml", ".json"):
            parser = tomllib if path.suffix == ".toml" else json
            return parser.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"--candidates {given} cannot be read: {error}.") from None
    return _load(given)


def _grid(axes: list[str]) -> dict[str, list[Any]]:
    return {name: [*map(_value, text.split(","))] for name, text in pairs(axes, "--grid").items()}


def _value(text: str) -> Any:
    """A number, true or false where the text reads as one."""
    text = text.strip()
    for read in (int, float):
        try:
            return read(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text.lower(), text)


def _scenarios(given: str) -> Any:
    if Path(given).is_file():
        return given
    count = _value(given)
    if isinstance(count, int | float):
        return int(count) if float(count).is_integer() else count
    return _load(given) if ":" in given and not Path(given).drive else given
