"""Everything that a user gave as the table, opened."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from trialwise.errors import InputError
from trialwise.options import Options
from trialwise.tables.batches import Batch
from trialwise.tables.delimited import Delimited
from trialwise.tables.plan import make_plan
from trialwise.tables.sources import Frame, Pandas, Scan, Source
from trialwise.tables.text import File


@dataclass(frozen=True)
class Inputs:
    sources: list[Source]
    columns: tuple[str, ...]
    options: Options

    def batches(self, columns: Sequence[str], labels: Sequence[str] = ()) -> Iterator[Batch]:
        for source in self.sources:
            for cells, lines in source.read(list(dict.fromkeys(columns)), labels):
                yield Batch(source, cells, lines, self.options.decimal)


def open_inputs(source: Any, options: Options) -> Inputs:
    def fits(columns: Sequence[str]) -> bool:
        try:
            return bool(make_plan(options, columns))
        except InputError:
            return False

    if isinstance(source, str | Path):
        if str(source).endswith(".parquet"):
            opened: Source = Scan(str(source), pl.scan_parquet(source))
        else:
            opened = Delimited(File(str(source), Path(source)), fits)
    elif hasattr(source, "iloc"):
        opened = Pandas("the frame", source)
    else:
        opened = Frame("the frame", pl.DataFrame(source))
    return Inputs([opened], opened.columns, options)
