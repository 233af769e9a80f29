"""The worst-case bound on a difference, for a claim that one side keeps up with the other."""

import math

import numpy as np

from trialwise.broadcast import add_by, constant, renumber
from trialwise.inference.contrasts.contrast import Contrast
from trialwise.inference.variance import Dimension
from trialwise.inference.worst_case import RateWorstCase, joint_bound, merged
from trialwise.stats.gaffke import Units


def worst_difference(contrast: Contrast, upper: bool) -> float:
    """The worst that one unit's difference can be, by the two sides' supports."""
    a, b, scale = contrast.a.worst, contrast.b.worst, contrast.scale
    return a.end(upper) - scale * b.end(contrast.upper_for_b(upper))


def worst_case_bound(
    contrast: Contrast, alpha: float, upper: bool, missing: float
) -> tuple[float, float]:
    """The bound, and the value given to the extra unit and to a statistic's share `missing`.

    Pairs get one more pair, the worst. Else the first side gets a worst unit and the second a best
    one, and the two reaches add in quadrature (MOVER).
    """
    a, b, scale, growth = contrast.a, contrast.b, contrast.scale, contrast.growth
    sign = 1 if upper else -1
    if samples := _differences(contrast):
        worst = {key: _worst_pair(contrast, units, upper) for key, units in samples.items()}
        bound = joint_bound(samples, worst, alpha, upper, growth)
        return bound, sign * max(sign * value for value in worst.values())

    sides = [(a, upper, 1.0), (b, contrast.upper_for_b(upper), scale)]
    reaches = [k * (e.worst.bound(alpha, up, growth, missing) - e.value) for e, up, k in sides]
    reach = math.hypot(*reaches)
    measure = a.design.measure
    if contrast.paired and measure.statistic and not measure.span and math.isfinite(reach):
        # Pairing cancels sampling error, but not what the extra units add to it. This rests on the
        # usual bound, which a worse outcome can tighten, so it is not used within a span.
        usual = [k * (e.grown(growth).bound(alpha, up) - e.value) for e, up, k in sides]
        extra = sum(max(w**2 - u**2, 0) for w, u in zip(reaches, usual, strict=True))
        paired = math.sqrt((contrast.bound(alpha, upper) - contrast.difference) ** 2 + extra)
        reach = min(reach, paired) if math.isfinite(paired) else reach
    return contrast.difference + sign * reach, a.worst.worst_value(upper, growth)


def _differences(contrast: Contrast) -> dict[Dimension, Units]:
    """Each unit's difference, if the sides are ratios that are paired in every dimension."""
    a, b = contrast.a.design, contrast.b.design
    paired = contrast.paired and contrast.pairs.keys() == a.clusterings.keys()
    if not paired or a.measure.statistic or a.clusterings.keys() != b.clusterings.keys():
        return {}
    samples = {}
    for dimension, ours in a.clusterings.items():
        theirs = b.clusterings[dimension]
        unit = renumber(np.append(ours.units, theirs.units))
        # Where a unit's shares differ between the sides, this is the linearised difference.
        first = ours.by_unit(a.y) - a.value * ours.shares
        second = theirs.by_unit(b.y) - b.value * theirs.shares
        # The side with the heavier units gives the weights, and so that of the worst unit.
        is_ours = ours.shares.max() >= theirs.shares.max()
        share = add_by(unit, np.append(ours.shares * is_ours, theirs.shares * (not is_ours)))
        y = add_by(unit, np.append(first, -contrast.scale * second))
        y += (a.value - contrast.scale * b.value) * share
        samples[dimension] = merged(Units(y, share, constant(1.0, len(y))))
    return samples


def _worst_pair(contrast: Contrast, units: Units, upper: bool) -> float:
    if math.isfinite(fixed := worst_difference(contrast, upper)):
        return fixed
    a, mean, heaviest = contrast.a, units.mean, float(units.x.max())
    scale = max(abs(a.value), a.error * math.sqrt(a.units))
    worst = a.worst.beyond_the_units(units, upper, contrast.growth, scale)
    for side, factor in [(a, 1.0), (contrast.b, -contrast.scale)]:
        if isinstance(side.worst, RateWorstCase) and (factor > 0) == upper:
            # Rates that agree so far can still differ by one event.
            event = mean + factor * side.worst.event_weight / heaviest
            worst = max(worst, event) if upper else min(worst, event)
    return worst
