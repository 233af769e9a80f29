"""Step 2: the modes of a posterior, by Newton's method from the best of many points."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine.meter import Refusal
from trialwise.stats.bayes.engine.mixtures import Mixture, heavy_tails, laplace_mixture
from trialwise.stats.bayes.engine.newton import Modes, ascend, derivatives, points_per_step
from trialwise.stats.bayes.engine.scan import Grid
from trialwise.stats.bayes.engine.target import Target, log_sum

Hint = Mapping[str, Any]
"""Values of some parameters."""
FEW_COORDINATES = 14
"""Up to this many coordinates, Hessians are cheap enough for dozens of starts."""
_PRIMES = [n for n in range(2, 600) if all(n % k for k in range(2, int(n**0.5) + 1))]
_STEPS = np.sqrt([1.25, *(prime for prime in _PRIMES if prime != 5)]) + 0.5
"""The irrational step of the Kronecker sequence along each axis. The first is the golden ratio."""
_MOST_POINTS = 2**20
"""The search for any point of positive likelihood gives up here."""
_SEARCH_POINTS = {1: 2**11, 2: 2**13, 3: 2**14, 4: 2**16, 5: 2**17}
"""By the number of coordinates, how many points look for hidden modes."""
_MOST_TERMS = 2**23
"""Points times observations in the search for hidden modes, which limits its time."""


@dataclass(frozen=True)
class PriorPoints:
    """Points across the prior where the density is not zero, in the order of their sequence."""

    shares: Array
    """The prior's probability below each coordinate."""
    z: Array
    logp: Array


def _kronecker(count: int, size: int) -> Array:
    """A sequence that fills the unit cube evenly, from its middle."""
    steps = 0.5 + np.arange(count)[:, None] * _STEPS[:size]
    return np.asarray(steps - np.floor(steps))


def prior_points(target: Target, count: int, hinted: bool) -> PriorPoints:
    """Points through the priors' quantiles: `count`, or more until one has some density."""
    count = max(target.afford(count, 0.08), 8)
    while True:
        shares = _kronecker(count, target.size)
        z = target.transform.prior_quantile(shares)
        logp = target.raw(z)
        if (undefined := np.isnan(logp)).any():
            if undefined.all() or not target.improper:
                target.refuse_nan(z[undefined.argmax()])
            target.undefined.append(z[undefined])
        if (found := np.isfinite(logp)).any() or hinted:
            return PriorPoints(shares[found], z[found], logp[found])
        if count * max(target.size / FEW_COORDINATES, 1) >= _MOST_POINTS:
            raise Refusal(
                f"The likelihood is zero at all {count:,} points tried across the prior. Check "
                "that the priors allow the data, or point to where it is not zero with "
                f"hints={{{next(iter(target.transform.columns))!r}: value}}."
            )
        count *= 4


def hinted_starts(target: Target, hints: Sequence[Hint]) -> Array:
    """z for each hint. The parameters that it leaves out get the best of many values."""
    transform, found = target.transform, np.empty((0, target.size))
    for hint in hints:
        whole = all(np.isfinite(hint.get(name, np.nan)).all() for name in transform.columns)
        count = 1 if whole else max(target.afford(256, 0.02), 1)
        points = transform.points(transform.prior_quantile(_kronecker(count, target.size)))
        for name in points.keys() & hint.keys():
            points[name] = np.where(np.isnan(hint[name]), points[name], hint[name])
        z = np.nan_to_num(transform.inverse(points))
        if (logp := target(z)).max() > -np.inf:
            found = np.vstack([found, z[logp.argmax()]])
    return found


