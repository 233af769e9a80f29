"""Is the pick a winner, or could another candidate that qualifies still be better?"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from trialwise.inference.fit import Fit
from trialwise.inference.standardisation import tasks_are_units
from trialwise.stats.arrays import Floats
from trialwise.study.caveats import some
from trialwise.study.comparisons import growth_to_settle, more
from trialwise.study.ranking import Ranking, contender_alpha, rank
from trialwise.study.rows import SelectionRow
from trialwise.study.study import Study

_MOST_TO_RUN = 1000
"""Scenarios listed for a provisional pick."""


class Standing(NamedTuple):
    """The columns of `selection` that say whether the pick is a winner."""

    row: SelectionRow
    caveats: list[str]


def standing(
    study: Study,
    pick: str,
    qualified: list[str],
    terms: dict[str, float],
    draws: Floats,
    rankings: dict[str, Ranking],
) -> Standing | None:
    """None if the pick shares no scenario or task with any other that qualifies.

    `terms` and `draws` are of the score that it was picked by, turned so that higher is better.
    """
    fits, others = [study.fits[text] for text in terms], [n for n in qualified if n != pick]
    linked = [name for name in others if all(_linked(fit, pick, name) for fit in fits)]
    if others and not linked:
        return None
    alpha = contender_alpha(study, len(qualified))
    ahead = (draws >= draws[study.places[pick]]).mean(axis=1)
    row: SelectionRow = {}
    if len(fits) > 1:
        rivals = [n for n in others if not (n in linked and _leads(study, terms, pick, n, alpha))]
        rivals.sort(key=lambda name: -ahead[study.places[name]])
        left = True
    else:
        fit, higher = fits[0], next(iter(terms.values())) > 0
        ranking = rankings.get(fit.measure.text)
        if fit.measure.maximize != higher:
            fit, ranking = replace(fit, measure=replace(fit.measure, maximize=higher)), None
        if ranking is None or len(qualified) < len(study.candidates):
            ranking = rank(study, fit, qualified)
        rivals = [name for name in ranking.order if name != pick and name in ranking.contenders]
        left = pick in ranking.contenders
        if rivals and (contrast := fit.contrast(pick, rivals[0])):
            row |= more(study, fit, pick, growth_to_settle(study, fit, pick, contrast, 2 * alpha))
    if study.options.budget:
        rivals += [n for n in study.candidates if not any(f.own[n].n for f in study.fits.values())]
    # A rival that lost on the fixed tasks that it ran may yet make up for it on the others.
    unsure = [n for n in linked if ahead[study.places[n]] > alpha and _lacks_tasks(fits, n)]
    gaps = ((n, _skipped(fits, n, others if n == pick else [pick])) for n in [pick, *unsure])
    owing, to_run = next(((name, cases) for name, cases in gaps if cases), (None, []))
    row |= {"rivals": rivals, "provisional": bool(to_run), "to_run": to_run, "run_by": owing}
    row["winner"] = left and not rivals and not to_run
    caveat = (
        f"The pick is provisional: {owing} has not run what others have. Run it on {some(to_run)}."
    )
    return Standing(row, [caveat] * bool(to_run))


def _leads(study: Study, terms: dict[str, float], pick: str, name: str, alpha: float) -> bool:
    """Whether a weighted sum is higher for the pick, by the bounds on its terms' differences."""
    lead, reaches, errors = 0.0, [], []
    for text, factor in terms.items():
        contrast, draws = study.fits[text].contrast(pick, name), study.draws[text].values
        if not (contrast and contrast.trusted):
            return False
        lead += factor * contrast.difference
        # A term that is 0 on all units of both, such as a cost, has no bound and needs none.
        zero = all(side.units > 1 and not side.value for side in (contrast.a, contrast.b))
        bound = 0.0 if zero and not contrast.known else contrast.bound(alpha, upper=factor < 0)
        reaches.append(factor * (bound - contrast.difference))
        errors.append(factor * (draws[study.places[pick]] - draws[study.places[name]]))
    return bool(lead > joined(np.array(reaches)[:, None], errors)[0])


def joined(reaches: Floats, errors: list[Floats]) -> Floats:
    """The terms' reaches, joined by the correlation of their errors (Zou and Donner, 2008)."""
    with np.errstate(invalid="ignore", over="ignore"):
        correlation = np.nan_to_num(np.corrcoef(errors), nan=1)
        return np.asarray(np.sqrt(np.einsum("ik,ij,jk->k", reaches, correlation, reaches).clip(0)))


def _linked(fit: Fit, a: str, b: str) -> bool:
    return fit.imputation is None or fit.measure.conditional or fit.imputation.linked(a, b)


def _lacks_tasks(fits: list[Fit], name: str) -> bool:
    """Whether it lacks whole tasks that are fixed, and no sample."""
    return any(
        fit.own[name].known
        and not tasks_are_units(fit.cells, fit.measure)
        and len(fit.designs[name].tasks) < len(fit.cells.tasks)
        for fit in fits
    )


def _skipped(fits: list[Fit], name: str, others: list[str]) -> list[str]:
    """The scenarios or tasks that it lacks and one of the others has."""
    labels = []
    for fit in fits:
        if len(lacking := fit.missing[name].cases) and others:
            theirs = np.concatenate([fit.designs[other].cases.keys for other in others])
            labels += fit.case_labels(lacking[np.isin(lacking, theirs)][:_MOST_TO_RUN])
    return list(dict.fromkeys(labels))
