"""How good is each candidate, and how sure is that?"""

import math
from typing import Any

import numpy as np
from scipy import special

from trialwise.broadcast import total
from trialwise.inference.counts import Count
from trialwise.inference.draws import SCORES
from trialwise.inference.fit import Fit
from trialwise.stats.arrays import Floats
from trialwise.study.analysis import frame
from trialwise.study.ranking import MOST_IN_PAIRS, Ranking
from trialwise.study.study import Answer, Study

_MIDDLE = np.abs(SCORES) <= 3
"""The normal scores between which a posterior is drawn."""
_MASSES = np.diff(special.ndtr(SCORES[_MIDDLE]))
"""The probability between each two of them."""
_MOST_DENSITIES = 1000
"""Over all candidates and metrics, which keeps a page small."""


def answer(study: Study, rankings: dict[str, Ranking]) -> Answer:
    """The frames `estimates` and `posteriors`."""
    rows, densities, most = [], [], min(MOST_IN_PAIRS, _MOST_DENSITIES // len(study.fits))
    for text, fit in study.fits.items():
        ranking = rankings.get(text)
        shown = set((ranking.order if ranking else study.candidates)[:most])
        for name, quantiles in zip(study.candidates, study.draws[text].quantiles, strict=True):
            key = {"candidate": name, "metric": text}
            row = key | _estimate(study, fit, name)
            if ranking:
                row |= {"group": ranking.groups.get(name), "contender": name in ranking.contenders}
                row["rank_low"], row["rank_high"] = ranking.ranks.get(name, (None, None))
            rows.append(row)
            if name in shown and (density := _density(quantiles)):
                densities.append(key | density)
    return Answer(
        {"estimates": frame("estimates", rows), "posteriors": frame("posteriors", densities)}
    )


def _estimate(study: Study, fit: Fit, name: str) -> dict[str, Any]:
    estimate, design = fit.estimates[name], fit.designs[name]
    low, high = estimate.interval(study.options.level, study.options.interval)
    row = {
        "observed": estimate.observed,
        "estimate": estimate.value,
        "low": low,
        "high": high,
        "n": estimate.n,
        "units": estimate.units,
        "size": total(design.sums.x),
        "empty": round(total(design.block.sums[fit.measure.text].empty)),
        "absent": fit.missing[name].absent,
    }
    if fit.measure.counts_events:
        row["events"] = total(design.sums.y)
    if isinstance(count := estimate.single_look(), Count):
        row["effective_size"] = count.size
        if design.tally and (study.options.weight or study.options.likelihood_ratio):
            share = float(design.tally.weight.max()) / total(design.size)
            row["one_more_failure"] = _with_one_more(count, share, bool(fit.measure.maximize))
    return row


def _with_one_more(count: Count, share: float, events_are_good: bool) -> float:
    """The estimate after one more failure that has this share of the weight."""
    if count.is_rate:
        return max(count.value - share, 0) if events_are_good else count.value + share
    failed = count.value if events_are_good else count.value + share
    return min(failed, 1) if count.design.absolute else failed / (1 + share)


def _density(quantiles: Floats) -> dict[str, list[float]] | None:
    """The posterior density between neighbouring quantiles, without the far tails."""
    values = quantiles[_MIDDLE]
    if not (math.isfinite(float(values[-1]) - float(values[0])) and np.all(np.diff(values) > 0)):
        return None
    density = _MASSES / np.diff(values)
    return {"values": ((values[1:] + values[:-1]) / 2).tolist(), "density": density.tolist()}
