"""Candidates and scenarios that a study under a budget knows of before they have any row."""

import os
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from trialwise.errors import InputError
from trialwise.formulas import ColumnNames
from trialwise.options import Options
from trialwise.tables.labels import JOINT
from trialwise.tables.trials import Outcomes, Trials, concatenate


def entrants(options: Options, seen: Iterable[str] = ()) -> list[str]:
    """The candidates that the options name. One text may list them with commas."""
    names = list(options.candidates)
    if len(names) == 1 and names[0] not in seen:
        names = [name.strip() for name in names[0].split(",") if name.strip()]
    is_new = options.baseline is not None and not ColumnNames(names).get(options.baseline)
    return [*names, *[str(options.baseline)] * is_new]


def with_entrants(trials: Trials, options: Options) -> Trials:
    """With a row that counts for nothing, for each of those candidates that has none."""
    if not (names := entrants(options, trials.labels.get("candidate", ()))):
        return trials
    if "candidate" not in trials.keys:
        raise InputError("Name the column that says whose trial each row is, with `candidate`.")
    seen = ColumnNames([name.removesuffix(".0") for name in trials.labels["candidate"]])
    if not (absent := [name for name in names if not seen.get(name.removesuffix(".0"))]):
        return trials
    blank = trials.take(np.zeros(len(absent), int))
    nothing = np.full(len(absent), np.nan), np.zeros(len(absent), bool)
    blank = replace(blank, outcomes=[Outcomes(nothing[0], o.x, nothing[1]) for o in blank.outcomes])
    details = trials.details
    if details is not None:
        details = pl.concat([details, details.clear(len(absent))])
    both = replace(concatenate([trials, blank]), labels=trials.labels, details=details)
    return both.relabel(candidate=pl.concat([trials.text("candidate"), pl.Series(absent)]))


def scenario_pool(options: Options) -> list[str]:
    """The labels of the scenarios to draw from, as the table of trials would spell them."""
    given = options.scenarios
    if given is None:
        return []
    if isinstance(given, Iterable) and not (isinstance(given, str) or hasattr(given, "columns")):
        return list(dict.fromkeys(map(str, given)))
    if not isinstance(given, str | os.PathLike) and not hasattr(given, "columns"):
        raise InputError(f"`scenarios` is {given!r}. Give a list of labels, or a table of them.")
    from trialwise.tables.read_frame import read_frame

    pool = read_frame(given)
    names = ColumnNames(pool.columns)
    if absent := [name for name in options.scenario if not names.get(name)]:
        raise InputError(
            f"The table of `scenarios` has no column {absent[0]!r}. Name its columns as in the log."
        )
    labels = pl.concat_str([names[name] for name in options.scenario], separator=JOINT)
    return pool.select(labels).to_series().drop_nulls().unique(maintain_order=True).to_list()
