"""Step 3 in any dimension: adaptive importance sampling, cross-checked by Markov chains.

Each round draws scrambled Sobol points from a mixture, which is then refitted to them. Those points
cannot show what the mixture misses, but chains wander there. So there are two estimates of the
integral: the mean importance weight, and the bridge between points and chains. The second is the
answer, and their gap adds to its error.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special
from scipy.stats import qmc

from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine.bridge import GROUPS, Chains, Integral, Points, bridge, joined
from trialwise.stats.bayes.engine.mixtures import (
    LocationScale,
    Mixture,
    effective_size,
    heavy_tails,
    laplace_mixture,
    refit,
    refit_together,
    resample,
)
from trialwise.stats.bayes.engine.modes import FEW_COORDINATES, uncovered_modes
from trialwise.stats.bayes.engine.newton import Modes, points_per_step
from trialwise.stats.bayes.engine.ridges import trace_ridges
from trialwise.stats.bayes.engine.scan import Grid
from trialwise.stats.bayes.engine.target import Target
from trialwise.stats.bayes.engine.transform import Transform

_WANTED_ERROR, _WANTED_SIZE = 0.004, 8000
"""The standard error of the log evidence, and the effective sample size, to reach."""
_FIRST_COUNT, _MOST_POINTS, _MOST_CHAINS = 2**13, 2**21, 2**11
"""The draws of an early round, the most over all rounds, and the most Markov chains."""
_POOR_EFFICIENCY = 0.35
"""The effective size over the draws, below which other proposals are tried."""


@dataclass(frozen=True)
class ImportanceSample(Integral):
    """The last round's estimate, as a solution."""

    target: Target
    modes: Modes
    proposal: Mixture
    grid: Grid | None
    method = "importance sampling, cross-checked by Markov chains"

    def nodes(self) -> tuple[Array, Array]:
        return self.points.z[self.weights > 1e-15], self.weights[self.weights > 1e-15]

    cloud = nodes

    def draws(self, count: int, rng: np.random.Generator) -> Array:
        return rng.permutation(self.points.z[resample(self.weights, count, rng)])

    def covers(self, modes: Modes) -> Array:
        """Whether the proposal reaches each mode about as often as the posterior does."""
        return np.asarray(modes.logp - self.log_total - self.proposal.logpdf(modes.centres) < 3)


