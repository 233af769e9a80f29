"""Step 4: the reasons why an answer cannot be vouched for."""

from typing import Protocol

import numpy as np

from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine.meter import Refusal
from trialwise.stats.bayes.engine.modes import (
    FEW_COORDINATES,
    affordable_starts,
    distinct,
    modes_from,
)
from trialwise.stats.bayes.engine.newton import Modes
from trialwise.stats.bayes.engine.target import Target


class Solution(Protocol):
    """An integral, by any method, in the coordinates of its target."""

    @property
    def target(self) -> Target: ...
    @property
    def modes(self) -> Modes: ...
    @property
    def log_total(self) -> float: ...
    @property
    def error(self) -> float: ...
    @property
    def size(self) -> float:
        """The effective number of draws, which is infinite if nothing is drawn."""

    @property
    def method(self) -> str: ...
    def nodes(self) -> tuple[Array, Array]:
        """Points and weights that turn the mean of a smooth function into a sum."""

    def cloud(self) -> tuple[Array, Array]:
        """Many weighted points, for quantiles and the probabilities of conditions."""

    def draws(self, count: int, rng: np.random.Generator) -> Array:
        """Points of equal weight, in random order."""

    def covers(self, modes: Modes) -> Array:
        """Whether the integral includes each of these modes."""


def missed_modes(solution: Solution, seen: int, rng: np.random.Generator) -> Modes:
    """Modes that a fresh search finds and the integral left out.

    A search that has `seen` several modes has probably missed some, so the fresh one has several
    random starts for each.
    """
    target = solution.target
    wanted, masses = (
        min(6 * seen, 1024 if target.size <= FEW_COORDINATES else 24),
        solution.modes.log_masses,
    )
    if (count := affordable_starts(target, wanted, 0.5)) < wanted / 2:
        if (heavy := np.sum(masses > masses[0] - 5)) > 2:
            target.refuse(
                f"There are {heavy} modes or more, and max_evaluations is too low to count them."
                " Raise it."
            )
        return solution.modes[:0]
    found = modes_from(
        target, target.transform.prior_quantile(rng.random((count, target.size))), most=25
    )
    found = distinct(found, solution.modes, solution.log_total + 3)
    return found[~solution.covers(found)]


def refuse_imprecise(solution: Solution) -> None:
    """Refuse a sample of which few points count, or whose two estimates disagree."""
    target, size = solution.target, solution.size
    # Under an improper prior, an estimate that is slow to settle may be diverging.
    least, worst, remedy = 1000, 0.01 if target.improper else 0.05, "Try"
    if target.meter.cut_short:
        least, worst, remedy = 60, 0.25, "Raise max_evaluations, or try"
    if not (size > least and solution.error < worst):
        target.refuse(
            f"Importance sampling and Markov chains leave the log evidence uncertain by "
            f"{solution.error:.2g}, with {size:,.0f} effective draws, which is too little to vouch "
            f"for. {remedy} parameters that are less entangled (centred predictors, a hierarchy "
            "written with dependent priors), narrower priors, or a gradient sampler such as NUTS."
        )


def refuse_extrapolation(solution: Solution) -> None:
    """Refuse a posterior that lies where its prior, a fit to draws, is only a guess."""
    for i, axis in enumerate(solution.target.axes):
        low, high = axis.prior.known_range()
        if np.isfinite(high - low):
            z, weights = solution.nodes()
            x = axis.value(z[:, i])
            if weights[(x < low) | (x > high)].sum() > 0.2:
                raise Refusal(
                    f"The data pull {axis.name} outside [{low:.6g}, {high:.6g}], where its prior, "
                    "a fit to draws, is not known. Pass the whole earlier posterior instead, as "
                    "tw.posterior(log_likelihood, post)."
                )


def refuse_improper(target: Target, modes: Modes) -> None:
    """Refuse an improper posterior: one whose mass does not decay along an axis or a ridge."""
    centre, frame = modes.centres[0], modes.frames[0]
    widths = np.linalg.norm(frame, axis=1)
    if target.improper and np.linalg.cond(frame / widths[:, None]) > 1e10:
        target.refuse(
            "The data fix only a combination of the parameters, or the density grows without end "
            "in a funnel. Drop a parameter, or write a hierarchy with dependent priors."
        )
    for i, axis in enumerate(target.axes):
        if axis.prior.proper:
            continue
        offsets = np.array([18.0, 26.0]) if axis.bounds else widths[i] * np.array([1e8, 1e12])
        for sign, end in ((-1, axis.low), (1, axis.high)):
            z = centre + np.outer(sign * offsets, np.arange(len(centre)) == i)
            near, far = target.raw(z) + (0 if axis.bounds else np.log(offsets))
            if far > max(near - 0.05, -1e12) and (target.holds(z).all() or end == 0):
                raise Refusal(
                    f"The posterior is improper: it does not fall off as {axis.name} goes to "
                    f"{end:g}. Give {axis.name} a prior with bounds, or add data."
                )


def limit_at_rounding_noise(target: Target, modes: Modes) -> None:
    """Shorten each log axis to where rounding noise starts, if no posterior mass lies beyond.

    Formulas that subtract large terms, such as two log Betas, turn to noise near 1e13 and then to
    nonsense that can be higher than the true peak.
    """
    logs = np.array([axis.bounds == 1 for axis in target.axes])
    rays = np.unique(np.vstack([np.eye(len(logs))[logs], logs]), axis=0)
    steps = np.arange(3.0, 45)[:, None] + 1e-7 * np.arange(6)
    if not logs.any() or not target.afford(1, 0.1, 2 * len(rays) * steps.size):
        return
    for ray in (*rays, *-rays):
        z = modes.centres[0] + steps[..., None] * ray
        logp = target.raw(z.reshape(-1, len(ray))).reshape(steps.shape) - modes.logp[0]
        with np.errstate(invalid="ignore"):
            noisy = (abs(np.diff(logp, 2)).max(axis=1) > 0.1) & (logp.min(axis=1) > -1e6)
        end = z[noisy.argmax(), 0]
        clear = ((end - modes.centres) * ray >= 0).all()
        if noisy.any() and clear and logp[noisy.argmax()].max() < -9:
            for i in np.flatnonzero(ray):
                limits = target.axes[i].limits
                limits[int(ray[i] > 0)] = np.clip(end[i], *limits)


def refuse_undefined(target: Target, modes: Modes) -> None:
    """Refuse NaN next to the posterior's mass. Past where that has died out, it is overflow."""
    if not target.undefined:
        return
    outer = np.vstack(target.undefined)
    centre, scale = modes.centres[0], np.linalg.norm(modes.frames[0], axis=1)
    nearest = np.argsort(abs((outer - centre) / scale).max(axis=1))
    outer = outer[nearest[: max(target.afford(64, 0.5, 8), 1)]]
    inner, logp = np.broadcast_to(centre, outer.shape), np.full(len(outer), modes.logp[0])
    for _ in range(80):  # bisect towards the border of the NaN, for as long as there is mass
        middle = (inner + outer) / 2
        undefined = np.isnan(tried := target.raw(middle))[:, None]
        inner, outer = np.where(undefined, inner, middle), np.where(undefined, middle, outer)
        logp = np.where(undefined[:, 0], logp, tried)
        if not (alive := logp > modes.logp[0] - 20).any():
            return
        inner, outer, logp = inner[alive], outer[alive], logp[alive]
    target.refuse_nan(outer[logp.argmax()])
