"""Distances between two samples, each with an interval and a noise floor from replicates."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from trialwise.stats.arrays import Array
from trialwise.stats.divergence import masses
from trialwise.stats.divergence.pooled_values import PooledValues
from trialwise.stats.divergence.replicates import Replicates, as_shares

_TIE = 1e-9  # relative: closer than this, two distances are the same but for rounding
_OVERSHOOT = 0.5826  # Siegmund's constant: how far a random walk's peak lies above a coarse one's


@dataclass(frozen=True)
class Distance:
    """How far apart two samples are by one measure."""

    estimate: float
    """The distance between the samples as they are. Noise alone makes it positive."""
    low: float
    high: float
    noise_floor: float
    """What two such samples from one distribution stay within, at the confidence asked for."""
    p_value: float
    """The chance that two such samples from one distribution are this far apart."""

    @property
    def above_noise(self) -> bool:
        """Whether the distance is more than chance would give."""
        return self.estimate > self.noise_floor * (1 + _TIE)

    def rescaled(self, rising: Callable[[float], float]) -> "Distance":
        """The same finding on another scale."""
        figures = self.estimate, self.low, self.high, self.noise_floor
        estimate, low, high, noise_floor = map(rising, figures)
        return Distance(estimate, low, high, noise_floor, self.p_value)


def binned_distances(replicates: Replicates, level: float) -> dict[str, Distance]:
    """The five divergences over the cells of the replicates."""
    shrunk = replicates.shrunk()
    null = as_shares(replicates.under_null())
    bootstrap = as_shares(replicates.of(replicates.smoothed()))
    shrunk_bootstrap = cache(lambda: as_shares(replicates.of(shrunk)))

    def judge(measure: masses.Term, most: float = math.inf) -> Distance:
        def bias() -> Array:
            return np.asarray(measure(*shrunk_bootstrap()) - measure(*shrunk))

        estimate = float(measure(*replicates.shares))
        return _bias_corrected(estimate, measure(*null), measure(*bootstrap), bias, level, most)

    def root(terms: masses.Term) -> masses.Term:
        # Near zero these divergences are squares; their roots have errors of a steady size.
        return lambda p, q: np.sqrt(terms(p, q).sum(axis=-1))

    hellinger = judge(root(masses.hellinger_terms), 1)
    bhattacharyya = hellinger.rescaled(masses.bhattacharyya_of)
    # Mixing a little of p into q can only lower KL, and keeps near-empty cells from ruling it.
    blend = min(len(shrunk[0]) / replicates.sizes[1, 0], 0.5)
    skewed = judge(root(lambda p, q: masses.kl_terms(p, q + blend * (p - q))))
    kl = float(masses.kl_terms(*replicates.shares).sum())
    least = min(max(skewed.low**2, 2 * bhattacharyya.low), kl)
    return {
        "kl": replace(_against_null(kl, masses.kl_terms(*null).sum(axis=-1), level), low=least),
        "js": judge(root(masses.js_terms), math.log(2) ** 0.5).rescaled(lambda d: d * d),
        "hellinger": hellinger,
        "bhattacharyya": bhattacharyya,
        "tv": judge(lambda p, q: masses.tv_terms(p, q).sum(axis=-1), 1),
    }


def grid_of(merged: PooledValues) -> Array:
    """The distinct values at which to resample: evenly spaced, and into the tails."""
    gaps = len(merged.values) - 1
    if gaps <= 64:
        return np.arange(gaps)
    even = np.searchsorted(merged.middle, np.arange(1, 64) / 64 - 1e-12)
    tail = np.geomspace(1, gaps / 64, 10).round().astype(int)
    heavy = even[merged.middle[even] - merged.middle[even - 1] > 1 / 32]
    return np.unique(np.concatenate([even, heavy - 1, tail - 1, gaps - tail]).clip(0, gaps - 1))


def ordered_distances(
    merged: PooledValues, grid: Array, replicates: Replicates, level: float
) -> dict[str, Distance]:
    """Wasserstein, Kolmogorov-Smirnov and energy distance: exact, with errors from the grid."""
    widths, exact = np.diff(merged.values), abs(merged.cdfs[0] - merged.cdfs[1])[:-1]
    halfway = (merged.middle[grid[:-1]] + merged.middle[grid[1:]]) / 2
    starts = np.append(0, np.searchsorted(merged.middle, halfway).clip(grid[:-1] + 1, grid[1:]))
    spans, steps = np.add.reduceat(widths, starts), np.diff(starts, append=len(widths))
    variance = np.diff(merged.middle[starts], append=1) * (1 / replicates.sizes).sum()
    overshoot = _OVERSHOOT * np.sqrt(variance) * (1 - steps**-0.5)

    shrunk = replicates.shrunk()
    null = _cdf_gaps(replicates.under_null())
    bootstrap = _cdf_gaps(replicates.of(replicates.smoothed()))
    shrunk_bootstrap = cache(lambda: _cdf_gaps(replicates.of(shrunk)))
    base = _cdf_gaps(shrunk)

    def judge(estimate: float, measure: Callable[[Array], Array]) -> Distance:
        return _bias_corrected(
            estimate,
            measure(null),
            measure(bootstrap),
            lambda: measure(shrunk_bootstrap()) - measure(base),
            level,
        )

    null_peak, peak = ((gaps + overshoot).max(axis=1) for gaps in (null, bootstrap))

    def peak_bias() -> Array:
        contenders = base >= base.max() - _quantile(null_peak, 0.5)  # where the true gap may peak
        return np.asarray(
            (shrunk_bootstrap()[:, contenders] + (overshoot - base)[contenders]).max(axis=1)
        )

    return {
        "wasserstein": judge(exact @ widths, lambda gaps: gaps @ spans),
        "ks": _bias_corrected(exact.max(), null_peak, peak, peak_bias, level, 1),
        "energy": judge(np.sqrt(2 * exact**2 @ widths), lambda gaps: np.sqrt(gaps**2 @ spans * 2)),
    }


def _cdf_gaps(shares: Array) -> Array:
    """How far apart the two distribution functions are between the cells."""
    gaps: Array = shares[0, ..., :-1] - shares[1, ..., :-1]
    return np.abs(gaps.cumsum(axis=-1, out=gaps), out=gaps)


def _quantile(values: Array, share: float) -> float:
    """As `np.quantile`, which takes ten times as long on so few values."""
    return float(np.interp(share * (len(values) - 1), np.arange(len(values)), np.sort(values)))


def _against_null(estimate: float, null: Array, level: float) -> Distance:
    floor = np.append(np.sort(null), np.inf)[math.ceil(level * (len(null) + 1) - _TIE) - 1]
    p_value = (1 + (null * (1 + _TIE) >= estimate).sum()) / (len(null) + 1)
    return Distance(float(estimate), 0.0, math.inf, float(floor), float(p_value))


def _bias_corrected(
    estimate: float,
    null: Array,
    bootstrap: Array,
    bias: Callable[[], Array],
    level: float,
    most: float = math.inf,
) -> Distance:
    """A distance's interval, from its `bootstrap` replicates and those of its `bias`.

    A distance is convex, so its estimate errs upward: the spread alone bounds it from above, and
    from below it takes the errors of replicates whose doubtful differences have been removed.
    """
    found = _against_null(min(estimate, most), null, level)
    spread = _quantile(abs(bootstrap - _quantile(bootstrap, 0.5)), level)
    low = 0.0
    if found.above_noise:
        low = max(found.estimate - max(spread, _quantile(bias(), (1 + level) / 2)), 0)
    high = max(found.estimate + spread, _quantile(bootstrap, level) if low == 0 else 0)
    return replace(found, low=float(low), high=float(min(high, most)))
