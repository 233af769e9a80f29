"""The flags of every command that runs a simulator, and what they name."""

import json
import pkgutil
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

import trialwise as tw
from trialwise.cli.flags import Whole, pairs
from trialwise.errors import InputError

Switch = Annotated[bool, Parameter(negative=(), show_default=False)]


@Parameter(name="*", group=Group("Running the simulator", sort_key=9))
@dataclass(frozen=True, kw_only=True)
class Running:
    """How to run the simulator."""

    command: str | None = None
    """A program to run in place of a function, as in "./sim {speed} {seed}". Settings, scenario
    columns and the seed fill its fields. Its last line of JSON is the trial."""
    batch: Whole | None = None
    """Call a vectorised simulator on up to this many scenarios at once."""
    workers: Whole | None = None
    """Local processes, by default one for each core."""
    scheduler: str | None = None
    """Address of a Dask scheduler to use instead, such as tcp://127.0.0.1:8786."""
    timeout: float | None = None
    """Seconds after which a trial is killed and recorded as an error."""
    rng: Whole = 0
    """Seed of the whole run."""
    watch: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    """File or folder that the simulator reads, which must not change. Repeat for several."""
    force: Switch = False
    """Resume although the simulator or a candidate looks changed."""
    progress: bool = True
    """Show progress."""

    def simulator(self, reference: str | None) -> Any:
        return read_simulator(reference, self.command)

    def keywords(self) -> dict[str, Any]:
        """The other flags, as keywords of `tw.run`."""
        return {name: value for name, value in vars(self).items() if name != "command"}


def read_simulator(reference: str | None, command: str | None) -> Any:
    """The function or the program, whichever was given."""
    if (reference is None) == (command is None):
        raise InputError(
            'Give one simulator: either MODULE:FUNCTION, or --command "./sim {speed} {seed}".'
        )
    return load(reference) if reference is not None else tw.Command(command or "")


def load(reference: str) -> Any:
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


def read_candidates(given: str | None, grid: list[str] | None) -> Any:
    """What `--candidates` or `--grid` stands for."""
    if (given is None) == (grid is None):
        raise InputError("Give either --candidates FILE or --grid NAME=VALUE,VALUE.")
    if given is None:
        return _grid(grid or [])
    path = Path(given)
    try:
        if given.startswith(("{", "[")):
            return json.loads(given)
        if path.suffix in (".toml", ".json"):
            parser = tomllib if path.suffix == ".toml" else json
            return parser.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"--candidates {given} cannot be read: {error}.") from None
    return load(given)


def _grid(axes: list[str]) -> dict[str, list[Any]]:
    return {
        name: [*map(read_value, text.split(","))] for name, text in pairs(axes, "--grid").items()
    }


def read_value(text: str) -> Any:
    """A number, true or false where the text reads as one."""
    text = text.strip()
    for read in (int, float):
        try:
            return read(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text.lower(), text)


def read_scenarios(given: str) -> Any:
    """What `--scenarios` stands for: a count, a file, or a Python object."""
    if Path(given).is_file():
        return given
    count = read_value(given)
    if isinstance(count, int | float):
        return int(count) if float(count).is_integer() else count
    return load(given) if ":" in given and not Path(given).drive else given
