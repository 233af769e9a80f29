"""How good is each candidate, and how sure is that?"""

import math
from typing import Any

import numpy as np
from scipy import special

from trialwise.stats.arrays import Floats
from trialwise.stats.estimator.arithmetic import total
from trialwise.stats.estimator.draws import SCORES
from trialwise.stats.estimator.fit import Fit
from trialwise.study.analysis import frame
from trialwise.study.comparisons import MOST_IN_PAIRS, Ranking
from trialwise.study.study import Answer, Study, directed

_UNITS_TO_TRUST_A_SIGN = 10


def answer(study: Study, rankings: dict[str, Ranking]) -> Answer:
    rows, curves = [], []
    for text, fit in study.fits.items():
        ranking = rankings.get(text)
        shown = set((ranking.order if ranking else study.candidates)[:MOST_IN_PAIRS])
        for name, quantiles in zip(study.candidates, study.draws[text].quantiles, strict=True):
            key = {"candidate": name, "metric": text}
            row = key | _estimate(study, fit, name) | _counts(study, fit, name)
            if ranking:
                row |= {"group": ranking.groups.get(name), "contender": name in ranking.contenders}
            rows.append(row)
            if name in shown and (curve := _curve(quantiles)):
                curves.append(key | curve)
    return Answer(
        {"estimates": frame("estimates", rows), "posteriors": frame("posteriors", curves)}
    )


def _estimate(study: Study, fit: Fit, name: str) -> dict[str, Any]:
    estimate, lack = fit.estimates[name], fit.lacks.get(name)
    low, high = estimate.interval(study.options.level, study.options.interval)
    if low < 0 and estimate.units >= _UNITS_TO_TRUST_A_SIGN and _never_negative(study, fit):
        low = 0.0
    return {
        "observed": estimate.observed,
        "estimate": estimate.value,
        "low": low,
        "high": high,
        "n": estimate.n,
        "effective_size": estimate.size,
        "units": estimate.units,
        "absent": lack.columns if lack else 0,
    }


def _never_negative(study: Study, fit: Fit) -> bool:
    blocks = study.cells.blocks.values()
    return fit.measure.kind != "statistic" and all(
        block.scatter is None and np.all(block.sums[fit.measure.text].y >= 0) for block in blocks
    )


def _counts(study: Study, fit: Fit, name: str) -> dict[str, Any]:
    measure, sums = fit.measure, study.cells.blocks[name].sums[fit.measure.text]
    row = {"empty": round(total(sums.empty)), "size": total(sums.x)}
    if measure.kind not in ("probability", "rate"):
        return row
    row["events"] = total(sums.y)
    if study.options.weight and (weight := total(sums.wx)):
        value, share = fit.estimates[name].value, sums.heaviest / weight
        good = directed(study.table, measure).maximize
        if measure.kind == "rate":
            row["one_more_failure"] = max(value - share, 0) if good else value + share
        else:
            row["one_more_failure"] = (value if good else value + share) / (1 + share)
    return row


def _curve(quantiles: Floats) -> dict[str, list[float]] | None:
    """The posterior density between neighbouring quantiles, without the far tails."""
    middle = np.abs(SCORES) <= 3
    values = quantiles[middle]
    if not (math.isfinite(float(values[-1]) - float(values[0])) and np.all(np.diff(values) > 0)):
        return None
    density = np.diff(special.ndtr(SCORES[middle])) / np.diff(values)
    return {"values": ((values[1:] + values[:-1]) / 2).tolist(), "density": density.tolist()}
