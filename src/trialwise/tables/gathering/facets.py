"""What the pieces of a file's or a folder's name stand for, as tools write them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

from trialwise.formulas import fold

ENVIRONMENT = r"[A-Z][A-Za-z0-9]*-v\d+"
_DAY = r"(?:19|20)\d\d[-_.]?(?:0[1-9]|1[0-2])[-_.]?[0-3]\d"
_PIECES = {
    "shard": r"(?i:(?:part|shard|chunk|worker)[-_. ]?\d+(?:[-.].*)?|\d+\.monitor|[0-9a-f-]{32,}.*)",
    "date": rf"({_DAY}(?:[-_T ]\d\d[-:_.h]?\d\d(?:[-:_.m]?\d\d)?)?|\d\d[-:]\d\d[-:]\d\d"
    r"|(?i:day|week|session)[-_ ]?\d+)",
    "seed": r"(?:(?i:seed|run|rep|repeat|fold)[-_ =]?|(?<=-v\d_)|(?<=-v\d\d_))(\d+)",
    "env": rf"({ENVIRONMENT}|(?i:task)[-_ ]?\d+)",
    "route": r"(?i:route|scenario|scene|case)[-_ ]?(\d+)",
    "episode": r"(?i:episode|ep|trial|rollout)[-_ ]?(\d+)",
}
_PATTERNS = {
    kind: re.compile(rf"(?:^|(?<=[-_. ])){piece}(?=$|[-_. ])") for kind, piece in _PIECES.items()
}
_FIELDS = {
    "seed": "seed|run|rep|repeat|fold",
    "env": "env|environment|env id|task|game",
    "route": "route|scenario|scene|case",
    "episode": "episode|trial|rollout",
    "date": "date|day|time|timestamp|year|month|week",
    "shard": "part|shard|chunk|worker",
}
FACETS = tuple(_PIECES)
ROLE_OF_KIND = {"seed": "cluster", "env": "task", "route": "scenario", "episode": "cluster"}
"""The role that each kind takes, if it is open. Dates and shards have none."""


def kind_of_field(name: str) -> str | None:
    """What a field of a pattern, or a partition's column, is by its name."""
    found = (k for k, names in _FIELDS.items() if re.fullmatch(rf"({names}) ?\d*", fold(name)))
    return next(found, None)


def is_date(text: str) -> bool:
    return bool(_PATTERNS["date"].fullmatch(text))


@lru_cache(maxsize=1024)
def facets_of(part: str, with_env: bool = True) -> tuple[dict[str, str], str]:
    """The pieces that are recognised, by kind, and the name that is left.

    >>> facets_of("ppo-Reach-v1_3")
    ({'seed': '3', 'env': 'Reach-v1'}, 'ppo')
    """
    found = {}
    for kind, pattern in _PATTERNS.items():
        if (with_env or kind != "env") and (match := pattern.search(part)):
            found[kind] = match[match.lastindex or 0]
            part = part[: match.start()] + part[match.end() + 1 :]
    return found, part.strip("-_. ")


def trim(names: Sequence[str]) -> list[str]:
    """Without the words that all begin or end with, as long as each still starts with a letter."""
    words = [re.split(r"(?<=[-_ ])|(?=[-_ ])", name) for name in names]
    start, end = shared_start(words), shared_start([parts[::-1] for parts in words])
    short = ["".join(parts[start : len(parts) - end]) for parts in words]
    return short if all(name[:1].isalpha() for name in short) else list(names)


def shared_start(sequences: Sequence[Sequence[str]]) -> int:
    """How many items they all start with."""
    return len(list(takewhile(lambda items: len(set(items)) == 1, zip(*sequences, strict=False))))
