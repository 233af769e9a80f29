"""What it takes to repeat an analysis."""

from pathlib import Path, PurePath
from typing import Any

import trialwise
from trialwise.options import TABLES, TYPES, Declined, Options
from trialwise.tables.sharing import shareable_path
from trialwise.tables.table import Table


def provenance(table: Table) -> dict[str, Any]:
    """The version, the options given and the inputs."""
    defaults = Options()
    values = {name: getattr(table.options, name) for name in TYPES}
    options = {name: _storable(value) for name, value in values.items()}
    given = {
        k: v for k, v in options.items() if v != _storable(getattr(defaults, k)) or k == "level"
    }
    given |= {name: [] for name, value in values.items() if isinstance(value, Declined)}
    given |= {name: _shareable(given[name]) for name in TABLES if name in given}
    return {"version": trialwise.__version__, "options": given, **table.provenance}


def _storable(value: Any) -> Any:
    """An option's value in types that JSON holds."""
    if isinstance(value, dict):
        return {key: _storable(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_storable(item) for item in value]
    if isinstance(value, str | int | float | None):
        return value
    return str(value) if isinstance(value, Path) else "a data frame"


def _shareable(tables: Any) -> Any:
    if isinstance(tables, list):
        return list(map(_shareable, tables))
    return shareable_path(PurePath(tables)) if isinstance(tables, str) else tables
