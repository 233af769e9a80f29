"""Where verdicts over many looks cannot be given, or rest on more than usual."""

import math
from collections.abc import Iterator

import numpy as np

from trialwise.errors import InputError
from trialwise.inference.budget import spent
from trialwise.inference.design import Design
from trialwise.inference.fit import Fit
from trialwise.inference.sequential import Obstacle, obstacle
from trialwise.metrics import Requirement
from trialwise.stats.boundary import Boundary
from trialwise.study.scope import unit
from trialwise.study.study import Study

_REASONS = {
    Obstacle.KIND: (
        "it is not a probability, a rate or a bounded mean. State it as one, such as the"
        " probability `score > 100`"
    ),
    Obstacle.UNBOUNDED: (
        "one more trial could move an unbounded mean by any amount. Give its least and greatest"
        " possible value with `span`"
    ),
    Obstacle.WEIGHTS: "the next trial could carry any weight. Sample without weights",
    Obstacle.CROSSED: (
        "clusters and scenarios are crossed, so no unit is independent of the earlier ones."
        " Hold one of the two fixed by giving it as `task`"
    ),
}


def units_spent(study: Study) -> dict[str, int]:
    """How much of the budget each candidate has used."""
    units = dict.fromkeys(study.candidates, 0)
    for fit in study.fits.values():
        for name, design in fit.designs.items():
            units[name] = max(units[name], spent(design), _units_run(design, bool(study.table.run)))
    return units


def _units_run(design: Design, blanks_were_run: bool) -> int:
    """Also those that gave no value. In a log kept by hand, a blank row may be yet to run."""
    whole = design.whole()
    if len(design) == len(whole) or (len(whole) == 1 and not blanks_were_run):
        return 0  # A single such row may only stand for a candidate that has no trials.
    ran = (whole.sums.rows > 0) | (whole.sums.empty == 0) | blanks_were_run
    labels = [codes[ran] for codes in (whole.scenario, whole.cluster) if codes is not None]
    return min((len(np.unique(codes)) for codes in labels), default=int(ran.sum()))


def check_budget(study: Study) -> None:
    budget = study.options.budget
    name, units = max(units_spent(study).items(), key=lambda item: item[1])
    if budget is not None and units > budget:
        whose = f"{name} has" if len(study.candidates) > 1 else "there are"
        raise InputError(
            f"`budget` is {budget:,}, but {whose} {units:,} {unit(study)}s. Its error rate is used"
            f" up, so there is no verdict beyond it. Judge the first {budget:,} alone, choosing"
            " them with `where`; or start a new study with a larger budget. If nobody has looked"
            f" at these trials yet, any budget of {units:,} or more will do."
        )


def out_of_reach(study: Study) -> Iterator[str]:
    """A sentence for each requirement that no record could meet within the budget."""
    # A pick must meet its requirements at a level that allows for the number of candidates.
    alpha = study.alpha / (len(study.candidates) if study.objectives else 1)
    budget = study.options.budget or 0
    for requirement in study.table.requirements if budget else ():
        fit = study.fits[requirement.metric]
        if not -math.inf < (log_chance := log_chance_of_flawless_unit(fit, requirement)) < 0:
            continue
        least = _flawless_budget(log_chance, alpha, studentized=not fit.measure.counts_events)
        if least > budget:
            yield (
                f"Even a flawless record cannot meet `{requirement.text}` within the budget of"
                f" {budget:,}. That takes a budget of {least:,} or more."
            )


def _flawless_budget(log_chance: float, alpha: float, studentized: bool) -> int:
    """The least budget at whose end a flawless record rules out a limit."""
    budget = math.ceil(math.log(alpha) / log_chance)
    while True:
        needed = math.log(Boundary(budget, studentized).level(alpha, budget)) / log_chance
        if budget >= needed:
            return budget
        budget = math.ceil(needed)


def log_chance_of_flawless_unit(fit: Fit, requirement: Requirement) -> float:
    """Were the truth right at the limit. NaN where no record is flawless."""
    measure, limit, below = fit.measure, requirement.limit, requirement.below
    designs = [design for design in fit.designs.values() if len(design)]
    if requirement.scale or fit.absolute or not designs:
        return math.nan
    if measure.kind == "rate":
        exposure = max(design.sums.x.sum() / spent(design) for design in designs)
        return -limit * exposure if below else math.nan
    if measure.statistic in ("median", "quantile"):
        share = measure.share or 0.5
        return math.log(share if below else 1 - share)
    span = (0, 1) if measure.counts_trials else measure.span
    if measure.statistic or span is None or not span[0] < limit < span[1]:
        return math.nan
    return math.log(abs(span[below] - limit) / (span[1] - span[0]))


def open_ended(study: Study, fit: Fit) -> Iterator[str]:
    """Caveats for `sequential` without a budget."""
    text = fit.measure.text
    if found := obstacle(fit):
        yield (
            f"`{text}` gets no sequential verdict, and its interval holds for a single look"
            f" only: {_REASONS[found]}, or give a `budget`."
        )
    elif fit.measure.per_exposure and (study.options.scenario or study.options.cluster):
        yield (
            f"Sequential bounds on `{text}` allow for the spread between units that has been"
            " seen so far, so they are approximate while units are few. For a guarantee, use"
            " the probability that a unit has any event."
        )
