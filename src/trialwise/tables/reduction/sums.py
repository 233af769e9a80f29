"""Reduce trials to sums for each cell. Arrays are shared wherever they would be equal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields

import numpy as np

from trialwise.cells import Sums
from trialwise.tables.batches import Floats
from trialwise.tables.numbering import Codes
from trialwise.tables.trials import Outcomes, Trials

SUMMED = tuple(field.name for field in fields(Sums) if field.name != "heaviest")


@dataclass(frozen=True)
class Totals:
    """Sums of all candidates, with an entry for each row or cell."""

    keys: dict[str, Codes]
    sums: list[dict[str, Floats]]
    """By metric, then by the fields of `Sums`; `heaviest` is an array here too."""

    def __len__(self) -> int:
        return len(self.sums[0]["y"])

    def map(self, keys: dict[str, Codes], change: Callable[[Floats, bool], Floats]) -> "Totals":
        """Change each distinct array once. `change` is told whether it holds maxima."""
        done: dict[tuple[int, bool], Floats] = {}

        def changed(array: Floats, is_maximum: bool) -> Floats:
            if (id(array), is_maximum) not in done:
                done[id(array), is_maximum] = change(array, is_maximum)
            return done[id(array), is_maximum]

        sums = [{name: changed(a, name == "heaviest") for name, a in s.items()} for s in self.sums]
        return Totals(keys, sums)


def constant(value: float, size: int) -> Floats:
    return np.broadcast_to(np.float64(value), size)


def is_constant(array: Floats) -> bool:
    return array.strides == (0,)


def row_totals(trials: Trials) -> Totals:
    ones, zeros = constant(1, len(trials)), constant(0, len(trials))
    return Totals(trials.keys, [_row_sums(o, trials.weight, ones, zeros) for o in trials.outcomes])


def _row_sums(
    outcomes: Outcomes, w: Floats | None, ones: Floats, zeros: Floats
) -> dict[str, Floats]:
    y, x, rows, empty = outcomes.y, outcomes.x, ones, zeros
    if outcomes.empty is not None:
        counts = ~np.isnan(y)
        y, rows = np.where(counts, y, 0.0), counts.astype(float)
        x = None if x is None else np.where(counts, x, 0.0)
        empty = outcomes.empty.astype(float) if outcomes.empty.any() else zeros
    x = rows if x is None else x
    plain = {"rows": rows, "empty": empty, "y": y, "x": x}
    if w is None:
        return plain | {"wy": y, "wx": x, "wwy": y, "wwx": x, "heaviest": rows}
    wy, wx = w * y, w if x is ones else w * x
    heaviest = w if rows is ones else w * rows
    return plain | {"wy": wy, "wx": wx, "wwy": w * wy, "wwx": w * wx, "heaviest": heaviest}


def stack(parts: Sequence[Totals]) -> Totals:
    keys = {role: np.concatenate([part.keys[role] for part in parts]) for role in parts[0].keys}
    sums = [
        {name: np.concatenate([part.sums[i][name] for part in parts]) for name in metric}
        for i, metric in enumerate(parts[0].sums)
    ]
    return Totals(keys, sums)


def number_cells(keys: dict[str, Codes], size: int) -> tuple[Codes, int]:
    """Each row's place among the distinct keys, in sorted order, and how many there are."""
    return _renumber(*combine(keys, size))


def combine(keys: dict[str, Codes], size: int) -> tuple[Codes, int]:
    """One number for each row's keys that sorts as they do, and a bound on it."""
    key: Codes = np.zeros(size, np.int64)
    span = 1
    for codes in keys.values():
        levels = int(codes.max()) + 1
        if span * levels >= 2**62:
            key, span = _renumber(key, span)
        if span > 1:
            key *= levels
        key += codes
        span *= levels
    return key, span


def _renumber(key: Codes, span: int) -> tuple[Codes, int]:
    if span > 8 * len(key):
        distinct, key = np.unique(key, return_inverse=True)
        return key, len(distinct)
    present = np.zeros(span, bool)
    present[key] = True
    if present.all():
        return key, span
    place = np.cumsum(present) - 1
    return place.take(key), int(place[-1]) + 1


def by_cell(totals: Totals) -> Totals:
    """One entry for each distinct key, in sorted order."""
    cell, size = number_cells(totals.keys, len(totals))
    example = np.empty(size, np.int64)
    example[cell] = np.arange(len(cell))
    keys = {role: codes.take(example) for role, codes in totals.keys.items()}
    counts = np.bincount(cell).astype(float)

    def gather(array: Floats, is_maximum: bool) -> Floats:
        if is_constant(array) and (is_maximum or array[0] == 0):
            return constant(array[0], size)
        if not is_maximum:
            sums = counts * array[0] if is_constant(array) else np.bincount(cell, array)
            return np.asarray(sums, float)
        largest = np.zeros(size)
        np.maximum.at(largest, cell, array)
        return largest

    return totals.map(keys, gather)
