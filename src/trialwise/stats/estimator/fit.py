"""One metric for all candidates: their estimates, and the contrast of any two."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from trialwise.cells import Cells
from trialwise.metrics import Measure
from trialwise.stats.estimator.arithmetic import each, inner, product, total
from trialwise.stats.estimator.contrast import Contrast
from trialwise.stats.estimator.estimate import FEW_EVENTS, ErrorPart, Estimate
from trialwise.stats.estimator.footing import CellSample, samples
from trialwise.stats.estimator.gaps import Grid
from trialwise.stats.estimator.heavy import next_event
from trialwise.stats.estimator.spread import unit_parts


@dataclass(frozen=True)
class Lack:
    """What a candidate has no value for."""

    own: Estimate
    """The estimate from what it does have."""
    columns: int
    """Scenarios, or else tasks, that others have a value for."""
    share: float
    """Those and its empty rows, as a share of all that its estimate should cover."""


@dataclass(frozen=True)
class Fit:
    """One metric for all candidates."""

    measure: Measure
    estimates: dict[str, Estimate]
    contrast: Callable[[str, str], Contrast | None]
    """Of two candidates, on the scenarios and tasks that both have; None if there are none."""
    lacks: dict[str, Lack] = field(default_factory=dict)
    samples: dict[str, CellSample] = field(default_factory=dict)
    grid: Grid | None = None
    copies: bool = False
    """Whether repeats of a scenario never differ, and so count as one trial."""


def fit_metric(cells: Cells, measure: Measure) -> Fit:
    """Estimate a probability, a rate, a ratio or a mean, with all candidates on one footing."""
    found = samples(cells, measure)
    copies = measure.kind == "probability" and _repeats_are_copies(list(found.values()))
    longest = max(map(len, found.values()))
    own = dict(
        zip(found, each(lambda s: estimate_of(s, copies), found.values(), longest), strict=True)
    )
    grid = Grid.of(found)
    estimates = dict(own)
    if grid is not None:
        estimates |= {name: grid.complete(found[name], own[name]) for name in grid.rows}
    lacks = {name: _lack(found[name], own[name], grid) for name in found}

    def on_shared(name: str, other: str) -> Estimate:
        shared = found[name] if grid is None else found[name].shared_with(found[other])
        return own[name] if shared is found[name] else estimate_of(shared, copies)

    def contrast(a: str, b: str) -> Contrast | None:
        if not (own[a].n and own[b].n):
            return None
        first = on_shared(a, b)
        if not first.n:
            return None
        second = on_shared(b, a)
        return Contrast.of(_if_lone(found[a], first, second), _if_lone(found[b], second, first))

    lacks = {name: lack for name, lack in lacks.items() if lack.share > 0}
    return Fit(measure, estimates, contrast, lacks, found, grid, copies)


def estimate_of(sample: CellSample, copies: bool = False) -> Estimate:
    """The estimate from one candidate's own cells."""
    kind = sample.measure.kind
    kind = kind if kind == "probability" or kind == "rate" else "mean"
    sums = sample.sums
    if not total(sums.wx) > 0:
        return Estimate(kind=kind, value=math.nan)
    parts, units = unit_parts(sample)
    n = round(total(sums.x if kind == "probability" else sums.rows))
    observed, value = total(sums.wy) / total(sums.wx), sample.value
    if math.isclose(value, observed, rel_tol=1e-13):
        value = observed
    estimate = Estimate(kind=kind, value=value, observed=observed, n=n, units=units)
    if kind != "mean":
        independent, kish = _independent_size(sample, estimate, copies)
        estimate = replace(estimate, independent=independent, kish=kish, heavy=next_event(sample))
    estimate = estimate.with_parts(parts)
    if kind == "probability" and units == n:
        # Single trials have no spread but the binomial, which needs no degrees of freedom.
        return replace(estimate, variance=0.0)
    return estimate


def _if_lone(sample: CellSample, own: Estimate, other: Estimate) -> Estimate:
    """A single cluster cannot show how clusters differ, so it takes that from the other side."""
    theirs = next((part for part in other.parts if part.dimension == "cluster"), None)
    if theirs is None or not own.known or sample.cluster is None or np.ptp(sample.cluster):
        return own
    variance = min(theirs.variance, other.between) if own.counted else theirs.variance
    spread = np.sqrt([variance * (theirs.df + 1)])
    lone = ErrorPart(f"the cluster of {sample.candidate}", np.zeros(1, np.intp), spread, theirs.df)
    own = own.with_parts((*own.parts, lone))
    if own.counted and not own.parts[:-1]:
        return replace(own, variance=own.variance + own.trial_variance / own.independent)
    return own


def _independent_size(sample: CellSample, estimate: Estimate, copies: bool) -> tuple[float, float]:
    """The effective size if trials were independent, and Kish's, which ignores the outcomes."""
    sums, value = sample.sums, estimate.value
    squares = product(sample.coefficients, sample.coefficients)
    of_all = inner(squares, sums.wwx)
    kish = 1 / of_all
    if estimate.trial_variance <= 0:
        if copies:
            shares = sample.columns.sum(product(sample.coefficients, sums.wx))
            return min(kish, 1 / inner(shares, shares)), kish
        return kish, kish
    variance = of_events = inner(squares, sums.wwy)
    events = total(sums.y)
    if estimate.kind == "probability":
        variance = (1 - value) ** 2 * of_events + value**2 * max(of_all - of_events, 0)
        events = min(events, total(sums.x) - events)
    size = estimate.trial_variance / variance
    # A few light events say nothing of the heavy ones that may have been missed.
    return min(size, kish) if events < FEW_EVENTS else size, kish


def _repeats_are_copies(found: list[CellSample]) -> bool:
    repeated = False
    for sample in found:
        if sample.block.scenario is None or sample.block.scenario is sample.block.task:
            return False
        trials = sample.columns.sum(sample.sums.x)
        if total(trials) > len(trials):
            hits = sample.columns.sum(sample.sums.y)
            if np.any((hits > 0) & (hits < trials)):
                return False
            repeated = True
    return repeated


def _lack(sample: CellSample, own: Estimate, grid: Grid | None) -> Lack:
    whole = sample.whole()
    empty, columns, share = total(whole.sums.empty), 0, 0.0
    if grid is not None:
        keys = whole.columns.keys
        at = np.searchsorted(grid.keys, keys).clip(max=len(grid.keys) - 1)
        listed, blanks = grid.keys[at] == keys, whole.columns.sum(whole.sums.empty)
        # A scenario that the metric's own `where` rules out was run, so it is not lacking.
        has = (whole.columns.sum(whole.sums.rows) > 0) | (blanks == 0)
        lacking = np.ones(len(grid.keys), bool)
        lacking[at[listed & has]] = False
        empty -= blanks[listed & ~has].sum()
        columns = int(lacking.sum())
        share = float(grid.shares(sample, True)[lacking].sum()) if columns else 0.0
    if empty > 0:
        # The weight of an empty row is not kept, so it is taken to be the heaviest.
        sums, rows = whole.sums, total(whole.sums.rows)
        weight = rows * total(sums.wx) / total(sums.x) if own.n else 0.0
        lost = empty * (sums.heaviest or 1)
        share += (1 - share) * lost / (lost + weight)
    return Lack(own, columns, share)
