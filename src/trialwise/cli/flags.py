"""Flags, derived from the keywords of a record or a function."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Annotated, Any, Literal, TypedDict, get_args, get_origin

from cyclopts import Parameter, Token
from docstring_parser import parse_from_object

from trialwise.errors import InputError
from trialwise.options import Options


def pairs(texts: Iterable[str], flag: str) -> dict[str, str]:
    """Split each NAME=VALUE at its last `=`, because a name may hold one."""
    found: dict[str, str] = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.rpartition("="))
        if not name or not value:
            raise InputError(f'{flag} {text!r}: expected NAME=VALUE, as in {flag} "success=0.02".')
        if found.setdefault(name, value) != value:
            raise InputError(f"{flag} gives {name!r} two values. Keep one.")
    return found


def _whole(_: Any, tokens: Sequence[Token]) -> int:
    """Left to itself, Cyclopts rounds 2.5."""
    text = tokens[0].value
    if not float(text).is_integer():
        raise ValueError(f"{text} is not a whole number.")
    return int(text) if text.isdecimal() else int(float(text))


Source = Annotated[
    str, Parameter(help="File, folder, glob or NAME=PATH that holds trials; - is standard input.")
]
Whole = Annotated[int, Parameter(converter=_whole)]
PER_METRIC = {field.name for field in fields(Options) if get_origin(field.type) is Mapping}
_SETTINGS = {"span": "LOW,HIGH", "label": "TEXT"}


def flags_of(target: Callable[..., Any], only: Collection[str] | None = None) -> Any:
    """An annotation that makes a flag of each keyword, and collects the flags that were given."""
    helps = {item.arg_name: item.description or "" for item in parse_from_object(target).params}
    flags = {}
    for name, keyword in inspect.signature(target).parameters.items():
        words = helps.get(name, "").split()
        if name in PER_METRIC:
            words.append(f"As METRIC={_SETTINGS.get(name, 'NUMBER')}.")
        elif type(keyword.default) in (str, float, int):
            words.append(f"Default: {keyword.default}.")
        if only is None or name in only:
            kind = list[str] if name == "candidate" else _flag_type(keyword.annotation)
            flags[name] = Annotated[kind, Parameter(help=" ".join(words))]
    given = TypedDict("given", flags, total=False)  # type: ignore[misc]
    return Annotated[given | None, Parameter(name="*")]


def _flag_type(hint: Any) -> Any:
    """What the shell gives for a field. Without `None` in it, a baseline may be called none."""
    if type(None) in get_args(hint):
        hint = get_args(hint)[0]
    if get_origin(hint) in (tuple, Mapping):
        return list[str]
    if hint in (bool, float) or get_origin(hint) is Literal:
        return hint
    return Whole if hint is int else str
