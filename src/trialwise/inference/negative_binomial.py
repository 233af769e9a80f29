"""An upper bound on a rate whose events come in bursts, from a few of the units.

A unit's rate follows a Gamma law, so its count is negative binomial with variance mu + phi mu^2:
Lawless (1987), "Negative binomial and mixed Poisson regression". With h the units' shares of the
weight, their total is taken to be negative binomial with

    shape = 1 / (phi * sum(h ** 2)).

The dispersion phi is that of maximum likelihood, with two corrections of our own. It fades to 0 as
its likelihood-ratio test loses significance, so that two events in one unit are no burst. And since
only the m units with events show it, it is raised to the upper quartile for m degrees of freedom.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from trialwise.broadcast import add_by, constant, inner, reciprocal, total
from trialwise.cells import Tally
from trialwise.inference.design import Design
from trialwise.stats.arrays import Floats

_LOG_DISPERSIONS = -14.0, 6.0
"""The range in which log(phi) is sought."""
_NODES = np.linspace(0, 1, 17)
"""A grid, as shares of its range."""
_SIGNIFICANT = 2.706
"""The deviance of a one-sided likelihood-ratio test at 5%."""
_LEAST_SHAPE = 0.5
"""Events of a single unit would leave no bound at all. This ends it near 250 times their rate."""
_MOST_UNBINNED = 500
"""Above so many units, like ones are merged, for speed."""


class Bursts(NamedTuple):
    """How unevenly a rate's events fall on the units of one dimension."""

    spread: float
    """phi * sum(h ** 2): the squared relative error that this adds to the total."""
    units_with_events: float

    def upper_bound(self, events: float, alpha: float, growth: float = 1.0) -> float:
        """On the expected number of events. As the spread vanishes, it is Garwood's."""
        df = self.units_with_events * growth
        shape = max(growth / self.spread * float(special.chdtri(df, 0.75)) / df, _LEAST_SHAPE)
        odds = float(special.betaincinv(shape, events * growth + 1, alpha))
        return shape * (1 - odds) / odds / growth


def bursts(design: Design) -> list[Bursts]:
    """For each dimension whose units differ more than Poisson counts would."""
    samples = []
    if design.independent_rows and (tally := design.tally) is not None:
        shares = design.row_weights(tally) * tally.weight * tally.x
        samples.append((tally, inner(tally.count, shares**2)))
    else:
        for each in design.clusterings.values():
            events, exposure = each.by_piece(design.sums.y), each.by_piece(design.sums.x)
            ones = constant(1.0, len(events))
            samples.append((Tally(each.stratum, ones, events, exposure, ones), each.concentration))
    found = (
        Bursts(_dispersion(units) * h, total(units.count[units.y > 0])) for units, h in samples
    )
    return [each for each in found if each.spread > 0]


def _dispersion(units: Tally) -> float:
    """phi, about the rate of each unit's task."""
    units = units.take(np.flatnonzero(units.x > 0))
    units = units.binned() if len(units.y) > _MOST_UNBINNED else units
    y, count = units.y, np.ascontiguousarray(units.count)
    events, exposure = (add_by(units.group, each * count) for each in (y, units.x))
    mean = (events * reciprocal(exposure))[units.group] * units.x
    if count @ ((y - mean) ** 2 - y) <= 1e-9 * events.sum():  # The likelihood's slope at phi = 0
        return 0.0

    def log_likelihood(log_phi: Floats) -> Floats:
        k = np.exp(-log_phi)[:, None]
        terms = special.gammaln(y + k) - special.gammaln(k) - y * np.log(k)
        return np.asarray((terms - (k + y) * np.log1p(mean / k)) @ count)

    low, high = _LOG_DISPERSIONS
    for _ in range(3):  # Each grid spans the best step of the last.
        grid = low + (high - low) * _NODES
        best = grid[(found := log_likelihood(grid)).argmax()]
        low, high = best - (grid[1] - grid[0]), best + (grid[1] - grid[0])
    deviance = 2 * (found.max() + events.sum())  # The Poisson law's terms sum to minus the events.
    return float(np.exp(best) * (1 - _SIGNIFICANT / max(deviance, _SIGNIFICANT)))
