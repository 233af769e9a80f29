"""The user's own Python source, as syntax that no comment, layout or Python version changes."""

import ast
import inspect
import linecache
import site
import sys
import sysconfig
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import PathFinder
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

INSTALLED = {
    Path(sysconfig.get_path("stdlib")),
    *map(Path, [*site.getsitepackages(), site.getusersitepackages()]),
    Path(__file__).parents[1],
}
"""The folders of Python, of its packages and of this one: no source in them is the user's."""
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def is_own(module: Any) -> bool:
    """Whether a module is the user's own Python source, rather than an installed library."""
    return _is_own_file(getattr(module, "__dict__", {}).get("__file__") or "")


@lru_cache(maxsize=8192)
def _is_own_file(name: str) -> bool:
    return name.endswith(".py") and INSTALLED.isdisjoint(Path(name).parents)


def is_users(value: FunctionType | type) -> bool:
    """Whether a function or a class comes from the user's source, a script or a notebook."""
    name = (
        value.__globals__.get("__name__") if isinstance(value, FunctionType) else value.__module__
    )
    module = sys.modules.get(name or "")
    return name == "__main__" or module is None or is_own(module)


def closure_of(function: FunctionType) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # Not assigned yet.
            found[name] = cell.cell_contents
    return found


def nested_code(code: CodeType) -> list[CodeType]:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [code, *(deeper for it in inner for deeper in nested_code(it))]


def calling_scripts() -> set[str]:
    """The files whose code has called this function."""
    files, frame = set(), inspect.currentframe()
    while frame:
        files.add(frame.f_code.co_filename)
        frame = frame.f_back
    return files | {getattr(sys.modules["__main__"], "__file__", "")}


def read_source(file: str) -> ast.Module:
    """A file or a notebook's cell. It is empty if its text is not to be had."""
    linecache.checkcache(file)
    return _parse("".join(linecache.getlines(file)))


@lru_cache(maxsize=4096)
def _parse(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):  # The user has had them once.
            return ast.parse(text)
    except SyntaxError:
        return ast.parse(repr(text.encode()))


def syntax(node: Any) -> Any:
    """The tree as nested lists, without the empty fields and docstrings that change nothing."""
    if isinstance(node, list):
        return [_cached_syntax(item) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return repr(node)
    if isinstance(node, ast.JoinedStr):  # Some versions put empty texts between the fields.
        return ["f", *(syntax(it) for it in node.values if getattr(it, "value", None) != "")]
    # Python 3.15 marks every import as lazy or not.
    fields = sorted(field for field in ast.iter_fields(node) if field != ("is_lazy", 0))
    return [type(node).__name__, *([k, syntax(v)] for k, v in fields if v is not None and v != [])]


def _cached_syntax(node: Any) -> Any:
    """Each stage of a run hashes the simulator's whole file twice, from the same parsed tree."""
    return _definition_syntax(node) if isinstance(node, Definition) else syntax(node)


_definition_syntax = lru_cache(maxsize=4096)(syntax)


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", None), str)


def definition(code: CodeType) -> Function | None:
    """The source of a function."""
    found = _functions(read_source(code.co_filename)).get((code.co_name, code.co_firstlineno), [])
    # Of several lambdas on a line, it is the innermost that holds all of its code.
    spans = [span for span in code.co_positions() if span[2] or span[3]]
    for node in reversed(found):
        start, end = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
        if len(found) == 1 or all(start <= (a, c) and (b, d) <= end for a, b, c, d in spans):
            return node
    return None


@lru_cache(maxsize=256)
def _functions(tree: ast.Module) -> dict[tuple[str, int], list[Function]]:
    found: dict[tuple[str, int], list[Function]] = {}
    for node in ast.walk(tree):
        if isinstance(node, Function):
            line = min(it.lineno for it in [node, *getattr(node, "decorator_list", [])])
            found.setdefault((getattr(node, "name", "<lambda>"), line), []).append(node)
    return found


def assignments(file: str, name: str) -> list[ast.expr]:
    """What a file, or else the latest cell of a notebook to do so, assigns to a global."""
    cells = [] if Path(file).is_file() else reversed(list(linecache.cache))
    for place in [file, *(cell for cell in cells if not Path(cell).is_file())]:
        if found := _assigned(read_source(place)).get(name):
            return found
    return []


@lru_cache(maxsize=4096)
def _assigned(tree: ast.Module) -> dict[str, list[ast.expr]]:
    found: dict[str, list[ast.expr]] = {}
    for node in tree.body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            for part in target.elts if isinstance(target, ast.Tuple) else [target]:
                found.setdefault(getattr(part, "id", ""), []).append(node.value)
    return found


def names_in(node: ast.AST) -> set[str]:
    """The variables and attributes that appear in a piece of source."""
    return {getattr(it, "id", None) or getattr(it, "attr", "") for it in ast.walk(node)} - {""}


def imports(node: ast.AST, package: str, path: list[str] | None = None) -> dict[str, str]:
    """The user's files that a piece of source imports, by module name. Nothing is executed."""
    return own_files(_imported_names(node, package), path)


def own_files(names: Iterable[str], path: list[str] | None = None) -> dict[str, str]:
    """The user's files among these modules and their packages, sought on `path` or Python's."""
    found: dict[str, str] = {}
    for name in names:
        search, parts = path, name.split(".")
        for depth in range(1, len(parts) + 1):
            module = ".".join(parts[:depth])
            spec = getattr(sys.modules.get(module), "__spec__", None) if path is None else None
            spec = spec or PathFinder.find_spec(parts[depth - 1], search)
            if spec and _is_own_file(spec.origin or ""):
                found[module] = str(spec.origin)
            elif not spec or spec.origin:  # A folder without __init__.py has none.
                break
            search = list(spec.submodule_search_locations or [])
    return found


def _imported_names(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            try:
                base = resolve_name("." * node.level + (node.module or ""), package)
            except ImportError:
                continue
            yield from (f"{base}.{alias.name}" for alias in node.names)
