"""What a candidate has no value for, and how much of its estimate that would have been."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from trialwise.broadcast import reciprocal, total
from trialwise.inference.design import Design
from trialwise.inference.imputation import Imputation
from trialwise.stats.arrays import Codes


class Missing(NamedTuple):
    """Of one candidate, on one metric."""

    cases: Codes
    """The keys of the scenarios, or else tasks, that others have a value for."""
    share: float
    """Those and its empty rows, as a share of all that its estimate should cover."""
    empty: float
    """Its empty rows alone, as a share of the cases that it ran."""


def missing_of(design: Design, imputation: Imputation | None) -> Missing:
    whole = design.whole()
    empty = _empty_share(whole)
    if imputation is None:
        return Missing(np.zeros(0, np.intp), empty, empty)
    keys, sums = whole.cases.keys, whole.sums
    # A scenario that the metric's own `where` rules out was run, so it is not lacking.
    blank = keys[(whole.cases.sum(sums.rows) == 0) & (whole.cases.sum(sums.empty) > 0)]
    absent = ~np.isin(imputation.keys, keys, assume_unique=True)
    share = float(imputation.shares(design.candidate, True)[absent].sum()) if absent.any() else 0.0
    lacking = imputation.keys[absent | np.isin(imputation.keys, blank)]
    return Missing(lacking, share + (1 - share) * empty, empty)


def _empty_share(whole: Design) -> float:
    """The design weight that the empty rows would have had."""
    sums = whole.sums
    if not (total(sums.empty) and total(sums.x)):
        return 0.0
    # A row that does not give its size is taken to be the largest.
    x, wx = (
        np.where(np.isnan(lost), sums.empty * (seen * reciprocal(sums.rows)).max(), lost)
        for lost, seen in [(sums.empty_x, sums.x), (sums.empty_wx, sums.wx)]
    )
    filled = replace(sums, rows=sums.rows + sums.empty, x=sums.x + x, wx=sums.wx + wx)
    return replace(whole, sums=replace(filled, wy=x if whole.absolute else wx)).value
