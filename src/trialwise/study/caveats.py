"""What a reader must know before trusting the estimates, each with what to do about it."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from trialwise.stats.estimator.arithmetic import total
from trialwise.stats.estimator.estimate import FEW_EVENTS
from trialwise.stats.estimator.fit import Fit
from trialwise.stats.estimator.footing import tasks_are_units
from trialwise.study.study import Study
from trialwise.words import listing

_FEW_UNITS = 5
_MOST_NAMED = 3
_LOPSIDED = 0.05
"""Of all the weight, for one trial that is also twenty times as heavy as the mean."""


def scope(study: Study) -> str:
    """What the intervals generalise to."""
    options = study.options
    new = []
    if options.scenario:
        new.append(_new("scenario", options.scenario))
    if options.cluster:
        new.append(_new("cluster", options.cluster))
    if tasks_are_units(study.cells):
        new.append(_new("task", options.task))
    elif options.task:
        fresh = f"{' and '.join(new)} in" if new else "more runs of"
        return f"The intervals hold for {fresh} these same tasks, not for new tasks."
    if new:
        return f"The intervals hold for {' and '.join(new)} like the ones tested."
    return (
        "The intervals hold for more trials like these, if the rows are independent; name any"
        " column that ties rows together with `scenario` or `cluster`."
    )


def _new(role: str, columns: Sequence[str]) -> str:
    named = ", ".join(columns)
    return f"new {role}s" if named.lower() in (role, f"{role}s") else f"new {role}s ({named})"


def caveats(study: Study) -> list[str]:
    found = []
    for fit in study.fits.values():
        found += [*_missing(study, fit), *_thin(study, fit)]
    return [*_unequal(study), *found]


def some(items: Sequence[str]) -> str:
    """The first few, in a phrase."""
    return listing(items, _MOST_NAMED, rest="more")


def _unequal(study: Study) -> Iterator[str]:
    """One example, from the first metric on which the same footing moves a figure."""
    for fit in study.fits.values():
        moved = {
            name: abs(estimate.value - estimate.observed)
            for name, estimate in fit.estimates.items()
            if not math.isclose(estimate.value, estimate.observed, rel_tol=1e-3) and estimate.n
        }
        if moved:
            name = max(moved, key=moved.__getitem__)
            estimate = fit.estimates[name]
            observed, value = _figure(fit, estimate.observed), _figure(fit, estimate.value)
            yield (
                f"The trials are not spread evenly over the {_columns(study)}, so estimates put"
                f" every candidate on the same mix, and differ from the plain figures:"
                f" `{fit.measure.text}` for {name} was observed at {observed} and is estimated at"
                f" {value}. Compare candidates by their estimates."
            )
            return


def _missing(study: Study, fit: Fit) -> Iterator[str]:
    text = fit.measure.text
    empty = {name: total(block.sums[text].empty) for name, block in study.cells.blocks.items()}
    for entry in study.table.provenance["rows_left_out"]:
        if text in entry["reason"] and entry["candidate"] in empty:  # The table has said so.
            empty[entry["candidate"]] -= entry["rows"]
    if blank := [f"{name} ({count:,.0f})" for name, count in empty.items() if count > 0]:
        yield (
            f"`{text}` is empty in some rows of {some(blank)}. They count neither as failures nor"
            " as zeros; if they should, say what they are worth with `missing`."
        )
    if lacking := [
        f"{name} ({lack.columns:,})" for name, lack in fit.lacks.items() if lack.columns
    ]:
        yield (
            f"Some {_columns(study)} have no trial for {some(lacking)}. Estimates fill them in from"
            " the other candidates where they can, and comparisons use only those in common. Run"
            " them, or say what they are worth with `missing`."
        )
    if unscored := [name for name, estimate in fit.estimates.items() if not estimate.n]:
        yield f"`{text}` has no value for {some(unscored)}, which ranks last on it. Add trials."


def _thin(study: Study, fit: Fit) -> Iterator[str]:
    text = fit.measure.text
    scored = {name: estimate for name, estimate in fit.estimates.items() if estimate.n}
    if flat := [name for name, estimate in scored.items() if not estimate.known]:
        yield (
            f"`{text}` shows no spread for {some(flat)}: one value, or identical ones, give no"
            " interval and no verdict. Add independent trials."
        )
    if fit.copies and any(estimate.trial_variance == 0 for estimate in scored.values()):
        yield (
            f"Repeats of a scenario never differed on `{text}`, so each scenario counts as one"
            " trial. To narrow the intervals, add scenarios rather than repeats."
        )
    if study.options.scenario and study.cells.scenarios == 1:
        yield (
            f"There is only one scenario ({', '.join(study.options.scenario)}), so the intervals"
            " hold for that one alone. Add scenarios."
        )
    if study.options.cluster:
        few = [name for name, estimate in scored.items() if _clusters(study, name) < _FEW_UNITS]
        if few:
            yield (
                f"Fewer than {_FEW_UNITS} clusters ({', '.join(study.options.cluster)}) stand"
                f" behind {some(few)}. Two to four give wide intervals, and with one the interval"
                " holds for that cluster alone. Add clusters rather than trials."
            )
        if perfect := [n for n, e in scored.items() if e.counted and e.trial_variance == 0]:
            yield (
                f"`{text}` never varied for {some(perfect)}, so its interval takes the trials as"
                " independent and cannot rule out a rare bad cluster. Add clusters to do that."
            )
    if study.options.weight:
        rare = [
            name
            for name, e in scored.items()
            if e.counted and _events(study, fit, name) < FEW_EVENTS
        ]
        if uneven := [name for name in scored if _is_lopsided(study, fit, name)]:
            yield (
                f"A few trials carry most of the weight for {some(uneven)}. Heavier ones may have"
                " been missed, so the intervals can be too narrow. Draw some trials from the plain"
                " distribution too, which keeps weights bounded."
            )
        # A baseline that cannot have the event, such as alerts with no alerting, is no news.
        if rare := [name for name in rare if name != study.baseline or scored[name].value]:
            yield (
                f"Fewer than {FEW_EVENTS} weighted events stand behind `{text}` for {some(rare)},"
                " so the interval allows for heavy trials that did not happen to fail. Sample until"
                " there are more."
            )


def _events(study: Study, fit: Fit, name: str) -> float:
    sums = study.cells.blocks[name].sums[fit.measure.text]
    events = total(sums.y)
    return events if fit.measure.kind == "rate" else min(events, total(sums.x) - events)


def _is_lopsided(study: Study, fit: Fit, name: str) -> bool:
    sums = study.cells.blocks[name].sums[fit.measure.text]
    if fit.measure.kind in ("rate", "ratio"):
        return False  # A weight times an exposure is not kept row by row.
    share = sums.heaviest / total(sums.wx)
    return share > _LOPSIDED and share * total(sums.x) > 1 / _LOPSIDED


def _clusters(study: Study, name: str) -> int:
    cluster = study.cells.blocks[name].cluster
    assert cluster is not None
    return int(np.count_nonzero(np.bincount(cluster)))


def _columns(study: Study) -> str:
    return "scenarios" if study.options.scenario else "tasks"


def _figure(fit: Fit, value: float) -> str:
    percent = fit.measure.kind == "probability" and 0.001 < value < 0.999
    return f"{value:.1%}" if percent else f"{value:.4g}"
