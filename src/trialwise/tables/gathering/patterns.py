"""Patterns such as `runs/{policy}/seed{seed}/*.csv`, whose fields become columns."""

import re
from collections.abc import Sequence
from pathlib import Path

from trialwise.errors import InputError
from trialwise.tables.gathering.facets import ENVIRONMENT, kind_of_field

FIELD = re.compile(r"\{([^{}/]+)\}")
Split = tuple[dict[str, str], str]
"""What each field stands for in a path, and the path without them."""
_SHAPES = {"seed": r"\d+", "env": ENVIRONMENT}


def split_paths(pattern: str, paths: Sequence[str], flags: int = 0) -> list[Split | None]:
    """Each path's fields; None where the pattern does not fit it.

    `{algo}-{env}` can cut `ppo-Reach-v1` at either dash. The cut is taken under which seeds are
    numbers and environments have a version, and then the one that gives fewer distinct values.
    """
    if not (names := FIELD.findall(pattern)):
        return [({}, path) for path in paths]
    ways = [[_split(regex, names, p) for p in paths] for regex in _regexes(pattern, flags)]
    if ways[0] == ways[1]:
        return ways[0]
    costs = [_cost(way) for way in ways]
    if costs[0] == costs[1] and len(paths) > 1:
        one, other = next(pair for pair in zip(*ways, strict=True) if pair[0] != pair[1])
        raise InputError(
            f"The pattern {pattern} can split a path in two ways: {one and one[0]} or "
            f"{other and other[0]}. Spell out more of it, or rename the folders."
        )
    return ways[costs.index(min(costs))]


def _cost(splits: list[Split | None]) -> tuple[float, int]:
    values = {pair for split in splits if split for pair in split[0].items()}
    shapes = ((_SHAPES.get(kind_of_field(name) or "", ".*"), value) for name, value in values)
    return -sum(bool(re.fullmatch(*pair)) for pair in shapes) / max(len(values), 1), len(values)


def _regexes(pattern: str, flags: int) -> list[re.Pattern[str]]:
    """With fields as long as they can be, and as short."""
    parts = re.findall(r"\{[^{}/]+\}|\[[^]/]+\]|\*\*/?|.", Path(pattern).as_posix())
    fields = "([^/]+)", "([^/]+?)"
    return [
        re.compile("".join(_as_regex(part, field) for part in parts), flags) for field in fields
    ]


def _split(regex: re.Pattern[str], names: list[str], path: str) -> Split | None:
    rest = Path(path).as_posix()
    if not (match := regex.fullmatch(rest)):
        return None
    pairs = list(zip(names, match.groups(), strict=True))
    for group in range(len(names), 0, -1):
        rest = f"{rest[: match.start(group)]}_{rest[match.end(group) :]}"
    return (dict(pairs), rest) if len(set(pairs)) == len(set(names)) else None


def _as_regex(part: str, field: str) -> str:
    if FIELD.match(part):
        return field
    if part == "?" or part[1:].endswith("]"):
        return "[^/]"
    return {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}.get(part, re.escape(part))
