"""The gap between simulator and reality, and the verdict on it."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from trialwise.inference.claims import equivalence
from trialwise.inference.contrasts.contrast import Contrast
from trialwise.inference.fit import Fit
from trialwise.metrics import Measure
from trialwise.options import Options
from trialwise.stats.counts import exact_bound
from trialwise.stats.divergence.samples import SampleComparison
from trialwise.study.fidelity.distributions import Distributions
from trialwise.study.fidelity.matching import fit_sides
from trialwise.study.fidelity.result import worst_of
from trialwise.study.fidelity.sides import SIDES
from trialwise.study.frames import Row
from trialwise.study.study import infinite_ratio

_SMALLEST_P = 0.002
"""About the least p-value that permutations at the usual level can give."""


@dataclass(frozen=True)
class Gap:
    """One metric of one candidate, or of all (None), on the trials that both sides have."""

    candidate: str | None
    rows: pl.DataFrame
    blanks: pl.DataFrame
    measure: Measure
    options: Options

    @cached_property
    def fit(self) -> Fit:
        return fit_sides(pl.concat([self.rows, self.blanks]), self.measure, self.options)

    @cached_property
    def contrast(self) -> Contrast:
        if (contrast := self.fit.contrast(*SIDES)) is None:
            raise infinite_ratio(self.measure, "one side")
        return contrast

    @cached_property
    def distributions(self) -> Distributions | None:
        return Distributions.of(self.rows, self.measure, self.options)

    @cached_property
    def comparison(self) -> SampleComparison | None:
        return self.distributions.compare(self.options.level) if self.distributions else None

    @property
    def tolerance(self) -> float | None:
        return self.options.margin.get(self.measure.text)

    def row(self, alpha: float) -> Row:
        """With a verdict that is wrong with probability at most alpha."""
        level, counted = self.options.level, self.measure.counts_events
        low, high = self.contrast.interval(level)
        # A probability is its whole distribution, but equal means can hide unequal ones.
        by_distribution = self.distributions is not None and self.measure.kind == "mean"
        alpha /= 2 if by_distribution else 1
        verdict, reason, likely = self._verdict(alpha, by_distribution)
        row = {"gap": self.contrast.difference, "low": low, "high": high, "likely": likely}
        row["adjusted_low"], row["adjusted_high"] = self.contrast.interval(1 - alpha)
        if not counted:  # The share of outcomes that the real trials could all have missed
            row["unseen"] = exact_bound(0, self.contrast.b.units, 1 - level, upper=True, rate=False)
        for side, estimate in zip(SIDES, (self.contrast.a, self.contrast.b), strict=True):
            row[side], row[f"{side}_n"] = estimate.value, estimate.n
            row[f"{side}_low"], row[f"{side}_high"] = estimate.interval(level)
            if counted:
                row[f"{side}_events"] = float(self.rows.filter(side=side)["y0"].sum())
        return (
            self.label | row | {"tolerance": self.tolerance, "verdict": verdict, "reason": reason}
        )

    @property
    def label(self) -> Row:
        return {"candidate": self.candidate, "metric": self.measure.text}

    def _verdict(self, alpha: float, by_distribution: bool) -> tuple[str, str | None, bool]:
        """With its reason, and whether a match is likely but not shown."""
        tolerance = self.tolerance or 0.0
        if not self.contrast.trusted:
            return "undecided", None, False
        if _is_beyond(self.contrast, tolerance, alpha):
            return "differs", "gap", False
        if by_distribution and (verdict := self._distribution_verdict(alpha, tolerance)):
            return verdict, "distribution", False
        typical = self.options.assume_typical
        shown, likely = equivalence(self.fit, self.contrast, tolerance, alpha, typical)
        if (shown or likely) and self._a_task_differs(alpha, tolerance):
            return "differs", "tasks", False
        return "matches" if shown else "undecided", None, likely

    def _a_task_differs(self, alpha: float, tolerance: float) -> bool:
        """Opposite gaps cancel in the average over tasks."""
        if self.candidate is None or not self.options.task:
            return False
        fits = self.fit.by_task().values()
        contrasts = (fit.contrast(*SIDES) for fit in fits if len(fit.designs) == len(SIDES))
        return any(_is_beyond(each, tolerance, alpha / len(fits)) for each in contrasts if each)

    def _distribution_verdict(self, alpha: float, tolerance: float) -> str | None:
        """By Wasserstein's distance, which is in the metric's units as the tolerance is."""
        if self.distributions is None or self.comparison is None:
            return None
        distance = self.comparison["wasserstein"]
        if distance.estimate <= tolerance or distance.p_value > max(alpha, _SMALLEST_P):
            return None
        strict = self.distributions.compare(1 - alpha)["wasserstein"]
        sure = strict.p_value <= alpha and (tolerance == 0 or strict.low > tolerance)
        return "differs" if sure else "undecided"


def _is_beyond(contrast: Contrast, tolerance: float, alpha: float) -> bool:
    low, high = contrast.interval(1 - alpha)  # NaN decides nothing.
    return contrast.trusted and (low > tolerance or high < -tolerance)


def judge(gaps: list[Gap], alpha: float) -> list[Row]:
    """The verdicts on one metric. Half of alpha is for all candidates pooled, half shared."""
    if len(gaps) == 1:
        return [gaps[0].row(alpha)]
    *each, pooled = gaps
    return [*(gap.row(alpha / 2 / len(each)) for gap in each), pooled.row(alpha / 2)]


def overall(rows: list[Row]) -> Row:
    """A metric's last row, which pools its candidates, with a verdict that answers for each.

    Opposite gaps cancel in the pool, so it matches only if every candidate does.
    """
    pooled, verdict = rows[-1], worst_of({row["verdict"] for row in rows})
    likely = all(row["likely"] or row["verdict"] == "matches" for row in rows)
    likely &= verdict == "undecided"
    if verdict == pooled["verdict"]:
        return pooled | {"likely": likely}
    return pooled | {"verdict": verdict, "reason": "candidates", "likely": likely}
