"""Every candidate's estimate on many splits of the independent units.

A part's estimate is the whole estimate plus the mean residual of the part's cells, on the
estimator's own footing. So a split costs a few sums, and no candidate gains from the mix of
scenarios or tasks that it happened to run.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from trialwise.stats.estimator.arrays import Codes, Floats, Runs, product, reciprocal
from trialwise.stats.estimator.draws import SCORES, Draws
from trialwise.stats.estimator.estimate import Estimate
from trialwise.stats.estimator.fit import Fit
from trialwise.stats.estimator.footing import Sample
from trialwise.stats.estimator.gaps import Grid
from trialwise.stats.picking import Folded

FOLDS = 5
_REPEATS = 40
_BLOCKS = 40
_MOST_DEALT = 100_000
_MOST_CELLS = 1_000_000


@dataclass(frozen=True)
class _Deal:
    """One kind of unit, gathered into blocks that each repeat deals into folds."""

    block: Codes
    """By the unit's code."""
    stratum: Codes
    """By block."""
    folds: int

    @classmethod
    def of(cls, owners: Sequence[tuple[Codes, Codes]], rng: np.random.Generator) -> "_Deal":
        """From each candidate's units and their tasks. A stratum is a task of one candidate."""
        stratum = np.zeros(max(int(units.max()) for units, _ in owners) + 1, np.intp)
        owner = stratum.copy()
        tasks = max(int(task[-1]) for _, task in owners) + 1
        for index, (units, task) in reversed(list(enumerate(owners, 1))):
            owner[units], stratum[units] = index, index * (tasks + 1) + 1 + task.astype(np.intp)
        sizes = np.bincount(stratum)
        stratum = np.where(sizes[stratum] > 1, stratum, owner * (tasks + 1))
        sizes = np.bincount(stratum)
        typical = np.median(sizes[1:][sizes[1:] > 0])

        many = sizes > 2 * _BLOCKS
        counts = np.where(many, _BLOCKS, 0)
        block = (counts.cumsum() - counts)[stratum] + rng.integers(_BLOCKS, size=len(stratum))
        single = np.flatnonzero(~many[stratum])
        block[single] = counts.sum() + np.arange(len(single))
        strata = np.append(np.repeat(np.arange(len(sizes)), counts), stratum[single])
        return cls(block, strata, int(np.clip(typical, 2, FOLDS)))

    def shuffled(self, repeats: int, folds: int, rng: np.random.Generator) -> Codes:
        """Per repeat, the fold of each block. Folds take turns within each stratum."""
        order = np.argsort(self.stratum + rng.random((repeats, len(self.stratum))), axis=1)
        fold = np.empty_like(order)
        np.put_along_axis(fold, order, np.arange(order.shape[1]) % folds, axis=1)
        return fold


