"""Gaussians along the ridge through a mode, for a banana or a funnel that one Gaussian misses.

Each step goes on along the last secant, and then ascends in all coordinates but the one that moves
most. This is continuation with a local parameter (Rheinboldt, 1980).
"""

import numpy as np

from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine.newton import Modes, ascend, points_per_step
from trialwise.stats.bayes.engine.target import Target

_MOST_STEPS, _DEPTH = 60, 10
"""A ridge is followed so far, or until its log mass is `_DEPTH` below the highest."""


def trace_ridges(target: Target, modes: Modes) -> Modes:
    """The modes, narrowed along their ridges, and Gaussians from there until the mass dies out."""
    steps = target.afford(_MOST_STEPS, 0.3, 4 * len(modes) * points_per_step(target.size))
    secants, frames = map(np.array, zip(*(_first_step(target, m) for m in modes), strict=True))
    found = _along(Modes(modes.centres, frames, modes.logp), secants)
    tips, secants = found + found, np.vstack([secants, -secants])
    for _ in range(steps):
        # A Gaussian's last column is its secant; the others span the coordinates that are free.
        across = tips.frames[..., :-1]
        conditional = np.linalg.norm(np.linalg.inv(tips.frames), axis=1)
        rows, held = np.arange(len(tips)), abs(secants * conditional).argmax(axis=1)
        tilt = across[rows, held] / secants[rows, held, None]
        ahead = tips.centres + secants
        start = Modes(ahead, across - secants[..., None] * tilt[:, None], target(ahead))
        reached = ascend(target, start, target.strides, most=4, gain=0.2)
        new = _along(reached, secants := reached.centres - tips.centres)
        alive = new.log_masses > found.log_masses.max() - _DEPTH
        if not alive.any():
            break
        found, before, tips = found + new[alive], tips[alive], new[alive]
        # Neighbours must overlap: in position, in width and in height.
        rise = tips.logp - start.logp[alive]
        lengths = np.linalg.norm(secants[alive], axis=1) / np.linalg.norm(
            before.frames[..., -1], axis=1
        )
        growth = tips.log_masses - before.log_masses - np.log(lengths)
        widening = growth - (tips.logp - before.logp)
        misfit = np.max([2 * rise, 2 * widening**2 / target.size, growth**2], axis=0)
        secants = secants[alive] * np.clip(np.maximum(misfit, 1e-9) ** -0.25, 0.4, 1.5)[:, None]
    else:
        if target.improper and steps == _MOST_STEPS:
            target.refuse("The posterior's mass does not die out along a ridge.")
    return found


def _along(across: Modes, secants: Array) -> Modes:
    return Modes(across.centres, np.dstack([across.frames, secants]), across.logp)


def _first_step(target: Target, mode: Modes) -> tuple[Array, Array]:
    """A step along the axis on which the density is least Gaussian, and the frame across it."""
    centre, frame, size = mode.centres[0], mode.frames[0], target.size
    units = frame / np.linalg.norm(frame, axis=1, keepdims=True)
    noise = np.random.default_rng(0).standard_normal((4, size))
    offsets = np.vstack([np.zeros(size), 2.5 * units, -2.5 * units])
    white = offsets[:, None] + np.vstack([noise, -noise])
    logp = target(centre + white.reshape(-1, size) @ frame.T).reshape(white.shape[:-1])
    excess = np.maximum(logp - mode.logp + (white**2).sum(axis=-1) / 2, -1e6).mean(axis=-1)
    unit = units[abs(excess[1:] - excess[0]).reshape(2, -1).sum(axis=0).argmax()]
    return 0.6 * frame @ unit, frame @ np.linalg.svd(unit[None])[2][1:].T
