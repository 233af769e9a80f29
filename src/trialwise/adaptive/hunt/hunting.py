"""`hunt`: the two stages, run on a simulator and kept in a run folder."""

import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from trialwise.adaptive.hunt.estimation import is_precise, sample_until
from trialwise.adaptive.hunt.findings import Stage, describe_modes
from trialwise.adaptive.hunt.inputs import Inputs
from trialwise.adaptive.hunt.margin import Margin
from trialwise.adaptive.hunt.modes import Modes
from trialwise.adaptive.hunt.search import Search
from trialwise.errors import InputError
from trialwise.options import seed_of
from trialwise.runs.candidates import name_candidates
from trialwise.runs.files import locked
from trialwise.runs.session import SEARCH, Session, open_run
from trialwise.runs.trials import Simulator
from trialwise.stats.arrays import Array
from trialwise.tables.run_folder import MANIFEST, PART, SCENARIOS, read_manifest

RATIO = "likelihood_ratio"
LEAST_BUDGET = 100
"""Calls. Fewer could not feed both stages."""


def hunt(
    simulate: Simulator,
    candidates: Mapping[Any, Any] | Iterable[Mapping[str, Any]],
    inputs: Mapping[Any, Any],
    *,
    out: str | os.PathLike[str],
    fails: str,
    within: float = 0.1,
    budget: float = 50_000,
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
    """Measure the probability of a rare failure, and find the ways in which it happens.

    A search finds where the candidates fail. Importance sampling from a frozen mixture then
    estimates each risk as the mean of likelihood ratio times failure, on scenarios that all
    candidates share. A small, isolated region of failures can escape any search. Called again,
    `hunt` resumes, or goes on to a smaller `within` or a larger `budget`.

    Parameters
    ----------
    simulate
        ``simulate(settings, scenario, rng)`` as for `run`, or a `Command`. `scenario` is a dict
        with a value of each input.
    candidates
        Settings by name, ``{"v1": {"gain": 1}}``, or a grid, ``{"gain": [1, 2]}``.
    inputs
        For each name: a distribution of SciPy's or ours, categories with their probabilities, or
        a constant. A tuple of names takes a ``scipy.stats.multivariate_normal``. Up to 100 may be
        random.
    out
        The folder. Its trials are the final sample, and the search's are in `_search`.
    fails
        The failure, as a condition on what the simulator returns, such as ``"miss_ft < 500"``.
        A yes or no also works, if sampling at three times the inputs' spread can hit it.
    within
        Stop once each risk's standard error is this share of it. The 95% interval reaches about
        twice as far on each side.
    budget
        The most calls of the simulator for each candidate. The search may use up to 80% of them.
    workers, scheduler, timeout, watch, note, force, progress
        As for `run`.
    batch
        Call a vectorised `simulate` on at most this many scenarios at once.
    rng
        Seed of the whole hunt, or a generator to draw one from.

    Returns
    -------
    pathlib.Path
        The folder. `analyze` needs no options for it, and fills `Analysis.modes`.

    Examples
    --------
    >>> import trialwise as tw
    >>> from scipy.stats import norm
    >>> def simulate(settings, scenario, rng):
    ...     return {"margin": settings["strength"] - scenario["load"]}
    >>> folder = tw.hunt(simulate, {"beam": {"strength": 147.5}}, {"load": norm(100, 10)},
    ...                  out="hunt", fails="margin < 0", workers=1, progress=False)
    >>> low, high = tw.analyze(folder).estimates.select("low", "high").row(0)
    >>> bool(low < norm.sf(4.75) < high)
    True

    References
    ----------
    Cornuet, Marin, Mira and Robert (2012), Adaptive multiple importance sampling.
    Hesterberg (1995), Weighted average importance sampling and defensive mixture distributions.
    """
    space, settings = Inputs(inputs), name_candidates(candidates)
    _check(fails, within, budget)
    within, budget = float(within), int(budget)
    seed = seed_of(rng)
    _set_aside_if_cut_short(Path(out).expanduser(), budget)
    with open_run(
        simulate,
        out,
        kind="hunt",
        workers=workers,
        scheduler=scheduler,
        batch=batch,
        timeout=timeout,
        rng=seed,
        watch=watch,
        force=force,
        progress=progress,
        hidden=[RATIO],
        probe=False,  # Its calls would overrun the budget.
    ) as session:
        with session.refusing():
            plan = _plan(session, fails, list(settings), within, budget)
        session.add_candidates(settings)
        session.save(defaults={"minimize": [fails], RATIO: RATIO, "conditions": []}, note=note)
        driver = _Driver(space, plan["candidates"], fails)
        search_rng, sample_rng = np.random.default_rng(seed).spawn(2)

        with session.stage(SEARCH) as stage:
            stage.add_candidates(settings)
            stage.status("searching")
            search = Search(
                lambda points: driver.margins(stage, points),
                len(space.random),
                search_rng,
                space.categories,
            )
            cut_short = search.run(plan["budget"], plan["within"])
            modes = Modes(search.regions)
            if len(probes := modes.probes()[: plan["budget"] // 10]):
                driver.margins(stage, probes)
        searched = driver.take(SEARCH)

        session.save(record={"plan": plan})
        session.status("estimating")
        _, ratios, failed = sample_until(
            lambda points, ratios: driver.margins(session, points, ratios) < 0,
            search.proposal(),
            sample_rng,
            within=within,
            allowance=max(budget - len(searched.points), 1),
            least=len(session.scenarios),
        )
        sampled = driver.take("")
        precise = is_precise(ratios, failed, within)
        result = {
            "within": within,
            "budget": budget,
            "search_calls": len(searched.points),
            "has_margin": len(np.unique(searched.margins[~np.isnan(searched.margins)])) > 2,
            "cut_short": list(compress(driver.names, cut_short)),
            "imprecise": list(compress(driver.names, ~precise)),
            "modes": describe_modes(modes, space, driver.names, searched, sampled, ratios),
        }
        session.save(record={"plan": plan, "result": result})
        session.finish()
    return session.folder


class _Driver:
    """Runs every candidate on points of standard normal space, and remembers their margins."""

    def __init__(self, space: Inputs, names: list[str], fails: str) -> None:
        self.names, self._space, self._fails = names, space, fails
        self._margin: Margin | None = None
        self._rounds: list[tuple[Array, Array]] = []

    def margins(self, session: Session, points: Array, ratios: Array | None = None) -> Array:
        """A row for each point, and a column for each candidate."""
        scenarios = self._space.scenarios(points)
        if ratios is not None:
            scenarios = scenarios.hstack([pl.Series(RATIO, ratios)])
        positions = session.add_scenarios(scenarios)
        self._margin = self._margin or self._read_margin(session, positions)
        trials = session.trials(self.names, positions)
        margins = self._margin(trials).reshape(len(self.names), -1).T
        self._rounds.append((points, margins))
        return margins

    def take(self, folder: str) -> Stage:
        """The rounds since the last call."""
        points, margins = map(np.vstack, zip(*self._rounds, strict=True))
        self._rounds = []
        return Stage(folder, points, margins)

    def _read_margin(self, session: Session, positions: range) -> Margin:
        # A misspelt name should not cost a whole round of a slow simulator.
        for some in (positions[:2], positions):
            trials = session.trials(self.names, some)
            if trials["error"].has_nulls():
                margin = Margin(self._fails, trials)
        if not trials["error"].has_nulls():
            raise InputError(
                f"All {len(trials):,} trials raised, the first with {trials['error'][0]}. Mend"
                f" that, also for inputs far in their tails, and run again. The errors are"
                f" in {session.folder}."
            )
        margin.check(trials)
        return margin


def _check(fails: Any, within: Any, budget: Any) -> None:
    if not isinstance(fails, str) or not fails.strip():
        raise InputError(f"`fails` is {fails!r:.60}. Give a condition as text, as in 'margin < 0'.")
    if not isinstance(within, Real) or not 0 < float(within) < 1:
        raise InputError(f"`within` is {within!r}. Give a share between 0 and 1, as 0.1 for 10%.")
    if not (
        isinstance(budget, Real) and float(budget).is_integer() and float(budget) >= LEAST_BUDGET
    ):
        raise InputError(f"`budget` is {budget!r}. Give a whole number, {LEAST_BUDGET} or more.")


def _plan(
    session: Session, fails: str, names: list[str], within: float, budget: int
) -> dict[str, Any]:
    """What steers the search. It is fixed once that ends, so that the proposal stays frozen."""
    asked = {"fails": fails, "candidates": names, "within": within, "budget": budget}
    plan: dict[str, Any] = session.record.get("plan", asked)
    if plan["fails"] != fails or set(plan["candidates"]) != set(names):
        raise InputError(
            f"The sample in {session.folder} was designed for {plan['fails']!r} and the candidates"
            f" {plan['candidates']}, and could miss other failures. Choose a new folder."
        )
    return plan


def _set_aside_if_cut_short(folder: Path, budget: int) -> None:
    """A larger budget lets a search go on, and then the old sample no longer fits the proposal."""
    manifest = read_manifest(folder)
    result = manifest.record.get("result") if manifest and manifest.kind == "hunt" else None
    if result and result["cut_short"] and budget > result["budget"]:
        with locked(folder):
            (aside := folder / f"_budget-{result['budget']}").mkdir(exist_ok=True)
            parts = [path.name for path in folder.iterdir() if PART.fullmatch(path.name)]
            for name in [*parts, SEARCH, SCENARIOS, MANIFEST]:
                if (folder / name).exists():
                    (folder / name).replace(aside / name)
