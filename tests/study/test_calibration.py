"""Quick runs of the designs behind `make calibrate`."""

import numpy as np
import pytest

from benchmarks.calibration import study

# The usual method must miss the same limit, or the design could not tell right from wrong.
CONTROLS = {
    "5 seeds x 50 episodes",
    "3 seeds x 50 episodes",
    "3 seeds crossed with 50 scenarios",
    "40 vehicles, 200 events expected",
    "2,000 weighted trials, 30 events",
    "20 candidates at the limit",
    "Tasks of 1,000 and of 5 trials",
    "Lognormal weights at the limit, 15 events",
    "5% failures, clumped in 10 seeds",
    *(f"10 identical candidates, {kind}" for kind in study.IDENTICAL),
    *(f"One of two {kind}" for kind in study.UNBALANCED),
}


@pytest.mark.parametrize("index", range(len(study.DESIGNS)))
def test_design_holds(index):
    findings = study.DESIGNS[index](60, np.random.default_rng(index))
    assert [finding for finding in findings if not finding.holds()] == []
    if findings[0].design in CONTROLS:
        assert not findings[0].holds(findings[0].usual_value)


@pytest.mark.parametrize(
    ("design", "repeats"),
    [
        (study.loss_at_margin, 200),
        (lambda *given: study.at_the_limit("probability", *given), 200),
        (lambda *given: study.at_the_limit("weighted probability", *given), 200),
    ],
)
def test_no_events_is_not_certainty(design, repeats):
    (finding,) = design(repeats, np.random.default_rng(1))
    assert finding.holds()
    assert not finding.holds(finding.usual_value)
