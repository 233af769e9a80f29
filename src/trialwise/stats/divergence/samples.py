"""`compare_samples`: how far apart two samples are, and how much of that is noise."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trialwise.errors import InputError
from trialwise.showing import Printed
from trialwise.stats.arrays import Array
from trialwise.stats.columns import Columns, columns_of, paired_columns, place
from trialwise.stats.divergence import masses
from trialwise.stats.divergence.distances import (
    Distance,
    binned_distances,
    grid_of,
    ordered_distances,
)
from trialwise.stats.divergence.pooled_values import PooledValues, read_values, shared_edges
from trialwise.stats.divergence.projection import projected
from trialwise.stats.divergence.replicates import Replicates
from trialwise.stats.hdi import check_region
from trialwise.stats.sample import Sample, sample_of
from trialwise.words import plural

PerSample = tuple[ArrayLike | None, ArrayLike | None]


@dataclass(frozen=True, eq=False, repr=False)
class SampleComparison(Printed, Mapping[str, Distance]):
    """The distances between two samples by name, and the cells that the divergences are over."""

    distances: dict[str, Distance]
    edges: Array | None
    """The edges of the shared bins, or None if each distinct value is a cell."""
    categories: tuple[Any, ...] | None
    """The distinct values, or None if there are bins."""
    x_mass: Array
    y_mass: Array
    sizes: tuple[int, int]
    effective_sizes: tuple[float, float]
    """Kish's, from the weights. Clusters widen the intervals without changing these."""
    level: float
    ecdfs: tuple[tuple[Array, Array], ...] | None
    """For numbers: each sample's values and its share at or below each, thinned for drawing."""
    columns: tuple[str | int, ...] = ()
    """Of samples with several. The values above are then a classifier's scores on held-out rows."""

    @property
    def binning(self) -> str:
        """A phrase that states the cells."""
        count = len(self.x_mass)
        if self.columns:
            return f"{count} {plural('bin', count)} of a classifier of {len(self.columns)} columns"
        if self.edges is None:
            return f"{count} distinct {plural('value', count)}"
        return f"{count} shared bins from {self.edges[0]:.4g} to {self.edges[-1]:.4g}"

    def __getitem__(self, name: str) -> Distance:
        if name not in self.distances:
            raise KeyError(f"{name!r} is not among this comparison's {', '.join(self)}")
        return self.distances[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.distances)

    def __len__(self) -> int:
        return len(self.distances)

    def __repr__(self) -> str:
        rows = [
            f"{name:14}{d.estimate:10.3g}{d.low:10.3g}{d.high:10.3g}{d.noise_floor:13.3g}"
            + "  above noise" * d.above_noise
            for name, d in self.items()
        ]
        return "\n".join(
            [
                f"{self.sizes[0]:,} against {self.sizes[1]:,} "
                f"{'held-out rows' if self.columns else 'values'}, "
                f"with {100 * self.level:g}% intervals",
                f"{'distance':14}{'estimate':>10}{'low':>10}{'high':>10}{'noise floor':>13}",
                *rows,
                f"kl, js, hellinger, bhattacharyya and tv are over {self.binning}.",
            ]
        )


