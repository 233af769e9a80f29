"""What a reader must know before trusting the estimates, each with what to do about it."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from trialwise.broadcast import total
from trialwise.inference.design import Design
from trialwise.inference.fit import Fit
from trialwise.study import looks
from trialwise.study.study import Study
from trialwise.words import listing

_FEW_UNITS = 5
"""Fewer clusters earn a caveat."""
_MOST_NAMED = 3
_CAPPED_SHARE = 0.1
"""So many of the values at the very largest, among others that all differ, look like a limit."""
_FEWEST_CAPPED = 5


def caveats(study: Study) -> list[str]:
    found: list[str] = []
    for fit in study.fits.values():
        for check in (_missing, _thin, _units, _weights, _capped, _unbounded, _looks):
            found += check(study, fit)
    return [*looks.out_of_reach(study), *_unequal(study), *_counters(study), *found]


def some(items: Sequence[str]) -> str:
    """The first few, in a phrase."""
    return listing(items, _MOST_NAMED, rest="more")


def _unequal(study: Study) -> Iterator[str]:
    """One example, from the first metric on which the design weights move a figure."""
    for fit in study.fits.values():
        moved = {
            name: abs(estimate.value - estimate.observed)
            for name, estimate in fit.estimates.items()
            if not math.isclose(estimate.value, estimate.observed, rel_tol=1e-3) and estimate.n
        }
        if moved:
            name = max(moved, key=moved.__getitem__)
            estimate = fit.estimates[name]
            needs = (need.metric for need in study.table.requirements if not need.scale)
            is_judged = fit.measure.text in needs and fit.alone[name].value != fit.own[name].value
            observed, value = _figure(fit, estimate.observed), _figure(fit, estimate.value)
            yield (
                f"The values of `{fit.measure.text}` are not spread evenly over the"
                f" {_columns(study)}, so estimates put every candidate on the same mix: {name} was"
                f" observed at {observed} and is estimated at {value}. Compare candidates by their"
                " estimates." + " A limit is judged on each one's own mix." * is_judged
            )
            return


def _counters(study: Study) -> Iterator[str]:
    """Scenario labels that start afresh in each task tie together trials that share nothing."""
    options, cells = study.options, study.cells
    if len(options.scenario) != 1 or len(cells.tasks) < 2 or options.scenario[0] in options.task:
        return
    block, count = max(cells.blocks.values(), key=lambda each: len(each.task)), len(cells.scenarios)
    ends = (cells.scenarios[0], cells.scenarios[count - 1])
    is_counter = ends in [(str(first), str(first + count - 1)) for first in (0, 1)]
    if is_counter and block.scenario is not None and count > 1:
        tasks_of_first = np.unique(block.task[block.scenario == block.scenario.min()])
        if len(tasks_of_first) > 1:
            column, both = options.scenario[0], [*options.task, *options.scenario]
            yield (
                f"`{column}` looks like a counter that starts afresh in each task. As `scenario`,"
                f" it makes {column} {ends[1]} of every task one unit, and leaves only {count:,}"
                f" units. Unless those trials share something, give both {listing(both)} as"
                " `scenario`: the pairs stay, and verdicts take fewer trials."
            )


def _missing(study: Study, fit: Fit) -> Iterator[str]:
    text = fit.measure.text
    empty = {name: total(block.sums[text].empty) for name, block in fit.cells.blocks.items()}
    for entry in study.table.provenance["rows_left_out"]:
        if text in entry["reason"] and entry["candidate"] in empty:  # The table has said so.
            empty[entry["candidate"]] -= entry["rows"]
    if blank := [f"{name} ({count:,.0f})" for name, count in empty.items() if count > 0]:
        yield (
            f"`{text}` is empty in some rows of {some(blank)}. They count neither as failures nor"
            " as zeros; if they should, say what they are worth with `missing`."
        )
    if lacking := [f"{name} ({len(m.cases):,})" for name, m in fit.missing.items() if len(m.cases)]:
        worth = "" if study.options.budget else ", or say what they are worth with `missing`"
        yield (
            f"Some {_columns(study)} have no value for {some(lacking)}. Estimates fill them in from"
            " the other candidates where they can, and comparisons use only those in common. Run"
            f" them{worth}."
        )
    if unscored := [name for name, estimate in fit.estimates.items() if not estimate.n]:
        yield f"`{text}` has no value for {some(unscored)}, which ranks last on it. Add trials."


def _thin(study: Study, fit: Fit) -> Iterator[str]:
    text = fit.measure.text
    if not (flat := [name for name, each in fit.estimates.items() if each.n and not each.known]):
        return
    counts = np.concatenate([design.sums.y for design in fit.designs.values()])
    if fit.measure.per_exposure and len(fractions := counts[counts != np.rint(counts)]):
        yield (
            f"`{text}` holds the fraction {fractions[0]:,.10g}, so it is no count of events, and a"
            f" single total gives no interval for {some(flat)}. Round an estimated count to a whole"
            " number, or give the rows that it sums."
        )
    elif fit.measure.per_exposure:
        yield (
            f"`{text}` is a ratio of totals that shows no spread for {some(flat)}, so it has no"
            " interval. Give the rows that it sums; or, if it divides by a count of events, turn it"
            " round, as in `failures per miles`."
        )
    else:
        yield (
            f"`{text}` shows no spread for {some(flat)}: one value, or under ten identical ones,"
            " give no interval. Add independent trials."
        )


def _units(study: Study, fit: Fit) -> Iterator[str]:
    options, designs = study.options, {k: d for k, d in fit.designs.items() if len(d)}
    if options.scenario and len(fit.cells.scenarios) == 1:
        yield (
            f"There is only one scenario ({', '.join(options.scenario)}), so the intervals"
            " hold for that one alone. Add scenarios."
        )
    clusters = {k: len(np.unique(d.cluster)) for k, d in designs.items() if d.cluster is not None}
    if few := [name for name, count in clusters.items() if count < _FEW_UNITS]:
        yield (
            f"Fewer than {_FEW_UNITS} clusters ({', '.join(options.cluster)}) stand"
            f" behind {some(few)}. Two to four give wide intervals. With one, the interval holds"
            " for that cluster alone, and two such get no verdict. Add clusters, not trials."
        )
    trials = {k: d for k, d in designs.items() if d.measure.counts_trials and d.tally}
    if unlike := [name for name, design in trials.items() if design.counts_differ]:
        yield (
            f"The rows of `{fit.measure.text}` differ by far more than chance for {some(unlike)},"
            " so each row is taken as one unit. Name them with `cluster` if they are a sample,"
            " such as seeds, or with `task` if they are fixed."
        )


def _weights(study: Study, fit: Fit) -> Iterator[str]:
    uneven = [name for name, estimate in fit.own.items() if not estimate.trusted]
    if not uneven or fit.measure.text in study.table.trending:
        return
    given = study.options.weight
    remedy = f"If `{given}` holds exact importance weights, give it as `likelihood_ratio`. Else"
    if not given:
        remedy = "Measure what the draws aim at, such as the failure and not the success. Else"
    yield (
        f"A few trials carry most of the weight for {some(uneven)}, so `{fit.measure.text}` may"
        f" be far off and gets no verdict. {remedy} draw some trials from the plain distribution"
        " too, which keeps weights bounded."
    )


def _capped(study: Study, fit: Fit) -> Iterator[str]:
    measure = fit.measure
    if measure.counts_events or measure.per_exposure or measure.statistic or measure.maximize:
        return
    tops = {name: top for name, design in fit.designs.items() if (top := _cap(design))}
    for top in list(tops.values())[:1]:
        yield (
            f"Many values of `{measure.text}` equal the largest, {top:,.10g}, for {some([*tops])}."
            " That looks like a time limit or another cap, so the mean is of capped values and too"
            " low. Compare the median, or the share of trials that reach the limit."
        )


def _cap(design: Design) -> float | None:
    """The largest value, if it is far commoner than any other."""
    if (tally := design.tally) is None or not len(tally.y):
        return None
    top = tally.y.max()
    at_top = tally.count[tally.y == top].sum()
    if at_top < max(_FEWEST_CAPPED, _CAPPED_SHARE * total(tally.count)):
        return None
    others = np.unique(tally.y, return_counts=True)[1][:-1]
    return float(top) if len(others) >= _FEWEST_CAPPED and at_top > 2 * others.max() else None


def _unbounded(study: Study, fit: Fit) -> Iterator[str]:
    measure = fit.measure
    if not measure.statistic:
        return
    ends = {name: each.interval(study.options.level) for name, each in fit.estimates.items()}
    if names := [name for name, pair in ends.items() if np.isinf(pair).any()]:
        share = 0.25 if measure.statistic == "iqm" else measure.share or 0.5
        least = math.ceil(math.log(study.alpha / 2) / math.log1p(-min(share, 1 - share)))
        level = ", not all equal in that tail" if measure.statistic == "cvar" else ""
        yield (
            f"The data cannot bound `{measure.text}` for {some(names)}: the truth may"
            " lie beyond every value seen, so the interval has an infinite end. Run more trials; it"
            f" takes at least {least:,} independent ones{level}."
        )


def _looks(study: Study, fit: Fit) -> Iterator[str]:
    if study.options.sequential and not study.options.budget:
        yield from looks.open_ended(study, fit)


def _columns(study: Study) -> str:
    return "scenarios" if study.options.scenario else "tasks"


def _figure(fit: Fit, value: float) -> str:
    percent = fit.measure.counts_trials and 0.001 < value < 0.999
    return f"{value:.1%}" if percent else f"{value:.4g}"
