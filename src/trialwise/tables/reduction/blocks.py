"""Cut all candidates' totals into the blocks that the estimator takes."""

from collections.abc import Sequence

import numpy as np

from trialwise.cells import Block, Cells, Scatter, Sums
from trialwise.tables.labels import Levels
from trialwise.tables.reduction.sums import SUMMED, Totals, is_constant

SINGLE = "all"


def to_cells(
    totals: Totals, metrics: Sequence[str], levels: dict[str, Levels], scatter: Scatter | None
) -> Cells:
    """`totals` must be sorted by candidate."""
    candidates, edges = [SINGLE], [0, len(totals)]
    if "candidate" in levels:
        candidates, codes = levels["candidate"].labels.to_list(), totals.keys["candidate"]
        edges = np.searchsorted(codes, np.arange(len(candidates) + 1, dtype=codes.dtype)).tolist()
    blocks = {
        name: _block(totals, slice(start, stop), metrics, scatter)
        for name, start, stop in zip(candidates, edges, edges[1:], strict=False)
    }
    tasks = tuple(levels["task"].labels) if "task" in levels else ("",)
    sizes = (len(levels[role].labels) if role in levels else 0 for role in ("scenario", "cluster"))
    return Cells(blocks, tasks, *sizes)


def _block(totals: Totals, rows: slice, metrics: Sequence[str], scatter: Scatter | None) -> Block:
    keys = {role: codes[rows] for role, codes in totals.keys.items()}
    views = {id(array): array[rows] for sums in totals.sums for array in sums.values()}
    sums = {}
    for text, arrays in zip(metrics, totals.sums, strict=True):
        weights = views[id(arrays["heaviest"])]
        heaviest = float(weights[0] if is_constant(weights) else weights.max())
        sums[text] = Sums(**{name: views[id(arrays[name])] for name in SUMMED}, heaviest=heaviest)
    if scatter is not None:
        scatter = Scatter(scatter.second[rows], scatter.third[rows], scatter.squares[rows])
    task = keys.get("task", np.broadcast_to(np.int32(0), rows.stop - rows.start))
    return Block(task, keys.get("scenario"), keys.get("cluster"), sums, scatter)
