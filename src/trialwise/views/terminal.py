"""A document in a terminal: the decision, its reasons, the summary and the caveats."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.segment import Segment, Segments
from rich.table import Table as Grid
from rich.text import Text

from trialwise.views.document import MARKS, Block, Cell, Document, Finding, Table, visible
from trialwise.views.numbers import count

WIDTH = 100
"""The most characters in a line, however wide the terminal is."""
_MORE = "More with --details (details=True in Python), or with charts: --out report.html"
MOST_ROWS, MOST_COLUMNS = 25, 14
"""Of a table, unless the details are asked for."""
STYLES = {"plain": "", "good": "green", "bad": "red", "open": "yellow", "alert": "yellow"}

Column = list[Text]
"""A heading, then a text for each row."""


def fitted(
    document: Document, console: Console, options: ConsoleOptions, details: bool = False
) -> Segments:
    """The document within 100 columns, with no padding at the ends of its lines."""
    options = options.update_width(min(options.max_width, WIDTH))
    parts = [*_document(document, options.max_width, details)]
    if document.sections and not details:
        parts.append(Text(f"\n{_MORE}", "dim"))
    segments = []
    for line in console.render_lines(Group(*parts), options, pad=False):
        used = cell_len("".join(segment.text for segment in line).rstrip())
        segments += [*Segment.adjust_line_length(line, used), Segment.line()]
    return Segments(segments)


def _document(document: Document, width: int, details: bool) -> Iterator[RenderableType]:
    """Everything is `Text`, so no label is read as markup."""
    yield Text(visible(document.title), "bold")
    if document.subtitle:
        yield Text(visible(document.subtitle), "dim")
    for decision in document.verdict[:1]:
        yield from (Text(), _finding(decision, "bold"))
    yield from _blocks([*document.verdict[1:], *document.summary], width, details)
    if document.caveats:
        yield Text("\nCaveats", "bold")
        yield from (_finding(Finding(caveat, tone="alert")) for caveat in document.caveats)
    for part in document.parts:
        yield Text("\n" + "─" * width, "dim")
        yield from _document(part, width, details)
    for section in document.sections if details else ():
        if body := [*_blocks(section.blocks, width, details)]:
            yield from (Text(f"\n{visible(section.title)}", "bold underline"), *body)


def _blocks(blocks: Sequence[Block], width: int, details: bool) -> Iterator[RenderableType]:
    in_list = False
    for block in blocks:
        if isinstance(block, Finding):
            yield from [Text()] * (not in_list)
            yield _finding(block)
        elif isinstance(block, Table):
            yield from _table(block, width, details)
        elif isinstance(block, str):
            yield Text("\n" + _pasteable(visible(block), width))
        in_list = isinstance(block, Finding)


def _pasteable(paragraph: str, width: int) -> str:
    """A command at the end of a paragraph gets its own lines, continued as a shell takes them."""
    if not (found := re.fullmatch("(.*?) ?`(trialwise [^`]+)`[.]?", paragraph)):
        return paragraph
    lines = [" "]
    for word in re.findall(r"""(?:'[^']*'|"[^"]*"|\S)+""", found[2]):
        if cell_len(f"{lines[-1]} {word} \\") > width:
            lines[-1] += " \\"
            lines.append("   ")
        lines[-1] += f" {word}"
    return "\n".join([found[1], *lines])


def _finding(finding: Finding, style: str = "") -> Grid:
    """Words that hang beside a mark."""
    grid = Grid.grid(padding=(0, 1))
    grid.add_column(width=1)
    grid.add_column(overflow="fold")
    lines = [Text(visible(finding.text), style), Text(visible(finding.detail))]
    mark = Text(MARKS[finding.tone], STYLES[finding.tone])
    grid.add_row(mark, Text("\n").join(filter(None, lines)))
    return grid


