"""A sheet of a workbook. Numbers stay numbers, and all else is read as a CSV file's cells are."""

import io
import re
import zipfile
from datetime import datetime, timedelta
from typing import Any

import polars as pl

from trialwise.errors import InputError, suggest
from trialwise.formulas import ColumnNames
from trialwise.tables.read.headers import HEAD_ROWS, Fits, first_fit, likeliest
from trialwise.tables.read.numerals import EITHER_WAY
from trialwise.tables.read.sources import Frame, column_names, repeated
from trialwise.tables.read.text import File, damaged

Grid = list[list[Any]]
Merge = tuple[tuple[int, int], tuple[int, int]]


def read_workbook(file: File, fits: Fits | None, sheet: str | None) -> Frame:
    """The sheet that is named, else the first that holds the columns asked for."""
    sheets = _load(file, sheet)
    heads = {
        name: [[_text(cell) or "" for cell in row] for row in grid[:HEAD_ROWS]]
        for name, (grid, _) in sheets.items()
    }
    found = {name: first_fit(rows, fits) for name, rows in heads.items()} if fits else {}
    starts = {name: at for name, at in found.items() if at is not None}
    chosen = next(iter(starts), None) or max(sheets, key=lambda n: sum(map(len, sheets[n][0])))
    grid, merges = sheets[chosen]
    start = starts.get(chosen, likeliest(heads[chosen]))
    header = heads[chosen][start]
    names = column_names(header)
    rows = [i for i in range(start + 1, len(grid)) if any(str(cell).strip() for cell in grid[i])]
    merged: dict[str, int] = {}
    for (top, left), (bottom, _) in merges:
        if start < top < bottom and top < len(grid) and left < len(names) and grid[top][left] != "":
            merged.setdefault(names[left], top + 1)
            for row in grid[top + 1 : bottom + 1]:
                row[left] = grid[top][left]
    columns = {name: _column([grid[i][j] for i in rows]) for j, name in enumerate(names)}
    source = Frame(file.name, pl.DataFrame(columns), [i + 1 for i in rows])
    texts = (cells for cells in columns.values() if cells.dtype == pl.String)
    source.plain = not any(cells.str.contains(r"\d,\d").any() for cells in texts)
    source.unit, source.merged, source.repeated = f"sheet {chosen!r}, row", merged, repeated(header)
    if others := list(starts)[1:]:
        source.notes.append(
            f"Only sheet {chosen!r} of {file.name} was read, though {others[0]!r} has the same "
            "columns. Choose one with `sheet`."
        )
    return source


def _load(file: File, sheet: str | None) -> dict[str, tuple[Grid, list[Merge]]]:
    """The cells and the merged ranges of the sheet that is named, or of each that has cells."""
    from python_calamine import CalamineError, CalamineWorkbook

    with file.open() as stream:
        content = io.BytesIO(stream.read())
    sheets = {}
    try:
        if zipfile.is_zipfile(content):
            members = zipfile.ZipFile(content).namelist()
            if not {"[Content_Types].xml", "mimetype"} & set(members):
                raise InputError(f"{file.name} is a zip archive, but no workbook. Unpack it first.")
        content.seek(0)
        book = CalamineWorkbook.from_filelike(content)
        is_ods = b"opendocument" in content.getvalue()[:100]  # It does not tell of merged cells.
        names = book.sheet_names if sheet is None else [_named(book.sheet_names, sheet, file.name)]
        for name in names:
            loaded = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
            if grid := loaded.to_python(skip_empty_area=False, preserve_errors=True):
                sheets[name] = grid, [] if is_ods else loaded.merged_cell_ranges
    except InputError:
        raise
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, ValueError, OSError) as error:
        raise damaged(file.name, error) from None
    if not sheets:
        raise InputError(f"{file.name} is empty. Give a table with a header and rows.")
    return sheets


def _named(names: list[str], sheet: str, place: str) -> str:
    if (name := ColumnNames(names).get(sheet)) is None:
        raise InputError(f"{place} has no sheet {sheet!r}. {suggest(sheet, names)}")
    return name


def _column(cells: list[Any]) -> pl.Series:
    given = [cell for cell in cells if cell != ""]
    if all(type(cell) is float for cell in given) and not all(map(float.is_integer, given)):
        return pl.Series([None if cell == "" else cell for cell in cells], dtype=pl.Float64)
    return pl.Series([_text(cell) for cell in cells], dtype=pl.String)


def _text(cell: Any) -> str | None:
    """A number keeps every digit, in a form that no decimal mark can turn into thousands."""
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return text + "0" if re.match(EITHER_WAY, text) else text
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, datetime):
        return str(cell).removesuffix(" 00:00:00")
    if isinstance(cell, timedelta):
        return f"{cell.total_seconds():.6f}".rstrip("0").rstrip(".") + " s"
    return str(getattr(cell, "value", cell)) or None  # An error, such as #DIV/0!, has a value.
