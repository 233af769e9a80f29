"""A table of trials: read once, then filtered and relabelled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import polars as pl

from trialwise.cells import Cells
from trialwise.errors import InputError, suggest
from trialwise.formulas import ColumnNames
from trialwise.metrics import Measure, Requirement
from trialwise.options import Options
from trialwise.stats.arrays import Mask
from trialwise.tables import collecting
from trialwise.tables.collecting import Collector, Reduced
from trialwise.tables.curves.reducing import Curves
from trialwise.tables.details import Details
from trialwise.tables.entrants import with_entrants
from trialwise.tables.gathering.inputs import Inputs
from trialwise.tables.measuring.account import Account
from trialwise.tables.measuring.experiments import by_experiment, experiment_labels
from trialwise.tables.measuring.measuring import Measuring, scores_among
from trialwise.tables.measuring.reading import RowReader
from trialwise.tables.opening import input_paths, open_planned
from trialwise.tables.plan import ReadingPlan, check_limits
from trialwise.tables.reduction.blocks import SINGLE
from trialwise.tables.reduction.reducing import Reducer
from trialwise.tables.rows import as_frame
from trialwise.tables.run_folder import RunFolder
from trialwise.tables.trials import Trials

__all__ = ["Table", "input_paths", "open_table"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Table:
    """Trials from any source, with the questions asked of them and an account of the reading."""

    options: Options
    """With what the files imply, and with columns and baseline as the table spells them."""
    measures: tuple[Measure, ...]
    contents: "Trials | Reduced | dict[str, Table]"
    """The rows; what is kept of too many rows; or with `by`, a table for each experiment."""
    requirements: tuple[Requirement, ...] = ()
    pick: dict[str, float] = field(default_factory=dict)
    """The coefficient of each metric in the pick, turned so that higher is better."""
    columns: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
    provenance: dict[str, Any] = field(default_factory=dict)
    run: RunFolder | None = None
    """The run that all trials come from, if there is one."""
    read_again: Callable[[], "Table"] | None = None
    curves: Curves | None = None
    """With a `step`: the runs, each of which `trials` holds as one."""
    trending: frozenset[str] = frozenset()
    """Metrics that get no verdict, as they follow a column that looks like a step."""
    unfilled: dict[str, frozenset[str]] = field(default_factory=dict)
    """By metric, the candidates with empty rows that were added for another's `missing`."""

    @classmethod
    def of(cls, trials: Trials, measures: Sequence[Measure], options: Options) -> "Table":
        """A table of trials that are at hand, with an outcome for each measure."""
        return cls(options=options, measures=tuple(measures), contents=trials)

    @property
    def incomplete(self) -> tuple[str, ...]:
        """Why trials that should be here are not. If there is a reason, no gate is met."""
        return tuple(self.provenance.get("incomplete", ()))

    @property
    def streamed(self) -> bool:
        """Whether the rows were too many to hold, so that `trials` must read them again."""
        return isinstance(self.contents, Reduced)

    @cached_property
    def trials(self) -> Trials:
        """The rows that count, coded as in `cells`."""
        if isinstance(self.contents, Trials):
            return self.contents
        assert self.read_again, "A table with `by` must be split first."
        return self.read_again().trials

    @property
    def shortlist(self) -> Trials:
        """Rows that include each candidate's worst, at any size."""
        return self.contents.shortlist if isinstance(self.contents, Reduced) else self.trials

    @property
    def labels(self) -> dict[str, pl.Series]:
        """For each role in use, its labels in the order of their codes."""
        return self.shortlist.labels

    @property
    def height(self) -> int:
        """The number of rows that count."""
        return self.contents.height if isinstance(self.contents, Reduced) else len(self.trials)

    def cells(self) -> Cells:
        """The trials as sums for each candidate and unit."""
        return self.contents.cells if isinstance(self.contents, Reduced) else self._cells

    @cached_property
    def _cells(self) -> Cells:
        trials = self.trials
        independent = not {"scenario", "cluster"} & set(trials.keys)
        reducer = Reducer(independent, bounded=bool(self.requirements or self.options.margin))
        reducer.add(replace(trials, details=None), len(trials))
        return reducer.cells([measure.text for measure in self.measures], trials.levels)

    def rows(self) -> pl.DataFrame:
        """The trials as a frame: see `as_frame`."""
        return as_frame(self.trials)

    def filter(self, kept: Mask) -> "Table":
        """The marked rows of `trials`."""
        return replace(self, contents=self.trials.filter(kept))

    def relabel(self, **roles: pl.Series | None) -> "Table":
        """With a new label for each row of `trials` in these roles. None removes a role."""
        return replace(self, contents=self.trials.relabel(**roles))

    def select(self, measure: Measure) -> "Table":
        """With one metric alone."""
        index = [own.text for own in self.measures].index(measure.text)
        trials = self.trials.select(index)
        return replace(self, contents=trials, measures=(measure,), requirements=(), pick={})

    def split(self) -> dict[str, "Table"]:
        """A table for each experiment that `by` names."""
        assert isinstance(self.contents, dict)
        return self.contents


