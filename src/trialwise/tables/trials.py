"""Checked rows, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trialwise.tables.batches import Floats, Mask
from trialwise.tables.labels import Codes


@dataclass(frozen=True)
class Outcomes:
    """One metric on each row."""

    y: Floats
    """Successes, events or the value; NaN where the row does not count."""
    x: Floats | None = None
    """Trials or exposure, if they are not 1."""
    empty: Mask | None = None
    """Rows that should have had a value. None if every row counts."""

    def take(self, rows: Codes) -> "Outcomes":
        parts = (None if part is None else part.take(rows) for part in (self.x, self.empty))
        return Outcomes(self.y.take(rows), *parts)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Trials:
    keys: dict[str, Codes]
    """Codes of the labels, by role."""
    weight: Floats | None
    outcomes: list[Outcomes]

    def __len__(self) -> int:
        return len(self.outcomes[0].y)

    def take(self, rows: Codes) -> "Trials":
        return Trials(
            {role: codes.take(rows) for role, codes in self.keys.items()},
            None if self.weight is None else self.weight.take(rows),
            [outcomes.take(rows) for outcomes in self.outcomes],
        )

    def canonical_order(self) -> Codes:
        """An order by labels and then values, which the order of the file has no part in."""
        values = [part for o in self.outcomes for part in (o.y, o.x, o.empty)]
        columns = [*self.keys.values(), *values, self.weight]
        return np.lexsort([column for column in reversed(columns) if column is not None])


def concatenate(parts: Sequence[Trials]) -> Trials:
    if len(parts) == 1:
        return parts[0]
    keys = {role: np.concatenate([part.keys[role] for part in parts]) for role in parts[0].keys}
    by_metric = zip(*(part.outcomes for part in parts), strict=True)
    return Trials(
        keys, _join([part.weight for part in parts]), list(map(_join_outcomes, by_metric))
    )


def _join(arrays: Sequence[Floats | None]) -> Floats | None:
    given = [array for array in arrays if array is not None]
    return np.concatenate(given) if given else None


def _join_outcomes(parts: Sequence[Outcomes]) -> Outcomes:
    empty = None
    if any(part.empty is not None for part in parts):
        masks = [np.zeros(len(p.y), bool) if p.empty is None else p.empty for p in parts]
        empty = np.concatenate(masks)
    return Outcomes(np.concatenate([p.y for p in parts]), _join([p.x for p in parts]), empty)
