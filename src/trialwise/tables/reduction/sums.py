"""Reduce trials to sums for each cell. Arrays are shared wherever they would be equal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from trialwise.broadcast import constant, is_constant, renumber
from trialwise.stats.arrays import Codes, Floats
from trialwise.tables.trials import Outcomes, Trials

_SQUARES = "wwyy", "wwxy", "wwxx"


@dataclass(frozen=True)
class Totals:
    """Sums of all candidates, with an entry for each row or cell."""

    keys: dict[str, Codes]
    sums: list[dict[str, Floats]]
    """By metric, then by the fields of `Sums`."""

    def __len__(self) -> int:
        return len(self.sums[0]["y"])

    def map(self, keys: dict[str, Codes], change: Callable[[Floats], Floats]) -> "Totals":
        """Change each distinct array once."""
        distinct = {id(array): array for sums in self.sums for array in sums.values()}
        changed = {key: change(array) for key, array in distinct.items()}
        return Totals(keys, [{name: changed[id(a)] for name, a in s.items()} for s in self.sums])


def row_totals(trials: Trials, squares: bool = True) -> Totals:
    ones, zeros = constant(1.0, len(trials)), constant(0.0, len(trials))
    sums = [_row_sums(outcomes, trials.weight, ones, zeros) for outcomes in trials.outcomes]
    for each, outcomes in zip(sums, trials.outcomes, strict=True):
        each |= _squares(each, outcomes) if squares else dict.fromkeys(_SQUARES, zeros)
    return Totals(trials.keys, sums)


def _squares(sums: dict[str, Floats], outcomes: Outcomes) -> dict[str, Floats]:
    wy, wx = sums["wy"], sums["wx"]
    sized = (sums["wwy"], sums["wwx"]) if outcomes.x is None else (wx * wy, wx * wx)
    return dict(zip(_SQUARES, (wy * wy, *sized), strict=True))


def _row_sums(
    outcomes: Outcomes, w: Floats | None, ones: Floats, zeros: Floats
) -> dict[str, Floats]:
    y, x, rows = outcomes.y, outcomes.x, ones
    empty = empty_x = empty_wx = outside_x = zeros
    if outcomes.empty is not None:
        if outcomes.empty.any():
            empty = outcomes.empty.astype(float)
            empty_x = empty if x is None else np.where(outcomes.empty, x, 0.0)
            empty_wx = empty_x if w is None else w * empty_x
        counts = ~np.isnan(y)
        if (outside := ~(counts | outcomes.empty)).any():
            outside_x = np.where(outside, np.nan_to_num(outcomes.sizes, nan=1), 0.0)
        y, rows = np.where(counts, y, 0.0), counts.astype(float)
        x = None if x is None else np.where(counts, x, 0.0)
    x = rows if x is None else x
    plain = {"runs": ones, "empty": empty, "empty_x": empty_x, "empty_wx": empty_wx}
    plain |= {"outside_x": outside_x, "rows": rows, "y": y, "x": x}
    if w is None:
        return plain | {"w": rows, "wy": y, "wx": x, "wwy": y, "wwx": x}
    weight = w if rows is ones else w * rows
    wy, wx = w * y, weight if x is rows else w * x
    return plain | {"w": weight, "wy": wy, "wx": wx, "wwy": w * wy, "wwx": w * wx}


def stack(parts: Sequence[Totals]) -> Totals:
    keys = {role: np.concatenate([part.keys[role] for part in parts]) for role in parts[0].keys}
    joined: dict[tuple[int, ...], Floats] = {}

    def join(arrays: list[Floats]) -> Floats:
        if (key := tuple(map(id, arrays))) not in joined:
            joined[key] = np.concatenate(arrays)
        return joined[key]

    sums = [
        {name: join([part.sums[i][name] for part in parts]) for name in metric}
        for i, metric in enumerate(parts[0].sums)
    ]
    return Totals(keys, sums)


def number_cells(keys: dict[str, Codes], size: int) -> tuple[Codes, int]:
    """Each row's place among the distinct keys, in sorted order, and how many there are."""
    cell = renumber(combine(keys, size)[0])
    return cell, int(cell.max()) + 1


def combine(keys: dict[str, Codes], size: int) -> tuple[Codes, int]:
    """One number for each row's keys that sorts as they do, and a bound on it."""
    if len(keys) == 1:
        (only,) = keys.values()
        return only, int(only.max()) + 1
    key: Codes = np.zeros(size, np.int64)
    span = 1
    for codes in keys.values():
        levels = int(codes.max()) + 1
        if span * levels >= 2**62:
            key = renumber(key)
            span = int(key.max()) + 1
        if span > 1:
            key *= levels
        key += codes
        span *= levels
    return key, span


def by_cell(totals: Totals) -> Totals:
    """One entry for each distinct key, in sorted order."""
    cell, size = number_cells(totals.keys, len(totals))
    example = np.empty(size, np.int64)
    example[cell] = np.arange(len(cell))
    keys = {role: codes.take(example) for role, codes in totals.keys.items()}
    counts = np.bincount(cell).astype(float)

    def gather(array: Floats) -> Floats:
        if not is_constant(array):
            return np.asarray(np.bincount(cell, array), float)
        return counts * array[0] if array[0] else constant(0.0, size)

    return totals.map(keys, gather)
