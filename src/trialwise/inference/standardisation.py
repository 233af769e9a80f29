"""Direct standardisation: every candidate's design, on the same mix of cases.

Tasks count alike; for a rate, each has its share of all candidates' exposure. Scenarios count
alike; for a metric with a `where`, each by the share of all candidates' runs of it that meet the
condition. A ratio such as `cost per solved` may have no value in some tasks, so those have their
share of all candidates' runs.
"""

from dataclasses import replace

import numpy as np

from trialwise.broadcast import Segments, add_by, is_constant, reciprocal, renumber, total
from trialwise.cells import Block, Cells
from trialwise.inference.design import Design
from trialwise.metrics import Measure
from trialwise.stats.arrays import Floats


def designs(cells: Cells, measure: Measure, absolute: bool = False) -> dict[str, Design]:
    """Each candidate's cells that have a value."""
    by_runs = _divides_by_outcomes(cells, measure)
    absolute = absolute and not by_runs
    weights, promote = _task_weights(cells, measure, by_runs), tasks_are_units(cells, measure)
    scenarios = len(cells.tasks if promote else cells.scenarios)
    found = []
    for name, block in cells.blocks.items():
        own = block.sums[measure.text]
        block = replace(block, scenario=block.task) if promote else block
        found.append(
            Design(name, measure, block, own, scenarios, weights, absolute, by_runs=by_runs)
        )
    if measure.conditional and scenarios:
        found = _with_condition_shares(found)
    return {design.candidate: _with_values(design) for design in found}


def tasks_are_units(cells: Cells, measure: Measure) -> bool:
    """With one score for most tasks, only the spread between tasks can show the error."""

    def one_score_each(block: Block) -> bool:
        plain = block.scenario is None and block.cluster is None and block.moments is None
        plain = plain and not measure.shows_own_error(block.sums[measure.text].x)
        return plain and bool(np.median(Segments.of(block.task).sizes) == 1)

    return len(cells.tasks) > 1 and all(map(one_score_each, cells.blocks.values()))


def _with_condition_shares(found: list[Design]) -> list[Design]:
    """Else one run in twenty that meets the condition would give its scenario full weight."""
    own = [_condition_share(design) for design in found]
    case = renumber(np.concatenate([design.cases.keys for design in found]))
    shares = add_by(case, np.concatenate(own)) / np.bincount(case)
    parts = np.split(shares[case], np.cumsum([len(each) for each in own[:-1]], dtype=int))
    return [
        replace(design, condition_shares=design.cases.repeat(part))
        for design, part in zip(found, parts, strict=True)
    ]


def _condition_share(design: Design) -> Floats:
    """By scenario: of its trials, or for a rate of its runs."""
    sums, by_case = design.sums, design.cases.sum
    if design.measure.per_exposure:
        return by_case(sums.rows + sums.empty) / by_case(sums.runs)
    inside = by_case(sums.x + np.where(np.isnan(sums.empty_x), sums.empty, sums.empty_x))
    return inside * reciprocal(inside + by_case(sums.outside_x))


def _divides_by_outcomes(cells: Cells, measure: Measure) -> bool:
    def is_sparse(block: Block) -> bool:
        """Whether the denominators are counts of under one a run, or 0 for a whole task."""
        sums, tasks = block.sums[measure.text], Segments.of(block.task)
        few = total(sums.x) < total(sums.rows) and not (sums.x % 1).any()
        return few or bool(tasks.sum(sums.wy)[tasks.sum(sums.x) == 0].any())

    if measure.kind != "ratio":
        return False
    # `per_outcome` is learnt from all candidates' rows, so it has no say on one that stands alone.
    shared = measure.per_outcome and len(cells.blocks) > 1
    return shared or any(map(is_sparse, cells.blocks.values()))


def _with_values(design: Design) -> Design:
    size = design.size
    if len(design) == 0 or (size[0] if is_constant(size) else size.min()) > 0:
        return design
    # A ratio's numerator counts even where its denominator is 0, unless that is so throughout.
    return design.only((size > 0) | ((design.sums.wy != 0) & size.any()))


def _task_weights(cells: Cells, measure: Measure, by_runs: bool) -> Floats:
    weights = np.zeros(len(cells.tasks))
    if measure.per_exposure and len(weights) > 1:
        for block in cells.blocks.values():
            sums = block.sums[measure.text]
            weights += add_by(block.task, sums.w if by_runs else sums.wx, len(weights))
    return weights if total(weights) > 0 else np.ones(len(weights))
