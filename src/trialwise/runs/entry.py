"""How the command line names a simulator, for the replay command in a report."""

import sys
from pathlib import Path

from trialwise.runs.command import Command
from trialwise.runs.packing import own_modules
from trialwise.runs.settings import is_secret
from trialwise.runs.trials import Simulator


def entry_of(simulate: Simulator) -> list[str]:
    """How the command line names this simulator, if it can do so without showing a secret."""
    if isinstance(simulate, Command):
        is_private = any(
            "://" in word or (is_secret(word.partition("=")[0]) and not word.startswith("{"))
            for word in simulate.words
        )
        return ["--command", *(["COMMAND"] if is_private else simulate.words)]
    home = sys.modules.get(getattr(simulate, "__module__", ""))
    for module in [home, *own_modules()]:
        names = [
            name for name, value in getattr(module, "__dict__", {}).items() if value is simulate
        ]
        if module and names and (file := getattr(module, "__file__", None)):
            is_importable = "." in module.__name__ or Path(
                f"{module.__name__}.py"
            ).resolve() == Path(file)
            return [f"{module.__name__ if is_importable else Path(file).absolute()}:{names[0]}"]
    return []
