"""A table as LaTeX, to `\\input` in a paper that loads booktabs."""

import re

from trialwise.views.document import Cell, Table, visible

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # After \\ they are arguments.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "∞": r"$\infty$",
    }
)


def tabular(table: Table) -> str:
    """The table, with its caption as a comment."""
    header, *rows = table.cells
    lines = [
        f"% {visible(table.caption)}".rstrip(),
        rf"\begin{{tabular}}{{{'l' * len(header)}}}",
        r"\toprule",
        _row([Cell(cell.text) for cell in header]),
        *[_row([Cell(cell.note) for cell in header])] * any(cell.note for cell in header),
        r"\midrule",
        *map(_row, rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines)


def _row(cells: list[Cell]) -> str:
    line = " & ".join(map(_cell, cells))
    # An opening parenthesis would be read as an argument of the rule above.
    return "{}" * line.startswith("(") + line + r" \\"


def _cell(cell: Cell) -> str:
    quiet = " ".join(filter(None, [cell.note and f"({cell.note})", cell.tag]))
    return _text(cell.text) + (quiet and rf" {{\small {_text(quiet)}}}")


def _text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", visible(text).translate(_ESCAPES))
