"""The section that closes every report on a table."""

from collections.abc import Iterator
from typing import Any

from trialwise.views.document import Block, Cell, Table


def provenance(record: dict[str, Any]) -> Iterator[Block]:
    """What it takes to repeat the analysis."""
    yield f"Made by trialwise {record['version']}."
    inputs = [[i["path"], f"{i['rows']:,}", Cell("", i["hash"] or "")] for i in record["inputs"]]
    yield Table(["Input", "Rows", "Hash"], inputs, title="Inputs")
    options = [[name, _setting(value)] for name, value in record["options"].items()]
    yield Table(["Option", "Value"], options, title="Options")


def _setting(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{name} = {_setting(item)}" for name, item in value.items()]
    return "; ".join(map(str, value)) if isinstance(value, list) else str(value)
