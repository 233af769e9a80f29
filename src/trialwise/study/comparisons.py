"""How far apart are two candidates, and what would settle an open comparison?"""

import math
from typing import Any

import numpy as np

from trialwise.broadcast import inner, total
from trialwise.inference.claims import Claim, within_margin
from trialwise.inference.contrasts.contrast import Contrast
from trialwise.inference.contrasts.mantel_haenszel import matching
from trialwise.inference.contrasts.t_test import TTest
from trialwise.inference.draws import joint_draws
from trialwise.inference.estimate import Mean
from trialwise.inference.fit import Fit
from trialwise.study.analysis import frame
from trialwise.study.ranking import Comparison, Pair, Ranking
from trialwise.study.scope import unit
from trialwise.study.study import Answer, Study


def answer(study: Study, rankings: dict[str, Ranking]) -> Answer:
    rows, unmatched, confounded = [], [], []
    for text, ranking in rankings.items():
        fit = study.fits[text]
        for (a, b), comparison in ranking.listed.items():
            row = {"metric": text, "a": a, "b": b, "n": 0, "verdict": comparison.verdict}
            row["likely_equivalent"] = comparison.test.likely_equivalent
            if (contrast := fit.contrast(a, b)) is not None:
                row |= _figures(study, fit, (a, b), contrast, comparison)
                if abs(matching(contrast).shift) > 2 * contrast.error > 0:
                    confounded.append((a, b, text))
            elif fit.estimates[a].n and fit.estimates[b].n and not fit.measure.conditional:
                unmatched.append((a, b))
            rows.append(row)
    caveats = [
        f"{a} and {b} have no scenario or task in common, so they cannot be compared. Run them on"
        " the same ones; or, if each drew its own at random from one pool, give that column as"
        " `cluster`."
        for a, b in unmatched[:1]
    ]
    caveats += [
        f"{a} and {b} spread their exposure differently over the {unit(study)}s, which may explain"
        f" a gap in `{text}`. Their comparison allows for that, but their estimates do not. Give"
        " both the same exposure in each."
        for a, b, text in confounded[:1]
    ]
    return Answer({"comparisons": frame("comparisons", rows)}, caveats)


def growth_to_settle(study: Study, fit: Fit, name: str, contrast: Contrast, alpha: float) -> float:
    """The factor on the trials of `name`, for a comparison at this two-sided level.

    They show the difference as it stands, or that it is within the margin: whichever takes fewer.
    The other side is to get as many more.
    """
    if not (study.can_forecast(fit, name) and contrast.known and contrast.trusted):
        return math.nan
    margin, size = study.options.margin.get(fit.measure.text, 0), study.size(fit, name)
    apart = Claim(contrast, 0, below=contrast.difference < 0, ordinary=True)
    ways = [apart.growth_needed(alpha / 2, size)]
    if abs(contrast.difference) < margin:
        claims = within_margin(fit, contrast, margin, study.options.assume_typical)
        ways.append(float(np.max([claim.growth_needed(alpha, size) for claim in claims])))
    growth = min((way for way in ways if not math.isnan(way)), default=math.nan)
    if contrast.paired:
        return growth
    sides = contrast.a.single_look(), contrast.b.single_look()
    a, b = (total(e.design.sums.x) if e.design.independent_rows else e.units for e in sides)
    # Few events say little of a unit's variance, so counts are taken to share one.
    means = all(isinstance(side, Mean) for side in sides)
    of_a, of_b = (sides[0].error ** 2 * a, sides[1].error ** 2 * b) if means else (1, 1)
    # Adding m to each must give the same variance: of_a / (a + m) + of_b / (b + m) = wanted.
    wanted = (of_a / a + of_b / b) / growth
    linear, constant = a + b - (of_a + of_b) / wanted, a * b * (1 - growth)
    added = math.sqrt(linear**2 / 4 - constant) - linear / 2
    return 1 + added / (a if sides[0].design.candidate == name else b)


def more(study: Study, fit: Fit, name: str, growth: float) -> Any:
    """The columns that say what a candidate must add to grow by this factor."""
    if math.isnan(growth):
        return {}
    size, units = study.size(fit, name), fit.own[name].units
    whole = np.ceil((growth - 1) * np.array([size, units]) - 1e-6)
    needed = float(whole[0]) if size.is_integer() else (growth - 1) * size
    return {"needed": needed, "needed_units": int(min(whole[1], 1e18))}


def _figures(
    study: Study, fit: Fit, pair: Pair, contrast: Contrast, comparison: Comparison
) -> dict[str, Any]:
    row = {"n": contrast.n, "difference": contrast.difference, "ratio": contrast.ratio}
    row["p_value"] = comparison.p_value
    if pair[1] == study.baseline:
        row["induced"] = _induced(fit, contrast)
    if not contrast.known:
        return row
    row["low"], row["high"] = contrast.interval(study.options.level)
    row["ratio_low"], row["ratio_high"] = contrast.ratio_interval(study.options.level)
    row["p_better"] = _p_better(study, fit, pair, contrast)
    if contrast.trusted:
        row["adjusted_low"], row["adjusted_high"] = contrast.interval(1 - comparison.step_alpha)
    if comparison.verdict == "undecided":
        row["detectable"] = contrast.detectable(comparison.alpha)
        if pair[1] == study.baseline:
            growth = growth_to_settle(study, fit, pair[0], contrast, comparison.alpha)
            row |= more(study, fit, pair[0], growth)
    return row


def _p_better(study: Study, fit: Fit, pair: Pair, contrast: Contrast) -> float:
    if isinstance(contrast, TTest) and contrast.error and not fit.measure.counts_trials:
        # Its law is the posterior too, and has corrections that the draws of one side cannot.
        ahead = (contrast.difference > 0) == fit.measure.maximize
        return 1 - contrast.p_value / 2 if ahead else contrast.p_value / 2
    if fit.imputation is None:
        values = study.draws[fit.measure.text].values
        a, b = (values[study.places[name]] for name in pair)
    else:  # The pair's own cases are not those of the joint draws.
        rng = np.random.default_rng(study.options.rng)
        a, b = joint_draws([contrast.a, contrast.b], 4000, rng).values
    wins = np.count_nonzero(a > b if fit.measure.maximize else a < b)
    # Half a draw each way, since no number of draws shows certainty.
    return float(wins + np.count_nonzero(a == b) / 2 + 0.5) / (len(a) + 1)


def _induced(fit: Fit, contrast: Contrast) -> float:
    """The part of the failure ratio that comes from scenarios where the baseline did not fail."""
    ours, theirs = contrast.a.design, contrast.b.design
    failure = fit.measure.counts_trials and not fit.measure.maximize
    if not (failure and contrast.b.value > 0) or ours.scenario is None:
        return math.nan
    safe = 1 - theirs.cases.sum(theirs.sums.y) / theirs.cases.sum(theirs.sums.x)
    return inner(ours.cases.sum(ours.y), safe) / contrast.b.value