def open_table(source: Any, options: Options, may_stream: bool = True) -> Table:
    """Read files or frames as one table, in one pass. Who will need all rows must not stream.

    >>> trials = pl.DataFrame({"policy": ["a", "a", "b"], "success": ["yes", "no", "yes"]})
    >>> table = open_table(trials, Options.of(candidate="Policy", maximize="success"))
    >>> table.measures[0].kind, list(table.cells().blocks)
    ('probability', ['a', 'b'])
    """
    return _read(*open_planned(source, options), may_stream)


def _read(inputs: Inputs, plan: ReadingPlan, earlier: Account, may_stream: bool) -> Table:
    """Each batch is checked once, and its rows go to their experiments."""
    options, details, account = plan.options, Details.of(inputs, plan), Account()
    reading = RowReader(inputs, plan, account)
    batches = reading.batches(details.columns)
    scales, scores = None, set[int]()
    if options.normalize is not None:  # Only all the raw values tell which metrics are scores.
        batches = iter(held := list(batches))
        scales, scores = scores_among(held, plan, account)
    collectors: dict[str, Collector] = {}
    for label, batch in by_experiment(batches, options):
        if label not in collectors:
            collectors[label] = Collector(Measuring(plan, inputs.error, scales, scores), details)
            reading.codebooks = collectors[label].measuring.codebooks if options.by is None else {}
        collectors[label].add(batch)
        if may_stream and sum(each.held for each in collectors.values()) > collecting.MOST_HELD:
            for each in collectors.values():
                if each.held:
                    each.stream()
    if all(each.is_streaming and each.has_one_seed for each in collectors.values()):
        plain = replace(plan, options=replace(options, cluster=()), seed_is_tentative=False)
        return _read(inputs, plain, earlier, may_stream)  # The sums were taken by seed.
    account.absorb(earlier)

    def again(label: str) -> Table:
        whole = _read(inputs, plan, earlier, may_stream=False)
        return whole if options.by is None else whole.split()[label]

    if options.by is None:
        return _finish(collectors[""], inputs, account, "", partial(again, ""))
    parts = {
        label: _finish(collectors[label], inputs, account, label, partial(again, label))
        for label in experiment_labels(list(collectors), options)
    }
    whole = account.joined([collector.measuring.account for collector in collectors.values()])
    first = next(iter(parts.values()))
    return replace(
        first,
        options=replace(first.options, by=options.by, baseline=options.baseline),
        contents=parts,
        caveats=account.caveats(inputs),
        provenance=whole.provenance(inputs),
        read_again=None,
    )


def _finish(
    collector: Collector, inputs: Inputs, shared: Account, label: str, again: Callable[[], Table]
) -> Table:
    measuring, plan = collector.measuring, collector.measuring.plan
    measures = measuring.measures()
    contents = collector.finish(measures)
    measures = collector.curves.measures if collector.curves else measures
    check_limits(plan.requirements, measures)
    options = replace(plan.options, by=None)
    if "cluster" not in measuring.codebooks and plan.seed_is_tentative:
        options = replace(options, cluster=())
    if collector.curves:
        kept = collector.curves.trials.keys
        options = replace(
            options,
            scenario=options.scenario if "scenario" in kept else (),
            cluster=options.cluster if "cluster" in kept or not options.cluster else (),
        )
    if options.budget and isinstance(contents, Trials):
        contents = with_entrants(contents, options)
    elif options.candidates and not options.budget:
        raise InputError("`candidates` needs a `budget`. To name a column, give `candidate`.")
    if options.scenarios is not None and not (options.budget and options.scenario):
        raise InputError("`scenarios` needs a `budget`, and `scenario` to name their column.")
    if options.baseline is not None:
        place = inputs.name + f", experiment {label!r}" * bool(label)
        labels = (contents if isinstance(contents, Trials) else contents.shortlist).labels
        candidates = labels["candidate"].to_list() if "candidate" in labels else [SINGLE]
        options = replace(options, baseline=_find(options.baseline, candidates, place))
    own = measuring.close()
    account = shared.joined([own])
    provenance = (account if not label else shared.of_part(own)).provenance(inputs)
    return Table(
        options=options,
        measures=measures,
        contents=contents,
        requirements=plan.requirements,
        pick=plan.pick,
        columns=inputs.columns,
        caveats=account.caveats(inputs),
        provenance=provenance,
        run=inputs.run,
        read_again=again if isinstance(contents, Reduced) else None,
        curves=collector.curves,
        trending=frozenset(collector.trending),
        unfilled={reader.metric.text: reader.unfilled for reader in measuring.readers},
    )


def _find(baseline: str, candidates: list[str], place: str) -> str:
    """The candidate of this name, in any letter case; or of this value, as 2 is for 2.0."""
    if baseline in candidates:
        return baseline
    by_value = {name.removesuffix(".0"): name for name in candidates}
    if found := ColumnNames(candidates).get(baseline) or by_value.get(baseline.removesuffix(".0")):
        return found
    raise InputError(
        f"{place}: the baseline {baseline!r} is no candidate. {suggest(baseline, candidates)}"
    )
