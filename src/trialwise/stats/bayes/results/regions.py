"""Credible regions of distributions and of draws."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trialwise.errors import InputError
from trialwise.stats.adapter import adapt, is_distribution
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.results.sampled import Sampled
from trialwise.stats.checks import numbers
from trialwise.stats.distributions import Finite
from trialwise.stats.hdi import Region, check_region
from trialwise.stats.sample import checked_weights


def region(
    source: Any,
    level: float = 0.95,
    kind: str = "hdi",
    weights: ArrayLike | None = None,
    discrete: bool | None = None,
) -> Region:
    """Where does a distribution, or a set of draws, hold `level` of its probability?

    Parameters
    ----------
    source
        Any distribution, or a vector of draws.
    level
        The probability to hold.
    kind
        "hdi" for the highest density, which may be several intervals, or "eti" for equal tails.
    weights
        Relative weights of the draws.
    discrete
        Whether the draws are discrete values. By default they are if all are whole numbers.

    Returns
    -------
    Region
        Its `intervals`, or for discrete draws its `values`, and the `mass` that they hold.

    Notes
    -----
    The ends of a region of continuous draws are draws, and `mass` is the weight between them.
    A smooth fit to their distribution only decides how many intervals there are, and where.

    Examples
    --------
    >>> region([1, 2, 3, 100], 0.75, weights=[0.2, 0.5, 0.3, 0]).values
    [2, 3]

    References
    ----------
    Hyndman (1996), Computing and graphing highest density regions.
    """
    check_region(level, kind)
    if is_distribution(source):
        if weights is not None or discrete is not None:
            raise InputError("weights and discrete describe draws: a distribution takes neither.")
        return adapt(source).region(level, kind)
    draws = numbers("draws", source)
    masses = (
        np.ones(len(draws)) if weights is None else checked_weights("weights", weights, len(draws))
    )
    draws, masses = draws[masses > 0], masses[masses > 0]
    listed = Finite(draws, masses)
    if np.array_equal(draws, draws.round()) if discrete is None else discrete:
        return listed.region(level, kind)
    if kind == "eti":
        central = listed.region(level, kind)
        return Region(central.intervals, central.mass)
    single = _shortest(listed.values, listed.masses, level)
    if len(listed.values) < 30 or listed.masses.max() > 0.2:
        return single
    pieces = _pieces(listed, Sampled(listed.values, listed.masses).region(level), level)
    by_chance = np.sqrt(listed.masses @ listed.masses)  # flat draws have gaps too
    return pieces if _length(pieces) * (1 + 2 * by_chance) < _length(single) else single


def _shortest(values: Array, masses: Array, level: float) -> Region:
    """The shortest run of sorted values that holds `level`."""
    below = np.append(0, masses.cumsum())
    stops = np.searchsorted(below, below[:-1] + min(level, below[-1]) - 1e-12)
    starts = np.flatnonzero(stops < len(below))
    first = starts[(values[stops[starts] - 1] - values[starts]).argmin()]
    ends = float(values[first]), float(values[stops[first] - 1])
    return Region([ends], min(float(below[stops[first]] - below[first]), 1.0))


def _pieces(listed: Finite, smooth: Region, level: float) -> Region:
    """Cut the draws between the pieces of a smooth region, and take the shortest run of each."""
    ends = np.array(smooth.intervals)
    held = listed.cdf(ends[:, 1]) - listed.cdf(ends[:, 0]) + listed.pdf(ends[:, 0])
    kept = held >= min(4 * listed.masses.mean(), held.max())
    ends, held = ends[kept], held[kept]
    cuts = np.searchsorted(listed.values, (ends[:-1, 1] + ends[1:, 0]) / 2)
    parts = zip(np.split(listed.values, cuts), np.split(listed.masses, cuts), strict=True)
    runs, owed = [], level
    for i, (values, masses) in enumerate(parts):
        runs.append(_shortest(values, masses, max(owed * held[i] / held[i:].sum(), 1e-11)))
        owed -= runs[-1].mass
    if owed > 1e-9:
        return _shortest(listed.values, listed.masses, level)
    return Region([run.intervals[0] for run in runs], level - owed)


def _length(found: Region) -> float:
    return sum(high - low for low, high in found.intervals)
