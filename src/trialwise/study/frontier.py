"""Which candidates does no other beat on every metric, and how sure is that?"""

import numpy as np

from trialwise.stats.fronts import optimal_share, pareto
from trialwise.study.analysis import frame
from trialwise.study.requirements import holds_in_draws
from trialwise.study.study import Answer, Study

_MOST_DOMINATORS = 10
"""Names in `dominated_by`, which would otherwise grow as the square of the candidates."""


def answer(study: Study) -> Answer:
    """The frame `frontier`: the front of the estimates, and its probabilities from joint draws."""
    names = study.candidates
    feasible = np.ones(next(iter(study.draws.values())).values.shape, bool)
    for requirement in study.table.requirements:
        feasible &= holds_in_draws(study, requirement)
    constrained = [study.fits[requirement.metric] for requirement in study.table.requirements]
    rows = [
        {
            "candidate": name,
            "p_feasible": share if all(f.estimates[name].known for f in constrained) else None,
        }
        for name, share in zip(names, feasible.mean(axis=1).tolist(), strict=True)
    ]
    if not study.objectives:
        return Answer({"frontier": frame("frontier", rows)})

    fits = [study.fits[measure.text] for measure in study.objectives]
    signs = np.array([-1.0 if measure.maximize else 1.0 for measure in study.objectives])
    points = np.array([[fit.estimates[name].value for fit in fits] for name in names]) * signs
    draws = np.stack([study.draws[fit.measure.text].values.T for fit in fits], axis=-1) * signs
    # No value, as for the time to success of a candidate that never succeeded, is the worst one.
    points[np.isnan(points)] = draws[np.isnan(draws)] = np.inf
    front = pareto(points, maximize=[False] * len(fits))
    probability = optimal_share(draws)
    for index, (name, row) in enumerate(zip(names, rows, strict=True)):
        dominators = np.flatnonzero(front.dominates[:, index])
        dominators = dominators[
            np.argsort(front.rank[dominators], kind="stable")[:_MOST_DOMINATORS]
        ]
        known = any(fit.estimates[name].known for fit in fits)
        row |= {
            "optimal": bool(front.optimal[index]),
            "probability": float(probability[index]) if known else None,
            "rank": int(front.rank[index]),
            "hull": bool(front.hull[index]),
            "dominated_by": [names[other] for other in dominators],
        }
    return Answer({"frontier": frame("frontier", rows)})
