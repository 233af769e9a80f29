"""A table with a column for each run, as Weights & Biases exports a chart.

Its first column is the step. The others are named `RUN - METRIC`, each followed by two that end in
`__MIN` and `__MAX`. Unless the step is their own, each run has a metric `_step` too. In a grouped
chart, `KEY: VALUE` stands in place of the run.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from trialwise.errors import InputError
from trialwise.formulas import fold
from trialwise.grammar import unknown_names
from trialwise.options import Options
from trialwise.tables.curves.naming import default_step, named_like_steps
from trialwise.tables.gathering.facets import ROLE_OF_KIND, kind_of_field
from trialwise.tables.gathering.inputs import Inputs, Part
from trialwise.tables.gathering.patterns import FIELD, split_paths
from trialwise.tables.native.progress import default_metric
from trialwise.words import listing, plural

RUN = "run name"
_EXTREMES = ("__MIN", "__MAX")
_GROUP = re.compile(r"[\w./]+: .+|Grouped runs")


def has_run_columns(options: Options, columns: Sequence[str]) -> bool:
    """Whether `wide` is a pattern that some column fits; or, without it, this is an export."""
    if not options.wide:
        return bool(_exported(columns))
    patterns = filter(FIELD.search, options.wide)
    return any(any(split_paths(pattern, columns, re.IGNORECASE)) for pattern in patterns)


def _exported(columns: Sequence[str]) -> list[str]:
    """The columns of runs' metrics, if any has its extremes. The others' may have been deleted."""
    known = set(map(fold, columns))
    found = [name for name in columns if " - " in name and not _is_extra(name)]
    is_export = any(all(fold(name + end) in known for end in _EXTREMES) for name in found)
    return found if is_export else []


def _is_extra(column: str) -> bool:
    """Whether an export added it beside a run's metric."""
    return column.upper().endswith((*_EXTREMES, " - _STEP"))


def lengthen_runs(inputs: Inputs) -> Inputs:
    """A part for each run, with the fields of its name as columns."""
    options, exported = inputs.options, _exported(inputs.columns)
    fields = _fields(options.wide, inputs.columns) if options.wide else {n: {} for n in exported}
    if not fields:
        shown = listing([repr(name) for name in exported or inputs.columns], most=3)
        raise InputError(
            f"{inputs.name}: no column fits the pattern {options.wide[0]!r}. There are {shown}."
        )
    apart = {*fields, *exported}
    asked = [*map(fold, (*options.maximize, *options.minimize, *options.require))]
    split = {column: _split(column, asked) for column in apart}
    shared = [name for name in inputs.columns if name not in apart and not _is_extra(name)]
    names = list(dict.fromkeys(name for found in fields.values() for name in found))
    metrics = list(dict.fromkeys(split[column][1] for column in fields))
    columns = [*names, RUN, *shared, *metrics]
    # As with any wide table, the cells may go by a new name.
    new = unknown_names(options.maximize + options.minimize, options.require, columns)
    aliases = new if len(new) == len(metrics) == 1 else []
    runs: dict[str, dict[str, str]] = defaultdict(dict)
    for column in fields:
        run, metric = split[column]
        runs[run] |= dict.fromkeys([metric, *aliases], column)
    parts = []
    for part in inputs.parts:
        part.source.may_hold_summaries = False
        for run, cells in runs.items():
            if own := {name: part.spelling[c] for name, c in cells.items() if c in part.spelling}:
                kept = {name: part.spelling[name] for name in shared if name in part.spelling}
                labels = fields[next(iter(cells.values()))] | {RUN: run}
                parts.append(Part(part.source, kept | own, part.constants | labels))
    notes = [*_grouping_caveat(inputs, list(runs))]
    if passed := [name for name in exported if split[name][0] not in runs]:
        notes.append(
            f"Passed over {len(passed)} {plural('column', len(passed))} that the pattern does not "
            f"fit: {listing([repr(name) for name in passed], most=2)}."
        )
    own_columns = [name for name in shared if name in inputs.parts[0].spelling]
    implied = _implied(options, names, own_columns, metrics)
    roles = [f"{','.join(implied[r])} as {r}" for r in ("task", "cluster") if r in implied]
    return replace(
        inputs,
        parts=parts,
        columns=tuple(dict.fromkeys([*columns, *aliases])),
        options=replace(options, wide=(), **implied),
        notes=(*inputs.notes, *notes),
        roles=(*inputs.roles, *roles),
    )


def _fields(patterns: Sequence[str], columns: Sequence[str]) -> dict[str, dict[str, str]]:
    """For each column that fits a pattern, what the fields stand for."""
    names = [name for name in columns if not _is_extra(name)]
    splits = (
        zip(names, split_paths(pattern, names, re.IGNORECASE), strict=True) for pattern in patterns
    )
    return {name: split[0] for pairs in splits for name, split in pairs if split}


def _split(column: str, asked: Sequence[str]) -> tuple[str, str]:
    """The run and the metric. Either may hold a dash, so a metric that was asked for decides."""
    splits = [(column[: at.start()], column[at.end() :]) for at in re.finditer(" - ", column)]
    named = [(run, metric) for run, metric in splits if any(fold(metric) in text for text in asked)]
    return (named or splits[-1:] or [(column, "value")])[0]


def _grouping_caveat(inputs: Inputs, runs: list[str]) -> Iterator[str]:
    if groups := [run for run in runs if _GROUP.fullmatch(run)]:
        yield (
            f"{inputs.name} has groups of runs, such as {groups[0]!r}. At each step a group shows "
            "the mean of only those runs that logged there, and it counts as one run. For the "
            "spread between runs, export the chart with grouping turned off."
        )
    elif not inputs.options.wide:
        yield (
            f"Each run of {inputs.name} is a candidate. To group them, give a pattern for their "
            "names, as in `wide='{algo}-s{seed} - METRIC'`."
        )


def _implied(
    options: Options, fields: list[str], shared: list[str], metrics: list[str]
) -> dict[str, Any]:
    """The options that the user left open."""
    role_of = {name: ROLE_OF_KIND.get(kind_of_field(name) or "", "candidate") for name in fields}
    given = ",".join([*options.task, *options.cluster, *options.scenario, options.by or ""])
    free = [name for name in fields if name not in f"{given},{options.candidate}".split(",")]
    implied: dict[str, Any] = {
        role: named
        for role in ("task", "scenario", "cluster")
        if options.leaves_open(role) and (named := tuple(n for n in free if role_of[n] == role))
    }
    if options.candidate is None:
        candidates = [name for name in free if role_of[name] == "candidate"] if fields else [RUN]
        implied["candidate"] = ",".join(candidates) or None
    steps = named_like_steps(shared) or [name for name in shared[:1] if metrics != ["value"]]
    if options.step is None and steps:
        implied |= default_step(options, steps[0])
    if fields and options.leaves_open("cluster") and (options.step or "step" in implied):
        implied.setdefault("cluster", (RUN,))
    if not (options.maximize or options.minimize or options.require):
        implied |= default_metric(metrics)
    return implied
