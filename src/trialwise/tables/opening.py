"""From a source and options to the inputs, and a plan that fits their columns."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from trialwise.errors import InputError, NoTrials
from trialwise.formulas import UnknownColumnError, fold
from trialwise.options import Options
from trialwise.tables.exposure import open_event_log
from trialwise.tables.gathering.inputs import Inputs, open_inputs
from trialwise.tables.gathering.paths import locate
from trialwise.tables.gathering.patterns import FIELD
from trialwise.tables.gathering.run_columns import has_run_columns, lengthen_runs
from trialwise.tables.gathering.wide import candidate_columns, lengthen
from trialwise.tables.listing import no_metric_error
from trialwise.tables.measuring.account import Account
from trialwise.tables.plan import ReadingPlan, make_plan


def open_planned(source: Any, options: Options) -> tuple[Inputs, ReadingPlan, Account]:
    """The inputs, the plan, and an account of what had to be read to make them."""
    if options.exposure is not None:
        return open_event_log(source, options)

    def fits_as_it_is(header: Sequence[str]) -> bool:
        try:
            return bool((candidate_columns if options.wide else make_plan)(options, header))
        except UnknownColumnError:
            return False
        except InputError:  # The options are at fault, whichever row is the header.
            return True

    def fits(header: Sequence[str]) -> bool:
        return fits_as_it_is(header) or has_run_columns(options, header)

    is_pattern = any(map(FIELD.search, options.wide))
    is_known = is_pattern or _names_metric(options)
    inputs = open_inputs(locate(source), options, fits if is_known else None)
    is_export = has_run_columns(options, inputs.columns)
    if is_pattern or (is_export and not (is_known and fits_as_it_is(inputs.columns))):
        inputs = lengthen_runs(inputs)
    if not _names_metric(inputs.options):
        given = source if isinstance(source, list | tuple) else [source]
        inputs = replace(inputs, options=replace(inputs.options, wide=options.wide))
        paths = [str(item) for item in given if isinstance(item, str | os.PathLike)]
        raise no_metric_error(inputs, paths)
    if not inputs.columns:
        raise NoTrials(f"{inputs.name} is an empty table. Give one with a row for each trial.")
    if inputs.options.wide:
        inputs = lengthen(inputs)
    try:
        plan = make_plan(inputs.options, inputs.columns)
    except UnknownColumnError as error:
        raise InputError(f"{inputs.name}: {error}") from None
    inputs.require(plan.columns, plan.measured)
    if not plan.fills_gaps:
        inputs = replace(inputs, incomplete=inputs.incomplete + inputs.no_result)
    return *_with_seed(inputs.bundled(), plan), Account()


def _names_metric(options: Options) -> bool:
    return bool(options.maximize or options.minimize or options.require)


def _with_seed(inputs: Inputs, plan: ReadingPlan) -> tuple[Inputs, ReadingPlan]:
    """A seed column is tried as the cluster, if nothing says what the independent unit is."""
    options = plan.options
    busy = {*plan.labels, *plan.measured, plan.weight, options.by, options.step}
    seeds = [n for n in inputs.columns if fold(n).replace(".", " ").split()[-1:] == ["seed"]]
    seeds = [name for name in seeds if fold(name) == "seed"] or seeds
    seeds = [name for name in seeds if name not in busy and inputs.is_scalar(name)]
    if len(seeds) != 1 or not options.leaves_open("cluster") or inputs.run or options.wide:
        return inputs, plan
    if options.scenario:
        note = (
            f"Column {seeds[0]!r} has no role. If trials with one seed share a trained policy, "
            f"give `cluster={seeds[0]!r}`; if not, `cluster=[]` ends this caveat."
        )
        return replace(inputs, notes=(*inputs.notes, note)), plan
    options = replace(options, cluster=(seeds[0],))
    return inputs, replace(plan, options=options, seed_is_tentative=True)


def input_paths(source: Any, options: Options) -> list[Path]:
    """Every file that `open_table` would read."""
    scales = None if isinstance(options.normalize, Mapping) else options.normalize
    tables = [table for table in (source, options.exposure, scales) if table is not None]
    entries = [entry for table in tables for entry in locate(table)]
    return [entry.item for entry in entries if isinstance(entry.item, Path)]
