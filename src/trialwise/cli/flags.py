"""Flags, derived from the keywords and the docstring of a function."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, TypedDict, get_origin

from cyclopts import Group, Parameter, Token
from docstring_parser import Style, parse

from trialwise.cli.console import COMMON_FLAGS
from trialwise.errors import InputError
from trialwise.options import PER_METRIC, TYPES, bare
from trialwise.study.analyze import analyze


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
_SETTINGS = {"span": "LOW,HIGH", "label": "TEXT"}
_GROUPS = {
    "Which rows belong together": "scenario cluster task step weight likelihood_ratio by",
    "Verdicts": "margin missing span assume_typical normalize pick level interval rng",
    "Looking more than once": "budget sequential candidates scenarios",
    "What the report shows": "conditions label links",
    "Reading files": "exposure wide planned decimal sheet case keep_summaries drop_summaries",
}
"""Headings of `--help`, and their options. The other flags are the common ones, and come first."""
_GROUP_OF = {
    name: group
    for position, (title, names) in enumerate(_GROUPS.items(), start=1)
    for group in [Group(title, sort_key=position)]
    for name in names.split()
}


def option_flags(only: Collection[str] = TYPES) -> Any:
    """An annotation that makes a flag of each of these keywords of `analyze`."""
    flags = {}
    for name, text in _descriptions(analyze).items():
        if name not in only:
            continue
        kind = list[str] if name == "candidate" else _flag_type(TYPES[name])
        if name in PER_METRIC:
            text += f" As METRIC={_SETTINGS.get(name, 'NUMBER')}."
        elif kind == list[str]:
            text += " Repeat for several."
        flags[name] = Annotated[kind, Parameter(help=text, group=_GROUP_OF.get(name, COMMON_FLAGS))]
    return _collected(flags)


def flags_of(function: Callable[..., Any]) -> Any:
    """An annotation that makes a flag of each keyword of a function."""
    flags, descriptions = {}, _descriptions(function)
    for name, keyword in inspect.signature(function).parameters.items():
        text = descriptions[name]
        if type(keyword.default) in (str, float, int):
            text += f" Default: {keyword.default}."
        flags[name] = Annotated[_flag_type(keyword.annotation), Parameter(help=text)]
    return _collected(flags)


def _descriptions(function: Callable[..., Any]) -> dict[str, str]:
    described = parse(inspect.getdoc(function) or "", Style.NUMPYDOC).params
    return {each.arg_name: " ".join((each.description or "").split()) for each in described}


def _collected(flags: dict[str, Any]) -> Any:
    """One parameter, which receives a dict of the flags that were given."""
    given = TypedDict("given", flags, total=False)  # type: ignore[misc]
    return Annotated[given | None, Parameter(name="*")]


def _flag_type(hint: Any) -> Any:
    """What the shell gives for a keyword. Without `None` in it, a baseline may be called none."""
    hint = bare(hint)
    if get_origin(hint) in (tuple, Mapping):
        return list[str]
    if hint in (bool, float) or get_origin(hint) is Literal:
        return hint
    return Whole if hint is int else str
