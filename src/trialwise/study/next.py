"""Under a budget, what is to be run next, and why is each other candidate out?"""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from trialwise.errors import InputError
from trialwise.inference.claims import Claim
from trialwise.inference.design import Design
from trialwise.options import Options
from trialwise.stats.arrays import Codes
from trialwise.study.analysis import SCHEMAS, Analysis, frame
from trialwise.study.comparisons import growth_to_settle
from trialwise.study.elimination import Standings
from trialwise.study.looks import units_spent
from trialwise.study.rows import NextRow
from trialwise.study.study import Study
from trialwise.tables.entrants import entrants, scenario_pool

_NO_TRIALS = "It has no trials yet."


def next_round(study: Study, standings: Standings, selection: pl.DataFrame) -> pl.DataFrame:
    """Those with trials to run, in the order in which to run them, and then the others."""
    out, is_settled = dict(standings.out), standings.is_settled
    if (len(standings.fits) == 1 or study.options.pick) and selection["winner"].any():
        pick, metric, qualified = selection.select("pick", "metric", "qualified").row(0)
        # By `pick`, or by Holm's method, a winner can be shown sooner than by the rule's tests.
        if set(standings.left) <= set(qualified) and len(standings.left) > 1:
            beaten = (name for name in standings.left if name != pick)
            out |= dict.fromkeys(beaten, f"Worse than {pick} on `{metric}`.")
            is_settled = True
    left = [name for name in standings.left if name not in out]
    upcoming = _Round(study, standings, left if is_settled else standings.running, is_settled)
    rows = []
    for name in [*left, *sorted(out, key=lambda name: -upcoming.spent[name])]:
        row: NextRow = {"candidate": name, "trials": 0, "scenarios": [], "remaining": 0}
        row |= {"running": name in left, "units": upcoming.spent[name]}
        row["why"] = out.get(name) or _why_kept(standings, left, name, is_settled)
        rows.append(row | (upcoming.of(name) if name in upcoming.names else {}))
    return frame("next", _in_turn(rows, study.options))


def before_any_trial(options: Options) -> Analysis:
    """The analysis of an empty log, which has nothing but a first round."""
    if not (options.maximize or options.minimize or options.require):
        raise InputError("Name a metric with `maximize`, `minimize` or `require`.")
    first = _shuffled(scenario_pool(options), options.rng)[:1]
    row: NextRow = {"trials": 1, "running": True, "units": 0, "remaining": options.budget}
    row |= {"scenarios": first, "why": _NO_TRIALS}
    rows = [row | {"candidate": name} for name in entrants(options)] or [row]
    frames: dict[str, Any] = {name: frame(name) for name in SCHEMAS}
    frames["next"] = frame("next", _in_turn(rows, options))
    return Analysis(
        options=options,
        measures=(),
        scope="",
        caveats=(),
        provenance={"inputs": [], "rows_read": 0, "rows_left_out": []},
        gate="undecided" if options.require else None,
        unit="cluster" if options.cluster else "scenario" if options.scenario else "trial",
        **frames,
    )


