"""Three or more parameters, by adaptive importance sampling on scrambled Sobol points.

The proposal starts as a Gaussian at each peak and is refitted to the weighted points, tempered
while few of them count. The answer comes from a fresh round, whose independent scramblings give
its error.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special
from scipy.stats import qmc

from trialwise.stats.arrays import Array
from trialwise.stats.bayes import proposals
from trialwise.stats.bayes.newton import Peaks
from trialwise.stats.bayes.proposals import Component
from trialwise.stats.bayes.sampled import Sampled
from trialwise.stats.bayes.scouting import missed_peaks
from trialwise.stats.bayes.targets import Target, log_sum
from trialwise.stats.distributions import Distribution

_COPIES = 16
_WANTED_ERROR, _WORST_ERROR = 0.004, 0.01
_FIRST_COUNT, _MOST_POINTS = 2**13, 2**21


@dataclass(frozen=True)
class Round:
    """Weighted points, drawn from one proposal."""

    target: Target
    peaks: Peaks
    z: Array
    heights: Array
    log_weights: Array
    drift: float = 0.0

    @property
    def log_total(self) -> float:
        """The log of the integral."""
        return float(log_sum(self.log_weights) - np.log(len(self.z)))

    @property
    def weights(self) -> Array:
        """The weights, summing to one."""
        return np.asarray(special.softmax(np.maximum(self.log_weights, -1e300)))

    @property
    def size(self) -> float:
        """Kish's effective number of points."""
        return _size(self.weights) if self.log_total > -np.inf else 0.0

    @property
    def error(self) -> float:
        """The standard error of `log_total`: never far below that of independent points."""
        copies = self.weights.reshape(_COPIES, -1).sum(axis=1)
        independent = np.sqrt(max(1 / max(self.size, 1) - 1 / len(self.z), 1e-8))
        return float(max(copies.std(ddof=1) * np.sqrt(_COPIES), 0.7 * independent, self.drift))

    def nodes(self) -> tuple[Array, Array]:
        """The points that have weight, and their weights."""
        weights = self.weights
        return self.z[weights > 1e-15], weights[weights > 1e-15]

    cloud = nodes

    def draws(self, count: int, rng: np.random.Generator) -> Array:
        """Points of equal weight, by systematic resampling."""
        return rng.permutation(self.z[_resample(self.weights, count, rng)])

    def marginal(self, index: int) -> Distribution:
        """The distribution of one coordinate."""
        (z, weights), axis = self.nodes(), self.target.axes[index]
        return Sampled(axis.value(z[:, index]), weights, (axis.low, axis.high), penalty=3)


def sample(target: Target, peaks: Peaks, rng: np.random.Generator) -> Round:
    """Adapt until a round is precise and no few points dominate it, or refuse."""
    for _ in range(5):
        sampler = _Sampler(target, peaks, rng)
        sampler.run(5 * _FIRST_COUNT)
        if not len((missed := sampler.missed_peaks()).centres):
            break
        peaks = peaks.joined(missed)
    else:
        target.refuse(
            "Each search finds further peaks, so there are too many to vouch for. Narrow the "
            "priors, or remove symmetries, such as labels that can be swapped."
        )
    if sampler.efficiency < 0.2 and any(axis.bounds for axis in target.axes):
        # Logs and log odds bend a straight ridge, so give the parameters themselves a try.
        rival = _Sampler(*_plain(target, peaks), rng)
        rival.run(5 * _FIRST_COUNT)
        sampler = max(sampler, rival, key=lambda one: one.efficiency)
    sampler.run(_MOST_POINTS)
    last = sampler.rounds[-1]
    if not (last.error < _WORST_ERROR and last.size > 3000 and last.weights.max() < 0.005):
        target.refuse(
            "The posterior is too far from a few Gaussian bumps to vouch for: only "
            f"{last.size:,.0f} of the last {len(last.z):,} points count. Try parameters that are "
            "less entangled (centred predictors, a non-centred hierarchy), narrower priors, or a "
            "sampler such as NUTS."
        )
    if sampler.target is target:
        return last
    target.undefined += [target.free(x) for x in sampler.target.undefined]
    return replace(last, target=target, peaks=peaks, z=target.free(last.z))


def _plain(target: Target, peaks: Peaks) -> tuple[Target, Peaks]:
    plain, points = target.plain(), target.points(peaks.centres)
    x = np.column_stack(list(points.values()))
    slopes = np.exp([axis.log_slope(points[axis.name]) for axis in target.axes]).T
    return plain, Peaks(x, slopes[..., None] * peaks.frames, plain(x))


