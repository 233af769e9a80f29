"""Which candidate to ship, and what to expect of it once the luck of winning is taken out."""

import math
from dataclasses import dataclass

import numpy as np

from trialwise.formulas import ColumnNames
from trialwise.grammar import parse_sum
from trialwise.inference.selection import voting
from trialwise.inference.selection.folds import fold_metrics
from trialwise.metrics import Requirement
from trialwise.stats.arrays import Floats, Mask
from trialwise.study.analysis import frame
from trialwise.study.comparisons import more
from trialwise.study.judgement import Judgement
from trialwise.study.qualifying import judge_for_pick
from trialwise.study.ranking import Ranking
from trialwise.study.requirements import growth_needed
from trialwise.study.rivals import joined, standing
from trialwise.study.rows import SelectionRow
from trialwise.study.study import Answer, Study
from trialwise.words import plural

_FEWEST_UNITS = 3
"""For a held-out score: two to choose on, and one to score on."""
_NO_WINNER = SelectionRow(
    winner=False, provisional=False, rivals=[], to_run=[], lacks=[], qualified=[]
)


@dataclass(frozen=True)
class _Score:
    """What to pick by: a metric or a weighted sum, as the user wrote it."""

    text: str
    terms: dict[str, float]
    sign: float
    """1 if higher is better, else -1."""

    @classmethod
    def of(cls, study: Study) -> "_Score":
        first = study.objectives[0]
        turned = study.table.pick or {first.text: 1.0 if first.maximize else -1.0}
        text, factor = next(iter(turned.items()))
        if len(turned) == 1:
            return cls(text, {text: 1.0}, np.sign(factor))
        text = str(study.options.pick)
        written = parse_sum(text, list(study.fits), ColumnNames(study.table.columns))
        sign = np.sign(factor * next(iter(written.values())))
        return cls(text, {metric: sign * k for metric, k in turned.items()}, sign)

    @property
    def turned(self) -> dict[str, float]:
        """The terms, turned so that higher is better."""
        return {metric: self.sign * factor for metric, factor in self.terms.items()}

    def total(self, values: dict[str, Floats]) -> Floats:
        with np.errstate(invalid="ignore"):  # infinite quantiles may cancel
            return np.asarray(sum(k * values[metric] for metric, k in self.terms.items()))


def answer(study: Study, rankings: dict[str, Ranking], alpha: float) -> Answer:
    """The best candidate that meets the requirements at alpha, and the held-out score of that."""
    if len(study.candidates) < 2 or not study.objectives:
        return Answer()
    score, names = _Score.of(study), study.candidates
    values = {text: _values(study, text) for text in study.fits}
    totals = score.total(values)
    judged = [[judge_for_pick(study, n, r, alpha) for r in study.table.requirements] for n in names]
    qualifies = np.array([all(case.verdict == "met" for case in cases) for cases in judged])
    # The estimate of one that was dropped is of the early scenarios alone, which may be easier.
    is_left = ~np.isin(names, [*study.fits[next(iter(score.terms))].stopped])
    tied = np.flatnonzero(voting.leaders(score.sign * totals, qualifies & is_left)).tolist()
    if not tied:
        return _no_pick(study, score, judged, totals, alpha)

    fit = study.fits[next(iter(score.terms))]
    sizes = np.array([study.size(fit, name) for name in names])
    others = [np.nan_to_num(values[m.text]) * (1 if m.maximize else -1) for m in study.objectives]
    best = max(tied, key=lambda i: (sizes[i], *(other[i] for other in others)))
    draws = score.sign * score.total({text: study.draws[text].values for text in score.terms})
    eligible = [names[i] for i in np.flatnonzero(qualifies & ~np.isnan(totals))]
    found = standing(study, names[best], eligible, score.turned, draws, rankings)
    if found is None:
        unlinked = {"metric": score.text, **_NO_WINNER, "qualified": eligible}
        return Answer({"selection": frame("selection", [unlinked])})
    low, high = _interval(study, score, best)
    row: SelectionRow = {
        "pick": names[best],
        "metric": score.text,
        "apparent": totals[best],
        **found.row,
    }
    row |= {"low": totals[best] + low, "high": totals[best] + high}
    row |= {"lacks": [], "qualified": eligible}
    caveats = found.caveats + _passed_over(
        study, score, judged, score.sign * (totals - totals[best])
    )
    # Ties and too few units are to be expected while a budget lasts.
    is_early = bool(study.options.budget) and study.can_forecast(fit, names[best])
    if len(tied) > 1 and not is_early:
        caveats.append(
            f"{len(tied)} candidates tie on `{score.text}`. {names[best]} is put first, going by "
            "the amount of testing, then other metrics, then the name. Break the tie with `pick`."
        )
    units = min(study.fits[metric].estimates[names[best]].units for metric in score.terms)
    if units >= _FEWEST_UNITS:
        row["held_out"], shares = _cross_validate(study, score, judged, sizes)
        row["stability"] = shares[best]
    elif not is_early:
        caveats.append(
            f"The pick has no held-out score: {names[best]} has {units} independent "
            f"{plural('unit', units)}, too few to hold any out. It takes {_FEWEST_UNITS}."
        )
    return Answer({"selection": frame("selection", [row])}, caveats)


def _values(study: Study, metric: str) -> Floats:
    return np.array([study.fits[metric].estimates[name].value for name in study.candidates])


