"""A candidate's settings as the manifest holds them: readable, and with no secret."""

import hashlib
import json
import math
import re
from functools import partial
from pathlib import Path, PurePath
from typing import Any

import numpy as np

MOST_ELEMENTS = 256
"""A longer array, list or dict is not stored element by element."""
UNKNOWN = {"$object": None}
SECRET = re.compile(
    r"(^|[\W_]|api|access|auth)(key|token|secret|passw(or)?d|passphrase|credentials?)($|[\W_\d])"
)


def is_secret(name: Any) -> bool:
    """Whether a setting is named like a key, token or password: apiKey, but not keyframe."""
    return bool(SECRET.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name)).lower()))


def digest(value: Any) -> str:
    """A hash of a value whose repr is the same in every process."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def encode(value: Any, within: tuple[int, ...] = ()) -> Any:
    """JSON for settings. What JSON lacks gets a tag, and an object leaves only its type."""
    if isinstance(value, np.generic):
        value = value.item()
    kind = type(value)
    if value is None or kind in (bool, int, str):
        return value
    if kind is float:
        return value if math.isfinite(value) else {"$float": str(value)}
    if isinstance(value, PurePath):
        return {"$path": str(value)}
    if kind is np.ndarray and value.size <= MOST_ELEMENTS and value.dtype.kind in "biuf":
        return {"$array": [encode(value.tolist()), value.dtype.name]}
    inner = partial(encode, within=(*within, id(value)))
    if kind in (list, tuple, dict) and len(value) <= MOST_ELEMENTS and id(value) not in within:
        if kind is not dict:
            return [*map(inner, value)] if kind is list else {"$tuple": [*map(inner, value)]}
        if all(type(key) is str and not key.startswith("$") for key in value):
            return {
                key: {"$secret": digest(inner(item))} if is_secret(key) else inner(item)
                for key, item in value.items()
            }
    return {"$object": "function" if callable(value) else kind.__name__}


def decode(stored: Any) -> Any:
    """The settings again. Raises LookupError if they hold a secret or an object."""
    match stored:
        case {"$float": text}:
            return float(text)
        case {"$path": text}:
            return Path(text)
        case {"$array": [items, dtype]}:
            return np.array(decode(items), dtype)
        case {"$tuple": items}:
            return tuple(decode(items))
        case {"$version1": settings}:
            return decode(settings)
        case {"$secret": _} | {"$object": _}:
            raise LookupError
        case dict():
            return {key: decode(item) for key, item in stored.items()}
        case list():
            return [decode(item) for item in stored]
    return stored


def is_exact(stored: Any) -> bool:
    """Whether `decode` gives back just what was encoded."""
    return not re.search(r'"\$(object|secret|version1)"', json.dumps(stored))


def from_version_1(stored: Any) -> dict[str, Any]:
    """Version 1 had no tags. It held secrets, and a function's globals beside its hash."""

    def cleared(value: Any) -> Any:
        if isinstance(value, list):
            return [cleared(item) for item in value]
        if not isinstance(value, dict):
            return value
        if {"code", "defaults"} <= value.keys() or value.keys() & {"class", "function", "columns"}:
            return UNKNOWN
        return {
            key: {"$secret": digest(item)} if is_secret(key) else cleared(item)
            for key, item in value.items()
        }

    return {"$version1": cleared(stored)}


def difference(old: Any, new: Any, path: str = "", *, is_old: bool = False) -> str | None:
    """Say where two encoded settings first differ."""
    if _tag(old) == "$version1":
        old, is_old = old["$version1"], True
    if is_old:
        new = _as_version_1(new)
    if old == new or UNKNOWN in (old, new):
        return None
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict) and not (_tag(old) or _tag(new)):
        for key in old | new:
            where = f"{path}.{key}".lstrip(".")
            if key not in old or key not in new:
                return f"{where} {'is new' if key in new else 'is gone'}"
            if found := difference(old[key], new[key], where, is_old=is_old):
                return found
        return None
    try:
        return f"{path or 'it'} was {decode(old)!r:.60} and is now {decode(new)!r:.60}"
    except LookupError:
        return f"{path or 'it'} has changed"


def _as_version_1(stored: Any) -> Any:
    """What version 1 would hold. It hashed what was long, which leaves that to the reruns."""
    match stored:
        case {"$float": text}:
            return text
        case {"$path": text}:
            return repr(Path(text))
        case {"$object": _} | {"$array": _}:
            return UNKNOWN
        case {"$tuple": items} | [*items]:
            return items if len(items) <= 32 else UNKNOWN
    return stored


def _tag(stored: Any) -> str | None:
    first = next(iter(stored), None) if isinstance(stored, dict) else None
    return first if isinstance(first, str) and first.startswith("$") else None