class _Sampler:
    """A proposal, and the rounds that have shaped it."""

    def __init__(self, target: Target, peaks: Peaks, rng: np.random.Generator) -> None:
        self.target, self._peaks, self._rng = target, peaks, rng
        self.rounds: list[Round] = []
        self._sobol = qmc.Sobol(len(target.axes) + 1, bits=30, rng=rng)
        self._parts = proposals.around(peaks[peaks.log_masses > peaks.log_masses.max() - 12])
        self._normals = [part for part in self._parts if part.kind == "normal"]
        heavy = [part for part in proposals.around(peaks) if part.kind != "normal"]
        self._anchors = proposals.scaled(heavy, 1 / sum(part.share for part in heavy))
        if not target.improper:  # a plateau of the likelihood spreads mass over the whole prior
            low, high = np.transpose([a.spread(np.array([0.16, 0.84])) for a in target.axes])
            broad = Component(0.08, (low + high) / 2, np.diag(high - low + 1e-100) / 2, "normal")
            self._parts, self._anchors = [*self._parts, broad], [*self._anchors, broad]
        self._count, self._done = _FIRST_COUNT, False

    @property
    def efficiency(self) -> float:
        """The share of the last round's points that count."""
        return self.rounds[-1].size / len(self.rounds[-1].z)

    def run(self, budget: int) -> None:
        """Add rounds until one is good enough, or the budget of points is spent."""
        while not self._done and sum(len(done.z) for done in self.rounds) < budget:
            if self.rounds:
                self._adapt()
            uniform = _uniforms(self._sobol, self._count, self._rng)
            last = _round(self.target, self._peaks, self._parts, uniform)
            self.rounds.append(last := replace(last, drift=self._drift(last)))
            self._done = self._trusts(last)

    def missed_peaks(self) -> Peaks:
        """The peaks that the proposal does not know of."""
        suspects = np.vstack([done.z[np.argsort(-done.log_weights)[:8]] for done in self.rounds])
        log_total = max(self.rounds[-1].log_total, self._peaks.log_masses.max() - 5)
        return missed_peaks(self.target, self._peaks, self._parts, log_total, suspects)

    def _drift(self, last: Round) -> float:
        """How far the answer moved since the round before, if the posterior is no plain bump."""
        if len(self.rounds) < 3:
            return 0.0
        before = self.rounds[-1]
        return abs(last.log_total - before.log_total) / 2 if before.size and last.size else np.inf

    def _trusts(self, last: Round) -> bool:
        """A proposal that took long to find must also hold up in two rounds running."""
        needed = self.rounds[-2:] if len(self.rounds) > 3 else [last]
        even = all(done.size > 8000 and done.weights.max() < 0.001 for done in needed)
        return even and last.error < _WANTED_ERROR

    def _adapt(self) -> None:
        size, efficiency, recent = len(self.target.axes), self.efficiency, self.rounds[-4:]
        if efficiency < 0.5 and any(done.size for done in recent):
            z, weights = _pooled(recent, 60 * size, self._rng)
            most = min(int(_size(weights) / (6 * size)), 40) if len(self.rounds) > 1 else 1
            self._normals = proposals.refit(self._normals, z, weights, most)
            self._parts = proposals.guarded(self._normals, self._anchors, z, weights)
        if efficiency > 0.25:
            needed = max(0.6 * (1 - efficiency) / _WANTED_ERROR**2, 11_000) / efficiency
            self._count = max(self._count, 2 ** int(np.ceil(np.log2(needed))))
        elif len(self.rounds) > 4 and efficiency < 1.15 * recent[-2].size / len(recent[-2].z):
            grow = efficiency > 0.02 or len(self.rounds) % 4 == 0
            self._count = min(self._count * (1 + grow), 2**19)


def _uniforms(base: qmc.Sobol, count: int, rng: np.random.Generator) -> Array:
    """Copies of one Sobol net, each under its own random digital shift."""
    net = (base.reset().random(count // _COPIES) * 2**30).astype(np.int64)
    shifts = rng.integers(2**30, size=(_COPIES, 1, net.shape[1]))
    return np.asarray(((net ^ shifts) + 0.5).reshape(count, -1) / 2**30)


def _round(target: Target, peaks: Peaks, parts: list[Component], uniform: Array) -> Round:
    """Draw from the mixture. The first coordinate picks the part, and what is left is reused."""
    parts = proposals.scaled(parts, 1 / sum(part.share for part in parts))
    below = np.cumsum([0, *(part.share for part in parts)])
    picked = np.searchsorted(below[1:-1], uniform[:, 0])
    uniform[:, 0] = ((uniform[:, 0] - below[picked]) / np.diff(below)[picked]).clip(
        1e-12, 1 - 1e-12
    )
    z = np.empty((len(uniform), uniform.shape[1] - 1))
    for i, part in enumerate(parts):
        z[picked == i] = part.draw(uniform[picked == i])
    heights = target(z)
    return Round(target, peaks, z, heights, heights - proposals.log_mixture(parts, z))


def _pooled(rounds: list[Round], least: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Points of recent rounds to fit to, their weights tempered until `least` of them count.

    Once the proposal has proved hard to find, part of the weight follows a flattened posterior,
    which leads it along thin arms, past where their mass ends.
    """
    flatten = 0.9 / np.sqrt(rounds[0].z.shape[1]) if len(rounds) > 2 else 0
    rounds = [done for done in rounds if done.size]
    z, heights = np.vstack([d.z for d in rounds]), np.concatenate([d.heights for d in rounds])
    logs = np.concatenate([d.log_weights - log_sum(d.log_weights) + np.log(d.size) for d in rounds])
    z, heights, logs = z[logs > -1e300], heights[logs > -1e300], logs[logs > -1e300]
    depth = np.minimum(heights.max() - heights, 15 + z.shape[1])
    weights = 0.6 * _tempered(logs, least) + 0.4 * _tempered(logs + flatten * depth, least)
    kept, times = np.unique(_resample(weights, 6000, rng), return_counts=True)
    return z[kept], times / times.sum()


def _tempered(logs: Array, least: int) -> Array:
    for power in 0.75 ** np.arange(100):
        weights = special.softmax(power * logs)
        if _size(weights) > min(least, len(logs) / 2):
            break
    return np.asarray(weights)


def _resample(weights: Array, count: int, rng: np.random.Generator) -> Any:
    below = weights.cumsum()
    return np.searchsorted(below, (np.arange(count) + rng.random()) / count * below[-1])


def _size(weights: Array) -> float:
    return float(1 / (weights @ weights))
