"""Newton's method from many starts at once, which also learns the shape of each peak."""

from dataclasses import astuple, dataclass
from functools import cache

import numpy as np

from trialwise.stats.arrays import Array
from trialwise.stats.hdi import Curve

_LENGTHS = 2.0 ** np.array([0, -1, -2, -4, -7, -11, 1, 2, 4, 6])


@dataclass(frozen=True)
class Peaks:
    """Local maxima, highest first. Near each, centre + frame @ N(0, I) mimics the density."""

    centres: Array
    frames: Array
    heights: Array

    @property
    def log_masses(self) -> Array:
        """Laplace's approximation of the mass of each."""
        volume = np.linalg.slogdet(self.frames)[1] + self.centres.shape[1] * np.log(2 * np.pi) / 2
        return np.asarray(self.heights + volume)

    def __getitem__(self, kept: Array) -> "Peaks":
        return Peaks(self.centres[kept], self.frames[kept], self.heights[kept])

    def joined(self, other: "Peaks") -> "Peaks":
        """Both sets, the heaviest first."""
        both = Peaks(*map(np.concatenate, zip(astuple(self), astuple(other), strict=True)))
        return both[np.argsort(-both.log_masses)]


def climb(f: Curve, starts: Peaks, strides: Array, step: float = 0.1, gain: float = 0.01) -> Peaks:
    """Climb until the gain is small and the frame steady, merging the paths that meet.

    Differences are taken `step` standard deviations apart, in a frame that follows the curvature,
    so neither scale nor correlation matters. No coordinate moves by more than its stride.
    """
    z, frames, heights = starts.centres.copy(), starts.frames.copy(), starts.heights.copy()
    idle, alive = np.zeros(len(z), int), np.ones(len(z), bool)
    moving, steady = np.arange(len(z)), ~alive
    for _ in range(150):
        slope, bend = derivatives(f, z[moving], frames[moving], heights[moving], step)
        curvature, turn = np.linalg.eigh(-bend)
        curvature = np.maximum(abs(curvature), 1 / 64)
        turned = frames[moving] @ turn
        move = np.einsum("sij,sj->si", turned, np.einsum("sij,si->sj", turn, slope) / curvature)
        longest = 1 / np.maximum((abs(move) / strides).max(axis=1, keepdims=True), 1e-9)
        lengths = np.minimum(_LENGTHS * np.minimum(longest, 1), longest)
        trials = z[moving, None] + lengths[..., None] * move[:, None]
        tried = f(trials.reshape(-1, z.shape[1])).reshape(lengths.shape)
        rise = tried.max(axis=1) - heights[moving]
        z[moving[rise > 0]] = trials[np.arange(len(moving)), tried.argmax(axis=1)][rise > 0]
        heights[moving] = np.maximum(heights[moving], tried.max(axis=1))
        frames[moving] = _within(turned / np.sqrt(np.minimum(curvature, 1e4))[:, None], strides)
        steady[moving] = (abs(np.log(curvature)) < 0.7).all(axis=1)
        idle[moving] = np.where(rise > gain, 0, idle[moving] + 1)
        _merge(Peaks(z, frames, heights), alive, steady)
        moving = np.flatnonzero(alive & (idle < np.where(steady, 1, 14)))
        if not moving.size:
            break
    order = np.argsort(-heights, kind="stable")
    return Peaks(z, frames, heights)[order[alive[order]]]


def _within(frames: Array, strides: Array) -> Array:
    """Shorten the columns that are so long that a step along them would pass a stride."""
    excess = (abs(frames) / strides[:, None]).max(axis=1, keepdims=True)
    return np.asarray(frames / np.maximum(excess, 1))


def _merge(peaks: Peaks, alive: Array, steady: Array) -> None:
    """Retire the paths that are within a standard deviation of a higher one."""
    paths = np.flatnonzero(alive & steady)
    if len(paths) > 1:
        paths = paths[np.argsort(-peaks.heights[paths], kind="stable")]
        gaps = peaks.centres[paths].T - peaks.centres[paths, :, None]
        near = ((np.linalg.pinv(peaks.frames[paths], 1e-300) @ gaps) ** 2).sum(axis=1) < 1
        alive[paths[np.triu(near & near.T, 1).any(axis=0)]] = False


def derivatives(
    f: Curve, z: Array, frames: Array, heights: Array, step: float
) -> tuple[Array, Array]:
    """The gradient and Hessian at each row of `z`, in its own frame, by central differences."""
    count, size = z.shape
    offsets, first, second = _stencil(size)
    h = np.maximum(step, np.sqrt(1e-11 * abs(heights)))[:, None]  # stay above rounding
    reach = h[..., None] * (offsets @ frames.mT)
    around = np.stack([z[:, None] + reach, z[:, None] - reach])
    change = f(around.reshape(-1, size)).reshape(2, count, -1) - heights[:, None]
    # Past a wall, mirror the other side; between two walls, shrink.
    change = np.where(np.isfinite(change), change, -abs(change[::-1]))
    ahead, behind = np.where(np.isfinite(change), change, -50 * h**2).clip(-1e100, 1e100)
    along = (ahead + behind) / h**2
    bend = np.zeros((count, size, size))
    bend[:, first, second] = (along[:, size:] - along[:, first] - along[:, second]) / 2
    bend = bend + bend.mT + along[:, :size, None] * np.eye(size)
    return (ahead - behind)[:, :size] / (2 * h), bend


@cache
def _stencil(size: int) -> tuple[Array, Array, Array]:
    first, second = np.triu_indices(size, 1)
    unit = np.eye(size)
    return np.vstack([unit, unit[first] + unit[second]]), first, second
