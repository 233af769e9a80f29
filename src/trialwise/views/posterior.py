"""The report of a posterior: where each parameter lies, and how the answer was reached."""

from functools import partial
from typing import Any

import numpy as np

from trialwise.stats.bayes.results.posteriors import Posterior
from trialwise.stats.bayes.results.summaries import caveats
from trialwise.stats.distributions import Distribution
from trialwise.views import registry
from trialwise.views.document import Document, Figure, Finding, Section, Table
from trialwise.views.numbers import count

_MOST_ROWS = 12
"""Parameters on the first screen."""


def document(post: Posterior) -> Document:
    """The first parameter in a sentence, then all of them, the evidence and the method."""
    marginals = {n: one for n, one in post.marginals().items() if np.ptp(one.support()) > 0}
    rows = {
        label: _cells(marginals[label])
        for label in sorted(marginals, key=lambda n: n not in post.names)
    }
    verdict = [
        Finding(f"With 95% probability, {label} is {cells[-1]}.", f"Its median is {cells[0]}.")
        for label, cells in list(rows.items())[:1]
    ]
    header = ["parameter", "median", "mean", "sd", "95% highest-density region"]
    lines = [[label, *cells] for label, cells in rows.items()]
    more = f"The first {_MOST_ROWS} of {len(lines)} parameters." * (len(lines) > _MOST_ROWS)
    sections = [Section("Every parameter", [Table(header, lines)])] if more else []
    if len(lines) > 1:
        sections.append(Section("Joint posterior", [Figure(partial(_chart, post))]))
    data = f", from {count(post.observations, 'observation')}" * (post.observations > 1)
    return Document(
        title="Posterior",
        subtitle=f"{count(len(rows), 'parameter')}{data}",
        verdict=[*verdict, _evidence(post)],
        figure=Figure(partial(_chart, post, parameter=next(iter(rows)))) if rows else None,
        summary=[Table(header, lines[:_MOST_ROWS], more)] if rows else [],
        caveats=caveats(post),
        sections=[*sections, Section("Method", _method(post))],
        frame=post.summary(),
    )


def _chart(post: Posterior, **options: Any) -> Any:
    return registry.module("charts.bayes").chart(post, **options)


def _cells(one: Distribution) -> list[str]:
    """Median, mean, sd and region, to a hundredth of the width of its widest piece."""
    pieces = one.region().intervals
    places = max(2 - int(np.floor(np.log10(max(b - a for a, b in pieces) or 1))), 0)

    def text(value: float, places: int = places) -> str:
        return f"{value:.{places}f}" if np.isfinite(value) else "undefined"

    def place(value: float) -> str:
        return f"{value:.10g}" if one.discrete else text(value)

    ranges = [place(a) if a == b else f"{place(a)} to {place(b)}" for a, b in pieces]
    whole = f"{len(pieces)} ranges from {place(pieces[0][0])} to {place(pieces[-1][1])}"
    region = " or ".join(ranges) if len(pieces) < 4 else whole
    return [place(one.median()), text(one.mean()), text(one.std()), region]


def _evidence(post: Posterior) -> Finding:
    if post.model.log_norm is None:
        return Finding("There is no evidence for comparing models, because a prior is improper.")
    error = max(post.log_evidence_error, 0.001)
    return Finding(f"The log evidence is {post.log_evidence:.3f} ± {error:.1g}.")


def _method(post: Posterior) -> list[str]:
    solution, grid = post.solution, getattr(post.solution, "grid", None)
    lines = [f"Integrated by {solution.method}, in {count(post.evaluations, 'evaluation')}."]
    if grid:
        names = " and ".join(solution.target.axes[axis].name for axis in grid.axes)
        cells = count(grid.profile.size, "cell")
        lines.append(f"The likelihood is rough along {names}, which was scanned in {cells}.")
    if np.isfinite(solution.size):
        lines.append(f"The sample is worth {count(round(solution.size), 'independent draw')}.")
    limit = "All this takes the model as true: post.check tests whether it reproduces the data."
    return [" ".join(lines), limit]
