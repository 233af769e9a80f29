"""A candidate's settings as the manifest holds them: readable, and with no secret."""

import hashlib
import math
import re
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

import numpy as np

LONGEST = 256
SECRET = re.compile(
    r"(^|[\W_]|api|access|auth)(key|token|secret|passw(or)?d|passphrase|credentials?)($|[\W_\d])"
)


def is_secret(name: Any) -> bool:
    """Whether a setting is named like a key, token or password: apiKey, but not keyframe."""
    return bool(SECRET.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name)).lower()))


def digest(value: Any) -> str:
    """A hash of a value whose repr is the same in every process."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def encode(value: Any) -> Any:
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
    if kind is np.ndarray and value.size <= LONGEST and value.dtype.kind in "biuf":
        return {"$array": [encode(value.tolist()), value.dtype.name]}
    if kind in (list, tuple) and len(value) <= LONGEST:
        items = [encode(item) for item in value]
        return items if kind is list else {"$tuple": items}
    if kind is dict and all(type(key) is str and not key.startswith("$") for key in value):
        return {
            key: {"$secret": digest(encode(item))} if is_secret(key) else encode(item)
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
        case {"$secret": _} | {"$object": _}:
            raise LookupError
        case dict():
            return {key: decode(item) for key, item in stored.items()}
        case list():
            return [decode(item) for item in stored]
    return stored


def from_version_1(stored: Any) -> Any:
    """Version 1 held secrets, and a function's globals beside a hash of its code."""
    if isinstance(stored, list):
        return [from_version_1(item) for item in stored]
    if not isinstance(stored, dict):
        return stored
    if {"code", "defaults"} <= stored.keys() or {"class", "function", "columns"} & stored.keys():
        return {"$object": None}
    return {
        key: {"$secret": digest(item)} if is_secret(key) else from_version_1(item)
        for key, item in stored.items()
    }


def difference(old: Any, new: Any, path: str = "", *, loosely: bool = False) -> str | None:
    """Say where two encoded settings first differ.

    `loosely` compares only what version 1 stored in the same way: it had no tags.
    """
    if old == new:
        return None
    if loosely and _tag(new) in ("$tuple", "$path", "$float", "$array"):
        new = new["$array"][0] if "$array" in new else next(iter(new.values()))
    if old == {"$object": None} or (loosely and _tag(new) == "$object"):
        return None
    if loosely and isinstance(new, list) and len(new) > 32:
        return None
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, Mapping) and isinstance(new, Mapping) and not (_tag(old) or _tag(new)):
        for key in {**old, **new}:
            where = f"{path}.{key}".lstrip(".")
            if key not in old or key not in new:
                return f"{where} {'is new' if key in new else 'is gone'}"
            if found := difference(old[key], new[key], where, loosely=loosely):
                return found
        return None
    try:
        said = f"was {decode(old)!r:.60} and is now {decode(new)!r:.60}"
    except LookupError:
        said = "has changed"
    return None if old == new else f"{path or 'it'} {said}"


def _tag(stored: Any) -> str | None:
    first = next(iter(stored), None) if isinstance(stored, dict) else None
    return first if isinstance(first, str) and first.startswith("$") else None
