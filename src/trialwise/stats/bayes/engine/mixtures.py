"""Mixtures that mimic a posterior: proposals for importance sampling and for Markov chains."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Protocol

import numpy as np
from scipy import special

from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine.newton import Modes
from trialwise.stats.bayes.engine.target import log_sum


class Component(Protocol):
    """A normalised density of the coordinates."""

    def draw(self, uniform: Array) -> Array:
        """A point for each row of uniform numbers, which has one more than the coordinates."""

    def logpdf(self, columns: Array) -> Array:
        """The log density at points that are columns."""

    def move(self, z: Array, steps: Array, rng: np.random.Generator) -> Array:
        """A Markov step that is reversible under this density. A step of 1 is a fresh draw."""


@dataclass(frozen=True)
class LocationScale:
    """centre + factor @ noise: normal, Student t with two degrees, or Cauchy on each axis."""

    centre: Array
    factor: Array
    """Lower triangular."""
    kind: Literal["normal", "t", "cauchy"] = "normal"

    @cached_property
    def inverse(self) -> Array:
        """The inverse of `factor`."""
        return np.linalg.inv(self.factor)

    def draw(self, uniform: Array) -> Any:
        if self.kind == "cauchy":
            noise = np.tan(np.pi * (uniform[:, 1:] - 0.5))
        else:
            noise = special.ndtri(uniform[:, 1:])
        if self.kind == "t":
            noise /= np.sqrt(-np.log(uniform[:, :1]))  # a chi-square of two degrees, halved
        return self.centre + noise @ self.factor.T

    def logpdf(self, columns: Array) -> Any:
        size, white = len(self.centre), self.inverse @ (columns - self.centre[:, None])
        base = -np.log(self.factor.diagonal()).sum()
        if self.kind == "cauchy":
            return base - size * np.log(np.pi) - np.log(1 + white * white).sum(axis=0)
        base, halves = base - size * np.log(2 * np.pi) / 2, np.einsum("ij,ij->j", white, white) / 2
        if self.kind == "normal":
            return base - halves
        return base + special.gammaln(1 + size / 2) - (1 + size / 2) * np.log(1 + halves)

    def move(self, z: Array, steps: Array, rng: np.random.Generator) -> Any:
        """Preconditioned Crank-Nicolson (Cotter et al., 2013), given a heavy tail's own scale."""
        white, noise = (z - self.centre) @ self.inverse.T, rng.standard_normal(z.shape)
        if self.kind == "cauchy":
            noise *= np.sqrt((1 + white**2) / rng.chisquare(2, z.shape))
        elif self.kind == "t":
            squares = 2 + (white**2).sum(axis=1)
            noise *= np.sqrt(squares / rng.chisquare(2 + z.shape[1], len(z)))[:, None]
        moved = np.sqrt(1 - steps**2)[:, None] * white + steps[:, None] * noise
        return self.centre + moved @ self.factor.T


