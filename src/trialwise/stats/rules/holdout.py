"""Split one candidate's rows, by whole units, into those to search and those to confirm on."""

from dataclasses import dataclass

import numpy as np

from trialwise.stats.arrays import Indices, Mask, constant_within
from trialwise.stats.folds import assign_folds

FEWEST_UNITS = 10
"""With fewer, the held-out half could confirm no rule."""
_ENOUGH_TO_CONFIRM = 20
"""Half of the units are held out, or just so many, but never under a third."""


@dataclass(frozen=True)
class Holdout:
    """The rows in which rules are sought, and those on which they are confirmed."""

    search: Mask
    confirm: Mask
    unit: Indices | None
    """The scarcest kind of unit, or None for independent rows."""
    shared: dict[str, Indices]
    """Kinds of unit that are too few to split, and so are on both sides."""


def hold_out(size: int, units: dict[str, Indices], rng: np.random.Generator) -> Holdout | None:
    """None if there are too few units. Each kind's codes count from 0, with no gaps.

    Naming a rule takes more evidence than confirming it, so the search gets the larger part.
    """
    free = _outermost(units) if units else {"rows": np.arange(size)}
    parted = {kind: codes for kind, codes in free.items() if codes.max() + 1 >= FEWEST_UNITS}
    if not parted:
        return None
    held = []
    for codes in parted.values():
        count = int(codes.max()) + 1
        share = np.clip(_ENOUGH_TO_CONFIRM / count, 1 / 3, 1 / 2) if len(parted) == 1 else 1 / 2
        held.append((assign_folds(count, share, rng) == 0)[codes])
    return Holdout(
        search=~np.any(held, axis=0),
        confirm=np.all(held, axis=0),
        unit=min(parted.values(), key=np.max) if units else None,
        shared={kind: codes for kind, codes in free.items() if kind not in parted},
    )


def _outermost(units: dict[str, Indices]) -> dict[str, Indices]:
    """The clustering dimensions to split by. One nested in another follows that other."""
    for kind, codes in units.items():
        if codes.any() and all(constant_within(codes, other) for other in units.values()):
            return {kind: codes}
    return units
