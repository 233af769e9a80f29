"""A wild bootstrap of whole units within tasks (Wu 1986; Cameron, Gelbach and Miller 2008).

Each resample gives every unit a random weight of mean 1 and variance 1. Its effect on the
distribution function, or on the task means, is linear, so a batch of resamples is one matrix
product. Residuals are corrected for leverage: the ordinary bootstrap is too narrow by
sqrt((n - 1) / n) at n runs a task.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from trialwise.stats.arrays import Codes, Floats, renumber
from trialwise.stats.resampling.limits import Resampled
from trialwise.stats.resampling.samples import Layout, ScoreSample

RESAMPLES = 2000
MOST_UNITS = 2048
MOST_BINS = 127
BATCH = 2**17
"""Numbers held at once, for each array."""


def iqm(sample: ScoreSample, seed: int, resamples: int = RESAMPLES) -> Resampled:
    """The mean of the middle half of the scores."""
    cut, bins = sample.quarter, _bins(sample)
    gaps = np.diff(sample.means(sample.values, bins))
    below = np.cumsum(np.bincount(bins, sample.mass))[:-1].astype(np.float32)
    observed = np.clip(below, cut, 1 - cut)

    def deviation(shift: Any) -> Any:
        return (observed - np.clip(below + shift, cut, 1 - cut)) @ gaps / (1 - 2 * cut)

    residuals = [
        cdf_residuals(sample, each, bins, len(gaps), seed).astype(np.float32)
        for each in sample.layouts.values()
    ]
    ends = sample.values[[sample.at(cut + 1e-9), sample.at(1 - cut)]]
    return Resampled.of(
        sample.window_mean(cut, 1 - cut),
        np.concatenate([*map(deviation, _shifts(sample, residuals, seed, resamples))]),
        sample.spread(np.clip(sample.values, *ends) / (1 - 2 * cut)),
    )


def task_median(sample: ScoreSample, seed: int, resamples: int = RESAMPLES) -> Resampled:
    """The median of the task means."""
    means = sample.means(sample.values, sample.task)
    value = float(np.median(means))
    middle = [(len(means) - 1) // 2, len(means) // 2]
    task_mass = np.bincount(sample.task, sample.mass)[sample.task]
    residuals = [
        _by_unit(each, sample.task, sample.centred(sample.values, each) / task_mass, seed).tocsc()
        for each in sample.layouts.values()
    ]
    deviations, turns = [], np.zeros(len(means))
    for shift in _shifts(sample, residuals, seed, resamples):
        moved = means - value + shift
        ends = np.sort(moved, axis=1)[:, middle]
        deviations.append(ends.mean(axis=1))
        turns += ((moved >= ends[:, :1]) & (moved <= ends[:, 1:])).sum(axis=0)
    influence = (turns / turns.sum())[sample.task] / task_mass
    spread = sample.spread(influence * sample.values)
    noise = sum(np.asarray(each.power(2).sum(axis=0)) for each in residuals)
    return Resampled.of(value, np.concatenate(deviations), spread, *_blur(means - value, noise))


def _blur(offsets: Floats, noise: Any) -> tuple[float, float]:
    """Doubt and drift of a median of noisy task means, from their offsets and variances.

    The median of noisy means is biased, and no bootstrap shows by how much. Among the tasks that
    could be the median, the truth lies towards their mean as far as noise explains their spread.
    """
    usual = float(np.quantile(noise, 0.75))
    near = offsets**2 <= 4 * (noise + usual)
    if near.sum() < 2:
        return 0.0, 0.0
    within, between = float(noise[near].mean()), float(offsets[near].var(ddof=1))
    # Tied means are too coarse to move with a resample, so their mean must speak for them.
    tied = np.count_nonzero(np.abs(offsets) <= 1e-9 * usual**0.5) > 1
    explained = 1.0 if tied or within >= between else within / between
    drift = np.clip(explained * offsets[near].mean(), -(usual**0.5), usual**0.5)
    return float(tied * within / near.sum()), float(drift)


def cdf_residuals(
    sample: ScoreSample, layout: Layout, bins: Codes, count: int, seed: int
) -> Floats:
    """Each unit's pull on the share of scores in or below each of the first `count` bins."""
    shape = layout.stratum.max() + 1, count + 1
    cell = np.ravel_multi_index((layout.stratum, bins), shape)
    expected = np.bincount(cell, sample.mass, shape[0] * shape[1]).reshape(shape)
    expected /= expected.sum(axis=1, keepdims=True)
    pulls = -_by_unit(layout, layout.stratum, 1.0, seed) @ expected
    pulls[:, : bins.max() + 1] += _by_unit(layout, bins, 1.0, seed).toarray()
    return np.cumsum(pulls[:, :count], axis=1)


def _bins(sample: ScoreSample) -> Codes:
    """Bins of about equal mass that never part equal values."""
    distinct = np.cumsum(np.diff(sample.values, prepend=sample.values[0]) > 0)
    mass = np.bincount(distinct, sample.mass)
    return renumber(((np.cumsum(mass) - mass / 2) * MOST_BINS).astype(np.intp))[distinct]


def _by_unit(layout: Layout, column: Codes, scores: Floats | float, seed: int) -> Any:
    """Sums of levered scores, as a sparse matrix with a row for each unit.

    Units beyond MOST_UNITS are merged at random, with random signs. That leaves every
    covariance unbiased (the count sketch) and bounds the time and memory of a resample.
    """
    way, pulls = layout.way, layout.lever * scores
    unit, units = way.unit, min(way.count, MOST_UNITS)
    if way.count > units:
        draw = _stream(seed, way.name).permutation(way.count)[unit]
        unit, pulls = draw % units, np.where(draw // units % 2, -pulls, pulls)
    return sparse.coo_array((pulls, (unit, column)), shape=(units, column.max() + 1))


def _shifts(sample: ScoreSample, residuals: list[Any], seed: int, resamples: int) -> Iterator[Any]:
    """Batches of resampled errors. Samples that share a way give its units the same weights."""
    streams = [_stream(seed, name) for name in sample.layouts]
    batch = max(BATCH // max(*(size for each in residuals for size in each.shape), 1), 1)
    for done in range(0, resamples, batch):
        size = min(batch, resamples - done)
        yield sum(
            _weights(stream, size, each.shape[0]) @ each
            for stream, each in zip(streams, residuals, strict=True)
        )


def _weights(stream: np.random.Generator, resamples: int, units: int) -> Any:
    """Weights less 1. One unit in four gains, which gives them the skew of a bootstrap count."""
    words = stream.bit_generator.random_raw((resamples, 2, -(-units // 64)))
    gains = np.unpackbits((words[:, 0] & words[:, 1]).view(np.uint8), axis=1, count=units)
    return (gains - np.float32(0.25)) * np.float32(4 / 3**0.5)


def _stream(seed: int, name: str) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(name.encode(errors="replace"))])
