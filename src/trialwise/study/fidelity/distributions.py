"""The two distributions of single trials: their divergences and their tails."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from trialwise.metrics import Measure
from trialwise.options import Options
from trialwise.stats.divergence.samples import SampleComparison, compare_samples
from trialwise.study.fidelity.sides import SIDES
from trialwise.study.frames import Row

_QUANTILES = (0, 0.01, 0.05, 0.5, 0.95, 0.99, 1)


@dataclass(frozen=True)
class Distributions:
    """Simulated, then real. The weights put both on the same mix of tasks and scenarios."""

    values: tuple[Any, Any]
    weights: tuple[Any, Any]
    clusters: tuple[Any, Any]
    rng: int

    @classmethod
    def of(cls, rows: pl.DataFrame, measure: Measure, options: Options) -> "Distributions | None":
        """None where a row is not one trial's value, or a side has but one."""
        is_sim = (rows["side"] == next(iter(SIDES))).to_numpy()
        counted = measure.kind in ("rate", "ratio") or (rows["x0"].to_numpy() != 1).any()
        if counted or min(is_sim.sum(), (~is_sim).sum()) < 2:
            return None
        weight = pl.col("weight")
        if "scenario" in rows.columns:
            rows = rows.with_columns(weight / pl.len().over("side", "task", "scenario"))
        if rows["task"].n_unique() > 1:
            rows = rows.with_columns(weight / weight.sum().over("side", "task"))

        def both(name: str) -> tuple[Any, Any]:
            if name not in rows:
                return None, None
            column = rows[name].to_numpy()
            return column[is_sim], column[~is_sim]

        return cls(both("y0"), both("weight"), both("cluster"), options.rng)

    def compare(self, level: float) -> SampleComparison:
        return compare_samples(
            *self.values, weights=self.weights, clusters=self.clusters, level=level, rng=self.rng
        )

    def tails(self) -> list[Row]:
        """The extremes, and the quantiles that both sides have the trials for.

        `beyond` is the share of real trials past the simulated quantile, away from the middle.
        """
        fewest = min(map(len, self.values))
        shares = [q for q in _QUANTILES if q in (0, 1) or round(fewest * min(q, 1 - q), 9) >= 1]
        sim, real = (
            np.quantile(values, shares, weights=weights, method="inverted_cdf").tolist()
            for values, weights in zip(self.values, self.weights, strict=True)
        )
        rows = []
        for share, ours, theirs in zip(shares, sim, real, strict=True):
            past = self.values[1] < ours if share < 0.5 else self.values[1] > ours
            beyond = float(np.average(past, weights=self.weights[1]))
            rows.append({"quantile": share, "sim": ours, "real": theirs, "beyond": beyond})
        return rows


def divergences(comparison: SampleComparison) -> list[Row]:
    """Each divergence beside what chance alone would show."""
    return [
        {
            "divergence": name,
            "estimate": distance.estimate,
            "low": distance.low,
            "high": distance.high,
            "noise_floor": distance.noise_floor,
            "bins": None if name in ("wasserstein", "ks", "energy") else comparison.binning,
        }
        for name, distance in comparison.items()
    ]
