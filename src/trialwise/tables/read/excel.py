"""A sheet of a workbook. Numbers stay numbers, and all else is read as a CSV file's cells are."""

import io
import zipfile
import zlib
from typing import TYPE_CHECKING, Literal

import polars as pl

from trialwise.errors import InputError, suggest
from trialwise.formulas import Names
from trialwise.tables.read.headers import HEAD_ROWS, Fits, first_fit, likeliest
from trialwise.tables.read.numerals import EITHER_WAY
from trialwise.tables.read.sources import Frame, column_names
from trialwise.tables.read.text import File, damaged

if TYPE_CHECKING:
    from fastexcel import ExcelReader

_BAD_ARCHIVE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


def read_workbook(file: File, fits: Fits | None, sheet: str | None) -> Frame:
    """The sheet that is named, else the first that holds the columns asked for."""
    import fastexcel

    try:
        book = fastexcel.read_excel(_with_errors_as_text(file))
        names = book.sheet_names if sheet is None else [_named(book, sheet, file.name)]
        if not names:
            raise InputError(f"{file.name} is a workbook without sheets. Save it again.")
        texts = {name: _load(book, name, "string") for name in names}
        heads = {name: text.head(HEAD_ROWS).fill_null("").rows() for name, text in texts.items()}
        found = {name: first_fit(rows, fits) for name, rows in heads.items()} if fits else {}
        starts = {name: at for name, at in found.items() if at is not None}
        chosen = next(iter(starts), None) or max(
            names, key=lambda name: texts[name].height * texts[name].width
        )
        if not heads[chosen]:
            raise InputError(f"{file.name} is empty. Give a table with a header and rows.")
        # Text that looks like a number has a float, but only a true number has a truth value.
        loaded = texts[chosen], _load(book, chosen, "float"), _load(book, chosen, "boolean")
    except InputError:
        raise
    except (fastexcel.FastExcelError, pl.exceptions.PolarsError, *_BAD_ARCHIVE) as error:
        raise damaged(file.name, error) from None
    start = starts.get(chosen, likeliest(heads[chosen]))
    body = texts[chosen].with_row_index("row").slice(start + 1)
    rows = body.filter(pl.any_horizontal(pl.exclude("row").str.strip_chars() != ""))["row"]
    columns = map(_column, *(cells[rows] for cells in loaded))
    frame = pl.DataFrame(
        dict(zip(column_names(heads[chosen][start], file.name), columns, strict=True))
    )
    source = Frame(file.name, frame, (rows + 1).to_list())
    source.plain = not any(c.str.contains(r"\d,\d").any() for c in frame if c.dtype == pl.String)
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


def _with_errors_as_text(file: File) -> bytes:
    """Fastexcel reads #DIV/0! as an empty cell, unless the cell is retyped as a formula's text."""
    with file.open() as stream:
        content = stream.read()
    if not content.startswith(b"PK"):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if not {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            raise InputError(f"{file.name} is a zip archive, but no workbook. Unpack it first.")
        members = {name: archive.read(name) for name in archive.namelist()}
    if not any(b' t="e"' in member for member in members.values()):
        return content
    with zipfile.ZipFile(retyped := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member.replace(b' t="e"', b' t="str"'))
    return retyped.getvalue()


def _load(
    book: "ExcelReader", sheet: str, kind: Literal["string", "float", "boolean"]
) -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_polars()


def _column(text: pl.Series, number: pl.Series, truth: pl.Series) -> pl.Series:
    """A number keeps every digit, which its text does not, and no decimal mark can change it."""
    is_number = truth.is_not_null() & text.cast(pl.Float64, strict=False).is_not_null()
    is_fraction = is_number & (number != number.round())
    if is_fraction.any() and is_number.sum() == text.count():
        return number
    exact = number.cast(pl.String).str.replace(EITHER_WAY, "${0}0")
    return exact.zip_with(is_fraction, text)
