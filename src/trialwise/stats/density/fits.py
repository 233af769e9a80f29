"""What all fitted densities share, and the fit to constant data."""

from dataclasses import replace
from typing import Any

import numpy as np

from trialwise.stats.arrays import Array
from trialwise.stats.distributions import Distribution, Finite
from trialwise.stats.sample import Sample
from trialwise.stats.validation import ScoreCurve

SCORE_FLOOR = 0.01
"""The least density that is scored, relative to one value spread over the bulk of the data.

Without it, one stray value would widen every kernel.
"""


class DensityFit(Distribution):
    """A distribution fitted to `data`, its setting chosen from the held-out scores in `curve`."""

    data: Sample
    curve: ScoreCurve

    @property
    def scores(self) -> Array:
        """The mean log density of held-out values, for each of `curve.settings`."""
        return self.curve.scores

    @property
    def train_scores(self) -> Array | None:
        """The same for the values that were fitted, which flatters the finer settings."""
        return self.curve.train_scores


class PointFit(Finite, DensityFit):
    """The fit to constant data: all mass on one value."""

    bins, bandwidth = 1, 0.0

    def __init__(self, data: Sample) -> None:
        super().__init__(data.values[:1], [1])
        self.data, self.edges = data, data.values[[0, 0]]
        self.curve = curve_of("bins", [1], [(np.zeros(1), np.zeros(1), 1)])

    def __repr__(self) -> str:
        return f"Point mass at {self.values[0]:.10g}"


def curve_of(name: str, settings: list[Any], folds: list[tuple[Array, Array, float]]) -> ScoreCurve:
    """The curve from each fold's held-out scores, training scores and held-out weight."""
    held_out, trained, shares = map(np.array, zip(*folds, strict=True))
    curve = ScoreCurve.of(settings, held_out, shares)
    return replace(curve, train_scores=trained.mean(axis=0), name=name)