def _clears(values: Floats, requirement: Requirement) -> Mask:
    """A value on the limit passes here, so that the baseline stays until another beats it."""
    return values <= requirement.limit if requirement.below else values >= requirement.limit


def _cross_validate(
    study: Study, score: _Score, judged: list[list[Judgement]], sizes: Floats
) -> tuple[float, Floats]:
    """The rule's score on held-out units, and the share of splits that chose each candidate."""
    metrics = [*score.terms, *(r.metric for r in study.table.requirements)]
    rng = np.random.default_rng(study.options.rng)
    folded = fold_metrics({m: study.fits[m] for m in metrics}, lambda m: study.draws[m], rng)
    merits = score.sign * score.total({m: folded[m].chosen_on for m in score.terms})
    allowed = np.ones(merits.shape, bool)
    for cases in zip(*judged, strict=True):
        allowed &= _clears_in_folds(study, cases, folded[cases[0].requirement.metric].chosen_on)
    vote = voting.votes(merits, allowed, sizes)
    held = {m: voting.held_out(vote, folded[m]) for m in score.terms}
    for metric, value in held.items():
        if (measure := study.fits[metric].measure).counts_events:
            held[metric] = np.clip(value, 0, 1 if measure.counts_trials else math.inf)
    return sum(k * held[m] for m, k in score.terms.items()), vote.mean(axis=1)


def _clears_in_folds(study: Study, cases: tuple[Judgement, ...], observed: Floats) -> Mask:
    """Whether the observed value clears the limit by as much as the final pick has to.

    Without that room, folds would choose and score candidates that the rule never picks.
    """
    requirement = cases[0].requirement
    if requirement.scale:
        assert study.baseline is not None
        observed = observed - requirement.scale * observed[study.candidates.index(study.baseline)]
    estimates = study.fits[requirement.metric].estimates
    values = (c.value if requirement.scale else estimates[c.candidate].value for c in cases)
    room = [
        math.nan if case.verdict == "violated" else case.bound - value
        for case, value in zip(cases, values, strict=True)
    ]
    return _clears(observed + np.array(room)[:, None], requirement)


def _interval(study: Study, score: _Score, index: int) -> tuple[float, float]:
    """How far the pick's interval reaches each way, at a level that covers every candidate."""
    level, name = 1 - study.alpha / len(study.candidates), study.candidates[index]
    reaches = []
    for metric, factor in score.terms.items():
        estimate = study.fits[metric].estimates[name]
        ends = np.array(estimate.interval(level, study.options.interval)) - estimate.value
        reaches.append(ends * factor if factor > 0 else ends[::-1] * factor)
    if len(reaches) == 1 or not np.isfinite(reaches).all():
        low, high = np.sum(reaches, axis=0)
        return low, high
    errors = [np.sign(k) * study.draws[m].normal_scores(index) for m, k in score.terms.items()]
    low, high = joined(np.array(reaches), errors)
    return -low, high


def _passed_over(
    study: Study, score: _Score, judged: list[list[Judgement]], lead: Floats
) -> list[str]:
    """Name the best candidate that more testing could turn into the pick."""
    hopeful = np.array([all(case.verdict != "violated" for case in cases) for cases in judged])
    if not (ahead := np.flatnonzero(voting.leaders(lead, hopeful & (lead > 0)))).size:
        return []
    unmet = [case.requirement.text for case in judged[ahead[0]] if case.verdict != "met"]
    return [
        f"{study.candidates[ahead[0]]} does better than the pick on `{score.text}`, but is not "
        f"shown to meet `{text}` once the number of candidates is allowed for. More trials of it "
        "could change the pick."
        for text in unmet[:1]
    ]


def _no_pick(
    study: Study, score: _Score, judged: list[list[Judgement]], totals: Floats, alpha: float
) -> Answer:
    """The closest has the fewest violations, then the fewest unmet, then the least shortfall."""
    scored = np.flatnonzero(~np.isnan(totals)).tolist()
    if not scored:
        return Answer(caveats=[f"No candidate has a value of `{score.text}`, so none is picked."])
    gaps = np.array([[_shortfall(case) for case in cases] for cases in judged])
    gaps /= np.where(np.isfinite(gaps) & (gaps > 0), gaps, np.finfo(float).tiny).max(axis=0)

    def distance(index: int) -> tuple[float, ...]:
        verdicts = [case.verdict for case in judged[index]]
        counts = verdicts.count("violated"), -verdicts.count("met")
        return (*counts, gaps[index].sum(), -score.sign * totals[index])

    closest = min(scored, key=distance)
    name, unmet = study.candidates[closest], [c for c in judged[closest] if c.verdict != "met"]
    lacks = [case.requirement.text for case in unmet]
    row = {"metric": score.text, **_NO_WINNER, "closest": name, "lacks": lacks}
    if unmet and all(case.looks_met for case in unmet):
        growth = float(np.max([growth_needed(study, case, alpha) for case in unmet]))
        row |= more(study, study.fits[next(iter(score.terms))], name, growth)
    return Answer({"selection": frame("selection", [row])})


def _shortfall(case: Judgement) -> float:
    if case.verdict == "met":
        return 0.0
    gap = abs((case.value if case.verdict == "violated" else case.bound) - case.requirement.limit)
    return math.inf if math.isnan(gap) else gap
