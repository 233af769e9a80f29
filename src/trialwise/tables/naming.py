"""Name candidates after the part of their files' paths that differs."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

SUFFIX = re.compile(r"(\.monitor)?\.[a-z][a-z0-9]*(\.gz)?$", re.I)
REPEAT = re.compile(r"(seed|run|rep|fold)[-_ =]?\d+", re.I)
SHARD = re.compile(r"((part|shard|chunk)[-_ ]?\d+\b.*|\d+\.monitor\.csv)", re.I)


def relative(paths: Sequence[Path]) -> list[tuple[str, ...]]:
    """Each path below the deepest folder that holds them all."""
    full = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100  (Links keep their names.)
    root = os.path.commonpath([path.parent for path in full])
    return [path.relative_to(root).parts for path in full]


def name_candidates(paths: Sequence[Path], baseline: str | None) -> list[str] | None:
    """A name for each file, or None if they are numbered parts of one table.

    >>> name_candidates([Path("seed1/eval_ppo.csv"), Path("seed2/eval_dqn.csv")], None)
    ['ppo', 'dqn']
    """
    routes = relative(paths)
    if all(len(route) == 1 and SHARD.fullmatch(route[0]) for route in routes):
        return None
    routes = [(*route[:-1], SUFFIX.sub("", route[-1])) for route in routes]
    levels = [names for names in zip(*routes, strict=False) if len(set(names)) > 1]
    if not levels:
        return [path.name for path in paths]
    names = next((names for names in levels if not all(map(REPEAT.fullmatch, names))), levels[0])
    return list(names) if baseline in names else _trim(names)


def _trim(names: Sequence[str]) -> list[str]:
    """Without the words that all begin or end with, as long as each still starts with a letter."""
    words = [re.split(r"(?<=[-_ ])|(?=[-_ ])", name) for name in names]
    start = len(os.path.commonprefix(words))
    end = len(os.path.commonprefix([parts[::-1] for parts in words]))
    short = ["".join(parts[start : len(parts) - end]) for parts in words]
    return short if all(name[:1].isalpha() for name in short) else list(names)
