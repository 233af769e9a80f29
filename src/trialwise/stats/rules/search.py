"""Search for short rules under which a metric is worse.

A rule's score is its log-likelihood ratio against one common rate, less the cost of naming its
terms (Kulldorff's scan statistic with a description-length penalty). The search only proposes:
it is greedy and it overfits, so its rules must be confirmed on other units.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from trialwise.broadcast import inner
from trialwise.metrics import Kind
from trialwise.stats.arrays import Floats, Indices, Mask, constant_within
from trialwise.stats.rules.pairs import telling_pair
from trialwise.stats.rules.terms import Condition, Rule, Term, in_order, matches

MOST_RULES = 3
"""For one candidate and metric."""
MOST_TERMS = 3
"""In one rule, so that a person can read it."""
_STARTS = 3
"""The best single terms, from each of which a rule is grown."""
_SEARCHED_ROWS = 40_000
"""A large table is sampled down to at most twice as many rows."""
_FURTHER_TERM_COST = 1.5
"""Taken from a rule's score for each term after the first, so that short rules win."""
_FURTHER_TERM_DISCOUNT = 0.95
"""However large the table, a term must add about a twentieth to earn its place."""
_FIRST_RULE_ALLOWANCE = 2.0
"""The first rule is proposed down to this score below 0: a failed test claims nothing."""


@dataclass(frozen=True)
class SearchRows:
    """Rows of one candidate, whose metric is sum(weight * y) / sum(weight * x)."""

    rows: Indices
    """Positions in the bins of a `Condition`."""
    y: Floats
    x: Floats
    weight: Floats
    unit: Indices | None
    """Rows with the same code are not independent."""

    def __getitem__(self, keep: Mask) -> Self:
        at = np.flatnonzero(keep)
        unit = None if self.unit is None else self.unit[at]
        return type(self)(self.rows[at], self.y[at], self.x[at], self.weight[at], unit)

    @property
    def value(self) -> float:
        return inner(self.weight, self.y) / inner(self.weight, self.x)

    @property
    def residuals(self) -> Floats:
        return self.weight * (self.y - self.value * self.x) / inner(self.weight, self.x)

    @property
    def vary(self) -> bool:
        """Whether some rows are worse than others, by more than rounding."""
        return len(self.y) > 1 and bool(np.linalg.norm(self.residuals) > 1e-15 * abs(self.value))


def propose(
    trials: SearchRows,
    conditions: Sequence[Condition],
    kind: Kind,
    maximize: bool,
    rng: np.random.Generator,
    by_pairs: bool = False,
) -> list[Rule]:
    """The best rule, then the best among the rows that it leaves, and so on.

    `by_pairs` also starts from the strongest pair of conditions, which may show nothing singly.
    """
    rules: list[Rule] = []
    left = trials
    for attempt in range(MOST_RULES):
        if not (conditions and left.vary):
            break
        search = _Search(_thinned(_winsorized(left), rng), conditions, kind, maximize)
        score, rule = search.best(by_pairs)
        if score <= (0 if attempt else -_FIRST_RULE_ALLOWANCE):
            break
        if not any(_widens(rule, earlier, trials.rows) for earlier in rules):
            rules.append(rule)
        left = left[~matches(rule, left.rows)]
    return rules


def _widens(rule: Rule, earlier: Rule, rows: Indices) -> bool:
    """Whether a rule names nothing new, and takes in most of an earlier one."""
    if not {term.condition for term in rule} <= {term.condition for term in earlier}:
        return False
    return bool(matches(rule, rows[matches(earlier, rows)]).mean() > 0.5)


def _winsorized(trials: SearchRows) -> SearchRows:
    """Cap each row's influence at the fifth largest, or one outlier would be a rule."""
    sizes = np.abs(trials.residuals)
    nonzero = sizes[sizes > 0]
    cap = np.partition(nonzero, -5)[-5] if len(nonzero) > 5 else sizes.max()
    return replace(trials, weight=trials.weight * cap / np.maximum(sizes, cap))


def _thinned(trials: SearchRows, rng: np.random.Generator) -> SearchRows:
    """A reweighted sample of a large table that keeps its rare outcomes."""
    if len(trials.y) <= 2 * _SEARCHED_ROWS:
        return trials
    sizes, mass = np.abs(trials.residuals), trials.weight * trials.x
    chance = np.minimum(_SEARCHED_ROWS * (sizes / sizes.sum() + mass / mass.sum()), 1)
    return replace(trials, weight=trials.weight / chance)[rng.random(len(chance)) < chance]


