"""`race`: run candidates round by round, and drop each as soon as it is out."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from trialwise.adaptive.scoreboard import Scoreboard, pin_plan, search_options
from trialwise.adaptive.shuffling import ShuffledScenarios
from trialwise.errors import InputError, suggest
from trialwise.options import Options, seed_of
from trialwise.runs.arguments import whole_number
from trialwise.runs.candidates import grid_columns, name_candidates, refuse_ranges
from trialwise.runs.session import Session, open_run
from trialwise.runs.trials import Simulator
from trialwise.study.elimination import Standings
from trialwise.study.looks import out_of_reach
from trialwise.words import plural

FIRST_ROUND = 3
"""Units. Fewer can hardly show anything."""
_GROWTH_DIVISOR = 50
"""Rounds grow with the trials so far: they then overshoot by 1%, and a long race takes few."""
_STATISTIC_STEP = 2
"""Units in a round, at least, where a median or the like makes each look three times as slow."""
_PATIENCE = 10
"""Units after which a metric without a value, or a candidate that always raises, is given up."""


def race(
    simulate: Simulator,
    candidates: Mapping[Any, Any] | Iterable[Mapping[str, Any]],
    scenarios: Any,
    *,
    out: str | os.PathLike[str],
    maximize: str | Sequence[str] = (),
    minimize: str | Sequence[str] = (),
    require: str | Sequence[str] = (),
    margin: float | Mapping[str, float] | None = None,
    baseline: str | None = None,
    span: tuple[float, float] | Mapping[str, tuple[float, float]] | None = None,
    missing: float | Mapping[str, float] | None = None,
    task: str | Sequence[str] | None = None,
    cluster: str | Sequence[str] | None = None,
    weight: str | None = None,
    assume_typical: bool = False,
    level: float = 0.95,
    step: int = 1,
    workers: int | None = None,
    scheduler: Any = None,
    batch: int | None = None,
    timeout: float | None = None,
    rng: int | np.random.Generator = 0,
    watch: Sequence[str | os.PathLike[str]] = (),
    note: str = "",
    force: bool = False,
    progress: bool = True,
) -> Path:
    """Find the best candidate in few trials, by dropping the others as early as is safe.

    All candidates meet the same scenarios, in shuffled order and with the same random numbers. One
    is dropped once it is shown to break a requirement, or to be worse than one that meets them
    all. With several metrics, it must be worse or equivalent on each. The true best is dropped
    with probability at most ``1 - level``. Called again, `race` resumes.

    Parameters
    ----------
    simulate, candidates, scenarios
        As for `run`. The number of scenarios is the budget: the most that one candidate runs.
    out
        The folder.
    maximize, minimize, require
        The metrics and requirements, as for `analyze`.
    margin
        For each metric, the largest difference that does not matter. Without it, equal candidates
        use the whole budget.
    baseline, span, missing, assume_typical, level
        As for `analyze`.
    task, cluster, weight
        Columns of the scenarios, as for `analyze`. The budget then counts whole clusters.
    step
        The fewest scenarios in a round. Raise it to keep many workers busy.
    workers, scheduler, timeout, watch, note, force, progress
        As for `run`.
    batch
        Call a vectorised `simulate` on at most this many scenarios at once.
    rng
        Seed of the whole race, or a generator to draw one from.

    Returns
    -------
    pathlib.Path
        The folder. `analyze` needs no options for it, and `Analysis.next` says who left when.

    Examples
    --------
    >>> import trialwise as tw
    >>> def simulate(settings, scenario, rng):
    ...     return {"success": rng.random() < settings["skill"]}
    >>> folder = tw.race(simulate, {"skill": [0.3, 0.6, 0.9]}, 500, out="race",
    ...                  maximize="success", workers=1, progress=False)
    >>> tw.analyze(folder).next.select("candidate", "why").row(0)
    ('skill=0.9', 'It is the best.')

    References
    ----------
    Maron and Moore (1997), The racing algorithm: model selection for lazy learners.
    Jennison and Turnbull (1989), Interim analyses: the repeated confidence interval approach.
    """
    refuse_ranges(candidates)
    settings, seed = name_candidates(candidates), seed_of(rng)
    asked: dict[str, Any] = {"maximize": maximize, "minimize": minimize, "require": require}
    asked |= {"margin": margin, "baseline": baseline, "span": span, "missing": missing}
    asked |= {"task": task, "cluster": cluster, "weight": weight}
    asked |= {"assume_typical": assume_typical, "level": level}
    shuffled = ShuffledScenarios.of(scenarios, search_options(**asked)[0], seed)
    options, defaults = search_options(**asked, budget=len(shuffled))
    _check_field(options, list(settings))
    step = whole_number("step", step, 1)
    with open_run(
        simulate,
        out,
        kind="race",
        workers=workers,
        scheduler=scheduler,
        batch=batch,
        timeout=timeout,
        rng=seed,
        watch=watch,
        force=force,
        progress=progress,
    ) as session:
        field = {"candidates": list(settings), "scenarios": len(shuffled), "step": step}
        pin_plan(session, "field", field)
        if "question" in session.record:
            pin_plan(session, "question", defaults)
        session.add_candidates(settings, grid_columns(candidates, settings))
        state = _Race(session, shuffled, options, list(settings))
        state.advance(min(max(FIRST_ROUND, step), len(shuffled)))
        state.await_values(step)
        first = state.standings(state.running)
        # Not before, so that a misspelt metric can be mended without a new folder.
        pin_plan(session, "question", defaults)
        session.save(defaults=defaults, note=note)
        for warning in out_of_reach(first.study):
            session.console.print(warning)
        if any(measure.statistic for measure in first.study.measures):
            step = max(step, _STATISTIC_STEP)
        while state.decide():
            state.advance(next_look(state.units, len(shuffled), step))
        session.finish()
    return session.folder


def next_look(units: int, budget: int, step: int = 1) -> int:
    """The units at the end of the round that follows so many."""
    return min(units + max(step, units // _GROWTH_DIVISOR), budget)


def _check_field(options: Options, names: list[str]) -> None:
    if options.baseline is not None and options.baseline not in names:
        hint = suggest(options.baseline, names)
        raise InputError(f"The baseline {options.baseline!r} is no candidate. {hint}")
    if len(names) == 1 and not options.require:
        raise InputError("One candidate makes no race. Give another, or a requirement to settle.")


class _Race:
    """How far each candidate has come, and who runs on."""

    def __init__(
        self, session: Session, shuffled: ShuffledScenarios, options: Options, names: list[str]
    ) -> None:
        self._session, self._shuffled, self._options = session, shuffled, options
        self._board = Scoreboard(options, shuffled, names)
        self._done = dict.fromkeys(names, 0)
        self.running, self.units = names, 0

    def advance(self, units: int) -> None:
        """Bring all who are running up to so many units."""
        if units > self.units:
            self._session.add_scenarios(self._shuffled.part(self.units, units).scenarios)
        self.units, done = units, self._done
        for start in sorted({done[name] for name in self.running} - {units}):
            names = [name for name in self.running if done[name] == start]
            positions = self._shuffled.positions(start, units)
            self._board.add(self._session.trials(names, positions), names, positions)
            done |= dict.fromkeys(names, units)

    def await_values(self, step: int) -> None:
        while metric := self._board.lacking:
            if self.units >= min(_PATIENCE, len(self._shuffled)):
                raise InputError(
                    f"The simulator has returned no value for {metric!r} on the first"
                    f" {self.units:,} scenarios. Name another metric; or, if only some trials have"
                    " one, say which, as in `time where success`."
                )
            self.advance(next_look(self.units, len(self._shuffled), step))

    def standings(self, names: list[str]) -> Standings:
        baseline = self._options.baseline
        names = [name for name in self._done if name in names or name == baseline]
        return Standings(self._board.study(names), len(self._done))

    def decide(self) -> bool:
        """Drop those that are out, and say whether the race goes on."""
        standings = self.standings(self._without_broken(self.running))
        is_over = standings.is_settled or self.units == len(self._shuffled)
        if is_over and len(standings.study.candidates) < len(self._done):
            # The report judges all trials together, and that can call a candidate back.
            standings = self.standings(self._without_broken(list(self._done)))
            is_over = standings.is_settled or self.units == len(self._shuffled)
        kept = set(self._without_broken(standings.running))
        running = [name for name in self._done if name in kept]
        for name in (name for name in self.running if name not in running):
            why = standings.out.get(name, "It raises an error in every trial.")
            when = f"{self.units:,} {plural(self._unit, self.units)}"
            self._session.console.print(f"{name} is out after {when}. {why}")
        self.running = running
        self._session.status(f"{len(running):,} of {len(self._done):,} running")
        return not is_over or any(self._done[name] < self.units for name in running)

    def _without_broken(self, names: list[str]) -> list[str]:
        """Without those whose every trial has raised."""
        done, errors, starts = self._done, self._board.errors, self._shuffled.starts
        sound = [n for n in names if done[n] < _PATIENCE or errors[n] < starts[done[n]]]
        return sound or names

    @property
    def _unit(self) -> str:
        return "cluster" if self._options.cluster else "scenario"
