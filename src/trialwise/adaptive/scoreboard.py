"""Trials as they come from a simulator, measured once each and ready for inference."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from trialwise.adaptive.shuffling import ShuffledScenarios, codes_of
from trialwise.errors import InputError
from trialwise.formulas import UnknownColumnError
from trialwise.options import Options
from trialwise.runs.session import Session
from trialwise.stats.arrays import Codes
from trialwise.study.study import Study, fit_all
from trialwise.tables.batches import Batch
from trialwise.tables.gathering.inputs import open_inputs
from trialwise.tables.gathering.paths import locate
from trialwise.tables.measuring.measuring import Measuring
from trialwise.tables.plan import check_limits, make_plan
from trialwise.tables.table import Table
from trialwise.tables.trials import Trials, concatenate


def search_options(**keywords: Any) -> tuple[Options, dict[str, Any]]:
    """The options of `analyze` that steer a search: checked, and as a folder stores them."""
    options = Options.of(**keywords)
    if not (options.maximize or options.minimize or options.require):
        raise InputError("Name a metric with `maximize`, `minimize` or `require`.")
    values = {name: getattr(options, name) for name in keywords}
    return options, {name: value for name, value in values.items() if value}


def pin_plan(session: Session, key: str, asked: Mapping[str, Any]) -> None:
    """Record what steers the search, and refuse to resume one that was steered otherwise."""
    with session.refusing():
        stored = session.record.get(key, {})
        session.save(record=session.record | {key: asked})
        now = session.record[key]
        for name in sorted({*now, *stored}) if stored else ():
            if now.get(name) != stored.get(name):
                raise InputError(
                    f"The trials in {session.folder} were chosen with another `{name}`, and"
                    " changing it after a look would void the verdicts. Choose a new folder."
                )


class Scoreboard:
    """Reading the whole table again after each round would take longer than a quick simulator."""

    def __init__(self, options: Options, shuffled: ShuffledScenarios, names: Sequence[str]) -> None:
        self._options, self._names = options, {name: code for code, name in enumerate(names)}
        roles = {"task": options.task, "scenario": ("scenario",), "cluster": options.cluster}
        self._codes = {role: codes_of(shuffled.scenarios, by) for role, by in roles.items() if by}
        self._labels = {"candidate": pl.Series(names, dtype=pl.String)} | {
            role: pl.int_range(codes.max() + 1, eager=True).cast(pl.String)
            for role, codes in self._codes.items()
        }
        self._parts: list[Trials] = []
        self._measuring: Measuring | None = None
        self.errors = dict.fromkeys(names, 0)
        """How many of each candidate's trials raised."""

    def add(self, rows: pl.DataFrame, names: Sequence[str], positions: range) -> None:
        """What `Session.trials` gave for these names and positions."""
        measuring = self._measuring or self.begin(rows)
        columns, blank = measuring.plan.columns, pl.Series([None] * len(rows), dtype=pl.Float64)
        cells = {name: rows.get_column(name, default=blank) for name in columns}
        batch = Batch(self._source, {c: c for c in columns}, cells, np.arange(len(rows)) + 1)
        candidates = np.array([self._names[name] for name in names], np.int32)
        keys: dict[str, Codes] = {"candidate": candidates.repeat(len(positions))}
        for role, codes in self._codes.items():
            keys[role] = np.tile(codes[positions.start : positions.stop], len(names))
        self._parts.append(replace(measuring.measure(batch), keys=keys, labels=self._labels))
        if rows["error"].count():
            for name in rows.filter(pl.col("error").is_not_null())["candidate"]:
                self.errors[name] += 1

    @property
    def lacking(self) -> str | None:
        """A metric that no trial has a value for yet."""
        assert self._measuring is not None
        readers = self._measuring.readers
        return next((r.metric.text for r in readers if not (r.has_value or r.metric.where)), None)

    def study(self, names: Sequence[str]) -> Study:
        """Of these candidates' trials so far."""
        assert self._measuring is not None
        self._parts = [trials := concatenate(self._parts)]
        if len(names) < len(self._names):
            trials = trials.filter(
                np.isin(trials.keys["candidate"], [self._names[name] for name in names])
            )
        plan, measures = self._measuring.plan, self._measuring.measures()
        check_limits(plan.requirements, measures)
        table = Table(
            options=plan.options, measures=measures, contents=trials, requirements=plan.requirements
        )
        return Study(table, fit_all(table))

    def begin(self, rows: pl.DataFrame) -> Measuring:
        """Find the metrics among the columns of these trials."""
        if not rows["error"].has_nulls():
            raise InputError(
                f"All of the first {len(rows):,} trials raised, the first with {rows['error'][0]}."
                " Mend that and run again."
            )
        try:
            plan = make_plan(replace(self._options, candidate="candidate"), rows.columns)
        except UnknownColumnError as error:
            raise InputError(f"The simulator does not return that metric. {error}") from None
        self._source = open_inputs(locate(rows), Options(), None).parts[0].source
        self._source.name = "The simulator's results"
        self._measuring = Measuring(plan)
        self._measuring.codebooks.clear()  # The labels' codes are known from the positions.
        return self._measuring
