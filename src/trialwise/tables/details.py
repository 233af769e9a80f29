"""What a trial carries besides its labels and outcomes: where it stands, its links, its conditions.

They are the columns of `Trials.details`, null for a trial that was added because it is absent.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from trialwise.formulas import fold
from trialwise.tables.batches import Batch
from trialwise.tables.curves.naming import has_role, named_like_steps
from trialwise.tables.gathering.inputs import Inputs
from trialwise.tables.plan import ReadingPlan
from trialwise.tables.read.sources import Source
from trialwise.tables.read_frame import as_condition
from trialwise.tables.sharing import shareable_link
from trialwise.threads import in_threads

CONDITION, LINK = "condition ", "link "
"""The prefixes of those columns' names. The others are `source`, `line` and `id`."""
STEP, ORIGIN = "step", "origin"
"""With a `step`: its value, and the name of the row's file or frame."""
_ID = re.compile(
    r"((trial|episode|run|test|case|event|route|scenario) ?)?(id|uuid|token)|trial|episode"
)
_LINK = r"(?i)^(https?|s3|gs)://|\.(mp4|webm|avi|mov|mkv|gif|png|jpe?g|log|txt|bag|mcap|rrd|html)$"
_MOST_LINKS = 8
"""Columns of links that are picked up without being named."""


@dataclass(frozen=True)
class Details:
    """The table's columns that details come from."""

    id: str | None
    links: tuple[str, ...]
    conditions: tuple[str, ...]
    step: str | None
    like_steps: tuple[str, ...]
    """With no `step`: columns that are named like one, and have no role."""

    @classmethod
    def of(cls, inputs: Inputs, plan: ReadingPlan) -> "Details":
        """Links are the columns named, and those whose first cells look like a video or a log."""
        options, part = plan.options, inputs.parts[0]
        ids = (n for n, own in part.spelling.items() if part.source.is_scalar(own))
        id = None if options.scenario else next((n for n in ids if _ID.fullmatch(fold(n))), None)
        free = {own: name for name, own in part.spelling.items() if name not in plan.columns}
        found = [name for own, name in free.items() if _holds_links(part.source, own)]
        links = dict.fromkeys([*options.links, *found[:_MOST_LINKS]])
        alike = [] if options.step or inputs.run else named_like_steps(inputs.columns)
        alike = [n for n in alike if inputs.is_scalar(n) and not has_role(options, n)]
        alike = [name for name in alike if name not in plan.measured]
        return cls(id, tuple(links), options.conditions, options.step or None, tuple(alike))

    @property
    def columns(self) -> list[str]:
        return [
            *filter(None, [self.id, self.step]),
            *self.links,
            *self.conditions,
            *self.like_steps,
        ]

    def frame(self, batches: Sequence[Batch]) -> pl.DataFrame:
        """The details of all these batches' rows."""
        numbers = {
            source: i for i, source in enumerate(dict.fromkeys(b.source for b in batches), 1)
        }
        frame = pl.concat(self._of_batch(batch, numbers[batch.source]) for batch in batches)
        read = partial(as_condition, batches)
        typed = in_threads(read, self.conditions, frame.height)
        names = (CONDITION + name for name in self.conditions)
        return frame.with_columns(map(pl.Series.alias, typed, names))

    def _of_batch(self, batch: Batch, number: int) -> pl.DataFrame:
        names, lines = batch.source.origins(batch.lines)
        columns = {"source": names, "line": pl.Series(lines, dtype=pl.Int64)}
        if self.id is not None:
            columns["id"] = batch.text(self.id)
        if self.step is not None:
            steps, fault = batch.numbers(self.step), "the step is no finite number. Fill it in."
            batch.refuse(~np.isfinite(steps), (self.step,), lambda _: fault)
            columns |= {STEP: pl.Series(steps), ORIGIN: names.fill_null(f"frame {number}")}
        columns |= {LINK + name: batch.text(name).replace("", None) for name in self.links}
        return pl.DataFrame(columns)


def _holds_links(source: Source, column: str) -> bool:
    """A lazy frame is not run for the sake of a look, so there the column's name decides."""
    if not source.is_text(column):
        return False
    if (cells := source.preview(column)) is None:
        return bool(re.search(r"\b(video|log|url|link)s?\b", fold(column)))
    return bool(cells.str.contains(_LINK).any())


def places(details: pl.DataFrame) -> pl.Series:
    """Where each row stands, such as `trials.csv:17`, or `row 16` in a frame."""
    prefix = (pl.col("source") + ":").fill_null("row ")
    return details.select(prefix + pl.col("line").cast(pl.String)).to_series()


def names(details: pl.DataFrame) -> pl.Series:
    """Each row's id, or else its place, as a report may show it."""
    if "id" not in details.columns:
        return places(details).fill_null("(not run)")
    return _shareable(details["id"]).fill_null("(not run)")


def links(details: pl.DataFrame, whole: Sequence[str]) -> pl.Series:
    """Each row's links as a list. Only those of the `whole` columns are left as they are."""
    columns = [
        cells if cells.name.removeprefix(LINK) in whole else _shareable(cells)
        for cells in details
        if cells.name.startswith(LINK)
    ]
    if not columns:
        return pl.Series([[]], dtype=pl.List(pl.String)).new_from_index(0, details.height)
    listed = pl.concat_list(pl.lit(None, pl.String), pl.all()).list.drop_nulls()
    return pl.DataFrame(columns).select(listed).to_series()


def _shareable(cells: pl.Series) -> pl.Series:
    risky = cells.filter(cells.str.contains(r"[/\\?]")).unique()
    return cells.replace(risky, pl.Series(map(shareable_link, risky), dtype=pl.String))
