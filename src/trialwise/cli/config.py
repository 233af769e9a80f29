"""A study's settings: those of its TOML file, and the flags on top."""

import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from trialwise.errors import InputError, suggest
from trialwise.options import PER_METRIC, TABLES

Config = Annotated[
    Path | None,
    Parameter(help="TOML file of these options. Flags win; --require and --where add to it."),
]


def settings(
    config: Path | None, given: Mapping[str, Any], known: Collection[str]
) -> dict[str, Any]:
    """Flags win, metric by metric where they name one. Requirements and filters add up."""
    merged = _read(config, known) if config else {}
    for name, value in given.items():
        if value is None or value == ():
            continue
        # Of two values for a metric the later counts, so these can simply be added too.
        if name in (*PER_METRIC, "tolerance", "require", "where"):
            value = [*_listed(merged.get(name, [])), *value]
        merged[name] = value
    return merged


def _read(config: Path, known: Collection[str]) -> dict[str, Any]:
    from trialwise.tables.read.text import File

    text = File(str(config), config).whole().decode()
    try:
        stored = {key.replace("-", "_"): value for key, value in tomllib.loads(text).items()}
    except tomllib.TOMLDecodeError as error:
        advice = " Write paths with /, or in single quotes." * ("\\" in text)
        raise InputError(f"{config} is not valid TOML: {error}.{advice}") from error
    for name in stored:
        if name not in known:
            raise InputError(f"{config}: unknown key {name!r}. {suggest(name, known)}")
    for name in stored.keys() & {"source", "out", *TABLES}:
        paths = _beside(config, name, stored[name])
        stored[name] = _listed(paths) if name in ("source", "out") else paths
    return stored


def _beside(config: Path, key: str, paths: Any) -> Any:
    """Paths as seen from the file that names them. NAME=PATH keeps its name."""
    if isinstance(paths, list):
        return [_beside(config, key, path) for path in paths]
    if key == "source" and isinstance(paths, dict):
        return [f"{name}={_beside(config, 'source.' + name, path)}" for name, path in paths.items()]
    if key == "normalize" and isinstance(paths, dict):
        return paths
    if not isinstance(paths, str):
        raise InputError(f"{config}: {key} holds {paths!r}, but must be a path in quotes.")
    name, equals, path = paths.partition("=")
    if key != "source" or not equals or "/" in name or (config.parent / paths).exists():
        name, equals, path = "", "", paths
    return paths if path == "-" else f"{name}{equals}{config.parent / Path(path).expanduser()}"


def _listed(value: Any) -> list[Any]:
    """A key's value as repeated flags would give it."""
    if isinstance(value, dict):
        return [f"{name}={setting}" for name, setting in value.items()]
    return value if isinstance(value, list) else [value]
