"""Hashes of what a simulator or a candidate depends on: source, values and files, each by name."""

import ast
import hashlib
import os
import re
import sys
from argparse import Namespace
from collections.abc import Collection, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cached_property, partial, partialmethod
from pathlib import Path, PurePath
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from trialwise.runs import sources
from trialwise.runs.settings import digest

MOST_DEPTH = 60
"""Names in a chain of references that are followed, well within Python's recursion limit."""
BLANKS = {"None", "[]", "{}", "set()", "dict()", "list()"}
# A global that is computed from one of these differs between processes of an unchanged program.
VOLATILE_NAMES = {
    *("time", "datetime", "perf_counter", "monotonic", "environ", "getenv", "getpid"),
    *("gethostname", "cpu_count", "tempfile", "mkdtemp", "uuid", "uuid4", "urandom"),
}


class Label(NamedTuple):
    """What a hash is of. Its name is the chain of names that leads to it: `>step>CAR.mass`."""

    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class Fingerprint:
    """Follows the names in a function's source to the values, functions and modules behind them.

    No label holds the calling script's name, so a script and a notebook agree.
    """

    def __init__(self, candidates: Collection[str] = (), *, is_settings: bool = False) -> None:
        self.digests: dict[Label, str] = {}
        self.places: dict[Label, str] = {}
        """The source file in which each label was met."""
        self.files: dict[Label, Path] = {}
        """The files and folders that a text names. The caller hashes them."""
        self.caches: set[Label] = set()
        """The globals that the source leaves blank, to be filled by whoever calls it first."""
        self._candidates = candidates
        self._is_settings = is_settings
        self._scripts = sources.calling_scripts()
        self._seen: dict[int, Any] = {}
        self._place = ""
        self._in_globals = False

    def add(self, label: str, value: Any) -> None:
        """Hash a value under a label of its own."""
        if isinstance(value, Mapping) and any(name in value for name in self._candidates):
            for name in value:  # A table of the candidates gains entries, and must resume.
                self.add(
                    f"{label}[{name if name in self._candidates else digest(name)}]", value[name]
                )
        else:
            self._note(Label("value", label), self._state(label, value, 0))

    def add_module(self, name: str, file: str, path: list[str] | None = None) -> None:
        """Hash a whole source file, and the user's files that it imports."""
        if (label := Label("module", name)) in self.digests or file in self._scripts:
            return
        tree = sources.read_source(file)
        self._note(label, sources.syntax(tree.body), file)
        package = name if Path(file).stem == "__init__" else name.rpartition(".")[0]
        for other, other_file in sources.imports(tree, package, path).items():
            self.add_module(other, other_file, path)

    @property
    def _is_given(self) -> bool:
        """Whether the walk is within a candidate's own settings, all of which count."""
        return self._is_settings and not self._in_globals

    def _note(self, label: Label, state: Any, place: str | None = None) -> None:
        self.digests[label] = digest(state)
        self.places[label] = place or self._place

    def _state(self, label: str, value: Any, depth: int) -> Any:
        """A value as nested lists. Code and files within it get labels of their own."""
        if isinstance(value, Enum):
            return [value.name, self._state(label, value.value, depth + 1)]
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, str | PurePath):
            return self._text(label, str(value))
        if value is None or isinstance(value, int | float | complex | bytes | range):
            return value
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return [value.shape, hashlib.sha256(np.asarray(value).tobytes()).hexdigest()]
        if len(re.findall("[.>]", label)) > MOST_DEPTH or value is os.environ:
            return "..."
        if isinstance(value, list | tuple) and {int, float}.issuperset(map(type, value)):
            return list(value)
        if not isinstance(value, tuple | frozenset):  # Python may share equal ones, or not.
            if id(value) in self._seen:
                return _name(value)
            self._seen[id(value)] = value
        if isinstance(value, Mapping):
            return [
                [_stable_repr(key), self._state(f"{label}.{key}", value[key], depth + 1)]
                for key in sorted(value, key=_stable_repr)
            ]
        if isinstance(value, list | tuple | set | frozenset | np.ndarray):
            items = sorted(value, key=_stable_repr) if isinstance(value, set | frozenset) else value
            return [self._state(f"{label}.{i}", item, depth + 1) for i, item in enumerate(items)]
        if isinstance(value, FunctionType | type | ModuleType):
            self._code(label, value)
            return _name(value)
        parts = self._parts(value, is_simulator=label in ("", ".self"))
        if depth or not isinstance(parts, dict):
            return self._state(label, parts, depth + 1)
        for name, part in parts.items():  # Apart, so that a counter does not hide a parameter.
            self.add(f"{label}.{name}", part)
        return _name(type(value))

    def _text(self, label: str, text: str) -> str:
        is_given = self._is_given
        if os.path.isfile(text) or (is_given and os.path.isdir(text)):  # noqa: PTH112, PTH113
            self.files[Label("file", label)] = Path(text)
        elif entry := re.fullmatch(r"([^\W\d]\w*(\.[^\W\d]\w*)*):\w+", text):  # as Gymnasium's
            for module, file in sources.own_files([entry[1]]).items():
                self.add_module(module, file)
        # The paths of logs and scratch folders come and go. What counts is a file's content.
        return "a path" if not is_given and re.fullmatch(r"\S*[/\\]\S*", text) else text

    def _parts(self, value: Any, is_simulator: bool) -> Any:
        """What decides how an object behaves."""
        kind = type(value)
        own = getattr(value, "__dict__", {})
        if isinstance(value, partial | partialmethod):
            return {"function": value.func, "arguments": value.args, **value.keywords}
        if isinstance(value, MethodType):
            return {"function": value.__func__, "self": value.__self__}
        if isinstance(value, property | cached_property):
            return [value.fget if isinstance(value, property) else value.func]
        if isinstance(value, staticmethod | classmethod) or "__wrapped__" in own:
            return [value.__wrapped__]  # also a cache, or a just-in-time compiler
        if hasattr(kind, "to_numpy"):  # A frame's repr leaves most of it out.
            return [list(getattr(value, "columns", ())), value.to_numpy()]
        if hasattr(kind, "detach"):  # a tensor, unless it is a stream
            return [value.detach().cpu().double().numpy()] if hasattr(kind, "cpu") else []
        if hasattr(kind, "state_dict"):  # a network
            return [kind, value.state_dict()]
        if hasattr(kind, "get_parameters") and hasattr(value, "policy"):  # Stable-Baselines3
            return [value.policy, getattr(value, "normalization", None)]
        if isinstance(value, np.random.Generator | np.random.RandomState):
            return []  # The simulator's own randomness, which a rerun shows.
        is_plain = (
            is_dataclass(value) or isinstance(value, SimpleNamespace) or sources.is_users(kind)
        )
        if not (is_plain or is_simulator or self._is_given):
            # Not all of a library's object is a parameter: it may be a logger or a connection.
            data = [name for name in own if name[0] != "_" and isinstance(own[name], np.ndarray)]
            return [kind, [own.get(name) for name in ("args", "kwds", *data)]]
        slots = [it.name for it in fields(value)] if is_dataclass(value) else _slots(kind)
        state = own | {name: getattr(value, name, None) for name in slots}
        return {"class": kind, **state} if state or is_plain else [_stable_repr(value)]

    def _code(self, label: str, value: FunctionType | type | ModuleType) -> None:
        if isinstance(value, ModuleType):
            if sources.is_own(value):
                self.add_module(value.__name__, str(value.__file__))
        elif isinstance(value, type):
            bases = [vars(base) for base in reversed(value.__mro__) if sources.is_users(base)]
            for name, member in {k: v for base in bases for k, v in base.items()}.items():
                is_written = isinstance(member, FunctionType) and sources.definition(
                    member.__code__
                )
                if is_written or not re.fullmatch(r"__.*__|_abc_impl|_field.*", name):
                    self._add_global(f"{label}.{name}", member)
        elif sources.is_users(value):
            outer, self._place = self._place, value.__code__.co_filename
            self._function(label, value)
            self._place = outer
        else:  # A library's decorator may hold the user's function.
            for name, inner in sources.closure_of(value).items():
                if isinstance(inner, FunctionType):
                    self.add(f"{label}.{name}", inner)

    def _function(self, label: str, function: FunctionType) -> None:
        code, space = function.__code__, function.__globals__
        names = variables = {name for it in sources.nested_code(code) for name in it.co_names}
        if node := sources.definition(code):
            self._note(Label("code", label), sources.syntax([node.args, node.body]))
            variables = names & {it.id for it in ast.walk(node) if isinstance(it, ast.Name)}
            for module, file in sources.imports(node, space.get("__package__") or "").items():
                self.add_module(module, file)
        else:  # Typed at a prompt. Only the same Python compiles it to the same constants.
            constants = [
                [c for c in it.co_consts if type(c) in (int, float)]
                for it in sources.nested_code(code)
            ]
            self._note(
                Label("constants", f"{label} (Python 3.{sys.version_info.minor})"),
                [sorted(names), constants],
            )
        self._file_of(function)
        outside = {name: space[name] for name in sorted(variables) if name in space}
        for name, value in list(outside.items()):
            written = sources.assignments(code.co_filename, name)
            if any(VOLATILE_NAMES & sources.names_in(it) for it in written):
                self._note(Label("code", f"{label}>{name}"), sources.syntax(written))
                del outside[name]
            else:
                outside |= _attributes(name, value, names)
            if written and ast.unparse(written[-1]) in BLANKS:
                self.caches.add(Label("value", f"{label}>{name}"))
        self._add_global(f"{label}.defaults", [function.__defaults__, function.__kwdefaults__])
        for name, value in (outside | sources.closure_of(function) | vars(function)).items():
            if not name.startswith("__"):
                self._add_global(f"{label}>{name}", value)

    def _add_global(self, label: str, value: Any) -> None:
        outer, self._in_globals = self._in_globals, True
        self.add(label, value)
        self._in_globals = outer

    def _file_of(self, function: FunctionType) -> None:
        """The other definitions in a simulator's file, which it may reach by other means.

        Not so for a candidate or the calling script, beside which new candidates are defined.
        """
        file = function.__code__.co_filename
        name = function.__globals__.get("__name__", "")
        label = Label("definitions", name)
        is_module = sources.is_own(sys.modules.get(name)) and file not in self._scripts
        if is_module and not self._is_settings and label not in self.digests:
            statements = sources.read_source(file).body
            body = [it for it in statements if isinstance(it, sources.Definition)]
            self._note(label, sources.syntax(body), file)


def _attributes(label: str, owner: Any, names: set[str]) -> dict[str, Any]:
    """What these names reach in parsed arguments, or in one of the user's modules.

    The calling script may have changed what a module's own source says.
    """
    held = getattr(owner, "__dict__", {})
    is_folder = isinstance(owner, ModuleType) and "__path__" in held and not held.get("__file__")
    if not (sources.is_own(owner) or is_folder or isinstance(owner, Namespace)):
        return {}
    found = {}
    for name in sorted(names.intersection(held)):
        found[f"{label}.{name}"] = held[name]
        found |= _attributes(f"{label}.{name}", held[name], names - {name})
    return found


def _name(value: Any) -> str:
    return str(getattr(value, "__name__", type(value).__name__))


def _stable_repr(value: Any) -> str:
    """A repr may hold an address, which differs from one process to the next."""
    return re.sub(r" at 0x\w+", "", repr(value))


def _slots(kind: type) -> list[str]:
    declared = (vars(base).get("__slots__", ()) for base in kind.__mro__ if sources.is_users(base))
    return [name for slots in declared for name in ([slots] if isinstance(slots, str) else slots)]
