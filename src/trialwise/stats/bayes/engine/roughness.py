"""Which axes need a scan? Those along which the likelihood oscillates, or moves in steps."""

import numpy as np

from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine.modes import FEW_COORDINATES, PriorPoints, lines_through
from trialwise.stats.bayes.engine.scan import RoughAxis, scan_tail
from trialwise.stats.bayes.engine.target import Target

_ROUGH_TURNS, _MOST_POINTS = 20, 2**19
"""An axis with more turning points is scanned, and one line has at most so many points."""


def rough_axes(target: Target, points: PriorPoints) -> list[RoughAxis]:
    """Look along each axis, through the highest point and through a few ordinary ones."""
    if not len(points.z):
        return []
    size = target.size
    wanted = 1 if size == 1 else 4 if size <= FEW_COORDINATES else 2
    bases = np.vstack([points.z[points.logp.argmax()], points.z[1:]])
    bases = bases[: max(target.afford(wanted, 0.1, 128 * size), 1)]
    count = max(target.afford(256 if size <= FEW_COORDINATES else 64, 0.1, size * len(bases)), 12)
    # Even spacing could keep step with the oscillation, and hide it.
    shares = (np.arange(count) + np.random.default_rng(0).uniform(0.2, 0.8, count)) / count
    lines = lines_through(target, bases, shares)
    logp = target.log_likelihood(lines.reshape(-1, size)).reshape(lines.shape[:-1])
    found = []
    for axis in range(size):
        own = [_Line(target, axis, *pair, shares) for pair in zip(bases, logp[axis], strict=True)]
        line = max(own, key=_Line.resolve)
        if len(line.turns) > _ROUGH_TURNS or not line.resolved:
            line.confirm()
            found.append(RoughAxis(axis, line.turns if line.resolved else None, oscillates=True))
        elif size > 1 and max(own, key=lambda one: len(one.changes)).has_steps():
            found.append(RoughAxis(axis, line.turns, oscillates=False))
    return found


class _Line:
    """The log-likelihood along one axis through `base`, at `shares` of that axis's prior."""

    def __init__(self, target: Target, axis: int, base: Array, logp: Array, shares: Array) -> None:
        self._target, self._axis, self._base, self.resolved = target, axis, base, True
        self._set(shares, logp)

    def _set(self, shares: Array, logp: Array) -> None:
        with np.errstate(invalid="ignore"):
            steps = logp[1:] - logp[:-1]
        self._shares, self._logp = shares, logp
        self.changes = np.flatnonzero(abs(steps) > 0.01 + 1e-7 * abs(logp[1:]))
        """The steps that are larger than rounding."""
        rises = steps[self.changes] > 0
        self._turns = self.changes[1:][rises[1:] != rises[:-1]]
        self.turns = shares[self._turns]

    def _at(self, shares: Array) -> Array:
        z = np.tile(self._base, (len(shares), 1))
        z[:, self._axis] = self._target.axes[self._axis].prior_quantile(shares)
        return self._target.log_likelihood(z)

    def _add(self, shares: Array) -> None:
        room = len(self._shares) < _MOST_POINTS and self._target.afford(1, 0.2, len(shares))
        self.resolved &= bool(room)
        if self.resolved:
            both, first = np.unique(np.append(self._shares, shares), return_index=True)
            self._set(both, np.append(self._logp, self._at(shares))[first])

    def resolve(self) -> float:
        """Bisect until three steps lie between any two turning points. Returns their number."""
        while self.resolved and len(self._turns) > 1:
            near = np.unique(self._turns[:-1][np.diff(self._turns) < 3, None] + np.arange(-3, 5))
            near = near[(near >= 0) & (near < len(self._shares) - 1)]
            if not len(near := near[np.diff(self._shares)[near] > 1e-12]):
                break
            self._add((self._shares[near] + self._shares[near + 1]) / 2)
        return len(self.turns) if self.resolved else np.inf

    def confirm(self) -> None:
        """Go on into the prior's tails, and bisect everywhere, in case a stretch was aliased."""
        reach = np.geomspace(scan_tail(self._target, self._axis), self._shares[0], 40)
        self._add(np.concatenate([reach, 1 - reach, (self._shares[1:] + self._shares[:-1]) / 2]))
        self.resolve()

    def has_steps(self) -> bool:
        """Whether it varies along the line, yet is level wherever one looks closely."""
        if len(self.changes) <= 8 or not self._target.afford(1, 0.01, 4):
            return False
        tried = self.changes[:: len(self.changes) // 4]
        return np.allclose(self._at(self._shares[tried] + 1e-7), self._logp[tried], 1e-14, 0)
