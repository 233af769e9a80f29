"""A model's priors in order, each of which may depend on the parameters before it."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from trialwise.errors import InputError, suggest
from trialwise.stats.adapter import adapt
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.likelihoods import PickledByValue, Points, as_columns, each_draw, rows_of
from trialwise.stats.bayes.priors.structured import Block, MultivariateNormal, Simplex, simplex
from trialwise.stats.distributions import Distribution


@dataclass(frozen=True)
class Dependent(PickledByValue):
    """A function from earlier parameters, its `parents`, to a prior."""

    name: str
    function: Callable[..., Any]
    parents: tuple[str, ...]
    typical: Points
    """Values of the parents from across their own priors."""

    def at(self, points: Points) -> Block:
        """The prior given each draw of the parents."""
        parents = {name: points[name] for name in self.parents}
        with np.errstate(all="ignore"):
            if not self._is_multivariate:
                return _block(self.function(**as_columns(parents)), f"The prior of {self.name}")
            # SciPy's multivariate distributions take one set of parameters at a time.
            each = [self.function(**draw) for draw in each_draw(parents)]
        if hasattr(each[0], "alpha"):
            return Simplex(np.array([one.alpha for one in each], float))
        means, covariances = zip(*((one.mean, one.cov) for one in each), strict=True)
        return MultivariateNormal(np.array(means), np.array(covariances))

    @cached_property
    def _is_multivariate(self) -> bool:
        try:
            return _from_scipy(self.function(**next(each_draw(self.typical)))) is not None
        except (TypeError, ValueError, IndexError, AttributeError):  # it was written for columns
            return False

    @cached_property
    def example(self) -> Block:
        """The prior at the typical values, which shows its shape and kind."""
        return self.at(self.typical)

    @property
    def proper(self) -> bool:
        return self.example.proper

    @property
    def discrete(self) -> bool:
        return self.example.discrete


Prior = Distribution | Block | Dependent


def block_of(prior: Prior, points: Points | None = None) -> Block:
    """Any prior as a block. A dependent one is taken at `points`, or else at typical values."""
    if isinstance(prior, Dependent):
        return prior.example if points is None else prior.at(points)
    return prior if isinstance(prior, Block) else Block(prior, ())


def labels_of(name: str, prior: Prior) -> list[str]:
    """The name of a number, or "name[i]" for each element of a vector."""
    shape = block_of(prior).shape
    return [f"{name}[{i}]" for i in range(shape[0])] if shape else [name]


def _from_scipy(source: Any) -> Block | None:
    """SciPy's multivariate normal or Dirichlet, whose frozen classes it does not export."""
    kind = type(source).__name__
    if kind == "multivariate_normal_frozen":
        if np.linalg.eigvalsh(source.cov)[0] <= 0:
            raise InputError("A multivariate normal is singular. Drop the elements that it fixes.")
        return MultivariateNormal(source.mean, source.cov)
    return simplex(source.alpha) if kind == "dirichlet_frozen" else None


def _block(source: Any, place: str) -> Block:
    """A block, or a distribution whose parameters have a column for each element."""
    if found := source if isinstance(source, Block) else _from_scipy(source):
        return found
    base = adapt(source, place, arrays=True)
    shape = np.shape(base.support()[0])
    if len(shape) > 2:
        raise InputError(f"{place} has parameters of shape {shape}. Give a flat vector.")
    return Block(base, () if shape[-1:] in ((), (1,)) else shape[-1:])


def adapt_priors(given: Mapping[str, Any]) -> dict[str, Prior]:
    """Users' priors, checked in order."""
    priors: dict[str, Prior] = {}
    for name, source in given.items():
        source = source.function if isinstance(source, Dependent) else source
        if callable(source) and not hasattr(source, "rvs") and not isinstance(source, type):
            priors[name] = _dependent(name, source, priors, list(given))
            continue
        block = priors[name] = _block(source, f"The prior of {name}")
        if np.isnan(block.base.support()).any():
            raise InputError(f"The prior of {name} has parameters outside their range.")
        if not block.shape and not np.ndim(block.base.support()[0]):
            priors[name] = block.base
    return priors


def _dependent(
    name: str, function: Callable[..., Any], earlier: Mapping[str, Prior], names: list[str]
) -> Dependent:
    taken = inspect.signature(function).parameters.values()
    parents = tuple(p.name for p in taken if p.name in names or p.default is p.empty)
    for parent in (parent for parent in parents if parent not in earlier):
        remedy = f"Put {parent} before {name}." if parent in names else suggest(parent, names)
        raise InputError(f"The prior of {name} takes {parent!r}, no earlier parameter. {remedy}")
    if not parents:
        raise InputError(f"The prior of {name} is a function of nothing. Give what it returns.")
    typical = typical_values(earlier, 64)
    prior = Dependent(name, function, parents, {parent: typical[parent] for parent in parents})
    if not prior.proper:
        raise InputError(f"The prior of {name} is dependent and improper. Give it both bounds.")
    quantiles, alone = (
        _lower_quantiles(prior, np.arange(64)),
        _lower_quantiles(prior, np.array([2, 2])),
    )
    undefined = np.isnan(quantiles).any(axis=1)
    if undefined.any():
        at = ", ".join(f"{p}={typical[p][undefined.argmax()].round(4)}" for p in parents)
        raise InputError(
            f"The prior of {name} has parameters outside their range at {at}. Bound the priors "
            "that it depends on: a scale, for one, must be positive."
        )
    if alone[0].shape != quantiles[2].shape or not np.allclose(alone[0], quantiles[2], atol=0):
        raise InputError(
            f"The prior of {name} mixes the draws. Its parents arrive with a row for each draw: "
            "take an element of a vector as x[:, [0]], and sum with axis=-1, keepdims=True."
        )
    return prior


def _lower_quantiles(prior: Dependent, rows: Array) -> Array:
    """A value of each element, at some of the parents' typical values."""
    block = prior.at(rows_of(prior.typical, rows))
    with np.errstate(all="ignore"):
        return block.values(block.base.ppf(np.full((len(rows), block.size), 0.3)))


def typical_values(priors: Mapping[str, Prior], count: int = 3) -> dict[str, Array]:
    """Values of each parameter to try a function on: three ordinary ones, then its whole range."""
    rng, points = np.random.default_rng(0), dict[str, Array]()
    for name, prior in priors.items():
        block = block_of(prior, points)
        shares = np.append([0.5, 0.4, 0.7], rng.permutation(np.linspace(0.001, 0.999, count - 3)))
        shares = shares[:, None].repeat(block.size, axis=1)
        with np.errstate(all="ignore"):
            points[name] = block.values(_quantiles(block.base, shares)).reshape(count, *block.shape)
    return points


def _quantiles(base: Distribution, shares: Array) -> Any:
    if base.proper:
        return base.ppf(shares)
    low, high = base.support()
    middle = (low + high) / 2 if np.isfinite(high - low) else np.clip(1, low + 1, high - 1)
    return middle + min(high - low, 1) * (shares - 0.5)
