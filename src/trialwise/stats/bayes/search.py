"""Find the peaks of a posterior, and the reasons why it might have no answer."""

import numpy as np

from trialwise.errors import InputError
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.newton import Peaks, climb
from trialwise.stats.bayes.targets import Target

_STEPS = np.sqrt([1.25, 2, 3, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47]) + 0.5
_MOST_POINTS = 2**20


def strides(target: Target) -> Array:
    """The longest step for each coordinate: short on a log scale, so as not to overflow."""
    return np.array([8 if axis.bounds else 1e100 for axis in target.axes])


def find_peaks(target: Target, hints: Array, count: int, starts: int) -> Peaks:
    """Climb from the hints, and from the best of `count` points spread over the prior.

    A hint may leave coordinates NaN; it is then tried with many values of those.
    """
    size = len(target.axes)
    shares, z, heights = _scatter(target, count)
    hinted = np.array([_complete(target, hint, z[:256]) for hint in hints]).reshape(-1, size)
    hinted = hinted[target(hinted) > -np.inf]
    while not (len(hinted) or np.isfinite(heights).any()):
        if count >= _MOST_POINTS:
            raise InputError(
                f"The likelihood is zero at all {count:,} points tried across the prior. Check "
                "that the priors allow the data, or point to where it is not zero with "
                f"hints={{{target.axes[0].name!r}: value}}."
            )
        count *= 4
        shares, z, heights = _scatter(target, count)
    chosen = np.vstack([hinted, z[_local_best(shares, heights, starts)]])
    widths = [np.ptp(axis.spread(np.array([0.45, 0.55]))) for axis in target.axes]
    frame = np.diag(np.where(np.array(widths) > 0, widths, 1)) / 8
    frames = np.tile(frame, (len(chosen), 1, 1))
    peaks = climb(target, Peaks(chosen, frames, target(chosen)), strides(target))
    peaks = peaks[np.argsort(-peaks.log_masses, kind="stable")]
    _refuse_improper(target, peaks.centres[0], peaks.frames[0])
    return peaks[peaks.log_masses >= peaks.log_masses[0] - 40]


def _scatter(target: Target, count: int) -> tuple[Array, Array, Array]:
    """A Kronecker sequence through the priors' quantiles, and the log density at each point."""
    shares = (0.5 + np.arange(count)[:, None] * _STEPS[: len(target.axes)]) % 1
    z = np.column_stack([axis.spread(u) for axis, u in zip(target.axes, shares.T, strict=True)])
    heights = target.raw(z)
    if (undefined := np.isnan(heights)).any():
        if undefined.all() or not target.improper:
            target.refuse_nan(z[undefined.argmax()])
        target.undefined.append(z[undefined])
    return shares, z, np.fmax(heights, -np.inf)


def _complete(target: Target, hint: Array, others: Array) -> Array:
    if not np.isnan(hint).any():
        return hint
    tried = np.where(np.isnan(hint), others, hint)
    return np.asarray(tried[target(tried).argmax()])


def _local_best(shares: Array, heights: Array, most: int) -> Array:
    """The points that are higher than their neighbours (Törn and Viitanen, 1992), best first."""
    size = shares.shape[1]
    order = np.argsort(-heights, kind="stable")[: min(np.isfinite(heights).sum(), 4096)]
    if most == 1 or len(order) < 2:
        return order[:1]
    if size == 1:
        along = np.argsort(shares[:, 0])
        line = np.pad(heights[along], 1, constant_values=-np.inf)
        tops = along[(line[1:-1] > line[:-2]) & (line[1:-1] >= line[2:])]
        return np.asarray(tops[np.argsort(-heights[tops])][:most])
    from scipy.spatial import KDTree

    order = order[: 1024 if size == 2 else 512]
    nearest = KDTree(shares[order]).query(shares[order], min(7, len(order)))[1]
    tops = order[nearest.min(axis=1) == np.arange(len(order))][:most]
    # A narrow peak's basin may hold no high point, so a few starts ignore height.
    return np.union1d(tops, np.flatnonzero(np.isfinite(heights))[: 2 * size])


def _refuse_improper(target: Target, centre: Array, frame: Array) -> None:
    """Look far along each improper axis, and along a ridge, for mass that does not thin out."""
    widths = np.linalg.norm(frame, axis=1)
    if target.improper and np.linalg.cond(frame / widths[:, None]) > 1e10:
        target.refuse(
            "The data fix only a combination of the parameters, or the density grows without end "
            "in a funnel, as in a centred hierarchy. Drop a parameter, or use a non-centred form."
        )
    for i, axis in enumerate(target.axes):
        if axis.prior.proper:
            continue
        offsets = np.array([18.0, 26.0]) if axis.bounds else widths[i] * np.array([1e8, 1e12])
        for sign, end in ((-1, axis.low), (1, axis.high)):
            z = centre + np.outer(sign * offsets, np.arange(len(centre)) == i)
            near, far = target.raw(z) + (0 if axis.bounds else np.log(offsets))
            if far > max(near - 0.05, -1e12) and (target.holds(z).all() or end == 0):
                raise InputError(
                    f"The posterior is improper: it does not fall off as {axis.name} goes to "
                    f"{end:g}. Give {axis.name} a prior with bounds, or add data."
                )


def fence_noise(target: Target, peaks: Peaks) -> None:
    """End each log scale where rounding takes over, if the posterior has died out by then.

    Formulas that subtract large terms, such as two log Betas, turn to noise near 1e13 and then to
    nonsense that can be higher than the true peak.
    """
    logs = np.array([axis.bounds == 1 for axis in target.axes])
    if not logs.any():
        return
    rays = np.unique(np.vstack([np.eye(len(logs))[logs], logs]), axis=0)
    steps = np.arange(3.0, 45)[:, None] + 1e-7 * np.arange(6)
    for ray in (*rays, *-rays):
        z = peaks.centres[0] + steps[..., None] * ray
        heights = target.raw(z.reshape(-1, len(ray))).reshape(steps.shape) - peaks.heights[0]
        with np.errstate(invalid="ignore"):
            noisy = (abs(np.diff(heights, 2)).max(axis=1) > 0.1) & (heights.min(axis=1) > -1e6)
        end = z[noisy.argmax(), 0]
        clear = ((end - peaks.centres) * ray >= 0).all()
        if noisy.any() and clear and heights[noisy.argmax()].max() < -9:
            for i in np.flatnonzero(ray):
                limits = target.axes[i].limits
                limits[int(ray[i] > 0)] = np.clip(end[i], *limits)


def refuse_undefined(target: Target, peaks: Peaks) -> None:
    """Refuse NaN next to the posterior's mass. Past where that has died out, it is overflow."""
    if not target.undefined:
        return
    outer = np.vstack(target.undefined)
    centre, scale = peaks.centres[0], np.linalg.norm(peaks.frames[0], axis=1)
    outer = outer[np.argsort(abs((outer - centre) / scale).max(axis=1))[:64]]
    inner = np.broadcast_to(centre, outer.shape)
    for _ in range(80):
        middle = (inner + outer) / 2
        undefined = np.isnan(target.raw(middle))[:, None]
        inner, outer = np.where(undefined, inner, middle), np.where(undefined, middle, outer)
    if (heights := target(inner)).max() > peaks.heights[0] - 20:
        target.refuse_nan(outer[heights.argmax()])
