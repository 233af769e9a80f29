"""A model, and the four steps that integrate it: transform, find modes, integrate, check."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from trialwise.errors import InputError
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine import checks
from trialwise.stats.bayes.engine import modes as search
from trialwise.stats.bayes.engine.checks import Solution
from trialwise.stats.bayes.engine.meter import Meter, Refusal
from trialwise.stats.bayes.engine.mixtures import Mixture, laplace_mixture
from trialwise.stats.bayes.engine.newton import Modes
from trialwise.stats.bayes.engine.quadrature import Quadrature
from trialwise.stats.bayes.engine.scan import Grid, rough_axes, scan
from trialwise.stats.bayes.engine.target import Target, log_sum
from trialwise.stats.bayes.engine.transform import Transform
from trialwise.stats.bayes.likelihoods import Likelihood, each_draw
from trialwise.stats.bayes.structured import Dependent, Prior

MOST_PARAMETERS = 100
_MOST_SEARCHES, _MOST_MODES = 6, 500
_QUADRATURE = {1: (1e-11, 20_000), 2: (5e-8, 2_000_000)}
"""By the number of coordinates: the tolerance, and the evaluations that a budget must allow."""

Hint = Mapping[str, Any]
"""Values of some parameters."""


@dataclass(frozen=True)
class Model:
    """Priors and a likelihood, and how to go about their integral."""

    priors: Mapping[str, Prior]
    likelihood: Likelihood
    earlier: tuple[Likelihood, ...] = ()
    """Further factors of the prior, such as the likelihoods of data seen before."""
    log_norm: float | None = None
    """The log integral of the priors times `earlier`, if that is finite and known."""
    norm_error: float = 0.0
    starts: tuple[Hint, ...] = ()
    """Where a mode is expected."""
    hints: tuple[Hint, ...] = ()
    """Where the user says that one is."""
    seed: int = 0
    max_evaluations: int | None = None
    progress: bool | None = False
    tame: bool = False
    """Known to be smooth and to need only a few digits, so a short search and few nodes do."""


def with_priors(
    priors: Mapping[str, Prior], likelihood: Likelihood, starts: tuple[Hint, ...] = ()
) -> Model:
    """A model that has seen no earlier data."""
    proper = all(prior.proper for prior in priors.values())
    return Model(priors, likelihood, log_norm=0.0 if proper else None, starts=starts)


def solve(model: Model) -> Solution:
    """Integrate a model, widening unbounded discrete priors until they hold the posterior."""
    with Meter(model.max_evaluations, model.progress) as meter:
        for reach in range(0, 24, 2):
            factors = (*model.earlier, model.likelihood)
            target = Target(Transform(model.priors, reach), factors, meter)
            solution = _Run(model, target).solve() if target.size else Sum(target)
            edges = _open_edges(target)
            if solution.log_total > -np.inf:
                # An edge's mass times the range summed bounds a tail that falls as 1 / n^2.
                if not edges.any() or choice_masses(solution)[edges].sum() * target.choices < 1e-8:
                    return solution
            elif not edges.any():
                break
    raise InputError("The likelihood is zero at every value that the priors allow. Widen them.")


class _Run:
    """One pass through the steps. It keeps what it has found, for a refusal to carry."""

    def __init__(self, model: Model, target: Target) -> None:
        if target.size > MOST_PARAMETERS:
            raise InputError(
                f"There are {target.size} continuous parameters, and at most {MOST_PARAMETERS} can "
                "be integrated reliably. Use a gradient sampler, such as NUTS in Stan, PyMC or "
                "NumPyro; or for many groups, tw.pool_proportions, tw.pool_rates or tw.pool_means."
            )
        self._model, self._target, self._rng = model, target, np.random.default_rng(model.seed)
        self._modes = Modes(np.empty((0, target.size)), np.empty((0, 0, 0)), np.empty(0))
        self._grid: Grid | None = None
        self._solution: Solution | None = None
        self._seen = 0

    def solve(self) -> Solution:
        try:
            self._find_modes()
            return self._integrate_and_check()
        except Refusal as refusal:
            self._attach_findings(refusal)
            raise

    def _find_modes(self) -> None:
        model, target, size = self._model, self._target, self._target.size
        hinted = self._hinted(target)
        count = 32 if model.tame else 4096 if size < 3 or size > search.FEW else 8192
        points = search.scatter(target, count, bool(len(hinted)))
        rough = [] if model.tame else rough_axes(target, points)
        if (
            any(isinstance(p, Dependent) for p in model.priors.values())
            and len(points.z)
            and not rough
        ):
            target = self._target = search.recentre(target, search.local_bests(points, 1))
            hinted, points = self._hinted(target), search.scatter(target, count, bool(len(hinted)))

        wanted = 1 if model.tame else 16 if rough else 64 if size <= search.FEW else 8
        starts = search.local_bests(points, max(search.affordable_starts(target, wanted, 0.3), 1))
        self._add(search.modes_from(target, np.vstack([hinted, starts])))
        checks.refuse_improper(target, self._modes)
        if model.tame:
            return
        if rough:
            target.meter.stage = "Scanning"
            guesses = np.vstack([self._modes.centres[:2], points.z[:6]])
            self._grid = scan(target, rough, guesses, bool(model.hints))
        if self._grid:
            summits = self._grid.summits[: max(search.affordable_starts(target, 12, 0.2), 1)]
            self._add(search.modes_from(target, self._grid.fits.centres[summits]))
        checks.fence_noise(target, self._modes)
        modes, grid = self._modes, self._grid
        log_total = grid.log_total if grid else log_sum(modes.log_masses)
        known = Mixture.of(
            (3, laplace_mixture(modes)), (2, laplace_mixture(modes).recast("t")), (5, grid)
        )
        self._add(search.hidden_modes(target, modes, known, log_total))

    def _hinted(self, target: Target) -> Array:
        """z for each hint. The parameters that it leaves out get the best of many values."""
        found = np.empty((0, target.size))
        for hint in (*self._model.hints, *self._model.starts):
            whole = all(np.isfinite(hint.get(n, np.nan)).all() for n in target.transform.columns)
            count = 1 if whole else max(target.afford(256, 0.02), 1)
            points = target.transform.points(
                target.transform.spread(search.kronecker(count, target.size))
            )
            for name in points.keys() & hint.keys():
                points[name] = np.where(np.isnan(hint[name]), points[name], hint[name])
            z = np.nan_to_num(target.transform.inverse(points))
            if (heights := target(z)).max() > -np.inf:
                found = np.vstack([found, z[heights.argmax()]])
        return found

    def _add(self, found: Modes) -> bool:
        """Keep the modes that are new and not negligible. Returns whether there were any."""
        if len(self._modes):
            found = search.distinct(found, self._modes, self._modes.log_masses[0] - 28)
        modes = (self._modes + found if len(self._modes) else found).heaviest_first()
        self._modes = modes[modes.log_masses >= modes.log_masses[0] - 40]
        self._seen += len(found)
        return bool(len(found))

    def _integrate_and_check(self) -> Solution:
        for _ in range(_MOST_SEARCHES):
            self._target.meter.stage = "Integrating"
            solution = self._solution = self._integrate()
            self._target, self._modes = solution.target, solution.modes
            self._target.meter.stage = "Checking"
            if self._grid or self._seen < 3:  # a grid or a lone mode leaves nothing to count
                break
            if not self._add(checks.missed_modes(solution, self._seen, self._rng)):
                break
            if len(self._modes) > _MOST_MODES:
                self._refuse_modes()
        else:
            self._refuse_modes()
        checks.refuse_imprecise(solution)
        checks.refuse_undefined(solution.target, solution.modes)
        checks.refuse_extrapolation(solution)
        return solution

    def _integrate(self) -> Solution:
        target, modes, grid = self._target, self._modes, self._grid
        tolerance, cost = _QUADRATURE.get(target.size, (0, np.inf))
        if self._model.tame:
            return Quadrature(target, modes, 1e-4)
        if (
            tolerance
            and target.meter.left > cost * target.choices
            and not (grid and target.size > 1)
        ):
            return Quadrature(target, modes, tolerance, breaks=grid.edges[0][::6] if grid else ())
        from trialwise.stats.bayes.engine.importance import sample  # it needs the slow scipy.stats

        return sample(target, modes[:8] if grid else modes, grid, self._rng)

    def _refuse_modes(self) -> None:
        self._target.refuse(
            f"Each search finds further modes, {len(self._modes)} so far, so there are too many "
            "to vouch for. Narrow the priors, or remove symmetries: tw.ordered stops the labels "
            "of a mixture from swapping."
        )

    def _attach_findings(self, refusal: Refusal) -> None:
        if not len(self._modes):
            return
        transform, rng = self._target.transform, self._rng
        if self._solution and self._solution.log_total > -np.inf:
            z = self._solution.nodes()[0]
            z = z[
                rng.choice(len(z), 4000, p=(weights := self._solution.nodes()[1]) / weights.sum())
            ]
        else:
            z = laplace_mixture(self._modes).draw(rng.random((4000, self._target.size + 1)))
        peaks, draws = (transform.points(rows) for rows in (self._modes.centres, z))
        refusal.peaks = list(each_draw({name: peaks[name] for name in transform.columns}))
        refusal.draws = {name: draws[name] for name in transform.columns}


class Sum:
    """The solution of a target with no continuous parameter, which sums itself."""

    modes = Modes(np.empty((1, 0)), np.empty((1, 0, 0)), np.zeros(1))
    error, size, method = 0.0, np.inf, "summation"

    def __init__(self, target: Target) -> None:
        self.target, self.log_total = target, float(target.raw(self.modes.centres)[0])
        if np.isnan(self.log_total):
            target.refuse_nan(self.modes.centres[0])

    def nodes(self) -> tuple[Array, Array]:
        return self.modes.centres, np.ones(1)

    cloud = nodes

    def draws(self, count: int, rng: np.random.Generator) -> Array:
        return np.empty((count, 0))

    def covers(self, modes: Modes) -> Array:
        return np.ones(len(modes), bool)


def _open_edges(target: Target) -> Array:
    """Which discrete choices lie at an end of the range summed, where the prior goes on."""
    edges = np.zeros(target.choices, bool)
    for name, values in target.transform.lattice.items():
        bounds = target.transform.blocks[name].outer_bounds()
        for end, bound in zip((values.min(), values.max()), bounds, strict=True):
            edges |= (values == end).reshape(len(values), -1).any(axis=1) & (end != bound)
    return edges


def choice_masses(solution: Solution) -> Array:
    """The posterior probability of each combination of discrete values."""
    (z, weights), target = solution.nodes(), solution.target
    return np.asarray(sum(weights[rows] @ target.given(z[rows]) for rows in target.batches(len(z))))
