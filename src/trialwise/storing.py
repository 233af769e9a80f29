"""The JSON form in which every result is stored."""

import json
import math
from typing import Any

SCHEMA_VERSION = 1
"""It rises only when a stored field changes its meaning or goes."""


def as_json(fields: dict[str, Any]) -> str:
    """Strict JSON that starts with the version of its schema and its maker."""
    stored = _strict({"schema_version": SCHEMA_VERSION, "made_by": "trialwise", **fields})
    return json.dumps(stored, allow_nan=False, ensure_ascii=False, indent=1)


def _strict(value: Any) -> Any:
    """The value with null for every number that JSON cannot hold."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
