"""A model, and the four steps that integrate it: transform, find modes, integrate, check."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from trialwise.errors import InputError
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine import checks
from trialwise.stats.bayes.engine import modes as search
from trialwise.stats.bayes.engine.checks import Solution
from trialwise.stats.bayes.engine.discrete import Sum, choice_masses, open_edges
from trialwise.stats.bayes.engine.meter import Meter, Refusal
from trialwise.stats.bayes.engine.mixtures import laplace_mixture, resample
from trialwise.stats.bayes.engine.modes import Hint
from trialwise.stats.bayes.engine.newton import Modes
from trialwise.stats.bayes.engine.quadrature import Quadrature
from trialwise.stats.bayes.engine.roughness import rough_axes
from trialwise.stats.bayes.engine.scan import Grid, RoughAxis, scan
from trialwise.stats.bayes.engine.target import Target
from trialwise.stats.bayes.engine.transform import Transform
from trialwise.stats.bayes.likelihoods import Likelihood, each_draw
from trialwise.stats.bayes.priors.dependent import Dependent, Prior

MOST_PARAMETERS = 100
"""Beyond so many continuous parameters, importance weights degenerate."""
_MOST_SEARCHES, _MOST_MODES = 6, 500
"""A posterior is refused if new modes still appear after so many searches, or modes."""
_QUADRATURE = {1: (1e-11, 20_000), 2: (5e-8, 2_000_000)}
"""By the number of coordinates: the tolerance, and the evaluations that a budget must allow."""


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
    is_smooth: bool = False
    """Whether it is known to be smooth and to need few digits, so that a short search will do."""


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
            edges = open_edges(target)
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
        self._seen, self._is_rough = 0, False

    def solve(self) -> Solution:
        try:
            self._find_modes()
            return self._integrate_and_check()
        except Refusal as refusal:
            self._attach_findings(refusal)
            raise

    def _find_modes(self) -> None:
        model, target, size = self._model, self._target, self._target.size
        hints = (*model.hints, *model.starts)
        hinted = search.hinted_starts(target, hints)
        count = 32 if model.is_smooth else 8192 if 3 <= size <= search.FEW_COORDINATES else 4096
        points = search.prior_points(target, count, bool(len(hinted)))
        rough = [] if model.is_smooth else rough_axes(target, points)
        hierarchical = any(isinstance(prior, Dependent) for prior in model.priors.values())
        if hierarchical and len(points.z) and not rough:
            target = self._target = search.recentre(target, search.local_bests(points, 1))
            hinted = search.hinted_starts(target, hints)
            points = search.prior_points(target, count, bool(len(hinted)))

        wanted = (
            1 if model.is_smooth else 16 if rough else 64 if size <= search.FEW_COORDINATES else 8
        )
        starts = search.local_bests(points, max(search.affordable_starts(target, wanted, 0.3), 1))
        self._add(search.modes_from(target, np.vstack([hinted, starts])))
        checks.refuse_improper(target, self._modes)
        if rough:
            self._scan(rough, guesses=np.vstack([self._modes.centres[:2], points.z[:6]]))
        if not model.is_smooth:
            checks.limit_at_rounding_noise(target, self._modes)
            self._add(search.hidden_modes(target, self._modes, self._grid))

    def _scan(self, rough: list[RoughAxis], guesses: Array) -> None:
        target = self._target
        target.meter.stage, self._is_rough = "Scanning", True
        if grid := scan(target, rough, guesses, bool(self._model.hints)):
            local_maxima = grid.local_maxima[: max(search.affordable_starts(target, 12, 0.2), 1)]
            self._add(search.modes_from(target, grid.fits.centres[local_maxima]))
            self._grid = grid

    def _add(self, found: Modes) -> bool:
        """Keep the modes that are new and not negligible. Returns whether there were any."""
        if len(self._modes):
            found = search.distinct(found, self._modes, self._modes.log_masses[0] - 28)
        modes = (self._modes + found if len(self._modes) else found).heaviest_first()
        self._modes = modes[modes.log_masses >= modes.log_masses[0] - 40]
        self._seen += len(found)
        return bool(len(found))

    def _integrate_and_check(self) -> Solution:
        for searches in range(1, _MOST_SEARCHES + 1):
            self._target.meter.stage = "Integrating"
            solution = self._solution = self._integrate()
            self._target, self._modes = solution.target, solution.modes
            self._target.meter.stage = "Checking"
            if self._grid or self._seen < 3:  # a grid or a lone mode leaves nothing to count
                break
            if not self._add(checks.missed_modes(solution, self._seen, self._rng)):
                break
            if searches == _MOST_SEARCHES or len(self._modes) > _MOST_MODES:
                self._target.refuse(
                    f"Each search finds further modes, {len(self._modes)} so far, so there are too "
                    "many to vouch for. Narrow the priors, or remove symmetries: tw.ordered stops "
                    "the labels of a mixture from swapping."
                )
        checks.refuse_imprecise(solution)
        checks.refuse_undefined(solution.target, solution.modes)
        checks.refuse_extrapolation(solution)
        return solution

    def _integrate(self) -> Solution:
        target, modes, grid = self._target, self._modes, self._grid
        tolerance, cost = _QUADRATURE.get(target.size, (0, np.inf))
        if self._model.is_smooth:
            return Quadrature(target, modes, 1e-4)
        if target.meter.left > cost * target.choices and (target.size == 1 or not self._is_rough):
            return Quadrature(target, modes, tolerance, breaks=grid.edges[0][::6] if grid else ())
        from trialwise.stats.bayes.engine.importance import sample  # it needs the slow scipy.stats

        return sample(target, modes[:8] if grid else modes, grid, self._rng)

    def _attach_findings(self, refusal: Refusal) -> None:
        if not len(self._modes):
            return
        transform, rng = self._target.transform, self._rng
        if self._solution and self._solution.log_total > -np.inf:
            z, weights = self._solution.nodes()
            z = rng.permutation(z[resample(weights, 4000, rng)])
        else:
            z = laplace_mixture(self._modes).draw(rng.random((4000, self._target.size + 1)))
        peaks, draws = (transform.points(rows) for rows in (self._modes.centres, z))
        refusal.peaks = list(each_draw({name: peaks[name] for name in transform.columns}))
        refusal.draws = {name: draws[name] for name in transform.columns}
