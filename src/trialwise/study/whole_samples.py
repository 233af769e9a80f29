"""Likelihood ratios are averaged over all of a sample's draws, so a part of one is refused."""

from collections import defaultdict

import numpy as np
from scipy import special

from trialwise.errors import InputError
from trialwise.formulas import ColumnNames, columns_of
from trialwise.grammar import parse_condition
from trialwise.inference.worst_case import merged
from trialwise.stats.gaffke import Units, upper_bound
from trialwise.study.caveats import some
from trialwise.tables.table import Table

_BY_CHANCE = 1e-4
"""How often whole samples may be refused."""


def refuse_parts_of_samples(table: Table) -> None:
    """Whether `where` cuts a sample, or `by` or `task` is shown to."""
    options, names = table.options, ColumnNames(table.columns)
    whole = {*(options.candidate or "").split(","), *options.task}
    for text in options.where:
        if not set(columns_of(parse_condition(text, names))) <= whole:
            raise InputError(
                f"`where` leaves out draws by {text!r}, but `likelihood_ratio` averages over all of"
                f" them. For the figure under that condition, write `METRIC where {text}`; for the"
                f" chance of both, `METRIC and {text}`."
            )
    for groups in _ratios(table).values():
        if len(groups) > 1 and _are_parts(list(groups.values()), bool(options.by)):
            raise InputError(
                f"The ratios in {options.likelihood_ratio!r} suggest that {some(list(groups))} are"
                " parts of one sample, but `likelihood_ratio` averages over all of a sample's"
                " draws. In place of `by` or `task`, put the condition in the metric, as in `METRIC"
                " where weather == rain`. If each is a sample of its own, analyse them apart."
            )


def _are_parts(groups: list[Units], apart: bool) -> bool:
    """A whole sample's ratios average 1. If sampling favoured one part, another's average more.

    Draws aimed at a far tail cannot show their average. There, parts give themselves away by
    unlike ratios. That is harmless in parts of one size, unless they are reported `apart`: their
    average is the whole sample's.
    """
    overall = _least_mean(Units(*map(np.concatenate, zip(*groups, strict=True))), 0.01)
    if overall <= 1 and any(_least_mean(g, _BY_CHANCE / len(groups)) > 1 for g in groups):
        return True
    sizes = np.array([group.copies.sum() for group in groups])
    if overall > 0.5 or not (apart or np.ptp(sizes)):
        return False
    logs = [np.log(group.y + 1e-300) for group in groups]
    means = np.array([np.average(x, weights=g.copies) for x, g in zip(logs, groups, strict=True)])
    within = sum(g.copies @ (x - m) ** 2 for x, g, m in zip(logs, groups, means, strict=True))
    between = sizes @ (means - np.average(means, weights=sizes)) ** 2
    # The F test of a one-way analysis of variance
    df = (sizes.sum() - len(groups)) / 2, (len(groups) - 1) / 2
    return bool(between > 1e-9 and special.betainc(*df, within / (within + between)) < _BY_CHANCE)


def _ratios(table: Table) -> dict[tuple[str, str], dict[str, Units]]:
    """For each candidate and metric, the likelihood ratios of each experiment and task."""
    found: dict[tuple[str, str], dict[str, Units]] = defaultdict(dict)
    if not (table.options.by or table.options.task):
        return found
    for experiment, part in (table.split() if table.options.by else {"": table}).items():
        cells = part.cells()
        averaged = [m.text for m in part.measures if not m.conditional]
        for name, block in cells.blocks.items():
            for text in filter(block.tallies.__contains__, averaged):
                tally = block.tallies[text]
                for task in np.unique(tally.group):
                    rows = tally.take(slice(*tally.group.searchsorted([task, task + 1])))
                    label = " / ".join(filter(None, (experiment, cells.tasks[task])))
                    found[name, text][label] = Units(rows.weight, rows.weight**0, rows.count)
    return found


def _least_mean(ratios: Units, alpha: float) -> float:
    return -upper_bound(merged(ratios).mirrored(), 0, alpha)
