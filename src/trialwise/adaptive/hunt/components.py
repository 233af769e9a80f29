"""Where one candidate fails: a Gaussian for each part of the failure region found so far.

Each round gives every failure to the nearest component and refits it. A component *explains* the
failures behind its tangent plane. One whose failures a heavier one explains is dropped, and
failures that none explains start new ones: that is what keeps a second mode from being lost.
"""

from dataclasses import dataclass, replace

import numpy as np

from trialwise.adaptive.hunt import cross_entropy as ce
from trialwise.adaptive.hunt.mixture import Gaussian, Mixture, log_sum_exp
from trialwise.adaptive.hunt.surrogates import Plane, fit_plane, fit_shell
from trialwise.stats.arrays import Array, Indices, Mask

ELITE = 12
"""With fewer failures than this, a component follows its lowest margins instead."""
CONFIRMED = 5
"""The effective number of failures from which a component counts as part of a mode."""
MOST_STALLS = 3
"""A component without a failure is given up after so many rounds in which its level held."""
TWIN_DISTANCE = 1.2
"""In standard deviations. Draws around one of two such means serve the other too."""
SEEDING_ROUNDS = 5
"""A curved boundary never runs out of unexplained failures, so probing ends after this many
rounds that add no component."""
FARTHEST = 12.0
"""No component goes further from the origin. Beyond a plane there lies 2e-33."""
DEPTH = 0.77
"""How far a failure must be along the way to a tangent plane, to be explained by it."""


@dataclass(frozen=True)
class Sample:
    """The search's points, one candidate's margins on them, and their log likelihood ratios."""

    points: Array
    margins: Array
    log_weights: Array

    def relative_variance(self, proposal: Mixture) -> float:
        """The mean square of one draw over the squared risk, as these failures foretell it."""
        failed = self.margins < 0
        logs = self.log_weights[failed]
        log_square = log_sum_exp(logs - proposal.log_ratio(self.points[failed]))
        return float(np.exp(min(log_square - 2 * log_sum_exp(logs), 50)))


@dataclass(frozen=True)
class Component:
    """One Gaussian of the proposal, and the failures that it accounts for."""

    gaussian: Gaussian
    log_mass: float = -np.inf
    """The log probability of its failures."""
    size: float = 0.0
    """Their effective sample size."""
    level: float = np.inf
    """The margin below which it fitted points: 0 once it has enough failures."""
    plane: Plane | None = None
    age: int = 0
    """The rounds in which it was sampled."""
    stalls: int = 0
    """The rounds in which its level did not fall."""
    moved: float = np.inf
    """How far the last fit moved its mean."""
    waiting: bool = False
    """Whether its plane's guess is being tried instead of it."""

    @property
    def mean(self) -> Array:
        return self.gaussian.mean


