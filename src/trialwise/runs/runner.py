"""Run every candidate on every scenario, into a folder of trials."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import fields
from numbers import Integral
from pathlib import Path
from typing import Any

import loky
import polars as pl
from rich.console import Console

from trialwise.errors import InputError, suggest
from trialwise.options import Options
from trialwise.runs.candidates import name_candidates
from trialwise.runs.fingerprint import describe
from trialwise.runs.ledger import open_ledger
from trialwise.runs.pools import LocalWorkers, Pool, ThisProcess
from trialwise.runs.progress import follow
from trialwise.runs.scenarios import scenario_table
from trialwise.runs.schedule import Schedule
from trialwise.runs.trials import Simulator
from trialwise.tables.run_folder import Manifest


def run(
    simulate: Simulator,
    candidates: Mapping[Any, Any] | Iterable[Mapping[str, Any]],
    scenarios: Any,
    *,
    out: str | os.PathLike[str],
    workers: int | None = None,
    scheduler: Any = None,
    batch: int | None = None,
    rng: int = 0,
    defaults: Mapping[str, Any] | None = None,
    note: str = "",
    retry: bool = False,
    force: bool = False,
    progress: bool = True,
) -> Path:
    """Run every candidate on every scenario, and keep the trials in a folder.

    A scenario's random numbers depend on its label alone, so candidates are compared on the same
    luck, and the table is the same for any number of workers. This assumes that `simulate` draws
    only from the generator that it is given. Called again, `run` does only the missing trials.

    Parameters
    ----------
    simulate
        ``simulate(settings, scenario, rng)`` returns a dict of metrics. `scenario` is a number if
        the scenarios are seeds, and a dict if they are a table. If it raises, the trial is
        recorded with its error.
    candidates
        Settings by name, ``{"v1": {"gain": 1}}``, or a grid, ``{"gain": [1, 2]}``.
    scenarios
        A count or a list of seeds, or a table: a file, a data frame, or a list of dicts. A column
        called `scenario` labels the rows; otherwise they are numbered from 0.
    out
        The folder. It may hold an earlier run with the same settings, to finish or to extend.
    workers
        Local processes, by default one for each core. With 1, trials run in this process.
    scheduler
        A Dask scheduler's address, or a ``distributed.Client``, to use instead.
    batch
        Call a vectorised `simulate` on up to this many scenarios at once. It then gets an array
        for each value of `scenario`, and returns an array for each metric.
    rng
        Seed of the whole run.
    defaults
        Options of `analyze` to store in the folder, such as ``{"weight": "likelihood"}``.
    note
        A sentence for every report on these trials to show.
    retry
        Run again the files that hold a trial that raised.
    force
        Resume although `simulate` or a candidate looks changed: you vouch that results are not.
    progress
        Show progress on standard error.

    Returns
    -------
    pathlib.Path
        The folder, which `analyze` reads without being told its candidate and scenario columns.

    Examples
    --------
    >>> import polars as pl
    >>> import trialwise as tw
    >>> def simulate(settings, scenario, rng):
    ...     return {"success": rng.random() < settings["skill"]}
    >>> folder = tw.run(simulate, {"skill": [0.6, 0.9]}, 50, out="runs", workers=1)
    >>> trials = pl.read_parquet(folder / "*.parquet")
    >>> len(trials), trials.columns
    (100, ['candidate', 'scenario', 'success', 'error'])
    """
    if not callable(simulate):
        raise InputError(f"simulate is {simulate!r:.60}. Give a function(settings, scenario, rng).")
    if workers is not None and scheduler is not None:
        raise InputError("Give workers or a scheduler, not both: a cluster has its own workers.")
    workers = _whole("workers", loky.cpu_count() if workers is None else workers, 1)
    settings = name_candidates(candidates)
    table = scenario_table(scenarios)
    asked = Manifest(
        simulator=describe(simulate),
        rng=_whole("rng", rng, 0),
        batch=None if batch is None else _whole("batch", batch, 1),
        candidates={name: describe(value) for name, value in settings.items()},
        defaults=_checked(defaults or {}),
        note=note,
    )
    console = Console(
        stderr=True, quiet=not progress, markup=False, emoji=False, highlight=False, soft_wrap=True
    )
    with (
        closing(_pool(simulate, workers, scheduler)) as pool,
        open_ledger(Path(out).expanduser(), asked, table, force) as ledger,
    ):
        if retry:
            ledger.forget_errors(list(settings))
        schedule = Schedule(ledger, simulate, settings)
        console.print(f"{schedule.trials:,} of {len(settings) * len(table):,} trials to run.")
        follow(schedule.work(pool), schedule.trials, console)
        _conclude(ledger.finish(), ledger.folder, console)
    return ledger.folder


def _whole(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}. Give a whole number, {least} or more.")
    return int(value)


def _checked(defaults: Mapping[str, Any]) -> dict[str, Any]:
    known = [field.name for field in fields(Options)]
    for name in defaults:
        if name not in known:
            raise InputError(f"defaults has {name!r}, which is no option. {suggest(name, known)}")
    try:
        stored: dict[str, Any] = json.loads(json.dumps(dict(defaults)))
    except TypeError as error:
        raise InputError(f"defaults cannot be stored: {error}. Use text and numbers.") from None
    return stored


def _pool(simulate: Simulator, workers: int, scheduler: Any) -> Pool:
    if scheduler is None:
        return ThisProcess() if workers == 1 else LocalWorkers(workers)
    from trialwise.runs.cluster import Cluster

    return Cluster(scheduler, simulate)


def _conclude(errors: pl.Series, folder: Path, console: Console) -> None:
    raised = errors.drop_nulls()
    if len(raised) == len(errors):
        raise InputError(
            f"All {len(errors):,} trials raised, the first with {raised[0]}. Mend that and run"
            f" again. The errors are in {folder}."
        )
    console.print(f"{folder} holds {len(errors):,} trials.")
    if len(raised):
        console.print(f"{len(raised):,} raised: see the column `error`. --retry runs them again.")
