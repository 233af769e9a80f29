"""Which test compares two estimates."""

from trialwise.inference.contrasts.contrast import Contrast, pairs_of
from trialwise.inference.contrasts.curves import CurveContrast
from trialwise.inference.contrasts.t_test import TTest
from trialwise.inference.contrasts.two_counts import TwoCounts
from trialwise.inference.counts import Count
from trialwise.inference.estimate import Curve, Estimate


def compare(a: Estimate, b: Estimate) -> Contrast:
    """From estimates on the same cases."""
    pairs = pairs_of(a, b)
    if isinstance(a, Curve) or isinstance(b, Curve):
        return CurveContrast(a, b, pairs)
    if isinstance(a, Count) and isinstance(b, Count):
        return TTest(a, b, pairs) if pairs else TwoCounts(a, b, pairs)
    return TTest(a, b, pairs) if min(a.units, b.units) > 1 else Contrast(a, b, pairs)
