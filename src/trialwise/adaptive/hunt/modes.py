"""Failure modes: the search's components, grouped into the peaks that a person would name."""

from collections.abc import Sequence

import numpy as np

from trialwise.adaptive.hunt.components import Component, FailureRegion, nearest
from trialwise.stats.arrays import Array, Indices

LEAST_SHARE = 0.002
"""A peak with less of every candidate's risk is counted with its nearest neighbour."""
STEPS = np.array([0.8, 0.88, 0.92, 0.945, 0.965, 1, 1.05, 1.15])
"""Where to look for a mode's most likely failure, as shares of the way to its mean."""


class Modes:
    """The modes of all candidates, numbered from 0 with the largest share first.

    Each component joins a heavier one in about its own direction, if there is one: quick shift
    (Vedaldi and Soatto, 2008). A failure belongs to the mode of its candidate's nearest component.
    """

    def __init__(self, regions: Sequence[FailureRegion]) -> None:
        found = [
            (share, candidate, component)
            for candidate, region in enumerate(regions)
            for share, component in zip(region.shares(), region.components, strict=True)
            if component.size and share >= LEAST_SHARE
        ]
        found.sort(key=lambda entry: -entry[0])
        self._means = np.array([component.mean for *_, component in found])
        self._owners = [candidate for _, candidate, _ in found]
        self._numbers: list[int] = []
        self.peaks: dict[tuple[int, int], Component] = {}
        """By candidate and mode, the heaviest component."""
        for index, (_, candidate, component) in enumerate(found):
            joined = [i for i in range(index) if _are_alike(component.mean, self._means[i])]
            number = self._numbers[joined[0]] if joined else len(set(self._numbers))
            self._numbers.append(number)
            self.peaks.setdefault((candidate, number), component)

    def of(self, points: Array, candidate: int) -> Indices:
        """The mode of each of a candidate's failures."""
        own = [index for index, owner in enumerate(self._owners) if owner == candidate]
        if not own:  # It failed only in the second stage: a mode that the search did not find.
            return np.full(len(points), len(set(self._numbers)))
        return np.array(self._numbers)[own][nearest(points, self._means[own])]

    def probes(self) -> Array:
        """Points on the way to each peak, with the inputs that hardly matter at their medians."""
        means = [
            peak.mean * (abs(peak.mean) > abs(peak.mean).max() / 8) for peak in self.peaks.values()
        ]
        return np.array([step * mean for mean in means for step in STEPS])


def _are_alike(first: Array, second: Array) -> bool:
    in_line = first @ second > 0.8 * np.linalg.norm(first) * np.linalg.norm(second)
    return bool(in_line or np.linalg.norm(first - second) < 2)
