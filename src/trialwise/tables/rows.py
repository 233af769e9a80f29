"""Trials as a frame with fixed column names, and back."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from trialwise.cells import Cells
from trialwise.formulas import fold
from trialwise.metrics import Measure
from trialwise.tables.batches import Batch
from trialwise.tables.gathering.inputs import Inputs
from trialwise.tables.labels import Levels, sort_labels
from trialwise.tables.numbering import Codes
from trialwise.tables.read_frame import text_of, typed
from trialwise.tables.reduction.blocks import SINGLE, to_cells
from trialwise.tables.reduction.reducing import Reducer
from trialwise.tables.threads import each
from trialwise.tables.trials import Outcomes, Trials

ID = re.compile(
    r"((trial|episode|run|test|case|event|route|scenario) ?)?(id|uuid|token)|trial|episode"
)
LINK = r"(?i)^(https?|s3|gs)://|\.(mp4|webm|avi|mov|mkv|gif|png|jpe?g|log|txt|bag|mcap|rrd|html)$"
_MOST_SORTED = 8


def id_column(columns: Sequence[str]) -> str | None:
    return next((name for name in columns if ID.fullmatch(fold(name))), None)


def link_columns(inputs: Inputs, used: Sequence[str]) -> tuple[str, ...]:
    """The other columns whose first cells look like a video, a log or a URL."""
    part = inputs.parts[0]
    texts = [n for n, own in part.spelling.items() if part.source.is_text(own) and n not in used]
    if not texts or (batch := next(inputs.batches(texts), None)) is None:
        return ()
    firsts = {name: batch.cells[name].drop_nulls().head(50).cast(pl.String) for name in texts}
    return tuple(name for name, cells in firsts.items() if cells.str.contains(LINK).any())


def as_frame(
    trials: Trials,
    levels: dict[str, Levels],
    batches: Sequence[Batch],
    ids: str | None,
    extra: Sequence[str],
) -> pl.DataFrame:
    """`batches` hold the cells of the first trials; any others were added for absent ones."""
    size = len(trials)

    def padded(cells: pl.Series) -> pl.Series:
        return cells.extend_constant(None, size - len(cells)) if len(cells) < size else cells

    frame = {
        "candidate": pl.repeat(SINGLE, size, eager=True),
        "task": pl.repeat("", size, eager=True),
    }
    frame |= {role: levels[role].labels.gather(codes) for role, codes in trials.keys.items()}
    frame["weight"] = pl.Series(np.ones(size) if trials.weight is None else trials.weight)
    if "scenario" in frame:
        frame["trial"] = frame["scenario"]
    else:
        frame["trial"] = padded(_names(frame["candidate"], batches, ids)).fill_null("(not run)")
    for i, outcomes in enumerate(trials.outcomes):
        x = np.where(np.isnan(outcomes.y), np.nan, 1.0 if outcomes.x is None else outcomes.x)
        frame[f"y{i}"], frame[f"x{i}"] = (pl.Series(v, nan_to_null=True) for v in (outcomes.y, x))
    read = partial(_extra, batches)
    columns = each(read, extra) if len(batches) > 1 else map(read, extra)
    frame |= {f"e{i}": padded(cells) for i, cells in enumerate(columns)}
    codes = [pl.Series(f"k{i}", codes) for i, codes in enumerate(trials.keys.values())]
    rows = pl.DataFrame(frame).rechunk()
    values, extras = rows.select(r"^[yx]\d+$"), rows.select(r"^e\d+$")
    # Any order will do that the file's has no part in, and one key sorts faster than many.
    rest = [extras.hash_rows().alias("e")] if extras.width > _MOST_SORTED else extras
    keys = pl.DataFrame([*codes, *values, *rest, rows["weight"], rows["trial"]])
    return rows[keys.select(pl.arg_sort_by(keys.columns)).to_series()]


def _names(candidate: pl.Series, batches: Sequence[Batch], ids: str | None) -> pl.Series:
    """Ids, if they tell a candidate's trials apart; else each row's place."""
    if ids is not None:
        text = pl.concat(batch.text(ids) for batch in batches)
        if pl.DataFrame({"of": candidate[: len(text)], "id": text}).n_unique() == len(text):
            return text
    return pl.concat(batch.places() for batch in batches)


def _extra(batches: Sequence[Batch], name: str) -> pl.Series:
    cells = typed(batches, name)
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return cells.cast(pl.Float64).fill_nan(None)
    return cells if cells.dtype == pl.String else text_of(batches, name)


def cells_of(rows: pl.DataFrame, measures: Sequence[Measure]) -> Cells:
    """The cells of some of a table's `rows()`. No row counts as empty: they do not say why."""
    levels: dict[str, Levels] = {}
    keys: dict[str, Codes] = {}
    for role in ("candidate", "task", "scenario", "cluster"):
        if role in rows.columns:
            distinct = rows[role].unique()
            levels[role] = sort_labels(distinct, by_value=role != "candidate")
            keys[role] = rows[role].cast(pl.Enum(distinct)).to_physical().to_numpy()
    unknown = np.zeros(rows.height, bool)
    outcomes = [
        Outcomes(rows[f"y{i}"].to_numpy(), rows[f"x{i}"].to_numpy(), unknown)
        for i in range(len(measures))
    ]
    reducer = Reducer(independent=not {"scenario", "cluster"} & set(keys))
    reducer.add(Trials(keys, rows["weight"].to_numpy(), outcomes), rows.height)
    totals, scatter = reducer.finish(levels)
    return to_cells(totals, [measure.text for measure in measures], levels, scatter)
