"""Where does a candidate fail? Rules are found on some units and confirmed on the others."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trialwise.broadcast import renumber
from trialwise.formulas import ColumnNames
from trialwise.metrics import Measure
from trialwise.stats.arrays import Indices, Mask, constant_within
from trialwise.stats.rules.holdout import FEWEST_UNITS, hold_out
from trialwise.stats.rules.search import SearchRows, propose
from trialwise.stats.rules.terms import Condition, Rule, matches
from trialwise.study.analysis import frame
from trialwise.study.conditions import spell, usable_conditions
from trialwise.study.confirmation import UNIT_ROLES, confirm
from trialwise.study.study import Answer, Study
from trialwise.study.worst import directed_measures, trial_names, worst_trials
from trialwise.tables.trials import Trials


@dataclass(frozen=True)
class _Proposal:
    """Unconfirmed rules for one candidate and metric, and the rows to test them on."""

    measure: Measure
    rules: list[Rule]
    candidate: str
    trials: Trials
    """Those of the candidate's that have a value, with this metric alone."""
    rows: Indices
    """Their positions in the table."""
    held_out: Mask
    """Which of them the search has not seen."""
    untested: list[str]
    """Conditions that vary only between units of a kind that is too scarce to hold any out."""


def answer(study: Study) -> Answer:
    """Confirmed rules. The chance that any is false, over the whole study, is at most 1 - level."""
    if not study.options.conditions:
        return Answer()
    conditions, caveats = usable_conditions(study)
    if not conditions:
        return Answer(caveats=caveats)
    rng, proposals, too_few_units = np.random.default_rng(study.options.rng), [], []
    for index, measure in _searched_measures(study):
        others = [condition for condition in conditions if condition.name not in measure.columns]
        trials = replace(study.table.trials.select(index), details=None)
        valued = np.flatnonzero(~np.isnan(trials.outcomes[0].y))
        candidate = trials.codes("candidate")[valued]
        groups = np.split(
            valued[np.argsort(candidate, kind="stable")], np.bincount(candidate).cumsum()
        )
        for name, rows in zip(study.candidates, groups, strict=False):
            if not len(rows):
                continue
            if proposal := _search(name, trials.take(rows), rows, measure, others, rng):
                proposals.append(proposal)
            else:
                too_few_units.append(name)
    alpha = study.alpha / max(sum(len(proposal.rules) for proposal in proposals), 1)
    found = [row for proposal in proposals for row in _confirmed(study, proposal, alpha)]
    caveats += [
        f"The failure search left out `{name}` where it differs only between a few clusters or "
        f"scenarios. It takes {FEWEST_UNITS} of them to confirm a rule."
        for name in dict.fromkeys(name for proposal in proposals for name in proposal.untested)
    ]
    if too_few_units:
        caveats.append(_too_few_caveat(study, list(dict.fromkeys(too_few_units))))
    return Answer({"failures": frame("failures", found)}, caveats)


def _searched_measures(study: Study) -> list[tuple[int, Measure]]:
    """The metrics by position. A statistic is replaced by the mean of its values."""
    targets = {}
    for index, measure in directed_measures(study):
        if measure.kind == "statistic":
            text = re.sub(r"^[^(]*", "mean", measure.text)
            text = re.sub(r",[^,()]*\)", ")", text) if measure.share else text
            measure = replace(measure, text=text, kind="mean")
        targets[measure.text] = index, measure
    return list(targets.values())


def _search(
    candidate: str,
    trials: Trials,
    rows: Indices,
    measure: Measure,
    conditions: list[Condition],
    rng: np.random.Generator,
) -> _Proposal | None:
    """Hold some units out and propose rules from the rest; None if the units are too few."""
    units = {
        kind: renumber(trials.keys[kind]).astype(np.intp)
        for kind in UNIT_ROLES
        if kind in trials.keys
    }
    if (parts := hold_out(len(trials), units, rng)) is None:
        return None
    untested = [
        condition.name
        for condition in conditions
        if any(constant_within(condition.bins[rows], unit) for unit in parts.shared.values())
    ]
    testable = [condition for condition in conditions if condition.name not in untested]
    y, x, weight = trials.outcomes[0].y, trials.outcomes[0].sizes, trials.weights
    searched = SearchRows(rows, y, x, weight, parts.unit)[parts.search & (weight * x > 0)]
    rules = propose(searched, testable, measure.kind, bool(measure.maximize), rng)
    trials = trials.relabel(**dict.fromkeys(parts.shared))
    return _Proposal(measure, rules, candidate, trials, rows, parts.confirm, untested)


def _confirmed(study: Study, proposal: _Proposal, alpha: float) -> Iterator[dict[str, Any]]:
    """A row for each rule that holds out of sample, also among trials that earlier rules leave."""
    trials, measure, rows, held_out = (
        proposal.trials,
        proposal.measure,
        proposal.rows,
        proposal.held_out,
    )
    explained = np.zeros(len(rows), bool)
    for rule in proposal.rules:
        inside = matches(rule, rows)
        contrast = confirm(trials, measure, inside, held_out, alpha)
        if contrast is None:
            continue
        if explained.any() and not confirm(trials, measure, inside, held_out & ~explained, alpha):
            continue
        explained |= inside
        low, high = contrast.a.interval(study.options.level, study.options.interval)
        there = replace(
            study.table.trials.take(rows[inside]),
            outcomes=[trials.outcomes[0].take(np.flatnonzero(inside))],
        )
        yield {
            "candidate": proposal.candidate,
            "metric": measure.text,
            "rule": spell(rule, ColumnNames(study.table.columns)),
            "inside": contrast.a.value,
            "low": low,
            "high": high,
            "outside": contrast.b.value,
            "n": contrast.a.n,
            "examples": trial_names(worst_trials(there, measure)).to_list(),
        }


def _too_few_caveat(study: Study, names: list[str]) -> str:
    who = names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more"
    remedy = "Run more"
    if study.options.cluster:
        remedy += ", or leave out `cluster` for rules that hold of these clusters alone"
    return (
        f"No failure rules were sought{f' for {who}' * (len(study.candidates) > 1)}: under "
        f"{FEWEST_UNITS} independent units are too few to hold any out. {remedy}."
    )