class _Search:
    """Hill climbing over rules. A step adds, drops or exchanges one term."""

    def __init__(
        self, trials: SearchRows, conditions: Sequence[Condition], kind: Kind, maximize: bool
    ):
        self.rows, self.kind, self.worse = trials.rows, kind, -1 if maximize else 1
        self.bins = {condition: condition.bins[trials.rows] for condition in conditions}
        self.value = trials.value
        mass = trials.weight * trials.x
        self.mass, self.excess = mass / mass.sum(), trials.residuals
        self.noise = float(self.excess @ self.excess)
        self.costs = {
            condition: (np.log(len(conditions)) + condition.costs) * inflation
            for condition, inflation in zip(
                conditions, self._design_effects(trials.unit), strict=True
            )
        }
        self.scores: dict[Rule, float] = {}
        self.extensions: dict[Rule, list[Rule]] = {}

    def best(self, by_pairs: bool) -> tuple[float, Rule]:
        starts = self._extend(frozenset())[:_STARTS]
        if by_pairs and len(self.bins) > 1:
            starts[_STARTS - 1 :] = self._halves(
                telling_pair([*self.bins], self.rows, self.excess)[0]
            )
        rule = max(map(self._climb, starts), key=self._score)
        return self._score(rule), rule

    def _halves(self, condition: Condition) -> list[Rule]:
        """The two terms that come closest to holding for half of the rows."""
        mass = np.bincount(self.bins[condition], self.mass, condition.covers.shape[1])
        nearest = np.argsort(abs(condition.covers @ mass - 0.5), kind="stable")[:2]
        return [frozenset({Term(condition, int(index))}) for index in nearest]

    def _climb(self, rule: Rule) -> Rule:
        while True:
            shorter = [rule - {term} for term in in_order(rule) if len(rule) > 1]
            bases = shorter + [rule] * (len(rule) < MOST_TERMS)
            steps = [rule, *shorter, *(self._extend(base)[0] for base in bases)]
            if (best := max(steps, key=self._score)) == rule:
                return rule
            rule = best

    def _extend(self, rule: Rule) -> list[Rule]:
        """The rule with the best further term of each condition, best first."""
        if rule not in self.extensions:
            at = np.flatnonzero(matches(rule, self.rows))
            excess, mass = self.excess[at], self.mass[at]
            sums, found = [], []
            for condition, all_bins in self.bins.items():
                bins, count = all_bins.take(at).astype(np.intp), condition.covers.shape[1]
                sums.append(
                    [condition.covers @ np.bincount(bins, v, count) for v in (excess, mass)]
                )
            excesses, shares = np.hstack(sums)
            ends = np.cumsum([len(costs) for costs in self.costs.values()])
            gains = np.split(self._gain(excesses, shares, len(rule) + 1), ends)
            for (condition, costs), own in zip(self.costs.items(), gains, strict=False):
                scores = own - costs
                found.append((scores.max(), rule | {Term(condition, int(scores.argmax()))}))
            self.extensions[rule] = [rule for _, rule in sorted(found, key=lambda pair: -pair[0])]
        return self.extensions[rule]

    def _score(self, rule: Rule) -> float:
        if rule not in self.scores:
            inside = matches(rule, self.rows)
            gain = self._gain(self.excess @ inside, self.mass @ inside, len(rule))
            cost = sum(self.costs[term.condition][term.index] for term in in_order(rule))
            self.scores[rule] = float(gain - cost - _FURTHER_TERM_COST * (len(rule) - 1))
        return self.scores[rule]

    def _gain(self, excess: Floats, share: Floats, terms: int) -> Floats:
        """The quasi-likelihood ratio of parting this share of the trials from the rest."""
        useful = (self.worse * excess > 0) & (share < 1 - 1e-9)
        excess, share = np.where(useful, excess, 0), np.where(useful, share, 0.5)
        rest = np.maximum(1 - share, 1e-9)
        gain = share * self._deviance(excess / share) + rest * self._deviance(-excess / rest)
        return np.where(useful, gain / self.noise * _FURTHER_TERM_DISCOUNT ** (terms - 1), -np.inf)

    def _deviance(self, shift: Floats) -> Floats:
        """KL divergence from the common value, scaled to be shift ** 2 / 2 for small shifts."""
        value = self.value
        if self.kind == "rate":
            return np.asarray(value * special.kl_div(np.maximum(value + shift, 0), value))
        if self.kind == "probability":
            moved = np.clip(value + shift, 0, 1)
            divergence = special.kl_div(moved, value) + special.kl_div(1 - moved, 1 - value)
            return np.asarray(value * (1 - value) * divergence)
        return shift**2 / 2

    def _design_effects(self, unit: Indices | None) -> list[float]:
        """The variance inflation of each condition, which is larger if it varies only by unit."""
        if unit is None:
            return [1.0] * len(self.bins)
        totals = np.bincount(unit, self.excess)
        between = max(float(totals @ totals) / self.noise, 1)
        return [between if constant_within(bins, unit) else 1 for bins in self.bins.values()]