def compare_samples(
    x: Any,
    y: Any,
    *,
    weights: PerSample = (None, None),
    clusters: PerSample = (None, None),
    bins: ArrayLike | None = None,
    categorical: bool | None = None,
    level: float = 0.95,
    base: float | None = None,
    rng: int | np.random.Generator = 0,
) -> SampleComparison:
    """Measure how far apart two samples are, beside what chance alone would show.

    The result maps "kl" (of x from y), "js", "hellinger", "bhattacharyya" and "tv" to a
    `Distance`, and for numbers also "wasserstein", "ks" and "energy", defined as in SciPy. The
    first five are over shared bins, and binning can only hide a difference. No sample bounds KL
    from above. The two samples are taken as independent of each other.

    Samples of several columns get the first five. A classifier learns to tell them apart on half of
    the rows, and the bins are of its scores on the other half. That too can only hide a difference.

    Parameters
    ----------
    x, y
        Numbers, or text labels. Or several columns of those: a data frame, a dict, an array of
        (rows, columns), or a posterior, which stands for its draws.
    weights
        Relative sampling weights, as (those of x, those of y). Either may be None.
    clusters
        Labels of rows that are not independent, as (those of x, those of y). Either may be None.
    bins
        A count of bins of equal pooled mass, or their edges. By default the count grows with the
        smaller sample, and numbers with few distinct values get a cell for each.
    categorical
        True treats numbers as labels without an order.
    level
        Confidence of each interval and noise floor, taken alone.
    base
        Of the logarithms in "kl", "js" and "bhattacharyya". The default gives nats.
    rng
        Seed of the replicates that give intervals and noise floors.

    Returns
    -------
    SampleComparison
        A `Distance` by name, each with `estimate`, `low`, `high`, `noise_floor` and `p_value`.

    Notes
    -----
    Bins hold about equal shares of the two samples together. There are 2 to 50, about 1.5 times the
    cube root of the smaller sample's size, unless `bins` gives a count or edges. A heap, such as
    the runs that hit a time limit, gets a bin to itself, and a wide empty stretch gets an edge.
    Text, and numbers with few distinct values, get a cell for each value; beyond 200 categories the
    rarest share one. Intervals are for the divergence over those cells.

    Both samples are resampled 999 times on their cells, or more at a high `level`. The floor comes
    from resamples of the pooled sample. The interval uses their spread around the data, and at its
    lower end also their bias once doubtful differences are removed. That bias is why a plain
    bootstrap fails when the distributions are alike. Weights and clusters add the variance that
    they show beyond independent draws, with Student's t for few clusters.

    One cluster alone is treated as independent rows. Several columns are matched by name, or else
    by position. Their classifier is quadratic logistic regression, then boosted trees, on up to
    10,000 rows a side.

    References
    ----------
    Friedman (2003), On multivariate goodness-of-fit and two-sample testing.

    Examples
    --------
    >>> found = compare_samples([0] * 250 + [1] * 250, [0] * 5 + [1] * 495)
    >>> round(found["kl"].estimate, 4), found["kl"].high, found["tv"].above_noise
    (1.6145, inf, True)
    """
    check_region(level)
    unit = masses.nats_per_unit(base)
    generator = np.random.default_rng(rng)
    pairs = paired_columns(_as_columns("x", x, generator), _as_columns("y", y, generator))
    is_joint = len(pairs) > 1
    read = [
        read_values(*pair, categorical, (place("x", k), place("y", k)) if is_joint else ("x", "y"))
        for k, pair in pairs.items()
    ]
    x_values, y_values, labels = read[0]
    if is_joint:
        rows = np.arange(len(x_values) + len(y_values))
        x_values, y_values, labels = rows[: len(x_values)], rows[len(x_values) :], None
    if labels is not None and bins is not None:
        raise InputError("Categories have no order, so they cannot be binned. Leave out bins.")
    weights, clusters = _pair("weights", weights), _pair("clusters", clusters)
    left = sample_of("x", x_values, weights[0], clusters[0])
    right = sample_of("y", y_values, weights[1], clusters[1])
    if is_joint:
        columns = [np.append(a, b).astype(int if names else float) for a, b, names in read]
        left, right = projected(columns, left, right, generator)
    merged = PooledValues.of(left, right)
    edges = None if labels is not None else shared_edges(merged, bins, left, right)
    cuts = merged.values[1:] if edges is None else edges[1:-1]

    # One value alone gets an empty neighbour: other values may exist that neither sample met.
    padded = cuts if len(cuts) else np.array([np.inf])
    replicates = Replicates((left, right), merged, padded, _rounds(level), generator)
    distances = binned_distances(replicates, level)
    distances |= {name: distances[name].rescaled(lambda d: d / unit) for name in masses.IN_NATS}
    if labels is None and not is_joint:
        distances |= _ordered_distances(left, right, merged, distances["tv"], level, generator)
    x_mass, y_mass = replicates.shares[:, : len(cuts) + 1]
    return SampleComparison(
        distances,
        edges,
        _categories(merged, labels) if edges is None else None,
        x_mass,
        y_mass,
        (len(left.values), len(right.values)),
        (left.size, right.size),
        level,
        merged.ecdfs() if labels is None else None,
        tuple(pairs) if is_joint else (),
    )


def _as_columns(name: str, given: Any, rng: np.random.Generator) -> Columns:
    return columns_of(name, given, rng) or {0: given}


def _pair(name: str, given: PerSample | None) -> PerSample:
    if given is None:
        return None, None
    if len(given) != 2 or any(np.isscalar(side) for side in given):
        raise InputError(f"{name} must be a pair: ({name} of x, {name} of y). Either may be None.")
    return given


def _categories(merged: PooledValues, labels: tuple[Any, ...] | None) -> tuple[Any, ...]:
    values = merged.values.tolist()
    return tuple(values if labels is None else (labels[int(value)] for value in values))


def _rounds(level: float) -> int:
    return int(np.clip(round(20 / (1 - level)), 1000, 20_000)) - 1


def _ordered_distances(
    x: Sample, y: Sample, merged: PooledValues, tv: Distance, level: float, rng: np.random.Generator
) -> dict[str, Distance]:
    """The distances that use the order of the values. Without a spread, two have no upper end."""
    if len(merged.values) == 1:
        unknown = replace(tv, high=math.inf)
        return {"wasserstein": unknown, "ks": tv, "energy": unknown}
    grid = grid_of(merged)
    replicates = Replicates(
        (x, y), merged, merged.values[grid + 1], _rounds(level), rng, cumulative=True
    )
    found = ordered_distances(merged, grid, replicates, level)
    if min(len(x.values), len(y.values)) == 1:
        found |= {name: replace(found[name], high=math.inf) for name in ("wasserstein", "energy")}
    return found
