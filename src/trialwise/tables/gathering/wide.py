"""A table with a column for each candidate, read as one with a row for each trial."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from trialwise.errors import InputError
from trialwise.formulas import ColumnNames, fold
from trialwise.grammar import unknown_names
from trialwise.options import Options
from trialwise.tables.gathering.inputs import ROW, Inputs, Part
from trialwise.tables.gathering.layout import CANDIDATE, FILE
from trialwise.tables.read.sources import UNNAMED


def candidate_columns(options: Options, columns: Sequence[str]) -> list[str]:
    """The columns that `wide` names, or matches with a `*` among those that have no other job."""
    names = ColumnNames(columns)
    roles = (*options.scenario, *options.task, *options.cluster, *options.conditions)
    texts = filter(None, (*roles, options.weight, options.by))
    taken = {name for text in texts for name in names.several(text)} | {FILE}
    free = [name for name in columns if name not in taken and not name.startswith(UNNAMED)]
    found = []
    for text in options.wide:
        matches = [name for name in free if "*" in text and fnmatchcase(fold(name), fold(text))]
        found += matches or names.several(text)
    return list(dict.fromkeys(found))


def lengthen(inputs: Inputs) -> Inputs:
    """The metric gives the cells their name. A row is a scenario, unless another is named."""
    options = inputs.options
    candidates = candidate_columns(options, inputs.columns)
    inputs.require(candidates)
    shared = [name for name in inputs.columns if name not in candidates]
    column = options.candidate or CANDIDATE
    values = unknown_names(options.maximize + options.minimize, options.require, shared)
    if len(values) != 1 or ColumnNames(shared).get(column) is not None:
        raise InputError(
            "With `wide`, each of those columns is a candidate and their cells are one "
            "measurement. Leave out `candidate`, and give the cells one new name, as in "
            "`maximize='score'`."
        )
    parts = [
        Part(
            part.source,
            part.spelling | {values[0]: part.spelling[candidate]},
            part.constants | {column: candidate},
        )
        for part in inputs.parts
        for candidate in candidates
    ]
    columns = (column, values[0], *shared)
    if not options.scenario and not options.task and ColumnNames(columns).get(ROW) is None:
        options, columns = replace(options, scenario=(ROW,)), (*columns, ROW)
    return replace(inputs, parts=parts, columns=columns, options=replace(options, candidate=column))
