"""How much does an answer owe to its prior?"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from trialwise.errors import InputError
from trialwise.showing import Printed
from trialwise.stats.bayes.results.comparison import as_fitted, text_table
from trialwise.stats.bayes.updates import Update
from trialwise.stats.distributions import Distribution
from trialwise.stats.hdi import Region


@dataclass(frozen=True)
class Shift:
    """One parameter's posterior under one prior, against the original."""

    prior: str
    parameter: str
    posterior: Distribution
    region: Region
    shift: float
    """How far the median moved, in half widths of the original's central 68%: about its sd."""
    distance: float
    """The most that the probability of being below any limit changed."""


@dataclass(frozen=True)
class Sensitivity(Printed):
    """The original posterior, then each alternative, a row for each parameter."""

    rows: list[Shift]

    @property
    def largest(self) -> Shift:
        """The row that moved most."""
        return max(self.rows, key=lambda row: row.distance)

    def __repr__(self) -> str:
        return text_table(
            {
                "prior": [row.prior for row in self.rows],
                "parameter": [row.parameter for row in self.rows],
                "median": [f"{row.posterior.median():.4g}" for row in self.rows],
                "shift": [f"{row.shift:+.2f}" for row in self.rows],
                "distance": [f"{row.distance:.2f}" for row in self.rows],
                "region": [str(row.region) for row in self.rows],
            }
        )


def sensitivity(model: Any, priors: Mapping[str, Any], level: float = 0.95) -> Sensitivity:
    """How far would the answer move under other priors?

    Parameters
    ----------
    model
        A fitted model. For a hierarchy, the answer is the posterior of its hyperparameters.
    priors
        Alternatives by label. With several parameters, each is a dict of the priors to replace.
    level
        The level of the regions shown.

    Returns
    -------
    Sensitivity
        A row for each prior and parameter in `rows`, and the `largest` move.

    Examples
    --------
    >>> import trialwise as tw
    >>> from scipy import stats
    >>> moved = sensitivity(tw.proportion(3, 5), {"sceptic": stats.beta(2, 8)}).largest
    >>> print(moved.prior, round(moved.shift, 1))
    sceptic -1.4
    """
    fit = as_fitted(model)
    if not isinstance(priors, Mapping) or not priors or "original" in priors:
        raise InputError("Give other priors by label, such as {'wide': ...}; 'original' is taken.")
    fits = {"original": fit} | {label: fit.under(prior) for label, prior in priors.items()}
    marginals = {
        label: {one.name: one} if isinstance(one, Update) else one.marginals()
        for label, one in fits.items()
    }
    return Sensitivity(
        [
            _shift(label, name, old, marginals[label][name], level)
            for name, old in marginals["original"].items()
            for label in fits
        ]
    )


def _shift(label: str, name: str, old: Distribution, new: Distribution, level: float) -> Shift:
    low, middle, high = old.ppf([0.15866, 0.5, 0.84134])
    moved, width = new.median() - middle, (high - low) / 2 or old.std() or 1
    limits = np.concatenate([d.ppf(np.linspace(0.001, 0.999, 400)) for d in (old, new)])
    distance = abs(old.cdf(limits) - new.cdf(limits)).max()
    return Shift(label, name, new, new.region(level), float(moved / width), float(distance))
