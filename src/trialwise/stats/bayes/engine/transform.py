"""Step 1: all parameters as one vector `z` of coordinates without bounds, and a discrete choice.

A base variable with a fixed prior gets an `Axis`, and any other is `Standardised`.
"""

from collections.abc import Iterator, Mapping
from copy import copy
from typing import Any

import numpy as np

from trialwise.errors import InputError
from trialwise.stats.adapter import as_normal
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine.axes import Axis, finite_sides
from trialwise.stats.bayes.engine.standardised import STANDARD, Sites, Standardised
from trialwise.stats.bayes.families import Normal
from trialwise.stats.bayes.likelihoods import Points, rows_of
from trialwise.stats.bayes.priors.dependent import Dependent, Prior, block_of, labels_of
from trialwise.stats.bayes.priors.structured import Block
from trialwise.stats.distributions import MOST_VALUES

_MOST_MIXED_VALUES = 5000
"""The most discrete combinations beside continuous parameters: each point sums them all."""


class Transform:
    """The map from `z` and a choice, which is a row of `lattice`, to the parameters.

    `reach` widens the range of those discrete priors that have no end. `linear` axes have no logs.
    """

    def __init__(self, priors: Mapping[str, Prior], reach: int = 0, linear: bool = False) -> None:
        self.priors, self.reach = priors, reach
        self.blocks = {name: block_of(prior) for name, prior in priors.items()}
        self.labels = {name: labels_of(name, block) for name, block in self.blocks.items()}
        self.axes: list[Axis] = []
        self.columns: dict[str, slice] = {}
        self.sites: dict[str, Sites] = {}
        self._fixed: dict[str, Axis] = {}
        self._sides: dict[str, tuple[bool, bool]] = {}
        for name, block in self.blocks.items():
            if not block.discrete:
                self._add_axes(name, block, linear)
        self.lattice = self._lattice()
        self.choices = len(next(iter(self.lattice.values()), [0]))

    def _add_axes(self, name: str, block: Block, linear: bool) -> None:
        if isinstance(self.priors[name], Dependent) or np.ndim(block.base.support()[0]):
            axis, self._sides[name] = Axis(name, STANDARD), finite_sides(block.base)
        else:
            normal = as_normal(block.base)
            axis = self._fixed[name] = Axis(name, Normal(*normal) if normal else block.base, linear)
        self.columns[name] = slice(len(self.axes), len(self.axes) + block.size)
        _ = axis.table  # computed once, for all the copies
        for label in self.labels[name][: block.size]:
            self.axes.append(own := copy(axis))
            own.name, own.limits = label, axis.limits.copy()

    def _lattice(self) -> dict[str, Array]:
        """Every combination of the discrete parameters' values."""
        discrete = {name: block for name, block in self.blocks.items() if block.discrete}
        ample = 1 if self.axes else int(2 ** (14 / max(sum(b.size for b in discrete.values()), 1)))
        ranges = [
            values
            for block in discrete.values()
            for values in [_discrete_values(block, ample, self.reach)] * block.size
        ]
        count = np.prod([float(len(values)) for values in ranges])
        if count > (most := _MOST_MIXED_VALUES if self.axes else MOST_VALUES):
            raise InputError(
                f"The sum over {', '.join(discrete)} would have {count:,.0f} terms, and at most "
                f"{most:,} are possible. Bound the priors with tw.truncate, or make one continuous."
            )
        grids = iter(np.meshgrid(*ranges, indexing="ij"))
        return {
            name: np.stack([next(grids) for _ in range(block.size)], -1).reshape(-1, *block.shape)
            for name, block in discrete.items()
        }

    def axis_of(self, label: str) -> int | None:
        """The position of the axis that alone sets a parameter or element, if one does."""
        own = (n for n in self._fixed if type(self.blocks[n]) is Block and label in self.labels[n])
        return next((self.columns[n].start + self.labels[n].index(label) for n in own), None)

    def forward(self, z: Array, choices: Array | None = None) -> tuple[dict[str, Array], Array]:
        """The parameters, and the log prior density of `z` times the mass of the choice.

        Without `choices`, each row of `z` gives a row for every choice.
        """
        fixed, log_prior = {}, np.zeros(len(z))
        with np.errstate(all="ignore"):
            for name, axis in self._fixed.items():
                x = fixed[name] = axis.value(z[:, self.columns[name]])
                logp = axis.prior.logpdf(x) + axis.log_slope(x)
                log_prior += logp[:, 0] if x.shape[1] == 1 else np.einsum("ij->i", logp)
            if choices is None:
                choices = np.tile(np.arange(self.choices), len(z)) if self.lattice else np.empty(0)
            if len(choices) > len(z):
                rows = np.arange(len(z)).repeat(self.choices)
                z, fixed, log_prior = z[rows], rows_of(fixed, rows), log_prior[rows]
            points = rows_of(self.lattice, choices)
            for name, block in self._in_order(points):
                if block.discrete:
                    log_prior += block.logpdf(points[name].reshape(len(z), -1))
                    continue
                if name not in fixed:
                    own = z[:, self.columns[name]]
                    fixed[name], log_density = self._standardised(name, block).forward(own)
                    log_prior += log_density
                points[name] = block.values(fixed[name]).reshape(len(z), *self.blocks[name].shape)
        return {name: points[name] for name in self.priors}, np.fmax(log_prior, -np.inf)

    def inverse(self, points: Points) -> Array:
        """z for draws of all parameters."""
        columns = []
        with np.errstate(all="ignore"):
            for name, block in self._in_order(points):
                if not block.discrete:
                    bases = block.bases(points[name].reshape(len(points[name]), -1))
                    axis = self._fixed.get(name)
                    free = axis.free if axis else self._standardised(name, block).inverse
                    columns.append(free(bases))
        return np.hstack(columns)

    def points(self, z: Array) -> dict[str, Array]:
        """The parameters at `z` and the middle choice, for where any choice will do."""
        return self.forward(z, np.full(len(z), self.choices // 2))[0]

    def broadcast(self, given: Mapping[str, Any]) -> tuple[Points, tuple[int, ...]]:
        """Users' values of all parameters as draws, and the shape that they came in."""
        blocks = self.blocks
        fixed = {n: x[0] for n, x in self.lattice.items() if (x == x[0]).all()}
        arrays = {name: np.asarray(x, float) for name, x in {**fixed, **given}.items()}
        if arrays.keys() != blocks.keys():
            raise InputError(f"logpdf got {list(given)}. Give a value for each of {list(blocks)}.")
        shapes = {name: x.shape[: x.ndim - len(blocks[name].shape)] for name, x in arrays.items()}
        for name in (n for n, x in arrays.items() if x.shape != (*shapes[n], *blocks[n].shape)):
            raise InputError(f"{name} needs {blocks[name].shape[0]} values along its last axis.")
        shape = np.broadcast_shapes(*shapes.values())
        points = {
            name: np.broadcast_to(arrays[name], (*shape, *b.shape)).reshape(-1, *b.shape)
            for name, b in blocks.items()
        }
        return points, shape

    def log_prior(self, points: Points) -> Any:
        """The log density of the priors in the parameters themselves."""
        with np.errstate(all="ignore"):
            pairs = ((block, points[name]) for name, block in self._in_order(points))
            return np.fmax(sum(b.logpdf(x.reshape(len(x), -1)) for b, x in pairs), -np.inf)

    def prior_quantile(self, shares: Array) -> Array:
        """z at quantiles of the priors, for rows of shares."""
        z = np.column_stack(
            [axis.prior_quantile(u) for axis, u in zip(self.axes, shares.T, strict=True)]
        )
        return self.inverse(self.with_sites({}).points(z)) if self.sites else z

    def fitted_sites(self, z: Array, slopes: Array, curvatures: Array) -> dict[str, Sites]:
        """The dependent priors' sites, from the log-likelihood's derivatives at one z."""
        return {
            name: self._standardised(name, block).sites(z[at], slopes[at], curvatures[at])
            for name, block in self._in_order(self.points(z[None]))
            if isinstance(self.priors[name], Dependent) and (at := self.columns.get(name))
        }

    def with_sites(self, sites: dict[str, Sites]) -> "Transform":
        """The same transform, standardised by other sites."""
        other = copy(self)
        other.sites = sites
        return other

    def _in_order(self, points: Points) -> Iterator[tuple[str, Block]]:
        """Each parameter's prior, given the earlier ones, which `points` must hold by then."""
        for name, prior in self.priors.items():
            yield name, prior.at(points) if isinstance(prior, Dependent) else self.blocks[name]

    def _standardised(self, name: str, block: Block) -> Standardised:
        return Standardised(block.base, self._sides[name], self.sites.get(name))


def _discrete_values(block: Block, ample: int, reach: int) -> Array:
    """The values to sum over: `ample` or more if the prior has them, widened by `reach`."""
    (low, high), prior, varies = block.outer_bounds(), block.base, np.ndim(block.support()[0])
    values = np.arange(prior.ppf(0.01).min(), prior.ppf(0.99).max() + 1) if varies else prior.bulk()
    if (values[0], values[-1]) != (low, high):
        extra = len(values) * (2**reach - 1) + max(ample - len(values), 0)
        values = np.arange(max(low, values[0] - extra), min(high, values[-1] + extra) + 1)
    return values if varies else np.asarray(values[prior.logpdf(values) > -np.inf])
