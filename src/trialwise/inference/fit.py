"""One metric for all candidates: their estimates, and the contrast of any two."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from trialwise.cells import Cells
from trialwise.inference.contrasts.contrast import Contrast
from trialwise.inference.contrasts.methods import compare
from trialwise.inference.design import Design
from trialwise.inference.estimate import Estimate
from trialwise.inference.imputation import Imputation
from trialwise.inference.missing import Missing, missing_of
from trialwise.inference.ratio import estimate_ratio
from trialwise.inference.standardisation import designs
from trialwise.metrics import Measure
from trialwise.stats.arrays import Codes
from trialwise.threads import in_threads

_MOST_KEPT_CELLS = 2_000_000
"""A pair that is estimated again on its shared cases holds arrays of its own."""


class Estimator(NamedTuple):
    """A method of estimation, which a sequential test can wrap."""

    estimate: Callable[[Design], Estimate]
    complete: Callable[[Imputation, Estimate], Estimate]
    """Extends an estimate to the cases that the candidate lacks."""
    compare: Callable[[Estimate, Estimate], Contrast] = compare


@dataclass(frozen=True)
class Fit:
    """Everything is worked out when first asked for."""

    cells: Cells
    measure: Measure
    absolute: bool
    estimator: Estimator
    stopped: frozenset[str] = frozenset()
    """Candidates that a stopping rule has dropped. They lack none of the cases that came later."""
    planned: int | None = None
    """The scenarios, or else rows, that each candidate should have."""
    unfilled: frozenset[str] = frozenset()
    """Candidates whose empty rows may stand for absent trials."""
    _contrasts: dict[tuple[str, str], Contrast | None] = field(default_factory=dict, init=False)

    @cached_property
    def designs(self) -> dict[str, Design]:
        return designs(self.cells, self.measure, self.absolute)

    @cached_property
    def own(self) -> dict[str, Estimate]:
        """From each candidate's own trials, with nothing filled in."""
        found = in_threads(self.estimator.estimate, self.designs.values(), self.longest)
        return dict(zip(self.designs, found, strict=True))

    @property
    def rivals_matter(self) -> bool:
        """Whether the other candidates' trials have a say in each one's design or kind."""
        measure = self.measure
        by_task = len(self.cells.tasks) > 1 and (measure.per_exposure or measure.statistic)
        is_ratio = measure.per_exposure and not measure.counts_events
        return len(self.cells.blocks) > 1 and bool(by_task or is_ratio or measure.conditional)

    @cached_property
    def alone(self) -> dict[str, Estimate]:
        """As if each were the only candidate: on its own mix of cases, and of its own kind."""
        return {name: self._alone(name) for name in self.own} if self.rivals_matter else self.own

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """Over the cases of all candidates."""
        if (imputation := self.imputation) is None:
            return self.own
        return {
            name: own
            if name in self.stopped or not own.n
            else self.estimator.complete(imputation, own)
            for name, own in self.own.items()
        }

    @cached_property
    def imputation(self) -> Imputation | None:
        return Imputation.of(self.designs)

    @cached_property
    def missing(self) -> dict[str, Missing]:
        shared = {name: self.imputation for name in self.designs if name not in self.stopped}
        return {
            name: missing_of(design, shared.get(name), self.planned, name in self.unfilled)
            for name, design in self.designs.items()
        }

    @cached_property
    def longest(self) -> int:
        """The most cells of any candidate."""
        return max(map(len, self.designs.values()), default=0)

    def by_task(self) -> dict[str, "Fit"]:
        """The metric on each task alone. The median over one task is that task's mean."""
        measure, parts = self.measure, self.cells.by_task(self.measure.text)
        if measure.statistic == "task_median":
            measure = replace(measure, kind="mean", statistic=None)
        return {part.tasks[0]: fit_metric(part, measure, self.absolute) for part in parts}

    def case_labels(self, keys: Codes) -> list[str]:
        """Of scenarios within their tasks, or of tasks."""
        tasks, scenarios = self.cells.tasks, self.cells.scenarios
        if not len(scenarios):
            return [tasks[key % len(tasks)] for key in keys.tolist()]
        pairs = (divmod(key, len(scenarios)) for key in keys.tolist())
        return [" / ".join(filter(None, (tasks[t], scenarios[s]))) for t, s in pairs]

    def contrast(self, a: str, b: str) -> Contrast | None:
        """On the cases that both have; None if there are none."""
        if (a, b) in self._contrasts:
            return self._contrasts[a, b]
        first, second = self._on_shared(a, b), self._on_shared(b, a)
        found = self.estimator.compare(first, second) if first and second else None
        if self.imputation is None or len(self._contrasts) * self.longest < _MOST_KEPT_CELLS:
            self._contrasts[a, b] = found
        return found

    def estimated_by(self, estimate: Callable[[Design], Estimate]) -> "Fit":
        return replace(self, estimator=self.estimator._replace(estimate=estimate))

    def among(self, *names: str) -> "Fit":
        """As if these were the only candidates."""
        blocks = {name: self.cells.blocks[name] for name in names}
        return replace(self, cells=replace(self.cells, blocks=blocks))

    def _alone(self, name: str) -> Estimate:
        fit = self.among(name)
        rows = fit.designs[name].tally if self.measure.may_count else None
        if rows and ((rows.y >= 0) & (rows.y % 1 == 0) & (rows.x > 0)).all():
            fit = replace(fit, measure=replace(self.measure, kind="rate"))
        return fit.own[name]

    def _on_shared(self, name: str, other: str) -> Estimate | None:
        if not (self.own[name].n and self.own[other].n):
            return None
        design = self.designs[name]
        shared = design.shared_with(self.designs[other]) if self.imputation else design
        found = self.own[name] if len(shared) == len(design) else self.estimator.estimate(shared)
        return found if found.n else None


def fit_metric(cells: Cells, measure: Measure, absolute: bool = False) -> Fit:
    """A statistic, such as a median, needs cells that are single rows."""
    estimator = Estimator(estimate_ratio, Imputation.complete)
    absolute = absolute and not measure.conditional  # It divides by the condition's own weight.
    if measure.statistic:
        from trialwise.inference.statistics.estimator import STATISTICS

        estimator = STATISTICS
        # Only a tail can be measured without normalising the weights.
        absolute = absolute and measure.share is not None
    return Fit(cells, measure, absolute, estimator)