class Mixture:
    """Components in proportion to `shares`."""

    def __init__(self, parts: Sequence[Any], shares: Any) -> None:
        self.parts, self.shares = list(parts), np.divide(shares, np.sum(shares))

    @classmethod
    def of(cls, *weighted: tuple[float, "Mixture | Component | None"]) -> "Mixture":
        """A mixture of mixtures and single components, leaving out any that is None."""
        given = [(w, m if isinstance(m, Mixture) else cls([m], [1])) for w, m in weighted if m]
        shares = np.concatenate([weight * one.shares for weight, one in given])
        return cls([part for _, one in given for part in one.parts], shares)

    def with_tails(self, kind: Any, wider: float = 0.0) -> "Mixture":
        """The same components with other tails, widened by less the more coordinates they have."""
        scale = 1 + wider / np.sqrt(max(len(self.parts[0].centre), 4))
        parts = [replace(part, factor=scale * part.factor, kind=kind) for part in self.parts]
        return Mixture(parts, self.shares)

    def log_parts(self, z: Array) -> Array:
        """The log of share times density: a row for each component, a column for each point."""
        columns = np.ascontiguousarray(z.T)
        with np.errstate(over="ignore"):
            logp = np.array([part.logpdf(columns) for part in self.parts])
        return np.asarray(logp + np.log(self.shares)[:, None])

    def logpdf(self, z: Array) -> Array:
        """The log density of each row of `z`."""
        blocks = np.array_split(z, 1 + len(z) // 4096)
        return np.concatenate([log_sum(self.log_parts(block), 0) for block in blocks])

    def draw(self, uniform: Array) -> Array:
        """The first uniform number picks the component, and what is left of it is reused."""
        below = np.append(0, self.shares.cumsum())
        picked = np.searchsorted(below[1:-1], uniform[:, 0])
        unused = (uniform[:, 0] - below[picked]) / self.shares[picked]
        uniform[:, 0] = unused.clip(1e-12, 1 - 1e-12)
        z = np.empty((len(uniform), uniform.shape[1] - 1))
        for part, rows in self._members(picked):
            z[rows] = part.draw(uniform[rows])
        return z

    def move(self, z: Array, log_parts: Array, steps: Array, rng: np.random.Generator) -> Array:
        """Move each point by a component drawn given it, which is reversible under the mixture."""
        below = np.exp(log_parts - log_parts.max(axis=0)).cumsum(axis=0)
        moved = np.empty_like(z)
        for part, rows in self._members((below[:-1] < rng.random(len(z)) * below[-1]).sum(axis=0)):
            moved[rows] = part.move(z[rows], steps[rows], rng)
        return moved

    def _members(self, picked: Array) -> list[tuple[Any, Array]]:
        ends = np.bincount(picked, minlength=len(self.parts)).cumsum()[:-1]
        groups = np.split(np.argsort(picked.astype(np.int16), kind="stable"), ends)
        return [(part, rows) for part, rows in zip(self.parts, groups, strict=True) if len(rows)]

    def reweighted(self, z: Array, weights: Array) -> "Mixture":
        """With shares halfway to those that fit weighted points best, so that none dies out."""
        logp = self.log_parts(z)
        responsibilities, gains = np.exp(logp - log_sum(logp, 0)), np.ones(len(self.parts))
        for _ in range(5):
            gains = (
                gains
                * (responsibilities @ (weights / np.maximum(gains @ responsibilities, 1e-300)))
                / self.shares
            )
        return Mixture(self.parts, self.shares * (1 + gains))


def laplace_mixture(modes: Modes) -> Mixture:
    """The Gaussian at each mode. Light ones get more than their due, in case that is misjudged."""
    factors = np.linalg.qr(modes.frames.mT).R.mT
    factors = factors * np.sign(np.einsum("sii->si", factors))[:, None]
    shares = (
        special.softmax(modes.log_masses) + special.softmax(modes.log_masses / 2) + 0.1 / len(modes)
    )
    return Mixture(
        [LocationScale(*pair) for pair in zip(modes.centres, factors, strict=True)], shares
    )


def heavy_tails(modes: Modes) -> Mixture:
    """Wide twins of the Gaussians at the modes, which keep importance weights bounded."""
    twins, heaviest = laplace_mixture(modes), laplace_mixture(modes[:8])
    return Mixture.of((3, twins.with_tails("t", 0.4)), (1, heaviest.with_tails("cauchy")))


def refit(normals: Mixture, z: Array, weights: Array, most: int) -> Mixture:
    """Weighted EM (Cappé et al., 2008), after splitting the heaviest parts up to `most` in all."""
    order, size = np.argsort(-normals.shares), z.shape[1]
    most = min(most, int(effective_size(weights) / (6 * size + size**2 / 4)))
    splits = max(min(most - len(order), len(order)), 0)
    responsibilities = _responsibilities(normals, z, weights) if splits else normals.shares
    parts = [
        half for i in order[:splits] for half in _halves(normals.parts[i], z, responsibilities[i])
    ]
    shares = np.append(normals.shares[order[:splits]].repeat(2) / 2, normals.shares[order[splits:]])
    normals = Mixture(parts + [normals.parts[i] for i in order[splits:]], shares)
    for _ in range(4 if len(shares) > 1 else 1):
        pairs = zip(normals.parts, _responsibilities(normals, z, weights), strict=True)
        kept = [(part, own) for part, own in pairs if own.sum() > 1e-4]
        normals = Mixture([_update(p, z, own) for p, own in kept], [own.sum() for _, own in kept])
    return normals


def refit_together(normals: Mixture, z: Array, weights: Array, rng: np.random.Generator) -> Mixture:
    """Give all parts the same correction, each in its own standard units.

    With many coordinates, the points suffice for one mean and covariance, but not for several.
    """
    responsibilities, size = _responsibilities(normals, z, weights), z.shape[1]
    picked = (responsibilities.cumsum(axis=0)[:-1] < weights * rng.random(len(z))).sum(axis=0)
    white = np.empty_like(z)
    for i, part in enumerate(normals.parts):
        white[picked == i] = (z[picked == i] - part.centre) @ part.inverse.T
    shared = _update(LocationScale(np.zeros(size), np.eye(size)), white, weights)
    parts = [
        LocationScale(p.centre + p.factor @ shared.centre, p.factor @ shared.factor)
        for p in normals.parts
    ]
    return Mixture(parts, normals.shares + 3 * responsibilities.sum(axis=1))


def _responsibilities(normals: Mixture, z: Array, weights: Array) -> Array:
    """The weight of each point that each component is responsible for."""
    logp = np.maximum(normals.log_parts(z), -1e300)
    return np.asarray(np.exp(logp - log_sum(logp, 0)) * weights)


def _halves(part: LocationScale, z: Array, weights: Array) -> list[LocationScale]:
    """Split along the direction in which its points are least Gaussian.

    That is the direction whose square goes most with the squared radius (Cardoso, 1989).
    """
    white = ((z - part.centre) @ part.inverse.T).clip(-6, 6)
    fourth = (white.T * (weights * (white**2).sum(axis=1))) @ white
    shift = 0.6 * part.factor @ np.linalg.eigh(fourth)[1][:, -1]
    return [replace(part, centre=part.centre + side * shift) for side in (-1, 1)]


def _update(part: LocationScale, z: Array, weights: Array) -> LocationScale:
    """Weighted moments, shrunk towards the old ones when the effective sample is small."""
    used, size = weights > 1e-6 * weights.max(), len(part.centre)
    z, weights = z[used], weights[used] / weights[used].sum()
    centre, data_share = weights @ z, 1 / (1 + max(size / 2, size**2 / 8) * (weights @ weights))
    white = (z - centre) @ part.inverse.T
    shape = data_share * (white.T * weights) @ white
    shape += np.eye(size) * (1 - data_share + 1e-12 * shape.trace())
    return LocationScale(centre, part.factor @ np.linalg.cholesky(shape))


def resample(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Positions by systematic resampling."""
    below = weights.cumsum()
    return np.asarray(np.searchsorted(below, (np.arange(count) + rng.random()) / count * below[-1]))


def effective_size(weights: Array) -> float:
    """Kish's effective number of points, for weights that sum to one."""
    return float(1 / (weights @ weights))