def local_bests(points: PriorPoints, most: int) -> Array:
    """Up to `most` points that are higher than their neighbours (Törn and Viitanen, 1992)."""
    shares, logp, size = points.shares, points.logp, points.z.shape[1]
    order = np.argsort(-logp, kind="stable")
    if most == 1 or len(order) < 2:
        return points.z[order[:1]]
    if size == 1:
        along = np.argsort(shares[:, 0])
        line = np.pad(logp[along], 1, constant_values=-np.inf)
        tops = along[(line[1:-1] > line[:-2]) & (line[1:-1] >= line[2:])]
        return np.asarray(points.z[tops[np.argsort(-logp[tops])][:most]])
    from scipy.spatial import KDTree

    # A narrow mode's basin may hold no high point, so some starts ignore height.
    order, blind = order[: 1024 if size == 2 else 512], min(2 * size, most // 2, len(order))
    nearest = KDTree(shares[order]).query(shares[order], min(7, len(order)))[1]
    tops = order[nearest.min(axis=1) == np.arange(len(order))][: most - blind]
    return np.asarray(points.z[np.union1d(tops, np.arange(blind))])


def modes_from(target: Target, starts: Array, frame: Array | None = None, most: int = 150) -> Modes:
    """The distinct modes that Newton's method reaches, heaviest first."""
    frames = np.tile(target.first_frame() if frame is None else frame, (len(starts), 1, 1))
    cost = max(len(starts), 1) * points_per_step(target.size)
    steps = int(min(most, 0.6 * target.meter.left / (cost * target.choices)))
    found = ascend(target, Modes(starts, frames, target(starts)), target.strides, most=steps)
    return found.heaviest_first()


def affordable_starts(target: Target, wanted: int, share: float) -> int:
    """How many starts a share of the budget buys, at a dozen of Newton's steps each."""
    return target.afford(wanted, share, 12 * points_per_step(target.size))


def recentre(target: Target, z: Array) -> Target:
    """Fit the transform's sites at the point `z`, and ascend from there, in turns."""
    unit = np.eye(target.size)
    for _ in range(4):
        transform, log_density = target.transform, target.log_likelihood(z)
        slope, hessian = derivatives(
            target.log_likelihood, z, unit[None], log_density, 0.01, full_hessian=False
        )
        sites = transform.fitted_sites(z[0], slope[0], -hessian[0].diagonal())
        moved = target.under(transform.with_sites(sites))
        if not np.isfinite(moved(z := moved.transform.inverse(transform.points(z)))).all():
            return target
        target, z = moved, modes_from(moved, z, most=2).centres
    logp = target(z + np.vstack([step * unit for step in (-1.5, -0.75, 0.75, 1.5)]))
    third_derivatives = np.array([-1, 2, -2, 1]) @ logp.clip(-1e100).reshape(4, -1) / (2 * 0.75**3)
    third_derivatives[(abs(third_derivatives) < 0.02) | (abs(third_derivatives) > 3)] = (
        0  # none, or a wall
    )
    columns = target.transform.columns
    sites = {
        name: replace(own, skews=third_derivatives[columns[name]]) for name, own in sites.items()
    }
    return target.under(target.transform.with_sites(sites))


def hidden_modes(target: Target, known: Modes, grid: Grid | None) -> Modes:
    """Modes beside or under the known ones, where those and the grid predict little.

    A point on the flank of such a mode need not be high, but it is higher than predicted. Points go
    out around the known modes and along each axis through the heaviest, and Newton's method starts
    from the most surprising.
    """
    size, terms = target.size, target.choices * sum(f.observations for f in target.factors)
    wanted = min(
        _SEARCH_POINTS.get(size, 2**18 if size <= FEW_COORDINATES else 2**12), _MOST_TERMS // terms
    )
    count = target.afford(max(wanted, 2**10), 0.05)
    along = target.afford(128 * (size > 2), 0.05, size)
    noise = np.random.default_rng(0).standard_normal((count, size))
    noise *= np.geomspace(0.5, 4, count)[:, None]
    around = [
        centre + noise[i :: len(known)] @ frame.T
        for i, (centre, frame) in enumerate(zip(known.centres, known.frames, strict=True))
    ]
    lines = lines_through(target, known.centres[:1], (np.arange(along) + 0.5) / max(along, 1))
    z = np.vstack([*around, lines.reshape(-1, size)])
    mixture = Mixture.of((3, laplace_mixture(known)), (2, heavy_tails(known)), (5, grid))
    log_total = grid.log_total if grid else log_sum(known.log_masses)
    surprises = target(z) - log_total - mixture.logpdf(z) - 1
    return uncovered_modes(target, z, surprises, known, mixture, log_total)


def uncovered_modes(
    target: Target, z: Array, surprises: Array, known: Modes, mixture: Mixture, log_total: float
) -> Modes:
    """New modes that `mixture` hardly covers, from the points whose surprise is most above zero."""
    wanted = min(int(np.sum(surprises > 0)), 16 if target.size <= FEW_COORDINATES else 1)
    if not (most := affordable_starts(target, wanted, 0.1)):
        return known[:0]
    starts = z[np.argpartition(-surprises, most - 1)[:most]]
    found = distinct(modes_from(target, starts, known.frames[0] / 30, most=25), known, log_total)
    return found[found.logp - log_total - mixture.logpdf(found.centres) > 3]


def lines_through(target: Target, z: Array, shares: Array) -> Array:
    """Points along each axis through each row of `z`: shape (axes, rows, shares, coordinates)."""
    lines = np.tile(z[None, :, None], (target.size, 1, len(shares), 1))
    for i, axis in enumerate(target.axes):
        lines[i, ..., i] = axis.prior_quantile(shares)
    return lines


def distinct(found: Modes, known: Modes, log_total: float) -> Modes:
    """Those of the `found` modes that have mass, and are not among the `known`."""
    found = found[found.log_masses > log_total - 12]
    return found[found.distances(known.centres).min(axis=1) > 1]
