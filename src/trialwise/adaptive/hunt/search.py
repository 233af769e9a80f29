"""The first stage: find where each candidate fails, from a wide start."""

from collections.abc import Callable, Mapping

import numpy as np

from trialwise.adaptive.hunt import design
from trialwise.adaptive.hunt.components import Component, FailureRegion, Sample, is_near
from trialwise.adaptive.hunt.mixture import Mixture, Parts, latin_hypercube, scaled
from trialwise.stats.arrays import Array

MOST_ROUNDS = 30
"""Of the search. Each weighs its points under all earlier proposals, so their cost adds up."""
WIDE_CALLS = 75
"""The least number of wide draws for each component."""


class Search:
    """Adaptive multiple importance sampling (Cornuet et al., 2012).

    Every point is weighted as a draw from the mixture of all rounds' proposals, so each round
    learns from all calls so far. `simulate` takes points and returns their margins, with a column
    for each candidate: below 0 for a failure, infinite for a bare yes or no, NaN for a crash.
    `categories` has the edges between the categories of each input that has some.
    """

    def __init__(
        self,
        simulate: Callable[[Array], Array],
        dimensions: int,
        rng: np.random.Generator,
        categories: Mapping[int, Array] | None = None,
    ) -> None:
        self._simulate, self._rng = simulate, rng
        self._wide = design.wide_start(dimensions, categories or {}, rng)
        self._wide_calls = sum(weight for weight, _ in self._wide)
        self._proposals: list[tuple[int, Mixture]] = []
        self._log_density = np.zeros(0)
        self.points = np.zeros((0, dimensions))
        self.margins = np.zeros((0, 0))
        self.regions: list[FailureRegion] = []
        """One for each candidate."""
        self._crashes = FailureRegion()
        self._crash_calls = 1000.0 + 50 * dimensions

    def run(self, budget: int, within: float) -> list[bool]:
        """Search with up to half of the budget, or 70% while components are unsettled.

        Returns, for each candidate, whether the budget cut its search short.
        """
        parts, allowance = self._wide, budget * 7 // 10
        while parts and len(self.points) < allowance and len(self._proposals) < MOST_ROUNDS:
            self._sample(Mixture(parts), round(sum(weight for weight, _ in parts)), allowance)
            self.regions = self.regions or [FailureRegion() for _ in self.margins.T]
            for region, margins in zip(self.regions, self.margins.T, strict=True):
                region.update(Sample(self.points, margins, -self._log_density))
            # The upper limit counts crashes as failures, so they must be found as well.
            crashes = np.where(np.isnan(self.margins).any(axis=1), -np.inf, np.inf)
            self._crashes.update(Sample(self.points, crashes, -self._log_density))
            parts = _exploration(self.regions) + self._widening() + self._around_crashes()
            allowance = budget * 7 // 10 if parts else budget // 2
            parts = parts or self._refinement(within)
        is_spent = len(self.points) >= allowance
        return [is_spent and region.has_untraced_failures() for region in self.regions]

    def proposal(self) -> Mixture:
        """The mixture for the second stage."""
        return Mixture(self._design())

    def _sample(self, proposal: Mixture, wanted: int, allowance: int) -> None:
        uniforms = latin_hypercube(wanted, proposal.dimensions + 1, self._rng)
        points = proposal.draw(uniforms[: allowance - len(self.points)])
        count = len(points)
        margins = self._simulate(points)
        earlier = np.full(count, -np.inf)
        for size, past in self._proposals:
            earlier = np.logaddexp(earlier, np.log(size) + past.log_ratio(points))
        self._proposals.append((count, proposal))
        self.points = np.vstack([self.points, points])
        self.margins = np.vstack([self.margins.reshape(-1, margins.shape[1]), margins])
        self._log_density = np.logaddexp(
            np.append(self._log_density, earlier), np.log(count) + proposal.log_ratio(self.points)
        )

    def _around_crashes(self) -> Parts:
        """Crashes that come at random would never settle, so they get only so many calls."""
        parts = _exploration([self._crashes])
        calls = min(sum(weight for weight, _ in parts), self._crash_calls)
        self._crash_calls -= calls
        return scaled(parts, calls) if calls >= 1 else []

    def _widening(self) -> Parts:
        """More wide draws where there are many modes, as the known ones then hide the others."""
        wanted = WIDE_CALLS * max(region.most_confirmed for region in self.regions)
        missing, self._wide_calls = wanted - self._wide_calls, max(wanted, self._wide_calls)
        return scaled(self._wide, missing) if missing >= 1 else []

    def _refinement(self, within: float) -> Parts:
        """Another round, for as long as that looks cheap beside the second stage."""
        spent = len(self.points)
        if not all(region.has_failures for region in self.regions):
            return scaled(self._wide, spent / 2) + scaled(self._design(), spent / 4)
        parts = self._design()
        proposal = Mixture(parts)
        variance = max(region.sample.relative_variance(proposal) for region in self.regions)
        needed = variance / within**2
        return scaled(parts, spent / 2) if spent < min(needed, 4000 + needed / 8) else []

    def _design(self) -> Parts:
        """An equal share for each candidate, so that no failure of any is neglected."""
        parts = [part for region in self.regions for part in design.defensive(region)]
        if self._crashes.has_failures:
            least = min(region.log_risk for region in self.regions)
            weight = np.exp(min(self._crashes.log_risk - least, 0) / 2) / 4
            parts += scaled(design.defensive(self._crashes), weight * len(self.regions))
        return parts


def _exploration(regions: list[FailureRegion]) -> Parts:
    """Draws around each unsettled component. The weights are numbers of calls."""
    chosen: list[Component] = []
    for region in regions:
        chosen += [
            component
            for component in region.unsettled()
            if not any(is_near(component.mean, other.mean) for other in chosen)
        ]
    parts: Parts = []
    for component in chosen:
        calls = (40 + 2 * len(component.mean)) * 1.3 ** min(max(component.age - 2, 0), 8)
        parts += [(calls / 2, component.gaussian), (calls / 2, component.gaussian.widened())]
    return parts
