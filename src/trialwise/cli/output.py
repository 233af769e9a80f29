"""Where a command's report goes: to the terminal, and to each `--out`."""

import io
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import trialwise as tw
from trialwise.cli.console import Console
from trialwise.cli.messages import with_flags
from trialwise.options import TYPES, Options
from trialwise.views.document import Document, visible
from trialwise.views.files import check_destination
from trialwise.views.terminal import WIDTH

Out = Annotated[
    tuple[Path, ...],
    Parameter(
        help="Save the report (.html, .md, .txt, .json), its table (.csv, .tex), its chart (.svg, "
        ".pdf, .png) or its requirements as JUnit (.xml). Repeat for several.",
        show_default=False,
    ),
]
Details = Annotated[
    bool | None,
    Parameter(help="Print all the evidence, and not only the summary.", negative=()),
]
_MEASURED = ("maximize", "minimize", "require", "conditions")


def files_read(
    sources: Iterable[Any], options: Options, config: Path | None = None
) -> Iterator[Path]:
    """Every file that a command will read."""
    from trialwise.tables.table import input_paths

    yield from filter(None, [config])
    for source in sources:
        yield from input_paths(source, options)


def check_outputs(out: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, to save over an input or in an unknown format."""
    paths = [path.expanduser() for path in out]
    read = list(inputs) if paths else []
    for path in paths:
        check_destination(path, read)


def deliver(result: Any, out: Sequence[Path], details: bool = False) -> None:
    """Print the summary, then save the report."""
    report = tw.report(result, details=details)
    report = replace(report, document=_with_flags(report.document, _flags(result)))
    if isinstance(sys.stdout, io.TextIOWrapper):
        # In a narrower encoding the mark of a failure would become "?", the mark of undecided.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    Console(width=None if sys.stdout.isatty() else WIDTH).print(report)
    report.save(*out)
    for path in out:
        print(f"Saved {visible(str(path))}", file=sys.stderr)


def _flags(result: Any) -> set[str]:
    """Caveats put metrics in backticks too, so one that is named like an option stays as it is."""
    given = getattr(result, "provenance", {}).get("options", {})
    texts = [text for role in _MEASURED for text in given.get(role, ())]
    columns = re.findall(r"(?m)^\w+", "\n".join(texts))
    return {f"--{name}".replace("_", "-") for name in (*TYPES, "tolerance") if name not in columns}


def _with_flags(document: Document, flags: set[str]) -> Document:
    return replace(
        document,
        verdict=[replace(each, text=with_flags(each.text, flags)) for each in document.verdict],
        caveats=[with_flags(caveat, flags) for caveat in document.caveats],
        parts=[_with_flags(part, flags) for part in document.parts],
    )
