"""Newton's method from many starts at once, which also gives Laplace's approximation of each."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from trialwise.stats.arrays import Array
from trialwise.stats.hdi import Curve

_LENGTHS = 2.0 ** np.array([0, -1, -2, -4, -7, -11, 1, 2, 4, 6])
"""The multiples of a Newton step that the line search tries."""


@dataclass(frozen=True)
class Modes:
    """Local maxima, each with Laplace's approximation: centre + frame @ N(0, I).

    A frame is a square root of the covariance, and `logp` is the log density at the centre. A frame
    with fewer columns than rows spans only the coordinates that are free to move.
    """

    centres: Array
    frames: Array
    logp: Array

    @property
    def log_masses(self) -> Array:
        """Laplace's approximation of the mass of each."""
        volume = np.linalg.slogdet(self.frames)[1] + self.centres.shape[1] * np.log(2 * np.pi) / 2
        return np.asarray(self.logp + volume)

    def __len__(self) -> int:
        return len(self.logp)

    def __iter__(self) -> Iterator["Modes"]:
        return (self[i : i + 1] for i in range(len(self)))

    def __getitem__(self, kept: Array | slice) -> "Modes":
        return Modes(self.centres[kept], self.frames[kept], self.logp[kept])

    def __add__(self, other: "Modes") -> "Modes":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Modes(*map(np.concatenate, pairs))

    def heaviest_first(self) -> "Modes":
        """The same modes, sorted."""
        return self[np.argsort(-self.log_masses, kind="stable")]

    def distances(self, z: Array) -> Array:
        """The squared Mahalanobis distance from each mode, a row, to each point, a column."""
        gaps = z.T - self.centres[..., None]
        white = np.linalg.pinv(self.frames, 1e-300) @ gaps
        with np.errstate(over="ignore"):
            return np.asarray(np.einsum("ijk,ijk->ik", white, white))


def points_per_step(size: int) -> int:
    """How many points one of Newton's steps evaluates, in `size` free coordinates."""
    return size * (size + 1) + len(_LENGTHS)


def ascend(
    f: Curve,
    starts: Modes,
    strides: Array,
    *,
    most: int = 150,
    step: float = 0.1,
    gain: float = 0.01,
) -> Modes:
    """Ascend from each start, for `most` steps or until its gain is small and its frame steady.

    Differences are taken `step` standard deviations apart, in a frame that follows the curvature,
    so neither scale nor correlation matters. No coordinate moves by more than its stride. With
    many coordinates, only some steps pay for the full Hessian, and the rest take its diagonal.
    Paths that are free in all coordinates merge where they meet, and come back highest first.
    """
    z, frames, logp = starts.centres.copy(), starts.frames.copy(), starts.logp.copy()
    size, free = frames.shape[1:]
    idle, alive = np.zeros(len(z), int), np.isfinite(logp)
    moving, steady, period = np.flatnonzero(alive), np.zeros(len(z), bool), 1 + free // 15 * 2
    for count in range(1, most * period + 1):
        if not (moving.size and free):
            break
        full_hessian = count % period == 0
        slope, hessian = derivatives(f, z[moving], frames[moving], logp[moving], step, full_hessian)
        if full_hessian:
            curvature, turn = np.linalg.eigh(-hessian)
            turned, slope = frames[moving] @ turn, np.einsum("sij,si->sj", turn, slope)
        else:
            curvature, turned = np.einsum("sii->si", hessian), frames[moving]
        curvature = np.maximum(abs(curvature), 1 / 64)
        move = np.einsum("sij,sj->si", turned, slope / curvature)
        longest = 1 / np.maximum((abs(move) / strides).max(axis=1, keepdims=True), 1e-9)
        lengths = np.minimum(_LENGTHS * np.minimum(longest, 1), longest)
        trials = z[moving, None] + lengths[..., None] * move[:, None]
        tried = f(trials.reshape(-1, size)).reshape(lengths.shape)
        rise = tried.max(axis=1) - logp[moving]
        z[moving[rise > 0]] = trials[np.arange(len(moving)), tried.argmax(axis=1)][rise > 0]
        logp[moving] = np.maximum(logp[moving], tried.max(axis=1))
        frames[moving] = _within(turned / np.sqrt(np.minimum(curvature, 1e4))[:, None], strides)
        steady[moving] = (abs(np.log(curvature)) < 0.7).all(axis=1)
        idle[moving] = np.where(rise > gain, 0, idle[moving] + full_hessian)
        if free == size and (full_hessian or count > period):
            _merge(Modes(z, frames, logp), alive, steady)
        moving = np.flatnonzero(alive & (idle < np.where(steady, 1, 14 if free == size else 3)))
    order = np.argsort(-logp, kind="stable")
    return Modes(z, frames, logp)[order[alive[order]] if free == size else slice(None)]


def _within(frames: Array, strides: Array) -> Array:
    """Shorten the columns that are so long that a step along them would pass a stride."""
    excess = (abs(frames) / strides[:, None]).max(axis=1, keepdims=True)
    return np.asarray(frames / np.maximum(excess, 1))


def _merge(modes: Modes, alive: Array, steady: Array) -> None:
    """Retire the paths that are within a standard deviation of a higher one."""
    paths = np.flatnonzero(alive & steady)
    if len(paths) > 1:
        paths = paths[np.argsort(-modes.logp[paths], kind="stable")]
        near = modes[paths].distances(modes.centres[paths]) < 1
        alive[paths[np.triu(near & near.T, 1).any(axis=0)]] = False


def derivatives(
    f: Curve, z: Array, frames: Array, logp: Array, step: float, full_hessian: bool = True
) -> tuple[Array, Array]:
    """The gradient and Hessian at each row of `z`, in its own frame, by central differences.

    Unless `full_hessian`, the Hessian has only its diagonal.
    """
    count, size, free = frames.shape
    offsets, first, second = _stencil(free, full_hessian)
    h = np.maximum(step, np.sqrt(1e-11 * abs(logp)))[:, None]  # stay above rounding
    reach = h[..., None] * (offsets @ frames.mT)
    around = z[:, None] + np.multiply.outer([1, -1], reach)
    change = f(around.reshape(-1, size)).reshape(2, count, -1) - logp[:, None]
    # Past a wall, mirror the other side; between two walls, shrink.
    change = np.where(np.isfinite(change), change, -abs(change[::-1]))
    ahead, behind = np.where(np.isfinite(change), change, -50 * h**2).clip(-1e100, 1e100)
    along = (ahead + behind) / h**2
    hessian = np.zeros((count, free, free))
    hessian[:, first, second] = (along[:, free:] - along[:, first] - along[:, second]) / 2
    hessian = hessian + hessian.mT + along[:, :free, None] * np.eye(free)
    return (ahead - behind)[:, :free] / (2 * h), hessian


@cache
def _stencil(size: int, full_hessian: bool) -> tuple[Array, Array, Array]:
    first, second = np.triu_indices(size if full_hessian else 0, 1)
    unit = np.eye(size)
    return np.vstack([unit, unit[first] + unit[second]]), first, second
