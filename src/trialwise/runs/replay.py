"""Run one stored trial again, to look at it."""

import copy
import html
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trialwise.errors import InputError, suggest
from trialwise.runs.candidates import name_candidates
from trialwise.runs.files import read_scenarios
from trialwise.runs.ledger import stored_metrics
from trialwise.runs.reruns import differences
from trialwise.runs.returned import split_returned
from trialwise.runs.scenarios import Calls
from trialwise.runs.settings import decode, from_version_1
from trialwise.runs.trials import Simulator, generator
from trialwise.tables.run_folder import Manifest, list_parts, read_manifest


@dataclass(frozen=True, repr=False, eq=False)
class Replay(Mapping[str, Any]):
    """One trial. As a mapping it holds all that the simulator returned. `tw.plot` draws it."""

    candidate: str
    scenario: dict[str, Any]
    """The scenario's columns, with its label as `scenario`."""
    metrics: dict[str, Any]
    tracks: dict[str, NDArray[Any]]
    """The arrays over time."""
    differences: dict[str, tuple[Any, Any]]
    """The stored and the new value of each metric that did not repeat."""
    against: "Replay | None" = None
    """Another candidate's trial on the same scenario."""

    def __getitem__(self, name: str) -> Any:
        return (self.metrics | self.tracks)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.metrics | self.tracks)

    def __len__(self) -> int:
        return len(self.metrics | self.tracks)

    @property
    def trials(self) -> list["Replay"]:
        """This trial, and the one that it is set against."""
        return [self] if self.against is None else [self, self.against]

    def __repr__(self) -> str:
        rows = self._rows()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        return "\n".join([self._heading(), "", *lines])

    def _repr_html_(self) -> str:
        rows = ("".join(f"<td>{html.escape(cell)}</td>" for cell in row) for row in self._rows())
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        return f"<p>{html.escape(self._heading())}</p><table>{body}</table>"

    def _heading(self) -> str:
        label, *columns = (f"{_shown(k)} {_shown(v)}" for k, v in self.scenario.items())
        return f"Replay of {label}" + f": {', '.join(columns)}" * bool(columns)

    def _rows(self) -> list[list[str]]:
        names = dict.fromkeys(name for trial in self.trials for name in trial)
        head = ["", *(_shown(trial.candidate) for trial in self.trials)]
        return [head, *([_shown(n), *(_shown(t.get(n)) for t in self.trials)] for n in names)]


