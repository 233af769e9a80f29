"""The terminal that commands print to."""

import os
import sys

import rich.console


class Console(rich.console.Console):
    def on_broken_pipe(self) -> None:
        """Carry on in silence after `| head`. Rich would exit 1, which reads as violated."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
