"""Two samples of several columns as two samples of one: a classifier's scores on held-out rows."""

from collections.abc import Sequence

import numpy as np

from trialwise.broadcast import renumber
from trialwise.errors import InputError
from trialwise.stats.arrays import Array, Mask
from trialwise.stats.divergence.classifier import MOST_TRAINED, log_ratios
from trialwise.stats.sample import Sample

_FEWEST_ROWS = 4
"""Two to train on, and two to hold out."""


def projected(
    columns: Sequence[Array], x: Sample, y: Sample, rng: np.random.Generator
) -> tuple[Sample, Sample]:
    """The values of `x` and `y` are their rows' positions in the columns."""
    held = [_held_out(name, side, rng) for name, side in (("x", x), ("y", y))]
    first, second = (side.values[~rows] for side, rows in zip((x, y), held, strict=True))
    in_first, weight = np.zeros(len(columns[0]), bool), np.ones(len(columns[0]))
    in_first[x.values] = True
    for side in (x, y):
        weight[side.values] = 1 if side.weights is None else side.weights
    test = np.concatenate([x.values[held[0]], y.values[held[1]]])
    train = rng.permutation(np.concatenate([first, second]))
    scores = np.split(log_ratios(columns, in_first, weight, train, test), [held[0].sum()])
    return _part(x, held[0], scores[0]), _part(y, held[1], scores[1])


def _held_out(name: str, sample: Sample, rng: np.random.Generator) -> Mask:
    """Half of the rows or clusters, or more of a large sample. One cluster is split by rows."""
    size = len(sample.values)
    is_clustered = sample.groups is not None and np.ptp(sample.groups) > 0
    unit = (
        renumber(sample.groups) if is_clustered and sample.groups is not None else np.arange(size)
    )
    units = int(unit.max()) + 1
    if size < _FEWEST_ROWS or units < 3:
        raise InputError(
            f"{name} has {units} {'clusters' if is_clustered else 'rows'}, too few to hold some "
            "out, as a comparison of several columns must. Give more, or compare one column."
        )
    trained = max(int(units * min(0.5, MOST_TRAINED / 2 / size)), 1)
    return np.asarray((rng.permutation(units) >= trained)[unit])


def _part(sample: Sample, rows: Mask, values: Array) -> Sample:
    weights, groups = (None if a is None else a[rows] for a in (sample.weights, sample.groups))
    return Sample(values, weights, groups)
