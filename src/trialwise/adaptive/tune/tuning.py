"""`tune`: Optuna searches on some scenarios, and a few finalists run on the rest."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from trialwise.adaptive.scoreboard import Scoreboard, pin_plan, search_options
from trialwise.adaptive.shuffling import ShuffledScenarios
from trialwise.adaptive.tune.finalists import Holdout, Score, choose_finalists
from trialwise.adaptive.tune.space import Space
from trialwise.errors import InputError, needs_extra
from trialwise.options import Options, seed_of
from trialwise.runs.arguments import whole_number
from trialwise.runs.candidates import grid_columns, name_candidates
from trialwise.runs.session import SEARCH, Session, open_run
from trialwise.runs.trials import Simulator

BASELINE = "baseline"
_FEWEST_HELD_OUT = 2
"""Units. One alone gives no interval."""
_FIRST_CHECK = 5
"""Units on which the first tries must return the metrics, before any more is spent."""


def tune(
    simulate: Simulator,
    space: Mapping[str, Any],
    scenarios: Any,
    *,
    out: str | os.PathLike[str],
    maximize: str | Sequence[str] = (),
    minimize: str | Sequence[str] = (),
    require: str | Sequence[str] = (),
    tries: int = 100,
    holdout: float = 0.3,
    finalists: int | None = None,
    baseline: Mapping[str, Any] | None = None,
    margin: float | Mapping[str, float] | None = None,
    span: tuple[float, float] | Mapping[str, tuple[float, float]] | None = None,
    missing: float | Mapping[str, float] | None = None,
    task: str | Sequence[str] | None = None,
    cluster: str | Sequence[str] | None = None,
    weight: str | None = None,
    assume_typical: bool = False,
    level: float = 0.95,
    step: int = 4,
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
    """Search for the best settings, and score them on scenarios that the search never saw.

    The best of many tries owes part of its score to luck on the scenarios that chose it. So the
    search sees only some of them, a few finalists run on the rest, and the report rests on those
    trials alone. Called again, `tune` resumes. It needs Optuna: ``pip install 'trialwise[tune]'``.

    Parameters
    ----------
    simulate, scenarios
        As for `run`.
    space
        For each setting: a range such as ``(0.0, 2.0)``, or ``(1, 8)`` for whole numbers; a range
        on a log scale, ``(1e-5, 0.1, "log")``; a list of choices; or a constant.
    out
        The folder. Its trials are the finalists' held-out ones, and the search's are in `_search`.
    maximize, minimize
        The metrics, as for `analyze`. With several, the search is for their frontier.
    require
        Requirements. The search keeps some room to each limit, so that it can be shown to hold.
    tries
        How many settings to propose.
    holdout
        The share of the scenarios that the search does not see.
    finalists
        How many tries run on those. Default: 3 for one metric, and 6 for a frontier.
    baseline
        Today's settings. They run beside the finalists, and requirements may refer to them.
    margin, span, missing, assume_typical, level
        As for `analyze`. A try with a trial that raised is given up, unless `missing` scores it.
    task, cluster, weight
        Columns of the scenarios, as for `analyze`. Clusters are held out whole.
    step
        The tries that are proposed at once, and run side by side.
    workers, scheduler, batch, timeout, watch, note, force, progress
        As for `run`.
    rng
        Seed of the split, the search and the trials, or a generator to draw one from.

    Returns
    -------
    pathlib.Path
        The folder. `analyze` needs no options for it, and each setting is a column of its table.

    Notes
    -----
    Values are rounded to four digits of their range's width. A resume needs the same version of
    Optuna. Once the finalists have run, a changed search is refused: it would have seen the
    held-out scenarios.

    Examples
    --------
    >>> import polars as pl, trialwise as tw
    >>> def simulate(settings, scenario, rng):
    ...     return {"cost": (settings["kp"] - 1.2) ** 2 + rng.exponential(0.1)}
    >>> folder = tw.tune(simulate, {"kp": (0.0, 2.0)}, 20, out="tune", minimize="cost", tries=30,
    ...                  workers=1, progress=False)
    >>> pick = tw.analyze(folder).selection["pick"][0]
    >>> kp = pl.read_parquet(folder / "*.parquet").filter(candidate=pick)["kp"][0]
    >>> abs(kp - 1.2) < 0.1
    True

    References
    ----------
    Bergstra, Bardenet, Bengio and Kegl (2011), Algorithms for hyper-parameter optimization.
    Cawley and Talbot (2010), On over-fitting in model selection and subsequent selection bias in
    performance evaluation.
    """
    searched, seed = Space(space), seed_of(rng)
    asked: dict[str, Any] = {"maximize": maximize, "minimize": minimize, "require": require}
    asked |= {"margin": margin, "span": span, "missing": missing, "level": level}
    asked |= {"task": task, "cluster": cluster, "weight": weight, "assume_typical": assume_typical}
    options, defaults = search_options(**asked, baseline=None if baseline is None else BASELINE)
    if not (metrics := len(options.maximize + options.minimize)):
        raise InputError("Name a metric to tune for, with `maximize` or `minimize`.")
    if not isinstance(baseline, Mapping | None):
        raise InputError(f"`baseline` is {baseline!r:.60}. Give its settings, as {{'kp': 1.0}}.")
    sizes = {"tries": tries, "step": step}
    sizes["finalists"] = (3 if metrics == 1 else 6) if finalists is None else finalists
    sizes = {name: whole_number(name, size, 1) for name, size in sizes.items()}
    seen, unseen = _split(ShuffledScenarios.of(scenarios, options, seed), holdout, options)
    fixed = (
        {} if baseline is None else name_candidates({BASELINE: {**searched.constants, **baseline}})
    )
    with (
        _optuna_study(metrics, seed) as proposer,
        open_run(
            simulate,
            out,
            kind="tune",
            workers=workers,
            scheduler=scheduler,
            batch=batch,
            timeout=timeout,
            rng=seed,
            watch=watch,
            force=force,
            progress=progress,
        ) as session,
    ):
        ranges = {name: str(axis) for name, axis in searched.axes.items()}
        plan = defaults | sizes | {"space": ranges, "holdout": len(unseen), "scenarios": len(seen)}
        if "plan" in session.record:
            pin_plan(session, "plan", plan)
        for name, axis in ranges.items():
            session.console.print(f"Searching {name} {axis}.")
        with session.stage(SEARCH) as stage:
            alpha = (1 - options.level) / (sizes["finalists"] + len(fixed))
            test = Holdout(len(unseen), len(unseen) / len(seen), alpha)
            search = _Search(stage, searched, seen, options, fixed, test)
            for done in range(0, sizes["tries"], sizes["step"]):
                stage.status(f"try {done + 1:,} of {sizes['tries']:,}")
                search.round(proposer, min(sizes["step"], sizes["tries"] - done))
        names = search.finalists(sizes["finalists"])

        # The held-out scenarios are seen from here on, so the search must stay as it was.
        pin_plan(session, "plan", plan)
        session.status("judging the finalists")
        search.enter(session, names)
        said = (
            f"The finalists of {len(search.scores):,} tries on {len(seen.scenarios):,} scenarios"
            f" ran on {len(unseen.scenarios):,} others, and this report rests on those alone."
        )
        session.save(defaults=defaults, note=f"{said} {note}".strip())
        session.run(session.missing([*fixed, *names], session.add_scenarios(unseen.scenarios)))
        session.finish()
    return session.folder


class _Search:
    """Runs proposals on the search's scenarios, and tells Optuna how they did."""

    def __init__(
        self,
        session: Session,
        space: Space,
        shuffled: ShuffledScenarios,
        options: Options,
        fixed: dict[str, Any],
        holdout: Holdout,
    ) -> None:
        self._session, self._space, self._shuffled, self._options = (
            session,
            space,
            shuffled,
            options,
        )
        self._fixed, self._holdout = fixed, holdout
        self._varied: dict[str, dict[str, Any]] = {}
        self._first = pl.DataFrame()
        self.scores: dict[str, Score | None] = {}

    def round(self, proposer: Any, size: int) -> None:
        from optuna.trial import TrialState

        trials, names = [proposer.ask() for _ in range(size)], []
        for trial in trials:
            varied = self._space.suggest(trial)
            names.append(name := next(iter(name_candidates([varied]))))
            self._varied[name] = varied
        if new := [name for name in dict.fromkeys(names) if name not in self.scores]:
            self._score(new)
        for trial, name in zip(trials, names, strict=True):
            if (score := self.scores[name]) is None:
                # Unlike a failed try, a pruned one teaches the search to keep away.
                proposer.tell(trial, state=TrialState.PRUNED)
                continue
            for index, excess in enumerate(score.constraints()):
                trial.set_constraint(str(index), excess)
            proposer.tell(trial, score.losses)

    def enter(self, session: Session, names: list[str]) -> None:
        """Add these tries, and the baseline, to a session."""
        varied = {name: self._varied[name] for name in names}
        shown = varied | {
            name: {key: given[key] for key in self._space.axes if key in given}
            for name, given in self._fixed.items()
        }
        settings = {name: self._space.constants | values for name, values in varied.items()}
        session.add_candidates(self._fixed | name_candidates(settings), grid_columns([], shown))

    def finalists(self, count: int) -> list[str]:
        if scores := {name: score for name, score in self.scores.items() if score}:
            return choose_finalists(scores, count)
        raise InputError(
            "No try has a value for every metric on every scenario: see the trials in"
            f" {self._session.folder}. Mend the simulator, or say what a trial without a value is"
            " worth with `missing`."
        )

    def _score(self, new: list[str]) -> None:
        session, shuffled, names = self._session, self._shuffled, [*self._fixed, *new]
        self.enter(session, new)
        board, positions = (
            Scoreboard(self._options, shuffled, names),
            shuffled.positions(0, len(shuffled)),
        )
        if not self.scores:
            session.add_scenarios(shuffled.scenarios)
            self._first = session.trials(
                names, shuffled.positions(0, min(_FIRST_CHECK, len(shuffled)))
            )
        # A round may lack a column, so the metrics are always looked up in the first trials.
        board.begin(self._first)
        board.add(session.trials(names, positions), names, positions)
        self.scores |= dict.fromkeys(new)
        if board.lacking:
            return
        study = board.study(names)
        is_filled = len(study.options.missing) == len(study.measures)
        for name in new:
            if is_filled or not board.errors[name]:
                self.scores[name] = Score.of(study, name, self._holdout)


