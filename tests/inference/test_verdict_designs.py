"""Quick runs of the designs that `make calibrate` uses to try the verdicts."""

import numpy as np
import pytest

from benchmarks.calibration import stress, uneven, verdicts

DESIGNS = [*verdicts.DESIGNS, *stress.DESIGNS, *uneven.DESIGNS]
# Here the typical bound must miss the same limit, or the design could not tell right from wrong.
CONTROLS = ("20 scenarios x 50", "10 clusters x 50", "5 seeds", "20 scores", "12 seeds against 12")


@pytest.mark.parametrize("index", range(len(DESIGNS)))
def test_the_design_holds(index):
    first, *rest = DESIGNS[index](30, np.random.default_rng(index))
    # Among so many short runs, some stray by two simulation errors.
    assert [finding for finding in (first, *rest) if not finding.holds(errors=3)] == []
    if first.design.startswith(CONTROLS):
        assert not first.holds(first.usual_value)