@dataclass(frozen=True)
class _Round:
    """One new unit for all in each task, after those that a candidate lacks."""

    study: Study
    standings: Standings
    names: list[str]
    is_settled: bool

    @cached_property
    def spent(self) -> dict[str, int]:
        return units_spent(self.study)

    def of(self, name: str) -> NextRow:
        study, spent, run = self.study, self.spent[name], self.study.table.run
        if run and run.manifest.kind == "race" and run.manifest.finished:
            return {}
        assert study.options.budget is not None
        room, lacking = study.options.budget - spent, self._lacking(name)
        new = 0 if self.is_settled else self._new_units
        is_behind = spent < max(self.spent[other] for other in self.names)
        if new and is_behind and not lacking:
            new += 1  # It catches up slowly, since it may be out before it is level.
        if study.options.cluster:  # What it lacks lies within clusters, and spends nothing.
            trials = max(min(new, room), bool(lacking))
        else:
            trials = min(len(lacking) + new, room)
        if not trials:
            return {}
        labels = [*lacking, *self._unseen[:new]] if study.options.scenario else []
        row: NextRow = {
            "trials": trials,
            "scenarios": labels if study.options.cluster else labels[:trials],
        }
        wanted = trials if self.is_settled else max(self._forecast(name), trials)
        return row | {"remaining": int(min(wanted, max(room, trials))), "why": self._why(name)}

    def _why(self, name: str) -> str:
        standings = self.standings
        if not self.spent[name]:
            return _NO_TRIALS
        if name in standings.out:
            return "An open requirement refers to it as the baseline."
        if self.is_settled:
            return "It has yet to run what others have."
        if cases := standings.open(name):
            return f"`{cases[0].requirement.text}` is undecided."
        if standings.entered == 1:
            return "No other candidate has a trial yet."
        if not standings.fits:
            return "It keeps level with those that are undecided."
        return f"It could be {'the best' if len(standings.fits) == 1 else 'on the frontier'}."

    def _lacking(self, name: str) -> list[str]:
        """The scenarios, or else tasks, that others have a value for."""
        lacking = self._labels(fit.missing[name].cases for fit in self.study.fits.values())
        if not self.spent[name] and self.study.options.scenario:
            lacking = self._tried
        return _shuffled(lacking, self.study.options.rng)

    @cached_property
    def _designs(self) -> list[Design]:
        return [design for fit in self.study.fits.values() for design in fit.designs.values()]

    @cached_property
    def _tried(self) -> set[str]:
        return self._labels(design.cases.keys for design in self._designs if len(design))

    def _labels(self, cases: Iterable[Codes]) -> set[str]:
        cells = self.study.cells
        labels = cells.scenarios if self.study.options.scenario else cells.tasks
        return {labels[key % len(labels)] for keys in cases for key in keys.tolist()}

    @cached_property
    def _new_units(self) -> int:
        """A unit that reaches across tasks serves them all."""
        if not len(design := max(self._designs, key=len)):
            return 1
        spans_tasks = design.cluster is not None or len(design.cases) > self.spent[design.candidate]
        return 1 if spans_tasks else len(self.study.cells.tasks)

    @cached_property
    def _unseen(self) -> list[str]:
        """The scenarios of the pool, or of rows left blank, that nobody has a value for."""
        options, wholes = self.study.options, [design.whole() for design in self._designs]
        if not options.scenario:
            return []
        blank = self._labels(d.cases.keys[d.cases.sum(d.sums.empty) > 0] for d in wholes)
        pool = set(scenario_pool(options)) - set(self.study.table.labels["scenario"])
        return _shuffled(pool | (blank - self._tried), options.rng)

    def _forecast(self, name: str) -> float:
        """The further units that would settle its questions, if the estimates are the truth."""
        units = [self._for_pair(name, pair) for pair in self.standings.pairs if name in pair]
        for case in self.standings.open(name):
            units.append(self._for_claim(name, case.claim) if case.claim else math.inf)
        return max(units, default=math.inf)

    def _for_pair(self, name: str, pair: tuple[str, str]) -> float:
        standings, levels, ways = self.standings, self.standings.levels, []
        if not standings.is_open(pair):
            return 0.0
        for fit in (self.study.fits[each.measure.text] for each in standings.fits):
            contrast = fit.contrast(*pair)
            if contrast and standings.verdict(fit, *pair) == "undecided":
                growth = growth_to_settle(self.study, fit, name, contrast, 2 * levels.worse)
                ways.append(math.inf if math.isnan(growth) else (growth - 1) * self.spent[name])
        return min(ways, default=math.inf)

    def _for_claim(self, name: str, claim: Claim) -> float:
        alpha, units = self.standings.levels.met, self.spent[name]
        if (claim.value < claim.limit) != claim.below:
            claim = Claim(claim.result, claim.limit, not claim.below, ordinary=True)
            alpha = self.standings.levels.violated
        growth = claim.growth_needed(alpha, units)
        return math.inf if math.isnan(growth) else (growth - 1) * units


def _why_kept(standings: Standings, left: list[str], name: str, is_settled: bool) -> str:
    if not is_settled:
        return "The budget is spent, and it is still in the running."
    if not standings.fits or standings.entered == 1:
        return "Meets every requirement."
    if len(left) == 1:
        return "It is the best."
    if len(standings.fits) > 1:
        return "It is on the frontier."
    if name == left[0]:
        return "It leads, and the others left are within the margin."
    return f"It is within the margin of {left[0]}."


def _in_turn(rows: list[NextRow], options: Options) -> list[NextRow]:
    """A new order for each round, so that drift favours nobody. Those behind go first."""
    seed = options.rng, max(row["units"] for row in rows)
    due = sorted(
        (row for row in rows if row["trials"]),
        key=lambda row: (row["units"], _draw(seed, row.get("candidate"))),
    )
    return due + [row for row in rows if not row["trials"]]


def _shuffled(labels: Iterable[str], seed: int) -> list[str]:
    return sorted(labels, key=lambda label: _draw(seed, label))


def _draw(seed: object, label: object) -> bytes:
    """A random key that stays the same as other labels come and go."""
    return hashlib.blake2b(repr((seed, label)).encode(), digest_size=8).digest()
