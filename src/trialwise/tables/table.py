"""A table of trials: opened at once, and read when first needed."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from trialwise.cells import Cells
from trialwise.errors import InputError, suggest
from trialwise.formulas import Names, UnknownColumnError
from trialwise.metrics import Measure
from trialwise.options import Options
from trialwise.tables.exposure import open_event_log
from trialwise.tables.gathering.inputs import Inputs, open_inputs
from trialwise.tables.gathering.paths import locate
from trialwise.tables.gathering.wide import candidate_columns, lengthen
from trialwise.tables.labels import Codebook, Levels
from trialwise.tables.listing import listing
from trialwise.tables.measuring.absent import absent_trials, may_add_rows, with_planned
from trialwise.tables.measuring.account import Account, copies
from trialwise.tables.measuring.reading import Reading
from trialwise.tables.plan import Plan, check_limits, make_plan
from trialwise.tables.reduction.blocks import to_cells
from trialwise.tables.reduction.reducing import Reducer, ranked
from trialwise.tables.rows import as_frame, id_column, link_columns
from trialwise.tables.threads import ahead
from trialwise.tables.trials import Trials, concatenate

MOST_EXPERIMENTS = 200


def open_table(source: Any, options: Options) -> "Table":
    """Open files or frames as one table, and check the options against its columns.

    >>> trials = pl.DataFrame({"policy": ["a", "a", "b"], "success": ["yes", "no", "yes"]})
    >>> table = open_table(trials, Options.of(candidate="Policy", maximize="success"))
    >>> table.measures[0].kind, list(table.cells().blocks)
    ('probability', ['a', 'b'])
    """
    if options.exposure is not None:
        return Table(*open_event_log(source, options))

    def fits(header: Sequence[str]) -> bool:
        try:
            return bool((candidate_columns if options.wide else make_plan)(options, header))
        except UnknownColumnError:
            return False
        except InputError:  # The options are at fault, whichever row is the header.
            return True

    inputs = open_inputs(locate(source), options, fits if _names_metric(options) else None)
    if not _names_metric(inputs.options):
        given = source if isinstance(source, list | tuple) else [source]
        raise listing(inputs, [str(item) for item in given if isinstance(item, str | os.PathLike)])
    if not inputs.columns:
        raise InputError(f"{inputs.name} is an empty table. Give one with a row for each trial.")
    if options.wide:
        inputs = lengthen(inputs)
    try:
        plan = make_plan(inputs.options, inputs.columns)
    except UnknownColumnError as error:
        raise InputError(f"{inputs.name}: {error}") from None
    inputs.require(plan.columns)
    return Table(inputs, plan, Account())


def _names_metric(options: Options) -> bool:
    return bool(options.maximize or options.minimize or options.require)


def input_paths(source: Any, options: Options) -> list[Path]:
    """Every file that `open_table` would read."""
    scales = None if isinstance(options.normalize, Mapping) else options.normalize
    tables = [table for table in (source, options.exposure, scales) if table is not None]
    entries = [entry for table in tables for entry in locate(table)]
    return [entry.item for entry in entries if isinstance(entry.item, Path)]


@dataclass(frozen=True)
class _Contents:
    cells: Cells
    measures: tuple[Measure, ...]
    height: int
    account: Account


class Table:
    """Trials from any source, as sums for each cell or as rows."""

    def __init__(self, inputs: Inputs, plan: Plan, earlier: Account) -> None:
        self._inputs, self._plan, self._earlier = inputs, plan, earlier
        self.columns = inputs.columns
        self.requirements = plan.requirements
        self.pick = plan.pick
        """The coefficient of each metric in the pick, turned so that higher is better."""

    @cached_property
    def options(self) -> Options:
        """With the files' defaults, and with columns and baseline as the table spells them."""
        options = self._plan.options
        if options.baseline is None or options.by is not None:
            return options
        return replace(options, baseline=self._find(options.baseline, list(self.cells().blocks)))

    @property
    def measures(self) -> tuple[Measure, ...]:
        return self._contents.measures

    @property
    def height(self) -> int:
        """The number of rows that count."""
        return self._contents.height

    def cells(self) -> Cells:
        return self._contents.cells

    def rows(self, extra: Sequence[str] = ()) -> pl.DataFrame:
        """The rows that count, sorted by labels and then by values.

        Columns are candidate, task, scenario and cluster (if in use), weight, trial, then y0, x0,
        y1, ... by the position of the measure, and e0, e1, ... for the `extra` columns.
        """
        extra = [Names(self.columns)[name] for name in extra]
        ids = None if self._plan.options.scenario else id_column(self.columns)
        reading = Reading(self._inputs, self._plan)
        parts, batches = zip(*reading.trials([*extra, *filter(None, [ids])]), strict=True)
        return as_frame(*self._complete(parts, reading), batches, ids, extra)

    @cached_property
    def links(self) -> tuple[str, ...]:
        """The columns that look like a video, a log or a URL."""
        return link_columns(self._inputs, self._plan.columns)

    def split(self) -> dict[str, "Table"]:
        """A table for each experiment that `by` names."""
        options = self._plan.options
        assert options.by is not None
        book = Codebook("experiment", [options.by])
        for batch in Reading(self._inputs, self._plan).batches([options.by]):
            book.encode(batch)
            if book.size > MOST_EXPERIMENTS:
                raise InputError(
                    f"Column {options.by!r} names more than {MOST_EXPERIMENTS} experiments, which "
                    "is the limit. If they are parts of one study, give it as --task."
                )
        plan = replace(self._plan, options=replace(options, by=None))
        return {
            label: Table(
                self._inputs, replace(plan, experiment=(options.by, spellings)), self._earlier
            )
            for label, spellings in book.spellings(options.case).items()
        }

    @cached_property
    def caveats(self) -> tuple[str, ...]:
        account = self._contents.account
        return (*self._inputs.notes, *account.caveats(), *copies(self.provenance["inputs"]))

    @cached_property
    def provenance(self) -> dict[str, Any]:
        return self._contents.account.provenance()

    @cached_property
    def _contents(self) -> _Contents:
        options, earlier = self._plan.options, self._earlier
        account = Account(left_out=earlier.left_out.copy(), notes=list(earlier.notes))
        reading = Reading(self._inputs, self._plan, account)
        reducer = Reducer(independent=not (options.scenario or options.cluster))
        if may_add_rows(options):
            trials, levels = self._complete([trials for trials, _ in reading.trials()], reading)
            reducer.add(trials, len(trials))
        else:
            pieces = reading.trials()
            for trials, _ in ahead(pieces) if self._inputs.large else pieces:
                reducer.add(trials, reading.cells_at_most())
            levels = reading.levels()
        totals, scatter = reducer.finish(levels)
        measures = tuple(g.measure(self._plan.maximize(g.metric)) for g in reading.gauges)
        check_limits(self.requirements, measures)
        if earlier.used:  # What was read here is a join of those files.
            account.used, account.read = earlier.used, earlier.read
        account.notes += reading.notes() + [note for g in reading.gauges for note in g.caveats()]
        cells = to_cells(totals, [measure.text for measure in measures], levels, scatter)
        return _Contents(cells, measures, reducer.rows, account)

    def _complete(
        self, parts: Sequence[Trials], reading: Reading
    ) -> tuple[Trials, dict[str, Levels]]:
        """All trials, coded in the order of their labels, followed by those that are absent."""
        options = self._plan.options
        levels = with_planned(reading.levels(), options)
        trials = ranked(concatenate(parts), levels)
        if may_add_rows(options) and (absent := absent_trials(trials, levels, reading, options)):
            trials = concatenate([trials, absent])
        return trials, {role: of_role.in_order() for role, of_role in levels.items()}

    def _find(self, baseline: str, candidates: list[str]) -> str:
        """The candidate of this name, in any letter case; or of this value, as 2 is for 2.0."""
        if baseline in candidates:
            return baseline
        by_value = {name.removesuffix(".0"): name for name in candidates}
        if found := Names(candidates).get(baseline) or by_value.get(baseline.removesuffix(".0")):
            return found
        place = self._inputs.name
        if self._plan.experiment:
            place += f", experiment {self._plan.experiment[1][0]!r}"
        raise InputError(
            f"{place}: the baseline {baseline!r} is no candidate. {suggest(baseline, candidates)}"
        )
