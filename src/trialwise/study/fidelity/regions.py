"""Regions in which one side may have more trials. They prove nothing until they are confirmed."""

import numpy as np
import polars as pl

from trialwise.stats.arrays import Array, Floats, Indices, Mask
from trialwise.stats.divergence.classifier import MOST_TRAINED, log_ratios
from trialwise.stats.rules.holdout import Holdout
from trialwise.stats.rules.search import SearchRows, propose
from trialwise.stats.rules.terms import Condition, Rule, Term, in_order, matches
from trialwise.study.fidelity.joint import Joint

_RARER = 30
"""A side lacks a region where it is so many times rarer."""
_LEAST_KEPT = 0.4
"""Of a rule's trials, when it is narrowed."""


def proposed(
    joint: Joint, parts: Holdout, conditions: list[Condition], rng: np.random.Generator
) -> list[tuple[Rule, bool]]:
    """Rules, each with whether reality has more of it. The most imbalanced come first."""
    size = len(joint.labels)
    rows = SearchRows(
        np.arange(size), joint.is_real.astype(float), np.ones(size), joint.weights, parts.unit
    )
    rows = rows[parts.search]
    real, sim = (rows.weight * side / (rows.weight @ side) for side in (rows.y, 1 - rows.y))
    found = [
        (_narrowed(rule, rows.rows, more, other), more is real)
        for more, other in ((real, sim), (sim, real))
        for rule in propose(rows, conditions, "probability", more is sim, rng, by_pairs=True)
    ]

    def imbalance(item: tuple[Rule, bool]) -> float:
        inside = matches(item[0], rows.rows)
        return float(abs((real - sim) @ inside) / ((real + sim) @ inside))

    return sorted(found, key=imbalance, reverse=True)


def _narrowed(rule: Rule, rows: Indices, more: Floats, other: Floats) -> Rule:
    """The search finds where the sides differ most surely. This finds the part that one lacks."""
    inside = matches(rule, rows)
    rows, more, other = rows[inside], more[inside], other[inside]
    score, terms = more - _RARER * other, in_order(rule)
    for index, term in enumerate(in_order(rule)):
        covers, bins = term.condition.covers, term.condition.bins[rows]
        rest = matches(frozenset(terms) - {term}, rows)
        gains, kept = (covers @ np.bincount(bins, v * rest, covers.shape[1]) for v in (score, more))
        is_part = ~(covers & ~covers[term.index]).any(axis=1)
        allowed = is_part & (kept >= _LEAST_KEPT ** ((index + 1) / len(terms)) * more.sum())
        gains[~allowed] = -np.inf
        if gains.max() > gains[term.index]:
            terms[index] = Term(term.condition, int(gains.argmax()))
    narrow = frozenset(terms)
    return narrow if score @ matches(narrow, rows) > 0 else rule


def taken_for_real(
    joint: Joint, parts: Holdout, columns: dict[Condition, pl.Series], rng: np.random.Generator
) -> Mask:
    """The held-out rows that a classifier of the others finds likelier to be real."""
    searched = [np.flatnonzero(parts.search & side) for side in (joint.is_real, ~joint.is_real)]
    train = np.concatenate([rng.permutation(rows)[: MOST_TRAINED // 2] for rows in searched])
    arrays = [_numbers(condition, values) for condition, values in columns.items()]
    inside, held = np.zeros(len(joint.labels), bool), np.flatnonzero(parts.confirm)
    inside[held] = (
        log_ratios(arrays, joint.is_real, joint.weights, rng.permutation(train), held) > 0
    )
    return inside


def _numbers(condition: Condition, values: pl.Series) -> Array:
    if values.dtype == pl.String:
        return condition.bins.astype(np.intp)
    return values.to_physical().cast(pl.Float64).to_numpy()
