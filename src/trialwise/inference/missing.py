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
    """Those, other planned ones and its empty rows, as a share of all that it should have."""
    skipped: bool
    """Whether trials are absent, and not just empty."""
    of_cases: float
    """The share of `cases` alone."""
    absent: int
    """How many of them it did not run."""


def missing_of(
    design: Design, imputation: Imputation | None, planned: int | None, unfilled: bool
) -> Missing:
    """`planned` is the number of scenarios, or else rows, that it should have."""
    whole = design.whole()
    empty, share, sums = _empty_share(whole), 0.0, whole.sums
    lacking: Codes = np.zeros(0, np.intp)
    of_cases, absent = 0.0, np.zeros(0, bool)
    if imputation is not None:
        keys = whole.cases.keys
        # A scenario that the metric's own `where` rules out was run, so it is not lacking.
        blank = keys[(whole.cases.sum(sums.rows) == 0) & (whole.cases.sum(sums.empty) > 0)]
        absent = ~np.isin(imputation.keys, keys, assume_unique=True)
        lost = absent | np.isin(imputation.keys, blank)
        if len(lacking := imputation.keys[lost]):
            shares = imputation.shares(design.candidate, True)
            share, of_cases = total(shares[absent]), total(shares[lost])
    if planned:
        ran = total(sums.runs) if whole.scenario is None else len(np.unique(whole.scenario))
        share = max(share, 1 - ran / planned)
    skipped = share > 0 or (unfilled and empty > 0)
    return Missing(lacking, share + (1 - share) * empty, skipped, of_cases, int(absent.sum()))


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
    filled = replace(sums, rows=sums.rows + sums.empty, empty=0 * x, x=sums.x + x, wx=sums.wx + wx)
    return replace(whole, sums=replace(filled, wy=x if whole.absolute else wx)).value
