"""Labels as small whole numbers, the same from batch to batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trialwise.errors import InputError
from trialwise.tables.batches import Batch, as_text

Codes = NDArray[np.integer]
JOINT = " / "
MAX_LOOKUP = 1 << 25


@dataclass(frozen=True)
class Levels:
    """A role's labels in sorted order, and the place in it of each code."""

    labels: pl.Series
    rank: Codes
    numeric: bool = False


class Codebook:
    """Numbers labels as they first appear. Text is handled once per label, not once per row."""

    def __init__(self, role: str, columns: Sequence[str]) -> None:
        self.role, self.columns = role, tuple(columns)
        self._text = pl.Categorical(pl.Categories.random())
        self._raw = pl.Categorical(pl.Categories.random())
        self._lookups: dict[object, NDArray[np.int32]] = {}
        self._found: list[pl.Series] = []
        self.size = 0

    def encode(self, batch: Batch) -> Codes:
        cells = batch.cells[self.columns[0]]
        if len(self.columns) > 1:
            return self._encode_text(joined_labels(batch, self.columns), batch)
        if cells.dtype == pl.String and len(cells) > 5000:
            cells = cells.cast(self._raw)
        if cells.has_nulls() or not (cells.dtype.is_integer() or cells.dtype == pl.Categorical):
            return self._encode_text(batch.text(self.columns[0]), batch)
        keys = cells.to_physical().to_numpy()
        if len(cells) <= 5000 or keys.min() < 0 or keys.max() >= MAX_LOOKUP:
            return self._encode_text(as_text(cells), batch)
        return self._look_up(cells, keys, batch)

    def _look_up(self, cells: pl.Series, keys: Codes, batch: Batch) -> Codes:
        kind = cells.dtype if cells.dtype == pl.Categorical else int
        lookup = self._lookups.get(kind, np.empty(0, np.int32))
        if len(lookup) <= (top := int(keys.max())):
            lookup = np.concatenate([lookup, np.full(2 * top + 1 - len(lookup), -1, np.int32)])
            self._lookups[kind] = lookup
        codes = lookup.take(keys)
        if codes.min() < 0:
            fresh = cells.filter(pl.Series(codes < 0)).unique()
            lookup[fresh.to_physical().to_numpy()] = self._encode_text(as_text(fresh), batch)
            codes = lookup.take(keys)
        return codes

    def _encode_text(self, text: pl.Series, batch: Batch) -> Codes:
        coded = text.cast(self._text)
        codes = coded.to_physical().to_numpy().astype(np.int32)
        if len(codes) and codes.max() >= self.size:
            fresh, first = np.unique(codes, return_index=True)
            self._found.append(coded.gather(first[fresh >= self.size]).alias(""))
            self.size = int(fresh[-1]) + 1
            if (text == "").any():
                self._refuse_empty(batch)
        return codes

    def _refuse_empty(self, batch: Batch) -> None:
        empty = np.all([(batch.text(name) == "").to_numpy() for name in self.columns], axis=0)
        batch.refuse(
            empty,
            self.columns,
            lambda _: (
                f"the {self.role} is empty. Fill it in, or leave such rows out with "
                f"--where \"{self.columns[0]} != ''\"."
            ),
        )

    def levels(self, case: str | None) -> Levels:
        levels = sort_labels(self._labels(), by_value=self.role != "candidate")
        return levels if case == "keep" or levels.numeric else self._settle(levels, case)

    def spellings(self, case: str | None) -> dict[str, list[str]]:
        """Each label, with all those that were merged into it."""
        levels = self.levels(case)
        labels = enumerate(levels.labels)
        return {label: self._labels().filter(levels.rank == i).to_list() for i, label in labels}

    def _labels(self) -> pl.Series:
        return pl.concat(self._found).cast(pl.String)

    def _settle(self, levels: Levels, case: str | None) -> Levels:
        """Labels that differ only in case or a last period are merged if asked, else refused."""
        labels = levels.labels
        # Pandas writes the id 5 as 5.0 in one file and not in another, but 1.0 may be a version.
        ending = r"\.$" if self.role == "candidate" else r"\.0?( /|$)"
        fold = pl.first().str.normalize("NFKC").str.to_lowercase().str.replace_all(ending, "$1")
        folded = labels.to_frame().select(fold).to_series()
        if folded.n_unique() == len(labels):
            return levels
        first = folded.is_first_distinct()
        if case is None:
            a, b = labels.filter(folded == folded.filter(~first)[0])[:2]
            raise InputError(
                f"Column {JOINT.join(self.columns)!r} has both {a!r} and {b!r}. Give --case merge "
                f"if they are the same {self.role}, or --case keep if they are two."
            )
        merged = folded.cast(pl.Enum(folded.filter(first))).to_physical().to_numpy()
        return Levels(labels.filter(first), merged.astype(np.int32)[levels.rank])


def sort_labels(labels: pl.Series, by_value: bool) -> Levels:
    """As text; or by value if they are all whole numbers, unless 007 stands beside 7."""
    numbers = labels.cast(pl.Int64, strict=False)
    numeric = by_value and not numbers.has_nulls() and numbers.n_unique() == len(labels)
    order = (numbers if numeric else labels).arg_sort().to_numpy()
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order))
    return Levels(labels.gather(order), rank, numeric)


def joined_labels(batch: Batch, columns: Sequence[str]) -> pl.Series:
    """Labels of several columns as one. A part that holds the joint cannot pass for two."""
    if len(columns) == 1:
        return batch.text(columns[0])
    parts = pl.DataFrame({str(i): batch.text(name) for i, name in enumerate(columns)})
    joined = pl.concat_str(pl.all().str.replace_all("/ ", "/\u00a0"), separator=JOINT)
    any_given = pl.any_horizontal(pl.all() != "")
    return parts.select(pl.when(any_given).then(joined).otherwise(pl.lit(""))).to_series()
