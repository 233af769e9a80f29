"""What a reader must know of how runs became trials, and the limits that they cannot test."""

from collections.abc import Iterator

import numpy as np

from trialwise.errors import InputError
from trialwise.tables.curves.reducing import Curves
from trialwise.tables.curves.summaries import NEAR, Summary
from trialwise.words import listing, whole_or_decimal


def caveats(curves: Curves) -> Iterator[str]:
    runs, options = curves.runs, curves.plan.options
    for summary in curves.summaries:
        yield from _ends(curves, summary)
    if runs.is_lone.any():
        names = runs.each.text("candidate").filter(runs.is_lone) if options.candidate else None
        who = "" if names is None else f" of {listing(names.unique().sort().to_list(), most=3)}"
        yield (
            f"There is one run{who}{' on each task' * bool(options.task)}, so the figures describe "
            "that trained agent, and not its training method. Train several seeds, and name the "
            "column that tells them apart with `cluster`."
        )
    if options.scenario and "scenario" not in curves.trials.keys:
        yield "Each run's scenarios are averaged, so the intervals hold for those scenarios alone."


def _ends(curves: Curves, summary: Summary) -> Iterator[str]:
    runs, last, end = curves.runs, summary.points.last, summary.end
    short = np.flatnonzero(summary.is_short)
    if len(short):
        short = short[np.argsort(last[short], kind="stable")]
        names = [f"{runs.name(run)} at step {whole_or_decimal(last[run])}" for run in short[:5]]
        names += [""] * (len(short) - len(names))
        said = f"Stopped far earlier than other runs: {listing(names, most=3, rest='more')}."
        if summary.counted[short[0]]:
            yield (
                f"{said} So runs are compared at step {whole_or_decimal(end[short[0]])}, though "
                f"some go on to {whole_or_decimal(np.nanmax(last))}. To compare them later, say "
                "what a run that broke off is worth with `missing`, or leave it out with `where`."
            )
        else:
            yield f"{said} For {summary.metric.text!r}, such a run is worth what `missing` says."
    elif (last > end + NEAR * abs(end)).any():
        run = np.nanargmax(last - end)
        yield (
            f"Runs are compared at step {whole_or_decimal(end[run])}, the last that all reached, "
            f"though {runs.name(int(run))} goes on to {whole_or_decimal(last[run])}."
        )


def check_caps(curves: Curves) -> None:
    """Refuse a limit on `steps_to` that a run would meet without ever getting there."""
    for summary in curves.summaries:
        capped = summary.end[summary.counted & ~summary.reached]
        for need in curves.plan.requirements:
            applies = summary.metric.goal and need.metric == summary.metric.text and not need.scale
            if applies and len(capped) and need.limit >= capped.min():
                cap = whole_or_decimal(capped.min())
                raise InputError(
                    f"{need.text!r} cannot be tested: a run that never gets there counts as {cap}, "
                    f"the last step that all reached. Give a limit below {cap}, or train longer."
                )
