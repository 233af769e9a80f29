"""The difference of two rates, were both sides' exposure spread alike over the shared units.

With y and x a side's events and exposure in a unit, and h = x_a x_b / (x_a + x_b),

    difference = sum(h * (y_a / x_a - y_b / x_b)) / sum(h).

That is the Mantel-Haenszel rate difference of Greenland and Robins (1985), "Estimation of a common
effect parameter from sparse follow-up data". It is biased where an event ends a run, and the plain
difference where a side had more of its exposure in the easy units. So a verdict must hold on both.
"""

from typing import NamedTuple

from trialwise.broadcast import inner, reciprocal
from trialwise.inference.contrasts.contrast import Contrast
from trialwise.inference.variance import Dimension, aligned


class Matching(NamedTuple):
    """What matching the exposure adds to the plain difference, and the variances of both."""

    shift: float = 0.0
    variance: float = 0.0
    plain_variance: float = 0.0


def matching(contrast: Contrast) -> Matching:
    """The shifts of crossed dimensions add, as their variances do."""
    if not contrast.a.design.measure.per_exposure or contrast.a.design.by_runs:
        return Matching()
    parts = [_within(contrast, dimension) for dimension in contrast.pairs]
    return Matching(*map(sum, zip(*parts, strict=True)))


def _within(contrast: Contrast, dimension: Dimension) -> Matching:
    a, b = contrast.a.design, contrast.b.design
    ours, theirs = a.clusterings[dimension], b.clusterings[dimension]
    in_a, in_b = aligned(ours.units, theirs.units)
    x_a, x_b = ours.shares[in_a], theirs.shares[in_b]
    shared, inverse = min(x_a.sum(), x_b.sum()), reciprocal(x_a + x_b)
    if not (common := inner(x_a * x_b, inverse)) or inner(x_a - x_b, x_a - x_b) < 1e-24:
        return Matching()
    y_a, y_b = ours.by_unit(a.y)[in_a], contrast.scale * theirs.by_unit(b.y)[in_b]
    parts = (y_a * x_b - y_b * x_a) * inverse / common
    matched = parts - parts.sum() * x_a * x_b * inverse / common
    rate_a, rate_b = y_a.sum() / x_a.sum(), y_b.sum() / x_b.sum()
    plain = (y_a - rate_a * x_a) / x_a.sum() - (y_b - rate_b * x_b) / x_b.sum()
    scale = shared**2 * len(parts) / (len(parts) - 1)
    shift = shared * (parts.sum() - rate_a + rate_b)
    return Matching(float(shift), scale * inner(matched, matched), scale * inner(plain, plain))
