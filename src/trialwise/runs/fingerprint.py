"""Describe a simulator or settings in JSON, to tell on resuming whether they have changed."""

import dis
import hashlib
import math
import re
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

LONGEST_LIST = 32
DEEPEST = 40
CHANGERS = {"add", "append", "clear", "extend", "insert", "pop", "remove", "setdefault", "update"}
INSTALLED = {
    Path(sysconfig.get_path("stdlib")),
    *map(Path, [*site.getsitepackages(), site.getusersitepackages()]),
    Path(__file__).parents[1],
}


def is_own(module: Any) -> bool:
    """Whether a module is the user's own Python source, rather than an installed library."""
    file = Path(getattr(module, "__dict__", {}).get("__file__") or "")
    return file.suffix == ".py" and INSTALLED.isdisjoint(file.parents)


def describe(value: Any) -> Any:
    """A description that is the same in every process. Plain settings stay readable."""
    return _describe(value, {}, 0)


def _describe(value: Any, seen: dict[int, Any], depth: int) -> Any:
    if isinstance(value, np.ndarray) and value.size > LONGEST_LIST and value.dtype.kind in "biuf":
        return _digest((value.shape, hashlib.sha256(np.ascontiguousarray(value).data).digest()))
    if hasattr(type(value), "tolist"):
        value = value.tolist()
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if id(value) in seen or depth > DEEPEST:
        return "..."
    inner = partial(_describe, seen=seen, depth=depth + 1)
    if isinstance(value, Mapping):
        return {str(key): inner(value[key]) for key in sorted(value, key=str)}
    if isinstance(value, list | tuple):
        items = [inner(item) for item in value]
        return items if len(items) <= LONGEST_LIST else _digest(items)
    if isinstance(value, set | frozenset):
        return inner(sorted(value, key=str))
    if parts := _parts(value):
        seen[id(value)] = value
        return inner(parts)
    # A repr may hold an address, which differs from one process to the next.
    return re.sub(r" at 0x\w+", "", repr(value))


def _parts(value: Any) -> dict[str, Any]:
    """What decides how a function, a class or an object behaves."""
    if hasattr(type(value), "to_numpy"):  # a frame's or a series' repr leaves most of it out
        columns = list(getattr(value, "columns", ()))
        return {"columns": columns, "values": value.to_numpy()}
    if isinstance(value, np.random.Generator):
        return dict(value.bit_generator.state)
    if isinstance(value, partial):
        return {"function": value.func, "arguments": value.args, **value.keywords}
    if isinstance(value, MethodType):
        return {"function": value.__func__, "self": value.__self__}
    if isinstance(value, FunctionType):
        steps = list(_instructions(value.__code__))
        code = _digest([(step.opname, describe(step.argval)) for step in steps])
        defaults = value.__defaults__, value.__kwdefaults__
        return {"code": code, "defaults": defaults, **_constants(value, steps)}
    if isinstance(value, type):
        bases = [vars(base) for base in reversed(value.__mro__) if _is_constant(base)]
        members = {name: item for base in bases for name, item in base.items()}
        return {"name": value.__name__} | {
            name: item
            for name, item in members.items()
            if _is_constant(item) and (callable(item) or not name.startswith("__"))
        }
    if _wrapped(value):
        return {"function": _wrapped(value)}
    if is_dataclass(value) and not hasattr(value, "__dict__"):
        return {"class": type(value)} | {it.name: getattr(value, it.name) for it in fields(value)}
    if isinstance(value, Path | ModuleType) or not getattr(value, "__dict__", None):
        return {}
    return {"class": type(value), **vars(value)}


def _constants(function: FunctionType, steps: list[dis.Instruction]) -> dict[str, Any]:
    """The constants and the user's code that a function reads from outside itself."""
    names = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    outside = {name: function.__globals__.get(name) for name in names}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # Not assigned yet.
            outside[name] = cell.cell_contents
    attributes = {step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")}
    for name, module in list(outside.items()):
        if is_own(module):
            outside |= {f"{name}.{key}": vars(module).get(key) for key in attributes}
    counters = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
    tables = (names | {name for name in outside if "." in name}) - _changed(steps)
    return {
        name: value
        for name, value in outside.items()
        if name not in counters and (_is_constant(value) or (name in tables and _is_table(value)))
    }


def _changed(steps: list[dis.Instruction]) -> set[str]:
    """The names on lines that change a container, which is then a cache or a log."""
    lines = [step.positions and step.positions.lineno for step in steps]
    placed = list(zip(lines, steps, strict=True))
    changing = {
        line
        for line, step in placed
        if step.opname in ("STORE_SUBSCR", "STORE_ATTR") or step.argval in CHANGERS
    }
    return {str(step.argval) for line, step in placed if line in changing}


def _is_table(value: Any, depth: int = 0) -> bool:
    """An array, a frame, or a dict, list or dataclass of plain values: likely parameters."""
    if is_dataclass(value) and not isinstance(value, type):
        value = [getattr(value, it.name, None) for it in fields(value)]
    if isinstance(value, dict | list | tuple) and depth < 5:
        items = value.values() if isinstance(value, dict) else value
        return all(
            isinstance(it, str | int | float | None) or _is_table(it, depth + 1) for it in items
        )
    return isinstance(value, np.ndarray) or hasattr(type(value), "to_numpy")


def _is_constant(value: Any) -> bool:
    """The user's own code, and plain values that cannot change."""
    value = _wrapped(value) or value
    if isinstance(value, FunctionType | type):
        return value.__module__ == "__main__" or is_own(sys.modules.get(value.__module__))
    if isinstance(value, str):
        return not re.search(r"[/\\]", value)  # Paths of logs and scratch folders come and go.
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return isinstance(value, int | float)


def _wrapped(value: Any) -> Any:
    """The function inside a cache or a just-in-time compiler."""
    return getattr(value, "__dict__", {}).get("__wrapped__")


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Bytecode shows what really runs, even in a notebook, and ignores comments."""
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            yield from _instructions(step.argval)
        else:
            yield step


def _digest(value: Any) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def difference(old: Any, new: Any, path: str = "") -> str:
    """Say where two unequal descriptions first differ."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old | new, key=lambda key: key != "code"):
            if (key in old, old.get(key)) != (key in new, new.get(key)):
                return difference(old.get(key), new.get(key), f"{path}.{key}".lstrip("."))
    if path.rpartition(".")[2] == "code":
        return f"the code of {path.rpartition('.')[0] or 'the function'} has changed"
    return f"{path or 'it'} was {old!r:.60} and is now {new!r:.60}"
