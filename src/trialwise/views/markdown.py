"""A document as Markdown, for a pull request or a CI summary."""

import re
from collections.abc import Iterator, Sequence

from trialwise.views.document import (
    MARKS,
    Block,
    Cell,
    Document,
    Finding,
    Table,
    code_spans,
    visible,
)

# Only what Markdown would act on is escaped, so that the file also reads well as it is.
_INLINE = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|#(?=#*\s*$)")
_OPENING = re.compile(r"^(\d*)([#>+-]|(?<=\d)[.)](?= |$))")
"""The start of a line that Markdown would read as a heading, a quotation or a list."""


def markdown(document: Document) -> str:
    """The whole document but its figures."""
    return "\n\n".join(_paragraphs(document, 1)) + "\n"


def _inline(text: str) -> str:
    text = re.sub(r"&(?=#?\w+;)", "&amp;", visible(text))
    return _INLINE.sub(r"\\\g<0>", re.sub(r"<(?![ =])", "&lt;", text))


def _line(text: str) -> str:
    pieces = enumerate(code_spans(text.strip(" ")))
    line = "".join(
        f"`{visible(piece)}`" if place % 2 else _inline(piece) for place, piece in pieces
    )
    return _OPENING.sub(r"\1\\\2", line)


def _paragraphs(document: Document, depth: int) -> Iterator[str]:
    heading = "#" * depth
    yield f"{heading} {_inline(document.title)}"
    if document.subtitle:
        yield _line(document.subtitle)
    for decision in document.verdict[:1]:
        words = f"**{_inline(decision.text.strip(' '))}** {_inline(decision.detail)}"
        yield f"{_mark(decision)}{words}".rstrip()
    yield from _blocks([*document.verdict[1:], *document.summary])
    if document.caveats:
        yield f"{heading}# Caveats"
        yield "\n".join(f"- {_line(caveat)}" for caveat in document.caveats)
    for part in document.parts:
        yield from _paragraphs(part, depth + 1)
    for section in document.sections:
        if body := list(_blocks(section.blocks)):
            yield from (f"{heading}# {_inline(section.title)}", *body)


def _blocks(blocks: Sequence[Block]) -> Iterator[str]:
    for block in blocks:
        if isinstance(block, str):
            yield _line(block)
        elif isinstance(block, Finding):
            words = _inline(f"{block.text} {block.detail}".strip(" "))
            yield "- " + _mark(block) + _OPENING.sub(r"\1\\\2", words)
        elif isinstance(block, Table):
            if block.title:
                yield f"**{_inline(block.title)}**"
            header, *rows = ([_cell(cell) for cell in row] for row in block.cells)
            lines = [header, ["---"] * len(header), *rows]
            yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
            if block.caption:
                yield _line(block.caption)


def _mark(finding: Finding) -> str:
    return "" if finding.tone == "plain" else f"{MARKS[finding.tone]} "


def _cell(cell: Cell) -> str:
    note = f"({_inline(cell.note)})" if cell.text and cell.note else _inline(cell.note)
    links = (f"[{_inline(link.text)}]({link.address})" for link in cell.links)
    bar, rank = cell.bar and f"`{cell.bar_text()}`", cell.tag and f"**{cell.tag}**"
    return " ".join(
        filter(None, [bar, _inline(cell.text), note, rank, _inline(cell.aside), *links])
    )