class Splits:
    """The same splits for all candidates and metrics, so that shared units stay together.

    Where clusters and scenarios are crossed, the two parts of a split share neither.
    """

    def __init__(self, fits: Sequence[Fit], rng: np.random.Generator) -> None:
        owners: dict[str, list[tuple[Codes, Codes]]] = {}
        self._small = all(sum(map(len, fit.samples.values())) <= _MOST_CELLS for fit in fits)
        for fit in fits:
            for name in fit.estimates:
                for dimension, units in self._units(fit, name).items():
                    owners.setdefault(dimension, []).append((units, fit.samples[name].task))
        self._deals = {dimension: _Deal.of(found, rng) for dimension, found in owners.items()}

        folds = [FOLDS, 1]
        crossed = {"scenario", "cluster"} <= set(owners)
        self._axis = {name: int(crossed and name == "cluster") for name in owners}
        for axis in set(self._axis.values()):
            wishes = [deal.folds for name, deal in self._deals.items() if self._axis[name] == axis]
            folds[axis] = int(np.median(wishes))
        blocks = sum(len(deal.stratum) for deal in self._deals.values())
        repeats = int(np.clip(_MOST_DEALT // (blocks + 1), 4, _REPEATS)) // 2 * 2
        self._shape = (repeats, *folds)
        self._folds = {
            name: deal.shuffled(repeats, folds[self._axis[name]], rng)
            for name, deal in self._deals.items()
        }

    def fold(self, fit: Fit, draws: Callable[[], Draws]) -> Folded:
        """One metric on every split. `draws` stands in where there are no units to deal."""
        grid = Grid.of(fit.samples) if self._small and fit.samples else None
        rows = []
        for index, (name, estimate) in enumerate(fit.estimates.items()):
            if units := self._units(fit, name):
                parts = self._dealt(fit.samples[name], units, grid)
            else:
                parts = self._drawn(estimate, normal_scores(draws(), index))
            rows.append((estimate.value + parts[0], estimate.value + parts[1], parts[2]))
        return Folded(*np.swapaxes(rows, 0, 1))

    def _units(self, fit: Fit, name: str) -> dict[str, Codes]:
        """Per kind of independent unit, each cell's code. Nothing where cells cannot be dealt."""
        sample = fit.samples.get(name)
        if not (self._small and sample and fit.measure.kind != "statistic") or sample.block.scatter:
            return {}
        rows = np.arange(len(sample)) if sample.kept is None else sample.kept
        codes = {"scenario": sample.scenario, "cluster": sample.cluster, f"rows of {name}": rows}
        found = {part.dimension: codes.get(part.dimension) for part in fit.estimates[name].parts}
        return {dimension: units for dimension, units in found.items() if units is not None}

    def _dealt(self, sample: Sample, units: dict[str, Codes], grid: Grid | None) -> list[Floats]:
        """The mean residual of both parts of each split, and the scoring part's share."""
        task = sample.task
        y, x = (product(sample.coefficients, sums) for sums in (sample.sums.wy, sample.sums.wx))
        if grid is not None and list(units) == ["scenario"]:
            task, units["scenario"], y, x = _with_gaps_filled(sample, grid)
        blocks = [self._deals[dimension].block[codes] for dimension, codes in units.items()]
        residuals = _centred(task, blocks[0], y, x)

        sizes = [len(self._deals[dimension].stratum) for dimension in units]
        joint = np.ravel_multi_index(blocks, sizes)
        present, index = _numbered(joint, np.prod(sizes))
        shape, place = [self._shape[0], 1, 1], [np.arange(self._shape[0])[:, None], 0, 0]
        for dimension, block in zip(units, np.unravel_index(present, sizes), strict=True):
            axis = 1 + self._axis[dimension]
            shape[axis], place[axis] = self._shape[axis], self._folds[dimension][:, block]
        fold = ((place[0] * shape[1] + place[1]) * shape[2] + place[2]).ravel()

        def both_parts(values: Floats) -> Floats:
            by_block = np.tile(np.bincount(index, values), shape[0])
            held = rest = np.bincount(fold, by_block, np.prod(shape)).reshape(shape)
            for axis in (1, 2):
                if shape[axis] > 1:
                    rest = rest.sum(axis, keepdims=True) - rest
            return np.broadcast_to([rest, held], (2, *self._shape)).reshape(2, -1)

        shares = both_parts(x)
        means = both_parts(residuals) / np.where(shares > 1e-12, shares, np.nan)
        return [*means, shares[1] / shares[1].mean()]

    def _drawn(self, estimate: Estimate, scores: Floats) -> list[Floats]:
        """Splits of a normal estimate: the parts' errors are independent and average to its own."""
        half = scores[: np.prod(self._shape) // 2]
        noise = np.append(half, -half) * (estimate.error if estimate.known else 0)
        stretch = np.sqrt(FOLDS - 1)
        scoreable = estimate.known or estimate.units > 1
        return [noise / stretch, -noise * stretch, np.full(len(noise), float(scoreable))]


def normal_scores(draws: Draws, row: int) -> Floats:
    """One estimate's draws as standard normals, correlated with those of the others."""
    return np.interp(draws.values[row], draws.quantiles[row].clip(-1e300, 1e300), SCORES)


def _numbered(codes: Codes, width: int) -> tuple[Codes, Codes]:
    """The distinct codes, and the place of each among them."""
    if width > len(codes):
        return np.unique(codes, return_inverse=True)
    seen = np.bincount(codes) > 0
    return np.flatnonzero(seen), (seen.cumsum() - 1)[codes]


def _centred(task: Codes, block: Codes, y: Floats, x: Floats) -> Floats:
    """Residuals about each task's own value. A task of one block is set against the whole."""
    tasks = Runs.of(task)
    centre = tasks.sum(y) * reciprocal(tasks.sum(x))
    if len(tasks) > 1:
        first = tasks.repeat(block if tasks.starts is None else block[tasks.starts])
        lone = tasks.sum((block != first) * 1.0) == 0
        centre = np.where(lone, y.sum() / x.sum(), centre)
    residuals = y - x * tasks.repeat(centre)
    return np.asarray(residuals - x * (residuals.sum() / x.sum()))


def _with_gaps_filled(sample: Sample, grid: Grid) -> tuple[Codes, Codes, Floats, Floats]:
    """The task, scenario, y and x of every column that the candidate's estimate covers.

    Its own columns also carry their pull on the predicted ones, or a prediction made from all the
    data would leak into both parts of a split.
    """
    row, effect = grid.rows[sample.candidate], grid.candidate_effects[sample.candidate]
    linked = grid.island == grid.island[row.at[0]]
    filled = grid.column_effects * effect if grid.multiply else grid.column_effects + effect
    misses, weights = grid._misses(row, effect, filled[row.at])
    filled[row.at] = row.values
    x = grid.shares(sample, linked)
    y = x * filled
    y[row.at] += (1 - x[row.at].sum()) * weights * misses
    return grid.task[linked], grid.keys[linked] % sample.scenarios, y[linked], x[linked]
