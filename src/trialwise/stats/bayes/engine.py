"""Choose and run the method that suits a model: a sum, quadrature, or importance sampling."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from trialwise.errors import InputError
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.likelihoods import Likelihood
from trialwise.stats.bayes.newton import Peaks
from trialwise.stats.bayes.proposals import around
from trialwise.stats.bayes.quadrature import Quadrature
from trialwise.stats.bayes.scouting import missed_peaks
from trialwise.stats.bayes.search import fence_noise, find_peaks, refuse_undefined
from trialwise.stats.bayes.targets import Target, log_sum
from trialwise.stats.distributions import Distribution

MOST_PARAMETERS = 14


@dataclass(frozen=True)
class Model:
    """Priors and a likelihood."""

    priors: Mapping[str, Distribution]
    likelihood: Likelihood
    earlier: tuple[Likelihood, ...] = ()
    """Further factors of the prior, such as the likelihoods of data seen before."""
    log_norm: float | None = None
    """The log integral of the priors times `earlier`, if that is finite and known."""
    norm_error: float = 0.0
    hints: tuple[Mapping[str, float], ...] = ()
    seed: int = 0
    tame: bool = field(default=False, kw_only=True)
    """Known to be smooth and to need only a few digits, so a short search and few nodes do."""


def with_priors(
    priors: Mapping[str, Distribution],
    likelihood: Likelihood,
    hints: tuple[Mapping[str, float], ...] = (),
) -> Model:
    """A model with independent priors."""
    proper = all(prior.proper for prior in priors.values())
    return Model(priors, likelihood, log_norm=0.0 if proper else None, hints=hints)


class Solution(Protocol):
    """What each method gives, in the target's coordinates."""

    @property
    def target(self) -> Target: ...
    @property
    def peaks(self) -> Peaks: ...
    @property
    def log_total(self) -> float: ...
    @property
    def error(self) -> float: ...
    def nodes(self) -> tuple[Array, Array]: ...
    def cloud(self) -> tuple[Array, Array]: ...
    def draws(self, count: int, rng: np.random.Generator) -> Array: ...
    def marginal(self, index: int) -> Distribution: ...


class Sum:
    """A target with no continuous parameter, which sums itself."""

    peaks = Peaks(np.empty((1, 0)), np.empty((1, 0, 0)), np.zeros(1))
    error = 0.0

    def __init__(self, target: Target) -> None:
        self.target, self.log_total = target, float(target.raw(self.peaks.centres)[0])
        if np.isnan(self.log_total):
            target.refuse_nan(self.peaks.centres[0])

    def nodes(self) -> tuple[Array, Array]:
        return self.peaks.centres, np.ones(1)

    cloud = nodes

    def draws(self, count: int, rng: np.random.Generator) -> Array:
        return np.empty((count, 0))

    def marginal(self, index: int) -> Distribution:
        raise IndexError(index)


def solve(model: Model) -> Solution:
    """Integrate a model, widening unbounded discrete priors until they hold the posterior."""
    for reach in range(0, 24, 2):
        target = Target(model.priors, (*model.earlier, model.likelihood), reach)
        solution = _integrate(model, target)
        edges = _open_edges(target)
        if solution.log_total > -np.inf:
            # An edge's mass times the range summed bounds a tail that falls as 1 / n^2.
            if not edges.any() or choice_masses(solution)[edges].sum() * target.choices < 1e-8:
                return solution
        elif not edges.any():
            break
    raise InputError("The likelihood is zero at every value that the priors allow. Widen them.")


def _integrate(model: Model, target: Target) -> Solution:
    size = len(target.axes)
    if not size:
        return Sum(target)
    if size > MOST_PARAMETERS:
        raise InputError(
            f"There are {size} continuous parameters, and at most {MOST_PARAMETERS} can be "
            "integrated reliably. Fix some, use tw.pool_proportions, tw.pool_rates or "
            "tw.pool_means for many groups, or turn to a sampler such as NUTS."
        )
    hints = np.array([[a.free(h.get(a.name, np.nan)) for a in target.axes] for h in model.hints])
    count, starts = (32, 1) if model.tame else (4096, 64) if size < 3 else (8192, 48)
    peaks = find_peaks(target, hints, count, starts)
    if not model.tame:
        fence_noise(target, peaks)
    solution: Solution
    if model.tame:
        solution = Quadrature(target, peaks, 1e-4)
    elif size < 3:
        missed = missed_peaks(
            target, peaks, around(peaks), log_sum(peaks.log_masses), peaks.centres
        )
        solution = Quadrature(target, peaks.joined(missed), (1e-11, 5e-8)[size - 1])
    else:
        from trialwise.stats.bayes.importance import sample  # it needs the slow scipy.stats

        solution = sample(target, peaks, np.random.default_rng(model.seed))
    refuse_undefined(target, peaks)
    _refuse_extrapolation(solution)
    return solution


def _refuse_extrapolation(solution: Solution) -> None:
    for i, axis in enumerate(solution.target.axes):
        low, high = axis.prior.known_range()
        if np.isfinite(high - low):
            z, weights = solution.nodes()
            x = axis.value(z[:, i])
            if weights[(x < low) | (x > high)].sum() > 0.2:
                raise InputError(
                    f"The data pull {axis.name} outside [{low:.6g}, {high:.6g}], where its prior, "
                    "a fit to draws, is not known. Pass the whole earlier posterior instead, as "
                    "tw.posterior(log_likelihood, post)."
                )


def _open_edges(target: Target) -> Array:
    """Which discrete choices lie at an end of the range summed, where the prior goes on."""
    edges = np.zeros(target.choices, bool)
    for name, values in target.lattice.items():
        for end, bound in zip(
            (values.min(), values.max()), target.priors[name].support(), strict=True
        ):
            edges |= (values == end) & (end != bound)
    return edges


def choice_masses(solution: Solution) -> Array:
    """The posterior probability of each combination of discrete values."""
    z, weights = solution.nodes()
    blocks = np.array_split(np.arange(len(z)), 1 + len(z) * solution.target.choices // 2**20)
    return np.asarray(sum(weights[b] @ solution.target.given(z[b]) for b in blocks if b.size))
