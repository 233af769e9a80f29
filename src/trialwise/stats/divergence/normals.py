"""Divergences between normal distributions of any dimension."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from trialwise.errors import InputError
from trialwise.stats.adapter import SciPy, adapt, is_distribution
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.families import Normal
from trialwise.stats.divergence.integrals import adaptive_quadrature

MeanAndRoot = tuple[Array, Array]
"""The mean, and a square root of the covariance."""


def is_multivariate(thing: Any) -> bool:
    """Whether this is a frozen `scipy.stats.multivariate_normal`."""
    return type(thing).__name__ == "multivariate_normal_frozen"


def moments_if_normal(thing: Any) -> MeanAndRoot | None:
    """The moments of any kind of normal distribution, and None for anything else."""
    if is_multivariate(thing):
        try:
            return thing.mean, np.linalg.cholesky(thing.cov)
        except np.linalg.LinAlgError:
            raise InputError(
                "A covariance is singular, so that normal has no density. Drop a dimension."
            ) from None
    if not is_distribution(thing):
        return None
    adapted = adapt(thing)
    source = adapted.source if isinstance(adapted, SciPy) else adapted
    family = type(getattr(source, "dist", source)).__name__
    if family not in ("norm_gen", "Normal", "StandardNormal"):
        return None
    spread = adapted.std()  # from a variance, which floats cannot hold at every scale
    return (np.array([adapted.mean()]), np.array([[spread]])) if 1e-150 < spread < 1e150 else None


@dataclass(frozen=True)
class NormalPair:
    """Two normals, on axes where the first is standard and the second has independent parts."""

    means: Array
    variances: Array

    @classmethod
    def of(cls, p: MeanAndRoot, q: MeanAndRoot) -> "NormalPair":
        if len(p[0]) != len(q[0]):
            raise InputError(
                f"p has {len(p[0])} dimensions and q has {len(q[0])}. Give equally many."
            )
        axes, scales, _ = np.linalg.svd(np.linalg.solve(p[1], q[1]))
        return cls(np.linalg.solve(p[1], q[0] - p[0]) @ axes, scales**2)

    def on_a_line(self) -> tuple[Normal, Normal]:
        """Two normals of one dimension with the same divergences."""
        if len(self.means) > 1 and not np.allclose(self.variances, 1, rtol=0, atol=1e-10):
            raise InputError(
                "A divergence of your own between multivariate normals needs equal covariances. "
                "Give a named one, such as 'kl' or 'js'."
            )
        return Normal(0, 1), Normal(math.hypot(*self.means), math.sqrt(self.variances[0]))

    def _log_overlap(self, s: Any) -> Array:
        """The log of the integral of p^s q^(1 - s), for s of real part 1/2."""
        s = np.asarray(s)[..., None]
        stretch = s * (self.variances - 1)
        shift = s * (1 - s) * self.means**2 / (1 + stretch)
        return np.asarray((s * np.log(self.variances) - np.log1p(stretch) - shift).sum(-1) / 2)

    def divergence(self, kind: str) -> float:
        """A named divergence, in nats.

        TV and JS have no closed form in general. Each is a weighted integral of the overlap along
        s = 1/2 + it (Vedaldi and Zisserman's spectra of additive kernels), in one dimension only.
        """
        if kind == "kl":
            spread = (1 - self.variances) / self.variances + np.log(self.variances)
            return float((spread + self.means**2 / self.variances).sum() / 2)
        distance = max(0.0, -float(self._log_overlap(0.5)))
        if kind in ("bhattacharyya", "hellinger"):
            return distance if kind == "bhattacharyya" else math.sqrt(-math.expm1(-distance))

        def spectrum(t: Array, width: Array) -> Array:
            weight = (1 / np.pi if kind == "tv" else 0.5 / np.cosh(np.pi * t)) / (0.25 + t * t)
            return np.asarray(-np.expm1(self._log_overlap(0.5 + 1j * t)).real * weight * width)[
                None
            ]

        return float(adaptive_quadrature(spectrum, np.append(0, 2.0 ** np.arange(-4, 45)))[0])
