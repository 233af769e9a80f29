"""The simulator's inputs as users give them, and the map to them from standard normal space."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from trialwise.errors import InputError
from trialwise.stats.adapter import SciPy, adapt, is_distribution
from trialwise.stats.arrays import Array
from trialwise.stats.distributions import Distribution

MOST_INPUTS = 100
"""The most for which the method's coverage and memory have been measured."""
HIGHEST_SCORE = 8.0
"""No input goes further into a tail, where quantiles lose their digits. Beyond lies 6e-16."""
RESERVED = ("candidate", "scenario", "error", "likelihood_ratio")
FORMS = (
    "Give a distribution such as scipy.stats.norm(400, 100) or tw.flat(0, 1), categories such as"
    " {'dry': 0.9, 'rain': 0.1}, or a constant."
)


@dataclass(frozen=True)
class Block:
    """Inputs that are independent of all others. `values` takes a standard normal for each."""

    names: tuple[str, ...]
    values: Callable[[Array], list[Any]]
    edges: Array | None = None
    """For categories, the standard normal values at which one gives way to the next."""


class Inputs:
    """Turns points of standard normal space into scenarios, by each input's quantile function."""

    def __init__(self, given: Mapping[Any, Any]) -> None:
        if not isinstance(given, Mapping):
            raise InputError(f"inputs is {given!r:.60}. Give a dict with an entry for each input.")
        self._blocks: list[Block] = []
        self._constants: dict[str, Any] = {}
        self.names: list[str] = []
        for key, value in given.items():
            if isinstance(block := _read(key, value), Block):
                self._blocks.append(block)
                self.names += block.names
            else:
                self._constants[str(key)] = block
                self.names.append(str(key))
        self.random = [name for block in self._blocks for name in block.names]
        """The input behind each dimension of the space."""
        self.categories = {
            self.random.index(block.names[0]): block.edges
            for block in self._blocks
            if block.edges is not None
        }
        self._check()

    def scenarios(self, points: Array) -> pl.DataFrame:
        """A row of inputs for each point."""
        points = np.clip(points, -HIGHEST_SCORE, HIGHEST_SCORE)
        columns = {name: [value] * len(points) for name, value in self._constants.items()}
        start = 0
        for block in self._blocks:
            stop = start + len(block.names)
            columns |= zip(block.names, block.values(points[:, start:stop]), strict=True)
            start = stop
        return pl.DataFrame({name: columns[name] for name in self.names})

    def _check(self) -> None:
        for name in self.names:
            if name in RESERVED or self.names.count(name) > 1:
                raise InputError(f"The trials already have a column {name!r}. Rename that input.")
        if not self.random:
            raise InputError("No input is random. Give at least one a distribution or categories.")
        if len(self.random) > MOST_INPUTS:
            raise InputError(
                f"There are {len(self.random)} random inputs, and a hunt takes {MOST_INPUTS}. Let"
                " the simulator draw the least important from its `rng`."
            )


def _read(key: Any, value: Any) -> Any:
    """A block, or else the constant."""
    place = f"The input {key!r}"
    if type(value).__name__ == "multivariate_normal_frozen":
        names = key if isinstance(key, tuple) else str(key).split(",")
        return _correlated(tuple(str(name).strip() for name in names), value, place)
    if not isinstance(key, str) or not key.strip():
        raise InputError(f"{place} needs one name. Only a multivariate_normal takes several.")
    if isinstance(value, Mapping):
        return _categories(key, value, place)
    if is_distribution(value):
        return _quantiles(key, adapt(value, place), place)
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str) or (isinstance(value, Real) and math.isfinite(value)):
        return value
    raise InputError(f"{place} is {value!r:.60}. {FORMS}")


def _quantiles(name: str, distribution: Distribution, place: str) -> Block:
    if not distribution.proper:
        raise InputError(
            f"{place} has an improper distribution, under which a failure has no probability."
            " Give it finite bounds, as in tw.flat(0, 10)."
        )
    source = distribution.source if isinstance(distribution, SciPy) else None
    if getattr(getattr(source, "dist", None), "name", "") == "norm":
        mean, scale = distribution.mean(), distribution.std()
        if not math.isfinite(mean + scale):
            raise InputError(f"{place}, {distribution}, needs a finite mean and scale.")
        return Block((name,), lambda normals: [mean + scale * normals[:, 0]])
    # Near 1 a probability has few digits left. A fitted density's upper tail has no more than that.
    far = np.inf if type(distribution).sf is Distribution.sf else 4
    is_whole = distribution.discrete and not (distribution.landmarks() % 1).any()

    def values(normals: Array) -> list[Any]:
        found = np.asarray(distribution.ppf(np.minimum(ndtr(normals[:, 0]), 1 - 1e-13)), float)
        if (is_far := normals[:, 0] > far).any():
            found[is_far] = distribution.isf(ndtr(-normals[is_far, 0]))
        if not np.isfinite(found).all():
            raise InputError(
                f"{place}, {distribution}, has no finite quantiles far in its tails. Check its"
                " parameters, or bound it with tw.truncate."
            )
        return [found.astype(np.int64) if is_whole else found]

    return Block((name,), values)


def _categories(name: str, given: Mapping[Any, Any], place: str) -> Any:
    for label, chance in given.items():
        if not isinstance(chance, Real) or not 0 <= float(chance) <= 1:
            raise InputError(
                f"{place} gives {label!r} the probability {chance!r:.40}. Give each category a"
                " number from 0 to 1."
            )
    if abs((total := math.fsum(given.values())) - 1) > 1e-6:
        raise InputError(f"{place} has probabilities that sum to {total:.7g}. Make them sum to 1.")
    # The rarest go last, in the tail, as the rare values of any other input are.
    labels = sorted((label for label in given if given[label]), key=lambda label: -given[label])
    try:
        column = pl.Series(labels, strict=not all(isinstance(label, Real) for label in labels))
    except TypeError:
        raise InputError(f"{place} mixes kinds of category. Use all text or all numbers.") from None
    if len(labels) == 1:
        return labels[0]
    beyond = np.cumsum([given[label] / total for label in labels[:0:-1]])[::-1]
    edges = -ndtri(beyond)
    return Block((name,), lambda normals: [column.gather(edges.searchsorted(normals[:, 0]))], edges)


def _correlated(names: tuple[str, ...], normal: Any, place: str) -> Block:
    mean, covariance = np.asarray(normal.mean), np.asarray(normal.cov)
    if len(names) != len(mean):
        raise InputError(
            f"{place} is a normal of {len(mean)} numbers. Name each, as in ('x', 'y'): or 'x, y':."
        )
    scales = np.sqrt(np.diag(covariance))
    if not (scales.all() and np.isfinite(mean).all() and np.allclose(covariance, covariance.T)):
        raise InputError(f"{place} needs finite means, and a symmetric covariance of variables.")
    # The symmetric root keeps each dimension as close as can be to the input that it is named for.
    values, vectors = np.linalg.eigh(covariance / np.outer(scales, scales))
    root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T * scales
    return Block(names, lambda normals: list((mean + normals @ root).T))
