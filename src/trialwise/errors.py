"""The error that users can mend."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """The input cannot be used. The message gives the place, the cause and the remedy."""


class NoTrials(InputError):
    """The table has no rows. Under a budget that is no fault: the study has yet to begin."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists the first few."""
    names = {other.casefold(): other for other in known}
    if near := difflib.get_close_matches(name.casefold(), names, n=1):
        return f"Did you mean {names[near[0]]!r}?"
    shown = ", ".join(map(repr, list(names.values())[:12]))
    return f"Choose from {shown}{', ...' if len(names) > 12 else ''}."
