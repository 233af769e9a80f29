"""The error that users can mend."""

import difflib
import functools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


class InputError(ValueError):
    """The input cannot be used. The message gives the place, the cause and the remedy.

    A message names a keyword in backticks, with its value as Python would write it. The command
    shows the flag in its place.

    Examples
    --------
    >>> import trialwise as tw
    >>> tw.bound(3)
    Traceback (most recent call last):
    trialwise.errors.InputError: Give either `trials`, for a probability, or `exposure`, for a rate.
    """


class NoTrials(InputError):
    """The table has no rows. Under a budget that is no fault: the study has yet to begin."""


class MissingExtraError(InputError, ImportError):
    """An optional package is not installed."""


class UnknownKeywordError(InputError, TypeError):
    """A function has no keyword of this name."""


def suggests_keywords(function: Callable[P, R]) -> Callable[P, R]:
    """Makes a function with many keywords answer a misspelt one with the nearest."""
    code = function.__code__
    known = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]

    @functools.wraps(function)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> R:
        for name in keywords.keys() - known:
            message = f"{function.__name__} has no option {name!r}. {suggest(name, known)}"
            raise UnknownKeywordError(message)
        return function(*arguments, **keywords)

    return checked


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Around the import of an optional package: says what to install if it is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        message = f"{purpose} needs the package {error.name}: pip install 'trialwise[{extra}]'."
        raise MissingExtraError(message) from None


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists the first few."""
    names = {other.casefold(): other for other in known}
    if near := difflib.get_close_matches(name.casefold(), names, n=1):
        return f"Did you mean {names[near[0]]!r}?"
    shown = ", ".join(map(repr, list(names.values())[:12]))
    return f"Choose from {shown}{', ...' if len(names) > 12 else ''}."
