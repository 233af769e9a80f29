"""Regressions of the margin on the inputs, which guess where the failures are.

A margin tells far more than a yes or no, so a plane finds a mode's direction among 100 inputs
from a few hundred calls. A surrogate only suggests where to sample: it cannot bias the estimate.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import erfcx

from trialwise.adaptive.hunt.cross_entropy import denoised
from trialwise.adaptive.hunt.mixture import Gaussian
from trialwise.stats.arrays import Array


@dataclass(frozen=True)
class Plane:
    """margin = intercept + slope . u + a normal residual."""

    intercept: float
    slope: Array
    residual: float

    @property
    def roughness(self) -> float:
        """How far the boundary strays from the plane, in standard deviations of the inputs."""
        return self.residual / float(np.linalg.norm(self.slope))

    def failure_mean(self) -> Array:
        """The mean of the inputs that fail if the plane is right, by the inverse Mills ratio."""
        spread = np.sqrt(self.slope @ self.slope + self.residual**2)
        mills = np.sqrt(2 / np.pi) / erfcx(self.intercept / spread / np.sqrt(2))
        return np.asarray(-self.slope / spread * mills)


def fit_plane(points: Array, margins: Array, centre: Array) -> Plane | None:
    """Least trimmed squares on the points near the centre, which may include another mode's."""
    dimensions = len(centre)
    known = np.flatnonzero(np.isfinite(margins))
    least = 2 * dimensions + 30
    if len(known) <= least:
        return None
    distances = np.einsum("nd,nd->n", points, points)[known] - 2 * (points @ centre)[known]
    reach = dimensions + 2 * np.sqrt(2 * dimensions) - centre @ centre
    count = np.clip((distances < reach).sum(), least, 5 * least)
    near = known[np.argpartition(distances, count - 1)[:count]]
    design, values = np.column_stack([np.ones(count), points[near] - centre]), margins[near]
    if not np.ptp(values):
        return None

    kept = values <= np.partition(values, count * 2 // 3)[count * 2 // 3]
    for _ in range(4):
        gram = design[kept].T @ design[kept] + 1e-9 * np.eye(dimensions + 1)
        coefficients = np.linalg.solve(gram, values[kept] @ design[kept])
        residuals = np.abs(values - design @ coefficients)
        typical = np.partition(residuals, count // 2)[count // 2] / 0.6745
        kept = residuals <= 2.5 * typical
    residual = float(typical * count / (count - dimensions))
    error = residual / np.sqrt(np.trace(gram) / (dimensions + 1))
    slope = denoised(coefficients[1:], error)
    if np.linalg.norm(slope) <= max(residual, 1e-9 * np.ptp(values)):
        return None
    return Plane(float(coefficients[0] - slope @ centre), slope, residual)


def fit_shell(points: Array, margins: Array) -> Gaussian | None:
    """A wide Gaussian, if the margin falls with the squares of several inputs, as a distance does.

    Such failures lie all around, and no handful of planes covers them. With a margin of
    a + b . u + c . u**2, tilting the inputs by exp(-t margin) leaves them normal, with variances
    1 / (1 + 2 t c). The guess is the tilt at which the mean margin is 0.
    """
    known = np.isfinite(margins)
    design, values = (
        np.column_stack([np.ones(len(points)), points, points**2])[known],
        margins[known],
    )
    if len(values) < design.shape[1] + 100:
        return None
    coefficients = np.linalg.lstsq(design, values)[0]
    linear, square = coefficients[1:].reshape(2, -1)
    if (values - design @ coefficients).std() >= 0.3 * values.std() or square.min() >= 0:
        return None
    tilts = np.linspace(0, 0.97, 200)[:, None] / (-2 * square.min())
    variances = 1 / (1 + 2 * tilts * square)
    means = -tilts * linear * variances
    expected = coefficients[0] + means @ linear + (means**2 + variances) @ square
    best = np.argmax(expected <= 0)
    if (variances[best] > 1.3).sum() < 3:
        return None
    return Gaussian.diagonal(means[best], np.sqrt(variances[best]))
