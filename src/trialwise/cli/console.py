"""The terminal that commands print to."""

import os
import sys

import rich.console
from cyclopts import Group

COMMON_FLAGS = Group("Common flags", sort_key=0)
"""The heading that `--help` shows first."""


class Console(rich.console.Console):
    """A console whose reader may leave."""

    def on_broken_pipe(self) -> None:
        """Carry on in silence after `| head`. Rich would exit 1, which reads as violated."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