def _table(table: Table, width: int, whole: bool) -> Iterator[RenderableType]:
    """The table in as many pieces as it takes, each with the names of the rows."""
    rows = table.rows if whole else table.rows[:MOST_ROWS]
    first, *others = [*zip(*replace(table, rows=rows).cells, strict=True)][
        : None if whole else MOST_COLUMNS
    ]
    names = [_heading(first[0])]
    names += [
        Text.assemble(visible(c.text), (c.note and f" ({visible(c.note)})", "dim"))
        for c in first[1:]
    ]
    gap, name_width = 1 if table.matrix else 2, min(_width(names), width // 3)
    room = width - name_width
    pieces: list[list[Column]] = [[]]
    for column in _columns(others, room, gap):
        if pieces[-1] and sum(_width(c) + gap for c in [*pieces[-1], column]) > room:
            pieces.append([])
        pieces[-1].append(column)
    yield Text(table.title and f"\n{visible(table.title)}", "bold")
    for position, piece in enumerate(pieces):
        grid = Grid(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, gap - 1)
        )
        for column in [names, *piece]:
            limit = name_width if column is names else max(room - gap, 8)
            grid.add_column(column[0], overflow="fold", max_width=limit)
        for row in zip(*(column[1:] for column in [names, *piece]), strict=True):
            grid.add_row(*row)
        yield from [Text()] * bool(position)
        yield grid
    cut = {"row": len(table.rows) - len(rows), "column": len(table.header) - len(others) - 1}
    if more := [count(size, f"more {noun}") for noun, size in cut.items() if size]:
        yield Text(f"... and {' and '.join(more)}.", "dim")
    if table.caption:
        yield Text(visible(table.caption), "dim")


def _columns(columns: Sequence[Sequence[Cell]], room: int, gap: int) -> list[Column]:
    """All of each cell if that fits.

    Else only the first metric keeps its bars and ranks; then bars shrink; then notes go below.
    """
    first = next((cells for cells in columns if any(cell.bar for cell in cells)), None)
    lean = [
        cells if cells is first else [replace(cell, bar=None, tag="") for cell in cells]
        for cells in columns
    ]
    layouts = []
    for version, bar, stacked in (
        (columns, 12, False),
        (lean, 12, False),
        (lean, 7, False),
        (lean, 7, True),
    ):
        layouts.append([_column(cells, bar, stacked) for cells in version])
        if sum(_width(column) + gap for column in layouts[-1]) <= room:
            return layouts[-1]
    return layouts[1]


def _column(column: Sequence[Cell], bar: int, stacked: bool) -> Column:
    """Bars, values, notes, ranks and counts, each below its like."""
    heading, *cells = column
    notes = [f"({c.note})" if c.text and c.note else c.note for c in cells]
    rows = [
        [c.bar_text(bar), *map(visible, (c.text, note * (not stacked), c.tag, c.aside))]
        for c, note in zip(cells, notes, strict=True)
    ]
    for row in rows:
        if row[-1] and not any(row[2:-1]):  # Beside a bare value, counts would run into it.
            row[-1] = f"({row[-1]})"
    widths = [max(map(cell_len, part)) for part in zip(*rows, strict=True)]
    texts = [_heading(heading)]
    for cell, row in zip(cells, rows, strict=True):
        text, styles = Text(), ["blue", STYLES[cell.tone], "dim", "cyan", "dim"]
        for part, width, style in zip(row, widths, styles, strict=True):
            if width:
                text.append(part + " " * (width + 1 - cell_len(part)), style)
        text.rstrip()
        for line in filter(None, [cell.note * stacked, *(link.text for link in cell.links)]):
            text.append("\n" * bool(text) + " " * (widths[0] and bar + 1) + visible(line), "dim")
        texts.append(text)
    return texts


def _heading(cell: Cell) -> Text:
    note = cell.note and f"\n{visible(cell.note)}"
    return Text.assemble(visible(cell.text), (note, "not bold dim"))


def _width(column: Column) -> int:
    return max(cell_len(line) for text in column for line in text.plain.split("\n"))
