"""Which candidates differ on a metric, and which could still be best? Verdicts hold jointly."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from trialwise.inference.claims import equivalence
from trialwise.inference.fit import Fit
from trialwise.inference.multiplicity import holm, letters
from trialwise.study.study import Study
from trialwise.threads import in_threads

MOST_IN_PAIRS = 50
"""Above this many candidates, each is compared with the leader alone."""
_MOST_PAIRS = 15_000
"""So it is too above this many pairs, over all metrics."""

Pair = tuple[str, str]
Key = TypeVar("Key")


class PairTest(NamedTuple):
    """What one pair shows, before allowing for the others."""

    difference: float = math.nan
    p_value: float = math.nan
    equivalent: bool = False
    likely_equivalent: bool = False


@dataclass(frozen=True)
class Comparison:
    """The verdict on one pair of candidates."""

    test: PairTest
    verdict: str
    p_value: float
    """Adjusted by Holm's method."""
    step_alpha: float
    """The two-sided level of its step in that method."""
    alpha: float
    """The level of the strictest step."""


@dataclass(frozen=True)
class Ranking:
    """The candidates on one metric."""

    order: list[str]
    """Best estimate first."""
    listed: dict[Pair, Comparison]
    groups: dict[str, str]
    ranks: dict[str, tuple[int, int]]
    """The best and worst rank that the verdicts leave open."""

    @property
    def contenders(self) -> set[str]:
        """Those that could still be best."""
        return {name for name, (best, _) in self.ranks.items() if best == 1}


def rank(study: Study, fit: Fit, among: Sequence[str] | None = None) -> Ranking:
    """Compare all pairs of candidates, or each with the baseline or the leader."""
    sign = -1 if fit.measure.maximize else 1
    values = {name: sign * fit.estimates[name].value for name in among or fit.estimates}
    order = sorted(values, key=lambda name: math.inf if math.isnan(values[name]) else values[name])

    def judge(pairs: list[Pair], family: int) -> dict[Pair, Comparison]:
        return judge_pairs(study, {pair: (fit, pair) for pair in pairs}, family)

    family = math.comb(len(order), 2)
    few = len(order) <= MOST_IN_PAIRS and family * len(study.objectives) <= _MOST_PAIRS
    pairs = list(itertools.combinations(order, 2)) if few else [(a, order[0]) for a in order[1:]]
    # The leader is chosen by the data, so comparing with it is as bold as comparing all pairs.
    every = listed = judge(pairs, family)
    if (baseline := study.baseline) is not None and baseline in values:
        listed = judge([(a, baseline) for a in order if a != baseline], len(order) - 1)
    wins = {
        pair if comparison.verdict == "better" else pair[::-1]
        for pair, comparison in [*every.items(), *listed.items()]
        if comparison.verdict in ("better", "worse")
    }
    scored = [name for name in order if not math.isnan(values[name])]
    ranks = _ranks(scored, wins, _beaten(every, sign, contender_alpha(study, len(scored))))
    if few:
        apart = np.array([[(a, b) in wins or (b, a) in wins for b in scored] for a in scored], bool)
        groups = dict(zip(scored, letters(apart), strict=True))
    else:
        groups = {name: "a" for name, (best, _) in ranks.items() if best == 1}
    return Ranking(order, listed, groups, ranks)


def contender_alpha(study: Study, candidates: int) -> float:
    """The one-sided level at which the true best survives all its tests (Gupta, 1965)."""
    return study.alpha / max(candidates - 1, 2)


def judge_pairs(
    study: Study, pairs: Mapping[Key, tuple[Fit, Pair]], family: int
) -> dict[Key, Comparison]:
    """Verdicts on one metric that hold jointly. `family` also counts the tests not made."""
    options, strict = study.options, study.alpha / max(family, 1)

    def test(item: tuple[Fit, Pair]) -> PairTest:
        fit, pair = item
        if (contrast := fit.contrast(*pair)) is None or not contrast.trusted:
            return PairTest()
        margin = options.margin.get(fit.measure.text, 0)
        within = equivalence(fit, contrast, margin, strict, options.assume_typical)
        return PairTest(contrast.difference, contrast.p_value, *within)

    longest = max((fit.longest for fit, _ in pairs.values()), default=0)
    tests = in_threads(test, pairs.values(), longest)
    steps = (array.tolist() for array in holm([t.p_value for t in tests], study.alpha, family))
    judged = {}
    for (key, (fit, _)), found, p, level in zip(pairs.items(), tests, *steps, strict=True):
        verdict = "equivalent" if found.equivalent else "undecided"
        if p <= study.alpha and not found.equivalent:
            verdict = "better" if (found.difference > 0) == fit.measure.maximize else "worse"
        judged[key] = Comparison(found, verdict, p, level, strict)
    return judged


def _beaten(comparisons: dict[Pair, Comparison], sign: int, alpha: float) -> set[str]:
    """Those that a one-sided test shows not to be the best."""
    return {
        pair[sign * comparison.test.difference < 0]
        for pair, comparison in comparisons.items()
        if not comparison.test.equivalent and comparison.test.p_value <= 2 * alpha
    }


def _ranks(scored: list[str], wins: set[Pair], beaten: set[str]) -> dict[str, tuple[int, int]]:
    won, lost = (Counter(pair[side] for pair in wins) for side in (0, 1))
    ranks = {n: (1 + max(lost[n], n in beaten), len(scored) - won[n]) for n in scored}
    # On unlike scenarios, wins can go round in a circle. They then rule nobody out.
    if not (left := [name for name, (best, _) in ranks.items() if best == 1]):
        return {name: (1, len(scored)) for name in scored}
    ranks = {name: (best, max(best, worst)) for name, (best, worst) in ranks.items()}
    return ranks | {left[0]: (1, 1)} if len(left) == 1 else ranks