def sample(
    target: Target, modes: Modes, grid: Grid | None, rng: np.random.Generator
) -> ImportanceSample:
    """Adapt until a round is precise, or there is no more to spend. Returns that round."""
    sampler = _Sampler(target, modes, grid, rng)
    has_logs = any(axis.bounds for axis in target.axes) and not (grid or target.transform.sites)
    if sampler.efficiency < _POOR_EFFICIENCY and has_logs and target.afford(1, 0.1, _FIRST_COUNT):
        # Logs and log odds bend a straight ridge, so give the parameters themselves a try.
        rival = _Sampler(*_linear(target, sampler.result().modes), None, rng)
        sampler = rival if rival.efficiency > 2 * sampler.efficiency + 0.02 else sampler
    # A hierarchy's spread has a long tail towards zero, which efficiency does not show.
    if not grid and (target.transform.sites or not sampler.improves_by_refitting()):
        sampler.follow_ridges()
    sampler.run(min(_MOST_POINTS, 2**25 // target.size))
    return sampler.result()


def _linear(target: Target, modes: Modes) -> tuple[Target, Modes]:
    """The same target and modes in the parameters themselves, without logs or log odds."""
    linear = target.under(Transform(target.transform.priors, target.transform.reach, linear=True))
    x = linear.transform.inverse(target.transform.points(modes.centres))
    slopes = np.ones_like(x)
    for i, axis in enumerate(target.axes):
        slopes[:, i] = np.exp(axis.log_slope(x[:, i]))
    return linear, Modes(x, slopes[..., None] * modes.frames, linear(x))


def _prior_wide(target: Target) -> Mixture | None:
    """A Gaussian about as wide as the prior, if that is proper."""
    if target.improper:
        return None
    low, high = np.transpose([axis.prior_quantile(np.array([0.16, 0.84])) for axis in target.axes])
    return Mixture([LocationScale((low + high) / 2, np.diag(high - low + 1e-100) / 2)], [1])


class _Sampler:
    """A proposal, the rounds that have shaped it, and the chains."""

    def __init__(
        self, target: Target, modes: Modes, grid: Grid | None, rng: np.random.Generator
    ) -> None:
        self._target, self._modes, self._grid, self._rng = target, modes, grid, rng
        self._sobol = qmc.Sobol(target.size + 1, bits=30, rng=rng)
        self._chains: Chains | None = None
        self._count, self._spent, self._done = _FIRST_COUNT // 2, 0, False
        self._efficiencies: list[float] = []
        self._history: list[tuple[int, float, float]] = []
        """For each bridged round: the draws spent so far, the log integral and its own error."""
        self._training: list[Integral] = []
        self._start(modes)
        if self._round().error == np.inf:  # it stumbled on a mode
            self._round()
        self._count = _FIRST_COUNT

    @property
    def efficiency(self) -> float:
        """The share of the last round's draws that count."""
        return self._efficiencies[-1]

    def result(self) -> ImportanceSample:
        """The last round, with what it was drawn for and from."""
        return ImportanceSample(
            **vars(self._last),
            target=self._target,
            modes=self._modes,
            proposal=self._proposal,
            grid=self._grid,
        )

    def run(self, budget: float) -> None:
        """Add rounds until one is good enough, or `budget` draws are spent."""
        while self._spent < budget and not self._done:
            self._refit()
            self._resize()
            # Under max_evaluations, rounds stay small until the last takes what is left.
            left = self._target.meter.left / self._target.choices
            last = left < (4 * self._count if len(self._efficiencies) > 1 else 2000)
            found = self._round(last)
            precise = found.error < 1.25 * _WANTED_ERROR and found.size > _WANTED_SIZE
            self._done = last or (precise and self._chains is not None)

    def improves_by_refitting(self) -> bool:
        """Run a few rounds, and tell whether the proposal is then efficient and undisputed."""
        # With many coordinates or a tight budget, it must be efficient from the start.
        cheap = self._target.size <= FEW_COORDINATES and self._target.afford(1, 0.05, _FIRST_COUNT)
        for draws, worst in ((2.5 * cheap, 0.02), (8, 0.008)):
            self.run(draws * _FIRST_COUNT)
            if self.efficiency < _POOR_EFFICIENCY or self._last.error > worst:
                return False
        return True

    def follow_ridges(self) -> None:
        """Replace the Gaussians at the heaviest modes by rows of them along their ridges."""
        modes, target = self._modes, self._target
        if target.size == 1 or self._done:
            return
        if target.afford(1, 0.3, 30 * points_per_step(target.size)):
            heavy = min(np.sum(modes.log_masses > modes.log_masses[0] - 7), 3)
            self._start(trace_ridges(target, modes[:heavy]) + modes[heavy:])
            self._chains, self._efficiencies, self._count = None, [0], _FIRST_COUNT

    def _start(self, gaussians: Modes) -> None:
        """Build the proposal afresh from Gaussians at the modes, or along their ridges."""
        self._gaussians, masses = gaussians, gaussians.log_masses
        self._normals = laplace_mixture(gaussians[masses > masses.max() - 12])
        # These are never refitted. A plateau of the likelihood spreads mass over the whole prior.
        tails, wide = heavy_tails(self._modes), _prior_wide(self._target)
        cells = self._grid.proposal(self._target) if self._grid else None
        self._defensive = Mixture.of((1, tails), (0.2, wide), (12, cells))
        self._training, self._history = [], []
        share = 3 if self._grid else 0.5 if len(gaussians) == len(self._modes) else 0.2
        self._proposal = Mixture.of(
            (1, self._normals.with_tails("normal", 0.2)), (share, self._defensive)
        )

    def _round(self, last: bool = False) -> Integral:
        target, rounds = self._target, len(self._efficiencies)
        count = max(target.afford(self._count, 0.7 if last else 0.15) // GROUPS, 1) * GROUPS
        z = self._proposal.draw(_uniforms(self._sobol, count, self._rng))
        logp = target(z)
        drawn = Points(z, logp, logp - self._proposal.logpdf(z))
        plain = found = training = bridge(drawn)
        if rounds and not self._chains and plain.size > (rounds < 3 and not last) * count / 50:
            chains = max(min(_MOST_CHAINS, count // 8) // (2 * GROUPS), 1) * 2 * GROUPS
            starts = self._rng.permutation(resample(plain.weights, chains, self._rng))
            self._chains = Chains(target, drawn[starts], self._rng)
        self._spent += count
        if self._chains:
            # Half the chains train the next proposal, so that the other half can judge it fairly.
            halves, effective_draws = self._chains.walk(self._proposal, count // 4)
            training, found = (bridge(drawn, half, effective_draws) for half in halves)
            gap = max(abs(found.log_total - plain.log_total), self._drift(found))
            self._history.append((self._spent, found.log_total, found.error))
            found = replace(found, error=float(np.hypot(found.error, gap / 2)))
        self._efficiencies.append(found.size / count)
        self._training, self._last = [*self._training[-2:], training], found
        if rounds < 5:
            self._adopt_modes(training)
        return self._last

    def _adopt_modes(self, estimate: Integral) -> None:
        """Start again with any new mode on whose flank a point has landed."""
        points, log_total = estimate.points, max(estimate.log_total, self._modes.log_masses[0] - 5)
        surprises = points.log_ratios - log_total - 5
        new = uncovered_modes(
            self._target, points.z, surprises, self._modes, self._proposal, log_total
        )
        if len(new):
            self._modes = (self._modes + new).heaviest_first()
            self._start(self._gaussians + new)
            self._last = replace(self._last, error=np.inf)

    def _drift(self, found: Integral) -> float:
        """How far the estimate has moved beyond noise, in the latter half of the draws.

        It creeps upwards for as long as the proposal is still spreading along a thin arm.
        """
        if len(self._efficiencies) < 3:
            return 0.0
        earlier = [entry for entry in self._history if entry[0] <= 0.55 * self._spent]
        _, log_total, error = (earlier or self._history or [(0, np.inf, 0)])[-1]
        return 2 * max(abs(found.log_total - log_total) - error, 0)

    def _refit(self) -> None:
        rounds, recent = len(self._efficiencies), [done for done in self._training if done.size]
        disputed = self._history and self._last.error > 2 * self._history[-1][2]
        if recent and (disputed or self.efficiency < (0.3 if self._grid else 0.5)):
            few = self._target.size <= FEW_COORDINATES
            z, weights = _pooled(recent, few and rounds > 2, self._rng)
            if few or effective_size(weights) > len(self._normals.parts) * self._target.size**2:
                self._normals = refit(self._normals, z, weights, 24 if rounds > 1 else 1)
            else:
                self._normals = refit_together(self._normals, z, weights, self._rng)
            self._proposal = Mixture.of(
                (0.6, self._normals.with_tails("normal", 0.1)),
                (0.25, self._normals.with_tails("t")),
                (1 if self._grid else 0.15, self._defensive),
            ).reweighted(z, weights)

    def _resize(self) -> None:
        """Small rounds while the proposal improves, and then as large as the precision needs."""
        before, efficiency = [0, *self._efficiencies][-2:]
        if efficiency > 0.45 or efficiency < 1.15 * before:
            needed = max(0.6 * (1 - efficiency) / _WANTED_ERROR**2, 11_000) / max(efficiency, 0.01)
            wanted = np.clip(needed, self._count * (1 + (before > 0.45)), 4 * self._count)
            most = min(2**18, 2**23 / self._target.size)
            self._count = 2 ** int(min(np.ceil(np.log2(wanted)), np.log2(most)))


def _uniforms(base: qmc.Sobol, count: int, rng: np.random.Generator) -> Array:
    """Copies of one Sobol sequence, each under its own random digital shift."""
    each = count // GROUPS
    net = (base.reset().random_base2(int(np.ceil(np.log2(each))))[:each] * 2**30).astype(np.int32)
    shifts = rng.integers(2**30, size=(GROUPS, 1, net.shape[1]), dtype=np.int32)
    return np.asarray(((net ^ shifts) + 0.5).reshape(count, -1) / 2**30)


def _pooled(rounds: list[Integral], flatten: bool, rng: np.random.Generator) -> tuple[Array, Array]:
    """Points of recent rounds to fit to, their weights tempered until enough of them count.

    With `flatten`, part of the weight follows a flattened posterior, which leads the proposal
    along thin arms, past where their mass ends.
    """
    points = joined([done.points for done in rounds])
    weights, size = np.concatenate([done.weights * done.size for done in rounds]), points.z.shape[1]
    points, logs = points[weights > 0], np.log(weights[weights > 0])
    depths = np.minimum(points.logp.max() - points.logp, 15 + size)
    least = min(60 * size if size <= FEW_COORDINATES else 200, len(logs) / 2)
    views = [logs, logs + 0.9 * depths / np.sqrt(size)][: 1 + flatten]
    weights = np.sum([_tempered(view, least) for view in views], axis=0)
    kept, times = np.unique(resample(weights, 6000 + 4 * size**2, rng), return_counts=True)
    return points.z[kept], times / times.sum()


def _tempered(logs: Array, least: float) -> Array:
    """Weights from their logs, raised to a power low enough that `least` of them count."""
    for power in 0.7 ** np.arange(100):
        if effective_size(weights := special.softmax(power * logs)) > least:
            break
    return np.asarray(weights)
