"""A document in a terminal: the verdict, the summary, then the caveats."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.segment import Segment, Segments
from rich.table import Table as Grid
from rich.text import Text

from trialwise.views.document import MARKS, Block, Cell, Document, Finding, Table, visible

WIDTH = 100
MOST_ROWS = 25
STYLES = {"plain": "", "good": "green", "bad": "red", "open": "yellow", "alert": "yellow"}


def fitted(document: Document, console: Console, options: ConsoleOptions) -> Segments:
    """The document within 100 columns, with no padding at the ends of its lines."""
    options = options.update_width(min(options.max_width, WIDTH))
    segments = []
    for line in console.render_lines(
        Group(*_lines(document, console, options)), options, pad=False
    ):
        used = cell_len("".join(segment.text for segment in line).rstrip())
        segments += [*Segment.adjust_line_length(line, used), Segment.line()]
    return Segments(segments)


def _lines(
    document: Document, console: Console, options: ConsoleOptions
) -> Iterator[RenderableType]:
    """Everything is `Text`, so no label is read as markup."""
    yield Text(visible(document.title), "bold")
    if document.subtitle:
        yield Text(visible(document.subtitle), "dim")
    for blocks in (document.verdict, document.summary, document.digest):
        yield from _blocks(blocks, console, options)
    if document.caveats:
        yield Text("\nCaveats", "bold")
        yield from (_item(Text("!", "yellow"), Text(visible(c))) for c in document.caveats)
    for part in document.parts:
        yield Text("\n" + "─" * options.max_width, "dim")
        yield from _lines(part, console, options)


def _blocks(
    blocks: Sequence[Block], console: Console, options: ConsoleOptions
) -> Iterator[RenderableType]:
    in_list = False
    for block in blocks:
        if isinstance(block, Finding):
            if not in_list:
                yield Text()
            mark = Text(MARKS[block.tone], STYLES[block.tone])
            lines = [Text(visible(block.text), "bold"), Text(visible(block.detail))]
            yield _item(mark, Text("\n").join(filter(None, lines)))
        elif isinstance(block, Table):
            yield from _table(block, console, options)
        elif isinstance(block, str):
            yield Text("\n" + visible(block))
        in_list = isinstance(block, Finding)


def _item(mark: Text, words: Text) -> Grid:
    """Words that hang beside a mark."""
    grid = Grid.grid(padding=(0, 1))
    grid.add_column(width=1)
    grid.add_column(overflow="fold")
    grid.add_row(mark, words)
    return grid


def _table(table: Table, console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
    """The table with notes beside their values, or else below them, or else in several pieces."""
    cells = table.cells[: MOST_ROWS + 1]
    unbounded = options.update_width(10_000)

    def fits(grid: Grid) -> bool:
        return console.measure(grid, options=unbounded).maximum <= options.max_width

    def piece(start: int, stop: int, stacked: bool) -> Grid:
        chosen = [[row[0], *row[start:stop]] for row in cells]
        return _grid(chosen, stacked, label_width=options.max_width // 3)

    start, end = 1, len(table.header)
    if fits(whole := piece(start, end, stacked=False)):
        yield from (Text(), whole)
        start = end
    while start < end:
        stop = next((s for s in range(end, start, -1) if fits(piece(start, s, True))), start + 1)
        flat = piece(start, stop, stacked=False)
        yield from (Text(), flat if fits(flat) else piece(start, stop, stacked=True))
        start = stop
    if (more := len(table.rows) - MOST_ROWS) > 0:
        yield Text(f"... and {more:,} more rows: --out report.json lists them all.", "dim")
    if table.caption:
        yield Text(visible(table.caption), "dim")


def _grid(cells: list[list[Cell]], stacked: bool, label_width: int) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    header, *rows = cells
    for position, cell in enumerate(header):
        note = cell.note and f"\n{visible(cell.note)}"
        title = Text.assemble(visible(cell.text), (note, "not bold dim"))
        grid.add_column(title, overflow="fold", max_width=label_width * (2 if position else 1))
    labels, *columns = zip(*rows, strict=True) if rows else [()]
    names = [
        Text.assemble(visible(c.text), (c.note and f" ({visible(c.note)})", "dim")) for c in labels
    ]
    texts = [names, *(_column(column, stacked) for column in columns)]
    for row in zip(*texts, strict=True):
        grid.add_row(*row)
    return grid


def _column(cells: Sequence[Cell], stacked: bool) -> Iterator[Text]:
    """Values, notes, letters and counts, each below its like. Stacked notes get their own line."""
    rows = [[visible(part) for part in (c.text, c.note, c.tag, c.aside)] for c in cells]
    notes = [row.pop(1) if stacked else "" for row in rows]
    full = [row for row in rows if any(row[1:])]
    widths = [max((cell_len(row[i]) for row in full), default=0) for i in range(len(rows[0]))]
    for cell, row, note in zip(cells, rows, notes, strict=True):
        text, styles = Text(), [STYLES[cell.tone], *["dim"] * (not stacked), "cyan", "dim"]
        for part, width, style in zip(row, widths, styles, strict=True):
            if part or width:
                text.append(part + " " * max(width + 1 - cell_len(part), 1), style)
        text.rstrip()
        for line in filter(None, [note, *(visible(link.text) for link in cell.links)]):
            text.append(f"\n{line}" if text else line, "dim")
        yield text
