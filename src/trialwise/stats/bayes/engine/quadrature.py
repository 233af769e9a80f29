"""Step 3 for one or two coordinates: adaptive quadrature, of the second within the first."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine.newton import Modes
from trialwise.stats.bayes.engine.panels import Panels, SinhMap, integrate
from trialwise.stats.bayes.engine.target import Target, log_sum
from trialwise.stats.hdi import Curve

_GOLDEN = (np.sqrt(5) - 1) / 2
"""The step of the low-discrepancy sequence that places draws within slices."""
_MOST_POINTS = 6_000_000
"""A nested integral that takes more evaluations is refused."""


class Quadrature:
    """The integral of a target, with coordinate `first` outermost and cut at `breaks`."""

    method, size = "adaptive quadrature", np.inf

    def __init__(
        self, target: Target, modes: Modes, tolerance: float, first: int = 0, breaks: Any = ()
    ) -> None:
        self._breaks = breaks
        self.target, self.modes, self._tolerance = target, modes, tolerance
        self._nested = len(target.axes) == 2
        self._order = np.roll(np.arange(len(target.axes)), first)
        self._centres, self._frames = modes.centres[:, self._order], modes.frames[:, self._order]
        self._widths = np.linalg.norm(self._frames[:, 0], axis=1)
        self._stretch = SinhMap(target.axes[first], self._centres[:1, 0], 2 * self._widths[0])
        self._expected = float(log_sum(modes.log_masses))
        self._slice_medians = np.empty((0, 2))
        self._slices: list[tuple[Array, SinhMap, Panels]] = []
        self._integrate()
        if self.log_total == -np.inf:
            target.refuse(
                "The highest peak is narrower than floating point can resolve. Check that the "
                "function returns the log of the likelihood, and keep scales away from zero."
            )
        if self._nested:
            self._repeat_until_stable()
        self._check_convergence()

    def _integrate(self) -> None:
        self._slices.clear()
        breaks = self._centres[1:, :1] + np.outer(self._widths[1:], [-7, 0, 7])
        self._panels = integrate(
            lambda _, z: self._outer(z, record=True),
            self._stretch,
            np.append(_thinned(breaks.ravel(), self._widths[1:].repeat(3)), self._breaks)[None],
            self._tolerance,
            np.array([-np.inf]),
            most_panels=1000 if self._nested else 20_000 + 4 * len(self._breaks),
        )
        self.log_total = float(self._panels.log_totals[0])
        self.error = float(np.exp(min(self._panels.log_errors[0] - max(self.log_total, -1e308), 0)))

    def _repeat_until_stable(self) -> None:
        """Repeat while the result changes, if the first pass could have skipped something.

        It could if it expected far more mass, or met a jump: a thin tip or ridge slips between
        the nodes until a neighbouring slice shows where it is. Then the other order of
        integration must agree too.
        """
        jumps = len(self._slice_medians) or (self._panels.stops - self._panels.starts).min() < 1e-4
        if jumps and not len(self._slice_medians):
            for done in self._slices:
                self._record_medians(*done)
        change = np.inf if jumps or self.log_total < self._expected - 3 else 0.0
        for _ in range(4):
            if change > self._tolerance * 2:
                self._expected = self.log_total
                self._integrate()
                change = abs(self.log_total - self._expected)
        if jumps and self._order[0] == 0:
            change = max(change, abs(self._swapped.log_total - self.log_total))
        self.error += change

    @cached_property
    def _swapped(self) -> "Quadrature":
        return Quadrature(self.target, self.modes, self._tolerance, first=1)

    def _check_convergence(self) -> None:
        beyond = np.exp(np.minimum(self._panels.log_beyond - self.log_total, 0))
        if self._nested:
            weights, _, panels = self._kept
            shift = (np.log(weights) - panels.log_totals)[:, None]
            beyond = np.vstack([beyond, np.exp(panels.log_beyond + shift).sum(axis=0)])
            self.error += float(np.exp(np.minimum(panels.log_errors + shift[:, 0], 0)).sum())
        if beyond.max() > 3e-3:
            at, side = np.unravel_index(beyond.argmax(), beyond.shape)
            axis = self.target.axes[self._order[at]]
            self.target.refuse(
                f"The posterior does not fall off as {axis.name} goes to "
                f"{(axis.low, axis.high)[side]:g}, as far as floating point can follow it. "
                "Move that bound, or use a parameter on another scale, such as its log."
            )
        self.error += float(beyond.sum()) + self._tolerance + 1e-14 * abs(self.log_total)
        if not self.error < 0.01:
            self.target.refuse(
                "The integral did not converge. The likelihood may be noisy, rounded or full of "
                "narrow peaks: make it a smooth function of the parameters, or narrow the priors."
            )

    def _outer(self, z: Array, record: bool = False) -> Array:
        if not self._nested:
            return self.target(z[:, None])
        floors = self._expected - self._stretch.log_slope(self._stretch.t(0, z)) - 3
        stretch, panels = self._inner(z, floors if record else floors - np.inf, self._tolerance)
        if record:
            self._slices.append((z, stretch, panels))
            if sum(done.logp.size for _, _, done in self._slices) > _MOST_POINTS:
                self.target.refuse(
                    "The integral did not converge. The likelihood may be noisy, or the parameters "
                    "too tightly bound to each other: try other parameters, or narrower priors."
                )
            if len(self._slice_medians) or _has_cutoff(panels):
                self._record_medians(z, stretch, panels)
        return panels.log_totals

    def _inner(self, outer: Array, floors: Array, tolerance: float) -> tuple[SinhMap, Panels]:
        """Integrate each slice, starting from where each peak's Gaussian puts its mass."""
        slopes = (self._frames[:, 0] * self._frames[:, 1]).sum(axis=1) / self._widths**2
        widths = abs(np.linalg.det(self._frames)) / self._widths
        gaps = outer[:, None] - self._centres[:, 0]
        reach = 1e100 if not self.target.axes[self._order[1]].bounds else 30
        centres = self._centres[:, 1] + np.clip(slopes * gaps, -reach, reach)
        near = (abs(gaps) / self._widths)[..., None] < [8, 30, 8]
        marks = np.where(near, centres[..., None] + np.outer(widths, [-7, 0, 7]), np.nan)
        breaks = marks[:, 1:].reshape(len(outer), -1)
        if len(self._slice_medians):
            beside = np.searchsorted(self._slice_medians[:, 0], outer)[:, None] + [-1, 0]
            breaks = np.hstack(
                [breaks, self._slice_medians[beside.clip(0, len(self._slice_medians) - 1), 1]]
            )
        axis = self.target.axes[self._order[1]]
        stretch = SinhMap(axis, np.clip(centres[:, 0], *axis.limits), 2 * widths[0])

        def log_f(rows: Array, z: Array) -> Array:
            return self.target(np.column_stack([outer[rows], z])[:, self._order])

        most = (100 + 2 * breaks.shape[1]) * len(outer)
        return stretch, integrate(log_f, stretch, breaks, tolerance, floors, most)

    def _record_medians(self, outer: Array, stretch: SinhMap, panels: Panels) -> None:
        """Remember the median of each slice that holds anything."""
        rows = np.flatnonzero(panels.log_totals > -np.inf)
        medians = stretch.z(rows, panels.quantile(rows, np.full(len(rows), 0.5)))
        medians_so_far = np.vstack([self._slice_medians, np.column_stack([outer[rows], medians])])
        self._slice_medians = medians_so_far[np.argsort(medians_so_far[:, 0])]

    @cached_property
    def _kept(self) -> tuple[Array, Array, Panels]:
        """The slices at the final outer nodes: their weights, their nodes, and their panels."""
        outer, stretches, parts = zip(*self._slices, strict=True)
        offsets = np.cumsum([0, *map(len, outer)])
        seen = np.concatenate(outer)
        order = np.argsort(seen, kind="stable")
        final = self._stretch.z(0, self._panels.nodes).ravel()
        latest = order[np.searchsorted(seen[order], final, "right") - 1]
        weights = np.bincount(latest, self._panels.masses.ravel(), len(seen))
        rows = np.concatenate([p.rows + at for p, at in zip(parts, offsets, strict=False)])
        used = weights > 0

        def joined(field: str, kept: Array) -> Array:
            return np.asarray(np.concatenate([getattr(part, field) for part in parts])[kept])

        panels = Panels(
            (used.cumsum() - 1)[rows[used[rows]]],
            *(joined(field, used[rows]) for field in ("starts", "stops", "logp")),
            *(joined(field, used) for field in ("log_totals", "log_errors", "log_beyond")),
        )
        centres = np.concatenate([stretch.centres for stretch in stretches])[used]
        stretch = SinhMap(stretches[0].axis, centres, stretches[0].scale)
        inner = stretch.z(panels.rows[:, None], panels.nodes)
        z = np.stack(np.broadcast_arrays(seen[used][panels.rows, None], inner), axis=-1)
        return weights[used], z.reshape(-1, 2)[:, self._order], panels

    def nodes(self) -> tuple[Array, Array]:
        """Points and weights that turn expectations of smooth functions into sums."""
        if self._nested:
            slices, z, panels = self._kept
            weights = (slices[panels.rows, None] * panels.masses).ravel()
        else:
            z = self._stretch.z(0, self._panels.nodes).reshape(-1, 1)
            weights = self._panels.masses.ravel()
        return z[weights > 0], weights[weights > 0]

    def _inverse_cdf_sample(
        self, count: int, rng: np.random.Generator, wider: float
    ) -> tuple[Array, Array]:
        """Stratified points and weights, by inverting the outer CDF and then that of a slice."""
        slices = min(count, 2048) if self._nested else count
        q, weights = _widened((np.arange(slices) + rng.random(slices)) / slices, wider)
        outer = self._stretch.z(0, self._panels.quantile(0, q))
        if not self._nested:
            return outer[:, None], weights
        stretch, panels = self._inner(outer, np.full(slices, -np.inf), 1e-4)
        rows = ((np.arange(count) + rng.random()) * slices / count).astype(int)
        q, within = _widened((rng.random() + np.arange(count) * _GOLDEN) % 1, wider)
        inner = stretch.z(rows, panels.quantile(rows, q))
        return np.column_stack([outer[rows], inner])[:, self._order], weights[rows] * within

    def draws(self, count: int, rng: np.random.Generator) -> Array:
        """Points of equal weight, in random order."""
        return rng.permutation(self._inverse_cdf_sample(count, rng, 1)[0])

    def cloud(self) -> tuple[Array, Array]:
        """Many weighted points, with extra ones in the tails so that rare events show."""
        z, weights = self._inverse_cdf_sample(2**16, np.random.default_rng(0), 1.5)
        return z, weights / weights.sum()

    def covers(self, modes: Modes) -> Array:
        """Whether each mode has a node on it, around which the panels will have been refined."""
        z, weights = self.nodes()
        z = z[weights > 1e-9]
        return np.array([mode.distances(z).min() < 9 for mode in modes], bool)

    def marginal(self, index: int) -> tuple[Panels, SinhMap, Curve, float]:
        """One coordinate's panels, their scale, its exact log density, and the panels' accuracy."""
        if index != self._order[0]:
            return self._swapped.marginal(index)
        return self._panels, self._stretch, self._outer, 100 * self._tolerance


def _widened(q: Array, factor: float) -> tuple[Array, Array]:
    """Move shares outwards by a factor on their normal scores, with weights that undo that."""
    scores = special.ndtri(q)
    return special.ndtr(factor * scores), np.exp((1 - factor**2) * scores**2 / 2)


def _has_cutoff(panels: Panels) -> bool:
    """Whether the integrand drops discontinuously to zero from a value that matters."""
    walled = (panels.logp == -np.inf).any(axis=1)
    return bool((walled & (panels.logp.max(axis=1) > panels.logp.max() - 10)).any())


def _thinned(breaks: Array, widths: Array) -> Array:
    """Drop the breaks that are closer to the one before than their peaks are wide."""
    order = np.argsort(breaks)
    breaks, widths = breaks[order], widths[order]
    return breaks[np.diff(breaks, prepend=-np.inf) > np.minimum(widths, np.roll(widths, 1))]
