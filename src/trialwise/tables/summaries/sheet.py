"""One source's rows as evidence: which columns are figures, and which labels are odd."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from trialwise.errors import InputError
from trialwise.formulas import fold
from trialwise.stats.arrays import Codes, Floats, Mask
from trialwise.tables.batches import Batch
from trialwise.tables.read.sources import UNNAMED

IDENTIFIER = re.compile(
    r"(.* )?(id|token|uuid|trial|episode|run|seed|scenario|route|test|case|name|index)"
)
_WORDS = (
    "(sub)?totals?|sum|summary|all|overall|combined|aggregated?|average|avg|mean|median|std|stdev"
    "|final[ _]score|standard[ _](deviation|error)|gesamt|summe|mittelwert|moyenne|promedio"
)
SUMMARY_WORD = rf"(?i)(^|[^\w]|_)({_WORDS})($|[^\w]|_)"
"""Makes a label odd, which is never enough by itself."""
_WHOLE_LABEL = re.compile(
    rf"(?i)\W*((grand |overall |weighted )?({_WORDS})( ?\(.*\)| (of )?all\b.*)?"
    r"|.+ total|all \w+s)\W*"
)
_STATISTIC = r"(?i)^(min|max|minimum|maximum|count|n|sd|se|sem|var|variance|\d\d%|\u03a3):?$"
_MOST_LEVELS = 5
"""Among so few labels, "average" may be a grade, as "good" and "poor" are."""
_NUMBER_OR_DATE = r"^[-+#]?[0-9][-0-9.,:/ T]*$"


@dataclass(frozen=True)
class Oddity:
    """Rows whose label in one column is odd in the same way."""

    column: str
    rows: Codes
    is_word: bool
    """Whether the label reads like that of a summary."""
    is_misfit: bool
    """Whether it is blank, or a word among numbers, in a column that names the rows."""


class Sheet:
    """One source's rows, as figures and labels."""

    def __init__(self, batch: Batch, measured: Sequence[str], naming: Sequence[str]) -> None:
        self.batch, self._measured, self.naming = batch, measured, naming
        self.size = len(batch)
        self.measured: dict[str, Floats] = {}
        """The figures that the metrics use. A copy, as in a flawless k of n, proves no more."""
        for name, values in self._figures(measured):
            if not any(np.array_equal(values, other) for other in self.measured.values()):
                self.measured[name] = values
        texts = [n for n, c in batch.cells.items() if n not in measured and _holds_words(n, c)]
        self._labels = {name: batch.text(name) for name in dict.fromkeys([*naming, *texts])}

    @cached_property
    def further(self) -> dict[str, Floats]:
        """The other figures, which add to the evidence."""
        taken = {*self._measured, *self._labels}
        return dict(self._figures([name for name in self.batch.cells if name not in taken]))

    def label(self, column: str, row: int) -> str:
        return str(self._labels[column][int(row)])

    @cached_property
    def run_starts(self) -> dict[str, Codes]:
        """For each column that groups the rows, where its label changes."""
        starts: dict[str, Codes] = {}
        for name, text in self._labels.items():
            hashes = text.hash().to_numpy()
            changes = np.append(0, np.flatnonzero(hashes[1:] != hashes[:-1]) + 1)
            if 1 < len(changes) <= self.size / 2:
                starts[name] = changes
        return starts

    def sharing_labels(self, row: int) -> Iterator[Mask]:
        """The rows that share each of this row's labels, and then all of them."""
        alike = [(text == text[int(row)]).to_numpy() for text in self._labels.values()]
        alike = [rows for rows in alike if 1 < rows.sum() < self.size]
        yield from alike
        if len(alike) > 1:
            yield np.all(alike, axis=0)

    def oddities(self) -> list[Oddity]:
        found = [each for name in self._labels for each in self._oddities(name)]
        return sorted(found, key=lambda each: (-each.is_word - each.is_misfit, each.rows[0]))

    def has_own_id(self, row: int, column: str) -> bool:
        """Whether another column numbers this row as it does any trial."""
        ids = (n for n in self.naming if n != column and IDENTIFIER.fullmatch(fold(n)))
        labels = (self.label(name, row) for name in ids if fold(name) != "index")
        return any(re.search(r"\d", text) and not re.search(SUMMARY_WORD, text) for text in labels)

    def claims_summary(self, row: int, column: str) -> bool:
        """Whether the label says no more than that the row sums up others."""
        label = self.label(column, row)
        names_metric = re.search(self._metric_names, fold(label)) and self.is_unusual(row)
        return column in self.naming and bool(_WHOLE_LABEL.fullmatch(label) or names_metric)

    def stands_apart(self, row: int, column: str) -> bool:
        """Whether the label cannot be one level among a few, as in good, poor and average."""
        text, label = self._labels[column], self.label(column, row)
        is_cased_apart = label[:1].isupper() and text.str.contains(r"^\p{Ll}").sum() > self.size / 2
        is_largest = any(
            values[row] == np.nanmax(values) > 1
            for values in self.measured.values()
            if np.isfinite(values[row])
        )
        is_level = {
            "all": True,
            "average": text.n_unique() <= _MOST_LEVELS,
            "total": not is_largest,
        }
        return is_cased_apart or not is_level.get(label.lower()) or self.is_unusual(row)

    def is_empty(self, row: int) -> bool:
        """Whether the row has nothing in the measured columns, if there are any."""
        cells = (self.batch.cells[name][int(row)] for name in self._measured)
        return bool(self._measured) and all(cell is None for cell in cells)

    def is_unusual(self, row: int) -> bool:
        """Whether one of the row's labels is alone: the others repeat, or else have digits."""
        for name in self.naming:
            plain = ~self._labels[name].str.contains(r"\d")
            if plain[int(row)] and 4 * plain.sum() <= self.size:
                return True
        return any(
            (text == text[int(row)]).sum() == 1 and 3 * (text.n_unique() - 1) < self.size
            for text in self._labels.values()
        )

    @cached_property
    def _metric_names(self) -> str:
        """A label such as `final_score` or `Success rate` names what it sums up."""
        names = ["[ _]".join(re.findall(r"[^\W_]+", name)) for name in self._measured]
        names = [name for name in names if len(name) > 3] or [r"[^\s\S]"]
        return rf"(?i)(?:^|[^\w]|_)(?:{'|'.join(names)})(?:$|[^\w]|_)"

    def _oddities(self, name: str) -> Iterator[Oddity]:
        text, cells = self._labels[name], self.batch.cells[name]
        is_flag = re.fullmatch(f"(is )?({_WORDS})", fold(name))  # As in {"summary": true}.
        signs = "|".join(
            f"(?:{s})" for s in (SUMMARY_WORD, _STATISTIC, self._metric_names, r"^\W*(\d|$)")
        )
        is_numeric = cells.dtype.is_integer() and not cells.has_nulls()
        if not is_flag and (is_numeric or not text.str.contains(signs).any()):
            return
        blank = (text == "").to_numpy()
        word = text.str.contains(SUMMARY_WORD).to_numpy()
        if is_flag:
            word = ~blank & ~text.str.to_lowercase().is_in(["false", "no", "0"]).to_numpy()
        misfit = np.zeros(self.size, bool)
        if name in self.naming:
            names_metric = text.str.contains(self._metric_names).to_numpy()
            word = word | names_metric if 2 * names_metric.sum() < self.size else word
            statistic = text.str.contains(_STATISTIC).to_numpy()
            numeric = text.str.contains(_NUMBER_OR_DATE).to_numpy()
            rest = ~(word | statistic)
            if 2 * (blank & rest).sum() <= rest.sum():
                is_numbered = 2 * numeric.sum() > (rest & ~blank).sum()
                misfit = ~numeric if is_numbered else blank
            word = word | (statistic & (misfit | _beside(word, statistic)))
        if word.all():
            return
        for rows in (misfit & ~word & blank, misfit & ~word & ~blank):
            if rows.any():
                yield Oddity(name, np.flatnonzero(rows), False, True)
        if word.any():
            # Labels that differ in each row, such as "ppo total", are judged one by one.
            for label in text.filter(pl.Series(word)).unique(maintain_order=True).head(2000):
                rows = np.flatnonzero((text == label).to_numpy())
                yield Oddity(name, rows, True, bool(misfit[rows[0]]))

    def _figures(self, columns: Sequence[str]) -> Iterator[tuple[str, Floats]]:
        for name in columns:
            try:
                counts = self.batch.fractions(name)
                values = self.batch.try_numbers(name, lenient=True)[0]
            except InputError:  # Refused later, if the column is in use.
                continue
            if counts is not None:
                yield from ((name, counts[0]), (f"trials of {name}", counts[1]))
            else:
                yield name, values


def naming_columns(
    columns: Sequence[str], roles: Sequence[str], measured: Sequence[str]
) -> list[str]:
    """The columns that say which row is which: the first, those with a role, and identifiers."""
    first = [*columns[:1], *[name for name in columns if not name.startswith(UNNAMED)][:1]]
    wanted = {*first, *roles, *(name for name in columns if IDENTIFIER.fullmatch(fold(name)))}
    return [name for name in columns if name in wanted and name not in measured]


def _holds_words(name: str, cells: pl.Series) -> bool:
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return cells.dtype == pl.Boolean and bool(re.search(_WORDS, name.lower()))
    first = cells.drop_nulls().head(1)
    return bool(len(first)) and not re.match(r"\s*[-+.]?\d[^a-df-zA-DF-Z]*$", first[0])


def _beside(word: Mask, statistic: Mask) -> Mask:
    """The rows in an unbroken run of labels such as "min" that also holds a summary word."""
    run = np.cumsum(~(word | statistic))
    return np.isin(run, run[word])