def replay(
    simulate: Simulator,
    folder: str | os.PathLike[str],
    *,
    scenario: int | str,
    candidate: str | None = None,
    against: str | None = None,
    candidates: Mapping[Any, Any] | Iterable[Mapping[str, Any]] | None = None,
) -> Replay:
    """Run one stored trial again, in this process and with the same random numbers.

    An exception of the simulator's reaches the caller, and so a debugger. From a batched run the
    whole batch runs again, and the one trial is returned. If a metric differs from the stored
    one, there is a warning. The folder is not changed.

    Parameters
    ----------
    simulate
        The run's simulator. It may return more than it did then, such as arrays over time.
    folder
        The run's folder.
    scenario
        The scenario's label, as in the table's column `scenario`.
    candidate
        The candidate's name, unless the run has only one.
    against
        Another candidate to run on the same scenario, which `plot` overlays.
    candidates
        The candidates as they were given to `run`. Needed only if their settings hold what the
        folder does not store: objects, functions or secrets.

    Returns
    -------
    Replay
        A mapping of all that the simulator returned, also apart as `metrics` and `tracks`.

    Examples
    --------
    >>> import trialwise as tw
    >>> def walk(settings, scenario, rng):
    ...     path = settings["stride"] * rng.normal(size=50).cumsum()
    ...     return {"strayed": abs(path).max() > 10, "path": path}
    >>> folder = tw.run(walk, {"stride": [1, 2]}, 20, out="runs", workers=1)
    >>> trial = tw.replay(walk, folder, candidate="stride=2", scenario=7, against="stride=1")
    >>> trial["path"].shape
    (50,)
    >>> tw.plot(trial).save("walk.svg")
    """
    path = Path(folder).expanduser()
    manifest = read_manifest(path)
    if manifest is None:
        raise InputError(f"{path} holds no run. Give the folder that `run` wrote to.")
    scenarios = read_scenarios(path, manifest.scenarios)
    labels = scenarios["scenario"].cast(pl.String)
    position = labels.index_of(str(scenario))
    if position is None:
        raise InputError(
            f"{path} has no scenario {scenario!r}. Give a label from the column `scenario`, which"
            f" runs from {labels[0]} to {labels[-1]}."
        )
    if candidate is None and len(manifest.candidates) > 1:
        raise InputError(f"Name the candidate to replay. {suggest('', manifest.candidates)}")
    given = {} if candidates is None else name_candidates(candidates)

    def again(name: str, other: Replay | None = None) -> Replay:
        settings = _settings(manifest, name, given)
        metrics, tracks = _call(simulate, settings, manifest, scenarios, position)
        changed = _changed(path, manifest, scenarios, name, position, metrics)
        for metric, (old, new) in list(changed.items())[:1]:
            warnings.warn(
                f"The replay of {name!r} differs from the stored trial: {metric} was {old!r} and is"
                f" now {new!r}. The simulator has changed, or has randomness of its own.",
                stacklevel=3,
            )
        return Replay(name, scenarios.row(position, named=True), metrics, tracks, changed, other)

    first = next(iter(manifest.candidates)) if candidate is None else str(candidate)
    return again(first, None if against is None else again(str(against)))


def _settings(manifest: Manifest, name: str, given: dict[str, Any]) -> Any:
    if name not in manifest.candidates:
        raise InputError(f"The run has no candidate {name!r}. {suggest(name, manifest.candidates)}")
    if name in given:
        return given[name]
    stored = manifest.candidates[name]
    try:
        return decode(from_version_1(stored) if manifest.version == 1 else stored)
    except LookupError:
        raise InputError(
            f"The settings of {name!r} hold an object or a secret, which the folder does not store."
            " Give the run's candidates again, as `candidates`."
        ) from None


def _call(
    simulate: Simulator, settings: Any, manifest: Manifest, scenarios: pl.DataFrame, position: int
) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The trial's metrics and arrays."""
    calls = Calls(scenarios, manifest)
    first, last = calls.covering(position, position + 1)
    [(label, scenario)] = calls.between(first, last)
    returned = simulate(settings, copy.deepcopy(scenario), generator(manifest.rng, label))
    metrics, tracks = split_returned(returned, scenario, calls.batched)
    if calls.batched:
        row = position - calls.edges[first]
        metrics = pl.DataFrame(metrics, strict=False).row(row, named=True)
        tracks = {name: track[row] for name, track in tracks.items()}
    return metrics, {name: _as_array(track) for name, track in tracks.items()}


def _as_array(track: Any) -> NDArray[Any]:
    try:
        return np.array(track)
    except ValueError:  # Its steps have different shapes.
        return np.fromiter(track, object)


def _changed(
    folder: Path,
    manifest: Manifest,
    scenarios: pl.DataFrame,
    name: str,
    position: int,
    metrics: dict[str, Any],
) -> dict[str, tuple[Any, Any]]:
    number = list(manifest.candidates).index(name)
    for part in list_parts(folder):
        if part.candidate == number and part.start <= position < part.stop:
            stored = stored_metrics(folder / part.name, manifest, scenarios)[position - part.start]
            now = pl.DataFrame([metrics])
            added = set(metrics).difference(stored.columns)
            return {k: (old, new) for k, (_, old, new) in differences(stored, now, added).items()}
    return {}


def _shown(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{len(value):,} steps"
    if isinstance(value, float):
        return f"{value:.6g}"
    text = "" if value is None else str(value)
    return text if text.isprintable() else repr(text)
