"""Coordinates for base variables whose prior varies, by element or with its parents.

They are standardised by that prior's location and scale, which is the non-centred form of a
hierarchy (Papaspiliopoulos et al., 2007). That suits weak data only. Given `Sites`, they are
standardised by their approximate conditional posterior instead, which removes the funnel for data
of any strength (Kleppe, 2019).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from trialwise.stats.adapter import as_normal
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine.axes import Bijection
from trialwise.stats.bayes.families import Normal
from trialwise.stats.distributions import Distribution

STANDARD = Normal(0.0, 1.0)
_SKEW_WIDTH = 3.0
"""The a in the formula of `Standardised`, in standard deviations."""


@dataclass(frozen=True)
class Sites:
    """The likelihood of each base variable, as a normal observation of its unbounded form."""

    means: Array
    precisions: Array
    skews: Any = 0.0
    """The third derivative of the log posterior that remains, in standard units."""


class Standardised:
    """The unbounded form of each variable is location + scale * (shift + shrink * skewed(z)).

    Here skewed(z) = z + k (sqrt(a^2 + z^2) - a), with k chosen to cancel the posterior's skew. That
    is slight in any one group with few events, but importance weights multiply over all groups.
    """

    def __init__(self, base: Distribution, sides: tuple[bool, bool], sites: Sites | None) -> None:
        self._base, self._normal = base, as_normal(base)
        if self._normal:
            self._bijection = Bijection(-np.inf, np.inf, sides)
            self._location, self._scale = self._normal
        else:
            self._bijection = Bijection(*base.support(), sides)
            low, high = self._bijection.free(base.ppf(np.reshape([0.16, 0.84], (2, 1, 1))))
            self._location, self._scale = (low + high) / 2, np.maximum((high - low) / 2, 1e-12)
        self._shift, self._shrink, self._skew = 0.0, 1.0, np.zeros(1)
        if sites:
            self._shrink = 1 / np.sqrt(1 + sites.precisions * self._scale**2)
            pull = sites.precisions * self._scale * self._shrink**2
            self._shift = pull * (sites.means - self._location)
            self._skew = np.clip(_SKEW_WIDTH * sites.skews / 3, -0.7, 0.7)

    def forward(self, z: Array) -> tuple[Array, Array]:
        """The base variables, and the log prior density of `z`."""
        slope = self._shrink
        if self._skew.any():
            radius = np.sqrt(_SKEW_WIDTH**2 + z**2)
            z, slope = (
                z + self._skew * (radius - _SKEW_WIDTH),
                slope * (1 + self._skew * z / radius),
            )
        scores = self._shift + self._shrink * z
        free = self._location + self._scale * scores
        if self._normal:  # exact even where the scale is too small to show in the values
            return free, (STANDARD.logpdf(scores) + np.log(slope)).sum(axis=1)
        x, (least, most) = self._bijection.value(free), self._bijection.limits
        logp = self._base.logpdf(x) + self._bijection.log_slope(x) + np.log(self._scale * slope)
        # Where the parents are absurd, the prior's own formula can overflow.
        sound = (free >= least) & (free <= most) & (logp < np.inf)
        return x, np.where(sound, logp, -np.inf).sum(axis=1)

    def inverse(self, bases: Array) -> Any:
        """z for the base variables."""
        scores = (self._bijection.free(bases) - self._location) / self._scale
        skewed, k = (scores - self._shift) / self._shrink + self._skew * _SKEW_WIDTH, self._skew
        return (skewed - k * np.sqrt(skewed**2 + (1 - k**2) * _SKEW_WIDTH**2)) / (1 - k**2)

    def sites(self, z: Array, slopes: Array, curvatures: Array) -> Sites:
        """From the log-likelihood's first and negative second derivatives at `z`, with no skew."""
        known = curvatures > 1e-6
        best = z + np.where(known, slopes / np.where(known, curvatures, 1), 0)
        means = self._location + self._scale * (self._shift + self._shrink * best)
        return Sites(means, np.where(known, curvatures, 0) / (self._scale * self._shrink) ** 2)
