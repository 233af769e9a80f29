"""A sample of both sides' trials over the two columns that differ most, for a chart."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from trialwise.stats.rules.terms import Rule

if TYPE_CHECKING:
    from trialwise.study.fidelity.joint import Joint

_MOST_POINTS = 700
"""Of each side."""
Box = dict[str, tuple[float, float]]
"""The limits of a region, by column."""


@dataclass(frozen=True)
class Scatter:
    columns: list[pl.Series]
    """Two, or the only one, each under its own name."""
    is_real: list[bool]
    boxes: list[tuple[Box, bool]]
    """The confirmed regions that are rectangles over those columns, and if reality has more."""


def scatter(
    joint: "Joint", pair: Sequence[str], rules: Mapping[Rule, bool], rng: np.random.Generator
) -> Scatter:
    """Rows are drawn by their weights, with systematic sampling."""
    picked = []
    for side in (joint.is_real, ~joint.is_real):
        rows = rng.permutation(np.flatnonzero(side))
        count = min(len(rows), _MOST_POINTS)
        below = joint.weights[rows].cumsum()
        picked.append(rows[below.searchsorted((np.arange(count) + 0.5) / count * below[-1])])
    rows = rng.permutation(np.concatenate(picked))  # So that neither side hides the other.
    columns = [joint.columns[name].gather(rows).alias(name) for name in pair]
    boxes = [
        (box, more_real)
        for rule, more_real in rules.items()
        if (box := _box(rule)) and set(box) <= set(pair)
    ]
    return Scatter(columns, joint.is_real[rows].tolist(), boxes)


def _box(rule: Rule) -> Box | None:
    box: Box = {}
    for term in rule:
        sign, value = term.condition.comparisons[term.index]
        if isinstance(value, str) or sign == "==":
            return None
        low, high = box.get(term.condition.name, (-math.inf, math.inf))
        box[term.condition.name] = (
            (max(low, value), high) if sign == ">" else (low, min(high, value))
        )
    return box
