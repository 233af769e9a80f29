"""Labels as small whole numbers, the same from batch to batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import polars as pl

from trialwise.errors import InputError
from trialwise.stats.arrays import Codes, Mask
from trialwise.tables.batches import Batch
from trialwise.tables.numbering import GOLDEN, Keys, Numbering

JOINT = " / "
"""What stands between the parts of a label that several columns make up."""


@dataclass(frozen=True)
class Levels:
    """A role's labels in sorted order, and the place in it of each code."""

    labels: pl.Series
    rank: Codes
    numeric: bool = False

    @classmethod
    def of(cls, labels: pl.Series) -> "Levels":
        """For codes that are the places of their labels already."""
        return cls(labels, np.arange(len(labels), dtype=np.int32))


class Codebook:
    """Numbers labels as they first appear. Text is handled once per label, not once per row."""

    def __init__(self, role: str, columns: Sequence[str]) -> None:
        self.role, self.columns = role, tuple(columns)
        self._numbering = Numbering()
        self._found: list[pl.Series] = []
        self._last: tuple[Batch, Keys, Codes] | None = None

    @property
    def size(self) -> int:
        return len(self._numbering)

    def is_new(self, batch: Batch) -> Mask:
        return self._look_up(batch)[1] < 0

    def encode(self, batch: Batch) -> Codes:
        keys, codes = self._look_up(batch)
        self._last = None
        if codes.min() < 0:
            new = np.flatnonzero(codes < 0)
            first = new[np.sort(pl.Series(keys[new]).arg_unique().to_numpy())]
            self._add(batch.take(first, self.columns))
            self._numbering.add(keys[first])
            codes[new] = self._numbering.find(keys[new])
        return codes

    def _look_up(self, batch: Batch) -> tuple[Keys, Codes]:
        if self._last is None or self._last[0] is not batch:
            parts = (_keys(batch, name) for name in self.columns)
            keys = reduce(lambda left, right: left * GOLDEN + right, parts)
            self._last = batch, keys, self._numbering.find(keys)
        return self._last[1:]

    def _add(self, fresh: Batch) -> None:
        labels = joined_labels(fresh, self.columns)
        fresh.refuse(
            (labels == "").to_numpy(),
            self.columns,
            lambda _: (
                f"the {self.role} is empty. Fill it in, or leave such rows out with "
                f"`where=\"{self.columns[0]} != ''\"`."
            ),
        )
        self._found.append(labels)

    def labels(self) -> pl.Series:
        """By code."""
        return pl.concat(self._found, rechunk=True)

    def levels(self, case: str | None) -> Levels:
        levels = sort_labels(self.labels(), by_value=self.role != "candidate")
        return settle_case(levels, case, self.role, JOINT.join(self.columns))


def folded(labels: pl.Series, role: str) -> pl.Series:
    """Without letter case or a last period."""
    # Pandas writes the id 5 as 5.0 in one file and not in another, but 1.0 may be a version.
    ending = r"\.$" if role == "candidate" else r"\.0?( /|$)"
    fold = pl.first().str.normalize("NFKC").str.to_lowercase().str.replace_all(ending, "$1")
    return labels.to_frame().select(fold).to_series()


def settle_case(levels: Levels, case: str | None, role: str, column: str) -> Levels:
    """Labels that fold to the same are merged if asked, kept if asked, and else refused."""
    if case == "keep" or levels.numeric:
        return levels
    labels, alike = levels.labels, folded(levels.labels, role)
    if alike.n_unique() == len(labels):
        return levels
    first = alike.is_first_distinct()
    if case is None:
        a, b = labels.filter(alike == alike.filter(~first)[0])[:2]
        raise InputError(
            f"Column {column!r} has both {a!r} and {b!r}. Give `case='merge'` if they are the "
            f"same {role}, or `case='keep'` if they are two."
        )
    merged = alike.cast(pl.Enum(alike.filter(first))).to_physical().to_numpy()
    return Levels(labels.filter(first), merged.astype(np.int32)[levels.rank])


def _keys(batch: Batch, column: str) -> Keys:
    """Whole numbers as they are, and a 64-bit hash of anything else."""
    cells = batch.cells[column]
    if cells.dtype in (pl.Int64, pl.Int32, pl.UInt32, pl.Int16) and not cells.has_nulls():
        return cells.to_numpy().astype(np.int64, copy=False)
    if cells.dtype in (pl.Categorical, pl.Enum):
        cells = cells.cast(pl.String)
    elif cells.dtype not in (pl.String, pl.Float64):
        cells = batch.text(column)
    return cells.hash().to_numpy().view(np.int64)


def factorize(text: pl.Series) -> tuple[pl.Series, Codes]:
    """The distinct labels, and each row's place among them."""
    hashes = text.hash()
    first, keys, numbering = hashes.arg_unique(), hashes.to_numpy().view(np.int64), Numbering()
    numbering.add(keys[first.to_numpy()])
    return text.gather(first), numbering.find(keys)


def sort_labels(labels: pl.Series, by_value: bool) -> Levels:
    """As text; or by value if they are all whole numbers, unless 007 stands beside 7."""
    numbers = labels
    if by_value:  # Pandas writes the id 5 as 5.0 once one of them is missing.
        digits = labels.str.strip_suffix(".0") if labels[0].endswith(".0") else labels
        numbers = digits.cast(pl.Int64, strict=False)
    numeric = by_value and not numbers.has_nulls()
    rank = (numbers if numeric else labels).rank("dense").to_numpy().astype(np.int32) - 1
    example = np.empty(rank.max() + 1, np.int64)
    example[rank] = np.arange(len(rank))
    if numeric and len(example) < len(labels) and len(example) < labels.n_unique():
        return sort_labels(labels, by_value=False)
    return Levels(labels.gather(example), rank, numeric)


def joined_labels(batch: Batch, columns: Sequence[str]) -> pl.Series:
    """Labels of several columns as one. A part that holds the joint cannot pass for two."""
    if len(columns) == 1:
        return batch.text(columns[0])
    parts = pl.DataFrame({str(i): batch.text(name) for i, name in enumerate(columns)})
    joined = pl.concat_str(pl.all().str.replace_all("/ ", "/\u00a0"), separator=JOINT)
    any_given = pl.any_horizontal(pl.all() != "")
    return parts.select(pl.when(any_given).then(joined).otherwise(pl.lit(""))).to_series()
