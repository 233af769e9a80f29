"""A sheet of a workbook, with every cell as text."""

from typing import TYPE_CHECKING

import polars as pl

from trialwise.errors import InputError, suggest
from trialwise.formulas import Names
from trialwise.tables.formats.headers import HEAD_ROWS, Fits, first_fit, likeliest
from trialwise.tables.formats.sources import Frame, column_names
from trialwise.tables.formats.text import File, damaged

if TYPE_CHECKING:
    from fastexcel import ExcelReader


def read_workbook(file: File, fits: Fits | None, sheet: str | None) -> Frame:
    """The sheet that is named, else the first that holds the columns asked for."""
    import fastexcel

    try:
        with file.open() as stream:
            book = fastexcel.read_excel(stream.read())
        names = book.sheet_names if sheet is None else [_named(book, sheet, file.name)]
        if not names:
            raise InputError(f"{file.name} is a workbook without sheets. Save it again.")
        texts = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in names
        }
        heads = {name: text.head(HEAD_ROWS).fill_null("").rows() for name, text in texts.items()}
        found = {name: first_fit(rows, fits) for name, rows in heads.items()} if fits else {}
        starts = {name: at for name, at in found.items() if at is not None}
        chosen = next(iter(starts), None) or max(
            names, key=lambda name: texts[name].height * texts[name].width
        )
        if not heads[chosen]:
            raise InputError(f"{file.name} is empty. Give a table with a header and rows.")
        cells = _with_all_digits(book, chosen, texts[chosen])
    except (fastexcel.FastExcelError, pl.exceptions.PolarsError) as error:
        raise damaged(file.name, error) from None
    start = starts.get(chosen, likeliest(heads[chosen]))
    body = cells.with_row_index("row", offset=1).slice(start + 1)
    body = body.filter(pl.any_horizontal(pl.exclude("row").str.strip_chars() != ""))
    frame = body.drop("row")
    frame.columns = list(column_names(heads[chosen][start], file.name))
    source = Frame(file.name, frame, body["row"].to_list())
    source.unit = f"sheet {chosen!r}, row"
    if others := list(starts)[1:]:
        source.notes.append(
            f"Only sheet {chosen!r} of {file.name} was read, though {others[0]!r} has the same "
            "columns. Choose one with --sheet."
        )
    return source


def _named(book: "ExcelReader", sheet: str, place: str) -> str:
    if (name := Names(book.sheet_names).get(sheet)) is None:
        raise InputError(f"{place} has no sheet {sheet!r}. {suggest(sheet, book.sheet_names)}")
    return name


def _with_all_digits(book: "ExcelReader", sheet: str, text: pl.DataFrame) -> pl.DataFrame:
    """As text, fastexcel rounds numbers to nine decimals, which would make 1e-12 zero."""
    numbers = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="float").to_polars()
    columns = []
    for rounded, exact in zip(text, numbers, strict=True):
        differs = (rounded.cast(pl.Float64, strict=False) != exact).fill_null(False)
        columns.append(exact.cast(pl.String).zip_with(differs, rounded))
    return pl.DataFrame(columns)
