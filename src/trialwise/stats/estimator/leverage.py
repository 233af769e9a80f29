"""What it costs that a few units hold much of an estimate (Bell and McCaffrey, 2002)."""

import numpy as np

from trialwise.stats.arrays import Floats
from trialwise.stats.estimator.arithmetic import is_constant


def shrinkage(leverage: Floats) -> Floats:
    """How much a unit shrinks its own residual by pulling on the estimate.

    Infinite for a unit that is the whole estimate, so that its residual counts for nothing.
    """
    room = 1 - (leverage[:1] if is_constant(leverage) else leverage)
    room[room < 1e-12] = np.inf
    return np.sqrt(room, out=room)


def freedom(concentration: Floats) -> Floats:
    """The degrees of freedom of units whose shares of the noise have this sum of squares."""
    return np.maximum(1 / np.where(concentration > 0, concentration, 1) - 1, 1)


def freedom_of_weights(noise: Floats, residuals: Floats) -> float:
    """The most degrees of freedom that units have, given their sums of squared weights.

    A few heavy rows can hold nearly all of the variance. They cost nothing where the residuals
    show that it lies elsewhere, as in the tail at which an importance sample was aimed.
    """
    shares = [x / (x.sum() or 1) for x in (noise, residuals**2)]
    return float(freedom(np.array([share @ share for share in shares])).max())
