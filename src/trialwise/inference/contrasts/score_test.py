"""The score test of two probabilities, for the balanced designs in which it keeps its level.

References
----------
McNemar (1947), "Note on the sampling error of the difference between correlated proportions or
percentages". Campbell (2007), "Chi-squared and Fisher-Irwin tests of two-by-two tables with small
sample recommendations", for the factor (N - 1) / N.
"""

import math

import numpy as np

from trialwise.inference.contrasts.contrast import Contrast
from trialwise.inference.counts import Proportion
from trialwise.inference.estimate import Estimate


def score_test(contrast: Contrast) -> float | None:
    """The two-sided p-value. None unless the trials are matched pairs, or two samples of a size."""
    a, b = contrast.a, contrast.b
    if not (_is_binomial(a) and _is_binomial(b) and abs(a.n - b.n) <= 1):
        return None
    if a.design.independent_rows:
        size = a.n + b.n
        pooled = (a.value * a.n + b.value * b.n) / size
        variance = pooled * (1 - pooled) * (1 / a.n + 1 / b.n) * size / (size - 1)
    elif a.design.cluster is None:
        variance = np.count_nonzero(a.design.sums.y != b.design.sums.y) / a.n**2
    else:
        return None
    return math.erfc(abs(a.value - b.value) / math.sqrt(2 * variance)) if variance > 0 else 1.0


def _is_binomial(estimate: Estimate) -> bool:
    """Whether it is of independent trials that all count alike."""
    design = estimate.design
    return (
        isinstance(estimate, Proportion)
        and design.trials_are_units
        and not design.absolute
        and math.isclose(estimate.kish_size, estimate.n)
    )