def _split(
    shuffled: ShuffledScenarios, holdout: Any, options: Options
) -> tuple[ShuffledScenarios, ShuffledScenarios]:
    """The search's scenarios, and those held out."""
    if not isinstance(holdout, Real) or not 0 < float(holdout) < 1:
        raise InputError(f"`holdout` is {holdout!r}. Give a share between 0 and 1, such as 0.3.")
    held, units = (
        round(float(holdout) * len(shuffled)),
        "clusters" if options.cluster else "scenarios",
    )
    if held < _FEWEST_HELD_OUT or held == len(shuffled):
        raise InputError(
            f"With `holdout` at {holdout:g}, {held} of the {len(shuffled):,} {units} would be"
            f" held out. It takes at least {_FEWEST_HELD_OUT} to judge by, and one for the search."
            f" Give more {units}, or another share."
        )
    return shuffled.part(0, len(shuffled) - held), shuffled.part(
        len(shuffled) - held, len(shuffled)
    )


@contextmanager
def _optuna_study(metrics: int, seed: int) -> Iterator[Any]:
    """A study that minimises so many metrics, and logs nothing."""
    with needs_extra("tune", "Tuning"):
        import optuna
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        sampler = optuna.samplers.TPESampler(seed=seed % 2**32, multivariate=True)
        yield optuna.create_study(directions=["minimize"] * metrics, sampler=sampler)
    finally:
        optuna.logging.set_verbosity(verbosity)
