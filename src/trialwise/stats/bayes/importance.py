"""Three or more parameters, by adaptive importance sampling on scrambled Sobol points.

The proposal starts as a Gaussian at each peak and is refitted to the weighted points, tempered
while few of them count. The answer comes from a fresh round, whose independent scramblings give
its error.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.stats import qmc

from trialwise.stats.bayes import proposals
from trialwise.stats.bayes.hdi import Array
from trialwise.stats.bayes.newton import Peaks
from trialwise.stats.bayes.proposals import Part
from trialwise.stats.bayes.sampled import Sampled
from trialwise.stats.bayes.targets import Target, log_sum
from trialwise.stats.distributions import Distribution

_COPIES = 16
_WANTED_ERROR, _WORST_ERROR = 0.004, 0.02
_MOST_POINTS = 2**21


@dataclass(frozen=True)
class Sample:
    """Weighted points from one round."""

    target: Target
    peaks: Peaks
    z: Array
    log_weights: Array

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
        return float(max(copies.std(ddof=1) * np.sqrt(_COPIES), 0.7 * independent))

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


def sample(target: Target, peaks: Peaks, rng: np.random.Generator) -> Sample:
    """Adapt until a round is precise and no few points dominate it, or refuse."""
    size = len(target.axes)
    base = qmc.Sobol(size + 1, bits=30, rng=rng)
    parts = proposals.around(peaks[peaks.log_masses > peaks.log_masses[0] - 12])
    normals = [part for part in parts if part.kind == "normal"]
    anchors = [part for part in proposals.around(peaks[np.arange(len(peaks.centres)) < 24])]
    anchors = proposals.scaled([part for part in anchors if part.kind != "normal"], 2.5)
    rounds: list[Sample] = []
    count, spent = 2**13, 0
    while spent < _MOST_POINTS:
        last = _round(target, peaks, parts, _uniforms(base, count, rng))
        rounds.append(last)
        spent += count
        if last.error < _WANTED_ERROR and last.size > 10_000 and last.weights.max() < 0.002:
            return last
        efficiency = last.size / count
        if efficiency < 0.5 and any(done.size for done in rounds[-4:]):
            z, weights = _pooled(rounds[-4:], 60 * size, rng)
            most = min(int(_size(weights) / (6 * size)), 32) if len(rounds) > 1 else 1
            normals = proposals.refit(normals, z, weights, most)
            parts = proposals.guarded(normals, anchors, z, weights)
        stalled = len(rounds) > 3 and efficiency < 1.15 * rounds[-2].size / len(rounds[-2].z)
        if efficiency > 0.25:
            needed = max(0.6 * (1 - efficiency) / _WANTED_ERROR**2, 11_000) / efficiency
            count = max(count, 2 ** int(np.ceil(np.log2(needed))))
        elif stalled and (efficiency > 0.02 or len(rounds) % 4 == 0):
            count = min(2 * count, 2**19)
    best = min(rounds[-3:], key=lambda done: done.error)
    doubt = max(best.error, float(np.std([done.log_total for done in rounds[-3:]])))
    if doubt < _WORST_ERROR and best.size > 2000 and best.weights.max() < 0.01:
        return best
    target.refuse(
        f"The posterior is too far from a few Gaussian bumps to vouch for: after {spent:,} points, "
        f"only {best.size:,.0f} of the last round count. Try parameters that are less entangled "
        "(centred predictors, a non-centred hierarchy), narrower priors, or a sampler such as NUTS."
    )


def _uniforms(base: qmc.Sobol, count: int, rng: np.random.Generator) -> Array:
    """Copies of one Sobol net, each under its own random digital shift."""
    net = (base.reset().random(count // _COPIES) * 2**30).astype(np.int64)
    shifts = rng.integers(2**30, size=(_COPIES, 1, net.shape[1]))
    return np.asarray(((net ^ shifts) + 0.5).reshape(count, -1) / 2**30)


def _round(target: Target, peaks: Peaks, parts: list[Part], uniform: Array) -> Sample:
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
    blocks = np.array_split(z, max(len(z) // 4096, 1))
    ratios = [target(b) - log_sum(proposals.log_densities(parts, b), 0) for b in blocks]
    return Sample(target, peaks, z, np.concatenate(ratios))


def _pooled(rounds: list[Sample], least: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Points of recent rounds to fit to, their weights tempered until `least` of them count."""
    rounds = [done for done in rounds if done.size]
    z = np.vstack([done.z for done in rounds])
    logs = np.concatenate([d.log_weights - log_sum(d.log_weights) + np.log(d.size) for d in rounds])
    z, logs = z[logs > -1e300], logs[logs > -1e300]
    for power in 0.75 ** np.arange(100):
        weights = special.softmax(power * logs)
        if _size(weights) > min(least, len(z) / 2):
            break
    kept, times = np.unique(_resample(weights, 6000, rng), return_counts=True)
    return z[kept], times / times.sum()


def _resample(weights: Array, count: int, rng: np.random.Generator) -> Array:
    below = weights.cumsum()
    return np.searchsorted(below, (np.arange(count) + rng.random()) / count * below[-1])


def _size(weights: Array) -> float:
    return float(1 / (weights @ weights))
