"""A document as one HTML file that makes no network request."""

import contextlib
from functools import cache
from importlib.metadata import version
from typing import Any

import jinja2
import platformdirs

from trialwise.views.document import MARKS, Cell, Document, Figure, code_spans, visible
from trialwise.views.files import write

_PARTS = ("text", "note", "tag", "aside", "links")
_PAGE_WIDTH = 135
"""In characters of a table."""


def page(document: Document) -> str:
    """The whole document, with its charts and the script that draws them."""
    specs: list[list[dict[str, Any]]] = []

    def enrol(figure: Figure) -> int:
        from trialwise.views.charts.theme import styled

        builds = [figure.build, *figure.choices.values()]
        specs.append([styled(build()).to_dict(validate=False) for build in builds])
        return len(specs) - 1

    template = _environment().get_template("page.html")
    return template.render(document=document, enrol=enrol, specs=specs).lstrip()


def _split(cells: list[list[Cell]]) -> list[list[str]]:
    """The parts of each column, to line up side by side; none if they must stack to fit."""
    columns, width = [], 0
    for _, *column in zip(*cells, strict=True):
        widths = {part: max((len(getattr(c, part)) for c in column), default=0) for part in _PARTS}
        columns.append([part for part in _PARTS if widths[part]] or ["text"])
        width += sum(size + 2 for size in widths.values() if size) + 2
    return [["text"], *columns[1:]] if width <= _PAGE_WIDTH else []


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
    environment.globals.update(split=_split, vega=_vega, marks=MARKS)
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