class FailureRegion:
    """The components of one candidate's failures, as they stand after each round."""

    def __init__(self) -> None:
        self._local: list[Component] = []
        self._shells: list[Component] = []
        self.sample = Sample(np.zeros((0, 0)), np.zeros(0), np.zeros(0))
        self._probed = np.zeros(0)
        self._idle = 0
        self.most_confirmed = 0
        """The most components that have had enough failures at once."""

    @property
    def components(self) -> list[Component]:
        return self._shells + self._local

    @property
    def log_risk(self) -> float:
        """The search's own estimate, which is too unsure to report."""
        return float(np.logaddexp.reduce([component.log_mass for component in self.components]))

    @property
    def has_failures(self) -> bool:
        return self.log_risk > -np.inf

    def shares(self) -> Array:
        """Each component's share of the risk; equal if none has a failure."""
        masses = np.array([component.log_mass for component in self.components])
        return ce.normalized(np.maximum(masses, -1e9)) if len(masses) else masses

    def unsettled(self) -> list[Component]:
        """The components that need more trials."""
        return [
            component
            for component, share in zip(self.components, self.shares(), strict=True)
            if not component.waiting and not _is_settled(component, share)
        ]

    def has_untraced_failures(self) -> bool:
        """Whether it has seen failures that it has yet to trace to their mode."""
        return any(
            component.size < CONFIRMED and not _is_settled(component, share)
            for component, share in zip(self.components, self.shares(), strict=True)
        )

    def update(self, sample: Sample) -> None:
        """Take in the round that was drawn from the unsettled components."""
        is_first, self.sample = not len(self.sample.points), sample
        drawn = {id(component) for component in self.unsettled()}
        self._local = [replace(c, age=c.age + (id(c) in drawn)) for c in self._local]
        if is_first and (shell := fit_shell(sample.points, sample.margins)):
            self._shells = [Component(shell)]
            return
        for index, component in enumerate(self._shells):
            self._shells[index], sample = _measure_shell(component, sample)
        self._local = _refit(self._local, sample)
        confirmed = sum(component.size >= CONFIRMED for component in self._local)
        self._idle = 0 if confirmed > self.most_confirmed else self._idle + self.has_failures
        self.most_confirmed = max(self.most_confirmed, confirmed)
        if self._idle < SEEDING_ROUNDS:
            self._seed(sample)
        self._guess(sample, is_first)

    def _seed(self, sample: Sample) -> None:
        """Start components at the failures that none explains, the nearest first."""
        points, dimensions = sample.points, sample.points.shape[1]
        self._probed = np.append(self._probed, np.zeros(len(points) - len(self._probed)))
        everywhere = np.arange(len(points))
        strays = everywhere[sample.margins < 0] if self.components else _elite(sample, everywhere)
        found = [component for component in self._local if component.size]
        strays = strays[self._probed[strays] < 2]
        strays = strays[~_explained(points[strays], found, DEPTH)]
        lengths = np.linalg.norm(points[strays], axis=1)
        strays = strays[np.argsort(lengths)]
        directions = points[strays] / np.sort(lengths)[:, None]
        # A component's calls grow with the inputs, so with many, few may start in one round.
        room = min(max(3, 30 // dimensions, len(found) // 2), 24 + 2 * dimensions - len(found))
        while len(strays) and room > 0:
            # Among many inputs, two failures of one mode are still nearly at right angles.
            alike = directions @ directions[0] > min(0.85, 1.2 / np.sqrt(dimensions))
            seed = Component(Gaussian.spherical(points[strays[0]]))
            self._local.append(_fit(seed, sample, strays[alike]))
            self._probed[strays[alike]] += 1
            strays, directions, room = strays[~alike], directions[~alike], room - 1

    def _guess(self, sample: Sample, is_first: bool) -> None:
        """Add a component where a plane says that the failures are, if none is there yet."""
        origin = np.zeros(sample.points.shape[1])
        guesses: list[Component] = []

        def is_tried(plane: Plane | None) -> bool:
            """Whether the next round tries this plane's guess."""
            if plane is None or np.linalg.norm(mean := plane.failure_mean()) > FARTHEST:
                return False
            if any(is_near(mean, other.mean) for other in guesses):
                return True
            if any(is_near(mean, other.mean) for other in self._local):
                return False
            guesses.append(Component(Gaussian.spherical(mean)))
            return True

        for index, component in enumerate(self._local):
            is_lost = component.size < 4 and not component.waiting and component.age < 3
            self._local[index] = replace(component, waiting=is_lost and is_tried(component.plane))
        if is_first:  # A mode that wide sampling cannot hit may still lie downhill.
            is_tried(fit_plane(sample.points, sample.margins, origin))
        self._local += guesses


def _measure_shell(shell: Component, sample: Sample) -> tuple[Component, Sample]:
    """Measure a shell on the failures that it serves, and hide those from the other components."""
    failed = sample.margins < 0
    log_risk = np.logaddexp.reduce(sample.log_weights[failed])
    served = failed & (-Mixture([(1, shell.gaussian)]).log_ratio(sample.points) < log_risk + 5)
    if not served.any():
        return replace(shell, stalls=MOST_STALLS), sample
    logs = sample.log_weights[served]
    size = ce.effective_size(ce.normalized(logs))
    measured = Component(shell.gaussian, float(log_sum_exp(logs)), size, 0, age=1, moved=0)
    return measured, replace(sample, margins=np.where(served, np.nan, sample.margins))


def _refit(components: list[Component], sample: Sample) -> list[Component]:
    """Refit each on the points nearest to it, and keep those that no heavier one explains."""
    if not components:
        return []
    cells = nearest(sample.points, np.array([component.mean for component in components]))
    elites = [_elite(sample, np.flatnonzero(cells == cell)) for cell in range(len(components))]
    fitted = [(_fit(c, sample, e), e) for c, e in zip(components, elites, strict=True) if len(e)]
    kept: list[Component] = []
    for component, elite in sorted(fitted, key=lambda pair: (-pair[0].log_mass, pair[0].level)):
        weights = ce.tempered(sample.log_weights[elite], 3)
        covering = [other for other in kept if other.level <= component.level]
        is_explained = weights @ _explained(sample.points[elite], covering, DEPTH + 0.05) > 0.75
        is_twin = any(is_near(component.mean, other.mean) for other in covering)
        is_futile = not component.size and component.stalls >= 2
        if not kept or not (is_explained or is_twin or is_futile):
            kept.append(component)
    return kept


def _elite(sample: Sample, among: Indices) -> Indices:
    """The failures among these points. If those are few, then the lowest margins too."""
    among = among[sample.margins[among] < np.inf]
    margins = sample.margins[among]
    if len(among) <= ELITE:
        return among[margins < 0]
    level = np.partition(margins, ELITE)[ELITE]
    return among[margins < max(level, 0)]


def _fit(component: Component, sample: Sample, elite: Indices) -> Component:
    points, log_weights = sample.points[elite], sample.log_weights[elite]
    failed = sample.margins[elite] < 0
    level = max(float(sample.margins[elite].max()), 0)
    size = ce.effective_size(ce.normalized(log_weights[failed])) if failed.any() else 0.0
    weights = ce.tempered(log_weights, min(len(elite) / 2, 8 + points.shape[1] / 4))
    plane = fit_plane(sample.points, sample.margins, weights @ points)
    mean = ce.fit_mean(points, weights, plane.failure_mean() if plane and not level else None)
    mean *= FARTHEST / max(float(np.linalg.norm(mean)), FARTHEST)
    return replace(
        component,
        gaussian=ce.fit_shape(points, weights, mean) if size > 5 else Gaussian.spherical(mean),
        log_mass=float(log_sum_exp(log_weights[failed])) if size else -np.inf,
        size=size,
        moved=float(np.linalg.norm(mean - component.mean)),
        level=level,
        plane=plane,
        stalls=component.stalls + (level > 0.9 * component.level),
    )


def _is_settled(component: Component, share: float) -> bool:
    """Whether it has enough failures for its share of the risk, or has stopped mattering."""
    if not component.size:
        return component.stalls >= MOST_STALLS
    # A negligible share gets few rounds, and no component gets them without end.
    if component.age >= (4 if share < 0.003 else 11):
        return True
    # A flat boundary's plane gives the mean from few failures. Others need some for each input.
    dimensions = len(component.mean)
    is_flat = component.plane is not None and component.plane.roughness < 0.1
    wanted = max((12 if is_flat else 30 + dimensions) * np.sqrt(share), 10 if share > 0.01 else 5)
    is_still = component.moved < 0.7 + np.sqrt(dimensions / component.size)
    return bool(component.age and component.size >= wanted and is_still)


def nearest(points: Array, means: Array) -> Indices:
    """For each point, the index of the nearest mean."""
    return np.asarray((points @ means.T - (means**2).sum(axis=1) / 2).argmax(axis=1))


def _explained(points: Array, components: list[Component], depth: float) -> Mask:
    """Whether points are behind a component's tangent plane, or get no outsize weight from it."""
    if not components:
        return np.zeros(len(points), bool)
    means = np.array([component.mean for component in components])
    is_behind = (points @ means.T > depth * (means**2).sum(axis=1)).any(axis=1)
    log_risk = np.logaddexp.reduce([component.log_mass for component in components])
    log_weights = -Mixture((1, component.gaussian) for component in components).log_ratio(points)
    return np.asarray(is_behind | (log_weights < log_risk + 3))


def is_near(first: Array, second: Array) -> bool:
    return bool(np.linalg.norm(first - second) < TWIN_DISTANCE)
