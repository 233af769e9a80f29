"""A document as one HTML file that makes no network request."""

import contextlib
from functools import cache
from importlib.metadata import version
from typing import Any

import jinja2
import platformdirs

from trialwise.views import spreadsheets
from trialwise.views.charts.theme import DARK, STYLE, vega_lite
from trialwise.views.document import MARKS, Cell, Document, Figure, Table, code_spans, visible
from trialwise.views.files import write

_LONGEST_ALIGNED = 24
"""Longer text wraps, and so is not lined up with its like."""


def page(document: Document) -> str:
    """The whole document, with its charts and the script that draws them."""
    charts: list[list[dict[str, Any]]] = []
    tables: list[Any] = []

    def add_chart(figure: Figure) -> int:
        specs = (vega_lite(build()) for build in [figure.build, *figure.choices.values()])
        charts.append([{k: v for k, v in spec.items() if k != "config"} for spec in specs])
        return len(charts) - 1

    def add_table(table: Table) -> int:
        tables.append(spreadsheets.columns(table))
        return len(tables) - 1

    template = _environment().get_template("page.html")
    data = {"charts": charts, "tables": tables, "style": STYLE}
    text = template.render(document=document, add_chart=add_chart, add_table=add_table, data=data)
    return text.lstrip()


def _widths(cells: list[list[Cell]]) -> list[dict[str, int]]:
    """For each column, the characters that each part takes if another part comes after it."""
    found = []
    for _, *column in zip(*cells, strict=True):
        widths = {
            part: max((len(getattr(cell, part)) for cell in column), default=0)
            for part in ("text", "note", "tag", "aside")
        }
        used = [part for part, width in widths.items() if width]
        found.append({part: widths[part] for part in used[:-1] if widths[part] <= _LONGEST_ALIGNED})
    return found


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("trialwise.views"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        visible=visible, code_spans=code_spans, kind=lambda block: type(block).__name__
    )
    environment.globals.update(
        widths=_widths, vega=_vega, marks=MARKS, dark=DARK, longest=_LONGEST_ALIGNED
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


@cache
def _vega() -> str:
    """Vega and Vega-Lite as one script. It takes over a second to build, so it is kept on disk."""
    kept = platformdirs.user_cache_path("trialwise") / f"vega-{version('vl-convert-python')}.js"
    with contextlib.suppress(OSError):
        return kept.read_text(encoding="utf-8")
    import vl_convert

    script: str = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    with contextlib.suppress(OSError):
        write(kept, script)
    return script
