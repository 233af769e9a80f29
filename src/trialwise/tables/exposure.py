"""A log of events joined to a second table that holds the exposure."""

import difflib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from trialwise.errors import InputError
from trialwise.formulas import Column, Formula, Names, columns_of, fold
from trialwise.grammar import Metric, unknown_names
from trialwise.options import Options
from trialwise.tables.account import Account
from trialwise.tables.inputs import FILE, Inputs, Part, open_inputs
from trialwise.tables.paths import locate
from trialwise.tables.plan import Plan, make_plan
from trialwise.tables.reading import Reading
from trialwise.tables.sources import UNNAMED, Frame


def open_event_log(source: Any, options: Options) -> tuple[Inputs, Plan, Account]:
    """A row for each group of the shared columns, with all its events and all its exposure."""
    log = open_inputs(locate(source), options, None)
    exposure = open_inputs(
        locate(options.exposure),
        Options(decimal=options.decimal, case=options.case, keep_summaries=options.keep_summaries),
        None,
    )
    if not (options.maximize or options.minimize or options.require):
        raise InputError("With --exposure, name a rate, as in --minimize 'crashes per miles'.")
    log, exposure = _count_rows(log, exposure.columns), _respell(exposure, Names(log.columns))
    plan = make_plan(log.options, list(dict.fromkeys((*log.columns, *exposure.columns))))
    _check_metrics(plan, log, exposure)
    measured = {
        name for m in plan.metrics for part in (m.value, m.size) for name in columns_of(part)
    }
    shared = [name for name in exposure.columns if name in log.columns and name not in measured]
    shared = [name for name in shared if name != FILE and not name.startswith(UNNAMED)]

    def of_groups(formula: Formula | None) -> bool:
        return set(columns_of(formula)) <= set(exposure.columns) - measured

    filters = {text: formula for text, formula in plan.filters.items() if of_groups(formula)}
    metrics = tuple(
        replace(
            m,
            value=Column(f"events of {m.text}"),
            size=Column(f"exposure of {m.text}"),
            where=m.where if of_groups(m.where) else None,
        )
        for m in plan.metrics
    )
    joined = replace(plan, metrics=metrics, filters=filters)
    sums = [name for m in metrics for part in (m.value, m.size) for name in columns_of(part)]
    wanted = [*joined.columns, *plan.options.conditions, *filter(None, [plan.options.by])]
    carried = [name for name in dict.fromkeys(wanted) if name not in (*shared, *sums)]
    if lacking := [name for name in carried if name not in exposure.columns]:
        raise InputError(
            f"{exposure.name} does not divide the exposure by {lacking[0]!r}. Add that column."
        )

    account = Account()
    counts = [
        Metric(m.text, m.value, where=None if of_groups(m.where) else m.where) for m in plan.metrics
    ]
    in_log = {t: f for t, f in plan.filters.items() if set(columns_of(f)) <= set(log.columns)}
    if mixed := set(plan.filters) - set(filters) - set(in_log):
        raise InputError(f"{mixed.pop()!r} mixes columns of both tables. Give a --where for each.")
    events = _read(log, counts, in_log, shared, account, is_log=True)
    sizes = [Metric(m.text, m.size or 0.0) for m in plan.metrics]
    miles = _read(exposure, sizes, {}, [*shared, *carried], account, is_log=False)
    frame = _join(events, miles, shared, carried, options.case == "merge")
    lines = frame.drop_in_place("line").to_list()
    frame.columns = [*shared, *carried, *sums]
    source = Frame(exposure.name, frame, lines)
    source.unit = exposure.parts[0].source.unit
    part = Part(source, dict(zip(frame.columns, source.columns, strict=True)))
    notes = (*log.notes, *exposure.notes)
    return Inputs([part], tuple(frame.columns), plan.options, notes), joined, account


def _count_rows(log: Inputs, others: Sequence[str]) -> Inputs:
    """In `crashes per miles`, a first word that names no column counts the rows of the log."""
    options, columns = log.options, [*log.columns, *others]
    unknown = unknown_names(options.maximize + options.minimize, options.require, columns)
    new = [
        n
        for n in unknown
        if not difflib.get_close_matches(fold(n), list(map(fold, columns)), cutoff=0.8)
    ][:1]
    parts = [
        replace(part, constants=part.constants | dict.fromkeys(new, "1")) for part in log.parts
    ]
    notes = [
        f"{log.name} has no column {n!r}, so each of its rows counts as one. If a column holds the count, name that."
        for n in new
    ]
    return replace(log, parts=parts, columns=(*log.columns, *new), notes=(*log.notes, *notes))


