"""Where a command's report goes: to the terminal, and to each `--out`."""

import io
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter
from rich.console import Console

import trialwise as tw
from trialwise.views.document import visible
from trialwise.views.files import check_destination
from trialwise.views.terminal import WIDTH

Out = Annotated[
    tuple[Path, ...],
    Parameter(
        help="Save the report: .html, .json, .md or .txt. Repeat for several.", show_default=False
    ),
]


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Carry on in silence after `| head`. Rich would exit 1, which reads as violated."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def check_outputs(out: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, to save over an input or in an unknown format."""
    inputs = list(inputs)
    for path in out:
        check_destination(path.expanduser(), inputs)


def deliver(result: Any, out: Sequence[Path]) -> None:
    """Print the summary, then save the report."""
    report = tw.report(result)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    _Console(width=None if sys.stdout.isatty() else WIDTH).print(report)
    report.save(*out)
    for path in out:
        print(f"Saved {visible(str(path))}", file=sys.stderr)
