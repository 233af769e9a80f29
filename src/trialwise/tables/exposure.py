"""A log of events joined to a second table that holds the exposure."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from trialwise.errors import InputError
from trialwise.formulas import Column, ColumnNames, Formula, columns_of, fold
from trialwise.grammar import Metric, parse_metric, unknown_names
from trialwise.options import Options
from trialwise.tables.gathering.inputs import Inputs, Part, open_inputs
from trialwise.tables.gathering.layout import FILE
from trialwise.tables.gathering.paths import locate
from trialwise.tables.measuring.account import Account
from trialwise.tables.measuring.measuring import Measuring
from trialwise.tables.measuring.reading import RowReader
from trialwise.tables.plan import ReadingPlan, make_plan
from trialwise.tables.read.sources import UNNAMED, Frame


def open_event_log(source: Any, options: Options) -> tuple[Inputs, ReadingPlan, Account]:
    """A table with a row for each group of the shared columns: its events and its exposure."""
    log, exposure = _open_both(source, options)
    asked = make_plan(log.options, list(dict.fromkeys((*log.columns, *exposure.columns))))
    _check_metrics(asked, log, exposure)
    labels = [n for n in exposure.columns if n not in _measured(asked) and n != FILE]
    shared = [name for name in labels if name in log.columns and not name.startswith(UNNAMED)]
    of_events, of_groups = _divide(asked, log, labels)
    log.require([name for name in of_events.columns + shared if name in log.columns])
    exposure.require([name for name in _measured(asked) + shared if name in exposure.columns])
    sums = _measured(of_groups)
    wanted = [*of_groups.columns, *asked.options.conditions, *asked.options.links]
    carried = [name for name in dict.fromkeys(wanted) if name not in (*shared, *sums)]
    if lacking := [name for name in carried if name not in exposure.columns]:
        raise InputError(
            f"{exposure.name} does not divide the exposure by {lacking[0]!r}. Add that column."
        )

    account = Account()
    sizes = tuple(Metric(metric.text, metric.size or 0.0) for metric in asked.metrics)
    events = _read(log, of_events, shared, account, is_log=True)
    of_exposure = replace(of_events, metrics=sizes, filters={})
    amounts = _read(exposure, of_exposure, [*shared, *carried], account, is_log=False)
    frame = _join(events, amounts, shared, carried, options.case == "merge")
    lines = frame.drop_in_place("line").to_list()
    frame.columns = [*shared, *carried, *sums]
    groups = Frame(exposure.name, frame, lines)
    groups.unit, groups.may_hold_summaries = exposure.parts[0].source.unit, False
    groups.files = exposure.parts[0].source.files if len(exposure.parts) == 1 else []
    part = Part(groups, dict(zip(frame.columns, groups.columns, strict=True)))
    notes = (*log.notes, *exposure.notes, *_doubts(amounts, shared, exposure.name))
    joined = replace(log, parts=[part], columns=tuple(frame.columns), notes=notes, error=None)
    return joined, of_groups, account


def _open_both(source: Any, options: Options) -> tuple[Inputs, Inputs]:
    """Both tables, with the columns that they share spelled as in the log."""
    metrics = options.maximize + options.minimize
    if not metrics and not options.require:
        raise InputError("With `exposure`, name a rate, as in `minimize='crashes per miles'`.")

    def holds_exposure(header: Sequence[str]) -> bool:
        names = ColumnNames([*header, *unknown_names(metrics, (), header)])
        sizes = {name for text in metrics for name in columns_of(parse_metric(text, names).size)}
        return bool(sizes) and sizes <= set(header)

    exposure = open_inputs(
        locate(options.exposure), Options(decimal=options.decimal), holds_exposure
    )
    shares = ColumnNames(name for name in exposure.columns if not name.startswith(UNNAMED)).get

    def holds_events(header: Sequence[str]) -> bool:
        """One workbook may hold both tables."""
        return any(map(shares, header)) and tuple(header) != exposure.columns

    log = open_inputs(locate(source), options, holds_events)
    in_log = ColumnNames(log.columns).get
    parts = [
        replace(part, spelling={in_log(name) or name: own for name, own in part.spelling.items()})
        for part in exposure.parts
    ]
    columns = tuple(in_log(name) or name for name in exposure.columns)
    return _count_rows(log, columns), replace(exposure, parts=parts, columns=columns)


def _count_rows(log: Inputs, others: Sequence[str]) -> Inputs:
    """In `crashes per miles`, a first word that is no column, nor a slip for one, counts rows."""
    options, columns = log.options, [*log.columns, *others]
    unknown = unknown_names(options.maximize + options.minimize, options.require, columns)
    if not unknown or difflib.get_close_matches(fold(unknown[0]), map(fold, columns), cutoff=0.8):
        return log
    name = unknown[0]
    parts = [replace(part, constants=part.constants | {name: "1"}) for part in log.parts]
    note = (
        f"{log.name} has no column {name!r}, so each of its rows counts as one. If a column holds "
        "the count, name that."
    )
    return replace(log, parts=parts, columns=(*log.columns, name), notes=(*log.notes, note))


def _check_metrics(plan: ReadingPlan, log: Inputs, exposure: Inputs) -> None:
    for metric in plan.metrics:
        is_split = _within(metric.value, log.columns) and _within(metric.size, exposure.columns)
        if metric.link != "per" or not is_split:
            raise InputError(
                f"With `exposure`, a metric is events of {log.name} per a column of "
                f"{exposure.name}, such as 'crashes per miles'. {metric.text!r} is not."
            )


def _divide(plan: ReadingPlan, log: Inputs, labels: list[str]) -> tuple[ReadingPlan, ReadingPlan]:
    """What to do with each event, and with each group. A condition on events keeps all exposure."""
    on_events = {t: formula for t, formula in plan.filters.items() if _within(formula, log.columns)}
    on_groups = {t: formula for t, formula in plan.filters.items() if _within(formula, labels)}
    counts, rates = [], []
    for m in plan.metrics:
        own, groups = (None, m.where) if _within(m.where, labels) else (m.where, None)
        counts.append(Metric(m.text, m.value, where=own))
        events, size = Column(f"events of {m.text}"), Column(f"exposure of {m.text}")
        rates.append(Metric(m.text, events, "per", size, groups))
    mixed = [text for text in plan.filters if text not in on_events | on_groups]
    if mixed := mixed + [m.text for m in counts if not _within(m.where, log.columns)]:
        raise InputError(f"{mixed[0]!r} must test either the events or the groups' labels alone.")
    reading = ("case", "decimal", "keep_summaries", "drop_summaries")
    plain = Options(**{name: getattr(plan.options, name) for name in reading})
    of_events = ReadingPlan(plain, tuple(counts), (), {}, on_events)
    return of_events, replace(plan, metrics=tuple(rates), filters=on_groups)


def _within(formula: Formula | None, columns: Sequence[str]) -> bool:
    return set(columns_of(formula)) <= set(columns)


def _measured(plan: ReadingPlan) -> list[str]:
    return [name for m in plan.metrics for part in (m.value, m.size) for name in columns_of(part)]


def _read(
    inputs: Inputs, plan: ReadingPlan, labels: list[str], account: Account, is_log: bool
) -> pl.DataFrame:
    """Each row's labels (k0, k1, ...), place and values (v0, v1, ...)."""
    reading, measuring = RowReader(inputs, plan, account), Measuring(plan)
    schema = pl.Schema(
        [(f"k{i}", pl.String) for i in range(len(labels))]
        + [("file", pl.String), ("line", pl.Int64)]
        + [(f"v{i}", pl.Float64) for i in range(len(plan.metrics))]
    )
    frames = [schema.to_frame()]
    for batch in reading.batches(labels, may_be_empty=is_log):
        trials = measuring.measure(batch)
        file = [f"{batch.source.name}, {batch.source.unit}"] * len(batch)
        columns: list[Any] = [*map(batch.text, labels), file, batch.lines]
        for metric, outcomes in zip(plan.metrics, trials.outcomes, strict=True):
            batch.refuse(outcomes.y < 0, metric.columns, lambda _: "it is negative. Correct it.")
            if is_log and outcomes.empty is not None:
                batch.refuse(outcomes.empty, metric.columns, lambda _: "it is empty. Fill it in.")
            columns.append(np.nan_to_num(outcomes.y) if is_log else outcomes.y)
        frames.append(pl.DataFrame(dict(zip(schema, columns, strict=True)), schema))
    account.left_out.update(measuring.account.left_out)
    account.unmatched_labels += measuring.close().unmatched_labels
    return pl.concat(frames)