def _respell(exposure: Inputs, log: Names) -> Inputs:
    parts = [
        replace(part, spelling={log.get(name) or name: own for name, own in part.spelling.items()})
        for part in exposure.parts
    ]
    return replace(exposure, parts=parts, columns=tuple(log.get(n) or n for n in exposure.columns))


def _check_metrics(plan: Plan, log: Inputs, exposure: Inputs) -> None:
    for metric in plan.metrics:
        if not (
            metric.link == "per"
            and set(columns_of(metric.value)) <= set(log.columns)
            and set(columns_of(metric.size)) <= set(exposure.columns)
        ):
            raise InputError(
                f"With --exposure, a metric is events of {log.name} per a column of "
                f"{exposure.name}, such as 'crashes per miles'. {metric.text!r} is not."
            )


def _read(
    inputs: Inputs,
    metrics: list[Metric],
    filters: dict[str, Formula],
    labels: list[str],
    account: Account,
    is_log: bool,
) -> pl.DataFrame:
    """Each row's labels (k0, k1, ...), values (v0, v1, ...) and place."""
    given = inputs.options
    options = Options(case=given.case, keep_summaries=given.keep_summaries)
    reading = Reading(inputs, Plan(options, tuple(metrics), (), {}, filters), account)
    texts = [f"k{i}" for i in range(len(labels))]
    schema = dict.fromkeys([*texts, "file"], pl.String) | {"line": pl.Int64}
    frames = [pl.DataFrame(schema=schema | {f"v{i}": pl.Float64 for i in range(len(metrics))})]
    for trials, batch in reading.trials(labels, may_be_empty=is_log):
        cells = {key: batch.text(name) for key, name in zip(texts, labels, strict=True)}
        place = {
            "file": [f"{batch.source.name}, {batch.source.unit}"] * len(batch),
            "line": batch.lines,
        }
        values = {}
        for i, (metric, outcomes) in enumerate(zip(metrics, trials.outcomes, strict=True)):
            batch.refuse(outcomes.y < 0, metric.columns, lambda _: "it is negative. Correct it.")
            if is_log and outcomes.empty is not None:
                batch.refuse(outcomes.empty, metric.columns, lambda _: "it is empty. Fill it in.")
            values[f"v{i}"] = np.nan_to_num(outcomes.y) if is_log else outcomes.y
        frames.append(pl.DataFrame(cells | place | values))
    account.notes += reading.notes()
    return pl.concat(frames)


def _join(
    events: pl.DataFrame, miles: pl.DataFrame, shared: list[str], carried: list[str], any_case: bool
) -> pl.DataFrame:
    """Each group's labels, then its events and its exposure by metric, then its first line."""
    labels = [f"k{i}" for i in range(len(shared) + len(carried))]
    values = [name for name in events.columns if name.startswith("v")]
    key = pl.concat_str(pl.lit(""), *labels[: len(shared)], separator="\n")
    key = key.str.to_lowercase() if any_case else key
    events, miles = events.with_columns(key=key), miles.with_columns(key=key)
    for row in events.join(miles, on="key", how="anti", maintain_order="left").head(1).to_dicts():
        group = " and ".join(f"{name} {row[f'k{i}']!r}" for i, name in enumerate(shared))
        raise InputError(
            f"{row['file']} {row['line']}: an event with no exposure, since the exposure table has "
            f"no row with {group}. Add one, or give --case merge if only letter case differs."
        )
    for label, name in zip(labels[len(shared) :], carried, strict=True):
        if miles.n_unique(["key", label]) > miles.n_unique("key"):
            raise InputError(f"The event log does not say each event's {name!r}. Add that column.")
    sums = [pl.col(name).sort().sum() for name in values]
    groups = miles.group_by("key", maintain_order=True).agg(pl.col("line", *labels).first(), *sums)
    joined = groups.join(events.group_by("key").agg(sums), "key", "left", maintain_order="left")
    pairs = [part for v in values for part in (pl.col(f"{v}_right").fill_null(0), pl.col(v))]
    return joined.select(*labels, *pairs, "line")
