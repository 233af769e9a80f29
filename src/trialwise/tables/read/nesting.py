"""Find the trials in a JSON document, however deep they lie."""

from collections.abc import Iterator
from typing import Any

from trialwise.errors import InputError
from trialwise.formulas import NUMBER
from trialwise.tables.read.headers import Fits

KEY = "key"
"""The column that holds the key under which each record was found."""
MOST_DEPTH = 5
"""Levels of a document in which trials are sought."""
LONGEST_PREFIX = 500
"""Characters of a dotted name, after which an object is one value. It bounds the recursion."""


class _Key(str):
    """A key of the document, as against a field of the user's that is also called `key`."""


def trials_in(document: Any, name: str, fits: Fits | None) -> tuple[list[Any], list[str]]:
    """The outermost records that hold the columns asked for, and any caveat.

    >>> trials_in({"seed": 1, "run": {"ok": [1, 0]}}, "run.json", None)[0]
    [{'seed': 1, 'run.ok': 1}, {'seed': 1, 'run.ok': 0}]
    """
    records = document if isinstance(document, list) else [document]
    likeliest = records
    notes: list[str] = []
    for _ in range(MOST_DEPTH):
        if not all(isinstance(record, dict) for record in records):
            break
        # The first record nearly always settles it, which spares a pass over them all.
        if fits and (fits(_header(records[:1])) or fits(_header(records))):
            _refuse_pooling(records, name, fits)
            return records, notes
        is_wrapper = len(records) == 1 and records is not document
        if not (fits or is_wrapper):
            break
        if not (inner := [row for record in records for row in _inside(record, fits)]):
            break
        if is_wrapper:
            likeliest = inner
        if not is_wrapper or (fits and _repeats_a_number(records[0], inner[0], fits)):
            notes = [
                f"Each item of the lists in {name} counts as a trial. If they are steps of one "
                "trial, give a column that names it as `cluster`."
            ]
        records = inner
    return likeliest, []


def _inside(record: dict[str, Any], fits: Fits | None) -> list[Any]:
    """The records one level down. Each also has the single values that stand beside them."""
    header, data = record.get("columns"), record.get("data")
    if isinstance(header, list) and isinstance(data, list) and _are_alike([header, *data]):
        return [dict(zip(map(str, header), row, strict=True)) for row in data]
    if record and all(isinstance(value, dict) for value in record.values()):
        if all(key.isdigit() for column in record.values() for key in column):  # As pandas saves.
            index = dict.fromkeys(key for column in record.values() for key in column)
            return [{name: column.get(i) for name, column in record.items()} for i in index]
        if len(record) > 1 and set.intersection(*map(set, record.values())):
            return [{KEY: _Key(key)} | value for key, value in record.items()]
    leaves = dict(_leaves(record))
    single = {key: value for key, value in leaves.items() if not isinstance(value, list)}
    lists = {key: value for key, value in leaves.items() if isinstance(value, list) and value}
    tables = {
        key: [single | row for row in rows]
        for key, rows in lists.items()
        if all(isinstance(row, dict) for row in rows)
    }
    if tables:
        return _chosen(tables, fits)
    height = max(map(len, lists.values()), default=0)
    columns = {key: cells for key, cells in lists.items() if len(cells) == height}
    return [single | {key: cells[i] for key, cells in columns.items()} for i in range(height)]


def _repeats_a_number(outer: dict[str, Any], inner: dict[str, Any], fits: Fits) -> bool:
    """Whether a number of the outer record is asked for, which would count once for each item."""
    numbers = {
        k
        for k, v in _leaves(outer)
        if isinstance(v, bool) or (isinstance(v, str) and NUMBER.fullmatch(v.lstrip("-")))
    }
    header = _header([inner])
    return fits(header) and not fits([name for name in header if name not in numbers])


def _chosen(tables: dict[str, list[Any]], fits: Fits | None) -> list[Any]:
    """The lists of records that hold the columns asked for; else the longest."""
    fitting = [key for key, rows in tables.items() if fits and fits([*_header(rows), KEY])]
    if len(fitting) > 1:
        return [{KEY: _Key(key)} | row for key in fitting for row in tables[key]]
    return tables[fitting[0]] if fitting else max(tables.values(), key=len)


def _refuse_pooling(records: list[Any], name: str, fits: Fits) -> None:
    """Lists under several keys may be candidates, or training beside evaluation."""
    keys = list(dict.fromkeys(r[KEY] for r in records if isinstance(r.get(KEY), _Key)))
    if 1 < len(keys) < len(records) and fits([n for n in _header(records) if n != KEY]):
        raise InputError(
            f"{name} has records under both {keys[0]!r} and {keys[1]!r}. Give "
            f"`candidate={KEY!r}` to "
            f"compare them, or `where={f'{KEY} == {keys[0]}'!r}` to read one list."
        )


def _header(records: list[Any]) -> list[str]:
    """The dotted names of their single values."""
    leaves = (leaf for record in records for leaf in _leaves(record))
    return list(dict.fromkeys(key for key, value in leaves if not isinstance(value, list)))


def _leaves(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and len(prefix) < LONGEST_PREFIX:
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _are_alike(rows: list[Any]) -> bool:
    return all(isinstance(row, list) and len(row) == len(rows[0]) for row in rows)
