"""The `conditions` columns as terms to search over, and rules as text that `where` can read."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from trialwise.formulas import NUMBER, ColumnNames, fold
from trialwise.options import Options
from trialwise.stats.rules.terms import MOST_LABELS, Condition, Rule, categorical, in_order, numeric
from trialwise.study.study import Study
from trialwise.tables.details import CONDITION
from trialwise.tables.read import times
from trialwise.tables.sharing import shareable_link
from trialwise.threads import in_threads

_PLAIN_LABEL = re.compile(r"(?!.*\b(of|per|where|and|or)\b)\w+([ .:-]\w+)*", re.IGNORECASE)
"""A label that `where` reads without quotes."""
_ID_NAME = re.compile(r"(.* )?(id|seed|index|number|trial|episode|run)")
"""The name of a column that probably numbers the trials."""
_FEW_VALUES = 20
"""A column with no more distinct values than this is never taken for an id."""


def usable_conditions(study: Study) -> tuple[list[Condition], list[str]]:
    """The conditions in which rules can be sought, and a caveat for each of the others."""
    trials, names = study.table.trials, study.options.conditions
    outcomes = {name for m in study.measures if not m.conditional for name in m.columns}
    unit = next((role for role in ("scenario", "cluster") if role in trials.keys), None)
    units = len(trials.labels[unit]) if unit else int(np.bincount(trials.codes("candidate")).max())

    def prepare(name: str) -> Condition | str:
        assert trials.details is not None
        values = trials.details[CONDITION + name]
        if name in outcomes:
            return "is part of a metric, so it would explain failures by themselves"
        if values.dtype == pl.String and study.table.run and name not in study.options.links:
            # A run's conditions are all its scenarios' columns, which nobody chose to show.
            labels = values.drop_nulls().unique()
            values = values.replace(labels, pl.Series(map(shareable_link, labels), dtype=pl.String))
        return as_condition(name, values, units, study.options)

    prepared = in_threads(prepare, names, len(trials))
    caveats = [
        f"The failure search left out `{name}`: it {fault}. Drop it from `conditions`."
        for name, fault in zip(names, prepared, strict=True)
        if isinstance(fault, str)
    ]
    return [c for c in prepared if isinstance(c, Condition) and c.comparisons], caveats


def as_condition(name: str, values: pl.Series, units: int, options: Options) -> Condition | str:
    """The column in bins, or else the reason why no rule can be made of it."""
    if values.dtype == pl.String and options.case != "keep":
        values = _merge_letter_case(values)
    known = values.drop_nulls()
    if known.is_empty() or (known == known[0]).all():
        return "never varies"
    if values.dtype == pl.Datetime:
        return _binned_times(name, values)
    if _is_id(name, known, units):
        return "is an id, which says nothing of new trials"
    return _binned(name, values)


def _merge_letter_case(labels: pl.Series) -> pl.Series:
    """One spelling for labels such as Rain and rain, which `where` takes for the same."""
    distinct = labels.unique().drop_nulls().sort().to_frame("label")
    usual = distinct.select(pl.last("label").over(pl.col("label").str.to_lowercase())).to_series()
    return labels if usual.is_unique().all() else labels.replace(distinct.to_series(), usual)


def _is_id(name: str, values: pl.Series, units: int) -> bool:
    """Text that seldom repeats, or whole numbers that count the units or are named as an id."""
    if values.dtype == pl.String:
        return values.n_unique() > max(units / 2, _FEW_VALUES)
    numbers = values.to_numpy()
    if np.any(numbers != np.floor(numbers)) or (distinct := values.n_unique()) <= _FEW_VALUES:
        return False
    counts_units = distinct >= units and numbers.max() == numbers.min() + distinct - 1
    return bool(counts_units or (distinct > units / 2 and _ID_NAME.fullmatch(fold(name))))


def _binned(name: str, values: pl.Series) -> Condition:
    """Numbers between thresholds, or a bin for each of the commonest labels."""
    if values.dtype != pl.String:
        return numeric(name, values.to_numpy())
    counts = values.drop_nulls().rename("label").value_counts()
    labels = counts.sort("count", "label", descending=[True, False])["label"][:MOST_LABELS]
    codes = values.cast(pl.Enum(labels), strict=False).to_physical().fill_null(len(labels))
    bins = codes.to_numpy().astype(np.uint8) + values.is_null().to_numpy()
    return categorical(name, bins, labels.to_list())


def _binned_times(name: str, values: pl.Series) -> Condition:
    """Times by day, or by second if there are few days. Every threshold has the same cost."""
    seconds = (values.dt.epoch("ms") / 1000).to_numpy()
    by_day = len(np.unique(seconds // times.DAY)) > 3 or not np.nansum(seconds % times.DAY)
    unit = times.DAY if by_day else 1
    cut = numeric(name, np.floor(seconds / unit) if by_day else np.ceil(seconds))
    ends = [(sign, times.spell(np.floor(float(at)) * unit)) for sign, at in cut.comparisons]
    spelled = [(sign, at + "T00:00:00" * (not by_day and "T" not in at)) for sign, at in ends]
    return replace(cut, comparisons=spelled, costs=np.full(len(ends), np.log(len(ends) or 1)))


def spell(rule: Rule, columns: ColumnNames) -> str:
    """A rule as text, such as `speed > 0.8 and weather == rain`: thresholds first, then labels."""
    terms = [(t.condition.name, *t.condition.comparisons[t.index]) for t in in_order(rule)]
    terms.sort(key=lambda term: (isinstance(term[2], str), term[0], term[1] != ">"))
    return " and ".join(
        f"{_quoted(name) if NUMBER.fullmatch(name) else name} {sign} {_value(value, columns)}"
        for name, sign, value in terms
    )


def _value(value: float | str, columns: ColumnNames) -> str:
    if not isinstance(value, str):
        return repr(float(value)).removesuffix(".0")
    is_column = fold(value) in map(fold, columns.all)
    return value if _PLAIN_LABEL.fullmatch(value) and not is_column else _quoted(value)


def _quoted(text: str) -> str:
    return f"'{text}'" if '"' in text else f'"{text}"'
