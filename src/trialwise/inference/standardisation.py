"""Direct standardisation: every candidate's design, on the same mix of cases.

Tasks count alike; for a rate, each has its share of all candidates' exposure. Scenarios count
alike; for a metric with a `where`, each by the share of all candidates' runs of it that meet the
condition.
"""

from dataclasses import replace

import numpy as np

from trialwise.broadcast import add_by, is_constant, renumber, total
from trialwise.cells import Block, Cells
from trialwise.inference.design import Design
from trialwise.metrics import Measure
from trialwise.stats.arrays import Floats


def designs(cells: Cells, measure: Measure, absolute: bool = False) -> dict[str, Design]:
    """Each candidate's cells that have a value."""
    weights, promote = _task_weights(cells, measure), tasks_are_units(cells, measure)
    scenarios = len(cells.tasks if promote else cells.scenarios)
    found = []
    for name, block in cells.blocks.items():
        block = replace(block, scenario=block.task) if promote else block
        sums = block.sums[measure.text]
        found.append(Design(name, measure, block, sums, scenarios, weights, absolute))
    if measure.conditional and scenarios:
        found = _with_condition_shares(found)
    return {design.candidate: _with_values(design) for design in found}


def tasks_are_units(cells: Cells, measure: Measure) -> bool:
    """With one score for each task, only the spread between tasks can show the error."""

    def one_score_each(block: Block) -> bool:
        plain = block.scenario is None and block.cluster is None and block.moments is None
        plain = plain and not measure.shows_own_error(block.sums[measure.text].x)
        return plain and bool(np.all(block.task[1:] != block.task[:-1]))

    return len(cells.tasks) > 1 and all(map(one_score_each, cells.blocks.values()))


def _with_condition_shares(found: list[Design]) -> list[Design]:
    """Else one run in twenty that meets the condition would give its scenario full weight."""
    own = [d.cases.sum(d.sums.rows + d.sums.empty) / d.cases.sum(d.sums.runs) for d in found]
    case = renumber(np.concatenate([design.cases.keys for design in found]))
    shares = add_by(case, np.concatenate(own)) / np.bincount(case)
    parts = np.split(shares[case], np.cumsum([len(each) for each in own[:-1]], dtype=int))
    return [
        replace(design, condition_shares=design.cases.repeat(part))
        for design, part in zip(found, parts, strict=True)
    ]


def _with_values(design: Design) -> Design:
    size = design.size
    if len(design) == 0 or (size[0] if is_constant(size) else size.min()) > 0:
        return design
    # A ratio's numerator counts even where its denominator is 0, if the task has some.
    exposed = design.tasks.repeat(design.tasks.sum(size)) > 0
    return design.only((size > 0) | ((design.sums.wy != 0) & exposed))


def _task_weights(cells: Cells, measure: Measure) -> Floats:
    weights = np.zeros(len(cells.tasks))
    if measure.per_exposure and len(weights) > 1:
        for block in cells.blocks.values():
            weights += add_by(block.task, block.sums[measure.text].wx, len(weights))
    return weights if total(weights) > 0 else np.ones(len(weights))
