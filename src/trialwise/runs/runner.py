"""Run every candidate on every scenario, into a folder of trials."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from trialwise.options import Rng, seed_of
from trialwise.runs.arguments import checked_defaults
from trialwise.runs.candidates import grid_columns, name_candidates, refuse_ranges
from trialwise.runs.extending import merge_scenarios
from trialwise.runs.scenarios import scenario_table
from trialwise.runs.session import open_run
from trialwise.runs.trials import Simulator


def run(
    simulate: Simulator,
    candidates: Mapping[Any, Any] | Iterable[Mapping[str, Any]],
    scenarios: Any,
    *,
    out: str | os.PathLike[str],
    workers: int | None = None,
    scheduler: Any = None,
    batch: int | None = None,
    timeout: float | None = None,
    rng: Rng = 0,
    watch: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] = (),
    defaults: Mapping[str, Any] | None = None,
    note: str = "",
    retry: bool = False,
    force: bool = False,
    progress: bool = True,
) -> Path:
    """Run every candidate on every scenario, and keep the trials in a folder.

    A scenario's random numbers depend on its label alone, so candidates are compared on the same
    luck, and the table is the same for any number of workers. This assumes that `simulate` draws
    only from the generator that it is given. Called again, `run` does only the missing trials,
    after checking that the simulator has not changed.

    Parameters
    ----------
    simulate
        ``simulate(settings, scenario, rng)`` returns a dict of metrics. `scenario` is a number if
        the scenarios are seeds, and a dict if they are a table. If it raises, the trial is
        recorded with its error. Arrays over time stay out of the table: see `replay`. For a
        program, give a `Command`.
    candidates
        Settings by name, ``{"v1": {"gain": 1}}``, or a grid, ``{"gain": [1, 2]}``, whose
        settings become columns of the table.
    scenarios
        A count or a list of seeds, or a table: a file, a data frame, or a list of dicts. A column
        called `scenario` labels the rows; otherwise they are numbered from 0.
    out
        The folder. It may hold an earlier run with the same settings, to finish or to extend.
    workers
        Local processes, by default one for each core. With 1 and no `timeout`, trials run in this
        process.
    scheduler
        A Dask scheduler's address, or a ``distributed.Client``, to use instead.
    batch
        Call a vectorised `simulate` on up to this many scenarios at once. It then gets an array
        for each value of `scenario`, and returns an array for each metric.
    timeout
        Seconds that one call of `simulate` may take. A call that takes longer is killed with its
        child processes, and recorded as an error.
    rng
        Seed of the whole run, or a generator to draw one from.
    watch
        Files, folders or patterns that the simulator reads, such as maps or a model. If one has
        changed, the run does not resume. Files that the settings or a command name need no mention.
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

    Notes
    -----
    A batch shares one generator, so draw arrays of the same shape for every candidate.

    Two checks find a changed simulator. The first compares hashes of your own source that it uses,
    without comments and layout; of the values that this code reads from globals, closures and
    objects; and of the files that the settings, those values, the command or `watch` name. If such
    a file is replaced during a run, the run stops. Of the calling script or notebook, only the
    definitions that the simulator reaches count. What the trials themselves change is taken for a
    log or a cache, and a global that is set from the clock or the environment counts by its source.

    The second check reruns up to three stored trials of each candidate, and compares the metrics
    that repeat. Only it sees libraries, environment variables and other files, such as those that
    scenarios name.

    Examples
    --------
    >>> import polars as pl
    >>> import trialwise as tw
    >>> def simulate(settings, scenario, rng):
    ...     return {"success": rng.random() < settings["skill"]}
    >>> folder = tw.run(simulate, {"skill": [0.6, 0.9]}, 50, out="runs", workers=1)
    >>> trials = pl.read_parquet(folder / "*.parquet")
    >>> len(trials), trials.columns
    (100, ['candidate', 'scenario', 'skill', 'success', 'error'])
    """
    refuse_ranges(candidates)
    settings = name_candidates(candidates)
    table = scenario_table(scenarios)
    options = checked_defaults(defaults or {})
    with open_run(
        simulate,
        out,
        kind="run",
        workers=workers,
        scheduler=scheduler,
        batch=batch,
        timeout=timeout,
        rng=seed_of(rng),
        watch=watch,
        force=force,
        progress=progress,
    ) as session:
        ledger = session.ledger
        session.add_candidates(settings, grid_columns(candidates, settings))
        with session.refusing():
            positions = merge_scenarios(ledger, table, fill=len(settings) == len(ledger.names))
        session.save(defaults=ledger.manifest.defaults | options, note=note or None)
        for stretch in session.stretches(settings, positions) if retry else ():
            ledger.forget_errors(stretch)
        missing = session.missing(settings, positions)
        count = sum(part.stop - part.start for part in missing)
        session.console.print(f"{count:,} of {len(settings) * len(table):,} trials to run.")
        session.display.expect(count)
        session.run(missing)
        session.finish()
    return session.folder