def _doubts(amounts: pl.DataFrame, shared: list[str], name: str) -> Iterator[str]:
    """Signs that the exposure is summed over the wrong rows."""
    if not shared and amounts.height > 1:
        yield (
            f"{name} shares no column with the event log, so all events are set against the sum "
            "of its rows. To match them by group, give that column one name in both tables."
        )
    repeats = amounts.filter(pl.col("v0") > 0).drop("file", "line").is_duplicated()
    if shared and repeats.any():
        yield (
            f"{name} has rows with the same {' and '.join(shared)} and the same exposure, and they "
            "are added up. If they repeat one figure, keep one of them."
        )


def _join(
    events: pl.DataFrame,
    amounts: pl.DataFrame,
    shared: list[str],
    carried: list[str],
    any_case: bool,
) -> pl.DataFrame:
    """Each group's labels, then its events and its exposure by metric, then its first line."""
    labels = [f"k{i}" for i in range(len(shared) + len(carried))]
    values = [name for name in events.columns if name.startswith("v")]
    key = pl.concat_str(pl.lit(""), *labels[: len(shared)], separator="\n")
    key = key.str.to_lowercase() if any_case else key
    events, amounts = events.with_columns(key=key), amounts.with_columns(key=key)
    for row in events.join(amounts, on="key", how="anti", maintain_order="left").head(1).to_dicts():
        group = " and ".join(f"{name} {row[f'k{i}']!r}" for i, name in enumerate(shared))
        raise InputError(
            f"{row['file']} {row['line']}: an event with no exposure, since the exposure table has "
            f"no row with {group}. Add one, or give `case='merge'` if only letter case "
            "differs."
        )
    for label, name in zip(labels[len(shared) :], carried, strict=True):
        if amounts.n_unique(["key", label]) > amounts.n_unique("key"):
            raise InputError(f"The event log does not say each event's {name!r}. Add that column.")
    sums = [pl.col(name).sort().sum() for name in values]
    groups = amounts.group_by("key", maintain_order=True).agg(
        pl.col("line", *labels).first(), *sums
    )
    joined = groups.join(events.group_by("key").agg(sums), "key", "left", maintain_order="left")
    pairs = [part for v in values for part in (pl.col(f"{v}_right").fill_null(0), pl.col(v))]
    return joined.select(*labels, *pairs, "line")
