"""Cut all candidates' totals into the blocks that inference takes."""

from collections.abc import Sequence

import numpy as np

from trialwise.broadcast import constant
from trialwise.cells import Block, Cells, CentralMoments, Sums, Tally
from trialwise.tables.labels import Levels
from trialwise.tables.reduction.sums import Totals, row_totals
from trialwise.tables.reduction.tallies import by_candidate, tally_of
from trialwise.tables.trials import Trials, concatenate

SINGLE = "all"
"""The name of the only candidate, where no column names any."""


def to_cells(
    totals: Totals,
    metrics: Sequence[str],
    levels: dict[str, Levels],
    tallies: Sequence[Tally],
    moments: CentralMoments | None = None,
) -> Cells:
    """`totals` and `tallies` must be sorted by candidate."""
    candidates, edges = [SINGLE], [0, len(totals)]
    if "candidate" in levels:
        candidates, codes = levels["candidate"].labels.to_list(), totals.keys["candidate"]
        edges = np.searchsorted(codes, np.arange(len(candidates) + 1, dtype=codes.dtype)).tolist()
    sums = {text: Sums(**arrays) for text, arrays in zip(metrics, totals.sums, strict=True)}
    parts = [by_candidate(tally, len(candidates)) for tally in tallies]
    blocks = {}
    for index, name in enumerate(candidates):
        rows = slice(edges[index], edges[index + 1])
        keys = {role: codes[rows] for role, codes in totals.keys.items()}
        blocks[name] = Block(
            keys.get("task", constant(np.int32(0), rows.stop - rows.start)),
            keys.get("scenario"),
            keys.get("cluster"),
            {text: each.take(rows) for text, each in sums.items()},
            {text: part[index] for text, part in zip(metrics, parts, strict=False)},
            moments and moments.take(rows),
        )
    tasks = tuple(levels["task"].labels) if "task" in levels else ("",)
    return Cells(blocks, tasks, levels["scenario"].labels if "scenario" in levels else ())


def row_cells(trials: Trials, metrics: Sequence[str]) -> Cells:
    """Cells that are single rows, as statistics such as a median need."""
    rows = concatenate([trials]).take(trials.canonical_order())
    tallies = [tally_of(rows, index) for index in range(len(metrics))]
    return to_cells(row_totals(rows), metrics, trials.levels, tallies)
