"""Any program as the simulator."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, is_dataclass
from typing import Any

import numpy as np

from trialwise.errors import InputError, suggest
from trialwise.runs.children import Children, explain_exit
from trialwise.runs.programs import run_program
from trialwise.runs.returned import split_returned

FIELD = re.compile(r"\{\{|\}\}|(?<!\$)\{([^{}:]+)(?::([^{}]*))?\}")
JSON_LINE = re.compile(rb'^[ \t]*\{[ \t]*["}].*', re.MULTILINE)
SHELL_WORDS = {"|", "||", "&&", ">", ">>", "<", "2>", "2>&1"}
KEPT_CHARACTERS = 1000
"""Of a failed program's output, in the trial's `error`."""


class SetupError(InputError):
    """A mistake that would fail every trial, and so stops the run."""


class CommandError(InputError):
    """One call of a program gave no result."""


class Command:
    """A simulator for `run` that starts a program for each trial.

    The candidate's settings, the scenario's columns and ``{seed}`` fill the fields of its
    arguments, and go to its standard input as one JSON object. No shell comes between, so a
    value is always one argument, or part of one. The last line of JSON that the program prints
    is the trial. If it prints none or exits with another code than 0, the trial is recorded as
    an error, with the end of the error output.

    Parameters
    ----------
    command
        The program and its arguments: a list, or text that is split as a shell would split it.
        A field may carry a format, as in ``{speed:.1f}``. ``{seed}`` is a number below 2**31 that
        all candidates share on a scenario, unless a setting or a column has that name.

    Notes
    -----
    ``{settings}`` is a candidate that is only a name, and ``{{speed}}`` gives the braces
    themselves. Text under ``"error"`` in the program's JSON also makes the trial an error.

    Examples
    --------
    >>> import polars as pl
    >>> import trialwise as tw
    >>> program = tw.Command(["printf", '{"gain_used": %s}', "{gain}"])
    >>> folder = tw.run(program, {"gain": [1, 2]}, 1, out="runs", timeout=60)
    >>> pl.read_parquet(folder / "*.parquet")["gain_used"].to_list()
    [1, 2]
    """

    def __init__(self, command: str | os.PathLike[str] | Sequence[Any]) -> None:
        if isinstance(command, str):
            self.words = _split(command)
        else:
            self.words = [*map(str, [command] if isinstance(command, os.PathLike) else command)]
        if not self.words:
            raise InputError("The command is empty. Give one such as './sim {speed} {seed}'.")

    def __repr__(self) -> str:
        return f"Command({shlex.join(self.words)!r})"

    def __call__(self, settings: Any, scenario: Any, rng: np.random.Generator) -> dict[str, Any]:
        return self.call(settings, scenario, rng, timeout=None, children=Children())

    def call(
        self,
        settings: Any,
        scenario: Any,
        rng: np.random.Generator,
        *,
        timeout: float | None,
        children: Children,
    ) -> dict[str, Any]:
        """Run the program once, and return the JSON that it printed."""
        row = scenario if isinstance(scenario, dict) else {"scenario": scenario}
        named = _by_name(settings)
        for name in named.keys() & row.keys():
            raise SetupError(f"{name!r} is both a setting and a scenario's column. Rename one.")
        values = {"seed": int(rng.integers(2**31))} | named | row
        arguments = [_fill(word, values) for word in self.words]
        try:
            code, output, errors = run_program(
                arguments, f"{_json(values)}\n".encode(), timeout, children
            )
        except (FileNotFoundError, PermissionError) as error:
            if shutil.which(arguments[0]) or arguments[0] != self.words[0]:
                raise
            raise SetupError(
                f"Cannot start {arguments[0]!r}: {error.strerror}. Give the path of an executable"
                " file, as in ./sim, or start a script by its interpreter, as in 'python sim.py'."
            ) from None
        if code is None:
            raise _failure(timed_out(timeout), errors)
        if code:
            raise _failure(f"CommandFailed: it {explain_exit(code)}", errors or output)
        try:
            return _trial(output, row)
        except ValueError as error:
            raise _failure(f"CommandFailed: {error}", errors or output) from None

    def files(self, settings: Any) -> dict[int, str]:
        """The arguments that may name a file, by position, as far as the settings fill them."""
        named = _by_name(settings)
        words = {}
        for position, word in enumerate(self.words):
            try:
                word = _fill(word, named)
            except SetupError:
                continue
            words[position] = word.partition("=")[2] if word.startswith("-") else word
        if 0 in words:
            words[0] = shutil.which(words[0]) or words[0]
        return words


def timed_out(timeout: float | None) -> str:
    """The error of a trial that was killed."""
    return f"TimeoutError: timed out after {timeout:g} s"


def _split(text: str) -> list[str]:
    try:
        words = shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
    except ValueError as error:
        raise InputError(f"The command cannot be split: {error}. Check its quotes.") from None
    for word in SHELL_WORDS.intersection(words, text.split()):
        raise InputError(
            f"The command holds {word}, but no shell runs it. Put the line in a script, and give"
            " that script as the command."
        )
    return words


def _by_name(settings: Any) -> dict[str, Any]:
    if is_dataclass(settings) and not isinstance(settings, type):
        return asdict(settings)
    return dict(settings) if isinstance(settings, Mapping) else {"settings": settings}


def _fill(word: str, values: dict[str, Any]) -> str:
    """Braces that hold no name stay, so that an argument may be JSON or a line of code."""

    def replace(field: re.Match[str]) -> str:
        name, form = field.groups()
        if name in values:
            return format(values[name], form) if form else _text(values[name])
        if name is None:
            return field[0][0] if "{{" in word else field[0]
        if name.isidentifier() and not form:
            raise SetupError(
                f"The command holds {field[0]}, which is no setting or scenario's column."
                f" {suggest(name, values)} For the braces themselves, write {{{field[0]}}}."
            )
        return field[0]

    return FIELD.sub(replace, word) if "{" in word else word


def _text(value: Any) -> str:
    value = value.tolist() if hasattr(value, "tolist") else value
    if value is None:
        return ""
    return _json(value) if isinstance(value, bool | list | tuple | dict) else str(value)


def _json(value: Any) -> str:
    return json.dumps(value, default=lambda it: it.tolist() if hasattr(it, "tolist") else str(it))


def _trial(output: bytes, row: dict[str, Any]) -> dict[str, Any]:
    lines = JSON_LINE.findall(output.replace(b"\r", b"\n"))
    if not lines:
        raise ValueError('it printed no line of JSON, such as {"success": true}')
    try:
        trial: dict[str, Any] = json.loads(lines[-1])
    except ValueError as error:
        raise ValueError(f"its last line of JSON is broken ({error})") from None
    if isinstance(trial.get("error"), str | None) and (message := trial.pop("error", None)):
        raise ValueError(f"it reported {message!r:.{KEPT_CHARACTERS}}")
    # A wrong shape from a program costs that trial, where one from a function stops the run.
    split_returned(trial, row, batched=isinstance(row["scenario"], np.ndarray))
    return trial


def _failure(cause: str, printed: bytes) -> CommandError:
    end = printed[-4 * KEPT_CHARACTERS :].decode(errors="replace").strip()[-KEPT_CHARACTERS:]
    return CommandError(f"{cause.rstrip('.')}. Its output ends: {end}" if end else cause)
